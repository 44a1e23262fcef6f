//! A member is evaluated once, where it is written. If it read a field of its owner or of another member, and
//! an heir changes that field, the heir would silently keep a stale member. This makes that an error.

use super::{Eval, Evaluator};
use crate::{Diagnostic, RecordId, Span};

/// A member's use of a field.
#[derive(Clone, Copy)]
pub struct Reading {
    reader: RecordId,
    /// The reader's owner, or one of the owner's named members.
    source: RecordId,
    slot: usize,
    span: Span,
}

impl Evaluator<'_> {
    /// Notes that the record under evaluation reads a field of `source`.
    pub(super) fn note_reading(&mut self, source: RecordId, slot: usize, span: Span) {
        let name = self.node(source).name.as_deref();
        let mut creators =
            std::iter::successors(self.context.record, |&record| self.node(record).creator);
        let found = creators.find_map(|reader| {
            let owner = self.node(reader).owner.filter(|_| reader != source)?;
            let is_sibling =
                || name.is_some_and(|name| self.member_named(owner, name) == Some(source));
            (owner == source || is_sibling()).then_some((reader, owner))
        });
        if let Some((reader, owner)) = found.filter(|_| self.sketch.is_none()) {
            self.node_mut(owner).nest.readings.push(Reading { reader, source, slot, span });
        }
    }

    pub(super) fn check_inherited_readings(&mut self, heir: RecordId) -> Eval<()> {
        for ancestor in self.lineage(heir).skip(1).collect::<Vec<_>>() {
            for reading in self.node(ancestor).nest.readings.clone() {
                self.spend(1, reading.span)?;
                let replacement = match &self.node(reading.source).name {
                    Some(name) if reading.source != ancestor => self.member_named(heir, name),
                    _ => Some(heir),
                };
                if let Some(replacement) =
                    replacement.filter(|&replacement| replacement != reading.source)
                {
                    self.check_reading(heir, reading, replacement)?;
                }
            }
        }
        Ok(())
    }

    fn check_reading(
        &mut self,
        heir: RecordId,
        reading: Reading,
        replacement: RecordId,
    ) -> Eval<()> {
        let Reading { reader, source, slot, span } = reading;
        let name = self.node(source).layout.slots[slot].name.clone();
        let Some(&new_slot) = self.node(replacement).layout.by_name.get(&name) else {
            return Ok(());
        };
        let (old, new) = (self.field(source, slot)?, self.field(replacement, new_slot)?);
        if self.identity(&old.value, span)? == self.identity(&new.value, span)? {
            return Ok(());
        }
        let members = self.members(heir)?.unwrap_or_default();
        self.spend(members.list.len() / 8, span)?;
        if members.list.contains(&reader) {
            let field = if replacement == heir {
                name.to_string()
            } else {
                format!("{}.{name}", self.title(source))
            };
            let (heir, member) = (self.title(heir), self.title(reader));
            let message = format!(
                "`{heir}` changes `{field}`, but inherits `{member}`, which holds the old value"
            );
            let error = Diagnostic::error(span, message).label(new.span, "the new value");
            self.report(error.help(format!("replace or remove `{member}` in `{heir}`")));
        }
        Ok(())
    }
}
