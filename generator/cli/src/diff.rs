//! `tdl diff`: one line for each difference, under the title of its subject.

use gfxc_generator::inspect::{Change, Difference, class_names, differences};
use gfxc_tdl::Record;

pub fn diff(old: Record, new: Record) -> String {
    let subjects = differences(old, new).into_iter().map(|subject| {
        let lines: String = subject.differences.iter().map(line).collect();
        format!("{}\n{lines}", subject.title)
    });
    subjects.collect::<Vec<_>>().join("\n")
}

fn line(difference: &Difference) -> String {
    let (sign, detail) = match &difference.change {
        Change::Added(settings) => ('+', settings.clone()),
        // What has a name or a key needs no more to say which it is.
        Change::Removed(settings) if difference.label.is_empty() => ('-', settings.clone()),
        Change::Removed(_) => ('-', String::new()),
        Change::Changed(fields) => {
            let field = |(name, old, new): &(String, _, _)| format!("{name} {old} -> {new}");
            let fields: Vec<_> = fields.iter().map(field).collect();
            ('~', fields.join(", ").trim_start().to_owned())
        }
    };
    let class = difference.record.map(class_names).unwrap_or_default();
    let what = format!("{class} {}", difference.label);
    let separator = if detail.is_empty() { "" } else { ": " };
    format!("  {sign} {}{separator}{detail}\n", what.trim())
}
