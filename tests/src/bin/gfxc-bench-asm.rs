//! Runs `gfxc asm` beside `llvm-mc`, and `gfxc disasm` beside `llvm-objdump`, on the same large
//! file, and prints the CPU time and peak memory of each whole process.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use clap::Parser;
use gfxc_tests::{Llvm, Problem, compare, memory_folder, run, shared};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Compares gfxc's assembler and disassembler with LLVM 22's, on the instructions of Triton's
/// assembly in the shared folder.
#[derive(Parser)]
struct Arguments {
    /// The processors whose files are used
    #[arg(long, value_delimiter = ',', default_value = "gfx942,gfx950,gfx1100,gfx1201,gfx1250")]
    mcpu: Vec<String>,

    /// Code objects to disassemble besides
    #[arg(long, value_name = "FILE", num_args = 1..)]
    objects: Vec<PathBuf>,

    /// The files are repeated until they have this many instructions
    #[arg(long, default_value_t = 200_000)]
    instructions: usize,

    /// How many times to run each tool; the least time counts
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// The command to measure [default: the `gfxc` beside this program]
    #[arg(long)]
    gfxc: Option<PathBuf>,

    /// Run this command, and print its microseconds and peak kibibytes
    #[arg(last = true, hide = true)]
    measured: Vec<OsString>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match arguments.measured.split_first() {
        Some((program, rest)) => report_usage(Command::new(program).args(rest)),
        None => benchmark_all(&arguments),
    };
    outcome.map_or_else(
        |problem| {
            eprintln!("gfxc-bench-asm: {problem}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The peak memory of children is a maximum over them all, so each needs a parent of its own.
fn report_usage(command: &mut Command) -> Result<(), Problem> {
    run(command.stdout(Stdio::null()))?;
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).map_err(|error| error.to_string())?;
    println!(
        "{} {}",
        (usage.user_time() + usage.system_time()).num_microseconds(),
        usage.max_rss()
    );
    Ok(())
}

/// Runs `command`, and lowers `best` to its milliseconds and mebibytes.
fn measure(command: &Command, best: &mut [f64; 2]) -> Result<(), Problem> {
    let mut parent = Command::new(env::current_exe().map_err(|error| error.to_string())?);
    let said = run(parent.arg("--").arg(command.get_program()).args(command.get_args()))?;
    let said = String::from_utf8_lossy(&said);
    for ((least, figure), unit) in best.iter_mut().zip(said.split_whitespace()).zip([1e3, 1024.0]) {
        *least = least.min(figure.parse::<f64>().map_err(|error| error.to_string())? / unit);
    }
    Ok(())
}

/// The instructions and labels of the processor's files, one after another.
fn source(processor: &str, wanted: usize) -> Result<String, Problem> {
    let corpus = shared::corpus("triton").ok_or("the Triton corpus is missing")?;
    let own =
        corpus.iter().filter(|path| path.to_string_lossy().ends_with(&format!(".{processor}.ll")));
    let (mut text, mut count) = (String::new(), 0);
    for (copy, path) in own.cycle().enumerate() {
        let file =
            fs::read_to_string(path.with_extension("s")).map_err(|error| error.to_string())?;
        for line in file.lines().take_while(|line| !line.contains(".amdgpu_metadata")) {
            if is_instruction(line) || line.starts_with(".LBB") {
                text += &(line.replace(".LBB", &format!(".L{copy}_")) + "\n");
                count += usize::from(is_instruction(line));
            }
        }
        if count >= wanted {
            return Ok(text);
        }
    }
    Err(format!("the corpus has no file for {processor}"))
}

fn is_instruction(line: &str) -> bool {
    line.strip_prefix('\t').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

/// Writes `text` to `input`, which `llvm_mc` reads, without the lines that it refuses: Triton's
/// LLVM accepts more than 22 does. Gives how many instructions are left.
fn write_accepted(text: &str, input: &Path, llvm_mc: &mut Command) -> Result<usize, Problem> {
    let write = |text: &str| fs::write(input, text).map_err(|error| error.to_string());
    write(text)?;
    let errors = llvm_mc.output().map_err(|error| error.to_string())?.stderr;
    let errors = String::from_utf8_lossy(&errors);
    let errors = errors.lines().filter(|line| line.contains(": error: "));
    let refused: BTreeSet<usize> =
        errors.filter_map(|line| line.split(':').nth(1)?.parse().ok()).collect();
    let kept = text.split_inclusive('\n').zip(1..).filter(|(_, number)| !refused.contains(number));
    let kept: String = kept.map(|(line, _)| line).collect();
    write(&kept).map(|()| kept.lines().filter(|line| is_instruction(line)).count())
}

impl Arguments {
    fn gfxc(&self) -> Command {
        let beside_this = || env::current_exe().unwrap_or_default().with_file_name("gfxc");
        Command::new(self.gfxc.clone().unwrap_or_else(beside_this))
    }

    fn compare(&self, name: &str, ours: &Command, theirs: &Command) -> Result<(), Problem> {
        // The two take turns, so that a busy spell slows both.
        let mut best = [[f64::INFINITY; 2]; 2];
        for _ in 0..self.runs {
            measure(ours, &mut best[0])?;
            measure(theirs, &mut best[1])?;
        }
        let [[our_time, our_size], [time, size]] = best;
        let ratio = time / our_time;
        println!(
            "  {name:6} {our_time:6.1} ms {our_size:5.1} MiB, LLVM {time:6.1} ms {size:5.1} MiB: {ratio:.1} times as fast"
        );
        Ok(())
    }

    fn compare_disassembly(&self, llvm: Llvm, object: &Path) -> Result<(), Problem> {
        let mut objdump = llvm.command("llvm-objdump");
        self.compare("disasm", self.gfxc().arg("disasm").arg(object), objdump.arg("-d").arg(object))
    }
}

fn benchmark_all(arguments: &Arguments) -> Result<(), Problem> {
    let llvm = Llvm::require().map_err(|tool| format!("{tool} is missing"))?;
    arguments.mcpu.iter().try_for_each(|processor| benchmark(arguments, llvm, processor))?;
    arguments.objects.iter().try_for_each(|object| {
        println!("{}", object.display());
        arguments.compare_disassembly(llvm, object)
    })
}

fn benchmark(arguments: &Arguments, llvm: Llvm, processor: &str) -> Result<(), Problem> {
    let folder = memory_folder()?;
    let [input, ours, theirs] = ["a.s", "ours.o", "theirs.o"].map(|name| folder.path().join(name));
    let text = source(processor, arguments.instructions)?;
    let mut llvm_mc = llvm.mc(processor, if text.contains(".l,") { "+real-true16" } else { "" });
    llvm_mc.arg("-filetype=obj").arg(&input).arg("-o").arg(&theirs);
    println!("{processor}, {} instructions", write_accepted(&text, &input, &mut llvm_mc)?);

    let mut gfxc = arguments.gfxc();
    gfxc.args(["asm", "--emit=obj", "--mcpu", processor]).arg(&input).arg("-o").arg(&ours);
    arguments.compare("asm", &gfxc, &llvm_mc)?;
    let read = |path: &Path| fs::read(path).map_err(|error| error.to_string());
    if compare::section(&read(&ours)?, ".text") != compare::section(&read(&theirs)?, ".text") {
        return Err("the two assemblers gave different code".into());
    }
    arguments.compare_disassembly(llvm, &theirs)
}
