//! Each case in `pass/` and `fail/` is a file, or a folder of files, with its records or errors beside it in
//! a `.out` file. `BLESS=1` rewrites those.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use gfxc_tdl::{Record, Sources, Value, ValueKind};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_none_or(|extension| extension == "tdl"));
    paths.sort();
    paths
}

pub fn cases(kind: &str) -> Vec<PathBuf> {
    let cases = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(kind));
    assert!(!cases.is_empty());
    cases
}

/// The names and texts of a case's files.
pub fn files(case: &Path) -> Vec<(PathBuf, String)> {
    let paths = if case.is_dir() { entries(case) } else { vec![case.to_owned()] };
    paths
        .iter()
        .map(|path| (path.file_name().unwrap().into(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn show(value: Value) -> String {
    match value.kind() {
        ValueKind::Record(record) if record.is_anonymous() => heading(record),
        ValueKind::List(items) => {
            format!("[{}]", items.into_iter().map(show).collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

fn heading(record: Record) -> String {
    let fields: Vec<_> =
        record.fields().map(|(field, value)| format!("{} = {}", field.name, show(value))).collect();
    format!("{record}({})", fields.join(", "))
}

fn dump(record: Record, depth: usize, out: &mut String) {
    let indent = "  ".repeat(depth);
    record.doc().lines().for_each(|line| writeln!(out, "{indent}/// {line}").unwrap());
    writeln!(out, "{indent}{}", heading(record)).unwrap();
    record.members().for_each(|member| dump(member, depth + 1, out));
}

pub fn outcome(files: Vec<(PathBuf, String)>) -> Result<String, String> {
    let records = crate::load_sources(Sources::from_texts(files))?;
    let mut out = String::new();
    records.defs().for_each(|record| dump(record, 0, &mut out));
    Ok(out)
}

fn check(kind: &str) {
    for case in cases(kind) {
        let outcome = outcome(files(&case));
        let (Ok(text) | Err(text)) = &outcome;
        assert_eq!(outcome.is_ok(), kind == "pass", "{}:\n{text}", case.display());
        let path = case.with_extension("out");
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, text).unwrap();
        }
        let expected = fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
        assert!(*text == expected, "{} should hold:\n{text}", path.display());
    }
}

#[test]
fn pass() {
    check("pass");
}

#[test]
fn fail() {
    check("fail");
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let all = cases("pass").into_iter().chain(cases("fail"));
    for (case, ending) in all.flat_map(|case| [(case.clone(), "\r\n"), (case, "\r")]) {
        let resave = |(name, text): (_, String)| {
            (name, format!("\u{feff}{}", text.lines().collect::<Vec<_>>().join(ending)))
        };
        assert_eq!(
            outcome(files(&case).into_iter().map(resave).collect()),
            outcome(files(&case)),
            "{}",
            case.display()
        );
    }
}
