//! Turns bytes into an instruction.
//!
//! What decodes can be encoded and printed. Bits that the hardware ignores are dropped, so encoding
//! need not give the same bytes back.

use gfxc_targets::Target;
use gfxc_targets::isa::{
    Extent, Fields, Layout, OperandInfo, OperandKind, OperandSlot, Placement, RegisterFile,
    RegisterNaming, inline_value,
};

use crate::constant::{Literal, operand_for, takes_long_literal, type_of};
use crate::fill::{HIGH_HALF, NOT_VCC, fill_in};
use crate::{
    Checked, Error, Inst, LiteralSize, Operand, Packet, Problem, Reg, Value, idle, list, pair,
    width_of,
};

/// Decodes the instruction at the start of `bytes`, and returns it with its size.
pub fn decode(target: &Target, bytes: &[u8]) -> Result<(Packet, usize), Error> {
    decode_checked(target, bytes, |checked, size| (checked.packet, size))
}

/// The same, but appends the instruction, or both halves of a pair, to `insts`.
pub fn decode_onto(target: &Target, bytes: &[u8], insts: &mut Vec<Inst>) -> Result<usize, Error> {
    decode_checked(target, bytes, |Checked { packet, .. }, size| {
        insts.push(packet.first);
        insts.extend(&packet.second);
        size
    })
}

/// Lends the instruction and its size to `finish`, which can print or encode it at little cost.
#[inline]
pub(crate) fn decode_checked<T>(
    target: &Target,
    bytes: &[u8],
    mut finish: impl FnMut(&Checked, usize) -> T,
) -> Result<T, Error> {
    let word = first_words(bytes);
    let mut outcome = None;
    decode_packet(target, bytes, word, &mut |checked, size| outcome = Some(finish(checked, size)))?;
    outcome.ok_or(Problem::Undecodable.into())
}

/// The first 16 bytes, or all of them and then zeros.
#[inline]
pub(crate) fn first_words(bytes: &[u8]) -> u128 {
    match bytes.first_chunk() {
        Some(&whole) => u128::from_le_bytes(whole),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
    }
}

type Finish<'f> = &'f mut dyn FnMut(&Checked, usize);

fn decode_packet(target: &Target, bytes: &[u8], word: u128, finish: Finish) -> Result<(), Error> {
    let mut paired = Ok(());
    let whole = decode_half(target, bytes, word, None, &mut |checked, size| {
        if !pair::FORMS.iter().any(|forms| checked.fit.first.layout.form == forms[0]) {
            return finish(checked, size);
        }
        let (first, mut joined) = (checked.packet.first, Ok(()));
        let found = decode_half(target, bytes, word, Some(&first), &mut |second, other_size| {
            joined = checked.join(target, second).map(|()| finish(checked, size.max(other_size)));
        });
        paired = found.map_err(Error::from).and(joined);
    });
    match whole {
        Ok(()) => paired,
        Err(_) if decode_filled(target, bytes, word, finish) => Ok(()),
        Err(problem) => Err(problem.into()),
    }
}

/// Decodes an instruction whose idle source fields have been filled, and says whether it is one.
fn decode_filled(target: &Target, bytes: &[u8], word: u128, finish: Finish) -> bool {
    idle::blanked_words(target, word).any(|blanked| {
        let mut is_filled = false;
        _ = decode_half(target, bytes, blanked, None, &mut |checked, size| {
            let found = &checked.fit.first;
            is_filled = found.word() ^ idle::filled_word(target, found) == blanked ^ word;
            if is_filled {
                finish(checked, size);
            }
        });
        is_filled
    })
}

/// With `first`, decodes the second half of its pair.
fn decode_half(
    target: &Target,
    bytes: &[u8],
    word: u128,
    first: Option<&Inst>,
    finish: &mut dyn FnMut(&mut Checked, usize),
) -> Result<(), Problem> {
    let mut failure = if bytes.len() < 4 { Problem::Truncated } else { Problem::Undecodable };
    let found = target.instruction_set().find_matching(word, first.is_some(), |opcode, layout| {
        let Some(tail) = bytes.get(usize::from(layout.bytes)..) else {
            failure = Problem::Truncated;
            return None;
        };
        let mut reader =
            Reader { target, layout, fields: layout.format.unpack(word), tail, literal_size: 0 };
        if reader.fields[0] != u32::from(opcode.code + layout.opcode.offset) {
            return None;
        }
        let mut checked = Checked::blank(opcode, layout);
        let (inst, filled) = (&mut checked.packet.first, &mut checked.fit.first);
        if reader.inst(inst, first).is_some() && fill_in(target, inst, filled).is_ok() {
            finish(&mut checked, usize::from(layout.bytes) + reader.literal_size);
            return Some(());
        }
        if reader.literal_size > tail.len() {
            failure = Problem::Truncated;
        }
        None
    });
    found.ok_or(failure)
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
    fn inst(&mut self, inst: &mut Inst, first: Option<&Inst>) -> Option<()> {
        for slot in self.layout.modifiers() {
            // Most modifiers are left clear.
            if self.fields[usize::from(slot.field)] == 0
                && !self.layout.not_clear.contains(slot.modifier)
            {
                continue;
            }
            inst.absorb(self.layout, slot, slot.read(&self.fields)?);
        }
        let (infos, slots) = (inst.op.info().operands(), self.layout.operands());
        if let Some((first, dst)) = first.zip(slots.first()) {
            self.fields[usize::from(dst.field)] |=
                u32::from(!first.operands().first()?.as_reg()?.index) & 1 & !dst.placed;
        }
        // Backwards, because the width of an address depends on the scalar base after it.
        let mut has_repeats = false;
        for (position, slot) in slots.iter().enumerate().rev() {
            let info = &infos[position];
            has_repeats |= slot.placement == Placement::Repeated;
            let plain = info.fixed_dwords.filter(|_| {
                slot.plain.contains(OperandKind::Vgpr) && !slot.kinds.contains(OperandKind::Off)
            });
            let code = self.fields[usize::from(slot.field)];
            let mut operand = match plain.and_then(|width| self.vector_register(code, width, slot))
            {
                Some(operand) => operand,
                None => self.operand(inst, info, slot)?,
            };
            operand.neg = slot.neg.get(&self.fields);
            operand.abs = slot.abs.get(&self.fields);
            operand.sext = slot.sext.get(&self.fields);
            operand.high |= slot.high.get(&self.fields);
            inst.set_operand(position, operand);
        }
        for (position, slot) in slots.iter().enumerate().skip(1).take_while(|_| has_repeats) {
            if slot.placement == Placement::Repeated {
                let before = inst.operands()[position - 1];
                (slot.on.get(&self.fields) != before.is_off()).then_some(())?;
                inst.operands_mut()[position] = before;
            }
        }
        Some(())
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

    #[inline(never)]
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

    #[inline(always)]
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
        let set = self.target.instruction_set();
        RegisterFile::ALL.iter().find_map(|&file| {
            let registers = set.registers(file)?;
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
