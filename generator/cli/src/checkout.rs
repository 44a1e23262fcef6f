//! Finds the descriptions, and the records that arguments name.

use std::path::{Path, PathBuf};

use gfxc_generator::description_folders;
use gfxc_tdl::{Diagnostic, Diagnostics, Record, Records, Result, Sources};

use crate::Failure;
use crate::arguments::Arguments;

pub struct Checkout {
    pub root: PathBuf,
    /// Every folder of descriptions, the checkout's own first.
    pub folders: Vec<PathBuf>,
}

impl Checkout {
    /// The one that the arguments name, or else the nearest at or above the current folder. Its path is then
    /// relative, to keep the paths in errors short.
    pub fn find(arguments: &Arguments) -> Result<Checkout> {
        let start = match &arguments.checkout {
            Some(root) if is_checkout(root) => return Ok(Checkout::at(root.clone(), arguments)),
            Some(root) => {
                return Err(missing(format!("`{}` is not a gfxc checkout", root.display())));
            }
            None => std::env::current_dir()
                .map_err(|error| missing(format!("cannot find the current folder: {error}")))?,
        };
        match start.ancestors().position(is_checkout) {
            Some(levels) => {
                Ok(Checkout::at(std::iter::repeat_n("..", levels).collect(), arguments))
            }
            None => Err(missing(format!("`{}` is not inside a gfxc checkout", start.display()))),
        }
    }

    /// The one that holds `path`.
    pub fn around(path: &Path, arguments: &Arguments) -> Option<Checkout> {
        let root = path.ancestors().find(|folder| is_checkout(folder))?;
        Some(Checkout::at(root.to_owned(), arguments))
    }

    fn at(root: PathBuf, arguments: &Arguments) -> Checkout {
        let mut folders = description_folders(&root.join("targets"));
        folders.extend(arguments.targets.iter().cloned());
        Checkout { root, folders }
    }

    pub fn read(&self, sources: &mut Sources) -> Result<()> {
        self.folders.iter().try_for_each(|folder| sources.add_folder(folder))
    }

    pub fn load(&self, sources: &mut Sources) -> Result<Records, Diagnostics> {
        self.read(sources)?;
        gfxc_tdl::load(sources)
    }
}

fn is_checkout(folder: &Path) -> bool {
    folder.join("targets").join("processors").is_dir()
}

fn missing(message: String) -> Diagnostic {
    Diagnostic::unplaced(message).help(
        "run `tdl` in a checkout or name one with `--checkout DIR`, and name descriptions kept \
         elsewhere with `--targets DIR`",
    )
}

/// The name of the def of what `--mcpu` spells as `name`.
pub fn def_name(name: &str) -> String {
    name.replace('-', "_")
}

/// Any top-level record.
pub fn record<'a>(records: &'a Records, name: &str) -> Result<Record<'a>, Failure> {
    named(records.defs().collect(), name, "processor, family or other top-level record")
}

/// A processor or a family.
pub fn target<'a>(records: &'a Records, name: &str) -> Result<Record<'a>, Failure> {
    named(records.defs_of("Target").collect(), name, "processor or family")
}

fn named<'a>(among: Vec<Record<'a>>, name: &str, kind: &str) -> Result<Record<'a>, Failure> {
    let wanted = def_name(name);
    let found = among.iter().find(|record| !record.is_anonymous() && record.name() == wanted);
    found.copied().ok_or_else(|| {
        let error = Diagnostic::unplaced(format!("there is no {kind} named `{name}`"));
        Failure::Usage(error.suggest(&wanted, among.iter().map(|record| record.name())))
    })
}
