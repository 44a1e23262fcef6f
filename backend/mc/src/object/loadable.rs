//! Links one image into a code object that the runtime can load.
//!
//! The file has three segments: read-only (the note, the dynamic tables, descriptors and
//! constants), code, and writable. Pc-relative references are resolved here. Absolute ones are left
//! to the loader, as dynamic relocations.

use object::elf;
use object::write::StringId;
use object::write::elf::{ProgramHeader, Rel, SectionHeader, Writer};
use rustc_hash::FxHashMap;

use super::elf::{Place, Places, SymbolTable, new_writer, write_file_header};
use super::image::{Image, Relocation, RelocationKind, Section};
use super::plan::Plan;
use super::{Definition, Linkage, Result};

const PAGE: u64 = 0x1000;
const PROGRAM_HEADERS: u32 = 5;
const BLOOM_SHIFT: u32 = 26;
const SYMBOL_BYTES: u64 = 24;
const RELOCATION_BYTES: u64 = 24;

pub(super) fn write(plan: &Plan, mut image: Image) -> Result<Vec<u8>> {
    check_references(plan, &image)?;
    let got = add_offset_table(&mut image);
    for symbol in &mut image.symbols {
        if symbol.hidden && symbol.section.is_some() {
            symbol.linkage = Linkage::Local;
        }
    }
    let mut file = Vec::new();
    let places = write_file(&image, &mut file);
    resolve_relative(&image, &places, &got, &mut file);
    Ok(file)
}

impl RelocationKind {
    fn is_absolute(self) -> bool {
        self == Self::Abs64
    }

    fn uses_offset_table(self) -> bool {
        matches!(self, Self::GotPcRel32Lo | Self::GotPcRel32Hi)
    }
}

fn relocations<'a>(image: &'a Image) -> impl Iterator<Item = (Section, &'a Relocation)> {
    let of = |section| image[section].relocations.iter().map(move |found| (section, found));
    image.sections().flat_map(of)
}

/// The loader supplies only variables, and writes only whole addresses into data.
fn check_references(plan: &Plan, image: &Image) -> Result<()> {
    for (_, relocation) in relocations(image) {
        let symbol = &plan.symbols[relocation.symbol];
        if matches!(relocation.kind, RelocationKind::Abs32Lo | RelocationKind::Abs32Hi) {
            return Err(symbol.error("has its absolute address in code, which cannot be loaded"));
        }
        let stored = relocation.kind.is_absolute() || relocation.kind.uses_offset_table();
        let loadable = match symbol.definition {
            Definition::Function(_) | Definition::Data(_) => true,
            Definition::ExternalData => stored && !symbol.hidden,
            Definition::ExternalFunction => false,
        };
        if !loadable {
            return Err(symbol.error(
                "is used but not defined; define it, or write a relocatable object and link that",
            ));
        }
    }
    Ok(())
}

/// Adds a word of data for each symbol that code reaches indirectly, and gives their offsets.
fn add_offset_table(image: &mut Image) -> FxHashMap<usize, u64> {
    let indirect = relocations(image).filter(|(_, found)| found.kind.uses_offset_table());
    let symbols: Vec<_> = indirect.map(|(_, found)| found.symbol).collect();
    let mut slots = FxHashMap::default();
    for symbol in symbols {
        slots.entry(symbol).or_insert_with(|| {
            let offset = image.append(Section::Data, 8, &[], 8);
            let address = Relocation { offset, kind: RelocationKind::Abs64, symbol, addend: 0 };
            image[Section::Data].relocations.push(address);
            offset
        });
    }
    slots
}

fn resolve_relative(image: &Image, places: &Places, got: &FxHashMap<usize, u64>, file: &mut [u8]) {
    for (section, relocation) in relocations(image).filter(|(_, found)| !found.kind.is_absolute()) {
        let destination = if relocation.kind.uses_offset_table() {
            places[Section::Data as usize].address + got[&relocation.symbol]
        } else {
            image.symbols[relocation.symbol].address(places).expect("it was checked to be defined")
        };
        let place = places[section as usize];
        let distance = destination.wrapping_sub(place.address + relocation.offset);
        let distance = distance.wrapping_add_signed(relocation.addend).to_le_bytes();
        let bytes = match relocation.kind {
            RelocationKind::Rel32Lo | RelocationKind::GotPcRel32Lo => &distance[..4],
            RelocationKind::Rel32Hi | RelocationKind::GotPcRel32Hi => &distance[4..],
            _ => &distance,
        };
        file[place.offset + relocation.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

fn write_file(image: &Image, file: &mut Vec<u8>) -> Places {
    let mut writer = new_writer(file);
    writer.reserve_file_header();
    writer.reserve_program_headers(PROGRAM_HEADERS);
    let dynamic = Dynamic::reserve(&mut writer, image);

    // Each segment starts a page higher than its place in the file, so none shares a page.
    let page = image.sections().map(|section| image[section].alignment).fold(PAGE, u64::max);
    let mut places = Places::default();
    let mut reserve = |writer: &mut Writer, sections: &[Section], shift: u64| {
        for section in image.sections().filter(|section| sections.contains(section)) {
            let place = &mut places[section as usize];
            *place = Place::new(writer, section);
            place.reserve(writer, image, section);
            place.address = place.offset as u64 + shift;
        }
        writer.reserved_len() as u64
    };
    let read_only_end = reserve(&mut writer, &[Section::Note, Section::ReadOnly], 0);
    let text_end = reserve(&mut writer, &[Section::Text], page);
    let dynamic_start = dynamic.reserve_entries(&mut writer);
    let dynamic_end = writer.reserved_len() as u64;
    let data_end = reserve(&mut writer, &[Section::Data, Section::Zeros], 2 * page);
    let table = SymbolTable::reserve(&mut writer, &image.symbols);

    let segment = |p_type, p_flags, range: std::ops::Range<u64>, shift, p_align| {
        let (p_offset, p_vaddr, size) = (range.start, range.start + shift, range.end - range.start);
        let (p_paddr, p_filesz, p_memsz) = (p_vaddr, size, size);
        ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align }
    };
    let start = |section: Section| places[section as usize].offset as u64;
    let note = start(Section::Note)..start(Section::Note) + image[Section::Note].size;
    let (read, execute, write) = (elf::PF_R, elf::PF_R | elf::PF_X, elf::PF_R | elf::PF_W);
    let mut writable = segment(elf::PT_LOAD, write, dynamic_start..data_end, 2 * page, page);
    writable.p_memsz += image[Section::Zeros].size;
    let segments: [_; PROGRAM_HEADERS as usize] = [
        segment(elf::PT_LOAD, read, 0..read_only_end, 0, page),
        segment(elf::PT_LOAD, execute, start(Section::Text)..text_end, page, page),
        writable,
        segment(elf::PT_DYNAMIC, write, dynamic_start..dynamic_end, 2 * page, 8),
        segment(elf::PT_NOTE, read, note, 0, 4),
    ];

    let (before_dynamic, after_dynamic): (Vec<_>, Vec<_>) =
        image.sections().partition(|section| !matches!(section, Section::Data | Section::Zeros));
    write_file_header(&mut writer, image, elf::ET_DYN);
    writer.write_align_program_headers();
    segments.iter().for_each(|segment| writer.write_program_header(segment));
    dynamic.write_tables(&mut writer, image, &places);
    for &section in &before_dynamic {
        places[section as usize].write(&mut writer, image, section);
    }
    dynamic.write_entries(&mut writer);
    for &section in &after_dynamic {
        places[section as usize].write(&mut writer, image, section);
    }
    table.write(&mut writer, &image.symbols, &places);

    dynamic.write_table_headers(&mut writer);
    for &section in &before_dynamic {
        places[section as usize].write_header(&mut writer, image, section);
    }
    writer.write_dynamic_section_header(dynamic_start + 2 * page);
    for &section in &after_dynamic {
        places[section as usize].write_header(&mut writer, image, section);
    }
    table.write_headers(&mut writer);
    places
}

/// The tables for the loader. They lie in the first segment, where an offset is also an address.
struct Dynamic {
    /// Indices into the image's symbols: the undefined ones, then the rest by GNU hash bucket.
    symbols: Vec<(usize, StringId)>,
    undefined: u32,
    buckets: u32,
    symbols_at: u64,
    gnu_hash_at: u64,
    hash_at: u64,
    strings_at: u64,
    strings_size: u64,
    /// The name of their section, their offset and their count.
    relocations: Option<(StringId, u64, u64)>,
}

impl Dynamic {
    fn reserve<'a>(writer: &mut Writer<'a>, image: &'a Image) -> Dynamic {
        // The loader looks every named symbol up, so an undefined one is listed only if it is used.
        let mut listed: Vec<_> = (image.symbols.iter())
            .map(|symbol| symbol.section.is_some() && symbol.linkage != Linkage::Local)
            .collect();
        let mut count = 0;
        for (_, relocation) in relocations(image).filter(|(_, found)| found.kind.is_absolute()) {
            listed[relocation.symbol] |= image.symbols[relocation.symbol].section.is_none();
            count += 1;
        }

        writer.reserve_null_dynamic_symbol_index();
        let mut symbols = Vec::new();
        for (index, symbol) in image.symbols.iter().enumerate().filter(|found| listed[found.0]) {
            writer.reserve_dynamic_symbol_index();
            symbols.push((index, writer.add_dynamic_string(symbol.name.as_bytes())));
        }
        let buckets = symbols.len() as u32 + 1;
        let bucket = |index: usize| {
            let symbol = &image.symbols[index];
            symbol.section.map(|_| elf::gnu_hash(symbol.name.as_bytes()) % buckets)
        };
        symbols.sort_by_cached_key(|&(index, _)| bucket(index));
        let undefined = symbols.partition_point(|&(index, _)| bucket(index).is_none()) as u32;

        writer.require_dynstr();
        writer.reserve_dynsym_section_index();
        writer.reserve_gnu_hash_section_index();
        writer.reserve_hash_section_index();
        writer.reserve_dynstr_section_index();
        Dynamic {
            symbols_at: writer.reserve_dynsym() as u64,
            gnu_hash_at: writer.reserve_gnu_hash(1, buckets, buckets - 1 - undefined) as u64,
            hash_at: writer.reserve_hash(buckets, buckets) as u64,
            strings_at: writer.reserve_dynstr() as u64,
            strings_size: writer.dynstr_len() as u64,
            relocations: (count > 0).then(|| {
                writer.reserve_section_index();
                let offset = writer.reserve_relocations(count, true);
                (writer.add_section_name(b".rela.dyn"), offset as u64, count as u64)
            }),
            symbols,
            undefined,
            buckets,
        }
    }

    fn entries(&self) -> Vec<(u32, u64)> {
        let mut entries = vec![
            (elf::DT_SYMTAB, self.symbols_at),
            (elf::DT_SYMENT, SYMBOL_BYTES),
            (elf::DT_STRTAB, self.strings_at),
            (elf::DT_STRSZ, self.strings_size),
            (elf::DT_GNU_HASH, self.gnu_hash_at),
            (elf::DT_HASH, self.hash_at),
        ];
        if let Some((_, offset, count)) = self.relocations {
            entries.push((elf::DT_RELA, offset));
            entries.push((elf::DT_RELASZ, count * RELOCATION_BYTES));
            entries.push((elf::DT_RELAENT, RELOCATION_BYTES));
        }
        entries.push((elf::DT_NULL, 0));
        entries
    }

    fn reserve_entries(&self, writer: &mut Writer) -> u64 {
        writer.reserve_dynamic_section_index();
        writer.reserve_dynamic(self.entries().len()) as u64
    }

    fn write_entries(&self, writer: &mut Writer) {
        writer.write_align_dynamic();
        self.entries().into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value));
    }

    fn write_tables(&self, writer: &mut Writer, image: &Image, places: &Places) {
        writer.write_null_dynamic_symbol();
        let mut dynamic_indices = vec![0; image.symbols.len()];
        for (position, &(index, name)) in self.symbols.iter().enumerate() {
            writer.write_dynamic_symbol(&image.symbols[index].to_elf(name, places));
            dynamic_indices[index] = position as u32 + 1;
        }
        let name = |position: u32| image.symbols[self.symbols[position as usize].0].name.as_bytes();
        let (buckets, undefined) = (self.buckets, self.undefined);
        let defined = self.symbols.len() as u32 - undefined;
        writer.write_gnu_hash(undefined + 1, BLOOM_SHIFT, 1, buckets, defined, |index| {
            elf::gnu_hash(name(undefined + index))
        });
        writer.write_hash(buckets, buckets, |index| Some(elf::hash(name(index.checked_sub(1)?))));
        writer.write_dynstr();

        for (section, relocation) in
            relocations(image).filter(|(_, found)| found.kind.is_absolute())
        {
            let r_offset = places[section as usize].address + relocation.offset;
            let (r_sym, kind, base) = match image.symbols[relocation.symbol].address(places) {
                Some(address) => (0, RelocationKind::Relative64, address),
                None => (dynamic_indices[relocation.symbol], relocation.kind, 0),
            };
            let r_addend = relocation.addend.wrapping_add_unsigned(base);
            writer.write_align_relocation();
            writer.write_relocation(true, &Rel { r_offset, r_sym, r_type: kind as u32, r_addend });
        }
    }

    fn write_table_headers(&self, writer: &mut Writer) {
        writer.write_dynsym_section_header(self.symbols_at, 1);
        writer.write_gnu_hash_section_header(self.gnu_hash_at);
        writer.write_hash_section_header(self.hash_at);
        writer.write_dynstr_section_header(self.strings_at);
        if let Some((name, offset, count)) = self.relocations {
            let sh_link = writer.dynsym_index().0;
            writer.write_section_header(&SectionHeader {
                name: Some(name),
                sh_type: elf::SHT_RELA,
                sh_flags: elf::SHF_ALLOC.into(),
                sh_addr: offset,
                sh_offset: offset,
                sh_size: count * RELOCATION_BYTES,
                sh_link,
                sh_info: 0,
                sh_addralign: 8,
                sh_entsize: RELOCATION_BYTES,
            });
        }
    }
}
