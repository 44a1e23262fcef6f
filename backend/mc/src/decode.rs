//! Turns bytes into an instruction.
//!
//! What decodes can be encoded and printed. Bits that the hardware ignores are dropped, so encoding
//! need not give the same bytes back.

use gfxc_targets::Target;
use gfxc_targets::isa::{
    Extent, Fields, Layout, Opcode, OperandInfo, OperandKind, OperandSlot, Placement, RegisterFile,
    RegisterNaming, inline_value,
};

use crate::constant::{Literal, operand_for, takes_long_literal, type_of};
use crate::fill::{Filled, HIGH_HALF, NOT_VCC, fill};
use crate::{
    Checked, Error, Inst, LiteralSize, Operand, Packet, Problem, Reg, Value, idle, list, pair,
    width_of,
};

/// Decodes the instruction at the start of `bytes`, and returns it with its size.
pub fn decode(target: &Target, bytes: &[u8]) -> Result<(Packet, usize), Error> {
    decode_checked(target, bytes).map(|(checked, size)| (checked.packet, size))
}

pub(crate) fn decode_checked(target: &Target, bytes: &[u8]) -> Result<(Checked, usize), Error> {
    let word = bytes.first_chunk().map_or_else(
        || bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
        |&whole| u128::from_le_bytes(whole),
    );
    let (first, filled, size) = match decode_half(target, bytes, word, None) {
        Ok(found) => found,
        Err(error) => decode_filled(target, bytes, word).ok_or(error)?,
    };
    if !pair::FORMS.iter().any(|forms| filled.layout.form == forms[0]) {
        return Ok((Checked::single(first, filled), size));
    }
    let (second, other, other_size) = decode_half(target, bytes, word, Some(&first))?;
    Ok((Checked::pair(target, (first, filled), (second, other))?, size.max(other_size)))
}

/// An instruction whose idle source fields have been filled.
#[cold]
fn decode_filled(target: &Target, bytes: &[u8], word: u128) -> Option<(Inst, Filled, usize)> {
    idle::blanked_words(target, word).find_map(|blanked| {
        let found = decode_half(target, bytes, blanked, None).ok()?;
        let (blank, filled) = (found.1.word(), idle::filled_word(target, &found.1));
        (blank ^ filled == blanked ^ word).then_some(found)
    })
}

fn decode_half(
    target: &Target,
    bytes: &[u8],
    word: u128,
    first: Option<&Inst>,
) -> Result<(Inst, Filled, usize), Error> {
    let mut failure = if bytes.len() < 4 { Problem::Truncated } else { Problem::Undecodable };
    for (opcode, layout) in target.instruction_set().matching(word, first.is_some()) {
        let Some(tail) = bytes.get(usize::from(layout.bytes)..) else {
            failure = Problem::Truncated;
            continue;
        };
        let fields = layout.format.unpack(word);
        if fields[0] != u32::from(opcode.code + layout.opcode.offset) {
            continue;
        }
        let mut reader = Reader { target, layout, fields, tail, literal_size: 0 };
        if let Some(inst) = reader.inst(opcode, first)
            && let Ok(filled) = fill(target, &inst, opcode, layout)
        {
            return Ok((inst, filled, usize::from(layout.bytes) + reader.literal_size));
        }
        if reader.literal_size > tail.len() {
            failure = Problem::Truncated;
        }
    }
    Err(failure.into())
}

struct Reader<'a> {
    target: &'a Target,
    layout: &'static Layout,
    fields: Fields,
    /// What follows the instruction's own words.
    tail: &'a [u8],
    literal_size: usize,
}

impl Reader<'_> {
    fn inst(&mut self, opcode: &Opcode, first: Option<&Inst>) -> Option<Inst> {
        let mut inst = Inst::new(opcode.op, &[]).with_form(self.layout.form);
        for slot in self.layout.modifiers() {
            inst.absorb(self.layout, slot, slot.read(&self.fields)?);
        }
        let (infos, slots) = (opcode.op.info().operands(), self.layout.operands());
        if let Some((first, dst)) = first.zip(slots.first()) {
            self.fields[usize::from(dst.field)] |=
                u32::from(!first.operands().first()?.as_reg()?.index) & 1 & !dst.placed;
        }
        // Backwards, because the width of an address depends on the scalar base after it.
        for (position, (info, slot)) in infos.iter().zip(slots).enumerate().rev() {
            let mut operand = self.operand(&inst, info, slot)?;
            operand.neg = slot.neg.get(&self.fields);
            operand.abs = slot.abs.get(&self.fields);
            operand.sext = slot.sext.get(&self.fields);
            operand.high |= slot.high.get(&self.fields);
            inst.operands_mut()[position] = operand;
        }
        for (position, slot) in slots.iter().enumerate().skip(1) {
            if slot.placement == Placement::Repeated {
                let before = inst.operands()[position - 1];
                (slot.on.get(&self.fields) != before.is_off()).then_some(())?;
                inst.operands_mut()[position] = before;
            }
        }
        Some(inst)
    }

    fn list(&mut self, inst: &Inst, info: &OperandInfo, slot: &OperandSlot) -> Option<Operand> {
        let [first, more] = [slot.field, slot.more].map(|field| self.fields[usize::from(field)]);
        let (in_word, mut others) = (more.to_le_bytes(), self.tail);
        if slot.placement == Placement::Listed {
            others = &in_word;
        } else {
            self.literal_size = 4 * more as usize;
            others = others.get(..self.literal_size)?;
        }
        let numbers = std::iter::once(first as u8).chain(others.iter().copied());
        let list = list::read(self.target, inst, info, slot, numbers)?;
        let whole = list.iter().next().filter(|reg| reg.dwords == list.dwords());
        Some(Operand::new(whole.map_or(Value::List(list), Value::Reg)))
    }

    fn operand(&mut self, inst: &Inst, info: &OperandInfo, slot: &OperandSlot) -> Option<Operand> {
        let (code, width) =
            (self.fields[usize::from(slot.field)], width_of(self.target, inst, info));
        match slot.placement {
            Placement::Off => return Some(Operand::OFF),
            Placement::Vcc => return Some(Reg::vcc(width).into()),
            Placement::VccOrCoded if code & NOT_VCC == 0 => {
                return Some(Reg::vcc(width).into());
            }
            Placement::VccOrCoded => return self.scalar_register(code & !NOT_VCC, width),
            Placement::Trailing => {
                let literal = self.literal(info.data.constant_bits() == 64)?;
                return Some(Operand::new(operand_for(info.data, literal, true).value));
            }
            Placement::Listed | Placement::ListedAfter => return self.list(inst, info, slot),
            // The operand before it is read next, and then copied here.
            Placement::Repeated => return Some(Operand::OFF),
            Placement::Coded => {}
        }
        if slot.kinds.contains(OperandKind::Immediate) {
            return Some(Operand::constant(code.into()));
        }
        let off = match info.extent {
            Extent::BufferAddress => width == 0,
            _ if slot.on.exists() => !slot.on.get(&self.fields),
            _ => slot.kinds.contains(OperandKind::Off) && code == u32::from(slot.off_code),
        };
        if off {
            return Some(Operand::OFF);
        }
        if let Some(vector) = self.vector_register(code, width, slot) {
            return Some(vector);
        }
        let (facts, data) = (self.target.facts(), type_of(inst, info));
        let long = code == facts.long_literal_code && code != 0;
        if long || code == facts.literal_code {
            return Some(operand_for(
                data,
                self.literal(long)?,
                takes_long_literal(self.target, self.layout),
            ));
        }
        let code = u8::try_from(code).ok()?;
        let float = || {
            let bits = inline_value(info.data, code).filter(|_| data != info.data)?;
            Some(Operand { literal: Some(LiteralSize::InlineFloat), ..Operand::constant(bits) })
        };
        let inline = inline_value(data, code).map(Operand::constant);
        inline.or_else(|| self.scalar_register(code.into(), width)).or_else(float)
    }

    fn vector_register(&self, code: u32, width: u8, slot: &OperandSlot) -> Option<Operand> {
        let only_agprs =
            slot.kinds.contains(OperandKind::Agpr) && !slot.kinds.contains(OperandKind::Vgpr);
        let vector = match slot.placed {
            0x100.. => code >= 0x100,
            _ => {
                only_agprs
                    || (slot.kinds.contains(OperandKind::Vgpr) && !slot.scalar.get(&self.fields))
            }
        };
        let file = if only_agprs || slot.acc.get(&self.fields) {
            RegisterFile::Agpr
        } else {
            RegisterFile::Vgpr
        };
        let high = slot.half_in_register && code & HIGH_HALF != 0;
        let index = code & 0xff & !if high { HIGH_HALF } else { 0 };
        vector.then(|| Operand { high, ..Reg::new(file, index as u16, width).into() })
    }

    fn scalar_register(&self, code: u32, width: u8) -> Option<Operand> {
        RegisterFile::ALL.into_iter().find_map(|file| {
            let registers = self.target.instruction_set().registers(file)?;
            let index = u16::try_from(code)
                .ok()?
                .checked_sub(registers.code)
                .filter(|&index| index < registers.count)?;
            let fits = registers.naming != RegisterNaming::Single || width == 1;
            fits.then(|| Operand::new(Value::Reg(Reg::new(file, index, width))))
        })
    }

    fn literal(&mut self, long: bool) -> Option<Literal> {
        self.literal_size = self.literal_size.max(if long { 8 } else { 4 });
        Some(match long {
            true => Literal::Long(u64::from_le_bytes(*self.tail.first_chunk()?)),
            false => Literal::Short(u32::from_le_bytes(*self.tail.first_chunk()?)),
        })
    }
}
