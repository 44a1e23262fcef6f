//! Decodes each instruction the first time that it runs, and keeps it ready to run again.

use gfxc_mc::{Inst, Numbered, Packet, Reg, Value};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, RegisterFile, Tag};
use gfxc_targets::sync::{EventRule, Waits};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Statistics;
use crate::bits::extract;
use crate::error::{Result, fail};
use crate::execute::Action;
use crate::memory::IMAGE_ADDRESS;
use crate::object::{Allocation, CodeObject};
use crate::wave::{M0, SCALARS, Wave};

/// Instructions start at multiples of this.
const WORD: u64 = 4;

/// Slots of the scoreboard: the scalars of a wave, then its vectors.
type Slots = SmallVec<[u16; 8]>;

/// An instruction, or a dual-issue pair, ready to run.
pub(crate) struct Step {
    /// With the registers that it really uses, after any indexing.
    pub packet: Packet,
    pub action: Action,
    /// Where the next one is in the image.
    pub next: u64,
    pub unit: usize,
    pub event: Option<&'static EventRule>,
    /// The registers whose values it needs.
    pub reads: Slots,
    pub writes: Slots,
    pub reads_flags: bool,
    is_indexed: bool,
}

/// The code object as instructions of one target.
#[derive(Clone, Copy)]
pub(crate) struct Listing<'a> {
    pub object: &'a CodeObject,
    pub target: Target,
}

impl Listing<'_> {
    fn decode(&self, place: u64) -> Result<(Packet, usize)> {
        let mut code = self.object.segments.iter().filter(|segment| segment.executable);
        let segment =
            usize::try_from(place).ok().and_then(|at| code.find(|s| s.range.contains(&at)));
        let Some(segment) = segment.filter(|_| place.is_multiple_of(WORD)) else {
            let address = place.wrapping_add(IMAGE_ADDRESS);
            fail!(Fault, "control reached address {address:#x}, where there is no code");
        };
        let bytes = &self.object.image[place as usize..segment.range.end];
        gfxc_mc::decode(&self.target, bytes).or_else(|_| {
            let bytes: String = bytes.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
            let processor = self.target.processor();
            fail!(Unsupported, "the bytes {bytes} start no instruction described for {processor}")
        })
    }

    pub fn text(&self, packet: &Packet) -> String {
        let mut text = String::new();
        match gfxc_mc::print_packet(&self.target, packet, &Numbered, &mut text) {
            Ok(()) => text,
            Err(_) => packet.first.op.name().to_owned(),
        }
    }

    /// The instruction at `place`, as it is written, or nothing if there is none.
    pub fn text_at(&self, place: u64) -> Option<String> {
        self.decode(place).ok().map(|(packet, _)| self.text(&packet))
    }

    /// An instruction and its place, for a message.
    pub fn quote(&self, place: u64) -> String {
        match self.text_at(place) {
            Some(text) => format!("`{text}` at {}", self.object.describe(place)),
            None => self.object.describe(place),
        }
    }

    /// The instructions that do `waits`, for a message.
    pub fn quote_waits(&self, waits: Waits) -> String {
        let insts = gfxc_sync::wait_instructions(&self.target, waits);
        insts.map(|inst| format!("`{}`", self.text(&inst.into()))).collect::<Vec<_>>().join(" and ")
    }
}

/// What is added to the register numbers of the result and of each source.
type Shifts = [u32; 4];

pub(crate) struct Code<'a> {
    listing: Listing<'a>,
    allocation: Allocation,
    steps: Vec<Step>,
    /// For each word of the image, one more than its index in `steps`, or zero.
    by_word: Vec<u32>,
    shifted: FxHashMap<(u64, Shifts), usize>,
}

impl<'a> Code<'a> {
    pub fn new(listing: Listing<'a>, allocation: Allocation) -> Code<'a> {
        let code = listing.object.segments.iter().filter(|segment| segment.executable);
        let words = code.map(|segment| segment.range.end.div_ceil(WORD as usize)).max();
        let (steps, by_word) = (Vec::new(), vec![0; words.unwrap_or(0)]);
        Code { listing, allocation, steps, by_word, shifted: FxHashMap::default() }
    }

    /// Those that some wave has reached.
    pub fn operations(&self) -> impl Iterator<Item = Op> {
        let packets = self.steps.iter().map(|step| &step.packet);
        packets.flat_map(|it| std::iter::once(&it.first).chain(&it.second)).map(|inst| inst.op)
    }

    /// What `wave` does next.
    #[inline]
    pub fn step(&mut self, wave: &Wave) -> Result<&Step> {
        let known =
            self.by_word.get((wave.pc / WORD) as usize).filter(|_| wave.pc.is_multiple_of(WORD));
        let mut index = match known {
            Some(&known) if known != 0 => known as usize - 1,
            _ => self.decode(wave.pc)?,
        };
        if wave.mode.moves_registers || self.steps[index].is_indexed {
            index = self.shift(index, wave)?;
        }
        Ok(&self.steps[index])
    }

    #[cold]
    fn decode(&mut self, place: u64) -> Result<usize> {
        let (packet, size) = self.listing.decode(place)?;
        let index = self.add(packet, place + size as u64)?;
        self.by_word[(place / WORD) as usize] = index as u32 + 1;
        Ok(index)
    }

    /// The step that uses the registers that `m0` and the mode make of those in step `index`.
    fn shift(&mut self, index: usize, wave: &Wave) -> Result<usize> {
        let Step { mut packet, next, .. } = self.steps[index];
        let shifts = shifts(&self.listing.target, packet.first.op, wave);
        if shifts == [0; 4] {
            return Ok(index);
        }
        if let Some(&known) = self.shifted.get(&(wave.pc, shifts)) {
            return Ok(known);
        }
        let file_is_scalar = packet.first.op.is(Tag::Salu);
        for inst in std::iter::once(&mut packet.first).chain(&mut packet.second) {
            let infos = inst.op.info().operands();
            for (info, operand) in infos.iter().zip(inst.operands_mut()) {
                let Value::Reg(reg) = &mut operand.value else { continue };
                if reg.is_vector() || (file_is_scalar && reg.file == RegisterFile::Sgpr) {
                    let shift = info.msb_pair.map_or(0, |pair| shifts[usize::from(pair + 1) % 4]);
                    let moved = shift.saturating_add(reg.index.into());
                    reg.index = moved.try_into().unwrap_or(u16::MAX);
                }
            }
        }
        let index = self.add(packet, next)?;
        self.shifted.insert((wave.pc, shifts), index);
        Ok(index)
    }

    fn add(&mut self, packet: Packet, next: u64) -> Result<usize> {
        let (target, first) = (&self.listing.target, &packet.first);
        let (mut reads, mut writes, mut reads_flags) = (Slots::new(), Slots::new(), false);
        for inst in std::iter::once(first).chain(&packet.second) {
            for reg in needed(target, inst) {
                reads.extend(self.slots(reg)?);
                reads_flags |= matches!(reg.file, RegisterFile::Vccz | RegisterFile::Execz);
            }
            for reg in inst.writes(target) {
                writes.extend(self.slots(reg)?);
            }
        }
        self.steps.push(Step {
            action: Action::prepare(target, &self.allocation, &packet, next)?,
            unit: Statistics::unit_of(first.op),
            event: gfxc_sync::event_of(target, first),
            is_indexed: first.op.is(Tag::Indexed),
            packet,
            next,
            reads,
            writes,
            reads_flags,
        });
        Ok(self.steps.len() - 1)
    }

    fn slots(&self, reg: Reg) -> Result<std::ops::Range<u16>> {
        let start = self.allocation.locate(reg)? + if reg.is_vector() { SCALARS } else { 0 };
        Ok(start as u16..start as u16 + u16::from(reg.dwords))
    }
}

/// The registers whose values `inst` needs. A load into half a register does not need the rest.
fn needed(target: &Target, inst: &Inst) -> Vec<Reg> {
    let mut regs: Vec<_> = inst.reads(target).collect();
    let result = inst.op.info().operands().first().filter(|info| info.written && info.read);
    if result.is_some() && inst.op.is(Tag::Load) && !inst.op.is(Tag::Store) {
        regs.remove(0);
    }
    regs
}

fn shifts(target: &Target, op: Op, wave: &Wave) -> Shifts {
    let m0 = wave.scalars[M0];
    let mut shifts = match op {
        Op::VMovreldB32 | Op::SMovreldB32 | Op::SMovreldB64 => [m0, 0, 0, 0],
        Op::VMovrelsB32 | Op::SMovrelsB32 | Op::SMovrelsB64 => [0, m0, 0, 0],
        Op::VMovrelsdB32 => [m0, m0, 0, 0],
        Op::VMovrelsd2B32 | Op::SMovrelsd2B32 => [extract(m0, 16, 10), extract(m0, 0, 10), 0, 0],
        // The low byte is the index. Bit 15 applies it to the result, and bits 12 to 14 to sources.
        _ if wave.mode.indexing && op.is(Tag::Valu) => {
            [15, 12, 13, 14].map(|bit| extract(m0, bit, 1) * extract(m0, 0, 8))
        }
        _ => [0; 4],
    };
    if op.is(Tag::Valu) || op.is(Tag::Vmem) || op.is(Tag::Ds) {
        for (shift, bank) in shifts.iter_mut().zip(wave.mode.banks) {
            *shift = shift.saturating_add(u32::from(bank) * target.facts().vgprs);
        }
    }
    shifts
}
