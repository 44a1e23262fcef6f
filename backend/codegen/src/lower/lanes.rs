//! Intrinsics that compare, reduce or shuffle values across the active lanes of a wave.

use gfxc_ir::{FloatPredicate, IntPredicate, Result, Type, Value};
use gfxc_targets::select::{Intrinsic, IrOp, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::floats::computed_as;
use super::values::Members;
use crate::graph::{Id, Size};

const I32: ValueType = ValueType::I32;
/// The lanes that `ds_bpermute_b32` reaches on every processor.
const GROUP: u32 = 32;

/// In the order of LLVM's codes, which start from 32.
const INT_PREDICATES: [IntPredicate; 10] = {
    use IntPredicate::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
};

/// In the order of LLVM's codes.
const FLOAT_PREDICATES: [FloatPredicate; 16] = {
    use FloatPredicate::*;
    [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
};

impl Lowerer<'_> {
    /// `None` for an intrinsic of another kind.
    pub(super) fn lane_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Option<Members>> {
        use Intrinsic::*;
        let step = match intrinsic {
            AmdgcnIcmp | AmdgcnFcmp => {
                return self.compare_lanes(intrinsic, result, arguments).map(Some);
            }
            AmdgcnWaveShuffle => return self.shuffle_lanes(result, arguments).map(Some),
            AmdgcnWaveReduceAdd | AmdgcnWaveReduceSub => IrOp::Add,
            AmdgcnWaveReduceAnd => IrOp::And,
            AmdgcnWaveReduceOr => IrOp::Or,
            AmdgcnWaveReduceXor => IrOp::Xor,
            AmdgcnWaveReduceMin => IrOp::Smin,
            AmdgcnWaveReduceMax => IrOp::Smax,
            AmdgcnWaveReduceUmin => IrOp::Umin,
            AmdgcnWaveReduceUmax => IrOp::Umax,
            AmdgcnWaveReduceFadd | AmdgcnWaveReduceFsub => IrOp::Fadd,
            AmdgcnWaveReduceFmin => IrOp::Fmin,
            AmdgcnWaveReduceFmax => IrOp::Fmax,
            _ => return Ok(None),
        };
        // The second argument is a hint about the method.
        self.check_signature(intrinsic, arguments, &[result, Type::I32], true)?;
        let ty = match result {
            Type::I32 => Some(I32),
            Type::I64 => Some(ValueType::I64),
            Type::BFLOAT => None,
            _ => computed_as(result),
        };
        let is_float = matches!(step, IrOp::Fadd | IrOp::Fmin | IrOp::Fmax);
        let ty = ty.filter(|_| is_float != self.module.types.is_int(result));
        let ty = ty.ok_or_else(|| self.unsupported_on(intrinsic.name(), result))?;
        let value = self.scalar(arguments[0])?;
        let total = self.reduce_lanes(step, ty, value);
        Ok(Some(smallvec![match intrinsic {
            AmdgcnWaveReduceSub => {
                let zero = self.build.constant(Size::of(ty), 0);
                self.op(IrOp::Sub, ty, [zero, total])
            }
            AmdgcnWaveReduceFsub => self.op(IrOp::Fneg, ty, [total]),
            _ => total,
        }]))
    }

    fn compare_lanes(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Members> {
        let ty = arguments.first().map_or(Type::VOID, |&first| self.type_of(first));
        let is_float = intrinsic == Intrinsic::AmdgcnFcmp;
        let is_number =
            if is_float { computed_as(ty).is_some() } else { self.module.types.is_int(ty) };
        let fits = is_number && matches!(result, Type::I32 | Type::I64);
        self.check_signature(intrinsic, arguments, &[ty, ty, Type::I32], fits)?;
        let code = self.module.int_of(arguments[2]);
        let code = code.ok_or_else(|| self.error("the predicate must be a constant"))? as usize;
        let test = match (FLOAT_PREDICATES.get(code), INT_PREDICATES.get(code.wrapping_sub(32))) {
            (Some(&test), _) if is_float => self.float_comparison(test, &arguments[..2])?[0],
            (_, Some(&test)) if !is_float => self.integer_comparison(test, &arguments[..2])?[0],
            // The result is undefined.
            _ => self.build.constant(Size::Mask, 0),
        };
        let mask = if result == Type::I32 { I32 } else { ValueType::I64 };
        Ok(smallvec![self.op(IrOp::Ballot, mask, [test])])
    }

    fn lane_number(&mut self) -> Id {
        let (all, zero) = (self.build.dword(u32::MAX), self.build.dword(0));
        let low = self.op(IrOp::CountBelowLo, ValueType::Void, [all, zero]);
        match self.properties.target.wave32() {
            true => low,
            false => self.op(IrOp::CountBelowHi, ValueType::Void, [all, low]),
        }
    }

    /// `value` as it is in another lane. `fetch` is `PullPermute` or `ReadLane`.
    fn in_lane(&mut self, fetch: IrOp, value: Id, lane: Id) -> Id {
        let dwords = self.build.dwords(value);
        let each = |dword| match fetch {
            IrOp::ReadLane => self.op(fetch, I32, [dword, lane]),
            _ => {
                let address = self.op_with(IrOp::Shl, I32, lane, 2);
                self.op(fetch, ValueType::Void, [address, dword])
            }
        };
        let dwords: Members = dwords.into_iter().map(each).collect();
        self.build.tuple(&dwords)
    }

    /// Neighbouring groups of lanes merge, doubling in size. All active lanes of a group hold its
    /// total, so each lane asks the first of them in the other group, if there is one.
    fn reduce_lanes(&mut self, step: IrOp, ty: ValueType, mut value: Id) -> Id {
        let (lane, yes) = (self.lane_number(), self.build.constant(Size::Mask, 1));
        let active = self.op(IrOp::Ballot, ValueType::I64, [yes]);
        for size in (0..GROUP.ilog2()).map(|level| 1u32 << level) {
            let beside = self.op_with(IrOp::Xor, I32, lane, size.into());
            let start = self.op_with(IrOp::And, I32, beside, size.wrapping_neg().into());
            let onward = self.op(IrOp::Lshr, ValueType::I64, [active, start]);
            let onward = self.build.extract(onward, 0);
            let members = self.op_with(IrOp::And, I32, onward, (1 << size) - 1);
            let first = self.op(IrOp::TrailingZeros, I32, [members]);
            let first = self.op(IrOp::Add, I32, [start, first]);
            let other = self.in_lane(IrOp::PullPermute, value, first);
            let (merged, exists) =
                (self.op(step, ty, [value, other]), self.op_with(IrOp::Ne, I32, members, 0));
            value = self.choose(exists, merged, value);
        }
        let first = self.op(IrOp::TrailingZeros, ValueType::I64, [active]);
        let total = self.in_lane(IrOp::ReadLane, value, first);
        if self.properties.target.wave_size() == GROUP {
            return total;
        }
        let above = self.op(IrOp::LeadingZeros, ValueType::I64, [active]);
        let last = self.op_with(IrOp::Xor, I32, above, 63);
        let other = self.in_lane(IrOp::ReadLane, value, last);
        let apart = self.op(IrOp::Xor, I32, [first, last]);
        let (merged, together) =
            (self.op(step, ty, [total, other]), self.op_with(IrOp::Ult, I32, apart, GROUP.into()));
        self.choose(together, total, merged)
    }

    fn shuffle_lanes(&mut self, result: Type, arguments: &[Value]) -> Result<Members> {
        let types = &self.module.types;
        let fits = types.is_sized(result) && !types.is_aggregate(result);
        self.check_signature(Intrinsic::AmdgcnWaveShuffle, arguments, &[result, Type::I32], fits)?;
        let (members, from) = (self.value(arguments[0])?, self.scalar(arguments[1])?);
        let target = self.properties.target;
        let mut dwords = self.pack(result, &members)?;
        for dword in &mut dwords {
            if target.wave32() || target.facts().permutes_whole_wave {
                *dword = self.in_lane(IrOp::PullPermute, *dword, from);
                continue;
            }
            // Nothing else reaches from each half of the wave to the other, whichever lanes are active.
            let source = *dword;
            for lane in 0..target.wave_size() {
                let lane = self.build.dword(lane);
                let (there, is_wanted) = (
                    self.in_lane(IrOp::ReadLane, source, lane),
                    self.op(IrOp::Eq, I32, [from, lane]),
                );
                *dword = self.choose(is_wanted, there, *dword);
            }
        }
        self.unpack(result, &dwords)
    }
}
