//! The lines to assemble: a stack of files and expansions, the innermost of which is being read.

use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Assembler;
use super::data::string;
use super::diagnostic::{Flaw, Step, expect_end, shown};
use super::macros::Repetition;
use crate::text::Lexer;

/// How deeply macros, repetitions and included files may nest.
const MAX_NESTING: usize = 256;
/// The text that they may add, in all.
pub(super) const MAX_ADDED_BYTES: usize = 1 << 28;
/// What each of them counts for, besides its text.
pub(super) const EXPANSION_COST: usize = 64;
const FILE_COST: usize = 4096;
const MAX_LINE_BYTES: usize = 1 << 24;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone)]
pub(super) enum Text<'a> {
    Given(&'a [u8]),
    Made(Rc<Vec<u8>>),
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Text::Given(bytes) => bytes,
            Text::Made(bytes) => bytes,
        }
    }
}

/// One statement's text, with no line ending, or the several lines of a body.
#[derive(Clone)]
pub(super) struct Line<'a> {
    pub text: Text<'a>,
    pub range: Range<usize>,
    pub file: u32,
    pub number: u32,
    /// Whether it comes from a macro or a repetition.
    pub expanded: bool,
    /// The file and line of the statement in the main file that led to it.
    pub outermost: Option<(u32, u32)>,
    /// The offset of a `/*` in it that nothing closes.
    open_comment: Option<u32>,
}

impl<'a> Line<'a> {
    fn whole(text: Text<'a>, file: u32) -> Line<'a> {
        let start = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let range = start..text.len();
        Line { text, range, file, number: 1, expanded: false, outermost: None, open_comment: None }
    }

    /// Other text, from the same place.
    pub fn replaced(&self, text: Vec<u8>) -> Line<'a> {
        Line { range: 0..text.len(), text: Text::Made(text.into()), ..*self }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.text[self.range.clone()]
    }

    #[inline]
    pub fn check(&self) -> Step {
        if let Some(offset) = self.open_comment {
            return Err(Flaw::new(offset as usize, "this comment is never closed"));
        }
        match self.bytes() {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                Err(Flaw::fatal(0, "the file is in UTF-16; save it as UTF-8"))
            }
            [0x7f, b'E', b'L', b'F', ..] => Err(Flaw::fatal(0, "this is an object, not assembly")),
            bytes if bytes.len() > MAX_LINE_BYTES => {
                Err(Flaw::fatal(0, format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20)))
            }
            _ => Ok(()),
        }
    }

    /// Splits the first line off.
    #[inline(always)]
    pub fn take_line(&mut self) -> Option<Line<'a>> {
        let rest = Some(self.bytes()).filter(|rest| !rest.is_empty())?;
        let (length, lines, open_comment) = measure_statement(rest);
        let ending = if rest[length..].starts_with(b"\r\n") { 2 } else { 1 };
        let range = self.range.start..self.range.start + length;
        let line = Line { text: self.text.clone(), range, open_comment, ..*self };
        self.range.start = self.range.end.min(line.range.end + ending);
        self.number += lines;
        Some(line)
    }
}

/// The length of the statement at the start of `text`, the lines that it takes, and where it has
/// a comment that is not closed.
#[inline]
fn measure_statement(text: &[u8]) -> (usize, u32, Option<u32>) {
    let line_end = |from: usize| {
        memchr::memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |at| from + at)
    };
    match memchr::memchr3(b'\n', b'\r', b'*', text) {
        None => return (text.len(), 1, None),
        Some(end) if text[end] != b'*' => return (end, 1, None),
        Some(_) if text.trim_ascii_start().starts_with(b"#") => return (line_end(0), 1, None),
        Some(_) => {}
    }
    let (mut at, mut lines, mut in_string) = (0, 1, false);
    loop {
        at += match text[at..] {
            [] | [b'\n' | b'\r', ..] => return (at, lines, None),
            [b'\\', b'"' | b'\\', ..] if in_string => 2,
            [b'\'', b'"' | b';', b'\'', ..] if !in_string => 3,
            [b'"', ..] => {
                in_string = !in_string;
                1
            }
            [b';', ..] | [b'/', b'/', ..] if !in_string => return (line_end(at), lines, None),
            [b'/', b'*', ref rest @ ..] if !in_string => {
                let Some(length) = memchr::memmem::find(rest, b"*/") else {
                    return (text.len(), lines, Some(at as u32));
                };
                lines += memchr::memchr_iter(b'\n', &rest[..length]).count() as u32;
                length + 4
            }
            _ => 1,
        };
    }
}

pub(super) enum Kind<'a> {
    File,
    Macro,
    Repetition(Box<Repetition<'a>>),
}

pub(super) struct Frame<'a> {
    /// What is still to be read.
    pub rest: Line<'a>,
    pub kind: Kind<'a>,
    /// The statement that started it.
    pub caller: Option<Line<'a>>,
    /// How many conditionals were open then.
    pub conditions: usize,
}

pub(super) struct Input<'a> {
    pub frames: Vec<Frame<'a>>,
    pub files: Vec<PathBuf>,
    /// The whole of each file.
    pub texts: Vec<Line<'a>>,
    /// What is left of [`MAX_ADDED_BYTES`].
    pub budget: usize,
}

impl<'a> Input<'a> {
    pub fn new(name: &Path, text: &'a [u8]) -> Input<'a> {
        let rest = Line::whole(Text::Given(text), 0);
        let (files, texts) = (vec![name.to_owned()], vec![rest.clone()]);
        let main = Frame { rest, kind: Kind::File, caller: None, conditions: 0 };
        Input { frames: vec![main], files, texts, budget: MAX_ADDED_BYTES }
    }

    pub fn stop(&mut self) {
        self.frames.clear();
    }

    /// The file and line of each statement that led to the current one, innermost first.
    pub fn callers(&self) -> impl Iterator<Item = (u32, u32)> {
        let callers = self.frames.iter().rev().filter_map(|frame| frame.caller.as_ref());
        callers.map(|line| (line.file, line.number))
    }

    pub fn spend(&mut self, bytes: usize, offset: usize) -> Step {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(|| too_much_text(offset))?;
        Ok(())
    }

    /// The lines up to the directive that closes a block, which is passed. `nesting` says whether
    /// a directive opens (1) or closes (-1) one. `None` if the file or expansion ends first.
    pub fn take_block(&mut self, nesting: impl Fn(&[u8]) -> i32) -> Option<Line<'a>> {
        let rest = &mut self.frames.last_mut()?.rest;
        let (mut body, mut depth) = (rest.clone(), 1);
        while depth > 0 {
            let line = rest.take_line()?;
            let mut lexer = Lexer::over(line.bytes(), 0, None);
            if lexer.sees(".") {
                depth += lexer.name().map_or(0, |name| nesting(&name.to_ascii_lowercase()));
            }
            body.range.end = line.range.start;
        }
        Some(body)
    }
}

pub(super) fn too_much_text(offset: usize) -> Flaw {
    let most = MAX_ADDED_BYTES >> 20;
    Flaw::fatal(offset, format!("macros, repetitions and included files add more than {most} MiB"))
}

impl<'a> Assembler<'a> {
    #[inline(always)]
    pub(super) fn next_line(&mut self) -> Option<Line<'a>> {
        loop {
            if let Some(line) = self.input.frames.last_mut()?.rest.take_line() {
                return Some(line);
            }
            let frame = self.input.frames.pop()?;
            if let (Kind::Repetition(repetition), Some(caller)) = (frame.kind, frame.caller)
                && let Err(flaw) = self.repeat(repetition, &caller, 0)
            {
                self.report_here(&caller, flaw);
            }
        }
    }

    /// Reads `text` next, as the statement at `offset` in `caller` asks.
    pub(super) fn enter(
        &mut self,
        mut text: Line<'a>,
        kind: Kind<'a>,
        caller: &Line<'a>,
        offset: usize,
    ) -> Step {
        if self.input.frames.len() > MAX_NESTING {
            let message =
                format!("macros, repetitions and included files nest more than {MAX_NESTING} deep");
            return Err(Flaw::fatal(offset, message));
        }
        self.input.spend(text.range.len() + EXPANSION_COST, offset)?;
        text.expanded = caller.expanded || !matches!(kind, Kind::File);
        text.outermost = caller.outermost.or(Some((caller.file, caller.number)));
        let (caller, conditions) = (Some(caller.clone()), self.conditions.len());
        self.input.frames.push(Frame { rest: text, kind, caller, conditions });
        Ok(())
    }

    pub(super) fn include(&mut self, line: &Line<'a>, lexer: &mut Lexer) -> Step {
        let start = lexer.offset();
        let (path, text) = self.read_file(line, lexer)?;
        expect_end(lexer)?;
        let Input { files, texts, .. } = &mut self.input;
        let file = files.iter().position(|known| *known == path).unwrap_or_else(|| {
            texts.push(Line::whole(Text::Made(text.into()), files.len() as u32));
            files.push(path);
            files.len() - 1
        });
        let text = texts[file].clone();
        self.enter(text, Kind::File, line, start)
    }

    /// Reads the file that a string names, from one of the folders or from that of `line`.
    pub(super) fn read_file(&mut self, line: &Line, lexer: &mut Lexer) -> Step<(PathBuf, Vec<u8>)> {
        let start = lexer.offset();
        let name = shown(&string(lexer)?).to_string();
        let folders = &self.options.include_dirs;
        if folders.is_empty() {
            return Err(Flaw::fatal(
                start,
                "no file can be read, as no folder to look in is given",
            ));
        }
        let own = self.input.files[line.file as usize].parent();
        let mut paths =
            folders.iter().map(PathBuf::as_path).chain(own).map(|folder| folder.join(&name));
        let path = paths.find(|path| path.is_file());
        let path =
            path.ok_or_else(|| Flaw::fatal(start, format!("cannot find the file `{name}`")))?;
        self.input.spend(FILE_COST, start)?;
        match read_at_most(&path, self.input.budget + 1) {
            Ok(bytes) if bytes.len() > self.input.budget => Err(too_much_text(start)),
            Ok(bytes) => Ok((path, bytes)),
            Err(error) => {
                Err(Flaw::fatal(start, format!("cannot read `{}`: {error}", path.display())))
            }
        }
    }
}

fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
