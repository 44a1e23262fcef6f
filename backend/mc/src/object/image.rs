//! The sections, symbols and relocations of an object, before they have places in a file.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};

use gfxc_targets::{DescriptorValue, Target};
use object::elf;

use super::kernel::Launch;
use super::plan::{DESCRIPTOR_SUFFIX, Plan};
use super::{Data, Linkage, Symbol, metadata};
use crate::SymbolPart;

const NOTE_NAME: &[u8] = b"AMDGPU\0";
const NT_AMDGPU_METADATA: u32 = 32;

/// In the order of a loadable object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    Note,
    ReadOnly,
    Text,
    Data,
    Zeros,
}

impl Section {
    pub const ALL: [Section; 5] =
        [Section::Note, Section::ReadOnly, Section::Text, Section::Data, Section::Zeros];

    /// The loader writes addresses into place, so even constant data that holds one is writable.
    pub fn of(data: &Data) -> Section {
        if data.is_writable_zeros() {
            Section::Zeros
        } else if data.writable || !data.pointers.is_empty() {
            Section::Data
        } else {
            Section::ReadOnly
        }
    }

    pub fn name(self) -> &'static str {
        self.relocations_name().trim_start_matches(".rela")
    }

    pub fn relocations_name(self) -> &'static str {
        match self {
            Section::Note => ".rela.note",
            Section::ReadOnly => ".rela.rodata",
            Section::Text => ".rela.text",
            Section::Data => ".rela.data",
            Section::Zeros => ".rela.bss",
        }
    }
}

/// The values are the `R_AMDGPU_*` numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RelocationKind {
    Abs32Lo = 1,
    Abs32Hi = 2,
    Abs64 = 3,
    Rel64 = 5,
    Abs32 = 6,
    GotPcRel32Lo = 8,
    GotPcRel32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
    Relative64 = 13,
}

#[derive(Clone, Copy)]
pub(super) struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    /// An index into [`Image::symbols`].
    pub symbol: usize,
    pub addend: i64,
}

#[derive(Default)]
pub(super) struct Contents {
    /// Empty for [`Section::Zeros`].
    pub bytes: Vec<u8>,
    pub size: u64,
    /// Zero if nothing has been put in the section.
    pub alignment: u64,
    pub relocations: Vec<Relocation>,
}

pub(super) struct ImageSymbol<'a> {
    pub name: Cow<'a, str>,
    pub linkage: Linkage,
    pub hidden: bool,
    /// One of the `STT_*` numbers.
    pub kind: u8,
    /// `None` if it is undefined.
    pub section: Option<Section>,
    pub offset: u64,
    pub size: u64,
}

pub(super) struct Image<'a> {
    pub target: Target,
    pub version: u32,
    sections: [Contents; Section::ALL.len()],
    /// The module's symbols, then the kernels' descriptors.
    pub symbols: Vec<ImageSymbol<'a>>,
}

impl<'a> Image<'a> {
    pub fn new(plan: &Plan<'a>) -> Image<'a> {
        let symbols = plan.symbols.iter().map(ImageSymbol::undefined).collect();
        let (target, version) = (plan.target, plan.version);
        let mut image = Image { target, version, sections: Default::default(), symbols };
        image.add_code(plan);
        for (function, launch) in plan.kernels() {
            image.add_descriptor(function.index, function.symbol, launch);
        }
        for (index, _, data) in plan.data() {
            image.add_data(index, data);
        }
        image.add_note(&metadata::describe(plan).to_message_pack());
        image
    }

    /// Those that hold something.
    pub fn sections(&self) -> impl Iterator<Item = Section> {
        Section::ALL.into_iter().filter(|&section| self[section].alignment > 0)
    }

    /// Appends `size` bytes that start with `bytes`, and gives their offset.
    pub fn append(&mut self, section: Section, alignment: u64, bytes: &[u8], size: u64) -> u64 {
        let contents = &mut self[section];
        let offset = contents.size.next_multiple_of(alignment);
        contents.alignment = contents.alignment.max(alignment);
        contents.size = offset + size;
        if section != Section::Zeros {
            contents.bytes.resize(offset as usize, 0);
            contents.bytes.extend_from_slice(bytes);
            contents.bytes.resize(contents.size as usize, 0);
        }
        offset
    }

    fn define(&mut self, index: usize, kind: u8, section: Section, offset: u64, size: u64) {
        let symbol = &mut self.symbols[index];
        (symbol.kind, symbol.section, symbol.offset, symbol.size) =
            (kind, Some(section), offset, size);
    }

    fn add_code(&mut self, plan: &Plan) {
        let facts = plan.target.facts();
        let mut text = Contents { alignment: 4, ..Contents::default() };
        for function in &plan.functions {
            text.pad_code(function.alignment(), 0, facts.gap_padding_word);
            let (offset, size) = (text.bytes.len() as u64, function.layout.size().into());
            self.define(function.index, elf::STT_FUNC, Section::Text, offset, size);
            function.layout.write(&mut text.bytes, |offset, reference| {
                text.relocations.push(Relocation {
                    offset: offset as u64,
                    kind: reference.part.into(),
                    symbol: reference.symbol as usize,
                    addend: reference.addend.into(),
                });
            });
        }
        if let Some((alignment, bytes)) = plan.end_padding() {
            text.pad_code(alignment, bytes, facts.end_padding_word);
        }
        text.size = text.bytes.len() as u64;
        self[Section::Text] = text;
    }

    fn add_descriptor(&mut self, kernel: usize, symbol: &'a Symbol, launch: &Launch) {
        let bytes = launch.descriptor();
        let size = bytes.len() as u64;
        let offset = self.append(Section::ReadOnly, size, &bytes, size);
        let name = format!("{}{DESCRIPTOR_SUFFIX}", symbol.name).into();
        self.symbols.push(ImageSymbol { name, ..ImageSymbol::undefined(symbol) });
        self.define(self.symbols.len() - 1, elf::STT_OBJECT, Section::ReadOnly, offset, size);
        let fields = launch.target.facts().descriptor_fields.iter();
        for field in fields.filter(|field| field.value == DescriptorValue::CodeOffset) {
            // The addend makes it relative to the descriptor, and not to the field.
            self[Section::ReadOnly].relocations.push(Relocation {
                offset: offset + u64::from(field.word),
                kind: RelocationKind::Rel64,
                symbol: kernel,
                addend: field.word.into(),
            });
        }
    }

    fn add_data(&mut self, index: usize, data: &Data) {
        let section = Section::of(data);
        let start = self.append(section, data.alignment, &data.bytes, data.size);
        self.define(index, elf::STT_OBJECT, section, start, data.size);
        let contents = &mut self[section];
        for pointer in &data.pointers {
            let (offset, symbol) = (start + pointer.offset, pointer.symbol as usize);
            contents.bytes[offset as usize..][..8].fill(0);
            let (kind, addend) = (RelocationKind::Abs64, pointer.addend);
            contents.relocations.push(Relocation { offset, kind, symbol, addend });
        }
    }

    fn add_note(&mut self, body: &[u8]) {
        let header = [NOTE_NAME.len() as u32, body.len() as u32, NT_AMDGPU_METADATA];
        for part in [header.map(u32::to_le_bytes).as_flattened(), NOTE_NAME, body] {
            self.append(Section::Note, 4, part, part.len().next_multiple_of(4) as u64);
        }
    }
}

impl Contents {
    /// Fills with `word` up to a multiple of `alignment`, and for `extra` bytes more.
    fn pad_code(&mut self, alignment: u32, extra: u32, word: u32) {
        self.alignment = self.alignment.max(alignment.into());
        let end = self.bytes.len().next_multiple_of(alignment as usize) + extra as usize;
        self.bytes.extend(word.to_le_bytes().into_iter().cycle().take(end - self.bytes.len()));
    }
}

impl<'a> ImageSymbol<'a> {
    fn undefined(symbol: &'a Symbol) -> ImageSymbol<'a> {
        ImageSymbol {
            name: symbol.name.as_str().into(),
            linkage: symbol.linkage,
            hidden: symbol.is_hidden(),
            kind: elf::STT_NOTYPE,
            section: None,
            offset: 0,
            size: 0,
        }
    }
}

impl From<SymbolPart> for RelocationKind {
    fn from(part: SymbolPart) -> RelocationKind {
        match part {
            SymbolPart::Abs32Lo => RelocationKind::Abs32Lo,
            SymbolPart::Abs32Hi => RelocationKind::Abs32Hi,
            SymbolPart::Rel32Lo => RelocationKind::Rel32Lo,
            SymbolPart::Rel32Hi => RelocationKind::Rel32Hi,
            SymbolPart::GotPcRel32Lo => RelocationKind::GotPcRel32Lo,
            SymbolPart::GotPcRel32Hi => RelocationKind::GotPcRel32Hi,
            SymbolPart::Whole32 => RelocationKind::Abs32,
            SymbolPart::Whole64 => RelocationKind::Abs64,
        }
    }
}

impl Index<Section> for Image<'_> {
    type Output = Contents;

    fn index(&self, section: Section) -> &Contents {
        &self.sections[section as usize]
    }
}

impl IndexMut<Section> for Image<'_> {
    fn index_mut(&mut self, section: Section) -> &mut Contents {
        &mut self.sections[section as usize]
    }
}
