//! What goes into a run and what comes out of it.

use gfxc_targets::isa::{Op, Tag};

/// The shape of a dispatch, and the limits of its simulation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) lds: u32,
    pub(crate) seed: u64,
    pub(crate) max_steps: u64,
}

impl Launch {
    /// The limit on wave instructions unless [`Launch::max_steps`] sets another.
    pub const DEFAULT_MAX_STEPS: u64 = 100_000_000;

    /// `grid` workgroups of `block` work-items each, in x, y and z.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Launch {
        Launch { grid, block, lds: 0, seed: 0, max_steps: Launch::DEFAULT_MAX_STEPS }
    }

    /// Bytes of dynamic LDS, which follow the kernel's own.
    pub fn lds(self, bytes: u32) -> Launch {
        Launch { lds: bytes, ..self }
    }

    /// Picks the junk in registers, LDS and scratch, and the order in which waves take turns.
    pub fn seed(self, seed: u64) -> Launch {
        Launch { seed, ..self }
    }

    /// The most instructions that all waves together may execute.
    pub fn max_steps(self, steps: u64) -> Launch {
        Launch { max_steps: steps, ..self }
    }
}

/// One of a kernel's explicit arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// The little-endian bytes of a value.
    Value(Vec<u8>),
    /// Global memory, whose address the kernel gets. A run changes it in place.
    Buffer(Vec<u8>),
    /// This many bytes of LDS, for a parameter that points to LDS.
    Lds(u32),
}

impl Argument {
    /// The bytes of a value or a buffer. LDS does not outlive a run, so it has none.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Argument::Value(bytes) | Argument::Buffer(bytes) => bytes,
            Argument::Lds(_) => &[],
        }
    }
}

const UNITS: [(Tag, &str); 6] = [
    (Tag::Valu, "vector ALU"),
    (Tag::Salu, "scalar ALU"),
    (Tag::Vmem, "vector memory"),
    (Tag::Smem, "scalar memory"),
    (Tag::Ds, "LDS"),
    (Tag::Control, "control"),
];

/// Counts of executed instructions. One wave's instruction counts once, and so does a dual-issue pair.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub(crate) counts: [u64; UNITS.len()],
    pub(crate) operations: Vec<Op>,
}

impl Statistics {
    /// All of them.
    pub fn instructions(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The name of each unit, and what it executed.
    pub fn by_unit(&self) -> impl Iterator<Item = (&'static str, u64)> + '_ {
        UNITS.iter().map(|unit| unit.1).zip(self.counts)
    }

    /// The described names of the operations that ran, for gfxc's own tests. One may come twice.
    #[doc(hidden)]
    pub fn operations(&self) -> impl Iterator<Item = &'static str> + '_ {
        self.operations.iter().map(|op| op.name())
    }

    /// The place of `op` in `counts`.
    pub(crate) fn unit_of(op: Op) -> usize {
        UNITS.iter().position(|unit| op.is(unit.0)).unwrap_or(UNITS.len() - 1)
    }
}
