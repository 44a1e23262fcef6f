//! Puts any IR files through the checks that the corpus test makes.

use std::process::ExitCode;

use clap::Parser;
use gfxc_tests::{Llvm, Problem, Selection, compare, shared};

/// Compiles IR with gfxc, and checks the result with LLVM's tools and the judge.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    selection: Selection,
}

fn main() -> ExitCode {
    compare_all(&Arguments::parse()).unwrap_or_else(|problem| {
        eprintln!("gfxc-compare: {problem}");
        ExitCode::from(2)
    })
}

fn compare_all(arguments: &Arguments) -> Result<ExitCode, Problem> {
    let llvm = Llvm::require().map_err(|tool| format!("{tool} is missing"))?;
    let inputs = arguments.selection.inputs()?;
    let problems = compare::check_inputs(llvm, &shared::path("tools/judge"), &inputs);
    problems.iter().for_each(|problem| println!("{problem}"));
    println!("{} of {} files pass", inputs.len() - problems.len(), inputs.len());
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
