//! The registers that an instruction uses, as a few words of bits.

use gfxc_mc::{Inst, Operand, Reg, Value};
use gfxc_targets::isa::{Data, OperandInfo, RegisterFile, Role, Tag};
use gfxc_targets::sync::{InstructionView, RegisterSet, RegisterWord, Usage};
use smallvec::SmallVec;

use crate::view::View;

/// A small set of registers. No two of its words have the same index.
#[derive(Clone, Default)]
pub(crate) struct Words(SmallVec<[RegisterWord; 4]>);

impl Words {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = RegisterWord> + '_ {
        self.0.iter().copied()
    }

    /// Its bits in the word with this index.
    #[inline]
    pub fn bits(&self, index: u8) -> u64 {
        self.iter().find(|word| word.index == index).map_or(0, |word| word.bits)
    }

    #[inline]
    fn insert(&mut self, new: RegisterWord) {
        match self.0.iter_mut().find(|word| word.index == new.index) {
            Some(word) => word.bits |= new.bits,
            None => self.0.push(new),
        }
    }

    #[inline]
    fn insert_range(&mut self, file: RegisterFile, index: usize, count: usize) {
        RegisterWord::split(file, index, count, |word| self.insert(word));
    }

    #[inline]
    fn add(&mut self, view: View, inst: &Inst, reg: Reg) {
        if inst.op.is(Tag::Indexed) && view.indexes_anywhere {
            self.insert_range(reg.file, 0, usize::MAX);
        } else {
            self.insert_range(reg.file, reg.index.into(), reg.dwords.into());
        }
    }

    fn add_operand(&mut self, view: View, inst: &Inst, info: &OperandInfo, operand: &Operand) {
        let mut add = |reg: Reg| {
            let is_split = view.splits_registers && reg.file == RegisterFile::Vgpr;
            let is_half = is_split && inst.op.is(Tag::Valu) && info.data.bits() == 16;
            if !(is_half && operand.high) {
                self.add(view, inst, reg);
            }
            if is_split && (!is_half || operand.high) {
                self.add(
                    view,
                    inst,
                    Reg { index: reg.index + RegisterSet::HIGH_HALVES as u16, ..reg },
                );
            }
        };
        match &operand.value {
            Value::Reg(reg) if reg.file != RegisterFile::Null => add(*reg),
            Value::List(list) => list.iter().for_each(add),
            _ => {}
        }
    }
}

/// The registers that an instruction may read and write.
#[derive(Default)]
pub(crate) struct Footprint {
    pub reads: Words,
    pub writes: Words,
}

impl Footprint {
    #[inline]
    pub fn of(view: View) -> Footprint {
        if view.splits_registers {
            return Footprint::of_halves(view);
        }
        let mut used = Footprint::default();
        for inst in view.insts() {
            inst.reads(view.target).for_each(|reg| {
                used.reads.add(view, inst, reg);
                match reg.file {
                    RegisterFile::Vccz => used.reads.insert_range(RegisterFile::Vcc, 0, 2),
                    RegisterFile::Execz => used.reads.insert_range(RegisterFile::Exec, 0, 2),
                    _ => {}
                }
            });
            inst.writes(view.target).for_each(|reg| used.writes.add(view, inst, reg));
        }
        used
    }

    fn of_halves(view: View) -> Footprint {
        let whole = Footprint::of(View { splits_registers: false, ..view });
        let keeps_result = view.inst.is_dpp();
        let mut used = Footprint {
            reads: named(view, |info| info.read || (keeps_result && info.role == Role::Dst)),
            writes: named(view, |info| info.written),
        };
        for (all, halves) in [(whole.reads, &mut used.reads), (whole.writes, &mut used.writes)] {
            let scalars = all.iter().filter(|word| RegisterSet::VECTOR.among(*word).is_empty());
            scalars.for_each(|word| halves.insert(word));
        }
        used
    }

    /// Gives `then` the registers that `view`, whose footprint this is, uses in one way. `that` is
    /// what [`Usage::ReadsApart`] keeps away from.
    #[inline]
    pub fn with<T>(
        &self,
        view: View,
        usage: Usage,
        that: RegisterWord,
        then: impl FnOnce(&Words) -> T,
    ) -> T {
        let computed;
        then(match usage {
            Usage::Reads => &self.reads,
            Usage::Writes => &self.writes,
            _ => {
                computed = self.compute(view, usage, that);
                &computed
            }
        })
    }

    fn compute(&self, view: View, usage: Usage, that: RegisterWord) -> Words {
        let is_mask = |info: &OperandInfo| info.data == Data::LaneMask;
        match usage {
            Usage::Reads => self.reads.clone(),
            Usage::Writes => self.writes.clone(),
            Usage::Touches => {
                let mut both = self.reads.clone();
                self.writes.iter().for_each(|word| both.insert(word));
                both
            }
            Usage::ReadsNamed => named(view, |info| info.read),
            Usage::ReadsApart => read_apart_from(view, that),
            Usage::ReadsData => named(view, |info| info.read && !is_mask(info)),
            Usage::Operand(_) if view.partner.is_some() => Words::default(),
            Usage::Operand(roles) => named(view, |info| roles.contains(&info.role)),
            Usage::ReadsAccumulator => named(view, |info| info.role == view.accumulator()),
            Usage::ReadsFactor => named(view, |info| info.read && info.role != view.accumulator()),
            Usage::ReadsMask => {
                let mut masks = named(view, |info| info.read && is_mask(info));
                if view.insts().any(|inst| inst.op.info().reads.contains(RegisterFile::Vcc)) {
                    masks.insert_range(
                        RegisterFile::Vcc,
                        0,
                        view.target.lane_mask_dwords() as usize,
                    );
                }
                masks
            }
        }
    }
}

/// The registers of the operands that are `wanted`.
pub(crate) fn named(view: View, wanted: impl Fn(&OperandInfo) -> bool) -> Words {
    let mut words = Words::default();
    for inst in view.insts() {
        let operands = inst.op.info().operands().iter().zip(inst.operands());
        for (info, operand) in operands.filter(|(info, _)| wanted(info)) {
            words.add_operand(view, inst, info, operand);
        }
    }
    words
}

/// The registers of the source operands that hold none of `avoided`.
fn read_apart_from(view: View, avoided: RegisterWord) -> Words {
    let mut words = Words::default();
    for inst in view.insts() {
        let operands = inst.op.info().operands().iter().zip(inst.operands());
        let is_read = |info: &OperandInfo| info.read || (inst.is_dpp() && info.role == Role::Dst);
        for (info, operand) in operands.filter(|(info, _)| is_read(info)) {
            let mut own = Words::default();
            own.add_operand(view, inst, info, operand);
            if own.bits(avoided.index) & avoided.bits == 0 {
                own.iter().for_each(|word| words.insert(word));
            }
        }
    }
    words
}

/// The register in a slot of a [`RegisterSet`].
pub(crate) fn register_in(slot: usize) -> Option<Reg> {
    RegisterSet::register_in(slot).map(|(file, index)| Reg::new(file, index, 1))
}
