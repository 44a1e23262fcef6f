//! Prints an object as assembly that gives the same code and data back.

mod code;
mod data;
mod hex;
mod names;
mod output;
mod shapes;

use std::fmt::Write;

use gfxc_targets::Target;
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::NoteIterator;
use rustc_hash::FxHashMap;

pub use hex::disassemble_hex;

use crate::assembler::{ADDRESS_PREFIX, VERSIONS, can_be_written};
use crate::object::{Home, KernelEntry, Linkage, METADATA_NOTE, NOTE_NAME, Node, Object, Section};
use names::Names;
use output::Output;

/// What a linker adds to fill a page.
const PADDING_SECTION: &str = ".relro_padding";

/// `writeln!` to a string, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => { _ = writeln!($out, $($format)*) };
}
use put;

pub fn disassemble(object: &Object) -> String {
    let mut text = Vec::new();
    disassemble_in_pieces(object, &mut |piece| text.extend_from_slice(piece));
    String::from_utf8(text).expect("it is made of whole strings")
}

/// Gives `take` the text, some lines at a time.
pub fn disassemble_in_pieces(object: &Object, take: &mut dyn FnMut(&[u8])) {
    let (mut output, out) = (Output::new(take), &mut String::new());
    let printer = Printer::new(object);
    put!(out, "\t.amdgcn_target \"{}\"", target_name(&object.target, printer.fills_idle_sources));
    if VERSIONS.contains(&object.version) {
        put!(out, "\t.amdhsa_code_object_version {}", object.version);
    }
    let mut order: Vec<_> = (0..object.sections.len()).collect();
    order.sort_by_key(|&index| !object.sections[index].is_code());
    let mut metadata = String::new();
    for index in order {
        let (section, is_named) = (&object.sections[index], !printer.members[index].is_empty());
        match metadata_of(section).filter(|_| !is_named) {
            Some(text) => metadata += &text,
            None if section.name == PADDING_SECTION && section.is_zeros() && !is_named => {}
            None => printer.section(index, out, &mut output),
        }
    }
    // Any earlier, a kernel's visibility would become its descriptor's too.
    for index in (0..object.symbols.len()).filter(|&index| printer.starts_kernel(index)) {
        printer.visibility(index, out);
    }
    printer.symbols_without_sections(out);
    [out, &mut metadata].iter().for_each(|text| output.push_lines(text.as_bytes()));
    output.flush();
}

/// LLVM 24's spelling asks the assembler for LLVM 24's bytes.
fn target_name(target: &Target, is_versioned: bool) -> String {
    let (facts, (major, minor)) = (target.facts(), target.processor().version());
    match facts.triple.split_once('-').filter(|_| is_versioned) {
        Some((_, system)) => {
            let point = if minor.is_empty() { "" } else { "." };
            format!(
                "{}{major}{point}{minor}-{system}-unknown-{target}",
                facts.versioned_architecture
            )
        }
        None => format!("{}--{target}", facts.triple),
    }
}

/// `None` unless the section holds only metadata, which the assembler would accept.
fn metadata_of(section: &Section) -> Option<String> {
    let bytes = Some(&section.bytes).filter(|_| section.kind == elf::SHT_NOTE)?;
    let mut out = String::new();
    for note in NoteIterator::<FileHeader64<Le>>::new(Le, 4, bytes).ok()? {
        let is_metadata = |note: &object::read::elf::Note<_>| {
            (note.name_bytes(), note.n_type(Le)) == (NOTE_NAME, METADATA_NOTE)
        };
        let tree = Node::from_message_pack(note.ok().filter(is_metadata)?.desc())?;
        let mut yaml = String::new();
        tree.write_yaml(&mut yaml, 0);
        can_be_written(&tree, &yaml).then_some(())?;
        put!(out, "\n\t.amdgpu_metadata\n---\n{yaml}\n...\n\t.end_amdgpu_metadata");
    }
    Some(out)
}

struct Printer<'a> {
    object: &'a Object,
    names: Names,
    /// For each section, the offsets and indices of its symbols, in order.
    members: Vec<Vec<(u64, usize)>>,
    kernels: Vec<KernelEntry>,
    /// The index of each kernel, by that of its descriptor's symbol.
    by_descriptor: FxHashMap<usize, usize>,
    fills_idle_sources: bool,
}

impl<'a> Printer<'a> {
    fn new(object: &'a Object) -> Printer<'a> {
        let mut members = vec![Vec::new(); object.sections.len()];
        for (index, symbol) in object.symbols.iter().enumerate() {
            if let Some(section) = symbol.section() {
                members[section].push((symbol.offset, index));
            }
        }
        members.iter_mut().for_each(|symbols| symbols.sort_unstable());
        let kernels = object.kernels();
        let by_descriptor =
            kernels.iter().map(|kernel| kernel.descriptor_symbol).zip(0..).collect();
        let fills_idle_sources = code::fills_idle_sources(object, &kernels);
        Printer {
            object,
            names: Names::new(object),
            members,
            kernels,
            by_descriptor,
            fills_idle_sources,
        }
    }

    /// `out` holds text that has yet to go to `output`.
    fn section(&self, index: usize, out: &mut String, output: &mut Output) {
        let (section, name) = (&self.object.sections[index], self.names.section(index));
        let letters = [(elf::SHF_ALLOC, 'a'), (elf::SHF_WRITE, 'w'), (elf::SHF_EXECINSTR, 'x')];
        let flags: String =
            letters.iter().filter(|it| section.flags & it.0 != 0).map(|it| it.1).collect();
        let kind = match section.kind {
            elf::SHT_NOBITS => "nobits",
            elf::SHT_NOTE => "note",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            _ => "progbits",
        };
        put!(out, "\n\t.section {name},\"{flags}\",@{kind}");
        if let Some(address) = section.address.filter(|_| section.kind != elf::SHT_NOTE) {
            put!(out, "\t.set {ADDRESS_PREFIX}{name}, {address:#x}");
        }
        put!(out, "\t.p2align {}", section.alignment.ilog2());
        let mut cursor = Cursor { section: index, offset: 0, members: &self.members[index] };
        if section.is_code() && !section.is_zeros() {
            output.push_lines(std::mem::take(out).as_bytes());
            self.code(&mut cursor, output);
        }
        self.data(&mut cursor, section.size, out);
        self.labels(&mut cursor, u64::MAX, out);
    }

    /// Defines the symbols up to the offset `last`. Those past the cursor are within what follows.
    #[inline]
    fn labels(&self, cursor: &mut Cursor, last: u64, out: &mut String) {
        while let [(offset, index), rest @ ..] = cursor.members
            && *offset <= last
        {
            cursor.members = rest;
            if self.object.symbols[*index].is_function() {
                out.push('\n');
            }
            self.attributes(*index, out);
            define(self.names.symbol(*index), offset.wrapping_sub(cursor.offset) as i64, out);
        }
    }

    fn attributes(&self, index: usize, out: &mut String) {
        let (symbol, name) = (&self.object.symbols[index], self.names.symbol(index));
        self.binding(index, out);
        if !self.starts_kernel(index) {
            self.visibility(index, out);
        }
        match symbol.kind {
            elf::STT_FUNC => put!(out, "\t.type {name},@function"),
            elf::STT_OBJECT => put!(out, "\t.type {name},@object"),
            _ => {}
        }
        if symbol.size > 0 {
            put!(out, "\t.size {name}, {}", symbol.size);
        }
    }

    fn starts_kernel(&self, index: usize) -> bool {
        let symbol = &self.object.symbols[index];
        let place = |kernel: &KernelEntry| (Some(kernel.section), kernel.offset);
        self.kernels.binary_search_by_key(&(symbol.section(), symbol.offset), place).is_ok()
    }

    fn visibility(&self, index: usize, out: &mut String) {
        let name = self.names.symbol(index);
        match self.object.symbols[index].visibility {
            elf::STV_HIDDEN => put!(out, "\t.hidden {name}"),
            elf::STV_PROTECTED => put!(out, "\t.protected {name}"),
            elf::STV_INTERNAL => put!(out, "\t.internal {name}"),
            _ => {}
        }
    }

    fn binding(&self, index: usize, out: &mut String) {
        match self.object.symbols[index].linkage {
            Linkage::Local => {}
            Linkage::Global => put!(out, "\t.globl {}", self.names.symbol(index)),
            Linkage::Weak => put!(out, "\t.weak {}", self.names.symbol(index)),
        }
    }

    fn symbols_without_sections(&self, out: &mut String) {
        let symbols = self.object.symbols.iter().enumerate();
        let mut symbols =
            symbols.filter(|(_, it)| it.section().is_none() && it.kind != elf::STT_FILE).peekable();
        out.extend(symbols.peek().map(|_| '\n'));
        for (index, symbol) in symbols {
            let (name, size, value) = (self.names.symbol(index), symbol.size, symbol.offset);
            self.attributes(index, out);
            match symbol.home {
                Home::Absolute => put!(out, "\t.set {name}, {value:#x}"),
                Home::Common => put!(out, "\t.comm {name}, {size}, {value}"),
                Home::Lds => put!(out, "\t.amdgpu_lds {name}, {size}, {value}"),
                Home::Undefined | Home::Section(_) => {}
            }
        }
    }
}

/// How much of a section has been printed.
struct Cursor<'p> {
    section: usize,
    offset: u64,
    /// The symbols that have not been.
    members: &'p [(u64, usize)],
}

/// Defines a label `ahead` bytes from here.
fn define(name: impl std::fmt::Display, ahead: i64, out: &mut String) {
    match ahead {
        0 => put!(out, "{name}:"),
        _ => put!(out, "\t.set {name}, .{ahead:+}"),
    }
}
