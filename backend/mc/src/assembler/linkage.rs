//! Labels, assignments, the directives that describe symbols, and the object's symbol table.

use object::elf;
use rustc_hash::FxHashMap;

use super::Assembler;
use super::diagnostic::{Flaw, Step, expect, expect_end};
use super::input::Line;
use crate::expression::{Expr, Fault, Meaning, SymbolId};
use crate::object::{Home, Linkage, MAX_DATA, ObjectSymbol};
use crate::text::Lexer;

/// The assembler's own symbols, which an object does not list.
const PREDEFINED_PREFIX: &[u8] = b".amdgcn.";

#[derive(Clone, Default)]
pub(super) struct Attributes<'a> {
    pub linkage: Option<Linkage>,
    pub visibility: u8,
    pub kind: u8,
    pub size: u64,
    /// A size that is worked out at the end, and where it is written.
    later_size: Option<(Expr, Line<'a>, usize)>,
    /// For one that a linker finds room for: where, and its alignment.
    reserved: Option<(Home, u64)>,
}

#[derive(Default)]
pub(super) struct Table {
    pub symbols: Vec<ObjectSymbol>,
    indices: FxHashMap<SymbolId, usize>,
    section_starts: FxHashMap<usize, usize>,
}

impl Table {
    fn add(&mut self, id: SymbolId, symbol: ObjectSymbol) -> usize {
        self.indices.insert(id, self.symbols.len());
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }
}

impl<'a> Assembler<'a> {
    fn already_defined(&self, id: SymbolId, start: usize) -> Flaw {
        Flaw::new(start, format!("`{}` is already defined", self.symbols.shown(id)))
    }

    pub(super) fn label(&mut self, id: SymbolId, start: usize) -> Step {
        if self.symbols.define(id, self.sections.here()) {
            Ok(())
        } else {
            Err(self.already_defined(id, start))
        }
    }

    pub(super) fn assign(&mut self, name: &[u8], start: usize, lexer: &mut Lexer) -> Step {
        if name == b"." {
            return self.org(lexer).and_then(|()| expect_end(lexer));
        }
        let (id, value) = (self.symbols.intern(name), self.expression(lexer)?);
        expect_end(lexer)?;
        if self.symbols.assign(id, value) { Ok(()) } else { Err(self.already_defined(id, start)) }
    }

    pub(super) fn set(&mut self, only_once: bool, lexer: &mut Lexer) -> Step {
        let (start, id) = (lexer.offset(), self.symbol(lexer)?);
        expect(lexer, ",")?;
        if only_once && self.symbols.meaning(id) != Meaning::Undefined {
            return Err(self.already_defined(id, start));
        }
        self.assign(&self.symbols.name(id), start, lexer)
    }

    pub(super) fn symbol(&self, lexer: &mut Lexer) -> Step<SymbolId> {
        let name = lexer.name().ok_or_else(|| Flaw::expected(lexer, "a symbol"))?;
        Ok(self.symbols.intern(&name))
    }

    pub(super) fn attributes(&mut self, id: SymbolId) -> &mut Attributes<'a> {
        self.attributes.entry(id).or_default()
    }

    pub(super) fn each_symbol(&mut self, lexer: &mut Lexer, change: fn(&mut Attributes)) -> Step {
        loop {
            let id = self.symbol(lexer)?;
            change(self.attributes(id));
            if !lexer.eat(",") {
                return Ok(());
            }
        }
    }

    pub(super) fn symbol_type(&mut self, lexer: &mut Lexer) -> Step {
        let id = self.symbol(lexer)?;
        lexer.eat(",");
        let start = lexer.offset();
        let _ = lexer.eat("@") || lexer.eat("%") || lexer.eat("#");
        self.attributes(id).kind = match lexer.quoted().unwrap_or_else(|| lexer.word()) {
            b"function" | b"STT_FUNC" => elf::STT_FUNC,
            b"object" | b"STT_OBJECT" | b"common" | b"STT_COMMON" => elf::STT_OBJECT,
            b"notype" | b"STT_NOTYPE" => elf::STT_NOTYPE,
            _ => return Err(Flaw::new(start, "expected `@function`, `@object` or `@notype`")),
        };
        Ok(())
    }

    pub(super) fn symbol_size(&mut self, line: &Line<'a>, lexer: &mut Lexer) -> Step {
        let id = self.symbol(lexer)?;
        expect(lexer, ",")?;
        let (start, size) = (lexer.offset(), self.expression(lexer)?);
        self.attributes(id).later_size = Some((size, line.clone(), start));
        Ok(())
    }

    /// `.comm`, `.lcomm` or `.amdgpu_lds`: a symbol, a size, and perhaps an alignment.
    pub(super) fn reserve_symbol(&mut self, directive: &[u8], lexer: &mut Lexer) -> Step {
        let (start, id) = (lexer.offset(), self.symbol(lexer)?);
        expect(lexer, ",")?;
        let (home, most, usual_alignment) = match directive {
            b".amdgpu_lds" => {
                (Home::Lds, self.processor.require(start)?.facts().lds_bytes.into(), 4)
            }
            _ => (Home::Common, MAX_DATA, 1),
        };
        let size = self.number_in(lexer, most, "the size")?;
        let alignment = if lexer.eat(",") { self.alignment(lexer)? } else { usual_alignment };
        if self.symbols.meaning(id) != Meaning::Undefined {
            return Err(self.already_defined(id, start));
        }
        let attributes = self.attributes(id);
        (attributes.kind, attributes.size) = (elf::STT_OBJECT, size);
        if home == Home::Lds
            || (directive != b".lcomm" && attributes.linkage != Some(Linkage::Local))
        {
            attributes.reserved = Some((home, alignment));
            return Ok(());
        }
        self.sections.aside(".bss", start, |sections| {
            let offset = sections.here().offset;
            sections.raise_alignment(alignment, start)?;
            sections.emit_copies(&[0], offset.next_multiple_of(alignment) - offset, start)?;
            self.symbols.define(id, sections.here());
            sections.emit_copies(&[0], size, start)
        })
    }

    /// Every symbol that is defined or declared, but for temporary ones.
    pub(super) fn symbol_table(&mut self) -> Table {
        let mut table = Table::default();
        for id in self.symbols.ids() {
            if let Some((size, line, start)) =
                self.attributes.get_mut(&id).and_then(|it| it.later_size.take())
            {
                match self.symbols.number(size) {
                    Ok(size) => self.attributes(id).size = size as u64,
                    Err(fault) => self.report(&line, self.flaw(start, fault)),
                }
            }
        }
        for id in self.symbols.ids() {
            let is_exported = self
                .attributes
                .get(&id)
                .is_some_and(|it| it.linkage.is_some_and(|it| it != Linkage::Local));
            let is_predefined = self.symbols.name(id).starts_with(PREDEFINED_PREFIX);
            if is_exported || !(self.symbols.is_temporary(id) || is_predefined) {
                match self.object_symbol(id) {
                    Ok(symbol)
                        if symbol.home == Home::Undefined && !self.attributes.contains_key(&id) => {
                    }
                    Ok(symbol) => _ = table.add(id, symbol),
                    Err(fault) if is_exported || fault == Fault::TooDeep => {
                        let (name, problem) =
                            (self.symbols.shown(id), fault.describe(&self.symbols));
                        self.report_file(format!("`{name}` has no value: {problem}"));
                    }
                    Err(_) => {}
                }
            }
        }
        table
    }

    fn object_symbol(&self, id: SymbolId) -> Result<ObjectSymbol, Fault> {
        let mut own = self.attributes.get(&id).cloned().unwrap_or_default();
        let (home, offset) = match self.symbols.meaning(id) {
            Meaning::Undefined => own.reserved.unwrap_or((Home::Undefined, 0)),
            Meaning::Label(place) => (Home::Section(place.section as usize), place.offset),
            Meaning::Variable { latest, .. } => {
                let sum = self.symbols.evaluate(latest)?;
                match sum
                    .plus
                    .filter(|_| sum.minus.is_none())
                    .map(|base| (base, self.symbols.meaning(base)))
                {
                    // An alias is of the same type and size, unless it has its own.
                    Some((base, Meaning::Label(place))) => {
                        let base =
                            self.attributes.get(&base).map_or((0, 0), |it| (it.kind, it.size));
                        own.kind = if own.kind == elf::STT_NOTYPE { base.0 } else { own.kind };
                        own.size = if own.size == 0 { base.1 } else { own.size };
                        (
                            Home::Section(place.section as usize),
                            place.offset.wrapping_add_signed(sum.constant),
                        )
                    }
                    _ => (Home::Absolute, self.symbols.number(latest)? as u64),
                }
            }
        };
        let is_elsewhere = !matches!(home, Home::Section(_) | Home::Absolute);
        let name = String::from_utf8_lossy(&self.symbols.name(id)).into_owned();
        let linkage = match own.linkage {
            None | Some(Linkage::Local) if is_elsewhere => Linkage::Global,
            linkage => linkage.unwrap_or(Linkage::Local),
        };
        Ok(ObjectSymbol {
            name,
            linkage,
            visibility: own.visibility,
            kind: own.kind,
            home,
            offset,
            size: own.size,
        })
    }

    /// The symbol that a relocation names for a label or an undefined symbol, and the offset from
    /// it. A local label is reached from the start of its section, unless it is wanted `itself`.
    pub(super) fn anchor(
        &self,
        table: &mut Table,
        id: SymbolId,
        itself: bool,
    ) -> Result<(usize, u64), Fault> {
        let listed = table.indices.get(&id).copied();
        let is_local = listed.is_none_or(|index| table.symbols[index].linkage == Linkage::Local);
        match (self.symbols.meaning(id), listed) {
            (Meaning::Label(place), _) if is_local && !itself => {
                let section = place.section as usize;
                let start = *table.section_starts.entry(section).or_insert_with(|| {
                    table.symbols.push(ObjectSymbol::of_section(section));
                    table.symbols.len() - 1
                });
                Ok((start, place.offset))
            }
            (_, Some(index)) => Ok((index, 0)),
            (Meaning::Undefined, _) if self.symbols.is_temporary(id) => Err(Fault::Undefined(id)),
            _ => {
                let mut symbol = self.object_symbol(id)?;
                symbol.name = symbol.name.replace('\0', ".L");
                Ok((table.add(id, symbol), 0))
            }
        }
    }
}
