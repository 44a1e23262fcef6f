//! How many of the described rules an analysis applies.

use gfxc_targets::sync::{Dependence, Evidence};

/// Each level demands all that the ones before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strictness {
    /// What LLVM 22 and later releases agree on. Code that breaks this is at fault.
    Agreed,
    /// All that LLVM 22 demands.
    Llvm22,
    /// Every rule that machine code alone can break.
    Described,
    /// Also those that matter only if addresses overlap. The compiler works at this level.
    Aliased,
    /// Also those that only the program's author can decide.
    Advised,
}

impl Strictness {
    /// The level from which a rule with this evidence applies.
    pub fn of(source: Evidence) -> Strictness {
        match source {
            Evidence::Llvm22 => Strictness::Agreed,
            Evidence::Llvm22Only => Strictness::Llvm22,
            Evidence::LaterLlvm | Evidence::Manual | Evidence::Inferred => Strictness::Described,
        }
    }

    pub fn of_dependence(rule: &Dependence) -> Strictness {
        match (rule.advisory, rule.if_aliased) {
            (true, _) => Strictness::Advised,
            (_, true) => Strictness::Aliased,
            _ => Strictness::of(rule.source),
        }
    }

    /// Whether it takes the liberties that LLVM 22 does.
    pub fn follows_llvm(self) -> bool {
        self <= Strictness::Llvm22
    }

    /// Whether it relies on hardware doing something by itself, given who says that it does.
    pub fn trusts(self, source: Evidence) -> bool {
        match source {
            Evidence::Manual => true,
            Evidence::Llvm22 | Evidence::Llvm22Only => self.follows_llvm(),
            Evidence::LaterLlvm | Evidence::Inferred => self == Strictness::Agreed,
        }
    }
}
