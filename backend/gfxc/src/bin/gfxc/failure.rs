//! What the command says, and its exit status, when it cannot do its job.

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;

use gfxc::ErrorKind;
use gfxc_mc::assembler::{Diagnostic, Severity};

use crate::files;

const BAD_INPUT: u8 = 1;
const BAD_USAGE: u8 = 2;
/// Characters shown on each side of an error's column.
const CONTEXT: usize = 100;
/// Characters shown of a message, which may quote any amount of the input.
const LONGEST_MESSAGE: usize = 1000;

pub struct Failure {
    pub status: u8,
    pub text: String,
}

impl Failure {
    pub fn usage(message: impl Display) -> Failure {
        Failure::new(BAD_USAGE, "gfxc", message)
    }

    pub fn input(message: impl Display) -> Failure {
        Failure::new(BAD_INPUT, "gfxc", message)
    }

    pub fn already_reported() -> Failure {
        Failure { status: BAD_INPUT, text: String::new() }
    }

    pub fn compiling(path: &Path, source: &[u8], error: &gfxc::Error) -> Failure {
        let name = name_of(path);
        match (error.kind(), error.line().zip(error.column())) {
            (ErrorKind::Options, _) => Failure::usage(error),
            (_, None) => Failure::new(BAD_INPUT, &name, error),
            (_, Some((line, column))) => {
                let place = format!("{name}:{line}:{column}");
                let mut failure = Failure::new(BAD_INPUT, &place, error.message());
                failure.text += &excerpt(source, line, column);
                failure
            }
        }
    }

    pub fn in_file(path: &Path, line: Option<usize>, message: impl Display) -> Failure {
        let line = line.map_or(String::new(), |line| format!(":{line}"));
        Failure::new(BAD_INPUT, &format!("{}{line}", name_of(path)), message)
    }

    pub fn assembling(all: &[Diagnostic], lacks_processor: bool) -> Failure {
        Failure {
            status: if lacks_processor { BAD_USAGE } else { BAD_INPUT },
            text: diagnostics(all),
        }
    }

    /// The simulator's errors go on over several lines.
    #[cfg(feature = "sim")]
    pub fn running(path: &Path, error: &gfxc::sim::Error) -> Failure {
        let message = error.to_string();
        let mut lines = message.lines();
        let mut failure = Failure::new(BAD_INPUT, &name_of(path), lines.next().unwrap_or(""));
        failure.text.extend(lines.map(|line| shorten(line, 0, LONGEST_MESSAGE) + "\n"));
        failure
    }

    fn new(status: u8, place: &str, message: impl Display) -> Failure {
        let message = shorten(&message.to_string(), 0, LONGEST_MESSAGE);
        Failure { status, text: format!("{place}: error: {message}\n") }
    }
}

/// Each with its line, and the lines that led there.
pub fn diagnostics(all: &[Diagnostic]) -> String {
    let mut out = String::new();
    for Diagnostic { severity, message, file, line, column, text, callers } in all {
        let kind = match severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        };
        let (name, message) = (name_of(file), shorten(message, 0, LONGEST_MESSAGE));
        out += &match line {
            0 => format!("{name}: {kind}: {message}\n"),
            _ => format!(
                "{name}:{line}:{column}: {kind}: {message}\n{}",
                excerpt(text.as_bytes(), 1, *column)
            ),
        };
        for (file, line) in callers {
            out += &format!("{}:{line}: note: reached from here\n", name_of(file));
        }
    }
    out
}

/// Compiles IR, and prints the warnings.
pub fn compile_and_warn(
    path: &Path,
    source: &[u8],
    options: &gfxc::Options,
) -> Result<Vec<u8>, Failure> {
    with_warnings(path, source, |warnings| gfxc::compile_with_warnings(source, options, warnings))
}

/// Runs a compilation of `source`, and prints the warnings that it lists.
pub fn with_warnings<T>(
    path: &Path,
    source: &[u8],
    compile: impl FnOnce(&mut Vec<gfxc::Warning>) -> Result<T, gfxc::Error>,
) -> Result<T, Failure> {
    let mut warnings = Vec::new();
    let compiled = compile(&mut warnings);
    for warning in warnings {
        let (line, column) = (warning.line(), warning.column());
        let (name, message) = (name_of(path), shorten(warning.message(), 0, LONGEST_MESSAGE));
        let text = format!(
            "{name}:{line}:{column}: warning: {message}\n{}",
            excerpt(source, line, column)
        );
        // A warning that cannot be shown is no reason to fail.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
    }
    compiled.map_err(|error| Failure::compiling(path, source, &error))
}

pub fn name_of(path: &Path) -> Cow<'_, str> {
    if files::is_standard(path) { "<stdin>".into() } else { path.to_string_lossy() }
}

/// The line, or the part of a long one around the column, with a caret under that column.
fn excerpt(source: &[u8], line: usize, column: usize) -> String {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let line = source.split(|&byte| byte == b'\n').nth(line - 1).unwrap_or(&[]);
    let line = String::from_utf8_lossy(line.trim_ascii_end());
    let (start, at) = ((column - 1).saturating_sub(CONTEXT), column - 1);
    let shown = shorten(&line, start, at + CONTEXT);
    let before = at - start + if start > 0 { ELLIPSIS.len() } else { 0 };
    let indent: String =
        shown.chars().take(before).map(|c| if c == '\t' { c } else { ' ' }).collect();
    format!("{shown}\n{indent}^\n")
}

/// As much of `line` as is worth showing, with nothing that a terminal would act on.
pub fn harmless(line: &str) -> String {
    shorten(line, 0, LONGEST_MESSAGE)
}

const ELLIPSIS: &str = "...";

/// The characters `start..end` of `text`, with none that a terminal would act on.
fn shorten(text: &str, start: usize, end: usize) -> String {
    let mut rest = text.chars().skip(start);
    let mut shown = String::from(if start > 0 { ELLIPSIS } else { "" });
    let harmless =
        |c: char| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
    shown.extend(rest.by_ref().take(end - start).map(harmless));
    shown + rest.next().map_or("", |_| ELLIPSIS)
}
