//! What differs between two processors or families. Members are paired by name or key and compared by value,
//! so one that is written again unchanged is no difference.

use gfxc_tdl::{Record, RecordId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{by_subject, class_names, fingerprint, label, settings, spell_field};
use crate::processors::llvm_features;

pub struct Subject<'a> {
    pub title: &'static str,
    pub differences: Vec<Difference<'a>>,
}

pub struct Difference<'a> {
    /// The member, as it is now or as it was when it was removed. Facts and features have none.
    pub record: Option<Record<'a>>,
    pub label: String,
    pub change: Change,
}

pub enum Change {
    /// With its settings.
    Added(String),
    Removed(String),
    /// Each field with its old and its new value. A fact's has no name.
    Changed(Vec<(String, String, String)>),
}

/// The subjects in which `new` differs from `old`.
pub fn differences<'a>(old: Record<'a>, new: Record<'a>) -> Vec<Subject<'a>> {
    let mut subjects = vec![Subject { title: "Facts", differences: facts(old, new) }];
    for ((title, before), (_, after)) in by_subject(old).into_iter().zip(by_subject(new)) {
        let lists_features =
            |member: &Record| member.is_a("GainsFeatures") || member.is_a("LosesFeatures");
        let has_features = before.iter().chain(&after).any(lists_features);
        let mut differences = if has_features { features(old, new) } else { Vec::new() };
        differences.extend(members(&before, &after));
        differences.retain(|difference| !difference.record.as_ref().is_some_and(lists_features));
        subjects.push(Subject { title, differences });
    }
    subjects.retain(|subject| !subject.differences.is_empty());
    subjects
}

fn facts<'a>(old: Record, new: Record) -> Vec<Difference<'a>> {
    let is_parameter =
        |name: &str| new.fields().any(|(at, _)| at.is_parameter && &*at.name == name);
    let changed = changed_fields(old, new).into_iter().filter(|(name, ..)| !is_parameter(name));
    let difference = |(label, before, after)| {
        let change = Change::Changed(vec![(String::new(), before, after)]);
        Difference { record: None, label, change }
    };
    changed.map(difference).collect()
}

fn features<'a>(old: Record, new: Record) -> Vec<Difference<'a>> {
    let [old, new] = [old, new].map(|record| llvm_features(record).unwrap_or_default());
    let lost = old.difference(&new).map(|name| (name, Change::Removed(String::new())));
    let gained = new.difference(&old).map(|name| (name, Change::Added(String::new())));
    let all = lost.chain(gained);
    all.map(|(name, change)| Difference { record: None, label: name.to_string(), change }).collect()
}

fn members<'a>(before: &[Record<'a>], after: &[Record<'a>]) -> Vec<Difference<'a>> {
    let ids = |list: &[Record]| list.iter().map(|member| member.id()).collect();
    let (old_ids, new_ids): (FxHashSet<RecordId>, FxHashSet<RecordId>) = (ids(before), ids(after));
    let gone: Vec<_> = before.iter().filter(|member| !new_ids.contains(&member.id())).collect();
    let mut unpaired: FxHashMap<_, _> = gone.iter().map(|&&old| (identity(old), old)).collect();
    let difference =
        |record, change| Difference { record: Some(record), label: label(record), change };
    let mut later = Vec::new();
    for &new in after.iter().filter(|member| !old_ids.contains(&member.id())) {
        let Some(old) = unpaired.remove(&identity(new)) else {
            later.push(difference(new, Change::Added(settings(new, |field| !field.is_key))));
            continue;
        };
        let mut fields = changed_fields(old, new);
        let [old_members, new_members] = [old, new].map(nested);
        if old_members != new_members {
            fields.push(("members".to_owned(), old_members, new_members));
        }
        later.extend((!fields.is_empty()).then(|| difference(new, Change::Changed(fields))));
    }
    let removed = gone.into_iter().filter(|&&old| unpaired.contains_key(&identity(old)));
    removed
        .map(|&old| difference(old, Change::Removed(settings(old, |field| !field.is_key))))
        .chain(later)
        .collect()
}

/// Equal for a member and its replacement. One with neither a name nor keys is known by its values.
fn identity(member: Record) -> String {
    match label(member) {
        name if !member.is_anonymous() => name,
        keys if !keys.is_empty() => format!("{} {keys}", class_names(member)),
        _ => {
            let values: Vec<_> = member.fields().map(|(_, value)| fingerprint(value)).collect();
            format!("{}<{}>", class_names(member), values.join(", "))
        }
    }
}

fn changed_fields(old: Record, new: Record) -> Vec<(String, String, String)> {
    let changed = new.fields().filter_map(|(field, after)| {
        let before =
            old.value(&field.name).filter(|&before| fingerprint(before) != fingerprint(after))?;
        Some((field.name.to_string(), spell_field(field, before), spell_field(field, after)))
    });
    changed.collect()
}

fn nested(owner: Record) -> String {
    let texts = owner.members().map(|member| format!("<{}>", settings(member, |_| true)));
    format!("[{}]", texts.collect::<Vec<_>>().join(", "))
}
