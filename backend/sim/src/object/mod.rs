//! Loads a code object as the runtime does: copies its segments into one image, applies its dynamic
//! relocations, and finds each kernel's descriptor through the metadata and the symbol table.

mod descriptor;
mod metadata;

use std::ops::Range;

use gfxc_mc::object::{Home, Linkage, Object, ObjectSymbol, RelocationKind};
use gfxc_targets::Processor;
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use rustc_hash::FxHashMap;

use crate::error::{Result, fail};
use crate::memory::IMAGE_ADDRESS;
use crate::{Error, ErrorKind};
pub(crate) use descriptor::{Allocation, Descriptor};
pub(crate) use metadata::{Parameter, Signature};

/// The most memory that the segments may take.
const MAX_IMAGE_BYTES: u64 = 1 << 30;
const CODE_OBJECT_VERSIONS: std::ops::RangeInclusive<u32> = 4..=6;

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
        let object = Object::read(file).map_err(|error| ErrorKind::Object.error(error))?;
        check_kind(&object)?;
        let (mut image, segments) = load_segments(file)?;
        relocate(&object, &mut image)?;

        let (mut functions, mut variables) = (Vec::new(), FxHashMap::default());
        for symbol in &object.symbols {
            let Some(place) = place_of(&object, symbol) else { continue };
            if symbol.is_function() {
                functions.push((place, symbol.name.clone()));
            } else if symbol.kind == elf::STT_OBJECT && symbol.linkage != Linkage::Local {
                variables.insert(&symbol.name, place);
            }
        }
        functions.sort();

        let target = object.target;
        let kernel = |signature: Signature| {
            let Some(&place) = variables.get(&signature.symbol) else {
                fail!(Object, "the metadata names `{}`, which is not defined", signature.symbol);
            };
            let descriptor = Descriptor::read(target, &image, place)
                .and_then(|descriptor| descriptor.agree_with(&signature))
                .map_err(|error| error.note(format_args!("in kernel `{}`", signature.name)))?;
            Ok(Kernel { signature, descriptor })
        };
        let Some(note) = object.metadata() else {
            fail!(Object, "the code object has no metadata")
        };
        let kernels = metadata::read(note)?.into_iter().map(kernel).collect::<Result<_>>()?;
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

fn check_kind(object: &Object) -> Result<()> {
    match object.version {
        _ if !object.linked => {
            fail!(
                Object,
                "this object is not linked: use `--emit hsaco`, or `ld.lld -shared` on it"
            )
        }
        0 => fail!(Object, "this code object is not for the HSA runtime"),
        version if CODE_OBJECT_VERSIONS.contains(&version) => Ok(()),
        version => fail!(Object, "code object version {version} is not supported"),
    }
}

/// A runtime goes by the segments, whatever the sections say.
fn load_segments(file: &[u8]) -> Result<(Vec<u8>, Vec<Segment>)> {
    let (mut image, mut segments) = (Vec::new(), Vec::new());
    let headers = FileHeader64::<Le>::parse(file)?.program_headers(Le, file)?;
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

/// Where a symbol is in the image, if it is.
fn place_of(object: &Object, symbol: &ObjectSymbol) -> Option<u64> {
    Some(object.sections[symbol.section()?].address?.wrapping_add(symbol.offset))
}

fn relocate(object: &Object, image: &mut [u8]) -> Result<()> {
    let placed = object.sections.iter().filter_map(|section| Some((section.address?, section)));
    for (start, section) in placed {
        for relocation in &section.relocations {
            let symbol = &object.symbols[relocation.symbol];
            if symbol.home == Home::Undefined && symbol.linkage != Linkage::Weak {
                fail!(Object, "the code object uses `{}`, which it does not define", symbol.name);
            }
            let address = place_of(object, symbol)
                .map_or(symbol.offset, |place| IMAGE_ADDRESS.wrapping_add(place));
            let bytes = address.wrapping_add_signed(relocation.addend).to_le_bytes();
            let bytes = match relocation.kind {
                RelocationKind::Abs32Lo | RelocationKind::Abs32 => &bytes[..4],
                RelocationKind::Abs32Hi => &bytes[4..],
                RelocationKind::Abs64 => &bytes[..],
                other => {
                    fail!(Object, "a runtime does not apply relocations of type {}", other as u32)
                }
            };
            let place = usize::try_from(start + relocation.offset).unwrap_or(usize::MAX);
            match image.get_mut(place..place.saturating_add(bytes.len())) {
                Some(field) => field.copy_from_slice(bytes),
                None => fail!(Object, "the relocation at {place:#x} is outside the segments"),
            }
        }
    }
    Ok(())
}
