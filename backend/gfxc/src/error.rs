//! Why a compilation failed.

use std::fmt;

/// What went wrong, and where. It displays as `LINE:COLUMN: message`, or as the message alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    place: Option<(usize, usize)>,
}

/// Which of [`compile`](crate::compile)'s arguments is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options name no processor, an unknown one, or a mode that it lacks.
    Options,
    /// The text is malformed, disagrees with the options, or uses something unsupported.
    Input,
}

impl Error {
    /// Whether the options or the text must change.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For a person to read, without the place. The wording may change between releases.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line of the text, from 1, if the error has a place.
    pub fn line(&self) -> Option<usize> {
        self.place.map(|(line, _)| line)
    }

    /// The column in that line, from 1, in characters.
    pub fn column(&self) -> Option<usize> {
        self.place.map(|(_, column)| column)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Error {
        Error { kind, message: message.to_string(), place: None }
    }

    pub(crate) fn placed(line: usize, column: usize, message: impl ToString) -> Error {
        Error { place: Some((line, column)), ..Error::new(ErrorKind::Input, message) }
    }

    pub(crate) fn at(source: &[u8], error: &gfxc_ir::Error) -> Error {
        let mut message = error.to_string();
        if let Some(cause) = error.cause {
            let (line, column) = gfxc_ir::Error::new(cause.get(), "").line_and_column(source);
            message += &format!(" at {line}:{column}");
        }
        Error {
            place: Some(error.line_and_column(source)),
            ..Error::new(ErrorKind::Input, message)
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((line, column)) = self.place {
            write!(f, "{line}:{column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
