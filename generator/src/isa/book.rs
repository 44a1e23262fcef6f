//! The book's pages on instructions and on their encodings.

use askama::Template;
use gfxc_tdl::{Result, Variant};
use rustc_hash::FxHashMap;

use super::syntax::Spelling;
use super::{InstructionSet, Isa, Member, Operand, Operation};
use crate::Processors;
use crate::book::{Page, diagram, filters, markdown};

/// The pages of instructions, each with the tag of its operations. An operation is on the last that fits it.
const SECTIONS: [(&str, &str); 11] = [
    ("Other instructions", ""),
    ("Program control", "control"),
    ("Scalar ALU", "salu"),
    ("Vector ALU", "valu"),
    ("Packed arithmetic", "packed"),
    ("Vector comparisons", "compare"),
    ("Matrix products", "matrix"),
    ("Scalar memory", "smem"),
    ("Vector memory", "vmem"),
    ("Images", "image"),
    ("Local data share", "ds"),
];

/// Values, each with the processors on which it holds.
type Placed = Vec<(String, String)>;

#[derive(Template)]
#[template(path = "instructions.md", escape = "none")]
struct InstructionsPage<'a> {
    tags: &'a [Variant],
    roles: &'a [Variant],
    /// The title, the file and the size of each section.
    sections: Vec<(&'static str, String, usize)>,
}

#[derive(Template)]
#[template(path = "instruction-list.md", escape = "none")]
struct SectionPage<'a> {
    title: &'static str,
    rows: Vec<InstructionRow<'a>>,
}

struct InstructionRow<'a> {
    name: &'a str,
    operands: String,
    meaning: String,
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
    diagram: String,
    place: String,
}

impl<'a> Isa<'a> {
    /// `meanings` gives the Markdown that says what an operation computes.
    pub fn pages(
        &self,
        processors: &Processors,
        meanings: &FxHashMap<&str, String>,
    ) -> Result<Vec<Page>> {
        let mut sections = SECTIONS.map(|(title, _)| SectionPage { title, rows: Vec::new() });
        for operation in self.operations.iter() {
            let fits = |(_, tag): &(_, &str)| {
                operation.is(tag) && (*tag != "compare" || operation.is("valu"))
            };
            let row = self.instruction_row(operation, processors, meanings.get(operation.name));
            let section = &mut sections[SECTIONS.iter().rposition(fits).unwrap_or(0)];
            section.rows.extend((!row.opcodes.is_empty()).then_some(row));
        }
        sections.iter_mut().for_each(|section| section.rows.sort_by_key(|row| row.name));
        sections.rotate_left(1);
        let sections = || sections.iter().filter(|section| !section.rows.is_empty());
        let file =
            |page: &SectionPage| format!("isa-{}", page.title.to_lowercase().replace(' ', "-"));
        let overview = InstructionsPage {
            tags: self.variants("Tag"),
            roles: self.variants("Role"),
            sections: sections().map(|page| (page.title, file(page), page.rows.len())).collect(),
        };
        std::iter::once(Page::new("instructions", &overview))
            .chain(sections().map(|page| Page::new(&file(page), page).map(Page::nested)))
            .chain([Page::new("encodings", &self.encodings_page(processors))])
            .collect()
    }

    fn variants(&self, name: &str) -> &'a [Variant] {
        self.records.enum_named(name).map_or(&[], |found| &found.variants)
    }

    fn encodings_page(&self, processors: &Processors) -> EncodingsPage<'a> {
        let layouts: Vec<_> = self.sets.iter().map(|set| self.layouts_of(set)).collect();
        let used = |set: usize| layouts[set].iter().map(|&id| &self.shared.layouts[id]);
        let formats = self.shared.formats.iter().enumerate().filter_map(|(index, format)| {
            let uses = |set| used(set).any(|layout| layout.format == index).then(String::new);
            let place =
                self.placed(processors, uses).pop().map_or("no processor".into(), |found| found.1);
            (!format.record.is_anonymous()).then(|| FormatRow {
                name: format.record.name(),
                doc: format.record.doc(),
                diagram: diagram(format.word),
                place,
            })
        });
        let registers = self.variants("RegisterFile").iter().map(|file| {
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
        let modifiers = self.variants("Modifier").iter().map(|modifier| {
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
        EncodingsPage {
            forms: self.variants("Form"),
            formats: formats.collect(),
            registers: registers.collect(),
            modifiers: modifiers.collect(),
        }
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
        meaning: Option<&String>,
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
        let operands = operation.operands.iter().map(|one| markdown::code(&operand(one)));
        let doc = Some(markdown::doc(operation.record.doc())).filter(|doc| !doc.is_empty());
        InstructionRow {
            name: operation.name,
            operands: operands.collect::<Vec<_>>().join("<br>"),
            meaning: doc.into_iter().chain(meaning.cloned()).map(|line| line + "<br>").collect(),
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
