//! `tdl show` and `tdl dump`: records as text, with a comment that says where each value came from.

use gfxc_generator::inspect::{by_subject, class_names, is_default, settings, spell_field};
use gfxc_tdl::{Diagnostic, Field, Record, Records, Sources, Span, Value, ValueKind};

use crate::Failure;

/// Comments start in one column, except on lines longer than this.
const WIDEST_ALIGNED: usize = 60;

/// All of `target`, or the parts of it that `name` stands for.
pub fn show(sources: &Sources, target: Record, name: Option<&str>) -> Result<String, Failure> {
    let mut listing = Listing { sources, lines: Vec::new() };
    let Some(name) = name else {
        listing.record(target, 0);
        return Ok(listing.finish());
    };
    if let Some((field, value)) = target.fields().find(|(field, _)| &*field.name == name) {
        listing.doc(&field.doc, 0);
        listing.field(target, field, value, 0);
    }
    // An instruction may be asked for as this processor spells it.
    let spelt = target.members_of("Mnemonic").filter(|row| row.get("text") == Ok(name));
    let names: Vec<&str> = spelt.filter_map(first_key).chain([name]).collect();
    let definitions = names.iter().filter_map(|name| target.records().def(name));
    let members = target.members().filter(|&member| {
        member.is_a(name) || names.iter().any(|name| answers_to(member).any(|own| own == *name))
    });
    for record in members.chain(definitions) {
        listing.blank();
        listing.record(record, 0);
    }
    if listing.lines.is_empty() {
        let fields = target.fields().map(|(field, _)| &*field.name);
        let classes = target.members().flat_map(Record::classes).map(|class| &*class.name);
        let known = fields.chain(classes).chain(target.members().flat_map(answers_to));
        let error = Diagnostic::unplaced(format!("`{target}` has nothing named `{name}`"));
        return Err(Failure::Usage(error.suggest(name, known)));
    }
    Ok(listing.finish())
}

/// Every top-level record on a line, and beneath it the members that are written in it.
pub fn dump(sources: &Sources, records: &Records) -> String {
    let mut listing = Listing { sources, lines: Vec::new() };
    let mut pending: Vec<_> = records.defs().map(|record| (record, 0)).collect();
    pending.reverse();
    while let Some((record, depth)) = pending.pop() {
        listing.summary(record, depth);
        let own = record.members().filter(|member| member.owner() == Some(record));
        let first = pending.len();
        pending.extend(own.map(|member| (member, depth + 1)));
        pending[first..].reverse();
    }
    listing.finish()
}

fn first_key(record: Record<'_>) -> Option<&str> {
    let (_, value) = record.fields().find(|(field, _)| field.is_key)?;
    match value.kind() {
        ValueKind::Record(key) => Some(key.name()),
        _ => value.get().ok(),
    }
}

fn answers_to(member: Record<'_>) -> impl Iterator<Item = &str> {
    std::iter::once(member.name()).chain(first_key(member)).filter(|name| !name.is_empty())
}

/// `def name : Class`
pub fn heading(record: Record) -> String {
    let classes = class_names(record);
    let parts = ["def", record.name(), if classes.is_empty() { "" } else { ":" }, &classes];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

struct Listing<'a> {
    sources: &'a Sources,
    /// Each with its comment.
    lines: Vec<(String, String)>,
}

impl Listing<'_> {
    fn line(&mut self, depth: usize, text: &str, comment: String) {
        self.lines.push(("  ".repeat(depth) + text, comment));
    }

    fn blank(&mut self) {
        if !self.lines.is_empty() {
            self.line(0, "", String::new());
        }
    }

    fn doc(&mut self, doc: &str, depth: usize) {
        doc.lines()
            .for_each(|line| self.line(depth, format!("/// {line}").trim_end(), String::new()));
    }

    fn origin(&self, source: Option<&str>, span: Span) -> String {
        let at = self.sources.location(span);
        let source = source.filter(|name| !name.is_empty()).map(|name| format!("{name}, "));
        format!("{}{}:{}", source.unwrap_or_default(), at.path.display(), at.line)
    }

    fn origin_of(&self, record: Record) -> String {
        self.origin(record.owner().map(Record::name), record.span())
    }

    fn field(&mut self, record: Record, field: &Field, value: Value, depth: usize) {
        let set_at = record.set_at(&field.name);
        let lineage = std::iter::successors(Some(record), |record| record.parent());
        let setter = lineage.take_while(|record| record.set_at(&field.name) == set_at).last();
        let source = if is_default(record, field) {
            Some("default")
        } else {
            setter.filter(|_| record.parent().is_some() && !field.is_parameter).map(Record::name)
        };
        let origin = self.origin(source, value.span());
        self.line(depth, &format!("{} = {};", field.name, spell_field(field, value)), origin);
    }

    fn summary(&mut self, record: Record, depth: usize) {
        let settings = Some(settings(record, |_| true)).filter(|text| !text.is_empty());
        let arguments = settings.map_or(String::new(), |text| format!("<{text}>"));
        self.line(depth, &format!("{}{arguments};", heading(record)), self.origin_of(record));
    }

    fn record(&mut self, record: Record, depth: usize) {
        self.doc(record.doc(), depth);
        self.line(depth, &format!("{} {{", heading(record)), self.origin_of(record));
        record.fields().for_each(|(field, value)| self.field(record, field, value, depth + 1));
        for (title, members) in by_subject(record) {
            if !members.is_empty() && record.is_a("Target") {
                self.blank();
                self.line(depth + 1, &format!("// {title}"), String::new());
            }
            members.into_iter().for_each(|member| self.summary(member, depth + 1));
        }
        self.line(depth, "}", String::new());
    }

    fn finish(self) -> String {
        let commented = self.lines.iter().filter(|(_, comment)| !comment.is_empty());
        let widths = commented.map(|(text, _)| text.chars().count());
        let column = widths.filter(|&width| width <= WIDEST_ALIGNED).max().unwrap_or(0);
        let line = |(text, comment): &(String, String)| match comment.as_str() {
            "" => format!("{text}\n"),
            _ => format!("{text:column$}  // {comment}\n"),
        };
        self.lines.iter().map(line).collect()
    }
}
