//! The dynamic symbols, hash tables and relocations of a loadable file.

use object::elf;
use object::write::StringId;
use object::write::elf::{Rel, SectionHeader, Writer};

use super::elf::Place;
use super::{Home, Linkage, Object, RelocationKind};

const BLOOM_SHIFT: u32 = 26;
const SYMBOL_BYTES: u64 = 24;
const RELOCATION_BYTES: u64 = 24;

/// The tables for the loader. They lie in the first segment, where an offset is also an address.
pub(super) struct Dynamic {
    /// Indices into the object's symbols: the undefined ones, then the rest by GNU hash bucket.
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
    pub fn reserve<'a>(writer: &mut Writer<'a>, object: &'a Object) -> Dynamic {
        // The loader looks every named symbol up, so an undefined one is listed only if it is used.
        let mut listed: Vec<_> = (object.symbols.iter())
            .map(|symbol| symbol.home != Home::Undefined && symbol.linkage != Linkage::Local)
            .collect();
        let mut count = 0;
        for (_, relocation) in object.relocations().filter(|(_, found)| found.is_left_to_loader()) {
            listed[relocation.symbol] |= object.symbols[relocation.symbol].home == Home::Undefined;
            count += 1;
        }

        writer.reserve_null_dynamic_symbol_index();
        let mut symbols = Vec::new();
        for (index, symbol) in object.symbols.iter().enumerate().filter(|found| listed[found.0]) {
            writer.reserve_dynamic_symbol_index();
            symbols.push((index, writer.add_dynamic_string(symbol.name.as_bytes())));
        }
        let buckets = symbols.len() as u32 + 1;
        let bucket = |index: usize| {
            let symbol = &object.symbols[index];
            (symbol.home != Home::Undefined)
                .then(|| elf::gnu_hash(symbol.name.as_bytes()) % buckets)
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

    pub fn reserve_entries(&self, writer: &mut Writer) -> u64 {
        writer.reserve_dynamic_section_index();
        writer.reserve_dynamic(self.entries().len()) as u64
    }

    pub fn write_entries(&self, writer: &mut Writer) {
        writer.write_align_dynamic();
        self.entries().into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value));
    }

    pub fn write_tables(&self, writer: &mut Writer, object: &Object, places: &[Place]) {
        writer.write_null_dynamic_symbol();
        let mut dynamic_indices = vec![0; object.symbols.len()];
        for (position, &(index, name)) in self.symbols.iter().enumerate() {
            writer.write_dynamic_symbol(&object.symbols[index].to_elf(Some(name), places));
            dynamic_indices[index] = position as u32 + 1;
        }
        let name =
            |position: u32| object.symbols[self.symbols[position as usize].0].name.as_bytes();
        let (buckets, undefined) = (self.buckets, self.undefined);
        let defined = self.symbols.len() as u32 - undefined;
        writer.write_gnu_hash(undefined + 1, BLOOM_SHIFT, 1, buckets, defined, |index| {
            elf::gnu_hash(name(undefined + index))
        });
        writer.write_hash(buckets, buckets, |index| Some(elf::hash(name(index.checked_sub(1)?))));
        writer.write_dynstr();

        for (section, relocation) in
            object.relocations().filter(|(_, found)| found.is_left_to_loader())
        {
            let r_offset = places[section].address + relocation.offset;
            let (r_sym, kind, base) = match object.symbols[relocation.symbol].address(places) {
                Some(address) => (0, RelocationKind::Relative64, address),
                None => (dynamic_indices[relocation.symbol], relocation.kind, 0),
            };
            let r_addend = relocation.addend.wrapping_add_unsigned(base);
            writer.write_align_relocation();
            writer.write_relocation(true, &Rel { r_offset, r_sym, r_type: kind as u32, r_addend });
        }
    }

    pub fn write_table_headers(&self, writer: &mut Writer) {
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
