//! What the generated matchers need from the compiler.

use super::{IrOp, MAX_IR_OPERANDS, ValueType};
use crate::Target;
use crate::isa::{Modifier, Op, RegisterFile};

/// The values of a function, as rules see them.
pub trait Graph {
    type Value: Copy + PartialEq;

    fn target(&self) -> &Target;
    /// The operands of `value`, if it is the result of this operation. The rest is padding.
    fn operands(
        &self,
        value: Self::Value,
        op: IrOp,
        ty: ValueType,
    ) -> Option<[Self::Value; MAX_IR_OPERANDS]>;
    fn constant(&self, value: Self::Value) -> Option<u64>;
    /// All bits from this one up are zero.
    fn significant_bits(&self, value: Self::Value) -> u32;
    /// The bits of its low dword that may be set.
    fn ones(&self, value: Self::Value) -> u32;
    /// Whether it is in vector registers just as it is, with no sign to be changed on the way in.
    fn is_plain(&self, _: Self::Value) -> bool {
        false
    }
    /// Whether it is plain, and nothing needs it after the operation being selected.
    fn is_spent(&self, _: Self::Value) -> bool {
        false
    }
    /// Whether taking its operation into a vector instruction saves one.
    fn can_fuse(&self, _: Self::Value) -> bool {
        false
    }
    /// Whether the scalar unit computes it. While rewriting, that is not known yet.
    fn is_scalar(&self, value: Self::Value) -> bool;
    /// The function's mode for `f32` denormals, as the mode register holds it.
    fn f32_denormals(&self) -> u8;
    /// The same for `f16` and `f64`.
    fn f64_denormals(&self) -> u8;
}

pub trait Rewriter: Graph {
    /// Bits that the type has no room for are dropped.
    fn number(&mut self, ty: ValueType, bits: u64) -> Self::Value;
    fn make(&mut self, op: IrOp, ty: ValueType, operands: &[Self::Value]) -> Self::Value;
}

/// What a pattern does to a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adjust {
    Negate,
    /// Puts it in vector registers.
    Vector,
    /// If it is in a register, that has an even number.
    Even,
    Lo,
    Hi,
}

/// An instruction to emit. Sources are copied to registers that it accepts, as needed.
pub struct Request<'a, S> {
    pub op: Op,
    /// Its operands, without those that it writes.
    pub sources: &'a [S],
    /// What its result register holds beforehand.
    pub old: Option<S>,
    pub vcc: Option<S>,
    pub modifiers: &'a [(Modifier, i32)],
}

pub trait Selector: Graph {
    /// Anything that can be an instruction's operand.
    type Source: Copy;

    fn value(&self, value: Self::Value) -> Self::Source;
    fn number(&self, bits: u64) -> Self::Source;
    fn register(&self, file: RegisterFile) -> Self::Source;
    fn adjust(&mut self, source: Self::Source, how: Adjust) -> Self::Source;
    fn pair(&mut self, halves: [Self::Source; 2]) -> Self::Source;
    /// Writes a special register that the next instruction reads.
    fn set_register(&mut self, register: Self::Source, value: Self::Source) -> Self::Source;
    /// Returns its results, and padding.
    fn emit(&mut self, request: Request<Self::Source>) -> [Self::Source; 2];
    /// Selects another operation in the middle of a pattern.
    fn select(&mut self, op: IrOp, ty: ValueType, operands: &[Self::Value]) -> Self::Source;
}
