//! Internal to gfxc: runs the examples in the book and the README, and checks the book's links.
//!
//! The tests of each command run the examples that use it; the book's page on testing says how to mark one.

pub mod help;
pub mod links;
mod page;
mod reader;
mod transcript;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use page::{Block, Page, TUTORIAL};
pub use reader::Reader;
pub use transcript::Step;

/// What is wrong with a page, for a person to read.
pub type Problem = String;

/// The root of the repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in `book/`")
}

/// The files under `folder`, at any depth, in order of path.
pub fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { found.extend(files(&path)?) } else { found.push(path) }
    }
    found.sort();
    Ok(found)
}

/// Fails a test with all its problems at once.
#[track_caller]
pub fn assert_none(problems: impl IntoIterator<Item = Problem>) {
    let problems: Vec<_> = problems.into_iter().collect();
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n\n"));
}
