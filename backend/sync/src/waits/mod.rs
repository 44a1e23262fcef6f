//! Finds and inserts the counter waits that a function needs.
//!
//! A forward analysis keeps a [`Scoreboard`]. The waits that stand between two other instructions
//! are taken together with what the second one needs, and rewritten as the fewest instructions.

mod marks;
mod scoreboard;

use std::ops::Range;

use gfxc_mc::{Code, Inst, Marker};
use gfxc_targets::Target;
use gfxc_targets::isa::Flow;
use gfxc_targets::sync::{Classes, CounterModel, Counters, Waits};

use crate::edit::Editor;
use crate::flow::{self, Analysis};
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
    let gaps = analyse(target, code, kind, false).into_iter().filter(|gap| !gap.missing.is_none());
    gaps.map(|gap| MissingWait { block: gap.block, position: gap.waits.end, waits: gap.missing })
        .collect()
}

/// Adds the weakest sufficient waits and a kernel's prologue, drops soft waits that have nothing to
/// wait for, and merges neighbouring waits. No wait is soft afterwards.
pub fn insert_waits(target: &Target, code: &mut Code, kind: FunctionKind) {
    if kind == FunctionKind::Kernel {
        add_prologue(target, code);
    }
    for gaps in analyse(target, code, kind, true).chunk_by(|a, b| a.block == b.block) {
        let block = &mut code.blocks[gaps[0].block];
        let mut editor = Editor::new(&block.insts, gaps.len());
        for gap in gaps {
            editor.keep_until(gap.waits.start);
            editor.drop_until(gap.waits.end);
            let markers =
                block.insts[gap.waits.clone()].iter().filter(|inst| inst.marker().is_some());
            editor.new.extend(markers);
            editor.new.extend(make::wait_instructions(target, gap.kept.and(gap.missing)));
        }
        block.insts = editor.finish();
    }
}

fn add_prologue(target: &Target, code: &mut Code) {
    let mut prologue = Vec::new();
    make::append_actions(target, CounterModel::of(target).kernel_prologue(), &mut prologue);
    let Some(entry) = code.blocks.first_mut() else { return };
    let is_same = |(a, b): &(&Inst, &Inst)| a.op == b.op && a.operands() == b.operands();
    let present = prologue.iter().zip(&entry.insts).take_while(is_same).count();
    entry.insts.splice(present..present, prologue.drain(present..));
}

/// A place between two instructions whose waits must change.
#[derive(Clone)]
struct Gap {
    block: usize,
    /// The positions of the waits that are there now.
    waits: Range<usize>,
    /// What those do, less the soft counts that have nothing to wait for.
    kept: Waits,
    missing: Waits,
}

fn analyse(target: &Target, code: &Code, kind: FunctionKind, assume_aliasing: bool) -> Vec<Gap> {
    let model = CounterModel::of(target);
    let mut board = Scoreboard::new(model);
    let mut marks = Marks::new(model, code);
    let mut entry = State::default();
    let mut at_entry = Waits::NONE;
    if kind == FunctionKind::Callable {
        board.cross_call();
        board.merge_into(&mut entry.in_flight);
        marks.cross_call(model.drained_at_calls());
        marks.merge_into(&mut entry.marks);
        at_entry = Waits::zero(model.drained_at_calls());
    }
    let mut finder = GapFinder {
        target,
        model,
        board,
        marks,
        assume_aliasing,
        at_entry,
        block: 0,
        run: Run::EMPTY,
    };
    flow::solve(code, &mut finder, entry)
}

#[derive(Default)]
struct State {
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
    /// What must be waited for here, whatever is known to be in flight.
    owed: Waits,
}

impl Run {
    const EMPTY: Run =
        Run { length: 0, has_soft: false, hard: Waits::NONE, soft: Waits::NONE, owed: Waits::NONE };
}

struct GapFinder<'a> {
    target: &'a Target,
    model: CounterModel,
    board: Scoreboard,
    marks: Marks,
    assume_aliasing: bool,
    at_entry: Waits,
    block: usize,
    run: Run,
}

impl GapFinder<'_> {
    /// What an instruction needs for reasons other than its registers.
    fn dependence_needs(&self, classes: Classes) -> Waits {
        let rules = self.model.dependences().iter().filter(|rule| classes.contains(rule.class));
        rules.filter(|rule| self.assume_aliasing || !rule.if_aliased).fold(
            Waits::NONE,
            |needs, rule| {
                needs
                    .and(self.board.event_needs(rule.events))
                    .and(Waits::zero(self.board.busy(rule.counters)))
            },
        )
    }

    /// Ends the current run of waits at `end`, where `needs` must hold, and lets all of it happen.
    fn close_run(&mut self, end: usize, needs: Waits, found: &mut Vec<Gap>) {
        if self.run.length == 0 && needs.is_none() && self.run.owed.is_none() {
            return;
        }
        let run = std::mem::replace(&mut self.run, Run::EMPTY);
        let all = run.hard.and(run.soft).and(run.owed).and(needs);
        let needs = needs.only(|counter| !self.board.is_implied(counter, &all)).and(run.owed);
        let unreliable = self.board.unreliable();
        self.marks
            .wait(all.only(|counter| !unreliable.contains(counter) || all.get(counter) == Some(0)));
        let useful = self.board.wait(all);
        let kept = run.hard.and(run.soft.only(|counter| useful.contains(counter)));
        let is_kept =
            |counter| kept.get(counter).is_some_and(|count| Some(count) <= needs.get(counter));
        let missing = needs.only(|counter| !is_kept(counter));
        if run.has_soft || run.length > 1 || !missing.is_none() {
            found.push(Gap { block: self.block, waits: end - run.length..end, kept, missing });
        }
    }
}

impl Analysis for GapFinder<'_> {
    type State = State;
    type Finding = Gap;

    fn enter(&mut self, block: usize, state: &State) {
        self.block = block;
        self.board.load(&state.in_flight);
        self.marks.load(&state.marks);
        if block == 0 {
            self.run.owed = self.at_entry;
        }
    }

    fn step(&mut self, insts: &[Inst], position: usize, found: &mut Vec<Gap>) {
        let inst = &insts[position];
        if let Some(marker) = inst.marker() {
            match marker {
                Marker::Mark { .. } => self.close_run(position, Waits::NONE, found),
                Marker::Wait { .. } => self.run.length += 1,
            }
            let needs = self.marks.apply(marker);
            let drained = Counters(needs.counters().0 & self.board.unreliable().0);
            self.run.owed = self.run.owed.and(needs).and(Waits::zero(drained));
            return;
        }
        let view = View { target: self.target, inst };
        let classes = self.model.classify(&view);
        if let Some(waits) = waits_of(self.target, inst) {
            self.run.length += 1;
            self.run.has_soft |= inst.soft;
            self.run.soft = self.run.soft.and(self.dependence_needs(classes));
            let kind = if inst.soft { &mut self.run.soft } else { &mut self.run.hard };
            *kind = kind.and(waits);
            return;
        }
        let flow = inst.op.info().flow;
        let event = self.model.event(classes);
        if event.is_none() && self.board.is_idle() {
            self.close_run(position, Waits::NONE, found);
        } else {
            let used = view.footprint();
            let mut needs = self.board.register_needs(view, classes, &used);
            needs = needs.and(self.dependence_needs(classes));
            if flow == Flow::Indirect {
                needs = needs.and(Waits::zero(self.board.busy(self.model.drained_at_calls())));
            }
            self.close_run(position, needs, found);
            if let Some(event) = event {
                self.board.drain_before(event);
                self.board.issue(event, &used);
                self.marks.issue(event.event);
            }
        }
        if flow == Flow::Call {
            self.board.cross_call();
            self.marks.cross_call(self.model.drained_at_calls());
        }
    }

    fn leave(&mut self, insts: &[Inst], found: &mut Vec<Gap>) {
        self.close_run(insts.len(), Waits::NONE, found);
    }

    fn merge_into(&mut self, state: &mut State) -> bool {
        self.board.merge_into(&mut state.in_flight) | self.marks.merge_into(&mut state.marks)
    }
}
