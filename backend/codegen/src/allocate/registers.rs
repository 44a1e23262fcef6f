//! Sets of registers, and the state of one bank during allocation.

use std::ops::{BitAnd, BitOr, Not, Range};

use gfxc_mc::Reg;
use gfxc_targets::Target;
use gfxc_targets::isa::RegisterFile;

use crate::machine::{Bank, Var};

/// The most registers in one bank.
pub const REGISTERS: usize = 1024;

/// An operand's field picks a register within one page, so no tuple lies in two.
pub const PAGE: usize = 256;

/// `vcc` is handled as two scalar registers far above the real ones.
pub const VCC: usize = PAGE - 2;

/// The bank of a register and its number there, unless the allocator never hands it out.
pub fn number_of(reg: Reg) -> Option<(Bank, usize)> {
    let index = usize::from(reg.index);
    match reg.file {
        RegisterFile::Vgpr => Some((Bank::Vector, index)),
        RegisterFile::Agpr => Some((Bank::Vector, PAGE + index)),
        RegisterFile::Sgpr => Some((Bank::Scalar, index)),
        RegisterFile::Vcc => Some((Bank::Scalar, VCC + index)),
        _ => None,
    }
}

#[inline]
pub fn physical(target: &Target, bank: Bank, first: usize, count: usize) -> Reg {
    let (file, index) = match bank {
        Bank::Vector if first >= PAGE && target.facts().agprs > 0 => {
            (RegisterFile::Agpr, first - PAGE)
        }
        Bank::Vector => (RegisterFile::Vgpr, first),
        Bank::Scalar if first >= VCC => (RegisterFile::Vcc, first - VCC),
        Bank::Scalar => (RegisterFile::Sgpr, first),
    };
    Reg::new(file, index as u16, count as u8)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; REGISTERS / 64]);

impl RegisterSet {
    pub fn range(registers: Range<usize>) -> RegisterSet {
        let below = |end: usize, word: usize| match end.saturating_sub(64 * word) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        };
        RegisterSet(std::array::from_fn(|at| {
            below(registers.end, at) & !below(registers.start, at)
        }))
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn contains(&self, register: usize) -> bool {
        self.0.get(register / 64).is_some_and(|word| word >> (register % 64) & 1 != 0)
    }

    #[inline]
    pub fn contains_run(&self, first: usize, count: usize) -> bool {
        first % PAGE + count <= PAGE
            && (first..first + count).all(|register| self.contains(register))
    }

    #[inline]
    pub fn insert(&mut self, register: usize) {
        self.0[register % REGISTERS / 64] |= 1 << (register % 64);
    }

    #[inline]
    pub fn remove(&mut self, register: usize) {
        self.0[register % REGISTERS / 64] &= !(1 << (register % 64));
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> + use<> {
        let (mut words, mut index) = (self.0, 0);
        std::iter::from_fn(move || {
            while *words.get(index)? == 0 {
                index += 1;
            }
            let bit = words[index].trailing_zeros() as usize;
            words[index] &= words[index] - 1;
            Some(index * 64 + bit)
        })
    }

    /// The first of [`Self::runs`].
    #[inline]
    pub fn first_run(&self, count: usize, alignment: usize) -> Option<usize> {
        if (count, alignment) != (1, 1) {
            return self.runs(count, alignment).next();
        }
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(64 * word + self.0[word].trailing_zeros() as usize)
    }

    /// The starts of the runs of `count` members that begin at a multiple of `alignment`.
    pub fn runs(&self, count: usize, alignment: usize) -> impl Iterator<Item = usize> {
        let aligned = u64::MAX / (u64::MAX >> (64 - alignment));
        // Only where the run ends in the same word does this rule it out.
        let last = count.min(64) as u32 - 1;
        let starts = self.0.map(|word| word & aligned & !(!word >> last));
        RegisterSet(starts).iter().filter(move |&first| self.contains_run(first, count))
    }
}

impl FromIterator<usize> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = usize>>(registers: I) -> Self {
        let mut set = RegisterSet::default();
        registers.into_iter().for_each(|register| set.insert(register));
        set
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        RegisterSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        RegisterSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for RegisterSet {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        RegisterSet(self.0.map(|word| !word))
    }
}

pub struct BankState {
    /// The registers that may be handed out unasked.
    pub general: RegisterSet,
    pub occupied: RegisterSet,
    /// Operands of the current instruction, which must stay where they are.
    pub pinned: RegisterSet,
    /// Kept, if possible, for members of a tuple that are still to be computed.
    pub promised: RegisterSet,
    pub ever_used: RegisterSet,
    occupants: [Var; REGISTERS],
}

impl BankState {
    pub fn new(general: RegisterSet) -> BankState {
        let none = RegisterSet::default();
        BankState {
            general,
            occupied: none,
            pinned: none,
            promised: none,
            ever_used: none,
            occupants: [Var(0); REGISTERS],
        }
    }

    #[inline]
    pub fn occupant(&self, register: usize) -> Option<Var> {
        self.occupied.contains(register).then(|| self.occupants[register % REGISTERS])
    }

    pub fn empty(&mut self) {
        (self.occupied, self.promised) = Default::default();
    }

    /// The least part of [`Self::occupy`].
    #[inline]
    pub fn settle(&mut self, register: usize, var: Var) {
        self.occupants[register % REGISTERS] = var;
        self.occupied.insert(register);
    }

    #[inline]
    pub fn occupy(&mut self, register: usize, var: Var) {
        self.settle(register, var);
        self.promised.remove(register);
        self.ever_used.insert(register);
    }

    #[inline]
    pub fn pin(&mut self, register: usize) {
        self.pinned.insert(register);
        self.ever_used.insert(register);
    }

    #[inline]
    pub fn is_vacant(&self, register: usize) -> bool {
        !self.occupied.contains(register) && !self.pinned.contains(register)
    }

    /// Registers that can be written before the current instruction.
    #[inline]
    pub fn vacant(&self) -> RegisterSet {
        !(self.occupied | self.pinned)
    }
}
