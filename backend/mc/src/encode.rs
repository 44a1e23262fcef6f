//! Chooses an instruction's form, and turns it into bytes.

use std::ops::RangeInclusive;

use gfxc_targets::isa::{Form, Layout, Modifier, Op, Opcode, Placement, RegisterFile, Role};
use gfxc_targets::{HalfRegisters, Target};

use crate::constant::Literal;
use crate::fill::{Filled, fill, fill_in};
use crate::{Error, Inst, Packet, Problem, Reg, Value, list, pair};

/// Room for four words, and for what follows them.
const MAX_BYTES: usize = 32;

/// A place that is left as zeros until addresses are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    /// Bytes from the start of the instruction.
    pub offset: u8,
    /// For a label, 16 bits: the signed distance in words from the next instruction. For a symbol, the literal.
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    buffer: [u8; MAX_BYTES],
    size: u8,
    pub fixup: Option<Fixup>,
}

impl Encoded {
    pub(crate) const EMPTY: Encoded = Encoded { buffer: [0; MAX_BYTES], size: 0, fixup: None };

    #[inline]
    pub(crate) fn new(filled: &Filled, word: u128, literal: Option<Literal>) -> Encoded {
        let mut encoded = Encoded::EMPTY;
        encoded.set(filled, word, literal);
        encoded
    }

    /// Works in place, since a copy of bytes that were written in pieces stalls the processor.
    #[inline]
    pub(crate) fn set(&mut self, filled: &Filled, word: u128, literal: Option<Literal>) {
        let end = filled.layout.bytes;
        self.fixup = filled.label.map(|block| Fixup { offset: 0, value: Value::Label(block) });
        let (bits, size) = match literal {
            None => (0u128, 0),
            Some(Literal::Addresses(bytes, words)) => {
                (bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)), 4 * words)
            }
            Some(Literal::Short(word)) => (word.into(), 4),
            Some(Literal::Long(bits)) => (bits.into(), 8),
            Some(Literal::Symbol(symbol)) => {
                self.fixup = Some(Fixup { offset: end, value: Value::Symbol(symbol) });
                (0, symbol.part.bytes())
            }
        };
        self.buffer[..16].copy_from_slice(&word.to_le_bytes());
        self.buffer[usize::from(end)..][..16].copy_from_slice(&bits.to_le_bytes());
        self.size = end + size;
    }

    pub(crate) fn of_pair(x: &Filled, y: &Filled) -> Encoded {
        let (word, literal) = x.paired_with(y);
        Encoded::new(x, word, literal)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..usize::from(self.size)]
    }
}

pub fn encode(target: &Target, inst: &Inst) -> Result<Encoded, Error> {
    if inst.marker().is_some() {
        return Ok(Encoded::EMPTY);
    }
    with_filled(target, inst, |_, filled| Encoded::new(filled, filled.word(), filled.literal))
}

/// Encodes two instructions that are issued together.
pub(crate) fn encode_pair(target: &Target, first: &Inst, second: &Inst) -> Result<Encoded, Error> {
    let [x, y] = &pair::settle(target, first, second)?;
    Ok(Encoded::of_pair(x, y))
}

pub fn encode_packet(target: &Target, packet: &Packet) -> Result<Encoded, Error> {
    match &packet.second {
        None => encode(target, &packet.first),
        Some(second) => encode_pair(target, &packet.first, second),
    }
}

/// Gives `inst` the first of its forms that holds it, which is a shortest one. The sources may be
/// exchanged, a zero offset may become `null`, and an image address a list. After an error `inst` is as it was.
pub fn choose_form(target: &Target, inst: &mut Inst) -> Result<(), Error> {
    if inst.marker().is_some() { Ok(()) } else { choose(target, inst) }
}

/// Whether [`choose_form`] would succeed, and if not, why. The long form is tried first, as it holds the most.
pub fn check_some_form(target: &Target, inst: &mut Inst) -> Result<(), Error> {
    let opcode = opcode_of(target, inst.op)?;
    let long = layout_of(opcode, Form::E64);
    if long.is_ok_and(|layout| try_layout(target, inst, opcode, layout).is_ok()) {
        return Ok(());
    }
    choose(target, inst)
}

/// The least and greatest value of a modifier of `op`; `None` if it takes none on this target.
pub fn modifier_range(target: &Target, op: Op, modifier: Modifier) -> Option<RangeInclusive<i32>> {
    let layouts = target.instruction_set().opcode(op)?.layouts();
    let mut slots = layouts.flat_map(|layout| layout.modifiers());
    slots
        .find(|slot| slot.modifier == modifier && !slot.with_halves)
        .map(|slot| slot.syntax().range())
}

/// Lends `finish` the instruction and its fields, in the form that it has or else one that is chosen.
#[inline]
pub(crate) fn with_filled<T>(
    target: &Target,
    inst: &Inst,
    finish: impl FnOnce(&Inst, &Filled) -> T,
) -> Result<T, Error> {
    let mut chosen;
    let mut inst = inst;
    if inst.form.is_none() {
        chosen = *inst;
        choose(target, &mut chosen)?;
        inst = &chosen;
    }
    let (opcode, form) = (opcode_of(target, inst.op)?, inst.form.expect("it has been chosen"));
    let mut filled = Filled::new(opcode, layout_of(opcode, form)?);
    fill_in(target, inst, &mut filled)?;
    Ok(finish(inst, &filled))
}

#[inline]
fn layout_of(opcode: &Opcode, form: Form) -> Result<&'static Layout, Error> {
    let layout = opcode.layouts().find(|layout| layout.form == form);
    layout.ok_or_else(|| Problem::NoSuchForm(form).of(opcode.op))
}

#[inline]
fn opcode_of(target: &Target, op: Op) -> Result<&'static Opcode, Error> {
    target
        .instruction_set()
        .opcode(op)
        .ok_or_else(|| Problem::Unsupported(target.processor()).of(op))
}

pub(crate) fn fill_form(
    target: &Target,
    inst: &Inst,
    opcode: &'static Opcode,
    form: Form,
) -> Result<Filled, Error> {
    fill(target, inst, opcode, layout_of(opcode, form)?)
}

#[inline]
fn try_layout(
    target: &Target,
    inst: &Inst,
    opcode: &'static Opcode,
    layout: &'static Layout,
) -> Result<(), Error> {
    let mut filled = Filled::new(opcode, layout);
    fill_in(target, inst, &mut filled)?;
    // Only text that names halves asks for this, as LLVM 22 cannot read it.
    if filled.names_halves && target.facts().half_registers != HalfRegisters::Named {
        return Err(Problem::SourceModifier("a high half").of(inst.op));
    }
    Ok(())
}

fn choose(target: &Target, inst: &mut Inst) -> Result<(), Error> {
    let opcode = opcode_of(target, inst.op)?;
    let mut failure: Option<Error> = None;
    for layout in opcode.layouts() {
        let Err(error) = try_layout(target, inst, opcode, layout) else {
            inst.form = Some(layout.form);
            return Ok(());
        };
        if let Some(other) = &mut equivalent(target, inst, layout, &error) {
            other.form = Some(layout.form);
            if with_filled(target, other, |_, _| ()).is_ok() {
                *inst = *other;
                return Ok(());
            }
        }
        // Later forms hold more, so theirs is the better explanation, unless they are for other modifiers.
        let aside = |error: &Error| {
            matches!(error.problem, Problem::ModifierNotTaken(_) | Problem::ModifierMissing(_))
        };
        if failure
            .is_none_or(|earlier| !aside(&error) && (layout.form != Form::Sdwa || aside(&earlier)))
        {
            failure = Some(error);
        }
    }
    Err(failure.unwrap_or_else(|| Problem::Unsupported(target.processor()).of(inst.op)))
}

/// An instruction with the same effect that may avoid `error` in `layout`.
fn equivalent(target: &Target, inst: &Inst, layout: &Layout, error: &Error) -> Option<Inst> {
    let info = inst.op.info();
    let position = info.position(error.operand?)?;
    let mut other = *inst;
    match error.operand? {
        _ if matches!(error.problem, Problem::ConstantBus(_)) => return None,
        Role::Src1 if layout.form == Form::E32 => {
            // Its second source is always a plain vector register.
            let first = &inst.operands()[info.position(Role::Src0)?];
            first.as_reg().filter(|reg| reg.is_vector() && !(first.neg | first.abs))?;
            other.op = info.commuted?;
            other.operands_mut().swap(info.position(Role::Src0)?, position);
        }
        Role::Soffset if inst.operands()[position].value == Value::Constant(0) => {
            target.instruction_set().registers(RegisterFile::Null)?;
            other.operands_mut()[position] = Reg::null(1).into();
        }
        Role::Addr if layout.operands()[position].placement == Placement::Listed => {
            let (whole, slot) = (inst.operands()[position].as_reg()?, &layout.operands()[position]);
            let list = list::split(target, inst, &info.operands()[position], slot, whole)?;
            other.operands_mut()[position].value = Value::List(list);
        }
        _ => return None,
    }
    Some(other)
}
