//! The `gfxc` command.

mod arguments;
mod assembly;
mod check;
mod completions;
mod failure;
mod files;
mod reports;
#[cfg(feature = "sim")]
mod run;
mod targets;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use arguments::{Command, Compile};
use failure::Failure;
use gfxc::Emit;

/// It asks the system for memory in large pages, which spares a short run most of its page faults.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let outcome = match arguments::parse(std::env::args_os()) {
        Command::Compile(arguments) => compile(&arguments),
        Command::Asm(arguments) => assembly::asm(&arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Disasm(arguments) => assembly::disasm(&arguments),
        #[cfg(feature = "sim")]
        Command::Run(arguments) => run::run(&arguments),
        Command::Targets { processor } => targets::describe(processor.as_deref())
            .and_then(|text| files::write(files::STANDARD.as_ref(), text.as_bytes())),
        Command::Completions { shell } => {
            files::write(files::STANDARD.as_ref(), &completions::script(shell))
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            // With standard error closed, the exit status is all that can be said.
            let _ = io::stderr().write_all(failure.text.as_bytes());
            failure.status.into()
        }
    }
}

fn compile(arguments: &Compile) -> Result<(), Failure> {
    let Compile { input, output, .. } = arguments;
    if files::is_standard(output)
        && arguments.emit() != Emit::Assembly
        && io::stdout().is_terminal()
    {
        return Err(Failure::usage("not writing an object to a terminal; try `--emit asm`"));
    }
    if files::are_same(input, output) {
        return Err(Failure::usage(format!("`{}` is both input and output", output.display())));
    }
    let source = files::read(input)?;
    let options = arguments.options();
    if !arguments.reports.any() {
        return files::write(output, &failure::compile_and_warn(input, &source, &options)?);
    }
    let compile = |warnings: &mut _| gfxc::compile_with_report(&source, &options, warnings);
    let (compiled, report) = failure::with_warnings(input, &source, compile)?;
    arguments.reports.print(&report);
    files::write(output, &compiled)
}
