//! The committed book matches the descriptions, and lists all of its pages.

use std::fs;
use std::path::{Path, PathBuf};

use gfxc_generator::{Model, book};
use gfxc_tdl::{Diagnostics, Sources};

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn stale_files(sources: &mut Sources) -> Result<Vec<PathBuf>, Diagnostics> {
    sources.add_folder(checkout().join("targets"))?;
    let records = gfxc_tdl::load(sources)?;
    let pages = book::pages(&Model::read(&records)?)?;
    Ok(book::changes(&checkout().join("book"), &pages)?
        .into_iter()
        .map(|change| change.path)
        .collect())
}

#[test]
fn no_page_is_stale() {
    let mut sources = Sources::new();
    let stale =
        stale_files(&mut sources).unwrap_or_else(|errors| panic!("{}", errors.render(&sources)));
    assert!(stale.is_empty(), "run `cargo tdl docs` to update {stale:#?}");
}

#[test]
fn the_summary_lists_the_written_pages() {
    let folder = checkout().join("book/src");
    let summary = fs::read_to_string(folder.join("SUMMARY.md")).unwrap();
    for entry in fs::read_dir(&folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") && name != "SUMMARY.md" {
            assert!(summary.contains(&format!("]({name})")), "SUMMARY.md does not list {name}");
        }
    }
    for (link, _) in summary.split("](").skip(1).filter_map(|rest| rest.split_once(')')) {
        assert!(folder.join(link).is_file(), "SUMMARY.md lists {link}, which is missing");
    }
}
