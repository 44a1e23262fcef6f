//! Nodes whose effects the graph cannot see into. No other node is ever moved across one.

use gfxc_mc::Reg;
use gfxc_targets::isa::RegisterFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opaque {
    /// Starts a waterfall region, which ends in the same block. Its operands are the key's dwords.
    WaterfallBegin,
    /// Its operands are the region's start, then the values that are read from the first lane.
    /// Unless it `always_loops`, there is a loop only if one of those is divergent.
    WaterfallFinish { always_loops: bool },
    /// The lane's offset of the top of the stack.
    ReadStack,
    /// Moves the top of the stack to its operand.
    WriteStack,
    /// An index into [`Graph::calls`](super::Graph::calls).
    Call(u32),
    /// An index into [`Graph::assembly`](super::Graph::assembly).
    Assembly(u32),
}

/// Its node's operands are the callee's address, then one dword for each of `arguments`. The
/// results come back in the first VGPRs.
#[derive(Clone, Debug)]
pub struct Call {
    pub arguments: Vec<Reg>,
}

/// Its node's operands are the dwords of the inputs, and its result is those of the outputs.
#[derive(Clone, Debug)]
pub struct Assembly {
    /// With `$0` and the like for the operands.
    pub text: Box<str>,
    /// Outputs first.
    pub operands: Vec<AssemblyOperand>,
    pub clobbers: Vec<Reg>,
    /// It stays even if its results are unused.
    pub has_effects: bool,
    pub origin: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum AssemblyOperand {
    Output {
        placement: Placement,
        dwords: u8,
        is_early: bool,
    },
    Input {
        placement: Placement,
        dwords: u8,
    },
    /// An input in the registers of this output.
    Tied(u8),
    Constant(i64),
}

#[derive(Clone, Copy, Debug)]
pub enum Placement {
    File(RegisterFile),
    Register(Reg),
}

impl Placement {
    pub fn is_vector(self) -> bool {
        match self {
            Placement::File(file) => Reg::new(file, 0, 1).is_vector(),
            Placement::Register(reg) => reg.is_vector(),
        }
    }
}

impl Assembly {
    pub fn has_vector_output(&self) -> bool {
        let mut operands = self.operands.iter();
        operands.any(
            |it| matches!(it, AssemblyOperand::Output { placement, .. } if placement.is_vector()),
        )
    }
}
