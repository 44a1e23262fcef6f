//! The processors: their names, modes and facts.

mod book;
mod checks;
mod condition;
mod emit;

use std::collections::BTreeSet;
use std::ops::Deref;

use gfxc_tdl::{Class, Diagnostic, Diagnostics, Field, Record, Records, Result, Type};

pub use condition::{Condition, Mode, Modes};

/// Every processor, in the order of the generated `Processor::index`. It derefs to a slice.
pub struct Processors<'a> {
    records: &'a Records,
    target_class: &'a Class,
    list: Vec<Processor<'a>>,
    /// Every feature name that LLVM knows.
    known_features: BTreeSet<&'a str>,
}

pub struct Processor<'a> {
    /// Its def, which holds its facts and all its members.
    pub record: Record<'a>,
    /// As `--mcpu` spells it.
    pub name: String,
    pub llvm_features: BTreeSet<&'a str>,
    modes: Vec<Modes>,
}

impl<'a> Processors<'a> {
    pub fn read(records: &'a Records) -> Result<Self, Diagnostics> {
        let missing = || Diagnostic::unplaced("the descriptions define no processor");
        let target_class = records.class("Target").ok_or_else(missing)?;
        let mut errors = Diagnostics::new();
        let list: Vec<_> = in_tree_order(records, "Processor")
            .filter_map(|record| errors.report(Processor::read(record)))
            .collect();
        let mut known_features: BTreeSet<_> =
            list.iter().flat_map(|processor| &processor.llvm_features).copied().collect();
        for optional in records.defs_of("OptionalFeatures") {
            known_features
                .extend(errors.report(optional.get::<Vec<&str>>("features")).unwrap_or_default());
        }
        if list.is_empty() && errors.is_empty() {
            errors.push(missing());
        }
        let processors = Processors { records, target_class, list, known_features };
        checks::check(&processors, &mut errors);
        errors.finish(processors)
    }

    pub fn records(&self) -> &'a Records {
        self.records
    }

    /// The fields of `class Target` that become fields of the generated `Facts`.
    pub fn facts(&self) -> impl Iterator<Item = &'a Field> + use<'a> {
        self.target_class.fields().filter(|field| is_plain(&field.ty))
    }

    pub fn knows_feature(&self, name: &str) -> bool {
        self.known_features.contains(name)
    }

    /// The families that have names.
    pub fn families(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        in_tree_order(self.records, "Family").filter(|family| !family.is_anonymous())
    }

    pub fn named(&self, name: &str) -> Option<&Processor<'a>> {
        self.list.iter().find(|processor| processor.name == name)
    }
}

/// Those in the file of the tree's root come first, whatever the paths of files that add to it. So an addition
/// follows what it is like, and is the one blamed for a clash.
fn in_tree_order<'a>(records: &'a Records, class: &str) -> std::vec::IntoIter<Record<'a>> {
    let mut all: Vec<_> = records.defs_of(class).collect();
    all.sort_by_key(|&record| {
        let root = std::iter::successors(Some(record), |record| record.parent()).last();
        !root.is_some_and(|root| root.span().shares_file(record.span()))
    });
    all.into_iter()
}

/// LLVM's names for what a processor or a family has.
pub fn llvm_features(record: Record<'_>) -> Result<BTreeSet<&str>> {
    let mut llvm_features = BTreeSet::new();
    for change in record.members() {
        if change.is_a("GainsFeatures") {
            llvm_features.extend(change.get::<Vec<&str>>("features")?);
        } else if change.is_a("LosesFeatures") {
            for feature in change.get::<Vec<&str>>("features")? {
                llvm_features.remove(feature);
            }
        }
    }
    Ok(llvm_features)
}

/// Whether values of this type hold no records, bits or expressions.
fn is_plain(ty: &Type) -> bool {
    match ty {
        Type::Bool | Type::Int | Type::String | Type::Enum(_) => true,
        Type::List(element) => is_plain(element),
        Type::Bits(_) | Type::Expr | Type::Class(_) | Type::Any => false,
    }
}

impl<'a> Deref for Processors<'a> {
    type Target = [Processor<'a>];

    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

impl<'a> Processor<'a> {
    fn read(record: Record<'a>) -> Result<Self> {
        if record.is_anonymous() {
            return Err(record.error("a processor needs a name"));
        }
        let llvm_features = llvm_features(record)?;
        let name = record.name().replace('_', "-");
        Ok(Processor { record, name, llvm_features, modes: Modes::possible(record)? })
    }

    /// Every combination of modes that it can run in. The first is the default.
    pub fn modes(&self) -> &[Modes] {
        &self.modes
    }

    pub fn default_modes(&self) -> Modes {
        self.modes[0]
    }

    /// The nearest of its ancestors that is not itself a processor.
    pub fn family(&self) -> Option<Record<'a>> {
        self.ancestors().find(|ancestor| !ancestor.is_a("Processor"))
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        std::iter::successors(self.record.parent(), |record| record.parent())
    }
}
