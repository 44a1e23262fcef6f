//! Replaces an instruction by a shorter one that its registers or its constant happen to allow.

use gfxc_mc::{Inst, Operand, choose_form, is_inline_constant};
use gfxc_targets::Target;
use gfxc_targets::isa::{Data, Form, Op};

pub fn run(target: &Target, inst: &mut Inst) {
    let is_literal = |operand: &Operand, data| {
        operand.as_constant().is_some_and(|bits| !is_inline_constant(target, data, bits))
    };
    // A literal that is the sign extension of 16 bits.
    let short = |operand: &Operand| {
        let bits = operand.as_constant().filter(|_| is_literal(operand, Data::B32))?;
        i16::try_from(bits as i32).ok().map(|number| Operand::constant((number as u16).into()))
    };
    let shorter = match (inst.op, inst.operands()) {
        (Op::VFmaF32, _) if inst.has_modifiers() => None,
        (Op::VFmaF32, &[dst, a, b, c]) if dst == c => Some(Inst::new(Op::VFmacF32, &[dst, a, b])),
        (Op::VFmaF32, &[dst, a, b, c]) if is_literal(&c, Data::F32) => {
            Some(Inst::new(Op::VFmaakF32, &[dst, a, b, c]))
        }
        (Op::VFmaF32, &[dst, a, b, c]) if is_literal(&b, Data::F32) => {
            Some(Inst::new(Op::VFmamkF32, &[dst, a, b, c]))
        }
        (Op::SMovB32, &[dst, value]) => {
            short(&value).map(|number| Inst::new(Op::SMovkI32, &[dst, number]))
        }
        (Op::SAddI32, &[dst, a, b]) if dst == a => {
            short(&b).map(|number| Inst::new(Op::SAddkI32, &[dst, number]))
        }
        (Op::SMulI32, &[dst, a, b]) if dst == a => {
            short(&b).map(|number| Inst::new(Op::SMulkI32, &[dst, number]))
        }
        _ => None,
    };
    if let Some(mut shorter) = shorter.filter(|it| target.has(it.op))
        && choose_form(target, &mut shorter).is_ok()
        && shorter.form != Some(Form::E64)
    {
        *inst = shorter;
    }
}
