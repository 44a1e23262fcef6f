//! The `tdl` command: works on the descriptions and the book of a checkout.

mod arguments;
mod checkout;
mod diff;
mod fmt;
mod json;
mod lsp;
mod new;
mod show;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use arguments::{Arguments, Command, Format};
use checkout::Checkout;
use clap::{CommandFactory, Parser};
use gfxc_generator::{Model, book};
use gfxc_tdl::{Diagnostic, Diagnostics, Sources};

/// Checking is mostly small allocations, on several threads.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Why a command failed.
enum Failure {
    Errors(Diagnostics),
    /// An argument names nothing, or cannot be used.
    Usage(Diagnostic),
}

impl<T: Into<Diagnostics>> From<T> for Failure {
    fn from(errors: T) -> Failure {
        Failure::Errors(errors.into())
    }
}

type Outcome = Result<(), Failure>;

fn main() -> ExitCode {
    let mut sources = Sources::new();
    let (errors, status) = match run(&Arguments::parse(), &mut sources) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Errors(errors)) => (errors, 1),
        Err(Failure::Usage(error)) => (error.into(), 2),
    };
    let mut stderr = io::stderr();
    let colored =
        stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let text = if colored { errors.render_colored(&sources) } else { errors.render(&sources) };
    // If standard error is closed, the exit status still tells.
    let _ = stderr.write_all(text.as_bytes());
    status.into()
}

fn run(arguments: &Arguments, sources: &mut Sources) -> Outcome {
    let checkout = || Checkout::find(arguments);
    match &arguments.command {
        Command::New { name, like, elf_mach, out } => {
            new::add_processor(&checkout()?, sources, name, like, *elf_mach, out.as_deref())
        }
        Command::Check => {
            // Freeing the records would take a twentieth of the time.
            let records = std::mem::ManuallyDrop::new(checkout()?.load(sources)?);
            Ok(gfxc_generator::check(&records)?)
        }
        Command::Show { target, name } => {
            let records = checkout()?.load(sources)?;
            print(&show::show(sources, checkout::record(&records, target)?, name.as_deref())?)
        }
        Command::Diff { old, new } => {
            let records = checkout()?.load(sources)?;
            print(&diff::diff(checkout::target(&records, old)?, checkout::target(&records, new)?))
        }
        Command::Dump { json } => {
            let records = checkout()?.load(sources)?;
            if *json {
                print(&json::dump(sources, &Model::read(&records)?))
            } else {
                print(&show::dump(sources, &records))
            }
        }
        Command::Fmt { check, paths } if paths.is_empty() => {
            fmt::format(sources, &checkout()?.folders, *check)
        }
        Command::Fmt { check, paths } => fmt::format(sources, paths, *check),
        Command::Docs { format: Format::Rst, .. } => {
            let records = checkout()?.load(sources)?;
            let model = Model::read(&records)?;
            print(&model.sync.scope_tables_as_rst(&model.processors, &model.isa))
        }
        Command::Docs { check, format: Format::Markdown } => docs(&checkout()?, sources, *check),
        Command::Lsp { .. } => lsp::serve(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "tdl", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    }
}

fn docs(checkout: &Checkout, sources: &mut Sources, check: bool) -> Outcome {
    let records = checkout.load(sources)?;
    let model = Model::read(&records)?;
    let mut stale = Diagnostics::new();
    for change in book::changes(&checkout.root.join("book"), &book::pages(&model)?)? {
        if check {
            let error = Diagnostic::unplaced(format!("`{}` is stale", change.path.display()));
            stale.push(error.help("run `tdl docs`"));
        } else {
            change.apply()?;
        }
    }
    Ok(stale.finish(())?)
}

/// A reader that stops early, as `head` does, is no failure.
fn print(text: &str) -> Outcome {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::unplaced(format!("cannot write to standard output: {error}")).into())
        }
        _ => Ok(()),
    }
}
