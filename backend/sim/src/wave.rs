//! One wave's registers and state, and where each register is kept.

use gfxc_mc::Reg;
use gfxc_targets::isa::RegisterFile;
use gfxc_targets::meaning::FloatMode;
use gfxc_targets::{Facts, ModePart};

use crate::bits::{extract, insert, ones};
use crate::error::{Result, fail};
use crate::memory::Scratch;
use crate::object::Allocation;

// Scalar registers of every file share one array: SGPRs, the trap handler's, two places for each
// special register, and then room for the widest read and the widest write of `null`.
const TTMPS: usize = 128;
const SPECIALS: usize = TTMPS + 16;
const ZEROS: usize = SPECIALS + 2 * RegisterFile::ALL.len();
const DISCARDED: usize = ZEROS + 16;
pub(crate) const SCALARS: usize = DISCARDED + 16;

pub(crate) const EXEC: usize = special(RegisterFile::Exec);
pub(crate) const VCC: usize = special(RegisterFile::Vcc);
pub(crate) const SCC: usize = special(RegisterFile::Scc);
pub(crate) const M0: usize = special(RegisterFile::M0);
/// The address of the wave's scratch, whether or not the processor gives it a name.
pub(crate) const FLAT_SCRATCH: usize = special(RegisterFile::FlatScratch);

pub(crate) const fn special(file: RegisterFile) -> usize {
    SPECIALS + 2 * file as usize
}

impl Allocation {
    /// Where `reg` starts among the scalars or the vectors of a [`Wave`], when it is read.
    pub fn locate(&self, reg: Reg) -> Result<usize> {
        let (start, count, name) = match reg.file {
            RegisterFile::Sgpr => (0, self.sgprs, "s"),
            RegisterFile::Vgpr => (0, self.vgprs, "v"),
            RegisterFile::Agpr => (self.vgprs as usize, self.agprs, "a"),
            RegisterFile::Ttmp => (TTMPS, (SPECIALS - TTMPS) as u32, "ttmp"),
            RegisterFile::Null => return Ok(ZEROS),
            RegisterFile::LdsDirect | RegisterFile::PopsExitingWaveId => {
                fail!(Unsupported, "`{}` is for graphics, which is not simulated", reg.file.name())
            }
            file => (special(file), 2, file.name()),
        };
        if reg.indices().end > count as usize {
            let last = reg.indices().end - 1;
            fail!(Fault, "{name}{last} is beyond the {count} that the kernel descriptor asks for");
        }
        Ok(start + usize::from(reg.index))
    }

    /// The same when it is written.
    pub fn locate_result(&self, reg: Reg) -> Result<usize> {
        if reg.file == RegisterFile::Null { Ok(DISCARDED) } else { self.locate(reg) }
    }

    pub fn vectors(&self) -> usize {
        (self.vgprs + self.agprs) as usize
    }
}

/// The mode register, with what instructions need from it worked out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mode {
    pub bits: u32,
    pub float: FloatMode,
    /// Whether `m0` indexes vector registers.
    pub indexing: bool,
    /// The bank of the result and of each source.
    pub banks: [u8; 4],
    /// Whether either of those can make an instruction use registers other than those it names.
    pub moves_registers: bool,
}

impl Mode {
    pub const BANKS: [ModePart; 4] =
        [ModePart::DstBank, ModePart::Src0Bank, ModePart::Src1Bank, ModePart::Src2Bank];

    pub fn new(facts: &Facts, bits: u32) -> Result<Mode> {
        let find = |part| {
            let field = facts.mode_fields.iter().find(|field| field.part == part)?;
            Some(extract(bits, field.low, field.width) as u8)
        };
        let get = |part| find(part).unwrap_or(0);
        if get(ModePart::Round32) != 0 || get(ModePart::Round1664) != 0 {
            fail!(Unsupported, "only rounding to nearest even is simulated");
        }
        if get(ModePart::F16Saturates) != 0 {
            fail!(Unsupported, "the mode in which `f16` results saturate is not simulated");
        }
        let float = FloatMode {
            denormals_32: get(ModePart::Denormals32),
            denormals_16_64: get(ModePart::Denormals1664),
            ieee: find(ModePart::Ieee) != Some(0),
            dx10_clamp: find(ModePart::Dx10Clamp) != Some(0),
        };
        let (indexing, banks) = (get(ModePart::Indexing) != 0, Mode::BANKS.map(get));
        Ok(Mode { bits, float, indexing, banks, moves_registers: indexing || banks != [0; 4] })
    }

    /// Sets `parts` from consecutive bits of `values`, the first from the lowest.
    pub fn set(&mut self, facts: &Facts, parts: &[ModePart], mut values: u32) -> Result<()> {
        let mut bits = self.bits;
        for &part in parts {
            for field in facts.mode_fields.iter().filter(|field| field.part == part) {
                bits = insert(bits, field.low, field.width, values);
                values >>= field.width;
            }
        }
        Mode::new(facts, bits).map(|mode| *self = mode)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// For the barrier with this number, since the instruction at this place in the image.
    Waiting(i32, u64),
    Ended,
}

pub(crate) struct Wave {
    /// Its place in its workgroup.
    pub index: usize,
    pub lanes: usize,
    /// Where its next instruction is in the image.
    pub pc: u64,
    pub state: State,
    pub mode: Mode,
    pub scalars: [u32; SCALARS],
    /// Register by register, with the lanes of each side by side.
    vectors: Vec<u32>,
    pub scratch: Scratch,
}

impl Wave {
    /// A wave whose registers hold junk.
    pub fn new(
        index: usize,
        lanes: usize,
        allocation: Allocation,
        scratch: Scratch,
        junk: &mut fastrand::Rng,
    ) -> Wave {
        let mut scalars = [0; SCALARS];
        scalars[..ZEROS].fill_with(|| junk.u32(..));
        scalars[SCC..SCC + 2].copy_from_slice(&[junk.bool().into(), 0]);
        let vectors = (0..allocation.vectors() * lanes).map(|_| junk.u32(..)).collect();
        let (state, mode) = (State::Running, Mode::default());
        Wave { index, lanes, pc: 0, state, mode, scalars, vectors, scratch }
    }

    #[inline]
    pub fn vector(&self, index: usize) -> &[u32] {
        &self.vectors[index * self.lanes..][..self.lanes]
    }

    #[inline]
    pub fn vector_mut(&mut self, index: usize) -> &mut [u32] {
        &mut self.vectors[index * self.lanes..][..self.lanes]
    }

    #[inline]
    pub fn lane(&self, index: usize, lane: usize) -> u32 {
        self.vectors[index * self.lanes + lane]
    }

    #[inline]
    pub fn set_lane(&mut self, index: usize, lane: usize, value: u32) {
        self.vectors[index * self.lanes + lane] = value;
    }

    #[inline]
    pub fn pair(&self, index: usize) -> u64 {
        u64::from(self.scalars[index]) | u64::from(self.scalars[index + 1]) << 32
    }

    #[inline]
    pub fn set_pair(&mut self, index: usize, value: u64) {
        self.scalars[index] = value as u32;
        self.scalars[index + 1] = (value >> 32) as u32;
    }

    #[inline]
    pub fn all_lanes(&self) -> u64 {
        ones(self.lanes as u32)
    }

    /// The lane mask that starts at this scalar.
    #[inline]
    pub fn mask(&self, index: usize) -> u64 {
        self.pair(index) & self.all_lanes()
    }

    #[inline]
    pub fn set_mask(&mut self, index: usize, mask: u64) {
        if self.lanes > 32 { self.set_pair(index, mask) } else { self.scalars[index] = mask as u32 }
    }

    /// Brings up to date the registers that say whether another is zero.
    pub fn derive_flags(&mut self) {
        for (flag, mask) in [(RegisterFile::Vccz, VCC), (RegisterFile::Execz, EXEC)] {
            self.set_pair(special(flag), (self.mask(mask) == 0).into());
        }
    }
}
