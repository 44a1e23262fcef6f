//! The meanings whose operands are lists of fields: matrix products, and conversions of many values.

use super::Context;
use crate::isa::Modifier;

/// Every modifier of one instruction. One that is left out is zero.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Given([i32; Modifier::ALL.len()]);

impl Given {
    pub fn new(get: impl Fn(Modifier) -> Option<i32>) -> Given {
        Given(Modifier::ALL.map(|modifier| get(modifier).unwrap_or(0)))
    }

    #[inline(always)]
    pub(super) fn get(&self, modifier: Modifier) -> i128 {
        self.0[modifier as usize] as i128
    }
}

/// One operand in every lane.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    /// In each lane.
    pub dwords: usize,
    /// Lane by lane.
    pub words: Vec<u32>,
}

impl Fields {
    /// The `width` bits from bit `low`: at most 32 from any bit, or 64 from the start of a dword.
    /// Bits beyond the operand are zeros.
    #[inline(always)]
    pub fn get(&self, lane: usize, low: usize, width: u32) -> u64 {
        let (dword, first) = (low / 32, lane * self.dwords);
        let below = if dword < self.dwords { self.words[first + dword] } else { 0 };
        let above = if dword + 1 < self.dwords { self.words[first + dword + 1] } else { 0 };
        ((above as u64) << 32 | below as u64) >> (low % 32) & u64::MAX >> (64 - width)
    }

    /// Bits beyond the operand are dropped.
    #[inline(always)]
    pub fn set(&mut self, lane: usize, low: usize, width: u32, value: u64) {
        let (dword, first) = (low / 32, lane * self.dwords);
        let mask = u64::MAX >> (64 - width) << (low % 32);
        let bits = self.get(lane, 32 * dword, 64) & !mask | value << (low % 32) & mask;
        if dword < self.dwords {
            self.words[first + dword] = bits as u32;
        }
        if dword + 1 < self.dwords {
            self.words[first + dword + 1] = (bits >> 32) as u32;
        }
    }

    /// What `operand.field(index, width, lane)` means.
    pub(super) fn field(&self, c: &Context, index: i128, width: i128, lane: i128) -> i128 {
        let width = width.clamp(1, 32) as u32;
        let low = usize::from(index as u16) * width as usize;
        self.get(lane as usize & (c.lanes - 1), low, width).into()
    }
}

/// An operation that computes `count` fields of its result, each `width` bits, and keeps the rest.
#[derive(Clone, Copy)]
pub struct Fieldwise {
    pub count: usize,
    pub width: u32,
    /// How many fields of the result lie below them.
    pub first: fn(&Context, &Given) -> i128,
    /// From the operands by position, the lane, and which of the `count` it is.
    pub field: fn(&Context, &Given, &[Fields], i128, i128) -> i128,
}

/// An element of one of a product's matrices, and what its place depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    /// 0 for A, 1 for B, and 2 for C and D.
    pub source: i128,
    pub block: i128,
    /// A row of A, or a column of the others.
    pub line: i128,
    /// The place in that line.
    pub place: i128,
    pub blocks: i128,
    pub lines: i128,
    /// The elements that are stored of each line.
    pub length: i128,
    /// The bits of each.
    pub bits: i128,
    pub sparse: bool,
}

/// An expression about a [`Site`].
pub type AtSite<T> = fn(&Context, &Given, &Site) -> T;

/// The type of a matrix's elements.
pub struct Element {
    pub bits: AtSite<i128>,
    /// The number that some bits stand for.
    pub value: fn(&Context, &Given, &Site, i128) -> f64,
    /// The bits for a sum.
    pub stored: Option<fn(&Context, &Given, f64) -> i128>,
}

/// Where the elements of a matrix are.
pub struct Placement {
    pub lane: AtSite<i128>,
    /// Counted in elements, from the first bit of the operand.
    pub item: AtSite<i128>,
    pub absolute: AtSite<bool>,
    pub negated: AtSite<bool>,
}

/// Which of its sets of indices a sparse product uses, and where a scaled one has its factors.
pub enum Variant {
    Dense,
    Sparse(AtSite<i128>),
    Scaled(&'static Element, &'static Placement),
}

/// D = A × B + C, for each of `blocks` sets of matrices.
pub struct Product {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub blocks: usize,
    /// Of A, B, C and D.
    pub elements: [&'static Element; 4],
    /// Of A and B.
    pub factors: &'static Placement,
    /// Of C and D.
    pub sums: &'static Placement,
    pub variant: Variant,
}
