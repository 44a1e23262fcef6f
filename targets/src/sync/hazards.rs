//! Hazard rules: chains of steps, the distances and instructions that end them, and their cures.

use super::{Classes, Counters, Evidence, InstructionView, RegisterSet, Template, generated};
use crate::Target;
use crate::isa::{Op, Role};

/// Instructions that go wrong when they come in the order of `steps`.
#[derive(Debug)]
pub struct Hazard {
    pub name: &'static str,
    /// What goes wrong, as a sentence.
    pub summary: &'static str,
    /// At least two. The last is the instruction that needs the cure.
    pub steps: &'static [Step],
    /// Each ends the hazard. One that tests [`Registers::It`] ends it for those registers only.
    pub until: &'static [Step],
    /// At most [`Hazard::MAX_DISTANCES`]. Reaching any of them ends the hazard.
    pub distances: &'static [Distance],
    /// Nothing undoes the first step.
    pub marks: bool,
    pub cure: Cure,
    /// The cure, a wait, goes after the last step.
    pub cure_after: bool,
    /// What the compiler adds to a cure that waits, although the hazard does not need it.
    pub also_wait: Counters,
    /// The first step is assumed at a function's entry and after a call. Otherwise the hazard is
    /// cured before a call or a return.
    pub assumed_at_calls: bool,
    /// It is assumed before a kernel's first instruction too.
    pub assumed_at_launch: bool,
    /// A call or a return is like any other instruction to it.
    pub ignores_calls: bool,
    pub source: Evidence,
    /// Who says that it also holds across a call or a return.
    pub source_at_calls: Evidence,
}

impl Hazard {
    pub const MAX_DISTANCES: usize = 2;
}

/// A test of one instruction.
#[derive(Debug)]
pub struct Step {
    pub class: u8,
    /// Each must select some register.
    pub tests: &'static [RegisterTest],
    /// What the last test selects is widened to aligned pairs.
    pub pairs: bool,
    pub key: Key,
    /// The first distance starts again at this value once the step has matched.
    pub restart: Option<u8>,
}

#[derive(Debug, PartialEq)]
pub struct RegisterTest {
    pub usage: Usage,
    pub among: Registers,
}

/// How an instruction uses a register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    Reads,
    Writes,
    /// Replaces the whole value. Where halves are told apart as LLVM does, a write of one replaces both.
    Overwrites,
    /// Reads or writes.
    Touches,
    /// Reads as an operand that assembly shows.
    ReadsNamed,
    /// Reads as an operand that holds none of [`Registers::That`].
    ReadsApart,
    /// Reads as a lane mask.
    ReadsMask,
    /// Reads as an operand that is not a lane mask.
    ReadsData,
    /// Reads as what a product is added to.
    ReadsAccumulator,
    /// Reads as any other operand.
    ReadsFactor,
    /// Has as one of these operands, and is not half of a pair.
    Operand(&'static [Role]),
}

#[derive(Debug, PartialEq)]
pub enum Registers {
    /// Those that the first step selected, narrowed by each later step that tests them.
    It,
    /// Those that a middle step selected from a fixed set.
    That,
    /// Those that bear the mark of the rule.
    Marked,
    Fixed(&'static RegisterSet),
}

/// How a step treats a value of its instruction. Each holds an index for [`HazardModel::value`].
#[derive(Clone, Copy, Debug)]
pub enum Key {
    Ignored,
    Remember(u8),
    Same(u8),
    Differs(u8),
}

#[derive(Debug)]
pub struct Distance {
    pub count: u8,
    pub unit: Unit,
}

/// What a distance is counted in.
#[derive(Debug)]
pub enum Unit {
    WaitStates,
    Instructions(Step),
}

#[derive(Debug, PartialEq)]
pub enum Cure {
    /// Insert an instruction.
    Insert(Template),
    /// Wait for these counters to reach zero.
    Wait(Counters),
    /// Fill what is left of the first distance with this operation.
    Pad(Op),
}

/// Instructions that hardware gets wrong wherever they stand.
#[derive(Debug)]
pub struct Constraint {
    pub name: &'static str,
    /// What goes wrong, as a sentence.
    pub summary: &'static str,
    /// What to write instead.
    pub cure: &'static str,
    pub class: u8,
    /// The instruction alone does not show whether it goes wrong.
    pub advisory: bool,
    pub source: Evidence,
}

pub(super) struct HazardTable {
    pub constraints: &'static [Constraint],
    pub rules: &'static [Hazard],
}

/// The hazards of one processor.
#[derive(Clone, Copy, Debug)]
pub struct HazardModel(u8);

impl HazardModel {
    #[inline]
    pub fn of(target: &Target) -> HazardModel {
        HazardModel(generated::HAZARD_MODELS[target.processor().index()])
    }

    /// The rules that hold in the modes of `target`.
    pub fn rules(self, target: &Target) -> impl Iterator<Item = &'static Hazard> {
        let rules = generated::HAZARD_TABLES[usize::from(self.0)].rules.iter().enumerate();
        rules
            .filter(move |&(index, _)| generated::hazard_applies(self.0, index, target))
            .map(|(_, rule)| rule)
    }

    #[inline]
    pub fn constraints(self) -> &'static [Constraint] {
        generated::HAZARD_TABLES[usize::from(self.0)].constraints
    }

    #[inline]
    pub fn classify(self, inst: &impl InstructionView) -> Classes {
        Classes(generated::hazard_classes(self.0, inst))
    }

    /// The value that a [`Key`] names.
    pub fn value(self, index: u8, inst: &impl InstructionView) -> i64 {
        generated::hazard_value(self.0, index, inst)
    }
}
