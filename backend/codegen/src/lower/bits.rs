//! Packs members into dwords and back, as memory, bit casts, phis and calls need them.

use gfxc_ir::{Result, Type};
use gfxc_targets::select::{IrOp, ValueType};

use smallvec::smallvec;

use super::Lowerer;
use super::integers::Width;
use super::values::Members;
use crate::graph::{Id, Size};

const I32: ValueType = ValueType::I32;

impl Lowerer<'_> {
    /// The width of each member, and whether the members lie on a grid of dwords.
    fn packed_width(&self, ty: Type) -> Result<(u32, bool)> {
        self.member_size(ty)?;
        let types = &self.module.types;
        let width = types.bits(types.scalar(ty)) as u32;
        Ok((width, self.lanes(ty) == 1 || 32u32.is_multiple_of(width) || width.is_multiple_of(32)))
    }

    /// Lanes that straddle dwords.
    fn pack_loose(&mut self, width: u32, members: &[Id]) -> Members {
        let count = (width as usize * members.len()).div_ceil(32);
        let mut dwords: Members = smallvec![self.build.dword(0); count];
        for (&member, start) in members.iter().zip((0..).step_by(width as usize)) {
            let member = self.filled(member, Width::new(width), false);
            let (first, shift) = (start / 32, start as u64 % 32);
            for (part, at) in self.build.dwords(member).into_iter().zip(first..count) {
                let placed = self.op_with(IrOp::Shl, I32, part, shift);
                dwords[at] = self.op(IrOp::Or, I32, [dwords[at], placed]);
                if shift != 0 && at + 1 < count {
                    let carried = self.op_with(IrOp::Lshr, I32, part, 32 - shift);
                    dwords[at + 1] = self.op(IrOp::Or, I32, [dwords[at + 1], carried]);
                }
            }
        }
        dwords
    }

    /// The member that starts at a bit. Those above its width come along.
    fn member_at(&mut self, dwords: &[Id], start: u32, width: u32) -> Id {
        let dword = |at: u32| dwords[(at as usize).min(dwords.len() - 1)];
        let shift = self.build.dword(start % 32);
        let part = |at| match start % 32 {
            0 => dword(at),
            _ => self.op(IrOp::FunnelShift, ValueType::Void, [dword(at + 1), dword(at), shift]),
        };
        let parts: Members =
            (start / 32..).take(Width::new(width).room() as usize / 32).map(part).collect();
        self.build.tuple(&parts)
    }

    /// Joins fields of `width` bits, the first lowest. Bits above the last are unspecified.
    pub(super) fn join_fields(&mut self, fields: &[Id], width: u32) -> Id {
        if let (16, &[low, high]) = (width, fields) {
            return self.op(IrOp::Pack, ValueType::Void, [low, high]);
        }
        if let Some(whole) = self.whole_of(fields, width) {
            return whole;
        }
        let mut joined = self.build.dword(0);
        for (index, &field) in fields.iter().enumerate() {
            let is_last = index + 1 == fields.len() && width > 1;
            let field = if is_last { field } else { self.resize(field, width, 32, false) };
            let placed = self.op_with(IrOp::Shl, I32, field, u64::from(width) * index as u64);
            joined = self.op(IrOp::Or, I32, [joined, placed]);
        }
        joined
    }

    /// The dword that these fields were taken from, if they are all in their places.
    fn whole_of(&self, fields: &[Id], width: u32) -> Option<Id> {
        let graph = &self.build.graph;
        let is_in_place = |(index, &field): (u64, &Id)| {
            graph.operands_if(field, IrOp::Lshr, I32).is_some_and(|[whole, amount, ..]| {
                whole == fields[0] && graph.constant(amount) == Some(index * u64::from(width))
            })
        };
        (width > 1 && (1..).zip(&fields[1..]).all(is_in_place)).then_some(fields[0])
    }

    /// The field that starts at bit `low`.
    pub(super) fn field_of(&mut self, dword: Id, low: u32, width: u32) -> Id {
        if let (16, Some(halves)) =
            (width, self.build.graph.operands_if(dword, IrOp::Pack, ValueType::Void))
        {
            return halves[low as usize / 16];
        }
        let shifted = self.op_with(IrOp::Lshr, I32, dword, low.into());
        self.resize(shifted, 32, width, false)
    }

    /// The bits of a scalar or vector, as they lie in memory.
    pub(super) fn pack(&mut self, ty: Type, members: &[Id]) -> Result<Members> {
        let (width, is_on_grid) = self.packed_width(ty)?;
        if !is_on_grid {
            return Ok(self.pack_loose(width, members));
        }
        if width == 32 {
            return Ok(Members::from_slice(members));
        }
        if width > 16 {
            let count = width.div_ceil(32) as usize;
            return Ok(members
                .iter()
                .flat_map(|&it| self.build.dwords(it).into_iter().take(count))
                .collect());
        }
        Ok(members
            .chunks(32 / width as usize)
            .map(|fields| self.join_fields(fields, width))
            .collect())
    }

    pub(super) fn unpack(&mut self, ty: Type, dwords: &[Id]) -> Result<Members> {
        let (width, is_on_grid) = self.packed_width(ty)?;
        let lanes = 0..self.member_count(ty)? as u32;
        if width == 32 {
            return Ok(Members::from_slice(&dwords[..lanes.len().min(dwords.len())]));
        }
        if matches!(width, 64 | 128..) {
            let members = dwords.chunks(width as usize / 32).zip(lanes);
            return Ok(members.map(|(member, _)| self.build.tuple(member)).collect());
        }
        if width > 16 || !is_on_grid {
            return Ok(lanes.map(|lane| self.member_at(dwords, lane * width, width)).collect());
        }
        Ok(lanes
            .map(|lane| {
                self.field_of(dwords[(lane * width / 32) as usize], lane * width % 32, width)
            })
            .collect())
    }

    /// In registers, 16-bit lanes go in pairs, and every other member is on its own.
    fn is_paired(&self, ty: Type) -> bool {
        self.module.types.bits(self.module.types.scalar(ty)) == 16
    }

    /// Adds a dword or a mask for each register that a value takes.
    pub(super) fn register_sizes(&self, ty: Type, sizes: &mut Vec<Size>) -> Result<()> {
        for (piece, _) in self.pieces(ty)? {
            let (size, count) = match self.member_size(piece)? {
                Size::Mask => (Size::Mask, self.lanes(piece)),
                _ if self.is_paired(piece) => (Size::DWORD, self.lanes(piece).div_ceil(2)),
                Size::Dwords(dwords) => (Size::DWORD, self.lanes(piece) * usize::from(dwords)),
            };
            sizes.extend(std::iter::repeat_n(size, count));
        }
        Ok(())
    }

    pub(super) fn put_in_registers(
        &mut self,
        ty: Type,
        mut members: &[Id],
        registers: &mut Vec<Id>,
    ) -> Result<()> {
        for (piece, _) in self.pieces(ty)? {
            let lanes;
            (lanes, members) = members.split_at(self.lanes(piece));
            match self.member_size(piece)? {
                Size::Mask => registers.extend(lanes),
                _ if self.is_paired(piece) => registers.extend(self.pack(piece, lanes)?),
                _ => registers.extend(lanes.iter().flat_map(|&lane| self.build.dwords(lane))),
            }
        }
        Ok(())
    }

    pub(super) fn out_of_registers(
        &mut self,
        ty: Type,
        registers: &mut impl Iterator<Item = Id>,
    ) -> Result<Members> {
        let mut members = Members::new();
        for (piece, _) in self.pieces(ty)? {
            let mut take = |count: usize| -> Members { registers.by_ref().take(count).collect() };
            let lanes = self.lanes(piece);
            match self.member_size(piece)? {
                Size::Mask => members.extend(take(lanes)),
                _ if self.is_paired(piece) => {
                    members.extend(self.unpack(piece, &take(lanes.div_ceil(2)))?)
                }
                Size::Dwords(dwords) => {
                    members.extend((0..lanes).map(|_| self.build.tuple(&take(dwords.into()))))
                }
            }
        }
        Ok(members)
    }
}
