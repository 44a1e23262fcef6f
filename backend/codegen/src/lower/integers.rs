//! Integer arithmetic and comparisons, at any width.

use gfxc_ir::{BinaryOp, IntPredicate, Result, Type, Value};
use gfxc_targets::select::{IrOp, ValueType};

use super::Lowerer;
use super::values::Members;
use crate::graph::{Id, Size};

/// The width of an integer, and the type that it is computed in: two of those, if it is wide.
#[derive(Clone, Copy)]
pub struct Width {
    pub bits: u32,
    pub ty: ValueType,
}

impl Width {
    pub fn new(bits: u32) -> Width {
        Width { bits, ty: if bits > 32 { ValueType::I64 } else { ValueType::I32 } }
    }

    /// The width of the type that it is computed in.
    pub fn room(self) -> u32 {
        Size::of(self.ty).bits() << u32::from(self.is_wide())
    }

    pub fn is_wide(self) -> bool {
        self.bits > 64
    }

    pub fn all_ones(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }
}

impl Lowerer<'_> {
    /// The width of an integer or pointer, or of a vector's lanes.
    pub(super) fn width_of(&self, ty: Type) -> Result<Width> {
        let types = &self.module.types;
        match types.bits(types.scalar(ty)) {
            bits @ 1..=128 => Ok(Width::new(bits as u32)),
            _ => Err(self.unsupported(format_args!("arithmetic on `{}`", types.display(ty)))),
        }
    }

    /// An operation at the type that an integer is computed in.
    pub(super) fn compute<const N: usize>(
        &mut self,
        op: IrOp,
        width: Width,
        operands: [Id; N],
    ) -> Id {
        if width.is_wide() {
            self.wide_operation(op, &operands)
        } else {
            self.op(op, width.ty, operands)
        }
    }

    /// The same, with a constant as its second operand.
    pub(super) fn compute_with(&mut self, op: IrOp, width: Width, value: Id, bits: u128) -> Id {
        let is_shift = op.info().operands()[1] == ValueType::I32;
        let constant = if is_shift { self.build.dword(bits as u32) } else { self.int(width, bits) };
        self.compute(op, width, [value, constant])
    }

    pub(super) fn int(&mut self, width: Width, bits: u128) -> Id {
        self.number(Size::Dwords((width.room() / 32) as u8), bits)
    }

    /// The same as `width_of`, for an operation that takes at most 64 bits.
    pub(super) fn integer(&self, ty: Type, operation: &str) -> Result<Width> {
        let types = &self.module.types;
        match types.bits(types.scalar(ty)) {
            bits @ 1..=64 => Ok(Width::new(bits as u32)),
            _ => Err(self.unsupported_on(operation, ty)),
        }
    }

    /// Truncates or extends. A width of 1 is a mask.
    pub(super) fn resize(&mut self, value: Id, from: u32, to: u32, signed: bool) -> Id {
        let (source, result) = (Width::new(from), Width::new(to));
        if from == to {
            return value;
        }
        if from.max(to) > 64 {
            return self.resize_wide(value, from, to, signed);
        }
        if to == 1 {
            let low = self.build.extract(value, 0);
            let bit = self.op_with(IrOp::And, ValueType::I32, low, 1);
            return self.op_with(IrOp::Ne, ValueType::I32, bit, 0);
        }
        if to < from {
            return if result.ty == source.ty { value } else { self.build.extract(value, 0) };
        }
        let spare = u64::from(source.room() - from);
        let is_positive = from > 1 && u32::from(self.build.graph[value].significant_bits) < from;
        let filled = if from == 1 {
            let (set, clear) =
                (self.build.dword(if signed { u32::MAX } else { 1 }), self.build.dword(0));
            self.op(IrOp::Select, ValueType::I32, [value, set, clear])
        } else if spare == 0 || is_positive {
            value
        } else if signed {
            let raised = self.op_with(IrOp::Shl, source.ty, value, spare);
            self.op_with(IrOp::Ashr, source.ty, raised, spare)
        } else {
            self.op_with(IrOp::And, source.ty, value, source.all_ones() as u64)
        };
        if result.ty == source.ty {
            return filled;
        }
        let high = if signed {
            self.op_with(IrOp::Ashr, ValueType::I32, filled, 31)
        } else {
            self.build.dword(0)
        };
        self.build.tuple(&[filled, high])
    }

    /// Extends to the whole of the type that the value is computed in.
    pub(super) fn filled(&mut self, value: Id, width: Width, signed: bool) -> Id {
        self.resize(value, width.bits, width.room(), signed)
    }

    pub(super) fn integer_binary(
        &mut self,
        op: BinaryOp,
        ty: Type,
        operands: &[Value],
    ) -> Result<Members> {
        // Wide divisions have become loops.
        let width = self.width_of(ty)?;
        // How the operands are extended, if the bits above them matter.
        let (op, signed) = match op {
            BinaryOp::Add => (IrOp::Add, None),
            BinaryOp::Sub => (IrOp::Sub, None),
            BinaryOp::Mul => (IrOp::Mul, None),
            BinaryOp::And => (IrOp::And, None),
            BinaryOp::Or => (IrOp::Or, None),
            BinaryOp::Xor => (IrOp::Xor, None),
            BinaryOp::Shl => (IrOp::Shl, None),
            BinaryOp::LShr => (IrOp::Lshr, Some(false)),
            BinaryOp::AShr => (IrOp::Ashr, Some(true)),
            BinaryOp::UDiv => (IrOp::Udiv, Some(false)),
            BinaryOp::URem => (IrOp::Urem, Some(false)),
            BinaryOp::SDiv => (IrOp::Sdiv, Some(true)),
            BinaryOp::SRem => (IrOp::Srem, Some(true)),
            _ => return Err(self.unsupported_on(op.keyword(), ty)),
        };
        self.map_lanes(operands, |this, lane| {
            let [mut a, mut b] = [lane[0], lane[1]];
            if width.bits == 1 && op.info().takes(ValueType::I1) {
                return Ok(this.op(op, ValueType::I1, [a, b]));
            }
            let is_shift = op.info().operands()[1] == ValueType::I32;
            if let Some(signed) = signed.or((width.bits == 1).then_some(false)) {
                a = this.filled(a, width, signed);
                b = if is_shift { b } else { this.filled(b, width, signed) };
            }
            if is_shift {
                // The hardware reads only the low bits of the amount.
                b = if width.bits < 8 {
                    this.filled(b, width, false)
                } else {
                    this.build.extract(b, 0)
                };
            }
            let result = this.compute(op, width, [a, b]);
            Ok(this.resize(result, width.room(), width.bits, false))
        })
    }

    pub(super) fn integer_comparison(
        &mut self,
        predicate: IntPredicate,
        operands: &[Value],
    ) -> Result<Members> {
        let width = self.width_of(self.type_of(operands[0]))?;
        self.map_lanes(operands, |this, lane| Ok(this.compare(predicate, width, lane[0], lane[1])))
    }

    pub(super) fn compare(&mut self, predicate: IntPredicate, width: Width, a: Id, b: Id) -> Id {
        let (op, signed, a, b) = match predicate {
            IntPredicate::Eq => (IrOp::Eq, false, a, b),
            IntPredicate::Ne => (IrOp::Ne, false, a, b),
            IntPredicate::Ult => (IrOp::Ult, false, a, b),
            IntPredicate::Ule => (IrOp::Ule, false, a, b),
            IntPredicate::Ugt => (IrOp::Ult, false, b, a),
            IntPredicate::Uge => (IrOp::Ule, false, b, a),
            IntPredicate::Slt => (IrOp::Slt, true, a, b),
            IntPredicate::Sle => (IrOp::Sle, true, a, b),
            IntPredicate::Sgt => (IrOp::Slt, true, b, a),
            IntPredicate::Sge => (IrOp::Sle, true, b, a),
        };
        if width.bits == 1 && matches!(op, IrOp::Eq | IrOp::Ne) {
            let differ = self.op(IrOp::Xor, ValueType::I1, [a, b]);
            return self.op_with(IrOp::Xor, ValueType::I1, differ, (op == IrOp::Eq).into());
        }
        let operands = [self.filled(a, width, signed), self.filled(b, width, signed)];
        self.compute(op, width, operands)
    }
}
