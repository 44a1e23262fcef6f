//! `gfxc run`: compiles if it must, builds the arguments, simulates, and shows or saves the results.

mod argument;
mod element;
mod npy;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use gfxc::sim::{Argument, Launch, Program, Statistics};
use gfxc_targets::{Processor, Target};

use crate::arguments::Translation;
use crate::assembly::{self, Environment};
use crate::failure::Failure;
use crate::files;
use argument::Origin;

pub const ARGUMENT_HELP: &str = "\
Each ARG is one of:
  u32:7  f32:0.5  u16:1,2   a value (i8 to i64, u8 to u64, f16, bf16, f32, f64)
  f32x64                    a buffer of 64 zeros
  f32x64:1,2                a buffer in which these values repeat
  u32x64:10..               a buffer that counts up from 10
  lds:256                   256 bytes of LDS, for a parameter that points to LDS
  FILE                      a buffer from a .npy file, or from the bytes of any other";

/// The values shown of a buffer that `--print` does not name.
const PREVIEW: usize = 64;

#[derive(Args)]
pub struct Run {
    /// LLVM IR text, assembly or a code object, or - for standard input
    file: PathBuf,

    /// The kernel's arguments, in order
    #[arg(value_name = "ARG")]
    arguments: Vec<OsString>,

    /// The kernel to run [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,

    /// Workgroups in the grid
    #[arg(long, value_name = "X[,Y,Z]", default_value = "1", value_parser = sizes)]
    grid: [u32; 3],

    /// Work-items in a workgroup
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    block: [u32; 3],

    /// Dynamic LDS
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,

    /// Create this folder, and write each buffer there under its file's name, or as argN.npy
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print these arguments in full, counting from 1 [default: the start of each made buffer]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    print: Vec<usize>,

    /// Print each step of one wave, counting from 0 through the grid
    #[arg(long, value_name = "WAVE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "0")]
    trace: Option<u64>,

    /// Print how many instructions each unit executed
    #[arg(long)]
    stats: bool,

    /// Stop with an error after this many instructions of all waves together
    #[arg(long, value_name = "N", default_value_t = Launch::DEFAULT_MAX_STEPS)]
    max_steps: u64,

    /// Picks the junk in registers, LDS and scratch, and the order in which waves take turns
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    #[command(flatten, next_help_heading = "Compiling IR")]
    translation: Translation,

    #[command(flatten, next_help_heading = "Assembling")]
    environment: Environment,
}

fn sizes(text: &str) -> Result<[u32; 3], String> {
    let mut sizes = [1; 3];
    for (axis, part) in text.split(',').enumerate() {
        let size = part.trim().parse().ok().filter(|&size| size > 0);
        match (sizes.get_mut(axis), size) {
            (Some(place), Some(size)) => *place = size,
            _ => return Err("give one to three numbers above zero, such as 16,16".to_owned()),
        }
    }
    Ok(sizes)
}

pub fn run(run: &Run) -> Result<(), Failure> {
    let parsed = (1..).zip(&run.arguments).map(|(number, text)| argument::parse(number, text));
    let parsed = parsed.collect::<Result<Vec<_>, _>>()?;
    let (mut arguments, origins): (Vec<_>, Vec<_>) = parsed.into_iter().unzip();
    check_outputs(run, &origins)?;
    let program = load(run)?;
    let kernel = choose_kernel(run, &program)?;

    let launch =
        Launch::new(run.grid, run.block).lds(run.lds).seed(run.seed).max_steps(run.max_steps);
    let outcome = match run.trace {
        None => program.run(kernel, &launch, &mut arguments),
        Some(wave) => {
            let mut out = BufWriter::new(Tolerant(io::stdout().lock()));
            program.trace(kernel, &launch, &mut arguments, wave, &mut out)
        }
    };
    let statistics = outcome.map_err(|error| Failure::running(&run.file, &error))?;
    if let Some(folder) = &run.out {
        save(folder, &arguments, &origins)?;
    }
    files::write(
        files::STANDARD.as_ref(),
        report(run, &arguments, &origins, &statistics).as_bytes(),
    )
}

/// Goes on when the reader has seen enough, as `head` does.
struct Tolerant<W>(W);

impl<W: Write> Write for Tolerant<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            outcome => outcome,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Refuses before the run what could not be printed or saved after it.
fn check_outputs(run: &Run, origins: &[Option<Origin>]) -> Result<(), Failure> {
    let is_buffer = |number: usize| matches!(origins.get(number.wrapping_sub(1)), Some(Some(_)));
    if let Some(number) = run.print.iter().find(|&&number| !is_buffer(number)) {
        return Err(Failure::usage(format!("cannot print argument {number}: it is not a buffer")));
    }
    let mut names = HashSet::new();
    match origins.iter().flatten().find(|origin| run.out.is_some() && !names.insert(&origin.name)) {
        Some(origin) => Err(Failure::usage(format!(
            "two buffers would both be written as `{}`",
            origin.name.display()
        ))),
        None => Ok(()),
    }
}

fn load(run: &Run) -> Result<Program, Failure> {
    let source = files::read(&run.file)?;
    let load =
        |bytes: &[u8]| Program::load(bytes).map_err(|error| Failure::running(&run.file, &error));
    if source.starts_with(b"\x7fELF") {
        let program = load(&source)?;
        return check_processor(run, &program).map(|()| program);
    }
    match crate::failure::compile_and_warn(&run.file, &source, &run.translation.options()) {
        Ok(code_object) => load(&code_object),
        Err(_) if is_assembly(&run.file, &source) => {
            let options = run.translation.machine().options(&run.environment)?;
            load(&assembly::link(assembly::assemble(&run.file, &source, &options)?)?)
        }
        Err(failure) => Err(failure),
    }
}

fn is_assembly(path: &Path, source: &[u8]) -> bool {
    let mut lines = source.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("s") || ending == "asm")
        || lines.any(|line| line.starts_with(b".amd") || line == b"s_endpgm")
}

/// A code object names its own processor. A generic one stands for those of its family.
fn check_processor(run: &Run, program: &Program) -> Result<(), Failure> {
    let Some(id) = &run.translation.mcpu else { return Ok(()) };
    let asked = id.parse::<Target>().map_err(Failure::usage)?.processor();
    let own = Processor::named(program.processor()).map_err(Failure::input)?;
    if asked == own || own.facts().generic_version > 0 {
        return Ok(());
    }
    Err(Failure::input(format!("`{}` is for {own}, not {asked}", run.file.display())))
}

fn choose_kernel<'a>(run: &'a Run, program: &'a Program) -> Result<&'a str, Failure> {
    let names: Vec<_> = program.kernels().collect();
    match (&run.kernel, &names[..]) {
        (Some(name), _) => Ok(name),
        (None, [only]) => Ok(only),
        (None, []) => Err(Failure::input(format!("`{}` has no kernel", run.file.display()))),
        (None, _) => Err(Failure::usage(format!("pick one with --kernel: {}", names.join(", ")))),
    }
}

fn save(folder: &Path, arguments: &[Argument], origins: &[Option<Origin>]) -> Result<(), Failure> {
    fs::create_dir_all(folder).map_err(|error| {
        Failure::input(format!("cannot create `{}`: {error}", folder.display()))
    })?;
    for (argument, origin) in arguments.iter().zip(origins) {
        if let Some(origin) = origin {
            files::write(&folder.join(&origin.name), &[&origin.header, argument.bytes()].concat())?;
        }
    }
    Ok(())
}

fn report(
    run: &Run,
    arguments: &[Argument],
    origins: &[Option<Origin>],
    statistics: &Statistics,
) -> String {
    let mut text = String::new();
    for (number, (argument, origin)) in (1..).zip(arguments.iter().zip(origins)) {
        let Some(origin) = origin else { continue };
        let most = match run.print.contains(&number) {
            true => usize::MAX,
            false if run.print.is_empty() && origin.is_made => PREVIEW,
            false => continue,
        };
        let values = argument.bytes().chunks_exact(origin.element.bytes());
        let _ = write!(text, "arg{number}:");
        for value in values.clone().take(most) {
            let _ = write!(text, " {}", origin.element.show(value));
        }
        if values.len() > most {
            let _ = write!(text, " ... ({} in all)", values.len());
        }
        text.push('\n');
    }
    if run.stats {
        for (unit, count) in statistics.by_unit().chain([("total", statistics.instructions())]) {
            let _ = writeln!(text, "{unit:<14}{count:>12}");
        }
    }
    text
}
