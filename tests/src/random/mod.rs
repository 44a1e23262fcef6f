//! Seeded random kernels that are free of undefined behaviour.
//!
//! A [`Program`] is a small syntax tree. It can be evaluated on the spot, which uses nothing of
//! gfxc or its descriptions, or written as LLVM IR or as C.

mod arithmetic;
mod c;
mod evaluate;
mod generate;
mod ir;
mod memory;
mod program;
mod results;
mod shrink;
mod walk;

pub use evaluate::Undefined;
pub use generate::{Feature, generate};
pub use program::Program;
pub use shrink::shrink;
