//! The module's variables in global memory, as the object's data symbols.

use gfxc_ir::address_space::{CONSTANT, FLAT, GLOBAL, LOCAL};
use gfxc_ir::{
    CastOp, Const, ConstKind, Error, GepStep, Global, Linkage, Module, Op, Result, Symbol,
    Visibility,
};
use gfxc_mc::object::{self, Data, Definition, Pointer};
use rustc_hash::FxHashMap;

use crate::call_graph::is_emitted;
use crate::limits;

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
        self.write(module, contents, 0, &mut data)?;
        Ok(Definition::Data(data))
    }

    fn write(
        &self,
        module: &Module,
        constant: Const,
        offset: u64,
        data: &mut Data,
    ) -> std::result::Result<(), String> {
        let (types, ty) = (&module.types, module.constants[constant].ty);
        let unsupported =
            || format!("this initialiser of type `{}` is not supported", types.display(ty));
        let size = types.store_size(ty) as usize;
        let kind = &module.constants[constant].kind;
        let is_blank = matches!(kind, ConstKind::Zero | ConstKind::Undef | ConstKind::Poison);
        if !is_blank && offset + size as u64 > limits::INITIALISER_BYTES {
            return Err(format!(
                "an initialiser exceeds the limit of {} bytes",
                limits::INITIALISER_BYTES
            ));
        }
        let mut put = |bytes: &[u8]| {
            let end = offset as usize + bytes.len();
            data.bytes.resize(data.bytes.len().max(end), 0);
            data.bytes[offset as usize..end].copy_from_slice(bytes);
        };
        match kind {
            _ if is_blank => {}
            ConstKind::Int(bits) => put(bits.to_le_bytes().get(..size).ok_or_else(unsupported)?),
            ConstKind::Float(bits) => put(&bits.to_le_bytes()[..size]),
            ConstKind::Bytes(bytes) => put(bytes),
            ConstKind::Aggregate(_) | ConstKind::Splat(_)
                if types.bits(types.scalar(ty)).is_multiple_of(8) =>
            {
                for (index, &part) in (0..types.member_count(ty)).zip(kind.parts().iter().cycle()) {
                    let (_, within) = types.member(ty, index).ok_or_else(unsupported)?;
                    self.write(module, part, offset + within, data)?;
                }
            }
            _ => {
                let (symbol, addend) =
                    self.address(module, constant).filter(|_| size == 8).ok_or_else(unsupported)?;
                data.pointers.push(Pointer { offset, symbol, addend });
            }
        }
        Ok(())
    }

    /// A constant as a variable's symbol plus an offset.
    fn address(&self, module: &Module, mut constant: Const) -> Option<(u32, i64)> {
        let mut addend = 0i64;
        loop {
            let whole = &module.constants[constant];
            let expr = match &whole.kind {
                ConstKind::Address(name) => return Some((self.data(*name)?.0, addend)),
                ConstKind::Expr(expr) if module.types.bits(whole.ty) == 64 => expr,
                _ => return None,
            };
            match expr.op {
                Op::Cast(
                    CastOp::AddrSpaceCast | CastOp::Bitcast | CastOp::PtrToInt | CastOp::IntToPtr,
                ) => {}
                Op::GetElementPtr(source) => {
                    for step in module
                        .gep_steps(source, expr.operands[1..].iter().map(|&index| index.into()))
                    {
                        let GepStep::Offset(bytes) = step else { return None };
                        addend = addend.wrapping_add(bytes);
                    }
                }
                _ => return None,
            }
            constant = expr.operands[0];
        }
    }
}
