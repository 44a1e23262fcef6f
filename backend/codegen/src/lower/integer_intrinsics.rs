//! LLVM's generic integer intrinsics, in terms of the basic operations.

use gfxc_ir::{IntPredicate, Result, Type, TypeKind, Value};
use gfxc_targets::select::{Intrinsic, IrOp, ValueType};

use super::Lowerer;
use super::integers::Width;
use super::values::Members;
use crate::graph::Id;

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
        let width = self.width_of(ty)?;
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
        let result = self.width_of(result)?;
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
            Umax | Smin | UaddSat | SaddSat => self.op(IrOp::Or, ValueType::I1, [lane[0], lane[1]]),
            UsubSat | SsubSat => {
                let keeps = self.op_with(IrOp::Xor, ValueType::I1, lane[1], 1);
                self.op(IrOp::And, ValueType::I1, [lane[0], keeps])
            }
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
        let (a, b) = (lane[0], lane[lane.len().min(2) - 1]);
        let spare = u128::from(width.room() - width.bits);
        let zero = self.int(width, 0);
        match intrinsic {
            Smin => self.on_filled(IrOp::Smin, width, true, a, b),
            Smax => self.on_filled(IrOp::Smax, width, true, a, b),
            Umin => self.on_filled(IrOp::Umin, width, false, a, b),
            Umax => self.on_filled(IrOp::Umax, width, false, a, b),
            Abs => {
                let negated = self.compute(IrOp::Sub, width, [zero, a]);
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
                let reversed = self.compute(IrOp::ReverseBits, width, [a]);
                self.compute_with(IrOp::Lshr, width, reversed, spare)
            }
            Bswap => {
                const REVERSED_BYTES: u32 = 0x0001_0203;
                let order = self.build.dword(REVERSED_BYTES);
                let dwords = self.build.dwords(a).into_iter().rev();
                let dwords: Members = dwords
                    .map(|x| self.op(IrOp::PermuteBytes, ValueType::Void, [x, x, order]))
                    .collect();
                let swapped = self.build.tuple(&dwords);
                self.compute_with(IrOp::Lshr, width, swapped, spare)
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
                let limit = self.int(width, if adds { u128::MAX } else { 0 });
                self.choose(wrapped, limit, value)
            }
            _ => {
                let checked =
                    if intrinsic == SaddSat { SaddWithOverflow } else { SsubWithOverflow };
                let (value, wrapped) = self.with_overflow(checked, width, a, b);
                let signed = self.filled(a, width, true);
                let sign = self.compute_with(IrOp::Ashr, width, signed, (width.room() - 1).into());
                let limit = self.compute_with(IrOp::Xor, width, sign, width.all_ones() >> 1);
                self.choose(wrapped, limit, value)
            }
        }
    }

    pub(super) fn on_filled(&mut self, op: IrOp, width: Width, signed: bool, a: Id, b: Id) -> Id {
        let operands = [self.filled(a, width, signed), self.filled(b, width, signed)];
        self.compute(op, width, operands)
    }

    fn count(&mut self, intrinsic: Intrinsic, width: Width, value: Id) -> Id {
        if intrinsic == Intrinsic::Cttz {
            let stopped = self.compute_with(IrOp::Or, width, value, !width.all_ones());
            return self.compute(IrOp::TrailingZeros, width, [stopped]);
        }
        let value = self.filled(value, width, false);
        if intrinsic == Intrinsic::Ctpop {
            return self.compute(IrOp::CountOnes, width, [value]);
        }
        let zeros = self.compute(IrOp::LeadingZeros, width, [value]);
        self.op_with(IrOp::Sub, I32, zeros, (width.room() - width.bits).into())
    }

    fn funnel_shift(&mut self, left: bool, width: Width, high: Id, low: Id, amount: Id) -> Id {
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
        let amount = self.modulo_width(amount, width);
        let last = self.build.dword(width.bits - 1);
        let rest = self.op(IrOp::Sub, I32, [last, amount]);
        let low = self.filled(low, width, false);
        // The other side moves by one first, since it must not move by its whole width at once.
        let high = self.compute_with(IrOp::Shl, width, high, (!left).into());
        let low = self.compute_with(IrOp::Lshr, width, low, left.into());
        let (up, down) = if left { (amount, rest) } else { (rest, amount) };
        let parts = [
            self.compute(IrOp::Shl, width, [high, up]),
            self.compute(IrOp::Lshr, width, [low, down]),
        ];
        self.compute(IrOp::Or, width, parts)
    }

    fn with_overflow(&mut self, intrinsic: Intrinsic, width: Width, a: Id, b: Id) -> (Id, Id) {
        use Intrinsic::*;
        let op = match intrinsic {
            UaddWithOverflow | SaddWithOverflow => IrOp::Add,
            UmulWithOverflow => IrOp::Mul,
            _ => IrOp::Sub,
        };
        let value = self.compute(op, width, [a, b]);
        let wrapped = match intrinsic {
            UaddWithOverflow => self.compare(IntPredicate::Ult, width, value, a),
            UsubWithOverflow => self.compare(IntPredicate::Ult, width, a, b),
            UmulWithOverflow => {
                let raised =
                    self.compute_with(IrOp::Shl, width, a, (width.room() - width.bits).into());
                let b = self.filled(b, width, false);
                let lost = self.compute(IrOp::UmulHi, width, [raised, b]);
                self.compute_with(IrOp::Ne, width, lost, 0)
            }
            _ => {
                let zero = self.int(width, 0);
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
