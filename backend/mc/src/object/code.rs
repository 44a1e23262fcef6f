//! Finds the kernels of an object, and decodes its code.

use std::ops::Range;

use gfxc_targets::isa::{Flow, Role};
use gfxc_targets::{DescriptorValue, Target};
use object::elf;

use super::{DESCRIPTOR_SUFFIX, Descriptor, Object, Relocation, RelocationKind, Section};
use crate::{Operand, Packet, decode};

const WORD: usize = 4;

#[derive(Clone, Debug)]
pub struct KernelEntry {
    pub name: String,
    /// The section and offset of its first instruction.
    pub section: usize,
    pub offset: u64,
    /// The index of its descriptor's symbol.
    pub descriptor_symbol: usize,
    pub descriptor: Descriptor,
}

/// An instruction, or a word that is none.
#[derive(Clone, Copy, Debug)]
pub struct Decoded {
    pub offset: u64,
    pub size: u8,
    /// A branch holds its distance as a constant. A literal that a relocation fills is as stored.
    pub packet: Option<Packet>,
    /// In the modes of the kernel that it is in, or else of the nearest one.
    pub target: Target,
}

impl Decoded {
    /// What is at the start of `bytes`, which are not empty and lie at `offset` in their section.
    #[inline]
    pub fn new(target: &Target, bytes: &[u8], offset: u64) -> Decoded {
        let (packet, size) = match decode(target, bytes) {
            Ok((packet, size)) => (Some(packet), size),
            Err(_) => (None, bytes.len().min(WORD)),
        };
        Decoded { offset, size: size as u8, packet, target: *target }
    }

    /// The offset in the same section that it may branch to, unless that is before the start.
    pub fn branch_target(&self) -> Option<u64> {
        branch_target(self.packet.as_ref()?, self.offset + u64::from(self.size))
    }
}

/// Where a decoded instruction that ends at the offset `end` may branch to.
#[inline]
pub(crate) fn branch_target(packet: &Packet, end: u64) -> Option<u64> {
    let branch = Some(&packet.first).filter(|inst| inst.op.info().flow != Flow::Next)?;
    let words = branch.operand(Role::Target)?.as_constant()? as i16;
    end.checked_add_signed(i64::from(words) * WORD as i64)
}

impl Section {
    /// The relocations that start in this range. They must be in order, as they are once read.
    #[inline]
    pub fn relocations_in(&self, range: Range<u64>) -> &[Relocation] {
        let before = |end: u64| self.relocations.partition_point(|found| found.offset < end);
        &self.relocations[before(range.start)..before(range.end.max(range.start))]
    }
}

impl Object {
    /// Every kernel whose descriptor leads to code, in the order of that code.
    pub fn kernels(&self) -> Vec<KernelEntry> {
        let mut kernels: Vec<_> =
            (0..self.symbols.len()).filter_map(|index| self.kernel(index)).collect();
        kernels.sort_by_key(|kernel| (kernel.section, kernel.offset));
        kernels
    }

    fn kernel(&self, descriptor_symbol: usize) -> Option<KernelEntry> {
        let symbol = &self.symbols[descriptor_symbol];
        let name = symbol
            .name
            .strip_suffix(DESCRIPTOR_SUFFIX)
            .filter(|_| symbol.kind == elf::STT_OBJECT)?;
        let home = &self.sections[symbol.section()?];
        let descriptor = Descriptor::read(self.target, home.bytes.get(symbol.offset as usize..)?)?;
        let mut fields = self.target.facts().descriptor_fields.iter();
        let field = fields.find(|field| field.value == DescriptorValue::CodeOffset)?;
        let at = symbol.offset + u64::from(field.word);
        let (section, offset) = match home.relocations_in(at..at + 1) {
            [found] if found.kind == RelocationKind::Rel64 => {
                let code = &self.symbols[found.symbol];
                let offset = code.offset.wrapping_add_signed(found.addend);
                (code.section()?, offset.wrapping_sub(field.word.into()))
            }
            _ if self.linked => {
                self.locate((home.address? + symbol.offset).wrapping_add(descriptor.field(field)))?
            }
            _ => (symbol.section()?, symbol.offset.wrapping_add(descriptor.field(field))),
        };
        let name = name.to_owned();
        (offset <= self.sections[section].size && self.sections[section].is_code())
            .then_some(KernelEntry { name, section, offset, descriptor_symbol, descriptor })
    }

    /// Decodes a whole section. Decoding starts afresh at each function and kernel.
    pub fn instructions(&self, section: usize) -> impl Iterator<Item = Decoded> + '_ {
        self.stretches(section, &self.kernels()).into_iter().flat_map(move |(mut rest, target)| {
            std::iter::from_fn(move || {
                let bytes = Some(&self.sections[section].bytes[rest.clone()])
                    .filter(|bytes| !bytes.is_empty())?;
                let mut decoded = Decoded::new(&target, bytes, rest.start as u64);
                rest.start += usize::from(decoded.size);
                self.link_branch(section, &mut decoded);
                Some(decoded)
            })
        })
    }

    /// Cuts a section at each function and at each of [`Self::kernels`]. A piece has the modes of
    /// the last kernel to start, or else of the first.
    pub(crate) fn stretches(
        &self,
        section: usize,
        kernels: &[KernelEntry],
    ) -> Vec<(Range<usize>, Target)> {
        let functions =
            self.symbols.iter().filter(|it| it.is_function() && it.section() == Some(section));
        let mut starts: Vec<_> = functions.map(|function| (function.offset, None)).collect();
        let here = kernels.iter().filter(|kernel| kernel.section == section);
        let first = here.clone().next().or(kernels.first());
        let mut target = first.map_or(self.target, |kernel| kernel.descriptor.target());
        starts.extend(here.map(|kernel| (kernel.offset, Some(kernel.descriptor.target()))));
        starts.sort_by_key(|start| start.0);

        let size = self.sections[section].bytes.len() as u64;
        let (mut stretches, mut start) = (Vec::new(), 0);
        for (next, own) in starts.into_iter().chain([(size, None)]) {
            let end = next.min(size) as usize;
            stretches.extend((end > start).then_some((start..end, target)));
            (start, target) = (end, own.unwrap_or(target));
        }
        stretches
    }

    /// Gives a branch its true distance, if a relocation leads it elsewhere in the same section.
    fn link_branch(&self, section: usize, decoded: &mut Decoded) -> Option<()> {
        let branch = &mut decoded.packet.as_mut()?.first;
        let position = branch.op.info().position(Role::Target)?;
        let found =
            self.sections[section].relocations_in(decoded.offset..decoded.offset + 1).first()?;
        let symbol =
            Some(&self.symbols[found.symbol]).filter(|symbol| symbol.section() == Some(section))?;
        let bytes =
            symbol.offset.wrapping_add_signed(found.addend).wrapping_sub(decoded.offset) as i64;
        let words = i16::try_from(bytes / WORD as i64 - 1).ok()?;
        branch.operands_mut()[position] = Operand::constant((words as u16).into());
        Some(())
    }
}
