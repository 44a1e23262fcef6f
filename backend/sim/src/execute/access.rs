//! Loads, stores and atomics. Lanes take their turns in rising order.

use gfxc_mc::{Inst, Reg};
use gfxc_targets::isa::{Modifier, Op, Role, Tag};
use gfxc_targets::meaning::{self, Context, Meaning, Settings, Transfer};
use gfxc_targets::sync::{EventRule, Waits};
use gfxc_targets::{Setting, Target};
use smallvec::{SmallVec, smallvec};

use super::address::{Address, Place, Spans, lds_base, register, resource_at};
use super::scalar::Scalar;
use super::{Machine, modifier_of, no_meaning};
use crate::bits::{lanes_of, ones};
use crate::error::{Result, fail};
use crate::memory::{LdsTransfer, Scratch};
use crate::object::Allocation;
use crate::wave::{EXEC, Wave};

/// The most that one lane moves at one address.
type Bytes = [u8; 16];
type Atomic = fn(&Context, u64, [u64; 2]) -> u64;

pub(crate) enum Access {
    Scalar(ScalarLoad),
    Vector(VectorAccess),
}

pub(crate) struct ScalarLoad {
    transfer: Transfer,
    result: usize,
    /// An address, or a buffer resource.
    base: usize,
    is_buffer: bool,
    register_offset: Scalar,
    scale: u64,
    offset: i64,
}

enum Kind {
    Load,
    /// A load that gives each lane this many dwords, from all over a tile.
    Transpose(usize),
    Store,
    Atomic(Atomic),
    /// At a barrier in LDS, once the asynchronous loads before it have finished.
    Arrive,
    /// To the LDS address in `m0` and the lane's place after it, or to the one in this register.
    ToLds(Option<usize>),
    /// From the LDS address in this register.
    FromLds(usize),
}

/// What an access does at one of its addresses.
struct Part {
    offset: i64,
    result: Option<usize>,
    /// The registers of the value that it sends, and of a second one for an atomic.
    sent: [Option<usize>; 2],
}

pub(crate) struct VectorAccess {
    kind: Kind,
    transfer: Transfer,
    address: Address,
    parts: SmallVec<[Part; 2]>,
    /// Error-corrected registers are written whole, so a load into one half clears the other.
    clears_other_half: bool,
}

impl Access {
    pub fn new(
        target: &Target,
        allocation: &Allocation,
        inst: &Inst,
        transfer: Transfer,
    ) -> Result<Access> {
        let (op, bytes) = (inst.op, usize::from(transfer.bytes));
        let find = |role| register(allocation, inst, role);
        if op.is(Tag::Smem) {
            let result = inst.operand(Role::Dst).and_then(|operand| operand.as_reg());
            let (Some(result), Some(base)) = (result, find(Role::Base)?) else {
                return Err(no_meaning(inst));
            };
            return Ok(Access::Scalar(ScalarLoad {
                transfer,
                result: allocation.locate_result(result)?,
                base,
                is_buffer: op.is(Tag::Buffer),
                register_offset: Scalar::source(allocation, inst, Role::Soffset)?,
                scale: if modifier_of(inst, Modifier::ScaleOffset) != 0 { bytes as u64 } else { 1 },
                offset: modifier_of(inst, Modifier::Offset).into(),
            }));
        }

        let (dst, data, data1) = (find(Role::Dst)?, find(Role::Data)?, find(Role::Data1)?);
        let kind = match (meaning::meaning(op), data) {
            _ if bytes > size_of::<Bytes>() => return Err(no_meaning(inst)),
            (Some(Meaning::Atomic(run)), _) => Kind::Atomic(run),
            _ if transfer.element_bits != 0 => {
                let result = inst.operand(Role::Dst).and_then(|operand| operand.as_reg());
                Kind::Transpose(result.ok_or_else(|| no_meaning(inst))?.dwords.into())
            }
            _ if op.is(Tag::Atomic) && op.is(Tag::Asynchronous) => Kind::Arrive,
            _ if op.is(Tag::Atomic) => return Err(no_meaning(inst)),
            _ if op.is(Tag::ToLds) => Kind::ToLds(dst),
            (_, Some(data)) if op.is(Tag::FromLds) => Kind::FromLds(data),
            _ if op.is(Tag::Store) => Kind::Store,
            _ => Kind::Load,
        };
        let address = Address::new(target, allocation, inst, bytes)?;
        let dwords = bytes.div_ceil(4);
        let parts = if transfer.stride == 0 {
            let is_double = |reg: Reg| usize::from(reg.dwords) == 2 * dwords;
            let holds_both =
                inst.operand(Role::Data).and_then(|data| data.as_reg()).is_some_and(is_double);
            let second = data1.or(data.filter(|_| holds_both).map(|data| data + dwords));
            let result = dst.or(data.filter(|_| op.is(Tag::Returns)));
            smallvec![Part { offset: address.offset, result, sent: [data, second] }]
        } else {
            let part = |modifier, skipped, data| Part {
                offset: i64::from(modifier_of(inst, modifier)) * i64::from(transfer.stride),
                result: dst.map(|dst| dst + skipped),
                sent: [data, None],
            };
            smallvec![part(Modifier::Offset0, 0, data), part(Modifier::Offset1, dwords, data1)]
        };
        let clears_other_half = matches!(target.sramecc_setting(), Setting::Any | Setting::On);
        Ok(Access::Vector(VectorAccess { kind, transfer, address, parts, clears_other_half }))
    }
}

impl VectorAccess {
    /// What a lane sends from the registers at `first`.
    #[inline]
    fn gather(&self, wave: &Wave, lane: usize, first: Option<usize>) -> Bytes {
        let mut bytes = Bytes::default();
        let dwords =
            bytes.as_chunks_mut().0.iter_mut().take(self.transfer.bytes.div_ceil(4).into());
        for (dword, index) in dwords.zip(first.into_iter().flat_map(|first| first..)) {
            *dword = self.transfer.store(wave.lane(index, lane)).to_le_bytes();
        }
        bytes
    }

    #[inline]
    fn scatter(&self, wave: &mut Wave, lane: usize, first: usize, bytes: &Bytes) {
        let dwords = bytes.as_chunks().0.iter().take(self.transfer.bytes.div_ceil(4).into());
        for (&dword, index) in dwords.zip(first..) {
            let old = if self.clears_other_half { 0 } else { wave.lane(index, lane) };
            wave.set_lane(index, lane, self.transfer.load(u32::from_le_bytes(dword), old));
        }
    }
}

impl Machine<'_> {
    pub(super) fn access(
        &mut self,
        wave: &mut Wave,
        access: &Access,
        event: Option<&EventRule>,
    ) -> Result<()> {
        let access = match access {
            Access::Scalar(load) => return self.scalar_load(wave, load),
            Access::Vector(access) => access,
        };
        let resource = access.address.resource(wave);
        let size = usize::from(access.transfer.bytes);
        if let Kind::Transpose(dwords) = access.kind {
            return self.transposing_load(wave, access, dwords);
        }
        let unit = if matches!(access.kind, Kind::Atomic(_)) { size } else { 4 };
        for lane in lanes_of(wave.mask(EXEC)) {
            // A result may overwrite the address, so it is written after both parts have run.
            let mut loaded = [None; 2];
            for (part, loaded) in access.parts.iter().zip(&mut loaded) {
                let spans = |wave: &Wave| {
                    access.address.spans(wave, resource.as_ref(), lane, part.offset, [size, unit])
                };
                *loaded = self
                    .access_in_lane(wave, lane, access, part, spans, event)
                    .map_err(|error| error.note(format_args!("in lane {lane}")))?;
            }
            for (part, loaded) in access.parts.iter().zip(&loaded) {
                if let (Some(first), Some(bytes)) = (part.result, loaded) {
                    access.scatter(wave, lane, first, bytes);
                }
            }
        }
        Ok(())
    }

    /// Where a lane gets half of what is read at an address, only the low half of the lanes give
    /// addresses. They get the low halves of the results, and the other lanes the high halves.
    fn transposing_load(
        &mut self,
        wave: &mut Wave,
        access: &VectorAccess,
        dwords: usize,
    ) -> Result<()> {
        let (transfer, part) = (access.transfer, &access.parts[0]);
        let (size, bits) = (usize::from(transfer.bytes), usize::from(transfer.element_bits));
        let Some(first) = part.result.filter(|_| wave.mask(EXEC) != 0) else { return Ok(()) };
        if wave.mask(EXEC) != ones(wave.lanes as u32) {
            fail!(Fault, "a load that transposes needs every lane to be active");
        }
        let (mut read, readers) = (Vec::new(), wave.lanes * 4 * dwords / size);
        for lane in 0..readers {
            let spans = access.address.spans(wave, None, lane, part.offset, [size, 4]);
            let bytes = spans.and_then(|spans| self.read(wave, &spans));
            read.push(u128::from_le_bytes(
                bytes.map_err(|error| error.note(format_args!("in lane {lane}")))?,
            ));
        }
        let count = 8 * size / bits;
        for lane in 0..wave.lanes {
            let element = |index| {
                let source = transfer.source_of(lane % readers * count + index);
                let value =
                    (read[source / count] >> (source % count * bits)) as u64 & ones(bits as u32);
                u128::from(value) << (index * bits)
            };
            let column = (0..count).map(element).sum::<u128>() >> (lane / readers * 32 * dwords);
            (0..dwords)
                .for_each(|at| wave.set_lane(first + at, lane, (column >> (32 * at)) as u32));
        }
        Ok(())
    }

    /// Returns what is loaded for registers.
    #[inline]
    fn access_in_lane(
        &mut self,
        wave: &mut Wave,
        lane: usize,
        access: &VectorAccess,
        part: &Part,
        spans: impl Fn(&Wave) -> Result<Spans>,
        event: Option<&EventRule>,
    ) -> Result<Option<Bytes>> {
        let (facts, size) = (self.listing.target.facts(), usize::from(access.transfer.bytes));
        // A lane opts out of an asynchronous transfer by giving an address past all LDS.
        let own_lds_address = |wave: &Wave, register| {
            let address = wave.lane(register, lane).wrapping_add(part.offset as u32);
            (address < facts.lds_bytes).then_some(address)
        };
        match access.kind {
            Kind::Load | Kind::Transpose(_) => return self.read(wave, &spans(wave)?).map(Some),
            Kind::Store => {
                self.write(wave, &spans(wave)?, &access.gather(wave, lane, part.sent[0]))?
            }
            Kind::Atomic(run) => {
                let spans = spans(wave)?;
                check_alignment(&spans, size)?;
                let number = |bytes: Bytes| u128::from_le_bytes(bytes) as u64;
                let old = self.read(wave, &spans)?;
                let sent = part.sent.map(|first| number(access.gather(wave, lane, first)));
                let new = run(&self.context(wave, Settings::default()), number(old), sent);
                self.write(wave, &spans, &u128::from(new).to_le_bytes())?;
                return Ok(Some(old));
            }
            Kind::Arrive => {
                self.arrive(wave, &spans(wave)?)?;
                // Whoever sees the arrival may use those loads.
                let counters = event.map(|event| Waits::zero(event.raises));
                self.boards[wave.index].wait(&counters.unwrap_or(Waits::NONE));
            }
            Kind::ToLds(Some(register)) => {
                let Some(address) = own_lds_address(wave, register) else { return Ok(None) };
                let bytes = self.read(wave, &spans(wave)?)?;
                self.lds.write(address, &bytes[..size])?;
                self.record_transfer(wave, event, address, size, true);
            }
            Kind::ToLds(None) => {
                let mut bytes = self.read(wave, &spans(wave)?)?;
                let first = &mut bytes.as_chunks_mut().0[0];
                *first = access.transfer.load(u32::from_le_bytes(*first), 0).to_le_bytes();
                let size = size.max(4);
                let from_base = part.offset + (lane * size.next_power_of_two()) as i64;
                let address = lds_base(facts, wave).wrapping_add(from_base as u32);
                self.lds.write(address, &bytes[..size])?;
                self.record_transfer(wave, event, address, size, true);
            }
            Kind::FromLds(register) => {
                let Some(address) = own_lds_address(wave, register) else { return Ok(None) };
                let bytes = self.read(wave, &smallvec![(0..size, Place::Lds(address))])?;
                self.write(wave, &spans(wave)?, &bytes)?;
                self.record_transfer(wave, event, address, size, false);
            }
        }
        Ok(None)
    }

    /// Counts one arrival at the barrier in these bytes of LDS.
    pub(super) fn arrive(&mut self, wave: &mut Wave, spans: &Spans) -> Result<()> {
        let Some(Meaning::Atomic(run)) = meaning::meaning(Op::DsAtomicBarrierArriveRtnB64) else {
            fail!(Unsupported, "barriers in LDS have no described meaning");
        };
        let old = u128::from_le_bytes(self.read(wave, spans)?) as u64;
        let new = run(&self.context(wave, Settings::default()), old, [1, 0]);
        self.write(wave, spans, &u128::from(new).to_le_bytes())
    }

    pub(super) fn record_transfer(
        &mut self,
        wave: &Wave,
        event: Option<&EventRule>,
        address: u32,
        size: usize,
        writes: bool,
    ) {
        if let Some((counter, ticket)) =
            event.and_then(|event| self.boards[wave.index].next_ticket(event))
        {
            let (place, wave) = (wave.pc as u32, wave.index as u8);
            self.lds.record(address, size, LdsTransfer { wave, counter, ticket, place, writes });
        }
    }

    #[inline]
    fn read(&mut self, wave: &mut Wave, spans: &Spans) -> Result<Bytes> {
        let mut bytes = Bytes::default();
        for (range, place) in spans {
            let into = &mut bytes[range.clone()];
            match *place {
                Place::Lds(address) => {
                    self.check_lds(wave, address, into.len(), false)?;
                    self.lds.read(address, into)?;
                }
                Place::Global(address) if Scratch::is_meant_by(address) => {
                    into.copy_from_slice(wave.scratch.at(address, into.len())?);
                }
                Place::Global(address) => self.global.read(address, into)?,
            }
        }
        Ok(bytes)
    }

    #[inline]
    fn write(&mut self, wave: &mut Wave, spans: &Spans, bytes: &Bytes) -> Result<()> {
        for (range, place) in spans {
            let from = &bytes[range.clone()];
            match *place {
                Place::Lds(address) => {
                    self.check_lds(wave, address, from.len(), true)?;
                    self.lds.write(address, from)?;
                }
                Place::Global(address) if Scratch::is_meant_by(address) => {
                    wave.scratch.at(address, from.len())?.copy_from_slice(from);
                }
                Place::Global(address) => self.global.write(address, from)?,
            }
        }
        Ok(())
    }

    fn scalar_load(&mut self, wave: &mut Wave, load: &ScalarLoad) -> Result<()> {
        let size = usize::from(load.transfer.bytes);
        let offset = (load.register_offset.get(wave) * load.scale).wrapping_add_signed(load.offset);
        // The bits of the address below a dword, or below a narrower access, are ignored.
        let align = |address: u64| address & !(size.min(4) as u64 - 1);
        let mut bytes = vec![0; size.next_multiple_of(4)];
        if load.is_buffer {
            let resource = resource_at(self.listing.target.facts(), wave, load.base);
            for (index, into) in (0..).zip(bytes[..size].chunks_mut(4)) {
                if let Some(address) = resource.scalar_address(offset.wrapping_add(4 * index)) {
                    self.global.read(align(address), into)?;
                }
            }
        } else {
            let address = wave.pair(load.base).wrapping_add(offset);
            self.global.read(align(address), &mut bytes[..size])?;
        }
        for (register, &dword) in wave.scalars[load.result..].iter_mut().zip(bytes.as_chunks().0) {
            *register = load.transfer.load(u32::from_le_bytes(dword), 0);
        }
        Ok(())
    }

    /// Adds to a counter in LDS once for the whole wave, and returns what it held.
    pub(super) fn count_in_lds(
        &mut self,
        wave: &mut Wave,
        offset: u32,
        amount: u32,
    ) -> Result<u32> {
        let address = lds_base(self.listing.target.facts(), wave).wrapping_add(offset);
        let spans = smallvec![(0..4, Place::Lds(address))];
        let old = u128::from_le_bytes(self.read(wave, &spans)?) as u32;
        self.write(wave, &spans, &u128::from(old.wrapping_add(amount)).to_le_bytes())?;
        Ok(old)
    }
}

fn check_alignment(spans: &Spans, size: usize) -> Result<()> {
    let address = match spans.first() {
        Some((_, Place::Lds(address))) => u64::from(*address),
        Some(&(_, Place::Global(address))) if !Scratch::is_meant_by(address) => address,
        _ => 0,
    };
    if !address.is_multiple_of(size as u64) {
        fail!(Fault, "an atomic of {size} bytes at {address:#x} is not aligned");
    }
    Ok(())
}
