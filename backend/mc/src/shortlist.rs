//! Picks the form of an ordinary ALU instruction from the kinds of its operands alone.
//!
//! That is several times quicker than filling in each form in turn, and is enough where some form is
//! known to hold the instruction. Encoding still checks everything.

use gfxc_targets::Target;
use gfxc_targets::isa::{Form, Op, OperandKind, OperandSlot, Placement, RegisterFile, Role, Tag};

use crate::fill::HIGH_HALF;
use crate::{Error, Inst, Operand, Value, choose_form};

/// [`choose_form`], for an instruction that some form holds.
#[inline]
pub fn choose_form_of_valid(target: &Target, inst: &mut Inst) -> Result<(), Error> {
    let original = cfg!(debug_assertions).then_some(*inst);
    inst.form = by_kinds(target, inst);
    if inst.form.is_none() {
        return choose_form(target, inst);
    }
    if let Some(mut original) = original {
        choose_form(target, &mut original)?;
        assert!(original == *inst, "{original:?} is not {:?}", inst.form);
    }
    Ok(())
}

/// May exchange the sources. `None` if the instruction is not ordinary.
fn by_kinds(target: &Target, inst: &mut Inst) -> Option<Form> {
    let (info, mut layouts) = (inst.op.info(), target.instruction_set().opcode(inst.op)?.layouts());
    let is_alu = info.tags.contains(Tag::Valu) || info.tags.contains(Tag::Salu);
    if !is_alu || inst.has_modifiers() || !inst.operands().iter().all(is_ordinary) {
        return None;
    }
    let first = layouts.next()?;
    match (first.form, layouts.next().map(|second| second.form)) {
        (Form::E32, Some(Form::E64)) => {}
        (Form::E64, _) | (_, None) => return Some(first.form),
        _ => return None,
    }
    if fits_short_form(first.operands(), inst.operands()) {
        return Some(Form::E32);
    }
    let Some(commuted) = info.commuted else { return Some(Form::E64) };
    let [a, b] = [info.position(Role::Src0)?, info.position(Role::Src1)?];
    inst.operands_mut().swap(a, b);
    if short_slots(target, commuted).is_some_and(|slots| fits_short_form(slots, inst.operands())) {
        inst.op = commuted;
        return Some(Form::E32);
    }
    inst.operands_mut().swap(a, b);
    Some(Form::E64)
}

fn short_slots(target: &Target, op: Op) -> Option<&'static [OperandSlot]> {
    let first = target.instruction_set().opcode(op)?.layouts().next()?;
    (first.form == Form::E32).then(|| first.operands())
}

#[inline]
fn is_ordinary(operand: &Operand) -> bool {
    use RegisterFile::{Exec, Sgpr, Vcc, Vgpr};
    !(operand.high | operand.sext)
        && match operand.value {
            Value::Reg(reg) => matches!(reg.file, Vgpr | Sgpr | Vcc | Exec),
            Value::Constant(_) => operand.literal.is_none(),
            _ => false,
        }
}

#[inline]
fn fits_short_form(slots: &[OperandSlot], operands: &[Operand]) -> bool {
    slots.iter().zip(operands).all(|(slot, operand)| {
        let fits = match operand.as_reg() {
            Some(reg) if reg.is_vector() => {
                slot.kinds.contains(OperandKind::Vgpr)
                    && !(slot.half_in_register && u32::from(reg.index) & HIGH_HALF != 0)
            }
            Some(reg) if slot.placement == Placement::Vcc => {
                (reg.file, reg.index) == (RegisterFile::Vcc, 0)
            }
            Some(_) => slot.kinds.contains(OperandKind::Sgpr),
            None => slot.kinds.contains(OperandKind::Literal),
        };
        fits && !(operand.neg | operand.abs)
    })
}
