//! Lifts loads, so that several are in flight when the wave first has to wait.
//!
//! Nodes keep their order until a load is next, or may first go. Then those further on go too, all their
//! addresses first, as long as they pass nothing that could change what they read and their results
//! fit in the spare registers all the way to where they were.

use gfxc_ir::Block;

use super::cells::Cells;
use crate::graph::{Graph, Id};
use crate::optimize::{Memories, Tie};

/// How many nodes ahead loads are looked for.
const WINDOW: usize = 512;
/// How many loads that cannot be lifted end the search.
const MOST_MISSES: u32 = 8;
/// The longest chain of arithmetic that is lifted for an address.
const ADDRESS_DEPTH: u32 = 6;
/// The scalar and the vector registers that may be loaded early.
const MOST_EARLY: [u32; 2] = [24, 64];

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// In an earlier block, or placed and waited for.
    Ready,
    Unplaced,
    /// A load that nothing has used.
    InFlight,
}

struct Load {
    id: Id,
    position: usize,
    /// The position just after the last node that it must not pass.
    earliest: usize,
}

pub struct Lifter<'a> {
    cells: &'a Cells,
    pressure: &'a [u16],
    budget: u32,
    /// By node.
    states: Vec<State>,
    order: Vec<Id>,
    /// The scalar and the vector registers of the loads that are placed ahead of their position.
    early: [u32; 2],
    loads: Vec<Load>,
    batch: Vec<Id>,
}

impl<'a> Lifter<'a> {
    pub fn new(cells: &'a Cells, pressure: &'a [u16], budget: u32) -> Lifter<'a> {
        let states = vec![State::Ready; pressure.len()];
        let (order, loads, batch) = Default::default();
        Lifter { cells, pressure, budget, states, order, early: [0; 2], loads, batch }
    }

    /// `None` if there is nothing to lift.
    pub fn order(&mut self, graph: &Graph, block: Block) -> Option<&[Id]> {
        let nodes = &graph[block].nodes;
        self.find_loads(graph, nodes);
        if self.loads.is_empty() {
            return None;
        }
        nodes.iter().for_each(|id| self.states[id.index()] = State::Unplaced);
        self.order.clear();
        self.order.reserve(nodes.len());
        let (mut next_load, mut low_water) = (0, 0);
        for (position, &id) in nodes.iter().enumerate() {
            let next = self.loads.get(next_load).map(|load| (load.earliest, load.position));
            if next.is_some_and(|(earliest, own)| earliest == position && own > position) {
                self.lift(graph, nodes, position, next_load);
                low_water = self.early[1] / 2;
            } else if next.is_some_and(|(_, own)| own == position) {
                let was_lifted = self.states[id.index()] != State::Unplaced;
                let (bank, dwords) = self.registers_of(id);
                self.early[bank] -= if was_lifted { dwords } else { 0 };
                // The next batch starts when half of this one is used.
                if !was_lifted || (bank == 1 && self.early[1] < low_water) {
                    self.lift(graph, nodes, position, next_load);
                    low_water = if self.batch.is_empty() { 0 } else { self.early[1] / 2 };
                }
                next_load += 1;
            }
            self.place(graph, id);
        }
        nodes.iter().for_each(|id| self.states[id.index()] = State::Ready);
        Some(&self.order)
    }

    fn find_loads(&mut self, graph: &Graph, nodes: &[Id]) {
        let mut earliest = [0; Memories::COUNT];
        self.loads.clear();
        for (position, &id) in nodes.iter().enumerate() {
            match graph.tie(id) {
                Tie::Free => {}
                Tie::Load(memories) => {
                    let earliest =
                        memories.indices().map(|index| earliest[index]).max().unwrap_or(0);
                    self.loads.push(Load { id, position, earliest });
                }
                Tie::Store(memories) => {
                    memories.indices().for_each(|index| earliest[index] = position + 1)
                }
                Tie::Fence | Tie::Wall => earliest.fill(position + 1),
            }
        }
    }

    /// The index into `early` for a load's result, and its size.
    fn registers_of(&self, id: Id) -> (usize, u32) {
        (usize::from(self.cells.vectors_of(id) > 0), self.cells.of_node(id).len() as u32)
    }

    /// Places a batch of the loads from `first` on, before the node at `here`.
    fn lift(&mut self, graph: &Graph, nodes: &[Id], here: usize, first: usize) {
        let (mut passed, mut peak, mut misses, mut addresses) = (here, 0, 0, 0);
        self.batch.clear();
        for index in first..self.loads.len() {
            let Load { id, position, earliest } = self.loads[index];
            if position > here + WINDOW
                || misses > if self.batch.is_empty() { 0 } else { MOST_MISSES }
            {
                break;
            }
            if self.states[id.index()] != State::Unplaced {
                continue;
            }
            if position > here {
                let Some(address) =
                    self.address_cost(graph, id, ADDRESS_DEPTH).filter(|_| earliest <= here)
                else {
                    misses += 1;
                    continue;
                };
                let on_the_way =
                    nodes[passed..position].iter().map(|it| u32::from(self.pressure[it.index()]));
                (peak, passed) = (on_the_way.fold(peak, u32::max), position);
                let (bank, dwords) = self.registers_of(id);
                let vectors = self.early[1] + self.cells.vectors_of(id);
                let at_issue = u32::from(self.pressure[nodes[here].index()]) + addresses + address;
                if self.early[bank] + dwords > MOST_EARLY[bank]
                    || peak.max(at_issue) + vectors > self.budget
                {
                    break;
                }
                self.early[bank] += dwords;
                addresses += address;
            }
            graph.operands(id).iter().for_each(|&operand| self.place(graph, operand));
            self.batch.push(id);
        }
        for index in 0..self.batch.len() {
            let id = self.batch[index];
            self.place(graph, id);
            self.states[id.index()] = State::InFlight;
        }
    }

    /// The vector registers that a node's unplaced operands would take, if they can be computed
    /// now without a wait.
    fn address_cost(&self, graph: &Graph, id: Id, depth: u32) -> Option<u32> {
        let operands = graph.operands(id).iter();
        operands
            .map(|&operand| match self.states[operand.index()] {
                State::Ready => Some(0),
                State::Unplaced
                    if depth > 0
                        && graph.tie(operand) == Tie::Free
                        && graph.operands(operand).len() <= 4 =>
                {
                    Some(
                        self.address_cost(graph, operand, depth - 1)?
                            .max(self.cells.vectors_of(operand)),
                    )
                }
                _ => None,
            })
            .sum()
    }

    /// Places a node after its operands, unless it is placed already.
    #[inline(always)]
    fn place(&mut self, graph: &Graph, id: Id) {
        if self.states[id.index()] == State::Unplaced {
            self.place_unplaced(graph, id);
        }
    }

    fn place_unplaced(&mut self, graph: &Graph, id: Id) {
        for &operand in graph.operands(id) {
            self.place(graph, operand);
            self.states[operand.index()] = State::Ready;
        }
        self.order.push(id);
        self.states[id.index()] = State::Ready;
    }
}
