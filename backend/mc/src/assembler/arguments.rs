//! Splits the arguments of a macro, and puts them in its body.

use std::io::Write;

use super::Assembler;
use super::diagnostic::{Flaw, Step};
use crate::text::Lexer;

/// The length of the string, character or single byte that `text` starts with.
fn token_length(text: &[u8]) -> usize {
    match text {
        [b'"', ..] => {
            Lexer::over(text, 0, None).quoted().map_or(text.len(), |inner| inner.len() + 2)
        }
        [b'\'', b'\\', _, b'\'', ..] => 4,
        [b'\'', _, b'\'', ..] => 3,
        _ => 1,
    }
}

/// The text up to `stop`, a comment or the end, without the blanks around it.
pub(super) fn rest_of_statement<'t>(lexer: &mut Lexer<'t>, stop: Option<u8>) -> &'t [u8] {
    let (text, start) = (lexer.rest(), lexer.offset());
    let mut length = 0;
    while !lexer.at_end() && lexer.rest().first() != stop.as_ref() {
        let token = token_length(lexer.rest());
        length = lexer.offset() - start + token;
        lexer.advance(token);
    }
    &text[..length]
}

/// Whether a token joins what is on either side of it into one argument, despite any blanks.
fn is_operator(text: &[u8]) -> bool {
    match text {
        [b'.', next, ..] => !is_parameter_byte(*next),
        [first, ..] => b"+-~/*.=|^&!<>".contains(first),
        [] => false,
    }
}

pub(super) fn is_parameter_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

impl Assembler<'_> {
    /// One argument, which a comma or a blank ends, outside parentheses. A string loses its quotes.
    pub(super) fn argument(&self, lexer: &mut Lexer) -> Step<Vec<u8>> {
        if self.macros.alternate {
            if lexer.eat("%") {
                return Ok(self.number(lexer)?.to_string().into_bytes());
            }
            if let Some(text) = lexer.attempt(bracketed) {
                return Ok(text);
            }
        }
        let (line, start) = (lexer.rest(), lexer.offset());
        let (mut text, mut depth, mut end, mut joins) = (Vec::new(), 0usize, start, true);
        while !lexer.at_end() {
            let (rest, at) = (lexer.rest(), lexer.offset());
            let operator = is_operator(rest);
            if depth > 0 {
                text.extend_from_slice(&line[end - start..at - start]);
            } else if rest[0] == b',' || (at > end && !joins && !operator) {
                break;
            }
            depth = match rest[0] {
                b'(' => depth + 1,
                b')' => depth.saturating_sub(1),
                _ => depth,
            };
            let word = rest.iter().take_while(|&&byte| is_parameter_byte(byte)).count();
            let length = if word > 0 { word } else { token_length(rest) };
            text.extend_from_slice(match &rest[..length] {
                [b'"', inner @ .., b'"'] => inner,
                token => token,
            });
            lexer.advance(length);
            (end, joins) = (at + length, operator);
        }
        if depth > 0 {
            return Err(Flaw::new(start, "this argument's parentheses are not closed"));
        }
        Ok(text)
    }
}

/// `<text>`, in which `!` makes the next character plain.
fn bracketed(lexer: &mut Lexer) -> Option<Vec<u8>> {
    let whole = lexer.rest();
    let (mut rest, mut text) = (whole.strip_prefix(b"<")?, Vec::new());
    while *rest.first()? != b'>' {
        let ([b'!', byte, tail @ ..] | [byte, tail @ ..]) = rest else { return None };
        text.push(*byte);
        rest = tail;
    }
    lexer.advance(whole.len() - rest.len() + 1);
    Some(text)
}

/// What the escapes in a body stand for.
pub(super) struct Substitution<'s> {
    /// The value of a parameter, by its name.
    pub value_of: &'s dyn Fn(&[u8]) -> Option<&'s [u8]>,
    /// `\@`: how many macros have been used. `.rept` leaves it for a macro that it defines.
    pub uses: Option<u64>,
    /// `\+`: how often this body has been used.
    pub turn: u64,
    /// Whether a parameter's name needs no backslash, as after `.altmacro`.
    pub bare_names: bool,
}

impl Substitution<'_> {
    /// `None` if the result would be longer than `limit`.
    pub fn apply(&self, mut body: &[u8], limit: usize) -> Option<Vec<u8>> {
        let mut out = Vec::with_capacity(body.len());
        while out.len() <= limit {
            let next = match self.bare_names {
                true => body.iter().position(|&byte| byte == b'\\' || is_parameter_byte(byte)),
                false => memchr::memchr(b'\\', body),
            };
            let (plain, rest) = body.split_at(next.unwrap_or(body.len()));
            out.extend_from_slice(plain);
            body = match (rest, self.uses) {
                ([], _) => return Some(out),
                ([b'\\', b'(', b')', tail @ ..], _) => tail,
                ([b'\\', b'@', tail @ ..], Some(uses)) => {
                    write!(out, "{uses}").map(|()| tail).ok()?
                }
                ([b'\\', b'+', tail @ ..], _) => {
                    write!(out, "{}", self.turn).map(|()| tail).ok()?
                }
                _ => self.name(rest, &mut out),
            };
        }
        None
    }

    /// Copies the name that `text` starts with, or its value. Gives what follows it.
    fn name<'t>(&self, text: &'t [u8], out: &mut Vec<u8>) -> &'t [u8] {
        let start = usize::from(text[0] == b'\\');
        let length = text[start..].iter().take_while(|&&byte| is_parameter_byte(byte)).count();
        let (written, tail) = text.split_at(start + length);
        let value = (self.value_of)(&written[start..]);
        out.extend_from_slice(value.unwrap_or(written));
        tail.strip_prefix(b"&").filter(|_| self.bare_names && value.is_some()).unwrap_or(tail)
    }
}
