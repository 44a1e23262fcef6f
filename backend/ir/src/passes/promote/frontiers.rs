//! Iterated dominance frontiers, in time that follows the size of the answer.
//!
//! The frontier of a block is the targets of the edges that leave its dominator subtree, which are those
//! whose targets are no deeper than it is. Listed by the preorder of their sources, a subtree's edges are
//! a range. Each edge's key is the least depth of a subtree which it leaves, and in which it is the first
//! edge to its target. A segment tree then finds the keys in a range that are low enough.

use crate::cfg::Tree;
use crate::*;
use std::ops::Range;

const TAKEN: u32 = u32::MAX;

pub struct Frontiers {
    /// By block: its depth in the dominator tree.
    depth: Vec<u32>,
    /// By block: the edges from its subtree.
    edges: Vec<Range<usize>>,
    /// By edge.
    targets: Vec<Block>,
    /// Node `n` holds the lesser of nodes `2n` and `2n + 1`. The second half is the keys of the edges.
    least_key: Vec<u32>,
    /// The nodes that the present query has changed, so as to meet each edge once, and what they held.
    undo: Vec<(usize, u32)>,
    /// By block: whether the present query has found it.
    is_found: Vec<bool>,
}

impl Frontiers {
    pub fn new(function: &Function, dominators: &Tree, preorder: &[Block]) -> Frontiers {
        let count = function.blocks.len();
        let mut depth = vec![0; count];
        for &block in &preorder[1..] {
            depth[block.index()] = depth[dominators.parent[block.index()].index()] + 1;
        }
        let (mut edges, mut targets, mut keys) = (vec![0..0; count], Vec::new(), Vec::new());
        let mut last_source: Vec<Option<Block>> = vec![None; count];
        let mut path: Vec<Block> = Vec::new();
        for &block in preorder {
            path.truncate(depth[block.index()] as usize);
            path.push(block);
            let first = targets.len();
            for target in function.successors(block) {
                let shared_ancestors =
                    last_source[target.index()].replace(block).map_or(0, |earlier| {
                        path.partition_point(|&above| dominators.contains(above, earlier))
                    });
                keys.push(depth[target.index()].max(shared_ancestors as u32));
                targets.push(target);
            }
            edges[block.index()] = first..targets.len();
        }
        for &block in preorder[1..].iter().rev() {
            let end = edges[block.index()].end;
            let above = &mut edges[dominators.parent[block.index()].index()];
            above.end = above.end.max(end);
        }
        let leaves = keys.len().next_power_of_two();
        let mut least_key = vec![TAKEN; 2 * leaves];
        least_key[leaves..][..keys.len()].copy_from_slice(&keys);
        for node in (1..leaves).rev() {
            least_key[node] = least_key[2 * node].min(least_key[2 * node + 1]);
        }
        Frontiers {
            depth,
            edges,
            targets,
            least_key,
            undo: Vec::new(),
            is_found: vec![false; count],
        }
    }

    /// The iterated frontier of `blocks`: all of it, or the part under `scope`, which must dominate them.
    pub fn iterated(&mut self, blocks: &[Block], scope: Option<Block>) -> Vec<Block> {
        let least_depth = scope.map_or(0, |scope| self.depth[scope.index()] + 1);
        let mut pending: Vec<Block> =
            blocks.iter().copied().filter(|&block| Some(block) != scope).collect();
        let (mut found, mut targets) = (Vec::new(), Vec::new());
        while let Some(block) = pending.pop() {
            self.take_edges(block, 1, 0..self.least_key.len() / 2, &mut targets);
            for target in
                targets.drain(..).filter(|target| self.depth[target.index()] >= least_depth)
            {
                if !std::mem::replace(&mut self.is_found[target.index()], true) {
                    found.push(target);
                    pending.push(target);
                }
            }
        }
        for (node, key) in self.undo.drain(..).rev() {
            self.least_key[node] = key;
        }
        for block in &found {
            self.is_found[block.index()] = false;
        }
        found
    }

    /// Takes the edges to the frontier of `block` from under `node`, which covers the edges in `span`.
    fn take_edges(
        &mut self,
        block: Block,
        node: usize,
        span: Range<usize>,
        targets: &mut Vec<Block>,
    ) {
        let (wanted, key) = (&self.edges[block.index()], self.least_key[node]);
        if key > self.depth[block.index()] || span.end <= wanted.start || wanted.end <= span.start {
            return;
        }
        self.least_key[node] = if span.len() == 1 {
            targets.push(self.targets[span.start]);
            TAKEN
        } else {
            let middle = span.start.midpoint(span.end);
            self.take_edges(block, 2 * node, span.start..middle, targets);
            self.take_edges(block, 2 * node + 1, middle..span.end, targets);
            self.least_key[2 * node].min(self.least_key[2 * node + 1])
        };
        self.undo.push((node, key));
    }
}
