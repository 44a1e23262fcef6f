//! Finds the waits and no-ops that are stronger than needed.
//!
//! Each is weakened on trial, and the analyses run over a window of its block. The weaker form will
//! do if they find nothing new, and if by the window's end nothing more is in flight than before.
//! Later trials see the earlier changes, so all the advice can be taken together.

use gfxc_mc::{Inst, Operand};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, Tag};
use gfxc_targets::sync::{Counter, CounterModel, Waits};

use super::draft::{Draft, Origin};
use super::lift::Function;
use crate::flow::{self, Analysis, Link, Routine, starts_pair};
use crate::hazards::HazardFinder;
use crate::strictness::Strictness;
use crate::waits::GapFinder;
use crate::{wait_instructions, waits_of};

/// How many instructions after a wait or no-op are looked at.
const WINDOW: usize = 48;
/// Stands for a block when a window starts in the middle of one.
const NO_BLOCK: usize = usize::MAX;

/// A node, and what would do in its place: perhaps nothing.
pub(super) type Slack = (u32, Vec<Inst>);

/// Some instructions of a block.
#[derive(Clone, Copy)]
struct Window<'a> {
    /// The block, if they start it.
    block: usize,
    insts: &'a [Inst],
    link: Link,
    /// Nothing runs after them.
    is_final: bool,
}

/// An analysis that can be asked about changes just ahead of it.
trait Probe {
    fn start_block(&mut self, block: usize);
    fn advance(&mut self, window: Window);
    /// Whether `changed` is as safe as `original`. Both start where it stands.
    fn accepts(&mut self, original: Window, changed: Window) -> bool;
}

struct Prober<'a, A: Analysis> {
    routine: Routine<'a>,
    analysis: A,
    entries: Vec<A::State>,
    state: A::State,
}

impl<'a, A: Analysis + 'a> Prober<'a, A> {
    fn boxed(routine: Routine<'a>, new: fn(&Routine<'a>) -> A) -> Box<dyn Probe + 'a> {
        let mut analysis = new(&routine);
        let entries = flow::solve(&routine, &mut analysis).states;
        Box::new(Prober { routine, analysis, entries, state: A::State::default() })
    }

    /// Runs the analysis over `window`, and counts what it finds.
    fn run(&mut self, window: Window) -> usize {
        let mut found = Vec::new();
        self.analysis.enter(window.block, &self.state);
        for issue in self.routine.issues(window.insts, window.link, 0) {
            self.analysis.step(&issue, &mut found);
        }
        self.analysis.leave(window.insts.len(), &mut found);
        found.len()
    }

    fn snapshot(&mut self) -> A::State {
        let mut state = A::State::default();
        self.analysis.merge_into(&mut state);
        state
    }
}

impl<'a, A: Analysis + 'a> Probe for Prober<'a, A> {
    fn start_block(&mut self, block: usize) {
        self.state = std::mem::take(&mut self.entries[block]);
    }

    fn advance(&mut self, window: Window) {
        self.run(window);
        self.state = self.snapshot();
    }

    fn accepts(&mut self, original: Window, changed: Window) -> bool {
        let found = self.run(original);
        let mut end = self.snapshot();
        self.run(changed) <= found && (changed.is_final || !self.analysis.merge_into(&mut end))
    }
}

/// The nodes that are `needed` are left alone.
pub(super) fn find(function: &Function, draft: &Draft, needed: &[u32]) -> Vec<Slack> {
    let [described, advised] =
        [Strictness::Described, Strictness::Advised].map(|level| draft.routine(function, level));
    let mut probes = [
        Prober::boxed(described, GapFinder::new),
        Prober::boxed(described, HazardFinder::new),
        Prober::boxed(advised, GapFinder::new),
    ];
    let mut found = Vec::new();
    for block in 0..draft.code.blocks.len() {
        probes.iter_mut().for_each(|probe| probe.start_block(block));
        search_block(&described, block, &draft.origins[block], needed, &mut probes, &mut found);
    }
    found
}

fn search_block(
    routine: &Routine,
    block: usize,
    origins: &[Origin],
    needed: &[u32],
    probes: &mut [Box<dyn Probe + '_>],
    found: &mut Vec<Slack>,
) {
    let insts = &routine.code.blocks[block].insts;
    let (link, is_last) = (routine.link(block), routine.successors(block).next().is_none());
    // The instructions that the probes have yet to pass, as they have been changed.
    let (mut behind, mut entered) = (Vec::<Inst>::new(), block);
    for (position, (inst, origin)) in insts.iter().zip(origins).enumerate() {
        let is_candidate = (inst.op.is(Tag::Wait) || matches!(inst.op, Op::SNop | Op::VNop))
            && !needed.contains(&origin.node());
        let (&Origin::Node(node), true) = (origin, is_candidate) else {
            behind.push(*inst);
            continue;
        };
        // A window starts before the run of waits, whose first may cure the instruction before it.
        let other = behind.iter().rposition(|inst| !inst.op.is(Tag::Wait)).unwrap_or(0);
        let mut start = other.max(behind.len().saturating_sub(WINDOW));
        start -= usize::from(start > 0 && starts_pair(&behind[start - 1]));
        if start > 0 {
            let passed = Window {
                block: entered,
                insts: &behind[..start],
                link: Link::Own,
                is_final: false,
            };
            probes.iter_mut().for_each(|probe| probe.advance(passed));
            behind.drain(..start);
            entered = NO_BLOCK;
        }
        let mut end = insts.len().min(position + WINDOW);
        end += usize::from(end < insts.len() && starts_pair(&insts[end - 1]));
        let ends_block = end == insts.len();
        let link = if ends_block { link } else { Link::Own };
        let with = |middle: &[Inst]| [&behind, middle, &insts[position + 1..end]].concat();
        let original = with(&[*inst]);
        let original =
            Window { block: entered, insts: &original, link, is_final: ends_block && is_last };
        let mut will_do = |middle: &[Inst]| {
            let changed = with(middle);
            probes
                .iter_mut()
                .all(|probe| probe.accepts(original, Window { insts: &changed, ..original }))
        };
        let weaker = match waits_of(routine.target, inst) {
            Some(waits) => weaker_wait(routine.target, waits, &mut will_do),
            None if inst.op.is(Tag::Wait) => None,
            None => shorter_padding(inst, &mut will_do),
        };
        behind.extend(weaker.as_deref().unwrap_or(&[*inst]));
        found.extend(weaker.map(|weaker| (node, weaker)));
    }
}

/// The last of `1..=most` that `will_do`, if any does. Those before one that does are taken to.
fn furthest(most: u8, mut will_do: impl FnMut(u8) -> bool) -> Option<u8> {
    if most == 0 || !will_do(1) {
        return None;
    }
    let (mut good, mut bad) = (1, most + 1);
    while good + 1 < bad {
        let middle = good.midpoint(bad);
        *(if will_do(middle) { &mut good } else { &mut bad }) = middle;
    }
    Some(good)
}

fn shorter_padding(inst: &Inst, will_do: &mut impl FnMut(&[Inst]) -> bool) -> Option<Vec<Inst>> {
    if will_do(&[]) {
        return Some(Vec::new());
    }
    let extra = inst.operands().first()?.as_constant()?.min(i8::MAX as u64) as u8;
    let shortened = |saved: u8| {
        let mut shorter = *inst;
        shorter.operands_mut()[0] = Operand::constant((extra - saved).into());
        vec![shorter]
    };
    furthest(extra, |saved| will_do(&shortened(saved))).map(shortened)
}

fn weaker_wait(
    target: &Target,
    original: Waits,
    will_do: &mut impl FnMut(&[Inst]) -> bool,
) -> Option<Vec<Inst>> {
    let model = CounterModel::of(target);
    let spelt = |waits| wait_instructions(target, waits).collect::<Vec<_>>();
    // Machine code does not show what a wait for transfers alone is for.
    let is_for_transfers = |counter: Counter| {
        model.async_stages().iter().any(|stage| stage.counter == counter)
            && !model.drained_at_calls().contains(counter)
    };
    let mut waits = original;
    for (counter, count) in original.iter().filter(|(counter, _)| !is_for_transfers(*counter)) {
        let without = waits.only(|other| other != counter);
        let raised = |by: u8| {
            let mut raised = without;
            raised.require(counter, count + by);
            raised
        };
        let rule = model.counters().iter().find(|rule| rule.counter == counter);
        let room = rule.map_or(0, |rule| rule.max_wait.saturating_sub(count));
        if will_do(&spelt(without)) {
            waits = without;
        } else if let Some(by) = furthest(room, |by| will_do(&spelt(raised(by)))) {
            waits = raised(by);
        }
    }
    (waits != original).then(|| spelt(waits))
}
