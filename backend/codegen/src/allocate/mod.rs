//! Register allocation, in one pass over the blocks in layout order.
//!
//! Each instruction's operands are gathered into aligned runs of registers and its results are
//! given free ones (`operands`), guided by where they will be wanted (`hints`). Any variable can be
//! moved alone, so the file never jams; when it is full, the value that is read last is spilled
//! (`transfers`). A block starts with its variables where its first predecessor left them, and the
//! other edges into it shuffle to match (`edges`). Variables that would only be in the way of a
//! crowded block are kept in their spill slots between blocks (`crowding`).

mod audit;
mod crowding;
mod edges;
mod hints;
mod liveness;
mod operands;
mod registers;
mod transfers;

use gfxc_mc::{Inst, Reg};
use gfxc_targets::Target;

use self::audit::Audit;
use self::hints::Hints;
pub use self::liveness::Liveness;
pub use self::operands::fixed_register;
use self::registers::BankState;
pub use self::registers::{PAGE, RegisterSet, number_of, physical};
use self::transfers::Slots;
pub use self::transfers::SpillAreas;
use crate::machine::{Bank, Exit, Function, Reach, Var};

/// The registers that an allocation may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Room {
    /// By bank: those that may be handed out.
    pub general: [RegisterSet; 2],
    /// By bank: those that keep their values over a call.
    pub preserved: [RegisterSet; 2],
    /// By [`Reach`].
    pub reaches: [RegisterSet; Reach::COUNT],
    pub areas: SpillAreas,
}

/// A block whose instructions name real registers.
pub struct Block {
    pub insts: Vec<Inst>,
    pub assembly: Vec<PlacedAssembly>,
    pub exit: Exit,
}

/// Inline assembly, with the registers that its operands were given.
pub struct PlacedAssembly {
    /// How many of the block's instructions come before it.
    pub position: usize,
    pub index: u32,
    /// Each with its number among the operands.
    pub registers: Vec<(u8, Reg)>,
}

pub struct Allocation {
    /// The function's blocks, then those that were added on edges.
    pub blocks: Vec<Block>,
    /// By bank.
    pub used: [RegisterSet; 2],
    /// By bank: how many spill slots are needed.
    pub slots: [u32; 2],
}

/// One instruction needs more registers at once than the function may use.
#[derive(Debug)]
pub struct OutOfRegisters;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Location {
    Register(u16),
    /// In the variable's spill slot.
    Slot,
}

#[derive(Clone, Copy)]
struct VarState {
    /// The one that stands for all the variables that are joined to it by copies.
    web: Var,
    /// Where it is, if that register's occupant agrees; otherwise where it would like to be.
    register: Option<u16>,
    /// If it stands for a web of copies: where one of them was last put.
    web_register: Option<u16>,
    /// Whether its slot holds its current value.
    saved: bool,
    next_read: u32,
}

struct Allocator<'a> {
    target: &'a Target,
    function: &'a Function,
    liveness: &'a Liveness,
    room: &'a Room,
    hints: &'a Hints,
    banks: [BankState; 2],
    vars: Vec<VarState>,
    slots: Slots,
    /// Beside `liveness.live_in`: where each variable is when its block starts.
    entries: Vec<Location>,
    /// By block and bank: whether its entries are decided.
    entered: Vec<[bool; 2]>,
    position: u32,
    /// Kept between instructions for its memory.
    firsts: Vec<usize>,
    output: Vec<Inst>,
    assembly: Vec<PlacedAssembly>,
    audit: Audit,
}

pub fn allocate(
    target: &Target,
    function: &Function,
    liveness: &Liveness,
    room: &Room,
) -> Result<Allocation, OutOfRegisters> {
    let hints = &Hints::of(function, liveness);
    let unplaced =
        |&web| VarState { web, register: None, web_register: None, saved: false, next_read: 0 };
    let mut allocator = Allocator {
        target,
        function,
        liveness,
        room,
        hints,
        banks: room.general.map(BankState::new),
        vars: hints.webs.iter().map(unplaced).collect(),
        slots: Slots::default(),
        entries: vec![Location::Slot; liveness.live_in.total()],
        entered: vec![[false; 2]; function.blocks.len()],
        position: 0,
        firsts: Vec::new(),
        output: Vec::new(),
        assembly: Vec::new(),
        audit: Audit::default(),
    };
    let mut blocks = Vec::with_capacity(function.blocks.len());
    let mut edge_blocks = Vec::new();
    for index in 0..function.blocks.len() as u32 {
        blocks.push(allocator.block(index, &mut edge_blocks)?);
    }
    blocks.append(&mut edge_blocks);
    let used = [0, 1].map(|bank| allocator.banks[bank].ever_used);
    Ok(Allocation { blocks, used, slots: allocator.slots.counts })
}

impl Allocator<'_> {
    fn block(&mut self, index: u32, edge_blocks: &mut Vec<Block>) -> Result<Block, OutOfRegisters> {
        let block = &self.function.blocks[index as usize];
        // With room for the copies, branches, waits and hints that are still to come.
        self.output.reserve_exact(block.instructions.len() + block.instructions.len() / 4 + 2);
        self.position = block.instructions.start;
        self.start_block(index);
        (block.instructions.start..block.steering).try_for_each(|at| self.instruction(at))?;
        if let [successor] = block.lane_successors[..]
            && block.exit == Exit::Jump(successor)
        {
            self.prepare_for_loop(index, successor)?;
        }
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
                        let (insts, exit) = (self.output.split_off(end), Exit::Jump(*successor));
                        edge_blocks.push(Block { insts, assembly: Vec::new(), exit });
                        *successor = (self.function.blocks.len() + edge_blocks.len() - 1) as u32;
                    }
                }
            }
        }
        let insts = std::mem::take(&mut self.output);
        Ok(Block { insts, assembly: std::mem::take(&mut self.assembly), exit })
    }

    #[inline]
    fn state(&mut self, bank: Bank) -> &mut BankState {
        &mut self.banks[bank as usize]
    }

    /// The register that holds the variable now.
    #[inline]
    fn register_of(&self, var: Var) -> Option<usize> {
        self.register_in(self.function.bank(var), var)
    }

    #[inline]
    fn register_in(&self, bank: Bank, var: Var) -> Option<usize> {
        let register = usize::from(self.vars[var.index()].register?);
        (self.banks[bank as usize].occupant(register) == Some(var)).then_some(register)
    }

    #[inline]
    fn occupy(&mut self, bank: Bank, register: usize, var: Var) {
        self.state(bank).occupy(register, var);
        let known = &mut self.vars[var.index()];
        known.register = Some(register as u16);
        let web = known.web;
        self.vars[web.index()].web_register = Some(register as u16);
    }

    #[inline]
    fn vacate(&mut self, bank: Bank, var: Var) {
        if let Some(register) = self.register_in(bank, var) {
            self.state(bank).occupied.remove(register);
        }
    }

    fn tuple_alignment(&self, bank: Bank, count: usize) -> usize {
        match bank {
            Bank::Scalar => self.target.sgpr_alignment(count as u32) as usize,
            Bank::Vector => self.target.vgpr_alignment(count as u32) as usize,
        }
    }

    /// The general registers that an operand can name.
    #[inline]
    fn within(&self, bank: Bank, reach: Reach) -> &RegisterSet {
        match bank {
            Bank::Scalar => &self.room.general[bank as usize],
            Bank::Vector => &self.room.reaches[reach as usize],
        }
    }

    fn physical(&self, bank: Bank, first: usize, count: usize) -> Reg {
        physical(self.target, bank, first, count)
    }
}
