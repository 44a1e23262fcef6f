//! Description files and places in them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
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

    pub fn shares_file(self, other: Span) -> bool {
        self.file == other.file
    }

    pub fn contains(self, other: Span) -> bool {
        self.shares_file(other) && self.start <= other.start && other.end <= self.end
    }

    /// Its bytes in the [text](File::text) of its file.
    pub fn range(self) -> std::ops::Range<usize> {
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

/// One file of a [`Sources`].
#[derive(Clone, Debug)]
pub struct File {
    pub(crate) index: u32,
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    on_disk: bool,
    line_starts: OnceLock<Vec<usize>>,
}

impl File {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// With `\n` for each line end, and no byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn line_starts(&self) -> &[usize] {
        let later = self.text.match_indices('\n').map(|(end, _)| end + 1);
        self.line_starts.get_or_init(|| std::iter::once(0).chain(later).collect())
    }

    /// The line that holds a byte, counting from 0.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= offset) - 1
    }

    /// The bytes of a line, without its end. Past the last line, that is the end of the text.
    pub fn line(&self, line: usize) -> std::ops::Range<usize> {
        let (starts, size) = (self.line_starts(), self.text.len());
        let next = starts.get(line.saturating_add(1));
        starts.get(line).copied().unwrap_or(size)..next.map_or(size, |next| next - 1)
    }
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

    /// Uses `text` for the file at `path`, whatever is on disk there, if anything.
    pub fn overlay(&mut self, path: impl AsRef<Path>, text: &str) -> &File {
        let path = path.as_ref();
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let index = match self.by_identity.get(&identity) {
            Some(&index) => {
                let file = &mut self.files[index as usize];
                (file.text, file.line_starts) = (normalise(text), OnceLock::new());
                index
            }
            None => self.push(path, identity, text, true),
        };
        &self.files[index as usize]
    }

    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// The file that holds a span.
    pub fn file(&self, span: Span) -> &File {
        &self.files[span.file as usize]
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
        let (file, start) = (self.file(span), span.start as usize);
        let line = file.line_of(start);
        let column = file.text[file.line(line).start..start].chars().count() + 1;
        Location { path: &file.path, line: line + 1, column }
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
        let (index, path, text) = (self.files.len() as u32, path.to_owned(), normalise(text));
        self.files.push(File { index, path, text, on_disk, line_starts: OnceLock::new() });
        self.by_identity.insert(identity, index);
        index
    }
}

fn normalise(text: &str) -> String {
    text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n")
}

fn unreadable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::unplaced(format!("cannot read `{}`: {error}", path.display()))
}
