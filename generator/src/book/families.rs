//! A page for each family: its processors, what it has, and what changed from its parent.

use askama::Template;
use gfxc_tdl::{Class, Record, Result};

use super::markdown::{code, codes, text};
use super::{Page, Table, filters};
use crate::inspect::{self, Change, Difference, Subject, class_names};
use crate::rust::snake;
use crate::{Model, Processor};

/// More changes of one kind than this are listed by name alone.
const MOST_DETAILED: usize = 24;

#[derive(Template)]
#[template(path = "family.md", escape = "none")]
struct FamilyPage<'a> {
    family: Record<'a>,
    parent: Option<String>,
    children: Vec<String>,
    processors: Table,
    /// What each processor has, if the family has any.
    contents: Option<Contents>,
    /// Each subject's title and Markdown.
    changes: Vec<(&'static str, String)>,
}

struct Contents {
    instructions: usize,
    formats: String,
    counters: String,
    events: String,
    hazards: String,
    /// Each table by scope, and the processors that have it.
    scopes: Vec<(String, String)>,
}

pub fn pages(model: &Model) -> Result<Vec<Page>> {
    let families = || model.processors.families();
    let page = |family: Record| {
        let own = model.processors.iter().filter(|processor| processor.family() == Some(family));
        let own: Vec<_> = own.collect();
        let changes = family.parent().map(|parent| inspect::differences(parent, family));
        let page = FamilyPage {
            family,
            parent: family.parent().map(link),
            children: families().filter(|child| child.parent() == Some(family)).map(link).collect(),
            processors: Table::new(
                &["Processor", "ELF number", "How it differs from the family"],
                own.iter().map(|processor| processor_row(processor, family)),
            ),
            contents: (!own.is_empty()).then(|| contents(model, family)),
            changes: changes
                .iter()
                .flatten()
                .map(|subject| (subject.title, section(subject)))
                .collect(),
        };
        Page::new(&format!("family-{}", family.name()), &page).map(Page::nested)
    };
    families().map(page).collect()
}

/// A link to the page of a family, or the name of anything else.
pub fn link(target: Record) -> String {
    let name = text(target.name());
    if target.is_a("Family") { format!("[{name}](family-{}.md)", target.name()) } else { name }
}

fn processor_row(processor: &Processor, family: Record) -> Vec<String> {
    let mut lines = Vec::new();
    for subject in inspect::differences(family, processor.record) {
        let shown = subject.differences.iter().filter(|difference| difference.label != "elf_mach");
        let words = shown.map(|difference| match &difference.change {
            Change::Added(_) => format!("+{}", name_of(difference)),
            Change::Removed(_) => format!("−{}", name_of(difference)),
            Change::Changed(fields) if difference.record.is_none() => {
                code(&format!("{} = {}", difference.label, fields[0].2))
            }
            Change::Changed(_) => name_of(difference),
        });
        let mut words: Vec<_> = words.collect();
        words.dedup();
        lines.extend(
            (!words.is_empty()).then(|| format!("{}: {}", subject.title, words.join(", "))),
        );
    }
    let mach = processor.record.get("elf_mach").unwrap_or(0u8);
    vec![text(&processor.name), format!("{mach:#04x}"), lines.join("<br>")]
}

fn name_of(difference: &Difference) -> String {
    match difference.record {
        Some(record) if difference.label.is_empty() => code(&class_names(record)),
        _ => code(&difference.label),
    }
}

fn contents(model: &Model, family: Record) -> Contents {
    let encodings = family.members_of("Encoding");
    let mut formats: Vec<Record> = encodings
        .flat_map(|encoding| encoding.get::<Vec<_>>("formats").unwrap_or_default())
        .collect();
    formats.sort_by_key(|format| format.span());
    formats.dedup();
    let formats = formats.iter().filter(|format| !format.is_anonymous()).map(|format| {
        format!("[{}](encodings.md#{})", code(format.name()), format.name().to_lowercase())
    });
    let names = |class| codes(family.members_of(class).map(Record::name));
    let hazards: Vec<_> = family.members_of("Hazard").map(|rule| code(&rule.to_string())).collect();
    let scopes = model.processors.grouped(|processor| {
        let table = || model.sync.scope_summary(&model.processors, processor).to_string();
        (processor.family().map(Record::id) == Some(family.id())).then(table)
    });
    Contents {
        scopes,
        instructions: family.members_of("Opcode").count(),
        formats: formats.collect::<Vec<_>>().join(", "),
        counters: names("Counter"),
        events: names("Event"),
        hazards: folded("Rules", &hazards),
    }
}

/// What is new, gone or changed is named in a list. A change is spelt out in a table if there are few like it,
/// and so is a new row that has no name.
fn section(subject: &Subject) -> String {
    let mut groups: Vec<((&str, String), Vec<&Difference>)> = Vec::new();
    for difference in &subject.differences {
        let verb = match difference.change {
            Change::Added(_) => "New",
            Change::Removed(_) => "Removed",
            Change::Changed(_) => "Changed",
        };
        let key = (verb, difference.record.map_or("features".to_owned(), kind));
        match groups.iter_mut().find(|group| group.0 == key) {
            Some((_, members)) => members.push(difference),
            None => groups.push((key, vec![difference])),
        }
    }
    let (mut parts, mut table) = (Vec::new(), Table::new(&["What", "In the parent", "Here"], []));
    for ((verb, kind), members) in groups {
        let rows = members.iter().map(|difference| row(difference)).collect::<Option<Vec<_>>>();
        match rows.filter(|rows| rows.len() <= MOST_DETAILED || members[0].record.is_none()) {
            Some(rows) => table.rows.extend(rows),
            None => {
                let mut names: Vec<_> =
                    members.iter().map(|difference| name_of(difference)).collect();
                names.dedup();
                parts.push(folded(&format!("{verb} {kind}"), &names));
            }
        }
    }
    parts.extend((!table.rows.is_empty()).then(|| table.to_string()));
    parts.join("\n\n")
}

/// A long list opens on a click.
fn folded(title: &str, names: &[String]) -> String {
    if names.len() <= MOST_DETAILED {
        return format!("**{title}:** {}", names.join(", "));
    }
    format!(
        "<details><summary><b>{title}</b> ({})</summary>\n\n{}\n\n</details>",
        names.len(),
        names.join(", ")
    )
}

fn row(difference: &Difference) -> Option<Vec<String>> {
    let (before, after) = match &difference.change {
        Change::Added(settings) if difference.label.is_empty() => (String::new(), code(settings)),
        Change::Added(_) | Change::Removed(_) => return None,
        Change::Changed(fields) => {
            let setting = |name: &str, value: &str| match name {
                "" => code(value),
                _ => code(&format!("{name} = {value}")),
            };
            let cells =
                fields.iter().map(|(name, old, new)| (setting(name, old), setting(name, new)));
            let (old, new): (Vec<_>, Vec<_>) = cells.unzip();
            (old.join("<br>"), new.join("<br>"))
        }
    };
    Some(vec![name_of(difference), before, after])
}

/// The most general class of a record, as plural words.
fn kind(record: Record) -> String {
    let classes = record.records().classes();
    let own = classes.iter().filter(|class| record.classes().any(|own| own.is_a(class.id)));
    let heirs = |root: &&Class| classes.iter().filter(|class| class.is_a(root.id)).count();
    let words = own.max_by_key(heirs).map_or("record".to_owned(), |class| snake(&class.name));
    let words = words.replace('_', " ");
    match (words.strip_suffix('y'), words.ends_with('x') || words.ends_with("as")) {
        (Some(stem), _) => format!("{stem}ies"),
        (_, true) => words + "es",
        _ => format!("{}s", words.trim_end_matches('s')),
    }
}
