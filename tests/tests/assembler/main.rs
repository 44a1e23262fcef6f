//! The assembler and the disassembler, on whole files.

mod language;
mod limits;
mod real_files;
mod round_trips;

use gfxc::{Emit, Options};
use gfxc_tests::compare::section;

/// Uses a bit of everything that an object can hold.
const MODULE: &str = include_str!("module.s");

fn relocatable(processor: &str) -> Options {
    Options::new().processor(processor).emit(Emit::Relocatable)
}

#[track_caller]
fn assemble(text: &str, options: &Options) -> Vec<u8> {
    gfxc::assemble(text, options).unwrap_or_else(|error| panic!("{error}\nin:\n{text}"))
}

/// What the runtime would load from an object.
fn contents(object: &[u8]) -> [&[u8]; 4] {
    [".text", ".rodata", ".data", ".note"].map(|name| section(object, name))
}

/// How many random inputs a property is tried on: `usual`, times `GFXC_ROUNDS` if that is set.
fn rounds(usual: usize) -> usize {
    usual * std::env::var("GFXC_ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}
