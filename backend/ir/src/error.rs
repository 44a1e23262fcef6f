//! An error in the input, and its place in the text.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: Box<str>,
    /// In bytes from the start of the text.
    pub offset: u32,
    /// The offset of what the message ends by naming.
    pub cause: Option<std::num::NonZeroU32>,
}

impl Error {
    #[cold]
    pub fn new(offset: u32, message: impl Into<Box<str>>) -> Error {
        Error { message: message.into(), offset, cause: None }
    }

    pub(crate) fn pointing_at(self, cause: u32) -> Error {
        Error { cause: cause.try_into().ok(), ..self }
    }

    /// Both count from 1; columns count characters.
    pub fn line_and_column(&self, source: &[u8]) -> (usize, usize) {
        let (start, offset) = self.line_start_and_offset(source);
        let is_last_byte =
            |&at: &usize| ends_line(source[at]) && !source[at..].starts_with(b"\r\n");
        let line = (0..start).filter(is_last_byte).count();
        let column = String::from_utf8_lossy(&source[start..offset]).chars().count();
        (line + 1, column + 1)
    }

    /// The line that holds the error, without its ending.
    pub fn line_text<'a>(&self, source: &'a [u8]) -> &'a [u8] {
        let rest = &source[self.line_start_and_offset(source).0..];
        rest.split(|&byte| ends_line(byte)).next().unwrap_or(rest).trim_ascii_end()
    }

    fn line_start_and_offset(&self, source: &[u8]) -> (usize, usize) {
        let offset = source.len().min(self.offset as usize);
        let start = match source[..offset].iter().rposition(|&byte| ends_line(byte)) {
            Some(newline) => newline + 1,
            None if source[..offset].starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
            None => 0,
        };
        (start, offset)
    }
}

#[inline]
pub(crate) fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
