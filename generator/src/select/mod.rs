//! Instruction selection: IR operations and intrinsics, the rewrites among them, the patterns that
//! turn them into instructions, and the tables of memory instructions.

mod arithmetic;
mod book;
mod checks;
mod emit;
mod operations;
mod replacement;
mod rule;
mod scope;
mod sequence;
mod tree;

use gfxc_tdl::{Diagnostic, Diagnostics, Record, Records, Result};

use self::operations::IrOperation;
use self::rule::Rule;
use crate::isa::Isa;
use crate::{Condition, Processors};

pub struct Selection<'a> {
    records: &'a Records,
    operations: Vec<IrOperation<'a>>,
    intrinsics: Vec<Intrinsic<'a>>,
    /// Grouped by root, in the order in which they are tried.
    rules: Vec<Rule<'a>>,
}

struct Intrinsic<'a> {
    record: Record<'a>,
    /// As IR writes it.
    name: String,
    operation: Option<Record<'a>>,
    when: Condition,
}

impl<'a> Intrinsic<'a> {
    fn read(record: Record<'a>, processors: &Processors) -> Result<Self> {
        if !record.name().starts_with("llvm_") {
            return Err(record.error("the name of an intrinsic starts with `llvm_`"));
        }
        Ok(Intrinsic {
            record,
            name: record.name().replace('_', "."),
            operation: record.get("operation")?,
            when: Condition::of(record, "when", processors)?,
        })
    }
}

impl<'a> Selection<'a> {
    pub fn read(processors: &Processors<'a>, isa: &Isa) -> Result<Self, Diagnostics> {
        let records = processors.records();
        let ir = records.def("ir").ok_or_else(|| Diagnostic::unplaced("there is no def `ir`"))?;
        let mut errors = Diagnostics::new();
        let operations = ir.members_of("IrOperation").map(IrOperation::read);
        let operations: Vec<_> = operations.filter_map(|read| errors.report(read)).collect();
        let intrinsics =
            ir.members_of("Intrinsic").map(|record| Intrinsic::read(record, processors));
        let intrinsics = intrinsics.filter_map(|read| errors.report(read)).collect();
        let rules =
            records.defs_of("Rule").map(|record| Rule::read(record, &operations, processors));
        let mut rules: Vec<_> = rules.filter_map(|read| errors.report(read)).collect();
        rules.sort_by_cached_key(Rule::precedence);

        let selection = Selection { records, operations, intrinsics, rules };
        if errors.is_empty() {
            selection.check(processors, isa, &mut errors);
            for row in records.defs_of("MemoryInstruction") {
                errors.report(checks::load_has_its_store(row, processors, isa));
            }
        }
        errors.finish(selection)
    }
}
