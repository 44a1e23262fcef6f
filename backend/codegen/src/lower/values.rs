//! The members of IR values, and the operations that only rearrange them.

use std::ops::Range;

use arrayvec::ArrayVec;
use gfxc_ir::{Const, ConstKind, InstId, Result, Type, TypeKind, Value, ValueKind};
use gfxc_targets::select::{IrOp, MAX_IR_OPERANDS, ValueType};
use smallvec::{SmallVec, smallvec};

use super::Lowerer;
use crate::graph::{Id, Size};
use crate::limits;

pub type Members = SmallVec<[Id; 4]>;

#[inline]
fn one(member: Id) -> Members {
    Members::from_buf_and_len([member; 4], 1)
}

#[derive(Clone, Copy, Default)]
pub struct Stored {
    start: u32,
    len: u32,
}

impl Stored {
    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

impl Lowerer<'_> {
    #[inline]
    fn store_members(&mut self, members: &[Id]) -> Stored {
        let stored = Stored { start: self.members.len() as u32, len: members.len() as u32 };
        match members {
            &[only] => self.members.push(only),
            _ => self.members.extend_from_slice(members),
        }
        stored
    }

    #[inline]
    pub(super) fn define(&mut self, id: InstId, members: &[Id]) {
        self.values[id.index()] = self.store_members(members);
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.function.type_of(&self.module.constants, value)
    }

    #[inline]
    fn stored(&mut self, value: Value) -> Result<Stored> {
        match value.kind() {
            ValueKind::Inst(id) => Ok(self.values[id.index()]),
            ValueKind::Const(constant) => self.stored_constant(constant),
            ValueKind::Block(_) => Err(self.unsupported("a label as a value")),
        }
    }

    fn stored_constant(&mut self, constant: Const) -> Result<Stored> {
        let slot = constant.index() % self.recent_constants.len();
        if let Some((known, stored)) = self.recent_constants[slot]
            && known == constant
        {
            return Ok(stored);
        }
        let mut members = Members::new();
        self.member_count(self.module.constants[constant].ty)?;
        self.constant(constant, &mut members)?;
        let stored = self.store_members(&members);
        // Any other node belongs to a block.
        if members.iter().all(|&member| self.build.graph.constant(member).is_some()) {
            self.recent_constants[slot] = Some((constant, stored));
        }
        Ok(stored)
    }

    pub(super) fn value(&mut self, value: Value) -> Result<Members> {
        let stored = self.stored(value)?;
        Ok(match self.members[stored.range()] {
            [only] => one(only),
            ref members => Members::from_slice(members),
        })
    }

    /// A value that is known to have one member.
    #[inline]
    pub(super) fn scalar(&mut self, value: Value) -> Result<Id> {
        let stored = self.stored(value)?;
        Ok(self.members[stored.range()][0])
    }

    pub(super) fn member_count(&self, ty: Type) -> Result<usize> {
        let count = match &self.module.types[ty] {
            TypeKind::Void => 0,
            TypeKind::Vector { lanes, .. } => (*lanes).into(),
            TypeKind::Array { element, length } => {
                length.saturating_mul(self.member_count(*element)?.max(1) as u64)
            }
            TypeKind::Struct { fields, .. } => fields.iter().try_fold(0, |sum, &field| {
                let sum = sum + self.member_count(field)?.max(1) as u64;
                if sum > limits::VALUE_MEMBERS { Err(self.too_many_members()) } else { Ok(sum) }
            })?,
            _ => 1,
        };
        if count > limits::VALUE_MEMBERS {
            Err(self.too_many_members())
        } else {
            Ok(count as usize)
        }
    }

    fn too_many_members(&self) -> gfxc_ir::Error {
        self.error(format!("a value has more than {} members", limits::VALUE_MEMBERS))
    }

    /// The scalars and vectors that a value is made of, each with its offset in memory.
    pub(super) fn pieces(&self, ty: Type) -> Result<SmallVec<[(Type, u64); 2]>> {
        let types = &self.module.types;
        if !types.is_aggregate(ty) && ty != Type::VOID {
            return Ok(SmallVec::from_buf_and_len([(ty, 0); 2], 1));
        }
        self.member_count(ty)?;
        let (mut pieces, mut pending): (SmallVec<[_; 2]>, SmallVec<[_; 2]>) =
            (smallvec![], smallvec![(ty, 0)]);
        while let Some((ty, offset)) = pending.pop() {
            if types.is_aggregate(ty) {
                let members =
                    (0..types.member_count(ty)).rev().filter_map(|index| types.member(ty, index));
                pending.extend(members.map(|(member, within)| (member, offset + within)));
            } else if ty != Type::VOID {
                pieces.push((ty, offset));
            }
        }
        Ok(pieces)
    }

    pub(super) fn lanes(&self, ty: Type) -> usize {
        self.module.types.lanes(ty).unwrap_or(1) as usize
    }

    /// The size of each member of a scalar or vector.
    pub(super) fn member_size(&self, ty: Type) -> Result<Size> {
        let types = &self.module.types;
        match types.bits(types.scalar(ty)) {
            1 => Ok(Size::Mask),
            65..=128 => Ok(Size::Dwords(4)),
            bits @ (2..=64 | 160) => Ok(Size::Dwords(bits.div_ceil(32) as u8)),
            _ => Err(self.unsupported(format_args!("the type `{}`", types.display(ty)))),
        }
    }

    pub(super) fn number(&mut self, size: Size, bits: u128) -> Id {
        match size {
            Size::Dwords(count @ 3..) => {
                let dwords: Members = (0..count)
                    .map(|index| self.build.dword(bits.unbounded_shr(32 * u32::from(index)) as u32))
                    .collect();
                self.build.tuple(&dwords)
            }
            _ => self.build.constant(size, bits as u64),
        }
    }

    /// Undefined values are zeros.
    fn constant(&mut self, constant: Const, members: &mut Members) -> Result<()> {
        let constant = &self.module.constants[constant];
        match &constant.kind {
            ConstKind::Int(bits) => {
                members.push(self.number(self.member_size(constant.ty)?, *bits))
            }
            ConstKind::Float(bits) => {
                members.push(self.number(self.member_size(constant.ty)?, (*bits).into()))
            }
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => {
                for (piece, _) in self.pieces(constant.ty)? {
                    let zero = self.number(self.member_size(piece)?, 0);
                    members.extend(std::iter::repeat_n(zero, self.lanes(piece)));
                }
            }
            ConstKind::Aggregate(parts) => {
                parts.iter().try_for_each(|&part| self.constant(part, members))?
            }
            ConstKind::Splat(lane) => {
                (0..self.lanes(constant.ty)).try_for_each(|_| self.constant(*lane, members))?
            }
            ConstKind::Bytes(bytes) => {
                members.extend(bytes.iter().map(|&byte| self.build.dword(byte.into())))
            }
            ConstKind::Address(name) => members.push(self.address_of(*name)?),
            ConstKind::Expr(_) | ConstKind::Metadata(_) => {
                return Err(self.unsupported("this kind of constant"));
            }
        }
        Ok(())
    }

    /// Applies `each` lane by lane. An operand with one member serves every lane.
    pub(super) fn map_lanes(
        &mut self,
        operands: &[Value],
        mut each: impl FnMut(&mut Self, &[Id]) -> Result<Id>,
    ) -> Result<Members> {
        let mut values: ArrayVec<Stored, MAX_IR_OPERANDS> = ArrayVec::new();
        for &operand in operands {
            values.push(self.stored(operand)?);
        }
        let mut of_lane = |this: &mut Self, index: u32| {
            let mut lane = [Id(0); MAX_IR_OPERANDS];
            for (member, value) in lane.iter_mut().zip(&values) {
                *member = this.members[(value.start + index.min(value.len - 1)) as usize];
            }
            each(this, &lane[..values.len()])
        };
        let lanes = values.iter().map(|value| value.len).max().unwrap_or(1);
        let mut members = Members::with_capacity(lanes as usize);
        for index in 0..lanes {
            members.push(of_lane(self, index)?);
        }
        Ok(members)
    }

    pub(super) fn choose(&mut self, condition: Id, a: Id, b: Id) -> Id {
        match self.build.graph[a].size {
            Size::Mask => return self.op(IrOp::Select, ValueType::I1, [condition, a, b]),
            Size::DWORD => return self.op(IrOp::Select, ValueType::I32, [condition, a, b]),
            _ => {}
        }
        let halves = self.build.dwords(a).into_iter().zip(self.build.dwords(b));
        let chosen: Members =
            halves.map(|(a, b)| self.op(IrOp::Select, ValueType::I32, [condition, a, b])).collect();
        self.build.tuple(&chosen)
    }

    pub(super) fn select(&mut self, operands: &[Value]) -> Result<Members> {
        if self.stored(operands[1])?.len == 0 {
            return Ok(Members::new());
        }
        self.map_lanes(operands, |this, lane| Ok(this.choose(lane[0], lane[1], lane[2])))
    }

    /// For each lane, whether a variable index names it.
    fn lane_tests(&mut self, index: Value, lanes: usize) -> Result<Members> {
        let (width, index) = (self.width_of(self.type_of(index))?, self.scalar(index)?);
        let index = self.resize(index, width.bits, 32, false);
        Ok((0..lanes as u64)
            .map(|lane| self.op_with(IrOp::Eq, ValueType::I32, index, lane))
            .collect())
    }

    pub(super) fn extract_element(&mut self, operands: &[Value]) -> Result<Members> {
        if let Some(index) = self.module.int_of(operands[1]) {
            let Stored { start, len } = self.stored(operands[0])?;
            return Ok(one(self.members[start as usize + index.min((len - 1).into()) as usize]));
        }
        let vector = self.value(operands[0])?;
        let candidates =
            self.lane_tests(operands[1], vector.len())?.into_iter().zip(vector.clone());
        Ok(smallvec![
            candidates.fold(vector[0], |so_far, (test, lane)| self.choose(test, lane, so_far))
        ])
    }

    /// Defines its result where it is stored, since vectors are built by long runs of these.
    pub(super) fn insert_element(&mut self, id: InstId) -> Result<()> {
        let operands = self.function.operands(id);
        let (old, element) = (self.stored(operands[0])?, self.scalar(operands[1])?);
        if let Some(index) = self.module.int_of(operands[2]) {
            let start = self.members.len();
            self.members.extend_from_within(old.range());
            self.members[start + index.min((old.len - 1).into()) as usize] = element;
            self.values[id.index()] = Stored { start: start as u32, ..old };
            return Ok(());
        }
        let lanes = self.lane_tests(operands[2], old.len as usize)?.into_iter().zip(old.range());
        let new: Members =
            lanes.map(|(test, at)| self.choose(test, element, self.members[at])).collect();
        self.define(id, &new);
        Ok(())
    }

    pub(super) fn shuffle(&mut self, ty: Type, operands: &[Value]) -> Result<Members> {
        let [first, second] = [self.stored(operands[0])?, self.stored(operands[1])?];
        let [first, second] = [first, second].map(|stored| &self.members[stored.range()]);
        let mask =
            operands[2].as_const().ok_or_else(|| self.unsupported("a variable shuffle mask"))?;
        let source = |lane| {
            let index = self.module.constants.int_lane(mask, lane)? as usize;
            first.get(index).or_else(|| second.get(index - first.len()))
        };
        Ok((0..self.member_count(ty)?).map(|lane| *source(lane).unwrap_or(&first[0])).collect())
    }

    fn leaves(&self, ty: Type) -> Result<usize> {
        if !self.module.types.is_aggregate(ty) {
            return Ok(self.lanes(ty));
        }
        Ok(self.pieces(ty)?.iter().map(|piece| self.lanes(piece.0)).sum())
    }

    /// The members of an aggregate that a path of indices leads to.
    fn member_range(&self, mut ty: Type, path: &[Value]) -> Result<Range<usize>> {
        let mut start = 0;
        for &step in path {
            let index = self.module.int_of(step).unwrap_or(0) as usize;
            ty = match &self.module.types[ty] {
                TypeKind::Struct { fields, .. } => {
                    for &before in &fields[..index] {
                        start += self.leaves(before)?;
                    }
                    fields[index]
                }
                &TypeKind::Array { element, .. } => {
                    start += index * self.leaves(element)?;
                    element
                }
                _ => ty,
            };
        }
        Ok(start..start + self.leaves(ty)?)
    }

    pub(super) fn extract_value(&mut self, operands: &[Value]) -> Result<Members> {
        let range = self.member_range(self.type_of(operands[0]), &operands[1..])?;
        let aggregate = self.stored(operands[0])?;
        Ok(Members::from_slice(&self.members[aggregate.range()][range]))
    }

    pub(super) fn insert_value(&mut self, operands: &[Value]) -> Result<Members> {
        let range = self.member_range(self.type_of(operands[0]), &operands[2..])?;
        let mut aggregate = self.value(operands[0])?;
        aggregate[range].copy_from_slice(&self.value(operands[1])?);
        Ok(aggregate)
    }
}
