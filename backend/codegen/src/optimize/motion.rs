//! Moves pure nodes between blocks: out of the loops in which they do not change, and down to the
//! blocks that use them, so that they hold no register on the way.

use gfxc_ir::{Block, Shape};
use gfxc_targets::select::{Effect, IrOp};

use crate::graph::{Exit, Graph, Id, Kind, Size};

/// The scalar and the vector registers that hoisted values may hold throughout one loop.
const HOISTED_DWORDS: [i32; 2] = [12, 24];
/// How many steps up the tree of blocks a node's new place is looked for.
const CLIMB: usize = 16;

pub fn run(graph: &mut Graph, shape: &Shape) {
    if !shape.loops.is_empty() {
        hoist(graph, shape);
    }
    sink(graph, shape);
}

impl Graph {
    fn is_movable(&self, id: Id) -> bool {
        match self[id].kind {
            Kind::Operation(op, _) => op.info().effect == Effect::Pure,
            Kind::Extract(_) | Kind::Tuple | Kind::Symbol { .. } => true,
            _ => false,
        }
    }

    /// The registers that a node adds to those of its operands.
    fn own_dwords(&self, id: Id) -> i32 {
        match (self[id].kind, self[id].size) {
            (Kind::Extract(_) | Kind::Tuple | Kind::Operation(IrOp::Fneg | IrOp::Fabs, _), _) => 0,
            (_, Size::Mask) => 2,
            (_, Size::Dwords(count)) => count.into(),
        }
    }

    /// The index into [`HOISTED_DWORDS`] of the registers that a value will probably be in.
    fn likely_bank(&self, id: Id) -> usize {
        usize::from(self[id].varies && self[id].size != Size::Mask)
    }
}

fn hoist(graph: &mut Graph, shape: &Shape) {
    let mut held = vec![[0; 2]; shape.loops.len()];
    let mut was_hoisted = vec![false; graph.nodes.len()];
    for block in (0..graph.blocks.len()).map(Block::new) {
        let Some(innermost) = shape.innermost_loop[block.index()] else { continue };
        if graph.has_opaque(block) {
            continue;
        }
        let mut nodes = std::mem::take(&mut graph.blocks[block.index()].nodes);
        nodes.retain(|&id| {
            let operands = graph.operands(id);
            let latest = operands.iter().map(|&operand| graph[operand].block).max();
            let loops =
                std::iter::successors(Some(innermost), |inner| shape.loops[inner.index()].parent);
            let is_outside = |it: &gfxc_ir::LoopId| latest < Some(shape.loops[it.index()].header);
            let Some(left) = loops.take(CLIMB).take_while(is_outside).last() else { return true };
            // An access will take the constant of an address as its offset.
            let is_offset = graph[id].size == Size::QWORD && graph.split_offset(id).0 != id;
            if !graph.is_movable(id) || is_offset {
                return true;
            }
            let mut after = held[innermost.index()];
            after[graph.likely_bank(id)] += graph.own_dwords(id);
            for &operand in operands {
                if was_hoisted[operand.index()] && graph.is_used_once(operand) {
                    after[graph.likely_bank(operand)] -= graph.own_dwords(operand);
                }
            }
            if after.iter().zip(HOISTED_DWORDS).any(|(&dwords, most)| dwords > most) {
                return true;
            }
            let preheader = shape.loops[left.index()].header.index() - 1;
            (held[innermost.index()], was_hoisted[id.index()]) = (after, true);
            graph.nodes[id.index()].block = Block::new(preheader);
            graph.blocks[preheader].nodes.push(id);
            false
        });
        graph.blocks[block.index()].nodes = nodes;
    }
}

/// The first and the last block that use a value.
#[derive(Clone, Copy)]
struct Users {
    first: Block,
    last: Block,
}

fn sink(graph: &mut Graph, shape: &Shape) {
    let count = graph.blocks.len();
    let mut last_below: Vec<Block> = (0..count).map(Block::new).collect();
    for block in (1..count).rev() {
        let parent = shape.parent[block].index();
        last_below[parent] = last_below[parent].max(last_below[block]);
    }
    let is_derived = derived_from_inputs(graph);
    let mut users = vec![Users { first: Block(u32::MAX), last: Block::ENTRY }; graph.nodes.len()];
    let mut sunk: Vec<(Block, Id)> = Vec::new();

    for block in (0..count).rev().map(Block::new) {
        let note = |users: &mut [Users], id: Id, user: Block| {
            let Users { first, last } = &mut users[id.index()];
            (*first, *last) = (user.min(*first), user.max(*last));
        };
        match graph[block].exit {
            Exit::Jump(target) => {
                graph.passed(block, target).for_each(|(_, id)| note(&mut users, id, block))
            }
            _ => graph[block].arguments.iter().for_each(|&id| note(&mut users, id, block)),
        }
        let may_move = last_below[block.index()] > block && !graph.has_opaque(block);
        for position in (0..graph[block].nodes.len()).rev() {
            let id = graph[block].nodes[position];
            let Users { first, last } = users[id.index()];
            let is_below =
                may_move && block < first && first <= last && last <= last_below[block.index()];
            if is_below && graph.is_movable(id) && frees_registers(graph, &is_derived, id) {
                // Code on an empty edge would cost the edge a mask and a branch.
                let suits = |home: &Block| {
                    last <= last_below[home.index()]
                        && shape.innermost_loop[home.index()] == shape.innermost_loop[block.index()]
                        && !(graph[*home].nodes.is_empty() && shape.predecessors[*home].len() == 1)
                };
                let ancestors =
                    std::iter::successors(Some(first), |it| Some(shape.parent[it.index()]));
                if let Some(home) = ancestors.take(CLIMB).take_while(|&it| it > block).find(suits) {
                    graph.nodes[id.index()].block = home;
                    sunk.push((home, id));
                }
            }
            graph
                .operands(id)
                .iter()
                .for_each(|&operand| note(&mut users, operand, graph[id].block));
        }
    }

    if !sunk.is_empty() {
        for (index, body) in graph.blocks.iter_mut().enumerate() {
            body.nodes.retain(|id| graph.nodes[id.index()].block.index() == index);
        }
        sunk.reverse();
        sunk.sort_by_key(|&(home, _)| home);
        for arrivals in sunk.chunk_by(|a, b| a.0 == b.0) {
            let nodes = &mut graph.blocks[arrivals[0].0.index()].nodes;
            nodes.splice(..0, arrivals.iter().map(|&(_, id)| id));
        }
    }
}

/// By node: whether it is computed from the function's inputs alone. Many such values come from few.
fn derived_from_inputs(graph: &Graph) -> Vec<bool> {
    let mut is_derived = Vec::with_capacity(graph.nodes.len());
    for (id, node) in (0..).map(Id).zip(&graph.nodes) {
        is_derived.push(match node.kind {
            Kind::Constant(_) | Kind::Input(_) => true,
            Kind::Operation(..) | Kind::Extract(_) | Kind::Tuple => graph
                .operands(id)
                .iter()
                .all(|operand| is_derived.get(operand.index()) == Some(&true)),
            _ => false,
        });
    }
    is_derived
}

/// Whether keeping a node's operands is likely to take no more registers than keeping its result.
fn frees_registers(graph: &Graph, is_derived: &[bool], id: Id) -> bool {
    let node = &graph[id];
    let kept = graph.operands(id).iter().filter(|&&operand| graph.constant(operand).is_none());
    match node.kind {
        Kind::Tuple => true,
        Kind::Extract(_) => is_derived[id.index()],
        _ if node.varies && is_derived[id.index()] => true,
        _ => kept.map(|&operand| graph[operand].size.bits()).sum::<u32>() <= node.size.bits(),
    }
}
