//! The reference pages on intrinsics and IR operations.

use std::collections::BTreeSet;

use askama::Template;
use gfxc_tdl::{Diagnostic, Record};

use super::Selection;
use super::intrinsics::Intrinsic;
use super::operations::IrOperation;
use super::rule::{Kind, Rule};
use crate::Processors;
use crate::book::{Page, Table, filters, markdown};
use crate::isa::Isa;

#[derive(Template)]
#[template(path = "intrinsics.md")]
struct Intrinsics {
    columns: Table,
    common: Table,
    others: Table,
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
        let operations = self
            .operations
            .iter()
            .filter(|it| !it.record.is_a("Intrinsic"))
            .map(|operation| self.operation_row(operation));
        Ok([
            Page::new("intrinsics", &self.intrinsics_page(processors))?,
            Page::new("ir-operations", &Operations { rows: operations.collect() })?,
        ])
    }

    fn rules_for(&self, operation: Record<'a>) -> impl Iterator<Item = &Rule<'a>> {
        self.rules.iter().filter(move |rule| self.operations[rule.root.0].record == operation)
    }

    /// Processors that have the same intrinsics share a column.
    fn intrinsics_page(&self, processors: &Processors) -> Intrinsics {
        let mut sorted: Vec<&Intrinsic> = self.intrinsics.iter().collect();
        sorted.sort_by_key(|intrinsic| intrinsic.name);
        let cell = |intrinsic: &Intrinsic, index: usize| {
            let sizes =
                processors[index].modes().iter().map(|modes| if modes.wave32 { 32 } else { 64 });
            match intrinsic.availability.waves[index] {
                0 => String::new(),
                waves if sizes.clone().all(|size| waves & size != 0) => "✓".to_owned(),
                only => only.to_string(),
            }
        };
        let mut columns: Vec<Vec<usize>> = Vec::new();
        for index in 0..processors.len() {
            match columns
                .iter_mut()
                .find(|column| sorted.iter().all(|it| cell(it, column[0]) == cell(it, index)))
            {
                Some(column) => column.push(index),
                None => columns.push(vec![index]),
            }
        }
        let name = |&index: &usize| processors[index].name.as_str();
        let heads: Vec<&str> = columns.iter().map(|column| name(&column[0])).collect();
        let (mut common, mut others) = (Vec::new(), Vec::new());
        for intrinsic in sorted {
            let cells: Vec<String> =
                columns.iter().map(|column| cell(intrinsic, column[0])).collect();
            let call = if intrinsic.example.is_empty() {
                String::new()
            } else {
                markdown::code(&intrinsic.example)
            };
            let (name, about) =
                (markdown::code(intrinsic.name), [call, markdown::doc(intrinsic.record.doc())]);
            if cells.iter().all(|cell| cell == "✓") {
                common.push([name].into_iter().chain(about).collect());
            } else {
                others.push([name].into_iter().chain(cells).chain(about).collect());
            }
        }
        let members = |column: &Vec<usize>| {
            vec![
                name(&column[0]).to_owned(),
                column.iter().map(name).collect::<Vec<_>>().join(", "),
            ]
        };
        Intrinsics {
            columns: Table::new(&["Column", "Processors"], columns.iter().map(members)),
            common: Table::new(&["Intrinsic", "A call", "Notes"], common),
            others: Table::new(
                &[&["Intrinsic"], &heads[..], &["A call", "Notes"]].concat(),
                others,
            ),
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
