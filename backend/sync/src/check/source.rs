//! Finds the text of an instruction from its place in the object.

use std::ops::Range;

use gfxc_mc::assembler::{Assembled, Listed};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The listing of an assembled file, in the order of the code.
pub struct Listing<'a>(Vec<&'a Listed>);

impl<'a> Listing<'a> {
    pub fn new(assembled: &'a Assembled) -> Self {
        let mut sorted: Vec<_> = assembled.listing.iter().collect();
        sorted.sort_by_key(|listed| (listed.section, listed.offset));
        Listing(sorted)
    }

    /// `None` for an instruction that was written as data, or that the assembler added.
    pub fn at(&self, section: usize, offset: u64) -> Option<&'a Listed> {
        let found = self.0.binary_search_by_key(&(section, offset), |it| (it.section, it.offset));
        Some(self.0[found.ok()?])
    }

    pub(super) fn all(&self) -> &[&'a Listed] {
        &self.0
    }
}

/// A file of assembly, cut into lines.
pub struct Source<'a> {
    pub text: &'a [u8],
    /// Without their endings.
    lines: Vec<Range<usize>>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut start = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let mut lines = Vec::new();
        while start < text.len() {
            let length = text[start..].iter().position(|byte| b"\r\n".contains(byte));
            let end = length.map_or(text.len(), |length| start + length);
            lines.push(start..end);
            start = end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        Source { text, lines }
    }

    /// From an instruction's mnemonic to the end of its line. For one that a macro or a repetition
    /// made, that is a line of the body.
    pub fn statement(&self, listed: &Listed) -> Option<Range<usize>> {
        if !listed.expanded {
            return self.text.get(listed.span.clone()).map(|_| listed.span.clone());
        }
        let line = self.lines.get((listed.line as usize).checked_sub(1)?)?;
        let mut rest = self.text[line.clone()].trim_ascii_start();
        loop {
            let in_label = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.$\\@()+".contains(byte);
            match &rest[rest.iter().take_while(in_label).count()..] {
                [b':', after @ ..] if !after.starts_with(b":") => rest = after.trim_ascii_start(),
                _ => return Some(line.end - rest.len()..line.end),
            }
        }
    }

    /// The line that holds the byte at `position`, and its number from 1.
    pub fn line_at(&self, position: usize) -> (Range<usize>, usize) {
        let number = self.lines.partition_point(|line| line.start <= position).max(1);
        (self.lines.get(number - 1).cloned().unwrap_or(0..0), number)
    }

    /// How the line that holds `position` ends, or else how the first does.
    pub(super) fn line_ending(&self, position: usize) -> &'static str {
        let ending = |line: &Range<usize>| match self.text[line.end..] {
            [b'\r', b'\n', ..] => Some("\r\n"),
            [b'\r', ..] => Some("\r"),
            [b'\n', ..] => Some("\n"),
            _ => None,
        };
        let own = ending(&self.line_at(position).0);
        own.or_else(|| ending(self.lines.first()?)).unwrap_or("\n")
    }
}
