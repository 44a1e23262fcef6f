//! The instructions that the allocator adds: copies, swaps, spills and reloads.
//!
//! Scalars spill to lanes of vector registers, and vectors to scratch memory. Only a scalar swap
//! changes `scc`, and swaps happen on edges, where it is dead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gfxc_mc::{Inst, Operand, Reg};
use gfxc_targets::isa::{Modifier, Op};
use rustc_hash::FxHashMap;

use super::Allocator;
use super::audit::Cell;
use super::registers::physical;
use crate::machine::{Bank, Var};

/// Where spilled values go. How much room they need is known only afterwards, so a function that
/// spills is allocated again with that room set aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpillAreas {
    /// The first of the vector registers whose lanes hold scalars.
    pub first_vgpr: u32,
    /// Where in scratch memory the vector slots start.
    pub scratch_offset: u32,
    /// A scalar register for scratch addresses.
    pub address_sgpr: u32,
}

#[derive(Default)]
pub struct Slots {
    pub assigned: FxHashMap<Var, u32>,
    /// By bank: each slot, with the last position at which its tenant is live.
    leases: [BinaryHeap<Reverse<(u32, u32)>>; 2],
    pub counts: [u32; 2],
}

impl Allocator<'_> {
    pub(super) fn slot_of(&mut self, var: Var) -> u32 {
        let bank = self.function.bank(var) as usize;
        let slots = &mut self.slots;
        *slots.assigned.entry(var).or_insert_with(|| {
            let slot = match slots.leases[bank].peek() {
                Some(&Reverse((end, slot))) if end < self.position => {
                    slots.leases[bank].pop();
                    slot
                }
                _ => {
                    slots.counts[bank] += 1;
                    slots.counts[bank] - 1
                }
            };
            slots.leases[bank].push(Reverse((self.liveness.ends[var.index()], slot)));
            slot
        })
    }

    fn emit(&mut self, op: Op, operands: &[Operand]) {
        self.output.push(Inst::new(op, operands));
    }

    pub(super) fn copy(&mut self, bank: Bank, to: usize, from: usize) {
        self.audit.copy(Cell::Register(bank, to), Cell::Register(bank, from));
        let op = if bank == Bank::Scalar { Op::SMovB32 } else { Op::VMovB32 };
        self.emit(op, &[to, from].map(|register| physical(bank, register, 1).into()));
    }

    pub(super) fn swap(&mut self, bank: Bank, a: usize, b: usize) {
        self.audit.swap(Cell::Register(bank, a), Cell::Register(bank, b));
        let op = if bank == Bank::Scalar { Op::SXorB32 } else { Op::VXorB32 };
        let [a, b] = [a, b].map(|register| Operand::from(physical(bank, register, 1)));
        for result in [a, b, a] {
            self.emit(op, &[result, a, b]);
        }
    }

    pub(super) fn spill(&mut self, var: Var, register: usize) {
        let (bank, slot) = (self.function.bank(var), self.slot_of(var));
        self.audit.copy(Cell::Slot(bank, slot), Cell::Register(bank, register));
        let value = physical(bank, register, 1).into();
        if bank == Bank::Scalar {
            let (vgpr, lane) = self.lane_of(slot);
            self.emit(Op::VWritelaneB32, &[vgpr, value, lane]);
        } else {
            self.access_scratch(slot, Op::ScratchStoreB32, [Operand::OFF, value]);
        }
    }

    pub(super) fn reload(&mut self, var: Var, register: usize) {
        let (bank, slot) = (self.function.bank(var), self.slot_of(var));
        self.audit.copy(Cell::Register(bank, register), Cell::Slot(bank, slot));
        let value = physical(bank, register, 1).into();
        if bank == Bank::Scalar {
            let (vgpr, lane) = self.lane_of(slot);
            self.emit(Op::VReadlaneB32, &[value, vgpr, lane]);
        } else {
            self.access_scratch(slot, Op::ScratchLoadB32, [value, Operand::OFF]);
        }
    }

    fn lane_of(&self, slot: u32) -> (Operand, Operand) {
        let lanes = self.target.wave_size();
        let vgpr = Reg::vgpr((self.areas.first_vgpr + slot / lanes) as u16, 1);
        (vgpr.into(), Operand::constant((slot % lanes).into()))
    }

    fn access_scratch(&mut self, slot: u32, op: Op, [first, second]: [Operand; 2]) {
        let offset = self.areas.scratch_offset.saturating_add(4 * slot);
        let fits = crate::select::offset_fits(self.target, op, offset.into());
        if fits && self.target.facts().scratch_without_base {
            self.output.push(Inst::new(op, &[first, second]).with(Modifier::Offset, offset as i32));
        } else {
            let base = Reg::sgpr(self.areas.address_sgpr as u16, 1).into();
            self.emit(Op::SMovB32, &[base, Operand::constant(offset.into())]);
            self.emit(op, &[first, second, base]);
        }
    }
}
