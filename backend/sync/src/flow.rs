//! Forward dataflow over a function's blocks, shared by the wait and hazard analyses.
//!
//! Blocks are swept in reverse postorder until no entry state grows. A transfer assumes that its
//! own findings get cured, so it is not monotone; entry states only accumulate, which still ends.
//! What a block found on its last visit holds for its final entry state.

use std::ops::Range;

use gfxc_mc::{Code, Inst};

/// An analysis that walks through blocks with one working state.
pub(crate) trait Analysis {
    /// What is kept for the entry of each block.
    type State: Default;
    type Finding: Clone;

    /// Makes `state` the working state, at the start of `block`.
    fn enter(&mut self, block: usize, state: &Self::State);

    /// Moves past `insts[position]`.
    fn step(&mut self, insts: &[Inst], position: usize, found: &mut Vec<Self::Finding>);

    /// Called after the last instruction of a block.
    fn leave(&mut self, _insts: &[Inst], _found: &mut Vec<Self::Finding>) {}

    /// Adds the working state to `state`, and tells whether that changed it.
    fn merge_into(&mut self, state: &mut Self::State) -> bool;
}

/// The findings of `analysis` in layout order. `entry` is the state in which the function starts.
pub(crate) fn solve<A: Analysis>(
    code: &Code,
    analysis: &mut A,
    entry: A::State,
) -> Vec<A::Finding> {
    let count = code.blocks.len();
    let mut states: Vec<A::State> = std::iter::once(entry)
        .chain(std::iter::repeat_with(Default::default))
        .take(count)
        .collect();
    let order = sweep_order(code);
    let mut stale = vec![true; count];
    let mut stale_count = count;
    let mut findings = Vec::new();
    let mut latest: Vec<Range<usize>> = vec![0..0; count];
    while stale_count > 0 {
        for &index in &order {
            if !std::mem::take(&mut stale[index]) {
                continue;
            }
            stale_count -= 1;
            let block = &code.blocks[index];
            let start = findings.len();
            analysis.enter(index, &states[index]);
            let mut flow_to = |analysis: &mut A, next: usize| {
                if next < count && analysis.merge_into(&mut states[next]) && !stale[next] {
                    stale[next] = true;
                    stale_count += 1;
                }
            };
            for (position, inst) in block.insts.iter().enumerate() {
                analysis.step(&block.insts, position, &mut findings);
                // A taken branch skips the jump that may follow it, so each has its own state.
                if let Some(next) =
                    (position + 2 >= block.insts.len()).then(|| inst.target()).flatten()
                {
                    flow_to(analysis, next as usize);
                }
            }
            analysis.leave(&block.insts, &mut findings);
            if block.falls_through() {
                flow_to(analysis, index + 1);
            }
            latest[index] = start..findings.len();
        }
    }
    latest.into_iter().flat_map(|range| &findings[range]).cloned().collect()
}

/// Every block, each before its successors wherever loops allow.
fn sweep_order(code: &Code) -> Vec<usize> {
    let count = code.blocks.len();
    let mut seen = vec![false; count];
    let mut order = Vec::with_capacity(count);
    let mut path = Vec::new();
    for root in 0..count {
        if !std::mem::replace(&mut seen[root], true) {
            path.push(root);
        }
        while let Some(&block) = path.last() {
            match code.successors(block).find(|&next| seen.get(next) == Some(&false)) {
                Some(next) => {
                    seen[next] = true;
                    path.push(next);
                }
                None => order.extend(path.pop()),
            }
        }
    }
    order.reverse();
    order
}
