//! The control flow of a function after `prepare`.
//!
//! Blocks are numbered in preorder of a tree: the dominator tree, except that a block whose immediate
//! dominator is in a loop that the block is not in hangs under the preheader of the outermost such loop.
//! A loop is the range `header..=latch`, its preheader is the block before, and the edge from latch to
//! header is the only kind that goes backward. No edge is critical, and the one return is in the last block.

use super::Block;

index! {
    /// An index into [`Shape::loops`].
    LoopId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub header: Block,
    pub latch: Block,
    pub parent: Option<LoopId>,
}

#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// By block: its parent in the tree. The entry is its own parent.
    pub parent: Vec<Block>,
    /// By block.
    pub innermost_loop: Vec<Option<LoopId>>,
    /// In the order of their headers.
    pub loops: Vec<Loop>,
    /// `predecessors[block]`, in rising order: for a header, the preheader and then the latch.
    pub predecessors: BlockLists,
}

/// A list of blocks for each block, in one allocation.
#[derive(Clone, Debug, Default)]
pub struct BlockLists {
    starts: Vec<u32>,
    members: Vec<Block>,
}

impl BlockLists {
    /// Groups `(owner, member)` pairs by owner, keeping their order.
    pub fn new(blocks: usize, pairs: impl Iterator<Item = (Block, Block)> + Clone) -> BlockLists {
        // Counts sit two places up, so that filling the lists leaves each start in its own place.
        let mut starts = vec![0; blocks + 2];
        for (owner, _) in pairs.clone() {
            starts[owner.index() + 2] += 1;
        }
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut members = vec![Block::ENTRY; starts[blocks + 1] as usize];
        for (owner, member) in pairs {
            let next = &mut starts[owner.index() + 1];
            members[*next as usize] = member;
            *next += 1;
        }
        BlockLists { starts, members }
    }
}

impl std::ops::Index<Block> for BlockLists {
    type Output = [Block];

    #[inline]
    fn index(&self, block: Block) -> &[Block] {
        &self.members[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}
