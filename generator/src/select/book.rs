//! The reference pages on intrinsics and IR operations.

use std::collections::BTreeSet;

use askama::Template;
use gfxc_tdl::{Diagnostic, Record};

use super::Selection;
use super::intrinsics::Intrinsic;
use super::operations::IrOperation;
use super::rule::{Kind, Rule};
use crate::book::{Page, filters};
use crate::isa::Isa;
use crate::{Processor, Processors};

#[derive(Template)]
#[template(path = "intrinsics.md")]
struct Intrinsics<'a> {
    rows: Vec<IntrinsicRow<'a>>,
}

struct IntrinsicRow<'a> {
    name: &'a str,
    operation: Option<&'a str>,
    doc: &'a str,
    processors: String,
}

#[derive(Template)]
#[template(path = "ir-operations.md")]
struct Operations<'a> {
    rows: Vec<OperationRow<'a>>,
}

struct OperationRow<'a> {
    signature: String,
    types: String,
    doc: &'a str,
    is_rewritten: bool,
    instructions: BTreeSet<&'a str>,
}

impl<'a> Selection<'a> {
    pub fn pages(&self, processors: &Processors, _: &Isa) -> Result<[Page; 2], Diagnostic> {
        let intrinsics = self.intrinsics.iter().map(|intrinsic| IntrinsicRow {
            name: &intrinsic.name,
            operation: intrinsic.operation.map(Record::name),
            doc: intrinsic.record.doc(),
            processors: Self::describe_support(intrinsic, processors),
        });
        let operations = self
            .operations
            .iter()
            .filter(|it| !it.record.is_a("Intrinsic"))
            .map(|operation| self.operation_row(operation));
        Ok([
            Page::new("intrinsics", &Intrinsics { rows: intrinsics.collect() })?,
            Page::new("ir-operations", &Operations { rows: operations.collect() })?,
        ])
    }

    fn rules_for(&self, operation: Record<'a>) -> impl Iterator<Item = &Rule<'a>> {
        self.rules.iter().filter(move |rule| self.operations[rule.root.0].record == operation)
    }

    fn describe_support(intrinsic: &Intrinsic, processors: &Processors) -> String {
        let mut has = intrinsic.waves.iter().map(|&waves| waves != 0);
        let (with, without): (Vec<_>, Vec<_>) =
            processors.iter().partition(|_| has.next() == Some(true));
        let list = |some: &[&Processor]| {
            some.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        match without.len() {
            0 => "all".to_owned(),
            lacking if lacking < with.len() => format!("all but {}", list(&without)),
            _ => list(&with),
        }
    }

    fn operation_row(&self, operation: &IrOperation<'a>) -> OperationRow<'a> {
        let names = |types: &[super::operations::Type]| {
            types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ")
        };
        let rules = || self.rules_for(operation.record);
        OperationRow {
            signature: format!(
                "{}({}) -> {}",
                operation.name(),
                names(&operation.operands),
                operation.result.name()
            ),
            types: if operation.is_generic() { names(&operation.types) } else { String::new() },
            doc: operation.record.doc(),
            is_rewritten: rules().any(|rule| rule.kind == Kind::Rewrite && rule.is_total()),
            instructions: rules()
                .flat_map(|rule| &rule.instructions)
                .map(|it| it.operation.name())
                .collect(),
        }
    }
}
