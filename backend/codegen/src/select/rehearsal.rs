//! Asks the encoder, before allocation, whether an instruction will fit one of its forms.

use gfxc_mc::{Error, Inst, Reg, Value, check_some_form};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, Tag};
use rustc_hash::FxHashMap;

use super::emit::preferred_bank;
use crate::machine::Bank;

/// Whether an ALU instruction with no modifiers fits on any processor.
#[inline]
pub fn always_fits(op: Op, literals: usize, scalars: usize) -> bool {
    if op.is(Tag::Valu) { literals == 0 && scalars < 2 } else { literals < 2 }
}

/// The answers so far. A function asks the same few questions over and over.
#[derive(Default)]
pub struct Rehearsals(FxHashMap<Inst, Result<(), Error>>);

impl Rehearsals {
    /// Tries the least convenient registers that allocation could give `inst`. Each source that
    /// will be in registers comes with its position, its bank and its size.
    pub fn check(
        &mut self,
        target: &Target,
        inst: &Inst,
        sources: impl Iterator<Item = (usize, Bank, u8)>,
    ) -> Result<(), Error> {
        let mut inst = *inst;
        let (infos, operands) = (inst.op.info().operands(), inst.operands_mut());
        let mut stand_in = |(position, bank, dwords): (usize, Bank, u8)| {
            operands[position].value = Value::Reg(match bank {
                Bank::Scalar => Reg::sgpr(4 * position as u16, dwords),
                Bank::Vector => Reg::vgpr((128 + 32 * position as u16) % 256, dwords),
            });
        };
        for (position, info) in infos.iter().take_while(|info| info.written).enumerate() {
            stand_in((
                position,
                preferred_bank(info),
                info.dwords(target.lane_mask_dwords() as u8),
            ));
        }
        sources.for_each(stand_in);
        if let Some(&answer) = self.0.get(&inst) {
            return answer;
        }
        *self.0.entry(inst).or_insert(check_some_form(target, &mut inst))
    }
}
