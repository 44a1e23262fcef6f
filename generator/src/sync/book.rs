//! The book's pages on counters, hazards, cache policy, fences and the `av` intrinsics.

use std::fmt;

use askama::Template;
use gfxc_tdl::{Record, Result};

use super::counters::CounterModel;
use super::hazards::{Cure, Hazard};
use super::memory::{FenceHalf, MemoryModel, Row};
use super::sequence::{self, Action, Operand, Setting};
use super::wait_instruction::WaitInstruction;
use super::{Shared, Synchronization};
use crate::book::{Page, markdown};
use crate::processors::Mode;
use crate::{Condition, Modes, Processor, Processors};

/// The modes that change the memory model, and the features that select them.
const MEMORY_MODES: [(Mode, &str); 2] =
    [(Mode::ExplicitCu, "+cumode"), (Mode::Tgsplit, "+tgsplit")];

/// A Markdown table whose cells are already Markdown.
struct Table {
    head: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    fn new(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
        Table {
            head: head.iter().map(|&cell| cell.to_owned()).collect(),
            rows: rows.into_iter().collect(),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = |cells: &[String]| format!("| {} |", cells.join(" | "));
        write!(f, "{}\n|{}", line(&self.head), "---|".repeat(self.head.len()))?;
        self.rows.iter().try_for_each(|row| write!(f, "\n{}", line(row)))
    }
}

/// The tables that some processors share.
struct Section {
    heading: String,
    processors: String,
    tables: Vec<Table>,
}

#[derive(Template)]
#[template(path = "sync/counters.md", escape = "none")]
struct CountersPage {
    sections: Vec<Section>,
}

#[derive(Template)]
#[template(path = "sync/hazards.md", escape = "none")]
struct HazardsPage {
    sections: Vec<Section>,
    sets: Table,
}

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

impl<'a> Synchronization<'a> {
    pub fn pages(&self, processors: &Processors<'a>) -> Result<Vec<Page>> {
        let counters = CountersPage {
            sections: sections(&self.counters, processors, |model| self.counter_tables(model)),
        };
        let sets = self.vocabulary.records.defs_of("InstructionSet");
        let hazards = HazardsPage {
            sections: sections(&self.hazards, processors, |model| {
                let head =
                    ["Rule", "What goes wrong", "Steps", "Ended by", "Cure", "When", "Source"];
                vec![Table::new(&head, model.rules.iter().map(|rule| self.hazard_row(rule)))]
            }),
            sets: Table::new(
                &["Set", "Meaning", "Members"],
                sets.map(|set| vec![code(set), prose(set), field(set, "members")]),
            ),
        };
        let book = MemoryBook { sync: self, processors };
        let av = AvPage {
            loads: book.by_scope(|place| bits(place.av().find(&place.model.load_visible))),
            stores: book.by_scope(|place| bits(place.av().find(&place.model.store_available))),
        };
        Ok(vec![
            Page::new("counters", &counters)?,
            Page::new("hazards", &hazards)?,
            Page::new("cache-policy", &book.cache_policy())?,
            Page::new("fences", &book.fences())?,
            Page::new("av", &av)?,
        ])
    }

    fn counter_tables(&self, model: &CounterModel) -> Vec<Table> {
        let counters = model.counters.iter().map(|counter| {
            let is_raised = model.events_of(counter).next().is_some();
            let locks = if is_raised { counter.locks } else { "" };
            vec![
                code(counter.record),
                prose(counter.record),
                counter.width.to_string(),
                locks.into(),
                yes(counter.drained_at_calls),
            ]
        });
        let waits = model.waits.iter().map(|wait| vec![code(wait.op), layout(wait)]);
        let events = model.events.iter().map(|event| {
            let (record, order) = (event.record, event.queue.unwrap_or("unordered"));
            vec![
                code(record),
                field(record, "instructions"),
                codes(&event.raises),
                code(order),
                yes(event.writes_in_order),
                codes(&event.uncounted),
                yes(event.expert),
            ]
        });
        let dependences = model.dependences.iter().map(|rule| {
            let needed = match (rule.advisory, rule.if_aliased) {
                (true, _) => "if the program says so",
                (_, true) => "if addresses overlap",
                _ => "always",
            };
            vec![
                code(rule.record),
                field(rule.record, "before"),
                codes(&[&rule.events[..], &rule.counters].concat()),
                prose(rule.record),
                needed.into(),
                code(rule.source),
            ]
        });
        let implied = model
            .implied_waits
            .iter()
            .map(|rule| vec![code(rule.counter), code(rule.implied), codes(&rule.unless)]);
        let stages = model.stages.iter().map(|stage| {
            vec![stage.bit.to_string(), prose(stage.record), code(stage.event), code(stage.counter)]
        });
        let exemptions = model.exemptions.iter().map(|rule| {
            let instructions = field(rule.record, "instructions");
            vec![instructions, code(rule.event), code(rule.counter), prose(rule.record)]
        });
        let implicit = model.implicit_waits.iter().map(|rule| {
            let awaited = codes(&[&rule.events[..], &rule.counters].concat());
            vec![field(rule.record, "instructions"), awaited, prose(rule.record), code(rule.source)]
        });
        let prologue = (model.prologue.iter()).map(|(record, actions)| {
            vec![code(*record), self.sequence_text(actions), prose(*record)]
        });
        vec![
            Table::new(&["Counter", "Counts", "Bits", "Locks", "Drained at calls"], counters),
            Table::new(&["Wait", "Bits of its operand"], waits),
            Table::new(
                &[
                    "Event",
                    "Instructions",
                    "Raises",
                    "Order",
                    "Writes in order",
                    "LLVM does not count on",
                    "Expert mode",
                ],
                events,
            ),
            Table::new(&["Rule", "Before", "Wait for", "Why", "Needed", "Source"], dependences),
            Table::new(&["Instructions", "Wait by themselves for", "Why", "Source"], implicit),
            Table::new(&["LLVM lets", "Ignore", "On", "Why"], exemptions),
            Table::new(&["A wait on", "Also holds for", "Unless pending"], implied),
            Table::new(&["Bit of an async mark", "Operations", "Event", "Counter"], stages),
            Table::new(&["Rule", "Every kernel starts with", "Why"], prologue),
        ]
    }

    fn hazard_row(&self, rule: &Hazard) -> Vec<String> {
        let record = rule.record;
        let via = (rule.steps.len() > 2).then(|| field(record, "via"));
        let steps: Vec<_> = [Some(field(record, "first")), via, Some(field(record, "second"))]
            .into_iter()
            .flatten()
            .collect();
        let states = rule.distances.iter().filter(|distance| distance.1.is_none());
        let states = states
            .map(|(count, _)| format!("{count} wait state{}", if *count == 1 { "" } else { "s" }));
        let until = Some(field(record, "until")).filter(|until| until != "`none`");
        let cure = match &rule.cure {
            Cure::Insert(template) => self.template_text(template),
            Cure::Wait(counters) => format!(
                "wait for {}{}",
                codes(counters),
                if rule.cure_after { ", afterwards" } else { "" }
            ),
            Cure::Pad(op) => format!("pad with {}", code(self.vocabulary.operations[*op].name)),
        };
        let when = if rule.when == Condition::ALWAYS { String::new() } else { code(&rule.when) };
        let ends = states.chain(until).collect::<Vec<_>>().join(", or ");
        vec![
            code(record),
            prose(record),
            steps.join(", then "),
            ends,
            cure,
            when,
            code(rule.source),
        ]
    }

    fn template_text(&self, template: &sequence::Template) -> String {
        let operands = template.operands.iter().map(|operand| match *operand {
            Operand::Constant(value @ ..=64) => value.to_string(),
            Operand::Constant(value) => format!("{value:#x}"),
            Operand::Register { file, index: 0, dwords: 1 } if !file.ends_with("gpr") => {
                file.to_owned()
            }
            Operand::Register { file, index, dwords } => format!("{file}({index}, {dwords})"),
            Operand::Borrowed(role) => role.to_owned(),
        });
        let operands = operands.collect::<Vec<_>>().join(", ");
        let words = [self.vocabulary.operations[template.op].name, &operands].into_iter();
        let words = words.chain(template.settings.iter().map(|setting| setting.text));
        code(words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
    }

    fn sequence_text(&self, actions: &[Action]) -> String {
        let text = |action: &Action| match action {
            Action::Wait(counters) => format!("wait for {}", codes(counters)),
            Action::Issue(template) => self.template_text(template),
        };
        actions.iter().map(text).collect::<Vec<_>>().join("; ")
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
            loads: self.by_scope(|place| bits(place.find(&place.model.load_visible))),
            stores: self.by_scope(|place| bits(place.find(&place.model.store_available))),
            updates: self.by_scope(|place| bits(place.find(&place.model.atomic_update))),
            traits: self.by_processor(traits, |_, model| {
                let cells = model.policies.iter().map(|policy| {
                    let wait = (!policy.wait_first.is_empty())
                        .then(|| format!("wait for {}", codes(&policy.wait_first)));
                    sentence([wait.unwrap_or_default(), bits(Some(&policy.settings))])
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
        let parts = |half: Option<&FenceHalf>| {
            let wait = if half.is_some_and(|half| half.waits) { "wait" } else { "" };
            [
                wait.to_owned(),
                half.map(|half| self.sync.sequence_text(&half.cache_control)).unwrap_or_default(),
            ]
        };
        let head =
            self.sync.vocabulary.members("Traffic").chain(["barrier"]).map(str::to_owned).collect();
        FencesPage {
            releases: self.by_scope(|place| {
                sentence(parts(place.find(&place.model.release)).into_iter().rev())
            }),
            acquires: self.by_scope(|place| sentence(parts(place.find(&place.model.acquire)))),
            traffic: self.by_processor(head, |_, model| {
                let counters = model.traffic.iter().map(|counters| codes(counters));
                vec![counters.chain([self.sync.sequence_text(&model.barrier)]).collect()]
            }),
        }
    }

    /// A table with a column for each scope, and a row for each mode that changes a cell.
    fn by_scope(&self, cell: impl Fn(Place<'p, 'a>) -> String) -> Table {
        let scopes = || self.sync.vocabulary.members("Scope");
        let head = std::iter::once("Features").chain(scopes()).map(str::to_owned).collect();
        self.by_processor(head, |processor, model| {
            let cells = |modes| {
                scopes()
                    .map(|scope| cell(Place { model, processor, modes, scope }))
                    .collect::<Vec<_>>()
            };
            let default = cells(processor.default_modes());
            let others = MEMORY_MODES.into_iter().filter_map(|(mode, feature)| {
                let cells = cells(*processor.modes().iter().find(|&&modes| mode.holds(modes))?);
                (cells != default).then(|| [vec![code(feature)], cells].concat())
            });
            std::iter::once([vec![String::new()], default.clone()].concat()).chain(others).collect()
        })
    }

    /// A table of each processor's rows. Processors that have the same rows share them.
    fn by_processor(
        &self,
        head: Vec<String>,
        rows: impl Fn(&'p Processor<'a>, &'p MemoryModel<'a>) -> Vec<Vec<String>>,
    ) -> Table {
        let mut groups: Vec<(Vec<&Processor>, Vec<Vec<String>>)> = Vec::new();
        for (processor, &model) in self.processors.iter().zip(&self.sync.memory.of_processor) {
            let rows = rows(processor, &self.sync.memory.models[model]);
            match groups.iter_mut().find(|group| group.1 == rows) {
                Some(group) => group.0.push(processor),
                None => groups.push((vec![processor], rows)),
            }
        }
        let rows = groups.into_iter().flat_map(|(processors, rows)| {
            rows.into_iter().map(move |row| [vec![names(&processors)], row].concat())
        });
        Table { head: [vec!["Processors".into()], head].concat(), rows: rows.collect() }
    }
}

fn sections<T: PartialEq>(
    shared: &Shared<T>,
    all: &Processors,
    tables: impl Fn(&T) -> Vec<Table>,
) -> Vec<Section> {
    let section = |(index, model)| {
        let users = shared.users(index, all);
        let heading =
            format!("{}{}", users[0].name, if users.len() > 1 { " and others" } else { "" });
        let tables = tables(model).into_iter().filter(|table| !table.rows.is_empty()).collect();
        Section { heading, processors: names(&users), tables }
    };
    shared.models.iter().enumerate().map(section).collect()
}

fn names(processors: &[&Processor]) -> String {
    processors
        .iter()
        .map(|processor| markdown::text(&processor.name))
        .collect::<Vec<_>>()
        .join(", ")
}

fn layout(wait: &WaitInstruction) -> String {
    let counter = |counter| {
        let ranges = wait.pieces_of(counter).map(|piece| bit_range(piece.at, piece.width));
        format!("{} {}", code(counter), ranges.collect::<Vec<_>>().join(" and "))
    };
    sentence(wait.counters().into_iter().map(counter))
}

fn bit_range(low: u32, width: u32) -> String {
    if width == 1 { low.to_string() } else { format!("{}:{low}", low + width - 1) }
}

fn bits(settings: Option<&Vec<Setting>>) -> String {
    let words: Vec<_> = settings.into_iter().flatten().map(|setting| setting.text).collect();
    if words.is_empty() { String::new() } else { code(words.join(" ")) }
}

fn sentence(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

fn yes(holds: bool) -> String {
    if holds { "yes" } else { "" }.to_owned()
}

fn code(text: impl fmt::Display) -> String {
    markdown::code(&text.to_string())
}

fn codes(texts: &[impl fmt::Display]) -> String {
    texts.iter().map(code).collect::<Vec<_>>().join(", ")
}

fn field(record: Record, name: &str) -> String {
    record.value(name).map(code).unwrap_or_default()
}

fn prose(record: Record) -> String {
    markdown::doc(record.doc())
}
