//! Rust for encodings: each format's packing functions, and flat tables linked by index.
//!
//! No table holds a pointer, so none needs relocating at start-up. The large per-processor indices
//! are one byte string, which costs rustc next to nothing.

use std::hash::Hash;

use gfxc_tdl::{Diagnostic, Result};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use rustc_hash::FxHashMap;

use super::format::{Format, MAX_RESERVED};
use super::interner::Runs;
use super::layout::{FLAGS, OperandSlot};
use super::syntax::{ModifierSlot, Spelling};
use super::{InstructionSet, Isa, Layout, Opcode, emit_operations, shapes};
use crate::rust::{camel, int};

/// Marks an empty place in an index.
const NO_OPCODE: usize = u16::MAX as usize;

/// Every name and piece of syntax, end to end.
#[derive(Default)]
pub(super) struct Texts {
    all: String,
    start_of: FxHashMap<String, usize>,
}

impl Texts {
    pub fn add(&mut self, text: &str) -> TokenStream {
        let start = *self.start_of.entry(text.to_owned()).or_insert_with(|| {
            self.all.push_str(text);
            self.all.len() - text.len()
        });
        let (start, length) = (int(start), int(text.len()));
        quote!(Text(#start, #length))
    }
}

pub(super) fn run<T: Clone + Eq + Hash>(runs: &mut Runs<T>, values: &[T]) -> TokenStream {
    let (start, length) = (int(runs.start(values)), int(values.len()));
    quote!(Run(#start, #length))
}

pub(super) fn table(
    name: &str,
    element: &str,
    rows: impl IntoIterator<Item = TokenStream>,
) -> TokenStream {
    let rows: Vec<_> = rows.into_iter().collect();
    let (name, element, count) =
        (format_ident!("{name}"), format_ident!("{element}"), int(rows.len()));
    quote!(pub(super) static #name: [#element; #count] = [#(#rows),*];)
}

pub(super) fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

/// A hash of the text in either case. `gfxc_targets::isa` looks mnemonics up with the same function.
fn hash(text: &str) -> usize {
    let mix = |hash: u64, bytes: &[u8]| {
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        (hash.rotate_left(23) ^ (word | 0x2020_2020_2020_2020)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let last = &text.as_bytes()[text.len().saturating_sub(8)..];
    (text.as_bytes().chunks_exact(8).chain([last]).fold(0, mix) >> 44) as usize
}

impl Isa<'_> {
    /// Finds the errors that [`emit`](Self::emit) would, without the work of the big tables.
    pub fn check(&self) -> Result<()> {
        self.emit_fallible(&mut Texts::default()).map(drop)
    }

    fn emit_fallible(&self, texts: &mut Texts) -> Result<[TokenStream; 2]> {
        if self.shared.opcodes.len() >= NO_OPCODE || self.shared.layouts.len() >= NO_OPCODE {
            return Err(Diagnostic::unplaced(format!(
                "the descriptions have more than {NO_OPCODE} distinct opcodes or layouts"
            )));
        }
        Ok([emit_operations::emit(self, texts)?, shapes::emit(self)?])
    }

    pub fn emit(&self) -> Result<TokenStream> {
        let (texts, index) = (&mut Texts::default(), &mut Runs::default());
        let [operations, shapes] = self.emit_fallible(texts)?;
        let parts = [
            operations,
            shapes,
            self.emit_formats(),
            self.emit_layouts(texts),
            self.emit_syntaxes(texts),
            self.emit_opcodes(texts, index),
            self.emit_sets(texts, index),
        ];
        let bytes: Vec<u8> =
            index.values.iter().flat_map(|&id| (id as u16).to_le_bytes()).collect();
        let (text, size, bytes) = (&texts.all, int(bytes.len()), Literal::byte_string(&bytes));
        Ok(quote! {
            #(#parts)*
            pub(super) const TEXT: &str = #text;
            pub(super) static INDEX: [u8; #size] = *#bytes;
        })
    }

    fn emit_formats(&self) -> TokenStream {
        let formats = &self.shared.formats;
        let most = int(formats.iter().map(|format| format.fields.len()).max().unwrap_or(1));
        let variants: Vec<_> = formats.iter().map(|format| camel(format.record.name())).collect();
        let (packs, unpacks) = (formats.iter().map(pack), formats.iter().map(unpack));
        quote! {
            /// The values of a format's fields, the opcode first.
            pub type Fields = [u32; #most];

            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum Format { #(#variants),* }

            impl Format {
                /// The bits of the fields, without the format's constant bits.
                pub fn pack(self, fields: &Fields) -> u128 {
                    match self { #(Format::#variants => #packs),* }
                }

                pub fn unpack(self, word: u128) -> Fields {
                    let mut fields = [0; #most];
                    match self { #(Format::#variants => { #unpacks }),* }
                    fields
                }
            }
        }
    }

    fn emit_layouts(&self, texts: &mut Texts) -> TokenStream {
        let (mut operands, mut modifiers) = (Runs::default(), Runs::default());
        let rows = self.shared.layouts.iter().map(|layout| {
            let format = &self.shared.formats[layout.format];
            let (name, form, suffix) = (camel(format.record.name()), camel(layout.form.name), texts.add(layout.suffix));
            let (operands, modifiers) = (run(&mut operands, &layout.operands), run(&mut modifiers, &layout.modifiers));
            let (bytes, op) = (int(format.word.width() / 8), format.opcode_bits());
            let (shift, width) = (int(op.in_word), int(op.width));
            let Layout { mask, value, offset, padded, .. } = layout;
            let taken = layout.modifiers.iter().fold(0u128, |set, slot| set | 1 << slot.modifier.index);
            let is_clear = |slot: &&ModifierSlot| (self.shared.syntaxes[slot.syntax].default, slot.fixed_value, slot.bias) == (Some(0), 0, 0);
            let not_clear = layout.modifiers.iter().filter(|slot| !is_clear(slot)).fold(0u128, |set, slot| set | 1 << slot.modifier.index);
            quote!(Layout {
                form: Form::#form, format: Format::#name, bytes: #bytes, opcode: OpcodeBits { shift: #shift, width: #width, offset: #offset },
                mask: #mask, value: #value, takes: Modifiers(#taken), not_clear: Modifiers(#not_clear), suffix: #suffix, padded: #padded, operands: #operands, modifiers: #modifiers
            })
        });
        let layouts = table("LAYOUTS", "Layout", rows);
        let operands =
            table("OPERAND_SLOTS", "OperandSlot", operands.values.iter().map(operand_slot));
        let modifiers =
            table("MODIFIER_SLOTS", "ModifierSlot", modifiers.values.iter().map(modifier_slot));
        let most = int(self
            .shared
            .layouts
            .iter()
            .map(|layout| layout.modifiers.len())
            .fold(1, usize::max));
        quote! {
            /// The most modifiers that an instruction takes.
            pub const MAX_MODIFIERS: usize = #most;
            #layouts #operands #modifiers
        }
    }

    fn emit_syntaxes(&self, texts: &mut Texts) -> TokenStream {
        let (mut spellings, mut pieces, mut keywords) =
            (Runs::default(), Runs::default(), Runs::default());
        let rows = self.shared.syntaxes.iter().map(|syntax| {
            let (list, parts) =
                (run(&mut spellings, &syntax.spellings), run(&mut spellings, &syntax.parts));
            let (separator, default) = (texts.add(syntax.separator), option(syntax.default));
            let super::Syntax { always_printed, mask, signed, dense, .. } = syntax;
            let other_parts = run(&mut spellings, &syntax.other_parts);
            let [opening, closing] = syntax.around.map(|text| texts.add(text));
            let initials = syntax.initials();
            quote!(Syntax {
                initials: #initials, other_parts: #other_parts, around: [#opening, #closing],
                spellings: #list, parts: #parts, separator: #separator, default: #default,
                always_printed: #always_printed, mask: #mask, signed: #signed, dense: #dense
            })
        });
        let syntaxes = table("SYNTAXES", "Syntax", rows);
        let rows = spellings.values.iter().map(|spelling| {
            let Spelling { covered, value, .. } = spelling;
            let pieces = run(&mut pieces, &spelling.pieces);
            let only_if = option(spelling.only_if.map(|(modifier, equals)| {
                let modifier = camel(modifier.name);
                quote!((Modifier::#modifier, #equals))
            }));
            quote!(Spelling { pieces: #pieces, covered: #covered, value: #value, only_if: #only_if })
        });
        let spellings = table("SPELLINGS", "Spelling", rows);
        let rows = pieces.values.iter().map(|piece| {
            let (text, mask, style) = (texts.add(piece.text), piece.mask, camel(piece.style));
            let keywords = run(&mut keywords, &piece.keywords);
            quote!(Piece { text: #text, mask: #mask, style: Style::#style, keywords: #keywords })
        });
        let pieces = table("PIECES", "Piece", rows);
        let rows = keywords.values.iter().map(|(value, text)| {
            let text = texts.add(text);
            quote!(Keyword { value: #value, text: #text })
        });
        let keywords = table("KEYWORDS", "Keyword", rows);
        quote!(#syntaxes #spellings #pieces #keywords)
    }

    fn emit_opcodes(&self, texts: &mut Texts, index: &mut Runs<usize>) -> TokenStream {
        let variants: Vec<_> =
            self.operations.iter().map(|operation| operation.variant()).collect();
        let rows = self.shared.opcodes.iter().map(|opcode| {
            let (op, Opcode { code, one_scalar, any_bank, passes, bare, .. }) = (&variants[opcode.operation], opcode);
            let (mnemonic, layouts) = (texts.add(opcode.mnemonic), run(index, &opcode.layouts));
            quote!(Opcode { op: Op::#op, code: #code, one_scalar: #one_scalar, any_bank: #any_bank, passes: #passes, bare: #bare, mnemonic: #mnemonic, layouts: #layouts })
        });
        table("OPCODES", "Opcode", rows)
    }

    fn emit_sets(&self, texts: &mut Texts, index: &mut Runs<usize>) -> TokenStream {
        let files = self.records.enum_named("RegisterFile").map_or(0, |files| files.variants.len());
        let mut probes = Vec::new();
        let rows = self.sets.iter().map(|set| {
            let by_op: Vec<_> = set.by_operation.iter().map(|id| id.unwrap_or(NO_OPCODE)).collect();
            let mut duals = vec![NO_OPCODE; if set.duals.is_empty() { 0 } else { by_op.len() }];
            set.duals.iter().rev().for_each(|&id| duals[self.shared.opcodes[id].operation] = id);
            let [by_op, duals, by_mnemonic] = [&by_op, &duals, &self.mnemonic_table(set)].map(|ids| run(index, ids));
            let first = probes.len();
            let (heads, own): (Vec<_>, Vec<_>) = self.probes(set, index).into_iter().unzip();
            probes.extend(own);
            let probes_by_byte = run(index, &by_top_byte(&heads));
            let (first, count) = (int(first), int(probes.len() - first));
            let registers = (0..files).map(|file| {
                option(set.registers.iter().find(|row| row.file.index == file).map(|row| {
                    let (text, naming, code, count) = (texts.add(row.text), camel(row.naming.name), row.code, row.count);
                    let letter = if let [letter] = row.text.as_bytes() { *letter } else { 0 };
                    let (alias, reach) = (texts.add(row.alias), row.reach);
                    let forms = int(if row.only_in.is_empty() { u32::MAX.into() } else { super::bit_set(&row.only_in) });
                    quote!(Registers { text: #text, naming: RegisterNaming::#naming, code: #code, count: #count, alias: #alias, letter: #letter, reach: #reach, forms: Forms(#forms) })
                }))
            });
            quote!(InstructionSet {
                by_op: #by_op, duals: #duals, by_mnemonic: #by_mnemonic, probes: Run(#first, #count),
                probes_by_byte: #probes_by_byte, registers: [#(#registers),*]
            })
        });
        let sets = table("SETS", "InstructionSet", rows);
        let set_of = table("SET_OF", "usize", self.set_of.iter().map(|(_, set)| quote!(#set)));
        let probes = table("PROBES", "Probe", probes);
        quote!(#sets #set_of #probes)
    }

    /// An open-addressed hash table of opcodes, at most half full.
    fn mnemonic_table(&self, set: &InstructionSet) -> Vec<usize> {
        let ids: Vec<_> = set.opcodes().chain(set.aliases.iter().copied()).collect();
        let mut places = vec![NO_OPCODE; (2 * ids.len() + 1).next_power_of_two()];
        for id in ids {
            let mut place = hash(self.shared.opcodes[id].mnemonic) % places.len();
            while places[place] != NO_OPCODE {
                place = (place + 1) % places.len();
            }
            places[place] = id;
        }
        places
    }

    /// For each place that a space's opcodes can have in a word: the bits of the first word that all
    /// its formats agree on, and the opcodes in order. Prefixed formats come first.
    fn probes(&self, set: &InstructionSet, index: &mut Runs<usize>) -> Vec<(Head, TokenStream)> {
        let mut groups = std::collections::BTreeMap::new();
        for id in set.opcodes() {
            let opcode = &self.shared.opcodes[id];
            for layout in opcode.layouts.iter().map(|&id| &self.shared.layouts[id]) {
                let op = self.shared.formats[layout.format].opcode_bits();
                let key = (
                    !self.shared.formats[layout.format].prefixed,
                    opcode.space,
                    op.in_word,
                    op.width,
                    layout.offset,
                    layout.form.name.ends_with("_y"),
                );
                let (mask, value, ids) =
                    groups.entry(key).or_insert((u32::MAX, layout.value as u32, Vec::new()));
                *mask &= layout.mask as u32 & !(*value ^ layout.value as u32);
                if ids.last() != Some(&id) {
                    ids.push(id);
                }
            }
        }
        let probes = groups.into_iter().map(|((_, _, shift, width, offset, second), (mask, value, mut ids))| {
            let code = |id: usize| u32::from(self.shared.opcodes[id].code + offset) % (1 << width);
            ids.sort_by_key(|&id| code(id));
            let codes = 0..ids.last().map_or(0, |&last| code(last) + 2);
            let starts: Vec<_> = codes.map(|least| ids.partition_point(|&id| code(id) < least)).collect();
            let starts = run(index, &starts);
            let (value, shift, width, opcodes) =
                (value & mask, int(shift), int(width), run(index, &ids));
            ((mask, value), quote!(Probe {
                mask: #mask, value: #value, opcode: OpcodeBits { shift: #shift, width: #width, offset: #offset }, second: #second, opcodes: #opcodes, starts: #starts
            }))
        });
        probes.collect()
    }
}

fn shifted(value: TokenStream, operator: TokenStream, by: u32) -> TokenStream {
    let amount = int(by);
    if by == 0 { value } else { quote!((#value #operator #amount)) }
}

fn pack(format: &Format) -> TokenStream {
    let terms = format.fields.iter().enumerate().flat_map(|(index, field)| {
        field.segments.iter().map(move |segment| {
            let (bits, mask) = (
                shifted(quote!(fields[#index]), quote!(>>), segment.in_field),
                u32::MAX >> (32 - segment.width),
            );
            shifted(quote!(u128::from(#bits & #mask)), quote!(<<), segment.in_word)
        })
    });
    quote!(#(#terms)|*)
}

fn unpack(format: &Format) -> TokenStream {
    let statements = format.fields.iter().enumerate().flat_map(|(index, field)| {
        field.segments.iter().map(move |segment| {
            let (bits, mask) = (
                shifted(quote!(word), quote!(>>), segment.in_word),
                u32::MAX >> (32 - segment.width),
            );
            let bits = shifted(quote!((#bits as u32 & #mask)), quote!(<<), segment.in_field);
            quote!(fields[#index] |= #bits;)
        })
    });
    quote!(#(#statements)*)
}

fn operand_slot(slot: &OperandSlot) -> TokenStream {
    let (placement, kinds, field) = (camel(slot.placement.name), int(slot.kinds), int(slot.field));
    let reserved =
        (0..MAX_RESERVED).map(|index| int(slot.reserved.get(index).copied().unwrap_or(0)));
    let names = FLAGS.iter().map(|name| format_ident!("{name}"));
    let flags = slot
        .flags
        .iter()
        .map(|flag| int(flag.map_or(0, |flag| flag.field * 4 + flag.bit as usize)));
    let syntax = option(slot.syntax.map(int));
    let OperandSlot {
        placed,
        spelt,
        optional,
        comma,
        places,
        off_code,
        only_code,
        half_in_register,
        ..
    } = slot;
    let (more, plain) = (int(slot.more), int(slot.plain));
    quote!(OperandSlot {
        placement: Placement::#placement, kinds: Kinds(#kinds), plain: Kinds(#plain), field: #field, placed: #placed, spelt: #spelt, optional: #optional, comma: #comma, places: #places, more: #more, off_code: #off_code, only_code: #only_code,
        reserved: [#(#reserved),*], #(#names: Flag(#flags),)* half_in_register: #half_in_register, syntax: #syntax
    })
}

fn modifier_slot(slot: &ModifierSlot) -> TokenStream {
    let (modifier, syntax, field) = (camel(slot.modifier.name), int(slot.syntax), int(slot.field));
    let ModifierSlot {
        shift,
        bias,
        fixed_mask,
        fixed_value,
        positional,
        implied,
        reversed,
        with_halves,
        any_order,
        ..
    } = slot;
    quote!(ModifierSlot {
        modifier: Modifier::#modifier, syntax: #syntax, field: #field, shift: #shift, bias: #bias,
        fixed_mask: #fixed_mask, fixed_value: #fixed_value, positional: #positional, implied: #implied, reversed: #reversed, with_halves: #with_halves, any_order: #any_order
    })
}

/// The mask and the value of the bits that a probe wants in the first word.
type Head = (u32, u32);

/// For each top byte of the first word, where its list starts, and then the lists: of the probes
/// that such a word can match.
fn by_top_byte(heads: &[Head]) -> Vec<usize> {
    let mut table = vec![0; 257];
    for byte in 0..=256 {
        table[byte as usize] = table.len();
        let can_match =
            |&probe: &usize| byte < 256 && (byte & heads[probe].0 >> 24) == heads[probe].1 >> 24;
        table.extend((0..heads.len()).filter(can_match));
    }
    table
}
