//! Reads a source of a vector operation for every lane: from another lane for DPP, then a part of
//! it for SDWA and `op_sel`, then with its sign changed.

use gfxc_mc::{Inst, Operand, Value};
use gfxc_targets::Target;
use gfxc_targets::isa::{Data, Form, Modifier, Number, Op, OperandInfo, Role, Tag};
use gfxc_targets::meaning::{self, Lanes};

use super::modifier_of;
use crate::bits::{extract, ones};
use crate::error::{Result, fail};
use crate::object::Allocation;
use crate::wave::Wave;

const SOURCES: [Role; 3] = [Role::Src0, Role::Src1, Role::Src2];
const SIGN_16: u32 = 1 << 15;
const SIGN_32: u32 = 1 << 31;

/// A run of bits in a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Part {
    pub low: u32,
    pub width: u32,
}

impl Part {
    pub const WHOLE: Part = Part { low: 0, width: 32 };

    pub fn half(is_high: bool) -> Part {
        Part { low: if is_high { 16 } else { 0 }, width: 16 }
    }

    /// What an SDWA selector picks.
    pub fn selected(target: &Target, inst: &Inst, selector: Modifier) -> Part {
        let mut parts = target.facts().sdwa_parts.iter();
        let part = parts.find(|part| inst.get(selector) == Some(part.selector as i32));
        part.map_or(Part::WHOLE, |part| Part { low: part.low, width: part.width })
    }

    /// The part, moved to the bottom, with copies of its sign above it.
    #[inline]
    pub fn signed(self, word: u32) -> u32 {
        ((word << (32 - self.low - self.width)) as i32 >> (32 - self.width)) as u32
    }
}

#[derive(Clone, Copy)]
enum Place {
    Constant(u32),
    Scalar(usize),
    Vector(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pick {
    Unsigned(Part),
    Signed(Part),
    /// The halves that become the low and the high one.
    Halves(Part, Part),
}

/// How one dword of a source is read.
#[derive(Clone, Copy)]
pub(super) struct Word {
    place: Place,
    pick: Pick,
    /// Sign bits to clear, and then those to flip.
    clear: u32,
    flip: u32,
}

impl Word {
    /// Dword `index` of an operand, as it is.
    fn new(allocation: &Allocation, operand: &Operand, index: u8) -> Result<Word> {
        let place = match operand.value {
            Value::Reg(reg) if index < reg.dwords => {
                let at = allocation.locate(reg)? + usize::from(index);
                if reg.is_vector() { Place::Vector(at) } else { Place::Scalar(at) }
            }
            Value::Constant(bits) => Place::Constant((bits >> (32 * index)) as u32),
            _ => Place::Constant(0),
        };
        Ok(Word { place, pick: Pick::Unsigned(Part::WHOLE), clear: 0, flip: 0 })
    }

    fn with_signs(self, sign: u32, abs: bool, neg: bool) -> Word {
        let (clear, flip) = (sign * u32::from(abs), sign * u32::from(neg));
        Word { clear: self.clear | clear, flip: self.flip ^ flip, ..self }
    }

    #[inline]
    fn shape(&self, word: u32) -> u32 {
        let get = |part: Part| extract(word, part.low, part.width);
        let picked = match self.pick {
            Pick::Unsigned(part) => get(part),
            Pick::Signed(part) => part.signed(word),
            Pick::Halves(low, high) => get(low) | get(high) << 16,
        };
        picked & !self.clear ^ self.flip
    }

    /// `from` gives the lane that each lane reads, where `None` reads zero.
    #[inline]
    pub fn read(&self, wave: &Wave, from: Option<&LaneMap>, into: &mut Lanes) {
        let into = &mut into[..wave.lanes];
        let register = match self.place {
            Place::Constant(word) => return into.fill(self.shape(word)),
            Place::Scalar(index) => return into.fill(self.shape(wave.scalars[index])),
            Place::Vector(index) => wave.vector(index),
        };
        match from {
            None => into.copy_from_slice(register),
            Some(map) => into.iter_mut().zip(map).for_each(|(word, from)| {
                *word = from.map_or(0, |lane| register[usize::from(lane)]);
            }),
        }
        if self.pick != Pick::Unsigned(Part::WHOLE) || self.clear | self.flip != 0 {
            into.iter_mut().for_each(|word| *word = self.shape(*word));
        }
    }
}

/// The low dword of a source, and its high one if it has 64 bits.
pub(super) type Words = (Word, Option<Word>);

pub(super) fn plan(
    target: &Target,
    allocation: &Allocation,
    inst: &Inst,
    info: &OperandInfo,
    operand: &Operand,
) -> Result<Words> {
    let source = SOURCES.iter().position(|&role| role == info.role);
    let bit = |modifier, default| {
        source.is_some_and(|source| inst.get(modifier).unwrap_or(default) >> source & 1 != 0)
    };
    let word = |index| Word::new(allocation, operand, index);
    let (mut low, layout) = (word(0)?, info.data.layout());
    let mut high = (info.data.bits() > 32).then(|| word(1)).transpose()?;
    let mut sign = match (layout.width, layout.elements) {
        (16, 1) => SIGN_16,
        (16, _) => SIGN_16 | SIGN_32,
        _ => SIGN_32,
    };
    let is_float = matches!(layout.number, Number::Float | Number::BrainFloat);
    let picks_high = operand.high || bit(Modifier::OpSel, 0);

    if inst.op.is(Tag::Mixed) && source.is_some() {
        match bit(Modifier::OpSelHi, 0) {
            true => low.pick = Pick::Unsigned(Part::half(picks_high)),
            false => sign = SIGN_32,
        }
    } else if inst.op.is(Tag::Packed) {
        let [neg_lo, neg_hi] = [Modifier::NegLo, Modifier::NegHi].map(|m| is_float && bit(m, 0));
        let second = match inst.op {
            Op::VPkMovB32 => picks_high,
            _ => source.is_none() || bit(Modifier::OpSelHi, -1),
        };
        match (layout.width, layout.elements) {
            (16, 2) => {
                low.pick = Pick::Halves(Part::half(picks_high), Part::half(second));
                low = low.with_signs(SIGN_16, false, neg_lo).with_signs(SIGN_32, false, neg_hi);
            }
            (_, 2) => {
                let is_vector = operand.as_reg().is_some_and(|reg| reg.is_vector());
                let has_second = is_vector || !target.facts().packed_scalars_are_single;
                low = word((picks_high && has_second).into())?.with_signs(SIGN_32, false, neg_lo);
                high =
                    Some(word((second && has_second).into())?.with_signs(SIGN_32, false, neg_hi));
            }
            _ => low = low.with_signs(sign, neg_hi, neg_lo),
        }
    } else if inst.form == Some(Form::Sdwa) {
        if let Some(&selector) = source.and_then(|i| [Modifier::Src0Sel, Modifier::Src1Sel].get(i))
        {
            let part = Part::selected(target, inst, selector);
            low.pick = if operand.sext { Pick::Signed(part) } else { Pick::Unsigned(part) };
        }
    } else if picks_high && !inst.op.is(Tag::Permlane) {
        low.pick = Pick::Unsigned(Part::half(true));
    }

    let signed = high.as_mut().filter(|_| info.data != Data::V2f32).unwrap_or(&mut low);
    *signed = signed.with_signs(sign, operand.abs, operand.neg);
    Ok((low, high))
}

/// For each lane, the lane that it reads.
pub(super) type LaneMap = [Option<u8>; 64];

/// What DPP does to an instruction.
pub(super) struct Dpp {
    sources: LaneMap,
    /// The lanes in the rows and banks that are written.
    written: u64,
    reads_inactive: bool,
    /// A lane with nothing to read gets zero, and is not disabled.
    reads_zero: bool,
}

impl Dpp {
    pub fn new(target: &Target, inst: &Inst) -> Result<Option<Box<Dpp>>> {
        let lanes = target.wave_size();
        let source = |lane: u32| match (inst.get(Modifier::Dpp8), inst.get(Modifier::DppCtrl)) {
            (Some(list), _) => Some(lane & !7 | extract(list as u32, 3 * (lane % 8), 3)),
            (_, control) => meaning::dpp_source(target, control? as u32, lane),
        };
        if !inst.is_dpp() {
            return Ok(None);
        }
        if let Some(control) =
            inst.get(Modifier::DppCtrl).filter(|&c| !meaning::is_dpp_control(target, c as u32))
        {
            fail!(Unsupported, "the DPP control {control:#x} has no described meaning");
        }
        let enables = |modifier, index: u32| inst.get(modifier).unwrap_or(-1) >> index & 1 != 0;
        let is_written = |&lane: &u32| {
            enables(Modifier::RowMask, lane / 16) && enables(Modifier::BankMask, lane / 4 % 4)
        };
        let in_wave = |lane: usize| Some(lane as u32).filter(|&lane| lane < lanes);
        Ok(Some(Box::new(Dpp {
            sources: std::array::from_fn(|lane| {
                Some(source(in_wave(lane)?).filter(|&from| from < lanes)? as u8)
            }),
            written: (0..lanes).filter(is_written).fold(0, |mask, lane| mask | 1 << lane)
                & ones(lanes),
            reads_inactive: modifier_of(inst, Modifier::Fi) != 0,
            reads_zero: modifier_of(inst, Modifier::BoundCtrl) != 0
                || inst.get(Modifier::Dpp8).is_some(),
        })))
    }

    /// The lane that each lane reads under `exec`, and the lanes that write their result.
    pub fn resolve(&self, exec: u64) -> (LaneMap, u64) {
        let is_readable = |&lane: &u8| self.reads_inactive || exec >> lane & 1 != 0;
        let map = self.sources.map(|from| from.filter(is_readable));
        let served = (0..).zip(&map).filter(|(_, from)| self.reads_zero || from.is_some());
        (map, exec & self.written & served.fold(0, |mask, (lane, _)| mask | 1u64 << lane))
    }
}
