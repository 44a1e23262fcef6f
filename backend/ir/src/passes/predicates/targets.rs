//! Sets of targets, and what the predicates need to know about them. The caller supplies the facts.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

const WORDS: usize = 8;

/// A set of targets, each of which is a processor with a wave size and has a number below 512.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TargetSet([u64; WORDS]);

impl TargetSet {
    pub const EMPTY: TargetSet = TargetSet([0; WORDS]);

    pub fn is_empty(self) -> bool {
        self == TargetSet::EMPTY
    }

    pub fn members(self) -> impl Iterator<Item = usize> {
        (0..64 * WORDS).filter(move |index| self.0[index / 64] >> (index % 64) & 1 != 0)
    }

    fn zip(self, other: TargetSet, join: impl Fn(u64, u64) -> u64) -> TargetSet {
        TargetSet(std::array::from_fn(|word| join(self.0[word], other.0[word])))
    }
}

impl FromIterator<usize> for TargetSet {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> TargetSet {
        let mut set = TargetSet::EMPTY;
        members.into_iter().for_each(|index| set.0[index / 64] |= 1 << (index % 64));
        set
    }
}

impl BitAnd for TargetSet {
    type Output = TargetSet;

    fn bitand(self, other: TargetSet) -> TargetSet {
        self.zip(other, |a, b| a & b)
    }
}

impl BitOr for TargetSet {
    type Output = TargetSet;

    fn bitor(self, other: TargetSet) -> TargetSet {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for TargetSet {
    fn bitor_assign(&mut self, other: TargetSet) {
        *self = *self | other;
    }
}

impl Sub for TargetSet {
    type Output = TargetSet;

    fn sub(self, other: TargetSet) -> TargetSet {
        self.zip(other, |a, b| a & !b)
    }
}

/// Where something may be true, and where it may be false. A mode can put a target in both.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    pub yes: TargetSet,
    pub no: TargetSet,
}

impl Truth {
    pub fn constant(value: bool, all: TargetSet) -> Truth {
        let (yes, no) = if value { (all, TargetSet::EMPTY) } else { (TargetSet::EMPTY, all) };
        Truth { yes, no }
    }

    #[must_use]
    pub fn and(self, other: Truth) -> Truth {
        Truth { yes: self.yes & other.yes, no: self.no | other.no }
    }

    #[must_use]
    pub fn or(self, other: Truth) -> Truth {
        Truth { yes: self.yes | other.yes, no: self.no & other.no }
    }
}

/// What a name in a predicate or an annotation stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Processor,
    Feature,
    Intrinsic,
}

/// Every target, and the one that is being compiled for.
pub trait Targets {
    fn all(&self) -> TargetSet;
    /// The selected processor, at each of its wave sizes.
    fn selected(&self) -> TargetSet;
    fn processor_name(&self, target: usize) -> &str;
    fn wave_size(&self, target: usize) -> u32;
    /// Which targets are that processor, or have that feature or intrinsic. `None` for an unknown name.
    fn everywhere(&self, subject: Subject, name: &str) -> Option<Truth>;
    /// The same for the selected processor, in a function with these `"target-features"`.
    fn here(&self, subject: Subject, name: &str, features: &str) -> bool;
    /// Whether a call to an intrinsic can go if its result is not used.
    fn is_pure(&self, intrinsic: &str) -> bool;
}

impl dyn Targets + '_ {
    pub(super) fn is_one_processor(&self, set: TargetSet) -> bool {
        let mut names = set.members().map(|target| self.processor_name(target));
        names.next().is_some_and(|first| names.all(|name| name == first))
    }

    /// A member of `set`, for a message. Its wave size is named where that matters.
    pub(super) fn name_in(&self, set: TargetSet, target: usize) -> String {
        let name = self.processor_name(target);
        match (self.all() - set).members().any(|other| self.processor_name(other) == name) {
            true => format!("{name} in wave{}", self.wave_size(target)),
            false => name.to_owned(),
        }
    }

    pub(super) fn describe(&self, set: TargetSet) -> String {
        const MOST_NAMED: usize = 3;
        let mut names: Vec<_> = set.members().map(|target| self.name_in(set, target)).collect();
        names.dedup();
        match names.split_at_checked(MOST_NAMED) {
            Some((named, rest @ [_, ..])) => {
                format!("{} and {} more", named.join(", "), rest.len())
            }
            _ => names.join(", "),
        }
    }
}
