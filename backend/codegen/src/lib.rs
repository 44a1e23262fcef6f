//! Internal to gfxc: turns SSA into machine code.
//!
//! Each function is lowered to a graph of scalar operations (`lower`, `graph`), which is analysed
//! for uniformity and for the wave's route (`uniformity`, `route`) and improved (`optimize`).
//! Selection makes machine code on
//! variables (`select`, `machine`), allocation gives those registers (`allocate`), and the blocks
//! are laid out (`layout`) for `gfxc-sync` to add waits to. `function` runs them in order, and
//! `program` takes a module's functions in turn.

mod allocate;
mod assembly;
mod budget;
mod call_graph;
mod catalogue;
mod dead_code;
mod frame;
mod function;
mod graph;
mod initialisers;
mod layout;
mod lds;
mod limits;
mod lists;
mod lower;
mod machine;
mod optimize;
mod pages;
mod parallel;
mod polish;
mod preload;
mod program;
mod properties;
mod route;
mod select;
mod symbols;
mod timings;
mod uniformity;
mod warnings;

use gfxc_ir::{Error, Module, Result};
use gfxc_mc::object;
use gfxc_targets::Target;

pub use crate::timings::Timings;
pub use crate::warnings::Warnings;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Allows what changes results or takes time only for the sake of speed.
    pub optimize: bool,
    /// Fuses products with sums whatever their flags say.
    pub contract: bool,
    /// A feature string, which wins over the functions' own.
    pub features: &'a str,
    pub guarding: gfxc_ir::Guarding,
    /// Whether the result is to be written as assembly.
    pub keeps_text: bool,
    pub warnings: &'a Warnings,
    /// The most threads to use, or 0 for one on each processor.
    pub threads: usize,
    pub timings: &'a Timings,
}

pub fn compile(mut module: Module, target: &Target, options: &Options) -> Result<object::Module> {
    let targets = catalogue::Catalogue::new(*target, options.features);
    gfxc_ir::resolve_predicates(
        &mut module,
        &targets,
        options.guarding,
        &mut options.warnings.list(),
    )?;
    let has_instruction = |types: &_, update| lower::has_atomic(target, types, update);
    let atomics = lower::atomic_support(target, &has_instruction);
    options
        .timings
        .of("prepare", || gfxc_ir::prepare(&mut module, atomics, gfxc_ir::Inlining::Selective))?;
    if options.optimize {
        options.timings.of("unroll", || gfxc_ir::unroll(&mut module))?;
    }
    if !module.named_metadata("llvm.printf.fmts").is_empty() {
        return Err(Error::new(0, "`printf` format lists are not supported"));
    }
    program::compile(&module, target, options)
}
