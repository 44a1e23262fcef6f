//! Gives each instruction of a function its address, and makes every branch reach its label.
//!
//! Instructions are encoded once. Two things can then add lines: islands for branches that are
//! out of range, and a no-op after a branch whose offset the processor mishandles.

use std::collections::hash_map::Entry;

use gfxc_targets::isa::Op;
use gfxc_targets::{RegisterUse, Target};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{add_registers, islands};
use crate::encode::{encode, encode_pair};
use crate::text::print_and_encode;
use crate::{Code, Inst, Operand, Packet, Reg, SymbolPart, SymbolRef, Value};

/// What is wrong with a function, as the end of a sentence that starts with its name.
pub(super) type Problem = String;

#[derive(Clone, Copy, Debug)]
pub(super) enum Item {
    /// The first labels are the blocks of the code; islands add more.
    Label(u32),
    /// An instruction, or the first of two that are issued together.
    Inst(Op),
    /// Fills the space up to a multiple of this many bytes.
    Padding(u32),
}

/// Where a line's text is to be had.
#[derive(Clone, Copy, Debug)]
enum Text {
    None,
    /// A start and a length in [`Layout::text`].
    Printed(u32, u16),
    /// The same in [`Layout::unprinted`].
    Unprinted(u32, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reference {
    None,
    Label(u32),
    /// After layout, a pc-relative addend is relative to the literal, as in a relocation.
    Symbol(SymbolRef),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub item: Item,
    pub reference: Reference,
    /// From the start of the function.
    pub address: u32,
    /// Where its bytes are in [`Layout::encoded`].
    start: u32,
    size: u8,
    /// Where in those bytes the reference goes.
    field: u8,
    text: Text,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub lines: Vec<Line>,
    /// The address of each label.
    pub labels: Vec<u32>,
    /// Those of the code that it was made from.
    pub registers: RegisterUse,
    encoded: Vec<u8>,
    /// If assembly is wanted, instructions are printed while they are encoded, to check each once.
    text: Option<String>,
    /// The instructions whose text waits for the names of labels and symbols.
    unprinted: Vec<Inst>,
}

/// With more than these, finding an earlier line waits longer for memory than encoding takes.
const REMEMBERED_LINES: usize = 7000;

/// Keeps every address, and every pc-relative addend, well within 32 bits.
const MAX_FUNCTION_BYTES: usize = 1 << 29;

impl Line {
    pub fn label(label: u32) -> Line {
        let (item, reference) = (Item::Label(label), Reference::None);
        Line { item, reference, address: 0, start: 0, size: 0, field: 0, text: Text::None }
    }

    pub fn end(&self) -> u32 {
        self.address + u32::from(self.size)
    }

    pub fn op(&self) -> Option<Op> {
        if let Item::Inst(op) = self.item { Some(op) } else { None }
    }
}

impl Layout {
    pub fn new(target: &Target, code: &Code, keeps_text: bool) -> Result<Layout, Problem> {
        let count = code.blocks.iter().map(|block| block.insts.len() + 1).sum();
        let mut layout = Layout {
            lines: Vec::with_capacity(count),
            labels: vec![0; code.blocks.len()],
            registers: RegisterUse::default(),
            encoded: Vec::with_capacity(count * 8),
            text: keeps_text.then(|| String::with_capacity(count * 32)),
            unprinted: Vec::new(),
        };
        // Nearly half of the lines repeat an earlier one. By instruction or pair: that line.
        let room = REMEMBERED_LINES.min(count * 2 / 3);
        let mut known = FxHashMap::with_capacity_and_hasher(room, FxBuildHasher);
        for (label, block) in code.blocks.iter().enumerate() {
            layout.lines.push(Line::label(label as u32));
            for issue in block.insts.chunk_by(|_, next| next.is_second_half()) {
                if known.len() == REMEMBERED_LINES {
                    known.clear();
                }
                let line = match known.entry(issue) {
                    Entry::Occupied(earlier) => layout.lines[*earlier.get()],
                    Entry::Vacant(place) => {
                        place.insert(layout.lines.len());
                        issue.iter().for_each(|inst| add_registers(&mut layout.registers, inst));
                        layout.encode(target, issue)?
                    }
                };
                layout.lines.push(line);
            }
        }
        if layout.lines.iter().map(|line| usize::from(line.size)).sum::<usize>()
            > MAX_FUNCTION_BYTES
        {
            return Err(format!("has more than {} MiB of code", MAX_FUNCTION_BYTES >> 20));
        }
        layout.assign_addresses();
        if !layout.branches_reach() {
            let jump = layout.encode(target, &[Inst::new(Op::SBranch, &[Operand::label(0)])])?;
            // Before the jump over an island, where a new branch could make a hazard.
            let wait = [Inst::new(Op::SWaitcntVscnt, &[Reg::null(1).into(), Operand::constant(0)])];
            let waits = target.facts().added_branches_wait;
            let wait = waits.then(|| layout.encode(target, &wait)).transpose()?;
            islands::insert(&mut layout, jump, wait);
            layout.assign_addresses();
        }
        layout.avoid_faulty_offsets(target)?;
        if !layout.branches_reach() {
            return Err("has a branch over more than 128 KiB of code, with no safe place between \
                        to break the jump"
                .into());
        }
        layout.anchor_relative_symbols()?;
        Ok(layout)
    }

    /// Puts the code behind what loads its arguments where firmware does not preload them.
    pub fn after_fallback(mut self, target: &Target, insts: &[Inst]) -> Result<Self, Problem> {
        if insts.is_empty() {
            return Ok(self);
        }
        let (facts, start) = (target.facts(), self.encoded.len());
        let lines = insts.chunks(1).map(|issue| self.encode(target, issue));
        let mut lines = lines.collect::<Result<Vec<_>, _>>()?;
        let (item, end) = (Item::Padding(facts.preload_entry_offset), self.encoded.len());
        let size = (facts.preload_entry_offset as usize).checked_sub(end - start);
        let size = size
            .and_then(|size| u8::try_from(size).ok())
            .ok_or("cannot fit the loads of its preloaded arguments")?;
        self.encoded.extend(facts.gap_padding_word.to_le_bytes().repeat(usize::from(size) / 4));
        lines.push(Line { item, start: end as u32, size, ..Line::label(0) });
        self.lines.splice(..0, lines);
        self.assign_addresses();
        Ok(self)
    }

    pub fn size(&self) -> u32 {
        self.lines.last().map_or(0, Line::end)
    }

    pub fn keeps_text(&self) -> bool {
        self.text.is_some()
    }

    /// The whole text of a line, if it names no label or symbol.
    pub fn text_of(&self, line: &Line) -> Option<&str> {
        let Text::Printed(start, length) = line.text else { return None };
        self.text.as_ref()?[start as usize..].get(..length.into())
    }

    /// The instructions of any other line, with its reference as layout left it.
    pub fn packet_of(&self, line: &Line) -> Option<Packet> {
        let Text::Unprinted(start, count) = line.text else { return None };
        let insts = &self.unprinted[start as usize..][..count.into()];
        let mut first = insts[0];
        for operand in first.operands_mut() {
            match (&mut operand.value, line.reference) {
                (Value::Label(old), Reference::Label(new)) => *old = new,
                (Value::Symbol(old), Reference::Symbol(new)) => *old = new,
                _ => {}
            }
        }
        Some(Packet { first, second: insts.get(1).copied() })
    }

    /// Appends the code to `text`, and reports the offset in `text` of each literal that names a
    /// symbol. Those are left as zeros.
    pub fn write(&self, text: &mut Vec<u8>, mut relocate: impl FnMut(usize, SymbolRef)) {
        for line in &self.lines {
            let field = text.len() + usize::from(line.field);
            text.extend_from_slice(&self.encoded[line.start as usize..][..line.size.into()]);
            if let Some(words) = self.branch_offset(line) {
                text[field..field + 2].copy_from_slice(&(words as i16).to_le_bytes());
            } else if let Reference::Symbol(symbol) = line.reference {
                relocate(field, symbol);
            }
        }
    }

    /// `issue` is an instruction or a pair.
    fn encode(&mut self, target: &Target, issue: &[Inst]) -> Result<Line, Problem> {
        let (inst, second) = (&issue[0], issue.get(1));
        let is_printable = inst.marker().is_none() && inst.target().is_none();
        let mut text = Text::None;
        let encoded = match (&mut self.text, second) {
            (Some(all), _) if is_printable && all.len() < u32::MAX as usize => {
                let start = all.len();
                all.push('\t');
                let encoded = print_and_encode(target, (inst, second), all);
                all.push('\n');
                text = Text::Printed(start as u32, (all.len() - start) as u16);
                encoded
            }
            (_, Some(second)) => encode_pair(target, inst, second),
            _ => encode(target, inst),
        };
        let encoded = encoded
            .map_err(|error| format!("holds `{inst:?}`, which cannot be encoded: {error}"))?;
        let (field, reference) = match encoded.fixup.map(|fixup| (fixup.offset, fixup.value)) {
            Some((field, Value::Label(label))) => (field, Reference::Label(label)),
            Some((field, Value::Symbol(symbol))) => (field, Reference::Symbol(symbol)),
            _ => (0, Reference::None),
        };
        if self.keeps_text() && (reference != Reference::None || matches!(text, Text::None)) {
            text = Text::Unprinted(self.unprinted.len() as u32, issue.len() as u8);
            self.unprinted.extend_from_slice(issue);
        }
        let (start, bytes) = (self.encoded.len(), encoded.bytes());
        self.encoded.extend_from_slice(bytes);
        let (start, size) = (start as u32, bytes.len() as u8);
        Ok(Line { item: Item::Inst(inst.op), reference, address: 0, start, size, field, text })
    }

    fn assign_addresses(&mut self) {
        let mut address = 0;
        for line in &mut self.lines {
            line.address = address;
            address = line.end();
            if let Item::Label(label) = line.item {
                self.labels[label as usize] = address;
            }
        }
    }

    /// In words from the next instruction.
    fn branch_offset(&self, line: &Line) -> Option<i64> {
        let Reference::Label(label) = line.reference else { return None };
        Some((i64::from(self.labels[label as usize]) - i64::from(line.end())) / 4)
    }

    fn branches_reach(&self) -> bool {
        let mut offsets = self.lines.iter().filter_map(|line| self.branch_offset(line));
        offsets.all(|words| i16::try_from(words).is_ok())
    }

    /// Faulty offsets are forward ones, so a no-op moves only the targets of earlier branches. One
    /// backward pass that measures from the function's end therefore settles them all.
    fn avoid_faulty_offsets(&mut self, target: &Target) -> Result<(), Problem> {
        let faulty = target.facts().faulty_branch_offsets;
        let is_faulty = |words: i64| faulty.iter().any(|&offset| i64::from(offset) == words);
        if faulty.is_empty()
            || !self.lines.iter().any(|line| self.branch_offset(line).is_some_and(is_faulty))
        {
            return Ok(());
        }
        let nop = self.encode(target, &[Inst::new(Op::SNop, &[Operand::constant(0)])])?;
        let mut label_to_end = vec![None; self.labels.len()];
        let (mut reversed, mut to_end) = (Vec::with_capacity(self.lines.len()), 0);
        for &line in self.lines.iter().rev() {
            if let Item::Label(label) = line.item {
                label_to_end[label as usize] = Some(to_end);
            } else if let Reference::Label(label) = line.reference
                && let Some(label_to_end) = label_to_end[label as usize]
            {
                while is_faulty((to_end - label_to_end) / 4) {
                    reversed.push(nop);
                    to_end += i64::from(nop.size);
                }
            }
            reversed.push(line);
            to_end += i64::from(line.size);
        }
        reversed.reverse();
        self.lines = reversed;
        self.assign_addresses();
        Ok(())
    }

    fn anchor_relative_symbols(&mut self) -> Result<(), Problem> {
        let mut pc = None;
        for line in &mut self.lines {
            if line.op() == Some(Op::SGetpcB64) {
                pc = Some(line.end());
            } else if let Reference::Symbol(symbol) = &mut line.reference
                && !matches!(symbol.part, SymbolPart::Abs32Lo | SymbolPart::Abs32Hi)
            {
                let pc = pc.ok_or("has a pc-relative reference with no `s_getpc_b64` before it")?;
                let distance = line.address + u32::from(line.field) - pc;
                symbol.addend = symbol
                    .addend
                    .checked_add_unsigned(distance)
                    .ok_or("refers to a symbol at an offset that needs over 32 bits")?;
            }
        }
        Ok(())
    }
}
