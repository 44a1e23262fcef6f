//! The directives that add data or padding.

use super::Assembler;
use super::arguments::rest_of_statement;
use super::diagnostic::{Flaw, Step};
use super::fixups::{Field, fitting};
use super::input::Line;
use crate::expression::{Expr, Meaning};
use crate::object::{MAX_ALIGNMENT, MAX_DATA};
use crate::text::Lexer;

#[derive(Clone, Copy)]
enum Directive {
    /// A list of one kind of item.
    List(Item),
    Zero,
    Fill,
    Org,
    Incbin,
    /// The size of the value that fills the gap, and whether the alignment is given as a power.
    Align {
        size: usize,
        is_power: bool,
    },
}

#[derive(Clone, Copy)]
enum Item {
    Integer(u8),
    Float32,
    Float64,
    Text { zero: bool },
    Leb128 { signed: bool },
}

fn directive(name: &[u8]) -> Option<Directive> {
    let align = |size, is_power| Directive::Align { size, is_power };
    Some(match name {
        b".byte" | b".dc.b" => Directive::List(Item::Integer(1)),
        b".short" | b".hword" | b".2byte" | b".value" | b".dc" | b".dc.w" => {
            Directive::List(Item::Integer(2))
        }
        b".long" | b".int" | b".4byte" | b".dc.l" => Directive::List(Item::Integer(4)),
        b".quad" | b".8byte" | b".dc.a" => Directive::List(Item::Integer(8)),
        b".octa" => Directive::List(Item::Integer(16)),
        b".float" | b".single" | b".dc.s" => Directive::List(Item::Float32),
        b".double" | b".dc.d" => Directive::List(Item::Float64),
        b".ascii" => Directive::List(Item::Text { zero: false }),
        b".asciz" | b".string" => Directive::List(Item::Text { zero: true }),
        b".uleb128" => Directive::List(Item::Leb128 { signed: false }),
        b".sleb128" => Directive::List(Item::Leb128 { signed: true }),
        b".zero" | b".skip" | b".space" => Directive::Zero,
        b".fill" => Directive::Fill,
        b".org" => Directive::Org,
        b".incbin" => Directive::Incbin,
        b".align" | b".balign" => align(1, false),
        b".balignw" => align(2, false),
        b".balignl" | b".align32" => align(4, false),
        b".p2align" => align(1, true),
        b".p2alignw" => align(2, true),
        b".p2alignl" => align(4, true),
        _ => return None,
    })
}

/// A string in double quotes, with the escapes of C.
pub(super) fn string(lexer: &mut Lexer) -> Step<Vec<u8>> {
    let start = lexer.offset();
    let whole = lexer.quoted().ok_or_else(|| Flaw::expected(lexer, "a string in double quotes"))?;
    let (mut rest, mut bytes) = (whole, Vec::with_capacity(whole.len()));
    let digits = |text: &[u8], radix, most| {
        let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        digits.fold((0u32, 0), |(value, count), digit| {
            (value.wrapping_mul(radix).wrapping_add(digit), count + 1)
        })
    };
    while let Some(&first) = rest.first() {
        let (value, length) = match rest[1..] {
            _ if first != b'\\' => (first.into(), 0),
            [b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => {
                let (value, count) = digits(&rest[2..], 16, usize::MAX);
                (value & 0xff, count + 1)
            }
            [b'0'..=b'7', ..] => digits(&rest[1..], 8, 3),
            [b'b', ..] => (8, 1),
            [b'f', ..] => (12, 1),
            [b'n', ..] => (b'\n'.into(), 1),
            [b'r', ..] => (b'\r'.into(), 1),
            [b't', ..] => (b'\t'.into(), 1),
            [byte @ (b'"' | b'\\'), ..] => (byte.into(), 1),
            _ => (u32::MAX, 0),
        };
        let unknown = |_| Flaw::new(start + 1 + whole.len() - rest.len(), "unknown escape");
        bytes.push(u8::try_from(value).map_err(unknown)?);
        rest = &rest[1 + length..];
    }
    Ok(bytes)
}

/// The text of a float or an integer, and its value.
fn float<'t>(lexer: &mut Lexer<'t>) -> Step<(bool, &'t str, f64)> {
    let is_negative = !lexer.eat("+") && lexer.eat("-");
    let (rest, start) = (lexer.rest(), lexer.offset());
    let value = lexer
        .float()
        .or_else(|| lexer.attempt(|lexer| str::from_utf8(lexer.word()).ok()?.parse().ok()));
    let value = value.ok_or_else(|| Flaw::expected(lexer, "a decimal number"))?;
    let text = str::from_utf8(rest[..lexer.offset() - start].trim_ascii_end()).unwrap_or("");
    Ok((is_negative, text, value))
}

fn leb128(value: i128) -> Vec<u8> {
    let (mut rest, mut bytes) = (value, Vec::new());
    loop {
        let byte = (rest & 0x7f) as u8;
        rest >>= 7;
        if rest == 0 || rest == -1 {
            bytes.push(byte);
            return bytes;
        }
        bytes.push(byte | 0x80);
    }
}

impl<'a> Assembler<'a> {
    /// `None` if the directive is not one of these.
    pub(super) fn data(&mut self, name: &[u8], line: &Line<'a>, lexer: &mut Lexer) -> Option<Step> {
        let directive = directive(name)?;
        if self.sections.is_debug() {
            rest_of_statement(lexer, None);
            return Some(Ok(()));
        }
        Some(match directive {
            Directive::List(item) => self.list(item, line, lexer),
            Directive::Zero => self.zero(lexer),
            Directive::Fill => self.fill(lexer),
            Directive::Org => self.org(lexer),
            Directive::Incbin => self.incbin(line, lexer),
            Directive::Align { size, is_power } => self.align(size, is_power, lexer),
        })
    }

    fn list(&mut self, item: Item, line: &Line<'a>, lexer: &mut Lexer) -> Step {
        let mut more = !lexer.at_end();
        while more {
            self.symbols.here = self.sections.here();
            self.item(item, line, lexer)?;
            more =
                lexer.eat(",") || (matches!(item, Item::Text { zero: false }) && lexer.sees("\""));
        }
        Ok(())
    }

    fn item(&mut self, item: Item, line: &Line<'a>, lexer: &mut Lexer) -> Step {
        let start = lexer.offset();
        match item {
            Item::Integer(16) => {
                let wide = |lexer: &mut Lexer| match str::from_utf8(lexer.word()).ok()? {
                    word if word.starts_with("0x") => u128::from_str_radix(&word[2..], 16).ok(),
                    word => word.parse().ok().filter(|&value| value > u64::MAX.into()),
                };
                let value = lexer
                    .attempt(wide)
                    .map_or_else(|| self.number(lexer).map(|value| value as u128), Ok)?;
                self.sections.emit(&value.to_le_bytes(), start)
            }
            Item::Integer(size) => {
                let value = match self.expression(lexer)? {
                    Expr::Known(value) => {
                        fitting(value, size).map_err(|message| Flaw::new(start, message))?
                    }
                    later => self.defer(Field::Data(size), 0, later, line, start).map(|()| 0)?,
                };
                self.sections.emit(&value.to_le_bytes()[..size.into()], start)
            }
            Item::Float32 => {
                // Rounding the text gives the nearest value, which rounding the double may not.
                let (is_negative, text, value) = float(lexer)?;
                let value = text.parse().unwrap_or(value as f32);
                self.sections.emit(&if is_negative { -value } else { value }.to_le_bytes(), start)
            }
            Item::Float64 => {
                let (is_negative, _, value) = float(lexer)?;
                self.sections.emit(&if is_negative { -value } else { value }.to_le_bytes(), start)
            }
            Item::Text { zero } => {
                let mut bytes = string(lexer)?;
                bytes.extend(zero.then_some(0));
                self.sections.emit(&bytes, start)
            }
            Item::Leb128 { signed } => {
                let value = self.number(lexer)?;
                let mut bytes = leb128(if signed { value.into() } else { (value as u64).into() });
                // The last byte of a signed number must show its sign.
                if let Some(last) =
                    bytes.last_mut().filter(|last| signed && (**last & 0x40 != 0) != (value < 0))
                {
                    *last |= 0x80;
                    bytes.push(if value < 0 { 0x7f } else { 0 });
                }
                self.sections.emit(&bytes, start)
            }
        }
    }

    /// A comma and a number, either of which may be left out.
    fn optional(&self, lexer: &mut Lexer) -> Step<Option<i64>> {
        (lexer.eat(",") && !lexer.sees(",") && !lexer.at_end())
            .then(|| self.number(lexer))
            .transpose()
    }

    fn zero(&mut self, lexer: &mut Lexer) -> Step {
        let (start, count) = (lexer.offset(), self.number_in(lexer, MAX_DATA, "the size")?);
        let value = self.optional(lexer)?.unwrap_or(0);
        self.sections.emit_copies(&[value as u8], count, start)
    }

    /// A count, a size and a value, of which only the low 32 bits are used.
    fn fill(&mut self, lexer: &mut Lexer) -> Step {
        let (start, count) = (lexer.offset(), self.number(lexer)?.max(0));
        let size = self.optional(lexer)?.unwrap_or(1).clamp(0, 8) as usize;
        let value = u64::from(self.optional(lexer)?.unwrap_or(0) as u32);
        self.sections.emit_copies(&value.to_le_bytes()[..size], count as u64, start)
    }

    pub(super) fn org(&mut self, lexer: &mut Lexer) -> Step {
        let (start, here) = (lexer.offset(), self.sections.here());
        let sum = self
            .symbols
            .evaluate(self.expression(lexer)?)
            .map_err(|fault| self.flaw(start, fault))?;
        let base = match sum.plus.map(|id| self.symbols.meaning(id)) {
            None => Some(0),
            Some(Meaning::Label(place)) if place.section == here.section => Some(place.offset),
            _ => None,
        };
        let end = base
            .filter(|_| sum.minus.is_none())
            .and_then(|base| base.checked_add_signed(sum.constant));
        let gap = end.and_then(|end| end.checked_sub(here.offset));
        let gap =
            gap.ok_or_else(|| Flaw::new(start, "expected a place in this section, from here on"))?;
        let value = self.optional(lexer)?.unwrap_or(0);
        self.sections.emit_copies(&[value as u8], gap, start)
    }

    /// A file, the bytes to skip, and the most to take.
    fn incbin(&mut self, line: &Line, lexer: &mut Lexer) -> Step {
        let (start, (_, bytes)) = (lexer.offset(), self.read_file(line, lexer)?);
        self.input.spend(bytes.len(), start)?;
        let (skip, most) = (self.optional(lexer)?.unwrap_or(0), self.optional(lexer)?);
        let rest = usize::try_from(skip).ok().and_then(|skip| bytes.get(skip..));
        let rest = rest
            .ok_or_else(|| Flaw::new(start, format!("the file has only {} bytes", bytes.len())))?;
        self.sections.emit(
            &rest[..most.map_or(rest.len(), |most| rest.len().min(most.max(0) as usize))],
            start,
        )
    }

    /// An alignment, a value for the gap, and the widest gap to fill. Code is padded with no-ops.
    fn align(&mut self, size: usize, is_power: bool, lexer: &mut Lexer) -> Step {
        let start = lexer.offset();
        let alignment = match is_power {
            true => 1 << self.number_in(lexer, MAX_ALIGNMENT.ilog2().into(), "the power of two")?,
            false => self.alignment(lexer)?,
        };
        let (value, widest) = (self.optional(lexer)?, self.optional(lexer)?);
        self.sections.raise_alignment(alignment, start)?;
        let offset = self.sections.here().offset;
        let gap = offset.next_multiple_of(alignment) - offset;
        match value {
            _ if widest.is_some_and(|widest| widest > 0 && gap > widest as u64) => Ok(()),
            None if self.sections.current().is_code() => {
                let word = self.processor.require(start)?.facts().gap_padding_word;
                self.sections.emit_copies(&[0], gap % 4, start)?;
                self.sections.emit_copies(&word.to_le_bytes(), gap / 4, start)
            }
            _ if !gap.is_multiple_of(size as u64) => Err(Flaw::new(
                start,
                format!("a gap of {gap} bytes cannot be filled {size} at a time"),
            )),
            _ => self.sections.emit_copies(
                &value.unwrap_or(0).to_le_bytes()[..size],
                gap / size as u64,
                start,
            ),
        }
    }

    /// In bytes.
    pub(super) fn alignment(&self, lexer: &mut Lexer) -> Step<u64> {
        let (start, bytes) =
            (lexer.offset(), self.number_in(lexer, MAX_ALIGNMENT, "the alignment")?.max(1));
        bytes
            .is_power_of_two()
            .then_some(bytes)
            .ok_or_else(|| Flaw::new(start, "the alignment must be a power of two"))
    }
}
