//! Nodes whose effects the graph cannot see into. No other node is ever moved across one.

use gfxc_mc::Reg;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opaque {
    /// Starts a waterfall region, which ends in the same block. Its operands are the key's dwords.
    WaterfallBegin,
    /// Its operands are the region's start, then the values that are read from the first lane.
    /// Unless it `always_loops`, there is a loop only if one of those is divergent.
    WaterfallFinish { always_loops: bool },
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
