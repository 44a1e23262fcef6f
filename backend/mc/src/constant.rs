//! Constants: the values that operations see, and the literals that give them.

use gfxc_targets::Target;
use gfxc_targets::isa::{Data, Layout, Modifier, Number, OperandInfo, Role, Tag, inline_code};

use crate::{Inst, LiteralSize, Operand, RegList, SymbolRef};

/// What follows an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Literal {
    Short(u32),
    Long(u64),
    Symbol(SymbolRef),
    /// The rest of an image's address, and how many words that fills.
    Addresses([u8; RegList::CAPACITY], u8),
}

/// Whether an operand of type `data` can hold these bits without a literal.
pub fn is_inline_constant(_target: &Target, data: Data, bits: u64) -> bool {
    truncate(data, bits).is_some_and(|bits| inline_code(data, bits).is_some())
}

/// `bits` cut to the size of the type, if that loses only zeros or copies of the sign.
#[inline]
pub(crate) fn truncate(data: Data, bits: u64) -> Option<u64> {
    let spare = 64 - data.constant_bits();
    let cut = bits << spare >> spare;
    (cut == bits || ((bits << spare) as i64 >> spare) as u64 == bits).then_some(cut)
}

/// The type of an operand, which for mixed precision depends on the instruction.
#[inline]
pub(crate) fn type_of(inst: &Inst, info: &OperandInfo) -> Data {
    if !inst.op.is(Tag::Mixed) {
        return info.constants;
    }
    let source = [Role::Src0, Role::Src1, Role::Src2].iter().position(|&role| role == info.role);
    let halves = inst.get(Modifier::OpSelHi).unwrap_or(0);
    if source.is_some_and(|source| halves >> source & 1 == 0) { Data::F32 } else { info.constants }
}

/// Whether this layout gets a 64-bit literal without asking for one.
#[inline]
pub(crate) fn takes_long_literal(target: &Target, layout: &Layout) -> bool {
    layout.bytes == 4 && target.facts().long_literal_code != 0
}

pub(crate) fn is_short_integer(data: Data) -> bool {
    data.constant_bits() == 16
        && !matches!(data.layout().number, Number::Float | Number::BrainFloat)
}

/// What an operand of type `data` sees in a 32-bit literal.
pub(crate) fn widen(data: Data, word: u32) -> u64 {
    match (data.constant_bits(), data.layout().number) {
        (16, _) => u64::from(word as u16),
        (64, Number::Float) => u64::from(word) << 32,
        (64, Number::Signed) => word as i32 as u64,
        _ => word.into(),
    }
}

/// The 32-bit literal in which an operand of type `data` sees `bits`.
#[inline]
pub(crate) fn narrow(data: Data, bits: u64) -> Option<u32> {
    let word = if data == Data::F64 { bits >> 32 } else { bits } as u32;
    (widen(data, word) == bits).then_some(word)
}

/// The literal for `bits`, of the size asked for or else the usual one.
pub(crate) fn literal_for(
    data: Data,
    bits: u64,
    size: Option<LiteralSize>,
    long_allowed: bool,
) -> Option<Literal> {
    let short = narrow(data, bits).map(Literal::Short);
    let asked = size == Some(LiteralSize::Bits64);
    let long =
        ((long_allowed || asked) && data.constant_bits() == 64).then_some(Literal::Long(bits));
    match size {
        Some(LiteralSize::Bits32) => short,
        Some(LiteralSize::Bits64) => long,
        Some(LiteralSize::Extended) => Some(Literal::Short(bits as i16 as u32)),
        Some(LiteralSize::InlineFloat) => None,
        // As LLVM does, prefer a long literal to relying on how an integer is extended.
        None if data != Data::F64 && i32::try_from(bits).is_err() => long.or(short),
        None => short.or(long),
    }
}

/// The operand that is encoded as `literal`, with its size stated only if it has to be.
pub(crate) fn operand_for(data: Data, literal: Literal, long_allowed: bool) -> Operand {
    let (bits, size) = match literal {
        Literal::Short(word)
            if is_short_integer(data) && i16::try_from(word as i32).is_ok_and(i16::is_negative) =>
        {
            (widen(data, word), LiteralSize::Extended)
        }
        Literal::Short(word) => (widen(data, word), LiteralSize::Bits32),
        Literal::Long(bits) => (bits, LiteralSize::Bits64),
        Literal::Symbol(symbol) => return symbol.into(),
        Literal::Addresses(..) => return Operand::OFF,
    };
    let usual = inline_code(data, bits).is_none()
        && literal_for(data, bits, None, long_allowed)
            == literal_for(data, bits, Some(size), long_allowed);
    Operand { literal: (!usual).then_some(size), ..Operand::constant(bits) }
}
