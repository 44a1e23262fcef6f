//! One machine instruction, and a function made of them.

use gfxc_targets::Target;
use gfxc_targets::isa::{
    Files, Flow, Form, Layout, MAX_MODIFIERS, MAX_OPERANDS, Modifier, ModifierSlot, Op,
    OperandInfo, RegisterFile, Role,
};

use crate::{Operand, Reg, RegList, Value};

/// A modifier and its value, packed into one word. Zero is an empty place.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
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

    fn unpack(self) -> Option<(Modifier, i32)> {
        let key = (self.0 & ((1 << Self::KEY_BITS) - 1)) as usize;
        Some((Modifier::ALL[key.checked_sub(1)?], self.0 >> Self::KEY_BITS))
    }
}

const _: () = assert!(Modifier::ALL.len() < 1 << Setting::KEY_BITS);

/// An operation with its operands and modifiers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    /// Set by [`choose_form`](crate::choose_form). With `None`, encoding and printing choose.
    pub form: Option<Form>,
    /// A wait that may be dropped or weakened when nothing that it waits for is pending.
    pub soft: bool,
    /// A load into LDS that async marks follow, and that nothing else waits for.
    pub asynchronous: bool,
    operands: [Operand; MAX_OPERANDS],
    /// Sorted by modifier, empty places last.
    settings: [Setting; MAX_MODIFIERS],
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

    #[inline(always)]
    pub(crate) fn blank(op: Op, form: Option<Form>) -> Inst {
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
        self.modifiers().find(|&(found, _)| found == modifier).map(|(_, value)| value)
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

    /// The modifiers that are set.
    #[inline]
    pub fn modifiers(&self) -> impl Iterator<Item = (Modifier, i32)> + '_ {
        self.settings.iter().map_while(|setting| setting.unpack())
    }

    /// Whether the first source comes from another lane.
    pub fn is_dpp(&self) -> bool {
        self.modifiers().any(|(modifier, _)| matches!(modifier, Modifier::DppCtrl | Modifier::Dpp8))
    }

    /// Whether it is issued together with the instruction before it.
    #[inline]
    pub fn is_second_half(&self) -> bool {
        matches!(self.form, Some(Form::DualY | Form::Dual3Y))
    }

    /// The block that it may branch to.
    pub fn target(&self) -> Option<u32> {
        self.operand(Role::Target)?.as_label()
    }

    /// The registers that it reads, named or not. A DPP instruction reads its result, which some
    /// lanes keep; so does one that writes only part of a register on request.
    pub fn reads(&self, target: &Target) -> impl Iterator<Item = Reg> + '_ {
        let merges = self.is_dpp() || self.get(Modifier::DstUnused) == Some(PRESERVE_UNUSED);
        self.named(move |info, operand| {
            info.read || (info.role == Role::Dst && (merges || operand.high))
        })
        .chain(self.listed(|info| info.read))
        .chain(implicit(self.op.info().reads, target.lane_mask_dwords() as u8))
    }

    /// The registers that it writes, named or not.
    pub fn writes(&self, target: &Target) -> impl Iterator<Item = Reg> + '_ {
        self.named(|info, _| info.written)
            .chain(self.listed(|info| info.written))
            .chain(implicit(self.op.info().writes, target.lane_mask_dwords() as u8))
    }

    /// The entries of an image's address list.
    fn listed(&self, wanted: fn(&OperandInfo) -> bool) -> impl Iterator<Item = Reg> + '_ {
        // An image instruction's address follows its data.
        let list = match &self.operands[1].value {
            Value::List(list) if wanted(&self.op.info().operands()[1]) => list,
            _ => &RegList::EMPTY,
        };
        list.iter()
    }

    fn named<'a>(
        &'a self,
        wanted: impl Fn(&OperandInfo, &Operand) -> bool + 'a,
    ) -> impl Iterator<Item = Reg> + 'a {
        std::iter::zip(self.op.info().operands(), &self.operands)
            .filter(move |(info, operand)| wanted(info, operand))
            .filter_map(|(_, operand)| operand.as_reg())
            .filter(|reg| reg.file != RegisterFile::Null)
    }
}

/// The value of `dst_unused` that keeps the rest of the result register.
const PRESERVE_UNUSED: i32 = 2;

fn implicit(files: Files, lane_mask_dwords: u8) -> impl Iterator<Item = Reg> {
    files.iter().map(move |file| {
        let is_mask = matches!(file, RegisterFile::Vcc | RegisterFile::Exec);
        Reg::new(file, 0, if is_mask { lane_mask_dwords } else { 1 })
    })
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
