//! Prints the instructions of a section.
//!
//! A branch can lead backwards, so the lines of each function are held until its labels are known.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt::Write;

use gfxc_targets::Target;
use gfxc_targets::isa::{Layout, Role};

use super::names::Label;
use super::output::Output;
use super::shapes::{Key, ShapeId, Shapes};
use super::{Cursor, Printer, define};
use crate::Checked;
use crate::decode::decode_checked;
use crate::object::{KernelEntry, Linkage, Object, Relocation, RelocationKind, branch_target};
use crate::{
    Names, Numbered, Operand, Packet, SymbolPart, SymbolRef, encode_packet, pair, parse,
    print_packet,
};

const WORD: usize = 4;

/// Spells the one label or symbol of an instruction.
struct Spelt<F>(F);

impl<F: Fn(&mut String)> Names for Spelt<F> {
    fn label(&self, _: u32, out: &mut String) {
        self.0(out);
    }

    fn symbol(&self, _: u32, out: &mut String) {
        self.0(out);
    }
}

/// The lines that are held back.
struct Held {
    shapes: Shapes,
    lines: Vec<ShapeId>,
    /// The offset of the first in its section.
    start: u64,
    /// The line that is being printed.
    text: String,
    /// The places that need a label.
    wanted: BinaryHeap<Reverse<u64>>,
}

impl Held {
    /// Holds the text so far, if there is any, as what stands for `size` bytes.
    fn end_text(&mut self, size: u64) {
        if !self.text.is_empty() {
            self.lines.push(self.shapes.add(&self.text, size));
            self.text.clear();
        }
    }
}

/// Whether the code is encoded as LLVM 24 does it. The first instruction that could differ tells.
pub(super) fn fills_idle_sources(object: &Object, kernels: &[KernelEntry]) -> bool {
    if object.target.facts().idle_source_prefixes.is_empty() {
        return false;
    }
    let sections = object.sections.iter().enumerate().filter(|(_, section)| section.is_code());
    for (index, section) in sections {
        for (range, target) in object.stretches(index, kernels) {
            let mut rest = &section.bytes[range];
            while !rest.is_empty() {
                let compare = |found: &Checked, size| {
                    let is_as = |fills| found.fit.size_at_start(&target, fills, rest).is_some();
                    (is_as(false), is_as(true), size)
                };
                match decode_checked(&target, rest, compare).unwrap_or((
                    false,
                    false,
                    rest.len().min(WORD),
                )) {
                    (is_blank, is_filled, _) if is_blank != is_filled => return is_filled,
                    (.., size) => rest = &rest[size..],
                }
            }
        }
    }
    false
}

/// An instruction in a section.
struct Found<'f> {
    target: &'f Target,
    checked: &'f Checked,
    section: usize,
    offset: u64,
    bytes: &'f [u8],
}

impl Printer<'_> {
    pub(super) fn code(&self, cursor: &mut Cursor, out: &mut Output) {
        let section = &self.object.sections[cursor.section];
        let (lines, text, wanted) = Default::default();
        let mut held =
            Held { shapes: Shapes::new(self.object.target), lines, start: 0, text, wanted };
        for (range, target) in self.object.stretches(cursor.section, &self.kernels) {
            held.shapes.prepare(target);
            let mut stop = 0;
            while cursor.offset < range.end as u64 {
                let rest = &section.bytes[cursor.offset as usize..range.end];
                let found = held.shapes.find(rest);
                if let Ok(shape) = found
                    && cursor.offset + held.shapes.size(shape) <= stop
                {
                    cursor.offset += held.shapes.size(shape);
                    held.lines.push(shape);
                    continue;
                }
                self.next(&target, cursor, rest, found.err().flatten(), &mut held);
                // Up to the next symbol or relocation, an instruction's bytes alone give its text.
                let relocation = section.relocations_in(cursor.offset..u64::MAX).first();
                let symbol = cursor.members.first().map_or(u64::MAX, |member| member.0);
                stop = relocation.map_or(symbol, |relocation| symbol.min(relocation.offset));
            }
            self.release(&mut held, cursor, out);
        }
    }

    /// Holds the instruction at the cursor, which `rest` starts with, or else its words as data.
    fn next(
        &self,
        target: &Target,
        cursor: &mut Cursor,
        rest: &[u8],
        key: Option<Key>,
        held: &mut Held,
    ) {
        let (section, offset) = (&self.object.sections[cursor.section], cursor.offset);
        let outcome = decode_checked(target, rest, |checked, size| {
            let (end, bytes) = (offset + size as u64, &rest[..size]);
            self.labels(cursor, end - 1, &mut held.text);
            held.end_text(0);
            held.text.push('\t');
            let found = Found { target, checked, section: cursor.section, offset, bytes };
            let relocations = section.relocations_in(offset..end);
            let printed = match relocations {
                [] => self.instruction(&found, held),
                [relocation] => self.relocated(&found, relocation, &mut held.text),
                _ => None,
            };
            if printed.is_some() {
                held.text.push('\n');
                cursor.offset = end;
                let names_place = checked.packet.first.operand(Role::Target).is_some();
                match key.filter(|_| relocations.is_empty() && !names_place) {
                    Some(key) => {
                        held.lines.push(held.shapes.learn(key, checked, bytes, &held.text))
                    }
                    None => held.end_text(size as u64),
                }
            }
            held.text.clear();
            end
        });
        let end = outcome.unwrap_or(offset + rest.len().min(WORD) as u64);
        if cursor.offset < end {
            self.data(cursor, end, &mut held.text);
            held.end_text(cursor.offset - offset);
        }
    }

    /// Writes out what is held, with the labels up to the cursor.
    fn release(&self, held: &mut Held, cursor: &Cursor, out: &mut Output) {
        let section = &self.object.sections[cursor.section];
        let Held { shapes, lines, start, wanted, text } = held;
        let mut define_before = |end: u64, here: u64, out: &mut Output| {
            while let Some(&Reverse(offset)) = wanted.peek().filter(|next| next.0 < end) {
                wanted.pop();
                if wanted.peek() != Some(&Reverse(offset)) {
                    let (label, ahead) =
                        (self.label(cursor.section, offset), offset.wrapping_sub(here));
                    define(label, ahead as i64, text);
                    out.push_lines(text.as_bytes());
                    text.clear();
                }
            }
        };
        for shape in lines.drain(..) {
            let end = *start + shapes.size(shape);
            define_before(end, *start, out);
            shapes.write(shape, section.bytes.get(*start as usize..).unwrap_or(&[]), out);
            *start = end;
        }
        if cursor.offset >= section.size {
            define_before(u64::MAX, cursor.offset, out);
        }
    }

    fn label(&self, section: usize, offset: u64) -> Label {
        Label { section, address: self.object.sections[section].address.unwrap_or(0) + offset }
    }

    /// `None` if no text gives these bytes.
    #[inline]
    fn instruction(&self, found: &Found, held: &mut Held) -> Option<()> {
        let &Found { target, checked: Checked { packet, fit }, section, offset, bytes } = found;
        fit.size_at_start(target, self.fills_idle_sources, bytes)
            .filter(|&size| size == bytes.len())?;
        let end = offset + bytes.len() as u64;
        // The assembler would pad a branch to a label at a distance that the processor mishandles.
        let is_faulty = |to: u64| {
            let words = to.wrapping_sub(end) as i64 / WORD as i64;
            target.facts().faulty_branch_offsets.iter().any(|&faulty| i64::from(faulty) == words)
        };
        let is_reachable =
            |to: &u64| (held.start..=self.object.sections[section].size).contains(to);
        let Some(to) = branch_target(packet, end).filter(|to| is_reachable(to) && !is_faulty(*to))
        else {
            fit.print(target, packet, &Numbered, &mut held.text);
            // A pair's text does not say which of its forms is meant.
            let is_first_half =
                |layout: &&Layout| pair::FORMS.iter().any(|it| it[0] == layout.form);
            let is_doubtful = packet.second.is_some()
                && fit.first.opcode.layouts().filter(is_first_half).count() > 1;
            let is_read_back =
                || parse(target, &held.text).is_ok_and(|it| it.first.form == packet.first.form);
            return (!is_doubtful || is_read_back()).then_some(());
        };
        let symbol = self.symbols_at(section, to).next();
        let symbol = symbol.filter(|&index| self.object.symbols[index].linkage == Linkage::Local);
        held.wanted.extend(symbol.is_none().then_some(Reverse(to)));
        let name = Spelt(|out: &mut String| {
            _ = match symbol {
                Some(index) => write!(out, "{}", self.names.operand(index)),
                None => write!(out, "{}", self.label(section, to)),
            }
        });
        print_packet(target, &with_label(packet)?, &name, &mut held.text).ok()
    }

    /// An instruction whose literal or branch distance a relocation fills.
    fn relocated(&self, found: &Found, relocation: &Relocation, out: &mut String) -> Option<()> {
        let (target, packet, bytes) = (found.target, &found.checked.packet, found.bytes);
        let at = (relocation.offset - found.offset) as usize;
        let address = Spelt(|out: &mut String| match relocation.kind {
            RelocationKind::Abs64 => self.specified(relocation, "@abs64", out),
            RelocationKind::Rel64 => self.specified(relocation, "@rel64", out),
            _ => self.address(relocation, out),
        });
        let part = match relocation.kind {
            RelocationKind::Rel16 if at == 0 => {
                return print_packet(target, &with_label(packet)?, &address, out).ok();
            }
            RelocationKind::Rel16 | RelocationKind::Abs32 => return None,
            _ if bytes.len() - at == 8 => SymbolPart::Whole64,
            _ => SymbolPart::Whole32,
        };
        let mut candidates = (0..packet.first.operands().len()).map(|position| {
            let mut candidate = *packet;
            candidate.first.operands_mut()[position] =
                SymbolRef { symbol: 0, addend: 0, part }.into();
            candidate
        });
        let found = candidates.find(|candidate| {
            encode_packet(target, candidate).is_ok_and(|encoded| {
                encoded.bytes() == bytes
                    && encoded.fixup.is_some_and(|fixup| usize::from(fixup.offset) == at)
            })
        })?;
        (relocation.kind.bytes() <= part.bytes().into()).then_some(())?;
        print_packet(target, &found, &address, out).ok()
    }
}

fn with_label(packet: &Packet) -> Option<Packet> {
    let mut labelled = *packet;
    let position = packet.first.op.info().position(Role::Target)?;
    labelled.first.operands_mut()[position] = Operand::label(0);
    Some(labelled)
}
