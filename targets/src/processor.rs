//! Processors, and finding one by its name or by a triple.

use std::fmt;

use crate::target::did_you_mean;
use crate::{FACTS, Facts, PROCESSOR_COUNT, TargetError};

/// One of the described processors.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Processor(u8);

impl Processor {
    /// In the order of the descriptions.
    pub fn all() -> impl ExactSizeIterator<Item = Processor> + Clone {
        (0..PROCESSOR_COUNT).map(|index| Processor(index as u8))
    }

    pub fn named(name: &str) -> Result<Processor, TargetError> {
        Processor::all().find(|processor| processor.name() == name).ok_or_else(|| {
            let hint = did_you_mean(name, Processor::all().map(Processor::name));
            TargetError(format!("unknown processor `{name}`{hint}"))
        })
    }

    /// Its place in every generated table that has a row for each processor.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn facts(self) -> &'static Facts {
        &FACTS[self.index()]
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    pub fn has_llvm_feature(self, name: &str) -> bool {
        let mut features = self.facts().llvm_features.as_bytes().split(|&byte| byte == b' ');
        features.any(|feature| feature == name.as_bytes())
    }

    /// The processor that a triple names, as `amdgpu9.50-amd-amdhsa` does. The version of a family
    /// names its generic processor.
    pub fn named_by_triple(triple: &str) -> Option<Processor> {
        Processor::all()
            .find(|processor| processor.triple_version(triple) == Some(processor.version()))
    }

    /// Whether code for this triple can be compiled for this processor.
    pub fn accepts_triple(self, triple: &str) -> bool {
        let Some((major, minor)) = self.triple_version(triple) else { return false };
        let own = self.version();
        (major, minor) == ("", "") || (major == own.0 && own.1.starts_with(minor))
    }

    /// The major and minor parts of the version in its name: "9" and "50", or for a generic
    /// processor "10" and "3", or "11" and "".
    pub fn version(self) -> (&'static str, &'static str) {
        let digits = self.name().trim_start_matches(|c: char| !c.is_ascii_digit());
        if self.facts().generic_version > 0 {
            let mut parts = digits.split('-').filter(|part| part.parse::<u32>().is_ok());
            (parts.next().unwrap_or(""), parts.next().unwrap_or(""))
        } else {
            digits.split_at_checked(digits.len().saturating_sub(2)).unwrap_or((digits, ""))
        }
    }

    /// The version in a triple, perhaps empty; `None` if the triple is for another kind of system.
    fn triple_version(self, triple: &str) -> Option<(&str, &str)> {
        let facts = self.facts();
        let (own_architecture, own_system) = facts.triple.split_once('-')?;
        let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
        // Parts that are left out or unknown are ours; an environment after the system is ignored.
        let mut parts = system.split('-').zip(own_system.split('-'));
        if !parts.all(|(part, own)| part == own || part.is_empty() || part == "unknown") {
            return None;
        }
        if architecture == own_architecture {
            return Some(("", ""));
        }
        let version = architecture.strip_prefix(facts.versioned_architecture)?;
        Some(version.split_once('.').unwrap_or((version, "")))
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
