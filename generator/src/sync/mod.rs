//! Synchronisation: wait counters, hazards and the memory model.
//!
//! Each is read and checked for every processor. Processors whose rules come out equal share one
//! model, and so one copy of the generated code.

mod book;
mod counters;
mod emit;
mod emit_counters;
mod emit_hazards;
mod emit_memory;
mod hazards;
mod memory;
mod selector;
mod sequence;
mod vocabulary;
mod wait_instruction;

use gfxc_tdl::{Diagnostics, Record, Result};

use crate::isa::Isa;
use crate::{Processor, Processors};
use counters::CounterModel;
use hazards::HazardModel;
use memory::MemoryModel;
use selector::Selectors;
use vocabulary::{Scene, Vocabulary};

pub struct Synchronization<'a> {
    vocabulary: Vocabulary<'a>,
    selectors: Selectors,
    scope_names: Vec<ScopeName<'a>>,
    counters: Shared<CounterModel<'a>>,
    hazards: Shared<HazardModel<'a>>,
    memory: Shared<MemoryModel<'a>>,
}

/// How LLVM IR spells a scope.
struct ScopeName<'a> {
    text: &'a str,
    scope: &'a str,
    one_address_space: bool,
}

/// The distinct models of one kind, and which of them each processor has.
struct Shared<T> {
    models: Vec<T>,
    of_processor: Vec<usize>,
    /// Reading has failed once. Later processors would mostly repeat those errors.
    failed: bool,
}

impl<T: PartialEq> Shared<T> {
    fn new() -> Self {
        Shared { models: Vec::new(), of_processor: Vec::new(), failed: false }
    }

    fn add(&mut self, errors: &mut Diagnostics, read: impl FnOnce() -> Result<T, Diagnostics>) {
        if self.failed {
            return;
        }
        match read() {
            Ok(model) => {
                let index = self.models.iter().position(|known| *known == model);
                self.of_processor.push(index.unwrap_or(self.models.len()));
                self.models.extend(index.is_none().then_some(model));
            }
            Err(found) => {
                errors.extend(found);
                self.failed = true;
            }
        }
    }

    /// The index of a processor's model.
    fn of(&self, processor: &Processor, all: &Processors) -> usize {
        let position = all.iter().position(|other| other.record == processor.record);
        self.of_processor[position.expect("the processor is described")]
    }
}

impl<'a> Synchronization<'a> {
    pub fn read(processors: &Processors<'a>, isa: &Isa<'a>) -> Result<Self, Diagnostics> {
        let vocabulary = Vocabulary::read(processors, isa)?;
        let mut selectors = Selectors::default();
        let mut errors = Diagnostics::new();
        let scope_names = (processors.records().defs_of("ScopeName"))
            .filter_map(|record| errors.report(ScopeName::read(record)))
            .collect();
        let (mut counters, mut hazards, mut memory) = (Shared::new(), Shared::new(), Shared::new());
        for processor in processors.iter() {
            let scene = &mut Scene::new(&vocabulary, &mut selectors, isa, processors, processor);
            counters.add(&mut errors, || CounterModel::read(scene));
            hazards.add(&mut errors, || HazardModel::read(scene));
            memory.add(&mut errors, || MemoryModel::read(scene));
        }
        errors.finish(Synchronization {
            vocabulary,
            selectors,
            scope_names,
            counters,
            hazards,
            memory,
        })
    }
}

impl<'a> ScopeName<'a> {
    fn read(record: Record<'a>) -> Result<Self> {
        Ok(ScopeName {
            text: record.get("text")?,
            scope: record.get("scope")?,
            one_address_space: record.get("one_address_space")?,
        })
    }
}
