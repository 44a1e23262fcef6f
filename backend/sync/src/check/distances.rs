//! Keeps right the distances that assembly spells out, when instructions are added.
//!
//! The assembler works out a distance between labels afresh. One that is written as a number would
//! go wrong, and so would the addend that makes `symbol@rel32` relative to an `s_getpc_b64`.

use std::ops::Range;

use gfxc_mc::assembler::Listed;
use gfxc_mc::object::{Decoded, Object};
use gfxc_mc::{Inst, Reg};
use gfxc_targets::isa::{Op, Role};

use super::fix::Edit;
use super::plan::Plan;
use super::source::{Listing, Source};
use super::{Action, Error};

/// The additions that complete an address come within this many instructions of its `s_getpc_b64`.
const REACH: usize = 32;
/// Where the literal is in a scalar instruction.
const LITERAL_OFFSET: u64 = 4;

pub(super) struct Distances<'a> {
    pub object: &'a Object,
    pub source: &'a Source<'a>,
    pub plan: &'a Plan,
}

/// The number after a pc-relative specifier.
struct Addend {
    /// It may be empty, if there is no number.
    text: Range<usize>,
    value: i64,
    /// From the result of `s_getpc_b64` to the literal, and what is to be added to that.
    distance: i64,
    growth: i64,
}

impl Distances<'_> {
    /// The changes to addends. It is an error if a distance that is a number would go wrong.
    pub fn edits(&self, listing: &Listing) -> Result<Vec<Edit>, Error> {
        let (mut edits, all) = (Vec::new(), listing.all());
        for (index, listed) in all.iter().enumerate().filter(|(_, listed)| listed.size == 4) {
            let decoded = self.decode(listed);
            let Some(inst) = decoded.packet.map(|packet| packet.first) else { continue };
            if let Some(to) = decoded.branch_target() {
                let ends = [listed.offset + 4, to];
                let span = ends[0].min(ends[1])..ends[0].max(ends[1]);
                if self.has_number(listed) && self.touches(listed.section, span) {
                    return Err(cannot_fix(listed, "this branch gives its distance as a number"));
                }
            } else if let (Op::SGetpcB64, Some(pair)) = (inst.op, result_of(&inst)) {
                edits.extend(self.addends(listed, pair, &all[index + 1..])?);
            }
        }
        Ok(edits)
    }

    fn decode(&self, listed: &Listed) -> Decoded {
        let bytes = &self.object.sections[listed.section].bytes[listed.offset as usize..];
        Decoded::new(&self.object.target, bytes, listed.offset)
    }

    /// The text of an instruction of the main file, without any comment, and where that starts.
    fn text(&self, listed: &Listed) -> Option<(&str, usize)> {
        let range = self.source.statement(listed).filter(|_| listed.file == 0)?;
        let bytes = &self.source.text[range.clone()];
        let starts_comment =
            |at: &usize| matches!(bytes[*at..], [b';', ..] | [b'/', b'/' | b'*', ..]);
        let length = (0..bytes.len()).find(starts_comment).unwrap_or(bytes.len());
        Some((str::from_utf8(&bytes[..length]).ok()?.trim_end(), range.start))
    }

    /// Whether its last operand is a number, and not a label such as `1b`.
    fn has_number(&self, listed: &Listed) -> bool {
        let last = self.text(listed).and_then(|(text, _)| text.rsplit([',', ' ', '\t']).next());
        last.is_some_and(|last| number(last.trim_start_matches('-')).is_some())
    }

    /// Whether anything is added at the instructions in `span`, or before the one at its end.
    fn touches(&self, section: usize, span: Range<u64>) -> bool {
        let before = |offset| (section, offset, Action::InsertBefore);
        self.plan.range(before(span.start)..=before(span.end)).next().is_some()
    }

    fn addends(&self, start: &Listed, pair: Reg, rest: &[&Listed]) -> Result<Vec<Edit>, Error> {
        let (section, pc) = (start.section, start.offset + 4);
        let (mut addends, mut halves_left) = (Vec::new(), pair.dwords);
        for listed in rest.iter().take(REACH).take_while(|listed| listed.section == section) {
            let Some(inst) = self.decode(listed).packet.map(|packet| packet.first) else { break };
            let is_addition = matches!(inst.op, Op::SAddU32 | Op::SAddcU32 | Op::SAddNcU64);
            let mut sources = inst.reads(&self.object.target);
            if inst.op == Op::SGetpcB64 && result_of(&inst) == Some(pair) || halves_left == 0 {
                break;
            }
            let Some(half) = sources.find(|reg| is_addition && reg.overlaps(pair)) else {
                continue;
            };
            halves_left = halves_left.saturating_sub(half.dwords);
            let is_low = half.index == pair.index;
            if is_low && self.has_number(listed) && self.touches(section, 0..u64::MAX) {
                return Err(cannot_fix(
                    listed,
                    "this gives a distance from `s_getpc_b64` as a number",
                ));
            }
            let between = (section, start.offset, Action::InsertAfter)
                ..=(section, listed.offset, Action::InsertBefore);
            let growth = self.plan.range(between).map(|(_, insertion)| insertion.bytes()).sum();
            let distance = (listed.offset + LITERAL_OFFSET - pc) as i64;
            let found = self.text(listed).and_then(|(text, at)| find_addend(text, at));
            addends.extend(found.map(|(text, value)| Addend { text, value, distance, growth }));
        }
        // Halves that disagree, but will agree once the cures are in, were written with them in mind.
        let meant = |addend: &Addend| addend.value - addend.distance;
        if let [low, high] = &addends[..]
            && meant(low) != meant(high)
            && meant(low) - low.growth == meant(high) - high.growth
        {
            return Ok(Vec::new());
        }
        let edit = |addend: Addend| Edit {
            range: addend.text,
            text: format!("{:+}", addend.value + addend.growth),
        };
        Ok(addends.into_iter().filter(|addend| addend.growth != 0).map(edit).collect())
    }
}

fn cannot_fix(listed: &Listed, reason: &'static str) -> Error {
    Error::CannotFix { section: listed.section, offset: listed.offset, reason }
}

fn result_of(inst: &Inst) -> Option<Reg> {
    inst.operand(Role::Dst)?.as_reg()
}

fn number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The place and value of what is added after a pc-relative specifier in `text`, which starts at `at`.
fn find_addend(text: &str, at: usize) -> Option<(Range<usize>, i64)> {
    let specifier = text.find("@rel").or_else(|| text.find("@gotpcrel"))?;
    let word_end = |from: usize| {
        let is_inside = |c: char| c.is_ascii_alphanumeric() || c == '@';
        text[from..].find(|c| !is_inside(c)).map_or(text.len(), |length| from + length)
    };
    let start = word_end(specifier);
    let written = text[start..].starts_with('+').then(|| word_end(start + 1));
    let is_whole =
        |end: &usize| text[*end..].trim_start().chars().next().is_none_or(|c| "+-,)".contains(c));
    let found =
        written.filter(is_whole).and_then(|end| Some((end, number(&text[start + 1..end])?)));
    let (end, value) = found.filter(|(_, value)| *value < 1 << 32).unwrap_or((start, 0));
    Some((at + start..at + end, value))
}
