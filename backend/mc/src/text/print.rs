//! Writes an instruction as text.

use std::fmt::Write;

use gfxc_targets::isa::{
    Data, Form, InlineFloat, InstructionSet, OperandInfo, OperandKind, OperandSlot, Placement,
    RegisterNaming, inline_code,
};
use gfxc_targets::{HalfRegisters, Target};

use super::digits::{push_decimal, push_hex, push_signed};
use super::number::Number;
use super::spelling;
use crate::constant::{Literal, narrow, operand_for, takes_long_literal, truncate, type_of};
use crate::encode::with_filled;
use crate::fill::Filled;
use crate::{
    Encoded, Error, Fit, Inst, LiteralSize, Operand, Packet, Reg, Value, choose_form,
    is_inline_constant, pair,
};

const PAIR_JOINT: &str = " :: ";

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
    if let Some(marker) = inst.marker() {
        let _ = write!(out, "{marker}");
        return Ok(());
    }
    with_filled(target, inst, |inst, filled| Printer { target, names, inst, filled }.inst(out))
}

/// Prints an instruction or a pair that names no label or symbol, and gives its bytes too.
pub(crate) fn print_and_encode(
    target: &Target,
    (inst, second): (&Inst, Option<&Inst>),
    out: &mut String,
) -> Result<Encoded, Error> {
    let names = &Numbered;
    let Some(second) = second else {
        return with_filled(target, inst, |inst, filled| {
            Printer { target, names, inst, filled }.inst(out);
            Encoded::new(filled, filled.word(), filled.literal)
        });
    };
    let [x, y] = &pair::settle(target, inst, second)?;
    Printer { target, names, inst, filled: x }.inst(out);
    out.push_str(PAIR_JOINT);
    Printer { target, names, inst: second, filled: y }.inst(out);
    Ok(Encoded::of_pair(x, y))
}

pub fn print_packet(
    target: &Target,
    packet: &Packet,
    names: &dyn Names,
    out: &mut String,
) -> Result<(), Error> {
    let Some(second) = &packet.second else { return print(target, &packet.first, names, out) };
    let [first, second] = pair::settle(target, &packet.first, second)?;
    Fit { first, second: Some(second) }.print(target, packet, names, out);
    Ok(())
}

impl Fit {
    /// `packet` is the one that was fitted, although its branch may have been given a label since.
    pub fn print(&self, target: &Target, packet: &Packet, names: &dyn Names, out: &mut String) {
        Printer { target, names, inst: &packet.first, filled: &self.first }.inst(out);
        if let Some((inst, filled)) = packet.second.as_ref().zip(self.second.as_ref()) {
            out.push_str(PAIR_JOINT);
            Printer { target, names, inst, filled }.inst(out);
        }
    }
}

/// `12` or `[4:7]`.
#[inline(always)]
fn push_numbers(reg: Reg, out: &mut String) {
    if reg.dwords == 1 {
        return push_decimal(out, reg.index.into());
    }
    out.push('[');
    push_decimal(out, reg.index.into());
    out.push(':');
    push_decimal(out, reg.indices().end as u32 - 1);
    out.push(']');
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
        if !(opcode.bare && self.is_first_choice()) {
            out.push_str(layout.suffix());
        }
        if layout.padded {
            out.push(' ');
        }
        let (set, mut after_comma) = (self.target.instruction_set(), false);
        let infos = self.inst.op.info().operands();
        for (position, (slot, operand)) in
            layout.operands().iter().zip(self.inst.all_operands()).enumerate()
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
            if std::mem::replace(&mut after_comma, slot.comma) {
                out.push(',');
            }
            out.push(' ');
            match slot.syntax() {
                None if self.plain_register(set, operand, slot, out) => {}
                Some(syntax) => spelling::write(syntax, bits, |_| None, out),
                None => self.operand(operand, &infos[position], slot, out),
            }
        }
        let other = |modifier| {
            layout.modifiers().iter().find(|slot| slot.modifier == modifier)?.read(fields)
        };
        for slot in layout.modifiers() {
            let syntax = slot.syntax();
            // Most modifiers are left clear.
            if fields[usize::from(slot.field)] == 0
                && syntax.default == Some(0)
                && !syntax.always_printed
            {
                continue;
            }
            let unnamed_half =
                |operand: &Operand| operand.high && !operand.as_reg().is_some_and(Reg::is_vector);
            if slot.implied
                && self.inst.get(slot.modifier).is_none()
                && !self.inst.operands().iter().any(unnamed_half)
            {
                continue;
            }
            if let Some(bits) = slot
                .read(fields)
                .filter(|&bits| syntax.always_printed || syntax.default != Some(bits))
            {
                out.push_str(if slot.positional && after_comma { ", " } else { " " });
                spelling::write(syntax, bits, other, out);
            }
        }
    }

    /// Prints most operands: numbered registers with nothing round them. Says whether it is one.
    #[inline(always)]
    fn plain_register(
        &self,
        set: &InstructionSet,
        operand: &Operand,
        slot: &OperandSlot,
        out: &mut String,
    ) -> bool {
        let has_halves = slot.half_in_register || slot.high.exists();
        if let Value::Reg(reg) = operand.value
            && !(operand.neg | operand.abs | operand.sext | has_halves)
            && let Some(file) = set.registers(reg.file).filter(|file| file.letter != 0)
            && file.naming == RegisterNaming::Numbered
        {
            out.push(char::from(file.letter & 0x7f));
            push_numbers(reg, out);
            return true;
        }
        false
    }

    /// Whether it is in `e32` or `e64`, and text with no suffix would get the same form.
    fn is_first_choice(&self) -> bool {
        let mut free = *self.inst;
        free.form = None;
        matches!(self.inst.form, Some(Form::E32 | Form::E64))
            && choose_form(self.target, &mut free).is_ok()
            && free.form == self.inst.form
    }

    fn operand(&self, operand: &Operand, info: &OperandInfo, slot: &OperandSlot, out: &mut String) {
        if !(operand.neg | operand.abs | operand.sext) {
            return self.value(operand, info, slot, out);
        }
        // A minus sign before a number would be part of the number.
        let called_neg = operand.neg && !operand.abs && operand.as_reg().is_none();
        let wrappers = [
            (called_neg, "neg(", ")"),
            (operand.neg && !called_neg, "-", ""),
            (operand.abs, "|", "|"),
            (operand.sext, "sext(", ")"),
        ];
        out.extend(wrappers.iter().filter(|wrapper| wrapper.0).map(|wrapper| wrapper.1));
        self.value(operand, info, slot, out);
        out.extend(wrappers.iter().rev().filter(|wrapper| wrapper.0).map(|wrapper| wrapper.2));
    }

    fn value(&self, operand: &Operand, info: &OperandInfo, slot: &OperandSlot, out: &mut String) {
        match operand.value {
            Value::Off => out.push_str("off"),
            Value::Reg(reg) => {
                self.register(reg, out);
                let has_halves = slot.half_in_register || slot.high.exists();
                if has_halves && reg.is_vector() && self.names_halves() {
                    let high = operand.high || slot.high.get(&self.filled.fields);
                    out.push_str(if high { ".h" } else { ".l" });
                }
            }
            Value::List(list) => {
                for (index, reg) in list.iter().enumerate() {
                    out.push_str(if index == 0 { "[" } else { ", " });
                    self.register(reg, out);
                }
                out.push(']');
            }
            Value::Constant(bits) if slot.kinds.contains(OperandKind::Label) => {
                push_decimal(out, (bits as u16).into());
            }
            Value::Constant(_) => self.constant(operand, info, slot, out),
            Value::Label(block) => self.names.label(block, out),
            Value::Symbol(symbol) => {
                self.names.symbol(symbol.symbol, out);
                out.push_str(symbol.part.specifier());
                if symbol.addend != 0 {
                    let _ = write!(out, "{:+}", symbol.addend);
                }
            }
        }
    }

    fn names_halves(&self) -> bool {
        self.filled.names_halves || self.target.facts().half_registers == HalfRegisters::Named
    }

    fn register(&self, reg: Reg, out: &mut String) {
        let Some(file) = self.target.instruction_set().registers(reg.file) else { return };
        match file.letter {
            0 => out.push_str(file.text()),
            letter => out.push(letter.into()),
        }
        match (file.naming, reg.dwords) {
            (RegisterNaming::Numbered, _) => push_numbers(reg, out),
            (RegisterNaming::Halves, 1) => out.push_str(if reg.index == 0 { "_lo" } else { "_hi" }),
            _ => {}
        }
    }

    fn constant(
        &self,
        operand: &Operand,
        info: &OperandInfo,
        slot: &OperandSlot,
        out: &mut String,
    ) {
        let inline_float = operand.literal == Some(LiteralSize::InlineFloat);
        let data = if inline_float { info.data } else { type_of(self.inst, info) };
        let bits = operand.as_constant().and_then(|bits| truncate(data, bits)).unwrap_or(0);
        // A multiply-add's literal is always in hexadecimal; a small one for a hardware register is not.
        let trailing = slot.placement == Placement::Trailing;
        let as_inline = if trailing {
            data == Data::B32 && i8::try_from(bits as i32).is_ok()
        } else {
            operand.literal.is_none() || inline_float
        };
        if let Some(code) = inline_code(data, bits).filter(|_| as_inline) {
            return match InlineFloat::with_code(code) {
                Some(float) => out.push_str(float.text(data)),
                None => push_signed(out, (bits as i8).into()),
            };
        }
        // A double that is negated cannot be written as its high word.
        let double = Some(f64::from_bits(bits)).filter(|double| {
            data == Data::F64 && (operand.neg || operand.abs) && double.is_finite()
        });
        if double.is_some() || operand.literal == Some(LiteralSize::Extended) {
            let text =
                double.map_or_else(|| (bits as i16).to_string(), |double| format!("{double:?}"));
            let _ = if inline_code(data, bits).is_some() {
                write!(out, "lit({text})")
            } else {
                out.write_str(&text)
            };
            return;
        }
        // The bare number is written if it reads back as the same literal.
        let word = narrow(data, bits);
        let (number, wrapper) = match (self.filled.literal, word) {
            (_, Some(word)) if trailing && (word != 0 || data != Data::F64) => (word.into(), None),
            (Some(Literal::Long(_)), _) => {
                let reads_as_word =
                    bits >> 32 == 0 || (data == Data::F64 && truncate(Data::B32, bits).is_some());
                (bits, (reads_as_word || operand.literal.is_some()).then_some("lit64"))
            }
            (_, word) => {
                let (word, long_allowed) =
                    (word.unwrap_or(0), takes_long_literal(self.target, self.filled.layout));
                let read = Number::Integer(word.into()).as_operand(data, None, long_allowed);
                // LLVM reads a source of mixed precision as a half, whatever `op_sel_hi` says.
                let inline_half = data != info.constants
                    && is_inline_constant(self.target, info.constants, word.into());
                let same = read == Some(operand_for(data, Literal::Short(word), long_allowed));
                (word.into(), (!same || inline_half).then_some("lit"))
            }
        };
        match wrapper {
            Some(wrapper) => out.push_str(&format!("{wrapper}({number:#x})")),
            None => push_hex(out, number),
        }
    }
}
