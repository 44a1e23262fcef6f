//! The instruction set: operations, and how each processor encodes and spells them.
//!
//! An operation and an `Encoding` of its opcode space are bound into a [`Layout`], which says where
//! each operand and modifier goes. Layouts, syntaxes and opcodes are interned, and processors that
//! describe the same instructions share one [`InstructionSet`].

mod aliases;
mod ambiguity;
mod book;
mod emit;
mod emit_operations;
mod format;
mod instruction_set;
mod interner;
mod layout;
mod operation;
mod registers;
mod shapes;
mod syntax;

use std::collections::BTreeSet;

use gfxc_tdl::{Diagnostic, Diagnostics, FromValue, Record, RecordId, Records, Value, Variant};
use rustc_hash::FxHashMap;

use crate::{Processor, Processors};
pub use format::Format;
pub use instruction_set::{InstructionSet, Opcode};
use interner::Interner;
pub use layout::Layout;
pub use operation::{Operand, Operation, Operations};
pub use syntax::Syntax;

/// A member of a described enum.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Member<'a> {
    pub name: &'a str,
    pub index: usize,
}

impl PartialEq for Member<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl std::hash::Hash for Member<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl<'a> FromValue<'a> for Member<'a> {
    fn from_value(value: Value<'a>) -> Result<Self, Diagnostic> {
        let variant: &Variant = value.get()?;
        Ok(Member { name: &variant.name, index: variant.index })
    }
}

/// Whether `members` has one called `name`.
fn includes(members: &[Member], name: &str) -> bool {
    members.iter().any(|member| member.name == name)
}

/// The members as a bit set.
fn bit_set(members: &[Member]) -> u64 {
    members.iter().fold(0, |bits, member| bits | 1 << member.index)
}

/// Checks that some processor has each modifier syntax that an operation asks for.
fn check_syntax_names(processors: &Processors, operations: &Operations, errors: &mut Diagnostics) {
    let rules =
        processors.iter().flat_map(|processor| processor.record.members_of("ModifierSyntax"));
    let known: BTreeSet<&str> = rules.map(Record::name).collect();
    for operation in operations.iter() {
        for name in operation.syntaxes.iter().filter(|name| !known.contains(*name)) {
            let error = operation.record.error(format!("no `ModifierSyntax` is called `{name}`"));
            errors.push(error.suggest(name, &known));
        }
    }
}

/// What the instruction sets share.
#[derive(Default)]
struct Shared<'a> {
    formats: Vec<Format<'a>>,
    format_of: FxHashMap<RecordId, usize>,
    syntaxes: Interner<Syntax<'a>>,
    layouts: Interner<Layout<'a>>,
    opcodes: Interner<Opcode<'a>>,
}

/// The checked instruction sets of all processors.
pub struct Isa<'a> {
    records: &'a Records,
    pub operations: Operations<'a>,
    shared: Shared<'a>,
    sets: Vec<InstructionSet<'a>>,
    /// Each processor's set, in the order of the processors.
    set_of: Vec<(RecordId, usize)>,
}

impl<'a> Isa<'a> {
    pub fn read(processors: &Processors<'a>) -> Result<Self, Diagnostics> {
        let records = processors.records();
        let operations = Operations::read(records)?;
        let mut errors = Diagnostics::new();
        let mut shared = Shared::default();
        for record in records.defs_of("Format") {
            if let Some(format) = errors.report(Format::read(record)) {
                shared.format_of.insert(record.id(), shared.formats.len());
                shared.formats.push(format);
            }
        }
        let mut errors = errors.finish(Diagnostics::new())?;

        let (mut sets, mut set_of) = (Vec::new(), Vec::new());
        let mut by_members = FxHashMap::default();
        for processor in processors.iter() {
            let members = instruction_set::Members::of(processor.record);
            let index = *by_members.entry(members).or_insert_with_key(|members| {
                let set =
                    InstructionSet::read(processor, members, &operations, &mut shared, &mut errors);
                sets.push(set);
                sets.len() - 1
            });
            set_of.push((processor.record.id(), index));
        }
        check_syntax_names(processors, &operations, &mut errors);
        errors.finish(Isa { records, operations, shared, sets, set_of })
    }

    pub fn operation(&self, name: &str) -> Option<&Operation<'a>> {
        self.operations.named(name)
    }

    /// The operation that a reference in another description means.
    pub fn operation_of(&self, record: Record) -> Option<&Operation<'a>> {
        self.operations.of(record)
    }

    /// # Panics
    /// If `processor` comes from other descriptions.
    pub fn set(&self, processor: &Processor) -> &InstructionSet<'a> {
        let found = self.set_of.iter().find(|(id, _)| *id == processor.record.id());
        &self.sets[found.expect("the processor is described").1]
    }

    pub fn opcode(&self, processor: &Processor, operation: &Operation) -> Option<&Opcode<'a>> {
        self.set(processor).by_operation[operation.index].map(|id| &self.shared.opcodes[id])
    }

    pub fn has(&self, processor: &Processor, operation: &Operation) -> bool {
        self.opcode(processor, operation).is_some()
    }

    /// The forms that `processor` has of `operation`.
    pub fn layouts(
        &self,
        processor: &Processor,
        operation: &Operation,
    ) -> impl Iterator<Item = &Layout<'a>> + use<'_, 'a> {
        let ids = self.opcode(processor, operation).map_or(&[][..], |opcode| &opcode.layouts);
        ids.iter().map(|&id| &self.shared.layouts[id])
    }

    /// The member of `enum Modifier` with this name.
    pub fn modifier(&self, name: &str) -> Option<&'a Variant> {
        self.records.enum_named("Modifier")?.variants.iter().find(|variant| &*variant.name == name)
    }

    /// Whether some form of `operation` takes the modifier on `processor`.
    pub fn takes(&self, processor: &Processor, operation: &Operation, modifier: &str) -> bool {
        let mut slots = self.layouts(processor, operation).flat_map(|layout| &layout.modifiers);
        slots.any(|slot| slot.modifier.name == modifier && !slot.with_halves)
    }

    /// The named parts of an operation's `imm` operand, such as `vmcnt`, each with the mask of its bits.
    pub fn immediate_fields(&self, processor: &Processor, operation: &str) -> Vec<(&'a str, u32)> {
        let layout =
            self.operation(operation).and_then(|found| self.layouts(processor, found).next());
        let syntaxes =
            layout.into_iter().flat_map(|layout| &layout.operands).filter_map(|slot| slot.syntax);
        let parts = syntaxes.flat_map(|id| &self.shared.syntaxes[id].parts);
        parts.map(|part| (part.pieces[0].text.trim_end_matches('('), part.covered)).collect()
    }
}
