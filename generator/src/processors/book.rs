//! The book's page on processors: the tree, every fact, and the tables of `Facts`.

use askama::Template;
use gfxc_tdl::{Record, Result, Value, ValueKind};

use super::emit::TABLES;
use super::{Processor, Processors, is_plain};
use crate::book::{Page, filters};

#[derive(Template)]
#[template(path = "processors.md", escape = "none")]
struct ProcessorsPage<'a> {
    families: Vec<FamilyRow<'a>>,
    facts: Vec<FactRow<'a>>,
    tables: Vec<Table<'a>>,
}

struct FamilyRow<'a> {
    name: &'a str,
    parent: &'a str,
    doc: &'a str,
    /// Each with its ELF machine number.
    processors: Vec<String>,
}

struct FactRow<'a> {
    name: &'a str,
    doc: &'a str,
    /// Each value, and where it holds.
    values: Vec<(String, String)>,
}

struct Table<'a> {
    name: &'a str,
    doc: &'a str,
    columns: Vec<&'a str>,
    /// The cells of each row, and where it holds.
    rows: Vec<(Vec<String>, String)>,
}

impl<'a> Processors<'a> {
    pub fn page(&self) -> Result<Page> {
        let families = self.records.defs_of("Family").map(|family| FamilyRow {
            name: family.name(),
            parent: family.parent().map_or("", Record::name),
            doc: family.doc(),
            processors: (self.iter().filter(|processor| processor.family() == Some(family)))
                .map(|found| {
                    format!("{} ({:#x})", found.name, found.record.get("elf_mach").unwrap_or(0u8))
                })
                .collect(),
        });
        let facts = self.facts().filter(|fact| &*fact.name != "elf_mach").map(|fact| FactRow {
            name: &fact.name,
            doc: &fact.doc,
            values: self.grouped(|processor| processor.record.value(&fact.name).map(spell)),
        });
        let tables = TABLES.iter().filter_map(|name| self.records.class(name)).map(|class| {
            let fields = class.fields().filter(|field| is_plain(&field.ty));
            let columns: Vec<_> = fields.map(|field| &*field.name).collect();
            let cells = |row: Record| {
                columns.iter().filter_map(|name| row.value(name)).map(spell).collect()
            };
            let rows =
                self.grouped(|processor| processor.record.members_of(&class.name).map(cells));
            Table { name: &class.name, doc: &class.doc, columns, rows }
        });
        let (families, facts, tables) = (families.collect(), facts.collect(), tables.collect());
        Page::new("processors", &ProcessorsPage { families, facts, tables })
    }

    /// Each distinct item that `items` gives, with the names of the processors that have it.
    fn grouped<T: PartialEq, I: IntoIterator<Item = T>>(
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
        let families: Vec<_> = self.records.defs_of("Family").map(Some).collect();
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
