//! Turns local variables into SSA values: scalar replacement of aggregates, and promotion to registers.
//!
//! An alloca qualifies when its address is used only for plain accesses at constant offsets (`uses`).
//! Copies, fills and accesses to whole aggregates first become loads and stores of numbers (`split`).
//! The alloca is then cut into slots wherever an access starts or ends (`slots`), so that each access
//! covers whole slots, and each slot gets its phis (`phis`). A walk of the dominator tree does the rest.

mod frontiers;
mod phis;
mod slots;
mod split;
mod uses;

use super::intrinsics::Intrinsics;
use super::{allocas, simplify};
use crate::cfg::{self, Search, Tree};
use crate::edit::{Builder, Replacements};
use crate::*;
use slots::Slots;
use uses::Uses;

/// A round can free the variables whose addresses were kept in those that it promoted.
const MOST_ROUNDS: usize = 12;

/// Every block must be reachable, and no two edges may join the same blocks.
pub fn run(module: &mut Module, function: &mut Function, intrinsics: &Intrinsics) -> Result<()> {
    for _ in 0..MOST_ROUNDS {
        if allocas::of(function).is_empty() || !promote(module, function, intrinsics)? {
            break;
        }
        simplify::run(module, function);
    }
    Ok(())
}

/// Says whether anything changed.
fn promote(module: &mut Module, function: &mut Function, intrinsics: &Intrinsics) -> Result<bool> {
    let search = Search::new(function);
    let mut uses = Uses::find(module, function, &search, intrinsics);
    if split::run(module, function, &uses) {
        uses = Uses::find(module, function, &search, intrinsics);
    }
    let slots = Slots::cut(module, function, &mut uses);
    if !uses.promotable.contains(&true) {
        return Ok(false);
    }
    let dominators = Tree::dominators(&search, &cfg::predecessors(function));
    let preorder = dominators.preorder();
    let first_phi = function.insts.len();
    let phis = phis::place(function, &dominators, &preorder, &slots)?;
    let mut renamer = Renamer {
        current: slots.types().map(|ty| module.constant(ty, ConstKind::Undef)).collect(),
        undo: Vec::new(),
        replacements: Replacements::default(),
    };
    let mut builder = Builder::new(module, function);
    let mut open: Vec<(Block, usize)> = Vec::new();
    for &block in &preorder {
        while let Some((_, mark)) =
            open.pop_if(|&mut (above, _)| !dominators.contains(above, block))
        {
            renamer.roll_back(mark);
        }
        open.push((block, renamer.undo.len()));
        for &(slot, phi) in &phis.by_block[block.index()] {
            renamer.set(slot, phi.into());
        }
        builder.rewrite(block, |builder, id| {
            !renamer.promote_access(builder, id, &slots) && !uses.is_promoted(id)
        });
        phis.connect(builder.function, block, &renamer.current);
    }
    renamer.replacements.apply(function);
    phis.insert_live(function, first_phi);
    Ok(true)
}

struct Renamer {
    /// By slot: its value at the point that the walk has reached.
    current: Vec<Value>,
    undo: Vec<(usize, Value)>,
    replacements: Replacements,
}

impl Renamer {
    fn set(&mut self, slot: usize, value: Value) {
        self.undo.push((slot, std::mem::replace(&mut self.current[slot], value)));
    }

    fn roll_back(&mut self, mark: usize) {
        for (slot, value) in self.undo.drain(mark..).rev() {
            self.current[slot] = value;
        }
    }

    /// Says whether `id` was an access to slots.
    fn promote_access(&mut self, builder: &mut Builder, id: InstId, slots: &Slots) -> bool {
        let Some(covered) = slots.covered_by(id) else { return false };
        if let [_, stored] = *builder.function.operands(id) {
            slots.scatter(builder, covered, stored, |slot, value| self.set(slot, value));
        } else {
            let value = slots.gather(builder, covered, builder.function[id].ty, &self.current);
            self.replacements.insert(id, value);
        }
        true
    }
}
