//! Buffers of numbers: making them, reading them and comparing them.

use gfxc_tests::Problem;
use gfxc_tests::launch::Argument;
use gfxc_tests::small_floats::{E4M3, E4M3_ONE_ZERO, SmallFloat};
use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    I8,
    I32,
    I64,
    Small(SmallFloat),
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    /// By Triton's name or LLVM's.
    pub fn named(name: &str) -> Format {
        match name {
            "i8" => Format::I8,
            "i32" => Format::I32,
            "i64" => Format::I64,
            "fp8e4nv" => Format::Small(E4M3),
            "fp8e4b8" => Format::Small(E4M3_ONE_ZERO),
            "fp16" | "half" => Format::F16,
            "bf16" | "bfloat" => Format::Bf16,
            "fp32" | "float" => Format::F32,
            "double" => Format::F64,
            _ => panic!("no format is called `{name}`"),
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Format::I8 | Format::I32 | Format::I64)
    }

    /// The relative size of a result's last place.
    pub fn precision(self) -> f64 {
        match self {
            Format::F16 => f16::EPSILON.into(),
            Format::Bf16 => bf16::EPSILON.into(),
            Format::F32 => f32::EPSILON.into(),
            Format::F64 => f64::EPSILON,
            _ => 0.0,
        }
    }

    pub fn buffer(self, values: &[f64]) -> Argument {
        let mut bytes = Vec::new();
        for &value in values {
            match self {
                Format::I8 => bytes.push(value as i8 as u8),
                Format::I32 => bytes.extend((value as i32).to_le_bytes()),
                Format::I64 => bytes.extend((value as i64).to_le_bytes()),
                Format::Small(format) => bytes.push(format.nearest(value)),
                Format::F16 => bytes.extend(f16::from_f64(value).to_le_bytes()),
                Format::Bf16 => bytes.extend(bf16::from_f64(value).to_le_bytes()),
                Format::F32 => bytes.extend((value as f32).to_le_bytes()),
                Format::F64 => bytes.extend(value.to_le_bytes()),
            }
        }
        Argument::Buffer(bytes)
    }

    pub fn read(self, bytes: &[u8]) -> Vec<f64> {
        fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f64) -> Vec<f64> {
            bytes.as_chunks().0.iter().map(|&chunk| value(chunk)).collect()
        }
        match self {
            Format::I8 => each(bytes, |b| i8::from_le_bytes(b).into()),
            Format::I32 => each(bytes, |b| i32::from_le_bytes(b).into()),
            Format::I64 => each(bytes, |b| i64::from_le_bytes(b) as f64),
            Format::Small(format) => each(bytes, |[byte]| format.value(byte)),
            Format::F16 => each(bytes, |b| f16::from_le_bytes(b).into()),
            Format::Bf16 => each(bytes, |b| bf16::from_le_bytes(b).into()),
            Format::F32 => each(bytes, |b| f32::from_le_bytes(b).into()),
            Format::F64 => each(bytes, f64::from_le_bytes),
        }
    }

    pub fn rounded(self, values: &[f64]) -> Vec<f64> {
        self.read(self.buffer(values).bytes())
    }

    /// Values between `low` and `high` that the format holds exactly.
    pub fn random(self, rng: &mut fastrand::Rng, count: usize, low: f64, high: f64) -> Vec<f64> {
        self.rounded(&Vec::from_iter((0..count).map(|_| low + (high - low) * rng.f64())))
    }

    /// Values so short that sums of their products are exact in `f32`, in any order.
    pub fn factors(self, rng: &mut fastrand::Rng, count: usize) -> Vec<f64> {
        let mut factor = || match self.is_integer() {
            true => f64::from(rng.i8(..)),
            false => f64::from(rng.i8(-8..=8)) / 4.0,
        };
        (0..count).map(|_| factor()).collect()
    }
}

/// Softmax attention of one query to `keys`: the output, and the logarithm of the sum of weights.
pub fn attend(query: &[f64], keys: &[f64], values: &[f64], scale: f64) -> (Vec<f64>, f64) {
    let size = query.len();
    let weight =
        |key: &[f64]| (scale * key.iter().zip(query).map(|(k, q)| k * q).sum::<f64>()).exp();
    let weights: Vec<f64> = keys.chunks(size).map(weight).collect();
    let total: f64 = weights.iter().sum();
    let mix = |at| weights.iter().zip(values.chunks(size)).map(|(w, v)| w * v[at]).sum::<f64>();
    ((0..size).map(|at| mix(at) / total).collect(), total.log2())
}

/// Each element may be off by `relative` times its size, plus `absolute`. A NaN is always wrong.
pub fn compare(
    what: &str,
    expected: &[f64],
    actual: &[f64],
    relative: f64,
    absolute: f64,
) -> Result<(), Problem> {
    assert_eq!(expected.len(), actual.len());
    let is_close = |i: usize| {
        let allowed = relative * expected[i].abs() + absolute;
        actual[i] == expected[i]
            || (allowed.is_finite() && (actual[i] - expected[i]).abs() <= allowed)
    };
    match (0..expected.len()).find(|&i| !is_close(i)) {
        Some(i) => Err(format!("{what}[{i}] is {}, not {}", actual[i], expected[i])),
        None => Ok(()),
    }
}
