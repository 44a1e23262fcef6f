//! IR operations and intrinsics, and the rules that turn them into instructions.

mod intrinsics;
mod matching;
mod memory;
mod wide;

pub use self::generated::*;
pub use self::matching::*;
pub use self::memory::*;
pub use self::wide::*;

#[allow(unused, irrefutable_let_patterns, clippy::all)]
mod generated {
    use super::memory::*;
    use super::wide::*;
    use super::{Adjust, IrOpInfo, Lowering, Request, Rewriter, Selector};
    use crate::isa::{Modifier, Op, RegisterFile, Role};
    use crate::*;

    include!(concat!(env!("OUT_DIR"), "/select.rs"));
}

/// An operation's description. `T` in its types stands for the type at which it is used.
#[derive(Debug)]
pub struct IrOpInfo {
    operands: [ValueType; MAX_IR_OPERANDS],
    operand_count: u8,
    types: u8,
    first_lane_operands: u8,
    pub result: ValueType,
    pub commutes: bool,
    pub variation: Variation,
    pub effect: Effect,
}

impl IrOpInfo {
    /// Packs the lists, so that the table holds no pointer for the loader to relocate.
    const fn new(
        operands: &[ValueType],
        result: ValueType,
        types: &[ValueType],
        commutes: bool,
        variation: Variation,
        effect: Effect,
        first_lane_operands: &[u8],
    ) -> IrOpInfo {
        let mut info = IrOpInfo {
            operands: [ValueType::Void; MAX_IR_OPERANDS],
            operand_count: operands.len() as u8,
            types: 0,
            first_lane_operands: 0,
            result,
            commutes,
            variation,
            effect,
        };
        info.operands.split_at_mut(operands.len()).0.copy_from_slice(operands);
        let mut index = 0;
        while index < types.len() || index < first_lane_operands.len() {
            if index < types.len() {
                info.types |= 1 << types[index] as u8;
            }
            if index < first_lane_operands.len() {
                info.first_lane_operands |= 1 << first_lane_operands[index];
            }
            index += 1;
        }
        info
    }

    pub fn operands(&self) -> &[ValueType] {
        &self.operands[..self.operand_count.into()]
    }

    /// An operation that does not mention `T` is used at `Void`.
    pub fn takes(&self, ty: ValueType) -> bool {
        self.types >> ty as u8 & 1 != 0
    }

    /// Whether an operand's value is that of the first active lane.
    pub fn reads_first_lane(&self, operand: usize) -> bool {
        self.first_lane_operands >> operand & 1 != 0
    }
}

impl IrOp {
    #[inline]
    pub fn info(self) -> &'static IrOpInfo {
        &generated::IR_OPERATIONS[self as usize]
    }
}

impl ValueType {
    /// This type, with `T` standing for `instance`.
    #[inline]
    pub fn at(self, instance: ValueType) -> ValueType {
        if self == ValueType::T { instance } else { self }
    }
}

/// How a call of an intrinsic is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lowering {
    /// As an operation, on each lane of a vector.
    ByLane(IrOp),
    /// As two operations, on each lane, that give the fields of the result.
    Both(IrOp, IrOp),
    /// As an operation, on each 32 bits of a value of any type.
    ByDword(IrOp),
    /// As an operation on whole values, of which those with a bit in the mask must be constants.
    Whole(IrOp, u32),
    /// By code that knows the intrinsic.
    ByName,
    Ignored,
}
