//! Places the phis of slots at the iterated dominance frontiers of their stores, and keeps those in use.
//!
//! Frontiers are found by Sreedhar and Gao's walk of the dominator tree, deepest block first. The walk skips
//! subtrees that no edge leaves, and stays below a block that sets the slot before all its other accesses.

use super::slots::Slots;
use crate::cfg::{self, Tree};
use crate::*;
use std::collections::BinaryHeap;

pub struct Phis {
    /// By block: slots and their phis, which are in no block yet.
    pub by_block: Vec<Vec<(usize, InstId)>>,
    predecessors: BlockLists,
}

/// Where a slot is accessed.
#[derive(Clone, Default)]
struct Accesses {
    stores: Vec<Block>,
    /// The block of the first access in preorder, if that is a store which dominates all other accesses.
    scope: Option<Block>,
    seen: bool,
    /// Whether some load has no store before it in its block.
    crosses_blocks: bool,
}

pub fn place(
    function: &mut Function,
    dominators: &Tree,
    preorder: &[Block],
    slots: &Slots,
) -> Result<Phis> {
    let mut accesses = vec![Accesses::default(); slots.types().len()];
    for &block in preorder {
        for &id in &function[block] {
            let is_store = matches!(function[id].op, Op::Store(_));
            for slot in &mut accesses[slots.covered_by(id).unwrap_or_default()] {
                slot.scope = match std::mem::replace(&mut slot.seen, true) {
                    false => is_store.then_some(block),
                    true => slot.scope.filter(|&scope| dominators.contains(scope, block)),
                };
                match slot.stores.last() {
                    Some(&last) if last == block => {}
                    _ if is_store => slot.stores.push(block),
                    _ => slot.crosses_blocks = true,
                }
            }
        }
    }
    let mut phis = Phis {
        by_block: vec![Vec::new(); function.blocks.len()],
        predecessors: cfg::predecessors(function),
    };
    let mut frontiers = Frontiers::new(function, dominators, preorder);
    let (mut operands, mut entries) = (Vec::new(), 0);
    for (slot, ty) in slots.types().enumerate().filter(|&(slot, _)| accesses[slot].crosses_blocks) {
        for block in frontiers.iterated(function, slot, &accesses[slot]) {
            entries += phis.predecessors[block].len();
            if entries > limits::PHI_ENTRIES {
                let limit = limits::PHI_ENTRIES;
                let message =
                    format!("this function's variables pass the limit of {limit} phi entries");
                return Err(Error::new(function.offset, message));
            }
            operands.clear();
            operands
                .extend(phis.predecessors[block].iter().flat_map(|&from| [Value::from(from); 2]));
            let phi = Inst::new(Op::Phi, ty, function[function[block][0]].offset);
            phis.by_block[block.index()].push((slot, function.add(phi, &operands)));
        }
    }
    Ok(phis)
}

impl Phis {
    /// Gives the phis after `block` the values that the slots have at its end.
    pub fn connect(&self, function: &mut Function, block: Block, current: &[Value]) {
        let terminator = function.terminator(block);
        for index in 0..function.operands(terminator).len() {
            let Some(target) = function.operands(terminator)[index].as_block() else { continue };
            let position = self.predecessors[target].partition_point(|&from| from < block);
            for &(slot, phi) in &self.by_block[target.index()] {
                function.operands_mut(phi)[2 * position] = current[slot];
            }
        }
    }

    /// Puts into their blocks the phis that an instruction needs. They were made in a row from `first`.
    pub fn insert_live(self, function: &mut Function, first: usize) {
        let mut is_live = vec![false; self.by_block.iter().map(Vec::len).sum()];
        let mut pending: Vec<InstId> = function.placed().collect();
        while let Some(user) = pending.pop() {
            for id in function.operands(user).iter().filter_map(|operand| operand.as_inst()) {
                if let Some(live @ false) = is_live.get_mut(id.index().wrapping_sub(first)) {
                    *live = true;
                    pending.push(id);
                }
            }
        }
        for (insts, phis) in function.blocks.iter_mut().zip(self.by_block) {
            insts.splice(
                ..0,
                phis.into_iter().map(|(_, phi)| phi).filter(|phi| is_live[phi.index() - first]),
            );
        }
    }
}

/// All vectors are by block.
struct Frontiers {
    children: BlockLists,
    /// The depth in the dominator tree.
    level: Vec<u32>,
    /// The least level that an edge out of the block's subtree goes to.
    escape: Vec<u32>,
    /// The last slot for which the block was walked, and for which it got a phi.
    walked: Vec<Option<usize>>,
    joined: Vec<Option<usize>>,
}

impl Frontiers {
    fn new(function: &Function, dominators: &Tree, preorder: &[Block]) -> Frontiers {
        let count = function.blocks.len();
        let edges = preorder[1..].iter().map(|&block| (dominators.parent[block.index()], block));
        let mut level = vec![0; count];
        for (parent, block) in edges.clone() {
            level[block.index()] = level[parent.index()] + 1;
        }
        let own_escape = |block| {
            function.successors(block).map(|to| level[to.index()]).min().unwrap_or(u32::MAX)
        };
        let mut escape: Vec<u32> = function.block_ids().map(own_escape).collect();
        for (parent, block) in edges.clone().rev() {
            escape[parent.index()] = escape[parent.index()].min(escape[block.index()]);
        }
        let children = BlockLists::new(count, edges);
        Frontiers { children, level, escape, walked: vec![None; count], joined: vec![None; count] }
    }

    fn iterated(&mut self, function: &Function, slot: usize, accesses: &Accesses) -> Vec<Block> {
        let least_level = accesses.scope.map_or(0, |scope| self.level[scope.index()] + 1);
        let mut roots: BinaryHeap<_> =
            accesses.stores.iter().map(|&block| (self.level[block.index()], block)).collect();
        let (mut joins, mut pending) = (Vec::new(), Vec::new());
        while let Some((root_level, root)) = roots.pop().filter(|&(level, _)| level >= least_level)
        {
            pending.push(root);
            while let Some(block) = pending.pop() {
                if self.escape[block.index()] > root_level
                    || self.walked[block.index()].replace(slot) == Some(slot)
                {
                    continue;
                }
                for target in function.successors(block) {
                    let level = self.level[target.index()];
                    let in_frontier = (least_level..=root_level).contains(&level);
                    if in_frontier && self.joined[target.index()].replace(slot) != Some(slot) {
                        joins.push(target);
                        roots.push((level, target));
                    }
                }
                pending.extend(&self.children[block]);
            }
        }
        joins
    }
}
