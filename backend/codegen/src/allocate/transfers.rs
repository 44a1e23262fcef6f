//! The instructions that the allocator adds: copies, swaps, spills and reloads.
//!
//! Scalars spill to lanes of vector registers, and vectors to scratch memory. A constant is made
//! again instead. Only a scalar swap changes `scc`, and swaps happen on edges, where it is dead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gfxc_mc::{Inst, Operand, Reg};
use gfxc_targets::Target;
use gfxc_targets::isa::{Modifier, Op, RegisterFile};
use rustc_hash::FxHashMap;

use super::Allocator;
use super::audit::Cell;
use crate::machine::{Action, Bank, Function, Var};
use crate::select::offset_fits;

/// Where spilled values go. How much room they need is known only afterwards, so a function that
/// spills is allocated again with that room set aside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpillAreas {
    /// The vector registers whose lanes hold scalars.
    pub lane_vgprs: Vec<u16>,
    /// The scalar register that holds the frame's address. A kernel's frame is at 0.
    pub frame_sgpr: Option<u16>,
    /// Where in the frame the vector slots start.
    pub scratch_offset: u32,
    /// A scalar register for scratch addresses.
    pub address_sgpr: Option<u16>,
    /// A vector register through which accumulation registers pass.
    pub staging_vgpr: Option<u16>,
}

impl SpillAreas {
    /// The register and lane of a scalar slot.
    pub fn lane(&self, target: &Target, slot: u32) -> [Operand; 2] {
        let vgpr = self.lane_vgprs.get((slot / target.wave_size()) as usize).copied();
        [
            Reg::vgpr(vgpr.unwrap_or(0), 1).into(),
            Operand::constant((slot % target.wave_size()).into()),
        ]
    }
}

#[derive(Default)]
pub struct Slots {
    assigned: FxHashMap<Var, u32>,
    /// By bank: each slot, with the last position at which its tenant is live.
    leases: [BinaryHeap<Reverse<(u32, u32)>>; 2],
    pub counts: [u32; 2],
    /// The variables that only ever hold one constant. They are found at the first spill.
    constants: Option<FxHashMap<Var, Operand>>,
}

fn constants(function: &Function) -> FxHashMap<Var, Operand> {
    let mut writes = vec![0u32; function.banks.len()];
    let mut constants = FxHashMap::default();
    for instruction in &function.instructions {
        let constant = match instruction.action {
            Action::Run(op @ (Op::SMovB32 | Op::VMovB32), details) => {
                let mut inst = Inst::blank(op, None);
                function.restore(details, &mut inst);
                Some(inst.operands()[1]).filter(|it| it.as_constant().is_some() && !inst.is_dpp())
            }
            _ => None,
        };
        for &var in function.writes(instruction) {
            writes[var.index()] += 1;
            constants.extend(constant.map(|constant| (var, constant)));
        }
    }
    constants.retain(|var, _| writes[var.index()] == 1);
    constants
}

impl Allocator<'_> {
    fn constant_in(&mut self, var: Var) -> Option<Operand> {
        self.slots.constants.get_or_insert_with(|| constants(self.function)).get(&var).copied()
    }

    /// Where a variable is kept when it has no register.
    pub(super) fn home_of(&mut self, var: Var) -> Cell {
        if self.constant_in(var).is_some() {
            return Cell::Constant(var);
        }
        let bank = self.function.bank(var);
        let Slots { assigned, leases, counts, .. } = &mut self.slots;
        let (leases, count) = (&mut leases[bank as usize], &mut counts[bank as usize]);
        let slot = *assigned.entry(var).or_insert_with(|| {
            let slot = match leases.peek() {
                Some(&Reverse((end, slot))) if end < self.position => {
                    leases.pop();
                    slot
                }
                _ => std::mem::replace(count, *count + 1),
            };
            leases.push(Reverse((self.liveness.ends[var.index()], slot)));
            slot
        });
        Cell::Slot(bank, slot)
    }

    fn emit(&mut self, op: Op, operands: &[Operand]) {
        self.output.push(Inst::new(op, operands));
    }

    fn staging(&mut self) -> Reg {
        let staging = self.room.areas.staging_vgpr.expect("one is set aside along with AGPRs");
        self.state(Bank::Vector).ever_used.insert(staging.into());
        Reg::vgpr(staging, 1)
    }

    fn move_register(&mut self, to: Reg, from: Reg) {
        let op = match (to.file, from.file) {
            (RegisterFile::Agpr, RegisterFile::Agpr) if self.target.has(Op::VAccvgprMovB32) => {
                Op::VAccvgprMovB32
            }
            (RegisterFile::Agpr, RegisterFile::Agpr) => {
                let staging = self.staging();
                self.move_register(staging, from);
                return self.move_register(to, staging);
            }
            (RegisterFile::Agpr, _) => Op::VAccvgprWriteB32,
            (_, RegisterFile::Agpr) => Op::VAccvgprReadB32,
            (RegisterFile::Vgpr, _) => Op::VMovB32,
            _ => Op::SMovB32,
        };
        self.emit(op, &[to.into(), from.into()]);
    }

    pub(super) fn copy(&mut self, bank: Bank, to: usize, from: usize) {
        self.audit.copy(Cell::Register(bank, to), Cell::Register(bank, from));
        self.move_register(self.physical(bank, to, 1), self.physical(bank, from, 1));
    }

    pub(super) fn swap(&mut self, bank: Bank, a: usize, b: usize) {
        self.audit.swap(Cell::Register(bank, a), Cell::Register(bank, b));
        let [low, high] = [a.min(b), a.max(b)].map(|register| self.physical(bank, register, 1));
        if high.file != RegisterFile::Agpr {
            return self.exchange(low, high);
        }
        let staging = self.staging();
        self.move_register(staging, high);
        if low.file == RegisterFile::Agpr && !self.target.has(Op::VAccvgprMovB32) {
            // A second VGPR is borrowed, and its contents wait in `high`.
            let borrowed = Reg::vgpr(u16::from(staging.index == 0), 1);
            self.move_register(high, borrowed);
            self.move_register(borrowed, low);
            self.move_register(low, staging);
            self.move_register(staging, high);
            self.move_register(high, borrowed);
            return self.move_register(borrowed, staging);
        }
        self.move_register(high, low);
        self.move_register(low, staging);
    }

    fn exchange(&mut self, a: Reg, b: Reg) {
        let op = if a.is_vector() { Op::VXorB32 } else { Op::SXorB32 };
        for result in [a, b, a] {
            self.emit(op, &[result.into(), a.into(), b.into()]);
        }
    }

    pub(super) fn spill(&mut self, var: Var, register: usize) {
        let (bank, home) = (self.function.bank(var), self.home_of(var));
        self.audit.copy(home, Cell::Register(bank, register));
        let mut value = self.physical(bank, register, 1);
        match home {
            Cell::Slot(Bank::Scalar, slot) => {
                let [vgpr, lane] = self.room.areas.lane(self.target, slot);
                self.emit(Op::VWritelaneB32, &[vgpr, value.into(), lane]);
            }
            Cell::Slot(Bank::Vector, slot) => {
                if value.file == RegisterFile::Agpr {
                    let staging = self.staging();
                    self.move_register(staging, std::mem::replace(&mut value, staging));
                }
                self.access_scratch(slot, Op::ScratchStoreB32, [Operand::OFF, value.into()]);
            }
            _ => {}
        }
    }

    pub(super) fn reload(&mut self, var: Var, register: usize) {
        let (bank, home) = (self.function.bank(var), self.home_of(var));
        if self.liveness.has_residents && self.liveness.is_resident[var.index()] {
            self.audit.assume(var, home);
            self.vars[var.index()].saved = true;
        }
        self.audit.copy(Cell::Register(bank, register), home);
        let wanted = self.physical(bank, register, 1);
        let value = if wanted.file == RegisterFile::Agpr { self.staging() } else { wanted };
        match home {
            Cell::Slot(Bank::Scalar, slot) => {
                let [vgpr, lane] = self.room.areas.lane(self.target, slot);
                self.emit(Op::VReadlaneB32, &[value.into(), vgpr, lane]);
            }
            Cell::Slot(Bank::Vector, slot) => {
                self.access_scratch(slot, Op::ScratchLoadB32, [value.into(), Operand::OFF]);
            }
            _ => {
                let constant = self.constant_in(var).expect("only a constant has no slot");
                let op = if bank == Bank::Scalar { Op::SMovB32 } else { Op::VMovB32 };
                self.emit(op, &[value.into(), constant]);
            }
        }
        if value != wanted {
            self.move_register(wanted, value);
        }
    }

    fn access_scratch(&mut self, slot: u32, op: Op, [first, second]: [Operand; 2]) {
        let areas = &self.room.areas;
        let offset = areas.scratch_offset.saturating_add(4 * slot);
        let frame = areas.frame_sgpr.map(|sgpr| Operand::from(Reg::sgpr(sgpr, 1)));
        if offset_fits(self.target, op, offset.into())
            && (frame.is_some() || self.target.facts().scratch_without_base)
        {
            let inst = Inst::new(op, &[first, second, frame.unwrap_or(Operand::OFF)]);
            return self.output.push(inst.with(Modifier::Offset, offset as i32));
        }
        let base = Reg::sgpr(areas.address_sgpr.unwrap_or(0), 1).into();
        let (offset, zero) = (Operand::constant(offset.into()), Operand::constant(0));
        match frame {
            None => self.emit(Op::SMovB32, &[base, offset]),
            // `scc` passes through the lowest bit of the sum.
            Some(frame) => {
                self.emit(Op::SAddcU32, &[base, frame, offset]);
                self.emit(Op::SBitcmp1B32, &[base, zero]);
                self.emit(Op::SBitset0B32, &[base, zero]);
            }
        }
        self.emit(op, &[first, second, base]);
    }
}
