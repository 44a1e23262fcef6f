//! Intrinsics that are one instruction whose operands can have any number of registers.

use crate::Target;
use crate::isa::{Modifier, Op, Role};

#[derive(Clone, Copy, Debug)]
pub struct Wide {
    /// A call becomes the first that the processor has and that its arguments fill.
    pub operations: &'static [Op],
    pub parameters: &'static [WideParameter],
    /// Modifiers that are always set.
    pub flags: &'static [Modifier],
}

#[derive(Clone, Copy, Debug)]
pub enum WideParameter {
    Passed { role: Role, takes_zero: bool },
    Constant(Constant),
}

/// An integer argument of `bits`, below `limit`, that sets modifiers.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    pub bits: u8,
    pub limit: u16,
    /// A call has either all the optional parameters or none.
    pub optional: bool,
    pub fields: [Option<ModifierBits>; 3],
}

/// Bits `from` and up of a constant become `width` bits of a modifier, from bit `to`.
#[derive(Clone, Copy, Debug)]
pub struct ModifierBits {
    pub modifier: Modifier,
    pub width: u8,
    pub to: u8,
    pub from: u8,
}

impl ModifierBits {
    pub fn value(self, constant: u16) -> i32 {
        (i32::from(constant) >> self.from & ((1 << self.width) - 1)) << self.to
    }
}

impl Wide {
    /// The types of a call on this target, in the notation of an intrinsic's `example`.
    pub fn example(self, target: &Target) -> Option<String> {
        let info = self.operations.iter().rfind(|&&op| target.has(op))?.info();
        let type_of = |role| {
            let operand = &info.operands()[info.position(role)?];
            Some(match operand.dwords(target.lane_mask_dwords() as u8) {
                1 => "i32".to_owned(),
                dwords => format!("<{dwords} x i32>"),
            })
        };
        let arguments = self.parameters.iter().map(|parameter| match *parameter {
            WideParameter::Passed { role, .. } => type_of(role),
            WideParameter::Constant(constant) => Some(format!("i{} 0", constant.bits)),
        });
        let arguments = arguments.collect::<Option<Vec<_>>>()?;
        let swaps = info.operands().iter().filter(|operand| operand.written).count() == 2;
        let result = if swaps { "{ i32, i32 }".to_owned() } else { type_of(Role::Dst)? };
        Some(format!("{result} ({})", arguments.join(", ")))
    }
}
