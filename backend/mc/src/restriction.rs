//! The rules about an instruction's operands that its fields do not enforce.

use gfxc_targets::Target;
use gfxc_targets::isa::{ImageDimension, Modifier, Restriction, Role, Tag};

use crate::{Error, Inst, Operand, Problem};

/// Whether only an image with several samples could need so long an address.
fn has_long_address(inst: &Inst) -> bool {
    let kind = inst.get(Modifier::Dim).and_then(ImageDimension::with_code);
    let Some((image, kind)) = inst.op.image().zip(kind) else { return false };
    let needed = image.address_dwords(kind, inst.get(Modifier::A16).is_some());
    let mut others = ImageDimension::all().iter().filter(|other| !other.multisampled);
    // A shorter address may be padded to a power of two.
    let tuple = inst.operand(Role::Addr).and_then(Operand::as_reg);
    let is_padded = tuple.is_some_and(|it| it.dwords > needed || it.dwords.is_power_of_two());
    !is_padded && others.all(|other| image.address_dwords(other, false) < needed)
}

/// `scale_offset` needs an offset in a register, which a whole address is not.
pub(crate) fn check_scaled_offset(inst: &Inst) -> Result<(), Error> {
    let needed = if inst.op.is(Tag::Scratch) { Role::Addr } else { Role::Saddr };
    match inst.operand(needed).is_some_and(Operand::is_off) {
        true => {
            Err(Problem::Restricted("`scale_offset` needs an offset in a vector register")
                .of(inst.op))
        }
        false => Ok(()),
    }
}

pub(crate) fn check(target: &Target, inst: &Inst, restriction: Restriction) -> Result<(), Error> {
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
        Restriction::ShortAddress => {
            (has_long_address(inst).then_some(Role::Addr), "it takes no image with several samples")
        }
        Restriction::TwoValues => (
            register(Role::Data).filter(|data| data.dwords < 2).map(|_| Role::Data),
            "it needs a value to store and one to compare with",
        ),
        Restriction::AlignedData => (
            register(Role::Data)
                .filter(|data| u32::from(data.index) % target.facts().vgpr_tuple_alignment != 0)
                .map(|_| Role::Data),
            "its number must be even",
        ),
        Restriction::BothOrNeither => (
            (register(Role::Src2).is_some() != register(Role::Src3).is_some())
                .then_some(Role::Src2),
            "the last two operands must be given together",
        ),
    };
    culprit.map_or(Ok(()), |role| Err(Problem::Restricted(rule).in_operand(inst.op, role)))
}
