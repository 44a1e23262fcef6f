//! Runs a code object on the simulator.

use gfxc::sim;

use crate::launch::{Argument, Launch, Results};

/// Wave instructions. No test comes near it, so a run that gets there is in an endless loop.
const MAX_STEPS: u64 = 200_000_000;

/// `seed` chooses the junk in registers and LDS.
pub fn simulate(code_object: &[u8], launch: &Launch, seed: u64) -> Result<Results, sim::Error> {
    let argument = |argument: &Argument| match argument {
        Argument::Buffer(bytes) => sim::Argument::Buffer(bytes.clone()),
        Argument::Scalar(bytes) => sim::Argument::Value(bytes.clone()),
    };
    let mut arguments: Vec<_> = launch.arguments.iter().map(argument).collect();
    let settings = sim::Launch::new(launch.shape.grid, launch.shape.block);
    let settings = settings.lds(launch.dynamic_lds).seed(seed).max_steps(MAX_STEPS);
    sim::Program::load(code_object)?.run(&launch.kernel, &settings, &mut arguments)?;
    Ok(arguments.iter().map(|argument| argument.bytes().to_vec()).collect())
}
