//! Checks the links of the rendered book, so that anchors are those that mdBook really made.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{Problem, files};

/// Every link or image in the text of a page under `folder` that leads to no file, or to no anchor in it.
pub fn broken(folder: &Path) -> io::Result<Vec<Problem>> {
    let folder = folder.canonicalize()?;
    let mut pages: Vec<(PathBuf, String)> = Vec::new();
    for path in files(&folder)? {
        if path.extension().is_some_and(|extension| extension == "html") {
            pages.push((path.clone(), fs::read_to_string(path)?));
        }
    }
    if pages.is_empty() {
        return Err(io::Error::other("it holds no rendered page"));
    }
    let anchors: HashMap<&PathBuf, HashSet<&str>> =
        pages.iter().map(|(path, html)| (path, attributes(html, " id=\"").collect())).collect();
    let mut problems = Vec::new();
    // `print.html` repeats all other pages.
    for (path, html) in pages.iter().filter(|(path, _)| !path.ends_with("print.html")) {
        let text = html.split_once("<main>").and_then(|(_, rest)| rest.split_once("</main>"));
        let text = text.map_or("", |(inside, _)| inside);
        for link in attributes(text, " href=\"").chain(attributes(text, " src=\"")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let leads_somewhere = target.canonicalize().is_ok_and(|target| {
                target.starts_with(&folder)
                    && (anchor.is_empty()
                        || anchors.get(&target).is_some_and(|all| all.contains(anchor)))
            });
            if !leads_somewhere && !link.contains("://") {
                problems.push(format!("{}: the link to `{link}` is broken", path.display()));
            }
        }
    }
    Ok(problems)
}

fn attributes<'a>(html: &'a str, opening: &'a str) -> impl Iterator<Item = &'a str> {
    html.split(opening).skip(1).filter_map(|rest| Some(rest.split_once('"')?.0))
}
