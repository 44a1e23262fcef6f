//! Waterfall loops: each trip serves the lanes whose key equals that of the first lane waiting.
//!
//! The same loop serves a region of the source program and an instruction whose scalar operands
//! differ between lanes. Each lane takes one trip, so for vector variables it is straight-line code.

use gfxc_targets::isa::{Op, RegisterFile};
use gfxc_targets::select::MaskOp;
use smallvec::{SmallVec, smallvec};

use super::Selector;
use super::emit::Destination;
use super::sources::{Part, Source, Span};
use crate::graph::Id;
use crate::machine::{Action, Bank, Constraint, Exit, Reach, Test, Use};

const EXEC: Destination = Destination::Special(RegisterFile::Exec);

pub struct Waterfall {
    /// The label of its first block.
    head: u32,
    entered_with: Source,
    /// The lanes that were waiting when the trip began.
    waiting: Source,
    /// Each dword of the key, with its value on this trip.
    key: SmallVec<[(Part, Part); 4]>,
    /// The vectors that its head reads.
    copies: SmallVec<[Span; 4]>,
}

impl Selector<'_> {
    pub(super) fn begin_region(&mut self, begin: Id) {
        if self.looping.binary_search(&begin).is_ok() {
            let dwords = self.graph.operands(begin).iter().map(|&key| self.values[key.index()]);
            let key: SmallVec<[Span; 8]> = dwords.collect();
            self.open_waterfall(&key);
        }
    }

    pub(super) fn finish_region(&mut self, begin: Id) {
        if self.looping.binary_search(&begin).is_ok() {
            self.close_waterfall();
        }
    }

    /// The scalar that a dword of an open loop's key equals on this trip.
    pub(super) fn on_this_trip(&self, part: Part) -> Option<Part> {
        let mut keys = self.waterfalls.iter().flat_map(|waterfall| &waterfall.key);
        keys.find(|key| key.0 == part).map(|key| key.1)
    }

    fn varies(&self, part: Part) -> bool {
        matches!(part, Part::Var(var) if self.is_divergent[var.index()])
    }

    pub(super) fn varies_throughout(&self, value: Span) -> bool {
        self.parts_of(value).iter().all(|&part| self.varies(part))
    }

    /// Whether a value needs a loop before it can be in scalar registers.
    pub(super) fn needs_waterfall(&self, value: Span) -> bool {
        self.parts_of(value)
            .iter()
            .any(|&part| self.varies(part) && self.on_this_trip(part).is_none())
    }

    /// A value with the dwords that are keys replaced by their scalars.
    pub(super) fn without_keys(&mut self, value: Span) -> Span {
        let parts = self.parts_of(value).iter();
        let parts: SmallVec<[Part; 8]> =
            parts.map(|&it| self.on_this_trip(it).unwrap_or(it)).collect();
        self.store(&parts)
    }

    /// The key is the dwords of `values` that differ between lanes.
    pub(super) fn open_waterfall(&mut self, values: &[Span]) {
        // Nothing may move while some lanes wait, so the head reads copies that only it uses.
        let mut key: SmallVec<[(Part, Span); 4]> = SmallVec::new();
        for dword in values.iter().flat_map(|value| (0..value.len).map(|index| value.part(index))) {
            let part = self.parts_of(dword)[0];
            if self.needs_waterfall(dword) && key.iter().all(|known| known.0 != part) {
                let copy = self.fresh(Bank::Vector, 1);
                self.assign(copy, dword);
                key.push((part, copy));
            }
        }
        let entered_with = self.mask(Destination::Fresh, MaskOp::SMovMask, &[Source::EXEC]);
        let copies: SmallVec<[Span; 4]> = key.iter().map(|it| it.1).collect();
        self.hold(&copies);
        let head = self.new_label();
        self.close_block(self.position(), Exit::Jump(head), smallvec![head]);
        self.place_label(head);

        let mut agreeing = None;
        let mut scalars = SmallVec::new();
        for (part, copy) in key {
            let scalar = self.instruction(Op::VReadfirstlaneB32, &[copy.into()]);
            let equal = self.instruction(Op::VCmpEqU32, &[scalar, copy.into()]);
            agreeing = Some(match agreeing {
                Some(so_far) => self.mask(Destination::Fresh, MaskOp::SAndMask, &[so_far, equal]),
                None => equal,
            });
            let scalar = self.resolve(scalar, 1);
            scalars.push((part, self.parts_of(scalar)[0]));
        }
        let agreeing = agreeing.unwrap_or(Source::EXEC);
        let waiting = self.mask(Destination::Fresh, MaskOp::SAndSaveexecMask, &[agreeing]);
        self.waterfalls.push(Waterfall { head, entered_with, waiting, key: scalars, copies });
    }

    /// Has the vectors in registers here.
    fn hold(&mut self, vectors: &[Span]) {
        let first = self.out.bindings.len();
        for &vector in vectors {
            self.bind_within(vector, Use::Read, Constraint::None, Reach::Vgprs, None);
        }
        self.out.push(Action::Bind, first, true);
    }

    pub(super) fn close_waterfall(&mut self) {
        let Some(Waterfall { head, entered_with, waiting, copies, .. }) = self.waterfalls.pop()
        else {
            return;
        };
        // A load into the key's register would make the next trip wait for it.
        if self.labels[head as usize] as usize == self.out.blocks.len() {
            self.hold(&copies);
        }
        let (steering, after) = (self.position(), self.new_label());
        self.mask(EXEC, MaskOp::SXorMask, &[Source::EXEC, waiting]);
        let exit = Exit::Branch { test: Test::SomeLanes, taken: head, otherwise: after };
        self.close_block(steering, exit, smallvec![after]);
        self.place_label(after);
        self.mask(EXEC, MaskOp::SMovMask, &[entered_with]);
        self.copies.clear();
    }
}
