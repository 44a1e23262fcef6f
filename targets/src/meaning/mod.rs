//! What operations compute, generated from `targets/meaning`.
//!
//! A simulator looks up [`meaning`] or [`transfer`] once for each decoded instruction. It fetches
//! the operands and writes the results back; everything in between is here.

mod float;
mod format;
mod integer;
mod interface;
mod output;

#[allow(clippy::all, non_snake_case, unused_parens, unused_variables)]
mod generated {
    use super::format::{Bf16, F16, Float};
    use super::*;
    use crate::Target;
    use crate::isa::Op;

    include!(concat!(env!("OUT_DIR"), "/meaning.rs"));
}

pub use generated::{keeps_high_half, meaning, transfer};
pub use interface::*;

/// The lane that `lane` reads under a `dpp_ctrl` of `control`, in a wave of `lanes`, if there is one.
pub fn dpp_source(control: u32, lane: u32, lanes: u32) -> Option<u32> {
    let source = generated::dpp_lane(&wave_of(lanes), control, lane)?;
    u32::try_from(source).ok().filter(|&source| source < lanes)
}

/// Whether this value of `dpp_ctrl` has a meaning.
pub fn is_dpp_control(control: u32) -> bool {
    generated::dpp_lane(&wave_of(64), control, 0).is_some()
}

/// A context for DPP controls, of which the generator lets them read only the wave's size.
fn wave_of(lanes: u32) -> Context {
    Context {
        facts: crate::Processor::all().next().expect("some processor is described").facts(),
        lanes: lanes as usize,
        mode: FloatMode::default(),
        settings: Settings::default(),
        exec: 0,
        mask: 0,
        scc: false,
    }
}
