//! The memory model's tables: cache bits by scope, and the parts of releases and acquires.

use super::{AccessTrait, Action, Counters, Scope, Traffic, generated};
use crate::Target;
use crate::isa::Modifier;

/// Cache-policy modifiers and their values.
pub type CacheBits = &'static [(Modifier, i32)];

/// A scope as LLVM IR names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SyncScope {
    pub scope: Scope,
    /// Only accesses to the same address space are ordered.
    pub one_address_space: bool,
}

impl SyncScope {
    /// Reads the string of a `syncscope`. The empty string is the widest scope.
    pub fn parse(text: &str) -> Option<SyncScope> {
        generated::scope_named(text)
    }
}

impl From<Scope> for SyncScope {
    fn from(scope: Scope) -> SyncScope {
        SyncScope { scope, one_address_space: false }
    }
}

/// What a release or an acquire does about global memory.
#[derive(Clone, Copy, Debug)]
pub struct FenceHalf {
    /// Earlier accesses must finish.
    pub waits: bool,
    /// A release's write-back, which precedes the wait, or an acquire's invalidation, which follows.
    pub cache_control: &'static [Action],
}

#[derive(Debug)]
pub struct AccessPolicy {
    pub bits: CacheBits,
    /// The counters that must be zero before the access.
    pub wait_first: Counters,
}

/// Some bits of a buffer intrinsic's `aux` operand.
#[derive(Debug)]
pub struct AuxField {
    pub mask: u32,
    pub meaning: AuxMeaning,
}

#[derive(Clone, Copy, Debug)]
pub enum AuxMeaning {
    SetsModifier(Modifier),
    IsVolatile,
    IsSwizzled,
}

pub(super) struct MemoryTable {
    pub traffic: [Counters; Traffic::ALL.len()],
    pub policies: [AccessPolicy; AccessTrait::ALL.len()],
    pub aux_fields: &'static [AuxField],
    pub barrier: &'static [Action],
}

/// The memory model of one processor in one set of modes.
#[derive(Clone, Copy)]
pub struct MemoryModel<'a> {
    index: u8,
    target: &'a Target,
}

impl<'a> MemoryModel<'a> {
    pub fn of(target: &'a Target) -> Self {
        MemoryModel { index: generated::MEMORY_MODELS[target.processor().index()], target }
    }

    fn table(self) -> &'static MemoryTable {
        &generated::MEMORY_TABLES[usize::from(self.index)]
    }

    pub fn load_visible(self, scope: Scope) -> CacheBits {
        generated::load_visible(self.index, scope, self.target)
    }

    pub fn store_available(self, scope: Scope) -> CacheBits {
        generated::store_available(self.index, scope, self.target)
    }

    pub fn atomic_update(self, scope: Scope) -> CacheBits {
        generated::atomic_update(self.index, scope, self.target)
    }

    /// The scope whose bits an `av` access of `scope` gets.
    pub fn av_scope(self, scope: Scope) -> Scope {
        generated::av_scope(self.index, scope, self.target)
    }

    pub fn release(self, scope: Scope) -> FenceHalf {
        generated::release(self.index, scope, self.target)
    }

    pub fn acquire(self, scope: Scope) -> FenceHalf {
        generated::acquire(self.index, scope, self.target)
    }

    pub fn counters(self, traffic: Traffic) -> Counters {
        self.table().traffic[traffic as usize]
    }

    pub fn policy(self, access: AccessTrait) -> &'static AccessPolicy {
        &self.table().policies[access as usize]
    }

    pub fn aux_fields(self) -> &'static [AuxField] {
        self.table().aux_fields
    }

    pub fn barrier(self) -> &'static [Action] {
        self.table().barrier
    }
}
