//! Finds the loops of a function in which each header has one preheader and one latch.

use crate::cfg::{Search, Tree};
use crate::*;

pub struct Loops {
    /// Inner loops come before outer ones.
    pub loops: Vec<Loop>,
    /// By block.
    pub innermost: Vec<Option<LoopId>>,
}

pub fn too_deep(offset: u32) -> Error {
    Error::new(
        offset,
        format!("loops are nested deeper than the limit of {} levels", limits::LOOP_DEPTH),
    )
}

/// `None` if some cycle has two entries.
pub fn find(
    function: &Function,
    search: &Search,
    predecessors: &BlockLists,
    dominators: &Tree,
) -> Result<Option<Loops>> {
    let mut found = Loops { loops: Vec::new(), innermost: vec![None; function.blocks.len()] };
    // By loop: the levels of loops in it, itself included.
    let mut heights: Vec<u32> = Vec::new();
    for &header in search.order.iter().rev() {
        let Some(&latch) =
            predecessors[header].iter().find(|&&from| search.is_backward(from, header))
        else {
            continue;
        };
        if !dominators.contains(header, latch) {
            return Ok(None);
        }
        let id = LoopId::new(found.loops.len());
        found.loops.push(Loop { header, latch, parent: None });
        found.innermost[header.index()] = Some(id);
        let mut height = 1;
        // Walk back from the latch, stepping over the loops found before.
        let mut pending = vec![latch];
        while let Some(block) = pending.pop() {
            match found.enclosing(block).last() {
                None => {
                    found.innermost[block.index()] = Some(id);
                    pending.extend(&predecessors[block]);
                }
                Some(inner) if inner != id => {
                    found.loops[inner.index()].parent = Some(id);
                    height = height.max(heights[inner.index()] + 1);
                    pending.push(dominators.parent[found.loops[inner.index()].header.index()]);
                }
                Some(_) => {}
            }
        }
        if height > limits::LOOP_DEPTH {
            return Err(too_deep(function[function.terminator(latch)].offset));
        }
        heights.push(height);
    }
    Ok(Some(found))
}

impl Loops {
    /// The loops that hold `block`, from the innermost outward.
    pub fn enclosing(&self, block: Block) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block.index()], |id| self.loops[id.index()].parent)
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block.index()].is_some_and(|id| self.loops[id.index()].header == block)
    }

    /// The outermost loop that holds `dominator` but not `block`, which it immediately dominates.
    pub fn outermost_left(&self, dominator: Block, block: Block) -> Option<Loop> {
        let shared = self.enclosing(block).nth(self.is_header(block).into());
        self.enclosing(dominator)
            .take_while(|&id| Some(id) != shared)
            .last()
            .map(|id| self.loops[id.index()])
    }
}
