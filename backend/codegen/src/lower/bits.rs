//! Packs members into dwords and back, as memory, bit casts, phis and calls need them.

use gfxc_ir::{Result, Type};
use gfxc_targets::select::{IrOp, ValueType};

use smallvec::{SmallVec, smallvec};

use super::Lowerer;
use super::integers::Width;
use super::values::Members;
use crate::graph::Id;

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
        if let Some(chosen) = self.join_choices(fields, width) {
            return chosen;
        }
        if let (16, &[low, high]) = (width, fields) {
            return self.op(IrOp::Pack, ValueType::Void, [low, high]);
        }
        if let Some(whole) = self.whole_of(fields, width) {
            return whole;
        }
        if width == 8 && fields.len() > 1 && fields.iter().any(|&it| self.build.graph[it].varies) {
            return self.join_bytes(fields);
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

    /// Makes one choice between dwords, in place of one for each field, where that takes no joining.
    fn join_choices(&mut self, fields: &[Id], width: u32) -> Option<Id> {
        let graph = &self.build.graph;
        let [condition, ..] = graph.operands_if(*fields.get(1)?, IrOp::Select, I32)?;
        let side = |position: usize| {
            let of_field = |&field: &Id| {
                let operands = graph.operands_if(field, IrOp::Select, I32)?;
                (operands[0] == condition).then_some(operands[position])
            };
            let side: Members = fields.iter().map(of_field).collect::<Option<_>>()?;
            let is_constant = side.iter().all(|&field| graph.constant(field).is_some());
            (is_constant || self.whole_of(&side, width).is_some()).then_some(side)
        };
        let [a, b] = [side(1)?, side(2)?].map(|side| self.join_fields(&side, width));
        Some(self.choose(condition, a, b))
    }

    /// Picks the bytes from the dwords that they were taken from, two dwords at a time.
    fn join_bytes(&mut self, fields: &[Id]) -> Id {
        let graph = &self.build.graph;
        let place_of = |&field: &Id| {
            let shifted = graph.operands_if(field, IrOp::Lshr, I32);
            match shifted.map(|[whole, amount, ..]| (whole, graph.constant(amount))) {
                Some((whole, Some(bits @ (8 | 16 | 24)))) => (whole, bits as u32 / 8),
                _ => (field, 0),
            }
        };
        let mut bytes: SmallVec<[(Id, u32); 4]> = fields.iter().map(place_of).collect();
        if let Some(joined) = self.pick_bytes(&bytes) {
            return joined;
        }
        for half in bytes.chunks_mut(2).filter(|half| half.len() == 2 && half[0].0 != half[1].0) {
            // With the neighbouring bytes too, a transposition needs each such dword twice.
            let (first, second, odd) = (half[0], half[1], half[0].1 % 2);
            let beside = |(dword, byte): (Id, u32)| (dword, byte ^ 1);
            let mut wanted = [first, second, beside(first), beside(second)];
            wanted.rotate_left(2 * odd as usize);
            let mixed = self.pick_bytes(&wanted).expect("they come from two dwords");
            (half[0], half[1]) = ((mixed, 2 * odd), (mixed, 2 * odd + 1));
        }
        self.pick_bytes(&bytes).expect("each half now comes from one dword")
    }

    /// Each byte is a dword and a place in it. `None` if there are more than two dwords.
    fn pick_bytes(&mut self, bytes: &[(Id, u32)]) -> Option<Id> {
        let low = bytes[0].0;
        let high = bytes.iter().map(|byte| byte.0).find(|&dword| dword != low).unwrap_or(low);
        let mut selector = 0;
        for &(dword, place) in bytes.iter().rev() {
            let side = [low, high].iter().position(|&it| it == dword)?;
            selector = selector << 8 | (4 * side as u32 + place);
        }
        let selector = self.build.dword(selector);
        Some(self.op(IrOp::PermuteBytes, ValueType::Void, [high, low, selector]))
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
}
