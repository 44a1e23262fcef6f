//! Orders a block so that it needs few registers.
//!
//! Nodes keep their order, except that one which would take more registers than it frees is put off
//! until something needs it. A load whose result outlives the next fence was started early on
//! purpose, and usually stays.

use std::ops::Range;

use gfxc_ir::Block;

use super::cells::Cells;
use crate::graph::{Graph, Id};
use crate::optimize::{Memories, Tie};

/// The longest chain of nodes that is put off. Longer ones would be computed one after another,
/// and hold their shared operands for all that time.
const DEEPEST: u8 = 6;
/// How many scalar registers are worth one vector register.
const VECTOR_WORTH: u32 = 4;

/// What becomes of a load whose result outlives the next fence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefetches {
    Stay,
    Wait,
}

/// A node that is not placed yet.
#[derive(Clone, Copy, Default)]
struct Delay {
    /// The longest chain of unplaced nodes that ends in it. Zero once it is placed.
    depth: u8,
    /// The worth of the registers that placing it would free.
    frees: u8,
}

pub struct Thrifty<'a> {
    cells: &'a Cells,
    prefetches: Prefetches,
    /// By node: the vector registers that are held just after it.
    pub pressure: Vec<u16>,
    /// By node.
    delays: Vec<Delay>,
    /// By cell, if it ends in this block: its reads by unplaced nodes.
    reads: Vec<u32>,
    /// By cell: the position of the last of those.
    last_read: Vec<u32>,
    /// The cells that the nodes of this block read and that end in it, and by node where its own are.
    sources: Vec<u32>,
    spans: Vec<Range<u32>>,
    block: Block,
    held: u32,
    order: Vec<Id>,
    /// Nodes that were put off, and may have been placed since.
    delayed: Vec<Id>,
    /// The loads among those, by the memory that they read.
    delayed_loads: [Vec<Id>; Memories::COUNT],
}

impl<'a> Thrifty<'a> {
    pub fn new(nodes: usize, cells: &'a Cells, prefetches: Prefetches) -> Thrifty<'a> {
        Thrifty {
            cells,
            prefetches,
            pressure: vec![0; nodes],
            delays: vec![Delay::default(); nodes],
            reads: vec![0; cells.all.len()],
            last_read: vec![0; cells.all.len()],
            sources: Vec::with_capacity(nodes),
            spans: vec![0..0; nodes],
            block: Block::ENTRY,
            held: 0,
            order: Vec::with_capacity(nodes),
            delayed: Vec::with_capacity(nodes),
            delayed_loads: Default::default(),
        }
    }

    pub fn order(&mut self, graph: &Graph, block: Block) -> &[Id] {
        let (nodes, cells) = (&graph[block].nodes, self.cells);
        (self.block, self.held) = (block, cells.held_on_entry[block.index()]);
        self.order.clear();
        self.sources.clear();
        let mut fences = Vec::new();
        for (position, &id) in (0..).zip(nodes).filter(|&(_, &id)| !cells.is_borrower(id)) {
            let start = self.sources.len() as u32;
            for &operand in graph.operands(id) {
                for &cell in cells.of_node(operand) {
                    if cells.all[cell as usize].ends_in(block) {
                        self.reads[cell as usize] += 1;
                        self.last_read[cell as usize] = position;
                        self.sources.push(cell);
                    }
                }
            }
            self.spans[id.index()] = start..self.sources.len() as u32;
            if matches!(graph.tie(id), Tie::Fence | Tie::Wall) {
                fences.push(position);
            }
        }

        let mut fences = fences.into_iter().peekable();
        for (position, &id) in (0..).zip(nodes) {
            fences.next_if_eq(&position);
            let delay = self.delay_of(graph, id);
            self.delays[id.index()] = delay;
            let waits = match graph.tie(id) {
                Tie::Free => u32::from(delay.frees) < self.worth_of(id) || cells.is_borrower(id),
                Tie::Load(memories) => {
                    let next_fence = fences.peek().copied().unwrap_or(u32::MAX);
                    memories.indices().for_each(|index| self.delayed_loads[index].push(id));
                    self.prefetches == Prefetches::Wait
                        || cells.of_node(id).iter().all(|&cell| {
                            cells.all[cell as usize].ends_in(block)
                                && self.last_read[cell as usize] < next_fence
                        })
                }
                Tie::Store(memories) => self.place_loads(graph, memories),
                Tie::Fence => self.place_loads(graph, Memories::ALL),
                Tie::Wall => self.place_delayed(graph),
            };
            if waits && delay.depth <= 2 * DEEPEST {
                self.delayed.push(id);
            } else {
                self.place(graph, id);
            }
        }
        self.place_delayed(graph);
        &self.order
    }

    #[inline]
    fn span_of(&self, id: Id) -> Range<usize> {
        let Range { start, end } = self.spans[id.index()];
        start as usize..end as usize
    }

    fn worth(&self, cell: u32) -> u32 {
        if self.cells.all[cell as usize].is_vector { VECTOR_WORTH } else { 1 }
    }

    fn worth_of(&self, id: Id) -> u32 {
        self.cells.of_node(id).iter().map(|&cell| self.worth(cell)).sum()
    }

    fn delay_of(&self, graph: &Graph, id: Id) -> Delay {
        let (operands, cells) = (graph.operands(id), self.cells);
        let depth =
            operands.iter().map(|operand| self.delays[operand.index()].depth).max().unwrap_or(0);
        // A node that costs no instruction counts for half.
        if cells.is_borrower(id) {
            return Delay { depth: depth + 1, frees: 0 };
        }
        let mut frees = 0;
        for &index in &self.sources[self.span_of(id)] {
            let cell = &cells.all[index as usize];
            if self.reads[index as usize] == 1 {
                frees += match self.delays[cell.producer.index()] {
                    Delay { depth: 0, .. } => self.worth(index),
                    Delay { frees, .. } => {
                        u32::from(frees) / cells.of_node(cell.producer).len() as u32
                    }
                };
            }
        }
        Delay { depth: depth + 2, frees: frees.min(u8::MAX.into()) as u8 }
    }

    /// Returns false, since what calls for this cannot wait either.
    fn place_loads(&mut self, graph: &Graph, memories: Memories) -> bool {
        for index in memories.indices() {
            let mut loads = std::mem::take(&mut self.delayed_loads[index]);
            loads.drain(..).for_each(|id| self.place(graph, id));
            self.delayed_loads[index] = loads;
        }
        false
    }

    fn place_delayed(&mut self, graph: &Graph) -> bool {
        let mut delayed = std::mem::take(&mut self.delayed);
        delayed.drain(..).for_each(|id| self.place(graph, id));
        self.delayed = delayed;
        self.delayed_loads.iter_mut().for_each(Vec::clear);
        false
    }

    /// Places a node after its operands, unless it is placed already.
    #[inline(always)]
    fn place(&mut self, graph: &Graph, id: Id) {
        if std::mem::take(&mut self.delays[id.index()].depth) != 0 {
            self.place_unplaced(graph, id);
        }
    }

    fn place_unplaced(&mut self, graph: &Graph, id: Id) {
        graph.operands(id).iter().for_each(|&operand| self.place(graph, operand));
        self.order.push(id);
        let (cells, mut unread) = (self.cells, 0);
        if !cells.is_borrower(id) {
            for &index in &self.sources[self.span_of(id)] {
                let reads = &mut self.reads[index as usize];
                *reads -= 1;
                let is_freed = *reads == 0 && cells.all[index as usize].is_vector;
                self.held = self.held.saturating_sub(is_freed.into());
            }
            for &index in cells.of_node(id) {
                let cell = &cells.all[index as usize];
                let is_unread = self.reads[index as usize] == 0 && cell.ends_in(self.block);
                self.held += u32::from(cell.is_vector);
                unread += u32::from(cell.is_vector && is_unread);
            }
        }
        self.pressure[id.index()] = self.held.min(u16::MAX.into()) as u16;
        self.held -= unread;
    }
}
