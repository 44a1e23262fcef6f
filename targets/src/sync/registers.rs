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

/// Some registers among 64 neighbouring slots. An instruction uses few such words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterWord {
    pub index: u8,
    pub bits: u64,
}

impl RegisterWord {
    /// Calls `add` with the words that hold `count` registers of `file`, from `index` on.
    #[inline]
    pub fn split(file: RegisterFile, mut index: usize, count: usize, mut add: impl FnMut(Self)) {
        let end = index + count.min(capacity(file));
        while index < end {
            let slot = RegisterSet::slot(file, index);
            let length = (end - index).min(64 - slot % 64);
            add(RegisterWord {
                index: (slot / 64) as u8,
                bits: u64::MAX >> (64 - length) << (slot % 64),
            });
            index += length;
        }
    }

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
    pub fn slots(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let bit = (self.bits != 0).then(|| self.bits.trailing_zeros() as usize)?;
            self.bits &= self.bits - 1;
            Some(usize::from(self.index) * 64 + bit)
        })
    }
}

/// A set of registers. Each has a slot: a number below [`RegisterSet::SLOTS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterSet([u64; Self::SLOTS / 64]);

impl RegisterSet {
    /// An analysis that tells halves apart adds this to the index of a vector register for its high one.
    pub const HIGH_HALVES: usize = 1024;
    pub const SLOTS: usize = STARTS[RegisterFile::ALL.len()];
    pub const EMPTY: RegisterSet = RegisterSet([0; Self::SLOTS / 64]);
    pub const VECTOR: RegisterSet =
        Self::EMPTY.with_file(RegisterFile::Vgpr).with_file(RegisterFile::Agpr);

    #[inline]
    const fn slot(file: RegisterFile, index: usize) -> usize {
        STARTS[file as usize] + (index & (capacity(file) - 1))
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
    pub const fn with(mut self, file: RegisterFile, index: usize, mut count: usize) -> RegisterSet {
        while count > 0 {
            count -= 1;
            self.insert_slot(Self::slot(file, index + count));
        }
        self
    }

    /// These registers and all of `file`.
    #[must_use]
    pub const fn with_file(mut self, file: RegisterFile) -> RegisterSet {
        let (mut slot, size) = (STARTS[file as usize], capacity(file));
        while slot < STARTS[file as usize] + size {
            self.0[slot / 64] |=
                if size < 64 { ((1 << size) - 1) << (slot % 64) } else { u64::MAX };
            slot += 64;
        }
        self
    }

    #[inline]
    pub const fn insert_slot(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    #[inline]
    pub fn remove(&mut self, word: RegisterWord) {
        self.0[usize::from(word.index)] &= !word.bits;
    }

    /// The registers of `word` that it holds.
    #[inline]
    pub fn among(&self, word: RegisterWord) -> RegisterWord {
        word.only(self.0[usize::from(word.index)])
    }

    /// Its words that hold anything, in rising order.
    #[inline]
    pub fn words(&self) -> impl Iterator<Item = RegisterWord> + '_ {
        let words = (0..).zip(&self.0).map(|(index, &bits)| RegisterWord { index, bits });
        words.filter(|word| !word.is_empty())
    }
}
