//! The address of an image instruction as a list of vector registers that need not be neighbours.

use gfxc_targets::Target;
use gfxc_targets::isa::{Modifier, OperandInfo, OperandSlot, Placement, RegisterFile};

use crate::constant::Literal;
use crate::fill::Filled;
use crate::{Inst, Problem, Reg, width_of};

/// Tuples of vector registers, small enough to be an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegList {
    /// The number of every register of every tuple.
    numbers: [u8; RegList::CAPACITY],
    /// Little-endian: bit `i` is set if a tuple ends with `numbers[i]`.
    ends: [u8; 2],
}

impl RegList {
    /// The most registers in all.
    pub const CAPACITY: usize = 12;

    pub const EMPTY: RegList = RegList { numbers: [0; RegList::CAPACITY], ends: [0; 2] };

    pub fn dwords(&self) -> u8 {
        (16 - u16::from_le_bytes(self.ends).leading_zeros()) as u8
    }

    /// `None` if the list is full, or `reg` is not among the first 256 vector registers.
    #[must_use]
    pub fn with(mut self, reg: Reg) -> Option<RegList> {
        let start = usize::from(self.dwords());
        let end = start + usize::from(reg.dwords);
        (reg.file == RegisterFile::Vgpr && end > start).then_some(())?;
        for (number, index) in self.numbers.get_mut(start..end)?.iter_mut().zip(reg.indices()) {
            *number = index.try_into().ok()?;
        }
        self.ends = (u16::from_le_bytes(self.ends) | 1 << (end - 1)).to_le_bytes();
        Some(self)
    }

    pub fn iter(&self) -> impl Iterator<Item = Reg> + Clone + '_ {
        let (mut start, ends) = (0, u32::from(u16::from_le_bytes(self.ends)));
        std::iter::from_fn(move || {
            let dwords = (ends >> start != 0).then(|| (ends >> start).trailing_zeros() + 1)?;
            let first = self.numbers[start as usize];
            start += dwords;
            Some(Reg::vgpr(first.into(), dwords as u8))
        })
    }
}

/// The size of each entry of the list that `slot` holds for `inst`.
fn entry_sizes(
    target: &Target,
    inst: &Inst,
    info: &OperandInfo,
    slot: &OperandSlot,
) -> impl Iterator<Item = u8> + Clone + use<> {
    let (dwords, places) = (width_of(target, inst, info), slot.places);
    let a16 = inst.get(Modifier::A16).is_some_and(|on| on != 0);
    // A ray has an entry for each part, unless there is room for one for each register.
    let parts =
        inst.op.image().filter(|_| dwords > places).map_or(&[][..], |image| image.ray_parts(a16));
    let count = if parts.is_empty() { dwords.min(places) } else { parts.len() as u8 };
    (0..count).map(move |entry| match parts.get(usize::from(entry)) {
        Some(&size) => size,
        None if entry + 1 == count => dwords - entry,
        None => 1,
    })
}

/// One tuple as the list that `slot` needs.
pub(crate) fn split(
    target: &Target,
    inst: &Inst,
    info: &OperandInfo,
    slot: &OperandSlot,
    whole: Reg,
) -> Option<RegList> {
    let mut sizes = entry_sizes(target, inst, info, slot);
    let list =
        sizes.try_fold(RegList::EMPTY, |list, size| list.with(whole.part(list.dwords(), size)))?;
    (list.dwords() == whole.dwords).then_some(list)
}

/// Places every entry but the first, whose number it returns.
pub(crate) fn fill(
    target: &Target,
    inst: &Inst,
    info: &OperandInfo,
    slot: &OperandSlot,
    list: &RegList,
    filled: &mut Filled,
) -> Result<u32, Problem> {
    let sizes = entry_sizes(target, inst, info, slot);
    if list.dwords() != sizes.clone().sum() {
        return Err(Problem::WrongWidth(sizes.sum()));
    }
    if !list.iter().map(|reg| reg.dwords).eq(sizes) {
        return Err(Problem::Restricted(
            "the registers are not grouped as the processor lists them",
        ));
    }
    let (mut bytes, others) = ([0; RegList::CAPACITY], list.iter().skip(1));
    bytes.iter_mut().zip(others.clone()).for_each(|(byte, reg)| *byte = reg.index as u8);
    filled.fields[usize::from(slot.more)] = match (slot.placement, others.count().div_ceil(4) as u8)
    {
        (Placement::Listed, _) => u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
        (_, 0) => return Err(Problem::WrongKind),
        (_, words) => {
            filled.literal = Some(Literal::Addresses(bytes, words));
            words.into()
        }
    };
    Ok(list.numbers[0].into())
}

/// The list whose entries start at `numbers`; `None` if those are too few.
pub(crate) fn read(
    target: &Target,
    inst: &Inst,
    info: &OperandInfo,
    slot: &OperandSlot,
    mut numbers: impl Iterator<Item = u8>,
) -> Option<RegList> {
    entry_sizes(target, inst, info, slot)
        .try_fold(RegList::EMPTY, |list, size| list.with(Reg::vgpr(numbers.next()?.into(), size)))
}
