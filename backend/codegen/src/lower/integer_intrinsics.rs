//! LLVM's generic integer intrinsics, in terms of the basic operations.

use gfxc_ir::{IntPredicate, Result, Type, TypeKind, Value};
use gfxc_targets::select::{Intrinsic, IrOp, ValueType};

use super::Lowerer;
use super::integers::Width;
use super::values::Members;
use crate::graph::{Id, Size};

const I32: ValueType = ValueType::I32;

impl Lowerer<'_> {
    /// `None` if it is not one of them.
    pub(super) fn integer_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Option<Members>> {
        use Intrinsic::*;
        let types = &self.module.types;
        let ty = arguments.first().map_or(Type::VOID, |&first| self.type_of(first));
        let reports_overflow = matches!(
            intrinsic,
            UaddWithOverflow
                | UsubWithOverflow
                | UmulWithOverflow
                | SaddWithOverflow
                | SsubWithOverflow
        );
        let expected: &[Type] = match intrinsic {
            Ctpop | Bitreverse | Bswap => &[ty],
            Abs | Ctlz | Cttz => &[ty, Type::I1],
            Fshl | Fshr => &[ty, ty, ty],
            Smin | Smax | Umin | Umax | Scmp | Ucmp | UaddSat | UsubSat | SaddSat | SsubSat => {
                &[ty, ty]
            }
            _ if reports_overflow => &[ty, ty],
            _ => return Ok(None),
        };
        let same_lanes = |other: Type| {
            types.is_int(types.scalar(other)) && types.lanes(other) == types.lanes(ty)
        };
        let result_fits = match &types[result] {
            TypeKind::Struct { fields, .. } => {
                reports_overflow
                    && matches!(**fields, [value, flag] if value == ty && same_lanes(flag) && types.scalar(flag) == Type::I1)
            }
            _ => {
                !reports_overflow
                    && (result == ty || (matches!(intrinsic, Scmp | Ucmp) && same_lanes(result)))
            }
        };
        self.check_signature(intrinsic, arguments, expected, result_fits && same_lanes(ty))?;
        let width = self.integer(ty, intrinsic.name())?;
        if width.bits == 1 {
            return self
                .map_lanes(arguments, |this, lane| this.mask_lane(intrinsic, lane))
                .map(Some);
        }
        if intrinsic == Bswap && !width.bits.is_multiple_of(16) {
            return Err(self.unsupported_on(intrinsic.name(), ty));
        }
        if reports_overflow {
            let mut flags = Members::new();
            let mut members = self.map_lanes(arguments, |this, lane| {
                let (value, flag) = this.with_overflow(intrinsic, width, lane[0], lane[1]);
                flags.push(flag);
                Ok(value)
            })?;
            members.extend(flags);
            return Ok(Some(members));
        }
        let result = self.integer(result, intrinsic.name())?;
        self.map_lanes(
            arguments,
            |this, lane| Ok(this.integer_lane(intrinsic, width, result, lane)),
        )
        .map(Some)
    }

    fn mask_lane(&mut self, intrinsic: Intrinsic, lane: &[Id]) -> Result<Id> {
        use Intrinsic::*;
        Ok(match intrinsic {
            Abs | Ctpop | Bitreverse | Fshl => lane[0],
            Fshr => lane[1],
            Ctlz | Cttz => self.op_with(IrOp::Xor, ValueType::I1, lane[0], 1),
            Umin | Smax => self.op(IrOp::And, ValueType::I1, [lane[0], lane[1]]),
            Umax | Smin | UaddSat => self.op(IrOp::Or, ValueType::I1, [lane[0], lane[1]]),
            _ => return Err(self.unsupported_on(intrinsic.name(), Type::I1)),
        })
    }

    fn integer_lane(
        &mut self,
        intrinsic: Intrinsic,
        width: Width,
        result: Width,
        lane: &[Id],
    ) -> Id {
        use Intrinsic::*;
        let (ty, a, b) = (width.ty, lane[0], lane[lane.len().min(2) - 1]);
        let spare = u64::from(width.room() - width.bits);
        let zero = self.build.constant(Size::of(ty), 0);
        match intrinsic {
            Smin => self.on_filled(IrOp::Smin, width, true, a, b),
            Smax => self.on_filled(IrOp::Smax, width, true, a, b),
            Umin => self.on_filled(IrOp::Umin, width, false, a, b),
            Umax => self.on_filled(IrOp::Umax, width, false, a, b),
            Abs => {
                let negated = self.op(IrOp::Sub, ty, [zero, a]);
                self.on_filled(IrOp::Smax, width, true, a, negated)
            }
            Scmp | Ucmp => {
                let less = if intrinsic == Scmp { IntPredicate::Slt } else { IntPredicate::Ult };
                let [above, below] = [(b, a), (a, b)].map(|(a, b)| {
                    let test = self.compare(less, width, a, b);
                    self.filled(test, Width::new(1), false)
                });
                let order = self.op(IrOp::Sub, I32, [above, below]);
                self.resize(order, 32, result.bits, true)
            }
            Ctpop | Ctlz | Cttz => {
                let count = self.count(intrinsic, width, a);
                self.resize(count, 32, width.bits, false)
            }
            Bitreverse => {
                let reversed = self.op(IrOp::ReverseBits, ty, [a]);
                self.op_with(IrOp::Lshr, ty, reversed, spare)
            }
            Bswap => {
                const REVERSED_BYTES: u32 = 0x0001_0203;
                let order = self.build.dword(REVERSED_BYTES);
                let dwords = self.build.dwords(a).into_iter().rev();
                let dwords: Members = dwords
                    .map(|x| self.op(IrOp::PermuteBytes, ValueType::Void, [x, x, order]))
                    .collect();
                let swapped = self.build.tuple(&dwords);
                self.op_with(IrOp::Lshr, ty, swapped, spare)
            }
            Fshl | Fshr => self.funnel_shift(intrinsic == Fshl, width, a, b, lane[2]),
            UaddSat | UsubSat => {
                let adds = intrinsic == UaddSat;
                let (value, wrapped) = self.with_overflow(
                    if adds { UaddWithOverflow } else { UsubWithOverflow },
                    width,
                    a,
                    b,
                );
                let limit = self.build.constant(Size::of(ty), if adds { u64::MAX } else { 0 });
                self.choose(wrapped, limit, value)
            }
            _ => {
                let checked =
                    if intrinsic == SaddSat { SaddWithOverflow } else { SsubWithOverflow };
                let (value, wrapped) = self.with_overflow(checked, width, a, b);
                let signed = self.filled(a, width, true);
                let sign = self.op_with(IrOp::Ashr, ty, signed, (width.room() - 1).into());
                let limit = self.op_with(IrOp::Xor, ty, sign, width.all_ones() >> 1);
                self.choose(wrapped, limit, value)
            }
        }
    }

    pub(super) fn on_filled(&mut self, op: IrOp, width: Width, signed: bool, a: Id, b: Id) -> Id {
        let operands = [self.filled(a, width, signed), self.filled(b, width, signed)];
        self.op(op, width.ty, operands)
    }

    fn count(&mut self, intrinsic: Intrinsic, width: Width, value: Id) -> Id {
        if intrinsic == Intrinsic::Cttz {
            let stopped = self.op_with(IrOp::Or, width.ty, value, !width.all_ones());
            return self.op(IrOp::TrailingZeros, width.ty, [stopped]);
        }
        let value = self.filled(value, width, false);
        if intrinsic == Intrinsic::Ctpop {
            return self.op(IrOp::CountOnes, width.ty, [value]);
        }
        let zeros = self.op(IrOp::LeadingZeros, width.ty, [value]);
        self.op_with(IrOp::Sub, I32, zeros, (width.room() - width.bits).into())
    }

    fn funnel_shift(&mut self, left: bool, width: Width, high: Id, low: Id, amount: Id) -> Id {
        let ty = width.ty;
        let amount = self.filled(amount, width, false);
        if let (32, known) =
            (width.bits, self.build.graph.constant(amount).map(|amount| amount % 32))
            && (!left || known.is_some_and(|amount| amount != 0))
        {
            let amount = known
                .filter(|_| left)
                .map_or(amount, |amount| self.build.dword(32 - amount as u32));
            return self.op(IrOp::FunnelShift, ValueType::Void, [high, low, amount]);
        }
        let amount = self.op_with(IrOp::Urem, ty, amount, width.bits.into());
        let amount = self.build.extract(amount, 0);
        let last = self.build.dword(width.bits - 1);
        let rest = self.op(IrOp::Sub, I32, [last, amount]);
        let low = self.filled(low, width, false);
        // The other side moves by one first, since it must not move by its whole width at once.
        let high = self.op_with(IrOp::Shl, ty, high, (!left).into());
        let low = self.op_with(IrOp::Lshr, ty, low, left.into());
        let (up, down) = if left { (amount, rest) } else { (rest, amount) };
        let parts = [self.op(IrOp::Shl, ty, [high, up]), self.op(IrOp::Lshr, ty, [low, down])];
        self.op(IrOp::Or, ty, parts)
    }

    fn with_overflow(&mut self, intrinsic: Intrinsic, width: Width, a: Id, b: Id) -> (Id, Id) {
        use Intrinsic::*;
        let op = match intrinsic {
            UaddWithOverflow | SaddWithOverflow => IrOp::Add,
            UmulWithOverflow => IrOp::Mul,
            _ => IrOp::Sub,
        };
        let value = self.op(op, width.ty, [a, b]);
        let wrapped = match intrinsic {
            UaddWithOverflow => self.compare(IntPredicate::Ult, width, value, a),
            UsubWithOverflow => self.compare(IntPredicate::Ult, width, a, b),
            UmulWithOverflow => {
                let raised =
                    self.op_with(IrOp::Shl, width.ty, a, (width.room() - width.bits).into());
                let b = self.filled(b, width, false);
                let lost = self.op(IrOp::UmulHi, width.ty, [raised, b]);
                self.op_with(IrOp::Ne, width.ty, lost, 0)
            }
            _ => {
                let zero = self.build.constant(Size::of(width.ty), 0);
                let lowers = if op == IrOp::Add { IntPredicate::Slt } else { IntPredicate::Sgt };
                let tests = [
                    self.compare(lowers, width, b, zero),
                    self.compare(IntPredicate::Slt, width, value, a),
                ];
                self.op(IrOp::Xor, ValueType::I1, tests)
            }
        };
        (value, wrapped)
    }
}
