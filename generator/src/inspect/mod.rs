//! Records as people read them: spelt out, sorted by subject, and compared. `tdl show`, `tdl diff` and the
//! book's pages on families share this. It needs no knowledge of a class, so new ones are covered too.

mod differences;

use gfxc_tdl::{Field, Record, Value, ValueKind};

pub use differences::{Change, Difference, Subject, differences};

/// Subjects in the order in which they are shown, each with the classes of its records.
const SUBJECTS: [(&str, &[&str]); 11] = [
    ("LLVM features", &["GainsFeatures", "LosesFeatures", "SwitchName"]),
    (
        "Registers and constants",
        &["VgprFile", "SgprLimit", "Registers", "InlineFloat", "InlineIntegers"],
    ),
    (
        "Kernel entry",
        &["EntryInput", "HiddenArgument", "DescriptorField", "KernelPrologue", "LaunchField"],
    ),
    ("Instructions", &["Opcode", "DualOpcode", "Mnemonic", "Alias"]),
    ("Encodings", &["Encoding", "SpareBits"]),
    ("Syntax", &["Syntax", "Keyword"]),
    (
        "Counters and events",
        &[
            "Counter",
            "WaitInstruction",
            "Event",
            "ImpliedWait",
            "ImplicitWait",
            "Dependence",
            "Exemption",
            "ExpertMode",
            "AsyncStage",
        ],
    ),
    ("Hazards", &["Hazard"]),
    (
        "Memory model",
        &["ScopeRow", "AvScope", "TrafficCounters", "AccessPolicy", "AuxField", "BarrierSequence"],
    ),
    (
        "Resources and hardware registers",
        &["ResourceField", "TensorField", "ModeField", "HardwareRegister"],
    ),
    ("Others", &[]),
];

/// The members of a record under the titles of their subjects. A subject may have none.
pub fn by_subject(owner: Record<'_>) -> Vec<(&'static str, Vec<Record<'_>>)> {
    let mut subjects: Vec<_> = SUBJECTS.iter().map(|&(title, _)| (title, Vec::new())).collect();
    let mut by_class = rustc_hash::FxHashMap::default();
    for member in owner.members() {
        let find = || {
            let holds =
                |(_, classes): &(_, &[&str])| classes.iter().any(|class| member.is_a(class));
            SUBJECTS.iter().position(holds).unwrap_or(SUBJECTS.len() - 1)
        };
        let class = member.classes().next().map(|class| class.id);
        subjects[*by_class.entry(class).or_insert_with(find)].1.push(member);
    }
    subjects
}

/// The classes that its definition names.
pub fn class_names(record: Record) -> String {
    record.classes().map(|class| &*class.name).collect::<Vec<_>>().join(", ")
}

/// Its name, or else the values of its keys. It is empty if there are neither.
pub fn label(record: Record) -> String {
    if !record.is_anonymous() {
        return record.name().to_owned();
    }
    let keys = record.fields().filter(|(field, _)| field.is_key);
    keys.map(|(_, value)| spell(value)).collect::<Vec<_>>().join(" ")
}

/// Whether nothing has set the field since its declaration.
pub fn is_default(record: Record, field: &Field) -> bool {
    record.set_at(&field.name) == Some(field.span)
}

/// A value as source text, with the arguments of anonymous records.
pub fn spell(value: Value) -> String {
    spell_with(value, DEPTH_SHOWN, |record, field, value| {
        let places = [record.set_at(&field.name), Some(value.span())];
        places.into_iter().flatten().any(|place| record.span().contains(place))
    })
}

/// A text that differs for values that differ.
fn fingerprint(value: Value) -> String {
    spell_with(value, DEPTH_SHOWN, |_, _, _| true)
}

/// A field's value; an ELF number is known by its hexadecimal digits.
pub fn spell_field(field: &Field, value: Value) -> String {
    match value.get::<u8>() {
        Ok(number) if &*field.name == "elf_mach" => format!("{number:#04x}"),
        _ => spell(value),
    }
}

/// `a = 1, b = 2`, for those fields that pass `test` and do not have their defaults.
pub fn settings(record: Record, test: fn(&Field) -> bool) -> String {
    let set = record.fields().filter(|(field, _)| test(field) && !is_default(record, field));
    let set = set.map(|(field, value)| format!("{} = {}", field.name, spell_field(field, value)));
    set.collect::<Vec<_>>().join(", ")
}

/// Anonymous records can refer to each other in a circle.
const DEPTH_SHOWN: usize = 3;

fn spell_with(value: Value, depth: usize, is_shown: fn(Record, &Field, Value) -> bool) -> String {
    match value.kind() {
        ValueKind::Record(record) if record.is_anonymous() && depth > 0 => {
            let shown = record.fields().filter(|&(field, value)| is_shown(record, field, value));
            let shown = shown.map(|(field, value)| {
                format!("{} = {}", field.name, spell_with(value, depth - 1, is_shown))
            });
            format!("{}<{}>", class_names(record), shown.collect::<Vec<_>>().join(", "))
        }
        ValueKind::List(items) => {
            let items: Vec<_> =
                items.into_iter().map(|item| spell_with(item, depth, is_shown)).collect();
            format!("[{}]", items.join(", "))
        }
        _ => value.to_string(),
    }
}
