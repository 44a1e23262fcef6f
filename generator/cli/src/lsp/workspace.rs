//! What the server knows: the open files, every declaration, and the records of the last load that succeeded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gfxc_tdl::editing::{Symbol, outline};
use gfxc_tdl::{Diagnostics, File, Records, Sources, Span};
use serde_json::{Value as Json, json};

use super::places;
use crate::arguments::Arguments;
use crate::checkout::Checkout;

pub struct Workspace<'a> {
    arguments: &'a Arguments,
    checkout: Option<Checkout>,
    /// By [`identity`]: the URI that the editor uses, and the text.
    open: BTreeMap<PathBuf, (String, String)>,
    /// The files of the last check.
    pub sources: Sources,
    /// Their declarations.
    pub symbols: Vec<Symbol>,
    /// These outlive the errors that come with typing.
    pub loaded: Option<(Sources, Records)>,
}

/// The same for every path to one file, whether or not it has been saved yet.
pub fn identity(path: &Path) -> PathBuf {
    let in_its_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or_else(|| path.to_owned())
}

impl<'a> Workspace<'a> {
    pub fn new(arguments: &'a Arguments, folder: Option<&Path>) -> Self {
        let editors = folder.filter(|_| arguments.checkout.is_none());
        let checkout = editors.and_then(|folder| Checkout::around(folder, arguments));
        Workspace {
            arguments,
            checkout: checkout.or_else(|| Checkout::find(arguments).ok()),
            open: BTreeMap::new(),
            sources: Sources::new(),
            symbols: Vec::new(),
            loaded: None,
        }
    }

    pub fn open(&mut self, path: PathBuf, uri: &str, text: &str) {
        if self.checkout.is_none() {
            self.checkout = Checkout::around(&path, self.arguments);
        }
        self.open.insert(path, (uri.to_owned(), text.to_owned()));
    }

    pub fn close(&mut self, path: &Path) {
        self.open.remove(path);
    }

    pub fn open_uris(&self) -> impl Iterator<Item = &str> {
        self.open.values().map(|(uri, _)| uri.as_str())
    }

    pub fn is_unread(&self) -> bool {
        self.sources.files().is_empty()
    }

    /// The latest text of a file.
    pub fn text(&self, path: &Path) -> Option<&str> {
        let read = || self.sources.files().iter().find(|file| identity(file.path()) == path);
        self.open.get(path).map(|(_, text)| text.as_str()).or_else(|| read().map(File::text))
    }

    pub fn uri(&self, file: &File) -> String {
        let path = identity(file.path());
        self.open.get(&path).map_or_else(|| places::uri_of(&path), |(uri, _)| uri.clone())
    }

    pub fn location(&self, sources: &Sources, span: Span) -> Json {
        let file = sources.file(span);
        json!({"uri": self.uri(file), "range": places::range(file, span.range())})
    }

    /// Reads everything again. With no checkout, the open files are held to the language alone.
    pub fn check(&mut self) -> Diagnostics {
        self.sources = Sources::new();
        let read = self.checkout.iter().try_for_each(|checkout| checkout.read(&mut self.sources));
        for (path, (_, text)) in &self.open {
            self.sources.overlay(path, text);
        }
        let records = read.map_err(Into::into).and_then(|()| gfxc_tdl::load(&mut self.sources));
        self.symbols = self.sources.files().iter().flat_map(outline).collect();
        match records {
            Ok(records) => {
                let errors =
                    self.checkout.as_ref().and_then(|_| gfxc_generator::check(&records).err());
                self.loaded = Some((self.sources.clone(), records));
                errors.unwrap_or_default()
            }
            Err(errors) => {
                self.loaded = self.loaded.take().or_else(|| self.load_unopened());
                errors
            }
        }
    }

    /// If the first file to be opened has an error, the others may still load.
    fn load_unopened(&self) -> Option<(Sources, Records)> {
        let mut saved = Sources::new();
        self.checkout.as_ref()?.read(&mut saved).ok()?;
        let mut unopened = saved.clone();
        self.open.keys().for_each(|path| _ = unopened.overlay(path, ""));
        let load =
            |mut sources| gfxc_tdl::load(&mut sources).ok().map(|records| (sources, records));
        load(saved).or_else(|| load(unopened))
    }
}
