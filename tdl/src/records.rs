//! The result of loading: evaluated records, and the ways to look them up.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::schema::Layout;
use crate::value::Stored;
use crate::{
    Class, ClassId, Diagnostic, Enum, EnumId, Field, FromValue, Name, Result, Span, Value, limits,
};

/// Names a record of one [`Records`]. An inherited member has the same id in every heir, so what is
/// derived from it can be computed once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId(pub(crate) u32);

impl RecordId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One step in the chain of `foreach`, `defm` and enclosing records that produced a record.
#[derive(Debug)]
pub(crate) struct Origin {
    span: Span,
    text: String,
    outer: Option<Arc<Origin>>,
    depth: usize,
}

impl Origin {
    /// A chain that grows too long to drop by recursion starts afresh.
    pub fn within(outer: Option<Arc<Origin>>, span: Span, text: String) -> Option<Arc<Origin>> {
        let outer = outer.filter(|outer| outer.depth < limits::NESTING);
        let depth = outer.as_ref().map_or(0, |outer| outer.depth + 1);
        Some(Arc::new(Origin { span, text, outer, depth }))
    }

    /// Labels the innermost steps of the chain, once for each place.
    pub fn explain(origin: &Option<Arc<Origin>>, mut diagnostic: Diagnostic) -> Diagnostic {
        const STEPS_SHOWN: usize = 8;
        let mut shown = Vec::new();
        for step in std::iter::successors(origin.as_deref(), |step| step.outer.as_deref()) {
            if shown.len() < STEPS_SHOWN && !shown.contains(&step.span) {
                shown.push(step.span);
                diagnostic = diagnostic.label(step.span, &step.text);
            }
        }
        diagnostic
    }
}

/// A field's value, and the `let`, argument or declaration that decided it.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub stored: Stored,
    pub set_at: Span,
}

#[derive(Debug)]
pub(crate) struct RecordData {
    pub name: Option<Name>,
    pub doc: Name,
    pub span: Span,
    pub origin: Option<Arc<Origin>>,
    pub classes: Vec<ClassId>,
    pub layout: Arc<Layout>,
    pub slots: Vec<Slot>,
    pub owner: Option<RecordId>,
    pub parent: Option<RecordId>,
    /// Equal for members of the same classes and keys.
    pub key: Option<u32>,
    pub members: Option<Arc<Members>>,
}

/// A record's members, inherited ones included. An heir that changes nothing shares its parent's.
#[derive(Debug, Default)]
pub(crate) struct Members {
    pub list: Vec<RecordId>,
    pub by_name: OnceLock<FxHashMap<Name, RecordId>>,
    pub by_key: OnceLock<FxHashMap<u32, RecordId>>,
}

/// Everything that a description set defines.
#[derive(Debug)]
pub struct Records {
    pub(crate) records: Vec<RecordData>,
    pub(crate) top_level: Vec<RecordId>,
    pub(crate) by_name: FxHashMap<Name, RecordId>,
    pub(crate) classes: Vec<Class>,
    pub(crate) class_by_name: FxHashMap<Name, ClassId>,
    pub(crate) enums: Vec<Enum>,
    /// The class of each record that names exactly one. Thousands of members are sifted by class for every
    /// processor, and this, unlike the records, stays in the cache.
    pub(crate) only_class: Vec<Option<ClassId>>,
}

impl Records {
    /// The top-level records, in order of file, then of position.
    pub fn defs(&self) -> impl Iterator<Item = Record<'_>> {
        self.top_level.iter().map(|&id| self.record(id))
    }

    /// Every record, members and anonymous ones included, in order of id.
    pub fn all(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.records.len() as u32).map(|index| self.record(RecordId(index)))
    }

    /// The top-level records of a class or its subclasses. None if there is no such class.
    pub fn defs_of<'a>(&'a self, class: &str) -> impl Iterator<Item = Record<'a>> + use<'a> {
        self.of_class(&self.top_level, class)
    }

    /// The top-level record of this name.
    pub fn def(&self, name: &str) -> Option<Record<'_>> {
        self.by_name.get(name).map(|&id| self.record(id))
    }

    pub fn record(&self, id: RecordId) -> Record<'_> {
        Record { records: self, id }
    }

    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    pub fn class(&self, name: &str) -> Option<&Class> {
        self.class_by_name.get(name).map(|&id| self.class_by_id(id))
    }

    pub fn class_by_id(&self, id: ClassId) -> &Class {
        &self.classes[id.0]
    }

    pub fn enums(&self) -> &[Enum] {
        &self.enums
    }

    pub fn enum_named(&self, name: &str) -> Option<&Enum> {
        self.enums.iter().find(|candidate| &*candidate.name == name)
    }

    pub fn enum_by_id(&self, id: EnumId) -> &Enum {
        &self.enums[id.0]
    }

    fn of_class<'a>(
        &'a self,
        ids: &'a [RecordId],
        class: &str,
    ) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let wanted = self.class_by_name.get(class).copied();
        let fits: Vec<bool> =
            self.classes.iter().map(|class| wanted.is_some_and(|id| class.is_a(id))).collect();
        let is_wanted = move |id: &&RecordId| match self.only_class[id.index()] {
            Some(class) => fits[class.0],
            None => self.records[id.index()].classes.iter().any(|class| fits[class.0]),
        };
        ids.iter().filter(is_wanted).map(|&id| self.record(id))
    }
}

/// A handle on one record. Handles are equal when they name the same record.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(crate) records: &'a Records,
    id: RecordId,
}

impl<'a> Record<'a> {
    fn data(self) -> &'a RecordData {
        &self.records.records[self.id.index()]
    }

    pub fn id(self) -> RecordId {
        self.id
    }

    pub fn records(self) -> &'a Records {
        self.records
    }

    /// Empty for an anonymous record.
    pub fn name(self) -> &'a str {
        self.data().name.as_deref().unwrap_or("")
    }

    pub fn is_anonymous(self) -> bool {
        self.data().name.is_none()
    }

    /// The doc comment without its markers, lines joined by `\n`; empty if there is none.
    pub fn doc(self) -> &'a str {
        &self.data().doc
    }

    /// The record's name in its `def`, or its table row.
    pub fn span(self) -> Span {
        self.data().span
    }

    /// The classes that its definition names.
    pub fn classes(self) -> impl Iterator<Item = &'a Class> {
        self.data().classes.iter().map(move |&id| self.records.class_by_id(id))
    }

    /// Whether it is of this class or a subclass.
    pub fn is_a(self, class: &str) -> bool {
        self.records
            .class_by_name
            .get(class)
            .is_some_and(|id| self.data().layout.classes.contains(id))
    }

    /// The record in whose body this member was written.
    pub fn owner(self) -> Option<Record<'a>> {
        self.data().owner.map(|id| self.records.record(id))
    }

    /// The record that it `inherit`s.
    pub fn parent(self) -> Option<Record<'a>> {
        self.data().parent.map(|id| self.records.record(id))
    }

    /// A field or parameter as a Rust type: see [`FromValue`].
    pub fn get<T: FromValue<'a>>(self, field: &str) -> Result<T> {
        self.value(field)
            .ok_or_else(|| self.error(format!("`{self}` has no field `{field}`")))?
            .get()
    }

    /// `None` if there is no such field.
    pub fn value(self, field: &str) -> Option<Value<'a>> {
        self.data().layout.by_name.get(field).map(|&slot| self.slot(slot))
    }

    /// Where a field's value was written; the record's own span if there is no such field.
    pub fn span_of(self, field: &str) -> Span {
        self.value(field).map_or(self.span(), Value::span)
    }

    /// The `let`, argument or declaration that decided a field, perhaps in an ancestor.
    pub fn set_at(self, field: &str) -> Option<Span> {
        self.data().layout.by_name.get(field).map(|&slot| self.data().slots[slot].set_at)
    }

    /// Its parameters and fields, in order of declaration.
    pub fn fields(self) -> impl Iterator<Item = (&'a Field, Value<'a>)> {
        self.data().layout.visible().map(move |(slot, field)| (field, self.slot(slot)))
    }

    fn slot(self, slot: usize) -> Value<'a> {
        let data = self.data();
        Value {
            stored: &data.slots[slot].stored,
            record: self,
            field: &data.layout.slots[slot].name,
        }
    }

    fn member_ids(self) -> &'a [RecordId] {
        self.data().members.as_ref().map_or(&[], |members| &members.list)
    }

    /// Inherited members, then its own. A replacement stands where the replaced member stood.
    pub fn members(self) -> impl Iterator<Item = Record<'a>> {
        self.member_ids().iter().map(move |&id| self.records.record(id))
    }

    /// The members of a class or its subclasses.
    pub fn members_of(self, class: &str) -> impl Iterator<Item = Record<'a>> + use<'a> {
        self.records.of_class(self.member_ids(), class)
    }

    pub fn member(self, name: &str) -> Option<Record<'a>> {
        let index = || {
            self.members()
                .filter_map(|member| Some((member.data().name.clone()?, member.id)))
                .collect()
        };
        self.data()
            .members
            .as_ref()?
            .by_name
            .get_or_init(index)
            .get(name)
            .map(|&id| self.records.record(id))
    }

    /// What a reference means in this record: for a member of this record or an ancestor, the member that
    /// now has its name or keys (`None` if it was removed); any other record is itself.
    pub fn resolve(self, reference: Record<'a>) -> Option<Record<'a>> {
        let mut lineage = std::iter::successors(Some(self), |record| record.parent());
        if !lineage.any(|record| Some(record) == reference.owner()) {
            return Some(reference);
        }
        self.member(reference.name()).or_else(|| match reference.data().key {
            Some(key) => {
                let index = || {
                    self.members()
                        .filter_map(|member| Some((member.data().key?, member.id)))
                        .collect()
                };
                self.data()
                    .members
                    .as_ref()?
                    .by_key
                    .get_or_init(index)
                    .get(&key)
                    .map(|&id| self.records.record(id))
            }
            None => self.members().find(|&member| member == reference),
        })
    }

    /// An error at this record, with the chain of `foreach` and `defm` that produced it.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.span(), message)
    }

    /// An error at `span` that also shows this record and what produced it. A default that does not suit the record
    /// is the record's fault and not its class's, so then the error is at the record.
    pub fn error_at(self, span: Span, message: impl Into<String>) -> Diagnostic {
        let is_default = |field: &Field| {
            let is_kept = self.set_at(&field.name) == Some(field.span);
            span == field.span || is_kept && self.span_of(&field.name).contains(span)
        };
        if let Some(field) = self.classes().flat_map(Class::fields).find(|field| is_default(field))
        {
            let error = Diagnostic::error(self.span(), message);
            let error = error.label(span, format!("`{}` starts as this", field.name));
            return Origin::explain(&self.data().origin, error);
        }
        let mut diagnostic = Diagnostic::error(span, message);
        if !self.span().contains(span) {
            diagnostic = diagnostic.label(self.span(), format!("in `{self}`"));
        }
        Origin::explain(&self.data().origin, diagnostic)
    }
}

/// The name, or `Class<..>` for an anonymous record.
impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.data().name {
            Some(name) => f.write_str(name),
            None => write!(f, "{}<..>", self.classes().next().map_or("", |class| &class.name)),
        }
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Record<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Record<'_> {}

impl Hash for Record<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}
