//! What only some operations have: the shape of a matrix product or of an image access.

use super::generated::{IMAGE_DIMENSIONS, MATRIX_FORMATS};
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

/// What the address of an image instruction holds. See [`Op::image`](super::Op::image).
#[derive(Debug)]
pub struct ImageAccess {
    /// How many it has of an offset, a bias and a value to compare with.
    pub extras: u8,
    pub derivatives: bool,
    /// Whether the derivatives have 16 bits.
    pub short_derivatives: bool,
    pub coordinates: bool,
    /// Whether there is a level of detail, a limit to it, or a mip level.
    pub level: bool,
    /// Whether it returns four texels of one channel.
    pub gathers: bool,
    /// For a ray, the sizes of the parts of the address instead.
    pub parts: &'static [u8],
}

impl ImageAccess {
    /// The sizes of the parts of a ray's address. `a16` packs the last into the one before.
    pub fn ray_parts(&self, a16: bool) -> &'static [u8] {
        &self.parts[..self.parts.len().saturating_sub(a16.into())]
    }

    /// How many registers the address takes.
    pub fn address_dwords(&self, dimension: &ImageDimension, a16: bool) -> u8 {
        if !self.parts.is_empty() {
            return self.ray_parts(a16).iter().sum();
        }
        let last = u8::from(self.coordinates) * dimension.coordinates + u8::from(self.level);
        let derivatives = match self.short_derivatives {
            true => (dimension.derivatives / 2).next_multiple_of(2),
            false => u8::from(self.derivatives) * dimension.derivatives,
        };
        self.extras + derivatives + if a16 { last.div_ceil(2) } else { last }
    }
}

/// What a value of the modifier `dim` means.
#[derive(Debug)]
pub struct ImageDimension {
    pub code: u8,
    pub coordinates: u8,
    pub derivatives: u8,
    pub multisampled: bool,
}

impl ImageDimension {
    pub fn all() -> &'static [ImageDimension] {
        &IMAGE_DIMENSIONS
    }

    pub fn with_code(code: i32) -> Option<&'static ImageDimension> {
        IMAGE_DIMENSIONS.iter().find(|dimension| i32::from(dimension.code) == code)
    }
}
