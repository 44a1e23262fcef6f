//! Lifts loads, so that several are in flight when the wave first has to wait.
//!
//! Nodes keep their order until one needs the result of a load. Then the loads a little further on
//! go first, with the arithmetic for their addresses, as long as they pass nothing that could
//! change what they read and their results fit in a fixed number of registers.

use gfxc_targets::select::{Effect, MemoryPath};

use super::{Graph, Id, Kind};

/// How many nodes ahead loads are looked for.
const WINDOW: usize = 128;
/// The dwords that may be loaded and not yet used.
const MOST_IN_FLIGHT: u32 = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// In an earlier block, or already placed.
    Ready,
    Unplaced,
    /// Placed, and is or is part of a load that nothing has used.
    InFlight,
}

/// What a stretch of nodes may have written.
#[derive(Clone, Copy, Default)]
struct Written {
    lds: bool,
    other: bool,
}

struct Lifter<'a> {
    graph: &'a Graph,
    states: Vec<State>,
    /// By node: the last search in which it could have been lifted.
    liftable: Vec<u32>,
    search: u32,
    order: Vec<Id>,
    in_flight: u32,
}

impl Graph {
    pub fn lift_loads(&mut self) {
        let count = self.nodes.len();
        let mut lifter = Lifter {
            graph: self,
            states: vec![State::Ready; count],
            liftable: vec![0; count],
            search: 0,
            order: Vec::new(),
            in_flight: 0,
        };
        let orders: Vec<_> = self.blocks.iter().map(|body| lifter.block(&body.nodes)).collect();
        self.blocks.iter_mut().zip(orders).for_each(|(body, order)| body.nodes = order);
    }

    fn is_plain_load(&self, id: Id) -> bool {
        matches!(self[id].kind, Kind::Access(index) if !self.accesses[index as usize].essential)
    }
}

impl Lifter<'_> {
    fn block(&mut self, nodes: &[Id]) -> Vec<Id> {
        nodes.iter().for_each(|id| self.states[id.index()] = State::Unplaced);
        self.in_flight = 0;
        for (position, &id) in nodes.iter().enumerate() {
            if self.states[id.index()] == State::Unplaced {
                if self.must_wait(id) && self.in_flight <= MOST_IN_FLIGHT / 2 {
                    self.lift_from(&nodes[position..nodes.len().min(position + WINDOW)]);
                }
                self.place(id);
            }
        }
        nodes.iter().for_each(|id| self.states[id.index()] = State::Ready);
        std::mem::take(&mut self.order)
    }

    fn must_wait(&self, id: Id) -> bool {
        !matches!(self.graph[id].kind, Kind::Extract(_)) && self.reads_in_flight(id)
    }

    fn reads_in_flight(&self, id: Id) -> bool {
        self.graph
            .operands(id)
            .iter()
            .any(|operand| self.states[operand.index()] == State::InFlight)
    }

    /// Places a node after its operands.
    fn place(&mut self, id: Id) {
        if self.states[id.index()] != State::Unplaced {
            return;
        }
        let graph = self.graph;
        graph.operands(id).iter().for_each(|&operand| self.place(operand));
        self.order.push(id);
        self.states[id.index()] = if graph.is_plain_load(id) {
            self.in_flight += graph[id].size.bits() / 32;
            State::InFlight
        } else if matches!(graph[id].kind, Kind::Extract(_)) && self.reads_in_flight(id) {
            State::InFlight
        } else {
            for &operand in graph.operands(id) {
                if std::mem::replace(&mut self.states[operand.index()], State::Ready)
                    == State::InFlight
                {
                    self.in_flight = self.in_flight.saturating_sub(graph[operand].size.bits() / 32);
                }
            }
            State::Ready
        };
    }

    fn lift_from(&mut self, window: &[Id]) {
        let graph = self.graph;
        let mut written = Written::default();
        self.search += 1;
        for &id in window {
            if self.states[id.index()] != State::Unplaced {
                continue;
            }
            let has_operands = graph.operands(id).iter().all(|operand| {
                self.states[operand.index()] == State::Ready
                    || self.liftable[operand.index()] == self.search
            });
            match graph[id].kind {
                Kind::Access(index) => {
                    let access = &graph.accesses[index as usize];
                    let (in_lds, elsewhere) = match access.path {
                        MemoryPath::Lds => (true, false),
                        path => (path == MemoryPath::Flat, true),
                    };
                    if access.is_ordered {
                        return;
                    } else if access.essential {
                        written = Written {
                            lds: written.lds || in_lds,
                            other: written.other || elsewhere,
                        };
                    } else if has_operands && !(in_lds && written.lds || elsewhere && written.other)
                    {
                        if self.in_flight + graph[id].size.bits() / 32 > MOST_IN_FLIGHT {
                            return;
                        }
                        self.place(id);
                    }
                }
                Kind::Sequence(_) | Kind::Opaque(_) => return,
                Kind::Operation(op, _) if op.info().effect == Effect::Ordered => return,
                _ if has_operands => self.liftable[id.index()] = self.search,
                _ => {}
            }
        }
    }
}
