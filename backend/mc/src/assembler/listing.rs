//! The list of a file's instructions, with their places in the object and in the text.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::input::Line;
use super::{Assembled, Assembler};
use crate::expression::Place;
use crate::text::Lexer;

/// Where an instruction is, in the object and in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub section: usize,
    pub offset: u64,
    /// Zero if it is in error.
    pub size: u8,
    /// An index into [`Assembled::files`]. For an expansion, the place in the body.
    pub file: usize,
    pub line: u32,
    /// From its mnemonic to the end of its line, in the bytes of the file.
    pub span: Range<usize>,
    /// Whether it came from a macro or a repetition.
    pub expanded: bool,
    /// The line of the main file that led to it, if it is expanded or included.
    pub outermost: Option<u32>,
}

impl Listed {
    /// The instruction that starts at the offset `start` of `line`, before its size is known.
    pub(super) fn new(place: Place, line: &Line, start: usize) -> Listed {
        Listed {
            section: place.section as usize,
            offset: place.offset,
            size: 0,
            file: line.file as usize,
            line: line.number,
            span: line.range.start + start..line.range.end,
            expanded: line.expanded,
            outermost: line.outermost.map(|(_, line)| line),
        }
    }
}

impl Assembled {
    /// For each instruction of the listing, a line with its bytes in hexadecimal, or `error`.
    pub fn hex(&self) -> String {
        let mut out = String::with_capacity(17 * self.listing.len());
        for listed in &self.listing {
            if listed.size == 0 {
                out.push_str("error");
            } else {
                let bytes = &self.object.sections[listed.section].bytes[listed.offset as usize..];
                let digits =
                    bytes[..listed.size.into()].iter().flat_map(|byte| [byte >> 4, byte & 15]);
                out.extend(digits.filter_map(|digit| char::from_digit(digit.into(), 16)));
            }
            out.push('\n');
        }
        out
    }
}

/// The part of a line of a body that follows its labels, which may hold the escapes of a macro.
fn statement_span(line: &Line) -> Range<usize> {
    let mut lexer = Lexer::over(line.bytes(), 0, None);
    let label = |lexer: &mut Lexer| {
        lexer.take_while(|byte| !byte.is_ascii_whitespace() && !b":;/".contains(&byte));
        lexer.eat(":").then_some(())
    };
    while lexer.attempt(label).is_some() {}
    line.range.start + lexer.offset()..line.range.end
}

impl Assembler<'_> {
    /// Moves the spans of expanded instructions from the expansion to the body.
    pub(super) fn trace_expansions(&mut self) {
        let mut spans: FxHashMap<usize, Vec<(u32, Range<usize>)>> = FxHashMap::default();
        for listed in self.listing.iter_mut().filter(|listed| listed.expanded) {
            let lines = spans.entry(listed.file).or_insert_with(|| {
                let mut rest = self.input.texts[listed.file].clone();
                let lines = std::iter::from_fn(|| rest.take_line());
                lines.map(|line| (line.number, statement_span(&line))).collect()
            });
            let before = &lines[..lines.partition_point(|line| line.0 <= listed.line)];
            listed.span = before.last().map_or(0..0, |line| line.1.clone());
        }
    }
}
