//! Runs a code object on the simulator.

use gfxc::sim;

use crate::launch::{Argument, Launch, Results};

/// Wave instructions. No test comes near it, so a run that gets there is in an endless loop.
const MAX_STEPS: u64 = 200_000_000;

/// For a run whose results are then compared with an independent reference. `seed` chooses the junk
/// in registers and LDS.
pub fn simulate(code_object: &[u8], launch: &Launch, seed: u64) -> Result<Results, sim::Error> {
    let (results, statistics) = simulate_unrecorded(code_object, launch, seed)?;
    crate::opcodes::record(&statistics);
    Ok(results)
}

pub fn simulate_unrecorded(
    code_object: &[u8],
    launch: &Launch,
    seed: u64,
) -> Result<(Results, sim::Statistics), sim::Error> {
    let argument = |argument: &Argument| match argument {
        Argument::Buffer(bytes) => sim::Argument::Buffer(bytes.clone()),
        Argument::Scalar(bytes) => sim::Argument::Value(bytes.clone()),
    };
    let mut arguments: Vec<_> = launch.arguments.iter().map(argument).collect();
    let settings = sim::Launch::new(launch.shape.grid, launch.shape.block);
    let settings = settings.lds(launch.dynamic_lds).seed(seed).max_steps(MAX_STEPS);
    let statistics =
        sim::Program::load(code_object)?.run(&launch.kernel, &settings, &mut arguments)?;
    Ok((arguments.iter().map(|argument| argument.bytes().to_vec()).collect(), statistics))
}
