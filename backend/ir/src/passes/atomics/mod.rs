//! Turns atomic updates into those that the target has an instruction for.
//!
//! `plan` says what one update needs. Carrying a plan out may make a simpler update, which gets a
//! plan of its own. The last resort is a compare-and-swap loop.

mod legacy;
mod plan;
mod swap_loop;

pub use self::legacy::upgrade;
pub use self::plan::{AtomicReach, AtomicSupport, AtomicUpdate};
use self::plan::{Plan, Update};
use crate::address_space::{GLOBAL, LOCAL};
use crate::edit::{Builder, Replacements};
use crate::*;

pub fn expand(module: &mut Module, function: &mut Function, support: AtomicSupport) {
    let is_update = |inst: &Inst| matches!(inst.op, Op::AtomicRmw(..) | Op::CmpXchg(..));
    if !function.insts.iter().any(is_update) {
        return;
    }
    let mut is_used = vec![false; function.insts.len()];
    for used in function.placed().flat_map(|id| function.operands(id)) {
        used.as_inst().into_iter().for_each(|used| is_used[used.index()] = true);
    }
    // By old block: its last piece, which has its successors.
    let mut last_pieces = Vec::new();
    let mut replacements = Replacements::default();
    for block in function.block_ids() {
        let insts = std::mem::take(&mut function[block]);
        let mut expansion = Expansion { builder: Builder::new(module, function), block, support };
        for id in insts {
            let Builder { module, function, .. } = &expansion.builder;
            let update = is_update(&function[id])
                .then(|| Update::of(module, function, id, is_used[id.index()]));
            match update.filter(|update| expansion.plan(update) != Plan::Keep) {
                Some(update) => replacements.insert(id, expansion.replace(update)),
                None => expansion.builder.insts.push(id),
            }
        }
        let last = expansion.block;
        expansion.continue_in(last);
        last_pieces.push(last);
    }
    for block in (0..last_pieces.len()).map(Block::new) {
        for phi in function.phis(block).to_vec() {
            for from in function.operands_mut(phi).iter_mut().skip(1).step_by(2) {
                *from = last_pieces[from.block().index()].into();
            }
        }
    }
    replacements.apply(function);
}

struct Expansion<'a> {
    builder: Builder<'a>,
    /// The block that the builder's instructions will make.
    block: Block,
    support: AtomicSupport<'a>,
}

impl Expansion<'_> {
    fn continue_in(&mut self, next: Block) {
        self.builder.function[self.block] = std::mem::take(&mut self.builder.insts);
        self.block = next;
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.builder.emit(Op::Binary(op), self.builder.type_of(a), &[a, b])
    }

    fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        if self.builder.type_of(value) == ty {
            value
        } else {
            self.builder.emit(Op::Cast(op), ty, &[value])
        }
    }

    fn compare(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        self.builder.emit(Op::ICmp(predicate), Type::I1, &[a, b])
    }

    fn choose(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.builder.emit(Op::Select, self.builder.type_of(a), &[condition, a, b])
    }

    fn call(&mut self, name: &str, a: Value, b: Value) -> Value {
        let callee = Callee::Intrinsic(self.builder.module.symbols.intern(name));
        self.builder.emit(
            Op::Call { callee, attributes: CallAttributes::NONE },
            self.builder.type_of(a),
            &[a, b],
        )
    }

    fn place(&mut self, inst: Inst, operands: &[Value]) -> Value {
        let id = self.builder.function.add(inst, operands);
        self.builder.insts.push(id);
        id.into()
    }

    fn plan(&self, update: &Update) -> Plan {
        update.plan(self.builder.module, self.builder.function, self.support)
    }

    /// Returns what takes the place of the instruction's result.
    fn replace(&mut self, update: Update) -> Value {
        let (inst, operand) = (update.inst, update.operands[1]);
        self.builder.offset = inst.offset;
        let old = self.carry_out(update);
        if let Op::AtomicRmw(..) = inst.op {
            return old;
        }
        let succeeded = self.compare(IntPredicate::Eq, old, operand);
        let blank = self.builder.module.constant(inst.ty, ConstKind::Poison);
        [old, succeeded].into_iter().zip(0..).fold(blank, |pair, (member, index)| {
            let index = self.builder.index(index);
            self.builder.emit(Op::InsertValue, inst.ty, &[pair, member, index])
        })
    }

    /// Returns the old value, or poison if that is not used.
    fn carry_out(&mut self, mut update: Update) -> Value {
        let (ty, is_used) = (self.builder.type_of(update.operands[1]), update.is_used);
        let old = match self.plan(&update) {
            Plan::Keep => {
                let result = self.place(update.inst, &update.operands);
                let first = self.builder.index(0);
                match update.inst.op {
                    Op::CmpXchg(..) => self.builder.emit(Op::ExtractValue, ty, &[result, first]),
                    _ => result,
                }
            }
            Plan::Unshared => self.update_unshared(&update),
            Plan::ThroughFlat => {
                update.operands[0] =
                    self.cast(CastOp::AddrSpaceCast, update.operands[0], Type::PTR);
                self.carry_out(Update { may_be_private: false, ..update })
            }
            Plan::TestForPrivate => self.either(
                "llvm.amdgcn.is.private",
                update,
                |this, update| this.update_unshared(&update),
                |this, update| this.carry_out(Update { may_be_private: false, ..update }),
            ),
            Plan::TestForLds => self.either(
                "llvm.amdgcn.is.shared",
                update,
                |this, update| this.carry_out_in(LOCAL, update),
                |this, update| this.carry_out_in(GLOBAL, update),
            ),
            Plan::AddZero => {
                update.inst.op = Op::AtomicRmw(RmwOp::Add, update.access());
                self.carry_out(update)
            }
            Plan::Widen => self.update_whole_word(update),
            Plan::Loop => self.swap_until_unchanged(&update),
        };
        if is_used { old } else { self.builder.module.constant(ty, ConstKind::Poison) }
    }

    fn carry_out_in(&mut self, space: u32, mut update: Update) -> Value {
        let pointer = self.builder.module.types.pointer(space);
        update.operands[0] = self.cast(CastOp::AddrSpaceCast, update.operands[0], pointer);
        self.carry_out(update)
    }

    /// No other lane can see private memory.
    fn update_unshared(&mut self, update: &Update) -> Value {
        let Update { inst, operands, .. } = update;
        let (plain, flags) = (Access::plain(update.access().align), inst.flags & Flags::VOLATILE);
        let ty = self.builder.type_of(operands[1]);
        let old = self.builder.emit_with(Op::Load(plain), ty, flags, &operands[..1]);
        let new = self.step(inst.op, old, &operands[1..]);
        self.builder.emit_with(Op::Store(plain), Type::VOID, flags, &[operands[0], new]);
        old
    }

    /// Branches on what the intrinsic `test` says of a flat pointer.
    fn either(
        &mut self,
        test: &str,
        update: Update,
        if_true: fn(&mut Self, Update) -> Value,
        if_false: fn(&mut Self, Update) -> Value,
    ) -> Value {
        let callee = Callee::Intrinsic(self.builder.module.symbols.intern(test));
        let call = Op::Call { callee, attributes: CallAttributes::NONE };
        let holds = self.builder.emit(call, Type::I1, &update.operands[..1]);
        let [yes, no, after] = [(); 3].map(|()| self.builder.function.add_block());
        self.builder.emit(Op::Branch, Type::VOID, &[holds, yes.into(), no.into()]);
        let incoming = [(yes, if_true), (no, if_false)].map(|(block, arm)| {
            self.continue_in(block);
            let old = arm(self, update.clone());
            self.builder.emit(Op::Jump, Type::VOID, &[after.into()]);
            [old, self.block.into()]
        });
        self.continue_in(after);
        let ty = self.builder.type_of(update.operands[1]);
        self.builder.emit(Op::Phi, ty, incoming.as_flattened())
    }

    /// A bitwise step on part of a word is one on the word that leaves its other bits alone.
    fn update_whole_word(&mut self, update: Update) -> Value {
        let Op::AtomicRmw(step, access) = update.inst.op else { unreachable!("it is bitwise") };
        let (pointer, shift) = self.enclosing_word(update.operands[0]);
        let complement = |this: &mut Self, value| {
            let ones = this.builder.module.int(this.builder.type_of(value), u128::MAX);
            if step == RmwOp::And { this.binary(BinaryOp::Xor, value, ones) } else { value }
        };
        let changed = complement(self, update.operands[1]);
        let changed = self.cast(CastOp::ZExt, changed, Type::I32);
        let changed = self.binary(BinaryOp::Shl, changed, shift);
        let operands = [pointer, complement(self, changed)].into_iter().collect();
        let op = Op::AtomicRmw(step, Access { align: Align::of(4), ..access });
        let inst = Inst { op, ty: Type::I32, ..update.inst };
        let word = self.carry_out(Update { inst, operands, ..update });
        let lowered = self.binary(BinaryOp::LShr, word, shift);
        self.cast(CastOp::Trunc, lowered, update.inst.ty)
    }
}
