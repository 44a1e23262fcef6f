//! Register allocation, in one pass over the blocks in layout order.
//!
//! Each instruction's operands are gathered into aligned runs of registers and its results are
//! given free ones (`operands`), guided by where they will be wanted (`hints`). Any variable can be
//! moved alone, so the file never jams; when it is full, the value that is read last is spilled
//! (`transfers`). A block starts with its variables where its first predecessor left them, and the
//! other edges into it shuffle to match (`edges`).

mod audit;
mod edges;
mod hints;
mod liveness;
mod operands;
mod registers;
mod transfers;

use gfxc_mc::Inst;
use gfxc_targets::Target;

use self::audit::Audit;
use self::hints::Hints;
pub use self::liveness::Liveness;
pub use self::registers::RegisterSet;
use self::registers::{BankState, VCC};
use self::transfers::Slots;
pub use self::transfers::SpillAreas;
use crate::machine::{Bank, Exit, Function, Var};

/// A block whose instructions name real registers.
pub struct Block {
    pub insts: Vec<Inst>,
    pub exit: Exit,
}

pub struct Allocation {
    /// The function's blocks, then those that were added on edges.
    pub blocks: Vec<Block>,
    /// By bank: one more than the highest register used.
    pub registers: [u32; 2],
    /// By bank: how many spill slots are needed.
    pub slots: [u32; 2],
}

/// One instruction needs more registers at once than the function may use.
#[derive(Debug)]
pub struct OutOfRegisters;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Location {
    Register(u8),
    /// In the variable's spill slot.
    Slot,
}

#[derive(Clone, Copy, Default)]
struct VarState {
    /// Where it is, if that register's occupant agrees; otherwise where it would like to be.
    register: Option<u8>,
    /// Whether its slot holds its current value.
    saved: bool,
    next_read: u32,
}

struct Allocator<'a> {
    target: &'a Target,
    function: &'a Function,
    liveness: &'a Liveness,
    areas: SpillAreas,
    hints: Hints,
    banks: [BankState; 2],
    vars: Vec<VarState>,
    slots: Slots,
    /// Beside `liveness.live_in`: where each variable is when its block starts.
    entries: Vec<Location>,
    /// By block and bank: whether its entries are decided.
    entered: Vec<[bool; 2]>,
    position: u32,
    output: Vec<Inst>,
    audit: Audit,
}

/// `general` gives the registers of each bank that may be used.
pub fn allocate(
    target: &Target,
    function: &Function,
    liveness: &Liveness,
    general: [RegisterSet; 2],
    areas: SpillAreas,
) -> Result<Allocation, OutOfRegisters> {
    let mut allocator = Allocator {
        target,
        function,
        liveness,
        areas,
        hints: Hints::of(function),
        banks: general.map(BankState::new),
        vars: vec![VarState::default(); function.banks.len()],
        slots: Slots::default(),
        entries: vec![Location::Slot; liveness.live_in.total()],
        entered: vec![[false; 2]; function.blocks.len()],
        position: 0,
        output: Vec::new(),
        audit: Audit::default(),
    };
    let mut blocks = Vec::with_capacity(function.blocks.len());
    let mut edge_blocks = Vec::new();
    for index in 0..function.blocks.len() as u32 {
        blocks.push(allocator.block(index, &mut edge_blocks)?);
    }
    blocks.append(&mut edge_blocks);

    let [scalar, vector] = allocator.banks.map(|bank| bank.ever_used);
    let count = |highest: Option<usize>| highest.map_or(0, |register| register as u32 + 1);
    Ok(Allocation {
        blocks,
        registers: [
            count(scalar.iter().take_while(|&register| register < VCC).last()),
            count(vector.iter().last()),
        ],
        slots: allocator.slots.counts,
    })
}

impl Allocator<'_> {
    fn block(&mut self, index: u32, edge_blocks: &mut Vec<Block>) -> Result<Block, OutOfRegisters> {
        let block = &self.function.blocks[index as usize];
        self.output.reserve(block.instructions.len() + 2);
        self.position = block.instructions.start;
        self.start_block(index);
        (block.instructions.start..block.steering).try_for_each(|at| self.instruction(at))?;
        for &successor in &block.lane_successors {
            self.cross_edge(successor, Bank::Vector);
        }
        (block.steering..block.instructions.end).try_for_each(|at| self.instruction(at))?;

        let mut exit = block.exit;
        match &mut exit {
            Exit::Leave => {}
            Exit::Jump(successor) => self.cross_edge(*successor, Bank::Scalar),
            Exit::Branch { taken, otherwise, .. } => {
                for successor in [taken, otherwise] {
                    let end = self.output.len();
                    self.cross_edge(*successor, Bank::Scalar);
                    if self.output.len() > end {
                        let insts = self.output.split_off(end);
                        edge_blocks.push(Block { insts, exit: Exit::Jump(*successor) });
                        *successor = (self.function.blocks.len() + edge_blocks.len() - 1) as u32;
                    }
                }
            }
        }
        Ok(Block { insts: std::mem::take(&mut self.output), exit })
    }

    fn state(&mut self, bank: Bank) -> &mut BankState {
        &mut self.banks[bank as usize]
    }

    /// The register that holds the variable now.
    fn register_of(&self, var: Var) -> Option<usize> {
        let register = usize::from(self.vars[var.index()].register?);
        let state = &self.banks[self.function.bank(var) as usize];
        (state.occupant(register) == Some(var)).then_some(register)
    }

    fn occupy(&mut self, register: usize, var: Var) {
        self.state(self.function.bank(var)).occupy(register, var);
        self.vars[var.index()].register = Some(register as u8);
    }

    fn vacate(&mut self, var: Var) {
        if let Some(register) = self.register_of(var) {
            self.state(self.function.bank(var)).occupied.remove(register);
        }
    }

    fn tuple_alignment(&self, bank: Bank, count: usize) -> usize {
        match bank {
            Bank::Scalar => self.target.sgpr_alignment(count as u32) as usize,
            Bank::Vector => self.target.vgpr_alignment(count as u32) as usize,
        }
    }
}
