//! Which variables are live into each block, and when each is next read.
//!
//! Each variable is followed backward from its reads to its writes, along the edges of its own
//! bank, so the cost is the size of the answer.

use crate::limits;
use crate::lists::Lists;
use crate::machine::{Bank, Function, Var};

/// In place of a position: the value is not read again.
pub const NEVER: u32 = u32::MAX;

pub struct Liveness {
    pub live_in: Lists<Var>,
    /// By variable: no instruction after this position needs it.
    pub ends: Vec<u32>,
    /// Beside [`Function::vars`]: the position of the next read of that value. Reads in later
    /// blocks are estimated.
    pub next_reads: Vec<u32>,
    /// Beside `live_in`: the same from the start of the block.
    pub first_reads: Vec<u32>,
}

impl Liveness {
    /// `None` if the answer would be larger than [`limits::LIVE_VALUES`].
    pub fn of(function: &Function) -> Option<Liveness> {
        let mut ends = vec![0; function.banks.len()];
        let live_in = live_in(function, &mut ends)?;
        let mut liveness = Liveness {
            next_reads: vec![NEVER; function.vars.len()],
            first_reads: vec![NEVER; live_in.total()],
            live_in,
            ends,
        };
        liveness.find_next_reads(function);
        Some(liveness)
    }

    fn find_next_reads(&mut self, function: &Function) {
        // The block in which an entry was made, and the position.
        let mut upcoming = vec![(u32::MAX, NEVER); function.banks.len()];
        for (index, block) in (0..).zip(&function.blocks) {
            let next_read = |(made_in, position)| if made_in == index { position } else { NEVER };
            for bank in Bank::ALL {
                for successor in block.successors(bank) {
                    let live = self.live_in[successor].iter();
                    for var in live.filter(|&&var| function.bank(var) == bank) {
                        let estimate = self.ends[var.index()].max(block.instructions.end);
                        upcoming[var.index()] = (index, estimate);
                    }
                }
            }
            for position in block.instructions.clone().rev() {
                for (reads, mark) in [(false, NEVER), (true, position)] {
                    let bindings = function.bindings_of(position).iter();
                    let places = bindings
                        .filter(|binding| binding.usage.reads() == reads)
                        .flat_map(|binding| binding.span());
                    for place in places.clone() {
                        self.next_reads[place] = next_read(upcoming[function.vars[place].index()]);
                    }
                    for place in places {
                        upcoming[function.vars[place].index()] = (index, mark);
                    }
                }
            }
            for (place, var) in self.live_in.span(index).zip(&self.live_in[index]) {
                self.first_reads[place] = next_read(upcoming[var.index()]);
            }
        }
    }
}

fn predecessors(function: &Function, bank: Bank) -> Lists<u32> {
    let blocks = (0..).zip(&function.blocks);
    let edges: Vec<_> = blocks
        .flat_map(|(from, block)| block.successors(bank).into_iter().map(move |to| (to, from)))
        .collect();
    Lists::group(function.blocks.len(), &edges)
}

fn live_in(function: &Function, ends: &mut [u32]) -> Option<Lists<Var>> {
    let var_count = function.banks.len();
    let (mut reads, mut writes) = (Vec::new(), Vec::with_capacity(var_count));
    let mut written_in = vec![u32::MAX; var_count];
    for (index, block) in (0..).zip(&function.blocks) {
        for position in block.instructions.clone() {
            for var in function.touched(position, true) {
                ends[var.index()] = position;
                if written_in[var.index()] != index {
                    reads.push((var.0, index));
                }
            }
            for var in function.touched(position, false) {
                ends[var.index()] = position;
                if std::mem::replace(&mut written_in[var.index()], index) != index {
                    writes.push((var.0, index));
                }
            }
        }
    }
    let (reads, writes) = (Lists::group(var_count, &reads), Lists::group(var_count, &writes));
    let predecessors = Bank::ALL.map(|bank| predecessors(function, bank));

    let mut live = Vec::new();
    let mut pending = Vec::new();
    // By block: the last variable found to be live into it, and to be written in it.
    let mut entered = vec![u32::MAX; function.blocks.len()];
    let mut written = entered.clone();
    for var in (0..var_count as u32).filter(|&var| !reads[var].is_empty()) {
        writes[var].iter().for_each(|&block| written[block as usize] = var);
        let first_write = writes[var].first().copied().unwrap_or(u32::MAX);
        pending.extend_from_slice(&reads[var]);
        while let Some(block) = pending.pop() {
            // The wave's graph has paths that no run takes, and some go round the first write.
            if block <= first_write || std::mem::replace(&mut entered[block as usize], var) == var {
                continue;
            }
            live.push((block, Var(var)));
            for &from in &predecessors[function.bank(Var(var)) as usize][block] {
                let end = function.blocks[from as usize].instructions.end;
                ends[var as usize] = ends[var as usize].max(end);
                if written[from as usize] != var {
                    pending.push(from);
                }
            }
        }
        if live.len() > limits::LIVE_VALUES {
            return None;
        }
    }
    Some(Lists::group(function.blocks.len(), &live))
}
