//! The book's pages on instructions and on their encodings.

use askama::Template;
use gfxc_tdl::{Bit, Result, Variant};

use super::syntax::Spelling;
use super::{Format, InstructionSet, Isa, Member, Operand, Operation};
use crate::Processors;
use crate::book::{Page, filters};

/// The sections of the page on instructions: a title, and the tag of the operations under it.
const SECTIONS: [(&str, &str); 7] = [
    ("Program control", "control"),
    ("Scalar ALU", "salu"),
    ("Vector ALU", "valu"),
    ("Scalar memory", "smem"),
    ("Vector memory", "vmem"),
    ("Local data share", "ds"),
    ("Others", ""),
];

/// Values, each with the processors on which it holds.
type Placed = Vec<(String, String)>;

#[derive(Template)]
#[template(path = "instructions.md", escape = "none")]
struct InstructionsPage<'a> {
    tags: &'a [Variant],
    roles: &'a [Variant],
    sections: Vec<(&'static str, Vec<InstructionRow<'a>>)>,
}

struct InstructionRow<'a> {
    name: &'a str,
    operands: String,
    effects: String,
    opcodes: Placed,
}

#[derive(Template)]
#[template(path = "encodings.md", escape = "none")]
struct EncodingsPage<'a> {
    forms: &'a [Variant],
    formats: Vec<FormatRow<'a>>,
    registers: Vec<(&'a str, Placed)>,
    modifiers: Vec<(&'a Variant, Placed)>,
}

struct FormatRow<'a> {
    name: &'a str,
    doc: &'a str,
    /// One line for each 32-bit word.
    words: Vec<String>,
    place: String,
}

impl<'a> Isa<'a> {
    pub fn pages(&self, processors: &Processors) -> Result<Vec<Page>> {
        let variants =
            |name| self.records.enum_named(name).map_or(&[][..], |found| &found.variants);
        let section_of = |operation: &Operation| {
            SECTIONS.iter().position(|(_, tag)| tag.is_empty() || operation.is(tag))
        };
        let sections = SECTIONS.iter().enumerate().map(|(index, &(title, _))| {
            let operations =
                self.operations.iter().filter(|operation| section_of(operation) == Some(index));
            let mut rows: Vec<_> =
                operations.map(|operation| self.instruction_row(operation, processors)).collect();
            rows.retain(|row| !row.opcodes.is_empty());
            rows.sort_by_key(|row| row.name);
            (title, rows)
        });
        let sections = sections.filter(|(_, rows)| !rows.is_empty()).collect();
        let instructions =
            InstructionsPage { tags: variants("Tag"), roles: variants("Role"), sections };

        let layouts: Vec<_> = self.sets.iter().map(|set| self.layouts_of(set)).collect();
        let used = |set: usize| layouts[set].iter().map(|&id| &self.shared.layouts[id]);
        let formats = self.shared.formats.iter().enumerate().filter_map(|(index, format)| {
            let uses = |set| used(set).any(|layout| layout.format == index).then(String::new);
            let (_, place) = self.placed(processors, uses).pop()?;
            Some(FormatRow {
                name: format.record.name(),
                doc: format.record.doc(),
                words: words(format),
                place,
            })
        });
        let registers = variants("RegisterFile").iter().map(|file| {
            let codes = |set: usize| {
                let row =
                    self.sets[set].registers.iter().find(|row| row.file.index == file.index)?;
                let last = if row.count > 1 {
                    format!(" to {}", row.code + row.count - 1)
                } else {
                    String::new()
                };
                Some(format!("`{}`: {}{last}", row.text, row.code))
            };
            (&*file.name, self.placed(processors, codes))
        });
        let modifiers = variants("Modifier").iter().map(|modifier| {
            let spellings = |set| {
                let slots = used(set)
                    .flat_map(|layout| &layout.modifiers)
                    .filter(|slot| slot.modifier.index == modifier.index);
                let mut texts: Vec<_> = slots
                    .flat_map(|slot| &self.shared.syntaxes[slot.syntax].spellings)
                    .map(template)
                    .collect();
                texts.sort();
                texts.dedup();
                texts
            };
            (modifier, self.placed(processors, spellings))
        });
        let encodings = EncodingsPage {
            forms: variants("Form"),
            formats: formats.collect(),
            registers: registers.collect(),
            modifiers: modifiers.collect(),
        };
        Ok(vec![Page::new("instructions", &instructions)?, Page::new("encodings", &encodings)?])
    }

    fn layouts_of(&self, set: &InstructionSet) -> Vec<usize> {
        let mut ids: Vec<_> =
            set.opcodes().flat_map(|id| &self.shared.opcodes[id].layouts).copied().collect();
        ids.sort();
        ids.dedup();
        ids
    }

    /// `values` is given the index of each instruction set.
    fn placed<I: IntoIterator<Item = String>>(
        &self,
        processors: &Processors,
        values: impl Fn(usize) -> I,
    ) -> Placed {
        let mut found: Vec<(String, Vec<usize>)> = Vec::new();
        for set in 0..self.sets.len() {
            for value in values(set) {
                match found.iter_mut().find(|(known, _)| *known == value) {
                    Some((_, sets)) => sets.push(set),
                    None => found.push((value, vec![set])),
                }
            }
        }
        let place = |sets: Vec<usize>| {
            let on = processors.iter().zip(&self.set_of).filter(|(_, (_, set))| sets.contains(set));
            processors.shortest_names(&on.map(|(processor, _)| processor).collect::<Vec<_>>())
        };
        found.into_iter().map(|(value, sets)| (value, place(sets))).collect()
    }

    fn instruction_row(
        &self,
        operation: &Operation<'a>,
        processors: &Processors,
    ) -> InstructionRow<'a> {
        let opcodes = |set: usize| {
            let set = &self.sets[set];
            let duals = set
                .duals
                .iter()
                .copied()
                .filter(|&id| self.shared.opcodes[id].operation == operation.index);
            set.by_operation[operation.index].into_iter().chain(duals).map(|id| {
                let opcode = &self.shared.opcodes[id];
                let spelt = if opcode.mnemonic == operation.name {
                    String::new()
                } else {
                    format!(" `{}`", opcode.mnemonic)
                };
                format!("{} {}{spelt}", opcode.space.replace('_', " "), opcode.code)
            })
        };
        let names = |verb: &str, members: &[Member]| {
            let names: Vec<_> = members.iter().map(|member| member.name).collect();
            (!names.is_empty()).then(|| format!("{verb}`{}`", names.join(" ")))
        };
        let effects = [
            names("", &operation.tags),
            names("reads ", &operation.reads),
            names("writes ", &operation.writes),
        ];
        InstructionRow {
            name: operation.name,
            operands: operation.operands.iter().map(operand).collect::<Vec<_>>().join(", "),
            effects: effects.into_iter().flatten().collect::<Vec<_>>().join(", "),
            opcodes: self.placed(processors, opcodes),
        }
    }
}

fn operand(operand: &Operand) -> String {
    let access = match (operand.read, operand.written) {
        (true, true) => "+",
        (false, true) => "=",
        _ => "",
    };
    let kinds = [
        ("vgpr", 'v'),
        ("agpr", 'a'),
        ("sgpr", 's'),
        ("inline", 'c'),
        ("literal", 'l'),
        ("immediate", 'n'),
        ("off", '?'),
    ];
    let letters: String =
        kinds.iter().filter(|(kind, _)| operand.accepts(kind)).map(|(_, letter)| letter).collect();
    format!("{access}{}:{} {letters}", operand.role.name, operand.data.name)
}

/// A spelling with the size of each placeholder in place of its bits.
fn template(spelling: &Spelling) -> String {
    let pieces = spelling.pieces.iter().map(|piece| {
        let placeholder = match (piece.mask.count_ones(), piece.style) {
            (0, _) => String::new(),
            (_, "keyword") => format!(
                "<{}>",
                piece.keywords.iter().map(|(_, text)| *text).collect::<Vec<_>>().join("/")
            ),
            (width, "signed" | "signed_hex") => format!("<i{width}>"),
            (width, _) => format!("<u{width}>"),
        };
        format!("{}{placeholder}", piece.text)
    });
    pieces.collect()
}

/// Each word's fields and constant bits, most significant first, each after the bits that it takes.
fn words(format: &Format) -> Vec<String> {
    let together = |low: &Bit, high: &Bit| match (low, high) {
        (Bit::Field { name: a, index: i }, Bit::Field { name: b, index: j }) => {
            a == b && i + 1 == *j
        }
        _ => !matches!(low, Bit::Field { .. }) && !matches!(high, Bit::Field { .. }),
    };
    let word = |bits: &[Bit]| {
        let mut above = bits.len();
        let runs = bits.chunk_by(together).rev().map(|run| {
            let what = match &run[0] {
                Bit::Field { name, index } if *index == 0 || &**name == "ignored" => {
                    name.to_string()
                }
                Bit::Field { name, index } => format!("{name}>>{index}"),
                _ => run.iter().rev().map(|bit| if *bit == Bit::One { '1' } else { '0' }).collect(),
            };
            let high = above - 1;
            above -= run.len();
            if high == above {
                format!("{high} `{what}`")
            } else {
                format!("{high}:{above} `{what}`")
            }
        });
        runs.collect::<Vec<_>>().join(", ")
    };
    format.word.as_slice().chunks(32).map(word).collect()
}
