//! Reads one operand: registers or a number, and what is wrapped round them.

use gfxc_targets::HalfRegisters;
use gfxc_targets::isa::{
    Data, Extent, Form, OperandInfo, OperandKind, OperandSlot, Placement, inline_code,
};

use super::number::{Number, float_bits};
use super::parse::Reader;
use super::{register, spelling};
use crate::constant::{takes_long_literal, truncate, widen};
use crate::{LiteralSize, Operand, Problem, Reg, RegList, Value};

/// A number and the size of literal that it asks for, kept until the modifiers have settled its type.
pub(super) type Written = (Number, Option<LiteralSize>);

impl Reader<'_, '_> {
    /// A number is left in `written`.
    #[inline]
    pub(super) fn operand(
        &mut self,
        info: &OperandInfo,
        slot: &OperandSlot,
        written: &mut Option<Written>,
    ) -> Result<Operand, Problem> {
        if let Some(syntax) = slot.syntax() {
            let omitted = syntax.default.filter(|_| !syntax.always_printed && self.at_end());
            let bits = omitted.or_else(|| spelling::read(syntax, &mut self.lexer));
            return bits
                .map(|bits| Operand::constant(bits.into()))
                .ok_or(Problem::Expected("a value that fits"));
        }
        if slot.kinds.contains(OperandKind::Label) {
            return self.label(info);
        }
        let width = info.dwords(self.target.lane_mask_dwords() as u8);
        if let Some(operand) = self.registers(slot, width)? {
            return Ok(operand);
        }
        match self.lexer.rest() {
            [b'0'..=b'9', ..] => {
                *written = Some((self.number(false, true)?, None));
                Ok(Operand::OFF)
            }
            [b'[', ..] => self.list(info).map(Operand::new),
            [b'-', b'-', ..] if info.neg_abs => {
                Err(Problem::Expected("`neg(..)` in place of two minus signs"))
            }
            _ => self.wrapped(slot, width, written),
        }
    }

    fn label(&mut self, info: &OperandInfo) -> Result<Operand, Problem> {
        match if self.sees_register() { None } else { self.lexer.number(false) } {
            Some(Number::Later(tree)) => Ok(Operand::label(tree)),
            Some(Number::Integer(distance)) => truncate(info.data, distance as u64)
                .map(Operand::constant)
                .ok_or(Problem::ConstantOutOfRange),
            _ => Err(Problem::Expected("a label, or a distance in words")),
        }
    }

    /// Registers or `off`, and the `.l` or `.h` that may follow.
    #[inline]
    fn registers(&mut self, slot: &OperandSlot, width: u8) -> Result<Option<Operand>, Problem> {
        let Some(value) = register::read(self.target, &mut self.lexer, width)? else {
            return Ok(None);
        };
        let mut operand = Operand::new(value);
        let has_halves = (slot.half_in_register || slot.high.exists())
            && operand.as_reg().is_some_and(Reg::is_vector);
        let [b'.', half @ (b'l' | b'h'), ..] = self.lexer.rest() else {
            self.saw_whole |= has_halves;
            return Ok(Some(operand));
        };
        self.lexer.advance(2);
        if !has_halves || self.target.facts().half_registers == HalfRegisters::None {
            return Err(Problem::SourceModifier("a half"));
        }
        (self.saw_half, operand.high) = (true, *half == b'h');
        Ok(Some(operand))
    }

    /// An operand that may be inside `-`, `neg(..)`, `|..|`, `abs(..)`, `sext(..)`, `lit(..)` or `lit64(..)`.
    fn wrapped(
        &mut self,
        slot: &OperandSlot,
        width: u8,
        written: &mut Option<Written>,
    ) -> Result<Operand, Problem> {
        let neg = self.negation().then_some("").or_else(|| self.call("neg("));
        let abs = self.lexer.eat("|").then_some("|").or_else(|| self.call("abs("));
        let (sext, long, short) = (self.call("sext("), self.call("lit64("), self.call("lit("));
        let size = long.map(|_| LiteralSize::Bits64).or(short.map(|_| LiteralSize::Bits32));
        let registers = if size.is_none() { self.registers(slot, width)? } else { None };
        if registers.is_none() {
            *written = Some((self.number(abs == Some("|"), neg.or(abs).or(sext).is_none())?, size));
        }
        for closing in [short, long, sext, abs, neg].into_iter().flatten() {
            if !self.lexer.eat(closing) {
                return Err(Problem::Expected(if closing == "|" { "`|`" } else { "`)`" }));
            }
        }
        Ok(Operand {
            neg: neg.is_some(),
            abs: abs.is_some(),
            sext: sext.is_some(),
            ..registers.unwrap_or(Operand::OFF)
        })
    }

    /// Eats `opening` if it comes next, and gives what closes it.
    #[inline]
    fn call(&mut self, opening: &str) -> Option<&'static str> {
        let starts = self.lexer.rest().first() == opening.as_bytes().first();
        (starts && self.lexer.eat_loosely(opening)).then_some(")")
    }

    /// Only a `bare` number may be one whose value is not known yet.
    fn number(&mut self, in_bars: bool, bare: bool) -> Result<Number, Problem> {
        let number = self.lexer.attempt(|lexer| {
            let number = lexer.number(in_bars)?;
            // A name before `:` or `(` is a modifier.
            let is_value = |lexer: &mut super::Lexer| {
                bare && !lexer.sees("(") && (!lexer.sees(":") || lexer.sees("::"))
            };
            (!matches!(number, Number::Later(_)) || is_value(lexer)).then_some(number)
        });
        number.ok_or(Problem::Expected("a register or a number"))
    }

    /// The entries of an image's address, or else the registers of one tuple, in brackets.
    fn list(&mut self, info: &OperandInfo) -> Result<Value, Problem> {
        self.lexer.advance(1);
        let mut whole = self.list_entry()?;
        let mut list = RegList::EMPTY.with(whole).filter(|_| info.extent == Extent::Coordinates);
        let mut value = Value::Reg(whole);
        while self.lexer.eat(",") {
            let (reg, next) = (self.list_entry()?, whole.indices().end);
            value = match &mut list {
                Some(list) => {
                    *list =
                        list.with(reg).ok_or(Problem::Expected("at most 12 vector registers"))?;
                    Value::List(*list)
                }
                None if reg.file == whole.file
                    && reg.indices() == (next..next + 1)
                    && whole.dwords < u8::MAX =>
                {
                    whole.dwords += 1;
                    Value::Reg(whole)
                }
                None => return Err(Problem::Expected("the next register of the tuple")),
            };
        }
        if self.lexer.eat("]") { Ok(value) } else { Err(Problem::Expected("`]`")) }
    }

    fn list_entry(&mut self) -> Result<Reg, Problem> {
        match register::read(self.target, &mut self.lexer, 1)? {
            Some(Value::Reg(reg)) => Ok(reg),
            _ => Err(Problem::Expected("a register")),
        }
    }

    fn sees_register(&self) -> bool {
        register::read(self.target, &mut { self.lexer }, 1) != Ok(None)
    }

    /// Eats a minus sign that is the `neg` modifier, and not part of an expression.
    fn negation(&mut self) -> bool {
        let before = self.lexer;
        let found = self.lexer.eat("-")
            && (self.lexer.sees("|") || { self.lexer }.eat_loosely("abs(") || self.sees_register());
        if !found {
            self.lexer = before;
        }
        found
    }

    /// The operand that `written` makes, in an operand of type `data` with the wrappers of `operand`.
    pub(super) fn constant(
        &self,
        mut operand: Operand,
        (mut number, size): Written,
        data: Data,
        info: &OperandInfo,
        slot: &OperandSlot,
    ) -> Option<Operand> {
        if operand.neg || operand.abs {
            // The short forms have no bits for these, so they are applied to the number.
            if info.neg_abs && matches!(self.layout.form, Form::E32 | Form::DualX | Form::DualY) {
                number = number.signed(data, operand.abs, operand.neg)?;
                (operand.neg, operand.abs) = (false, false);
            } else if number.is_high_word_of_finite(data) {
                return None;
            }
        }
        let constant = match number {
            Number::Float(value) if data == Data::B16 && data != info.data => {
                let bits = float_bits(Data::F16, value)?;
                let inline = inline_code(Data::B16, bits).is_none()
                    && inline_code(info.data, bits).is_some();
                Operand {
                    literal: size.or(inline.then_some(LiteralSize::InlineFloat)),
                    ..Operand::constant(bits)
                }
            }
            _ if slot.placement == Placement::Trailing => trailing(number, size, data)?,
            _ => number.as_operand(data, size, takes_long_literal(self.target, self.layout))?,
        };
        Some(Operand { value: constant.value, literal: constant.literal, ..operand })
    }
}

/// There is no inline constant here, so a small integer is the bits of the literal too.
fn trailing(number: Number, size: Option<LiteralSize>, data: Data) -> Option<Operand> {
    let word = match number {
        Number::Integer(value) if data == Data::F64 && size != Some(LiteralSize::Bits64) => {
            truncate(Data::B32, value as u64)
        }
        _ => None,
    };
    match word {
        Some(word) => Some(Operand::constant(widen(data, word as u32))),
        None => Some(Operand::new(number.as_operand(data, size, true)?.value)),
    }
}
