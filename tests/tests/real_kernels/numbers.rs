//! Buffers of floats: making them, reading them and comparing them.

use gfxc_tests::Problem;
use gfxc_tests::launch::Argument;
use half::f16;

#[derive(Clone, Copy)]
pub enum Format {
    F16,
    F32,
}

impl Format {
    pub fn buffer(self, values: &[f64]) -> Argument {
        let mut bytes = Vec::new();
        for &value in values {
            match self {
                Format::F16 => bytes.extend(f16::from_f64(value).to_le_bytes()),
                Format::F32 => bytes.extend((value as f32).to_le_bytes()),
            }
        }
        Argument::Buffer(bytes)
    }

    pub fn read(self, bytes: &[u8]) -> Vec<f64> {
        match self {
            Format::F16 => {
                bytes.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b).into()).collect()
            }
            Format::F32 => {
                bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b).into()).collect()
            }
        }
    }

    /// Values between `low` and `high` that the format holds exactly.
    pub fn random(self, rng: &mut fastrand::Rng, count: usize, low: f64, high: f64) -> Vec<f64> {
        let values: Vec<_> = (0..count).map(|_| low + (high - low) * rng.f64()).collect();
        self.read(self.buffer(&values).bytes())
    }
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
