//! Internal to gfxc: the target descriptions and the code generated from them.

pub mod isa;
#[cfg(feature = "meaning")]
pub mod meaning;
mod occupancy;
mod processor;
pub mod select;
pub mod sync;
mod target;

mod facts {
    include!(concat!(env!("OUT_DIR"), "/processors.rs"));
}

pub use facts::*;
pub use occupancy::{RegisterUse, Workgroup};
pub use processor::Processor;
pub use target::{Setting, Target, TargetError};
