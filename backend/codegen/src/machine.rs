//! Machine code before register allocation.
//!
//! A variable is one 32-bit register. An operand that is a tuple names several variables, and the
//! allocator brings them together, so taking values apart and joining them costs no instruction.
//! There are no phis: a variable may be written in several places.
//!
//! There are two control-flow graphs. The wave follows each block's [`Exit`], and scalar variables
//! live along those edges. Each lane follows the edges of the source program, and vector variables
//! live along those: the two sides of a divergent branch can share vector registers.

use std::ops::Range;

use gfxc_mc::Inst;
use gfxc_targets::isa::Flow;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(pub u32);

impl Var {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Scalar,
    Vector,
}

impl Bank {
    pub const ALL: [Bank; 2] = [Bank::Scalar, Bank::Vector];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    /// Read from registers that the instruction then overwrites.
    Consume,
    Write,
    /// Written while the sources are still needed.
    WriteEarly,
    /// Written over the instruction's [`Use::Consume`] operand.
    Overwrite,
}

impl Use {
    pub fn reads(self) -> bool {
        matches!(self, Use::Read | Use::Consume)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    None,
    /// Best in `vcc`, which has a shorter encoding.
    PreferVcc,
    Vcc,
    EvenRegister,
    Register(u16),
}

/// The vector registers that an operand can name. Accumulation registers count as the VGPRs past
/// those that an instruction can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Any,
    Vgprs,
    /// The VGPRs that need no mode to reach.
    LowVgprs,
    Agprs,
    /// Any, but best kept out of the VGPRs when those are scarce.
    Accumulator,
}

impl Reach {
    pub const COUNT: usize = Reach::Accumulator as usize + 1;
}

/// Ties variables, which must be in consecutive registers, to an operand.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    /// Where its variables start in [`Function::vars`].
    pub first: u32,
    pub count: u8,
    pub usage: Use,
    pub constraint: Constraint,
    pub reach: Reach,
    /// The position among the instruction's operands, unless the registers go unnamed.
    pub operand: Option<u8>,
}

impl Binding {
    pub fn span(&self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.count)
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    /// `None` only binds variables: those that arrive in registers, or the two ends of a copy.
    pub inst: Option<Inst>,
    /// Or it stands for this piece of the graph's inline assembly.
    pub assembly: Option<u32>,
    pub bindings: Range<u32>,
    /// Must stay even if nothing reads the variables that it writes.
    pub essential: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    SccSet,
    SccClear,
    NoLanes,
    SomeLanes,
}

/// Where the wave goes after a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The last instruction leaves the function.
    Leave,
    Jump(u32),
    Branch {
        test: Test,
        taken: u32,
        otherwise: u32,
    },
}

impl Exit {
    pub fn successors(self) -> SmallVec<[u32; 2]> {
        match self {
            Exit::Leave => SmallVec::new(),
            Exit::Jump(target) => SmallVec::from_slice(&[target]),
            Exit::Branch { taken, otherwise, .. } => SmallVec::from_buf([taken, otherwise]),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub instructions: Range<u32>,
    /// The instructions from this one on are scalar, and may change `exec`.
    pub steering: u32,
    pub exit: Exit,
    /// An edge that is not the first into its block is the only one out of this block.
    pub lane_successors: SmallVec<[u32; 2]>,
}

impl Block {
    pub fn successors(&self, bank: Bank) -> SmallVec<[u32; 2]> {
        match bank {
            Bank::Scalar => self.exit.successors(),
            Bank::Vector => self.lane_successors.clone(),
        }
    }
}

/// Blocks are in layout order, and only the edge that closes a loop goes backward.
#[derive(Debug, Default)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    pub bindings: Vec<Binding>,
    pub vars: Vec<Var>,
    /// By variable.
    pub banks: Vec<Bank>,
}

impl Function {
    pub fn new_var(&mut self, bank: Bank) -> Var {
        self.banks.push(bank);
        Var(self.banks.len() as u32 - 1)
    }

    pub fn bank(&self, var: Var) -> Bank {
        self.banks[var.index()]
    }

    pub fn bindings_of(&self, position: u32) -> &[Binding] {
        let range = &self.instructions[position as usize].bindings;
        &self.bindings[range.start as usize..range.end as usize]
    }

    pub fn vars_of(&self, binding: &Binding) -> &[Var] {
        &self.vars[binding.span()]
    }

    pub fn is_call(&self, position: u32) -> bool {
        let inst = self.instructions.get(position as usize).and_then(|it| it.inst.as_ref());
        inst.is_some_and(|inst| inst.op.info().flow == Flow::Call)
    }

    /// The variables that an instruction reads, or else those that it writes.
    pub fn touched(&self, position: u32, read: bool) -> impl Iterator<Item = Var> {
        let bindings = self.bindings_of(position).iter();
        bindings
            .filter(move |binding| binding.usage.reads() == read)
            .flat_map(|binding| self.vars_of(binding).iter().copied())
    }
}
