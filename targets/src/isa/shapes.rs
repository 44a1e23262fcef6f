//! What only some operations have: the shape of a matrix product.

use super::generated::MATRIX_FORMATS;
use super::{MatrixElement, MatrixUnit};

/// `blocks` products D = A × B + C, where A is `m` by `k` and B is `k` by `n`. See [`Op::matrix`](super::Op::matrix).
#[derive(Debug)]
pub struct MatrixProduct {
    pub unit: MatrixUnit,
    pub result: MatrixElement,
    pub a: MatrixElement,
    pub b: MatrixElement,
    pub addend: MatrixElement,
    pub m: u8,
    pub n: u8,
    pub k: u8,
    pub blocks: u8,
    /// Whether A holds two of every four elements. Then `src2` has their indices, and `dst` is also C.
    pub sparse: bool,
    /// How many neighbours along `k` share a scale; zero if there are no scales.
    pub scale_block: u8,
}

/// What a value of the modifier `a_format` or `b_format` means.
#[derive(Debug)]
pub struct MatrixFormat {
    pub code: u8,
    pub element: MatrixElement,
    pub bits: u8,
}

impl MatrixFormat {
    pub fn with_code(code: i32) -> Option<&'static MatrixFormat> {
        MATRIX_FORMATS.iter().find(|format| i32::from(format.code) == code)
    }
}
