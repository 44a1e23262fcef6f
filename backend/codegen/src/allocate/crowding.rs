//! Chooses the variables that live in their spill slots, when a bank cannot hold all that is live.
//!
//! Each block has room for its own values and some that only pass through it. That room goes first
//! to the variables that deep loops read, then to those with short lives. The rest are *resident*:
//! stored whenever they are written, and loaded by each block that reads them. So a loop never
//! spills what it does not use, and no block has more to track than the registers can hold.

use std::cmp::Reverse;

use super::liveness::{Uses, Walk};
use crate::machine::{Function, Var};

/// Steps of abandoned walks, for each block and variable, after which their room is not given back.
const PATIENCE: usize = 16;

/// The loops of the wave's graph.
pub struct Loops {
    /// By block: how many it is in.
    pub depths: Vec<u32>,
    /// By block: if it starts one, its last block.
    pub latches: Vec<Option<u32>>,
}

impl Loops {
    pub fn of(function: &Function) -> Loops {
        let mut latches = vec![None; function.blocks.len()];
        for (index, block) in (0..).zip(&function.blocks) {
            for header in block.exit.successors().into_iter().filter(|&to| to <= index) {
                latches[header as usize] = Some(index);
            }
        }
        let mut open = Vec::new();
        let depth = |(index, latch): (u32, &Option<u32>)| {
            while open.pop_if(|latch| *latch < index).is_some() {}
            open.extend(*latch);
            open.len() as u32
        };
        Loops { depths: (0..).zip(&latches).map(depth).collect(), latches }
    }
}

/// Returns the finished walk, and for each variable whether it is resident.
pub fn thin_out<'a>(
    function: &'a Function,
    uses: &'a Uses,
    capacity: [u32; 2],
) -> (Walk<'a>, Vec<bool>) {
    let loops = Loops::of(function);
    let spare = |need: [u32; 2]| [0, 1].map(|bank| capacity[bank].saturating_sub(need[bank]));
    let room: Vec<_> = own_needs(function, uses, &loops).into_iter().map(spare).collect();
    let mut walk = Walk::new(function, uses, &room, false);

    let mut order: Vec<Var> = uses.crossing().collect();
    order.sort_by_cached_key(|var| {
        let (reads, writes) = (&uses.reads[var.0], &uses.writes[var.0]);
        let depth = reads.iter().map(|&block| loops.depths[block as usize]).max();
        (Reverse(depth), reads[reads.len() - 1].abs_diff(writes.first().copied().unwrap_or(0)))
    });
    let outermost_ends = outermost_ends(function, &loops);
    let mut is_resident = vec![false; function.banks.len()];
    let mut patience = PATIENCE * (function.blocks.len() + function.banks.len());
    for var in order {
        let first = walk.live.len();
        if !walk.follow(var) {
            if let Some(left) = patience.checked_sub(walk.live.len() - first) {
                patience = left;
                walk.refund(first);
            }
            walk.live.truncate(first);
            is_resident[var.index()] = true;
            let last_read =
                uses.reads[var.0].last().map_or(0, |&block| outermost_ends[block as usize]);
            walk.ends[var.index()] = uses.last[var.index()].max(last_read);
        }
    }
    (walk, is_resident)
}

/// By block: the position after the outermost loop round it, or after the block.
fn outermost_ends(function: &Function, loops: &Loops) -> Vec<u32> {
    let mut last = 0;
    let end = |(index, latch): (u32, &Option<u32>)| {
        last = last.max(latch.unwrap_or(index));
        function.blocks[last as usize].instructions.end
    };
    (0..).zip(&loops.latches).map(end).collect()
}

/// By block and bank: about how many of the variables that it names are live at once.
fn own_needs(function: &Function, uses: &Uses, loops: &Loops) -> Vec<[u32; 2]> {
    // By variable: the block in which it was last seen, and whether it is live there.
    let mut seen = vec![(u32::MAX, false); function.banks.len()];
    let need = |(index, block): (u32, &crate::machine::Block)| {
        let leaves = |var: Var| {
            let comes_round = loops.depths[index as usize] > 0
                && uses.writes[var.0].first().is_some_and(|&first| first < index);
            comes_round || uses.last[var.index()] >= block.instructions.end
        };
        let mut live = [0; 2];
        for (_, instruction) in function.body(block) {
            for &var in function.reads(instruction).iter().chain(function.writes(instruction)) {
                if seen[var.index()].0 != index {
                    seen[var.index()] = (index, leaves(var));
                    live[function.bank(var) as usize] += u32::from(leaves(var));
                }
            }
        }
        let mut peak = live;
        for (_, it) in function.body(block).rev() {
            for (reads, vars) in [(false, function.writes(it)), (true, function.reads(it))] {
                for &var in vars {
                    let bank = function.bank(var) as usize;
                    let was_live = std::mem::replace(&mut seen[var.index()].1, reads);
                    live[bank] = live[bank] + u32::from(reads) - u32::from(was_live);
                    peak[bank] = peak[bank].max(live[bank]);
                }
            }
        }
        peak
    };
    (0..).zip(&function.blocks).map(need).collect()
}
