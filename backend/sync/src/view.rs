//! An instruction as the generated rules see it, and the registers that it uses.

use gfxc_mc::{Inst, Reg};
use gfxc_targets::Target;
use gfxc_targets::isa::{Data, Modifier, Op, OperandInfo, RegisterFile, Role, Tag};
use gfxc_targets::sync::{
    CounterModel, Counters, EventRule, InstructionView, RegisterSet, Usage, Waits,
};

/// The event that `inst` raises, with its counters. [`CounterModel::in_order`] tells whether
/// several events finish in order.
pub fn event_of(target: &Target, inst: &Inst) -> Option<&'static EventRule> {
    let model = CounterModel::of(target);
    model.event(model.classify(&View { target, inst }))
}

/// What `inst` waits for, if it is a wait whose counts do not come from a register.
pub fn waits_of(target: &Target, inst: &Inst) -> Option<Waits> {
    if !inst.op.is(Tag::Wait) || inst.reads(target).next().is_some() {
        return None;
    }
    let immediate = inst.operand(Role::Imm)?.as_constant()?;
    CounterModel::of(target).decode_wait(inst.op, immediate as u16)
}

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub target: &'a Target,
    pub inst: &'a Inst,
}

impl InstructionView for View<'_> {
    #[inline]
    fn op(&self) -> Op {
        self.inst.op
    }

    fn is_soft(&self) -> bool {
        self.inst.soft
    }

    fn is_marked_async(&self) -> bool {
        self.inst.asynchronous
    }

    fn is_dpp(&self) -> bool {
        self.inst.is_dpp()
    }

    fn modifier(&self, modifier: Modifier) -> Option<i32> {
        self.inst.get(modifier)
    }

    fn immediate(&self) -> i64 {
        let bits = self.inst.operand(Role::Imm).and_then(|operand| operand.as_constant());
        i64::from(bits.unwrap_or(0) as u16)
    }

    fn register(&self, role: Role) -> Option<i64> {
        let reg = self.inst.operand(role)?.as_reg().filter(|reg| reg.file != RegisterFile::Null)?;
        Some((reg.file as i64) << 24 | i64::from(reg.dwords) << 16 | i64::from(reg.index))
    }

    fn is_high(&self, role: Role) -> bool {
        self.inst.operand(role).is_some_and(|operand| operand.high)
    }

    fn overwrites_source(&self) -> bool {
        let is_read = |result: Reg| self.inst.reads(self.target).any(|reg| reg.overlaps(result));
        self.inst.writes(self.target).any(is_read)
    }

    fn waits_for_zero(&self, counters: Counters) -> bool {
        waits_of(self.target, self.inst).is_some_and(|waits| waits.covers(Waits::zero(counters)))
    }
}

/// The registers that an instruction may read and write.
pub(crate) struct Footprint {
    pub reads: RegisterSet,
    pub writes: RegisterSet,
}

impl View<'_> {
    pub fn footprint(&self) -> Footprint {
        let mut used = Footprint { reads: RegisterSet::EMPTY, writes: RegisterSet::EMPTY };
        self.inst.reads(self.target).for_each(|reg| {
            self.add(&mut used.reads, reg);
            match reg.file {
                RegisterFile::Vccz => used.reads.insert(RegisterFile::Vcc, 0, 2),
                RegisterFile::Execz => used.reads.insert(RegisterFile::Exec, 0, 2),
                _ => {}
            }
        });
        self.inst.writes(self.target).for_each(|reg| self.add(&mut used.writes, reg));
        used
    }

    /// The registers that it uses in one way.
    pub fn registers(&self, usage: Usage, footprint: &Footprint) -> RegisterSet {
        match usage {
            Usage::Reads => footprint.reads,
            Usage::Writes => footprint.writes,
            Usage::Touches => footprint.reads | footprint.writes,
            Usage::ReadsNamed => self.named(|info| info.read),
            Usage::ReadsData => self.named(|info| info.read && info.data != Data::LaneMask),
            Usage::Operand(role) => self.named(|info| info.role == role),
            Usage::ReadsMask => {
                let mut masks = self.named(|info| info.read && info.data == Data::LaneMask);
                if self.inst.op.info().reads.contains(RegisterFile::Vcc) {
                    masks.insert(RegisterFile::Vcc, 0, self.target.lane_mask_dwords() as usize);
                }
                masks
            }
        }
    }

    /// The registers of the operands that are `wanted`.
    pub fn named(&self, wanted: impl Fn(&OperandInfo) -> bool) -> RegisterSet {
        let mut set = RegisterSet::EMPTY;
        for (info, operand) in self.inst.op.info().operands().iter().zip(self.inst.operands()) {
            match operand.as_reg() {
                Some(reg) if wanted(info) && reg.file != RegisterFile::Null => {
                    self.add(&mut set, reg)
                }
                _ => {}
            }
        }
        set
    }

    #[inline]
    fn add(&self, set: &mut RegisterSet, reg: Reg) {
        if self.inst.op.is(Tag::Indexed) {
            // The index is not known, so any register of the file may be meant.
            *set = set.with_file(reg.file);
        } else {
            set.insert(reg.file, reg.index.into(), reg.dwords.into());
        }
    }
}
