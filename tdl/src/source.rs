//! Description files and places in them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Diagnostic, Result, limits};

/// A range of bytes in one file of a [`Sources`]. Spans sort by file, then by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub(crate) file: u32,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// From the start of `self` to the end of `last`, which is later in the same file.
    pub(crate) fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    pub(crate) fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }

    pub(crate) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Something together with the place where it was written.
#[derive(Clone, Copy, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

/// The start of a span as people count: from 1, in characters.
#[derive(Clone, Copy, Debug)]
pub struct Location<'a> {
    pub path: &'a Path,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path.display(), self.line, self.column)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct File {
    pub path: PathBuf,
    pub text: String,
    on_disk: bool,
}

/// The files of one description set.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub(crate) files: Vec<File>,
    /// Files on disk are known by their canonical path, so that none is read twice.
    by_identity: FxHashMap<PathBuf, u32>,
}

impl Sources {
    pub fn new() -> Self {
        Self::default()
    }

    /// In-memory files, as pairs of a path and a text.
    pub fn from_texts<P: AsRef<Path>, T: AsRef<str>>(
        files: impl IntoIterator<Item = (P, T)>,
    ) -> Self {
        let mut sources = Self::new();
        for (path, text) in files {
            sources.add_text(path, text.as_ref());
        }
        sources
    }

    /// Every `*.tdl` file under the given folders.
    pub fn from_folders<P: AsRef<Path>>(folders: impl IntoIterator<Item = P>) -> Result<Self> {
        let mut sources = Self::new();
        for folder in folders {
            sources.add_folder(folder)?;
        }
        Ok(sources)
    }

    /// Adds an in-memory file.
    pub fn add_text(&mut self, path: impl AsRef<Path>, text: &str) {
        self.push(path.as_ref(), path.as_ref().to_owned(), text, false);
    }

    /// Adds every `*.tdl` file under `folder`, in order of path. Hidden files and folders are skipped.
    pub fn add_folder(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        let mut visited = FxHashSet::default();
        let mut pending = vec![folder.as_ref().to_owned()];
        let mut paths = Vec::new();
        while let Some(folder) = pending.pop() {
            let failed = |error| unreadable(&folder, error);
            if !visited.insert(folder.canonicalize().map_err(failed)?) {
                continue;
            }
            for entry in fs::read_dir(&folder).map_err(failed)? {
                let entry = entry.map_err(failed)?;
                let path = entry.path();
                if entry.file_name().as_encoded_bytes().starts_with(b".") {
                    continue;
                } else if path.is_dir() {
                    pending.push(path);
                } else if path.extension().is_some_and(|extension| extension == "tdl") {
                    paths.push(path);
                }
            }
        }
        paths.sort();
        paths.iter().try_for_each(|path| self.add_file(path))
    }

    /// Adds one file from disk, unless it is already here.
    pub fn add_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.read(path).map(drop).map_err(|error| unreadable(path, error))
    }

    /// The paths of all files; after loading, included ones too.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// The source text of a span.
    pub fn text(&self, span: Span) -> &str {
        &self.files[span.file as usize].text[span.range()]
    }

    pub fn location(&self, span: Span) -> Location<'_> {
        let file = &self.files[span.file as usize];
        let before = &file.text[..span.start as usize];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Location { path: &file.path, line: before.matches('\n').count() + 1, column }
    }

    /// Finds or reads the file that `from` includes as `relative`.
    pub(crate) fn include(&mut self, from: u32, relative: &str) -> io::Result<u32> {
        let from = &self.files[from as usize];
        let path = from.path.parent().unwrap_or(Path::new("")).join(relative);
        match self.by_identity.get(&path) {
            Some(&file) => Ok(file),
            None if from.on_disk => self.read(&path),
            None => Err(io::Error::other("there is no such file")),
        }
    }

    fn read(&mut self, path: &Path) -> io::Result<u32> {
        let identity = path.canonicalize()?;
        if let Some(&file) = self.by_identity.get(&identity) {
            return Ok(file);
        }
        if !identity.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limits::FILE_BYTES {
            return Err(io::Error::other(format!(
                "it is larger than {} MiB",
                limits::FILE_BYTES >> 20
            )));
        }
        let text = std::str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            io::Error::other(format!("line {line} is not UTF-8"))
        })?;
        Ok(self.push(path, identity, text, true))
    }

    fn push(&mut self, path: &Path, identity: PathBuf, text: &str, on_disk: bool) -> u32 {
        let file = self.files.len() as u32;
        let text =
            text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
        self.files.push(File { path: path.to_owned(), text, on_disk });
        self.by_identity.insert(identity, file);
        file
    }
}

fn unreadable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::unplaced(format!("cannot read `{}`: {error}", path.display()))
}
