//! The way that a wave takes through blocks when its lanes part company.
//!
//! The wave runs blocks in their order. Lanes that are bound for a block further on are parked
//! there, in a mask, and the wave goes to the nearest block at which any may be waiting. Such a
//! block is a join: it adds its parked lanes to `exec`, and is skipped if that leaves none. A
//! branch on which all lanes agree stays a plain branch unless it would jump over waiting lanes.
//! This needs no restructuring, and works for any reducible graph, because the order keeps each
//! loop, and each block with those that it dominates, together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gfxc_ir::{Block, LoopId, Shape};

use crate::graph::{Exit, Graph};
use crate::lists::Lists;

/// What the wave does at one block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stop {
    /// It is an empty block on an edge, and its branch goes straight to its target.
    pub bypassed: bool,
    pub is_join: bool,
    /// Some edge parks lanes for it.
    pub has_parked: bool,
    /// Some edge brings lanes to it in `exec`.
    pub has_arrivals: bool,
    /// Where the wave goes if this join has no lanes, unless it always has some.
    pub skip_to: Option<Block>,
    /// Where the wave goes afterwards; `None` after a plain branch or a return.
    pub next: Option<Block>,
}

impl Stop {
    /// It is a join to which every lane of its parent comes.
    pub fn reunites(self) -> bool {
        self.is_join && self.skip_to.is_none()
    }
}

pub struct Router<'a> {
    graph: &'a Graph,
    shape: &'a Shape,
    /// By loop: the blocks just outside it.
    exits: Lists<Block>,
    /// By block: whether it can be bypassed.
    is_spare: Vec<bool>,
    /// By loop: whether lanes can leave it in different iterations.
    pub divergent_loops: Vec<bool>,
    pub stops: Vec<Stop>,
    waiting: BinaryHeap<Reverse<Block>>,
    /// The edges that may still pass over the current block, as source and target.
    open_edges: Vec<(Block, Block)>,
}

impl<'a> Router<'a> {
    pub fn new(graph: &'a Graph, shape: &'a Shape) -> Router<'a> {
        let mut exits = Vec::new();
        for (block, body) in graph.blocks.iter().enumerate() {
            if let Exit::Branch(targets) = body.exit {
                for target in targets {
                    exits.extend(
                        loops_left(shape, Block::new(block), target).map(|left| (left.0, target)),
                    );
                }
            }
        }
        Router {
            graph,
            shape,
            exits: Lists::group(shape.loops.len(), &exits),
            is_spare: spare_blocks(graph, shape),
            divergent_loops: vec![false; shape.loops.len()],
            stops: Vec::new(),
            waiting: BinaryHeap::new(),
            open_edges: Vec::new(),
        }
    }

    /// Begins a pass, in which each block is entered and left in order.
    pub fn restart(&mut self) {
        self.stops = vec![Stop::default(); self.graph.blocks.len()];
        self.open_edges.clear();
    }

    pub fn enter(&mut self, block: Block) -> Stop {
        self.waiting_after(block);
        while self.open_edges.pop_if(|edge| edge.1 <= block).is_some() {}
        if self.stops[block.index()].is_join {
            // Unless an edge has passed it by, every lane that was in its parent has come here.
            let parent = self.shape.parent[block.index()];
            if self.open_edges.last().is_some_and(|edge| edge.0 >= parent) {
                self.stops[block.index()].skip_to = self.nearest();
            }
        }
        // Lanes that left in an earlier iteration are waiting from the top.
        if let Some(inner) = self.shape.innermost_loop[block.index()]
            && self.shape.loops[inner.index()].header == block
            && self.divergent_loops[inner.index()]
        {
            for index in 0..self.exits[inner.0].len() {
                self.expect_lanes(self.destination(self.exits[inner.0][index]));
            }
        }
        self.stops[block.index()]
    }

    /// Returns whether it found a loop to be divergent, so that another pass is needed.
    pub fn leave(&mut self, block: Block, lanes_disagree: bool) -> bool {
        let mut found_loop = false;
        match self.graph[block].exit {
            _ if self.stops[block.index()].bypassed => {}
            Exit::Return => {}
            Exit::Jump(target) => {
                if self.nearest().is_some_and(|nearest| nearest < target) {
                    self.expect_lanes(target);
                }
                self.send(block, &[target]);
            }
            Exit::Branch(targets) => {
                let passes_lanes =
                    self.nearest().is_some_and(|nearest| nearest <= targets[0].max(targets[1]))
                        || targets.iter().any(|&target| self.leaves_divergent_loop(block, target));
                if lanes_disagree || passes_lanes {
                    for target in targets {
                        self.stops[target.index()].bypassed = self.is_spare[target.index()];
                        self.expect_lanes(self.destination(target));
                        for left in loops_left(self.shape, block, target) {
                            found_loop |=
                                !std::mem::replace(&mut self.divergent_loops[left.index()], true);
                        }
                    }
                    self.send(block, &targets.map(|target| self.destination(target)));
                } else {
                    self.open_edges.extend(targets.map(|target| (block, target)));
                }
            }
        }
        found_loop
    }

    fn leaves_divergent_loop(&self, from: Block, to: Block) -> bool {
        loops_left(self.shape, from, to).any(|left| self.divergent_loops[left.index()])
    }

    fn send(&mut self, from: Block, targets: &[Block]) {
        let next = self.nearest().map_or(targets[0], |nearest| nearest.min(targets[0]));
        self.stops[from.index()].next = Some(next);
        for &target in targets {
            let stop = &mut self.stops[target.index()];
            stop.has_arrivals |= target == next;
            stop.has_parked |= target != next;
            self.open_edges.push((from, target));
        }
    }

    /// Where the lanes of a masked branch go when it names `target`.
    fn destination(&self, target: Block) -> Block {
        match self.graph[target].exit {
            Exit::Jump(beyond) if self.is_spare[target.index()] => beyond,
            _ => target,
        }
    }

    fn expect_lanes(&mut self, block: Block) {
        if !std::mem::replace(&mut self.stops[block.index()].is_join, true) {
            self.waiting.push(Reverse(block));
        }
    }

    fn waiting_after(&mut self, block: Block) {
        if self.nearest() == Some(block) {
            self.waiting.pop();
        }
    }

    fn nearest(&self) -> Option<Block> {
        self.waiting.peek().map(|nearest| nearest.0)
    }
}

/// The loops that a forward edge leaves, innermost first.
fn loops_left(shape: &Shape, from: Block, to: Block) -> impl Iterator<Item = LoopId> {
    std::iter::successors(shape.innermost_loop[from.index()], |inner| {
        shape.loops[inner.index()].parent
    })
    .take_while(move |inner| shape.loops[inner.index()].latch < to)
}

/// An empty block on the first edge into a merge is spare, since the allocator never needs to put
/// copies there: the merge takes its registers from that edge.
fn spare_blocks(graph: &Graph, shape: &Shape) -> Vec<bool> {
    let branch_before = |block: Block| match shape.predecessors[block] {
        [from] if graph[block].nodes.is_empty() && matches!(graph[from].exit, Exit::Branch(_)) => {
            Some(from)
        }
        _ => None,
    };
    let mut is_spare = vec![false; graph.blocks.len()];
    for merge in (0..graph.blocks.len()).map(Block::new) {
        let predecessors = &shape.predecessors[merge];
        if predecessors.len() > 1 && predecessors.iter().all(|&from| from < merge) {
            let first =
                predecessors.iter().min_by_key(|&&from| branch_before(from).unwrap_or(from));
            if let Some(&first) = first.filter(|&&first| branch_before(first).is_some()) {
                is_spare[first.index()] = true;
            }
        }
    }
    is_spare
}
