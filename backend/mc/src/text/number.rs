//! What a written number means as an operand of some type.

use gfxc_targets::isa::{self, Data, InlineFloat, inline_code, inline_value};
use half::{bf16, f16};

use crate::constant::{Literal, is_short_integer, operand_for, truncate};
use crate::{LiteralSize, Operand, SymbolPart, SymbolRef};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
    /// An expression tree whose value the assembler or a linker fills in.
    Later(u32),
}

impl Number {
    /// The number with its sign bit cleared if `abs`, and then flipped if `neg`. An integer is the
    /// bits of a float; `None` for those of a double, of which it may be either half.
    pub fn signed(self, data: Data, abs: bool, neg: bool) -> Option<Number> {
        match self {
            Number::Float(value) => Some(Number::Float(
                if abs { value.abs() } else { value } * if neg { -1.0 } else { 1.0 },
            )),
            Number::Integer(value) if data != Data::F64 => {
                let (bits, sign) = (truncate(data, value as u64)?, 1 << (data.constant_bits() - 1));
                Some(Number::Integer(
                    ((bits & !(sign * u64::from(abs))) ^ (sign * u64::from(neg))).into(),
                ))
            }
            _ => None,
        }
    }

    /// Whether it is an integer that would be the high word of a finite double.
    pub fn is_high_word_of_finite(self, data: Data) -> bool {
        let Number::Integer(value) = self else { return false };
        data == Data::F64
            && inline_code(data, value as u64).is_none()
            && f64::from_bits((value as u64) << 32).is_finite()
    }

    /// `size` is what `lit(..)` or `lit64(..)` asks for. An integer of up to 32 bits that needs a
    /// literal gives the bits of the literal, and so the high half of a double.
    pub fn as_operand(
        self,
        data: Data,
        size: Option<LiteralSize>,
        long_allowed: bool,
    ) -> Option<Operand> {
        let bits = match self {
            Number::Later(symbol) => {
                let long = data.constant_bits() == 64 && long_allowed;
                let part = if long { SymbolPart::Whole64 } else { SymbolPart::Whole32 };
                return Some(SymbolRef { symbol, addend: 0, part }.into());
            }
            Number::Float(value) => float_bits(data, value)?,
            Number::Integer(value) => truncate(
                data,
                u64::try_from(value).or(i64::try_from(value).map(|value| value as u64)).ok()?,
            )?,
        };
        let inline = size.is_none() && inline_code(data, bits).is_some();
        match self {
            // The 16 bits of an integer are extended as they were written, so 0xffff is not -1.
            Number::Integer(value)
                if is_short_integer(data) && !(inline && value <= i16::MAX.into()) =>
            {
                return Some(operand_for(data, Literal::Short(value as u32), long_allowed));
            }
            _ if inline => return Some(Operand::constant(bits)),
            // As in LLVM, a double loses the low word that a literal cannot hold.
            Number::Float(_)
                if data == Data::F64 && !long_allowed && size != Some(LiteralSize::Bits64) =>
            {
                return Some(operand_for(data, Literal::Short((bits >> 32) as u32), false));
            }
            _ => {}
        }
        let word = truncate(Data::B32, bits).filter(|_| matches!(self, Number::Integer(_)));
        Some(match (size, word) {
            (Some(LiteralSize::Bits64), _) => operand_for(data, Literal::Long(bits), long_allowed),
            (None, _) if long_allowed && data != Data::F64 => Operand::constant(bits),
            (None, Some(word)) if data == Data::F64 => Operand::constant(word << 32),
            (_, Some(word)) => operand_for(data, Literal::Short(word as u32), long_allowed),
            (_, None) if data == Data::F64 && !long_allowed => return None,
            (_, None) => Operand { literal: size, ..Operand::constant(bits) },
        })
    }
}

/// `None` if the type is too narrow for the value's magnitude, or is a lone 16-bit integer.
pub(super) fn float_bits(data: Data, value: f64) -> Option<u64> {
    let layout = data.layout();
    // The inline 1/2π is cut short, not rounded, in some types.
    if layout.width < 32
        && let Some(code) = inline_code(Data::F32, (value as f32).to_bits().into())
            .filter(|&code| InlineFloat::with_code(code).is_some())
    {
        return inline_value(data, code);
    }
    let (bits, rounded) = match (layout.width, layout.number) {
        (64, _) => (value.to_bits(), value),
        (16, isa::Number::Float) => {
            (f16::from_f64(value).to_bits().into(), f16::from_f64(value).to_f64())
        }
        (16, isa::Number::BrainFloat) => {
            (bf16::from_f64(value).to_bits().into(), bf16::from_f64(value).to_f64())
        }
        (16, _) if layout.elements == 1 => return None,
        _ => ((value as f32).to_bits().into(), f64::from(value as f32)),
    };
    (rounded.is_finite() && (rounded == 0.0) == (value == 0.0)).then_some(bits)
}
