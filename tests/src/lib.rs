//! Internal to gfxc: end-to-end tests, comparisons with LLVM and benchmarks.
//!
//! A test that needs LLVM or the shared folder starts with
//! `let Some(llvm) = Llvm::find() else { return };`, and so is skipped where they are missing.

pub mod checking;
pub mod compare;
pub mod differential;
pub mod host;
mod input;
pub mod launch;
pub mod opcodes;
pub mod parallel;
pub mod random;
pub mod scopes;
pub mod shared;
pub mod simulate;
pub mod small_floats;
mod tools;

pub use input::{Input, Selection};
pub use tools::{Llvm, Problem, run, run_with_input, skip};

/// The user and system time that this process has taken.
pub fn cpu_seconds() -> Result<f64, Problem> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;
    let usage = getrusage(UsageWho::RUSAGE_SELF).map_err(|error| error.to_string())?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
