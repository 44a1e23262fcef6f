//! The examples on the book's language page load, or fail with the errors that the page shows.

#[test]
fn examples() {
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../book/src/language.md"))
            .unwrap();
    let page = page.replace("\r\n", "\n");
    let blocks: Vec<_> =
        page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    assert!(blocks.len() >= 10);
    for (index, &(language, text)) in blocks.iter().enumerate() {
        match language {
            "tdl" => drop(crate::records(text)),
            "tdl,error" => assert_eq!(crate::load(text).unwrap_err(), blocks[index + 1].1),
            _ => assert_eq!(language, "text"),
        }
    }
}
