//! Selects the accesses that intrinsics make, whose operands are named by slots.

use gfxc_targets::isa::{Modifier, Op, OperandKind, RegisterFile, Role, Tag};
use gfxc_targets::select::Request;
use smallvec::SmallVec;

use super::Selector;
use super::emit::Destination;
use super::memory::{Address, offset_fits};
use super::sources::{Source, What};
use crate::graph::{Access, Id, Slot};
use crate::machine::Bank;
use crate::uniformity::Level;

/// An instruction whose sources are still being found.
struct Draft {
    op: Op,
    sources: SmallVec<[(Role, Source); 8]>,
    modifiers: SmallVec<[(Modifier, i32); 8]>,
}

impl Draft {
    fn set(&mut self, modifier: Modifier, value: i64) {
        self.modifiers.extend((value != 0).then_some((modifier, value as i32)));
    }

    /// The offset of a copy moves its LDS address too, so nothing else may be folded into it.
    fn is_copy(&self) -> bool {
        self.op.is(Tag::ToLds) || self.op.is(Tag::FromLds)
    }
}

impl Selector<'_> {
    pub(super) fn special_access(
        &mut self,
        access: &Access,
        slots: &[Slot],
        asynchronous: bool,
        operands: &[Id],
    ) -> Source {
        let find = |slot| slots.iter().position(|&it| it == slot).map(|at| operands[at]);
        let modifiers = access.ordering.modifiers.iter().copied().collect();
        let mut draft = Draft { op: access.op, sources: SmallVec::new(), modifiers };
        for (&slot, &operand) in slots.iter().zip(operands) {
            if let Slot::Operand(role) = slot {
                draft.sources.push((role, operand.into()));
            }
        }
        let scalar_op = access.scalar_op.filter(|_| self.level(self.current) == Level::Scalar);
        let place = [Slot::Operand(Role::Rsrc), Slot::LaneOffset, Slot::WaveOffset].map(find);
        match (place, scalar_op, find(Slot::Pointer)) {
            ([Some(resource), Some(offset), _], Some(op), _) => {
                draft.op = op;
                self.scalar_buffer_place(&mut draft, resource, offset);
            }
            ([_, Some(lane), Some(wave)], ..) => {
                self.buffer_place(&mut draft, find(Slot::Index), lane, wave)
            }
            (_, _, Some(pointer)) => self.pointed_place(&mut draft, access, pointer),
            _ => {}
        }

        self.verbatim(&access.ordering.before);
        if let Some(value) = find(Slot::M0) {
            let m0 = Destination::Special(RegisterFile::M0);
            self.instruction_to(m0, Op::SMovB32, &[value.into()]);
        }
        let result = self.emit_draft(&draft);
        if asynchronous {
            // A waterfall loop may have put more after it.
            if let Some(inst) = self.out.insts.iter_mut().rfind(|inst| inst.op == draft.op) {
                inst.asynchronous = true;
            }
        }
        self.verbatim(&access.ordering.after);
        result
    }

    fn emit_draft(&mut self, draft: &Draft) -> Source {
        let given = |role| draft.sources.iter().find(|it| it.0 == role).map(|it| it.1);
        let operands = draft.op.info().operands();
        let read = operands.iter().filter(|info| !info.written);
        let sources: SmallVec<[Source; 8]> =
            read.map(|info| given(info.role).unwrap_or(Source::OFF)).collect();
        let written = operands.iter().find(|info| info.written);
        let destination = written.map_or(Destination::Fresh, |info| {
            let bank = if info.accepts(OperandKind::Vgpr) { Bank::Vector } else { Bank::Scalar };
            Destination::Variables(self.fresh(bank, self.dwords_of(self.current)))
        });
        let old = written.and_then(|info| given(info.role));
        let modifiers = &draft.modifiers;
        let request = Request { op: draft.op, sources: &sources, old, vcc: None, modifiers };
        self.emit(request, destination)[0]
    }

    fn pointed_place(&mut self, draft: &mut Draft, access: &Access, pointer: Id) {
        let Address { vector, scalar, offset } = if !draft.is_copy() {
            self.address(access.path, draft.op, pointer, 0)
        } else if let Some((scalar, vector)) = self.scalar_base_and_lane_offset(pointer) {
            Address { vector: vector.into(), scalar: scalar.into(), offset: 0 }
        } else {
            self.plain_address(access.path, pointer.into(), self.level(pointer) == Level::Scalar, 0)
        };
        draft.sources.extend([(Role::Addr, vector), (Role::Saddr, scalar)]);
        draft.set(Modifier::Offset, offset);
    }

    fn buffer_place(&mut self, draft: &mut Draft, index: Option<Id>, lane: Id, wave: Id) {
        let Address { mut vector, scalar, mut offset } =
            self.buffer_address(draft.op, lane, wave, 0);
        if draft.is_copy() && offset != 0 {
            (vector, offset) = (lane.into(), 0);
        }
        let has_offset = !matches!(vector.what, What::Off);
        let address = match index.map(Source::from) {
            Some(index) if has_offset => self.join([index, vector].into_iter()).into(),
            index => index.unwrap_or(vector),
        };
        draft.sources.extend([(Role::Addr, address), (Role::Soffset, scalar)]);
        draft.set(Modifier::Idxen, index.is_some().into());
        draft.set(Modifier::Offen, has_offset.into());
        draft.set(Modifier::Offset, offset);
    }

    fn scalar_buffer_place(&mut self, draft: &mut Draft, resource: Id, offset: Id) {
        draft.sources.push((Role::Base, resource.into()));
        let constant = self.graph.constant(offset).map(|bits| bits as i64);
        match constant.filter(|&bytes| offset_fits(self.target, draft.op, bytes)) {
            Some(bytes) => draft.set(Modifier::Offset, bytes),
            None => draft.sources.push((Role::Soffset, offset.into())),
        }
    }
}
