//! Expands the atomic updates that are not one integer instruction into compare-and-swap loops.
//!
//! What stays are the 32- and 64-bit integer steps. Of those, only addition and the exchanges work
//! on every memory in the system, so the others stay only when the memory is known to be near.

use crate::edit::{Builder, Replacements};
use crate::*;

/// The memory on which the target's atomic instructions all work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicReach {
    /// Only what is marked as not fine-grained.
    CoarseGrained,
    /// Any at a scope within the agent, and at system scope what is marked as not remote.
    Agent,
}

/// A 64-bit flat atomic does nothing to private memory.
fn may_miss(module: &Module, function: &Function, id: InstId) -> bool {
    let type_of = |at: usize| function.type_of(&module.constants, function.operands(id)[at]);
    matches!(function[id].op, Op::AtomicRmw(..) | Op::CmpXchg(..))
        && type_of(0) == Type::PTR
        && module.types.bits(type_of(1)) == 64
}

fn is_native(module: &Module, function: &Function, id: InstId, reach: AtomicReach) -> bool {
    let (step, access) = match function[id].op {
        Op::AtomicRmw(step, access) => (step, access),
        Op::CmpXchg(_, access) => (RmwOp::Xchg, access),
        _ => return true,
    };
    let [pointer, value] =
        [0, 1].map(|at| function.type_of(&module.constants, function.operands(id)[at]));
    let (space, bits) = (module.types.address_space(pointer), module.types.bits(value));
    if !matches!(bits, 8 | 16 | 32 | 64) || access.align.bytes() < bits / 8 {
        // Code generation refuses it.
        return true;
    }
    let flags = function[id].flags;
    let is_in_agent = !matches!(&module.symbols[access.scope], "" | "one-as")
        || flags.contains(Flags::NO_REMOTE_MEMORY);
    let is_near = space == Some(address_space::LOCAL)
        || flags.contains(Flags::NO_FINE_GRAINED_MEMORY)
        || (reach == AtomicReach::Agent && is_in_agent);
    let has_instruction = match step {
        RmwOp::Xchg | RmwOp::Add => true,
        RmwOp::Nand | RmwOp::USubCond | RmwOp::USubSat => false,
        _ => !step.is_float() && is_near,
    };
    has_instruction
        && bits >= 32
        && module.types.lanes(value).is_none()
        && space != Some(address_space::PRIVATE)
}

pub fn expand(module: &mut Module, function: &mut Function, reach: AtomicReach) {
    let stays = |module: &Module, function: &Function, id| {
        is_native(module, function, id, reach) && !may_miss(module, function, id)
    };
    if function.placed().all(|id| stays(module, function, id)) {
        return;
    }
    // By old block: its last piece, which has its successors.
    let mut last_pieces = Vec::new();
    let mut replacements = Replacements::default();
    for block in function.block_ids() {
        let insts = std::mem::take(&mut function[block]);
        let mut expansion = Expansion { builder: Builder::new(module, function), block, reach };
        for id in insts {
            if stays(expansion.builder.module, expansion.builder.function, id) {
                expansion.builder.insts.push(id);
            } else {
                replacements.insert(id, expansion.update(id));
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
    reach: AtomicReach,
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

    /// Returns what takes the place of the instruction's result.
    fn update(&mut self, id: InstId) -> Value {
        let (inst, operands) =
            (self.builder.function[id], self.builder.function.operands(id).to_vec());
        self.builder.offset = inst.offset;
        let (pointer, ty) = (operands[0], self.builder.type_of(operands[1]));
        let access = inst.op.access().expect("it is an update");
        let is_private = self.builder.module.types.address_space(self.builder.type_of(pointer))
            == Some(address_space::PRIVATE);
        let old = if is_private {
            self.update_unshared(inst, access, &operands)
        } else if may_miss(self.builder.module, self.builder.function, id) {
            self.update_either(id, access, &operands)
        } else {
            self.swap_until_unchanged(inst, access, &operands)
        };
        if inst.ty == ty {
            return old;
        }
        let succeeded = self.compare(IntPredicate::Eq, old, operands[1]);
        let blank = self.builder.module.constant(inst.ty, ConstKind::Poison);
        [old, succeeded].into_iter().zip(0..).fold(blank, |pair, (member, index)| {
            let index = self.builder.index(index);
            self.builder.emit(Op::InsertValue, inst.ty, &[pair, member, index])
        })
    }

    /// No other lane can see private memory.
    fn update_unshared(&mut self, inst: Inst, access: Access, operands: &[Value]) -> Value {
        let (plain, flags) = (Access::plain(access.align), inst.flags & Flags::VOLATILE);
        let old = self.builder.emit_with(
            Op::Load(plain),
            self.builder.type_of(operands[1]),
            flags,
            &operands[..1],
        );
        let new = self.step(inst.op, old, &operands[1..]);
        self.builder.emit_with(Op::Store(plain), Type::VOID, flags, &[operands[0], new]);
        old
    }

    /// Tests whether a flat pointer is to private memory.
    fn update_either(&mut self, id: InstId, access: Access, operands: &[Value]) -> Value {
        let (inst, ty) = (self.builder.function[id], self.builder.type_of(operands[1]));
        let callee =
            Callee::Intrinsic(self.builder.module.symbols.intern("llvm.amdgcn.is.private"));
        let is_private = self.builder.emit(
            Op::Call { callee, attributes: CallAttributes::NONE },
            Type::I1,
            &operands[..1],
        );
        let [private, shared, after] = [(); 3].map(|()| self.builder.function.add_block());
        self.builder.emit(Op::Branch, Type::VOID, &[is_private, private.into(), shared.into()]);

        self.continue_in(private);
        let unshared = self.update_unshared(inst, access, operands);
        self.builder.emit(Op::Jump, Type::VOID, &[after.into()]);

        self.continue_in(shared);
        let old = if is_native(self.builder.module, self.builder.function, id, self.reach) {
            let result = self.builder.emit_with(inst.op, inst.ty, inst.flags, operands);
            let first = self.builder.index(0);
            if inst.ty == ty {
                result
            } else {
                self.builder.emit(Op::ExtractValue, ty, &[result, first])
            }
        } else {
            self.swap_until_unchanged(inst, access, operands)
        };
        let incoming = [unshared, private.into(), old, self.block.into()];
        self.builder.emit(Op::Jump, Type::VOID, &[after.into()]);
        self.continue_in(after);
        self.builder.emit(Op::Phi, ty, &incoming)
    }

    /// The word that holds a narrow value, and the value's lowest bit in it.
    fn enclosing_word(&mut self, pointer: Value) -> (Value, Value) {
        let address = self.cast(CastOp::PtrToInt, pointer, Type::I32);
        let [zero, three] = [0, 3].map(|number| self.builder.index(number));
        let excess = self.binary(BinaryOp::And, address, three);
        let back = self.binary(BinaryOp::Sub, zero, excess);
        let word = self.builder.emit(
            Op::GetElementPtr(Type::I8),
            self.builder.type_of(pointer),
            &[pointer, back],
        );
        (word, self.binary(BinaryOp::Shl, excess, three))
    }

    fn swap_until_unchanged(&mut self, inst: Inst, access: Access, operands: &[Value]) -> Value {
        let ty = self.builder.type_of(operands[1]);
        let bits = self.builder.module.types.bits(ty);
        let (integer, word) = (
            self.builder.module.types.int(bits as u32),
            if bits == 64 { Type::I64 } else { Type::I32 },
        );
        let (pointer, shift) = match bits {
            ..32 => self.enclosing_word(operands[0]),
            _ => (operands[0], self.builder.module.int(word, 0)),
        };
        let access = Access { align: Align::of(bits.max(32) / 8), ..access };
        let guess = self.builder.emit(Op::Load(Access::plain(access.align)), word, &[pointer]);
        let [before, again, after] =
            [self.block, self.builder.function.add_block(), self.builder.function.add_block()];
        self.builder.emit(Op::Jump, Type::VOID, &[again.into()]);
        self.continue_in(again);

        let seen = self.builder.emit(Op::Phi, word, &[]);
        let lowered = self.binary(BinaryOp::LShr, seen, shift);
        let old_bits = self.cast(CastOp::Trunc, lowered, integer);
        let is_pointer = self.builder.module.types.is_pointer(ty);
        let old =
            self.cast(if is_pointer { CastOp::IntToPtr } else { CastOp::Bitcast }, old_bits, ty);
        let new = self.step(inst.op, old, &operands[1..]);
        let mut wanted =
            self.cast(if is_pointer { CastOp::PtrToInt } else { CastOp::Bitcast }, new, integer);
        if bits < 32 {
            let flips = self.binary(BinaryOp::Xor, old_bits, wanted);
            let flips = self.cast(CastOp::ZExt, flips, word);
            let flips = self.binary(BinaryOp::Shl, flips, shift);
            wanted = self.binary(BinaryOp::Xor, seen, flips);
        }
        let on_failure =
            if let Op::CmpXchg(ordering, _) = inst.op { ordering } else { Ordering::Monotonic };
        let pair = self
            .builder
            .module
            .types
            .intern(TypeKind::Struct { fields: [word, Type::I1].into(), packed: false });
        let swap = self.builder.emit_with(
            Op::CmpXchg(on_failure, access),
            pair,
            inst.flags & Flags::VOLATILE,
            &[pointer, seen, wanted],
        );
        let [found, succeeded] = [(0, word), (1, Type::I1)].map(|(index, ty)| {
            let index = self.builder.index(index);
            self.builder.emit(Op::ExtractValue, ty, &[swap, index])
        });
        let phi = seen.as_inst().expect("it was just made");
        self.builder.function.set_operands(phi, &[guess, before.into(), found, again.into()]);
        self.builder.emit(Op::Branch, Type::VOID, &[succeeded, after.into(), again.into()]);
        self.continue_in(after);
        old
    }

    /// The value that the update leaves in memory.
    fn step(&mut self, op: Op, old: Value, operands: &[Value]) -> Value {
        let (value, ty) = (operands[0], self.builder.type_of(old));
        let Op::AtomicRmw(step, _) = op else {
            let matches = self.compare(IntPredicate::Eq, old, value);
            return self.choose(matches, operands[1], old);
        };
        match step {
            RmwOp::Xchg => value,
            RmwOp::Add => self.binary(BinaryOp::Add, old, value),
            RmwOp::Sub => self.binary(BinaryOp::Sub, old, value),
            RmwOp::And => self.binary(BinaryOp::And, old, value),
            RmwOp::Or => self.binary(BinaryOp::Or, old, value),
            RmwOp::Xor => self.binary(BinaryOp::Xor, old, value),
            RmwOp::FAdd => self.binary(BinaryOp::FAdd, old, value),
            RmwOp::FSub => self.binary(BinaryOp::FSub, old, value),
            RmwOp::Max => self.call("llvm.smax", old, value),
            RmwOp::Min => self.call("llvm.smin", old, value),
            RmwOp::UMax => self.call("llvm.umax", old, value),
            RmwOp::UMin => self.call("llvm.umin", old, value),
            RmwOp::USubSat => self.call("llvm.usub.sat", old, value),
            RmwOp::FMax => self.call("llvm.maxnum", old, value),
            RmwOp::FMin => self.call("llvm.minnum", old, value),
            RmwOp::FMaximum => self.call("llvm.maximum", old, value),
            RmwOp::FMinimum => self.call("llvm.minimum", old, value),
            RmwOp::Nand => {
                let (both, ones) = (
                    self.binary(BinaryOp::And, old, value),
                    self.builder.module.int(ty, u128::MAX),
                );
                self.binary(BinaryOp::Xor, both, ones)
            }
            RmwOp::USubCond => {
                let (fits, less) = (
                    self.compare(IntPredicate::Uge, old, value),
                    self.binary(BinaryOp::Sub, old, value),
                );
                self.choose(fits, less, old)
            }
            RmwOp::UIncWrap => {
                let [zero, one] = [0, 1].map(|number| self.builder.module.int(ty, number));
                let (wraps, more) = (
                    self.compare(IntPredicate::Uge, old, value),
                    self.binary(BinaryOp::Add, old, one),
                );
                self.choose(wraps, zero, more)
            }
            RmwOp::UDecWrap => {
                // Zero becomes the highest number, so the minimum also wraps it.
                let one = self.builder.module.int(ty, 1);
                let less = self.binary(BinaryOp::Sub, old, one);
                self.call("llvm.umin", less, value)
            }
        }
    }
}
