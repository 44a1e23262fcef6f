//! Buffer resources: their fields, their bounds and their addresses.

use gfxc_targets::{BoundsCheck, Facts, ResourcePart, Target};

use crate::bits::ones;

/// The fewest records that are interleaved.
const MIN_INDEX_STRIDE: u64 = 8;

#[derive(Clone, Copy)]
pub(crate) struct Resource {
    facts: &'static Facts,
    base: u64,
    stride: u64,
    records: u64,
    /// The bytes in an interleaved element, if it is swizzled.
    element: Option<u64>,
    index_stride: u64,
    add_lane: bool,
    is_bound: bool,
    check: BoundsCheck,
}

impl Resource {
    pub fn new(facts: &'static Facts, bits: u128) -> Resource {
        let mut parts = [0; ResourcePart::ALL.len()];
        for field in facts.resource_fields {
            parts[field.part as usize] =
                (bits >> field.low) as u64 & ones(field.width) | u64::from(field.fixed);
        }
        let get = |part: ResourcePart| parts[part as usize];
        let scale = facts.resource_stride_scales.get(get(ResourcePart::StrideScale) as usize);
        let check = facts.resource_bounds_checks.get(get(ResourcePart::BoundsCheck) as usize);
        let element = if get(ResourcePart::WideElements) != 0 { 16 } else { 4 };
        Resource {
            facts,
            base: get(ResourcePart::Base),
            stride: get(ResourcePart::Stride) * u64::from(*scale.unwrap_or(&1)),
            records: get(ResourcePart::Records),
            element: (get(ResourcePart::Swizzled) != 0).then_some(element),
            index_stride: MIN_INDEX_STRIDE << get(ResourcePart::IndexStride),
            add_lane: get(ResourcePart::AddLane) != 0,
            is_bound: get(ResourcePart::Format) != 0 || get(ResourcePart::AddLane) != 0,
            check: *check.unwrap_or(&BoundsCheck::NotEmpty),
        }
    }

    /// The resource that a runtime gives for the scratch at `address`.
    pub fn for_scratch(target: &Target, address: u64) -> u128 {
        let facts = target.facts();
        let unchecked =
            facts.resource_bounds_checks.iter().position(|&c| c == BoundsCheck::NotEmpty);
        facts.resource_fields.iter().fold(0, |bits, field| {
            let value = match field.part {
                ResourcePart::Base => address,
                ResourcePart::Records => u64::MAX,
                ResourcePart::Swizzled | ResourcePart::AddLane => 1,
                ResourcePart::IndexStride => {
                    (u64::from(target.wave_size()) / MIN_INDEX_STRIDE).ilog2().into()
                }
                ResourcePart::BoundsCheck => unchecked.unwrap_or(0) as u64,
                _ => 0,
            };
            bits | u128::from(value & ones(field.width)) << field.low
        })
    }

    pub fn is_swizzled(&self) -> bool {
        self.element.is_some()
    }

    /// The address of the dword that a scalar load reads at `offset`, unless it is out of bounds.
    pub fn scalar_address(&self, offset: u64) -> Option<u64> {
        let unit = if self.facts.buffer_offsets_are_summed { 1 } else { self.stride.max(1) };
        (offset < self.records * unit).then(|| self.base + offset)
    }

    /// The address of one lane's `size` bytes, unless they are out of bounds.
    #[inline]
    pub fn address(
        &self,
        lane: usize,
        index: Option<u32>,
        offset: u64,
        scalar_offset: u32,
        size: usize,
    ) -> Option<u64> {
        let (inside, outside) = match self.facts.buffer_offsets_are_summed {
            true => (u64::from(scalar_offset), 0),
            false => (0, u64::from(scalar_offset)),
        };
        let offset = offset.wrapping_add(inside) & ones(self.facts.buffer_offset_bits);
        let record = u64::from(index.unwrap_or(0)) + if self.add_lane { lane as u64 } else { 0 };
        let end = offset + size as u64;
        let (has_record, fits_record) = (record < self.records, end <= self.stride);
        let fits_buffer = record * self.stride + end <= self.records;
        let in_bounds = match self.check {
            BoundsCheck::ByAddressing if index.is_some() && self.stride != 0 => has_record,
            BoundsCheck::ByAddressing => {
                self.add_lane || self.is_swizzled() || offset < self.records
            }
            BoundsCheck::IndexAndOffset => has_record && fits_record,
            BoundsCheck::Index => has_record,
            BoundsCheck::NotEmpty => self.records != 0,
            BoundsCheck::Offset if self.is_swizzled() && self.stride != 0 => {
                has_record && fits_record
            }
            BoundsCheck::Offset => end + outside <= self.records,
            BoundsCheck::WholeOffset => self.is_swizzled() || fits_buffer,
            BoundsCheck::WholeOffsetAndRecord => self.is_swizzled() || (fits_buffer && fits_record),
        };
        let from_base = match self.element {
            None => record * self.stride + offset,
            Some(element) => {
                let (group, member) = (record / self.index_stride, record % self.index_stride);
                let row = group * self.stride + offset / element * element;
                row * self.index_stride + member * element + offset % element
            }
        };
        (self.is_bound && in_bounds).then(|| self.base + outside + from_base)
    }
}
