//! What each operand of a memory access is.

use gfxc_targets::isa::Role;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// The address, then the data.
    #[default]
    Plain,
    /// As an intrinsic gives them, with a slot for each. Only marks wait for an `asynchronous` one.
    Slots { slots: Box<[Slot]>, asynchronous: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The instruction's operand of this name.
    Operand(Role),
    /// An address, to be split among the instruction's operands.
    Pointer,
    // A place in a buffer.
    Index,
    LaneOffset,
    WaveOffset,
    M0,
}
