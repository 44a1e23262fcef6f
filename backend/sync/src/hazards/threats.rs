//! The hazards that have begun at one point of a function, and how an instruction changes them.
//!
//! A threat is a rule whose first steps have matched, with the registers involved and the distances
//! still to go. Threats that differ only in their registers are kept as one, so there are few.

use gfxc_targets::isa::Op;
use gfxc_targets::sync::{
    Classes, Hazard, HazardModel, InstructionView, Key, RegisterSet, Registers, Step, Unit,
};

use crate::view::{Footprint, View};

/// One instruction, with all that the rules ask about it.
pub(crate) struct Subject<'a> {
    pub view: View<'a>,
    pub model: HazardModel,
    pub classes: Classes,
    pub used: Footprint,
    /// The wait states that it supplies.
    pub states: u8,
}

impl<'a> Subject<'a> {
    pub fn new(view: View<'a>, model: HazardModel, classes: Classes) -> Self {
        let extra = match view.inst.op {
            Op::SNop => view.immediate() % i64::from(view.target.facts().max_nop_states.max(1)),
            _ => 0,
        };
        Subject { view, model, classes, used: view.footprint(), states: extra as u8 + 1 }
    }

    /// If it fits `step`, the registers that the step's last test selects, or all of them.
    #[inline]
    fn select(&self, step: &Step, threat: Option<&Threat>) -> Option<RegisterSet> {
        if self.classes.contains(step.class) { self.select_registers(step, threat) } else { None }
    }

    fn select_registers(&self, step: &Step, threat: Option<&Threat>) -> Option<RegisterSet> {
        let is_same =
            |value| Some(self.model.value(value, &self.view)) == threat.map(|threat| threat.key);
        match step.key {
            Key::Same(value) if !is_same(value) => return None,
            Key::Differs(value) if is_same(value) => return None,
            _ => {}
        }
        let mut selected = RegisterSet::ALL;
        for test in step.tests {
            let among = match &test.among {
                Registers::Fixed(registers) => *registers,
                Registers::It => threat?.it,
                Registers::That => threat?.that(),
            };
            selected = self.view.registers(test.usage, &self.used) & among;
            if selected.is_empty() {
                return None;
            }
        }
        Some(if step.pairs { selected.pairs() } else { selected })
    }

    /// How much of a distance it covers.
    fn length(&self, unit: &Unit) -> u8 {
        match unit {
            Unit::WaitStates => self.states,
            Unit::Instructions(step) => self.select(step, None).is_some().into(),
        }
    }
}

fn tests_it(step: &Step) -> bool {
    step.tests.iter().any(|test| matches!(test.among, Registers::It))
}

#[derive(Clone, Copy)]
pub(crate) struct Threat {
    pub rule: &'static Hazard,
    /// The index of the step that it waits for.
    next: u8,
    /// What is left of each of the rule's distances.
    left: [u8; Hazard::MAX_DISTANCES],
    key: i64,
    /// The first and the end slot of the registers that a middle step selected.
    that: (u16, u16),
    it: RegisterSet,
}

impl Threat {
    /// A threat whose first step has just selected `it`.
    fn begin(rule: &'static Hazard, it: RegisterSet, key: i64) -> Threat {
        let mut left = [u8::MAX; Hazard::MAX_DISTANCES];
        for (left, distance) in left.iter_mut().zip(rule.distances) {
            *left = distance.count;
        }
        left[0] = rule.steps[0].restart.unwrap_or(left[0]);
        Threat { rule, next: 1, left, key, that: (0, 0), it }
    }

    /// The worst that the other side of a call can have begun.
    pub fn assumed(rule: &'static Hazard) -> Threat {
        let it = match rule.steps[0].tests.last().map(|test| &test.among) {
            Some(Registers::Fixed(registers)) => *registers,
            _ => RegisterSet::ALL,
        };
        Threat::begin(rule, it, 0)
    }

    /// What is left of its first distance.
    pub fn distance_left(&self) -> u8 {
        self.left[0]
    }

    /// Whether `subject` completes the hazard.
    #[inline]
    pub fn strikes(&self, subject: &Subject) -> bool {
        let next = usize::from(self.next);
        next + 1 == self.rule.steps.len()
            && subject.select(&self.rule.steps[next], Some(self)).is_some()
    }

    /// What remains of it after `subject`, a call or a return, if the other side will not assume it.
    pub fn escapes(&self, subject: &Subject) -> Option<Threat> {
        let mut after = *self;
        let is_assumed = self.rule.assumed_at_calls && self.next == 1;
        (!is_assumed && after.survives(subject) && after.age(|unit| subject.length(unit)))
            .then_some(after)
    }

    fn that(&self) -> RegisterSet {
        let mut registers = RegisterSet::EMPTY;
        (self.that.0..self.that.1).for_each(|slot| registers.insert_slot(slot.into()));
        registers
    }

    fn is_mark(&self) -> bool {
        self.rule.marks && self.next == 1
    }

    /// Applies the rule's `until` steps, and tells whether anything is left.
    #[inline]
    fn survives(&mut self, subject: &Subject) -> bool {
        for step in self.rule.until {
            if let Some(selected) = subject.select(step, Some(self)) {
                self.it = self.it - selected;
                if !tests_it(step) || self.it.is_empty() {
                    return false;
                }
            }
        }
        true
    }

    /// Shortens its distances, and tells whether all of them still have something left.
    #[inline]
    fn age(&mut self, length: impl Fn(&Unit) -> u8) -> bool {
        self.left.iter_mut().zip(self.rule.distances).all(|(left, distance)| {
            *left = left.saturating_sub(length(&distance.unit));
            *left > 0
        })
    }

    /// The threat that arises if `subject` is the middle step that this one waits for.
    fn advanced(&self, subject: &Subject) -> Option<Threat> {
        let step = self.rule.steps[..self.rule.steps.len() - 1].get(usize::from(self.next))?;
        let selected = subject.select(step, Some(self))?;
        let mut next = Threat { next: self.next + 1, ..*self };
        if tests_it(step) {
            next.it = selected;
        } else if !step.tests.is_empty() {
            let extent = selected.extent();
            next.that = (extent.start as u16, extent.end as u16);
            // These registers no longer hold what the first step wrote.
            next.it = next.it - selected;
        }
        let lasts = match step.restart {
            Some(count) => {
                next.left[0] = count;
                true
            }
            None => self.is_mark() || next.age(|unit| subject.length(unit)),
        };
        (lasts && !next.it.is_empty()).then_some(next)
    }

    fn is_same_kind(&self, other: &Threat) -> bool {
        std::ptr::eq(self.rule, other.rule)
            && (self.next, self.key, self.that) == (other.next, other.key, other.that)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Threats(Vec<Threat>);

impl Threats {
    pub fn iter(&self) -> impl Iterator<Item = &Threat> {
        self.0.iter()
    }

    pub fn set(&mut self, other: &Threats) {
        self.0.clone_from(&other.0);
    }

    /// Adds `threat` for the registers on which no threat lasts as long. Tells whether there were any.
    pub fn add(&mut self, mut threat: Threat) -> bool {
        let mut twin = None;
        for (index, other) in self.0.iter().enumerate() {
            if other.is_same_kind(&threat)
                && other.left.iter().zip(threat.left).all(|(a, b)| *a >= b)
            {
                threat.it = threat.it - other.it;
                twin = twin.or((other.left == threat.left).then_some(index));
            }
        }
        if threat.it.is_empty() {
            return false;
        }
        match twin {
            Some(index) => self.0[index].it |= threat.it,
            None => self.0.push(threat),
        }
        true
    }

    /// Tells whether anything was new.
    pub fn add_all(&mut self, other: &Threats) -> bool {
        other.iter().fold(false, |changed, threat| self.add(*threat) | changed)
    }

    /// Moves past `subject`. `arisen` is spare room.
    pub fn pass(&mut self, rules: &[&'static Hazard], subject: &Subject, arisen: &mut Vec<Threat>) {
        let begun = |rule: &&'static Hazard| {
            let it = subject.select(&rule.steps[0], None)?;
            let key = match rule.steps[0].key {
                Key::Remember(value) => subject.model.value(value, &subject.view),
                _ => 0,
            };
            Some(Threat::begin(rule, it, key))
        };
        // An instruction reads before it writes, so its own marks count for its results.
        for mark in rules.iter().filter(|rule| rule.marks).filter_map(begun) {
            self.add(mark);
        }
        self.0.retain_mut(|threat| {
            if !threat.is_mark() && !threat.survives(subject) {
                return false;
            }
            if threat.rule.steps.len() > 2 {
                arisen.extend(threat.advanced(subject));
            }
            threat.is_mark() || threat.age(|unit| subject.length(unit))
        });
        for threat in
            arisen.drain(..).chain(rules.iter().filter(|rule| !rule.marks).filter_map(begun))
        {
            self.add(threat);
        }
    }
}
