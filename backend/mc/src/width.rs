//! How many registers an operand takes, where that depends on the rest of the instruction.

use gfxc_targets::Target;
use gfxc_targets::isa::{Extent, MatrixFormat, Modifier, OperandInfo, Role, Tag};

use crate::{Inst, Operand};

/// How many registers an operand takes, given the instruction's modifiers and its `saddr`.
#[inline]
pub fn width_of(target: &Target, inst: &Inst, info: &OperandInfo) -> u8 {
    let flag = |modifier| u8::from(inst.get(modifier).is_some_and(|value| value != 0));
    let typed = info.dwords(target.lane_mask_dwords() as u8);
    match info.extent {
        Extent::Typed if info.role == Role::Dst && inst.op.is(Tag::Buffer) => {
            typed + flag(Modifier::Tfe)
        }
        Extent::Typed | Extent::PerWave | Extent::Channels | Extent::Coordinates => typed,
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
