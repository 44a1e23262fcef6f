//! Makes nodes: folds constants, applies the described rewrites, and reuses equal nodes.

use gfxc_ir::Block;
use gfxc_mc::Inst;
use gfxc_mc::object::FloatModes;
use gfxc_targets::select::{self, Effect, IrOp, MAX_IR_OPERANDS, Rewriter, ValueType, Variation};
use gfxc_targets::{EntryValue, Target};
use smallvec::SmallVec;

use super::reuse::Reusable;
use super::{Access, Body, Exit, Graph, Id, Input, Kind, Opaque, Size, fold};
use crate::limits;

pub struct Builder {
    pub graph: Graph,
    /// The place in the source text that new nodes get.
    pub origin: u32,
    /// Rewrites went deeper than [`limits::REWRITE_DEPTH`].
    pub ran_away: bool,
    target: Target,
    modes: FloatModes,
    reusable: Reusable,
    /// By value: the smallest dwords, which are most of the constants.
    small_numbers: [Option<Id>; 65],
    /// The current block and those that dominate it.
    dominators: Vec<Block>,
    dominates: Vec<bool>,
    depth: u32,
    /// The latest opaque node, at which the active lanes may have changed.
    last_opaque: Id,
}

impl Builder {
    pub fn new(target: Target, modes: FloatModes, expected_nodes: usize) -> Builder {
        let mut graph = Graph::default();
        graph.nodes.reserve(expected_nodes);
        graph.operands.reserve(2 * expected_nodes);
        Builder {
            graph,
            origin: 0,
            ran_away: false,
            target,
            modes,
            reusable: Reusable::new(expected_nodes),
            small_numbers: [None; _],
            dominators: Vec::new(),
            dominates: Vec::new(),
            depth: 0,
            last_opaque: Id(0),
        }
    }

    /// Starts the next block. Blocks come in preorder of the tree that `parent` describes.
    pub fn start_block(
        &mut self,
        parent: Block,
        parameters: &[Size],
        expected_nodes: usize,
    ) -> Vec<Id> {
        while let Some(left) = self.dominators.pop_if(|block| *block != parent) {
            self.dominates[left.index()] = false;
        }
        let block = Block::new(self.graph.blocks.len());
        self.dominators.push(block);
        self.dominates.push(true);
        let first = self.graph.nodes.len() as u32;
        let add = |&size| self.graph.add(Kind::Parameter, size, &[], block, self.origin);
        let ids: Vec<Id> = parameters.iter().map(add).collect();
        // Lanes are guessed to agree on a parameter if they do on the argument just given for it.
        if let Some(Body { exit: Exit::Jump(target), arguments, .. }) = self.graph.blocks.last()
            && *target == block
        {
            for (parameter, argument) in ids.iter().zip(arguments) {
                self.graph.nodes[parameter.index()].varies =
                    self.graph.nodes[argument.index()].varies;
            }
        }
        let parameters = first..first + ids.len() as u32;
        self.graph.blocks.push(Body {
            parameters,
            nodes: Vec::with_capacity(expected_nodes),
            arguments: Vec::new(),
            exit: Exit::Return,
        });
        ids
    }

    pub fn end_block(&mut self, exit: Exit, arguments: Vec<Id>) {
        let block = self.block();
        let body = &mut self.graph.blocks[block.index()];
        (body.exit, body.arguments) = (exit, arguments);
    }

    fn block(&self) -> Block {
        Block::new(self.graph.blocks.len() - 1)
    }

    #[inline(always)]
    fn append(&mut self, kind: Kind, size: Size, operands: &[Id]) -> Id {
        let floats = matches!(kind, Kind::Constant(_) | Kind::Input(_));
        let block = if floats { Block::ENTRY } else { self.block() };
        let id = self.graph.add(kind, size, operands, block, self.origin);
        self.guess_origins(id, operands);
        match kind {
            Kind::Constant(_) => {}
            Kind::Input(_) => self.graph.inputs.push(id),
            _ => self.graph.blocks[block.index()].nodes.push(id),
        }
        id
    }

    /// Sets a new node's `varies` and `anchor`.
    #[inline(always)]
    fn guess_origins(&mut self, id: Id, operands: &[Id]) {
        use EntryValue::{WorkitemIdX, WorkitemIdY, WorkitemIdZ};
        let (mut varies, mut anchor) = (false, Block::ENTRY);
        for &operand in operands {
            varies |= self.graph[operand].varies;
            anchor = anchor.max(self.graph[operand].anchor);
        }
        let node = &mut self.graph.nodes[id.index()];
        (node.varies, node.anchor) = match node.kind {
            Kind::Operation(op, _) => {
                let info = op.info();
                let varies = info.variation == Variation::ByLane
                    || (varies && info.variation != Variation::Uniform);
                (varies, if info.effect == Effect::Pure { anchor } else { node.block })
            }
            Kind::Input(Input::Vgpr(_) | Input::Entry(WorkitemIdX | WorkitemIdY | WorkitemIdZ)) => {
                (true, anchor)
            }
            Kind::Constant(_)
            | Kind::Input(_)
            | Kind::Extract(_)
            | Kind::Tuple
            | Kind::Symbol { .. } => (varies, anchor),
            Kind::Access(_) => (varies, node.block),
            _ => return,
        };
    }

    /// An equal node that can be used here, or else a new one.
    fn intern(&mut self, kind: Kind, size: Size, operands: &[Id], bits: u32) -> Id {
        let block = self.block();
        let reaches = |id: Id| match kind {
            Kind::Operation(op, _) if op.info().effect != Effect::Pure => {
                self.graph[id].block == block && id >= self.last_opaque
            }
            _ => self.dominates[self.graph[id].block.index()],
        };
        if let Some(id) = self.reusable.find_or_expect(&self.graph, kind, size, operands, reaches) {
            return id;
        }
        let id = self.append(kind, size, operands);
        self.graph.nodes[id.index()].significant_bits = bits.min(size.bits()).min(64) as u8;
        id
    }

    pub fn constant(&mut self, size: Size, bits: u64) -> Id {
        let bits = bits & u64::MAX >> (64 - size.bits());
        let small = (size == Size::DWORD).then_some(bits as usize);
        if let Some(&Some(id)) = small.and_then(|index| self.small_numbers.get(index)) {
            return id;
        }
        let id = self.intern(Kind::Constant(bits), size, &[], 64 - bits.leading_zeros());
        if let Some(known) = small.and_then(|index| self.small_numbers.get_mut(index)) {
            *known = Some(id);
        }
        id
    }

    pub fn dword(&mut self, bits: u32) -> Id {
        self.constant(Size::DWORD, bits.into())
    }

    pub fn input(&mut self, input: Input, size: Size, significant_bits: u32) -> Id {
        self.intern(Kind::Input(input), size, &[], significant_bits)
    }

    pub fn symbol(&mut self, index: u32, is_external: bool) -> Id {
        self.intern(Kind::Symbol { index, is_external }, Size::QWORD, &[], 64)
    }

    pub fn access(&mut self, access: Access, result_bytes: u32, operands: &[Id]) -> Id {
        self.graph.accesses.push(access);
        let kind = Kind::Access(self.graph.accesses.len() as u32 - 1);
        let id = self.append(kind, Size::Dwords(result_bytes.div_ceil(4) as u8), operands);
        self.graph.nodes[id.index()].significant_bits = (8 * result_bytes).min(64) as u8;
        id
    }

    pub fn instruction(&mut self, inst: Inst, result_dwords: u8, operands: &[Id]) -> Id {
        self.graph.instructions.push(inst);
        let kind = Kind::Instruction(self.graph.instructions.len() as u32 - 1);
        self.append(kind, Size::Dwords(result_dwords), operands)
    }

    pub fn sequence(&mut self, insts: Vec<Inst>) {
        self.graph.sequences.push(insts);
        self.append(Kind::Sequence(self.graph.sequences.len() as u32 - 1), Size::NOTHING, &[]);
    }

    pub fn opaque(&mut self, opaque: Opaque, result_dwords: u8, operands: &[Id]) -> Id {
        self.graph.has_opaque_nodes = true;
        self.last_opaque = self.append(Kind::Opaque(opaque), Size::Dwords(result_dwords), operands);
        self.last_opaque
    }

    /// Stops the nodes after `first` from being reused.
    pub fn forget_after(&mut self, first: Id) {
        for id in (first.0..self.graph.nodes.len() as u32).map(Id) {
            if !matches!(self.graph[id].kind, Kind::Constant(_) | Kind::Input(_)) {
                self.reusable.forget(&self.graph, id);
            }
        }
    }

    pub fn extract(&mut self, id: Id, index: u8) -> Id {
        let node = &self.graph[id];
        let bits = match index {
            0 | 1 => u32::from(node.significant_bits).saturating_sub(32 * u32::from(index)),
            _ => 32,
        };
        match node.kind {
            _ if node.size == Size::DWORD => id,
            Kind::Constant(value) => self.constant(Size::DWORD, value >> (32 * index)),
            Kind::Tuple => self.graph.operands(id)[usize::from(index)],
            _ if bits == 0 => self.dword(0),
            _ => {
                let dword = self.intern(Kind::Extract(index), Size::DWORD, &[id], bits);
                if index == 0 {
                    self.graph.restrict(dword, self.graph.ones(id));
                }
                dword
            }
        }
    }

    pub fn dwords(&mut self, id: Id) -> SmallVec<[Id; 4]> {
        match self.graph[id].size.bits() / 32 {
            1 => SmallVec::from_buf_and_len([id; 4], 1),
            count => (0..count).map(|index| self.extract(id, index as u8)).collect(),
        }
    }

    pub fn tuple(&mut self, dwords: &[Id]) -> Id {
        let size = Size::Dwords(dwords.len() as u8);
        let graph = &self.graph;
        let [low, high, ..] = *dwords else { return dwords[0] };
        if let (Size::QWORD, Some(low), Some(high)) =
            (size, graph.constant(low), graph.constant(high))
        {
            return self.constant(size, low | high << 32);
        }
        if let [whole] = *graph.operands(low)
            && graph[whole].size == size
            && (0..).zip(dwords).all(|(index, &dword)| {
                graph[dword].kind == Kind::Extract(index) && graph.operands(dword) == [whole]
            })
        {
            return whole;
        }
        let bits = match graph[high].significant_bits {
            0 => graph[low].significant_bits,
            high => 32 + high,
        };
        let id = self.intern(Kind::Tuple, size, dwords, bits.into());
        self.graph.restrict(id, self.graph.ones(low));
        id
    }

    /// `ty` is what `T` stands for, or `Void`.
    pub fn operation(&mut self, op: IrOp, ty: ValueType, operands: &[Id]) -> Id {
        match op {
            IrOp::Lo => return self.extract(operands[0], 0),
            IrOp::Hi => return self.extract(operands[0], 1),
            IrOp::Pair => return self.tuple(operands),
            _ => {}
        }
        let info = op.info();
        let mut own = [Id(0); MAX_IR_OPERANDS];
        for (index, (own, &operand)) in own.iter_mut().zip(operands).enumerate() {
            *own = match info.reads_first_lane(index) {
                true => self.operation(IrOp::FirstLane, ValueType::I32, &[operand]),
                false => operand,
            };
        }
        let operands = &mut own[..operands.len()];
        if info.commutes && self.graph.constant(operands[0]).is_some() {
            operands.swap(0, 1);
        }
        let size = Size::of(info.result.at(ty));
        if let Some(bits) = fold::evaluate(&self.graph, op, ty, operands) {
            return self.constant(size, bits);
        }
        let ones = self.graph.ones_of_result(op, operands);
        if ones == 0 && size == Size::DWORD {
            return self.dword(0);
        }
        let id = match self.rewrite(op, ty, operands) {
            Some(replacement) => replacement,
            None if info.effect == Effect::Ordered => {
                self.append(Kind::Operation(op, ty), size, operands)
            }
            None => {
                let bits = fold::significant_bits(&self.graph, op, operands);
                self.intern(Kind::Operation(op, ty), size, operands, bits)
            }
        };
        if ones != u32::MAX {
            self.graph.restrict(id, ones);
        }
        id
    }

    fn rewrite(&mut self, op: IrOp, ty: ValueType, operands: &[Id]) -> Option<Id> {
        self.ran_away |= self.depth == limits::REWRITE_DEPTH;
        if self.ran_away {
            return None;
        }
        self.depth += 1;
        let replacement = select::rewrite(self, op, ty, operands);
        self.depth -= 1;
        replacement
    }
}

impl select::Graph for Builder {
    type Value = Id;

    fn target(&self) -> &Target {
        &self.target
    }

    fn operands(&self, id: Id, op: IrOp, ty: ValueType) -> Option<[Id; MAX_IR_OPERANDS]> {
        self.graph.operands_if(id, op, ty)
    }

    fn constant(&self, id: Id) -> Option<u64> {
        self.graph.constant(id)
    }

    fn significant_bits(&self, id: Id) -> u32 {
        self.graph[id].significant_bits.into()
    }

    fn ones(&self, id: Id) -> u32 {
        self.graph.ones(id)
    }

    fn is_scalar(&self, _: Id) -> bool {
        false
    }

    fn f32_denormals(&self) -> u8 {
        self.modes.f32_denormals as u8
    }

    fn f64_denormals(&self) -> u8 {
        self.modes.f16_f64_denormals as u8
    }
}

impl Rewriter for Builder {
    fn number(&mut self, ty: ValueType, bits: u64) -> Id {
        self.constant(Size::of(ty), bits)
    }

    fn make(&mut self, op: IrOp, ty: ValueType, operands: &[Id]) -> Id {
        self.operation(op, ty, operands)
    }
}
