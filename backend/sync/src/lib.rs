//! Internal to gfxc: wait counters, hazards and the memory model.
//!
//! Every rule comes from the descriptions; this crate holds the algorithms that apply them.
//! Before register allocation, [`lower_access`], [`fence`] and [`barrier`] say what a memory
//! operation needs. After it, [`synchronize`] adds the waits and hazard cures. [`missing_waits`] and
//! [`find_hazards`] run the same analyses without changing the code, and [`check`] runs them over
//! anyone's object or assembly.

pub mod check;
mod edit;
mod flow;
mod footprint;
mod hazards;
mod make;
mod memory;
mod strictness;
mod view;
mod waits;

use gfxc_mc::Code;
use gfxc_targets::Target;

pub use gfxc_targets::sync::{Counter, Counters, Event, Scope, SyncScope, Waits};
pub use hazards::{FoundHazard, find_hazards, find_hazards_of, fix_hazards, hazard_classes};
pub use make::wait_instructions;
pub use memory::{
    Access, AccessKind, Insts, Lowering, MemoryError, Ordering, Semantics, Space, Spaces, barrier,
    drop_cache_control, fence, lower_access, lower_buffer_access,
};
pub use view::{event_of, waits_of};
pub use waits::{MissingWait, insert_waits, missing_waits};

/// How a function is entered and left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// Launched with nothing in flight.
    Kernel,
    /// Called, perhaps while the caller's accesses are in flight.
    Callable,
}

/// Whether [`Marker`](gfxc_mc::Marker)s can be used.
pub fn has_marks(target: &Target) -> bool {
    target.facts().has_async_marks
}

/// Adds the waits, then the hazard cures, that `code` needs. Its registers must be physical.
pub fn synchronize(target: &Target, code: &mut Code, kind: FunctionKind) {
    insert_waits(target, code, kind);
    let cures = hazards::cure(target, code, kind);
    if cures.iter().any(|found| found.may_need_waits(target)) {
        insert_waits(target, code, kind);
    }
}
