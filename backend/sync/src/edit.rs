//! Adds and removes a block's instructions in place, moving each of the others once at most.

use std::ops::Range;

use gfxc_mc::Inst;
use gfxc_targets::isa::Op;

/// Changes to one block, gathered from first to last. It keeps its memory from block to block.
#[derive(Default)]
pub(crate) struct Editor {
    changes: Vec<Change>,
    added: Vec<Inst>,
}

struct Change {
    /// Positions in the block as it was.
    old: Range<usize>,
    /// Positions in [`Editor::added`].
    added: Range<usize>,
    /// Where those go.
    place: usize,
}

impl Change {
    fn end(&self) -> usize {
        self.place + self.added.len()
    }
}

impl Editor {
    /// Puts `new` where `old` is. Anything of `old` before the end of the last change is left out.
    pub fn replace(&mut self, old: Range<usize>, new: impl IntoIterator<Item = Inst>) {
        let (done, end) = self.changes.last().map_or((0, 0), |last| (last.old.end, last.end()));
        let (old, first) = (old.start.max(done)..old.end.max(done), self.added.len());
        self.added.extend(new);
        let place = end + old.start - done;
        self.changes.push(Change { old, added: first..self.added.len(), place });
    }

    /// The instruction that one added at `position` of `insts` would follow, to be changed.
    pub fn before(&mut self, insts: &[Inst], position: usize) -> Option<&mut Inst> {
        if position > self.changes.last().map_or(0, |last| last.old.end) {
            self.replace(position - 1..position, [insts[position - 1]]);
        }
        self.added.get_mut(self.changes.last()?.added.clone())?.last_mut()
    }

    /// Makes the changes, and forgets them.
    pub fn apply(&mut self, insts: &mut Vec<Inst>) {
        let Some(last) = self.changes.last() else { return };
        let (old_length, length) = (insts.len(), last.end() + insts.len() - last.old.end);
        insts.reserve_exact(length.saturating_sub(old_length));
        insts.resize_with(length.max(old_length), || Inst::blank(Op::SNop, None));
        // What is kept after each change, and where it goes.
        let runs = self.changes.iter().enumerate().map(|(index, change)| {
            let end = self.changes.get(index + 1).map_or(old_length, |next| next.old.start);
            (change.old.end..end, change.end())
        });
        // In these orders, no run lands on one that has yet to move.
        let earlier = runs.clone().filter(|(run, place)| *place < run.start);
        let later = runs.rev().filter(|(run, place)| *place > run.start);
        earlier.chain(later).for_each(|(run, place)| insts.copy_within(run, place));
        for change in self.changes.drain(..) {
            insts[change.place..change.end()].copy_from_slice(&self.added[change.added]);
        }
        insts.truncate(length);
        self.added.clear();
    }
}

#[cfg(test)]
mod tests {
    use gfxc_mc::Operand;

    use super::*;

    fn numbered(number: usize) -> Inst {
        Inst::new(Op::SNop, &[Operand::constant(number as u64)])
    }

    #[test]
    fn every_mix_of_three_changes_equals_splicing() {
        let mut editor = Editor::default();
        // For each change, three digits: how many are kept before it, removed, and added.
        for case in 0..3_usize.pow(9) {
            let digit = |index: usize| case / 3_usize.pow(index as u32) % 3;
            let mut insts: Vec<Inst> = (0..12).map(numbered).collect();
            let (mut expected, mut done) = (Vec::new(), 0);
            for first in [0, 3, 6] {
                let start = done + digit(first);
                let new = (0..digit(first + 2)).map(|index| numbered(100 + first + index));
                expected.extend(insts[done..start].iter().copied().chain(new.clone()));
                done = start + digit(first + 1);
                editor.replace(start..done, new);
            }
            expected.extend(&insts[done..]);
            editor.apply(&mut insts);
            assert_eq!(insts, expected, "case {case}");
        }
    }
}
