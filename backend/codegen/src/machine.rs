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

use gfxc_mc::{Inst, Operand};
use gfxc_targets::isa::{Flow, MAX_OPERANDS, Op};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(pub u32);

impl Var {
    #[inline]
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
    #[inline]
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
    pub bank: Bank,
    pub usage: Use,
    pub constraint: Constraint,
    pub reach: Reach,
    /// The position among the instruction's operands, unless the registers go unnamed.
    pub operand: Option<u8>,
}

impl Binding {
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.count)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It only binds variables: those that arrive in registers, or the two ends of a copy.
    Bind,
    Run(Op, Details),
    /// It stands for this piece of the graph's inline assembly.
    Assembly(u32),
}

/// All of an instruction but its operation and its bound operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Details {
    /// The operands whose bits are in `given`, from `first` on in [`Function::operands`].
    Operands { first: u32, given: u8 },
    /// An index into [`Function::insts`].
    Whole(u32),
}

/// A stretch of a list that holds first what an instruction reads and then what it writes.
#[derive(Clone, Copy, Debug, Default)]
struct Sides {
    start: u32,
    middle: u32,
    end: u32,
}

impl Sides {
    #[inline]
    fn read(self) -> Range<usize> {
        self.start as usize..self.middle as usize
    }

    #[inline]
    fn written(self) -> Range<usize> {
        self.middle as usize..self.end as usize
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub action: Action,
    bindings: Sides,
    vars: Sides,
    /// Must stay even if nothing reads the variables that it writes.
    pub essential: bool,
    /// Some operand has to be in a given register, or in that of another.
    pub is_constrained: bool,
    /// It binds a few single registers, which can be any, and at most one is a result.
    pub is_simple: bool,
}

impl Instruction {
    pub const NOTHING: Instruction = {
        let none = Sides { start: 0, middle: 0, end: 0 };
        let (action, essential, is_constrained, is_simple) = (Action::Bind, false, false, true);
        Instruction { action, bindings: none, vars: none, essential, is_constrained, is_simple }
    };

    #[inline]
    pub fn op(&self) -> Option<Op> {
        if let Action::Run(op, _) = self.action { Some(op) } else { None }
    }

    /// Where in [`Function::vars`] those that it reads are.
    #[inline]
    pub fn read_places(&self) -> Range<usize> {
        self.vars.read()
    }

    #[inline]
    pub fn written_places(&self) -> Range<usize> {
        self.vars.written()
    }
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
    #[inline]
    pub fn successors(&self, bank: Bank) -> SmallVec<[u32; 2]> {
        match bank {
            Bank::Scalar => self.exit.successors(),
            Bank::Vector => SmallVec::from_slice(&self.lane_successors),
        }
    }
}

/// Blocks are in layout order, and only the edge that closes a loop goes backward.
#[derive(Debug, Default)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    pub insts: Vec<Inst>,
    operands: Vec<Operand>,
    pub bindings: Vec<Binding>,
    pub vars: Vec<Var>,
    /// By variable.
    pub banks: Vec<Bank>,
}

impl Function {
    pub fn reserve(&mut self, instructions: usize) {
        self.instructions.reserve(instructions);
        self.insts.reserve(instructions / 8);
        self.operands.reserve(instructions);
        self.bindings.reserve(3 * instructions);
        self.vars.reserve(4 * instructions);
        self.banks.reserve(instructions);
    }

    #[inline]
    pub fn new_var(&mut self, bank: Bank) -> Var {
        self.banks.push(bank);
        Var(self.banks.len() as u32 - 1)
    }

    #[inline]
    pub fn bank(&self, var: Var) -> Bank {
        self.banks[var.index()]
    }

    /// Keeps just the operands that say something, which takes far less room than an [`Inst`].
    #[inline]
    pub fn keep_operands(&mut self, operands: &[Operand]) -> Details {
        let (first, mut given) = (self.operands.len() as u32, 0);
        for (position, operand) in operands.iter().enumerate() {
            if !operand.is_off() || operand.neg || operand.abs {
                self.operands.push(*operand);
                given |= 1 << position;
            }
        }
        Details::Operands { first, given }
    }

    /// Fills in `inst`, which is blank.
    #[inline]
    pub fn restore(&self, details: Details, inst: &mut Inst) {
        match details {
            Details::Whole(index) => *inst = self.insts[index as usize],
            Details::Operands { mut first, mut given } => {
                while given != 0 {
                    inst.operands_mut()[given.trailing_zeros() as usize] =
                        self.operands[first as usize];
                    (first, given) = (first + 1, given & (given - 1));
                }
            }
        }
    }

    /// Adds an instruction with the bindings from `first` on, of which the sources come first.
    pub fn push(&mut self, action: Action, first: usize, essential: bool) {
        let own = &self.bindings[first..];
        let (mut sources, mut is_constrained, mut is_simple) =
            (0, false, own.len() <= MAX_OPERANDS);
        for binding in own {
            sources += usize::from(binding.usage.reads());
            is_constrained |= binding.usage == Use::Consume
                || matches!(binding.constraint, Constraint::Vcc | Constraint::Register(_));
            is_simple &= binding.count == 1 && binding.constraint != Constraint::EvenRegister;
        }
        is_simple &= !is_constrained && own.len() <= sources + 1;
        debug_assert!(own[sources..].iter().all(|binding| !binding.usage.reads()));
        let end = self.vars.len() as u32;
        let var_at = |index: usize| own.get(index).map_or(end, |binding| binding.first);
        let vars = Sides { start: var_at(0), middle: var_at(sources), end };
        let [start, middle, end] = [0, sources, own.len()].map(|index| (first + index) as u32);
        let bindings = Sides { start, middle, end };
        self.instructions.push(Instruction {
            action,
            bindings,
            vars,
            essential,
            is_constrained,
            is_simple,
        });
    }

    #[inline]
    pub fn bindings_of(&self, position: u32) -> &[Binding] {
        let Sides { start, end, .. } = self.instructions[position as usize].bindings;
        &self.bindings[start as usize..end as usize]
    }

    #[inline]
    pub fn sources(&self, instruction: &Instruction) -> &[Binding] {
        &self.bindings[instruction.bindings.read()]
    }

    #[inline]
    pub fn results(&self, instruction: &Instruction) -> &[Binding] {
        &self.bindings[instruction.bindings.written()]
    }

    #[inline]
    pub fn vars_of(&self, binding: &Binding) -> &[Var] {
        &self.vars[binding.span()]
    }

    #[inline]
    pub fn reads(&self, instruction: &Instruction) -> &[Var] {
        &self.vars[instruction.read_places()]
    }

    #[inline]
    pub fn writes(&self, instruction: &Instruction) -> &[Var] {
        &self.vars[instruction.written_places()]
    }

    /// The instructions of a block, with their positions.
    #[inline]
    pub fn body(&self, block: &Block) -> impl DoubleEndedIterator<Item = (u32, &Instruction)> {
        let Range { start, end } = block.instructions;
        (start..end).zip(&self.instructions[start as usize..end as usize])
    }

    pub fn is_call(&self, position: u32) -> bool {
        let op = self.instructions.get(position as usize).and_then(Instruction::op);
        op.is_some_and(|op| op.info().flow == Flow::Call)
    }
}
