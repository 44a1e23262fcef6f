//! The lexer: a position in the text that always rests on the start of a token.

use crate::error::{BYTE_ORDER_MARK, ends_line};
use crate::{Error, Result, search};
use std::borrow::Cow;

/// What follows `%`, `@` or `!`, or comes before the colon of a label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Name::Number(number) => write!(f, "{number}"),
            Name::Text(text) => write!(f, "{}", String::from_utf8_lossy(text).escape_debug()),
        }
    }
}

static IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

/// The bytes that start neither white space nor a comment.
static STARTS_TOKEN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = !matches!(byte as u8, 0..=b' ' | b'/' | b';');
        byte += 1;
    }
    table
};

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    IN_WORD[usize::from(byte)]
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Cursor<'a> {
        let mut cursor = Cursor { text, position: 0 };
        cursor.advance(if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        cursor
    }

    /// A cursor on the token that starts at `offset`.
    pub fn at(self, offset: u32) -> Cursor<'a> {
        Cursor { position: offset as usize, ..self }
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.position as u32
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.position..]
    }

    pub fn at_end(&self) -> bool {
        self.position == self.text.len()
    }

    pub fn starts_line(&self) -> bool {
        let before = self.text[..self.position].iter().rfind(|byte| !matches!(byte, b' ' | b'\t'));
        matches!(before, None | Some(b'\n' | b'\r'))
    }

    /// The next byte, or zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.get(self.position + ahead).copied().unwrap_or(0)
    }

    /// Moves over `bytes`, and then over white space and comments.
    #[inline]
    pub fn advance(&mut self, bytes: usize) {
        let mut position = self.position + bytes;
        position += usize::from(self.text.get(position) == Some(&b' '));
        self.position = match self.text.get(position) {
            Some(&byte) if STARTS_TOKEN[usize::from(byte)] => position,
            _ => self.after_trivia(position),
        };
    }

    #[inline(never)]
    fn after_trivia(&self, position: usize) -> usize {
        let mut cursor = Cursor { position, ..*self };
        if let [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] = cursor.rest() {
            return position + 3;
        }
        loop {
            match cursor.peek() {
                // The comments after labels are far to the right.
                b' ' if cursor.rest().starts_with(b"        ") => cursor.position += 8,
                b' ' | b'\n' | b'\t' | b'\r' => cursor.position += 1,
                b';' | b'/' if cursor.skip_comment() => {}
                _ => return cursor.position,
            }
        }
    }

    #[inline(never)]
    fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        let length = match rest {
            [b';', ..] => Some(search::line_end(rest)),
            [b'/', b'*', body @ ..] => {
                body.windows(2).position(|pair| pair == b"*/").map(|end| end + 4)
            }
            _ => None,
        };
        self.position += length.unwrap_or(0);
        length.is_some()
    }

    pub fn skip_line(&mut self) {
        self.advance(search::line_end(self.rest()));
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("`{}`", char::from(byte)))
    }

    /// Eats exactly `text`: a short cut for the way in which producers spell something common.
    #[inline(always)]
    pub fn eat_text(&mut self, text: &[u8]) -> bool {
        let found = self.rest().starts_with(text);
        if found {
            self.advance(text.len());
        }
        found
    }

    /// Eats a comma unless a metadata attachment follows it.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut after = *self;
        let found = after.eat(b',') && after.peek() != b'!';
        if found {
            *self = after;
        }
        found
    }

    /// The keyword, number or bare name that comes next, without moving. It may be empty.
    #[inline]
    pub fn word(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(rest.len())]
    }

    #[inline]
    pub fn take_word(&mut self) -> &'a [u8] {
        let word = self.word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found =
            self.rest().starts_with(word.as_bytes()) && !is_word_byte(self.peek_at(word.len()));
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Eats the next word if `recognise` knows it.
    #[inline]
    pub fn keyword<T>(&mut self, recognise: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        let found = recognise(word)?;
        self.advance(word.len());
        Some(found)
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        self.keyword(decimal).ok_or_else(|| self.expected("a number"))
    }

    /// Reads a sigil and the name after it.
    #[inline(always)]
    pub fn sigil_name(&mut self) -> Result<Name<'a>> {
        self.position += 1;
        self.name()
    }

    #[inline(always)]
    pub fn name(&mut self) -> Result<Name<'a>> {
        // Most names are short numbers. Nine digits cannot overflow.
        let (mut number, mut length) = (0, 0);
        while length < 9 && self.peek_at(length).is_ascii_digit() {
            number = number * 10 + u32::from(self.peek_at(length) - b'0');
            length += 1;
        }
        if length == 0 || is_word_byte(self.peek_at(length)) {
            return self.any_name();
        }
        self.advance(length);
        Ok(Name::Number(number))
    }

    fn any_name(&mut self) -> Result<Name<'a>> {
        let word = self.word();
        if word.is_empty() {
            return if self.peek() == b'"' {
                self.string().map(Name::Text)
            } else {
                Err(self.expected("a name"))
            };
        }
        self.advance(word.len());
        let number = decimal(word).and_then(|number| u32::try_from(number).ok());
        Ok(number.map_or(Name::Text(Cow::Borrowed(word)), Name::Number))
    }

    /// A quoted string, with its escapes resolved.
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let [b'"', body @ ..] = self.rest() else { return Err(self.expected("a string")) };
        let length = body.iter().position(|&byte| byte == b'"');
        let raw = &body[..length.ok_or_else(|| self.error("this string has no closing quote"))?];
        self.advance(raw.len() + 2);
        Ok(if raw.contains(&b'\\') { Cow::Owned(unescape(raw)) } else { Cow::Borrowed(raw) })
    }

    /// Skips from an opening bracket past its partner, and gives the text between them.
    pub fn skip_brackets(&mut self, open: u8, close: u8) -> Result<&'a [u8]> {
        if self.peek() != open {
            return Err(self.expected_byte(open));
        }
        let rest = self.rest();
        let mut bytes = rest.iter();
        let mut depth = 0u32;
        while let Some(&byte) =
            bytes.find(|&&byte| byte == open || byte == close || byte == b'"' || byte == b';')
        {
            match byte {
                b'"' => _ = bytes.find(|&&byte| byte == b'"'),
                b';' => _ = bytes.find(|&&byte| ends_line(byte)),
                _ if byte == open => depth += 1,
                _ if depth > 1 => depth -= 1,
                _ => {
                    let length = rest.len() - bytes.len();
                    self.advance(length);
                    return Ok(&rest[1..length - 1]);
                }
            }
        }
        Err(self.error(format!("this `{}` is never closed", char::from(open))))
    }

    #[cold]
    pub fn error(&self, message: impl Into<Box<str>>) -> Error {
        Error::new(self.offset(), message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        const LONGEST_QUOTE: usize = 40;
        let rest = self.rest();
        let length = match self.peek() {
            _ if rest.is_empty() => {
                return self.error(format!("expected {what}, found the end of the text"));
            }
            b'%' | b'@' | b'!' | b'#' | b'+' => 1 + self.at(self.offset() + 1).word().len(),
            byte if byte.is_ascii_graphic() => self.word().len().max(1),
            byte => return self.error(format!("expected {what}, found the byte {byte:#04x}")),
        };
        self.error(format!(
            "expected {what}, found `{}`",
            String::from_utf8_lossy(&rest[..length.min(LONGEST_QUOTE)])
        ))
    }

    /// An error that names the next word as a construct that is not compiled.
    #[cold]
    pub fn unsupported_word(&self) -> Error {
        self.error(format!("`{}` is not supported", String::from_utf8_lossy(self.word())))
    }
}

#[inline]
pub fn decimal(digits: &[u8]) -> Option<u64> {
    let step = |value: u64, byte: &u8| {
        value.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    };
    if digits.is_empty() { None } else { digits.iter().try_fold(0, step) }
}

pub fn wide_number(digits: &[u8], radix: u32) -> Option<u128> {
    let step = |value: u128, byte: &u8| {
        value.checked_mul(radix.into())?.checked_add(char::from(*byte).to_digit(radix)?.into())
    };
    if digits.is_empty() { None } else { digits.iter().try_fold(0, step) }
}

fn unescape(mut raw: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(raw.len());
    loop {
        let (byte, length) = match *raw {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => {
                wide_number(&[high, low], 16).map_or((b'\\', 1), |byte| (byte as u8, 3))
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        raw = &raw[length..];
    }
}
