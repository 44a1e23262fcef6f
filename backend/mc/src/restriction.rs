//! The rules about an instruction's operands that its fields do not enforce.

use gfxc_targets::isa::{ImageDimension, Modifier, Restriction, Role};

use crate::{Error, Inst, Operand, Problem};

pub(crate) fn check(inst: &Inst, restriction: Restriction) -> Result<(), Error> {
    let register = |role| inst.operand(role).and_then(Operand::as_reg);
    let overlaps_result =
        |role| register(role).zip(register(Role::Dst)).is_some_and(|(a, b)| a.overlaps(b));
    let (culprit, rule) = match restriction {
        Restriction::WholeAddend => (
            Some(Role::Src2)
                .filter(|&role| overlaps_result(role) && register(role) != register(Role::Dst)),
            "it must be the same registers as the result, or share none with it",
        ),
        Restriction::Multisampled => (
            inst.get(Modifier::Dim)
                .and_then(ImageDimension::with_code)
                .filter(|kind| !kind.multisampled)
                .map(|_| Role::Rsrc),
            "`dim` must be that of an image with several samples",
        ),
        Restriction::BothOrNeither => (
            (register(Role::Src2).is_some() != register(Role::Src3).is_some())
                .then_some(Role::Src2),
            "the last two operands must be given together",
        ),
    };
    culprit.map_or(Ok(()), |role| Err(Problem::Restricted(rule).in_operand(inst.op, role)))
}
