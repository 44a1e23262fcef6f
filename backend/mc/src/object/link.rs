//! Links one object by itself: gathers its sections, and fills in the references between them.
//!
//! Pc-relative references are resolved here. Absolute ones are left to the loader.

use object::elf;
use rustc_hash::FxHashMap;

use super::elf::Place;
use super::{
    Error, Home, Linkage, MAX_DATA, MAX_STORED_DATA, Object, Relocation, RelocationKind, Result,
    Section, loadable,
};

pub(super) const UNDEFINED: &str =
    "is used but not defined; define it, or write a relocatable object and link that";

/// For each symbol that code reaches indirectly, the section and offset that hold its address.
type OffsetTable = FxHashMap<usize, (usize, u64)>;

/// By old section: its new index and its offset there, unless it was dropped.
type Moves = Vec<Option<(usize, u64)>>;

impl Relocation {
    pub(super) fn is_left_to_loader(&self) -> bool {
        self.kind == RelocationKind::Abs64
    }

    fn uses_offset_table(&self) -> bool {
        use RelocationKind::*;
        matches!(self.kind, GotPcRel | GotPcRel32Lo | GotPcRel32Hi)
    }
}

impl Object {
    /// An ELF file that the runtime can load.
    pub fn code_object(mut self) -> Result<Vec<u8>> {
        self.place_common_symbols()?;
        self.check_references()?;
        let table = self.add_offset_table();
        let (mut object, moved) = self.gather_sections()?;
        let table = table.into_iter().filter_map(|(symbol, (section, offset))| {
            moved[section].map(|(section, start)| (symbol, (section, start + offset)))
        });
        for symbol in &mut object.symbols {
            if symbol.is_hidden() && symbol.home != Home::Undefined {
                symbol.linkage = Linkage::Local;
            }
        }
        let mut file = Vec::new();
        let places = loadable::write(&object, &mut file)?;
        object.resolve(&places, &table.collect(), &mut file)?;
        Ok(file)
    }

    #[cold]
    fn blame(&self, symbol: usize, problem: &str) -> Error {
        let found = &self.symbols[symbol];
        let section = found.section().filter(|_| found.name.is_empty());
        let name = section.map_or(&found.name, |section| &self.sections[section].name);
        let name = name.replace(char::is_control, "\u{fffd}");
        Error { message: format!("`{name}` {problem}"), origin: Some(symbol as u32) }
    }

    fn place_common_symbols(&mut self) -> Result<()> {
        let mut zeros = None;
        for index in 0..self.symbols.len() {
            if self.symbols[index].home == Home::Common {
                let section = *zeros.get_or_insert_with(|| self.section_named(".bss"));
                let symbol = &mut self.symbols[index];
                if self.sections[section].size + symbol.size > MAX_DATA {
                    return Err(self.blame(index, "is too large"));
                }
                symbol.offset = self.sections[section].append(symbol.offset, &[], symbol.size);
                symbol.home = Home::Section(section);
            }
        }
        Ok(())
    }

    /// The loader supplies only variables, and writes only whole addresses.
    fn check_references(&self) -> Result<()> {
        use RelocationKind::*;
        let loaded = self.relocations().filter(|&(section, _)| self.sections[section].is_loaded());
        for (_, relocation) in loaded {
            let symbol = &self.symbols[relocation.symbol];
            let stored = relocation.is_left_to_loader() || relocation.uses_offset_table();
            let problem = match symbol.home {
                Home::Lds => "is LDS that only a linker can place; write a relocatable object",
                Home::Undefined if !stored || symbol.is_hidden() || symbol.is_function() => {
                    UNDEFINED
                }
                _ if matches!(relocation.kind, Abs32Lo | Abs32Hi | Abs32) => {
                    "has its absolute address in code or in 32 bits, which cannot be loaded"
                }
                Home::Section(section) if !self.sections[section].is_loaded() => {
                    "is in a section that is not loaded"
                }
                _ => continue,
            };
            return Err(self.blame(relocation.symbol, problem));
        }
        Ok(())
    }

    /// Adds a word of data for each symbol that code reaches indirectly.
    fn add_offset_table(&mut self) -> OffsetTable {
        let indirect = self.relocations().filter(|&(section, found)| {
            found.uses_offset_table() && self.sections[section].is_loaded()
        });
        let symbols: Vec<_> = indirect.map(|(_, found)| found.symbol).collect();
        let mut slots = OffsetTable::default();
        if symbols.is_empty() {
            return slots;
        }
        let index = self.section_named(".data");
        for symbol in symbols {
            slots.entry(symbol).or_insert_with(|| {
                let data = &mut self.sections[index];
                let (offset, kind) = (data.append(8, &[], 8), RelocationKind::Abs64);
                data.relocations.push(Relocation { offset, kind, symbol, addend: 0 });
                (index, offset)
            });
        }
        slots
    }

    /// Joins each family of sections, as `.text.f` to `.text`, and drops what is not loaded. Also
    /// gives the new index and offset of each section.
    fn gather_sections(mut self) -> Result<(Object, Moves)> {
        const KEPT_FLAGS: u32 = elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR;
        let (mut families, mut moved) = (FxHashMap::default(), Vec::new());
        let (mut stored, mut total) = (0, 0);
        for mut section in std::mem::take(&mut self.sections) {
            if !section.is_loaded() {
                moved.push(None);
                continue;
            }
            // A section with an address of its own stays apart.
            let name = if section.address.is_some() { &section.name } else { section.family() };
            let key = (name.to_owned(), section.kind, section.flags & KEPT_FLAGS);
            total += section.size + section.alignment;
            stored += section.bytes.len() as u64 + section.alignment;
            if stored > 2 * MAX_STORED_DATA || total > 2 * MAX_DATA {
                return Err(Error::new("the sections are too large, once they are aligned"));
            }
            let index = *families.entry(key.clone()).or_insert(self.sections.len());
            let Some(whole) = self.sections.get_mut(index) else {
                self.sections.push(Section { name: key.0, flags: key.2, entry_size: 0, ..section });
                moved.push(Some((index, 0)));
                continue;
            };
            let start = whole.append(section.alignment, &section.bytes, section.size);
            section.relocations.iter_mut().for_each(|relocation| relocation.offset += start);
            whole.relocations.append(&mut section.relocations);
            moved.push(Some((index, start)));
        }
        for symbol in &mut self.symbols {
            match symbol.section().map(|section| moved[section]) {
                Some(Some((section, start))) => {
                    (symbol.home, symbol.offset) =
                        (Home::Section(section), symbol.offset.wrapping_add(start));
                }
                Some(None) => (symbol.home, symbol.linkage) = (Home::Absolute, Linkage::Local),
                None if symbol.home == Home::Lds => {
                    (symbol.home, symbol.offset) = (Home::Undefined, 0)
                }
                None => {}
            }
        }
        Ok((self, moved))
    }

    fn resolve(&self, places: &[Place], table: &OffsetTable, file: &mut [u8]) -> Result<()> {
        use RelocationKind::*;
        for (section, relocation) in self.relocations().filter(|it| !it.1.is_left_to_loader()) {
            let destination = if relocation.uses_offset_table() {
                table.get(&relocation.symbol).map(|&(data, offset)| places[data].address + offset)
            } else {
                self.symbols[relocation.symbol].address(places)
            };
            let destination =
                destination.ok_or_else(|| self.blame(relocation.symbol, UNDEFINED))?;
            let place = places[section];
            let distance = destination.wrapping_sub(place.address + relocation.offset) as i64;
            let distance = distance.wrapping_add(relocation.addend);
            let (value, fits) = match relocation.kind {
                Rel32Hi | GotPcRel32Hi => (distance >> 32, true),
                Rel32 | GotPcRel => (distance, i32::try_from(distance).is_ok()),
                Rel16 => {
                    (distance / 4 - 1, distance % 4 == 0 && i16::try_from(distance / 4 - 1).is_ok())
                }
                _ => (distance, true),
            };
            if !fits {
                return Err(self.blame(relocation.symbol, "is too far from a reference to it"));
            }
            let bytes = &value.to_le_bytes()[..relocation.kind.bytes()];
            file[place.offset + relocation.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }
}
