//! Finds a processor's opcodes by operation, mnemonic or bits, and says how each form is laid out.

use super::generated::{
    LAYOUTS, MODIFIER_SLOTS, OPCODES, OPERAND_SLOTS, PROBES, SET_OF, SETS, SYNTAXES,
};
use super::{
    Fields, Form, Format, Kinds, Modifier, Modifiers, Op, Placement, RegisterFile, Registers, Run,
    Syntax, Text,
};
use crate::{Processor, Target};

/// The instructions and registers of one or more processors.
#[derive(Debug)]
pub struct InstructionSet {
    pub(super) by_op: Run,
    pub(super) duals: Run,
    /// An open-addressed hash table.
    pub(super) by_mnemonic: Run,
    pub(super) probes: Run,
    /// Lists of the probes that a word can match, after where the list for each top byte starts.
    pub(super) probes_by_byte: Run,
    pub(super) registers: [Option<Registers>; RegisterFile::ALL.len()],
}

/// Opcodes that lie in the same place of words that start alike.
#[derive(Debug)]
pub(super) struct Probe {
    pub mask: u32,
    pub value: u32,
    pub opcode: OpcodeBits,
    /// Whether they are the second halves of pairs.
    pub second: bool,
    /// In order of the bits that `opcode` reads.
    pub opcodes: Run,
    /// Where the opcodes with each value of those bits start.
    pub starts: Run,
}

/// The part of `items` from entry `key` of `starts` up to the next entry.
#[inline]
fn group(items: &'static [[u8; 2]], starts: &[[u8; 2]], key: usize) -> &'static [[u8; 2]] {
    let index = |bytes: &[u8; 2]| usize::from(u16::from_le_bytes(*bytes));
    match starts.get(key..key + 2) {
        Some([start, end]) => &items[index(start)..index(end)],
        _ => &[],
    }
}

/// An index past the table's end stands for no opcode.
#[inline]
fn opcode_at(index: &[u8; 2]) -> Option<&'static Opcode> {
    OPCODES.get(usize::from(u16::from_le_bytes(*index)))
}

/// A hash of the text in either case, as the generator computes it.
#[inline]
fn hash(text: &[u8]) -> usize {
    let mix = |hash: u64, word: u64| {
        (hash.rotate_left(23) ^ (word | 0x2020_2020_2020_2020)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let last = match text.last_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => text.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let words = text.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
    (mix(words.fold(0, mix), last) >> 44) as usize
}

impl Processor {
    #[inline]
    pub fn instruction_set(self) -> &'static InstructionSet {
        &SETS[SET_OF[self.index()]]
    }

    #[inline]
    pub fn has(self, op: Op) -> bool {
        self.instruction_set().opcode(op).is_some()
    }
}

impl Target {
    #[inline]
    pub fn instruction_set(&self) -> &'static InstructionSet {
        self.processor().instruction_set()
    }

    #[inline]
    pub fn has(&self, op: Op) -> bool {
        self.processor().has(op)
    }
}

impl InstructionSet {
    #[inline]
    pub fn opcode(&self, op: Op) -> Option<&'static Opcode> {
        opcode_at(&self.by_op.indices()[op as usize])
    }

    /// The opcode of `op` as half of a pair.
    #[inline]
    pub fn dual_opcode(&self, op: Op) -> Option<&'static Opcode> {
        opcode_at(self.duals.indices().get(op as usize)?)
    }

    /// The opcodes with this mnemonic, in either case and without a form's suffix.
    #[inline]
    pub fn named<'a>(&self, mnemonic: &'a [u8]) -> impl Iterator<Item = &'static Opcode> + use<'a> {
        let places = self.by_mnemonic.indices();
        (hash(mnemonic)..).map_while(|place| opcode_at(&places[place & (places.len() - 1)])).filter(
            move |opcode| {
                let ours = opcode.mnemonic.as_bytes();
                ours.len() == mnemonic.len()
                    && (ours == mnemonic || ours.eq_ignore_ascii_case(mnemonic))
            },
        )
    }

    /// Offers `take` the opcodes and forms whose constant bits `word` has, until it gives something:
    /// those of the second half of a pair if `second`, and otherwise the rest. Of an opcode that
    /// lies in pieces, only the lowest is compared.
    #[inline]
    pub fn find_matching<T>(
        &self,
        word: u128,
        second: bool,
        mut take: impl FnMut(&'static Opcode, &'static Layout) -> Option<T>,
    ) -> Option<T> {
        let (probes, by_byte) = (self.probes.of(&PROBES), self.probes_by_byte.indices());
        for index in group(by_byte, by_byte, (word as u32 >> 24) as usize) {
            let probe = &probes[usize::from(u16::from_le_bytes(*index))];
            if word as u32 & probe.mask != probe.value || probe.second != second {
                continue;
            }
            let code = probe.opcode.read(word).into();
            for index in group(probe.opcodes.indices(), probe.starts.indices(), code) {
                let opcode = opcode_at(index)?;
                for layout in opcode.layouts() {
                    if layout.opcode == probe.opcode
                        && (word ^ layout.value) & layout.mask == 0
                        && let found @ Some(_) = take(opcode, layout)
                    {
                        return found;
                    }
                }
            }
        }
        None
    }

    /// `None` if the processor lacks the file.
    #[inline]
    pub fn registers(&self, file: RegisterFile) -> Option<&Registers> {
        self.registers[file as usize].as_ref()
    }
}

/// An operation on some processors.
#[derive(Debug)]
pub struct Opcode {
    pub op: Op,
    pub code: u16,
    /// Whether it may read only one scalar value, whatever the constant bus can carry.
    pub one_scalar: bool,
    /// Whether, as the first of a pair, it lifts the rules about register banks.
    pub any_bank: bool,
    /// How many passes a matrix product takes, where hazards depend on that; otherwise zero.
    pub passes: u8,
    /// Whether `e32` and `e64` are printed with no suffix, where that reads back as the same form.
    pub bare: bool,
    pub(super) mnemonic: Text,
    pub(super) layouts: Run,
}

impl Opcode {
    #[inline]
    pub fn mnemonic(&self) -> &'static str {
        self.mnemonic.as_str()
    }

    /// Its forms, in the order in which to try them.
    #[inline]
    pub fn layouts(&self) -> impl Iterator<Item = &'static Layout> + use<> {
        self.layouts.indices().iter().map(|index| &LAYOUTS[usize::from(u16::from_le_bytes(*index))])
    }
}

/// Where a word holds the lowest bits of an opcode, and what is added to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpcodeBits {
    pub(super) shift: u8,
    pub(super) width: u8,
    pub offset: u16,
}

impl OpcodeBits {
    #[inline]
    fn read(self, word: u128) -> u16 {
        (word >> self.shift) as u16 & u16::MAX >> (16 - self.width)
    }
}

/// One form of an opcode.
#[derive(Debug)]
pub struct Layout {
    pub form: Form,
    pub format: Format,
    /// Its size without a literal.
    pub bytes: u8,
    pub opcode: OpcodeBits,
    pub(super) mask: u128,
    /// Its constant bits, other than the opcode.
    pub value: u128,
    pub takes: Modifiers,
    /// Those of `takes` that must be given, or that set bits when they are not.
    pub not_clear: Modifiers,
    /// Whether one more space follows the mnemonic.
    pub padded: bool,
    pub(super) suffix: Text,
    pub(super) operands: Run,
    pub(super) modifiers: Run,
}

impl Layout {
    /// What follows the mnemonic.
    #[inline]
    pub fn suffix(&self) -> &'static str {
        self.suffix.as_str()
    }

    /// One for each operand of the operation.
    #[inline]
    pub fn operands(&self) -> &'static [OperandSlot] {
        self.operands.of(&OPERAND_SLOTS)
    }

    /// In the order in which they are printed.
    #[inline]
    pub fn modifiers(&self) -> &'static [ModifierSlot] {
        self.modifiers.of(&MODIFIER_SLOTS)
    }
}

/// One of the low four bits of a field, or nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag(pub(super) u16);

impl Flag {
    #[inline]
    pub fn exists(self) -> bool {
        self.0 != 0
    }

    /// The flag's bit within its field.
    #[inline]
    pub fn mask(self) -> u32 {
        u32::from(self.exists()) << (self.0 % 4)
    }

    #[inline]
    pub fn get(self, fields: &Fields) -> bool {
        self.exists() && fields[usize::from(self.0 / 4)] & self.mask() != 0
    }

    /// Sets the flag if `on`. Returns false if that was asked and there is no such flag.
    #[inline]
    #[must_use]
    pub fn raise(self, on: bool, fields: &mut Fields) -> bool {
        if on && self.exists() {
            fields[usize::from(self.0 / 4)] |= self.mask();
        }
        !on || self.exists()
    }
}

/// Where an operand goes.
#[derive(Debug)]
pub struct OperandSlot {
    pub placement: Placement,
    pub kinds: Kinds,
    /// The kinds of register that need only their code in `field`.
    pub plain: Kinds,
    pub field: u8,
    /// The bits of the field that the word holds.
    pub placed: u32,
    /// Whether it is written out when it is off or implied.
    pub spelt: bool,
    /// Whether text may leave it out although it is printed.
    pub optional: bool,
    /// Whether a comma follows it.
    pub comma: bool,
    /// For a list: the most entries, and the field that holds or counts those after the first.
    pub places: u8,
    pub more: u8,
    pub off_code: u8,
    /// The code of the only scalar register that it takes, unless this is zero.
    pub only_code: u8,
    /// Codes that it cannot hold, then zeros.
    pub reserved: [u8; 4],
    pub neg: Flag,
    pub abs: Flag,
    pub sext: Flag,
    /// Set when the operand is not a vector register, in a field too narrow to say so.
    pub scalar: Flag,
    /// Set for accumulation registers.
    pub acc: Flag,
    /// Set when the operand is not off.
    pub on: Flag,
    /// The operand's bit of `op_sel`.
    pub high: Flag,
    /// Whether the top bit of a vector register's number picks the half.
    pub half_in_register: bool,
    pub(super) syntax: Option<u16>,
}

impl OperandSlot {
    /// How the operand is spelt, if it is a number with a meaning.
    #[inline]
    pub fn syntax(&self) -> Option<&'static Syntax> {
        self.syntax.map(|index| &SYNTAXES[usize::from(index)])
    }
}

/// Where a modifier goes: its field holds `(bits + bias) << shift`.
#[derive(Debug)]
pub struct ModifierSlot {
    pub modifier: Modifier,
    pub field: u8,
    pub shift: u8,
    pub bias: u8,
    /// Bits that the operation decides.
    pub fixed_mask: u8,
    pub fixed_value: u8,
    /// Whether it is written as one more operand.
    pub positional: bool,
    /// Whether it is printed only when the operands' halves do not already say the same.
    pub implied: bool,
    /// Whether it goes only with operands that are written as halves.
    pub with_halves: bool,
    /// Whether it can change places with others of which this is true.
    pub any_order: bool,
    pub(super) reversed: bool,
    pub(super) syntax: u16,
}

impl ModifierSlot {
    #[inline]
    pub fn syntax(&self) -> &'static Syntax {
        &SYNTAXES[usize::from(self.syntax)]
    }

    /// The bits that `fields` gives the modifier; `None` if the field is below the bias.
    #[inline]
    pub fn read(&self, fields: &Fields) -> Option<u32> {
        let (field, mask) = (fields[usize::from(self.field)] >> self.shift, self.syntax().mask);
        if self.bias == 0 {
            Some(self.ordered(field & mask))
        } else {
            field.checked_sub(self.bias.into())
        }
    }

    /// The inverse of [`Self::read`].
    #[inline]
    pub fn write(&self, bits: u32, fields: &mut Fields) {
        fields[usize::from(self.field)] |=
            (self.ordered(bits) + u32::from(self.bias)) << self.shift;
    }

    #[inline]
    fn ordered(&self, bits: u32) -> u32 {
        if self.reversed { bits.reverse_bits() >> self.syntax().mask.leading_zeros() } else { bits }
    }
}
