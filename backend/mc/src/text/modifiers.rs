//! Reads the modifiers that follow an instruction's operands. They must be in the order in which
//! they are printed, except that those of the cache policy can change places.

use gfxc_targets::isa::{Modifier, ModifierSlot};

use super::parse::Reader;
use super::spelling;
use crate::{Inst, Problem, Reg};

impl Reader<'_, '_> {
    /// Older assembly has a typed access's format before its scalar offset. Gives the index of the
    /// modifier's slot, and its bits.
    pub(super) fn early_format(&mut self) -> Option<(usize, u32)> {
        let slots = self.layout.modifiers();
        self.layout.takes.contains(Modifier::Format).then_some(())?;
        let index = slots.iter().position(|slot| slot.modifier == Modifier::Format)?;
        self.lexer.attempt(|lexer| {
            lexer.eat(",");
            Some((index, spelling::read(slots[index].syntax(), lexer)?))
        })
    }

    #[inline]
    pub(super) fn modifiers(
        &mut self,
        inst: &mut Inst,
        early: Option<(usize, u32)>,
    ) -> Result<(), Problem> {
        let slots = self.layout.modifiers();
        // A bit for each slot that has been read.
        let mut seen = 0u64;
        if let Some((index, bits)) = early {
            inst.absorb(self.layout, &slots[index], bits);
            seen |= 1 << index;
        }
        while !self.at_end() {
            self.comma();
            let (start, first) = (self.lexer, self.lexer.rest().first().copied().unwrap_or(0));
            let mut unseen = (0..slots.len()).filter(|&index| {
                seen >> index & 1 == 0 && slots[index].syntax().may_start_with(first)
            });
            let read = |index: usize| {
                Some((index, spelling::read(slots[index].syntax(), &mut self.lexer)?))
            };
            let Some((index, bits)) = unseen.clone().find_map(read) else {
                let index =
                    unseen.find(|&index| spelling::starts(slots[index].syntax(), &self.lexer));
                let index = index
                    .ok_or(Problem::Expected("a modifier that the instruction takes, once"))?;
                self.lexer.word();
                return Err(Problem::ModifierOutOfRange(slots[index].modifier));
            };
            let slot = &slots[index];
            let latest = seen
                .checked_ilog2()
                .filter(|&latest| latest as usize > index)
                .map(|latest| &slots[latest as usize]);
            if let Some(latest) = latest.filter(|latest| !(slot.any_order && latest.any_order)) {
                self.lexer = start;
                return Err(Problem::ModifierOrder(slot.modifier, latest.modifier));
            }
            if bits & u32::from(slot.fixed_mask) != u32::from(slot.fixed_value) {
                return Err(Problem::ModifierNotTaken(slot.modifier));
            }
            if slot.modifier == Modifier::OpSel
                && self.saw_half
                && self.contradicts_halves(inst, bits)
            {
                return Err(Problem::Restricted(
                    "`op_sel` must agree with the operands' `.l` and `.h`",
                ));
            }
            inst.absorb(self.layout, slot, bits);
            seen |= 1 << index;
        }
        if self.layout.not_clear.0 == 0 {
            return Ok(());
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

    fn contradicts_halves(&self, inst: &Inst, op_sel: u32) -> bool {
        inst.operands().iter().zip(self.layout.operands()).any(|(operand, slot)| {
            let named = slot.high.exists() && operand.as_reg().is_some_and(Reg::is_vector);
            named && operand.high != (op_sel & slot.high.mask() != 0)
        })
    }
}
