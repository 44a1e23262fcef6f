//! Emits the instructions that lowering has already chosen.

use gfxc_mc::Inst;
use gfxc_targets::isa::OperandKind;
use gfxc_targets::select::Request;
use smallvec::SmallVec;

use super::Selector;
use super::emit::Destination;
use super::sources::Source;
use crate::graph::Id;
use crate::machine::Bank;

impl Selector<'_> {
    pub(super) fn chosen_instruction(&mut self, inst: &Inst, operands: &[Id]) -> Source {
        let infos = inst.op.info().operands();
        let mut sources: SmallVec<[Source; 6]> = SmallVec::new();
        for (info, &id) in infos[1..].iter().chain(infos).zip(operands) {
            let is_zero = self.graph.constant(id) == Some(0) && info.accepts(OperandKind::Inline);
            sources.push(match is_zero {
                true => Source::number(0),
                false => self.in_bank(id.into(), self.dwords_of(id), Bank::Vector).into(),
            });
        }
        let old = sources.drain(infos.len() - 1..).next();
        let modifiers: SmallVec<[_; 8]> = inst.modifiers().collect();
        let request =
            Request { op: inst.op, sources: &sources, old, vcc: None, modifiers: &modifiers };
        let results = self.emit(request, Destination::Fresh);
        if infos[1].written { self.join(results.into_iter()).into() } else { results[0] }
    }
}
