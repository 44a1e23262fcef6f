//! Typical mistakes in descriptions. Each file in `mistakes/` joins the built-in ones, and must give an error at
//! its line that ends in `// here`. The error is beside it in a `.out` file; `BLESS=1` rewrites those.

use std::fs;
use std::path::Path;

use gfxc_book::{assert_none, files};
use gfxc_tdl::{Diagnostic, Sources};

/// The built-in files change all the time, so a label in one of them is kept as a note, without its line.
fn snapshot(error: &Diagnostic, sources: &Sources) -> Option<String> {
    let span = error.span()?;
    let mut shown = Diagnostic::error(span, error.message());
    for (place, text) in error.labels() {
        shown = match place.shares_file(span) {
            true => shown.label(*place, text),
            false => shown.note(format!("in a built-in file: {text}")),
        };
    }
    Some(error.footers().fold(shown, Diagnostic::note).render(sources))
}

fn check(built_in: &Sources, case: &Path) -> Result<(), String> {
    let name = Path::new(case.file_name().unwrap());
    let text = fs::read_to_string(case).unwrap();
    let marked = text.lines().position(|line| line.ends_with("// here")).unwrap() + 1;
    let mut sources = built_in.clone();
    sources.add_text(name, &text);
    let outcome = gfxc_tdl::load(&mut sources).and_then(|records| gfxc_generator::check(&records));
    let errors = outcome.err().ok_or(format!("{name:?} is accepted"))?;

    let first = errors.iter().next().unwrap();
    let place = first.span().map(|span| sources.location(span));
    if errors.len() > 1 || place.is_none_or(|place| (place.path, place.line) != (name, marked)) {
        let shown: String = errors.iter().take(3).map(|error| error.render(&sources)).collect();
        return Err(format!(
            "{name:?} should give one error, at line {marked}, but gives {}:\n{shown}",
            errors.len()
        ));
    }
    let (path, snapshot) = (case.with_extension("out"), snapshot(first, &sources).unwrap());
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, &snapshot).unwrap();
    }
    let expected = fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
    if expected == snapshot { Ok(()) } else { Err(format!("{path:?} should hold:\n{snapshot}")) }
}

#[test]
fn each_points_at_the_line_to_change() {
    let mut cases = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mistakes")).unwrap();
    cases.retain(|path| path.extension().is_some_and(|extension| extension == "tdl"));
    assert!(cases.len() >= 20);
    let built_in = crate::built_in();
    assert_none(cases.iter().filter_map(|case| check(&built_in, case).err()));
}
