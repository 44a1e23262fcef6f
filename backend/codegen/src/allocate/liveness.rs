//! Which variables are live into each block, and when each is next read.
//!
//! Each variable is followed backward from its reads to its writes, along the edges of its own
//! bank, so the cost is the size of the answer. Where a bank overflows, `crowding` keeps that size
//! in proportion to the function.

use super::crowding::{self, Loops};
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
    /// By variable, if there are any: it is live into no block, and is in its spill slot instead.
    pub is_resident: Vec<bool>,
    pub has_residents: bool,
    /// By bank: the most variables that are live at once, residents aside.
    pub pressure: [u32; 2],
    pub loops: Loops,
}

impl Liveness {
    /// `capacity` is the number of registers in each bank.
    pub fn of(function: &Function, capacity: [u32; 2]) -> Liveness {
        let uses = Uses::of(function);
        let mut walk = Walk::new(function, &uses, vec![capacity; function.blocks.len()], true);
        if uses.crossing().all(|var| walk.follow(var)) {
            let liveness = Liveness::new(walk, Vec::new());
            if liveness.pressure.iter().zip(capacity).all(|(&live, room)| live <= room) {
                return liveness;
            }
        }
        let (walk, is_resident) = crowding::thin_out(function, &uses, capacity);
        Liveness::new(walk, is_resident)
    }

    fn new(walk: Walk, is_resident: Vec<bool>) -> Liveness {
        let Walk { function, live, ends, .. } = walk;
        let mut liveness = Liveness {
            live_in: Lists::group(function.blocks.len(), &live),
            ends,
            next_reads: vec![NEVER; function.vars.len()],
            first_reads: vec![NEVER; live.len()],
            has_residents: !is_resident.is_empty(),
            is_resident,
            pressure: [0; 2],
            loops: Loops::of(function),
        };
        liveness.find_next_reads(function);
        liveness
    }

    fn find_next_reads(&mut self, function: &Function) {
        // The block in which an entry was made, and the position.
        let mut upcoming = vec![(u32::MAX, NEVER); function.banks.len()];
        for (index, block) in (0..).zip(&function.blocks) {
            let next_read = |(made_in, position)| if made_in == index { position } else { NEVER };
            let mut live = [0; 2];
            let mut update = |upcoming: &mut [(u32, u32)], var: Var, position| {
                let (bank, entry) = (function.bank(var) as usize, &mut upcoming[var.index()]);
                live[bank] += u32::from(position != NEVER);
                live[bank] -= u32::from(next_read(*entry) != NEVER);
                self.pressure[bank] = self.pressure[bank].max(live[bank]);
                *entry = (index, position);
            };
            for bank in Bank::ALL {
                for successor in block.successors(bank) {
                    let live = self.live_in[successor].iter();
                    for &var in live.filter(|&&var| function.bank(var) == bank) {
                        let estimate = self.ends[var.index()].max(block.instructions.end);
                        update(&mut upcoming, var, estimate);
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
                    places.for_each(|place| update(&mut upcoming, function.vars[place], mark));
                }
            }
            for (place, var) in self.live_in.span(index).zip(&self.live_in[index]) {
                self.first_reads[place] = next_read(upcoming[var.index()]);
            }
        }
    }
}

/// Where each variable is named.
pub struct Uses {
    /// The blocks that read it before they write it, once for each such read.
    pub reads: Lists<u32>,
    pub writes: Lists<u32>,
    /// The last position.
    pub last: Vec<u32>,
}

impl Uses {
    fn of(function: &Function) -> Uses {
        let var_count = function.banks.len();
        let (mut reads, mut writes) = (Vec::new(), Vec::with_capacity(var_count));
        let (mut written_in, mut last) = (vec![u32::MAX; var_count], vec![0; var_count]);
        for (index, block) in (0..).zip(&function.blocks) {
            for position in block.instructions.clone() {
                for var in function.touched(position, true) {
                    last[var.index()] = position;
                    if written_in[var.index()] != index {
                        reads.push((var.0, index));
                    }
                }
                for var in function.touched(position, false) {
                    last[var.index()] = position;
                    if std::mem::replace(&mut written_in[var.index()], index) != index {
                        writes.push((var.0, index));
                    }
                }
            }
        }
        Uses {
            reads: Lists::group(var_count, &reads),
            writes: Lists::group(var_count, &writes),
            last,
        }
    }

    /// The variables that pass from block to block.
    pub fn crossing(&self) -> impl Iterator<Item = Var> {
        (0..self.last.len() as u32).filter(|&var| !self.reads[var].is_empty()).map(Var)
    }
}

/// Follows variables backward, one at a time.
pub struct Walk<'a> {
    function: &'a Function,
    uses: &'a Uses,
    predecessors: [Lists<u32>; 2],
    /// Each block with a variable that is live into it.
    pub live: Vec<(u32, Var)>,
    pub ends: Vec<u32>,
    /// By block and bank: how many more variables it can take.
    pub room: Vec<[u32; 2]>,
    /// Whether a variable takes room in the blocks that read it, as well as in those it only passes.
    counts_readers: bool,
    /// By block: the last variable found to be live into it, read in it, and written in it.
    marks: Vec<[u32; 3]>,
    pending: Vec<u32>,
}

impl<'a> Walk<'a> {
    pub fn new(
        function: &'a Function,
        uses: &'a Uses,
        room: Vec<[u32; 2]>,
        counts_readers: bool,
    ) -> Walk<'a> {
        Walk {
            function,
            uses,
            predecessors: Bank::ALL.map(|bank| predecessors(function, bank)),
            live: Vec::new(),
            ends: uses.last.clone(),
            room,
            counts_readers,
            marks: vec![[u32::MAX; 3]; function.blocks.len()],
            pending: Vec::new(),
        }
    }

    /// Stops, and returns false, at a block that has no room for the variable.
    pub fn follow(&mut self, var: Var) -> bool {
        let (function, uses, bank) = (self.function, self.uses, self.function.bank(var) as usize);
        let [entered, read, written] = [0, 1, 2];
        uses.reads[var.0].iter().for_each(|&block| self.marks[block as usize][read] = var.0);
        uses.writes[var.0].iter().for_each(|&block| self.marks[block as usize][written] = var.0);
        let first_write = uses.writes[var.0].first().copied().unwrap_or(u32::MAX);
        self.pending.clear();
        self.pending.extend_from_slice(&uses.reads[var.0]);
        while let Some(block) = self.pending.pop() {
            let marks = &mut self.marks[block as usize];
            // The wave's graph has paths that no run takes, and some go round the first write.
            if block <= first_write || std::mem::replace(&mut marks[entered], var.0) == var.0 {
                continue;
            }
            if self.counts_readers || marks[read] != var.0 {
                let room = &mut self.room[block as usize][bank];
                let Some(left) = room.checked_sub(1) else { return false };
                *room = left;
            }
            self.live.push((block, var));
            for &from in &self.predecessors[bank][block] {
                let end = function.blocks[from as usize].instructions.end;
                self.ends[var.index()] = self.ends[var.index()].max(end);
                if self.marks[from as usize][written] != var.0 {
                    self.pending.push(from);
                }
            }
        }
        true
    }

    /// Gives back the room that the latest variable took, from `live[first]` on.
    pub fn refund(&mut self, first: usize) {
        for &(block, var) in &self.live[first..] {
            let was_charged = self.counts_readers || self.marks[block as usize][1] != var.0;
            self.room[block as usize][self.function.bank(var) as usize] += u32::from(was_charged);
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
