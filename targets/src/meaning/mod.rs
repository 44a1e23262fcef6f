//! What operations compute, generated from `targets/meaning`.
//!
//! A simulator looks up [`meaning`] or [`transfer`] once for each decoded instruction. It fetches
//! the operands and writes the results back; everything in between is here.

mod float;
mod format;
mod integer;
mod interface;
mod output;
mod wide;

#[allow(clippy::all, non_snake_case, unused_parens, unused_variables)]
mod generated {
    use super::format::{Bf16, F16, Float};
    use super::*;
    use crate::isa::{Modifier, Op};

    include!(concat!(env!("OUT_DIR"), "/meaning.rs"));
}

pub use generated::{fieldwise, keeps_high_half, meaning, product, transfer};
pub use interface::*;
pub use wide::*;

use crate::Target;

/// The lane that `lane` reads under a `dpp_ctrl` of `control`, if there is one.
pub fn dpp_source(target: &Target, control: u32, lane: u32) -> Option<u32> {
    let source = generated::dpp_lane(&Context::new(target), control, lane)?;
    u32::try_from(source).ok().filter(|&source| source < target.wave_size())
}

/// Whether this value of `dpp_ctrl` has a meaning.
pub fn is_dpp_control(target: &Target, control: u32) -> bool {
    generated::dpp_lane(&Context::new(target), control, 0).is_some()
}
