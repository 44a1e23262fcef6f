//! Places the phis of slots at the iterated dominance frontiers of their stores, and keeps those in use.

use super::frontiers::Frontiers;
use super::slots::Slots;
use crate::cfg::{self, Tree};
use crate::*;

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
    /// No phi is needed outside its subtree.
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
        for block in frontiers.iterated(&accesses[slot].stores, accesses[slot].scope) {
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
