//! Measures `gfxc check`: its silence on sound code, the faults that it notices, its fixes and its
//! speed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use fastrand::Rng;
use gfxc_mc::object::Object;
use gfxc_targets::Target;
use gfxc_tests::checking::{self, RandomKernel};
use gfxc_tests::{Llvm, Problem, cpu_seconds, shared};

/// Assembly files are named as `NAME.gfx942.s` is, or `NAME.wave64.gfx1100.s`.
#[derive(Parser)]
enum Trial {
    /// Write llc's assembly for random kernels, and simulate each once it is stripped and fixed
    Random {
        folder: PathBuf,
        #[arg(long, default_value_t = 0)]
        seed: u64,
        #[arg(long, default_value_t = 240)]
        count: u64,
    },
    /// List the errors in assembly files and objects
    Silence { files: Vec<PathBuf> },
    /// Delete or weaken single waits and no-ops, and compare what is noticed with the judge
    Mutants {
        files: Vec<PathBuf>,
        /// Mutants of each file
        #[arg(long, default_value_t = 10)]
        count: usize,
        /// The judge sees every mutant that is missed, and one in this many of the others
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        sample: u32,
    },
    /// Strip waits and no-ops, fix the rest, and ask the judge
    Fix { files: Vec<PathBuf> },
    /// Measure instructions a second on one core, reading and decoding included
    Speed { files: Vec<PathBuf> },
}

fn main() -> ExitCode {
    let judge = shared::path("tools/judge");
    let outcome = match Trial::parse() {
        Trial::Random { folder, seed, count } => random(&folder, seed..seed.saturating_add(count)),
        Trial::Silence { files } => each(&files, silence),
        Trial::Mutants { files, count, sample } => mutants(&judge, &files, count, sample),
        Trial::Fix { files } => each(&files, |path| fix(&judge, path)),
        Trial::Speed { files } => speed(&files),
    };
    outcome.map_or_else(
        |problem| {
            eprintln!("gfxc-check-trials: {problem}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn each(files: &[PathBuf], trial: impl Fn(&Path) -> Result<(), Problem>) -> Result<(), Problem> {
    let fails =
        |path: &&PathBuf| trial(path).map_err(|it| println!("{}: {it}", path.display())).is_err();
    let failed = files.iter().filter(fails).count();
    println!("{} of {} files pass", files.len() - failed, files.len());
    if failed == 0 { Ok(()) } else { Err(format!("{failed} files fail")) }
}

fn read_assembly(path: &Path) -> Result<(Target, String), Problem> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let target = name.rsplit('.').find_map(|part| part.parse::<Target>().ok());
    let target = target.ok_or("its name holds no processor")?;
    let features = if name.contains(".wave64.") { "+wavefrontsize64" } else { "" };
    let target = target.with_features(features).map_err(|error| error.to_string())?;
    Ok((target, fs::read_to_string(path).map_err(|error| error.to_string())?))
}

fn read_object(path: &Path) -> Result<Object, Problem> {
    if path.extension().is_some_and(|extension| extension == "s") {
        let (target, text) = read_assembly(path)?;
        return Ok(checking::assemble(&target, &text)?.object);
    }
    Object::read(&fs::read(path).map_err(|error| error.to_string())?)
        .map_err(|error| error.to_string())
}

fn random(folder: &Path, seeds: std::ops::Range<u64>) -> Result<(), Problem> {
    let llvm = Llvm::require().map_err(|tool| format!("{tool} is missing"))?;
    fs::create_dir_all(folder).map_err(|error| error.to_string())?;
    let (mut passed, mut failed) = (0, 0);
    for (seed, kernel) in seeds.filter_map(|seed| Some((seed, RandomKernel::new(llvm, seed)?))) {
        let wave = if kernel.target.wave64() { "wave64." } else { "" };
        let path = folder.join(format!("{seed}.{wave}{}.s", kernel.target.processor().name()));
        fs::write(&path, &kernel.text).map_err(|error| error.to_string())?;
        match kernel.simulate_refixed() {
            Ok(()) => passed += 1,
            Err(problem) => {
                println!("{}: {problem}", path.display());
                failed += 1;
            }
        }
    }
    println!("{passed} of {} kernels give the right results", passed + failed);
    if failed == 0 { Ok(()) } else { Err(format!("{failed} kernels fail")) }
}

fn silence(path: &Path) -> Result<(), Problem> {
    let errors = checking::object_errors(&read_object(path)?)?;
    let mut rules: Vec<_> = errors.iter().map(|error| error.rule).collect();
    rules.sort_unstable();
    rules.dedup();
    if errors.is_empty() {
        Ok(())
    } else {
        Err(format!("{} errors: {}", errors.len(), rules.join(", ")))
    }
}

fn fix(judge: &Path, path: &Path) -> Result<(), Problem> {
    let (target, text) = read_assembly(path)?;
    let fixed = checking::refixed(&target, &checking::stripped(&target, &text, false))?;
    match checking::judged(judge, &target, &fixed) {
        Ok(found) if !found.is_empty() => {
            Err(format!("{} findings, first {}", found.len(), found[0]))
        }
        Ok(_) => Ok(()),
        Err(problem) => Err(problem),
    }
}

/// Files that the checker or the judge objects to as they are have no mutants.
fn mutants(judge: &Path, files: &[PathBuf], count: usize, sample: u32) -> Result<(), Problem> {
    let mut random = Rng::with_seed(1);
    let (mut used, mut made, mut caught, mut missed) = (0, 0, 0u32, 0);
    let (mut sampled, mut confirmed) = (0u32, 0u32);
    for path in files {
        let (target, text) = read_assembly(path)?;
        let is_judged = |text: &str| {
            checking::judged(judge, &target, text).map(|found| found.into_iter().next())
        };
        if !checking::errors(&target, &text)?.is_empty() || is_judged(&text) != Ok(None) {
            continue;
        }
        used += 1;
        for mutant in checking::mutants(&target, &text, count, &mut random) {
            made += 1;
            if !checking::errors(&target, &mutant.text)?.is_empty() {
                caught += 1;
                if caught % sample == 0 {
                    sampled += 1;
                    confirmed += u32::from(is_judged(&mutant.text)?.is_some());
                }
            } else if let Some(finding) = is_judged(&mutant.text)? {
                println!("{}:{} is missed: {finding}", path.display(), mutant.change);
                missed += 1;
            }
        }
    }
    let both = f64::from(caught) * f64::from(confirmed) / f64::from(sampled.max(1));
    println!(
        "{made} mutants of {used} files: {caught} caught, of which the judge catches {confirmed} in {sampled}"
    );
    println!(
        "{missed} caught by the judge alone: {:.2}% of the judge's are caught",
        100.0 * both / (both + f64::from(missed))
    );
    Ok(())
}

/// The least time of this many counts.
const SPEED_RUNS: usize = 5;

fn speed(files: &[PathBuf]) -> Result<(), Problem> {
    if cfg!(debug_assertions) {
        eprintln!("gfxc-check-trials: this measures a debug build; build with --release");
    }
    let (mut instructions, mut seconds) = (0, 0.0);
    for path in files {
        let mut least = f64::INFINITY;
        for _ in 0..SPEED_RUNS {
            let start = cpu_seconds()?;
            checking::object_errors(&read_object(path)?)?;
            least = least.min(cpu_seconds()? - start);
        }
        seconds += least;
        let object = read_object(path)?;
        let code = (0..object.sections.len()).filter(|&index| object.sections[index].is_code());
        let decoded = code.flat_map(|index| object.instructions(index)).filter_map(|it| it.packet);
        // Padding between functions is not checked, so no no-op is counted.
        instructions += decoded
            .filter(|packet| !["s_nop", "s_code_end"].contains(&packet.first.op.name()))
            .count();
    }
    println!(
        "{instructions} instructions in {seconds:.2} s: {:.0} a second",
        instructions as f64 / seconds
    );
    Ok(())
}
