//! Turns a planned module into the sections, symbols and relocations of an object.

use gfxc_targets::DescriptorValue;
use object::elf;

use super::contents::DESCRIPTOR_SUFFIX;
use super::kernel::Launch;
use super::plan::Plan;
use super::{
    Data, Home, Linkage, Object, ObjectSymbol, Relocation, RelocationKind, Section, Symbol,
    metadata,
};

/// The module's symbols keep their indices, and the kernels' descriptors follow them.
pub(super) fn of(plan: &Plan) -> Object {
    let mut object = Object::new(plan.target, plan.version);
    object.symbols = plan.symbols.iter().map(declare).collect();
    let note = object.section_named(".note");
    object.sections[note].append_metadata(&metadata::describe(plan).to_message_pack());
    add_code(&mut object, plan);
    for (function, launch) in plan.kernels() {
        add_descriptor(&mut object, function.index, launch);
    }
    for (index, _, data) in plan.data() {
        add_data(&mut object, index, data);
    }
    object
}

/// The loader writes addresses into place, so even constant data that holds one is writable.
pub(super) fn section_of(data: &Data) -> &'static str {
    if data.is_writable_zeros() {
        ".bss"
    } else if data.writable || !data.pointers.is_empty() {
        ".data"
    } else {
        ".rodata"
    }
}

fn declare(symbol: &Symbol) -> ObjectSymbol {
    let visibility = if symbol.is_hidden() {
        elf::STV_HIDDEN
    } else if symbol.is_defined() && symbol.linkage != Linkage::Local {
        elf::STV_PROTECTED
    } else {
        elf::STV_DEFAULT
    };
    let undefined = ObjectSymbol::new(symbol.name.clone(), Home::Undefined, 0);
    ObjectSymbol { linkage: symbol.linkage, visibility, ..undefined }
}

fn define(symbol: &mut ObjectSymbol, kind: u8, section: usize, offset: u64, size: u64) {
    (symbol.kind, symbol.home) = (kind, Home::Section(section));
    (symbol.offset, symbol.size) = (offset, size);
}

fn add_code(object: &mut Object, plan: &Plan) {
    let (facts, index) = (plan.target.facts(), object.section_named(".text"));
    let text = &mut object.sections[index];
    text.alignment = 4;
    for function in &plan.functions {
        pad_code(text, function.alignment(), 0, facts.gap_padding_word);
        let (offset, size) = (text.bytes.len() as u64, function.layout.size().into());
        define(&mut object.symbols[function.index], elf::STT_FUNC, index, offset, size);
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
        pad_code(text, alignment, bytes, facts.end_padding_word);
    }
    text.size = text.bytes.len() as u64;
}

/// Fills with `word` up to a multiple of `alignment`, and for `extra` bytes more.
fn pad_code(text: &mut Section, alignment: u32, extra: u32, word: u32) {
    text.alignment = text.alignment.max(alignment.into());
    let end = text.bytes.len().next_multiple_of(alignment as usize) + extra as usize;
    text.bytes.extend(word.to_le_bytes().into_iter().cycle().take(end - text.bytes.len()));
}

fn add_descriptor(object: &mut Object, kernel: usize, launch: &Launch) {
    let (bytes, index) = (launch.descriptor(), object.section_named(".rodata"));
    let (size, section) = (bytes.len() as u64, &mut object.sections[index]);
    let offset = section.append(size, &bytes, size);
    let mut symbol = object.symbols[kernel].clone();
    symbol.name.push_str(DESCRIPTOR_SUFFIX);
    define(&mut symbol, elf::STT_OBJECT, index, offset, size);
    object.symbols.push(symbol);
    let fields = launch.target.facts().descriptor_fields.iter();
    for field in fields.filter(|field| field.value == DescriptorValue::CodeOffset) {
        // The addend makes it relative to the descriptor, and not to the field.
        section.relocations.push(Relocation {
            offset: offset + u64::from(field.word),
            kind: RelocationKind::Rel64,
            symbol: kernel,
            addend: field.word.into(),
        });
    }
}

fn add_data(object: &mut Object, symbol: usize, data: &Data) {
    let index = object.section_named(section_of(data));
    let section = &mut object.sections[index];
    let start = section.append(data.alignment, &data.bytes, data.size);
    define(&mut object.symbols[symbol], elf::STT_OBJECT, index, start, data.size);
    for pointer in &data.pointers {
        let (offset, symbol) = (start + pointer.offset, pointer.symbol as usize);
        section.bytes[offset as usize..][..8].fill(0);
        let (kind, addend) = (RelocationKind::Abs64, pointer.addend);
        section.relocations.push(Relocation { offset, kind, symbol, addend });
    }
}
