//! Lets the scalar cache serve a kernel's global loads until the kernel may have written anything.
//!
//! That cache does not see vector stores. A fence counts as a write, since it may publish those of
//! another wave.

use gfxc_ir::Shape;
use gfxc_targets::Target;
use gfxc_targets::select::MemoryPath;

use super::{Memories, Tie};
use crate::graph::{Graph, Id};

pub fn allow(target: &Target, graph: &mut Graph, shape: &Shape) {
    let may_write = |&id: &Id| match graph.tie(id) {
        Tie::Free | Tie::Load(_) => false,
        Tie::Store(memories) => memories.meets(Memories::GLOBAL),
        Tie::Fence | Tie::Wall => true,
    };
    let mut bodies = graph.blocks.iter().enumerate();
    let first_write =
        bodies.find_map(|(at, body)| Some((at, body.nodes.iter().position(may_write)?)));
    let (mut last_block, mut end) = first_write.unwrap_or((graph.blocks.len(), 0));
    // In a loop, a write also comes before the nodes above it.
    let mut loops = shape.loops.iter();
    if let Some(outermost) =
        loops.find(|it| (it.header.index()..=it.latch.index()).contains(&last_block))
    {
        (last_block, end) = (outermost.header.index(), 0);
    }
    for block in 0..graph.blocks.len().min(last_block + 1) {
        let count = if block == last_block { end } else { graph.blocks[block].nodes.len() };
        for position in 0..count {
            let id = graph.blocks[block].nodes[position];
            if let Some((index, transfer)) = graph.plain_transfer(target, id)
                && transfer.path == MemoryPath::Global
                && !graph.accesses[index].essential
            {
                let scalar = target.transfer(
                    MemoryPath::Scalar,
                    transfer.bytes.into(),
                    transfer.alignment.into(),
                );
                graph.accesses[index].scalar_op =
                    scalar.filter(|it| it.bytes == transfer.bytes).map(|it| it.load);
            }
        }
    }
}
