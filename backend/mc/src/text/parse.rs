//! Reads one instruction.
//!
//! The mnemonic gives a few opcodes and forms. The text is read against each in turn, and the first
//! that it fits is taken. If none does, the error is that of the attempt that got furthest.

use gfxc_targets::isa::{
    Form, InstructionSet, Layout, MAX_OPERANDS, Modifier, Opcode, OperandInfo, OperandKind,
    OperandSlot, Placement, Role,
};
use gfxc_targets::{HalfRegisters, Target};

use super::lexer::Lexer;
use super::mnemonic::Mnemonic;
use super::operand::Written;
use super::register;
use crate::constant::type_of;
use crate::fill::{Filled, fill_in};
use crate::{Checked, Error, Inst, Operand, Packet, Problem, Reg, pair};

/// Parses an instruction, or a pair joined by `::`, which a comment may follow. The result has its
/// form, and can be encoded.
pub fn parse(target: &Target, text: &str) -> Result<Packet, Error> {
    parse_checked(target, Lexer::new(text), |checked| checked.packet)
}

/// Lends the result to `finish`, which can have its bytes at little cost. Given symbols, a label or
/// symbol in the result holds the index of an expression tree.
#[inline]
pub(crate) fn parse_checked<T>(
    target: &Target,
    mut start: Lexer,
    mut finish: impl FnMut(&Checked) -> T,
) -> Result<T, Error> {
    let (processor, name) = (target.processor(), Mnemonic::read(&mut start));
    let mut best = Furthest::default();
    let mut attempt = |opcode: &'static Opcode, layout: &'static Layout, omits| {
        let mut reader = Reader { omits, ..Reader::new(target, layout, start) };
        let mut checked = Checked::blank(opcode, layout);
        match &reader.packet(&mut checked) {
            Ok(()) => Some(finish(&checked)),
            Err(error) => {
                best.offer(
                    reader.lexer.offset(),
                    Error { op: error.op.or(Some(opcode.op)), ..*error },
                    omits,
                );
                None
            }
        }
    };
    let found = name.find_map(processor, |opcode, layout| {
        let may_omit = || layout.operands().iter().any(|slot| slot.optional);
        attempt(opcode, layout, false)
            .or_else(|| may_omit().then(|| attempt(opcode, layout, true))?)
    });
    found.ok_or_else(|| match best.error {
        Some(error) => Error { processor: Some(processor), ..error },
        None => name.unknown(processor),
    })
}

#[derive(Default)]
struct Furthest {
    reached: usize,
    error: Option<Error>,
}

impl Furthest {
    /// Of two attempts that read as much, the later form holds more, unless it wants other
    /// modifiers or `omits` an operand.
    fn offer(&mut self, reached: usize, error: Error, omits: bool) {
        let wants_more = matches!(error.problem, Problem::ModifierMissing(_));
        if self.error.is_none() || (!wants_more && reached >= self.reached + usize::from(omits)) {
            *self = Furthest { reached, error: Some(error) };
        }
    }
}

/// Reads text against one layout.
pub(super) struct Reader<'r, 'a> {
    pub target: &'r Target,
    pub layout: &'static Layout,
    pub lexer: Lexer<'a>,
    /// Whether the text leaves out the operands that it may.
    omits: bool,
    /// Whether an operand has been read, so that a comma may come.
    started: bool,
    /// Whether an operand that can be a half has been written as one, and whether one has not.
    pub saw_half: bool,
    pub saw_whole: bool,
}

impl<'r, 'a> Reader<'r, 'a> {
    #[inline]
    fn new(target: &'r Target, layout: &'static Layout, lexer: Lexer<'a>) -> Self {
        Reader {
            target,
            layout,
            lexer,
            omits: false,
            started: false,
            saw_half: false,
            saw_whole: false,
        }
    }

    fn fault(&mut self, problem: Problem) -> Error {
        Error { offset: self.lexer.offset(), ..problem.into() }
    }

    #[inline]
    fn packet(&mut self, checked: &mut Checked) -> Result<(), Error> {
        self.inst(&mut checked.packet.first, &mut checked.fit.first)?;
        match pair::FORMS.iter().find(|forms| forms[0] == self.layout.form) {
            Some(forms) => self.second_half(checked, forms[1]),
            None => self.end(),
        }
    }

    #[inline]
    fn end(&mut self) -> Result<(), Error> {
        if self.lexer.at_end() {
            Ok(())
        } else {
            Err(self.fault(Problem::Expected("the end of the instruction")))
        }
    }

    fn second_half(&mut self, checked: &mut Checked, form: Form) -> Result<(), Error> {
        if !self.lexer.eat("::") {
            return Err(self.fault(Problem::Expected("`::` and a second instruction")));
        }
        let name = Mnemonic::read(&mut self.lexer);
        let at_name = |error: Error| Error { offset: name.offset, ..error };
        let found = name.find_map(self.target.processor(), |opcode, layout| {
            (layout.form == form).then_some((opcode, layout))
        });
        let (opcode, layout) = found.ok_or_else(|| {
            at_name(Problem::BadPair("this cannot be the second of a pair").into())
        })?;
        *self = Reader::new(self.target, layout, self.lexer);
        let mut second = Checked::blank(opcode, layout);
        self.inst(&mut second.packet.first, &mut second.fit.first)?;
        self.end()?;
        checked.join(self.target, &second).map_err(at_name)
    }

    fn inst(&mut self, inst: &mut Inst, filled: &mut Filled) -> Result<(), Error> {
        let (op, start) = (inst.op, self.lexer.offset());
        let (infos, slots) = (op.info().operands(), self.layout.operands());
        let (set, mut has_numbers) = (self.target.instruction_set(), false);
        let (mut offsets, mut numbers) = ([start; MAX_OPERANDS], [None::<Written>; MAX_OPERANDS]);
        let (read, mut early) = (inst.operands_mut(), None);
        for (position, slot) in slots.iter().enumerate() {
            if let Some((operand, offset)) = self.plain_register(set, slot) {
                (read[position], offsets[position]) = (operand, offset);
                continue;
            }
            let info = &infos[position];
            if info.role == Role::Soffset {
                early = self.early_format();
            }
            if let Some(implied) = self.implied(info, slot) {
                read[position] = implied;
                continue;
            }
            (offsets[position], has_numbers) = (self.lexer.offset(), true);
            read[position] = match self.operand(info, slot, &mut numbers[position]) {
                Ok(_) if slot.placement == Placement::Repeated && position > 0 => {
                    read[position - 1]
                }
                Ok(operand) => operand,
                Err(problem) => {
                    return Err(Error {
                        offset: self.lexer.offset(),
                        ..problem.in_operand(op, info.role)
                    });
                }
            };
        }
        self.modifiers(inst, early).map_err(|problem| self.fault(problem))?;

        let locate = |error: Error| {
            let position = error.operand.and_then(|role| op.info().position(role));
            Error { offset: position.map_or(start, |position| offsets[position]), ..error }
        };
        for position in 0..if has_numbers { slots.len() } else { 0 } {
            if let Some(written) = numbers[position] {
                let (info, slot) = (&infos[position], &slots[position]);
                let constant = self.constant(
                    inst.operands()[position],
                    written,
                    type_of(inst, info),
                    info,
                    slot,
                );
                inst.operands_mut()[position] = constant
                    .ok_or_else(|| locate(Problem::ConstantOutOfRange.in_operand(op, info.role)))?;
            }
        }
        fill_in(self.target, inst, filled).map_err(locate)?;
        match (self.saw_half, self.saw_whole, filled.names_halves) {
            (true, true, _) => Err(locate(
                Problem::Restricted("either every 16-bit register has `.l` or `.h`, or none has")
                    .of(op),
            )),
            (false, true, true) => Err(locate(Problem::ModifierNotTaken(Modifier::OpSel).of(op))),
            _ => Ok(()),
        }
    }

    /// A short cut for most operands: a register such as `v12`, `v1.h` or `s[4:7]` with nothing
    /// round it, spaced as compilers space it. Gives its offset too.
    #[inline(always)]
    fn plain_register(
        &mut self,
        set: &InstructionSet,
        slot: &OperandSlot,
    ) -> Option<(Operand, usize)> {
        let is_usual = slot.spelt
            && !(slot.optional && self.omits)
            && slot.placement != Placement::Repeated
            && !slot.kinds.contains(OperandKind::Label)
            && slot.syntax().is_none();
        let (offset, rest) = is_usual.then(|| self.lexer.unskipped())?;
        let gap = if self.started { rest.starts_with(b", ").then_some(2)? } else { 0 };
        let (reg, length) = register::plain(set, &rest[gap..])?;
        let has_halves = (slot.half_in_register || slot.high.exists()) && reg.is_vector();
        let (half, after) = match &rest[gap + length..] {
            [b'.', half @ (b'l' | b'h'), after @ ..]
                if has_halves && self.target.facts().half_registers != HalfRegisters::None =>
            {
                (Some(*half), after)
            }
            after => (None, after),
        };
        matches!(after, [] | [b',', ..] | [b' ', b'a'..=b'z' | b':', ..]).then_some(())?;
        self.lexer.advance(rest.len() - after.len());
        self.started = true;
        self.saw_half |= half.is_some();
        self.saw_whole |= has_halves && half.is_none();
        Some((Operand { high: half == Some(b'h'), ..reg.into() }, offset + gap))
    }

    /// The value of an operand that is not written. If it is written, moves past the comma before it.
    #[inline]
    fn implied(&mut self, info: &OperandInfo, slot: &OperandSlot) -> Option<Operand> {
        if slot.spelt && !(slot.optional && self.omits) {
            self.comma();
            return None;
        }
        match slot.placement {
            Placement::Vcc => {
                Some(Reg::vcc(info.dwords(self.target.lane_mask_dwords() as u8)).into())
            }
            Placement::Off => Some(Operand::OFF),
            _ => (!self.comma()).then_some(Operand::OFF),
        }
    }

    #[inline]
    pub fn at_end(&mut self) -> bool {
        matches!(self.lexer.rest(), [] | [b';', ..] | [b'/', b'/', ..] | [b':', b':', ..])
    }

    /// Moves past the comma before an operand, if there is one.
    #[inline]
    pub fn comma(&mut self) -> bool {
        std::mem::replace(&mut self.started, true) && self.lexer.eat(",")
    }
}
