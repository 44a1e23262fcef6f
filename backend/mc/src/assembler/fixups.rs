//! Fields whose values are not known when they are read. At the end each is filled in, or becomes
//! a relocation.

use rustc_hash::FxHashMap;

use super::diagnostic::{Flaw, Step};
use super::input::Line;
use super::linkage::Table;
use super::{Assembler, Diagnostic, MAX_SYMBOLS};
use crate::expression::{Expr, Fault, Meaning, Place, Specifier, Sum, SymbolId};
use crate::object::{Linkage, Relocation, RelocationKind};

/// A kept reference holds its line up to that point, so those far into a line are not kept.
const LAST_KEPT_COLUMN: usize = 1024;

/// What a field is, with its size in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Data(u8),
    /// A bare symbol here is relative to the field.
    Literal(u8),
    /// The signed distance in words from the next instruction.
    Branch,
}

pub(super) struct Fixup<'a> {
    pub field: Field,
    place: Place,
    pub value: Expr,
    pub line: Line<'a>,
    pub start: usize,
    /// How many instructions had been listed.
    listed: usize,
}

impl Field {
    fn bytes(self) -> u8 {
        match self {
            Field::Data(size) | Field::Literal(size) => size,
            Field::Branch => 2,
        }
    }
}

/// `value`, if it fits in `size` bytes as a signed or an unsigned number.
pub(super) fn fitting(value: i64, size: u8) -> Result<i64, String> {
    let bits = 8 * u32::from(size);
    let fits = bits >= 64 || (-1 << (bits - 1)..1 << bits).contains(&value);
    fits.then_some(value).ok_or_else(|| format!("{value} does not fit in {bits} bits"))
}

fn relocation_kind(specifier: Specifier) -> RelocationKind {
    match specifier {
        Specifier::Abs32Lo => RelocationKind::Abs32Lo,
        Specifier::Abs32Hi => RelocationKind::Abs32Hi,
        Specifier::Abs64 => RelocationKind::Abs64,
        Specifier::Rel32Lo => RelocationKind::Rel32Lo,
        Specifier::Rel32Hi => RelocationKind::Rel32Hi,
        Specifier::Rel64 => RelocationKind::Rel64,
        Specifier::GotPcRel32Lo => RelocationKind::GotPcRel32Lo,
        Specifier::GotPcRel32Hi => RelocationKind::GotPcRel32Hi,
        Specifier::GotPcRel => RelocationKind::GotPcRel,
    }
}

enum Resolution {
    Value(i64),
    Relocation(RelocationKind, SymbolId, i64),
}

impl<'a> Assembler<'a> {
    /// Notes a field that will be `ahead` bytes on from here.
    pub(super) fn defer(
        &mut self,
        field: Field,
        ahead: u64,
        value: Expr,
        line: &Line<'a>,
        start: usize,
    ) -> Step {
        self.sections.require_contents(start)?;
        if self.fixups.len() == MAX_SYMBOLS {
            return Err(Flaw::fatal(
                start,
                format!("there are more than {MAX_SYMBOLS} references to labels"),
            ));
        }
        let here = self.sections.here();
        let (place, listed) = (Place { offset: here.offset + ahead, ..here }, self.listing.len());
        self.fixups.push(Fixup { field, place, value, line: line.clone(), start, listed });
        Ok(())
    }

    /// The indices of the branches whose distance the processor mishandles.
    pub(super) fn faulty_branches(&self) -> Vec<usize> {
        let faulty = self.processor.target.facts().faulty_branch_offsets;
        if faulty.is_empty() || self.errors > 0 {
            return Vec::new();
        }
        let is_faulty = |fixup: &Fixup| {
            let distance = self
                .symbols
                .evaluate(fixup.value)
                .ok()
                .and_then(|sum| self.distance(&sum, fixup.place));
            fixup.field == Field::Branch
                && distance.is_some_and(|bytes| self.is_faulty_branch(bytes / 4 - 1))
        };
        (0..self.fixups.len()).filter(|&index| is_faulty(&self.fixups[index])).collect()
    }

    fn is_faulty_branch(&self, words: i64) -> bool {
        self.pads_branches
            && self
                .processor
                .target
                .facts()
                .faulty_branch_offsets
                .iter()
                .any(|&faulty| i64::from(faulty) == words)
    }

    /// How far an address is from `place`, if it is in the same section.
    fn distance(&self, sum: &Sum, place: Place) -> Option<i64> {
        let base = self
            .offset_in(sum.plus?, place)
            .filter(|_| sum.minus.is_none() && sum.specifier.is_none())?;
        Some(base.wrapping_add(sum.constant))
    }

    fn offset_in(&self, id: SymbolId, from: Place) -> Option<i64> {
        let Meaning::Label(place) = self.symbols.meaning(id) else { return None };
        (place.section == from.section).then_some(place.offset.wrapping_sub(from.offset) as i64)
    }

    /// Gives the first reference to each symbol that a relocation names.
    pub(super) fn apply_fixups(&mut self, table: &mut Table) -> FxHashMap<usize, Diagnostic> {
        let mut references = FxHashMap::default();
        for fixup in std::mem::take(&mut self.fixups) {
            match self.apply(&fixup, table) {
                Ok(Some(symbol)) if fixup.start < LAST_KEPT_COLUMN => {
                    references
                        .entry(symbol)
                        .or_insert_with(|| self.locate(&fixup.line, fixup.start));
                }
                Ok(_) => {}
                Err(message) => {
                    self.report(&fixup.line, Flaw::new(fixup.start, message));
                    let listed = self.listing[..fixup.listed].last_mut();
                    if let Some(listed) = listed.filter(|_| !matches!(fixup.field, Field::Data(_)))
                    {
                        listed.size = 0;
                    }
                }
            }
        }
        references
    }

    /// Gives the symbol of the relocation, if it makes one.
    fn apply(&mut self, fixup: &Fixup, table: &mut Table) -> Result<Option<usize>, String> {
        let Place { section, offset } = fixup.place;
        match self.resolve(fixup)? {
            Resolution::Value(value) => {
                let (bytes, size) = (
                    fitting(value, fixup.field.bytes())?.to_le_bytes(),
                    fixup.field.bytes().into(),
                );
                self.sections.all[section as usize].bytes[offset as usize..][..size]
                    .copy_from_slice(&bytes[..size]);
                Ok(None)
            }
            Resolution::Relocation(kind, id, addend) => {
                use RelocationKind::*;
                if kind.bytes() > fixup.field.bytes().into() {
                    return Err(format!("this address needs a field of {} bytes", kind.bytes()));
                }
                let anchor =
                    self.anchor(table, id, matches!(kind, GotPcRel | GotPcRel32Lo | GotPcRel32Hi));
                let (symbol, base) = anchor.map_err(|fault| self.explain(fault))?;
                let relocation =
                    Relocation { offset, kind, symbol, addend: addend.wrapping_add_unsigned(base) };
                let section = &mut self.sections.all[section as usize];
                section.relocations.push(relocation);
                if kind == Rel16 {
                    // Until it is linked, it leads to itself.
                    section.bytes[offset as usize..][..2].fill(0xff);
                }
                Ok(Some(symbol))
            }
        }
    }

    fn explain(&self, fault: Fault) -> String {
        fault.describe(&self.symbols)
    }

    fn resolve(&self, fixup: &Fixup) -> Result<Resolution, String> {
        let sum = self.symbols.evaluate(fixup.value).map_err(|fault| self.explain(fault))?;
        if let Some(value) = sum.as_number() {
            return Ok(Resolution::Value(value));
        }
        let unfit = || self.explain(self.symbols.blame([sum.minus], Fault::NotRelocatable));
        let symbol = sum.plus.ok_or_else(unfit)?;
        let linkage = self.attributes.get(&symbol).and_then(|attributes| attributes.linkage);
        let is_local = linkage.is_none_or(|linkage| linkage == Linkage::Local);
        let (relative, absolute) = match fixup.field.bytes() {
            8 => (RelocationKind::Rel64, RelocationKind::Abs64),
            _ => (RelocationKind::Rel32, RelocationKind::Abs32),
        };
        let relocation = |kind| Ok(Resolution::Relocation(kind, symbol, sum.constant));
        match (fixup.field, self.distance(&sum, fixup.place), sum.minus, sum.specifier) {
            (Field::Branch, Some(bytes), ..) if is_local || !self.options.for_linker => {
                self.branch(bytes).map(Resolution::Value)
            }
            (Field::Branch, _, None, None)
                if is_local && self.symbols.meaning(symbol) == Meaning::Undefined =>
            {
                Err(self.explain(Fault::Undefined(symbol)))
            }
            (Field::Branch, _, None, None) => relocation(RelocationKind::Rel16),
            (Field::Branch, ..) => Err("a branch needs a label".into()),
            (_, _, None, Some(specifier)) => relocation(relocation_kind(specifier)),
            (_, _, Some(minus), None) => {
                let before = self.offset_in(minus, fixup.place).ok_or_else(unfit)?;
                Ok(Resolution::Relocation(relative, symbol, sum.constant.wrapping_sub(before)))
            }
            (Field::Literal(_), Some(bytes), ..) if is_local => Ok(Resolution::Value(bytes)),
            (Field::Literal(_), _, None, _) => relocation(relative),
            (Field::Data(_), _, None, _) => relocation(absolute),
            (_, _, Some(_), Some(_)) => Err(unfit()),
        }
    }

    /// The field of a branch to `bytes` from itself.
    fn branch(&self, bytes: i64) -> Result<i64, String> {
        match bytes / 4 - 1 {
            _ if bytes % 4 != 0 => Err("the label is not at a multiple of 4 bytes".into()),
            words if i16::try_from(words).is_err() => {
                Err(format!("the label is {bytes} bytes away, and a branch reaches 128 KiB"))
            }
            words if self.is_faulty_branch(words) && self.errors == 0 => {
                Err("the processor mishandles a branch of this length; put `s_nop 0` after it"
                    .into())
            }
            words => Ok(words),
        }
    }
}
