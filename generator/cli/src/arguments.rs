//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum, ValueHint};

/// Works on gfxc's target descriptions, and writes their manual.
///
/// Run it anywhere inside a gfxc checkout: it reads every *.tdl file under targets/, and under the folders
/// that GFXC_TARGETS names.
#[derive(Parser)]
#[command(
    name = "tdl",
    version,
    after_help = "Exit status: 0 on success, 1 for errors or findings, 2 for bad usage."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Also read the descriptions in DIR, as with the folders in GFXC_TARGETS; may be repeated
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(help_heading = "Where descriptions are")]
    pub targets: Vec<PathBuf>,

    /// The gfxc checkout to work on [default: the one that holds the current folder]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(help_heading = "Where descriptions are")]
    pub checkout: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add a processor that is like another, as one new file
    New {
        /// The new processor, as --mcpu will spell it
        name: String,
        /// The processor or family that it starts from
        #[arg(long, value_name = "PROCESSOR")]
        like: String,
        /// Its number in the ELF header, from 1 to 255, in decimal or as 0x60
        #[arg(long, value_name = "N", value_parser = machine_number)]
        elf_mach: u8,
        /// Write the file in DIR, and not in targets/processors
        #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        out: Option<PathBuf>,
    },
    /// Report the errors that a build would find in the descriptions
    Check,
    /// Print resolved records, with where each value came from
    Show {
        /// A processor, a family or any other top-level record
        #[arg(value_name = "PROCESSOR")]
        target: String,
        /// Only this fact, member, instruction or class of members
        name: Option<String>,
    },
    /// Tell what differs between two processors or families, by subject
    Diff {
        /// The processor or family to start from
        old: String,
        /// The one to compare with it
        new: String,
    },
    /// Print every record, each where it is defined
    Dump {
        /// Print the model as JSON: also classes, enums, and each processor's facts and instructions
        #[arg(long)]
        json: bool,
    },
    /// Indent descriptions and align their tables, in place
    Fmt {
        /// Write nothing, and fail if a file would change
        #[arg(long)]
        check: bool,
        /// Files, folders, or - for standard input and output [default: all descriptions]
        paths: Vec<PathBuf>,
    },
    /// Write the generated pages in book/src/reference, and remove those no longer generated
    Docs {
        /// Write nothing, and fail if a page is stale
        #[arg(long)]
        check: bool,
        /// What to write
        #[arg(long, default_value = "markdown", conflicts_with = "check")]
        format: Format,
    },
    /// Serve an editor through the Language Server Protocol, on standard input and output
    Lsp {
        // Many clients add this.
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a script that completes this command's arguments
    Completions {
        /// The shell that will run the script
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// The book's pages
    #[value(alias = "md")]
    Markdown,
    /// The scope tables, on standard output, in the form of LLVM's documentation
    Rst,
}

fn machine_number(text: &str) -> Result<u8, &'static str> {
    let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u8::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number.ok().filter(|&number| number > 0).ok_or("expected a number from 1 to 255")
}
