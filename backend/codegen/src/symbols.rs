//! The module's variables in global memory, as the object's data symbols.

use gfxc_ir::address_space::{CONSTANT, FLAT, GLOBAL, LOCAL};
use gfxc_ir::{Const, Error, Global, Linkage, Module, Result, Symbol, Visibility};
use gfxc_mc::object::{self, Data, Definition};
use rustc_hash::FxHashMap;

use crate::call_graph::is_emitted;
use crate::initialisers::Initialiser;

/// By name: the index among the object's symbols, and whether another object defines it.
pub struct SymbolTable(FxHashMap<Symbol, (u32, bool)>);

/// A symbol with the name, linkage and visibility that the IR gives.
pub fn object_symbol(
    module: &Module,
    (name, origin): (Symbol, u32),
    (linkage, visibility): (Linkage, Visibility),
    definition: Definition,
) -> object::Symbol {
    let linkage = match linkage {
        Linkage::External | Linkage::AvailableExternally => object::Linkage::Global,
        Linkage::Internal | Linkage::Private => object::Linkage::Local,
        _ => object::Linkage::Weak,
    };
    let name = match &module.symbols[name] {
        "" => format!("__unnamed_{origin}"),
        name => name.strip_prefix('\u{1}').unwrap_or(name).to_owned(),
    };
    object::Symbol { name, linkage, hidden: visibility == Visibility::Hidden, definition, origin }
}

fn variables(module: &Module) -> impl Iterator<Item = &Global> {
    let is_for_llvm = |global: &Global| module.symbols[global.name].starts_with("llvm.");
    module
        .globals
        .iter()
        .filter(move |global| global.address_space != LOCAL && !is_for_llvm(global))
}

fn contents(global: &Global) -> Option<Const> {
    global.initializer.filter(|_| global.linkage != Linkage::AvailableExternally)
}

impl SymbolTable {
    /// Also returns the variables' symbols. They come first in the object, then all the functions.
    pub fn of(module: &Module) -> Result<(SymbolTable, Vec<object::Symbol>)> {
        let entries = variables(module)
            .zip(0..)
            .map(|(global, index)| (global.name, (index, contents(global).is_none())));
        let functions = module.functions.iter().zip(variables(module).count() as u32..);
        let functions = functions.map(|(it, index)| (it.name, (index, !is_emitted(it))));
        let table = SymbolTable(entries.chain(functions).collect());
        let symbol = |global: &Global| {
            let definition = table
                .definition(module, global)
                .map_err(|message| Error::new(global.offset, message))?;
            Ok(object_symbol(
                module,
                (global.name, global.offset),
                (global.linkage, global.visibility),
                definition,
            ))
        };
        let symbols = variables(module).map(symbol).collect::<Result<_>>()?;
        Ok((table, symbols))
    }

    pub fn data(&self, name: Symbol) -> Option<(u32, bool)> {
        self.0.get(&name).copied()
    }

    fn definition(
        &self,
        module: &Module,
        global: &Global,
    ) -> std::result::Result<Definition, String> {
        if !matches!(global.address_space, FLAT | GLOBAL | CONSTANT) {
            return Err(format!(
                "a variable in address space {} is not supported",
                global.address_space
            ));
        }
        let Some(contents) = contents(global) else { return Ok(Definition::ExternalData) };
        let mut data = Data {
            size: module.types.size(global.ty),
            alignment: global.align.map_or(module.types.align(global.ty), |align| align.bytes()),
            writable: !global.is_constant || global.externally_initialized,
            ..Data::default()
        };
        Initialiser { module, symbols: self, data: &mut data }.write(contents, 0)?;
        Ok(Definition::Data(data))
    }
}
