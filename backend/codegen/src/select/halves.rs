//! Lets an instruction read an `f16` straight from either half of a register.

use gfxc_mc::Inst;
use gfxc_targets::HalfRegisters;
use gfxc_targets::isa::{Data, Form, Layout, Modifier, OperandInfo, Role};

use super::Selector;
use super::sources::What;
use crate::uniformity::Level;

impl Selector<'_> {
    /// Returns the source to read in place of `what`, having told `inst` which half.
    pub(super) fn absorb_half(
        &self,
        inst: &mut Inst,
        position: usize,
        info: &OperandInfo,
        what: What,
    ) -> What {
        let (Data::F16, What::Node(id)) = (info.data, what) else { return what };
        let (whole, is_high) = self.graph.half_of(id);
        if !is_high {
            return What::Node(whole);
        }
        let opcode = self.target.instruction_set().opcode(inst.op);
        let Some(opcode) = opcode.filter(|_| self.level(whole) != Level::Scalar) else {
            return what;
        };
        let layout = |form| opcode.layouts().find(|layout| layout.form == form);
        let names_halves = self.facts.half_registers == HalfRegisters::Named;
        let picks_half = |long: &Layout| {
            let needs_names = long.modifiers().iter().any(|slot| slot.with_halves);
            long.operands()[position].high.exists() && (names_halves || !needs_names)
        };
        if layout(Form::E64).is_some_and(picks_half) {
            inst.operands_mut()[position].high = true;
        } else if let Some(selecting) = layout(Form::Sdwa) {
            let facts = self.facts;
            let selector =
                if info.role == Role::Src0 { Modifier::Src0Sel } else { Modifier::Src1Sel };
            inst.set(selector, facts.sdwa_high_half as i32);
            if selecting.takes.contains(Modifier::DstUnused) {
                inst.set(Modifier::DstUnused, facts.sdwa_zero_rest as i32);
            }
        } else {
            return what;
        }
        What::Node(whole)
    }
}
