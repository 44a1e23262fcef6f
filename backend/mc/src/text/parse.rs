//! Reads one instruction.
//!
//! The mnemonic gives a few opcodes and forms. The text is read against each in turn, and the first
//! that it fits is taken. If none does, the error is that of the attempt that got furthest.

use gfxc_targets::isa::{
    Data, Extent, Form, Layout, MAX_OPERANDS, Modifier, ModifierSlot, Opcode, OperandInfo,
    OperandKind, OperandSlot, Placement, RegisterFile, RegisterNaming,
};
use gfxc_targets::{HalfRegisters, Processor, Target};

use super::lexer::Lexer;
use super::number::Number;
use super::spelling;
use crate::constant::{takes_long_literal, truncate, type_of, widen};
use crate::fill::fill;
use crate::{Error, Inst, LiteralSize, Operand, Packet, Problem, Reg, RegList, Value, pair};

/// Parses an instruction, or a pair joined by `::`, which a comment may follow. The result has its
/// form, and can be encoded.
pub fn parse(target: &Target, text: &str) -> Result<Packet, Error> {
    parse_from(target, Lexer::new(text))
}

/// Given symbols, a label or symbol in the result holds the index of an expression tree.
pub(crate) fn parse_from(target: &Target, mut start: Lexer) -> Result<Packet, Error> {
    let mut best = Furthest::default();
    let name = Mnemonic::read(&mut start);
    for (opcode, layout) in name.candidates(target.processor()) {
        let mut lexer = start;
        let attempt = Reader::inst(target, opcode, layout, &mut lexer).and_then(|first| {
            let second = match pair::FORMS.iter().find(|forms| forms[0] == layout.form) {
                Some(forms) => Some(second_half(target, &first, forms[1], &mut lexer)?),
                None => None,
            };
            match lexer.at_end() {
                true => Ok(Packet { first, second }),
                false => Err(Problem::Expected("the end of the instruction").at(&mut lexer)),
            }
        });
        match attempt {
            Ok(packet) => return Ok(packet),
            Err(error) => {
                best.offer(lexer.offset(), Error { op: error.op.or(Some(opcode.op)), ..error })
            }
        }
    }
    Err(best.error.unwrap_or_else(|| name.unknown(target)))
}

fn second_half(
    target: &Target,
    first: &Inst,
    form: Form,
    lexer: &mut Lexer,
) -> Result<Inst, Error> {
    if !lexer.eat("::") {
        return Err(Problem::Expected("`::` and a second instruction").at(lexer));
    }
    let name = Mnemonic::read(lexer);
    let found = name.candidates(target.processor()).find(|(_, layout)| layout.form == form);
    let unfit = Error {
        offset: name.offset,
        ..Problem::BadPair("this cannot be the second of a pair").into()
    };
    let (opcode, layout) = found.ok_or(unfit)?;
    let second = Reader::inst(target, opcode, layout, lexer)?;
    pair::settle(target, first, &second).map_err(|error| Error { offset: name.offset, ..error })?;
    Ok(second)
}

impl Problem {
    fn at(self, lexer: &mut Lexer) -> Error {
        Error { offset: lexer.offset(), ..self.into() }
    }
}

#[derive(Default)]
struct Furthest {
    reached: usize,
    error: Option<Error>,
}

impl Furthest {
    /// Of two attempts that read as much, the later form holds more, unless it wants other modifiers.
    fn offer(&mut self, reached: usize, error: Error) {
        let wants_more = matches!(error.problem, Problem::ModifierMissing(_));
        if self.error.is_none() || (!wants_more && reached >= self.reached) {
            *self = Furthest { reached, error: Some(error) };
        }
    }
}

#[derive(Clone, Copy)]
struct Mnemonic<'a> {
    word: &'a [u8],
    offset: usize,
}

impl<'a> Mnemonic<'a> {
    /// The most words that a form's suffix has, as in `_e64_dpp`.
    const SUFFIX_WORDS: usize = 2;

    fn read(lexer: &mut Lexer<'a>) -> Self {
        Mnemonic { offset: lexer.offset(), word: lexer.word() }
    }

    /// With no suffix, every form; with one, the forms that have it or are named by it.
    fn candidates(
        self,
        processor: Processor,
    ) -> impl Iterator<Item = (&'static Opcode, &'static Layout)> + use<'a> {
        let breaks = (0..self.word.len())
            .rev()
            .filter(move |&at| self.word[at] == b'_')
            .take(Self::SUFFIX_WORDS);
        std::iter::once(self.word.len()).chain(breaks).flat_map(move |at| {
            let (stem, suffix) = self.word.split_at(at);
            let fits = move |layout: &&Layout| {
                suffix.is_empty()
                    || suffix.eq_ignore_ascii_case(layout.suffix().as_bytes())
                    || (layout.suffix().is_empty()
                        && suffix[1..].eq_ignore_ascii_case(unprinted_suffix(layout.form)))
            };
            let opcodes = processor.instruction_set().named(stem);
            opcodes.flat_map(move |opcode| {
                opcode.layouts().filter(fits).map(move |layout| (opcode, layout))
            })
        })
    }

    fn unknown(self, target: &Target) -> Error {
        let elsewhere = Processor::all().any(|other| self.candidates(other).next().is_some());
        let problem = if elsewhere {
            Problem::Unsupported(target.processor())
        } else {
            Problem::UnknownMnemonic
        };
        Error { offset: self.offset, ..problem.into() }
    }
}

/// The suffix that may be written for a form that prints none, without its underscore.
fn unprinted_suffix(form: Form) -> &'static [u8] {
    match form {
        Form::E32 | Form::E64 | Form::Dpp => form.name().as_bytes(),
        Form::Dpp8 => Form::Dpp.name().as_bytes(),
        // Sure to differ from any suffix, which is made of word bytes.
        _ => b" ",
    }
}

/// A number, kept until the modifiers have settled its type.
type Written = Option<(Number, Option<LiteralSize>)>;

struct Reader<'r, 'a> {
    target: &'r Target,
    layout: &'static Layout,
    lexer: &'r mut Lexer<'a>,
    /// Whether an operand has been read, so that a comma may come.
    started: bool,
    /// Whether an operand has been written as a half.
    saw_half: bool,
}

impl<'r, 'a> Reader<'r, 'a> {
    fn inst(
        target: &'r Target,
        opcode: &'static Opcode,
        layout: &'static Layout,
        lexer: &'r mut Lexer<'a>,
    ) -> Result<Inst, Error> {
        let mut reader = Reader { target, layout, lexer, started: false, saw_half: false };
        let mut inst = Inst::new(opcode.op, &[]).with_form(layout.form);
        let (infos, start) = (opcode.op.info().operands(), reader.lexer.offset());
        let mut places: [(usize, Written); MAX_OPERANDS] = [(start, None); MAX_OPERANDS];
        for (position, (info, slot)) in infos.iter().zip(layout.operands()).enumerate() {
            let operand = reader.operand(info, slot, &mut places[position]);
            let at = |problem: Problem| Error {
                offset: reader.lexer.offset(),
                ..problem.in_operand(opcode.op, info.role)
            };
            inst.operands_mut()[position] = operand.map_err(at)?;
            if slot.placement == Placement::Repeated {
                inst.operands_mut()[position] = inst.operands()[position - 1];
            }
        }
        reader.modifiers(&mut inst).map_err(|problem| problem.at(reader.lexer))?;

        for (position, (info, slot)) in infos.iter().zip(layout.operands()).enumerate() {
            if let (offset, Some((number, size))) = places[position] {
                let constant = reader.constant(number, size, type_of(&inst, info), slot);
                let constant = constant.ok_or(Error {
                    offset,
                    ..Problem::ConstantOutOfRange.in_operand(opcode.op, info.role)
                })?;
                let operand = &mut inst.operands_mut()[position];
                (operand.value, operand.literal) = (constant.value, constant.literal);
            }
        }
        match fill(target, &inst, opcode, layout) {
            Ok(filled) if filled.names_halves && !reader.saw_half => Err(Error {
                offset: start,
                ..Problem::ModifierNotTaken(Modifier::OpSel).of(opcode.op)
            }),
            Ok(_) => Ok(inst),
            Err(error) => {
                let position = error.operand.and_then(|role| opcode.op.info().position(role));
                Err(Error {
                    offset: position.map_or(start, |position| places[position].0),
                    ..error
                })
            }
        }
    }

    fn constant(
        &self,
        number: Number,
        size: Option<LiteralSize>,
        data: Data,
        slot: &OperandSlot,
    ) -> Option<Operand> {
        if slot.placement != Placement::Trailing {
            return number.as_operand(data, size, takes_long_literal(self.target, self.layout));
        }
        // There is no inline constant here, so a small integer is the bits of the literal too.
        let word = match number {
            Number::Integer(value) if data == Data::F64 && size != Some(LiteralSize::Bits64) => {
                truncate(Data::B32, value as u64)
            }
            _ => None,
        };
        let bits = word.map(|word| widen(data, word as u32));
        bits.or_else(|| number.as_operand(data, size, true)?.as_constant()).map(Operand::constant)
    }

    fn at_end(&mut self) -> bool {
        self.lexer.at_end() || self.lexer.sees("::")
    }

    /// Moves past the comma before an operand, if there is one.
    fn comma(&mut self) -> bool {
        std::mem::replace(&mut self.started, true) && self.lexer.eat(",")
    }

    fn operand(
        &mut self,
        info: &OperandInfo,
        slot: &OperandSlot,
        place: &mut (usize, Written),
    ) -> Result<Operand, Problem> {
        let width = info.dwords(self.target.lane_mask_dwords() as u8);
        match slot.placement {
            Placement::Vcc if !slot.spelt => return Ok(Reg::vcc(width).into()),
            Placement::Off if !slot.spelt => return Ok(Operand::OFF),
            _ if !self.comma() && !slot.spelt => return Ok(Operand::OFF),
            _ => place.0 = self.lexer.offset(),
        }
        if let Some(syntax) = slot.syntax() {
            let omitted = syntax.default.filter(|_| !syntax.always_printed && self.at_end());
            let bits = omitted
                .or_else(|| spelling::read(syntax, self.lexer))
                .ok_or(Problem::Expected("a value that fits"))?;
            return Ok(Operand::constant(bits.into()));
        }
        if slot.kinds.contains(OperandKind::Label) {
            let number = if self.sees_register() { None } else { self.lexer.number(false) };
            return match number {
                Some(Number::Later(tree)) => Ok(Operand::label(tree)),
                Some(Number::Integer(distance)) => truncate(info.data, distance as u64)
                    .map(Operand::constant)
                    .ok_or(Problem::ConstantOutOfRange),
                _ => Err(Problem::Expected("a label, or a distance in words")),
            };
        }

        if self.lexer.eat("[") {
            return self.list(info).map(Operand::new);
        }

        let mut operand = Operand::OFF;
        let call = |lexer: &mut Lexer, opening| lexer.eat_loosely(opening).then_some(")");
        let minus = self.negation().then_some("");
        let neg = minus.or_else(|| call(self.lexer, "neg("));
        let abs = self.lexer.eat("|").then_some("|").or_else(|| call(self.lexer, "abs("));
        let sext = call(self.lexer, "sext(");
        let (long, short) = (call(self.lexer, "lit64("), call(self.lexer, "lit("));
        (operand.neg, operand.abs, operand.sext) = (neg.is_some(), abs.is_some(), sext.is_some());
        let size = long.map(|_| LiteralSize::Bits64).or(short.map(|_| LiteralSize::Bits32));
        let mut ahead = *self.lexer;
        if let Some(value) = self.register_or_off(&mut ahead, width)?.filter(|_| size.is_none()) {
            *self.lexer = ahead;
            operand.value = value;
            operand.high = self.half(&operand, slot)?;
        } else {
            let expected = Problem::Expected("a register or a number");
            let number = self.lexer.attempt(|lexer| {
                let number = lexer.number(abs == Some("|"))?;
                // A name before `:` or `(` is a modifier.
                let is_modifier =
                    |lexer: &mut Lexer| lexer.sees("(") || (lexer.sees(":") && !lexer.sees("::"));
                (!matches!(number, Number::Later(_)) || !is_modifier(lexer)).then_some(number)
            });
            let is_bare = neg.or(abs).or(sext).is_none();
            let number = number.filter(|number| is_bare || !matches!(number, Number::Later(_)));
            place.1 = Some((number.ok_or(expected)?, size));
        }
        for closing in [short, long, sext, abs, neg].into_iter().flatten() {
            if !self.lexer.eat(closing) {
                return Err(Problem::Expected(if closing == "|" { "`|`" } else { "`)`" }));
            }
        }
        Ok(operand)
    }

    /// What follows `[`: the entries of an image's address, or else the registers of one tuple.
    fn list(&mut self, info: &OperandInfo) -> Result<Value, Problem> {
        let mut whole = self.list_entry()?;
        let mut list = RegList::EMPTY.with(whole).filter(|_| info.extent == Extent::Coordinates);
        let mut value = Value::Reg(whole);
        while self.lexer.eat(",") {
            let reg = self.list_entry()?;
            value = match &mut list {
                Some(list) => {
                    *list =
                        list.with(reg).ok_or(Problem::Expected("at most 12 vector registers"))?;
                    Value::List(*list)
                }
                None if (reg.file, reg.indices())
                    == (whole.file, whole.indices().end..whole.indices().end + 1)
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
        let mut ahead = *self.lexer;
        let Some(Value::Reg(reg)) = self.register_or_off(&mut ahead, 1)? else {
            return Err(Problem::Expected("a register"));
        };
        *self.lexer = ahead;
        Ok(reg)
    }

    fn sees_register(&self) -> bool {
        self.register_or_off(&mut { *self.lexer }, 1) != Ok(None)
    }

    /// Eats a minus sign that is the `neg` modifier, and not part of an expression.
    fn negation(&mut self) -> bool {
        let before = *self.lexer;
        let found = self.lexer.eat("-")
            && (self.lexer.sees("|")
                || { *self.lexer }.eat_loosely("abs(")
                || self.sees_register());
        if !found {
            *self.lexer = before;
        }
        found
    }

    /// `None` if something else comes next. `width` is given to a register whose name does not say
    /// how wide it is.
    fn register_or_off(&self, lexer: &mut Lexer, width: u8) -> Result<Option<Value>, Problem> {
        let word = lexer.word();
        if !word.first().is_some_and(u8::is_ascii_alphabetic) || lexer.continues_name() {
            return Ok(None);
        }
        if word == b"off" {
            return Ok(Some(Value::Off));
        }
        for file in RegisterFile::ALL {
            let Some(registers) = self.target.instruction_set().registers(file) else { continue };
            let after = |name: &str| word.strip_prefix(name.as_bytes());
            let Some(rest) = after(registers.alias()).or_else(|| after(registers.text())) else {
                continue;
            };
            let (first, last) = match (registers.naming, rest) {
                (RegisterNaming::Numbered, b"") if lexer.sees("[") => {
                    register_range(lexer).ok_or(Problem::Expected("registers, such as `[0:3]`"))?
                }
                (RegisterNaming::Numbered, digits @ [_, ..])
                    if digits.iter().all(u8::is_ascii_digit) =>
                {
                    let index = digits.iter().fold(0i128, |index, digit| {
                        index.saturating_mul(10).saturating_add((digit - b'0').into())
                    });
                    (index, index)
                }
                (RegisterNaming::Halves, b"") => (0, 1),
                (RegisterNaming::Halves, b"_lo") | (RegisterNaming::Single, b"") => (0, 0),
                (RegisterNaming::Halves, b"_hi") => (1, 1),
                (RegisterNaming::Either, b"") => (0, i128::from(width) - 1),
                _ => continue,
            };
            return match (u16::try_from(first), u8::try_from(last - first + 1)) {
                (Ok(index), Ok(dwords @ 1..)) => {
                    Ok(Some(Value::Reg(Reg::new(file, index, dwords))))
                }
                _ => Err(Problem::NoSuchRegister),
            };
        }
        Ok(None)
    }

    /// Reads `.l` or `.h`, if either follows, and says whether it is the high half.
    fn half(&mut self, operand: &Operand, slot: &OperandSlot) -> Result<bool, Problem> {
        let high = self.lexer.eat(".h");
        if !high && !self.lexer.eat(".l") {
            return Ok(false);
        }
        let allowed = (slot.half_in_register || slot.high.exists())
            && operand.as_reg().is_some_and(Reg::is_vector)
            && self.target.facts().half_registers != HalfRegisters::None;
        self.saw_half = true;
        if allowed { Ok(high) } else { Err(Problem::SourceModifier("a half")) }
    }

    fn modifiers(&mut self, inst: &mut Inst) -> Result<(), Problem> {
        let slots = self.layout.modifiers();
        let mut seen = 0u64;
        while !self.at_end() {
            self.comma();
            let unseen = || slots.iter().enumerate().filter(|(index, _)| seen >> index & 1 == 0);
            let read = |(index, slot): (usize, &'static ModifierSlot)| {
                Some((index, slot, spelling::read(slot.syntax(), self.lexer)?))
            };
            let Some((index, slot, bits)) = unseen().find_map(read) else {
                let Some((_, slot)) =
                    unseen().find(|(_, slot)| spelling::starts(slot.syntax(), self.lexer))
                else {
                    return Err(Problem::Expected("a modifier that the instruction takes, once"));
                };
                self.lexer.word();
                return Err(Problem::ModifierOutOfRange(slot.modifier));
            };
            if bits & u32::from(slot.fixed_mask) != u32::from(slot.fixed_value) {
                return Err(Problem::ModifierNotTaken(slot.modifier));
            }
            inst.absorb(self.layout, slot, bits);
            seen |= 1 << index;
        }
        let needed = |slot: &ModifierSlot| {
            slot.syntax()
                .default
                .is_none_or(|bits| bits & u32::from(slot.fixed_mask) != u32::from(slot.fixed_value))
        };
        match slots.iter().enumerate().find(|(index, slot)| seen >> index & 1 == 0 && needed(slot))
        {
            Some((_, slot)) => Err(Problem::ModifierMissing(slot.modifier)),
            None => Ok(()),
        }
    }
}

/// `[4:7]` or `[4]`, as the first and last index.
fn register_range(lexer: &mut Lexer) -> Option<(i128, i128)> {
    let first = lexer.eat("[").then(|| lexer.integer())??;
    let last = if lexer.eat(":") { lexer.integer()? } else { first };
    lexer.eat("]").then_some((first, last))
}
