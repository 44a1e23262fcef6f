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
mod timing;
mod tools;

pub use input::{Input, Selection};
pub use timing::{cpu_seconds, memory_folder};
pub use tools::{Llvm, Problem, run, run_with_input, skip};
