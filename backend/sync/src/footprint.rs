//! The registers that an instruction uses, as sets.

use gfxc_mc::{Inst, Operand, Reg, Value};
use gfxc_targets::HalfRegisters;
use gfxc_targets::isa::{Data, OperandInfo, RegisterFile, Role, Tag};
use gfxc_targets::sync::{InstructionView, RegisterSet, RegisterWord, Usage};

use crate::view::View;

/// The registers that an instruction may read and write. It is large, so it is filled in place.
pub(crate) struct Footprint {
    pub reads: RegisterSet,
    pub writes: RegisterSet,
}

impl Footprint {
    pub const EMPTY: Footprint =
        Footprint { reads: RegisterSet::EMPTY, writes: RegisterSet::EMPTY };

    /// Adds the registers of `view`.
    pub fn add(&mut self, view: &View) {
        for inst in view.insts() {
            let is_special = view.splits_registers || inst.op.is(Tag::Indexed);
            if is_special { self.add_special(view, inst) } else { self.add_plain(view, inst) }
        }
    }

    #[inline(always)]
    fn add_plain(&mut self, view: &View, inst: &Inst) {
        inst.visit_registers(
            view.target,
            #[inline(always)]
            |reg, is_read, is_written| self.add_register(reg, is_read, is_written),
        );
    }

    #[inline(always)]
    fn add_register(&mut self, reg: Reg, is_read: bool, is_written: bool) {
        if is_written {
            self.writes.insert_range(reg.file, reg.index.into(), reg.dwords.into());
        }
        if is_read {
            self.reads.insert_range(reg.file, reg.index.into(), reg.dwords.into());
            match reg.file {
                RegisterFile::Vccz => self.reads.insert_range(RegisterFile::Vcc, 0, 2),
                RegisterFile::Execz => self.reads.insert_range(RegisterFile::Exec, 0, 2),
                _ => {}
            }
        }
    }

    /// For an instruction whose registers are split in halves, or reached through an index.
    fn add_special(&mut self, view: &View, inst: &Inst) {
        let reaches_all = inst.op.is(Tag::Indexed) && view.indexes_anywhere;
        inst.visit_registers(view.target, |reg, is_read, is_written| {
            if !(view.splits_registers && reg.is_vector()) {
                self.add_register(reg, is_read, is_written);
            }
            for (set, is_used) in [(&mut self.reads, is_read), (&mut self.writes, is_written)] {
                if reaches_all && is_used {
                    set.insert_range(reg.file, 0, usize::MAX);
                }
            }
        });
        if view.splits_registers {
            let keeps_result = inst.is_dpp();
            for (info, operand) in inst.op.info().operands().iter().zip(inst.operands()) {
                if info.read || (keeps_result && info.role == Role::Dst) {
                    add_operand(&mut self.reads, view, inst, info, operand);
                }
                if info.written {
                    add_operand(&mut self.writes, view, inst, info, operand);
                }
            }
        }
    }

    /// Whether it reads or writes any register of `word`.
    #[inline]
    pub fn touches(&self, word: RegisterWord) -> bool {
        self.reads.among(word).bits | self.writes.among(word).bits != 0
    }

    /// Whether it reads or writes any register of `set`.
    #[inline]
    pub fn touches_any(&self, set: &RegisterSet) -> bool {
        self.reads.intersects(set) || self.writes.intersects(set)
    }

    /// Adds to `set` the registers that `view`, whose footprint this is, uses in one way. `that` is
    /// what [`Usage::ReadsApart`] keeps away from.
    pub fn select(&self, view: &View, usage: Usage, that: RegisterWord, set: &mut RegisterSet) {
        let is_mask = |info: &OperandInfo| info.data == Data::LaneMask;
        match usage {
            Usage::Reads => self.reads.words().for_each(|word| set.insert(word)),
            Usage::Writes => self.writes.words().for_each(|word| set.insert(word)),
            Usage::Overwrites => add_overwritten(set, view),
            Usage::Touches => {
                self.reads.words().chain(self.writes.words()).for_each(|word| set.insert(word));
            }
            Usage::ReadsNamed => add_named(set, view, |info| info.read),
            Usage::ReadsApart => add_read_apart(set, view, that),
            Usage::ReadsData => add_named(set, view, |info| info.read && !is_mask(info)),
            Usage::Operand(_) if view.partner.is_some() => {}
            Usage::Operand(roles) => add_named(set, view, |info| roles.contains(&info.role)),
            Usage::ReadsAccumulator => {
                let accumulator = view.accumulator();
                add_named(set, view, |info| info.role == accumulator);
            }
            Usage::ReadsFactor => {
                let accumulator = view.accumulator();
                add_named(set, view, |info| info.read && info.role != accumulator);
            }
            Usage::ReadsMask => {
                add_named(set, view, |info| info.read && is_mask(info));
                if view.insts().any(|inst| inst.op.info().reads.contains(RegisterFile::Vcc)) {
                    set.insert_range(RegisterFile::Vcc, 0, view.target.lane_mask_dwords() as usize);
                }
            }
        }
    }
}

fn add_operand(
    set: &mut RegisterSet,
    view: &View,
    inst: &Inst,
    info: &OperandInfo,
    operand: &Operand,
) {
    let mut add = |reg: Reg| {
        let (index, count) = (usize::from(reg.index), usize::from(reg.dwords));
        if inst.op.is(Tag::Indexed) && view.indexes_anywhere {
            return set.insert_range(reg.file, 0, usize::MAX);
        }
        let is_split = view.splits_registers && reg.file == RegisterFile::Vgpr;
        let is_half = is_split && inst.op.is(Tag::Valu) && info.data.bits() == 16;
        if !(is_half && operand.high) {
            set.insert_range(reg.file, index, count);
        }
        if is_split && (!is_half || operand.high) {
            set.insert_range(reg.file, index + RegisterSet::HIGH_HALVES, count);
        }
    };
    match &operand.value {
        Value::Reg(reg) if reg.file != RegisterFile::Null => add(*reg),
        Value::List(list) => list.iter().for_each(add),
        _ => {}
    }
}

/// Adds the registers of the operands that are `wanted`.
pub(crate) fn add_named(set: &mut RegisterSet, view: &View, wanted: impl Fn(&OperandInfo) -> bool) {
    for inst in view.insts() {
        let operands = inst.op.info().operands().iter().zip(inst.operands());
        for (info, operand) in operands.filter(|(info, _)| wanted(info)) {
            add_operand(set, view, inst, info, operand);
        }
    }
}

fn add_overwritten(set: &mut RegisterSet, view: &View) {
    let has_halves = view.target.facts().half_registers != HalfRegisters::None;
    for inst in view.insts() {
        let is_half = |info: &OperandInfo| info.written && info.data.bits() == 16;
        let keeps_half = has_halves && inst.op.info().operands().iter().any(is_half);
        for reg in inst.writes(view.target).filter(|_| view.splits_registers || !keeps_half) {
            let (index, count) = (usize::from(reg.index), usize::from(reg.dwords));
            set.insert_range(reg.file, index, count);
            if view.splits_registers && reg.file == RegisterFile::Vgpr {
                set.insert_range(reg.file, index + RegisterSet::HIGH_HALVES, count);
            }
        }
    }
}

/// Adds the registers of the source operands that hold none of `avoided`.
fn add_read_apart(set: &mut RegisterSet, view: &View, avoided: RegisterWord) {
    for inst in view.insts() {
        let operands = inst.op.info().operands().iter().zip(inst.operands());
        let is_read = |info: &OperandInfo| info.read || (inst.is_dpp() && info.role == Role::Dst);
        for (info, operand) in operands.filter(|(info, _)| is_read(info)) {
            let mut own = RegisterSet::EMPTY;
            add_operand(&mut own, view, inst, info, operand);
            if own.among(avoided).is_empty() {
                own.words().for_each(|word| set.insert(word));
            }
        }
    }
}

/// The register in a slot of a [`RegisterSet`].
pub(crate) fn register_in(slot: usize) -> Option<Reg> {
    RegisterSet::register_in(slot).map(|(file, index)| Reg::new(file, index, 1))
}
