//! Floating-point literals, in the spellings of LLVM 22 and of later releases.

use super::cursor::{Cursor, is_word_byte, wide_number};
use crate::{Result, Type};

#[derive(Clone, Copy, PartialEq)]
struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

const HALF: Format = Format { exponent_bits: 5, fraction_bits: 10 };
const BFLOAT: Format = Format { exponent_bits: 8, fraction_bits: 7 };
const FLOAT: Format = Format { exponent_bits: 8, fraction_bits: 23 };
const DOUBLE: Format = Format { exponent_bits: 11, fraction_bits: 52 };

/// Reads a literal of the floating-point type `ty` and gives its bits.
pub fn literal(cursor: &mut Cursor, ty: Type) -> Result<u64> {
    let format = match ty {
        Type::HALF => HALF,
        Type::BFLOAT => BFLOAT,
        Type::FLOAT => FLOAT,
        _ => DOUBLE,
    };
    let start = *cursor;
    let rest = cursor.rest();
    let text = &rest
        [..rest.iter().position(|&byte| !is_word_byte(byte) && byte != b'+').unwrap_or(rest.len())];
    cursor.advance(text.len());
    let (sign, magnitude) = match text {
        [b'-', magnitude @ ..] => (format.sign(), magnitude),
        [b'+', magnitude @ ..] => (0, magnitude),
        _ => (0, text),
    };
    let raw =
        |digits| wide_number(digits, 16).filter(|&bits| bits < u128::from(format.sign()) << 1);
    let bits = match (text, magnitude) {
        ([b'f', b'0', b'x', digits @ ..], _) => raw(digits).map(|bits| bits as u64),
        ([b'0', b'x', b'H', digits @ ..], _) if format == HALF => {
            raw(digits).map(|bits| bits as u64)
        }
        ([b'0', b'x', b'R', digits @ ..], _) if format == BFLOAT => {
            raw(digits).map(|bits| bits as u64)
        }
        (_, [b'0', b'x', digits @ ..]) if digits.iter().any(|byte| matches!(byte, b'p' | b'P')) => {
            format.hexadecimal(digits).map(|bits| sign | bits)
        }
        ([b'0', b'x', digits @ ..], _) => {
            match wide_number(digits, 16).and_then(|bits| u64::try_from(bits).ok()) {
                Some(double) => match format.narrow(double) {
                    (bits, true) => Some(bits),
                    (_, false) => {
                        return Err(
                            start.error("this constant is not exactly representable in its type")
                        );
                    }
                },
                None => None,
            }
        }
        (_, b"inf") => Some(sign | format.infinity()),
        (_, b"qnan") => Some(sign | format.infinity() | format.quiet()),
        (_, b"nan" | b"snan") => {
            let quiet = if magnitude == b"nan" { format.quiet() } else { 0 };
            let payload =
                if cursor.peek() == b'(' { cursor.skip_brackets(b'(', b')')? } else { b"0x0" };
            let payload = payload.strip_prefix(b"0x").and_then(|digits| wide_number(digits, 16));
            let fraction = payload
                .filter(|&payload| payload < format.quiet().into())
                .map(|bits| bits as u64 | quiet);
            fraction
                .filter(|&fraction| fraction != 0)
                .map(|fraction| sign | format.infinity() | fraction)
        }
        (_, [b'0'..=b'9', ..]) => format.decimal(magnitude).map(|bits| sign | bits),
        _ => None,
    };
    bits.ok_or_else(|| start.expected("a floating-point constant of this type"))
}

impl Format {
    fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    fn quiet(self) -> u64 {
        1 << (self.fraction_bits - 1)
    }

    /// The exponent of the least denormal.
    fn least_exponent(self) -> i64 {
        2 - (1 << (self.exponent_bits - 1)) - i64::from(self.fraction_bits)
    }

    fn decimal(self, text: &[u8]) -> Option<u64> {
        let text = std::str::from_utf8(text).ok()?;
        let bits = match self {
            FLOAT => text.parse::<f32>().ok()?.to_bits().into(),
            _ => self.narrow(text.parse::<f64>().ok()?.to_bits()).0,
        };
        (bits != self.infinity()).then_some(bits)
    }

    /// `1.8p-3`, after the `0x`.
    fn hexadecimal(self, text: &[u8]) -> Option<u64> {
        let (digits, exponent) = std::str::from_utf8(text).ok()?.split_once(['p', 'P'])?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let mantissa = wide_number([whole, fraction].concat().as_bytes(), 16)?.try_into().ok()?;
        let exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
        Some(self.round(mantissa, exponent).0).filter(|&bits| bits != self.infinity())
    }

    /// Converts the bits of a double, and says whether that was exact.
    fn narrow(self, double: u64) -> (u64, bool) {
        let sign = if double & DOUBLE.sign() == 0 { 0 } else { self.sign() };
        let one = 1 << DOUBLE.fraction_bits;
        let fraction = double % one;
        let (bits, exact) = match double & DOUBLE.infinity() {
            0 => self.round(fraction, DOUBLE.least_exponent()),
            field if field == DOUBLE.infinity() => {
                let dropped = DOUBLE.fraction_bits - self.fraction_bits;
                (self.infinity() | fraction >> dropped, fraction.trailing_zeros() >= dropped)
            }
            field => self.round(one | fraction, (field / one) as i64 - 1 + DOUBLE.least_exponent()),
        };
        (sign | bits, exact)
    }

    /// Rounds `mantissa * 2^exponent` to nearest even, and says whether that was exact.
    fn round(self, mantissa: u64, exponent: i64) -> (u64, bool) {
        let Some(top_bit) = mantissa.checked_ilog2() else { return (0, true) };
        let last_place = (exponent + i64::from(top_bit) - i64::from(self.fraction_bits))
            .max(self.least_exponent());
        // As a fixed-point number with 64 bits below the last place.
        let shift = 64 + exponent - last_place;
        if shift < 0 {
            return (0, false);
        }
        let scaled = u128::from(mantissa) << shift;
        let (kept, dropped) = (scaled >> 64, scaled as u64);
        let round_up = dropped > 1 << 63 || (dropped == 1 << 63 && kept & 1 == 1);
        // The leading one of a normal number carries into the exponent field.
        let field = (last_place - self.least_exponent()) as u128;
        let bits = (field << self.fraction_bits) + kept + u128::from(round_up);
        if bits >= self.infinity().into() {
            (self.infinity(), false)
        } else {
            (bits as u64, dropped == 0)
        }
    }
}
