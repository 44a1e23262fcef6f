//! The hazards that have begun at one point of a function, and how an instruction changes them.
//!
//! A threat is a rule whose first steps have matched, with the registers involved and the distances
//! still to go. It covers one word of registers, so it is small. Threats that differ only in their
//! registers are kept as one, so there are few.

use gfxc_targets::sync::{
    Classes, Hazard, HazardModel, Key, RegisterSet, RegisterTest, RegisterWord, Registers, Step,
    Unit, Usage,
};
use smallvec::{SmallVec, smallvec};

use crate::flow::InstId;
use crate::footprint::Footprint;
use crate::view::View;

/// Stands for `it` in a rule whose first step selects no registers.
const NO_REGISTER: RegisterWord = RegisterWord { index: u8::MAX, bits: 1 };

/// A rule that applies to the function at hand.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub hazard: &'static Hazard,
    /// Its two ends may be in different functions. Otherwise a call is like any other instruction.
    pub crosses_calls: bool,
    /// The steps that can complete it.
    struck_by: Trigger,
    /// Those that can end it, or take it one step further.
    changed_by: Trigger,
}

/// Says quickly which instructions might fit some steps, since most fit none.
#[derive(Clone, Copy)]
struct Trigger {
    /// The classes of the steps that test a threat's own registers.
    through_it: Classes,
    /// Those of the other steps.
    regardless: Classes,
}

impl Trigger {
    fn of<'s>(steps: impl Iterator<Item = &'s Step> + Clone) -> Trigger {
        let classes = |wanted: bool| {
            // What overwrites one half of a register need not touch the other.
            let is_own = |step: &Step| {
                (tests(step, is_it) || tests(step, is_marked))
                    && step.tests.iter().all(|test| test.usage != Usage::Overwrites)
            };
            steps.clone().filter(|step| is_own(step) == wanted).map(|step| step.class).collect()
        };
        Trigger { through_it: classes(true), regardless: classes(false) }
    }

    #[inline(always)]
    fn may_fit(&self, subject: &Subject, threat: &Threat) -> bool {
        subject.classes.intersects(self.regardless)
            || (subject.classes.intersects(self.through_it) && subject.used.touches(threat.it))
    }
}

impl Rule {
    pub fn new(hazard: &'static Hazard, crosses_calls: bool) -> Rule {
        let [_, middle @ .., last] = hazard.steps else { unreachable!("a rule has two steps") };
        let struck_by = Trigger::of(std::iter::once(last));
        let changed_by = Trigger::of(middle.iter().chain(hazard.until));
        let crosses_calls = crosses_calls && !hazard.ignores_calls;
        Rule { hazard, crosses_calls, struck_by, changed_by }
    }

    /// Whether a function whose instructions are of these classes could break it.
    pub fn can_occur(&self, present: Classes) -> bool {
        // Across a call, the start of a hazard may be assumed, and its end may come on the other side.
        let needed = match (self.crosses_calls, self.hazard.assumed_at_calls) {
            (false, _) => self.hazard.steps,
            (true, true) => &self.hazard.steps[1..2],
            (true, false) => &self.hazard.steps[..1],
        };
        needed.iter().all(|step| present.contains(step.class))
    }
}

/// The rules that apply to the function at hand.
pub(super) struct Rules {
    pub all: Vec<Rule>,
    /// Rules that start alike, so that each first step is tested once.
    starts: Vec<Start>,
    /// The classes of those steps.
    started_by: Classes,
}

struct Start {
    class: Classes,
    step: &'static Step,
    rules: SmallVec<[u8; 16]>,
}

impl Rules {
    pub fn new(all: Vec<Rule>) -> Rules {
        let mut starts: Vec<Start> = Vec::new();
        for (index, rule) in (0..).zip(&all) {
            let step = &rule.hazard.steps[0];
            let is_alike = |other: &Step| {
                (other.class, other.pairs, other.tests) == (step.class, step.pairs, step.tests)
            };
            match starts.iter_mut().find(|start| is_alike(start.step)) {
                Some(start) => start.rules.push(index),
                None => starts.push(Start {
                    class: Classes(1 << step.class),
                    step,
                    rules: smallvec![index],
                }),
            }
        }
        Rules { started_by: starts.iter().map(|start| start.step.class).collect(), all, starts }
    }

    #[inline]
    pub fn of(&self, threat: &Threat) -> &Rule {
        &self.all[usize::from(threat.rule)]
    }

    #[inline]
    pub fn may_start_at(&self, classes: Classes) -> bool {
        classes.intersects(self.started_by)
    }
}

/// One instruction, with all that the rules ask about it.
pub(super) struct Subject<'a> {
    pub view: &'a View<'a>,
    pub model: HazardModel,
    pub classes: Classes,
    pub used: &'a Footprint,
    /// The wait states that it supplies.
    pub states: u8,
    /// What the threats that it begins will remember.
    pub id: InstId,
}

impl Subject<'_> {
    /// Calls `found` with each word of the registers that `test` selects.
    #[inline(always)]
    fn select(&self, test: &RegisterTest, threat: &Threat, mut found: impl FnMut(RegisterWord)) {
        let used = match test.usage {
            Usage::Reads => &self.used.reads,
            Usage::Writes => &self.used.writes,
            _ => return self.select_operands(test, threat, &mut found),
        };
        threat.narrow(used, &test.among, found);
    }

    fn select_operands(
        &self,
        test: &RegisterTest,
        threat: &Threat,
        found: &mut dyn FnMut(RegisterWord),
    ) {
        if matches!(test.among, Registers::Fixed(set) if !self.used.touches_any(set)) {
            return;
        }
        let mut used = RegisterSet::EMPTY;
        self.used.select(self.view, test.usage, threat.that, &mut used);
        threat.narrow(&used, &test.among, found);
    }

    /// If it fits `step`, calls `found` with each word that the step's last test selects.
    #[inline(always)]
    fn fit(&self, step: &Step, threat: &Threat, mut found: impl FnMut(RegisterWord)) {
        if !self.classes.contains(step.class) {
            return;
        }
        let is_same = |value| self.model.value(value, self.view) == threat.key;
        match step.key {
            Key::Same(value) if !is_same(value) => return,
            Key::Differs(value) if is_same(value) => return,
            _ => {}
        }
        let Some((last, earlier)) = step.tests.split_last() else { return found(NO_REGISTER) };
        let passes = |test| {
            let mut any = false;
            self.select(test, threat, |_| any = true);
            any
        };
        if earlier.iter().all(passes) {
            self.select(last, threat, |word| found(if step.pairs { word.pairs() } else { word }));
        }
    }

    /// One word that it selects, if it fits `step`.
    fn selection(&self, step: &Step, threat: &Threat) -> Option<RegisterWord> {
        let mut selected = None;
        self.fit(step, threat, |word| selected = Some(word));
        selected
    }
}

fn tests(step: &Step, wanted: fn(&Registers) -> bool) -> bool {
    step.tests.iter().any(|test| wanted(&test.among))
}

fn is_it(among: &Registers) -> bool {
    matches!(among, Registers::It)
}

fn is_marked(among: &Registers) -> bool {
    matches!(among, Registers::Marked)
}

#[derive(Clone, Copy)]
pub(super) struct Threat {
    /// An index into the function's rules.
    pub rule: u8,
    /// The index of the step that it waits for.
    next: u8,
    /// What is left of each of the rule's distances.
    left: [u8; 2],
    /// The instruction that began it, or that took up its mark.
    pub origin: InstId,
    key: i64,
    it: RegisterWord,
    /// The registers that a middle step selected.
    that: RegisterWord,
}

impl Threat {
    /// What a first step is tested against.
    const NONE: Threat = Threat {
        rule: 0,
        next: 1,
        left: [u8::MAX; Hazard::MAX_DISTANCES],
        origin: InstId::UNKNOWN,
        key: 0,
        it: NO_REGISTER,
        that: NO_REGISTER,
    };

    /// A threat whose first step has just matched, before its registers are known.
    #[inline]
    fn begin(rule: u8, hazard: &Hazard, origin: InstId) -> Threat {
        let mut left = Threat::NONE.left;
        for (left, distance) in left.iter_mut().zip(hazard.distances) {
            *left = distance.count;
        }
        left[0] = hazard.steps[0].restart.unwrap_or(left[0]);
        let origin = if hazard.marks { InstId::UNKNOWN } else { origin };
        Threat { rule, left, origin, ..Threat::NONE }
    }

    /// Calls `found` with each word of the registers of `used` that are `among` those wanted.
    #[inline(always)]
    fn narrow(&self, used: &RegisterSet, among: &Registers, mut found: impl FnMut(RegisterWord)) {
        let word = match among {
            Registers::Fixed(set) => return used.common(set).for_each(found),
            Registers::It | Registers::Marked => used.among(self.it),
            Registers::That => used.among(self.that),
        };
        if !word.is_empty() {
            found(word);
        }
    }

    /// What is left of its first distance.
    pub fn distance_left(&self) -> u8 {
        self.left[0]
    }

    /// If `subject` completes the hazard, a word of the registers through which it does.
    #[inline]
    pub fn strike(&self, rule: &Rule, subject: &Subject) -> Option<RegisterWord> {
        let (steps, next) = (rule.hazard.steps, usize::from(self.next));
        let may_strike = rule.struck_by.may_fit(subject, self) && next + 1 == steps.len();
        may_strike.then(|| subject.selection(&steps[next], self))?
    }

    /// What remains of it after `subject`, a call or a return, if the other side will not assume it.
    pub fn escapes(&self, rule: &Rule, subject: &Subject) -> Option<Threat> {
        let (mut after, hazard) = (*self, rule.hazard);
        let is_open = rule.crosses_calls && !(hazard.assumed_at_calls && self.next == 1);
        (is_open && after.survives(hazard, subject) && after.age(hazard, subject)).then_some(after)
    }

    fn is_mark(&self, hazard: &Hazard) -> bool {
        hazard.marks && self.next == 1
    }

    /// Applies the rule's `until` steps, and tells whether anything is left.
    fn survives(&mut self, hazard: &Hazard, subject: &Subject) -> bool {
        for step in hazard.until.iter().filter(|step| !tests(step, is_marked)) {
            if let Some(selected) = subject.selection(step, self) {
                self.it.bits &= !selected.bits;
                if !tests(step, is_it) || self.it.is_empty() {
                    return false;
                }
            }
        }
        true
    }

    /// Shortens its distances, and tells whether all of them still have something left.
    #[inline(always)]
    fn age(&mut self, hazard: &Hazard, subject: &Subject) -> bool {
        for (index, distance) in hazard.distances.iter().enumerate() {
            let length = match &distance.unit {
                Unit::WaitStates => subject.states,
                Unit::Instructions(step) if !subject.classes.contains(step.class) => 0,
                Unit::Instructions(step) => subject.selection(step, self).is_some().into(),
            };
            self.left[index] = self.left[index].saturating_sub(length);
        }
        !self.left.contains(&0)
    }

    /// Adds to `arisen` what becomes of it if `subject` is the middle step that it waits for.
    fn advance(&self, hazard: &Hazard, subject: &Subject, arisen: &mut Vec<Threat>) {
        let Some(step) = hazard.steps[..hazard.steps.len() - 1].get(usize::from(self.next)) else {
            return;
        };
        subject.fit(step, self, |selected| {
            let mut next = Threat { next: self.next + 1, ..*self };
            if tests(step, is_it) {
                next.it = selected;
            } else if !step.tests.is_empty() {
                next.that = selected;
                let overwrites = RegisterTest { usage: Usage::Overwrites, among: Registers::It };
                subject.select(&overwrites, self, |replaced| next.it.bits &= !replaced.bits);
            }
            if self.is_mark(hazard) {
                next.origin = subject.id;
            }
            next.left[0] = step.restart.unwrap_or(next.left[0]);
            let lasts = step.restart.is_some() || self.is_mark(hazard) || next.age(hazard, subject);
            arisen.extend((lasts && !next.it.is_empty()).then_some(next));
        });
    }

    #[inline]
    fn is_same_kind(&self, other: &Threat) -> bool {
        (self.rule, self.next, self.it.index) == (other.rule, other.next, other.it.index)
            && (self.key, self.that) == (other.key, other.that)
    }

    fn outlasts(&self, other: &Threat) -> bool {
        self.left.iter().zip(other.left).all(|(own, other)| *own >= other)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Threats(Vec<Threat>);

impl Threats {
    /// The worst that can have begun out of sight: before a launch, or else on the other side of a call.
    pub(super) fn assumed(rules: &Rules, at_launch: bool) -> Threats {
        let mut threats = Vec::new();
        for (index, rule) in (0..).zip(&rules.all) {
            if rule.hazard.assumed_at_launch
                || (!at_launch && rule.crosses_calls && rule.hazard.assumed_at_calls)
            {
                let threat = Threat::begin(index, rule.hazard, InstId::UNKNOWN);
                match rule.hazard.steps[0].tests.last().map(|test| &test.among) {
                    Some(Registers::Fixed(set)) => {
                        threats.extend(set.words().map(|it| Threat { it, ..threat }));
                    }
                    _ => threats.push(threat),
                }
            }
        }
        Threats(threats)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Threat> {
        self.0.iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn set(&mut self, other: &Threats) {
        self.0.clone_from(&other.0);
    }

    /// Adds `threat` for the registers on which no threat lasts as long. Tells whether there were any.
    fn add(&mut self, mut threat: Threat) -> bool {
        let (mut twin, mut has_emptied) = (None, false);
        for (index, other) in self.0.iter_mut().enumerate() {
            if !other.is_same_kind(&threat) {
                continue;
            }
            if other.outlasts(&threat) {
                threat.it.bits &= !other.it.bits;
                let is_twin = (other.left, other.origin) == (threat.left, threat.origin);
                twin = twin.or(is_twin.then_some(index));
            } else if threat.outlasts(other) {
                other.it.bits &= !threat.it.bits;
                has_emptied |= other.it.is_empty();
            }
        }
        match twin {
            Some(index) => self.0[index].it.bits |= threat.it.bits,
            None => self.0.extend((!threat.it.is_empty()).then_some(threat)),
        }
        if has_emptied {
            self.0.retain(|threat| !threat.it.is_empty());
        }
        !threat.it.is_empty()
    }

    /// Tells whether anything was new.
    pub(super) fn add_all(&mut self, other: &Threats) -> bool {
        if self.0.is_empty() {
            self.set(other);
            return !other.0.is_empty();
        }
        other.iter().fold(false, |changed, threat| self.add(*threat) | changed)
    }

    /// Adds to `arisen` the threats that `subject` begins.
    #[inline]
    fn begin(&mut self, rules: &Rules, subject: &Subject, arisen: &mut Vec<Threat>) {
        for start in rules.starts.iter().filter(|start| subject.classes.intersects(start.class)) {
            subject.fit(start.step, &Threat::NONE, |it| {
                for &rule in &start.rules {
                    let hazard = rules.all[usize::from(rule)].hazard;
                    let mut threat = Threat { it, ..Threat::begin(rule, hazard, subject.id) };
                    if let Key::Remember(value) = hazard.steps[0].key {
                        threat.key = subject.model.value(value, subject.view);
                    }
                    // An instruction reads before it writes, so its own marks count for its results.
                    if hazard.marks { _ = self.add(threat) } else { arisen.push(threat) }
                }
            });
        }
    }

    /// Moves past `subject`. `arisen` is spare room.
    pub(super) fn pass(&mut self, rules: &Rules, subject: &Subject, arisen: &mut Vec<Threat>) {
        self.begin(rules, subject, arisen);
        let mut settled = 0u128;
        self.0.retain_mut(|threat| {
            let Rule { hazard, changed_by, .. } = rules.of(threat);
            let is_mark = threat.is_mark(hazard);
            if changed_by.may_fit(subject, threat) {
                if is_mark {
                    let mut steps = hazard.until.iter().filter(|step| tests(step, is_marked));
                    let settles = steps.any(|step| subject.selection(step, threat).is_some());
                    settled |= u128::from(settles) << threat.rule;
                } else if !threat.survives(hazard, subject) {
                    return false;
                }
                threat.advance(hazard, subject, arisen);
            }
            is_mark || threat.age(hazard, subject)
        });
        if settled != 0 {
            self.0.retain(|threat| threat.next == 1 || settled >> threat.rule & 1 == 0);
        }
        for threat in arisen.drain(..) {
            self.add(threat);
        }
    }
}
