//! The operand codes of registers and inline constants.

use super::generated::{INLINE_FLOATS, INLINE_INTEGERS};
use super::{Data, Forms, Number, RegisterNaming, Text};

/// One file's registers.
#[derive(Debug)]
pub struct Registers {
    pub(super) text: Text,
    pub naming: RegisterNaming,
    /// The operand code of the first.
    pub code: u16,
    pub count: u16,
    /// How many registers a tuple can run on to, if it starts within `count`.
    pub reach: u16,
    pub(super) alias: Text,
    /// Their name, if that is one letter; otherwise zero.
    pub letter: u8,
    /// The forms that can name them.
    pub forms: Forms,
}

impl Registers {
    pub fn text(&self) -> &'static str {
        self.text.as_str()
    }

    /// Another name that is read for them, or the same one.
    pub fn alias(&self) -> &'static str {
        self.alias.as_str()
    }
}

#[derive(Debug)]
pub(super) struct InlineIntegers {
    pub code: u8,
    pub first: i8,
    pub last: i8,
}

/// A float with an operand code of its own.
#[derive(Debug)]
pub struct InlineFloat {
    pub code: u8,
    pub(super) text: Text,
    pub(super) text_f64: Text,
    pub(super) as_f16: u16,
    pub(super) as_bf16: u16,
    pub(super) as_f32: u32,
    pub(super) as_f64: u64,
}

impl InlineFloat {
    pub fn with_code(code: u8) -> Option<&'static InlineFloat> {
        INLINE_FLOATS.iter().find(|float| float.code == code)
    }

    pub fn text(&self, data: Data) -> &'static str {
        if data.constant_bits() == 64 { self.text_f64.as_str() } else { self.text.as_str() }
    }

    /// What an operand of type `data` sees. A lone 16-bit integer sees nothing useful.
    #[inline]
    fn bits(&self, data: Data) -> Option<u64> {
        let layout = data.layout();
        match (layout.width, layout.number) {
            (16, Number::Float) => Some(self.as_f16.into()),
            (16, Number::BrainFloat) => Some(self.as_bf16.into()),
            (16, _) if layout.elements == 1 => None,
            (64, _) => Some(self.as_f64),
            _ => Some(self.as_f32.into()),
        }
    }
}

impl Data {
    /// The size of a constant of this type. One for a pair of 32-bit values gives the low value only.
    #[inline]
    pub fn constant_bits(self) -> u32 {
        let layout = self.layout();
        if layout.elements == 1 { layout.width.into() } else { 32 }
    }
}

/// The operand code of the inline constant that has these bits as a `data`, if there is one.
/// `bits` is zero beyond [`Data::constant_bits`].
#[inline]
pub fn inline_code(data: Data, bits: u64) -> Option<u8> {
    let spare = 64 - data.constant_bits();
    if let Ok(number) = i8::try_from((bits << spare) as i64 >> spare) {
        for run in &INLINE_INTEGERS {
            if (run.first.min(run.last)..=run.first.max(run.last)).contains(&number) {
                return Some(run.code + number.abs_diff(run.first));
            }
        }
    }
    INLINE_FLOATS.iter().find(|float| float.bits(data) == Some(bits)).map(|float| float.code)
}

/// The inverse of [`inline_code`].
pub fn inline_value(data: Data, code: u8) -> Option<u64> {
    for run in &INLINE_INTEGERS {
        if let Some(step) =
            code.checked_sub(run.code).filter(|&step| step <= run.first.abs_diff(run.last))
        {
            let number =
                i64::from(run.first) + i64::from(step) * if run.last < run.first { -1 } else { 1 };
            return Some(number as u64 & u64::MAX >> (64 - data.constant_bits()));
        }
    }
    InlineFloat::with_code(code)?.bits(data)
}
