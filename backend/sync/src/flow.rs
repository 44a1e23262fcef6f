//! Forward dataflow over a function's blocks, shared by the wait and hazard analyses.
//!
//! Blocks are swept in reverse postorder until no entry state grows. A transfer assumes that its
//! own findings get cured, so it is not monotone; entry states only accumulate, which still ends.
//! What a block found on its last visit holds for its final entry state.

use std::ops::Range;

use gfxc_mc::{Code, Inst};
use gfxc_targets::Target;
use gfxc_targets::isa::{Flow, Form};

use crate::FunctionKind;
use crate::strictness::Strictness;
use crate::view::View;

/// A function, and how to analyse it.
#[derive(Clone, Copy)]
pub(crate) struct Routine<'a> {
    pub target: &'a Target,
    pub code: &'a Code,
    pub kind: FunctionKind,
    /// One for each block, or none if all are [`Link::Own`].
    pub links: &'a [Link],
    pub strictness: Strictness,
    /// Findings must name the instruction that started them, which takes more state.
    pub traces: bool,
}

/// Where control goes when it reaches the end of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// Where the last instruction says.
    Own,
    /// On to this block, which need not be the next.
    Falls(u32),
    /// To this block, by the last instruction. A call or a return is then just a jump.
    Jumps(u32),
    /// To another function, which returns in this one's stead.
    TailCall,
    /// The wave ends, or leaves for code that is not followed.
    Nowhere,
}

/// The number of an instruction in its function, counting through all blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct InstId(pub u32);

impl InstId {
    /// Stands for whatever ran on the other side of a call, and for a cure that is not there yet.
    pub const UNKNOWN: InstId = InstId(u32::MAX);
}

/// An instruction, or a pair that is issued as one.
#[derive(Clone, Copy)]
pub(crate) struct Issue<'a> {
    pub view: View<'a>,
    pub id: InstId,
    pub position: usize,
    pub flow: Flow,
    /// The rest of the block.
    pub following: &'a [Inst],
}

/// Whether it is issued together with the next instruction.
#[inline]
pub(crate) fn starts_pair(inst: &Inst) -> bool {
    matches!(inst.form, Some(Form::DualX | Form::Dual3X))
}

impl<'a> Routine<'a> {
    /// The compiler's view of a function.
    pub fn compiled(target: &'a Target, code: &'a Code, kind: FunctionKind) -> Self {
        Routine { target, code, kind, links: &[], strictness: Strictness::Aliased, traces: false }
    }

    pub fn insts(&self) -> impl Iterator<Item = &'a Inst> + use<'a> {
        self.code.blocks.iter().flat_map(|block| &block.insts)
    }

    pub fn link(&self, block: usize) -> Link {
        self.links.get(block).copied().unwrap_or(Link::Own)
    }

    /// The block that control enters from the end of `block`, if no branch is taken.
    pub fn follower(&self, block: usize) -> Option<usize> {
        let next = match self.link(block) {
            Link::Own => self.code.blocks[block].falls_through().then_some(block + 1),
            Link::Falls(next) | Link::Jumps(next) => Some(next as usize),
            Link::TailCall | Link::Nowhere => None,
        };
        next.filter(|&next| next < self.code.blocks.len())
    }

    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> + use<'a> {
        let last_two = self.code.blocks[block].insts.iter().rev().take(2);
        last_two.filter_map(Inst::target).map(|next| next as usize).chain(self.follower(block))
    }

    /// What `insts` issue, when `link` follows them and the first has the number `first`.
    pub fn issues<'i>(
        &self,
        insts: &'i [Inst],
        link: Link,
        first: u32,
    ) -> impl Iterator<Item = Issue<'i>> + use<'a, 'i>
    where
        'a: 'i,
    {
        let (target, mut end) = (self.target, 0);
        // Machine code does not show which registers an index reaches.
        let indexes_anywhere = self.strictness >= Strictness::Aliased;
        std::iter::from_fn(move || {
            let (position, inst) = (end, insts.get(end)?);
            let partner = insts.get(position + 1).filter(|_| starts_pair(inst));
            end += 1 + usize::from(partner.is_some());
            let link = if end == insts.len() { link } else { Link::Own };
            let flow = match (inst.op.info().flow, link) {
                (Flow::Call | Flow::Indirect, Link::Jumps(_)) => Flow::Jump,
                (Flow::Indirect, Link::Nowhere) => Flow::Jump,
                (Flow::Indirect, Link::TailCall) => Flow::Call,
                (flow, _) => flow,
            };
            let (view, id) = (
                View { partner, indexes_anywhere, ..View::new(target, inst) },
                InstId(first + position as u32),
            );
            Some(Issue { view, id, position, flow, following: &insts[end..] })
        })
    }
}

/// An analysis that walks through blocks with one working state.
pub(crate) trait Analysis {
    /// What is kept for the entry of each block.
    type State: Default;
    type Finding: Clone;

    /// Whether a cure that nothing needs is worth a second solution to avoid.
    fn must_be_exact(&self) -> bool;

    /// The state in which the function starts.
    fn initial(&mut self) -> Self::State;

    /// Makes `state` the working state, at the start of `block`.
    fn enter(&mut self, block: usize, state: &Self::State);

    fn step(&mut self, issue: &Issue, found: &mut Vec<Self::Finding>);

    /// Called after the last instruction of a block, which has `length` of them.
    fn leave(&mut self, _length: usize, _found: &mut Vec<Self::Finding>) {}

    /// Adds the working state to `state`, and tells whether that changed it.
    fn merge_into(&mut self, state: &mut Self::State) -> bool;
}

pub(crate) struct Solution<A: Analysis> {
    /// In layout order.
    pub findings: Vec<A::Finding>,
    /// At the entry of each block.
    pub states: Vec<A::State>,
}

pub(crate) fn solve<A: Analysis>(routine: &Routine, analysis: &mut A) -> Solution<A> {
    let count = routine.code.blocks.len();
    let order = sweep_order(routine);
    let rest = std::iter::repeat_with(Default::default);
    let mut states: Vec<_> = std::iter::once(analysis.initial()).chain(rest).take(count).collect();
    let mut findings = sweep(routine, &order, analysis, &mut states);
    if analysis.must_be_exact() && !findings.is_empty() {
        // What an early visit to a loop let out may be cured on a later one. With the heads of
        // loops settled, the other blocks can forget it.
        let (mut is_passed, mut is_head) = (vec![false; count], vec![false; count]);
        for &block in &order {
            is_passed[block] = true;
            for next in routine.successors(block).filter(|&next| is_passed.get(next) == Some(&true))
            {
                is_head[next] = true;
            }
        }
        if is_head.contains(&true) {
            let others = states.iter_mut().zip(is_head).skip(1).filter(|(_, is_head)| !is_head);
            others.for_each(|(state, _)| *state = Default::default());
            findings = sweep(routine, &order, analysis, &mut states);
        }
    }
    Solution { findings, states }
}

/// Visits blocks until `states` no longer grow, and gives what the last visits found.
fn sweep<A: Analysis>(
    routine: &Routine,
    order: &[usize],
    analysis: &mut A,
    states: &mut [A::State],
) -> Vec<A::Finding> {
    let (blocks, count) = (&routine.code.blocks, states.len());
    let firsts: Vec<u32> = (blocks.iter())
        .scan(0, |next, block| Some(std::mem::replace(next, *next + block.insts.len() as u32)))
        .collect();
    let mut stale = vec![true; count];
    let mut stale_count = count;
    let mut findings = Vec::new();
    let mut latest: Vec<Range<usize>> = vec![0..0; count];
    while stale_count > 0 {
        for &index in order {
            if !std::mem::take(&mut stale[index]) {
                continue;
            }
            stale_count -= 1;
            let (insts, start) = (&blocks[index].insts, findings.len());
            analysis.enter(index, &states[index]);
            let mut flow_to = |analysis: &mut A, next: usize| {
                if next < count && analysis.merge_into(&mut states[next]) && !stale[next] {
                    stale[next] = true;
                    stale_count += 1;
                }
            };
            for issue in routine.issues(insts, routine.link(index), firsts[index]) {
                analysis.step(&issue, &mut findings);
                // A taken branch skips the jump that may follow it, so each has its own state.
                if issue.following.len() < 2
                    && let Some(next) = issue.view.inst.target()
                {
                    flow_to(analysis, next as usize);
                }
            }
            analysis.leave(insts.len(), &mut findings);
            if let Some(next) = routine.follower(index) {
                flow_to(analysis, next);
            }
            latest[index] = start..findings.len();
        }
    }
    latest.into_iter().flat_map(|range| &findings[range]).cloned().collect()
}

/// Every block, each before its successors wherever loops allow.
fn sweep_order(routine: &Routine) -> Vec<usize> {
    let count = routine.code.blocks.len();
    let mut seen = vec![false; count];
    let mut order = Vec::with_capacity(count);
    let mut path = Vec::with_capacity(count);
    for root in 0..count {
        if !std::mem::replace(&mut seen[root], true) {
            path.push(root);
        }
        while let Some(&block) = path.last() {
            match routine.successors(block).find(|&next| seen.get(next) == Some(&false)) {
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
