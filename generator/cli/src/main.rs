//! The `tdl` command: works on the descriptions and the book of the checkout that it is run in.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use gfxc_generator::{Model, book, description_folders};
use gfxc_tdl::{Diagnostic, Diagnostics, Sources};

/// Checks gfxc's target descriptions and writes their manual.
///
/// Run it anywhere inside a gfxc checkout: it reads every *.tdl file under targets/.
#[derive(Parser)]
#[command(
    name = "tdl",
    version,
    after_help = "Exit status: 0 on success, 1 for errors or stale pages, 2 for bad usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Also read the descriptions in DIR, as with the folders in GFXC_TARGETS; may be repeated
    #[arg(long, global = true, value_name = "DIR")]
    targets: Vec<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Report the errors that a build would find in the descriptions
    Check,
    /// Write the generated pages in book/src/reference, and remove those no longer generated
    Docs {
        /// Write nothing, and fail if a page is stale
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut sources = Sources::new();
    let Err(errors) = run(&arguments, &mut sources) else { return ExitCode::SUCCESS };
    let mut stderr = std::io::stderr();
    let colored =
        stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let text = if colored { errors.render_colored(&sources) } else { errors.render(&sources) };
    // If standard error is closed, the exit status still tells.
    let _ = stderr.write_all(text.as_bytes());
    ExitCode::FAILURE
}

fn run(arguments: &Arguments, sources: &mut Sources) -> Result<(), Diagnostics> {
    let checkout = find_checkout()?;
    for folder in description_folders(&checkout.join("targets")).iter().chain(&arguments.targets) {
        sources.add_folder(folder)?;
    }
    let records = gfxc_tdl::load(sources)?;
    let model = Model::read(&records)?;
    match arguments.command {
        Command::Check => model.rust_files().map(drop),
        Command::Docs { check } => {
            let mut stale = Diagnostics::new();
            for change in book::changes(&checkout.join("book"), &book::pages(&model)?)? {
                if check {
                    let error =
                        Diagnostic::unplaced(format!("`{}` is stale", change.path.display()));
                    stale.push(error.help("run `tdl docs`"));
                } else {
                    change.apply()?;
                }
            }
            stale.finish(())
        }
    }
}

/// The nearest folder at or above the current one that has `targets/processors/`. The path is relative,
/// to keep the paths in errors short.
fn find_checkout() -> Result<PathBuf, Diagnostic> {
    let current = std::env::current_dir().map_err(|error| {
        Diagnostic::unplaced(format!("cannot find the current folder: {error}"))
    })?;
    let levels =
        current.ancestors().position(|folder| folder.join("targets").join("processors").is_dir());
    levels.map(|levels| std::iter::repeat_n("..", levels).collect()).ok_or_else(|| {
        let error =
            Diagnostic::unplaced(format!("`{}` is not inside a gfxc checkout", current.display()));
        error.help(
            "run `tdl` in a checkout, and name descriptions kept elsewhere with `--targets DIR`",
        )
    })
}
