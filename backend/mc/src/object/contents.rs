//! The sections, symbols and relocations of an object, apart from their places in a file.
//!
//! The compiler and the assembler both make an [`Object`], and reading a file gives one.

use gfxc_targets::Target;
use object::elf;

use super::Linkage;
use crate::SymbolPart;

pub(crate) const NOTE_NAME: &[u8] = b"AMDGPU\0";
pub(crate) const METADATA_NOTE: u32 = 32;
pub(crate) const DESCRIPTOR_SUFFIX: &str = ".kd";

#[derive(Clone, Debug)]
pub struct Object {
    /// With its default wave size: each kernel's descriptor has the true one.
    pub target: Target,
    /// The code object version.
    pub version: u32,
    /// Whether it was read from a loadable file, in which sections have their addresses.
    pub linked: bool,
    pub sections: Vec<Section>,
    pub symbols: Vec<ObjectSymbol>,
}

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    /// One of the `SHT_*` numbers.
    pub kind: u32,
    /// `SHF_*` bits.
    pub flags: u32,
    pub entry_size: u64,
    pub alignment: u64,
    /// Sections that have one keep their distances from each other in a loadable file.
    pub address: Option<u64>,
    /// Empty if the section is only zeros.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectSymbol {
    pub name: String,
    pub linkage: Linkage,
    /// One of the `STV_*` numbers.
    pub visibility: u8,
    /// One of the `STT_*` numbers.
    pub kind: u8,
    pub home: Home,
    /// From the start of its section. Without a section: its value, or the alignment that it needs.
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Undefined,
    /// An index into [`Object::sections`].
    Section(usize),
    Absolute,
    /// Zeros that the linker finds room for.
    Common,
    /// LDS that the linker finds room for.
    Lds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    /// An index into [`Object::symbols`].
    pub symbol: usize,
    pub addend: i64,
}

/// The values are the `R_AMDGPU_*` numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Abs32Lo = 1,
    Abs32Hi = 2,
    Abs64 = 3,
    Rel32 = 4,
    Rel64 = 5,
    Abs32 = 6,
    GotPcRel = 7,
    GotPcRel32Lo = 8,
    GotPcRel32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
    /// For the loader: the addend plus the address at which the object is loaded.
    Relative64 = 13,
    /// The distance of a branch.
    Rel16 = 14,
}

impl RelocationKind {
    pub fn with_number(number: u32) -> Option<RelocationKind> {
        use RelocationKind::*;
        let absolute = [Abs32Lo, Abs32Hi, Abs64, Abs32, Relative64];
        let relative =
            [Rel32, Rel64, Rel32Lo, Rel32Hi, Rel16, GotPcRel, GotPcRel32Lo, GotPcRel32Hi];
        absolute.into_iter().chain(relative).find(|&kind| kind as u32 == number)
    }

    /// The size of the field that it fills.
    pub fn bytes(self) -> usize {
        match self {
            Self::Rel16 => 2,
            Self::Abs64 | Self::Rel64 | Self::Relative64 => 8,
            _ => 4,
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

impl Object {
    pub(crate) fn new(target: Target, version: u32) -> Object {
        Object { target, version, linked: false, sections: Vec::new(), symbols: Vec::new() }
    }

    /// The index of the section called `name`, which is added if it is missing.
    pub(crate) fn section_named(&mut self, name: &str) -> usize {
        self.sections.iter().position(|section| section.name == name).unwrap_or_else(|| {
            self.sections.push(Section::named(name));
            self.sections.len() - 1
        })
    }

    /// Each relocation, after the index of its section.
    pub(crate) fn relocations(&self) -> impl Iterator<Item = (usize, &Relocation)> {
        let sections = self.sections.iter().enumerate();
        sections.flat_map(|(index, section)| section.relocations.iter().map(move |it| (index, it)))
    }
}

impl Section {
    /// The sections that others are named after, as `.text.f` is, with their kinds and flags.
    const FAMILIES: [(&str, u32, u32); 7] = [
        (".text", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
        (".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC),
        (".data.rel.ro", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        (".data", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        (".bss", elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        (".init_array", elf::SHT_INIT_ARRAY, elf::SHF_ALLOC | elf::SHF_WRITE),
        (".fini_array", elf::SHT_FINI_ARRAY, elf::SHF_ALLOC | elf::SHF_WRITE),
    ];

    fn family_of(name: &str) -> Option<(&'static str, u32, u32)> {
        let is_member = |rest: &str| rest.is_empty() || rest.starts_with('.');
        Self::FAMILIES.into_iter().find(|family| name.strip_prefix(family.0).is_some_and(is_member))
    }

    /// An empty section with the kind and flags that its name implies.
    pub(crate) fn named(name: &str) -> Section {
        let (kind, flags) = match Self::family_of(name) {
            Some((_, kind, flags)) => (kind, flags),
            None if name == ".note" => (elf::SHT_NOTE, elf::SHF_ALLOC),
            None if name.starts_with(".note") => (elf::SHT_NOTE, 0),
            None => (elf::SHT_PROGBITS, 0),
        };
        Section { name: name.to_owned(), kind, flags, alignment: 1, ..Section::default() }
    }

    /// The section of a loadable file that it becomes part of.
    pub(crate) fn family(&self) -> &str {
        Self::family_of(&self.name).map_or(&self.name, |family| family.0)
    }

    pub fn is_code(&self) -> bool {
        self.flags & elf::SHF_EXECINSTR != 0
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & elf::SHF_ALLOC != 0
    }

    pub fn is_zeros(&self) -> bool {
        self.kind == elf::SHT_NOBITS
    }

    /// Appends `size` bytes that start with `bytes`, and gives their offset.
    pub(crate) fn append(&mut self, alignment: u64, bytes: &[u8], size: u64) -> u64 {
        let offset = self.size.next_multiple_of(alignment);
        self.alignment = self.alignment.max(alignment);
        self.size = offset + size;
        if !self.is_zeros() {
            self.bytes.resize(offset as usize, 0);
            self.bytes.extend_from_slice(bytes);
            self.bytes.resize(self.size as usize, 0);
        }
        offset
    }

    /// Appends the note that holds metadata, which `body` has as MessagePack.
    pub(crate) fn append_metadata(&mut self, body: &[u8]) {
        let header = [NOTE_NAME.len() as u32, body.len() as u32, METADATA_NOTE];
        for part in [header.map(u32::to_le_bytes).as_flattened(), NOTE_NAME, body] {
            self.append(4, part, part.len().next_multiple_of(4) as u64);
        }
    }
}

impl ObjectSymbol {
    /// A local symbol with no type.
    pub(crate) fn new(name: String, home: Home, offset: u64) -> ObjectSymbol {
        let (linkage, visibility, kind) = (Linkage::Local, elf::STV_DEFAULT, elf::STT_NOTYPE);
        ObjectSymbol { name, linkage, visibility, kind, home, offset, size: 0 }
    }

    /// The symbol that stands for the start of a section.
    pub(crate) fn of_section(section: usize) -> ObjectSymbol {
        let start = ObjectSymbol::new(String::new(), Home::Section(section), 0);
        ObjectSymbol { kind: elf::STT_SECTION, ..start }
    }

    pub fn section(&self) -> Option<usize> {
        if let Home::Section(index) = self.home { Some(index) } else { None }
    }

    pub fn is_label(&self) -> bool {
        self.kind == elf::STT_NOTYPE && !self.name.is_empty()
    }

    pub fn is_function(&self) -> bool {
        self.kind == elf::STT_FUNC
    }

    pub(crate) fn is_hidden(&self) -> bool {
        matches!(self.visibility, elf::STV_HIDDEN | elf::STV_INTERNAL)
    }
}
