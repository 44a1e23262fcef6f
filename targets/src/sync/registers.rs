//! Sets of 32-bit registers, with one bit for each register of every file.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub};

use crate::isa::RegisterFile;

const WORDS: usize = RegisterSet::SLOTS.div_ceil(64);

/// The slots given to a file. Even, so that aligned pairs of registers are aligned pairs of slots.
/// Higher indices wrap around, which can only make two registers seem to overlap.
const fn capacity(file: RegisterFile) -> usize {
    match file {
        RegisterFile::Vgpr | RegisterFile::Agpr => 256,
        RegisterFile::Sgpr => 128,
        RegisterFile::Ttmp => 16,
        _ => 2,
    }
}

/// The first slot of each file, then the number of slots.
const STARTS: [usize; RegisterFile::ALL.len() + 1] = {
    let (mut starts, mut file) = ([0; RegisterFile::ALL.len() + 1], 0);
    while file < RegisterFile::ALL.len() {
        starts[file + 1] = starts[file] + capacity(RegisterFile::ALL[file]);
        file += 1;
    }
    starts
};

/// A set of registers. Each has a slot: a number below [`RegisterSet::SLOTS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

impl RegisterSet {
    pub const SLOTS: usize = STARTS[RegisterFile::ALL.len()];
    pub const EMPTY: RegisterSet = RegisterSet([0; WORDS]);
    pub const ALL: RegisterSet = RegisterSet([u64::MAX; WORDS]);

    /// These registers and `count` more, from `index` on in `file`.
    #[must_use]
    pub const fn with(mut self, file: RegisterFile, index: usize, count: usize) -> RegisterSet {
        self.insert(file, index, count);
        self
    }

    /// These registers and all of `file`.
    #[must_use]
    pub const fn with_file(self, file: RegisterFile) -> RegisterSet {
        self.with(file, 0, capacity(file))
    }

    #[inline]
    pub const fn insert(&mut self, file: RegisterFile, mut index: usize, count: usize) {
        let end = index + count;
        while index < end {
            let slot = STARTS[file as usize] + (index & (capacity(file) - 1));
            self.insert_slot(slot);
            index += 1;
        }
    }

    #[inline]
    pub const fn insert_slot(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 != 0
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// Its slots, in rising order.
    #[inline]
    pub fn slots(self) -> impl Iterator<Item = usize> {
        let (mut index, mut word) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(index * 64 + bit)
        })
    }

    /// The smallest range of slots that holds it.
    pub fn extent(self) -> Range<usize> {
        let first = self.slots().next().unwrap_or(0);
        first..self.slots().last().map_or(first, |last| last + 1)
    }

    /// The aligned pairs of which it holds either half.
    #[must_use]
    pub fn pairs(self) -> RegisterSet {
        const EVEN: u64 = u64::MAX / 3;
        RegisterSet(self.0.map(|word| ((word | word >> 1) & EVEN) * 3))
    }

    #[inline]
    fn zip(mut self, other: RegisterSet, combine: impl Fn(u64, u64) -> u64) -> RegisterSet {
        for (word, other) in self.0.iter_mut().zip(other.0) {
            *word = combine(*word, other);
        }
        self
    }
}

impl BitOr for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn bitor(self, other: RegisterSet) -> RegisterSet {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: RegisterSet) {
        *self = *self | other;
    }
}

impl BitAnd for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn bitand(self, other: RegisterSet) -> RegisterSet {
        self.zip(other, |a, b| a & b)
    }
}

impl Sub for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn sub(self, other: RegisterSet) -> RegisterSet {
        self.zip(other, |a, b| a & !b)
    }
}
