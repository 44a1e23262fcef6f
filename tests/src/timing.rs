//! What the benchmarks share.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use tempfile::TempDir;

use crate::Problem;

/// The user and system time that this process has taken.
pub fn cpu_seconds() -> Result<f64, Problem> {
    let usage = getrusage(UsageWho::RUSAGE_SELF).map_err(|error| error.to_string())?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// A temporary folder, in memory if possible. On a virtual disk, replacing a file can cost a
/// process more time than a small compilation.
pub fn memory_folder() -> Result<TempDir, Problem> {
    tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .map_err(|error| error.to_string())
}
