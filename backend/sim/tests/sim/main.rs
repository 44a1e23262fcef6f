//! The simulator, on kernels written in assembly. Expected values are worked out here, in Rust.

mod control;
mod entry;
mod harness;
mod loading;
mod memory;
mod operands;
mod waits;
