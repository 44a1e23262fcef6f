//! Reads a relocatable or loadable ELF file into an [`Object`], checking every index and range.

use gfxc_targets::{Processor, Setting, Switch, Target};
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, NoteIterator, Rela, SectionHeader, SectionTable, Sym};
use object::{SectionIndex, SymbolIndex};
use rustc_hash::FxHashMap;

use super::elf::{
    ABI_VERSION_BIAS, ELFOSABI_AMDGPU_HSA, SHN_AMDGPU_LDS, SRAMECC_SHIFT, XNACK_SHIFT,
};
use super::{
    Error, Home, Linkage, MAX_ALIGNMENT, MAX_DATA, METADATA_NOTE, NOTE_NAME, Object, ObjectSymbol,
    Relocation, RelocationKind, Result, Section,
};

type Header = FileHeader64<Le>;

/// From this version on, the header's flags have two bits for each setting.
const FIRST_VERSION_WITH_SETTINGS: u32 = 4;
/// Sections and names can share bytes of the file, but not to more than this many times its size.
const MOST_SHARING: usize = 8;

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Error {
        corrupt(error)
    }
}

fn corrupt(problem: impl std::fmt::Display) -> Error {
    Error::new(format_args!("the object is truncated or corrupt: {problem}"))
}

fn header(file: &[u8]) -> Result<&Header> {
    if !file.starts_with(&elf::ELFMAG) {
        return Err(Error::new("not a code object: it does not start as an ELF file does"));
    }
    let header = Header::parse(file)?;
    if !header.is_little_endian() || header.e_machine(Le) != elf::EM_AMDGPU {
        return Err(Error::new("not a code object: this ELF file is for another kind of machine"));
    }
    Ok(header)
}

/// The processor that an ELF file is for, with its xnack and sramecc settings.
pub fn read_target(file: &[u8]) -> Result<Target> {
    let header = header(file)?;
    let (flags, machine) = (header.e_flags(Le), header.e_flags(Le) & 0xff);
    let processor =
        Processor::all().find(|each| each.facts().elf_mach == machine).ok_or_else(|| {
            Error::new(format_args!("this object is for an unknown processor, number {machine:#x}"))
        })?;
    let mut target = Target::new(processor);
    for (switch, shift) in [(Switch::Xnack, XNACK_SHIFT), (Switch::Sramecc, SRAMECC_SHIFT)] {
        let setting = flags >> shift & 3;
        if setting >= Setting::Off as u32 && version(header) >= FIRST_VERSION_WITH_SETTINGS {
            target = target.with(switch, setting == Setting::On as u32).unwrap_or(target);
        }
    }
    Ok(target)
}

/// Zero if the object is not for the HSA runtime.
fn version(header: &Header) -> u32 {
    let ident = header.e_ident;
    if ident.os_abi == ELFOSABI_AMDGPU_HSA {
        u32::from(ident.abi_version) + ABI_VERSION_BIAS
    } else {
        0
    }
}

impl Object {
    /// Only what is loaded is kept: no debug information.
    pub fn read(file: &[u8]) -> Result<Object> {
        let (target, header) = (read_target(file)?, header(file)?);
        let mut object = Object::new(target, version(header));
        object.linked = header.e_type(Le) != elf::ET_REL;
        header.program_headers(Le, file)?;
        let table = header.sections(Le, file)?;
        if table.is_empty() {
            return Err(corrupt("it has no section headers"));
        }
        let budget = file.len().saturating_mul(MOST_SHARING);
        let (indices, symbol_indices, starts) = Default::default();
        let mut reader = Reader { file, table, object, budget, indices, symbol_indices, starts };
        reader.sections()?;
        reader.symbols()?;
        reader.relocations()?;
        Ok(reader.object)
    }

    /// The first note of metadata, which is MessagePack.
    pub fn metadata(&self) -> Option<&[u8]> {
        let sections = self.sections.iter().filter(|section| section.kind == elf::SHT_NOTE);
        let notes = sections.filter_map(|it| NoteIterator::<Header>::new(Le, 4, &it.bytes).ok());
        let mut notes = notes.flat_map(|notes| notes.map_while(|note| note.ok()));
        let note = notes.find(|it| (it.name_bytes(), it.n_type(Le)) == (NOTE_NAME, METADATA_NOTE));
        note.map(|note| note.desc())
    }

    /// The section that holds an address of a linked object, or ends there, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let after = self.sections.partition_point(|section| section.address <= Some(address));
        let section = &self.sections[after.checked_sub(1)?];
        let offset = address - section.address?;
        (offset <= section.size).then_some((after - 1, offset))
    }
}

struct Reader<'a> {
    file: &'a [u8],
    table: SectionTable<'a, Header>,
    object: Object,
    /// The bytes that may still be copied.
    budget: usize,
    /// The object's index for each section of the file that it keeps.
    indices: FxHashMap<SectionIndex, usize>,
    /// Likewise for each symbol, by its table.
    symbol_indices: FxHashMap<(SectionIndex, SymbolIndex), usize>,
    /// The symbol for the start of a section, once a relocation has needed it.
    starts: FxHashMap<usize, usize>,
}

impl Reader<'_> {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(|| corrupt("its parts overlap"))?;
        Ok(())
    }

    fn text(&mut self, bytes: &[u8]) -> Result<String> {
        self.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    fn sections(&mut self) -> Result<()> {
        use elf::{SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_NOBITS, SHT_NOTE, SHT_PROGBITS};
        let is_kept = |header: &SectionHeader64<Le>| match header.sh_type(Le) {
            SHT_NOTE => true,
            SHT_PROGBITS | SHT_NOBITS | SHT_INIT_ARRAY | SHT_FINI_ARRAY => {
                header.sh_flags(Le) as u32 & elf::SHF_ALLOC != 0
            }
            _ => false,
        };
        let mut kept = Vec::new();
        for (index, header) in self.table.enumerate() {
            let bytes = header.data(Le, self.file)?;
            kept.extend(is_kept(header).then_some((index, header, bytes)));
        }
        kept.sort_by_key(|(_, header, _)| {
            (header.sh_addr(Le), header.sh_size(Le) > 0 && self.object.linked)
        });
        for (index, header, bytes) in kept {
            let name = self.text(self.table.section_name(Le, header)?)?;
            let (address, size) = (header.sh_addr(Le), header.sh_size(Le));
            let alignment = header.sh_addralign(Le).max(1);
            if address.max(size) > MAX_DATA
                || !alignment.is_power_of_two()
                || alignment > MAX_ALIGNMENT
            {
                return Err(corrupt(format_args!("section {} is out of range", index.0)));
            }
            self.spend(bytes.len())?;
            self.indices.insert(index, self.object.sections.len());
            self.object.sections.push(Section {
                name,
                kind: header.sh_type(Le),
                flags: header.sh_flags(Le) as u32,
                entry_size: header.sh_entsize(Le),
                alignment,
                address: self.object.linked.then_some(address),
                bytes: bytes.to_vec(),
                size,
                relocations: Vec::new(),
            });
        }
        Ok(())
    }

    /// Reads the full table, and those dynamic symbols that it lacks.
    fn symbols(&mut self) -> Result<()> {
        let mut by_name = FxHashMap::default();
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let table = self.table.symbols(Le, self.file, kind)?;
            for (index, symbol) in table.enumerate().skip(1) {
                let (name, key) = (table.symbol_name(Le, symbol)?, (table.section(), index));
                self.spend(name.len())?;
                if let Some(&known) = by_name.get(name).filter(|_| kind == elf::SHT_DYNSYM) {
                    self.symbol_indices.insert(key, known);
                    continue;
                }
                let home = match (table.symbol_section(Le, symbol, index)?, symbol.st_shndx(Le)) {
                    (Some(section), _) => match self.indices.get(&section) {
                        Some(&section) => Home::Section(section),
                        None => continue,
                    },
                    (None, elf::SHN_UNDEF) => Home::Undefined,
                    (None, elf::SHN_COMMON) => Home::Common,
                    (None, SHN_AMDGPU_LDS) => Home::Lds,
                    (None, _) => Home::Absolute,
                };
                let start = match home {
                    Home::Section(section) => self.object.sections[section].address.unwrap_or(0),
                    _ => 0,
                };
                let symbol = ObjectSymbol {
                    name: String::from_utf8_lossy(name).into_owned(),
                    linkage: match symbol.st_bind() {
                        elf::STB_LOCAL => Linkage::Local,
                        elf::STB_WEAK => Linkage::Weak,
                        _ => Linkage::Global,
                    },
                    visibility: symbol.st_visibility(),
                    kind: symbol.st_type(),
                    home,
                    offset: symbol.st_value(Le).wrapping_sub(start),
                    size: symbol.st_size(Le),
                };
                by_name.insert(name, self.object.symbols.len());
                self.symbol_indices.insert(key, self.object.symbols.len());
                self.object.symbols.push(symbol);
            }
        }
        Ok(())
    }

    fn relocations(&mut self) -> Result<()> {
        for header in self.table.iter() {
            let Some((entries, symbols)) = header.rela(Le, self.file)? else { continue };
            // A linked file may keep those that the linker has already applied.
            let is_dynamic = header.sh_flags(Le) as u32 & elf::SHF_ALLOC != 0;
            let subject = self.indices.get(&header.info_link(Le)).copied();
            if if self.object.linked { !is_dynamic } else { subject.is_none() } {
                continue;
            }
            self.spend(size_of_val(entries))?;
            for entry in entries.iter().filter(|entry| entry.r_type(Le, false) != 0) {
                let at = entry.r_offset(Le);
                let place =
                    if self.object.linked { self.object.locate(at) } else { subject.zip(Some(at)) };
                let bad = || corrupt(format_args!("the relocation at {at:#x} makes no sense"));
                let (section, offset) = place.ok_or_else(bad)?;
                let relocation = self.relocation(entry, symbols, offset).ok_or_else(bad)?;
                let section = &mut self.object.sections[section];
                if offset.saturating_add(relocation.kind.bytes() as u64)
                    > section.bytes.len() as u64
                {
                    return Err(bad());
                }
                section.relocations.push(relocation);
            }
        }
        for section in &mut self.object.sections {
            section.relocations.sort_by_key(|relocation| relocation.offset);
        }
        Ok(())
    }

    /// One that is relative to the whole object becomes relative to a section.
    fn relocation(
        &mut self,
        entry: &elf::Rela64<Le>,
        symbols: SectionIndex,
        offset: u64,
    ) -> Option<Relocation> {
        let (kind, addend) =
            (RelocationKind::with_number(entry.r_type(Le, false))?, entry.r_addend(Le));
        let all = &mut self.object;
        if kind == RelocationKind::Relative64 {
            let section = all.locate(addend as u64).map_or(0, |(section, _)| section);
            let addend = addend.wrapping_sub_unsigned(all.sections[section].address?);
            let symbol = *self.starts.entry(section).or_insert_with(|| {
                all.symbols.push(ObjectSymbol::of_section(section));
                all.symbols.len() - 1
            });
            return Some(Relocation { offset, kind: RelocationKind::Abs64, symbol, addend });
        }
        let symbol = match entry.symbol(Le, false) {
            Some(index) => *self.symbol_indices.get(&(symbols, index))?,
            None => {
                all.symbols.push(ObjectSymbol::new(String::new(), Home::Absolute, 0));
                all.symbols.len() - 1
            }
        };
        Some(Relocation { offset, kind, symbol, addend })
    }
}
