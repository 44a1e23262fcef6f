//! How numbers are spelt: templates with placeholders, and which modifier syntax an instruction uses.

use gfxc_tdl::{Record, Result};
use rustc_hash::FxHashMap;

use super::{Member, Operation};

/// The styles that a placeholder can name. The generated `Style` has these, `decimal` and `keyword`.
const STYLES: [&str; 7] =
    ["signed", "hex", "signed_hex", "raw", "nonzero", "plus_one", "saturating"];
/// An instruction keeps a modifier's value in 25 signed bits.
const MAX_WIDTH: u32 = 24;

/// The names in each group, by value.
pub type Keywords<'a> = FxHashMap<&'a str, Vec<(u32, &'a str)>>;

/// Text, then the bits of `mask` as a number or a keyword. A last piece has no bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece<'a> {
    pub text: &'a str,
    pub mask: u32,
    pub style: &'a str,
    pub keywords: Vec<(u32, &'a str)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spelling<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// The bits that placeholders stand for.
    pub covered: u32,
    /// The other bits.
    pub value: u32,
    pub only_if: Option<(Member<'a>, u32)>,
}

impl<'a> Spelling<'a> {
    fn read(record: Record<'a>, value: u32, keywords: &Keywords<'a>) -> Result<Self> {
        let error = |message: String| record.error_at(record.span_of("text"), message);
        let mut spelling = Spelling { pieces: Vec::new(), covered: 0, value, only_if: None };
        let mut rest: &str = record.get("text")?;
        while let Some((text, after)) = rest.split_once('{') {
            let (placeholder, after) =
                after.split_once('}').ok_or_else(|| error("a placeholder is not closed".into()))?;
            let (slices, style) = placeholder.split_once(' ').unwrap_or((placeholder, "decimal"));
            let mask = read_slices(slices).ok_or_else(|| {
                error(format!("`{slices}` is not a list of bits below {MAX_WIDTH}, highest first"))
            })?;
            if (spelling.covered | value) & mask != 0 {
                let bit = ((spelling.covered | value) & mask).trailing_zeros();
                return Err(error(format!("bit {bit} is spelt twice")));
            }
            spelling.covered |= mask;
            spelling.pieces.push(if style == "decimal" || STYLES.contains(&style) {
                Piece { text, mask, style, keywords: Vec::new() }
            } else {
                let unknown = || {
                    let known = STYLES.iter().chain(keywords.keys());
                    error(format!("`{style}` is neither a style nor a group of keywords"))
                        .suggest(style, known)
                };
                let keywords = keywords.get(style).ok_or_else(unknown)?.clone();
                if let Some((value, name)) =
                    keywords.iter().find(|(value, _)| value >> mask.count_ones() != 0)
                {
                    return Err(error(format!(
                        "`{name}` is {value}, which does not fit in `{slices}`"
                    )));
                }
                Piece { text, mask, style: "keyword", keywords }
            });
            rest = after;
        }
        if !rest.is_empty() {
            spelling.pieces.push(Piece {
                text: rest,
                mask: 0,
                style: "decimal",
                keywords: Vec::new(),
            });
        }
        if spelling.pieces.is_empty() || value >> MAX_WIDTH != 0 {
            return Err(error(format!(
                "a spelling needs some text, and a value of at most {MAX_WIDTH} bits"
            )));
        }
        Ok(spelling)
    }
}

/// `15:14,3:0` as a mask.
fn read_slices(text: &str) -> Option<u32> {
    let (mut mask, mut below) = (0, MAX_WIDTH);
    for slice in text.split(',') {
        let (high, low) = slice.split_once(':').unwrap_or((slice, slice));
        let (high, low): (u32, u32) = (high.parse().ok()?, low.parse().ok()?);
        if high >= below || low > high {
            return None;
        }
        mask |= (2 << high) - (1 << low);
        below = low;
    }
    Some(mask)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax<'a> {
    pub spellings: Vec<Spelling<'a>>,
    pub parts: Vec<Spelling<'a>>,
    /// These are only read, between the two texts of `around`.
    pub other_parts: Vec<Spelling<'a>>,
    pub around: [&'a str; 2],
    pub separator: &'a str,
    pub default: Option<u32>,
    pub always_printed: bool,
    /// Every bit that a value can have.
    pub mask: u32,
    /// Whether the top bit of `mask` is a sign.
    pub signed: bool,
    /// Whether every combination of the bits of `mask` can be spelt.
    pub dense: bool,
}

impl<'a> Syntax<'a> {
    /// A bit for each byte, modulo 64, that a value can start with.
    pub(super) fn initials(&self) -> u64 {
        let initial = |spelling: &Spelling| {
            spelling.pieces[0].text.bytes().next().map_or(u64::MAX, |byte| 1 << (byte % 64))
        };
        let opening = self.around[0].bytes().next().map_or(0, |byte| 1 << (byte % 64));
        let all = self.spellings.iter().chain(&self.parts).chain(&self.other_parts);
        all.map(initial).fold(opening, |set, bit| set | bit)
    }

    /// `fixed` has the bits that are always set, which `text` need not spell.
    pub(super) fn read(record: Record<'a>, fixed: u32, keywords: &Keywords<'a>) -> Result<Self> {
        let mut spellings = Vec::new();
        let text: &str = record.get("text")?;
        if !text.is_empty() {
            spellings.push(Spelling::read(
                record,
                if text.contains('{') { fixed } else { 1 },
                keywords,
            )?);
        }
        for member in record.members_of("Spelling") {
            let mut spelling = Spelling::read(member, member.get("value")?, keywords)?;
            spelling.only_if =
                member.get::<Option<Member>>("only_if")?.zip(Some(member.get("equals")?));
            spellings.push(spelling);
        }
        let mut parts: Vec<Spelling> = Vec::new();
        for member in record.members_of("SpellingPart") {
            let part = Spelling::read(member, 0, keywords)?;
            if part.covered == 0 || parts.iter().any(|other| other.covered & part.covered != 0) {
                return Err(member.error("a part needs bits, and bits of its own"));
            }
            parts.push(part);
        }
        if spellings.is_empty() {
            return Err(record.error(format!("`{record}` needs `text` or a `Spelling`")));
        }
        let default: Option<u32> = record.get("default")?;
        let all = spellings.iter().chain(&parts);
        let mask = all
            .fold(default.unwrap_or(0), |mask, spelling| mask | spelling.covered | spelling.value);
        let mut other_parts = Vec::new();
        for member in record.members_of("OtherPart") {
            let part = Spelling::read(member, 0, keywords)?;
            if part.covered == 0 || part.covered & !mask != 0 {
                return Err(member.error("a part needs bits, and only bits that a value can have"));
            }
            other_parts.push(part);
        }
        let styles = |spelling: &Spelling<'a>| {
            spelling.pieces.iter().map(|piece| piece.style).collect::<Vec<_>>()
        };
        let is_total = |spelling: &Spelling<'a>| {
            spelling.covered == mask
                && !styles(spelling).iter().any(|style| matches!(*style, "keyword" | "nonzero"))
        };
        Ok(Syntax {
            signed: spellings.iter().flat_map(styles).any(|style| style.starts_with("signed")),
            dense: spellings.iter().any(is_total),
            separator: record.get("separator")?,
            always_printed: record.get("always_printed")?,
            spellings,
            parts,
            other_parts,
            around: [record.get("opening")?, record.get("closing")?],
            default,
            mask,
        })
    }
}

/// Where a modifier goes, and how it is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModifierSlot<'a> {
    pub modifier: Member<'a>,
    pub syntax: usize,
    /// The index of the field in a layout's format.
    pub field: usize,
    pub shift: u8,
    pub bias: u8,
    pub fixed_mask: u8,
    pub fixed_value: u8,
    pub positional: bool,
    pub implied: bool,
    pub reversed: bool,
    pub with_halves: bool,
    pub any_order: bool,
    /// Modifiers are written in the order of this.
    pub rank: usize,
}

/// A `ModifierSyntax`: a slot, and which instructions have it.
pub struct ModifierRule<'a> {
    pub record: Record<'a>,
    pub slot: ModifierSlot<'a>,
    pub field: &'a str,
    /// Whether it takes the modifier away.
    pub refuses: bool,
    pub(super) only: Vec<Record<'a>>,
    spaces: Vec<Member<'a>>,
    forms: Vec<Member<'a>>,
    needs: Vec<Member<'a>>,
    sources: usize,
    with_role: Option<Member<'a>>,
    wide: bool,
    on_request: bool,
    by_name: bool,
}

impl<'a> ModifierRule<'a> {
    pub(super) fn read(record: Record<'a>, syntax: usize) -> Result<Self> {
        let shift: u8 = record.get("shift")?;
        if shift >= 32 {
            return Err(record.error_at(record.span_of("shift"), "a field has at most 32 bits"));
        }
        let (modifier, after): (Member, Option<Member>) =
            (record.get("modifier")?, record.get("after")?);
        let slot = ModifierSlot {
            modifier,
            syntax,
            field: 0,
            shift,
            bias: record.get("bias")?,
            fixed_mask: record.get("fixed_mask")?,
            fixed_value: record.get("fixed_value")?,
            positional: record.get("positional")?,
            implied: record.get("implied")?,
            reversed: record.get("reversed")?,
            with_halves: record.get("with_halves")?,
            any_order: record.get("any_order")?,
            rank: after.map_or(2 * modifier.index, |earlier| 2 * earlier.index + 1),
        };
        Ok(ModifierRule {
            record,
            slot,
            field: record.get("field")?,
            refuses: record.is_a("NoModifier"),
            only: record.get("only")?,
            spaces: record.get("spaces")?,
            forms: record.get("forms")?,
            needs: record.get("needs")?,
            sources: record.get("sources")?,
            with_role: record.get("with_role")?,
            wide: record.get("wide")?,
            on_request: record.get("on_request")?,
            by_name: record.get("by_name")?,
        })
    }

    pub(super) fn applies_in(&self, space: Member, form: Member) -> bool {
        (self.spaces.is_empty() || self.spaces.contains(&space))
            && (self.forms.is_empty() || self.forms.contains(&form))
    }

    pub(super) fn applies_to(&self, operation: &Operation) -> bool {
        let sources = || {
            operation
                .operands
                .iter()
                .filter(|operand| operand.source_number().is_some() && !operand.is_lane_mask())
        };
        !self.by_name
            && (!self.on_request || operation.modifiers.contains(&self.slot.modifier))
            && (self.only.is_empty() || self.only.contains(&operation.record))
            && self.needs.iter().all(|tag| operation.tags.contains(tag))
            && (self.sources == 0 || sources().count() == self.sources)
            && self.with_role.is_none_or(|role| operation.operand(role.name).is_some())
            && (!self.wide || operation.widest() > 32)
    }
}
