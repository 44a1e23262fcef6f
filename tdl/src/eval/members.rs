//! Nested members: finding them by name, and merging a record's own with those that it inherits.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expand::Rank;
use super::stale::Reading;
use super::{Eval, Evaluator, Failed, Memo};
use crate::records::Members;
use crate::value::Data;
use crate::{ClassId, Diagnostic, Name, RecordId, Span, Spanned};

pub enum Removal {
    Named(Spanned<Name>),
    All(ClassId),
}

/// What a record's own bodies say about members.
#[derive(Default)]
pub struct Nest {
    own: Vec<(Rank, RecordId)>,
    pub by_name: FxHashMap<Name, (Rank, RecordId)>,
    removals: Vec<(Rank, Removal)>,
    removed_names: FxHashSet<Name>,
    removed_classes: Vec<ClassId>,
    /// An error kept some members from being declared, so an unknown name may be no fault.
    pub incomplete: bool,
    pub readings: Vec<Reading>,
    pub merged: Memo<Option<Arc<Members>>>,
}

impl Nest {
    /// Returns the member of the same name in the same body, if there is one.
    pub fn add(&mut self, rank: Rank, name: Option<&Name>, id: RecordId) -> Option<RecordId> {
        if let Some(name) = name {
            let entry = self.by_name.entry(name.clone()).or_insert((rank, id));
            if entry.1 != id && entry.0.body == rank.body {
                return Some(entry.1);
            }
            *entry = (rank, id).max(*entry);
        }
        self.own.push((rank, id));
        None
    }

    pub fn remove(&mut self, rank: Rank, removal: Removal) {
        match &removal {
            Removal::Named(name) => _ = self.removed_names.insert(name.value.clone()),
            Removal::All(class) if !self.removed_classes.contains(class) => {
                self.removed_classes.push(*class)
            }
            Removal::All(_) => {}
        }
        self.removals.push((rank, removal));
    }
}

impl Evaluator<'_> {
    /// A record and those that it inherits, nearest first.
    pub(super) fn lineage(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        std::iter::successors(Some(id), |&id| self.node(id).parent)
    }

    pub(super) fn is_a(&self, id: RecordId, class: ClassId) -> bool {
        let node = self.node(id);
        node.classes.iter().any(|&own| self.declared.is_a(own, class)) || node.has_unknown_class()
    }

    pub(super) fn member_named(&self, id: RecordId, name: &str) -> Option<RecordId> {
        let nest = &self.node(id).nest;
        if let Some(&(_, member)) = nest.by_name.get(name) {
            return Some(member);
        }
        let inherited = self.member_named(self.node(id).parent?, name)?;
        let removed = nest.removed_names.contains(name)
            || nest.removed_classes.iter().any(|&class| self.is_a(inherited, class));
        (!removed).then_some(inherited)
    }

    pub(super) fn members_are_incomplete(&self, id: RecordId) -> bool {
        self.lineage(id).any(|id| {
            self.node(id).nest.incomplete || matches!(self.node(id).built, Memo::Done(Err(_)))
        })
    }

    pub(super) fn members(&mut self, id: RecordId) -> Eval<Option<Arc<Members>>> {
        if let Memo::Done(result) = &self.node(id).nest.merged {
            return result.clone();
        }
        let result = self.within(self.context_of(id, None), |this| this.merge(id));
        self.node_mut(id).nest.merged = Memo::Done(result.clone());
        result
    }

    fn merge(&mut self, id: RecordId) -> Eval<Option<Arc<Members>>> {
        let inherited =
            self.node(id).parent.map(|parent| self.members(parent)).transpose()?.flatten();
        let nest = &mut self.node_mut(id).nest;
        let (mut own, removals) =
            (std::mem::take(&mut nest.own), std::mem::take(&mut nest.removals));
        if own.is_empty() && removals.is_empty() {
            return Ok(inherited);
        }
        own.sort_by_key(|entry| entry.0);
        let mut bodies: Vec<u32> = own
            .iter()
            .map(|entry| entry.0.body)
            .chain(removals.iter().map(|entry| entry.0.body))
            .collect();
        bodies.sort_unstable();
        bodies.dedup();

        let mut list = inherited.map_or_else(Vec::new, |members| members.list.clone());
        for body in bodies {
            self.spend(list.len() + own.len() + removals.len(), self.node(id).span)?;
            let removals: Vec<&Removal> = removals
                .iter()
                .filter(|entry| entry.0.body == body)
                .map(|entry| &entry.1)
                .collect();
            if !removals.is_empty() {
                self.apply_removals(id, &mut list, &removals);
            }
            let added: Vec<RecordId> =
                own.iter().filter(|entry| entry.0.body == body).map(|entry| entry.1).collect();
            list = self.replace_or_append(&list, &added);
        }
        Ok(Some(Arc::new(Members { list, ..Members::default() })))
    }

    fn apply_removals(&mut self, id: RecordId, list: &mut Vec<RecordId>, removals: &[&Removal]) {
        let (mut names, mut classes) = (Vec::new(), FxHashSet::default());
        for removal in removals {
            match removal {
                Removal::Named(name) => names.push(name),
                Removal::All(class) => _ = classes.insert(*class),
            }
        }
        let mut matched: FxHashMap<&str, bool> =
            names.iter().map(|name| (&*name.value, false)).collect();
        let (mut known, mut certain) =
            (Vec::new(), !self.members_are_incomplete(id) && !self.globals_incomplete);
        list.retain(|&member| {
            let first_key = self.first_key_name(member);
            certain &= first_key.is_ok();
            let mut removed = classes.iter().any(|&class| self.is_a(member, class));
            for name in
                [self.node(member).name.clone(), first_key.unwrap_or(None)].into_iter().flatten()
            {
                if let Some(matched) = matched.get_mut(&*name) {
                    (*matched, removed) = (true, true);
                }
                known.push(name);
            }
            !removed
        });
        for name in names.iter().filter(|name| certain && !matched[&*name.value]) {
            if !self.halted && !self.reported.contains(&name.span) {
                let message =
                    format!("`{}` inherits no `{}` to remove", self.title(id), name.value);
                self.report(Diagnostic::error(name.span, message).suggest(&name.value, &known));
            }
        }
    }

    fn first_key_name(&mut self, id: RecordId) -> Eval<Option<Name>> {
        self.build(id)?;
        let Some(slot) = self.node(id).layout.slots.iter().position(|field| field.is_key) else {
            return Ok(None);
        };
        Ok(match self.field(id, slot)?.value {
            Data::Record(key) => self.node(key).name.clone(),
            Data::Enum(owner, index) => {
                Some(self.declared.enums[owner.0].variants[index].name.clone())
            }
            Data::String(text) => Some(text),
            _ => None,
        })
    }

    fn replace_or_append(&mut self, list: &[RecordId], added: &[RecordId]) -> Vec<RecordId> {
        let by_key = self.check_distinct_keys(added);
        let by_name: FxHashMap<Name, RecordId> =
            added.iter().filter_map(|&id| Some((self.node(id).name.clone()?, id))).collect();
        let mut placed = FxHashSet::default();
        let mut merged = Vec::with_capacity(list.len() + added.len());
        for &old in list {
            let same_name = self.node(old).name.as_ref().and_then(|name| by_name.get(name));
            if let Some(&new) = same_name {
                self.check_replacement(old, new);
            }
            match same_name.or_else(|| by_key.get(&self.key(old).ok()??)) {
                Some(&new) => merged.extend(placed.insert(new).then_some(new)),
                None => merged.push(old),
            }
        }
        merged.extend(added.iter().filter(|&id| !placed.contains(id)));
        merged
    }

    /// Two subjects that happen to choose one name must not silently displace each other.
    fn check_replacement(&mut self, old: RecordId, new: RecordId) {
        let classes = &self.node(old).classes;
        let mut ancestry =
            classes.iter().flat_map(|&class| &self.declared.class(class).layout.classes);
        if !classes.is_empty() && !ancestry.any(|&class| self.is_a(new, class)) {
            let message = format!(
                "`{}` would replace a member with which it shares no class",
                self.title(new)
            );
            let error = Diagnostic::error(self.node(new).span, message)
                .label(self.node(old).span, "the inherited member");
            self.report(error.help("choose another name, or `remove` that member"));
        }
    }

    pub(super) fn check_distinct_keys(&mut self, records: &[RecordId]) -> FxHashMap<u32, RecordId> {
        let mut by_key = FxHashMap::default();
        for &id in records {
            if let Ok(Some(key)) = self.key(id)
                && let Some(first) = by_key.insert(key, id)
            {
                let class = self
                    .node(id)
                    .classes
                    .first()
                    .map_or("", |&class| self.declared.class(class).name());
                let error = Diagnostic::error(
                    self.node(id).span,
                    format!("two `{class}` records have the same keys"),
                );
                let error = error.label(self.node(first).span, "the first one");
                self.within(self.context_of(id, None), |this| this.report(error));
            }
        }
        by_key
    }

    /// A number that is equal for records of the same classes and keys; `None` for a record with no keys.
    fn key(&mut self, id: RecordId) -> Eval<Option<u32>> {
        if let Memo::Done(key) = self.node(id).key {
            return key;
        }
        let key = self.key_text(id).map(|text| {
            let next = self.keys.len() as u32;
            text.map(|text| *self.keys.entry(text).or_insert(next))
        });
        self.node_mut(id).key = Memo::Done(key);
        key
    }

    fn key_text(&mut self, id: RecordId) -> Eval<Option<String>> {
        self.build(id)?;
        let layout = self.node(id).layout.clone();
        let mut text = String::new();
        for slot in (0..layout.slots.len()).filter(|&slot| layout.slots[slot].is_key) {
            let stored = self.field(id, slot)?;
            text += &self.identity(&stored.value, stored.span)?;
        }
        if text.is_empty() {
            return Ok(None);
        } else if self.node(id).faulty {
            return Err(Failed);
        }
        text.extend(self.node(id).classes.iter().map(|class| format!(":{}", class.0)));
        Ok(Some(text))
    }

    /// A text that is equal for equal values of one type.
    pub(super) fn identity(&mut self, value: &Data, span: Span) -> Eval<String> {
        let mut text = String::new();
        let _ = match value {
            Data::Unset => write!(text, "?,"),
            Data::Bool(value) => write!(text, "{value},"),
            Data::Int(value) => write!(text, "{value},"),
            Data::String(value) => write!(text, "{value:?},"),
            Data::Bits(bits) => write!(text, "{bits},"),
            Data::Enum(_, index) => write!(text, "{index},"),
            Data::Expr(expr) => write!(text, "({expr}),"),
            // A named member stands for whichever member has its name.
            Data::Record(id) => match (&self.node(*id).name, self.node(*id).owner) {
                (Some(name), Some(_)) => write!(text, "{name:?},"),
                _ => write!(text, "{},", id.0),
            },
            Data::List(items) => {
                let items: Eval<String> =
                    items.iter().map(|item| self.identity(&item.value, span)).collect();
                write!(text, "[{}],", items?)
            }
        };
        self.spend(text.len(), span)?;
        Ok(text)
    }
}
