//! What passes between the simulator and a meaning.

use crate::isa::Modifier;
use crate::{Facts, Target};

/// One dword for each lane of the widest wave.
pub type Lanes = [u32; 64];

/// The most operands that an operation with a meaning has.
pub const OPERANDS: usize = 5;

/// The parts of a wave's mode register that arithmetic obeys. Rounding is always to nearest even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// For `f32`. Bit 0 keeps denormal sources and bit 1 denormal results; otherwise they are zeros.
    pub denormals_32: u8,
    /// The same for `f16` and `f64`.
    pub denormals_16_64: u8,
    /// Signalling NaNs propagate through `min` and `max`, and `omod` is ignored.
    pub ieee: bool,
    /// `clamp` turns a NaN into zero. This and `ieee` count only where `obeys_ieee_mode` holds.
    pub dx10_clamp: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        FloatMode { denormals_32: 3, denormals_16_64: 3, ieee: true, dx10_clamp: true }
    }
}

/// The modifiers of one instruction that meanings read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub(super) clamp: bool,
    pub(super) omod: u8,
    pub(super) bitop3: u8,
    pub(super) op_sel: u8,
    pub(super) op_sel_hi: u8,
    pub(super) neg_lo: u8,
    pub(super) offset: u16,
    pub(super) swizzle: u16,
}

impl Settings {
    /// `get` gives a modifier's value, if the instruction has one.
    pub fn new(get: impl Fn(Modifier) -> Option<i64>) -> Settings {
        let get = |modifier| get(modifier).unwrap_or(0);
        Settings {
            clamp: get(Modifier::Clamp) != 0,
            omod: get(Modifier::Omod) as u8,
            bitop3: get(Modifier::Bitop3) as u8,
            op_sel: get(Modifier::OpSel) as u8,
            op_sel_hi: get(Modifier::OpSelHi) as u8,
            neg_lo: get(Modifier::NegLo) as u8,
            offset: get(Modifier::Offset) as u16,
            swizzle: get(Modifier::Swizzle) as u16,
        }
    }
}

/// All that a meaning can read besides its operands.
#[derive(Clone, Copy)]
pub struct Context {
    pub facts: &'static Facts,
    /// The wave's size: 32 or 64.
    pub lanes: usize,
    pub mode: FloatMode,
    pub settings: Settings,
    /// A vector operation or a branch gets no bits beyond the wave's size. A scalar one gets all 64.
    pub exec: u64,
    /// The lane-mask source, or `vcc` for an operation that reads it without naming it.
    pub mask: u64,
    pub scc: bool,
}

impl Context {
    /// A wave with every lane active, in the default mode, and an instruction with no modifiers.
    pub fn new(target: &Target) -> Context {
        Context {
            facts: target.facts(),
            lanes: target.wave_size() as usize,
            mode: FloatMode::default(),
            settings: Settings::default(),
            exec: u64::MAX >> (64 - target.wave_size()),
            mask: 0,
            scc: false,
        }
    }
}

/// One operand's value in every lane, after `neg`, `abs`, `op_sel`, SDWA and DPP.
///
/// A 16-bit value is in the low half of `low`, and the rest is ignored. A pair of 16-bit values is
/// in `low`, and a pair of 32-bit values in `low` and `high`. `high` may be empty for 32 bits or fewer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    pub low: &'a [u32],
    pub high: &'a [u32],
}

/// An operation's operands, by position. Lane masks and operands that are only written are not read.
pub type Sources<'a> = [Source<'a>; OPERANDS];

/// What a vector operation gives in every lane, active or not, after `omod` and `clamp`.
#[derive(Clone, Debug)]
pub struct Results {
    /// The first dword of `dst`. A 16-bit result is zero-extended. The result of an operation that
    /// writes a scalar register is in lane 0.
    pub low: Lanes,
    /// The second dword of `dst`, or the new `src0` of a swap.
    pub high: Lanes,
    /// The bits of `sdst`, to be masked with `exec`.
    pub mask: u64,
}

impl Default for Results {
    fn default() -> Self {
        Results { low: [0; 64], high: [0; 64], mask: 0 }
    }
}

/// What a scalar operation gives. `scc` and `exec` are the old ones if it does not write them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarResults {
    /// Zero-extended.
    pub value: u64,
    pub exec: u64,
    pub scc: bool,
}

/// What an operation computes.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// The scalar ALU. Operands are by position, and bits beyond their types are ignored.
    Scalar(fn(&Context, &[u64; OPERANDS]) -> ScalarResults),
    /// The vector ALU, and LDS operations that only move data between lanes.
    Vector(fn(&Context, &Sources, &mut Results)),
    /// Whether a conditional branch is taken.
    Branch(fn(&Context) -> bool),
    /// The new value in memory, from the old one and the two values sent. The second is `data1`, or
    /// the upper half of a `data` that is twice as wide as the access.
    Atomic(fn(&Context, u64, [u64; 2]) -> u64),
}

/// The part of a register that a narrow load fills or a narrow store reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    LowHalf,
    HighHalf,
}

/// The shape of a load, a store or an atomic, in one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The bytes at each address.
    pub bytes: u8,
    /// Whether a narrow load extends the sign.
    pub signed: bool,
    pub part: Part,
    /// The bytes in a unit of `offset0` and `offset1`. Zero unless there are two addresses.
    pub stride: u16,
    /// The width of the elements that a transposing load moves between lanes. Otherwise zero.
    pub element_bits: u8,
    pub(super) source_bits: [u8; 9],
}

impl Transfer {
    /// Which of the elements that the lanes read becomes this one of their results. Both are
    /// numbered lane after lane.
    pub fn source_of(self, element: usize) -> usize {
        let moved =
            self.source_bits.iter().enumerate().map(|(from, to)| (element >> from & 1) << to);
        (element >> self.source_bits.len() << self.source_bits.len()) + moved.sum::<usize>()
    }

    /// A register after a load of at most four bytes, which are the low bytes of `loaded`.
    #[inline]
    pub fn load(self, loaded: u32, old: u32) -> u32 {
        let spare = 32 - 8 * u32::from(self.bytes.min(4));
        let raised = loaded << spare;
        let value = if self.signed { (raised as i32 >> spare) as u32 } else { raised >> spare };
        match self.part {
            Part::Whole => value,
            Part::LowHalf => old & 0xffff_0000 | value & 0xffff,
            Part::HighHalf => old & 0xffff | value << 16,
        }
    }

    /// The value whose low bytes a store of at most four bytes sends.
    #[inline]
    pub fn store(self, register: u32) -> u32 {
        if self.part == Part::HighHalf { register >> 16 } else { register }
    }
}
