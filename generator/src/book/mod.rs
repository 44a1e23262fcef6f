//! The generated part of the book: each subject's pages in `src/reference/`, and their list in `SUMMARY.md`.

mod diagram;
pub(crate) mod families;
pub mod markdown;
pub(crate) mod rst;
mod table;

use std::path::{Path, PathBuf};
use std::{fs, io};

use gfxc_tdl::{Diagnostic, Diagnostics};

pub use diagram::diagram;
pub use markdown::filters;
pub use table::Table;

use crate::Model;

/// Opens every page. Only files that start with it are ever replaced or removed.
const HEADER: &str = "<!-- Generated from the descriptions by `tdl docs`. Do not edit. -->";
const LIST_START: &str = "<!-- `tdl docs` writes the list from here -->";
const LIST_END: &str = "<!-- to here -->";

/// Every generated page, in the order of the table of contents.
pub fn pages(model: &Model) -> Result<Vec<Page>, Diagnostics> {
    let mut pages = vec![model.processors.tree_page()?];
    pages.extend(families::pages(model)?);
    pages.extend(model.processors.fact_pages()?);
    pages.extend(model.isa.pages(&model.processors, &model.meanings.by_operation()?)?);
    pages.extend(model.selection.pages(&model.processors, &model.isa)?);
    pages.extend(model.sync.pages(&model.processors)?);
    pages.push(model.selection.atomics_page(&model.processors, &model.isa)?);
    pages.extend(model.meanings.pages()?);
    Ok(pages)
}

/// One file of `src/reference/`.
pub struct Page {
    name: String,
    title: String,
    text: String,
    is_nested: bool,
}

impl Page {
    /// `name` is the file's name without `.md`. The template starts with the title: `# Title`.
    pub fn new(name: &str, template: &impl askama::Template) -> Result<Page, Diagnostic> {
        let failed = |reason: &str| {
            Diagnostic::unplaced(format!("cannot generate the page `{name}`: {reason}"))
        };
        if name.is_empty()
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        {
            return Err(failed("its name may hold only letters, digits, `-` and `_`"));
        }
        let body = markdown::tidy(&template.render().map_err(|error| failed(&error.to_string()))?);
        let title = body
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "))
            .ok_or_else(|| failed("it has no title"))?;
        Ok(Page {
            name: name.to_owned(),
            title: title.to_owned(),
            text: format!("{HEADER}\n\n{body}"),
            is_nested: false,
        })
    }

    /// Lists it beneath the last page before it that is not nested.
    pub fn nested(self) -> Page {
        Page { is_nested: true, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

/// A file of the book that differs from what the descriptions give.
pub struct Change {
    pub path: PathBuf,
    /// `None` for a page that is no longer generated.
    text: Option<String>,
}

/// What must change in the book at `book` for it to hold `pages`. Nothing is written.
pub fn changes(book: &Path, pages: &[Page]) -> Result<Vec<Change>, Diagnostic> {
    let folder = book.join("src").join("reference");
    let mut changes = Vec::new();
    let mut wanted: Vec<PathBuf> = Vec::new();
    for page in pages {
        let path = folder.join(format!("{}.md", page.name));
        if wanted.iter().any(|other| other.as_os_str().eq_ignore_ascii_case(&path)) {
            return Err(Diagnostic::unplaced(format!("two pages are named `{}`", page.name)));
        }
        match read(&path)? {
            Some(old) if old == page.text => {}
            Some(old) if !old.starts_with(HEADER) => {
                let error =
                    Diagnostic::unplaced(format!("`{}` is not a generated page", path.display()));
                return Err(error.help("move it, so that the page of that name can be written"));
            }
            _ => changes.push(Change { path: path.clone(), text: Some(page.text.clone()) }),
        }
        wanted.push(path);
    }
    for path in markdown_files(&folder).map_err(|error| failure("read", &folder, error))? {
        if !wanted.contains(&path) && read(&path)?.is_some_and(|old| old.starts_with(HEADER)) {
            changes.push(Change { path, text: None });
        }
    }
    changes.extend(summary_change(book.join("src").join("SUMMARY.md"), pages)?);
    Ok(changes)
}

fn summary_change(path: PathBuf, pages: &[Page]) -> Result<Option<Change>, Diagnostic> {
    let old = read(&path)?.unwrap_or_else(|| "# Summary\n".to_owned());
    let (before, after) = match old.split_once(LIST_START) {
        None => (format!("{}\n\n# Reference\n\n", old.trim_end()), "\n"),
        Some((before, rest)) => match rest.split_once(LIST_END) {
            Some((_, after)) => (before.to_owned(), after),
            None => {
                return Err(Diagnostic::unplaced(format!(
                    "`{}` lacks the line `{LIST_END}`",
                    path.display()
                )));
            }
        },
    };
    let list: String = pages
        .iter()
        .map(|page| {
            let indent = if page.is_nested { "  " } else { "" };
            format!("{indent}- [{}](reference/{}.md)\n", page.title, page.name)
        })
        .collect();
    let new = format!("{before}{LIST_START}\n\n{list}\n{LIST_END}{after}");
    Ok((new != old).then_some(Change { path, text: Some(new) }))
}

impl Change {
    /// A file is replaced whole or not at all.
    pub fn apply(&self) -> Result<(), Diagnostic> {
        let Some(text) = &self.text else {
            return fs::remove_file(&self.path)
                .map_err(|error| failure("remove", &self.path, error));
        };
        let draft = self.path.with_extension(format!("{}.tmp", std::process::id()));
        let written = self.path.parent().map_or(Ok(()), fs::create_dir_all);
        written
            .and_then(|()| fs::write(&draft, text))
            .and_then(|()| fs::rename(&draft, &self.path))
            .map_err(|error| {
                let _ = fs::remove_file(&draft);
                failure("write", &self.path, error)
            })
    }
}

/// A file's text, whatever line ends and byte-order mark a checkout gave it; `None` if it is missing.
fn read(path: &Path) -> Result<Option<String>, Diagnostic> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failure("read", path, error)),
    }
}

fn markdown_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.is_file() && path.extension().is_some_and(|extension| extension == "md")
    });
    paths.sort();
    Ok(paths)
}

fn failure(action: &str, path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::unplaced(format!("cannot {action} `{}`: {error}", path.display()))
}
