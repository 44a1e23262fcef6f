//! The instructions for loads, stores and atomics, and the intrinsics that are one of them.

use super::{AtomicStep, Intrinsic, MemoryAction, MemoryPath, Parameter, generated};
use crate::Target;
use crate::isa::Op;

/// The instructions that move a number of bytes.
#[derive(Debug)]
pub struct Transfer {
    pub path: MemoryPath,
    pub bytes: u32,
    pub alignment: u32,
    pub load: Op,
    pub store: Option<Op>,
    pub signed_load: Option<Op>,
    /// Stores from the high half of a register.
    pub high_store: Option<Op>,
}

pub(super) struct AtomicRow {
    pub path: MemoryPath,
    pub step: AtomicStep,
    pub bytes: u32,
    pub returning: Op,
    pub discarding: Option<Op>,
    pub expected_first: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub op: Op,
    pub returns: bool,
    /// A compare-and-exchange takes the expected value before the new one.
    pub expected_first: bool,
}

impl Target {
    /// The widest transfer of at most `bytes` from an address with this alignment.
    pub fn transfer(
        &self,
        path: MemoryPath,
        bytes: u64,
        alignment: u64,
    ) -> Option<&'static Transfer> {
        generated::TRANSFERS.iter().find(|row| {
            row.path == path
                && u64::from(row.bytes) <= bytes
                && u64::from(row.alignment) <= alignment
                && self.has(row.load)
        })
    }

    /// The row that has `op` as its load or its store.
    pub fn transfer_of(&self, op: Op) -> Option<&'static Transfer> {
        generated::TRANSFERS.iter().find(|row| row.load == op || row.store == Some(op))
    }

    /// The instruction for an atomic step. `is_used` says whether the old value is wanted.
    pub fn atomic(
        &self,
        path: MemoryPath,
        step: AtomicStep,
        bytes: u32,
        is_used: bool,
    ) -> Option<Atomic> {
        let rows = generated::ATOMICS.iter();
        rows.filter(|row| (row.path, row.step, row.bytes) == (path, step, bytes)).find_map(|row| {
            let choices = row.discarding.filter(|_| !is_used).into_iter().chain([row.returning]);
            let op = choices.into_iter().find(|&op| self.has(op))?;
            Some(Atomic { op, returns: op == row.returning, expected_first: row.expected_first })
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ImageShape {
    /// The value of the `dim` modifier.
    pub code: u8,
    pub coordinates: u8,
    pub gradients: u8,
    pub layered: bool,
}

/// The description of an intrinsic that is one memory instruction.
#[derive(Debug)]
pub struct MemoryIntrinsic {
    pub action: MemoryAction,
    pub path: MemoryPath,
    pub step: Option<AtomicStep>,
    pub shape: Option<ImageShape>,
    /// It returns one channel of four texels or samples.
    pub gathers: bool,
    /// Only marks wait for it.
    pub asynchronous: bool,
    pub(super) parameters: [u16; 2],
    pub(super) instructions: [u16; 2],
    pub(super) half_instructions: [u16; 2],
    pub(super) sizes: [u16; 2],
}

fn stretch<T>(all: &'static [T], [start, end]: [u16; 2]) -> &'static [T] {
    &all[start.into()..end.into()]
}

impl MemoryIntrinsic {
    pub fn parameters(&self) -> &'static [Parameter] {
        stretch(generated::MEMORY_PARAMETERS, self.parameters)
    }

    /// How many arguments one of its parameters stands for.
    pub fn count_of(&self, parameter: Parameter) -> usize {
        match (parameter, self.shape) {
            (Parameter::Coordinates, Some(shape)) => shape.coordinates.into(),
            (Parameter::Gradients, Some(shape)) => shape.gradients.into(),
            _ => 1,
        }
    }

    pub fn instructions(&self) -> &'static [Op] {
        stretch(generated::MEMORY_INSTRUCTIONS, self.instructions)
    }

    /// For one 16-bit channel, for two, and so on. For an image, the one for 16-bit gradients.
    pub fn half_instructions(&self) -> &'static [Op] {
        stretch(generated::MEMORY_INSTRUCTIONS, self.half_instructions)
    }

    /// The bytes that each instruction moves. Empty if there is no choice.
    pub fn sizes(&self) -> &'static [u8] {
        stretch(generated::MEMORY_SIZES, self.sizes)
    }

    /// The instruction that moves `bytes` in each lane, if the target has one.
    pub fn instruction_for(&self, target: &Target, bytes: u64) -> Option<Op> {
        let at = self.sizes().iter().position(|&size| u64::from(size) == bytes)?;
        Some(self.instructions()[at]).filter(|&op| target.has(op))
    }
}

impl Intrinsic {
    pub fn memory(self) -> Option<&'static MemoryIntrinsic> {
        generated::MEMORY_INTRINSICS[self as usize].as_ref()
    }
}
