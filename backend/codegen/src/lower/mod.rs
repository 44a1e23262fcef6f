//! Lowers one function's IR to the graph of scalar operations.
//!
//! An IR value becomes a list of members: one node for each scalar in it. An integer of up to 32
//! bits, 64 or 128, is held in one, two or four dwords whose remaining bits are unspecified.

mod address;
mod assembly;
mod atomics;
mod bits;
mod buffer_pointers;
mod buffers;
mod calls;
mod casts;
mod convention;
mod floats;
mod images;
mod indices;
mod inputs;
mod integer_intrinsics;
mod integers;
mod invoke;
mod lanes;
mod memory;
mod memory_calls;
mod ranges;
mod reductions;
mod registers;
mod signature;
mod stack;
mod transfers;
mod values;
mod vectors;
mod waterfall;
mod wide;
mod wide_integers;

use gfxc_ir::{Block, Const, Error, Function, InstId, Module, Op, Result, Type};
use gfxc_mc::object::Argument;
use gfxc_targets::select::{IrOp, ValueType};
use rustc_hash::FxHashMap;

pub use self::atomics::{atomic_support, has_atomic};
use self::registers::Sharing;
use self::values::{Members, Stored};
use self::waterfall::Waterfalls;
use crate::call_graph::{Usage, Usages};
use crate::function::Surroundings;
use crate::graph::{Builder, Exit, Graph, Id, Size};
use crate::lds::LdsLayout;
use crate::limits;
use crate::properties::Properties;
use crate::symbols::SymbolTable;

pub struct Lowered {
    pub graph: Graph,
    /// A kernel's explicit arguments.
    pub arguments: Vec<Argument>,
    /// How many of their first dwords it asks to have in registers when it starts.
    pub inreg_dwords: u32,
    pub reads_hidden_arguments: bool,
    /// For each work-item's `alloca`s.
    pub scratch_bytes: u32,
    /// The most that one call passes on the stack.
    pub outgoing_bytes: u32,
    /// What the functions that it calls need, if it calls any.
    pub callees: Option<Usage>,
    pub uses_stack_pointer: bool,
    pub grows_stack: bool,
}

struct Lowerer<'a> {
    module: &'a Module,
    function: &'a Function,
    properties: &'a Properties,
    symbols: &'a SymbolTable,
    lds: &'a LdsLayout,
    usages: &'a Usages,
    build: Builder,
    /// By instruction: where its members are in `members`.
    values: Vec<Stored>,
    members: Vec<Id>,
    /// Constants that were lowered lately, each at its index modulo the length.
    recent_constants: [Option<(Const, Stored)>; 128],
    /// By instruction.
    use_counts: Vec<u32>,
    /// By instruction, or empty: whether it points to memory that nothing writes.
    is_read_only: Vec<bool>,
    /// By phi and predecessor.
    incoming: FxHashMap<(InstId, Block), gfxc_ir::Value>,
    /// By the name in a call.
    intrinsics: &'a [Option<gfxc_targets::select::Intrinsic>],
    arguments: Vec<Argument>,
    reads_hidden_arguments: bool,
    scratch_bytes: u32,
    outgoing_bytes: u32,
    callees: Option<Usage>,
    uses_stack_pointer: bool,
    grows_stack: bool,
    /// Where a result that is too large for registers goes.
    result_memory: Option<Id>,
    waterfalls: Waterfalls,
}

pub fn lower(
    function: &Function,
    properties: &Properties,
    surroundings: Surroundings,
) -> Result<Lowered> {
    let Surroundings { module, symbols, lds, usages, .. } = surroundings;
    let mut lowerer = Lowerer {
        module,
        function,
        properties,
        symbols,
        lds,
        usages,
        build: Builder::new(properties.target, properties.modes, 2 * function.insts.len()),
        values: vec![Stored::default(); function.insts.len()],
        members: Vec::with_capacity(2 * function.insts.len()),
        recent_constants: [None; _],
        use_counts: vec![0; function.insts.len()],
        is_read_only: ranges::read_only_pointers(function),
        incoming: FxHashMap::default(),
        intrinsics: surroundings.intrinsics,
        arguments: Vec::new(),
        reads_hidden_arguments: false,
        scratch_bytes: 0,
        outgoing_bytes: 0,
        callees: None,
        uses_stack_pointer: false,
        grows_stack: false,
        result_memory: None,
        waterfalls: Waterfalls::default(),
    };
    lowerer.index_uses();
    function.block_ids().try_for_each(|block| lowerer.block(block))?;
    lowerer.check_regions_are_closed()?;
    Ok(Lowered {
        graph: lowerer.build.graph,
        inreg_dwords: signature::inreg_dwords(function, &lowerer.arguments),
        arguments: lowerer.arguments,
        reads_hidden_arguments: lowerer.reads_hidden_arguments,
        scratch_bytes: lowerer.scratch_bytes,
        outgoing_bytes: lowerer.outgoing_bytes,
        callees: lowerer.callees,
        uses_stack_pointer: lowerer.uses_stack_pointer,
        grows_stack: lowerer.grows_stack,
    })
}

impl Lowerer<'_> {
    fn error(&self, message: impl Into<Box<str>>) -> Error {
        Error::new(self.build.origin, message)
    }

    fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.error(format!("{what} is not supported"))
    }

    fn unsupported_on(&self, what: &str, ty: Type) -> Error {
        self.unsupported(format_args!("`{what}` on `{}`", self.module.types.display(ty)))
    }

    fn op<const N: usize>(&mut self, op: IrOp, ty: ValueType, operands: [Id; N]) -> Id {
        self.build.operation(op, ty, &operands)
    }

    /// An operation whose second operand is a constant.
    fn op_with(&mut self, op: IrOp, ty: ValueType, value: Id, bits: u64) -> Id {
        // Offsets and shifts of zero are too common to be left to the described rewrites.
        if bits == 0 && matches!(op, IrOp::Add | IrOp::Shl | IrOp::Lshr | IrOp::Xor) {
            return value;
        }
        let constant = self.build.constant(Size::of(op.info().operands()[1].at(ty)), bits);
        self.op(op, ty, [value, constant])
    }

    fn index_uses(&mut self) {
        let function = self.function;
        for &id in function.blocks.iter().flatten() {
            for used in function.operands(id).iter().filter_map(|operand| operand.as_inst()) {
                self.use_counts[used.index()] += 1;
            }
            if matches!(function[id].op, Op::Phi) {
                self.incoming
                    .extend(function.incoming(id).map(|(value, from)| ((id, from), value)));
            }
        }
    }

    fn block(&mut self, block: Block) -> Result<()> {
        let function = self.function;
        let phis = function.phis(block);
        let mut sizes = Vec::new();
        for &phi in phis {
            self.build.origin = function[phi].offset;
            self.register_sizes(function[phi].ty, Sharing::HalvesAndBytes, &mut sizes)?;
        }
        let (parent, work) = (function.shape.parent[block.index()], function[block].len() - 1);
        let mut parameters = self.build.start_block(parent, &sizes, 3 * work).into_iter();
        for &phi in phis {
            let members =
                self.out_of_registers(function[phi].ty, Sharing::HalvesAndBytes, &mut parameters)?;
            self.define(phi, &members);
            if let [parameter] = members[..] {
                self.note_counter(block, phi, parameter);
            }
        }
        if block == Block::ENTRY {
            self.build.origin = function.offset;
            self.receive_parameters()?;
            self.note_alignments();
        }
        for &id in &function[block][phis.len()..] {
            self.build.origin = function[id].offset;
            match function[id].op {
                Op::InsertElement => self.insert_element(id)?,
                _ => {
                    let members = self.instruction(block, id)?;
                    self.define(id, &members);
                }
            }
            if self.build.graph.nodes.len().max(self.members.len()) > limits::OPERATIONS {
                return Err(self
                    .error(format!("the function needs over {} operations", limits::OPERATIONS)));
            }
            if self.build.ran_away {
                return Err(self.error("the described rewrites of this operation never finish"));
            }
        }
        Ok(())
    }

    fn instruction(&mut self, block: Block, id: InstId) -> Result<Members> {
        let inst = &self.function[id];
        let operands = self.function.operands(id);
        let nothing = |done: Result<()>| done.map(|()| Members::new());
        match inst.op {
            Op::GetElementPtr(_) | Op::Cast(_) | Op::ICmp(_)
                if self.involves_buffer_pointer(inst, operands) =>
            {
                self.buffer_pointer_operation(inst, operands)
            }
            Op::Binary(op) if op.is_float() => self.float_binary(op, inst, operands),
            Op::Binary(op) => self.integer_binary(op, inst.ty, operands),
            Op::FNeg => self.float_operation(IrOp::Fneg, inst.ty, operands),
            Op::Freeze => self.value(operands[0]),
            Op::Cast(op) => self.cast(op, operands[0], inst.ty),
            Op::ICmp(predicate) => self.integer_comparison(predicate, operands),
            Op::FCmp(predicate) => self.float_comparison(predicate, operands),
            Op::Select => self.select(operands),
            Op::ExtractElement => self.extract_element(operands),
            Op::ShuffleVector => self.shuffle(inst.ty, operands),
            Op::ExtractValue => self.extract_value(operands),
            Op::InsertValue => self.insert_value(operands),
            Op::GetElementPtr(source) => self.element_address(source, inst.ty, operands),
            Op::Alloca { ty, align } => self.allocate(ty, align),
            Op::DynamicAlloca { align } => self.allocate_dynamically(operands[0], align),
            Op::Load(access) => self.load(inst, access, operands[0]),
            Op::Store(access) => nothing(self.store(inst, access, operands)),
            Op::AtomicRmw(op, access) => self.read_modify_write(id, op, access),
            Op::CmpXchg(on_failure, access) => self.compare_exchange(id, on_failure, access),
            Op::Fence { ordering, scope } => nothing(self.fence(inst, ordering, scope)),
            Op::Call { callee, attributes } => self.call(id, callee, attributes),
            Op::Jump => nothing(self.jump(block, operands[0].block())),
            Op::Branch => nothing(self.branch(operands)),
            Op::Return => nothing(self.give_results(operands.first().copied())),
            Op::Param | Op::Phi | Op::InsertElement | Op::Switch | Op::Unreachable => {
                Err(self.unsupported(inst.op.keyword()))
            }
        }
    }

    fn jump(&mut self, from: Block, target: Block) -> Result<()> {
        let mut arguments = Vec::with_capacity(4 * self.function.phis(target).len());
        for &phi in self.function.phis(target) {
            let members = self.value(self.incoming[&(phi, from)])?;
            self.put_in_registers(
                self.function[phi].ty,
                Sharing::HalvesAndBytes,
                &members,
                &mut arguments,
            )?;
        }
        self.build.end_block(Exit::Jump(target), arguments);
        Ok(())
    }

    fn branch(&mut self, operands: &[gfxc_ir::Value]) -> Result<()> {
        let mut condition = self.scalar(operands[0])?;
        let mut targets = [operands[1].block(), operands[2].block()];
        let graph = &self.build.graph;
        if let Some([inner, other, ..]) = graph.operands_if(condition, IrOp::Xor, ValueType::I1)
            && graph.constant(other) == Some(1)
        {
            condition = inner;
            targets.reverse();
        }
        self.build.end_block(Exit::Branch(targets), vec![condition]);
        Ok(())
    }
}
