//! Prints what is not instructions: data, addresses and kernel descriptors.

use std::fmt::Write;

use gfxc_targets::DescriptorValue;

use super::{Cursor, Printer, put};
use crate::assembler::{BITS_PREFIX, directives_of};
use crate::object::{DESCRIPTOR_SUFFIX, Descriptor, KernelEntry, Relocation, RelocationKind};
use crate::text::push_hex_byte;

const BYTES_PER_LINE: usize = 32;

/// Appends `.long` and whole words if it can, and otherwise `.byte`, with no newline.
pub(super) fn write_words(bytes: &[u8], out: &mut String) {
    let is_words = bytes.len().is_multiple_of(4);
    out.push_str(if is_words { ".long " } else { ".byte " });
    for (index, item) in bytes.chunks(if is_words { 4 } else { 1 }).enumerate() {
        out.push_str(if index == 0 { "0x" } else { ", 0x" });
        item.iter().rev().for_each(|&byte| push_hex_byte(out, byte));
    }
}

fn write_bytes(mut bytes: &[u8], out: &mut String) {
    while !bytes.is_empty() {
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        let length = if zeros >= BYTES_PER_LINE {
            put!(out, "\t.zero {}", zeros & !3);
            zeros & !3
        } else {
            let length =
                if bytes.len() < 4 { bytes.len() } else { bytes.len().min(BYTES_PER_LINE) & !3 };
            out.push('\t');
            write_words(&bytes[..length], out);
            out.push('\n');
            length
        };
        bytes = &bytes[length..];
    }
}

/// The offset of each word in which `wanted` has more bits, with them. `None` if it has fewer.
fn missing_bits(made: &Descriptor, wanted: &Descriptor) -> Option<Vec<(u32, u64)>> {
    let words = (0..made.bytes.len() as u32).step_by(4);
    let pairs = words.map(|word| (word, made.bits(word, 0, 32), wanted.bits(word, 0, 32)));
    let differing = pairs.filter(|(_, made, wanted)| made != wanted);
    differing
        .map(|(word, made, wanted)| (made & !wanted == 0).then_some((word, wanted & !made)))
        .collect()
}

impl Printer<'_> {
    /// Prints up to the offset `end`, or past it if an address or a descriptor lies across it.
    pub(super) fn data(&self, cursor: &mut Cursor, end: u64, out: &mut String) {
        let section = &self.object.sections[cursor.section];
        while cursor.offset < end {
            let here = cursor.members.iter().take_while(|member| member.0 == cursor.offset);
            if let Some(&kernel) = { here }.find_map(|member| self.by_descriptor.get(&member.1))
                && self.descriptor(&self.kernels[kernel], cursor, out)
            {
                continue;
            }
            self.labels(cursor, cursor.offset, out);
            let stop =
                cursor.members.first().map_or(end, |member| member.0.min(end)).max(cursor.offset);
            let relocations = section.relocations_in(cursor.offset..stop);
            match relocations.iter().find(|found| found.kind != RelocationKind::Rel16) {
                Some(found) if found.offset == cursor.offset => {
                    out.push_str(if found.kind.bytes() == 8 { "\t.quad " } else { "\t.long " });
                    self.address(found, out);
                    let is_relative =
                        matches!(found.kind, RelocationKind::Rel32 | RelocationKind::Rel64);
                    out.push_str(if is_relative { "-.\n" } else { "\n" });
                    cursor.offset += found.kind.bytes() as u64;
                }
                _ if section.is_zeros() => {
                    put!(out, "\t.zero {}", stop - cursor.offset);
                    cursor.offset = stop;
                }
                next => {
                    let stop = next.map_or(stop, |found| found.offset);
                    write_bytes(&section.bytes[cursor.offset as usize..stop as usize], out);
                    cursor.offset = stop;
                }
            }
        }
    }

    /// The symbol and addend of a relocation, with a specifier if it is of 32 bits of an address.
    pub(super) fn address(&self, relocation: &Relocation, out: &mut String) {
        let specifier = match relocation.kind {
            RelocationKind::Abs32Lo => "@abs32@lo",
            RelocationKind::Abs32Hi => "@abs32@hi",
            RelocationKind::Rel32Lo => "@rel32@lo",
            RelocationKind::Rel32Hi => "@rel32@hi",
            RelocationKind::GotPcRel32Lo => "@gotpcrel32@lo",
            RelocationKind::GotPcRel32Hi => "@gotpcrel32@hi",
            RelocationKind::GotPcRel => "@gotpcrel",
            _ => "",
        };
        self.specified(relocation, specifier, out);
    }

    pub(super) fn specified(&self, relocation: &Relocation, specifier: &str, out: &mut String) {
        _ = write!(out, "{}{specifier}", self.names.operand(relocation.symbol));
        if relocation.addend != 0 {
            _ = write!(out, "{:+}", relocation.addend);
        }
    }

    /// Prints the block, and moves past the descriptor. If no block gives its bytes, this prints
    /// one as a comment, leaves them to be printed as data, and returns false.
    fn descriptor(&self, kernel: &KernelEntry, cursor: &mut Cursor, out: &mut String) -> bool {
        let (settings, mut again) = directives_of(&kernel.descriptor);
        let fields = self.object.target.facts().descriptor_fields.iter();
        for field in fields.filter(|field| field.value == DescriptorValue::CodeOffset) {
            again.iter_mut().for_each(|again| again.set(field, kernel.descriptor.field(field)));
        }
        let end = cursor.offset + kernel.descriptor.bytes.len() as u64;
        let here = cursor.members.partition_point(|member| member.0 <= cursor.offset);
        let (here, later) = cursor.members.split_at(here);
        let is_alone = later.first().is_none_or(|next| next.0 >= end)
            && self.object.sections[cursor.section].relocations_in(cursor.offset..end).len() <= 1;
        let own_name =
            self.names.symbol(kernel.descriptor_symbol).text.strip_suffix(DESCRIPTOR_SUFFIX);
        let code = self
            .symbols_at(kernel.section, kernel.offset)
            .find(|&index| Some(self.names.symbol(index).text) == own_name);
        let other_bits = again.and_then(|again| missing_bits(&again, &kernel.descriptor));
        let code = code.filter(|_| is_alone && other_bits.is_some());

        let margin = if code.is_some() { "\t" } else { ";\t" };
        out.push('\n');
        for &(_, other) in
            here.iter().filter(|it| code.is_some() && it.1 != kernel.descriptor_symbol)
        {
            self.attributes(other, out);
            put!(out, "{}:", self.names.symbol(other));
        }
        for (word, bits) in other_bits.iter().flatten().filter(|_| code.is_some()) {
            put!(out, "\t.set {BITS_PREFIX}{word}, {bits:#x}");
        }
        match code {
            Some(code) => put!(out, "\t.amdhsa_kernel {}", self.names.symbol(code)),
            None => put!(
                out,
                "; No block gives these bytes. The nearest is:\n;\t.amdhsa_kernel {}",
                kernel.name.escape_debug()
            ),
        }
        for (name, value) in settings {
            put!(out, "{margin}\t.amdhsa_{name} {value}");
        }
        put!(out, "{margin}.end_amdhsa_kernel");
        if code.is_some() {
            self.binding(kernel.descriptor_symbol, out);
            self.visibility(kernel.descriptor_symbol, out);
            (cursor.offset, cursor.members) = (end, later);
        }
        code.is_some()
    }

    pub(super) fn symbols_at(&self, section: usize, offset: u64) -> impl Iterator<Item = usize> {
        let members = &self.members[section];
        let from = members.partition_point(|member| member.0 < offset);
        members[from..].iter().take_while(move |member| member.0 == offset).map(|member| member.1)
    }
}
