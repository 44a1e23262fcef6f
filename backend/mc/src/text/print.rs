//! Writes an instruction as text.

use std::fmt::Write;

use gfxc_targets::isa::{
    Data, InlineFloat, OperandInfo, OperandKind, OperandSlot, Placement, RegisterNaming,
    inline_code,
};
use gfxc_targets::{HalfRegisters, Target};

use super::number::Number;
use super::spelling;
use crate::constant::{Literal, narrow, operand_for, takes_long_literal, truncate, type_of};
use crate::fill::Filled;
use crate::{Error, Inst, Operand, Packet, Reg, Value, encode, pair};

/// Writes the names of labels and symbols.
pub trait Names {
    fn label(&self, block: u32, out: &mut String);
    fn symbol(&self, symbol: u32, out: &mut String);
}

/// Names labels and symbols by their numbers.
pub struct Numbered;

impl Names for Numbered {
    fn label(&self, block: u32, out: &mut String) {
        let _ = write!(out, ".L{block}");
    }

    fn symbol(&self, symbol: u32, out: &mut String) {
        let _ = write!(out, "symbol{symbol}");
    }
}

/// Appends `inst` to `out`, with no newline. An instruction that cannot be encoded is not printed.
pub fn print(
    target: &Target,
    inst: &Inst,
    names: &dyn Names,
    out: &mut String,
) -> Result<(), Error> {
    let mut inst = *inst;
    let filled = encode::settle(target, &mut inst)?;
    Printer { target, names, inst: &inst, filled: &filled }.inst(out);
    Ok(())
}

pub fn print_packet(
    target: &Target,
    packet: &Packet,
    names: &dyn Names,
    out: &mut String,
) -> Result<(), Error> {
    let Some(second) = &packet.second else { return print(target, &packet.first, names, out) };
    let [x, y] = pair::settle(target, &packet.first, second)?;
    Printer { target, names, inst: &packet.first, filled: &x }.inst(out);
    out.push_str(" :: ");
    Printer { target, names, inst: second, filled: &y }.inst(out);
    Ok(())
}

struct Printer<'a> {
    target: &'a Target,
    names: &'a dyn Names,
    inst: &'a Inst,
    filled: &'a Filled,
}

impl Printer<'_> {
    fn inst(&self, out: &mut String) {
        let Filled { layout, opcode, fields, .. } = self.filled;
        out.push_str(opcode.mnemonic());
        out.push_str(layout.suffix());
        let mut separator = " ";
        let infos = self.inst.op.info().operands();
        for ((operand, info), slot) in self.inst.operands().iter().zip(infos).zip(layout.operands())
        {
            let bits = fields[usize::from(slot.field)];
            let implied = !slot.spelt && (operand.is_off() || slot.placement == Placement::Vcc);
            if implied
                || slot
                    .syntax()
                    .is_some_and(|syntax| !syntax.always_printed && syntax.default == Some(bits))
            {
                continue;
            }
            out.push_str(std::mem::replace(&mut separator, ", "));
            match slot.syntax() {
                Some(syntax) => spelling::write(syntax, bits, |_| None, out),
                None => self.operand(operand, info, slot, out),
            }
        }
        let other = |modifier| {
            layout.modifiers().iter().find(|slot| slot.modifier == modifier)?.read(fields)
        };
        for slot in layout.modifiers() {
            let syntax = slot.syntax();
            if let Some(bits) = slot
                .read(fields)
                .filter(|&bits| syntax.always_printed || syntax.default != Some(bits))
            {
                out.push_str(if slot.positional { separator } else { " " });
                spelling::write(syntax, bits, other, out);
            }
        }
    }

    fn operand(&self, operand: &Operand, info: &OperandInfo, slot: &OperandSlot, out: &mut String) {
        // A minus sign before a number would be part of the number.
        let called_neg = operand.neg && !operand.abs && operand.as_reg().is_none();
        let wrappers = [
            (called_neg, "neg(", ")"),
            (operand.neg && !called_neg, "-", ""),
            (operand.abs, "|", "|"),
            (operand.sext, "sext(", ")"),
        ];
        out.extend(wrappers.iter().filter(|wrapper| wrapper.0).map(|wrapper| wrapper.1));
        match operand.value {
            Value::Off => out.push_str("off"),
            Value::Reg(reg) => {
                self.register(reg, out);
                let has_halves = slot.half_in_register || slot.high.exists();
                if has_halves
                    && reg.is_vector()
                    && self.target.facts().half_registers == HalfRegisters::Named
                {
                    out.push_str(if operand.high { ".h" } else { ".l" });
                }
            }
            Value::Constant(bits) if slot.kinds.contains(OperandKind::Label) => {
                drop(write!(out, "{}", bits as u16))
            }
            Value::Constant(bits) => {
                let data = type_of(self.inst, info);
                self.constant(operand, data, truncate(data, bits).unwrap_or(bits), slot, out);
            }
            Value::Label(block) => self.names.label(block, out),
            Value::Symbol(symbol) => {
                self.names.symbol(symbol.symbol, out);
                out.push_str(symbol.part.specifier());
                if symbol.addend != 0 {
                    let _ = write!(out, "{:+}", symbol.addend);
                }
            }
        }
        out.extend(wrappers.iter().rev().filter(|wrapper| wrapper.0).map(|wrapper| wrapper.2));
    }

    fn register(&self, reg: Reg, out: &mut String) {
        let Some(file) = self.target.instruction_set().registers(reg.file) else { return };
        out.push_str(file.text());
        let _ = match (file.naming, reg.dwords) {
            (RegisterNaming::Numbered, 1) => write!(out, "{}", reg.index),
            (RegisterNaming::Numbered, _) => {
                write!(out, "[{}:{}]", reg.index, reg.indices().end - 1)
            }
            (RegisterNaming::Halves, 1) => {
                out.write_str(if reg.index == 0 { "_lo" } else { "_hi" })
            }
            _ => Ok(()),
        };
    }

    fn constant(
        &self,
        operand: &Operand,
        data: Data,
        bits: u64,
        slot: &OperandSlot,
        out: &mut String,
    ) {
        // The literal of a multiply-add is always in hexadecimal; that of `s_setreg_imm32_b32` is not.
        let trailing = slot.placement == Placement::Trailing;
        let as_inline = if trailing { data == Data::B32 } else { operand.literal.is_none() };
        if let Some(code) = inline_code(data, bits).filter(|_| as_inline) {
            let _ = match InlineFloat::with_code(code) {
                Some(float) => out.write_str(float.text(data)),
                None => write!(out, "{}", bits as i8),
            };
            return;
        }
        let long_allowed = takes_long_literal(self.target, self.filled.layout);
        let (number, wrapper, literal) = match (self.filled.literal, narrow(data, bits)) {
            (Some(Literal::Long(_)), Some(word)) if trailing => {
                (word.into(), "lit", Literal::Short(word))
            }
            (Some(literal @ Literal::Long(_)), _) => (bits, "lit64", literal),
            (_, word) => (word.map_or(bits, u64::from), "lit", Literal::Short(word.unwrap_or(0))),
        };
        // The bare number is used if it reads back as the same literal.
        let bare = match literal {
            Literal::Long(_) => {
                number >> 32 != 0
                    && truncate(Data::B32, number).is_none_or(|_| data != Data::F64)
                    && operand.literal.is_none()
            }
            _ => {
                trailing
                    || Number::Integer(number.into()).as_operand(data, None, long_allowed)
                        == Some(operand_for(data, literal, long_allowed))
            }
        };
        let _ =
            if bare { write!(out, "{number:#x}") } else { write!(out, "{wrapper}({number:#x})") };
    }
}
