//! Orders matrix products by their step along the chain of sums that each is in.
//!
//! A front end gives one tile's whole chain and then the next, which holds every fragment of the
//! factors until the last tile. Step by step, only one step's fragments are held, and no product
//! waits for the one just before it.

use gfxc_targets::isa::Tag;

use crate::graph::{Graph, Id, Kind};
use crate::optimize::Tie;

pub fn order_by_step(graph: &mut Graph) {
    if !graph.instructions.iter().any(|inst| inst.op.is(Tag::Matrix)) {
        return;
    }
    // By node, for the products that are held back and the parts of their results. Otherwise zero.
    let mut steps = vec![0u32; graph.nodes.len()];
    let mut held: Vec<Id> = Vec::new();
    let release = |held: &mut Vec<Id>, steps: &mut [u32], order: &mut Vec<Id>| {
        held.sort_by_key(|id| steps[id.index()]);
        held.iter().for_each(|id| steps[id.index()] = 0);
        order.append(held);
    };
    for index in 0..graph.blocks.len() {
        let nodes = std::mem::take(&mut graph.blocks[index].nodes);
        let mut order = Vec::with_capacity(nodes.len());
        for id in nodes {
            let before = graph.operands(id).iter().map(|it| steps[it.index()]).max().unwrap_or(0);
            steps[id.index()] = match graph[id].kind {
                Kind::Instruction(it) if graph.instructions[it as usize].op.is(Tag::Matrix) => {
                    before + 1
                }
                Kind::Extract(_) | Kind::Tuple => before,
                _ => 0,
            };
            if steps[id.index()] > 0 {
                held.push(id);
                continue;
            }
            if before > 0 || !matches!(graph.tie(id), Tie::Free | Tie::Load(_)) {
                release(&mut held, &mut steps, &mut order);
            }
            order.push(id);
        }
        release(&mut held, &mut steps, &mut order);
        graph.blocks[index].nodes = order;
    }
}
