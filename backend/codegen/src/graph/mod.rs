//! A function as a graph of scalar operations, in the blocks of its IR.
//!
//! Vectors and aggregates are gone. A value is a lane mask or a few dwords, and has no other type:
//! each operation knows how it reads its operands. Phis are block parameters.

mod builder;
mod fold;
mod known;
mod layout;
mod opaque;
mod prune;
mod reuse;

use std::ops::{Index, Range};

use gfxc_ir::Block;
use gfxc_mc::Inst;
use gfxc_targets::EntryValue;
use gfxc_targets::isa::Op;
use gfxc_targets::select::{IrOp, MAX_IR_OPERANDS, MemoryPath, ValueType};

pub use self::builder::Builder;
pub use self::layout::{Layout, Slot};
pub use self::opaque::{Assembly, AssemblyOperand, Call, Opaque, Placement};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u32);

impl Id {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Mask,
    Dwords(u8),
}

impl Size {
    pub const NOTHING: Size = Size::Dwords(0);
    pub const DWORD: Size = Size::Dwords(1);
    pub const QWORD: Size = Size::Dwords(2);

    #[inline]
    pub fn of(ty: ValueType) -> Size {
        match ty {
            ValueType::Void | ValueType::T => Size::NOTHING,
            ValueType::I1 => Size::Mask,
            ValueType::I32 | ValueType::F16 | ValueType::F32 => Size::DWORD,
            ValueType::I64 | ValueType::F64 => Size::QWORD,
        }
    }

    /// The bits that one lane has.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Size::Mask => 1,
            Size::Dwords(count) => 32 * u32::from(count),
        }
    }
}

/// A value that is there when the function starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Entry(EntryValue),
    /// This dword of a kernel's arguments.
    KernelArgument(u32),
    Vgpr(u8),
    Sgpr(u8),
    /// An SGPR that is never allocated, such as the stack pointer.
    Reserved(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// In no block.
    Constant(u64),
    /// In no block.
    Input(Input),
    Parameter,
    Operation(IrOp, ValueType),
    /// One dword of its operand.
    Extract(u8),
    /// Its operands, which are dwords, lowest first.
    Tuple,
    /// Its operand as each lane last saw it, for use after a loop that lanes leave one by one.
    Escape,
    /// The address of one of the object's symbols.
    Symbol {
        index: u32,
        is_external: bool,
    },
    /// An index into [`Graph::accesses`].
    Access(u32),
    /// An index into [`Graph::sequences`].
    Sequence(u32),
    /// An index into [`Graph::instructions`]. Its operands are the instruction's sources, then what
    /// its result holds beforehand, if that matters.
    Instruction(u32),
    Opaque(Opaque),
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    pub size: Size,
    /// Of its low 64 bits, those from this one up are zero.
    pub significant_bits: u8,
    /// See [`Graph::ones`].
    ones: u32,
    /// A guess, for choices that come before uniformity is known, at whether lanes disagree on it.
    pub varies: bool,
    /// The earliest block in which it could be computed.
    pub anchor: Block,
    operand_count: u8,
    first_operand: u32,
    pub block: Block,
    /// Its place in the source text.
    pub origin: u32,
}

/// One memory instruction. Its node's operands are the address (for a buffer: the resource, the
/// offset and the scalar offset), then the data.
#[derive(Clone, Debug)]
pub struct Access {
    pub path: MemoryPath,
    pub op: Op,
    /// The load to use if the address is in scalar registers.
    pub scalar_op: Option<Op>,
    /// Added to the address, which for flat and scratch memory is in the same object. An
    /// instruction that has two offsets takes them from the two halves.
    pub offset: u32,
    pub ordering: gfxc_sync::Lowering,
    /// It stays even if its result is unused.
    pub essential: bool,
    /// It is volatile or has a scope, so no other access moves past it.
    pub is_ordered: bool,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    /// The block's arguments are the results.
    Return,
    /// The block's arguments go to the target's parameters.
    Jump(Block),
    /// To the first if the condition, the block's one argument, is true. Neither has parameters.
    Branch([Block; 2]),
}

#[derive(Clone, Debug)]
pub struct Body {
    /// Consecutive nodes.
    pub parameters: Range<u32>,
    pub nodes: Vec<Id>,
    pub arguments: Vec<Id>,
    pub exit: Exit,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    operands: Vec<Id>,
    pub blocks: Vec<Body>,
    pub inputs: Vec<Id>,
    pub accesses: Vec<Access>,
    /// Instructions that name no register, such as those of a fence.
    pub sequences: Vec<Vec<Inst>>,
    /// Vector instructions that may read other lanes, with their modifiers and no operands yet.
    pub instructions: Vec<Inst>,
    pub calls: Vec<Call>,
    pub has_opaque_nodes: bool,
    pub assembly: Vec<Assembly>,
    /// By node, once the graph is pruned.
    pub is_live: Vec<bool>,
    /// By node, once the graph is pruned. Counts stop at the most that they can hold.
    pub use_counts: Vec<u8>,
}

impl Index<Id> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Index<Block> for Graph {
    type Output = Body;

    #[inline]
    fn index(&self, block: Block) -> &Body {
        &self.blocks[block.index()]
    }
}

impl Graph {
    #[inline]
    fn operand_span(&self, id: Id) -> Range<usize> {
        let first = self[id].first_operand as usize;
        first..first + usize::from(self[id].operand_count)
    }

    #[inline]
    pub fn operands(&self, id: Id) -> &[Id] {
        &self.operands[self.operand_span(id)]
    }

    pub fn operands_mut(&mut self, id: Id) -> &mut [Id] {
        let span = self.operand_span(id);
        &mut self.operands[span]
    }

    /// Adds a node that is in no block's list yet.
    #[inline]
    pub fn add(
        &mut self,
        kind: Kind,
        size: Size,
        operands: &[Id],
        block: Block,
        origin: u32,
    ) -> Id {
        self.nodes.push(Node {
            kind,
            size,
            significant_bits: size.bits().min(64) as u8,
            ones: u32::MAX,
            varies: true,
            anchor: block,
            operand_count: operands.len() as u8,
            first_operand: self.operands.len() as u32,
            block,
            origin,
        });
        // So few are quicker to push than to copy.
        operands.iter().for_each(|&operand| self.operands.push(operand));
        Id(self.nodes.len() as u32 - 1)
    }

    /// Makes a node compute the same value in another way.
    pub fn replace(&mut self, id: Id, kind: Kind, operands: &[Id]) {
        let node = &mut self.nodes[id.index()];
        (node.kind, node.operand_count) = (kind, operands.len() as u8);
        node.first_operand = self.operands.len() as u32;
        self.operands.extend_from_slice(operands);
    }

    #[inline]
    pub fn is_used_once(&self, id: Id) -> bool {
        self.use_counts.get(id.index()) == Some(&1)
    }

    #[inline]
    pub fn constant(&self, id: Id) -> Option<u64> {
        if let Kind::Constant(bits) = self[id].kind { Some(bits) } else { None }
    }

    /// The operands of `id`, then padding, if it is the result of this operation.
    #[inline]
    pub fn operands_if(&self, id: Id, op: IrOp, ty: ValueType) -> Option<[Id; MAX_IR_OPERANDS]> {
        let matches = match op {
            IrOp::Pair => self[id].kind == Kind::Tuple && self[id].size == Size::QWORD,
            _ => matches!(self[id].kind, Kind::Operation(own, at) if (own, at) == (op, ty)),
        };
        matches.then(|| {
            let operands = self.operands(id);
            std::array::from_fn(|index| operands.get(index).copied().unwrap_or(id))
        })
    }

    /// The dword that a 16-bit value is a half of, and whether it is the high one.
    pub fn half_of(&self, value: Id) -> (Id, bool) {
        match (self[value].kind, self.operands(value)) {
            (Kind::Extract(0), &[whole]) if self[whole].size == Size::DWORD => (whole, false),
            (Kind::Operation(op, ValueType::I32), &[whole, other]) => {
                match (op, self.constant(other)) {
                    (IrOp::Lshr, Some(16)) => (whole, true),
                    (IrOp::And, Some(0xffff)) => (whole, false),
                    _ => (value, false),
                }
            }
            _ => (value, false),
        }
    }

    /// An address as a base and the signed constant that is added to it.
    pub fn split_offset(&self, address: Id) -> (Id, i64) {
        let wide = self[address].size == Size::QWORD;
        let sum = self.operands_if(
            address,
            IrOp::Add,
            if wide { ValueType::I64 } else { ValueType::I32 },
        );
        match sum.and_then(|[base, offset, ..]| Some((base, self.constant(offset)?))) {
            Some((base, offset)) if wide => (base, offset as i64),
            Some((base, offset)) => (base, (offset as i32).into()),
            None => (address, 0),
        }
    }

    /// Each parameter of `target` that is live, with the argument that `from` gives it.
    pub fn passed(&self, from: Block, target: Block) -> impl Iterator<Item = (Id, Id)> + Clone {
        let pairs =
            self[target].parameters.clone().map(Id).zip(self[from].arguments.iter().copied());
        pairs.filter(|(parameter, _)| self.is_live[parameter.index()])
    }
}
