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
    let (mut position, longest) = (0, target.facts().longest_clause as usize);
    while let Some(skipped) = insts[position..].iter().position(|inst| kind(inst) != 0) {
        position += skipped;
        let is_alike = |inst: &&Inst| kind(inst) == kind(&insts[position]);
        let more = insts[position..].iter().take(longest).skip(1).take_while(is_alike).count();
        if more > 0 {
            hints.push(Hint { position, op: Op::SClause, number: more as u32 });
        }
        position += 1 + more;
    }
}
