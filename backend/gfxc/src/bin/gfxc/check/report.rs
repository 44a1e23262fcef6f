//! Writes findings for people, and as JSON.

use gfxc_sync::check::{Action, Finding};

use super::places::{Place, Places};
use crate::failure::harmless;

pub fn text(places: &Places, findings: &[Finding]) -> String {
    let mut lines = Vec::new();
    for finding in findings {
        let Finding { severity, rule, message, .. } = finding;
        let second = places.of(finding, finding.second);
        lines.push(format!("{second}: {}: {message} [{rule}]", severity.name()));
        if let Some(first) = finding.first.map(|first| places.of(finding, first)) {
            lines.push(format!("  after {first}: {}", first.instruction));
        }
        lines.push(format!("  at    {second}: {}", second.instruction));
        if let Some(cure) = &finding.cure {
            let quoted = cure.lines(&finding.target).into_iter().map(|line| format!("`{line}`"));
            let (quoted, place) =
                (quoted.collect::<Vec<_>>().join(", "), places.of(finding, cure.offset));
            lines.push(match cure.action {
                Action::InsertBefore => format!("  cure: insert {quoted} before {place}"),
                Action::InsertAfter => format!("  cure: insert {quoted} after {place}"),
                Action::Replace if cure.insts.is_empty() => "  cure: remove it".into(),
                Action::Replace => format!("  cure: replace it with {quoted}"),
            });
        }
    }
    lines.iter().map(|line| harmless(line) + "\n").collect()
}

/// An array with an object on each line.
pub fn json(places: &Places, findings: &[Finding]) -> String {
    let one = |finding: &Finding| {
        let place = |offset| json_place(&places.of(finding, offset));
        let cure = finding.cure.as_ref().map(|cure| {
            let action = match cure.action {
                Action::InsertBefore => "insert_before",
                Action::InsertAfter => "insert_after",
                Action::Replace => "replace",
            };
            let lines: Vec<_> =
                cure.lines(&finding.target).iter().map(|line| string(line)).collect();
            let instructions = format!("[{}]", lines.join(", "));
            object(&[
                ("action", string(action)),
                ("instructions", instructions),
                ("at", place(cure.offset)),
            ])
        });
        let fields = [
            ("severity", string(finding.severity.name())),
            ("rule", string(finding.rule)),
            ("message", string(&finding.message)),
            ("first", or_null(finding.first.map(place))),
            ("second", place(finding.second)),
            ("cure", or_null(cure)),
        ];
        format!("\n  {}", object(&fields))
    };
    let items: Vec<_> = findings.iter().map(one).collect();
    format!("[{}{}]\n", items.join(","), if items.is_empty() { "" } else { "\n" })
}

fn json_place(place: &Place) -> String {
    object(&[
        ("file", string(&place.file)),
        ("line", or_null(place.line)),
        ("symbol", string(place.symbol)),
        ("offset", place.offset.to_string()),
        ("instruction", string(&place.instruction)),
    ])
}

fn object(fields: &[(&str, String)]) -> String {
    let fields: Vec<_> =
        fields.iter().map(|(name, value)| format!("\"{name}\": {value}")).collect();
    format!("{{{}}}", fields.join(", "))
}

fn or_null(value: Option<impl ToString>) -> String {
    value.map_or("null".into(), |value| value.to_string())
}

fn string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
