//! The book's examples that use `tdl` or are descriptions, and the command's own help.

use gfxc_book::{Page, Reader, TUTORIAL, assert_none};

const TDL: &str = env!("CARGO_BIN_EXE_tdl");

/// Its examples stand alone, and the language's own tests run them.
const LANGUAGE_PAGE: &str = "book/src/language.md";

#[test]
fn commands_print_what_the_pages_show() {
    let uses_tdl = |page: &Page| page.path != TUTORIAL && page.text.contains("\n$ tdl ");
    assert_none(Page::all().into_iter().filter(uses_tdl).flat_map(|page| {
        let reader = Reader::new(&["targets", "examples"]).unwrap();
        reader.follow(&page, |step| (step.program() == "tdl").then(|| reader.run(TDL, step)))
    }));
}

#[test]
fn descriptions_can_join_the_built_in_ones() {
    let mut sources = crate::built_in();
    for page in Page::all().into_iter().filter(|page| page.path != LANGUAGE_PAGE) {
        for block in
            page.blocks.iter().filter(|block| block.language == "tdl" && block.marking.is_empty())
        {
            sources.add_text(&block.place, &block.text);
        }
    }
    let outcome = gfxc_tdl::load(&mut sources).and_then(|records| gfxc_generator::check(&records));
    assert_none(outcome.err().map(|errors| errors.render(&sources)));
}

#[test]
fn help_and_completions_are_complete() {
    assert_none(gfxc_book::help::faults(TDL.as_ref(), "tdl"));
}
