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

/// Where one bank of a block is in the lists that have a place for each.
#[inline]
pub fn side(block: u32, bank: Bank) -> u32 {
    2 * block + bank as u32
}

pub struct Liveness {
    /// By [`side`].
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
        let mut walk = Walk::new(function, &uses, &vec![capacity; function.blocks.len()], true);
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
            live_in: Lists::group(2 * function.blocks.len(), &live),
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
        // By variable. Each block clears what it sets.
        let mut upcoming = vec![NEVER; function.banks.len()];
        let mut leftovers = Vec::new();
        for (index, block) in (0..).zip(&function.blocks) {
            let mut live = [0u32; 2];
            for bank in Bank::ALL {
                for &successor in &block.successors(bank) {
                    for var in &self.live_in[side(successor, bank)] {
                        let next = &mut upcoming[var.index()];
                        live[bank as usize] += u32::from(*next == NEVER);
                        *next = self.ends[var.index()].max(block.instructions.end);
                    }
                }
            }
            let mut peak = live;
            for (position, instruction) in function.body(block).rev() {
                for (places, mark) in
                    [(instruction.written_places(), NEVER), (instruction.read_places(), position)]
                {
                    let vars = &function.vars[places.clone()];
                    for (next_read, var) in self.next_reads[places].iter_mut().zip(vars) {
                        *next_read = upcoming[var.index()];
                    }
                    for &var in vars {
                        let was_live = std::mem::replace(&mut upcoming[var.index()], mark) != NEVER;
                        let live = &mut live[function.bank(var) as usize];
                        *live = *live + u32::from(mark != NEVER) - u32::from(was_live);
                    }
                }
                peak = [peak[0].max(live[0]), peak[1].max(live[1])];
            }
            for bank in Bank::ALL {
                let (side, bank) = (side(index, bank), bank as usize);
                self.pressure[bank] = self.pressure[bank].max(peak[bank]);
                let first_reads = &mut self.first_reads[self.live_in.span(side)];
                for (first_read, var) in first_reads.iter_mut().zip(&self.live_in[side]) {
                    *first_read = std::mem::replace(&mut upcoming[var.index()], NEVER);
                    live[bank] -= u32::from(*first_read != NEVER);
                }
            }
            // What is left is resident, or is read on a path that never wrote it.
            if live != [0; 2] {
                leftovers.extend(function.body(block).flat_map(|(_, it)| function.reads(it)));
                for bank in Bank::ALL {
                    let successors = block.successors(bank).into_iter();
                    leftovers.extend(successors.flat_map(|it| &self.live_in[side(it, bank)]));
                }
                leftovers.drain(..).for_each(|var: &Var| upcoming[var.index()] = NEVER);
            }
        }
    }
}

/// Where each variable is named.
pub struct Uses {
    /// The blocks that read it before they write it.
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
        let mut read_in = written_in.clone();
        for (index, block) in (0..).zip(&function.blocks) {
            for (position, instruction) in function.body(block) {
                for var in function.reads(instruction) {
                    last[var.index()] = position;
                    let is_first = std::mem::replace(&mut read_in[var.index()], index) != index;
                    if is_first && written_in[var.index()] != index {
                        reads.push((var.0, index));
                    }
                }
                for var in function.writes(instruction) {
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

/// One bank of a block, as a walk sees it.
#[derive(Clone, Copy)]
struct Station {
    /// How many more variables it can take.
    room: u32,
    /// The position after the last of its predecessors.
    arrival: u32,
    // The last variable found to be live into it, read in it, and written in it.
    entered: Var,
    read: Var,
    written: Var,
}

/// Follows variables backward, one at a time.
pub struct Walk<'a> {
    function: &'a Function,
    uses: &'a Uses,
    /// By [`side`], as are their members.
    predecessors: Lists<u32>,
    /// By [`side`].
    stations: Vec<Station>,
    /// Each [`side`] with a variable that is live into it.
    pub live: Vec<(u32, Var)>,
    pub ends: Vec<u32>,
    /// Whether a variable takes room in the blocks that read it, as well as in those it only passes.
    counts_readers: bool,
    pending: Vec<u32>,
}

impl<'a> Walk<'a> {
    /// `room` is by block and bank.
    pub fn new(
        function: &'a Function,
        uses: &'a Uses,
        room: &[[u32; 2]],
        counts_readers: bool,
    ) -> Walk<'a> {
        let none = Var(u32::MAX);
        let blank = |&room| Station { room, arrival: 0, entered: none, read: none, written: none };
        let mut stations: Vec<Station> = room.as_flattened().iter().map(blank).collect();
        let mut edges = Vec::with_capacity(2 * stations.len());
        for (from, block) in (0..).zip(&function.blocks) {
            for bank in Bank::ALL {
                for &to in &block.successors(bank) {
                    edges.push((side(to, bank), side(from, bank)));
                    stations[side(to, bank) as usize].arrival = block.instructions.end;
                }
            }
        }
        Walk {
            function,
            uses,
            predecessors: Lists::group(stations.len(), &edges),
            live: Vec::with_capacity(16 * stations.len()),
            stations,
            ends: uses.last.clone(),
            counts_readers,
            pending: Vec::new(),
        }
    }

    /// Stops, and returns false, at a block that has no room for the variable.
    pub fn follow(&mut self, var: Var) -> bool {
        let (bank, stations) = (self.function.bank(var), &mut self.stations[..]);
        let (reads, writes) = (&self.uses.reads[var.0], &self.uses.writes[var.0]);
        let Some(first_write) = writes.first().map(|&block| side(block, bank)) else { return true };
        writes.iter().for_each(|&block| stations[side(block, bank) as usize].written = var);
        self.pending.clear();
        self.pending.extend(reads.iter().map(|&block| side(block, bank)));
        self.pending.iter().for_each(|&side| stations[side as usize].read = var);
        let end = &mut self.ends[var.index()];
        while let Some(side) = self.pending.pop() {
            let station = &mut stations[side as usize];
            // The wave's graph has paths that no run takes, and some go round the first write.
            if side <= first_write || std::mem::replace(&mut station.entered, var) == var {
                continue;
            }
            if self.counts_readers || station.read != var {
                let Some(left) = station.room.checked_sub(1) else { return false };
                station.room = left;
            }
            *end = station.arrival.max(*end);
            self.live.push((side, var));
            for &from in &self.predecessors[side] {
                let before = &stations[from as usize];
                if before.written != var && before.entered != var {
                    self.pending.push(from);
                }
            }
        }
        true
    }

    /// Gives back the room that the latest variable took, from `live[first]` on.
    pub fn refund(&mut self, first: usize) {
        for &(side, var) in &self.live[first..] {
            let station = &mut self.stations[side as usize];
            station.room += u32::from(self.counts_readers || station.read != var);
        }
    }
}
