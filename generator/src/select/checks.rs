//! Finds rules that can never fire or that name a missing instruction, and operations with no rule.

use gfxc_tdl::{Diagnostics, Record, Result};

use super::Selection;
use super::rule::{Kind, Rule};
use crate::Processors;
use crate::isa::Isa;

/// For each processor and each of its modes, whether a rule is tried.
fn applicability(
    rule: &Rule,
    processors: &Processors,
    isa: &Isa,
    errors: &mut Diagnostics,
) -> Vec<bool> {
    let mut applies = Vec::new();
    let mut reported = false;
    for processor in processors.iter() {
        let when = rule.when.on(processor);
        let lacking = rule.lacking(processor, isa);
        if let Some(named) =
            lacking.filter(|_| !rule.optional && !reported && when.can_hold(processor))
        {
            let message = format!("{} has no `{}`", processor.name, named.operation.name());
            let help = "narrow the pattern's `when`, or make it `optional`";
            errors.push(rule.record.error_at(named.span, message).help(help));
            reported = true;
        }
        let modes = processor.modes().iter();
        applies.extend(
            modes.map(|&modes| (lacking.is_none() || reported) && when.holds(processor, modes)),
        );
    }
    applies
}

fn hides(earlier: &Rule, later: &Rule) -> bool {
    let same_values = earlier.kind != Kind::ScalarPattern || later.kind == Kind::ScalarPattern;
    same_values && earlier.guard.is_none() && !earlier.fuses && earlier.tree.covers(&later.tree)
}

impl Selection<'_> {
    pub(super) fn check(&self, processors: &Processors, isa: &Isa, errors: &mut Diagnostics) {
        for group in self.rules.chunk_by(|a, b| a.root == b.root) {
            let applies: Vec<_> =
                group.iter().map(|rule| applicability(rule, processors, isa, errors)).collect();
            for (at, rule) in group.iter().enumerate() {
                let rivals: Vec<_> =
                    (0..at).filter(|&earlier| hides(&group[earlier], rule)).collect();
                let is_first = |place: usize| rivals.iter().all(|&rival| !applies[rival][place]);
                if !(0..applies[at].len()).any(|place| applies[at][place] && is_first(place)) {
                    let error = rule.record.error("this rule can never fire");
                    errors.push(match rivals.first().filter(|_| applies[at].contains(&true)) {
                        Some(&rival) => {
                            error.label(group[rival].record.span(), "this one is tried first")
                        }
                        None => error.note("it applies to no processor"),
                    });
                }
            }
        }
        for (index, operation) in self.operations.iter().enumerate().filter(|(_, op)| !op.built_in)
        {
            let has_rule = |ty| self.rules.iter().any(|rule| rule.root == (index, ty));
            if let Some(ty) = operation.types.iter().find(|&&ty| !has_rule(ty)) {
                let at = if operation.is_generic() {
                    format!(" at `{}`", ty.name())
                } else {
                    String::new()
                };
                errors.push(
                    operation.record.error(format!("no rule handles `{}`{at}", operation.name())),
                );
            }
        }
    }
}

/// The compiler picks a row by its load, so a processor that has that must have the store.
pub fn load_has_its_store(row: Record, processors: &Processors, isa: &Isa) -> Result<()> {
    let (load, Some(store)) = (row.get("load")?, row.get::<Option<Record>>("store")?) else {
        return Ok(());
    };
    let has = |processor, record| isa.operation_of(record).is_some_and(|it| isa.has(processor, it));
    match processors.iter().find(|processor| has(processor, load) && !has(processor, store)) {
        Some(processor) => {
            Err(row.error(format!("{} has `{load}` but no `{store}`", processor.name)))
        }
        None => Ok(()),
    }
}
