//! Writes a relocatable ELF object, and the parts of a file that a loadable one shares with it.

use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};

use super::{Home, Linkage, Object, ObjectSymbol, Section};

pub(super) const ELFOSABI_AMDGPU_HSA: u8 = 64;
/// The first ABI version was that of code object version 2.
pub(super) const ABI_VERSION_BIAS: u32 = 2;
pub(super) const XNACK_SHIFT: u32 = 8;
pub(super) const SRAMECC_SHIFT: u32 = 10;
const GENERIC_VERSION_SHIFT: u32 = 24;
pub(super) const SHN_AMDGPU_LDS: u16 = 0xff00;

/// Where a section is.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    name: Option<StringId>,
    pub index: SectionIndex,
    pub offset: usize,
    pub address: u64,
}

pub(super) fn new_writer(file: &mut Vec<u8>) -> Writer<'_> {
    Writer::new(Endianness::Little, true, file)
}

pub(super) fn write_file_header(writer: &mut Writer, object: &Object, e_type: u16) {
    let (target, facts) = (object.target, object.target.facts());
    let header = FileHeader {
        os_abi: ELFOSABI_AMDGPU_HSA,
        abi_version: (object.version - ABI_VERSION_BIAS) as u8,
        e_type,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: facts.elf_mach
            | (target.xnack_setting() as u32) << XNACK_SHIFT
            | (target.sramecc_setting() as u32) << SRAMECC_SHIFT
            | facts.generic_version << GENERIC_VERSION_SHIFT,
    };
    writer.write_file_header(&header).expect("there is memory for the file");
}

impl Place {
    /// Gives `section` the next section index, and the next room in the file.
    pub fn reserve<'a>(writer: &mut Writer<'a>, section: &'a Section) -> Place {
        let name = Some(writer.add_section_name(section.name.as_bytes()));
        let offset = writer.reserve(section.bytes.len(), section.alignment as usize);
        Place { name, index: writer.reserve_section_index(), offset, address: 0 }
    }

    pub fn write(&self, writer: &mut Writer, section: &Section) {
        writer.pad_until(self.offset);
        writer.write(&section.bytes);
    }

    pub fn write_header(&self, writer: &mut Writer, section: &Section) {
        writer.write_section_header(&SectionHeader {
            name: self.name,
            sh_type: section.kind,
            sh_flags: section.flags.into(),
            sh_addr: self.address,
            sh_offset: self.offset as u64,
            sh_size: section.size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: section.alignment,
            sh_entsize: section.entry_size,
        });
    }
}

impl ObjectSymbol {
    pub(super) fn address(&self, places: &[Place]) -> Option<u64> {
        Some(places[self.section()?].address.wrapping_add(self.offset))
    }

    pub(super) fn to_elf(&self, name: Option<StringId>, places: &[Place]) -> Sym {
        let binding = match self.linkage {
            Linkage::Local => elf::STB_LOCAL,
            Linkage::Global => elf::STB_GLOBAL,
            Linkage::Weak => elf::STB_WEAK,
        };
        Sym {
            name,
            section: self.section().map(|section| places[section].index),
            st_info: binding << 4 | self.kind,
            st_other: self.visibility,
            st_shndx: match self.home {
                Home::Undefined | Home::Section(_) => elf::SHN_UNDEF,
                Home::Absolute => elf::SHN_ABS,
                Home::Common => elf::SHN_COMMON,
                Home::Lds => SHN_AMDGPU_LDS,
            },
            st_value: self.address(places).unwrap_or(self.offset),
            st_size: self.size,
        }
    }
}

/// `.symtab` and the string tables, which end both kinds of file.
pub(super) struct SymbolTable {
    /// Each symbol's index in the object and its name, the local ones first.
    order: Vec<(usize, Option<StringId>)>,
    locals: u32,
}

impl SymbolTable {
    /// Reserves the rest of the file, the section headers included.
    pub fn reserve<'a>(writer: &mut Writer<'a>, symbols: &'a [ObjectSymbol]) -> SymbolTable {
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_null_symbol_index();
        let is_local = |index: usize| symbols[index].linkage == Linkage::Local;
        let mut order = Vec::with_capacity(symbols.len());
        for (index, symbol) in symbols.iter().enumerate() {
            writer.reserve_symbol_index(None);
            let name = Some(symbol.name.as_bytes()).filter(|name| !name.is_empty());
            order.push((index, name.map(|name| writer.add_string(name))));
        }
        order.sort_by_key(|&(index, _)| !is_local(index));
        writer.reserve_symtab();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
        let locals = order.partition_point(|&(index, _)| is_local(index)) as u32;
        SymbolTable { order, locals }
    }

    /// Writes the tables, and the null section header that follows them.
    pub fn write(&self, writer: &mut Writer, symbols: &[ObjectSymbol], places: &[Place]) {
        writer.write_null_symbol();
        for &(index, name) in &self.order {
            writer.write_symbol(&symbols[index].to_elf(name, places));
        }
        writer.write_strtab();
        writer.write_shstrtab();
        writer.write_null_section_header();
    }

    pub fn write_headers(&self, writer: &mut Writer) {
        writer.write_symtab_section_header(self.locals + 1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }

    /// The ELF index of each symbol of the object.
    fn indices(&self) -> Vec<u32> {
        let mut indices = vec![0; self.order.len()];
        for (position, &(index, _)) in self.order.iter().enumerate() {
            indices[index] = position as u32 + 1;
        }
        indices
    }
}

impl Object {
    /// An ELF file for a linker.
    pub fn relocatable(&self) -> Vec<u8> {
        let relocated = self.sections.iter().enumerate().filter(|it| !it.1.relocations.is_empty());
        let relocated: Vec<_> =
            relocated.map(|(index, section)| (index, format!(".rela{}", section.name))).collect();
        let mut file = Vec::new();
        let mut writer = new_writer(&mut file);
        writer.reserve_file_header();
        let places: Vec<_> =
            self.sections.iter().map(|section| Place::reserve(&mut writer, section)).collect();
        let mut tables = Vec::new();
        for (index, name) in &relocated {
            writer.reserve_section_index();
            let count = self.sections[*index].relocations.len();
            let offset = writer.reserve_relocations(count, true);
            tables.push((
                places[*index].index,
                writer.add_section_name(name.as_bytes()),
                offset,
                count,
            ));
        }
        let table = SymbolTable::reserve(&mut writer, &self.symbols);

        write_file_header(&mut writer, self, elf::ET_REL);
        for (place, section) in places.iter().zip(&self.sections) {
            place.write(&mut writer, section);
        }
        let indices = table.indices();
        for (_, relocation) in self.relocations() {
            writer.write_align_relocation();
            let (r_offset, r_addend) = (relocation.offset, relocation.addend);
            let (r_sym, r_type) = (indices[relocation.symbol], relocation.kind as u32);
            writer.write_relocation(true, &Rel { r_offset, r_sym, r_type, r_addend });
        }
        table.write(&mut writer, &self.symbols, &places);

        for (place, section) in places.iter().zip(&self.sections) {
            place.write_header(&mut writer, section);
        }
        for (subject, name, offset, count) in tables {
            let symbols = writer.symtab_index();
            writer.write_relocation_section_header(name, subject, symbols, offset, count, true);
        }
        table.write_headers(&mut writer);
        file
    }
}
