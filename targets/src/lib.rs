//! Internal to gfxc: the target descriptions and the code generated from them.

pub mod isa;
mod occupancy;
mod processor;
pub mod sync;
pub mod select;
mod target;

mod facts {
    include!(concat!(env!("OUT_DIR"), "/processors.rs"));
}

pub use facts::*;
pub use occupancy::{RegisterUse, Workgroup};
pub use processor::Processor;
pub use target::{Setting, Target, TargetError};
