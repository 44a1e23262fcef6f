//! Intrinsics that make one scalar from the lanes of a vector, from the first lane to the last.

use gfxc_ir::{IntPredicate, Result, Type, Value};
use gfxc_targets::select::{Intrinsic, IrOp, ValueType};

use super::Lowerer;
use crate::graph::Id;

impl Lowerer<'_> {
    /// `None` if it is not a reduction.
    pub(super) fn reduction(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Option<Id>> {
        use Intrinsic::*;
        // For integers: what it is on `i1`, and how narrow operands are extended.
        let (op, on_masks, signed) = match intrinsic {
            VectorReduceAdd => (IrOp::Add, Some(IrOp::Xor), None),
            VectorReduceMul => (IrOp::Mul, Some(IrOp::And), None),
            VectorReduceAnd => (IrOp::And, Some(IrOp::And), None),
            VectorReduceOr => (IrOp::Or, Some(IrOp::Or), None),
            VectorReduceXor => (IrOp::Xor, Some(IrOp::Xor), None),
            VectorReduceSmin => (IrOp::Smin, Some(IrOp::Or), Some(true)),
            VectorReduceSmax => (IrOp::Smax, Some(IrOp::And), Some(true)),
            VectorReduceUmin => (IrOp::Umin, Some(IrOp::And), Some(false)),
            VectorReduceUmax => (IrOp::Umax, Some(IrOp::Or), Some(false)),
            VectorReduceFadd => (IrOp::Fadd, None, None),
            VectorReduceFmul => (IrOp::Fmul, None, None),
            VectorReduceFmin => (IrOp::Fmin, None, None),
            VectorReduceFmax => (IrOp::Fmax, None, None),
            VectorReduceFminimum => (IrOp::Fminimum, None, None),
            VectorReduceFmaximum => (IrOp::Fmaximum, None, None),
            ExperimentalCttzElts => return self.first_nonzero_lane(result, arguments).map(Some),
            _ => return Ok(None),
        };
        let types = &self.module.types;
        let vector = arguments.last().map_or(Type::VOID, |&vector| self.type_of(vector));
        let has_start = matches!(op, IrOp::Fadd | IrOp::Fmul);
        let is_number =
            if on_masks.is_some() { types.is_int(result) } else { types.is_float(result) };
        let fits = is_number && vector != result && types.scalar(vector) == result;
        self.check_signature(
            intrinsic,
            arguments,
            &[result, vector][usize::from(!has_start)..],
            fits,
        )?;

        let mut lanes = self.value(arguments[0])?;
        if has_start {
            lanes.extend(self.value(arguments[1])?);
        }
        let width = self.width_of(result)?;
        let step = |so_far, &lane| match (on_masks, signed) {
            (None, _) => self.float_lane(op, result, &[so_far, lane]),
            (Some(op), _) if width.bits == 1 => Ok(self.op(op, ValueType::I1, [so_far, lane])),
            (_, Some(signed)) => Ok(self.on_filled(op, width, signed, so_far, lane)),
            (_, None) => Ok(self.compute(op, width, [so_far, lane])),
        };
        lanes[1..].iter().try_fold(lanes[0], step).map(Some)
    }

    /// The number of lanes, if all are zero.
    fn first_nonzero_lane(&mut self, result: Type, arguments: &[Value]) -> Result<Id> {
        let (types, intrinsic) = (&self.module.types, Intrinsic::ExperimentalCttzElts);
        let vector = arguments.first().map_or(Type::VOID, |&vector| self.type_of(vector));
        let fits = types.is_int(result) && types.is_int(types.scalar(vector));
        self.check_signature(intrinsic, arguments, &[vector, Type::I1], fits)?;
        let (width, result) =
            (self.integer(vector, intrinsic.name())?, self.integer(result, intrinsic.name())?);
        let lanes = self.value(arguments[0])?;
        let mut first = self.build.dword(lanes.len() as u32);
        for (index, &lane) in lanes.iter().enumerate().rev() {
            let zero = self.build.constant(self.build.graph[lane].size, 0);
            let (is_set, index) =
                (self.compare(IntPredicate::Ne, width, lane, zero), self.build.dword(index as u32));
            first = self.choose(is_set, index, first);
        }
        Ok(self.resize(first, 32, result.bits, false))
    }
}
