//! Exact expectations for waits, hazards and the memory model, written as assembly.

mod check;
mod hazards;
mod listing;
mod marks;
mod memory;
mod scale;
mod waits;
