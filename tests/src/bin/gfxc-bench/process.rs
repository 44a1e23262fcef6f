//! The CPU time and peak memory of a command.
//!
//! The system reports only the greatest peak among all of a process's children. So each command is
//! run by a fresh copy of this program, which has no other children.

use std::env;
use std::process::{Command, ExitCode, Stdio};

use gfxc_tests::Problem;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Set for such a copy, to the number of runs. Its arguments are the command.
const RUNS: &str = "GFXC_BENCH_RUNS";
/// A command that has had this long in all is not run again.
const ENOUGH_SECONDS: f64 = 2.0;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// User plus system, and the least of the runs.
    pub seconds: f64,
    pub kibibytes: u64,
}

impl Cost {
    /// Of no runs.
    pub const NONE: Cost = Cost { seconds: f64::INFINITY, kibibytes: 0 };

    /// The cost of both sets of runs together.
    pub fn least(self, other: Cost) -> Cost {
        Cost {
            seconds: self.seconds.min(other.seconds),
            kibibytes: self.kibibytes.max(other.kibibytes),
        }
    }
}

pub fn measure(command: &Command, runs: u32) -> Result<Cost, Problem> {
    let mut copy = Command::new(env::current_exe().map_err(|error| error.to_string())?);
    copy.env(RUNS, runs.to_string()).arg(command.get_program()).args(command.get_args());
    let (printed, said) = outputs(&mut copy)?;
    let cost = printed.trim().split_once(' ').and_then(|(seconds, kibibytes)| {
        Some(Cost { seconds: seconds.parse().ok()?, kibibytes: kibibytes.parse().ok()? })
    });
    cost.ok_or(said)
}

/// What a successful command prints on standard output and on standard error.
pub fn outputs(command: &mut Command) -> Result<(String, String), Problem> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    let [printed, said] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    if output.status.success() {
        Ok((printed, said))
    } else {
        Err(said.lines().next().unwrap_or(&program).into())
    }
}

/// Does the work of a copy, if this process is one.
pub fn serve() -> Option<Result<ExitCode, Problem>> {
    let runs: u32 = env::var(RUNS).ok()?.parse().ok()?;
    let mut command = Command::new(env::args_os().nth(1)?);
    command.args(env::args_os().skip(2)).stdout(Stdio::null());
    Some(
        run_and_print(&mut command, runs)
            .map_err(|error| format!("cannot run {command:?}: {error}")),
    )
}

fn run_and_print(command: &mut Command, runs: u32) -> std::io::Result<ExitCode> {
    let (mut spent, mut least, mut peak) = (0.0, f64::INFINITY, 0);
    for _ in 0..runs {
        if !command.status()?.success() {
            return Ok(ExitCode::FAILURE);
        }
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let total = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
        (least, spent, peak) = (least.min(total - spent), total, usage.max_rss());
        if spent > ENOUGH_SECONDS {
            break;
        }
    }
    println!("{least} {peak}");
    Ok(ExitCode::SUCCESS)
}
