//! Sets of 32-bit registers, with one bit for each register of every file.

use crate::isa::RegisterFile;

/// The slots given to a file. Even, so that aligned pairs of registers are aligned pairs of slots.
/// Higher indices wrap around, which can only make two registers seem to overlap.
const fn capacity(file: RegisterFile) -> usize {
    match file {
        RegisterFile::Vgpr => 2 * RegisterSet::HIGH_HALVES,
        RegisterFile::Agpr => 256,
        RegisterFile::Sgpr => 128,
        RegisterFile::Ttmp => 16,
        _ => 2,
    }
}

/// The first slot of each file, then the number of slots. Small files come first, so that most
/// functions use only low slots, and large ones start at a word.
const STARTS: [usize; RegisterFile::ALL.len() + 1] = {
    let (mut starts, mut next, mut size) = ([0; RegisterFile::ALL.len() + 1], 0usize, 1);
    while size <= capacity(RegisterFile::Vgpr) {
        let mut file = 0;
        while file < RegisterFile::ALL.len() {
            if capacity(RegisterFile::ALL[file]) == size {
                starts[file] = next.next_multiple_of(if size < 64 { size } else { 64 });
                next = starts[file] + size;
            }
            file += 1;
        }
        size *= 2;
    }
    starts[RegisterFile::ALL.len()] = next;
    starts
};

/// The first slot and the capacity of each file.
const FILES: [(u16, u16); RegisterFile::ALL.len()] = {
    let (mut files, mut file) = ([(0, 0); RegisterFile::ALL.len()], 0);
    while file < files.len() {
        files[file] = (STARTS[file] as u16, capacity(RegisterFile::ALL[file]) as u16);
        file += 1;
    }
    files
};

/// Some registers among 64 neighbouring slots. An instruction uses few such words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterWord {
    pub index: u8,
    pub bits: u64,
}

impl RegisterWord {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.bits == 0
    }

    #[must_use]
    #[inline]
    pub fn only(self, bits: u64) -> RegisterWord {
        RegisterWord { bits: self.bits & bits, ..self }
    }

    /// The aligned pairs of which it holds either half.
    #[must_use]
    pub fn pairs(self) -> RegisterWord {
        const EVEN: u64 = u64::MAX / 3;
        RegisterWord { bits: ((self.bits | self.bits >> 1) & EVEN) * 3, ..self }
    }

    /// Its slots, in rising order.
    #[inline]
    pub fn slots(self) -> impl Iterator<Item = usize> {
        bits_of(self.bits).map(move |bit| usize::from(self.index) * 64 + bit)
    }
}

/// A set of registers. Each has a slot: a number below [`RegisterSet::SLOTS`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterSet {
    /// A bit for each word that is not empty, so that a small set costs little to walk.
    occupied: u64,
    words: [u64; Self::SLOTS / 64],
}

const _: () = assert!(RegisterSet::SLOTS <= 64 * 64);

impl RegisterSet {
    /// An analysis that tells halves apart adds this to the index of a vector register for its high one.
    pub const HIGH_HALVES: usize = 1024;
    pub const SLOTS: usize = STARTS[RegisterFile::ALL.len()];
    pub const EMPTY: RegisterSet = RegisterSet { occupied: 0, words: [0; Self::SLOTS / 64] };
    pub const VECTOR: RegisterSet =
        Self::EMPTY.with_file(RegisterFile::Vgpr).with_file(RegisterFile::Agpr);

    #[inline]
    const fn slot(file: RegisterFile, index: usize) -> usize {
        let (start, capacity) = FILES[file as usize];
        start as usize + (index & (capacity as usize - 1))
    }

    /// The file of the register in `slot`, and its index there.
    pub fn register_in(slot: usize) -> Option<(RegisterFile, u16)> {
        RegisterFile::ALL.into_iter().find_map(|file| {
            let index = slot.checked_sub(STARTS[file as usize])?;
            (index < capacity(file)).then_some((file, (index % Self::HIGH_HALVES) as u16))
        })
    }

    /// These registers and `count` more, from `index` on in `file`.
    #[must_use]
    pub const fn with(mut self, file: RegisterFile, index: usize, count: usize) -> RegisterSet {
        self.insert_range(file, index, count);
        self
    }

    /// These registers and all of `file`.
    #[must_use]
    pub const fn with_file(self, file: RegisterFile) -> RegisterSet {
        self.with(file, 0, usize::MAX)
    }

    /// Adds `count` registers of `file` from `index` on, or all of them if it has fewer.
    #[inline(always)]
    pub const fn insert_range(&mut self, file: RegisterFile, index: usize, count: usize) {
        match count {
            1 => self.insert_slot(Self::slot(file, index)),
            _ => self.insert_run(file, index, count),
        }
    }

    const fn insert_run(&mut self, file: RegisterFile, mut index: usize, count: usize) {
        let capacity = FILES[file as usize].1 as usize;
        let end = index + if count < capacity { count } else { capacity };
        while index < end {
            let slot = Self::slot(file, index);
            let length = if end - index < 64 - slot % 64 { end - index } else { 64 - slot % 64 };
            self.words[slot / 64] |= u64::MAX >> (64 - length) << (slot % 64);
            self.occupied |= 1 << (slot / 64);
            index += length;
        }
    }

    #[inline(always)]
    pub const fn insert_slot(&mut self, slot: usize) {
        self.words[slot / 64] |= 1 << (slot % 64);
        self.occupied |= 1 << (slot / 64);
    }

    #[inline]
    pub fn insert(&mut self, word: RegisterWord) {
        self.words[usize::from(word.index)] |= word.bits;
        self.occupied |= u64::from(!word.is_empty()) << word.index;
    }

    #[inline]
    pub fn remove(&mut self, word: RegisterWord) {
        let bits = &mut self.words[usize::from(word.index)];
        *bits &= !word.bits;
        self.occupied &= !(u64::from(*bits == 0) << word.index);
    }

    #[inline]
    pub fn clear(&mut self) {
        for index in bits_of(std::mem::take(&mut self.occupied)) {
            self.words[index] = 0;
        }
    }

    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.words[slot / 64] >> (slot % 64) & 1 != 0
    }

    /// The registers of `word` that it holds.
    #[inline]
    pub fn among(&self, word: RegisterWord) -> RegisterWord {
        word.only(self.words.get(usize::from(word.index)).map_or(0, |&bits| bits))
    }

    /// Its words that hold anything, in rising order.
    #[inline]
    pub fn words(&self) -> impl Iterator<Item = RegisterWord> + '_ {
        self.common(self)
    }

    /// The words of the registers that are in both, in rising order.
    #[inline]
    pub fn common<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = RegisterWord> + 'a {
        let both = |index: usize| RegisterWord {
            index: index as u8,
            bits: self.words[index] & other.words[index],
        };
        bits_of(self.occupied & other.occupied).map(both).filter(|word| !word.is_empty())
    }

    #[inline]
    pub fn intersects(&self, other: &RegisterSet) -> bool {
        self.common(other).next().is_some()
    }
}

/// The positions of the bits that are set, in rising order.
#[inline]
fn bits_of(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(bit)
    })
}
