//! Loads a code object as the runtime does: copies its segments into one image, applies its dynamic
//! relocations, and finds each kernel's descriptor through the metadata and the symbol table.

mod descriptor;
mod metadata;

use std::ops::Range;

use gfxc_targets::{Processor, Setting, Switch, Target};
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use rustc_hash::FxHashMap;

use crate::error::{Result, fail};
use crate::memory::IMAGE_ADDRESS;
use crate::{Error, ErrorKind};
pub(crate) use descriptor::{Allocation, Descriptor};
pub(crate) use metadata::{Parameter, Signature};

type Header = FileHeader64<Le>;

/// The most memory that the segments may take.
const MAX_IMAGE_BYTES: u64 = 1 << 30;
/// The ELF ABI version is the code object version less this.
const ABI_VERSION_BIAS: u32 = 2;
const CODE_OBJECT_VERSIONS: std::ops::RangeInclusive<u32> = 4..=6;
/// Where the header's flags hold the setting.
const SRAMECC_SHIFT: u32 = 10;
const HSA_OS_ABI: u8 = 64;
const METADATA_NOTE: (&[u8], u32) = (b"AMDGPU", 32);

/// The relocations that a runtime applies.
mod relocation {
    pub const NONE: u32 = 0;
    pub const ABS32_LO: u32 = 1;
    pub const ABS32_HI: u32 = 2;
    pub const ABS64: u32 = 3;
    pub const ABS32: u32 = 6;
    pub const RELATIVE64: u32 = 13;
}

pub(crate) struct Segment {
    pub range: Range<usize>,
    pub writable: bool,
    pub executable: bool,
}

pub(crate) struct Kernel {
    pub signature: Signature,
    pub descriptor: Descriptor,
}

pub(crate) struct CodeObject {
    pub processor: Processor,
    /// The segments, relocated to `IMAGE_ADDRESS`.
    pub image: Vec<u8>,
    pub segments: Vec<Segment>,
    pub kernels: Vec<Kernel>,
    /// Where each function starts in the image, in rising order.
    functions: Vec<(u64, String)>,
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Error {
        ErrorKind::Object.error(format_args!("the code object is corrupt: {error}"))
    }
}

impl CodeObject {
    pub fn load(file: &[u8]) -> Result<CodeObject> {
        if !file.starts_with(&elf::ELFMAG) {
            fail!(Object, "not a code object: it does not start as an ELF file does");
        }
        let header = Header::parse(file)?;
        let target = identify(header)?;
        let (mut image, segments) = load_segments(header, file)?;
        let sections = header.sections(Le, file)?;
        relocate(&sections, file, &mut image)?;

        let mut symbols = sections.symbols(Le, file, elf::SHT_SYMTAB)?;
        if symbols.is_empty() {
            symbols = sections.symbols(Le, file, elf::SHT_DYNSYM)?;
        }
        let (mut functions, mut variables) = (Vec::new(), FxHashMap::default());
        for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined(Le)) {
            let (name, place) = (symbols.symbol_name(Le, symbol)?, symbol.st_value(Le));
            if symbol.st_type() == elf::STT_FUNC {
                functions.push((place, String::from_utf8_lossy(name).into_owned()));
            } else if symbol.st_type() == elf::STT_OBJECT && !symbol.is_local() {
                variables.insert(name, place);
            }
        }
        functions.sort();

        let kernel = |signature: Signature| {
            let Some(&place) = variables.get(signature.symbol.as_bytes()) else {
                fail!(Object, "the metadata names `{}`, which is not defined", signature.symbol);
            };
            let descriptor = Descriptor::read(target, &image, place)
                .and_then(|descriptor| descriptor.agree_with(&signature))
                .map_err(|error| error.note(format_args!("in kernel `{}`", signature.name)))?;
            Ok(Kernel { signature, descriptor })
        };
        let signatures = metadata::read(find_metadata(header, &sections, file)?)?;
        let kernels = signatures.into_iter().map(kernel).collect::<Result<_>>()?;
        Ok(CodeObject { processor: target.processor(), image, segments, kernels, functions })
    }

    /// A place in the image, as an offset from the function that holds it.
    pub fn describe(&self, place: u64) -> String {
        match self.functions[..self.functions.partition_point(|start| start.0 <= place)].last() {
            Some((start, name)) => format!("{name}+{:#x}", place - start),
            None => format!("{place:#x}"),
        }
    }
}

fn identify(header: &Header) -> Result<Target> {
    if !header.is_little_endian() || header.e_machine(Le) != elf::EM_AMDGPU {
        fail!(Object, "not a code object: this ELF file is for another kind of machine");
    }
    if header.e_type(Le) != elf::ET_DYN {
        fail!(Object, "this object is not linked: use `--emit hsaco`, or `ld.lld -shared` on it");
    }
    if header.e_ident.os_abi != HSA_OS_ABI {
        fail!(Object, "this code object is not for the HSA runtime");
    }
    let version = u32::from(header.e_ident.abi_version) + ABI_VERSION_BIAS;
    if !CODE_OBJECT_VERSIONS.contains(&version) {
        fail!(Object, "code object version {version} is not supported");
    }
    let machine = header.e_flags(Le) & 0xff;
    let Some(processor) = Processor::all().find(|each| each.facts().elf_mach == machine) else {
        fail!(Object, "this code object is for an unknown processor, number {machine:#x}");
    };
    let target = Target::new(processor);
    if header.e_flags(Le) >> SRAMECC_SHIFT & 3 == Setting::Off as u32 {
        return Ok(target.with(Switch::Sramecc, false).unwrap_or(target));
    }
    Ok(target)
}

fn load_segments(header: &Header, file: &[u8]) -> Result<(Vec<u8>, Vec<Segment>)> {
    let (mut image, mut segments) = (Vec::new(), Vec::new());
    let headers = header.program_headers(Le, file)?;
    for segment in headers.iter().filter(|segment| segment.p_type(Le) == elf::PT_LOAD) {
        let (start, size) = (segment.p_vaddr(Le), segment.p_memsz(Le));
        let Some(bytes) = segment.data(Le, file).ok().filter(|bytes| bytes.len() as u64 <= size)
        else {
            fail!(Object, "the segment at {start:#x} does not fit the file");
        };
        if start.saturating_add(size) > MAX_IMAGE_BYTES {
            fail!(Object, "the segments take more than {} MiB", MAX_IMAGE_BYTES >> 20);
        }
        if start < image.len() as u64 {
            fail!(Object, "the segment at {start:#x} overlaps or precedes the one before it");
        }
        let range = start as usize..(start + size) as usize;
        image.resize(range.start, 0);
        image.extend(bytes);
        image.resize(range.end, 0);
        let has = |flag| segment.p_flags(Le) & flag != 0;
        segments.push(Segment { range, writable: has(elf::PF_W), executable: has(elf::PF_X) });
    }
    Ok((image, segments))
}

fn relocate(sections: &SectionTable<Header>, file: &[u8], image: &mut [u8]) -> Result<()> {
    let is_dynamic =
        |section: &&elf::SectionHeader64<Le>| section.sh_flags(Le) & u64::from(elf::SHF_ALLOC) != 0;
    for section in sections.iter().filter(is_dynamic) {
        let Some((relocations, link)) = section.rela(Le, file)? else { continue };
        let symbols = sections.symbol_table_by_index(Le, file, link)?;
        for entry in relocations {
            let mut value = IMAGE_ADDRESS.wrapping_add_signed(entry.r_addend(Le));
            if let Some(index) = entry.symbol(Le, false) {
                let symbol = symbols.symbol(index)?;
                if symbol.is_undefined(Le) && !symbol.is_weak() {
                    let name = String::from_utf8_lossy(symbols.symbol_name(Le, symbol)?);
                    fail!(Object, "the code object uses `{name}`, which it does not define");
                }
                if symbol.is_undefined(Le) || symbol.is_absolute(Le) {
                    value = value.wrapping_sub(IMAGE_ADDRESS);
                }
                value = value.wrapping_add(symbol.st_value(Le));
            }
            let bytes = value.to_le_bytes();
            let bytes = match entry.r_type(Le, false) {
                relocation::NONE => continue,
                relocation::ABS32_LO | relocation::ABS32 => &bytes[..4],
                relocation::ABS32_HI => &bytes[4..],
                relocation::ABS64 | relocation::RELATIVE64 => &bytes[..],
                other => fail!(Object, "a runtime does not apply relocations of type {other}"),
            };
            let place = usize::try_from(entry.r_offset(Le)).unwrap_or(usize::MAX);
            match image.get_mut(place..place.saturating_add(bytes.len())) {
                Some(field) => field.copy_from_slice(bytes),
                None => fail!(Object, "the relocation at {place:#x} is outside the segments"),
            }
        }
    }
    Ok(())
}

fn find_metadata<'a>(
    header: &Header,
    sections: &SectionTable<Header>,
    file: &'a [u8],
) -> Result<&'a [u8]> {
    let in_segments = header.program_headers(Le, file)?.iter().map(|part| part.notes(Le, file));
    for notes in in_segments.chain(sections.iter().map(|section| section.notes(Le, file))) {
        for note in notes?.into_iter().flatten() {
            let note = note?;
            if (note.name(), note.n_type(Le)) == METADATA_NOTE {
                return Ok(note.desc());
            }
        }
    }
    fail!(Object, "the code object has no metadata")
}
