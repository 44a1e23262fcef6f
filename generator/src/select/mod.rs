//! Instruction selection: IR operations and intrinsics, the rewrites among them, the patterns that
//! turn them into instructions, and the tables of memory instructions.

mod arithmetic;
mod availability;
mod book;
mod checks;
mod emit;
mod intrinsics;
mod memory;
mod memory_book;
mod operations;
mod replacement;
mod rule;
mod scope;
mod sequence;
mod tree;
mod wide;

use gfxc_tdl::{Diagnostic, Diagnostics, Records, Result};

use self::intrinsics::{Builtin, Intrinsic};
use self::operations::IrOperation;
use self::rule::Rule;
use crate::Processors;
use crate::isa::Isa;

pub struct Selection<'a> {
    records: &'a Records,
    operations: Vec<IrOperation<'a>>,
    intrinsics: Vec<Intrinsic<'a>>,
    builtins: Vec<Builtin<'a>>,
    /// Grouped by root, in the order in which they are tried.
    rules: Vec<Rule<'a>>,
}

impl<'a> Selection<'a> {
    pub fn read(processors: &Processors<'a>, isa: &Isa) -> Result<Self, Diagnostics> {
        let records = processors.records();
        let ir = records.def("ir").ok_or_else(|| Diagnostic::unplaced("there is no def `ir`"))?;
        let mut errors = Diagnostics::new();
        let operations = ir.members_of("IrOperation").map(IrOperation::read);
        let operations: Vec<_> = operations.filter_map(|read| errors.report(read)).collect();
        let rules = records.defs_of("Rule").chain(ir.members_of("InstructionIntrinsic"));
        let rules = rules.map(|record| Rule::read(record, &operations, processors));
        let mut rules: Vec<_> = rules.filter_map(|read| errors.report(read)).collect();
        rules.sort_by_cached_key(Rule::precedence);
        let intrinsics = (ir.members_of("Intrinsic"))
            .map(|record| Intrinsic::read(record, &operations, &rules, processors, isa));
        let intrinsics: Vec<_> = intrinsics.filter_map(|read| errors.report(read)).collect();
        let builtins = ir.members_of("Builtin");
        let builtins = builtins.map(|record| Builtin::read(record, &intrinsics, processors, isa));
        let builtins = builtins.filter_map(|read| errors.report(read)).collect();

        let selection = Selection { records, operations, intrinsics, builtins, rules };
        if errors.is_empty() {
            selection.check(processors, isa, &mut errors);
            for row in records.defs_of("MemoryInstruction") {
                errors.report(checks::load_has_its_store(row, processors, isa));
            }
        }
        errors.finish(selection)
    }
}
