//! Lays out and writes the file of a linked object.
//!
//! The first segment is read-only, and starts with the headers and the loader's tables. Code and
//! writable data follow, and a new segment starts wherever the permissions change.

use object::elf;
use object::write::elf::{ProgramHeader, Writer};

use super::dynamic::Dynamic;
use super::elf::{Place, SymbolTable, new_writer, write_file_header};
use super::{Error, MAX_STORED_DATA, Object, Result, Section};

const PAGE: u64 = 0x1000;
/// The widest gap between the sections of one segment, which takes room in the file.
const MAX_GAP: u64 = 1 << 21;
const READ_WRITE: u32 = elf::PF_R | elf::PF_W;

/// Something that is loaded.
#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Section(usize),
    DynamicEntries,
}

/// Gives the place of each section.
pub(super) fn write(object: &Object, file: &mut Vec<u8>) -> Result<Vec<Place>> {
    let pieces = order(object);
    let notes = || (0..).zip(&object.sections).filter(|(_, it)| it.kind == elf::SHT_NOTE);
    let loads = 1 + pieces.iter().filter(|(_, starts_segment)| starts_segment.is_some()).count();

    let mut writer = new_writer(file);
    writer.reserve_file_header();
    writer.reserve_program_headers((loads + 1 + notes().count()) as u32);
    let dynamic = Dynamic::reserve(&mut writer, object);
    let mut layout = Layout::new(object, writer.reserved_len() as u64);
    let mut places = vec![Place::default(); object.sections.len()];
    let mut entries = segment(elf::PT_DYNAMIC, READ_WRITE, 0, 0, 8);
    for &(piece, permissions) in &pieces {
        match piece {
            Piece::Section(index) => {
                places[index] =
                    layout.section(&mut writer, &object.sections[index], permissions)?;
            }
            Piece::DynamicEntries => {
                entries.p_offset = dynamic.reserve_entries(&mut writer);
                let size = writer.reserved_len() as u64 - entries.p_offset;
                let address = layout.load(entries.p_offset, size, size, permissions, None);
                (entries.p_vaddr, entries.p_paddr) = (address, address);
                (entries.p_filesz, entries.p_memsz) = (size, size);
            }
        }
    }
    let table = SymbolTable::reserve(&mut writer, &object.symbols);

    write_file_header(&mut writer, object, elf::ET_DYN);
    writer.write_align_program_headers();
    layout.segments.iter().for_each(|segment| writer.write_program_header(segment));
    writer.write_program_header(&entries);
    for (index, note) in notes() {
        let Place { offset, address, .. }: Place = places[index];
        let header = segment(elf::PT_NOTE, elf::PF_R, offset as u64, address, 4);
        writer.write_program_header(&ProgramHeader {
            p_filesz: note.size,
            p_memsz: note.size,
            ..header
        });
    }
    dynamic.write_tables(&mut writer, object, &places);
    for (piece, _) in &pieces {
        match *piece {
            Piece::Section(index) => places[index].write(&mut writer, &object.sections[index]),
            Piece::DynamicEntries => dynamic.write_entries(&mut writer),
        }
    }
    table.write(&mut writer, &object.symbols, &places);

    dynamic.write_table_headers(&mut writer);
    for (piece, _) in &pieces {
        match *piece {
            Piece::Section(index) => {
                places[index].write_header(&mut writer, &object.sections[index])
            }
            Piece::DynamicEntries => writer.write_dynamic_section_header(entries.p_vaddr),
        }
    }
    table.write_headers(&mut writer);
    Ok(places)
}

fn permissions(section: &Section) -> u32 {
    let has = |flag, permission| if section.flags & flag != 0 { permission } else { 0 };
    elf::PF_R | has(elf::SHF_WRITE, elf::PF_W) | has(elf::SHF_EXECINSTR, elf::PF_X)
}

/// What is loaded, in order, each with the permissions of the segment that it starts, if it does.
/// Sections with addresses of their own come last, so that nothing comes between them.
fn order(object: &Object) -> Vec<(Piece, Option<u32>)> {
    let sections = object.sections.iter().enumerate().map(|(index, section)| {
        let rank = (
            section.address,
            permissions(section),
            section.is_zeros(),
            section.kind != elf::SHT_NOTE,
        );
        (rank, Piece::Section(index))
    });
    let entries = ((None, READ_WRITE, false, false), Piece::DynamicEntries);
    let mut ranked: Vec<_> = std::iter::once(entries).chain(sections).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    // Zeros take no room in the file, so nothing that does can follow them in a segment.
    let mut last = (false, elf::PF_R, false);
    let starts = ranked.into_iter().map(|((address, permissions, is_zeros, _), piece)| {
        let (was_placed, before, was_zeros) =
            std::mem::replace(&mut last, (address.is_some(), permissions, is_zeros));
        let is_new =
            permissions != before || (was_zeros && !is_zeros) || address.is_some() != was_placed;
        (piece, is_new.then_some(permissions))
    });
    starts.collect()
}

fn segment(p_type: u32, p_flags: u32, p_offset: u64, address: u64, p_align: u64) -> ProgramHeader {
    let (p_vaddr, p_paddr) = (address, address);
    ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz: 0, p_memsz: 0, p_align }
}

struct Layout {
    page: u64,
    segments: Vec<ProgramHeader>,
    /// What is added to the addresses that sections ask for, once one has.
    shift: Option<u64>,
}

impl Layout {
    fn new(object: &Object, header_bytes: u64) -> Layout {
        let page = object.sections.iter().map(|section| section.alignment).fold(PAGE, u64::max);
        let first = segment(elf::PT_LOAD, elf::PF_R, 0, 0, page);
        let first = ProgramHeader { p_filesz: header_bytes, p_memsz: header_bytes, ..first };
        Layout { page, segments: vec![first], shift: None }
    }

    fn last(&self) -> &ProgramHeader {
        &self.segments[self.segments.len() - 1]
    }

    fn end(&self) -> u64 {
        self.last().p_vaddr + self.last().p_memsz
    }

    fn section<'a>(
        &mut self,
        writer: &mut Writer<'a>,
        section: &'a Section,
        starts: Option<u32>,
    ) -> Result<Place> {
        let (end, page) = (self.end(), self.page);
        let asked = section.address.map(|address| {
            let first = || (end + page).saturating_sub(address).next_multiple_of(page);
            address + *self.shift.get_or_insert_with(first)
        });
        let follows_zeros = section.is_zeros() && starts.is_none();
        if let Some(address) = asked {
            let is_far = starts.is_none() && address > end + MAX_GAP;
            if address < end || is_far || address % section.alignment != 0 {
                let name = &section.name;
                return Err(Error::new(format_args!(
                    "`{name}` cannot have the address that it is given: it is misaligned, \
                     too far from the section before it, or that section has grown into it"
                )));
            }
            let length = writer.reserved_len() as u64;
            let gap =
                if starts.is_some() { address.wrapping_sub(length) % page } else { address - end };
            if length + gap > 4 * MAX_STORED_DATA {
                return Err(Error::new("the sections are too far apart"));
            }
            writer.reserve(if follows_zeros { 0 } else { gap as usize }, 1);
        }
        let mut place = Place::reserve(writer, section);
        let asked = asked.or(follows_zeros.then(|| end.next_multiple_of(section.alignment)));
        let stored = section.bytes.len() as u64;
        place.address = self.load(place.offset as u64, stored, section.size, starts, asked);
        Ok(place)
    }

    /// Adds what is at `offset` in the file to the last segment or to a new one, which shares no
    /// page with it. Gives its address.
    fn load(
        &mut self,
        offset: u64,
        stored: u64,
        size: u64,
        starts: Option<u32>,
        asked: Option<u64>,
    ) -> u64 {
        if let Some(permissions) = starts {
            let address =
                asked.unwrap_or(self.end().next_multiple_of(self.page) + offset % self.page);
            self.segments.push(segment(elf::PT_LOAD, permissions, offset, address, self.page));
        }
        let last = self.segments.last_mut().expect("the headers are in a segment");
        let address = asked.unwrap_or(last.p_vaddr + offset - last.p_offset);
        if stored > 0 {
            last.p_filesz = offset + stored - last.p_offset;
        }
        last.p_memsz = address + size - last.p_vaddr;
        address
    }
}
