//! Fills the gap between a vector operation and one that needs its result, with others from a
//! little further on.
//!
//! That spares the wave a stall, a `s_delay_alu` or a `s_nop`, and gives dual issue something to
//! pair. It costs a register for each operation that is early.

use gfxc_ir::Block;

use super::cells::Cells;
use crate::graph::{Graph, Id, Kind};
use crate::optimize::Tie;
use crate::uniformity::Level;

/// How many operations should come between a result and its use.
const GAP: u32 = 3;
/// How many nodes ahead are looked at.
const WINDOW: usize = 40;
const UNPLACED: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    VectorOperation,
    Wall,
    Other,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// The time from which its result can be used without a stall.
    ready: u32,
    /// For a load, or a part of one: how many loads there had been by then.
    load: u32,
    /// It holds one of the spare registers, until its turn comes or an early node takes it over.
    is_early: bool,
}

pub struct Interleaver<'a> {
    graph: &'a Graph,
    cells: &'a Cells,
    levels: &'a [Level],
    /// By node.
    states: Vec<State>,
    /// By node.
    roles: Vec<Role>,
    order: Vec<Id>,
    /// How many vector operations are placed.
    time: u32,
    loads: u32,
    /// The latest load that something has used. An early use of a later one would wait for it.
    awaited: u32,
    spare: u32,
}

impl<'a> Interleaver<'a> {
    pub fn new(graph: &'a Graph, cells: &'a Cells, levels: &'a [Level]) -> Self {
        let (states, roles, order, time, loads, awaited, spare) = Default::default();
        Interleaver { graph, cells, levels, states, roles, order, time, loads, awaited, spare }
    }

    /// `spare` is how many registers it may add.
    pub fn order(&mut self, block: Block, spare: u32) -> Vec<Id> {
        self.spare = spare;
        let nodes = &self.graph[block].nodes;
        self.states.resize(self.graph.nodes.len(), State::default());
        self.roles.resize(self.graph.nodes.len(), Role::Other);
        for &id in nodes {
            (self.states[id.index()].ready, self.roles[id.index()]) = (UNPLACED, self.role_of(id));
        }
        self.order.reserve(nodes.len());
        for (position, &id) in nodes.iter().enumerate() {
            if self.states[id.index()].ready != UNPLACED {
                self.spare += u32::from(std::mem::take(&mut self.states[id.index()].is_early));
                continue;
            }
            if self.is_vector_operation(id) {
                let ahead = &nodes[position + 1..nodes.len().min(position + WINDOW)];
                self.fill_gap(self.inputs_of(id), ahead);
            }
            self.place(id);
        }
        std::mem::take(&mut self.order)
    }

    fn role_of(&self, id: Id) -> Role {
        let is_vector = self.levels[id.index()] != Level::Scalar && !self.cells.is_borrower(id);
        match (self.graph.tie(id), self.graph[id].kind) {
            (Tie::Wall, _) => Role::Wall,
            (Tie::Free, Kind::Operation(..)) if is_vector => Role::VectorOperation,
            _ => Role::Other,
        }
    }

    fn is_vector_operation(&self, id: Id) -> bool {
        self.roles[id.index()] == Role::VectorOperation
    }

    /// The latest of the operands' states. A part of a placed value counts as placed.
    #[inline(always)]
    fn inputs_of(&self, id: Id) -> State {
        let mut latest = State::default();
        for &operand in self.graph.operands(id) {
            let mut state = self.states[operand.index()];
            if let (UNPLACED, true, &[whole]) =
                (state.ready, self.cells.is_borrower(operand), self.graph.operands(operand))
            {
                state = self.states[whole.index()];
            }
            (latest.ready, latest.load) =
                (latest.ready.max(state.ready), latest.load.max(state.load));
        }
        latest
    }

    fn fill_gap(&mut self, needs: State, ahead: &[Id]) {
        self.awaited = self.awaited.max(needs.load);
        for &id in ahead {
            if self.time >= needs.ready || self.roles[id.index()] == Role::Wall {
                return;
            }
            if !self.is_vector_operation(id) || self.states[id.index()].ready != UNPLACED {
                continue;
            }
            let inputs = self.inputs_of(id);
            if inputs.ready > self.time
                || inputs.load > self.awaited
                || self.cells.vectors_of(id) > 1
            {
                continue;
            }
            let operands = self.graph.operands(id);
            let is_spent =
                |it: &&Id| self.states[it.index()].is_early && self.graph.is_used_once(**it);
            match operands.iter().find(is_spent) {
                Some(spent) => self.states[spent.index()].is_early = false,
                None if self.spare > 0 => self.spare -= 1,
                None => continue,
            }
            for &operand in operands {
                if self.states[operand.index()].ready == UNPLACED {
                    self.place(operand);
                }
            }
            self.place(id);
            self.states[id.index()].is_early = true;
        }
    }

    fn place(&mut self, id: Id) {
        let inputs = self.inputs_of(id);
        self.order.push(id);
        self.states[id.index()] = if self.cells.is_borrower(id) {
            inputs
        } else if self.is_vector_operation(id) {
            self.time = self.time.max(inputs.ready) + 1;
            State { ready: self.time + GAP, ..State::default() }
        } else if matches!(self.graph[id].kind, Kind::Access(_)) {
            self.loads += 1;
            State { load: self.loads, ..State::default() }
        } else {
            State::default()
        };
    }
}
