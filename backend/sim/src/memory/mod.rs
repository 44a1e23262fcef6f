//! The memory that a kernel sees.
//!
//! Each allocation has a slot of the address space to itself, so a stray address finds nothing. It
//! lies across a 4 GiB boundary, so an address whose carry was lost is stray too.

mod lds;
mod resource;
mod tile;

use std::ops::Range;

use crate::error::{Result, fail};
use crate::{Error, ErrorKind};
pub(crate) use lds::{Lds, LdsTransfer};
pub(crate) use resource::Resource;
pub(crate) use tile::{Element, Groups, Tile};

const SLOT_BITS: u32 = 36;
const BOUNDARY: u64 = 1 << 32;
/// Keeps addresses within the 47 bits of a user's process.
const MAX_SLOT: usize = 2047;
const ALIGNMENT: u64 = 256;

/// The start of the scratch of a workgroup's first wave.
pub(crate) const SCRATCH_ADDRESS: u64 = (1 << SLOT_BITS) + BOUNDARY - ALIGNMENT;
/// Aligned as a page is, because segments can ask for that.
pub(crate) const IMAGE_ADDRESS: u64 = (2 << SLOT_BITS) + BOUNDARY - 0x1000;
const IMAGE_SLOT: usize = 2;
/// Flat addresses from here on are LDS.
pub(crate) const SHARED_APERTURE: u64 = 1 << 57;
/// Flat addresses from here on are scratch.
pub(crate) const PRIVATE_APERTURE: u64 = 1 << 58;

struct Region {
    name: String,
    address: u64,
    bytes: Vec<u8>,
    writable: Vec<Range<usize>>,
}

/// Every allocation but scratch, from `IMAGE_SLOT` on.
pub(crate) struct Global(Vec<Region>);

impl Global {
    pub fn new(image: Vec<u8>, writable: Vec<Range<usize>>) -> Global {
        let name = "the code object".to_owned();
        Global(vec![Region { name, address: IMAGE_ADDRESS, bytes: image, writable }])
    }

    /// Takes `bytes`, until [`Global::release`], and returns their address.
    pub fn allocate(&mut self, name: String, bytes: &mut Vec<u8>, writable: bool) -> Result<u64> {
        let (slot, size) = (IMAGE_SLOT + self.0.len(), bytes.len());
        if slot > MAX_SLOT || size as u64 > 2 * BOUNDARY {
            fail!(Launch, "no room for {name}: the limit is about {MAX_SLOT} buffers of 8 GiB");
        }
        let address =
            ((slot as u64) << SLOT_BITS) + BOUNDARY - size as u64 / 2 / ALIGNMENT * ALIGNMENT;
        let writable = writable.then_some(0..size).into_iter().collect();
        self.0.push(Region { name, address, bytes: std::mem::take(bytes), writable });
        Ok(address)
    }

    pub fn release(&mut self, address: u64) -> Vec<u8> {
        self.region(address).map(|region| std::mem::take(&mut region.bytes)).unwrap_or_default()
    }

    #[inline]
    fn region(&mut self, address: u64) -> Result<&mut Region> {
        let index = ((address >> SLOT_BITS) as usize).wrapping_sub(IMAGE_SLOT);
        match self.0.get_mut(index) {
            Some(region) => Ok(region),
            None => fail!(Fault, "address {address:#x} is in no buffer"),
        }
    }

    #[inline]
    pub fn read(&mut self, address: u64, into: &mut [u8]) -> Result<()> {
        let region = self.region(address)?;
        read(&region.bytes, address.wrapping_sub(region.address), into, &region.name)
    }

    #[inline]
    pub fn write(&mut self, address: u64, from: &[u8]) -> Result<()> {
        let region = self.region(address)?;
        let offset = address.wrapping_sub(region.address);
        let range = within(region.bytes.len(), offset, from.len(), &region.name)?;
        if !region.writable.iter().any(|part| part.start <= range.start && range.end <= part.end) {
            fail!(Fault, "a store to offset {offset} of {}, which is read-only", region.name);
        }
        region.bytes[range].copy_from_slice(from);
        Ok(())
    }
}

/// The `size` bytes at `offset` of something that holds `length`.
#[inline]
fn within(length: usize, offset: u64, size: usize, name: &str) -> Result<Range<usize>> {
    match offset.checked_add(size as u64) {
        Some(end) if end <= length as u64 => Ok(offset as usize..end as usize),
        _ => Err(out_of_bounds(length, offset, size, name)),
    }
}

#[cold]
fn out_of_bounds(length: usize, offset: u64, size: usize, name: &str) -> Error {
    let offset = offset as i64;
    ErrorKind::Fault.error(format_args!(
        "out of bounds: {size}-byte access at offset {offset} of {name}, which has {length} bytes"
    ))
}

/// Compilers widen a load up to its alignment, so one that starts in bounds may end past them.
#[inline]
fn read(bytes: &[u8], offset: u64, into: &mut [u8], name: &str) -> Result<()> {
    const PAST_THE_END: u8 = 0xa5;
    let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or(&[]);
    if let Some(found) = rest.get(..into.len()) {
        into.copy_from_slice(found);
    } else if !rest.is_empty() && offset.is_multiple_of(into.len().next_power_of_two() as u64) {
        into.fill(PAST_THE_END);
        into[..rest.len()].copy_from_slice(rest);
    } else {
        return Err(out_of_bounds(bytes.len(), offset, into.len(), name));
    }
    Ok(())
}

/// One wave's scratch, in which the dwords of its lanes are interleaved.
pub(crate) struct Scratch {
    /// What the kernel may use may be far more than it does, so this grows on demand.
    bytes: Vec<u8>,
    address: u64,
    lanes: u64,
    bytes_per_lane: u64,
    junk: fastrand::Rng,
}

impl Scratch {
    pub fn new(wave: usize, lanes: u32, bytes_per_lane: u32, junk: fastrand::Rng) -> Scratch {
        let (lanes, bytes_per_lane) =
            (u64::from(lanes), u64::from(bytes_per_lane).next_multiple_of(4));
        // With a gap between waves, an overrun cannot look like a sound access of the next.
        let spacing = (lanes * bytes_per_lane + ALIGNMENT).next_multiple_of(ALIGNMENT);
        let address = SCRATCH_ADDRESS + wave as u64 * spacing;
        Scratch { bytes: Vec::new(), address, lanes, bytes_per_lane, junk }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    #[inline]
    pub fn is_meant_by(address: u64) -> bool {
        address >> SLOT_BITS == SCRATCH_ADDRESS >> SLOT_BITS
    }

    #[inline]
    pub fn at(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let offset = address.wrapping_sub(self.address);
        let end = offset.saturating_add(size as u64);
        if end > self.lanes * self.bytes_per_lane {
            let in_lane = (offset as i64).div_euclid(4 * self.lanes as i64) * 4 + offset as i64 % 4;
            return Err(self.out_of_bounds(in_lane as u64, size));
        }
        let known = self.bytes.len();
        if end as usize > known {
            self.bytes.resize(end as usize, 0);
            self.junk.fill(&mut self.bytes[known..]);
        }
        Ok(&mut self.bytes[offset as usize..end as usize])
    }

    /// How far from the start of scratch a lane's byte at `offset` is. `size` bytes must fit there.
    #[inline]
    pub fn interleave(&self, lane: usize, offset: u64, size: usize) -> Result<u64> {
        if offset.saturating_add(size as u64) > self.bytes_per_lane {
            return Err(self.out_of_bounds(offset, size));
        }
        Ok((offset / 4 * self.lanes + lane as u64) * 4 + offset % 4)
    }

    fn out_of_bounds(&self, offset: u64, size: usize) -> Error {
        out_of_bounds(self.bytes_per_lane as usize, offset, size, "a work-item's scratch")
    }
}
