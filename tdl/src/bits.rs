//! Values of type `bits<n>`.

use std::fmt;
use std::sync::Arc;

use crate::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Bit {
    Zero,
    One,
    Unset,
    /// Bit `index` of a field that the record leaves unset: an operand, say.
    Field {
        name: Name,
        index: u32,
    },
}

/// A row of bits. Index 0 is the least significant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bits(pub(crate) Arc<[Bit]>);

/// Neighbouring bits that come from neighbouring bits of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run<'a> {
    pub field: &'a str,
    /// The run's lowest bit in the field.
    pub field_offset: u32,
    /// The run's lowest bit in the whole value.
    pub offset: u32,
    pub width: u32,
}

impl Bits {
    /// The low `width` bits of `value` in two's complement.
    pub(crate) fn from_int(value: i128, width: usize) -> Self {
        Self(
            (0..width)
                .map(|index| if value >> index.min(127) & 1 == 1 { Bit::One } else { Bit::Zero })
                .collect(),
        )
    }

    pub fn width(&self) -> u32 {
        self.0.len() as u32
    }

    /// The bits, least significant first.
    pub fn as_slice(&self) -> &[Bit] {
        &self.0
    }

    /// The number that the bits spell, if each is 0 or 1 and it fits.
    pub fn to_int(&self) -> Option<u128> {
        self.0.iter().rev().try_fold(0u128, |value, bit| match bit {
            Bit::Zero => value.checked_mul(2),
            Bit::One => Some(value.checked_mul(2)? + 1),
            _ => None,
        })
    }

    /// Which of the low 128 bits are 0 or 1, and which are 1: `(mask, value)`.
    pub fn fixed(&self) -> (u128, u128) {
        self.0.iter().take(128).rev().fold((0, 0), |(mask, value), bit| {
            (
                mask << 1 | u128::from(matches!(bit, Bit::Zero | Bit::One)),
                value << 1 | u128::from(*bit == Bit::One),
            )
        })
    }

    /// Where the bits of fields lie, lowest first.
    pub fn runs(&self) -> Vec<Run<'_>> {
        let mut runs: Vec<Run> = Vec::new();
        for (offset, bit) in (0..).zip(self.0.iter()) {
            let Bit::Field { name, index } = bit else { continue };
            match runs.last_mut() {
                Some(run)
                    if run.field == &**name
                        && run.offset + run.width == offset
                        && run.field_offset + run.width == *index =>
                {
                    run.width += 1
                }
                _ => runs.push(Run { field: name, field_offset: *index, offset, width: 1 }),
            }
        }
        runs
    }
}

/// As a concatenation, most significant first: `{0b01?, x{3:0}}`.
impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let together = |low: &Bit, high: &Bit| match (low, high) {
            (Bit::Field { name: a, index: i }, Bit::Field { name: b, index: j }) => {
                a == b && i + 1 == *j
            }
            (Bit::Field { .. }, _) | (_, Bit::Field { .. }) => false,
            _ => true,
        };
        let digit = |bit: &Bit| match bit {
            Bit::Zero => '0',
            Bit::One => '1',
            _ => '?',
        };
        let part = |bits: &[Bit]| match bits {
            [Bit::Field { name, index }] => format!("{name}{{{index}}}"),
            [Bit::Field { name, index }, ..] => {
                format!("{name}{{{}:{index}}}", *index as usize + bits.len() - 1)
            }
            _ => format!("0b{}", bits.iter().rev().map(digit).collect::<String>()),
        };
        write!(
            f,
            "{{{}}}",
            self.0.chunk_by(together).rev().map(part).collect::<Vec<_>>().join(", ")
        )
    }
}
