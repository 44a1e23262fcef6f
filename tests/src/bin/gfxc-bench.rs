//! Runs gfxc beside LLVM on the same IR files, and prints CPU time, instructions and registers.
//!
//! Each side is a whole process that writes assembly, from which the counts are then read. The
//! time is user plus system, and the least of several runs.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use clap::Parser;
use gfxc_tests::{Input, Llvm, Problem, Selection, run, shared};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Compares gfxc with `llc-22 -O2`. IR with LLVM 24's triple is compared with `llc24` instead.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    selection: Selection,

    /// Pass each file through `opt-22 -O2` first, untimed, and give both sides the result
    #[arg(long)]
    opt: bool,

    /// How many times to run each compiler on each file
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// The command to measure [default: the `gfxc` beside this program]
    #[arg(long)]
    gfxc: Option<PathBuf>,

    /// An `llc` of LLVM 24 that takes `--time` [default: `tools/llc24` in the shared folder]
    #[arg(long)]
    llc24: Option<PathBuf>,
}

const COLUMNS: [&str; 4] = ["CPU ms", "instructions", "VGPRs", "SGPRs"];

/// One figure for each of [`COLUMNS`].
#[derive(Clone, Copy, Default)]
struct Figures([f64; COLUMNS.len()]);

impl Figures {
    fn new(seconds: f64, assembly: &str) -> Figures {
        let code = assembly.split(".amdgpu_metadata").next().unwrap_or("");
        let is_instruction = |line: &&str| {
            line.starts_with('\t')
                && line.trim_start().starts_with(|c: char| c.is_ascii_lowercase())
        };
        let total = |key: &str| -> f64 {
            let values = assembly.lines().filter_map(|line| line.trim().strip_prefix(key));
            values.filter_map(|value| value.trim().parse::<f64>().ok()).sum()
        };
        let instructions = code.lines().filter(is_instruction).count() as f64;
        Figures([seconds * 1e3, instructions, total(".vgpr_count:"), total(".sgpr_count:")])
    }
}

fn main() -> ExitCode {
    benchmark(&Arguments::parse()).unwrap_or_else(|problem| {
        eprintln!("gfxc-bench: {problem}");
        ExitCode::from(2)
    })
}

fn benchmark(arguments: &Arguments) -> Result<ExitCode, Problem> {
    if cfg!(debug_assertions) && arguments.gfxc.is_none() {
        eprintln!("gfxc-bench: this measures a debug build of gfxc; build with --release");
    }
    let llvm = Llvm::require().map_err(|tool| format!("{tool} is missing"))?;
    let inputs = arguments.selection.inputs()?;
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    println!("Each column is gfxc, LLVM, and the first over the second.");
    println!("{}  file", COLUMNS.map(|title| format!("{title:>26}")).concat());

    let mut results = Vec::new();
    for input in &inputs {
        let name = input.path.file_name().unwrap_or_default().to_string_lossy();
        match measure(arguments, llvm, input, folder.path()) {
            Ok((ours, theirs)) => {
                print_row(ours, theirs, &name);
                results.push((ours, theirs));
            }
            Err(problem) => eprintln!("{name}: {problem}"),
        }
    }

    println!("\n{} of {} files were compiled by both.", results.len(), inputs.len());
    if !results.is_empty() {
        print_summary(&results);
    }
    Ok(if results.len() == inputs.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn ratio(ours: f64, theirs: f64) -> f64 {
    if ours > 0.0 && theirs > 0.0 { ours / theirs } else { 1.0 }
}

fn print_row(ours: Figures, theirs: Figures, name: &str) {
    for (column, (ours, theirs)) in ours.0.into_iter().zip(theirs.0).enumerate() {
        let decimals = if column == 0 { 2 } else { 0 };
        print!(" {ours:9.decimals$} {theirs:9.decimals$} {:5.3}", ratio(ours, theirs));
    }
    println!("  {name}");
}

fn print_summary(results: &[(Figures, Figures)]) {
    let sums = |term: fn(f64, f64) -> f64| {
        Figures(std::array::from_fn(|column| {
            results.iter().map(|(ours, theirs)| term(ours.0[column], theirs.0[column])).sum()
        }))
    };
    let (our_total, their_total) = (sums(|ours, _| ours), sums(|_, theirs| theirs));
    print_row(our_total, their_total, "total");
    let logarithms = sums(|ours, theirs| ratio(ours, theirs).ln());
    let means = logarithms.0.map(|sum| (sum / results.len() as f64).exp());
    println!("{}  geometric mean", means.map(|mean| format!("{mean:26.3}")).concat());
    println!(
        "gfxc is {:.1} times as fast in total, and {:.1} times by the geometric mean.",
        their_total.0[0] / our_total.0[0],
        1.0 / means[0]
    );
}

/// Our figures, then LLVM's.
fn measure(
    arguments: &Arguments,
    llvm: Llvm,
    input: &Input,
    folder: &Path,
) -> Result<(Figures, Figures), Problem> {
    let mut target = vec![format!("-mcpu={}", input.processor)];
    target.extend((!input.features.is_empty()).then(|| format!("-mattr={}", input.features)));
    let mut file = input.path.clone();
    if arguments.opt {
        file = folder.join("optimised.ll");
        let mut opt = llvm.command("opt");
        opt.args(["-disable-verify", "-mtriple=amdgcn-amd-amdhsa", "-passes=default<O2>", "-S"]);
        run(opt.args(&target).arg(&input.path).arg("-o").arg(&file))?;
    }

    let beside_this = || env::current_exe().unwrap_or_default().with_file_name("gfxc");
    let mut ours = Command::new(arguments.gfxc.clone().unwrap_or_else(beside_this));
    ours.args(["compile", "--emit=asm"]).args(&target);
    let mut theirs = llvm.llc(&input.processor, &input.features);
    let mut time_theirs: Timer = process_seconds;
    if String::from_utf8_lossy(&input.text).contains("target triple = \"amdgpu") {
        theirs =
            Command::new(arguments.llc24.clone().unwrap_or_else(|| shared::path("tools/llc24")));
        theirs.arg("--time").args(&target);
        time_theirs = reported_seconds;
    }

    let output = folder.join("output.s");
    let best = |mut command: Command, time: Timer| -> Result<Figures, Problem> {
        command.arg("-O2").arg(&file).arg("-o").arg(&output);
        let mut least = f64::INFINITY;
        for _ in 0..arguments.runs {
            // Neither side should pay for freeing the last run's file.
            let _ = fs::remove_file(&output);
            least = least.min(time(&mut command)?);
        }
        let assembly = fs::read(&output).map_err(|error| error.to_string())?;
        Ok(Figures::new(least, &String::from_utf8_lossy(&assembly)))
    };
    Ok((best(ours, process_seconds)?, best(theirs, time_theirs)?))
}

type Timer = fn(&mut Command) -> Result<f64, Problem>;

/// What a successful command prints on standard error.
fn messages(command: &mut Command) -> Result<String, Problem> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() {
        return Ok(said);
    }
    Err(format!("{program} ({}): {}", output.status, said.lines().next().unwrap_or("")))
}

fn process_seconds(command: &mut Command) -> Result<f64, Problem> {
    let children = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).map_err(|error| error.to_string())?;
        Ok::<_, Problem>((usage.user_time() + usage.system_time()).num_microseconds())
    };
    let before = children()?;
    messages(command)?;
    Ok((children()? - before) as f64 / 1e6)
}

/// `llc24` is a script, so it reports the time of its call into LLVM, which leaves start-up out.
fn reported_seconds(command: &mut Command) -> Result<f64, Problem> {
    let said = messages(command)?;
    let seconds = said.lines().rev().find_map(|line| line.split_once('\t')?.0.parse().ok());
    seconds.ok_or_else(|| format!("llc24 reported no time: {said}"))
}
