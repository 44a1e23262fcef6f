//! The means by which passes change a function.

use crate::*;

impl Module {
    pub(crate) fn int(&mut self, ty: Type, value: u128) -> Value {
        self.constants.int(&self.types, ty, value).into()
    }

    pub(crate) fn constant(&mut self, ty: Type, kind: ConstKind) -> Value {
        self.constants.intern(ty, kind).into()
    }

    /// Whether `value` is `undef` or `poison`.
    pub(crate) fn is_undefined(&self, value: Value) -> bool {
        value.as_const().is_some_and(|value| {
            matches!(self.constants[value].kind, ConstKind::Undef | ConstKind::Poison)
        })
    }
}

impl Function {
    pub(crate) fn add_block(&mut self) -> Block {
        self.blocks.push(Vec::new());
        Block::new(self.blocks.len() - 1)
    }

    /// Makes an instruction that is in no block yet.
    pub(crate) fn add(&mut self, mut inst: Inst, operands: &[Value]) -> InstId {
        inst.first_operand = self.operands.len() as u32;
        inst.operand_count = operands.len() as u32;
        self.operands.extend_from_slice(operands);
        self.insts.push(inst);
        InstId::new(self.insts.len() - 1)
    }

    pub(crate) fn append(&mut self, block: Block, inst: Inst, operands: &[Value]) -> InstId {
        let id = self.add(inst, operands);
        self[block].push(id);
        id
    }

    pub(crate) fn append_jump(&mut self, block: Block, target: Block, offset: u32) {
        self.append(block, Inst::new(Op::Jump, Type::VOID, offset), &[target.into()]);
    }

    /// Appends a phi with the given `value, block` pairs, unless the values are all one. Gives the merged value.
    pub(crate) fn merge(&mut self, block: Block, phi: Inst, incoming: &[Value]) -> Value {
        let is_uniform = incoming.iter().step_by(2).all(|&value| value == incoming[0]);
        if is_uniform { incoming[0] } else { self.append(block, phi, incoming).into() }
    }

    pub(crate) fn operands_mut(&mut self, id: InstId) -> &mut [Value] {
        let range = self[id].operand_range();
        &mut self.operands[range]
    }

    pub(crate) fn set_operands(&mut self, id: InstId, operands: &[Value]) {
        if operands.len() > self[id].operand_count as usize {
            self[id].first_operand = self.operands.len() as u32;
            self.operands.extend_from_slice(operands);
        }
        self[id].operand_count = operands.len() as u32;
        self.operands_mut(id).copy_from_slice(operands);
    }

    /// Turns a terminator into a jump.
    pub(crate) fn make_jump(&mut self, id: InstId, target: Block) {
        self[id].op = Op::Jump;
        self.set_operands(id, &[target.into()]);
    }

    /// Makes the edges from `block` to `from` go to `to`. Phis are left as they are.
    pub(crate) fn redirect(&mut self, block: Block, from: Block, to: Block) {
        for operand in self.operands_mut(self.terminator(block)) {
            if *operand == from.into() {
                *operand = to.into();
            }
        }
    }

    /// The instructions that are in blocks.
    pub(crate) fn placed(&self) -> impl Iterator<Item = InstId> + Clone {
        self.blocks.iter().flatten().copied()
    }

    /// Removes from their blocks the instructions that `keep` refuses.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(InstId, &Inst) -> bool) {
        for block in &mut self.blocks {
            block.retain(|&id| keep(id, &self.insts[id.index()]));
        }
    }

    /// Keeps the blocks of `order` alone, in that order. Gives each old block's new number.
    /// Phis must not name a block that is dropped.
    pub(crate) fn renumber(&mut self, order: &[Block]) -> Vec<Block> {
        let mut numbers = vec![Block::ENTRY; self.blocks.len()];
        for (number, block) in order.iter().enumerate() {
            numbers[block.index()] = Block::new(number);
        }
        self.blocks = order.iter().map(|&block| std::mem::take(&mut self[block])).collect();
        for block in self.block_ids() {
            for position in (0..self.phis(block).len()).chain([self[block].len() - 1]) {
                for operand in self.operands_mut(self[block][position]) {
                    if let Some(target) = operand.as_block() {
                        *operand = numbers[target.index()].into();
                    }
                }
            }
        }
        numbers
    }

    /// Gives every phi one entry for each present predecessor, after edges were moved or removed.
    /// A predecessor takes the value that was listed for `origin(predecessor)`. Blocks may be empty.
    pub(crate) fn reconnect_phis(&mut self, origin: impl Fn(Block) -> Block) {
        if self.block_ids().all(|block| self.phis(block).is_empty()) {
            return;
        }
        let predecessors = cfg::predecessors(self);
        let mut listed = vec![Value::from(Block::ENTRY); self.blocks.len()];
        let mut operands = Vec::new();
        for block in self.block_ids() {
            for position in 0..self.phis(block).len() {
                let phi = self[block][position];
                for (value, from) in self.incoming(phi) {
                    listed[from.index()] = value;
                }
                operands.clear();
                for edges in predecessors[block].chunk_by(Block::eq) {
                    operands.extend([listed[origin(edges[0]).index()], edges[0].into()]);
                }
                self.set_operands(phi, &operands);
            }
        }
    }
}

/// Appends instructions to a list that will become a block.
pub(crate) struct Builder<'a> {
    pub module: &'a mut Module,
    pub function: &'a mut Function,
    pub insts: Vec<InstId>,
    /// The place in the text that new instructions take.
    pub offset: u32,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a mut Module, function: &'a mut Function) -> Builder<'a> {
        Builder { offset: function.offset, module, function, insts: Vec::new() }
    }

    /// Rebuilds a block. `visit` may emit instructions to go before the one it is given, and says whether that stays.
    pub fn rewrite(&mut self, block: Block, mut visit: impl FnMut(&mut Self, InstId) -> bool) {
        let mut old = std::mem::take(&mut self.function[block]);
        for id in old.drain(..) {
            self.offset = self.function[id].offset;
            if visit(self, id) {
                self.insts.push(id);
            }
        }
        self.function[block] = std::mem::replace(&mut self.insts, old);
    }

    /// Passes every operand through `change`, which is given the user and the operand's position.
    /// What it emits goes before the user or, for a phi, at the end of the predecessor.
    pub fn map_operands(
        &mut self,
        mut change: impl FnMut(&mut Self, InstId, usize, Value) -> Value,
    ) {
        let mut change_at = |builder: &mut Self, id, position: usize| {
            let operand = builder.function.operands(id)[position];
            builder.function.operands_mut(id)[position] = change(builder, id, position, operand);
        };
        for block in self.function.block_ids() {
            self.rewrite(block, |builder, id| {
                if builder.function[id].op != Op::Phi {
                    (0..builder.function.operands(id).len())
                        .for_each(|position| change_at(builder, id, position));
                }
                true
            });
        }
        for block in self.function.block_ids() {
            for index in 0..self.function.phis(block).len() {
                let phi = self.function[block][index];
                self.offset = self.function[phi].offset;
                for position in (0..self.function.operands(phi).len()).step_by(2) {
                    change_at(self, phi, position);
                    if !self.insts.is_empty() {
                        let from = self.function.operands(phi)[position + 1].block();
                        let end = self.function[from].len() - 1;
                        self.function[from].splice(end..end, self.insts.drain(..));
                    }
                }
            }
        }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(&self.module.constants, value)
    }

    pub fn emit(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.emit_with(op, ty, Flags::empty(), operands)
    }

    pub fn emit_with(&mut self, op: Op, ty: Type, flags: Flags, operands: &[Value]) -> Value {
        let id = self.function.add(Inst { flags, ..Inst::new(op, ty, self.offset) }, operands);
        self.insts.push(id);
        id.into()
    }

    /// Truncates or zero-extends an integer.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.module.types.bits(self.type_of(value)).cmp(&self.module.types.bits(ty)) {
            std::cmp::Ordering::Less => self.emit(Op::Cast(CastOp::ZExt), ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.emit(Op::Cast(CastOp::Trunc), ty, &[value]),
        }
    }

    pub fn index(&mut self, index: u64) -> Value {
        self.module.int(Type::I32, index.into())
    }
}

/// Results that other values take the place of. Uses are rewritten all at once.
#[derive(Default)]
pub(crate) struct Replacements {
    by_inst: Vec<Option<Value>>,
}

impl Replacements {
    /// `value` must not resolve to `id`.
    pub fn insert(&mut self, id: InstId, value: Value) {
        if id.index() >= self.by_inst.len() {
            self.by_inst.resize(id.index() + 1, None);
        }
        self.by_inst[id.index()] = Some(value);
    }

    /// Removes an instruction that has no uses.
    pub fn remove(&mut self, id: InstId) {
        self.insert(id, Block::ENTRY.into());
    }

    #[inline]
    fn next(&self, value: Value) -> Option<Value> {
        *self.by_inst.get(value.as_inst()?.index())?
    }

    pub fn contains(&self, id: InstId) -> bool {
        self.next(id.into()).is_some()
    }

    /// Follows a chain of replacements to its end, and shortens it.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        let mut end = value;
        while let Some(next) = self.next(end) {
            end = next;
        }
        while let (Some(next), Some(id)) = (self.next(value), value.as_inst()) {
            self.by_inst[id.index()] = Some(end);
            value = next;
        }
        end
    }

    /// Removes the replaced instructions and rewrites their uses. Says whether there were any.
    pub fn apply(mut self, function: &mut Function) -> bool {
        if self.by_inst.is_empty() {
            return false;
        }
        function.retain(|id, _| !self.contains(id));
        for operand in &mut function.operands {
            *operand = self.resolve(*operand);
        }
        true
    }
}
