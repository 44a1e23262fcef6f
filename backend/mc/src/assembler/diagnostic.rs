//! Errors and warnings, with their places in the text.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::input::Line;
use super::{Assembler, MAX_ERRORS};
use crate::text::Lexer;

/// The most of a line that a diagnostic keeps, after its column.
const KEPT_BYTES: usize = 1024;
/// The most uses of macros that it lists: the innermost ones, and the outermost.
const KEPT_CALLERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    /// What `.print` prints.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub file: PathBuf,
    /// From 1. Zero if it is about the whole file.
    pub line: usize,
    /// From 1, in characters of `text`.
    pub column: usize,
    /// The line, with the arguments of any macro put in.
    pub text: String,
    /// The file and line of each use of a macro, repetition or `.include` that led here.
    pub callers: Vec<(PathBuf, usize)>,
}

impl Diagnostic {
    pub(super) fn about(file: &Path) -> Diagnostic {
        let (message, text, callers) = Default::default();
        let (severity, file) = (Severity::Error, file.to_owned());
        Diagnostic { severity, message, file, line: 0, column: 0, text, callers }
    }
}

/// What is wrong with a statement, at an offset in its line.
pub(super) struct Flaw {
    pub offset: usize,
    pub message: String,
    /// Whether assembly stops here.
    is_fatal: bool,
}

pub(super) type Step<T = ()> = Result<T, Flaw>;

impl Flaw {
    #[cold]
    pub fn new(offset: usize, message: impl Display) -> Flaw {
        Flaw { offset, message: message.to_string(), is_fatal: false }
    }

    pub fn fatal(offset: usize, message: impl Display) -> Flaw {
        Flaw { is_fatal: true, ..Flaw::new(offset, message) }
    }

    pub fn expected(lexer: &mut Lexer, what: &str) -> Flaw {
        Flaw::new(lexer.offset(), format_args!("expected {what}"))
    }
}

pub(super) fn expect(lexer: &mut Lexer, token: &str) -> Step {
    if lexer.eat(token) { Ok(()) } else { Err(Flaw::expected(lexer, &format!("`{token}`"))) }
}

pub(super) fn expect_end(lexer: &mut Lexer) -> Step {
    if lexer.at_end() { Ok(()) } else { Err(Flaw::expected(lexer, "the end of the line")) }
}

pub(super) fn shown(bytes: &[u8]) -> impl Display + '_ {
    String::from_utf8_lossy(bytes)
}

impl Assembler<'_> {
    /// An error with no message yet.
    pub(super) fn locate(&self, line: &Line, offset: usize) -> Diagnostic {
        // A block comment can take a statement over several lines.
        let (before, after) = line.bytes().split_at(offset.min(line.bytes().len()));
        let start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let length =
            after.iter().take(KEPT_BYTES).take_while(|byte| !b"\r\n".contains(byte)).count();
        let head = String::from_utf8_lossy(&before[start..]);
        let place =
            |(file, line): (u32, u32)| (self.input.files[file as usize].clone(), line as usize);
        Diagnostic {
            line: line.number as usize + memchr::memchr_iter(b'\n', before).count(),
            column: head.chars().count() + 1,
            text: format!("{head}{}", shown(&after[..length])),
            callers: line.outermost.map(place).into_iter().collect(),
            ..Diagnostic::about(&self.input.files[line.file as usize])
        }
    }

    /// Reports a fault in a line that was read earlier.
    pub(super) fn report(&mut self, line: &Line, flaw: Flaw) {
        self.errors += 1;
        if self.errors <= MAX_ERRORS || flaw.is_fatal {
            let place = self.locate(line, flaw.offset);
            self.diagnostics.push(Diagnostic { message: flaw.message, ..place });
        }
    }

    /// Reports a fault in the line that is being read, and stops if it must.
    pub(super) fn report_here(&mut self, line: &Line, flaw: Flaw) {
        let (is_fatal, known) = (flaw.is_fatal, self.diagnostics.len());
        self.report(line, flaw);
        if let Some(diagnostic) = self.diagnostics.get_mut(known) {
            let mut callers: Vec<_> = self.input.callers().collect();
            if callers.len() > KEPT_CALLERS {
                callers.drain(KEPT_CALLERS - 1..callers.len() - 1);
            }
            let place =
                |(file, line): (u32, u32)| (self.input.files[file as usize].clone(), line as usize);
            diagnostic.callers = callers.into_iter().map(place).collect();
        }
        if is_fatal || (self.errors >= MAX_ERRORS && !self.options.keep_going) {
            self.complete = false;
            self.input.stop();
        }
    }

    /// Reports a fault that is in no one line.
    pub(super) fn report_file(&mut self, message: impl Display) {
        self.errors += 1;
        let place = Diagnostic::about(&self.input.files[0]);
        self.diagnostics.push(Diagnostic { message: message.to_string(), ..place });
    }

    pub(super) fn remark(&mut self, severity: Severity, line: &Line, flaw: Flaw) {
        if self.diagnostics.len() < MAX_ERRORS {
            let place = self.locate(line, flaw.offset);
            self.diagnostics.push(Diagnostic { severity, message: flaw.message, ..place });
        }
    }
}
