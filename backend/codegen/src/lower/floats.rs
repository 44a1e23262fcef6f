//! Float arithmetic and comparisons. `bfloat` is computed as `float` and rounded back.

use gfxc_ir::{BinaryOp, Flags, FloatPredicate, Inst, Op, Result, Type, Value};
use gfxc_targets::select::{IrOp, ValueType};

use super::Lowerer;
use super::values::Members;
use crate::graph::Id;

/// The error, in units in the last place, that `fdiv_loose` stays within.
const LOOSE_DIVISION: f32 = 2.5;

/// The type that a float is computed in.
pub fn computed_as(scalar: Type) -> Option<ValueType> {
    match scalar {
        Type::HALF => Some(ValueType::F16),
        Type::FLOAT | Type::BFLOAT => Some(ValueType::F32),
        Type::DOUBLE => Some(ValueType::F64),
        _ => None,
    }
}

impl Lowerer<'_> {
    pub(super) fn widen_bfloat(&mut self, value: Id) -> Id {
        self.op_with(IrOp::Shl, ValueType::I32, value, 16)
    }

    /// An operation on one lane, whose `T` operands have the IR type `scalar`.
    pub(super) fn float_lane(&mut self, op: IrOp, scalar: Type, operands: &[Id]) -> Result<Id> {
        let info = op.info();
        let ty = computed_as(scalar).filter(|&ty| info.takes(ty));
        let ty = ty.ok_or_else(|| self.unsupported_on(op.name(), scalar))?;
        if scalar != Type::BFLOAT {
            return Ok(self.build.operation(op, ty, operands));
        }
        if matches!(op, IrOp::Fneg | IrOp::Fabs | IrOp::Copysign) {
            return Ok(self.build.operation(op, ValueType::F16, operands));
        }
        let widen =
            |(&operand, &ty)| if ty == ValueType::T { self.widen_bfloat(operand) } else { operand };
        let operands: Members = operands.iter().zip(info.operands()).map(widen).collect();
        let result = self.build.operation(op, ty, &operands);
        Ok(if info.result == ValueType::T {
            self.op(IrOp::F32ToBf16, ValueType::Void, [result])
        } else {
            result
        })
    }

    pub(super) fn float_operation(
        &mut self,
        op: IrOp,
        ty: Type,
        operands: &[Value],
    ) -> Result<Members> {
        let scalar = self.module.types.scalar(ty);
        self.map_lanes(operands, |this, lane| this.float_lane(op, scalar, lane))
    }

    pub(super) fn float_binary(
        &mut self,
        op: BinaryOp,
        inst: &Inst,
        operands: &[Value],
    ) -> Result<Members> {
        let op = match op {
            BinaryOp::FAdd | BinaryOp::FSub => {
                return self.sum(op == BinaryOp::FSub, inst, operands);
            }
            BinaryOp::FMul => IrOp::Fmul,
            BinaryOp::FDiv if inst.flags.contains(Flags::AFN) => IrOp::FdivFast,
            BinaryOp::FDiv
                if self.module.fpmath(inst).is_some_and(|ulps| ulps >= LOOSE_DIVISION) =>
            {
                IrOp::FdivLoose
            }
            BinaryOp::FDiv => IrOp::Fdiv,
            _ => return Err(self.unsupported_on(op.keyword(), inst.ty)),
        };
        self.float_operation(op, inst.ty, operands)
    }

    /// The factors of a product that may be fused with the one sum that uses it.
    fn fusable_product(&self, sum: &Inst, value: Value) -> Option<[Value; 2]> {
        let id = value.as_inst()?;
        let product = &self.function[id];
        let allowed = self.properties.always_contracts
            || (product.flags & sum.flags).contains(Flags::CONTRACT);
        let fuses = self.properties.optimizes && allowed && self.use_counts[id.index()] == 1;
        (fuses && product.op == Op::Binary(BinaryOp::FMul))
            .then(|| [0, 1].map(|at| self.function.operands(id)[at]))
    }

    fn sum(&mut self, subtracts: bool, inst: &Inst, operands: &[Value]) -> Result<Members> {
        let scalar = self.module.types.scalar(inst.ty);
        let (op, operands, negated): (_, &[Value], _) =
            match [0, 1].map(|side| self.fusable_product(inst, operands[side])) {
                [Some([a, b]), _] => (IrOp::Fma, &[a, b, operands[1]], 2),
                [_, Some([a, b])] => (IrOp::Fma, &[a, b, operands[0]], 0),
                _ => (IrOp::Fadd, operands, 1),
            };
        self.map_lanes(operands, |this, lane| {
            if !subtracts {
                return this.float_lane(op, scalar, lane);
            }
            let mut lane = Members::from_slice(lane);
            lane[negated] = this.float_lane(IrOp::Fneg, scalar, &[lane[negated]])?;
            this.float_lane(op, scalar, &lane)
        })
    }

    pub(super) fn float_comparison(
        &mut self,
        predicate: FloatPredicate,
        operands: &[Value],
    ) -> Result<Members> {
        use FloatPredicate::*;
        let scalar = self.module.types.scalar(self.type_of(operands[0]));
        // An unordered test is the opposite of an ordered one.
        let (op, exchanged) = match predicate {
            False | True => (None, false),
            Oeq | Une => (Some(IrOp::Feq), false),
            One | Ueq => (Some(IrOp::Flg), false),
            Ord | Uno => (Some(IrOp::Ordered), false),
            Olt | Uge => (Some(IrOp::Flt), false),
            Ole | Ugt => (Some(IrOp::Fle), false),
            Ogt | Ule => (Some(IrOp::Flt), true),
            Oge | Ult => (Some(IrOp::Fle), true),
        };
        let opposite = matches!(predicate, True | Une | Ueq | Uno | Uge | Ugt | Ule | Ult);
        self.map_lanes(operands, |this, lane| {
            let lane = if exchanged { [lane[1], lane[0]] } else { [lane[0], lane[1]] };
            let test = match op {
                Some(op) => this.float_lane(op, scalar, &lane)?,
                None => this.build.constant(crate::graph::Size::Mask, 0),
            };
            Ok(this.op_with(IrOp::Xor, ValueType::I1, test, opposite.into()))
        })
    }
}
