//! Writes a relocatable ELF object, and the parts of a file that a loadable one shares with it.

use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};

use super::Linkage;
use super::image::{Image, ImageSymbol, Section};

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;
const GENERIC_VERSION_SHIFT: u32 = 24;

/// Where a section is. One that is empty has the default place.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    name: Option<StringId>,
    pub index: SectionIndex,
    pub offset: usize,
    pub address: u64,
}

pub(super) type Places = [Place; Section::ALL.len()];

pub(super) fn new_writer(file: &mut Vec<u8>) -> Writer<'_> {
    Writer::new(Endianness::Little, true, file)
}

pub(super) fn write_file_header(writer: &mut Writer, image: &Image, e_type: u16) {
    let (target, facts) = (image.target, image.target.facts());
    let header = FileHeader {
        os_abi: ELFOSABI_AMDGPU_HSA,
        // The first ABI version was that of code object version 2.
        abi_version: image.version as u8 - 2,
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
    /// Gives `section` the next section index.
    pub fn new(writer: &mut Writer, section: Section) -> Place {
        let name = Some(writer.add_section_name(section.name().as_bytes()));
        Place { name, index: writer.reserve_section_index(), ..Place::default() }
    }

    pub fn reserve(&mut self, writer: &mut Writer, image: &Image, section: Section) {
        self.offset = writer.reserve(image[section].bytes.len(), image[section].alignment as usize);
    }

    pub fn write(&self, writer: &mut Writer, image: &Image, section: Section) {
        writer.pad_until(self.offset);
        writer.write(&image[section].bytes);
    }

    pub fn write_header(&self, writer: &mut Writer, image: &Image, section: Section) {
        let (sh_type, flags) = match section {
            Section::Note => (elf::SHT_NOTE, 0),
            Section::ReadOnly => (elf::SHT_PROGBITS, 0),
            Section::Text => (elf::SHT_PROGBITS, elf::SHF_EXECINSTR),
            Section::Data => (elf::SHT_PROGBITS, elf::SHF_WRITE),
            Section::Zeros => (elf::SHT_NOBITS, elf::SHF_WRITE),
        };
        writer.write_section_header(&SectionHeader {
            name: self.name,
            sh_type,
            sh_flags: (elf::SHF_ALLOC | flags).into(),
            sh_addr: self.address,
            sh_offset: self.offset as u64,
            sh_size: image[section].size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: image[section].alignment,
            sh_entsize: 0,
        });
    }
}

impl ImageSymbol<'_> {
    pub fn address(&self, places: &Places) -> Option<u64> {
        Some(places[self.section? as usize].address + self.offset)
    }

    pub fn to_elf(&self, name: StringId, places: &Places) -> Sym {
        let binding = match self.linkage {
            Linkage::Local => elf::STB_LOCAL,
            Linkage::Global => elf::STB_GLOBAL,
            Linkage::Weak => elf::STB_WEAK,
        };
        let st_other = if self.hidden {
            elf::STV_HIDDEN
        } else if self.section.is_some() && self.linkage != Linkage::Local {
            elf::STV_PROTECTED
        } else {
            elf::STV_DEFAULT
        };
        Sym {
            name: Some(name),
            section: self.section.map(|section| places[section as usize].index),
            st_info: binding << 4 | self.kind,
            st_other,
            st_shndx: elf::SHN_UNDEF,
            st_value: self.address(places).unwrap_or(0),
            st_size: self.size,
        }
    }
}

/// `.symtab` and the string tables, which end both kinds of file.
pub(super) struct SymbolTable {
    /// Each symbol's index in the image and its name, the local ones first.
    order: Vec<(usize, StringId)>,
    locals: u32,
}

impl SymbolTable {
    /// Reserves the rest of the file, the section headers included.
    pub fn reserve<'a>(writer: &mut Writer<'a>, symbols: &'a [ImageSymbol]) -> SymbolTable {
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_null_symbol_index();
        let is_local = |index: usize| symbols[index].linkage == Linkage::Local;
        let mut order = Vec::with_capacity(symbols.len());
        for (index, symbol) in symbols.iter().enumerate() {
            writer.reserve_symbol_index(None);
            order.push((index, writer.add_string(symbol.name.as_bytes())));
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
    pub fn write(&self, writer: &mut Writer, symbols: &[ImageSymbol], places: &Places) {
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

    /// The ELF index of each symbol of the image.
    fn indices(&self) -> Vec<u32> {
        let mut indices = vec![0; self.order.len()];
        for (position, &(index, _)) in self.order.iter().enumerate() {
            indices[index] = position as u32 + 1;
        }
        indices
    }
}

pub(super) fn write_relocatable(image: &Image) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = new_writer(&mut file);
    writer.reserve_file_header();
    let mut places = Places::default();
    for section in image.sections() {
        places[section as usize] = Place::new(&mut writer, section);
        places[section as usize].reserve(&mut writer, image, section);
    }
    let mut relocated = Vec::new();
    for section in image.sections().filter(|&section| !image[section].relocations.is_empty()) {
        writer.reserve_section_index();
        let name = writer.add_section_name(section.relocations_name().as_bytes());
        let offset = writer.reserve_relocations(image[section].relocations.len(), true);
        relocated.push((section, name, offset));
    }
    let table = SymbolTable::reserve(&mut writer, &image.symbols);

    write_file_header(&mut writer, image, elf::ET_REL);
    for section in image.sections() {
        places[section as usize].write(&mut writer, image, section);
    }
    let indices = table.indices();
    for relocation in image.sections().flat_map(|section| &image[section].relocations) {
        writer.write_align_relocation();
        let (r_offset, r_addend) = (relocation.offset, relocation.addend);
        let (r_sym, r_type) = (indices[relocation.symbol], relocation.kind as u32);
        writer.write_relocation(true, &Rel { r_offset, r_sym, r_type, r_addend });
    }
    table.write(&mut writer, &image.symbols, &places);

    for section in image.sections() {
        places[section as usize].write_header(&mut writer, image, section);
    }
    for (section, name, offset) in relocated {
        let (subject, symbols) = (places[section as usize].index, writer.symtab_index());
        let count = image[section].relocations.len();
        writer.write_relocation_section_header(name, subject, symbols, offset, count, true);
    }
    table.write_headers(&mut writer);
    file
}
