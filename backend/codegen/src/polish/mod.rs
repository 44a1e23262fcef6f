//! Passes over code whose registers are allocated. They only make it shorter or quicker.

mod clauses;
mod delays;
mod moves;
mod pairs;
mod shorten;

use gfxc_mc::{Code, Inst};
use gfxc_targets::Target;
use gfxc_targets::isa::Op;

/// Picks shorter instructions, and pairs those that can be issued together. Every instruction must
/// have its form.
pub fn before_waits(target: &Target, code: &mut Code) {
    let has_pairs = target.wave32() && target.instruction_set().dual_opcode(Op::VMovB32).is_some();
    let mut pairer = has_pairs.then(pairs::Pairer::default);
    for block in &mut code.blocks {
        moves::join(target, &mut block.insts);
        block.insts.iter_mut().for_each(|inst| shorten::run(target, inst));
        if let Some(pairer) = &mut pairer {
            pairer.run(target, &mut block.insts);
        }
    }
}

/// Adds the hints that tell the hardware what belongs together and what must wait. Nothing may be
/// inserted afterwards, since they count instructions.
pub fn add_hints(target: &Target, code: &mut Code) {
    let mut hints = Vec::new();
    let has_clauses = target.has(Op::SClause);
    let mut delays = target.has(Op::SDelayAlu).then(delays::Tracker::new);
    for block in code.blocks.iter_mut().filter(|block| block.insts.len() > 1) {
        if has_clauses {
            clauses::find(target, &block.insts, &mut hints);
            insert(&mut block.insts, &mut hints);
        }
        if let Some(delays) = &mut delays {
            delays.find(target, &block.insts, &mut hints);
            insert(&mut block.insts, &mut hints);
        }
    }
}

/// An instruction with one number, and the position that it goes before.
struct Hint {
    position: usize,
    op: Op,
    number: u32,
}

/// Empties `hints`, which are in order, into `insts`.
fn insert(insts: &mut Vec<Inst>, hints: &mut Vec<Hint>) {
    let mut end = insts.len();
    insts.reserve_exact(hints.len());
    insts.resize_with(end + hints.len(), || Inst::blank(Op::SNop, None));
    while let Some(Hint { position, op, number }) = hints.pop() {
        let place = position + hints.len();
        insts.copy_within(position..end, place + 1);
        insts[place] = Inst::new(op, &[gfxc_mc::Operand::constant(number.into())]);
        end = position;
    }
}
