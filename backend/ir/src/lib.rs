//! Internal to gfxc: LLVM IR text to SSA, and the passes that work on it.
//!
//! [`parse`] reads and verifies a [`Module`], [`prepare`] brings it into the form that code generation
//! takes, and `Display` prints it as IR again.

mod cfg;
mod edit;
mod error;
pub mod limits;
mod model;
mod parse;
mod passes;
mod print;
mod search;
mod verify;

pub use error::{Error, Result};
pub use model::*;
pub use parse::parse;
pub use passes::{
    AtomicReach, AtomicSupport, AtomicUpdate, Inlining, WaterfallRole, prepare, unroll,
};
pub use passes::{
    Guarding, Subject, TargetSet, Targets, Truth, module_processor, resolve_predicates,
};
pub use verify::verify;
