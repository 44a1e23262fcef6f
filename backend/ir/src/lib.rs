//! Internal to gfxc: LLVM IR text to SSA, and the passes that work on it.

mod error;
pub mod limits;
mod model;

pub use error::{Error, Result};
pub use model::*;
