//! Operands that are lists of fields, and the operations that compute their results field by field.

use gfxc_mc::{Inst, Operand, Value};
use gfxc_targets::Target;
use gfxc_targets::isa::{OperandInfo, Role};
use gfxc_targets::meaning::{Context, Fields, Fieldwise, Given};

use super::fetch::{Dpp, LaneMap};
use crate::bits::lanes_of;
use crate::error::Result;
use crate::object::Allocation;
use crate::wave::Wave;

#[derive(Clone, Copy)]
enum Place {
    /// Repeated through an operand that is wider.
    Constant(u64),
    Scalar(usize),
    Vector(usize),
}

/// An operand of any width.
#[derive(Clone, Copy)]
pub(super) struct List {
    place: Place,
    dwords: usize,
}

impl List {
    /// `width` is that of the elements that a constant fills.
    pub fn new(
        allocation: &Allocation,
        info: &OperandInfo,
        operand: &Operand,
        width: u32,
    ) -> Result<List> {
        let (place, dwords) = match operand.value {
            Value::Reg(reg) if reg.is_vector() => {
                (Place::Vector(allocation.locate(reg)?), reg.dwords)
            }
            Value::Reg(reg) => (Place::Scalar(allocation.locate(reg)?), reg.dwords),
            _ => {
                let bits = operand.as_constant().unwrap_or(0) & u64::MAX >> (64 - width);
                let repeated =
                    (0..64).step_by(width as usize).fold(0, |all, low| all | bits << low);
                (Place::Constant(repeated), info.data.dwords())
            }
        };
        Ok(List { place, dwords: dwords.into() })
    }

    pub fn is_vector(&self) -> bool {
        matches!(self.place, Place::Vector(_))
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.place, Place::Constant(_))
    }

    /// `from` gives the lane that each lane reads, where `None` reads zero.
    pub fn read(&self, wave: &Wave, from: Option<&LaneMap>) -> Fields {
        let mut words = vec![0; self.dwords * wave.lanes];
        for dword in 0..self.dwords {
            let column = words[dword..].iter_mut().step_by(self.dwords);
            match self.place {
                Place::Constant(bits) => {
                    column.for_each(|it| *it = (bits >> (dword % 2 * 32)) as u32)
                }
                Place::Scalar(first) => column.for_each(|it| *it = wave.scalars[first + dword]),
                Place::Vector(first) => {
                    let register = wave.vector(first + dword);
                    for (lane, word) in column.enumerate() {
                        let lane = from.map_or(Some(lane as u8), |map| map[lane]);
                        *word = lane.map_or(0, |lane| register[usize::from(lane)]);
                    }
                }
            }
        }
        Fields { dwords: self.dwords, words }
    }

    pub fn write(&self, wave: &mut Wave, fields: &Fields, lanes: u64) {
        let Place::Vector(first) = self.place else { return };
        for dword in 0..self.dwords {
            let register = wave.vector_mut(first + dword);
            lanes_of(lanes)
                .for_each(|lane| register[lane] = fields.words[lane * self.dwords + dword]);
        }
    }
}

pub(crate) struct FieldStep {
    meaning: Fieldwise,
    given: Given,
    /// The result comes first.
    operands: Vec<(List, &'static OperandInfo, Operand)>,
    dpp: Option<Box<Dpp>>,
}

impl FieldStep {
    pub fn new(
        target: &Target,
        allocation: &Allocation,
        inst: &Inst,
        meaning: Fieldwise,
    ) -> Result<FieldStep> {
        let mut operands = Vec::new();
        for (info, &operand) in inst.op.info().operands().iter().zip(inst.operands()) {
            let width = if info.data.bits() > 64 { info.data.layout().width.into() } else { 64 };
            operands.push((List::new(allocation, info, &operand, width)?, info, operand));
        }
        let given = Given::new(|modifier| inst.get(modifier));
        Ok(FieldStep { meaning, given, operands, dpp: Dpp::new(target, inst)? })
    }

    pub fn run(&self, context: &Context, wave: &mut Wave) {
        let moved = self.dpp.as_ref().map(|dpp| dpp.resolve(context.exec));
        let read = |(list, info, operand): &(List, &OperandInfo, Operand)| {
            let from = moved.as_ref().filter(|_| info.role == Role::Src0).map(|moved| &moved.0);
            let mut fields = list.read(wave, from);
            if !info.written {
                let sign = if info.data.layout().width == 16 { 1 << 15 } else { 1 << 31 };
                let (clear, flip) = (sign * u32::from(operand.abs), sign * u32::from(operand.neg));
                let shift = if operand.high { 16 } else { 0 };
                fields.words.iter_mut().for_each(|word| *word = *word >> shift & !clear ^ flip);
            }
            fields
        };
        let mut operands: Vec<Fields> = self.operands.iter().map(read).collect();
        let (result, _, operand) = &self.operands[0];
        let Fieldwise { count, width, first, field } = self.meaning;
        let first = usize::from(first(context, &self.given) as u8);
        let enabled = moved.map_or(context.exec, |moved| moved.1);
        for lane in lanes_of(enabled) {
            for element in 0..count {
                let value = field(context, &self.given, &operands, lane as i128, element as i128);
                let low = (first + element) * width as usize + if operand.high { 16 } else { 0 };
                operands[0].set(lane, low, width, value as u64);
            }
        }
        result.write(wave, &operands[0], enabled);
    }
}
