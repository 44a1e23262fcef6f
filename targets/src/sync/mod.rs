//! What the descriptions say about synchronisation: wait counters, hazards and the memory model.
//!
//! The rules are generated. They look at an instruction through [`InstructionView`], because the
//! instruction type lives in a crate that depends on this one.

mod counters;
mod hazards;
mod memory;
mod registers;

#[allow(clippy::all, unused_imports, unused_parens, unused_variables)]
mod generated {
    use super::counters::CounterTable;
    use super::hazards::HazardTable;
    use super::memory::MemoryTable;
    use super::*;
    use crate::Target;
    use crate::isa::{Form, Modifier, Op, RegisterFile, Role};

    include!(concat!(env!("OUT_DIR"), "/sync.rs"));
}

pub use counters::{
    AsyncStage, CounterModel, CounterRule, Counters, Dependence, EventRule, Events, Exemption,
    ImplicitWait, ImpliedWait, Prologue, WaitInstruction, Waits,
};
pub use generated::{AccessTrait, Counter, Event, Evidence, Locked, Scope, Traffic};
pub use hazards::{
    Constraint, Cure, Distance, Hazard, HazardModel, Key, RegisterTest, Registers, Step, Unit,
    Usage,
};
pub use memory::{
    AccessPolicy, AuxField, AuxMeaning, CacheBits, FenceHalf, MemoryModel, SyncScope,
};
pub use registers::{RegisterSet, RegisterWord};

use crate::isa::{Form, Modifier, Op, RegisterFile, Role};

/// What a rule can ask about an instruction, beyond its operation.
pub trait InstructionView {
    fn op(&self) -> Op;
    /// Whether it is a wait that the compiler may drop.
    fn is_soft(&self) -> bool;
    /// Whether it is a load into LDS that async marks follow.
    fn is_marked_async(&self) -> bool;
    fn is_dpp(&self) -> bool;
    fn form(&self) -> Option<Form>;
    fn modifier(&self, modifier: Modifier) -> Option<i32>;
    /// The 16 bits of its `imm` operand or of a branch's distance, or 0.
    fn immediate(&self) -> i64;
    /// A number that is equal for equal register ranges, if the operand is a register.
    fn register(&self, role: Role) -> Option<i64>;
    /// The operand to which a product is added: the result itself, if that is read.
    fn accumulator(&self) -> Role;
    fn is_vector(&self, role: Role) -> bool;
    /// Whether the operand is the high half of its register.
    fn is_high(&self, role: Role) -> bool;
    /// Whether it writes a register that it reads.
    fn overwrites_source(&self) -> bool;
    /// Whether it waits for all of these counters to reach zero.
    fn waits_for_zero(&self, counters: Counters) -> bool;
}

/// Which of a model's sets of instructions one instruction belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Classes(pub u128);

impl Classes {
    #[inline]
    pub fn contains(self, class: u8) -> bool {
        self.0 >> class & 1 != 0
    }

    #[inline]
    pub fn intersects(self, other: Classes) -> bool {
        self.0 & other.0 != 0
    }
}

impl FromIterator<u8> for Classes {
    fn from_iter<I: IntoIterator<Item = u8>>(classes: I) -> Classes {
        Classes(classes.into_iter().fold(0, |set, class| set | 1 << class))
    }
}

/// One item of a described sequence.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Wait for these counters to reach zero.
    Wait(Counters),
    Issue(Template),
}

/// An instruction that a rule inserts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Template {
    pub op: Op,
    pub operands: &'static [Argument],
    pub modifiers: CacheBits,
}

/// An operand of a [`Template`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    Constant(i64),
    Register {
        file: RegisterFile,
        index: u16,
        dwords: u8,
    },
    /// This operand of the instruction that the rule protects.
    Borrowed(Role),
}
