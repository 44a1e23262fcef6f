//! How many registers an operand takes, where that depends on the rest of the instruction.

use gfxc_targets::Target;
use gfxc_targets::isa::{Extent, ImageDimension, MatrixFormat, Modifier, OperandInfo, Role, Tag};

use crate::{Inst, Operand};

/// How many registers an operand takes, given the instruction's modifiers and its `saddr`.
#[inline(always)]
pub fn width_of(target: &Target, inst: &Inst, info: &OperandInfo) -> u8 {
    let typed = || info.dwords(target.lane_mask_dwords() as u8);
    info.fixed_dwords.unwrap_or_else(|| varying_width(inst, info, typed()))
}

fn varying_width(inst: &Inst, info: &OperandInfo, typed: u8) -> u8 {
    let flag = |modifier| u8::from(inst.get(modifier).is_some_and(|value| value != 0));
    match info.extent {
        Extent::Typed if info.role == Role::Dst && inst.op.is(Tag::Buffer) => {
            typed + flag(Modifier::Tfe)
        }
        Extent::Typed | Extent::PerWave => typed,
        Extent::Channels => {
            let gathers = inst.op.image().is_some_and(|image| image.gathers);
            let picked = inst.get(Modifier::Dmask).unwrap_or(0).count_ones().max(1) as u8;
            (if gathers { typed } else { picked }).div_ceil(1 + flag(Modifier::D16))
                + flag(Modifier::Tfe)
        }
        Extent::Coordinates => address_width(inst, flag(Modifier::A16) == 1).unwrap_or(typed),
        Extent::Address if inst.operand(Role::Saddr).is_none_or(Operand::is_off) => typed,
        Extent::Address => 1,
        Extent::BufferAddress => flag(Modifier::Idxen) + flag(Modifier::Offen),
        Extent::Factor => {
            let modifier =
                if info.role == Role::Src0 { Modifier::AFormat } else { Modifier::BFormat };
            let format = MatrixFormat::with_code(inst.get(modifier).unwrap_or(0));
            format.map_or(typed, |format| typed * format.bits / 8)
        }
    }
}

/// The size that the address has, if that is one it may have, and otherwise the least.
fn address_width(inst: &Inst, a16: bool) -> Option<u8> {
    let image = inst.op.image()?;
    let given = inst.operand(Role::Addr)?.as_reg().map_or(0, |reg| reg.dwords);
    let any = ImageDimension::all();
    let (least, most) = match inst.get(Modifier::Dim).and_then(ImageDimension::with_code) {
        None if image.parts.is_empty() => {
            // Only the resource says what kind of image it is.
            let kinds = any.iter().filter(|kind| !(kind.multisampled && inst.op.is(Tag::Sample)));
            let most = kinds.map(|kind| image.address_dwords(kind, false)).max()?;
            (image.extras + u8::from(image.derivatives) + 1, most.max(LEAST_PADDED))
        }
        kind => {
            let dwords = image.address_dwords(kind.or(any.first())?, a16);
            (dwords, dwords)
        }
    };
    // Old compilers had no tuples of these sizes, and rounded up.
    let padded =
        most > LEAST_PADDED && given == most.next_power_of_two() && (given == 8 || least < most);
    Some(if padded || (least..=most).contains(&given) { given } else { least })
}

/// Addresses of up to this many registers are never padded.
const LEAST_PADDED: u8 = 4;
