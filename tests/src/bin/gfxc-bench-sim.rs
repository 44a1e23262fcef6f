//! Measures the simulator on an integer loop, in wave instructions a second on one core.

use std::process::ExitCode;

use clap::Parser;
use gfxc::sim::{Argument, Launch, Program};
use gfxc_tests::{Problem, cpu_seconds};

/// Runs a loop of multiplications, shifts and additions in every lane, and checks its results.
#[derive(Parser)]
struct Arguments {
    /// The processors to compile it for
    #[arg(default_values = ["gfx942", "gfx1100"])]
    processors: Vec<String>,

    /// Times round the loop
    #[arg(long, default_value_t = 500_000, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

const WORK_ITEMS: u32 = 256;

const KERNEL: &str = "
define amdgpu_kernel void @mix(ptr addrspace(1) %out, i32 %rounds) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi i32 [ %id, %entry ], [ %sum, %loop ]
  %product = mul i32 %x, 1664525
  %high = lshr i32 %product, 13
  %mixed = xor i32 %product, %high
  %sum = add i32 %mixed, %round
  %next = add i32 %round, 1
  %again = icmp ult i32 %next, %rounds
  br i1 %again, label %loop, label %done
done:
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %sum, ptr addrspace(1) %place
  ret void
}";

fn mix(id: u32, rounds: u32) -> u32 {
    (0..rounds).fold(id, |x, round| {
        let product = x.wrapping_mul(1_664_525);
        (product ^ product >> 13).wrapping_add(round)
    })
}

fn main() -> ExitCode {
    let Arguments { processors, rounds } = Arguments::parse();
    if cfg!(debug_assertions) {
        eprintln!("gfxc-bench-sim: this measures a debug build; build with --release");
    }
    match processors.iter().try_for_each(|processor| measure(processor, rounds)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            eprintln!("gfxc-bench-sim: {problem}");
            ExitCode::FAILURE
        }
    }
}

fn measure(processor: &str, rounds: u32) -> Result<(), Problem> {
    let options = gfxc::Options::new().processor(processor);
    let code_object = gfxc::compile(KERNEL, &options).map_err(|error| error.to_string())?;
    let program = Program::load(&code_object).map_err(|error| error.to_string())?;
    let launch = Launch::new([1; 3], [WORK_ITEMS, 1, 1]).max_steps(u64::MAX);
    let out = Argument::Buffer(vec![0; 4 * WORK_ITEMS as usize]);
    let mut arguments = [out, Argument::Value(rounds.to_le_bytes().into())];

    let start = cpu_seconds()?;
    let statistics =
        program.run("mix", &launch, &mut arguments).map_err(|error| error.to_string())?;
    let seconds = cpu_seconds()? - start;

    let expected = (0..WORK_ITEMS).flat_map(|id| mix(id, rounds).to_le_bytes());
    if expected.ne(arguments[0].bytes().iter().copied()) {
        return Err(format!("the results on {processor} are wrong"));
    }
    let millions = statistics.instructions() as f64 / 1e6;
    println!(
        "{processor}: {millions:.1} million wave instructions in {seconds:.2} s, {:.1} million a second",
        millions / seconds
    );
    Ok(())
}
