//! The memory model's tables: the book's pages, a summary for each family, and the same as reStructuredText.

use askama::Template;
use gfxc_tdl::Result;

use super::{Style, bit_range, code, codes, sentence};
use crate::book::{Page, Table, markdown, rst};
use crate::isa::Isa;
use crate::processors::Mode;
use crate::sync::Synchronization;
use crate::sync::memory::{FenceHalf, MemoryModel, Row};
use crate::sync::sequence::Setting;
use crate::{Modes, Processor, Processors};

/// The modes that change the memory model, and the features that select them.
const MEMORY_MODES: [(Mode, &str); 2] =
    [(Mode::ExplicitCu, "+cumode"), (Mode::Tgsplit, "+tgsplit")];

#[derive(Template)]
#[template(path = "sync/cache-policy.md", escape = "none")]
struct CachePolicyPage {
    scope_names: Table,
    loads: Table,
    stores: Table,
    updates: Table,
    traits: Table,
    aux: Table,
}

#[derive(Template)]
#[template(path = "sync/fences.md", escape = "none")]
struct FencesPage {
    releases: Table,
    acquires: Table,
    traffic: Table,
}

#[derive(Template)]
#[template(path = "sync/av.md", escape = "none")]
struct AvPage {
    loads: Table,
    stores: Table,
}

/// What a table by scope tells.
#[derive(Clone, Copy)]
enum Topic {
    AtomicLoad,
    AtomicStore,
    Update,
    Release,
    Acquire,
    AvLoad,
    AvStore,
}

impl<'a> Synchronization<'a> {
    pub(super) fn memory_pages(&self, processors: &Processors<'a>) -> Result<[Page; 3]> {
        let book = MemoryBook { sync: self, processors, style: markdown::code };
        // These two are looked up by one processor's name, so they give every name.
        let in_full = |topic| {
            let rows = book
                .groups(|processor, _| book.rows(topic, processor))
                .into_iter()
                .flat_map(|(group, rows)| {
                    let names: Vec<_> = group.iter().map(|processor| &*processor.name).collect();
                    rows.into_iter()
                        .map(move |row| [vec![markdown::text(&names.join(", "))], row].concat())
                });
            Table { head: book.head(&["Processors", "Features"]), rows: rows.collect() }
        };
        let av = AvPage { loads: in_full(Topic::AvLoad), stores: in_full(Topic::AvStore) };
        Ok([
            Page::new("cache-policy", &book.cache_policy())?,
            Page::new("fences", &book.fences())?,
            Page::new("av", &av)?,
        ])
    }

    /// One processor's rows of the tables by scope.
    pub fn scope_summary(&self, processors: &Processors<'a>, processor: &Processor<'a>) -> Table {
        const TOPICS: [(&str, Topic); 5] = [
            ("Atomic load", Topic::AtomicLoad),
            ("Atomic store", Topic::AtomicStore),
            ("Atomic update", Topic::Update),
            ("Release", Topic::Release),
            ("Acquire", Topic::Acquire),
        ];
        let book = MemoryBook { sync: self, processors, style: markdown::code };
        let rows = TOPICS.into_iter().flat_map(|(title, topic)| {
            book.rows(topic, processor)
                .into_iter()
                .map(move |row| [vec![title.to_owned()], row].concat())
        });
        Table { head: book.head(&["Operation", "Features"]), rows: rows.collect() }
    }

    /// A table for each topic, with a row for each group of targets and a column for each scope's string.
    pub fn scope_tables_as_rst(&self, processors: &Processors<'a>, isa: &Isa<'a>) -> String {
        /// Each with the operation that stands for its accesses.
        const TOPICS: [(&str, Topic, Option<&str>); 7] = [
            ("Load-Visible", Topic::AvLoad, Some("global_load_b128")),
            ("Store-Available", Topic::AvStore, Some("global_store_b128")),
            ("Atomic Load", Topic::AtomicLoad, Some("global_load_b32")),
            ("Atomic Store", Topic::AtomicStore, Some("global_store_b32")),
            ("Atomic Read-Modify-Write", Topic::Update, Some("global_atomic_swap_b32")),
            ("Release", Topic::Release, None),
            ("Acquire", Topic::Acquire, None),
        ];
        let book = MemoryBook { sync: self, processors, style: rst::literal };
        let scopes = self.vocabulary.members("Scope").map(|scope| {
            let name =
                self.scope_names.iter().find(|name| name.scope == scope && !name.one_address_space);
            rst::literal(&format!("{:?}", name.map_or(scope, |name| name.text)))
        });
        let scopes: Vec<_> = scopes.collect();
        let tables = TOPICS.map(|(title, topic, operation)| {
            let groups = book.groups(|processor, _| {
                let opcode = operation.map(|name| isa.opcode(processor, isa.operation(name)?));
                let mnemonic =
                    opcode.map(|opcode| rst::literal(opcode.map_or("", |opcode| opcode.mnemonic)));
                let mut rows = book.rows(topic, processor);
                rows.iter_mut().for_each(|row| _ = row.splice(1..1, mnemonic.clone()));
                rows
            });
            let rows = groups.into_iter().flat_map(|(group, rows)| {
                let targets = wildcards(&group, processors).replace('_', r"\_");
                rows.into_iter().map(move |mut row| {
                    row[0] = if row[0].is_empty() {
                        targets.clone()
                    } else {
                        format!("{targets} ({})", row[0])
                    };
                    row
                })
            });
            let labels = std::iter::once("targets").chain(operation.map(|_| "instruction"));
            let head = labels.map(str::to_owned).chain(scopes.iter().cloned()).collect();
            rst::table(
                &format!("AMDGPU {title} Implementation"),
                &Table { head, rows: rows.collect() },
            )
        });
        tables.join("\n")
    }
}

/// One cell of a table by scope.
#[derive(Clone, Copy)]
struct Place<'p, 'a> {
    model: &'p MemoryModel<'a>,
    processor: &'p Processor<'a>,
    modes: Modes,
    scope: &'a str,
}

impl<'p, 'a> Place<'p, 'a> {
    fn find<T>(self, rows: &'p [Row<'a, T>]) -> Option<&'p T> {
        let fits = |row: &&Row<T>| {
            row.scopes.contains(&self.scope) && row.when.holds(self.processor, self.modes)
        };
        rows.iter().find(fits).map(|row| &row.value)
    }

    /// The cell that an `av` access uses in place of this one.
    fn av(self) -> Self {
        Place { scope: self.find(&self.model.av_scopes).unwrap_or(&self.scope), ..self }
    }
}

struct MemoryBook<'p, 'a> {
    sync: &'p Synchronization<'a>,
    processors: &'p Processors<'a>,
    style: Style,
}

impl<'p, 'a> MemoryBook<'p, 'a> {
    fn cache_policy(&self) -> CachePolicyPage {
        let words = &self.sync.vocabulary;
        let scope_names = words.members("Scope").map(|scope| {
            let spellings = |one_space| {
                let names = self
                    .sync
                    .scope_names
                    .iter()
                    .filter(|name| name.scope == scope && name.one_address_space == one_space);
                codes(&names.map(|name| format!("{:?}", name.text)).collect::<Vec<_>>())
            };
            vec![scope.to_owned(), spellings(false), spellings(true)]
        });
        let traits: Vec<_> =
            words.members("AccessTrait").map(|name| name.replace('_', " ")).collect();
        CachePolicyPage {
            scope_names: Table::new(
                &["Scope", "`syncscope`", "For one address space"],
                scope_names,
            ),
            loads: self.by_scope(Topic::AtomicLoad),
            stores: self.by_scope(Topic::AtomicStore),
            updates: self.by_scope(Topic::Update),
            traits: self.by_processor(traits, |_, model| {
                let cells = model.policies.iter().map(|policy| {
                    let wait = (!policy.wait_first.is_empty())
                        .then(|| format!("wait for {}", codes(&policy.wait_first)));
                    sentence([wait.unwrap_or_default(), self.bits(Some(&policy.settings))])
                });
                vec![cells.collect()]
            }),
            aux: self.by_processor(vec!["Bits of `aux`".into()], |_, model| {
                let fields = model.aux_fields.iter().map(|field| {
                    let meaning =
                        field.modifier.map_or_else(|| field.meaning.replace("is_", ""), code);
                    format!(
                        "{}: {meaning}",
                        bit_range(field.mask.trailing_zeros(), field.mask.count_ones())
                    )
                });
                vec![vec![sentence(fields)]]
            }),
        }
    }

    fn fences(&self) -> FencesPage {
        let head =
            self.sync.vocabulary.members("Traffic").chain(["barrier"]).map(str::to_owned).collect();
        FencesPage {
            releases: self.by_scope(Topic::Release),
            acquires: self.by_scope(Topic::Acquire),
            traffic: self.by_processor(head, |_, model| {
                let counters = model.traffic.iter().map(|counters| codes(counters));
                vec![
                    counters.chain([self.sync.sequence_text(&model.barrier, self.style)]).collect(),
                ]
            }),
        }
    }

    fn cell(&self, topic: Topic, place: Place) -> String {
        let model = place.model;
        let parts = |half: Option<&FenceHalf>| {
            let wait = if half.is_some_and(|half| half.waits) { "wait" } else { "" };
            let control = half.map(|half| self.sync.sequence_text(&half.cache_control, self.style));
            [wait.to_owned(), control.unwrap_or_default()]
        };
        match topic {
            Topic::AtomicLoad => self.bits(place.find(&model.load_visible)),
            Topic::AtomicStore => self.bits(place.find(&model.store_available)),
            Topic::Update => self.bits(place.find(&model.atomic_update)),
            Topic::Release => sentence(parts(place.find(&model.release)).into_iter().rev()),
            Topic::Acquire => sentence(parts(place.find(&model.acquire))),
            Topic::AvLoad => self.cell(Topic::AtomicLoad, place.av()),
            Topic::AvStore => self.cell(Topic::AtomicStore, place.av()),
        }
    }

    fn bits(&self, settings: Option<&Vec<Setting>>) -> String {
        let words: Vec<_> = settings.into_iter().flatten().map(|setting| setting.text).collect();
        (self.style)(&words.join(" "))
    }

    fn model(&self, processor: &Processor) -> &'p MemoryModel<'a> {
        &self.sync.memory.models[self.sync.memory.of(processor, self.processors)]
    }

    fn head(&self, first: &[&str]) -> Vec<String> {
        let scopes = self.sync.vocabulary.members("Scope").map(markdown::text);
        first.iter().map(|&title| title.to_owned()).chain(scopes).collect()
    }

    /// A row for the default modes and for each mode that changes a cell: its feature, then a cell for each scope.
    fn rows(&self, topic: Topic, processor: &Processor<'a>) -> Vec<Vec<String>> {
        let model = self.model(processor);
        let cells = |modes| -> Vec<_> {
            let scopes = self.sync.vocabulary.members("Scope");
            scopes.map(|scope| self.cell(topic, Place { model, processor, modes, scope })).collect()
        };
        let default = cells(processor.default_modes());
        let others = MEMORY_MODES.into_iter().filter_map(|(mode, feature)| {
            let cells = cells(*processor.modes().iter().find(|&&modes| mode.holds(modes))?);
            (cells != default).then(|| [vec![(self.style)(feature)], cells].concat())
        });
        std::iter::once([vec![String::new()], default.clone()].concat()).chain(others).collect()
    }

    fn by_scope(&self, topic: Topic) -> Table {
        self.by_processor(self.head(&["Features"]), |processor, _| self.rows(topic, processor))
    }

    fn by_processor(
        &self,
        head: Vec<String>,
        rows: impl Fn(&'p Processor<'a>, &'p MemoryModel<'a>) -> Vec<Vec<String>>,
    ) -> Table {
        let rows = self.groups(rows).into_iter().flat_map(|(group, rows)| {
            let names = markdown::text(&self.processors.shortest_names(&group));
            rows.into_iter().map(move |row| [vec![names.clone()], row].concat())
        });
        Table { head: [vec!["Processors".into()], head].concat(), rows: rows.collect() }
    }

    /// The processors, in groups that have the same rows.
    fn groups<T: PartialEq>(
        &self,
        rows: impl Fn(&'p Processor<'a>, &'p MemoryModel<'a>) -> T,
    ) -> Vec<(Vec<&'p Processor<'a>>, T)> {
        let mut groups: Vec<(Vec<&Processor>, T)> = Vec::new();
        for processor in self.processors.iter() {
            let rows = rows(processor, self.model(processor));
            match groups.iter_mut().find(|group| group.1 == rows) {
                Some(group) => group.0.push(processor),
                None => groups.push((vec![processor], rows)),
            }
        }
        groups
    }
}

/// Names processors as LLVM's documentation does, with `*` after a start that only these have.
fn wildcards(group: &[&Processor], all: &Processors) -> String {
    let is_member = |one: &Processor| group.iter().any(|member| member.name == one.name);
    let pattern = |name: &str| {
        let starts = name.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| &name[..=at]);
        let mut sharers =
            starts.map(|start| (start, all.iter().filter(move |one| one.name.starts_with(start))));
        let found =
            sharers.find(|(_, those)| those.clone().all(is_member) && those.clone().count() > 1);
        found.map_or(name.to_owned(), |(start, _)| format!("{start}*"))
    };
    let mut patterns: Vec<_> = group.iter().map(|member| pattern(&member.name)).collect();
    let mut seen = rustc_hash::FxHashSet::default();
    patterns.retain(|pattern| seen.insert(pattern.clone()));
    patterns.join(", ")
}
