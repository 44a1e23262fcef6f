//! A lifted function's code, to which cures are added as they are found.

use std::ops::Range;

use gfxc_mc::{Code, Inst};

use super::lift::Function;
use crate::flow::{InstId, Link, Routine};
use crate::strictness::Strictness;

/// Where an instruction of a draft comes from. Each holds the index of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Node(u32),
    AddedBefore(u32),
    /// It ends its block.
    AddedAfter(u32),
}

impl Origin {
    pub fn node(self) -> u32 {
        let (Origin::Node(node) | Origin::AddedBefore(node) | Origin::AddedAfter(node)) = self;
        node
    }
}

/// Each list but `code` has an entry for each block.
#[derive(Clone)]
pub(super) struct Draft {
    pub code: Code,
    pub links: Vec<Link>,
    /// One for each instruction.
    pub origins: Vec<Vec<Origin>>,
    /// The block's nodes, those of hints included.
    pub spans: Vec<Range<u32>>,
}

/// An instruction, and the position in a block before which it goes.
pub(super) struct Addition {
    pub block: usize,
    pub position: usize,
    pub inst: Inst,
}

impl Draft {
    pub fn routine<'a>(&'a self, function: &'a Function, strictness: Strictness) -> Routine<'a> {
        let Function { target, kind, .. } = function;
        Routine {
            target,
            code: &self.code,
            kind: *kind,
            links: &self.links,
            strictness,
            traces: true,
        }
    }

    /// A way to find the node of an instruction by its number.
    pub fn nodes_by_id(&self) -> impl Fn(InstId) -> Option<u32> + use<> {
        let origins = self.origins.concat();
        move |id| origins.get(id.0 as usize).map(|origin| origin.node())
    }

    /// The node at a position, or the block's last if the position is its end.
    pub fn node_at(&self, block: usize, position: usize) -> u32 {
        self.origins[block].get(position).map_or(self.spans[block].end - 1, |origin| origin.node())
    }

    /// Where something that is added before a position stands in the original. It goes before any
    /// hints, which must stay next to their instruction.
    pub fn anchor(&self, block: usize, position: usize) -> Origin {
        let mut earlier = self.origins[block][..position].iter().rev();
        let previous = earlier.find(|origin| matches!(origin, Origin::Node(_)));
        let span = &self.spans[block];
        match previous.map_or(span.start, |origin| origin.node() + 1) {
            next if next < span.end => Origin::AddedBefore(next),
            _ => Origin::AddedAfter(span.end - 1),
        }
    }

    /// Those that go to one place keep their order.
    pub fn add(&mut self, mut additions: Vec<Addition>) {
        additions.sort_by_key(|addition| (addition.block, addition.position));
        for additions in additions.chunk_by(|a, b| a.block == b.block) {
            let block = additions[0].block;
            let (old_insts, old_origins) = (&self.code.blocks[block].insts, &self.origins[block]);
            let (mut insts, mut origins, mut copied) = (Vec::new(), Vec::new(), 0);
            for &Addition { position, inst, .. } in additions {
                insts.extend(&old_insts[copied..position]);
                origins.extend(&old_origins[copied..position]);
                insts.push(inst);
                origins.push(self.anchor(block, position));
                copied = position;
            }
            insts.extend(&old_insts[copied..]);
            origins.extend(&old_origins[copied..]);
            (self.code.blocks[block].insts, self.origins[block]) = (insts, origins);
        }
    }
}
