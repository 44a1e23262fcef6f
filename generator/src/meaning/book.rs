//! The book's pages on what operations compute.

use askama::Template;
use gfxc_tdl::{Diagnostics, Expr, Record, Result};
use rustc_hash::FxHashMap;

use super::Meanings;
use super::primitives::{PRIMITIVES, Primitive, Slot};
use super::transfer::Transfer;
use super::types::Type;
use crate::book::{Page, filters, markdown};

/// Operations, and the Markdown that says what they do.
struct Row {
    operations: String,
    text: String,
}

#[derive(Template)]
#[template(path = "meanings.md", escape = "none")]
struct OperationsPage {
    dpp_controls: Vec<Row>,
    high_halves: Vec<Row>,
    undescribed: String,
}

/// A primitive or a function.
struct Callable<'a> {
    call: String,
    doc: &'a str,
    /// A primitive's result type, or a function's body.
    detail: String,
}

#[derive(Template)]
#[template(path = "meaning-functions.md", escape = "none")]
struct FunctionsPage<'a> {
    primitives: Vec<Callable<'a>>,
    functions: Vec<Callable<'a>>,
}

impl<'a> Meanings<'a> {
    pub fn pages(&self) -> Result<Vec<Page>, Diagnostics> {
        let operations = OperationsPage {
            dpp_controls: self.records.defs_of("DppControl").map(dpp_row).collect::<Result<_>>()?,
            high_halves: (self.high_half_clearers.iter())
                .map(|(when, names)| Row {
                    operations: listed(names.iter().copied()),
                    text: markdown::code(&when.to_string()),
                })
                .collect(),
            undescribed: listed(self.undescribed.iter().copied()),
        };
        let mut functions: Vec<_> = (self.checker.functions.list.iter())
            .map(|function| Callable {
                call: format!("{}({})", function.name, function.parameters.join(", ")),
                doc: function.record.doc(),
                detail: function.body.to_string(),
            })
            .collect();
        functions.sort_by(|a, b| a.call.cmp(&b.call));
        let functions =
            FunctionsPage { primitives: PRIMITIVES.iter().map(callable).collect(), functions };
        Ok(vec![Page::new("meanings", &operations)?, Page::new("meaning-functions", &functions)?])
    }

    /// The Markdown that says what each operation does, for its row among the instructions.
    pub fn by_operation(&self) -> Result<FxHashMap<&'a str, String>> {
        // Each class's fields, with the names of what they set.
        const CLASSES: [(&str, &[(&str, &str)]); 4] = [
            ("FieldMeaning", &[("result", "dst.field(first + element)"), ("first", "first")]),
            (
                "Meaning",
                &[
                    ("result", "dst"),
                    ("new_src0", "src0"),
                    ("new_exec", "new_exec"),
                    ("flag", "flag"),
                ],
            ),
            ("BranchMeaning", &[("taken", "taken")]),
            ("AtomicMeaning", &[("stored", "memory")]),
        ];
        let transfers = self.transfers.iter();
        let mut texts: FxHashMap<_, _> =
            transfers.map(|(name, moved)| (*name, transfer_text(moved))).collect();
        for product in self.records.defs_of("MatrixProduct") {
            let text = "A [matrix product](../matrices.md).";
            texts.insert(product.name(), text.to_owned());
        }
        for (class, fields) in CLASSES {
            for record in self.records.defs_of(class) {
                let mut lines = Vec::new();
                for (field, name) in fields {
                    let expr = record.get::<Option<&Expr>>(field)?;
                    lines.extend(expr.map(|expr| markdown::code(&format!("{name} = {expr}"))));
                }
                lines.extend(Some(markdown::doc(record.doc())).filter(|doc| !doc.is_empty()));
                for operation in record.get::<Vec<Record>>("operations")? {
                    texts.insert(operation.name(), lines.join("<br>"));
                }
            }
        }
        Ok(texts)
    }
}

fn transfer_text(transfer: &Transfer) -> String {
    let mut text = format!("Moves {} bits", 8 * transfer.bytes);
    if transfer.signed {
        text += ", sign-extended";
    }
    if transfer.part != "whole" {
        text += &format!(", in the {}", markdown::text(&transfer.part.replace('_', " ")));
    }
    if transfer.stride != 0 {
        text += &format!(" at each of two offsets, counted in {} bytes", transfer.stride);
    }
    text + "."
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(markdown::code).collect::<Vec<_>>().join(", ")
}

fn dpp_row(record: Record) -> Result<Row> {
    let (first, last): (u32, u32) = (record.get("first")?, record.get("last")?);
    let controls =
        if first == last { format!("{first:#x}") } else { format!("{first:#x} to {last:#x}") };
    Ok(Row {
        operations: format!("{controls}: {}", markdown::doc(record.doc())),
        text: markdown::code(&record.get::<&Expr>("source")?.to_string()),
    })
}

fn callable(primitive: &Primitive) -> Callable<'static> {
    let ty = |slot| match slot {
        Slot::Is(kind) => Type::One(kind).to_string(),
        Slot::Float => "float".to_owned(),
    };
    let parameters =
        primitive.parameters.iter().map(|(name, slot)| format!("{} {name}", ty(*slot)));
    Callable {
        call: format!("{}({})", primitive.name, parameters.collect::<Vec<_>>().join(", ")),
        doc: primitive.doc,
        detail: ty(primitive.result),
    }
}
