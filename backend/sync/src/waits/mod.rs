//! Finds and inserts the counter waits that a function needs.
//!
//! A forward analysis keeps a [`Scoreboard`] and the ages of async [`Marks`]. The waits that stand
//! between two other instructions are taken together with what the second one needs, and rewritten
//! as the fewest instructions.

mod marks;
mod queue;
mod scoreboard;

use std::ops::Range;

use gfxc_mc::{Code, Inst, Marker, Reg};
use gfxc_targets::Target;
use gfxc_targets::isa::{Flow, Tag};
use gfxc_targets::sync::{Classes, Counter, CounterModel, Counters, Dependence, Event, Waits};

use crate::edit::Editor;
use crate::flow::{self, Analysis, InstId, Issue, Routine};
use crate::footprint::Footprint;
use crate::strictness::Strictness;
use crate::view::View;
use crate::{FunctionKind, make, waits_of};
use marks::{MarkAges, Marks};
use scoreboard::{InFlight, Scoreboard};

/// A wait that the code lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingWait {
    pub block: usize,
    /// The instruction that needs it, or the block's length.
    pub position: usize,
    pub waits: Waits,
}

/// The waits that `code` is sure to lack, each found as if the earlier ones had been added. Those
/// that matter only if two addresses overlap are left out.
pub fn missing_waits(target: &Target, code: &Code, kind: FunctionKind) -> Vec<MissingWait> {
    let strictness = Strictness::Described;
    let gaps = find(&Routine { strictness, ..Routine::compiled(target, code, kind) });
    let gaps = gaps.into_iter().filter(|gap| !gap.missing.is_none());
    gaps.map(|gap| MissingWait { block: gap.block, position: gap.waits.end, waits: gap.missing })
        .collect()
}

/// Adds the weakest sufficient waits and a kernel's prologue, drops soft waits that have nothing to
/// wait for, and merges neighbouring waits. No wait is soft afterwards.
pub fn insert_waits(target: &Target, code: &mut Code, kind: FunctionKind) {
    if kind == FunctionKind::Kernel {
        add_prologue(target, code);
    }
    let mut editor = Editor::default();
    for gaps in find(&Routine::compiled(target, code, kind)).chunk_by(|a, b| a.block == b.block) {
        let insts = &mut code.blocks[gaps[0].block].insts;
        for gap in gaps {
            let markers = insts[gap.waits.clone()].iter().filter(|inst| inst.marker().is_some());
            let waits = make::wait_instructions(target, gap.kept.and(gap.missing));
            editor.replace(gap.waits.clone(), markers.copied().chain(waits));
        }
        editor.apply(insts);
    }
}

fn add_prologue(target: &Target, code: &mut Code) {
    let mut prologue = Vec::new();
    for part in CounterModel::of(target).kernel_prologue() {
        make::append_actions(target, part.actions, &mut prologue);
    }
    let Some(entry) = code.blocks.first_mut() else { return };
    let is_same = |(a, b): &(&Inst, &Inst)| a.op == b.op && a.operands() == b.operands();
    let present = prologue.iter().zip(&entry.insts).take_while(is_same).count();
    entry.insts.splice(present..present, prologue.drain(present..));
}

/// Why an instruction must wait.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reason {
    /// It uses the result of an event.
    Result(Event, Reg),
    /// It overwrites a source of an event.
    Source(Event, Reg),
    Dependence(&'static Dependence),
    /// It is the first of a called function.
    Entry,
    Return,
}

/// One counter's share of what an instruction must wait for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub counter: Counter,
    pub count: u8,
    /// The instruction to wait for.
    pub origin: InstId,
    pub reason: Reason,
}

/// A place between two instructions whose waits must change.
#[derive(Clone)]
pub(crate) struct Gap {
    pub block: usize,
    /// The positions of the waits that are there now.
    pub waits: Range<usize>,
    /// What those do, less the soft counts that have nothing to wait for.
    kept: Waits,
    pub missing: Waits,
    /// What `missing` is made of, if the routine asks for traces.
    pub unmet: Vec<Need>,
}

pub(crate) fn find(routine: &Routine) -> Vec<Gap> {
    flow::solve(routine, &mut GapFinder::new(routine)).findings
}

#[derive(Default)]
pub(crate) struct State {
    in_flight: InFlight,
    marks: MarkAges,
}

/// The waits that have been seen since the last other instruction.
#[derive(Clone, Copy)]
struct Run {
    length: usize,
    has_soft: bool,
    hard: Waits,
    soft: Waits,
    /// What the waits for async marks come to.
    marked: Waits,
}

impl Run {
    const EMPTY: Run = Run {
        length: 0,
        has_soft: false,
        hard: Waits::NONE,
        soft: Waits::NONE,
        marked: Waits::NONE,
    };
}

pub(crate) struct GapFinder<'a> {
    routine: Routine<'a>,
    model: CounterModel,
    /// The function turns off hardware's own checks, so that more instructions raise events.
    expert: bool,
    /// The instructions that wait by themselves, or must wait for more than their registers.
    special: Classes,
    board: Scoreboard,
    marks: Marks,
    block: usize,
    run: Run,
    /// What must hold when the run ends.
    needs: Vec<Need>,
}

fn waits_for(needs: &[Need]) -> Waits {
    let mut waits = Waits::NONE;
    needs.iter().for_each(|need| waits.require(need.counter, need.count));
    waits
}

impl<'a> GapFinder<'a> {
    pub fn new(routine: &Routine<'a>) -> Self {
        let model = CounterModel::of(routine.target);
        let expert = model.expert_switch().is_some_and(|class| {
            let mut insts = routine.insts().filter(|inst| inst.op.is(Tag::SideEffects));
            insts.any(|inst| model.classify(&View::new(routine.target, inst)).contains(class))
        });
        let implicit = model.implicit_waits().iter().map(|rule| rule.class);
        GapFinder {
            routine: *routine,
            special: implicit.chain(model.dependences().iter().map(|rule| rule.class)).collect(),
            model,
            expert,
            board: Scoreboard::new(model, routine.strictness, expert),
            marks: Marks::new(model, routine.code),
            block: 0,
            run: Run::EMPTY,
            needs: Vec::new(),
        }
    }

    /// Adds what an instruction needs for reasons other than its registers.
    #[inline]
    fn add_dependences(&mut self, classes: Classes) {
        for rule in self.model.dependences().iter().filter(|rule| classes.contains(rule.class)) {
            if Strictness::of_dependence(rule) <= self.routine.strictness {
                let reason = Reason::Dependence(rule);
                self.board.event_needs(rule.events, reason, &mut self.needs);
                self.board.drain_needs(rule.counters, classes, reason, &mut self.needs);
            }
        }
    }

    fn add_marker(&mut self, marker: Marker, position: usize, found: &mut Vec<Gap>) {
        match marker {
            Marker::Mark { .. } => self.close_run(position, found),
            Marker::Wait { .. } => self.run.length += 1,
        }
        let waits = self.marks.apply(marker);
        let drained = Counters(waits.counters().0 & self.board.unreliable().0);
        self.run.marked = self.run.marked.and(waits).and(Waits::zero(drained));
    }

    fn add_wait(&mut self, inst: &Inst, mut waits: Waits, classes: Classes) {
        self.run.length += 1;
        self.run.has_soft |= inst.soft;
        if inst.soft {
            let earlier = self.needs.len();
            self.add_dependences(classes);
            waits = waits.and(waits_for(&self.needs[earlier..]));
            self.needs.truncate(earlier);
        }
        let kind = if inst.soft { &mut self.run.soft } else { &mut self.run.hard };
        *kind = kind.and(waits);
    }

    /// Ends the current run of waits at `end`, and lets it happen with whatever it lacks.
    #[inline]
    fn close_run(&mut self, end: usize, found: &mut Vec<Gap>) {
        if self.run.length > 0 || !self.needs.is_empty() {
            self.settle(end, found);
        }
    }

    fn settle(&mut self, end: usize, found: &mut Vec<Gap>) {
        let run = std::mem::replace(&mut self.run, Run::EMPTY);
        let needs = waits_for(&self.needs);
        let all = run.hard.and(run.soft).and(run.marked).and(needs);
        let needs = needs.only(|counter| !self.board.is_implied(counter, &all)).and(run.marked);
        // A count that another implies is not waited for, so it has no effect of its own.
        let all = run.hard.and(run.soft).and(needs);
        if self.marks.are_followed() {
            let early = self.board.unreliable();
            self.marks
                .wait(all.only(|counter| !early.contains(counter) || all.get(counter) == Some(0)));
        }
        let useful = self.board.wait(all);
        let kept = run.hard.and(run.soft.only(|counter| useful.contains(counter)));
        let is_kept =
            |counter| kept.get(counter).is_some_and(|count| Some(count) <= needs.get(counter));
        let missing = needs.only(|counter| !is_kept(counter));
        let is_untidy = (run.has_soft || run.length > 1) && !self.routine.traces;
        if is_untidy || !missing.is_none() {
            let is_unmet = |need: &Need| missing.get(need.counter) == Some(need.count);
            self.needs.retain(|need| self.routine.traces && is_unmet(need));
            let (block, waits, unmet) = (self.block, end - run.length..end, self.needs.clone());
            found.push(Gap { block, waits, kept, missing, unmet });
        }
        self.needs.clear();
    }

    fn cross_call(&mut self) {
        self.board.cross_call();
        self.marks.cross_call(self.model.drained_at_calls());
    }
}

impl Analysis for GapFinder<'_> {
    type State = State;
    type Finding = Gap;

    fn must_be_exact(&self) -> bool {
        self.routine.traces || self.marks.are_followed()
    }

    fn initial(&mut self) -> State {
        let mut state = State::default();
        if self.routine.kind == FunctionKind::Callable {
            self.board.load(&state.in_flight);
            self.cross_call();
            self.merge_into(&mut state);
        }
        state
    }

    fn enter(&mut self, block: usize, state: &State) {
        self.block = block;
        self.board.load(&state.in_flight);
        self.marks.load(&state.marks);
        if block == 0 && self.routine.kind == FunctionKind::Callable {
            let (origin, reason) = (InstId::UNKNOWN, Reason::Entry);
            let drained = self.model.drained_at_calls().iter();
            self.needs.extend(drained.map(|counter| Need { counter, count: 0, origin, reason }));
        }
    }

    fn step(&mut self, issue: &Issue, found: &mut Vec<Gap>) {
        let Issue { ref view, position, flow, .. } = *issue;
        if let Some(marker) = view.inst.marker() {
            return self.add_marker(marker, position, found);
        }
        let classes = view.classes(|half| self.model.classify(half));
        if let Some(waits) = waits_of(view.target, view.inst) {
            return self.add_wait(view.inst, waits, classes);
        }
        let event = self.model.event(classes);
        let expert_event = self.expert.then(|| self.model.expert_event(classes)).flatten();
        if event.is_none() && expert_event.is_none() && self.board.is_idle() {
            self.close_run(position, found);
        } else {
            let mut used = Footprint::EMPTY;
            used.add(view);
            if self.routine.strictness == Strictness::Agreed && self.run.length > 0 {
                // A wait on one counter may show that another needs none.
                self.board.wait(self.run.hard);
            }
            let is_special = classes.intersects(self.special);
            if is_special {
                self.board.wait_implicitly(classes);
            }
            self.board.register_needs(view, classes, &used, &mut self.needs);
            if is_special {
                self.add_dependences(classes);
            }
            if flow == Flow::Indirect {
                let drained = self.model.drained_at_calls();
                self.board.drain_needs(drained, classes, Reason::Return, &mut self.needs);
            }
            self.close_run(position, found);
            for rule in event.into_iter().chain(expert_event) {
                self.board.issue(rule, &used, issue.id);
                self.marks.issue(rule.event);
            }
        }
        if flow == Flow::Call {
            self.cross_call();
        }
    }

    fn leave(&mut self, length: usize, found: &mut Vec<Gap>) {
        self.close_run(length, found);
    }

    fn merge_into(&mut self, state: &mut State) -> bool {
        self.board.merge_into(&mut state.in_flight) | self.marks.merge_into(&mut state.marks)
    }
}
