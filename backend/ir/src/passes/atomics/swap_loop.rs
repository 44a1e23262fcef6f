//! Computes an update in registers, and repeats it until a compare-and-swap finds memory unchanged.

use super::Expansion;
use super::plan::Update;
use crate::*;

impl Expansion<'_> {
    /// The word that holds a narrow value, and the value's lowest bit in it.
    pub(super) fn enclosing_word(&mut self, pointer: Value) -> (Value, Value) {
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

    pub(super) fn swap_until_unchanged(&mut self, update: &Update) -> Value {
        let (inst, access, operands) = (update.inst, update.access(), &update.operands);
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
        let flags = inst.flags & Flags::VOLATILE;
        let swap = Inst { op: Op::CmpXchg(on_failure, access), ty: pair, flags, ..inst };
        let swap = self.place(swap, &[pointer, seen, wanted]);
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
    pub(super) fn step(&mut self, op: Op, old: Value, operands: &[Value]) -> Value {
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
