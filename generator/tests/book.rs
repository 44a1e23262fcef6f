//! The committed book matches the descriptions.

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
