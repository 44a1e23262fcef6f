//! Marks each run of loads of one kind as a clause, which no other wave interrupts.

use gfxc_mc::Inst;
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, Tag, Tags};

use super::Hint;

/// A load has one of these, and those of a clause have the same.
const KINDS: Tags = Tags::of(&[Tag::Smem, Tag::Global, Tag::Scratch, Tag::Flat, Tag::Buffer]);
const EXCLUDED: Tags = Tags::of(&[Tag::Store, Tag::ToLds, Tag::CrossLane, Tag::SideEffects]);

pub fn find(target: &Target, insts: &[Inst], hints: &mut Vec<Hint>) {
    let kind = |inst: &Inst| {
        let tags = inst.op.info().tags;
        if tags.contains(Tag::Load) && !tags.intersects(EXCLUDED) { tags.0 & KINDS.0 } else { 0 }
    };
    let mut position = 0;
    for run in insts.chunk_by(|a, b| kind(a) != 0 && kind(a) == kind(b)) {
        for clause in run.chunks(target.facts().longest_clause.max(1) as usize) {
            if clause.len() > 1 {
                hints.push(Hint { position, op: Op::SClause, number: clause.len() as u32 - 1 });
            }
            position += clause.len();
        }
    }
}
