//! Finds and cures the hazards of a function.
//!
//! One forward analysis follows the [`Threats`] of all rules. When an instruction would complete
//! one, its cure is run through the same analysis, so that it counts for, and is checked against,
//! every other rule. Rules that need an instruction which the function lacks are left out.

mod threats;

use gfxc_mc::{Code, Inst, Reg};
use gfxc_targets::isa::{Flow, Op, Tag};
use gfxc_targets::sync::{
    Classes, Cure, Hazard, HazardModel, InstructionView, RegisterWord, Registers, Waits,
};
use gfxc_targets::{HalfRegisters, Target};
use smallvec::SmallVec;

use crate::edit::Editor;
use crate::flow::{self, Analysis, InstId, Issue, Routine};
use crate::footprint::{Footprint, register_in};
use crate::strictness::Strictness;
use crate::view::View;
use crate::{FunctionKind, event_of, make, waits_of};
use threats::{Rule, Rules, Subject, Threat, Threats};

/// More cures than one instruction can need. It stops rules whose cures restart each other.
const MAX_CURES: usize = 64;
/// How far a cure that belongs after its instruction is looked for.
const MAX_SINKING: usize = 1024;

/// A hazard, and one instruction of its cure.
#[derive(Clone, Debug)]
pub struct FoundHazard {
    pub block: usize,
    /// The instruction that completes the hazard.
    pub position: usize,
    pub rule: &'static Hazard,
    pub cure: Inst,
    /// The position before which the cure goes.
    pub place: usize,
    pub(crate) origin: InstId,
    /// One that links the two instructions.
    pub(crate) register: Option<Reg>,
}

impl FoundHazard {
    /// Whether its cure may touch a register that an access still holds, or is itself counted.
    pub(crate) fn may_need_waits(&self, target: &Target) -> bool {
        self.cure.writes(target).next().is_some() || event_of(target, &self.cure).is_some()
    }
}

/// The hazards of `code`, each found as if the earlier ones had been cured.
pub fn find_hazards(target: &Target, code: &Code, kind: FunctionKind) -> Vec<FoundHazard> {
    find(&Routine::compiled(target, code, kind))
}

/// The same, as if `rule` were the only one.
pub fn find_hazards_of(target: &Target, code: &Code, rule: &'static Hazard) -> Vec<FoundHazard> {
    let routine = Routine::compiled(target, code, FunctionKind::Kernel);
    let mut finder = HazardFinder::with_rules(&routine, vec![Rule::new(rule, false)]);
    flow::solve(&routine, &mut finder).findings
}

/// The sets of instructions, among those that the steps of hazards name, that hold `inst`.
pub fn hazard_classes(target: &Target, inst: &Inst) -> Classes {
    HazardModel::of(target).classify(&View::new(target, inst))
}

pub(crate) fn find(routine: &Routine) -> Vec<FoundHazard> {
    let mut finder = HazardFinder::new(routine);
    if finder.rules.all.is_empty() {
        Vec::new()
    } else {
        flow::solve(routine, &mut finder).findings
    }
}

/// Inserts the cure of every hazard. Counter waits should be in place already.
pub fn fix_hazards(target: &Target, code: &mut Code, kind: FunctionKind) {
    cure(target, code, kind);
}

/// Inserts the cure of every hazard, and returns them.
pub(crate) fn cure(target: &Target, code: &mut Code, kind: FunctionKind) -> Vec<FoundHazard> {
    let all = find_hazards(target, code, kind);
    let mut editor = Editor::default();
    for hazards in all.chunk_by(|a, b| a.block == b.block) {
        let insts = &mut code.blocks[hazards[0].block].insts;
        for found in hazards {
            let next = insts.get(found.place).filter(|_| found.rule.cure_after);
            let joins_next = next.is_some_and(|next| merged(target, next, &found.cure).is_some());
            let place = found.place + usize::from(joins_next);
            let last = editor.before(insts, place);
            match last.and_then(|last| Some((merged(target, last, &found.cure)?, last))) {
                Some((both, last)) => *last = both,
                None => editor.replace(place..place, [found.cure]),
            }
        }
        editor.apply(insts);
    }
    all
}

/// One wait that does the work of two, if they are the same operation.
pub(crate) fn merged(target: &Target, first: &Inst, second: &Inst) -> Option<Inst> {
    let both = waits_of(target, first)?.and(waits_of(target, second)?);
    let mut waits = make::wait_instructions(target, both);
    waits
        .next()
        .filter(|wait| wait.op == first.op && wait.op == second.op && waits.next().is_none())
}

fn leaves_function(flow: Flow) -> bool {
    matches!(flow, Flow::Call | Flow::Indirect)
}

/// The rules that `routine` could break.
fn rules_for(routine: &Routine, model: HazardModel) -> Vec<Rule> {
    let Routine { target, strictness, .. } = *routine;
    let (mut present, mut has_calls) = (0, routine.kind == FunctionKind::Callable);
    for inst in routine.insts() {
        present |= model.classify(&View::new(target, inst)).0;
        has_calls |= leaves_function(inst.op.info().flow);
    }
    let hazards = model.rules(target).filter(|rule| Strictness::of(rule.source) <= strictness);
    let rules = hazards.map(|hazard| {
        Rule::new(hazard, has_calls && Strictness::of(hazard.source_at_calls) <= strictness)
    });
    let mut rules: Vec<Rule> = rules.collect();
    // The cure of one hazard may be a step of another.
    let mut cures = Vec::new();
    while let Some(cure) = (rules.iter().filter(|rule| rule.can_occur(Classes(present))))
        .map(|rule| &rule.hazard.cure)
        .find(|cure| !cures.contains(cure))
    {
        cures.push(cure);
        for inst in make::cure(target, cure, None, 1) {
            present |= model.classify(&View::new(target, &inst)).0;
        }
    }
    rules.retain(|rule| rule.can_occur(Classes(present)));
    rules
}

/// A threat that an instruction would complete or let escape, and the registers concerned.
type Strike = (Threat, Option<RegisterWord>);

pub(crate) struct HazardFinder<'a> {
    routine: Routine<'a>,
    model: HazardModel,
    rules: Rules,
    /// LLVM sees no hazard between the two halves of a register, where it can name them.
    splits_registers: bool,
    /// The threats at a function's entry and after a call.
    assumed: Threats,
    threats: Threats,
    arisen: Vec<Threat>,
    block: usize,
    /// The position of the instruction at hand, and that at which its cures go.
    position: usize,
    place: usize,
    /// The wait that the block ends with so far, into which a cure would be merged.
    previous: Option<Inst>,
    /// How many more cures the instruction at hand may get.
    budget: usize,
}

impl<'a> HazardFinder<'a> {
    pub fn new(routine: &Routine<'a>) -> Self {
        Self::with_rules(routine, rules_for(routine, HazardModel::of(routine.target)))
    }

    fn with_rules(routine: &Routine<'a>, rules: Vec<Rule>) -> Self {
        let rules = Rules::new(rules);
        HazardFinder {
            routine: *routine,
            model: HazardModel::of(routine.target),
            splits_registers: routine.strictness.follows_llvm()
                && routine.target.facts().half_registers != HalfRegisters::None,
            assumed: Threats::assumed(&rules, false),
            rules,
            threats: Threats::default(),
            arisen: Vec::new(),
            block: 0,
            position: 0,
            place: 0,
            previous: None,
            budget: 0,
        }
    }

    fn hazard(&self, threat: &Threat) -> &'static Hazard {
        self.rules.of(threat).hazard
    }

    #[inline]
    fn subject<'s>(&self, view: &'s View, classes: Classes, used: &'s Footprint) -> Subject<'s> {
        let extra = match view.inst.op {
            Op::SNop => view.immediate() % i64::from(view.target.facts().max_nop_states.max(1)),
            _ => 0,
        };
        let (model, states) = (self.model, extra as u8 + 1);
        Subject { view, model, classes, used, states, id: InstId::UNKNOWN }
    }

    /// Cures whatever `subject` would complete. Returns the threats whose cure must follow it.
    fn protect(
        &mut self,
        subject: &Subject,
        leaves: bool,
        found: &mut Vec<FoundHazard>,
    ) -> Vec<Strike> {
        loop {
            let (mut urgent, mut afterwards) = (SmallVec::<[Strike; 2]>::new(), Vec::new());
            for threat in self.threats.iter() {
                let rule = self.rules.of(threat);
                match threat.strike(rule, subject) {
                    Some(word) if rule.hazard.cure_after => afterwards.push((*threat, Some(word))),
                    Some(word) => urgent.push((*threat, Some(word))),
                    None if leaves => {
                        urgent.extend(threat.escapes(rule, subject).map(|rest| (rest, None)));
                    }
                    None => {}
                }
            }
            // Padding comes last, because other cures shorten it.
            let order = |(threat, _): &&Strike| {
                (matches!(self.hazard(threat).cure, Cure::Pad(_)), u8::MAX - threat.distance_left())
            };
            let Some(strike) = urgent.iter().min_by_key(order) else { return afterwards };
            debug_assert!(self.budget > 0, "{} outlasts its cure", self.hazard(&strike.0).name);
            let Some(rest) = self.budget.checked_sub(1) else { return afterwards };
            self.budget = rest;
            self.insert_cure(strike, subject.view.inst, found);
        }
    }

    fn insert_cure(&mut self, strike: &Strike, protected: &Inst, found: &mut Vec<FoundHazard>) {
        let (&(threat, registers), target) = (strike, self.routine.target);
        let rule = self.hazard(&threat);
        let widened;
        let cure = match rule.cure {
            Cure::Wait(counters) if self.routine.strictness > Strictness::Agreed => {
                widened = Cure::Wait(counters | rule.also_wait);
                &widened
            }
            _ => &rule.cure,
        };
        for cure in make::cure(target, cure, Some(protected), threat.distance_left()) {
            let (view, mut used) = (View::new(target, &cure), Footprint::EMPTY);
            used.add(&view);
            let mut subject = self.subject(&view, self.model.classify(&view), &used);
            self.protect(&subject, false, found);
            let is_merged =
                self.previous.is_some_and(|wait| merged(target, &wait, &cure).is_some());
            // A wait that joins another takes no time of its own, and one after may join the next.
            if is_merged || rule.cure_after {
                subject.states = 0;
            }
            self.pass(&subject);
            found.push(FoundHazard {
                block: self.block,
                position: self.position,
                rule,
                cure,
                place: self.place,
                origin: threat.origin,
                register: registers.and_then(|word| register_in(word.slots().next()?)),
            });
        }
    }

    /// Whether `following` starts with the cure of `rule`. LLVM lets that sink to the next such cure,
    /// past instructions that do not just read the kind of register concerned.
    fn is_cured_in(&self, rule: &Hazard, following: &[Inst]) -> bool {
        let (Cure::Wait(counters), target) = (&rule.cure, self.routine.target) else {
            return false;
        };
        let can_sink_past = |inst: &Inst| match rule.steps[0].tests.last().map(|test| &test.among) {
            Some(Registers::Fixed(set)) if self.routine.strictness == Strictness::Agreed => {
                let mut used = Footprint::EMPTY;
                used.add(&View::new(target, inst));
                !used.reads.intersects(set) || used.writes.intersects(set)
            }
            _ => false,
        };
        let cures = |inst: &Inst| {
            waits_of(target, inst).is_some_and(|it| it.covers(Waits::zero(*counters)))
        };
        let mut ahead = following.iter().take(MAX_SINKING);
        ahead.find(|inst| cures(inst) || !can_sink_past(inst)).is_some_and(cures)
    }

    fn pass(&mut self, subject: &Subject) {
        self.threats.pass(&self.rules, subject, &mut self.arisen);
        self.note_previous(subject.view.inst);
    }

    #[inline]
    fn note_previous(&mut self, inst: &Inst) {
        if inst.op.is(Tag::Wait) { self.previous = Some(*inst) } else { self.previous = None }
    }
}

impl Analysis for HazardFinder<'_> {
    type State = Threats;
    type Finding = FoundHazard;

    fn must_be_exact(&self) -> bool {
        self.routine.traces
    }

    fn initial(&mut self) -> Threats {
        match self.routine.kind {
            FunctionKind::Callable => self.assumed.clone(),
            FunctionKind::Kernel => Threats::assumed(&self.rules, true),
        }
    }

    fn enter(&mut self, block: usize, state: &Threats) {
        self.block = block;
        self.previous = None;
        self.threats.set(state);
    }

    fn step(&mut self, issue: &Issue, found: &mut Vec<FoundHazard>) {
        if issue.view.inst.marker().is_some() {
            self.previous = None;
            return;
        }
        let classes = issue.view.classes(|half| self.model.classify(half));
        if self.threats.is_empty() && !self.rules.may_start_at(classes) && issue.flow != Flow::Call
        {
            return self.note_previous(issue.view.inst);
        }
        (self.position, self.place, self.budget) = (issue.position, issue.position, MAX_CURES);
        let view = View { splits_registers: self.splits_registers, ..issue.view };
        let mut used = Footprint::EMPTY;
        used.add(&view);
        let id = if self.routine.traces { issue.id } else { InstId::UNKNOWN };
        let subject = Subject { id, ..self.subject(&view, classes, &used) };
        let leaves = leaves_function(issue.flow);
        let is_struck = |threat: &Threat| threat.strike(self.rules.of(threat), &subject).is_some();
        let mut afterwards = match leaves || self.threats.iter().any(is_struck) {
            true => self.protect(&subject, leaves, found),
            false => Vec::new(),
        };
        if issue.flow == Flow::Call {
            // The callee may have begun anything, before the call's own write and after it.
            self.threats.add_all(&self.assumed);
            self.pass(&subject);
            self.threats.add_all(&self.assumed);
        } else {
            self.pass(&subject);
        }
        if afterwards.is_empty() {
            return;
        }
        self.place += issue.view.insts().count();
        afterwards.sort_by_key(|(threat, _)| threat.rule);
        afterwards.dedup_by_key(|(threat, _)| threat.rule);
        for strike in &afterwards {
            if !self.is_cured_in(self.hazard(&strike.0), issue.following) {
                self.insert_cure(strike, issue.view.inst, found);
            }
        }
    }

    fn merge_into(&mut self, state: &mut Threats) -> bool {
        state.add_all(&self.threats)
    }
}
