//! Finds and cures the hazards of a function.
//!
//! One forward analysis follows the [`Threats`] of all rules. When an instruction would complete
//! one, its cure is run through the same analysis, so that it counts for, and is checked against,
//! every other rule. Rules that need an instruction which the function lacks are left out.

mod threats;

use gfxc_mc::{Code, Inst};
use gfxc_targets::Target;
use gfxc_targets::isa::Flow;
use gfxc_targets::sync::{Classes, Cure, Hazard, HazardModel, Waits};
use smallvec::SmallVec;

use crate::edit::Editor;
use crate::flow::{self, Analysis};
use crate::view::View;
use crate::{FunctionKind, make, waits_of};
use threats::{Subject, Threat, Threats};

/// More cures than one instruction can need. It stops rules whose cures restart each other.
const MAX_CURES: usize = 64;

/// A hazard, and one instruction of its cure.
#[derive(Clone, Debug)]
pub struct FoundHazard {
    pub block: usize,
    /// The instruction that completes the hazard.
    pub position: usize,
    pub rule: &'static Hazard,
    /// It goes before that instruction, or after it if the rule says so.
    pub cure: Inst,
}

/// The hazards of `code`, each found as if the earlier ones had been cured.
pub fn find_hazards(target: &Target, code: &Code, kind: FunctionKind) -> Vec<FoundHazard> {
    let model = HazardModel::of(target);
    let classify = |inst: &Inst| model.classify(&View { target, inst });
    let mut starts = Vec::with_capacity(code.blocks.len());
    let mut classes = Vec::with_capacity(code.blocks.iter().map(|block| block.insts.len()).sum());
    let mut crosses_calls = kind == FunctionKind::Callable;
    for block in &code.blocks {
        starts.push(classes.len());
        classes.extend(block.insts.iter().map(classify));
        crosses_calls |= block.insts.iter().any(leaves_function);
    }

    let mut rules: Vec<_> = model.rules(target).collect();
    let cures = rules.iter().flat_map(|rule| cure_of(target, rule, None, 1));
    let cures = cures.map(|cure| classify(&cure));
    let present = Classes(classes.iter().copied().chain(cures).fold(0, |all, own| all | own.0));
    rules.retain(|rule| {
        // Across a call, the start of a hazard may be assumed, and its end may come on the other side.
        let needed = match (crosses_calls, rule.assumed_at_calls) {
            (false, _) => rule.steps,
            (true, true) => &rule.steps[1..2],
            (true, false) => &rule.steps[..1],
        };
        needed.iter().all(|step| present.contains(step.class))
    });
    if rules.is_empty() {
        return Vec::new();
    }

    let mut assumed = Threats::default();
    for rule in rules.iter().filter(|rule| rule.assumed_at_calls) {
        assumed.add(Threat::assumed(rule));
    }
    let entry = if kind == FunctionKind::Callable { assumed.clone() } else { Threats::default() };
    let mut finder = HazardFinder {
        target,
        model,
        rules,
        starts,
        classes,
        assumed,
        threats: Threats::default(),
        arisen: Vec::new(),
        block: 0,
        position: 0,
        previous: None,
    };
    flow::solve(code, &mut finder, entry)
}

/// Inserts the cure of every hazard. Counter waits should be in place already.
pub fn fix_hazards(target: &Target, code: &mut Code, kind: FunctionKind) {
    cure(target, code, kind);
}

/// Inserts the cure of every hazard, and returns them.
pub(crate) fn cure(target: &Target, code: &mut Code, kind: FunctionKind) -> Vec<FoundHazard> {
    let all = find_hazards(target, code, kind);
    for hazards in all.chunk_by(|a, b| a.block == b.block) {
        let block = &mut code.blocks[hazards[0].block];
        let mut editor = Editor::new(&block.insts, hazards.len());
        for found in hazards {
            let place = found.position + usize::from(found.rule.cure_after);
            let joins_next = found.rule.cure_after
                && block
                    .insts
                    .get(place)
                    .is_some_and(|next| merged(target, next, &found.cure).is_some());
            editor.keep_until(place + usize::from(joins_next));
            match editor
                .new
                .last_mut()
                .and_then(|last| Some((merged(target, last, &found.cure)?, last)))
            {
                Some((both, last)) => *last = both,
                None => editor.new.push(found.cure),
            }
        }
        block.insts = editor.finish();
    }
    all
}

/// One wait that does the work of two, if they are the same operation.
fn merged(target: &Target, first: &Inst, second: &Inst) -> Option<Inst> {
    let both = waits_of(target, first)?.and(waits_of(target, second)?);
    let mut waits = make::wait_instructions(target, both);
    waits
        .next()
        .filter(|wait| wait.op == first.op && wait.op == second.op && waits.next().is_none())
}

fn leaves_function(inst: &Inst) -> bool {
    matches!(inst.op.info().flow, Flow::Call | Flow::Indirect)
}

/// What to insert for `rule`, with `distance` still to be covered before `protected`.
fn cure_of(
    target: &Target,
    rule: &Hazard,
    protected: Option<&Inst>,
    distance: u8,
) -> SmallVec<[Inst; 1]> {
    match &rule.cure {
        Cure::Insert(template) => [make::instantiate(target, template, protected)].into(),
        Cure::Wait(counters) => {
            make::wait_instructions(target, Waits::zero(*counters).and(Waits::zero(rule.also_wait)))
                .collect()
        }
        Cure::Pad(op) => [make::padding(target, *op, distance)].into(),
    }
}

struct HazardFinder<'a> {
    target: &'a Target,
    model: HazardModel,
    rules: Vec<&'static Hazard>,
    /// Where each block's instructions start in `classes`.
    starts: Vec<usize>,
    classes: Vec<Classes>,
    /// The threats at a function's entry and after a call.
    assumed: Threats,
    threats: Threats,
    arisen: Vec<Threat>,
    block: usize,
    position: usize,
    /// The wait that the block ends with so far, into which a cure would be merged.
    previous: Option<Inst>,
}

impl HazardFinder<'_> {
    /// The threat to cure next before `subject`. Padding comes last, because other cures shorten it.
    fn most_urgent(&self, subject: &Subject) -> Option<(&'static Hazard, u8)> {
        let leaves = leaves_function(subject.view.inst);
        let urgent = self.threats.iter().filter_map(|threat| match threat.strikes(subject) {
            true if !threat.rule.cure_after => Some((threat.rule, threat.distance_left())),
            _ if leaves => threat.escapes(subject).map(|rest| (rest.rule, rest.distance_left())),
            _ => None,
        });
        urgent.min_by_key(|&(rule, left)| (matches!(rule.cure, Cure::Pad(_)), u8::MAX - left))
    }

    /// Cures whatever `subject` would complete, while `budget` lasts.
    fn protect(&mut self, subject: &Subject, budget: &mut usize, found: &mut Vec<FoundHazard>) {
        while let Some((rule, left)) = self.most_urgent(subject) {
            debug_assert!(*budget > 0, "the cure of {} does not end it", rule.name);
            let Some(rest) = budget.checked_sub(1) else { return };
            *budget = rest;
            for cure in cure_of(self.target, rule, Some(subject.view.inst), left) {
                self.insert(rule, cure, budget, found);
            }
        }
    }

    fn insert(
        &mut self,
        rule: &'static Hazard,
        cure: Inst,
        budget: &mut usize,
        found: &mut Vec<FoundHazard>,
    ) {
        let view = View { target: self.target, inst: &cure };
        let mut subject = Subject::new(view, self.model, self.model.classify(&view));
        self.protect(&subject, budget, found);
        let is_merged =
            self.previous.is_some_and(|wait| merged(self.target, &wait, &cure).is_some());
        // A wait that joins another takes no time of its own, and one after may join the next.
        if is_merged || rule.cure_after {
            subject.states = 0;
        }
        self.pass(&subject);
        found.push(FoundHazard { block: self.block, position: self.position, rule, cure });
    }

    fn pass(&mut self, subject: &Subject) {
        let inst = subject.view.inst;
        self.threats.pass(&self.rules, subject, &mut self.arisen);
        self.previous = waits_of(self.target, inst).map(|_| *inst);
    }
}

impl Analysis for HazardFinder<'_> {
    type State = Threats;
    type Finding = FoundHazard;

    fn enter(&mut self, block: usize, state: &Threats) {
        self.block = block;
        self.previous = None;
        self.threats.set(state);
    }

    fn step(&mut self, insts: &[Inst], position: usize, found: &mut Vec<FoundHazard>) {
        self.position = position;
        let inst = &insts[position];
        if inst.marker().is_some() {
            self.previous = None;
            return;
        }
        let classes = self.classes[self.starts[self.block] + position];
        let subject = Subject::new(View { target: self.target, inst }, self.model, classes);
        let mut budget = MAX_CURES;
        self.protect(&subject, &mut budget, found);

        let mut cured_after = SmallVec::<[&'static Hazard; 2]>::new();
        for threat in
            self.threats.iter().filter(|threat| threat.rule.cure_after && threat.strikes(&subject))
        {
            if !cured_after.iter().any(|rule| std::ptr::eq(*rule, threat.rule)) {
                cured_after.push(threat.rule);
            }
        }
        if inst.op.info().flow == Flow::Call {
            // The callee may have begun anything, before the call's own write and after it.
            self.threats.set(&self.assumed);
            self.pass(&subject);
            self.threats.add_all(&self.assumed);
        } else {
            self.pass(&subject);
        }
        for rule in cured_after {
            let next = insts.get(position + 1).and_then(|next| waits_of(self.target, next));
            let is_cured = |next: Waits| matches!(rule.cure, Cure::Wait(counters) if next.covers(Waits::zero(counters)));
            if !next.is_some_and(is_cured) {
                for cure in cure_of(self.target, rule, Some(inst), 0) {
                    self.insert(rule, cure, &mut budget, found);
                }
            }
        }
    }

    fn merge_into(&mut self, state: &mut Threats) -> bool {
        state.add_all(&self.threats)
    }
}
