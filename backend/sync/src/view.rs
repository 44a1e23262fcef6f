//! An instruction as the generated rules see it.

use gfxc_mc::{Inst, Operand, Reg};
use gfxc_targets::Target;
use gfxc_targets::isa::{Form, Modifier, Op, RegisterFile, Role, Tag};
use gfxc_targets::sync::{Classes, CounterModel, Counters, EventRule, InstructionView, Waits};

/// The event that `inst` raises, with its counters. [`CounterModel::in_order`] tells whether
/// several events finish in order.
pub fn event_of(target: &Target, inst: &Inst) -> Option<&'static EventRule> {
    let model = CounterModel::of(target);
    model.event(model.classify(&View::new(target, inst)))
}

/// What `inst` waits for, if it is a wait whose counts do not come from a register.
#[inline]
pub fn waits_of(target: &Target, inst: &Inst) -> Option<Waits> {
    if inst.op.is(Tag::Wait) { counts_of(target, inst) } else { None }
}

fn counts_of(target: &Target, inst: &Inst) -> Option<Waits> {
    let mut registers = inst.operands().iter().filter_map(Operand::as_reg);
    if registers.any(|reg| reg.file != RegisterFile::Null) {
        return None;
    }
    let immediate = inst.operand(Role::Imm)?.as_constant()?;
    CounterModel::of(target).decode_wait(inst.op, immediate as u16)
}

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub target: &'a Target,
    pub inst: &'a Inst,
    /// The second half of a pair. Both halves read before either writes.
    pub partner: Option<&'a Inst>,
    /// The two halves of a vector register count as registers of their own.
    pub splits_registers: bool,
    /// An instruction that adds an index to a register number may mean any register of the file.
    pub indexes_anywhere: bool,
}

impl<'a> View<'a> {
    #[inline]
    pub fn new(target: &'a Target, inst: &'a Inst) -> Self {
        View { target, inst, partner: None, splits_registers: false, indexes_anywhere: true }
    }

    #[inline]
    pub fn insts(&self) -> impl Iterator<Item = &'a Inst> + use<'a> {
        let mut later = self.partner;
        std::iter::successors(Some(self.inst), move |_| later.take())
    }

    /// A pair belongs to the classes of both its halves.
    #[inline]
    pub fn classes(&self, classify: impl Fn(&View) -> Classes) -> Classes {
        let second = self.partner.map_or(0, |half| classify(&View::new(self.target, half)).0);
        Classes(classify(self).0 | second)
    }
}

impl InstructionView for View<'_> {
    #[inline]
    fn op(&self) -> Op {
        self.inst.op
    }

    #[inline]
    fn is_soft(&self) -> bool {
        self.inst.soft
    }

    #[inline]
    fn is_marked_async(&self) -> bool {
        self.inst.asynchronous
    }

    #[inline]
    fn is_dpp(&self) -> bool {
        self.inst.is_dpp()
    }

    #[inline]
    fn form(&self) -> Option<Form> {
        self.inst.form
    }

    #[inline]
    fn modifier(&self, modifier: Modifier) -> Option<i32> {
        self.inst.get(modifier)
    }

    fn immediate(&self) -> i64 {
        let operand = self.inst.operand(Role::Imm).or_else(|| self.inst.operand(Role::Target));
        let bits = operand.and_then(Operand::as_constant);
        i64::from(bits.unwrap_or(0) as u16)
    }

    fn register(&self, role: Role) -> Option<i64> {
        let reg = self.inst.operand(role)?.as_reg().filter(|reg| reg.file != RegisterFile::Null)?;
        Some((reg.file as i64) << 24 | i64::from(reg.dwords) << 16 | i64::from(reg.index))
    }

    fn accumulator(&self) -> Role {
        let mut operands = self.inst.op.info().operands().iter();
        if operands.any(|info| info.role == Role::Dst && info.read) {
            Role::Dst
        } else {
            Role::Src2
        }
    }

    fn is_vector(&self, role: Role) -> bool {
        self.inst.operand(role).and_then(Operand::as_reg).is_some_and(Reg::is_vector)
    }

    #[inline]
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
