//! Works out which bytes of which memory one lane of an access means.

use std::ops::Range;

use gfxc_mc::Inst;
use gfxc_targets::isa::{Modifier, Role, Tag};
use gfxc_targets::{Facts, Target};
use smallvec::{SmallVec, smallvec};

use super::modifier_of;
use super::scalar::Scalar;
use crate::bits::ones;
use crate::error::{Result, fail};
use crate::memory::{PRIVATE_APERTURE, Resource, SHARED_APERTURE};
use crate::object::Allocation;
use crate::wave::{FLAT_SCRATCH, M0, Wave};

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Scratch is part of it.
    Global(u64),
    Lds(u32),
}

/// Where each run of a lane's bytes is. Bytes outside a buffer resource's bounds are in none.
pub(super) type Spans = SmallVec<[(Range<usize>, Place); 4]>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    Lds,
    Global,
    Flat,
    Scratch,
    Buffer,
}

/// The operands that make up a vector memory or LDS address.
pub(super) struct Address {
    facts: &'static Facts,
    space: Space,
    /// The first register of `addr`.
    vector: Option<usize>,
    /// `saddr` or `soffset`.
    scalar: Option<Scalar>,
    resource: usize,
    has_index: bool,
    has_offset: bool,
    /// What a vector offset is multiplied by.
    scale: i64,
    pub offset: i64,
}

/// Where the operand called `role` starts, if it is a register.
pub(super) fn register(allocation: &Allocation, inst: &Inst, role: Role) -> Result<Option<usize>> {
    let reg = inst.operand(role).and_then(|operand| operand.as_reg());
    reg.map(|reg| allocation.locate(reg)).transpose()
}

pub(super) fn resource_at(facts: &'static Facts, wave: &Wave, index: usize) -> Resource {
    Resource::new(facts, u128::from(wave.pair(index)) | u128::from(wave.pair(index + 2)) << 64)
}

/// The LDS address in `m0`.
pub(super) fn lds_base(facts: &Facts, wave: &Wave) -> u32 {
    wave.scalars[M0] & (facts.lds_bytes.next_power_of_two() - 1)
}

impl Address {
    pub fn new(
        target: &Target,
        allocation: &Allocation,
        inst: &Inst,
        bytes: usize,
    ) -> Result<Address> {
        let spaces = [
            (Tag::Global, Space::Global),
            (Tag::Flat, Space::Flat),
            (Tag::Scratch, Space::Scratch),
            (Tag::Buffer, Space::Buffer),
        ];
        let space = spaces.iter().find(|row| inst.op.is(row.0)).map_or(Space::Lds, |row| row.1);
        let role = if space == Space::Buffer { Role::Soffset } else { Role::Saddr };
        let has_scalar = inst.operand(role).is_some_and(|operand| !operand.is_off());
        Ok(Address {
            facts: target.facts(),
            space,
            vector: register(allocation, inst, Role::Addr)?,
            scalar: has_scalar.then(|| Scalar::source(allocation, inst, role)).transpose()?,
            resource: register(allocation, inst, Role::Rsrc)?.unwrap_or(0),
            has_index: modifier_of(inst, Modifier::Idxen) != 0,
            has_offset: modifier_of(inst, Modifier::Offen) != 0,
            scale: if modifier_of(inst, Modifier::ScaleOffset) != 0 { bytes as i64 } else { 1 },
            offset: modifier_of(inst, Modifier::Offset).into(),
        })
    }

    pub fn resource(&self, wave: &Wave) -> Option<Resource> {
        (self.space == Space::Buffer).then(|| resource_at(self.facts, wave, self.resource))
    }

    /// The spans of `size` bytes at `offset` from the lane's address. A buffer checks each `unit` of
    /// them against its bounds.
    #[inline]
    pub fn spans(
        &self,
        wave: &Wave,
        resource: Option<&Resource>,
        lane: usize,
        offset: i64,
        [size, unit]: [usize; 2],
    ) -> Result<Spans> {
        let vector = |dword| self.vector.map_or(0, |first| wave.lane(first + dword, lane));
        let scalar = self.scalar.map(|scalar| scalar.get(wave));
        let extend = |word: u32, signed| if signed { i64::from(word as i32) } else { word.into() };
        if let Some(resource) = resource {
            let index = self.has_index.then(|| vector(0));
            let start = if self.has_offset { vector(self.has_index.into()) } else { 0 };
            let start = u64::from(start).wrapping_add_signed(offset);
            let misalignment = if resource.is_swizzled() { start as usize % unit } else { 0 };
            let span = |piece: Range<usize>| {
                let (offset, scalar) = (start + piece.start as u64, scalar.unwrap_or(0) as u32);
                let address = resource.address(lane, index, offset, scalar, piece.len())?;
                Some((piece, Place::Global(address)))
            };
            return Ok(pieces(size, unit, misalignment).filter_map(span).collect());
        }
        match self.space {
            Space::Lds => {
                let by_lane = || lds_base(self.facts, wave) + (lane * size) as u32;
                let base = if self.vector.is_some() { vector(0) } else { by_lane() };
                Ok(smallvec![(0..size, Place::Lds(base.wrapping_add(offset as u32)))])
            }
            Space::Scratch => {
                let signed = self.facts.signed_scratch_addresses;
                let base = extend(scalar.unwrap_or(0) as u32, signed);
                let start = base + extend(vector(0), signed) * self.scale + offset;
                private(wave, lane, start as u64, size)
            }
            _ => {
                let base = match scalar {
                    None => u64::from(vector(0)) | u64::from(vector(1)) << 32,
                    Some(base) => base.wrapping_add_signed(
                        extend(vector(0), self.facts.signed_global_offsets) * self.scale,
                    ),
                };
                let address = base.wrapping_add_signed(offset);
                if self.space == Space::Flat && address >= SHARED_APERTURE {
                    return self.through_aperture(wave, lane, address, size);
                }
                Ok(smallvec![(0..size, Place::Global(address))])
            }
        }
    }

    fn through_aperture(
        &self,
        wave: &Wave,
        lane: usize,
        address: u64,
        size: usize,
    ) -> Result<Spans> {
        let (aperture, offset) = (address & !ones(32), address & ones(32));
        if aperture == SHARED_APERTURE {
            return Ok(smallvec![(0..size, Place::Lds(offset as u32))]);
        }
        let bit = self.facts.flat_scratch_lane_bit;
        if bit == 0 && aperture == PRIVATE_APERTURE {
            return private(wave, lane, offset, size);
        }
        let owner = aperture.wrapping_sub(PRIVATE_APERTURE) >> bit;
        if bit == 0 || owner >= wave.lanes as u64 {
            fail!(Fault, "address {address:#x} is in no buffer and no aperture");
        }
        if aperture & ones(bit) != (wave.index as u64) << 32 {
            fail!(Unsupported, "an access to the scratch of another wave is not simulated");
        }
        private(wave, owner as usize, offset, size)
    }
}

/// Cuts `size` bytes, which start `misalignment` past a multiple of `unit`, at such multiples.
fn pieces(size: usize, unit: usize, misalignment: usize) -> impl Iterator<Item = Range<usize>> {
    let ends = (unit - misalignment..size + unit).step_by(unit);
    ends.map(move |end| end.saturating_sub(unit)..end.min(size))
}

fn private(wave: &Wave, lane: usize, start: u64, size: usize) -> Result<Spans> {
    let base = wave.pair(FLAT_SCRATCH);
    if base != wave.scratch.address() {
        fail!(Fault, "scratch is used, but its base holds {base:#x}, which is not this wave's");
    }
    let span = |piece: Range<usize>| {
        let offset = start.wrapping_add(piece.start as u64);
        let from_base = wave.scratch.interleave(lane, offset, piece.len())?;
        Ok((piece, Place::Global(base + from_base)))
    };
    pieces(size, 4, start as usize % 4).map(span).collect()
}
