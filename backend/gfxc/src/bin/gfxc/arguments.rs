//! The command line, with `llc`'s spellings of the same options.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use gfxc::{Emit, FpContract, OptLevel, Options};

/// An AMDGPU compiler backend.
#[derive(Parser)]
#[command(name = "gfxc", version, args_override_self = true)]
#[command(after_help = "Exit status: 0 on success, 1 for bad input or findings, 2 for bad usage.")]
pub enum Command {
    /// Compile LLVM IR text to a code object, a relocatable object or assembly
    #[command(after_help = "llc's spellings work too: -mcpu=, -mattr=, -mtriple=, -filetype=.")]
    Compile(Compile),
    /// Assemble a file to a code object, a relocatable object or hexadecimal
    #[command(after_help = "llvm-mc's spellings work too: -mcpu=, -mattr=, -triple=, -filetype=.")]
    Asm(crate::assembly::Asm),
    /// Print an object, or lines of hexadecimal, as assembly
    Disasm(crate::assembly::Disasm),
    /// Find missing waits and hazard cures in assembly or an object, or add them
    Check(crate::check::Check),
    /// Run a kernel in the simulator, from LLVM IR text, assembly or a code object
    #[cfg(feature = "sim")]
    #[command(after_help = crate::run::ARGUMENT_HELP)]
    Run(crate::run::Run),
    /// List the processors, or print one processor's facts
    Targets {
        /// A processor or a target id
        processor: Option<String>,
    },
    /// Print a script that completes this command's arguments
    Completions {
        /// The shell that will run the script
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Compile {
    /// The IR file, or - for standard input
    pub input: PathBuf,

    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,

    #[command(flatten)]
    translation: Translation,

    /// What to write
    #[arg(long, alias = "filetype", value_name = "KIND", default_value = "hsaco")]
    emit: Kind,

    /// The most threads to use; 0 allows one for each processor
    #[arg(long, value_name = "N", default_value_t = 0)]
    threads: usize,

    #[command(flatten)]
    pub reports: crate::reports::Reports,
}

// How IR is compiled, for every command that takes it.
#[derive(Args)]
pub struct Translation {
    /// A processor from `gfxc targets`, perhaps with :xnack- or the like [default: the IR's]
    #[arg(long, value_name = "PROCESSOR")]
    pub mcpu: Option<String>,

    /// Modes to turn on or off, such as +cumode,-xnack
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,

    /// A triple, checked as the IR's own is
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,

    /// 0 turns optimisation off; 1, 2 and 3 are all the same
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,

    /// When to fuse a multiplication and an addition
    #[arg(long, value_name = "WHEN", default_value = "on")]
    fp_contract: Contraction,

    /// Whether to warn about unguarded intrinsics and inline assembly, and about dead guards
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    guard_warnings: GuardWarnings,

    /// Only warn about a test for one processor under a test for another
    #[arg(long)]
    allow_nested_guards: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum GuardWarnings {
    /// In a module that uses a feature predicate or "target-can-invoke"
    Auto,
    On,
    Off,
}

#[derive(Clone, Copy, ValueEnum)]
enum Contraction {
    /// Where the IR allows it
    On,
    /// Anywhere
    Fast,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// A code object that the runtime can load
    Hsaco,
    /// A relocatable object
    Obj,
    /// Assembly
    Asm,
}

/// The options that `llc` and `llvm-mc` spell with one hyphen.
const LLC_OPTIONS: [&str; 10] = [
    "-mcpu",
    "-mattr",
    "-mtriple",
    "-filetype",
    "-fp-contract",
    "-stats",
    "-time-passes",
    "-triple",
    "-arch",
    "-defsym",
];

/// Exits, with status 2, if the command line is wrong.
pub fn parse(arguments: impl Iterator<Item = OsString>) -> Command {
    let mut only_files_follow = false;
    Command::parse_from(arguments.map(|argument| {
        only_files_follow |= argument == "--";
        let text = argument.to_str().unwrap_or("");
        let name = text.split_once('=').map_or(text, |(name, _)| name);
        if LLC_OPTIONS.contains(&name) && !only_files_follow {
            format!("-{text}").into()
        } else {
            argument
        }
    }))
}

impl Compile {
    pub fn emit(&self) -> Emit {
        match self.emit {
            Kind::Hsaco => Emit::CodeObject,
            Kind::Obj => Emit::Relocatable,
            Kind::Asm => Emit::Assembly,
        }
    }

    pub fn options(&self) -> Options {
        self.translation.options().emit(self.emit()).threads(self.threads)
    }
}

impl Translation {
    #[cfg(feature = "sim")]
    pub fn machine(&self) -> crate::assembly::Machine {
        let (mcpu, mattr, mtriple) = (self.mcpu.clone(), self.mattr.clone(), self.mtriple.clone());
        crate::assembly::Machine { mcpu, mattr, mtriple }
    }

    pub fn options(&self) -> Options {
        let mut options = Options::new()
            .features(self.mattr.join(","))
            .opt_level(if self.level == 0 { OptLevel::None } else { OptLevel::Full })
            .fp_contract(match self.fp_contract {
                Contraction::On => FpContract::AsMarked,
                Contraction::Fast => FpContract::Fast,
            });
        options = options.allow_nested_guards(self.allow_nested_guards);
        if self.guard_warnings != GuardWarnings::Auto {
            options = options.guard_warnings(self.guard_warnings == GuardWarnings::On);
        }
        if let Some(id) = &self.mcpu {
            options = options.processor(id);
        }
        if let Some(triple) = &self.mtriple {
            options = options.triple(triple);
        }
        options
    }
}
