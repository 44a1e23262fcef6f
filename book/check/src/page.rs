//! The written pages, and their fenced blocks.

use std::fs;
use std::path::Path;

use crate::{Problem, checkout, files};

/// The one page whose examples rebuild gfxc, and so are run by a step of CI and not by `cargo test`.
pub const TUTORIAL: &str = "book/src/tutorial.md";

pub struct Page {
    /// From the root of the repository.
    pub path: String,
    pub text: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// The page and the line.
    pub place: String,
    pub language: String,
    /// The rest of the opening fence: `key=value`, a bare word, or nothing.
    pub marking: String,
    /// With each `{{#include}}` replaced.
    pub text: String,
}

impl Page {
    /// The README, and every page of the book but the generated ones.
    pub fn all() -> Vec<Page> {
        let folder = checkout().join("book/src");
        let mut paths = files(&folder).expect("the book can be read");
        paths.retain(|path| {
            path.extension().is_some_and(|extension| extension == "md")
                && !path.starts_with(folder.join("reference"))
        });
        paths.push(checkout().join("README.md"));
        paths.iter().map(|path| Page::read(path)).collect()
    }

    pub fn read(path: &Path) -> Page {
        let name = path.strip_prefix(checkout()).unwrap_or(path).display().to_string();
        let (name, text) = (name.replace('\\', "/"), read(path));
        let (mut lines, mut blocks) = (text.lines().zip(1..), Vec::new());
        while let Some((line, number)) = lines.next() {
            let Some((indent, info)) =
                line.split_once("```").filter(|(before, _)| before.trim().is_empty())
            else {
                continue;
            };
            let (language, marking) = info.split_once([' ', ',']).unwrap_or((info, ""));
            let inside = lines.by_ref().map(|(line, _)| line.strip_prefix(indent).unwrap_or(line));
            let text = inside.take_while(|line| *line != "```").map(|line| {
                match line.strip_prefix("{{#include ").and_then(|rest| rest.strip_suffix("}}")) {
                    Some(relative) => read(&path.with_file_name(relative)),
                    None => format!("{line}\n"),
                }
            });
            let place = format!("{name}:{number}");
            blocks.push(Block {
                place,
                language: language.into(),
                marking: marking.into(),
                text: text.collect(),
            });
        }
        Page { path: name, text, blocks }
    }
}

fn read(path: &Path) -> String {
    let text =
        fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    text.replace("\r\n", "\n")
}

impl Block {
    /// The value of a marking `key=value`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.marking.strip_prefix(key)?.strip_prefix('=')
    }

    pub fn problem(&self, message: impl std::fmt::Display) -> Problem {
        format!("{}: {message}", self.place)
    }
}
