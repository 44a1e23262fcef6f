//! The types of numbers on the command line, and their text and bytes.

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    /// With its size in bytes.
    Signed(usize),
    Unsigned(usize),
    F16,
    Bf16,
    F32,
    F64,
}

const NAMES: [(&str, Element); 12] = [
    ("i8", Element::Signed(1)),
    ("i16", Element::Signed(2)),
    ("i32", Element::Signed(4)),
    ("i64", Element::Signed(8)),
    ("u8", Element::Unsigned(1)),
    ("u16", Element::Unsigned(2)),
    ("u32", Element::Unsigned(4)),
    ("u64", Element::Unsigned(8)),
    ("f16", Element::F16),
    ("bf16", Element::Bf16),
    ("f32", Element::F32),
    ("f64", Element::F64),
];

impl Element {
    pub fn named(name: &str) -> Option<Element> {
        NAMES.iter().find(|row| row.0 == name).map(|row| row.1)
    }

    pub fn bytes(self) -> usize {
        match self {
            Element::Signed(bytes) | Element::Unsigned(bytes) => bytes,
            Element::F16 | Element::Bf16 => 2,
            Element::F32 => 4,
            Element::F64 => 8,
        }
    }

    /// The bits of a number. In hexadecimal, it gives the bits themselves, whatever the type.
    pub fn parse(self, text: &str) -> Option<u64> {
        let size = 1i128 << (8 * self.bytes());
        let within =
            |value: i128, low: i128| (low..low + size).contains(&value).then_some(value as u64);
        if let Some(digits) = text.strip_prefix("0x") {
            return within(i128::from_str_radix(digits, 16).ok()?, 0);
        }
        match self {
            Element::Signed(_) => within(text.parse().ok()?, -size / 2),
            Element::Unsigned(_) => within(text.parse().ok()?, 0),
            Element::F32 => Some(text.parse::<f32>().ok()?.to_bits().into()),
            _ => Some(self.narrow(text.parse().ok()?)),
        }
    }

    /// The bits of the number that is `steps` above the one with these `bits`. Integers wrap.
    pub fn advance(self, bits: u64, steps: usize) -> u64 {
        match self.widen(bits) {
            Some(value) => self.narrow(value + steps as f64),
            None => bits.wrapping_add(steps as u64),
        }
    }

    pub fn show(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let spare = 64 - 8 * bytes.len();
        let text = match (self, self.widen(bits)) {
            (Element::Signed(_), _) => ((bits << spare) as i64 >> spare).to_string(),
            (_, None) => bits.to_string(),
            (Element::F64, Some(value)) => format!("{value:?}"),
            (_, Some(value)) => format!("{:?}", value as f32),
        };
        text.strip_suffix(".0").unwrap_or(&text).to_owned()
    }

    /// The value of a float.
    fn widen(self, bits: u64) -> Option<f64> {
        match self {
            Element::Signed(_) | Element::Unsigned(_) => None,
            Element::F16 => Some(f16::from_bits(bits as u16).into()),
            Element::Bf16 => Some(bf16::from_bits(bits as u16).into()),
            Element::F32 => Some(f32::from_bits(bits as u32).into()),
            Element::F64 => Some(f64::from_bits(bits)),
        }
    }

    fn narrow(self, value: f64) -> u64 {
        match self {
            Element::F16 => f16::from_f64(value).to_bits().into(),
            Element::Bf16 => bf16::from_f64(value).to_bits().into(),
            Element::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}
