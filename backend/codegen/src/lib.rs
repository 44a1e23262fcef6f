//! Internal to gfxc: turns SSA into machine code.
//!
//! Each function is lowered to a graph of scalar operations (`lower`, `graph`), which is analysed
//! for uniformity and for the wave's route (`uniformity`, `route`). Selection makes machine code on
//! variables (`select`, `machine`), allocation gives those registers (`allocate`), and the blocks
//! are laid out (`layout`) for `gfxc-sync` to add waits to. `function` runs them in order.

mod allocate;
mod budget;
mod dead_code;
mod function;
mod graph;
mod layout;
mod lds;
mod limits;
mod lists;
mod lower;
mod machine;
mod properties;
mod route;
mod select;
mod symbols;
mod uniformity;

use gfxc_ir::{Error, Linkage, Module, Result};
use gfxc_mc::object::{self, Definition};
use gfxc_targets::Target;

use crate::properties::Properties;
use crate::symbols::{SymbolTable, object_symbol};

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Allows what changes results or takes time only for the sake of speed.
    pub optimize: bool,
    /// Fuses products with sums whatever their flags say.
    pub contract: bool,
    /// A feature string, which wins over the functions' own.
    pub features: &'a str,
}

pub fn compile(mut module: Module, target: &Target, options: &Options) -> Result<object::Module> {
    let has_instruction = |types: &_, update| lower::has_atomic(target, types, update);
    let atomics = lower::atomic_support(target, &has_instruction);
    gfxc_ir::prepare(&mut module, atomics, gfxc_ir::Inlining::Everything)?;
    if !module.named_metadata("llvm.printf.fmts").is_empty() {
        return Err(Error::new(0, "`printf` format lists are not supported"));
    }
    let (table, symbols) = SymbolTable::of(&module)?;
    let mut object = object::Module { symbols, ..object::Module::new(*target) };
    for function in &module.functions {
        if function.is_defined() && function.linkage != Linkage::AvailableExternally {
            let properties = Properties::of(&module, function, target, options)?;
            let definition =
                Definition::Function(function::compile(&module, function, &properties, &table)?);
            let (name, linkage) =
                ((function.name, function.offset), (function.linkage, function.visibility));
            object.symbols.push(object_symbol(&module, name, linkage, definition));
        }
    }
    Ok(object)
}
