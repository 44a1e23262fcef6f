//! Reads LLVM IR text in one pass. This file holds the parser's state and the top level of a module.
//!
//! A forward reference takes its index at once and is filled in by the definition, so nothing is patched.
//! The parser works out result types; whether operands suit their instruction is the verifier's business.

mod attributes;
mod body;
mod constants;
mod cursor;
mod floats;
mod globals;
mod instructions;
mod memory;
mod metadata;
mod names;
mod types;

pub(crate) use cursor::is_word_byte;

use crate::*;
use cursor::{Cursor, Name};
use names::NameTable;
use rustc_hash::FxHashMap;

/// Reads and verifies a module.
pub fn parse(text: &[u8]) -> Result<Module> {
    if text.len() > limits::SOURCE_BYTES {
        return Err(Error::new(
            0,
            format!("the text is longer than the limit of {} bytes", limits::SOURCE_BYTES),
        ));
    }
    if text.starts_with(b"BC\xc0\xde") {
        return Err(Error::new(
            0,
            "LLVM bitcode is not supported: convert it to text with `llvm-dis`",
        ));
    }
    let mut parser = Parser::new(Module::default(), text);
    parser.items()?;
    let module = parser.finish()?;
    verify(&module)?;
    Ok(module)
}

/// Adds function definitions that stand alone to a module, and does not verify them.
pub(crate) fn append(module: &mut Module, text: &[u8]) -> Result<()> {
    let mut parser = Parser::new(std::mem::take(module), text);
    let outcome = parser.items();
    *module = parser.module;
    outcome
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    module: Module,
    /// How many types, constants and metadata nodes are open.
    depth: u32,
    body: body::Body<'a>,
    known_types: types::KnownTypes<'a>,
    recent_callees: [Option<(&'a [u8], Callee)>; 64],
    recent_constants: [Option<(&'a [u8], Const)>; 128],
    recent_flags: (&'a [u8], Flags),
    groups: attributes::Groups,
    numbered_metadata: NameTable<'a, Md>,
    /// Nodes that were used and are not yet defined, and where.
    undefined_metadata: FxHashMap<Md, u32>,
    /// The first use of each address: its name, its type and its offset.
    addresses: Vec<(Symbol, Type, u32)>,
    aliases: Vec<globals::Alias>,
}

impl<'a> Parser<'a> {
    fn new(module: Module, text: &'a [u8]) -> Parser<'a> {
        Parser {
            cursor: Cursor::new(text),
            module,
            depth: 0,
            body: body::Body::default(),
            known_types: types::KnownTypes::default(),
            recent_callees: [None; _],
            recent_constants: [None; _],
            recent_flags: (b"", Flags::empty()),
            groups: attributes::Groups::default(),
            numbered_metadata: NameTable::default(),
            undefined_metadata: FxHashMap::default(),
            addresses: Vec::new(),
            aliases: Vec::new(),
        }
    }

    fn items(&mut self) -> Result<()> {
        while !self.cursor.at_end() {
            self.top_level_item()?;
        }
        Ok(())
    }

    /// Settles what could refer forward.
    fn finish(mut self) -> Result<Module> {
        self.resolve_aliases()?;
        self.check_addresses()?;
        self.check_metadata_defined()?;
        self.apply_attribute_groups()?;
        let definitions = self.module.functions.iter().filter(|function| function.is_defined());
        self.module.starts = definitions.map(|function| (function.offset, function.name)).collect();
        Ok(self.module)
    }

    fn top_level_item(&mut self) -> Result<()> {
        match self.cursor.peek() {
            b'!' => return self.metadata_definition(),
            b'@' => return self.global(),
            b'%' => return self.type_definition(),
            _ => {}
        }
        let start = self.cursor;
        match self.cursor.take_word() {
            b"define" => self.function(start.offset(), true),
            b"declare" => self.function(start.offset(), false),
            b"attributes" => self.attribute_group(),
            b"target" if self.cursor.eat_word("triple") => {
                self.cursor.expect(b'=')?;
                self.module.triple = Some((self.string_symbol()?, start.offset()));
                Ok(())
            }
            b"target" => {
                self.cursor.expect_word("datalayout").and_then(|()| self.ignored_setting())
            }
            b"source_filename" => self.ignored_setting(),
            b"module" => Err(start.error("`module asm` is not supported")),
            [b'$', ..] => self.comdat(),
            _ => Err(start.expected("a function, a global, a type, attributes or metadata")),
        }
    }

    fn ignored_setting(&mut self) -> Result<()> {
        self.cursor.expect(b'=')?;
        self.cursor.string().map(drop)
    }

    /// A code object is linked alone, so comdats have no effect.
    fn comdat(&mut self) -> Result<()> {
        if self.cursor.peek() == b'"' {
            self.cursor.string()?;
        }
        self.cursor.expect(b'=')?;
        self.cursor.expect_word("comdat")?;
        self.cursor.take_word();
        Ok(())
    }

    /// Runs `parse` one level deeper.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(too_deep(self.cursor.offset()));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Items separated by commas, up to and including `close`.
    fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.cursor.eat(close) {
            if !items.is_empty() && !self.cursor.eat(b',') {
                return Err(self.cursor.expected(&format!("`,` or `{}`", char::from(close))));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn intern(&mut self, text: &[u8]) -> Symbol {
        match std::str::from_utf8(text) {
            Ok(text) => self.module.symbols.intern(text),
            Err(_) => self.module.symbols.intern(&String::from_utf8_lossy(text)),
        }
    }

    fn string_symbol(&mut self) -> Result<Symbol> {
        let text = self.cursor.string()?;
        Ok(self.intern(&text))
    }

    /// `@name`
    fn global_name(&mut self) -> Result<Symbol> {
        let start = self.cursor;
        if start.peek() != b'@' {
            return Err(start.expected("a name that starts with `@`"));
        }
        match self.cursor.sigil_name()? {
            Name::Number(number) => Ok(self.module.symbols.intern(&format!("__unnamed_{number}"))),
            Name::Text(text) => match std::str::from_utf8(&text) {
                Ok(text) if !text.is_empty() && !text.contains('\0') => {
                    Ok(self.module.symbols.intern(text))
                }
                _ => Err(start.error("a name must be UTF-8, not empty, and free of zero bytes")),
            },
        }
    }

    /// The number after `align`.
    fn alignment(&mut self) -> Result<Align> {
        let start = self.cursor;
        match self.cursor.number()? {
            bytes if bytes.is_power_of_two() && bytes <= 1 << 32 => Ok(Align::of(bytes)),
            _ => Err(start.error("an alignment must be a power of two, at most 2^32")),
        }
    }

    /// `addrspace(N)`, if it comes next.
    fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.cursor.eat_word("addrspace") {
            return Ok(None);
        }
        self.cursor.expect(b'(')?;
        let start = self.cursor;
        let space = self.cursor.number()?;
        if space >= 1 << 24 {
            return Err(start.error("an address space must be below 2^24"));
        }
        self.cursor.expect(b')')?;
        Ok(Some(space as u32))
    }
}

fn too_deep(offset: u32) -> Error {
    Error::new(
        offset,
        format!("this is nested deeper than the limit of {} levels", limits::NESTING),
    )
}
