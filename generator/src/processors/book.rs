//! The book's pages on processors: the tree, the matrix of features, and the tables of `Facts`.

use std::collections::BTreeSet;

use askama::Template;
use gfxc_tdl::{Field, Record, Result, Type, Value, ValueKind};

use super::emit::TABLES;
use super::{Processor, Processors, is_plain};
use crate::book::markdown::{code, codes, doc, text};
use crate::book::{Page, Table, families, filters};

#[derive(Template)]
#[template(path = "processors.md", escape = "none")]
struct ProcessorsPage {
    families: Table,
}

#[derive(Template)]
#[template(path = "features.md", escape = "none")]
struct FeaturesPage {
    capabilities: Table,
    quantities: Table,
    common_features: String,
    features: Table,
}

#[derive(Template)]
#[template(path = "layouts.md", escape = "none")]
struct LayoutsPage<'a> {
    /// Each with its class's name and doc comment.
    tables: Vec<(&'a str, &'a str, Table)>,
}

impl<'a> Processors<'a> {
    pub fn tree_page(&self) -> Result<Page> {
        let rows = self.families().map(|family| {
            let own = self.iter().filter(|processor| processor.family() == Some(family));
            vec![
                families::link(family),
                text(family.parent().map_or("", Record::name)),
                doc(family.doc()),
                text(&own.map(|processor| &*processor.name).collect::<Vec<_>>().join(", ")),
            ]
        });
        let families = Table::new(&["Family", "Parent", "About", "Processors"], rows);
        Page::new("processors", &ProcessorsPage { families })
    }

    pub fn fact_pages(&self) -> Result<Vec<Page>> {
        Ok(vec![Page::new("features", &self.features())?, Page::new("layouts", &self.layouts())?])
    }

    fn features(&self) -> FeaturesPage {
        let facts = self.facts().filter(|fact| &*fact.name != "elf_mach");
        let (flags, others): (Vec<&Field>, _) = facts.partition(|fact| fact.ty == Type::Bool);
        let capabilities = flags.iter().map(|fact| {
            let ticks = self.ticks(|processor| processor.record.get(&fact.name) == Ok(true));
            [vec![format!("{}<br>{}", code(&fact.name), doc(&fact.doc))], ticks].concat()
        });
        let quantities = others.iter().map(|fact| {
            let values = self.grouped(|processor| processor.record.value(&fact.name).map(spell));
            let lines = values.iter().map(|(value, place)| {
                let value = if value.is_empty() { "none".to_owned() } else { code(value) };
                format!("{value} on {}", text(place))
            });
            vec![code(&fact.name), doc(&fact.doc), lines.collect::<Vec<_>>().join("<br>")]
        });
        let names: BTreeSet<&str> =
            self.iter().flat_map(|processor| &processor.llvm_features).copied().collect();
        let (common, others): (Vec<&str>, _) = (names.into_iter())
            .partition(|name| self.iter().all(|processor| processor.llvm_features.contains(name)));
        let features = others.into_iter().map(|name| {
            [vec![code(name)], self.ticks(|processor| processor.llvm_features.contains(name))]
                .concat()
        });
        let matrix = |corner: &str, rows| {
            let columns = self.populated_families().map(families::link);
            Table { head: std::iter::once(corner.to_owned()).chain(columns).collect(), rows }
        };
        FeaturesPage {
            capabilities: matrix("Capability", capabilities.collect()),
            quantities: Table::new(&["Fact", "Meaning", "Values"], quantities),
            common_features: codes(common),
            features: matrix("Feature", features.collect()),
        }
    }

    fn populated_families(&self) -> impl Iterator<Item = Record<'a>> {
        self.families().filter(|&family| self.iter().any(|found| found.family() == Some(family)))
    }

    /// One cell for each family that has processors.
    fn ticks(&self, has: impl Fn(&Processor) -> bool) -> Vec<String> {
        let cell = |family| {
            let mut own = self.iter().filter(|processor| processor.family() == Some(family));
            match (own.clone().all(&has), own.any(&has)) {
                (true, _) => "✓",
                (_, true) => "some",
                _ => "",
            }
        };
        self.populated_families().map(|family| cell(family).to_owned()).collect()
    }

    fn layouts(&self) -> LayoutsPage<'a> {
        let tables = TABLES.iter().filter_map(|name| self.records.class(name)).map(|class| {
            let fields = class.fields().filter(|field| is_plain(&field.ty));
            let columns: Vec<_> = fields.map(|field| &*field.name).collect();
            let cells = |row: Record| -> Vec<_> {
                let values = columns.iter().filter_map(|name| row.value(name));
                values.map(|value| text(&spell(value))).collect()
            };
            let rows =
                self.grouped(|processor| processor.record.members_of(&class.name).map(cells));
            let table = Table {
                head: columns.iter().map(|name| code(name)).chain(["On".to_owned()]).collect(),
                rows: rows
                    .into_iter()
                    .map(|(cells, on)| [cells, vec![text(&on)]].concat())
                    .collect(),
            };
            (&*class.name, &*class.doc, table)
        });
        LayoutsPage { tables: tables.collect() }
    }

    /// Each distinct item that `items` gives, with the names of the processors that have it.
    pub(crate) fn grouped<T: PartialEq, I: IntoIterator<Item = T>>(
        &self,
        items: impl Fn(&Processor<'a>) -> I,
    ) -> Vec<(T, String)> {
        let mut groups: Vec<(T, Vec<&Processor>)> = Vec::new();
        for processor in self.iter() {
            for item in items(processor) {
                match groups.iter_mut().find(|group| group.0 == item) {
                    Some((_, members)) => members.push(processor),
                    None => groups.push((item, vec![processor])),
                }
            }
        }
        groups.into_iter().map(|(item, members)| (item, self.shortest_names(&members))).collect()
    }

    /// Names a set of processors briefly, as runs in the order of the table of families.
    pub(crate) fn shortest_names(&self, set: &[&Processor<'a>]) -> String {
        if set.len() == self.len() {
            return "all".to_owned();
        }
        let families: Vec<_> = self.families().map(Some).collect();
        let mut all: Vec<_> = self.iter().collect();
        all.sort_by_key(|found| families.iter().position(|&family| family == found.family()));
        let is_in = |found: &Processor| set.iter().any(|member| member.record == found.record);
        let name = |end: &Processor| {
            let is_whole = self.iter().filter(|found| found.family() == end.family()).all(is_in);
            end.family().filter(|_| is_whole).map_or(&*end.name, Record::name).to_owned()
        };
        let runs = all.split(|found| !is_in(found)).filter_map(|run| {
            let (first, last) = (name(run.first()?), name(run.last()?));
            Some(if first == last { first } else { format!("{first} to {last}") })
        });
        runs.collect::<Vec<_>>().join(", ")
    }
}

/// A value as the page shows it: strings bare, and runs of numbers as ranges.
fn spell(value: Value) -> String {
    if let Ok(numbers) = value.get::<Vec<u64>>() {
        let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        return runs.collect::<Vec<_>>().join(", ");
    }
    match value.kind() {
        ValueKind::String(text) => text.to_owned(),
        ValueKind::Int(word) if word >> 28 != 0 => format!("{word:#x}"),
        ValueKind::List(items) => items.into_iter().map(spell).collect::<Vec<_>>().join(", "),
        _ => value.to_string(),
    }
}
