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
    let (mut hints, mut spare) = (Vec::new(), Vec::new());
    let mut delays = target.has(Op::SDelayAlu).then(delays::Tracker::new);
    for block in &mut code.blocks {
        if target.has(Op::SClause) {
            clauses::find(target, &block.insts, &mut hints);
            insert(&mut block.insts, &mut hints, &mut spare);
        }
        if let Some(delays) = &mut delays {
            delays.find(target, &block.insts, &mut hints);
            insert(&mut block.insts, &mut hints, &mut spare);
        }
    }
}

/// An instruction with one number, and the position that it goes before.
struct Hint {
    position: usize,
    op: Op,
    number: u32,
}

/// Empties `hints`, which are in order, into `insts`. `spare` is memory to work in.
fn insert(insts: &mut Vec<Inst>, hints: &mut Vec<Hint>, spare: &mut Vec<Inst>) {
    if hints.is_empty() {
        return;
    }
    if spare.capacity() < insts.len() + hints.len() {
        *spare = Vec::with_capacity(insts.len() + hints.len());
    }
    spare.clear();
    let mut copied = 0;
    for Hint { position, op, number } in hints.drain(..) {
        spare.extend_from_slice(&insts[std::mem::replace(&mut copied, position)..position]);
        spare.push(Inst::new(op, &[gfxc_mc::Operand::constant(number.into())]));
    }
    spare.extend_from_slice(&insts[copied..]);
    std::mem::swap(insts, spare);
}
