//! How modifiers and immediates are spelt, and so which values they can have.

use std::ops::RangeInclusive;

use super::generated::{KEYWORDS, PIECES, SPELLINGS};
use super::{Modifier, Run, Text};

#[derive(Debug)]
pub struct Syntax {
    pub(super) spellings: Run,
    pub(super) parts: Run,
    pub(super) other_parts: Run,
    pub(super) around: [Text; 2],
    pub(super) separator: Text,
    /// The bits when nothing is written, unless something must be.
    pub default: Option<u32>,
    pub always_printed: bool,
    /// Every bit that a value can have.
    pub mask: u32,
    /// A bit for each byte, modulo 64, that a value can start with.
    pub(super) initials: u64,
    pub(super) signed: bool,
    /// Whether every combination of those bits has a spelling.
    pub(super) dense: bool,
}

impl Syntax {
    /// Ways to write a whole value. The first that fits prints it.
    #[inline]
    pub fn spellings(&self) -> &'static [Spelling] {
        self.spellings.of(&SPELLINGS)
    }

    /// Ways to write some bits of a value, which can be combined.
    #[inline]
    pub fn parts(&self) -> &'static [Spelling] {
        self.parts.of(&SPELLINGS)
    }

    /// More parts, which are never printed.
    #[inline]
    pub fn other_parts(&self) -> &'static [Spelling] {
        self.other_parts.of(&SPELLINGS)
    }

    /// What is written before and after the parts.
    pub fn around(&self) -> [&'static str; 2] {
        self.around.map(Text::as_str)
    }

    /// False only if no value is written with this byte first.
    #[inline]
    pub fn may_start_with(&self, byte: u8) -> bool {
        self.initials >> (byte % 64) & 1 == 1
    }

    pub fn separator(&self) -> &'static str {
        self.separator.as_str()
    }

    /// The least and the greatest value. Not all between need be valid.
    #[inline]
    pub fn range(&self) -> RangeInclusive<i32> {
        let top = self.mask as i32;
        if self.signed { !(top >> 1)..=top >> 1 } else { 0..=top }
    }

    /// The bits of `value`, if it is in range.
    #[inline]
    pub fn bits_of(&self, value: i32) -> Option<u32> {
        self.range().contains(&value).then_some(if self.signed {
            value as u32 & self.mask
        } else {
            value as u32
        })
    }

    #[inline]
    pub fn value_of(&self, bits: u32) -> i32 {
        if self.signed && bits > self.mask >> 1 { (bits | !self.mask) as i32 } else { bits as i32 }
    }

    #[inline]
    pub fn allows(&self, bits: u32) -> bool {
        if self.dense {
            bits & !self.mask == 0
        } else {
            self.default == Some(bits)
                || self.spellings().iter().any(|spelling| spelling.fits(bits))
        }
    }
}

#[derive(Debug)]
pub struct Spelling {
    pub(super) pieces: Run,
    /// The bits that its pieces spell.
    pub covered: u32,
    /// The other bits.
    pub value: u32,
    /// It prints a value only when this other modifier has this value.
    pub only_if: Option<(Modifier, u32)>,
}

impl Spelling {
    #[inline]
    pub fn pieces(&self) -> &'static [Piece] {
        self.pieces.of(&PIECES)
    }

    #[inline]
    pub fn fits(&self, bits: u32) -> bool {
        bits & !self.covered == self.value && self.pieces().iter().all(|piece| piece.fits(bits))
    }
}

/// How a piece writes its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Decimal,
    Signed,
    Hex,
    SignedHex,
    /// Hexadecimal; a negative number is read as its two's complement.
    Raw,
    Nonzero,
    /// Decimal, one more than the bits.
    PlusOne,
    /// Decimal; a number that does not fit is read as the largest that does.
    Saturating,
    Keyword,
}

/// Text, and then the bits of `mask` if it has any.
#[derive(Debug)]
pub struct Piece {
    pub(super) text: Text,
    pub mask: u32,
    pub style: Style,
    pub(super) keywords: Run,
}

impl Piece {
    #[inline]
    pub fn text(&self) -> &'static str {
        self.text.as_str()
    }

    pub fn keywords(&self) -> &'static [Keyword] {
        self.keywords.of(&KEYWORDS)
    }

    /// The position of its lowest bit, if its bits are all neighbours.
    #[inline]
    fn shift(&self) -> Option<u32> {
        let shift = self.mask.trailing_zeros();
        (self.mask.checked_shr(shift)? + 1).is_power_of_two().then_some(shift)
    }

    /// The positions of its bits, lowest first.
    fn positions(&self) -> impl Iterator<Item = u32> + use<> {
        let masks =
            std::iter::successors(Some(self.mask), |rest| Some(rest & rest.wrapping_sub(1)));
        masks.take_while(|&rest| rest != 0).map(u32::trailing_zeros)
    }

    /// Its bits of `bits`, moved together.
    #[inline]
    pub fn gather(&self, bits: u32) -> u32 {
        if let Some(shift) = self.shift() {
            return (bits & self.mask) >> shift;
        }
        self.positions()
            .enumerate()
            .fold(0, |number, (index, at)| number | (bits >> at & 1) << index)
    }

    /// The inverse of [`Self::gather`].
    #[inline]
    pub fn scatter(&self, number: u32) -> u32 {
        if let Some(shift) = self.shift() {
            return number << shift & self.mask;
        }
        self.positions().enumerate().fold(0, |bits, (index, at)| bits | (number >> index & 1) << at)
    }

    pub fn keyword(&self, bits: u32) -> Option<&'static Keyword> {
        let number = self.gather(bits);
        self.keywords().iter().find(|keyword| keyword.value == number)
    }

    fn fits(&self, bits: u32) -> bool {
        match self.style {
            Style::Nonzero => bits & self.mask != 0,
            Style::Keyword => self.keyword(bits).is_some(),
            _ => true,
        }
    }
}

#[derive(Debug)]
pub struct Keyword {
    pub value: u32,
    pub(super) text: Text,
}

impl Keyword {
    #[inline]
    pub fn text(&self) -> &'static str {
        self.text.as_str()
    }
}
