//! Decides whether an atomic update can be one instruction, and what to do if it cannot.
//!
//! Having the instruction is not enough. Only integer addition and the exchanges work on every
//! memory in a system, so any other step needs to know that its memory is near.

use smallvec::SmallVec;

use crate::address_space::{FLAT, GLOBAL, LOCAL, PRIVATE};
use crate::*;

/// The memory on which the target's atomic instructions all work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicReach {
    /// Only what is marked as not fine-grained.
    CoarseGrained,
    /// Also any at a scope within the agent, and at system scope what is marked as not remote.
    Agent,
    System,
}

/// An `atomicrmw`, as far as it matters to the choice of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct AtomicUpdate {
    pub space: u32,
    pub op: RmwOp,
    pub ty: Type,
    pub is_used: bool,
}

/// What the target's atomic instructions can do. All can compare and swap 32 and 64 bits.
#[derive(Clone, Copy)]
pub struct AtomicSupport<'a> {
    pub has_instruction: &'a dyn Fn(&Types, AtomicUpdate) -> bool,
    pub reach: AtomicReach,
    /// A `float` addition outside LDS treats denormals as zeros.
    pub flushes: bool,
    /// Other threads can reach a thread's private memory, through flat pointers.
    pub shares_private: bool,
}

impl AtomicSupport<'_> {
    /// The integer steps that are common to all targets.
    pub const INTEGERS: AtomicSupport<'static> = AtomicSupport {
        has_instruction: &|_, update| {
            !update.op.is_float()
                && !matches!(update.op, RmwOp::Nand | RmwOp::USubCond | RmwOp::USubSat)
        },
        reach: AtomicReach::Agent,
        flushes: false,
        shares_private: false,
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    Keep,
    /// A plain load and store.
    Unshared,
    ThroughFlat,
    /// For a flat pointer, where the instruction to be used would miss private memory.
    TestForPrivate,
    /// For a flat pointer, where only LDS and global memory have the instruction.
    TestForLds,
    /// The step changes nothing, and addition reaches further.
    AddZero,
    Widen,
    Loop,
}

/// An `atomicrmw` or `cmpxchg` that is in no block.
#[derive(Clone)]
pub struct Update {
    pub inst: Inst,
    pub operands: SmallVec<[Value; 3]>,
    pub is_used: bool,
    pub may_be_private: bool,
}

impl Update {
    pub fn of(module: &Module, function: &Function, id: InstId, is_used: bool) -> Update {
        let inst = function[id];
        let may_be_private = !module.excludes_address_space(&inst, PRIVATE);
        Update { inst, operands: function.operands(id).into(), is_used, may_be_private }
    }

    pub fn access(&self) -> Access {
        self.inst.op.access().expect("it is an update")
    }

    pub fn plan(&self, module: &Module, function: &Function, support: AtomicSupport) -> Plan {
        let types = &module.types;
        let [pointer, ty] = [0, 1].map(|at| function.type_of(&module.constants, self.operands[at]));
        let (space, bits) = (types.address_space(pointer).unwrap_or(FLAT), types.bits(ty));
        let is_supported = matches!(bits, 8 | 16 | 32 | 64);
        if space == PRIVATE {
            let is_shared = support.shares_private && is_supported;
            return if is_shared { Plan::ThroughFlat } else { Plan::Unshared };
        }
        if !is_supported || self.access().align.bytes() < bits / 8 {
            // Code generation refuses it.
            return Plan::Keep;
        }
        let may_miss = space == FLAT && self.may_be_private;
        if may_miss && bits == 64 {
            return Plan::TestForPrivate;
        }
        let Op::AtomicRmw(op, _) = self.inst.op else {
            return if bits < 32 { Plan::Loop } else { Plan::Keep };
        };
        if bits < 32 {
            let is_bitwise = matches!(op, RmwOp::And | RmwOp::Or | RmwOp::Xor);
            return if is_bitwise && types.is_int(ty) { Plan::Widen } else { Plan::Loop };
        }

        let exists_in = |space| {
            (support.has_instruction)(types, AtomicUpdate { space, op, ty, is_used: self.is_used })
        };
        let would_flush = support.flushes
            && (op, ty) == (RmwOp::FAdd, Type::FLOAT)
            && !self.inst.flags.contains(Flags::IGNORE_DENORMAL_MODE)
            && [function.f32_denormals.input, function.f32_denormals.output]
                != [DenormalMode::PreserveSign; 2];
        let works = space == LOCAL
            || matches!(op, RmwOp::Xchg | RmwOp::Add)
            || (self.is_near(module, op, support.reach) && !would_flush);
        let changes_nothing = matches!(op, RmwOp::Sub | RmwOp::Or | RmwOp::Xor)
            && module.int_of(self.operands[1]) == Some(0);
        match works {
            true if exists_in(space) => Plan::Keep,
            true if space == FLAT && exists_in(GLOBAL) && exists_in(LOCAL) => {
                if may_miss {
                    Plan::TestForPrivate
                } else {
                    Plan::TestForLds
                }
            }
            false if changes_nothing => Plan::AddZero,
            _ => Plan::Loop,
        }
    }

    fn is_near(&self, module: &Module, op: RmwOp, reach: AtomicReach) -> bool {
        let flags = self.inst.flags;
        let is_in_agent = !matches!(&module.symbols[self.access().scope], "" | "one-as")
            || flags.contains(Flags::NO_REMOTE_MEMORY);
        flags.contains(Flags::NO_FINE_GRAINED_MEMORY)
            || (flags.contains(Flags::NO_REMOTE_MEMORY) && !op.is_float())
            || reach == AtomicReach::System
            || (reach == AtomicReach::Agent && is_in_agent)
    }
}
