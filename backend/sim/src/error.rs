//! The one error type.

use std::fmt;

/// Why a code object was not loaded, or a kernel did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file is not a code object that a runtime would load.
    Object,
    /// The kernel's name, the sizes or the arguments do not fit the code object.
    Launch,
    /// The kernel does something that the simulator has no meaning for.
    Unsupported,
    /// A result was used before a wait guaranteed it.
    MissingWait,
    /// An access out of bounds, a jump out of the code, or a trap.
    Fault,
    /// A barrier cannot complete.
    Deadlock,
    /// The run used up its steps.
    StepLimit,
    /// The trace could not be written.
    Trace,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Adds a line that says where it happened.
    pub(crate) fn note(mut self, line: impl fmt::Display) -> Error {
        self.0.1 = format!("{}\n  {line}", self.0.1);
        self
    }
}

impl ErrorKind {
    #[cold]
    pub(crate) fn error(self, message: impl fmt::Display) -> Error {
        Error(Box::new((self, message.to_string())))
    }
}

/// Returns an error of the given kind, with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::ErrorKind::$kind.error(format_args!($($message)*)))
    };
}

pub(crate) use fail;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}
