//! The instruction set, generated from `targets/isa`.
//!
//! Most code needs only [`Op`], its [`OpInfo`] and [`Target::has`](crate::Target::has). The rest is
//! the tables that `gfxc-mc` encodes, decodes, parses and prints from.

mod encoding;
mod operands;
mod operation;
mod shapes;
mod syntax;

#[allow(unused_parens)]
mod generated {
    use super::encoding::Probe;
    use super::operands::InlineIntegers;
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/isa.rs"));
}

pub use encoding::{Flag, InstructionSet, Layout, ModifierSlot, Opcode, OpcodeBits, OperandSlot};
pub use generated::*;
pub use operands::{InlineFloat, Registers, inline_code, inline_value};
pub(crate) use operation::set_of;
pub use operation::{
    DataLayout, Files, Forms, Kinds, Modifiers, OpInfo, OperandInfo, Restrictions, Tags,
};
pub use shapes::{ImageAccess, ImageDimension, MatrixFormat, MatrixProduct};
pub use syntax::{Keyword, Piece, Spelling, Style, Syntax};

/// A start and a length in the generated text.
#[derive(Clone, Copy, Debug)]
struct Text(u32, u16);

impl Text {
    #[inline]
    fn as_str(self) -> &'static str {
        &generated::TEXT[self.0 as usize..][..self.1 as usize]
    }

    #[inline]
    fn as_bytes(self) -> &'static [u8] {
        &generated::TEXT.as_bytes()[self.0 as usize..][..self.1 as usize]
    }
}

/// A start and a length in a generated table.
#[derive(Clone, Copy, Debug)]
struct Run(u32, u32);

impl Run {
    #[inline]
    fn of<T>(self, table: &'static [T]) -> &'static [T] {
        &table[self.0 as usize..][..self.1 as usize]
    }

    /// The run as little-endian indices into another table.
    #[inline]
    fn indices(self) -> &'static [[u8; 2]] {
        self.of(generated::INDEX.as_chunks().0)
    }
}
