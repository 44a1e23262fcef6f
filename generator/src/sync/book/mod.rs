//! The book's pages on counters and hazards. Each rule stands once, with the processors that have it.

mod memory;

use std::fmt;

use askama::Template;
use gfxc_tdl::{Record, Result};

use super::counters::CounterModel;
use super::hazards::{Constraint, Cure, Hazard};
use super::sequence::{self, Action, Operand};
use super::wait_instruction::WaitInstruction;
use super::{Shared, Synchronization};
use crate::book::{Page, Table, markdown};
use crate::{Condition, Processors};

/// Sets text as code, in Markdown or in reStructuredText.
type Style = fn(&str) -> String;

/// Tables, each under a heading.
type Sections = Vec<(&'static str, Table)>;

#[derive(Template)]
#[template(path = "sync/counters.md", escape = "none")]
struct CountersPage {
    sections: Sections,
}

#[derive(Template)]
#[template(path = "sync/hazards.md", escape = "none")]
struct HazardsPage {
    sections: Sections,
    sets: Table,
}

impl<'a> Synchronization<'a> {
    pub fn pages(&self, processors: &Processors<'a>) -> Result<Vec<Page>> {
        let counters = CountersPage {
            sections: sections(&self.counters, processors, |model| self.counter_tables(model)),
        };
        let sets = self.vocabulary.records.defs_of("InstructionSet");
        let hazards = HazardsPage {
            sections: sections(&self.hazards, processors, |model| {
                let head = ["Rule", "Steps", "Ended by", "Cure", "Source"];
                let rules = model.rules.iter().map(|rule| self.hazard_row(rule));
                let constraints = model.constraints.iter().map(constraint_row);
                vec![
                    ("Rules", Table::new(&head, rules)),
                    (
                        "Constraints",
                        Table::new(&["Rule", "Instructions", "Cure", "Source"], constraints),
                    ),
                ]
            }),
            sets: Table::new(
                &["Set", "Meaning", "Members"],
                sets.map(|set| vec![code(set), prose(set), field(set, "members")]),
            ),
        };
        let mut pages = vec![Page::new("counters", &counters)?, Page::new("hazards", &hazards)?];
        pages.extend(self.memory_pages(processors)?);
        Ok(pages)
    }

    fn counter_tables(&self, model: &CounterModel) -> Sections {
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
            let awaited = match rule.count {
                0 => awaited,
                count => format!("{awaited} to fall to {count}"),
            };
            vec![field(rule.record, "instructions"), awaited, prose(rule.record), code(rule.source)]
        });
        let prologue = (model.prologue.iter()).map(|(record, actions)| {
            vec![code(*record), self.sequence_text(actions, markdown::code), prose(*record)]
        });
        vec![
            (
                "Counters",
                Table::new(&["Counter", "Counts", "Bits", "Locks", "Drained at calls"], counters),
            ),
            ("Wait instructions", Table::new(&["Wait", "Bits of its operand"], waits)),
            (
                "Events",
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
            ),
            (
                "Waits that no register asks for",
                Table::new(&["Rule", "Before", "Wait for", "Why", "Needed", "Source"], dependences),
            ),
            (
                "Instructions that wait by themselves",
                Table::new(&["Instructions", "Wait by themselves for", "Why", "Source"], implicit),
            ),
            (
                "Waits that LLVM leaves out",
                Table::new(&["LLVM lets", "Ignore", "On", "Why"], exemptions),
            ),
            (
                "Waits that imply others",
                Table::new(&["A wait on", "Also holds for", "Unless pending"], implied),
            ),
            (
                "Async marks",
                Table::new(&["Bit of an async mark", "Operations", "Event", "Counter"], stages),
            ),
            (
                "Kernel prologues",
                Table::new(&["Rule", "Every kernel starts with", "Why"], prologue),
            ),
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
            Cure::Insert(template) => code(self.template_text(template)),
            Cure::Wait(counters) => format!(
                "wait for {}{}",
                codes(counters),
                if rule.cure_after { ", afterwards" } else { "" }
            ),
            Cure::Pad(op) => format!("pad with {}", code(self.vocabulary.operations[*op].name)),
        };
        let when = if rule.when == Condition::ALWAYS {
            String::new()
        } else {
            format!(" Only if {}.", code(&rule.when))
        };
        let ends = states.chain(until).collect::<Vec<_>>().join(", or ");
        vec![
            format!("{}<br>{}{when}", code(record), prose(record)),
            steps.join(", then "),
            ends,
            cure,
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
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn sequence_text(&self, actions: &[Action], style: Style) -> String {
        let text = |action: &Action| match action {
            Action::Wait(counters) => format!(
                "wait for {}",
                counters.iter().map(|name| style(name)).collect::<Vec<_>>().join(", ")
            ),
            Action::Issue(template) => style(&self.template_text(template)),
        };
        actions.iter().map(text).collect::<Vec<_>>().join("; ")
    }
}

fn constraint_row(rule: &Constraint) -> Vec<String> {
    let doubt = if rule.advisory { " The instruction alone does not show it." } else { "" };
    vec![
        format!("{}<br>{}{doubt}", code(rule.record), prose(rule.record)),
        field(rule.record, "instructions"),
        markdown::doc(rule.cure),
        code(rule.source),
    ]
}

/// Merges the tables of all models, and adds a column that says where each row holds.
fn sections<T: PartialEq>(
    shared: &Shared<T>,
    all: &Processors,
    tables: impl Fn(&T) -> Sections,
) -> Sections {
    let of_model: Vec<Sections> = shared.models.iter().map(tables).collect();
    let merged = of_model[0].iter().enumerate().map(|(index, (title, first))| {
        let groups = all.grouped(|processor| &of_model[shared.of(processor, all)][index].1.rows);
        let mut rows: Vec<_> = groups.iter().collect();
        // The variants of one rule stay together.
        rows.sort_by_cached_key(|(row, _)| groups.iter().position(|(other, _)| other[0] == row[0]));
        let rows = rows.into_iter().map(|(row, on)| [&row[..], &[markdown::text(on)]].concat());
        (
            *title,
            Table { head: [&first.head[..], &["On".to_owned()]].concat(), rows: rows.collect() },
        )
    });
    merged.filter(|(_, table)| !table.rows.is_empty()).collect()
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
