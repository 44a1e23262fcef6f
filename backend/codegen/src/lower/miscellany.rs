//! The generic intrinsics that rearrange lanes, and a few others that belong to no family.

use gfxc_ir::{CastOp, Result, Type, Value};
use gfxc_targets::select::{Intrinsic, IrOp, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Id, Size};

impl Lowerer<'_> {
    /// `None` if it is not one of them.
    pub(super) fn miscellaneous(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Option<Members>> {
        use Intrinsic::*;
        let members = match (intrinsic, arguments) {
            (
                Stepvector | VectorReverse | VectorExtract | VectorInsert | VectorInterleave2
                | VectorDeinterleave2,
                _,
            ) => self.rearrange(intrinsic, result, arguments)?,
            (ArithmeticFence, &[value]) if self.type_of(value) == result => {
                Some(self.value(value)?)
            }
            (AmdgcnAddrspacecastNonnull, &[pointer]) => {
                Some(self.cast(CastOp::AddrSpaceCast, pointer, result)?)
            }
            (ReadRegister | ReadVolatileRegister, &[name]) => self.read_register(result, name)?,
            (FptruncRound, &[value, mode]) => self.directed_truncation(result, value, mode)?,
            (
                ArithmeticFence
                | AmdgcnAddrspacecastNonnull
                | ReadRegister
                | ReadVolatileRegister
                | FptruncRound,
                _,
            ) => None,
            _ => return Ok(None),
        };
        members.map(Some).ok_or_else(|| self.wrong_signature(intrinsic))
    }

    /// `None` if the signature is wrong.
    fn rearrange(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Option<Members>> {
        use Intrinsic::*;
        let types = &self.module.types;
        let pieces = self.pieces(result)?;
        let Some(&(first, _)) = pieces.first() else { return Ok(None) };
        let suits = |ty| types.lanes(ty).is_some() && types.scalar(ty) == types.scalar(first);
        let has_index = matches!(intrinsic, VectorExtract | VectorInsert);
        let (vectors, index) = arguments.split_at(arguments.len().saturating_sub(has_index.into()));
        if !pieces
            .iter()
            .map(|piece| piece.0)
            .chain(vectors.iter().map(|&it| self.type_of(it)))
            .all(suits)
        {
            return Ok(None);
        }
        let count = self.member_count(result)?;
        let start = index.first().and_then(|&index| self.module.int_of(index));
        let start = start.and_then(|start| u16::try_from(start).ok()).map(usize::from);
        let vectors =
            vectors.iter().map(|&vector| self.value(vector)).collect::<Result<Vec<_>>>()?;
        let members: Members = match (intrinsic, &vectors[..], start) {
            (Stepvector, [], _) if types.is_int(types.scalar(first)) => {
                let size = self.member_size(first)?;
                (0..count as u128).map(|lane| self.number(size, lane)).collect()
            }
            (VectorReverse, [all], _) => all.iter().rev().copied().collect(),
            (VectorExtract, [all], Some(start)) => {
                all.iter().skip(start).take(count).copied().collect()
            }
            (VectorInsert, [all, part], Some(start)) if start + part.len() <= all.len() => {
                [&all[..start], part, &all[start + part.len()..]].concat().into()
            }
            (VectorInterleave2, [even, odd], _) => {
                even.iter().zip(odd).flat_map(|(&a, &b)| [a, b]).collect()
            }
            (VectorDeinterleave2, [all], _) => {
                all.iter().step_by(2).chain(all[1..].iter().step_by(2)).copied().collect()
            }
            _ => Members::new(),
        };
        Ok((members.len() == count).then_some(members))
    }

    fn read_register(&mut self, result: Type, name: Value) -> Result<Option<Members>> {
        let module = self.module;
        let name =
            module.md_of(name).and_then(|md| module.md_string(*module.md_node(md)?.first()?));
        let all = self.build.constant(Size::Mask, 1);
        let active = self.op(IrOp::Ballot, ValueType::I64, [all]);
        Ok(match (name, result) {
            (Some("exec"), Type::I64) => Some(smallvec![active]),
            (Some("exec_lo"), Type::I32) => Some(smallvec![self.build.extract(active, 0)]),
            (Some("exec_hi"), Type::I32) => Some(smallvec![self.build.extract(active, 1)]),
            (Some("exec" | "exec_lo" | "exec_hi") | None, _) => None,
            (Some(name), _) => {
                return Err(self.unsupported(format_args!("reading the register `{name}`")));
            }
        })
    }

    /// Rounds to nearest, and steps to the neighbour if that went the wrong way.
    fn directed_truncation(
        &mut self,
        result: Type,
        value: Value,
        mode: Value,
    ) -> Result<Option<Members>> {
        let (module, types) = (self.module, &self.module.types);
        let (from, to) = (types.scalar(self.type_of(value)), types.scalar(result));
        let mode = module.md_of(mode).and_then(|md| module.md_string(md)).unwrap_or("");
        let narrows =
            types.is_float(from) && types.is_float(to) && types.bits(to) < types.bits(from);
        let is_known = ["round.tonearest", "round.upward", "round.downward", "round.towardzero"]
            .contains(&mode);
        if !narrows || !is_known || types.lanes(result) != types.lanes(self.type_of(value)) {
            return Ok(None);
        }
        let lane = |this: &mut Self, lane: &[Id]| {
            let nearest = this.convert_float(lane[0], from, to);
            let back = this.convert_float(nearest, to, from);
            let sizes = [
                this.float_lane(IrOp::Fabs, from, lane)?,
                this.float_lane(IrOp::Fabs, from, &[back])?,
            ];
            let is_too_large = this.float_lane(IrOp::Flt, from, &sizes)?;
            let is_wrong = match mode {
                "round.upward" => this.float_lane(IrOp::Flt, from, &[back, lane[0]])?,
                "round.downward" => this.float_lane(IrOp::Flt, from, &[lane[0], back])?,
                "round.towardzero" => is_too_large,
                _ => return Ok(nearest),
            };
            let [smaller, larger] =
                [u64::MAX, 1].map(|step| this.op_with(IrOp::Add, ValueType::I32, nearest, step));
            let neighbour = this.choose(is_too_large, smaller, larger);
            Ok(this.choose(is_wrong, neighbour, nearest))
        };
        self.map_lanes(&[value], lane).map(Some)
    }
}
