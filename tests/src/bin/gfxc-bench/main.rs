//! Runs gfxc beside LLVM on the same IR files, and compares their time, memory and code.
//!
//! Files are grouped by the folder that they are in, which is taken as their producer.

mod assembly;
mod baseline;
mod executed;
mod process;
mod report;
mod scaling;
mod waits;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use clap::Parser;
use gfxc_tests::{Input, Llvm, Problem, Selection, memory_folder};

use crate::baseline::Baselines;
use crate::process::Cost;
use crate::report::{Comparison, Report};

/// Compares gfxc with LLVM: `llc-22 -O2`, after `opt-22 -O2` for IR with no triple, or `llc24` for
/// IR with LLVM 24's triple.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    selection: Selection,

    /// How many times to run each compiler on each file
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// Keep LLVM's results in this folder, and use those that are there
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,

    /// How many of the worst kernels to list for each figure
    #[arg(long, default_value_t = 3)]
    worst: usize,

    /// Leave out the tests of scaling and the runs on the simulator
    #[arg(long)]
    quick: bool,

    /// The command to measure [default: the `gfxc` beside this program]
    #[arg(long)]
    gfxc: Option<PathBuf>,
}

const EMPTY_KERNEL: &str = "define amdgpu_kernel void @empty() {\n  ret void\n}\n";
/// The processor for inputs that the benchmark makes itself.
const PROCESSOR: &str = "gfx1100";
/// Start-up is short and noisy, and is subtracted from everything. So it gets more runs, and one
/// more for each file, in case the machine was slow at first.
const START_UP_RUNS: u32 = 20;

fn main() -> ExitCode {
    let outcome = process::serve().unwrap_or_else(|| benchmark(&Arguments::parse()));
    outcome.unwrap_or_else(|problem| {
        eprintln!("gfxc-bench: {problem}");
        ExitCode::from(2)
    })
}

/// Runs gfxc on one thread.
struct Gfxc<'a> {
    program: PathBuf,
    folder: &'a Path,
    runs: u32,
    start_up: Cost,
}

impl Gfxc<'_> {
    fn command(&self, file: &Path, processor: &str, emit: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["compile", "--threads=1", "--mcpu", processor, "--emit", emit, "-o"]);
        command.arg(self.folder.join(emit)).arg(file);
        command
    }

    fn cost_of_text(&self, ir: &str, runs: u32) -> Result<Cost, Problem> {
        let file = write(self.folder, "made.ll", ir)?;
        process::measure(&self.command(&file, PROCESSOR, "asm"), runs)
    }

    fn time_start_up(&mut self, runs: u32) -> Result<(), Problem> {
        self.start_up = self.start_up.least(self.cost_of_text("", runs)?);
        Ok(())
    }

    fn compare(
        &self,
        input: &Input,
        baselines: &Baselines,
        quick: bool,
    ) -> Result<Comparison, Problem> {
        let command = |emit| {
            let mut command = self.command(&input.path, &input.processor, emit);
            command.arg(format!("--mattr={}", input.features));
            command.args(baseline::is_triton(input).then_some("--fp-contract=fast"));
            command
        };
        // Our runs are short, so they go on both sides of LLVM's to see the same machine.
        let early = process::measure(&command("asm"), (self.runs / 2).max(1))?;
        let theirs = baselines.of(input)?;
        let cost = early.least(process::measure(&command("asm"), self.runs.div_ceil(2))?);
        let text = String::from_utf8_lossy(&read(&self.folder.join("asm"))?).into_owned();
        let mut executed = None;
        if !quick && let Some(launch) = executed::Run::of(input) {
            process::measure(&command("hsaco"), 1)?;
            let counts = [&read(&self.folder.join("hsaco"))?, &theirs.code_object]
                .map(|it| launch.count(it));
            match counts {
                [Ok(ours), Ok(theirs)] => executed = Some([ours, theirs]),
                [Err(problem), _] | [_, Err(problem)] => {
                    eprintln!("{}: not run: {problem}", name_of(input))
                }
            }
        }
        let texts = [text.as_str(), theirs.assembly.as_str()];
        Ok(Comparison {
            name: name_of(input),
            seconds: [(cost.seconds - self.start_up.seconds).max(0.0), theirs.seconds],
            seconds_at_o0: theirs.seconds_at_o0,
            kibibytes: [cost.kibibytes, theirs.kibibytes],
            kernels: assembly::matching_kernels(input, texts)?,
            executed,
            waits: waits::is_pipelined(input).then(|| waits::stronger(texts)),
        })
    }
}

fn benchmark(arguments: &Arguments) -> Result<ExitCode, Problem> {
    if cfg!(debug_assertions) && arguments.gfxc.is_none() {
        eprintln!("gfxc-bench: this measures a debug build of gfxc; build with --release");
    }
    let llvm = Llvm::require().map_err(|tool| format!("{tool} is missing"))?;
    let mut inputs = arguments.selection.inputs()?;
    let folder = memory_folder()?;
    let (folder, runs) = (folder.path(), arguments.runs);
    let beside_this = || env::current_exe().unwrap_or_default().with_file_name("gfxc");
    let program = arguments.gfxc.clone().unwrap_or_else(beside_this);
    let mut gfxc = Gfxc { program, folder, runs, start_up: Cost::NONE };
    gfxc.time_start_up(START_UP_RUNS)?;
    let mut baselines = Baselines::new(llvm, folder, arguments.keep.as_deref(), runs)?;
    let empty =
        [gfxc.cost_of_text(EMPTY_KERNEL, START_UP_RUNS)?, baselines.cost_of_text(EMPTY_KERNEL)?];
    report::print_whole_processes([gfxc.start_up, baselines.llc_start_up], empty);

    let (mut whole, mut failures) = (Report::default(), 0);
    for files in inputs.chunk_by_mut(|a, b| a.path.parent() == b.path.parent()) {
        let producer = producer_of(&files[0]);
        let mut report = Report::default();
        for input in files {
            // tinygrad always asks for this mode, and its IR does not say so.
            if producer == "tinygrad" && input.features.is_empty() {
                input.features = "+cumode".into();
            }
            gfxc.time_start_up(1)?;
            baselines.time_start_up(1)?;
            match gfxc.compare(input, &baselines, arguments.quick) {
                Ok(comparison) => report.files.push(comparison),
                Err(problem) => {
                    eprintln!("{}: {problem}", name_of(input));
                    failures += 1;
                }
            }
        }
        report.print(&producer, arguments.worst);
        whole.files.append(&mut report.files);
    }
    whole.print("all", 0);
    if !arguments.quick {
        scaling::print(&gfxc)?;
    }
    println!("\n{} of {} files were compiled by both.", whole.files.len(), inputs.len());
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn name_of(input: &Input) -> String {
    input.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn producer_of(input: &Input) -> String {
    input.path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}

fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf, Problem> {
    let path = folder.join(name);
    fs::write(&path, contents)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(path)
}
