//! One machine instruction, and a function made of them.

use std::hash::{Hash, Hasher};

use gfxc_targets::Target;
use gfxc_targets::isa::{
    Files, Flow, Form, Layout, MAX_MODIFIERS, MAX_OPERANDS, Modifier, ModifierSlot, Op,
    RegisterFile, Role,
};
use smallvec::{IntoIter, SmallVec};

use crate::{Operand, Reg, Value};

/// A modifier and its value, packed into one word. Zero is an empty place.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Setting(i32);

impl Setting {
    const KEY_BITS: u32 = 7;
    /// Stands for any value too large to keep. No field holds it, so encoding refuses it.
    const OUT_OF_RANGE: i32 = i32::MIN >> Self::KEY_BITS;

    fn new(modifier: Modifier, value: i32) -> Setting {
        let fits = value << Self::KEY_BITS >> Self::KEY_BITS == value;
        let value = if fits { value } else { Self::OUT_OF_RANGE };
        Setting(value << Self::KEY_BITS | (modifier as i32 + 1))
    }

    #[inline]
    fn is_of(self, modifier: Modifier) -> bool {
        self.0 & ((1 << Self::KEY_BITS) - 1) == modifier as i32 + 1
    }

    #[inline]
    fn unpack(self) -> Option<(Modifier, i32)> {
        let key = (self.0 & ((1 << Self::KEY_BITS) - 1)) as usize;
        Some((Modifier::ALL[key.checked_sub(1)?], self.0 >> Self::KEY_BITS))
    }
}

const _: () = assert!(Modifier::ALL.len() < 1 << Setting::KEY_BITS);

/// An operation with its operands and modifiers.
// In this order, what passes mostly read lies together at the start.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    /// Set by [`choose_form`](crate::choose_form). With `None`, encoding and printing choose.
    pub form: Option<Form>,
    /// A wait that may be dropped or weakened when nothing that it waits for is pending.
    pub soft: bool,
    /// A load into LDS that async marks follow, and that nothing else waits for.
    pub asynchronous: bool,
    /// Sorted by modifier, empty places last.
    settings: [Setting; MAX_MODIFIERS],
    operands: [Operand; MAX_OPERANDS],
}

impl Inst {
    /// `operands` are in the order of `op.info().operands()`; any left out at the end are off.
    #[inline]
    pub fn new(op: Op, operands: &[Operand]) -> Inst {
        debug_assert!(operands.len() <= op.info().operands().len(), "too many operands for {op:?}");
        let mut inst = Inst::blank(op, None);
        inst.operands[..operands.len()].copy_from_slice(operands);
        inst
    }

    /// With every operand off.
    #[inline(always)]
    pub fn blank(op: Op, form: Option<Form>) -> Inst {
        Inst {
            op,
            form,
            soft: false,
            asynchronous: false,
            operands: [Operand::OFF; MAX_OPERANDS],
            settings: [Setting::default(); MAX_MODIFIERS],
        }
    }

    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.op.info().operands().len()]
    }

    /// Its operands, and then some that are off.
    #[inline]
    pub(crate) fn all_operands(&self) -> &[Operand; MAX_OPERANDS] {
        &self.operands
    }

    #[inline]
    pub(crate) fn set_operand(&mut self, position: usize, operand: Operand) {
        self.operands[position] = operand;
    }

    #[inline]
    pub fn operands_mut(&mut self) -> &mut [Operand] {
        &mut self.operands[..self.op.info().operands().len()]
    }

    /// The operand called `role`, if the operation has one.
    #[inline]
    pub fn operand(&self, role: Role) -> Option<&Operand> {
        self.op.info().position(role).map(|position| &self.operands[position])
    }

    /// The value of `modifier`, or `None` if it is left at its default.
    #[inline]
    pub fn get(&self, modifier: Modifier) -> Option<i32> {
        self.settings().find(|it| it.is_of(modifier)).map(|it| it.0 >> Setting::KEY_BITS)
    }

    /// Sets `modifier`. A flag is set by the value 1.
    ///
    /// # Panics
    /// If more modifiers are set than any instruction takes.
    pub fn set(&mut self, modifier: Modifier, value: i32) {
        let place = self.modifiers().take_while(|&(found, _)| found < modifier).count();
        if self.get(modifier).is_none() {
            assert!(self.settings[MAX_MODIFIERS - 1].0 == 0, "too many modifiers");
            self.settings[place..].rotate_right(1);
        }
        self.settings[place] = Setting::new(modifier, value);
    }

    /// Returns `modifier` to its default.
    pub fn unset(&mut self, modifier: Modifier) {
        let place = self.modifiers().position(|(found, _)| found == modifier);
        if let Some(place) = place {
            self.settings[place] = Setting::default();
            self.settings[place..].rotate_left(1);
        }
    }

    #[must_use]
    pub fn with(mut self, modifier: Modifier, value: i32) -> Inst {
        self.set(modifier, value);
        self
    }

    #[must_use]
    pub fn with_form(mut self, form: Form) -> Inst {
        self.form = Some(form);
        self
    }

    /// Sets a modifier from the bits that text or a field gives it. So that equal instructions are
    /// equal values, a default is left out, and so are bits that the operation decides; a bit of
    /// `op_sel` that picks an operand's half moves to the operand.
    pub(crate) fn absorb(&mut self, layout: &Layout, slot: &ModifierSlot, mut bits: u32) {
        if slot.modifier == Modifier::OpSel {
            for (operand, place) in self.operands.iter_mut().zip(layout.operands()) {
                operand.high |= bits & place.high.mask() != 0;
                bits &= !place.high.mask();
            }
        }
        let syntax = slot.syntax();
        if syntax.default.map(|default| default | u32::from(slot.fixed_value)) != Some(bits) {
            self.set(slot.modifier, syntax.value_of(bits & !u32::from(slot.fixed_mask)));
        }
    }

    #[inline]
    fn settings(&self) -> impl Iterator<Item = Setting> + '_ {
        self.settings.iter().copied().take_while(|setting| setting.0 != 0)
    }

    /// The modifiers that are set.
    #[inline]
    pub fn modifiers(&self) -> impl Iterator<Item = (Modifier, i32)> + '_ {
        self.settings.iter().map_while(|setting| setting.unpack())
    }

    #[inline]
    pub fn has_modifiers(&self) -> bool {
        self.settings[0].0 != 0
    }

    /// Whether the first source comes from another lane.
    #[inline]
    pub fn is_dpp(&self) -> bool {
        self.settings().any(|it| it.is_of(Modifier::DppCtrl) || it.is_of(Modifier::Dpp8))
    }

    /// Whether it is issued together with the instruction before it.
    #[inline]
    pub fn is_second_half(&self) -> bool {
        matches!(self.form, Some(Form::DualY | Form::Dual3Y))
    }

    /// The block that it may branch to.
    #[inline]
    pub fn target(&self) -> Option<u32> {
        let branches = self.op.info().flow != Flow::Next;
        branches.then(|| self.operand(Role::Target)?.as_label())?
    }

    /// Calls `visit` with each register that it uses, named or not, and with whether it reads and
    /// whether it writes it. A DPP instruction reads its result, which some lanes keep; so does one
    /// that writes only part of a register on request.
    #[inline(always)]
    pub fn visit_registers(&self, target: &Target, mut visit: impl FnMut(Reg, bool, bool)) {
        let about = self.op.info();
        let merges = self.is_dpp() || self.get(Modifier::DstUnused) == Some(PRESERVE_UNUSED);
        for (info, operand) in about.operands().iter().zip(&self.operands) {
            match &operand.value {
                Value::Reg(reg) if reg.file != RegisterFile::Null => {
                    let keeps = info.role == Role::Dst && (merges || operand.high);
                    visit(*reg, info.read || keeps, info.written);
                }
                Value::List(list) => {
                    list.iter().for_each(|reg| visit(reg, info.read, info.written))
                }
                _ => {}
            }
        }
        for file in Files(about.reads.0 | about.writes.0).iter() {
            let is_mask = matches!(file, RegisterFile::Vcc | RegisterFile::Exec);
            let reg = Reg::new(file, 0, if is_mask { target.lane_mask_dwords() as u8 } else { 1 });
            visit(reg, about.reads.contains(file), about.writes.contains(file));
        }
    }

    /// The registers that it reads, named or not.
    pub fn reads(&self, target: &Target) -> impl Iterator<Item = Reg> + use<> {
        self.registers(target, |is_read, _| is_read)
    }

    /// The registers that it writes, named or not.
    pub fn writes(&self, target: &Target) -> impl Iterator<Item = Reg> + use<> {
        self.registers(target, |_, is_written| is_written)
    }

    #[inline]
    fn registers(&self, target: &Target, wanted: fn(bool, bool) -> bool) -> IntoIter<[Reg; 8]> {
        let mut found = SmallVec::new();
        self.visit_registers(target, |reg, is_read, is_written| {
            if wanted(is_read, is_written) {
                found.push(reg);
            }
        });
        found.into_iter()
    }
}

/// The value of `dst_unused` that keeps the rest of the result register.
const PRESERVE_UNUSED: i32 = 2;

/// Leaves out the flags, which seldom tell two instructions apart.
impl Hash for Inst {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.op as u32);
        for operand in self.operands() {
            match operand.value {
                Value::Reg(reg) => state.write_u32(u32::from(reg.index) << 8 | reg.file as u32),
                Value::Constant(bits) => state.write_u64(bits),
                other => other.hash(state),
            }
        }
        self.settings().for_each(|setting| state.write_i32(setting.0));
    }
}

impl std::fmt::Debug for Inst {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ", self.op.name())?;
        f.debug_list().entries(self.operands()).entries(self.modifiers()).finish()
    }
}

/// What is issued at once: an instruction, or a pair whose halves both read before either writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet {
    pub first: Inst,
    pub second: Option<Inst>,
}

impl From<Inst> for Packet {
    fn from(first: Inst) -> Packet {
        Packet { first, second: None }
    }
}

/// Instructions that run in order. Only the last two can branch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub insts: Vec<Inst>,
}

impl Block {
    /// Whether control can run off its end into the next block.
    #[inline]
    pub fn falls_through(&self) -> bool {
        let flow = self.insts.last().map_or(Flow::Next, |inst| inst.op.info().flow);
        !matches!(flow, Flow::Jump | Flow::Indirect | Flow::End)
    }
}

/// The body of one function, in layout order. The first block is its entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub blocks: Vec<Block>,
}

impl Code {
    /// The blocks that control can reach from the end of block `index`. One may come twice.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        let block = &self.blocks[index];
        let next = (block.falls_through() && index + 1 < self.blocks.len()).then_some(index + 1);
        let targets = block.insts.iter().rev().take(2).filter_map(Inst::target);
        targets.map(|target| target as usize).chain(next)
    }
}
