//! Tests of the description language, through its public interface.

mod book;
mod cases;
mod editing;
mod files;
mod limits;
mod mangled;
mod records;

use gfxc_tdl::{Records, Sources};

/// The records of one file, or its rendered errors.
fn load(text: &str) -> Result<Records, String> {
    load_sources(Sources::from_texts([("example.tdl", text)]))
}

fn load_sources(mut sources: Sources) -> Result<Records, String> {
    gfxc_tdl::load(&mut sources).map_err(|errors| errors.render(&sources))
}

#[track_caller]
fn records(text: &str) -> Records {
    load(text).unwrap_or_else(|errors| panic!("{errors}"))
}
