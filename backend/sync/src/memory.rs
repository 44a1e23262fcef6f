//! What accesses, fences and barriers need: cache bits, waits and cache maintenance.
//!
//! The descriptions give the parts for each scope; this module puts them together by ordering and
//! address space. Every wait made here is soft, so it is dropped later if nothing can be pending.

use std::fmt;

use gfxc_mc::Inst;
use gfxc_targets::Target;
use gfxc_targets::isa::{Modifier, Tag};
use gfxc_targets::sync::{
    AccessTrait, AuxMeaning, CacheBits, CounterModel, Counters, MemoryModel, Scope, SyncScope,
    Traffic, Waits,
};
use smallvec::SmallVec;

use crate::make;

/// Instructions with no virtual registers. No memory access may be moved across them.
pub type Insts = Vec<Inst>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub kind: AccessKind,
    pub space: Space,
    pub semantics: Semantics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    /// A read-modify-write, and whether its instruction returns the old value.
    Rmw {
        returns: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Flat,
    Global,
    Buffer,
    Lds,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Semantics {
    Plain {
        volatile: bool,
        nontemporal: bool,
    },
    /// A load-visible or store-available access: scoped, but not atomic.
    Av(Scope),
    Atomic(Ordering, SyncScope),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Ordering {
    fn acquires(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
    }

    fn releases(self) -> bool {
        matches!(self, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
    }
}

/// The memories that a fence orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spaces {
    pub global: bool,
    pub lds: bool,
}

impl Spaces {
    pub const ALL: Spaces = Spaces { global: true, lds: true };
}

/// What to set on an access's instruction, and what to put around it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lowering {
    pub modifiers: SmallVec<[(Modifier, i32); 4]>,
    pub before: Insts,
    pub after: Insts,
}

impl Lowering {
    /// Sets the modifiers on `inst`.
    pub fn apply(&self, inst: &mut Inst) {
        for &(modifier, value) in &self.modifiers {
            inst.set(modifier, value | inst.get(modifier).unwrap_or(0));
        }
    }

    /// Says that what a plain load reads is not needed again.
    pub fn hint_last_use(&mut self, target: &Target) {
        self.set(MemoryModel::of(target).policy(AccessTrait::LastUseLoad).bits);
    }

    fn set(&mut self, bits: &[(Modifier, i32)]) {
        for &(modifier, value) in bits {
            match self.modifiers.iter_mut().find(|(present, _)| *present == modifier) {
                Some((_, present)) => *present |= value,
                None => self.modifiers.push((modifier, value)),
            }
        }
    }

    fn has(&self, bits: CacheBits) -> bool {
        bits.iter().all(|bit| self.modifiers.contains(bit))
    }
}

/// An access that has no meaning on the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryError(String);

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for MemoryError {}

/// The cache bits, waits and cache maintenance of one load, store or read-modify-write.
pub fn lower_access(target: &Target, access: Access) -> Result<Lowering, MemoryError> {
    let Access { kind, space, semantics } = access;
    let refuse = |reason: &str| Err(MemoryError(reason.to_owned()));
    let mut builder = Builder::new(target);
    match (semantics, kind) {
        (Semantics::Plain { .. } | Semantics::Av(_), AccessKind::Rmw { .. }) => {
            return refuse("a read-modify-write must be atomic");
        }
        (Semantics::Plain { .. }, _) if space == Space::Lds => {}
        (Semantics::Plain { volatile, nontemporal }, _) => {
            builder.plain(kind, volatile, nontemporal)
        }
        (Semantics::Av(_), _) if !matches!(space, Space::Flat | Space::Global) => {
            return refuse("an `av` access needs a flat or global pointer");
        }
        (Semantics::Av(scope), _) => builder.scoped(kind, builder.model.av_scope(scope)),
        (Semantics::Atomic(Ordering::Release | Ordering::AcqRel, _), AccessKind::Load) => {
            return refuse("a load cannot release");
        }
        (Semantics::Atomic(Ordering::Acquire | Ordering::AcqRel, _), AccessKind::Store) => {
            return refuse("a store cannot acquire");
        }
        (Semantics::Atomic(ordering, scope), _) => builder.atomic(kind, space, ordering, scope),
    }
    Ok(builder.lowering)
}

/// The same for a buffer intrinsic, whose `aux` operand holds its cache policy.
pub fn lower_buffer_access(
    target: &Target,
    kind: AccessKind,
    aux: u32,
) -> Result<Lowering, MemoryError> {
    let mut builder = Builder::new(target);
    let fields = builder.model.aux_fields();
    let unknown = fields.iter().fold(aux, |rest, field| rest & !field.mask);
    if unknown != 0 {
        let name = target.processor().name();
        return Err(MemoryError(format!("cache policy bits {unknown:#x} mean nothing on {name}")));
    }
    let is_update = matches!(kind, AccessKind::Rmw { .. });
    // Whether an atomic returns a value is up to its operation, whatever `aux` says.
    let reserved =
        if is_update { builder.model.policy(AccessTrait::ReturningUpdate).bits } else { &[] };
    let mut volatile = false;
    for field in fields.iter().filter(|field| aux & field.mask != 0) {
        match field.meaning {
            AuxMeaning::SetsModifier(modifier) => {
                let value = ((aux & field.mask) >> field.mask.trailing_zeros()) as i32;
                let own = reserved.iter().filter(|(reserved, _)| *reserved == modifier);
                let value = own.fold(value, |value, (_, bits)| value & !bits);
                builder.lowering.modifiers.extend((value != 0).then_some((modifier, value)));
            }
            AuxMeaning::IsVolatile => volatile = true,
            AuxMeaning::IsSwizzled => {}
        }
    }
    if is_update {
        builder.adopt(AccessTrait::AtomicWrite);
    } else {
        builder.plain(kind, volatile, false);
    }
    Ok(builder.lowering)
}

/// The instructions of a fence that orders `spaces`.
pub fn fence(target: &Target, ordering: Ordering, scope: SyncScope, spaces: Spaces) -> Insts {
    let mut builder = Builder::new(target);
    if ordering.releases() {
        builder.release(scope, spaces, true);
    }
    if ordering.acquires() {
        let acquire = builder.model.acquire(scope.scope);
        // A release has just waited for all of this.
        if !ordering.releases() {
            let counters = builder.counters_to_drain(scope, spaces, acquire.waits);
            make::append_soft_waits(target, Waits::zero(counters), &mut builder.lowering.before);
        }
        if spaces.global {
            make::append_actions(target, acquire.cache_control, &mut builder.lowering.before);
        }
    }
    builder.lowering.before
}

/// Takes the write-backs and invalidations out of a release or an acquire, and leaves its waits.
pub fn drop_cache_control(insts: &mut Insts) {
    insts.retain(|inst| !inst.op.is(Tag::Writeback) && !inst.op.is(Tag::Invalidate));
}

/// The instructions of a workgroup barrier. It orders no memory: fences around it do that.
pub fn barrier(target: &Target) -> Insts {
    let mut insts = Insts::new();
    make::append_actions(target, MemoryModel::of(target).barrier(), &mut insts);
    insts
}

struct Builder<'a> {
    target: &'a Target,
    model: MemoryModel<'a>,
    lowering: Lowering,
}

impl<'a> Builder<'a> {
    fn new(target: &'a Target) -> Self {
        Builder { target, model: MemoryModel::of(target), lowering: Lowering::default() }
    }

    fn adopt(&mut self, access: AccessTrait) {
        let policy = self.model.policy(access);
        self.lowering.set(policy.bits);
        self.wait_before(policy.wait_first);
    }

    fn wait_before(&mut self, counters: Counters) {
        if counters.0 != 0 {
            make::append_soft_waits(self.target, Waits::zero(counters), &mut self.lowering.before);
        }
    }

    fn wait_after(&mut self, counters: Counters) {
        make::append_soft_waits(self.target, Waits::zero(counters), &mut self.lowering.after);
    }

    /// The counters on which an access of this kind to global memory finishes.
    fn own_counters(&self, kind: AccessKind) -> Counters {
        let returns = matches!(kind, AccessKind::Load | AccessKind::Rmw { returns: true });
        self.model.counters(if returns { Traffic::Loads } else { Traffic::Stores })
    }

    fn plain(&mut self, kind: AccessKind, volatile: bool, nontemporal: bool) {
        let (as_volatile, as_nontemporal) = match kind {
            AccessKind::Load => (AccessTrait::VolatileLoad, AccessTrait::NontemporalLoad),
            _ => (AccessTrait::VolatileStore, AccessTrait::NontemporalStore),
        };
        if nontemporal && (!volatile || self.target.facts().volatile_keeps_hint) {
            self.adopt(as_nontemporal);
        }
        if volatile {
            self.adopt(as_volatile);
            self.wait_after(self.own_counters(kind));
        }
        if kind == AccessKind::Store && self.lowering.has(self.model.store_available(Scope::System))
        {
            self.adopt(AccessTrait::SystemStore);
        }
    }

    /// What an access to global memory needs to reach `scope`, without ordering anything.
    fn scoped(&mut self, kind: AccessKind, scope: Scope) {
        self.lowering.set(match kind {
            AccessKind::Load => self.model.load_visible(scope),
            AccessKind::Store => self.model.store_available(scope),
            AccessKind::Rmw { .. } => self.model.atomic_update(scope),
        });
        if kind != AccessKind::Load {
            self.adopt(AccessTrait::AtomicWrite);
        }
    }

    fn atomic(&mut self, kind: AccessKind, space: Space, ordering: Ordering, mut sync: SyncScope) {
        // No wider scope can see the memory, so none can synchronise through it.
        sync.scope = sync.scope.min(match space {
            Space::Lds => Scope::Workgroup,
            Space::Scratch if !self.target.facts().scratch_is_shared => Scope::Singlethread,
            _ => Scope::System,
        });
        let accessed =
            Spaces { global: space != Space::Lds, lds: matches!(space, Space::Lds | Space::Flat) };
        let ordered = if sync.one_address_space { accessed } else { Spaces::ALL };
        if ordering.releases() {
            // A sequentially consistent load waits for earlier accesses, but publishes nothing.
            self.release(sync, ordered, kind != AccessKind::Load);
        }
        if accessed.global {
            self.scoped(kind, sync.scope);
        }
        if ordering.acquires() && kind != AccessKind::Store {
            let acquire = self.model.acquire(sync.scope);
            let waits =
                acquire.waits || (ordering.releases() && self.model.release(sync.scope).waits);
            let own = if accessed.global && waits { self.own_counters(kind).0 } else { 0 };
            self.wait_after(Counters(own | self.counters_to_drain(sync, accessed, false).0));
            if ordered.global {
                make::append_actions(self.target, acquire.cache_control, &mut self.lowering.after);
            }
        }
    }

    fn release(&mut self, sync: SyncScope, spaces: Spaces, writes_back: bool) {
        let release = self.model.release(sync.scope);
        if spaces.global && writes_back {
            make::append_actions(self.target, release.cache_control, &mut self.lowering.before);
        }
        let counters = self.counters_to_drain(sync, spaces, release.waits);
        self.wait_before(counters);
        // Loads into LDS are waited for at any soft wait, so one is needed even with no counts.
        if counters.0 == 0 && spaces.lds && sync.scope >= Scope::Workgroup {
            let any_wait = CounterModel::of(self.target).wait_instructions().first();
            let marker =
                any_wait.map(|wait| make::wait_instruction(self.target, wait, &Waits::NONE));
            self.lowering.before.extend(marker.map(make::soften));
        }
    }

    /// The counters that hold earlier accesses to `spaces`.
    fn counters_to_drain(
        &self,
        sync: SyncScope,
        spaces: Spaces,
        waits_for_global: bool,
    ) -> Counters {
        let mut counters = 0;
        if spaces.global && waits_for_global {
            counters |=
                self.model.counters(Traffic::Loads).0 | self.model.counters(Traffic::Stores).0;
        }
        // All waves see LDS accesses in one order; only their order against other memory needs a wait.
        if spaces.lds && !sync.one_address_space && sync.scope >= Scope::Workgroup {
            counters |= self.model.counters(Traffic::Shared).0;
        }
        Counters(counters)
    }
}
