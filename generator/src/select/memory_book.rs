//! The reference page on atomic instructions.

use askama::Template;
use gfxc_tdl::{Record, Result};

use super::Selection;
use crate::book::{Page, Table};
use crate::isa::Isa;
use crate::{Processor, Processors};

#[derive(Template)]
#[template(path = "atomics.md")]
struct Atomics {
    table: Table,
}

/// The memories in which a processor has an instruction of these rows.
fn memories(rows: &[Record], processor: &Processor, isa: &Isa) -> Result<String> {
    let mut found = Vec::new();
    for row in rows {
        let has = |field| -> Result<bool> {
            let operation = row.get::<Option<Record>>(field)?.and_then(|it| isa.operation_of(it));
            Ok(operation.is_some_and(|operation| isa.has(processor, operation)))
        };
        let path: &str = row.get("path")?;
        if has("returning")? {
            found.push(path.to_owned());
        } else if has("discarding")? {
            found.push(format!("{path} (no result)"));
        }
    }
    found.dedup();
    Ok(found.join(", "))
}

impl Selection<'_> {
    pub fn atomics_page(&self, processors: &Processors, isa: &Isa) -> Result<Page> {
        let mut steps: Vec<((&str, u32), Vec<Record>)> = Vec::new();
        for row in self.records.defs_of("AtomicInstruction") {
            let key = (row.get("step")?, row.get("bytes")?);
            match steps.iter_mut().find(|step| step.0 == key) {
                Some(step) => step.1.push(row),
                None => steps.push((key, vec![row])),
            }
        }
        steps.sort_by_key(|step| step.0);
        let mut lines = Vec::new();
        for ((step, bytes), rows) in steps {
            let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
            for processor in processors.iter() {
                let memories = memories(&rows, processor, isa)?;
                match groups.iter_mut().find(|group| group.0 == memories) {
                    Some(group) => group.1.push(&processor.name),
                    None => groups.push((memories, vec![&processor.name])),
                }
            }
            let is_everywhere = groups.len() == 1;
            for (memories, names) in groups.into_iter().filter(|group| !group.0.is_empty()) {
                let names = if is_everywhere { "all".to_owned() } else { names.join(", ") };
                lines.push(vec![format!("`{step}`"), (8 * bytes).to_string(), memories, names]);
            }
        }
        let table = Table::new(&["Step", "Bits", "Memories", "Processors"], lines);
        Page::new("atomics", &Atomics { table })
    }
}
