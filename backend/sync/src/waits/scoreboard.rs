//! What is in flight at one point of a function, and what an instruction there must wait for.
//!
//! There is a [`Queue`] for each counter. Between blocks only the locks and their ages are kept, so
//! a block costs what is in flight, not what exists.

use gfxc_targets::isa::Tag;
use gfxc_targets::sync::{
    Classes, Counter, CounterModel, Counters, Event, EventRule, Events, Evidence, ImpliedWait,
    Locked, RegisterSet, RegisterWord, Waits,
};

use super::queue::{Hold, Place, Queue, place_of};
use super::{Need, Reason};
use crate::flow::InstId;
use crate::footprint::{Footprint, add_named, register_in};
use crate::strictness::Strictness;
use crate::view::View;

static VECTOR: RegisterSet = RegisterSet::VECTOR;

/// A locked register, or a pending kind of event.
#[derive(Clone, Copy)]
struct Lock {
    queue: u8,
    place: u16,
    age: u8,
    event: Event,
    varies: bool,
    origin: InstId,
}

/// Everything in flight at a block's entry, sorted by queue and place.
#[derive(Default)]
pub(super) struct InFlight(Vec<Lock>);

pub(super) struct Scoreboard {
    model: CounterModel,
    strictness: Strictness,
    queues: Vec<Queue>,
    /// Room for joining two states.
    joined: Vec<Lock>,
}

impl Scoreboard {
    /// `expert` says whether the function turns off hardware's own checks.
    pub fn new(model: CounterModel, strictness: Strictness, expert: bool) -> Scoreboard {
        let rules = || model.counters().iter().filter(move |rule| expert || !rule.expert);
        let mut queues: Vec<_> = rules().map(|rule| Queue::new(rule, rule.locks)).collect();
        if strictness.trusts(Evidence::Inferred) && rules().any(|rule| rule.freed_by_completion) {
            let completions = rules().filter(|rule| rule.locks == Locked::Results && !rule.expert);
            queues.extend(completions.map(|rule| Queue::new(rule, Locked::Sources)));
        }
        Scoreboard { model, strictness, queues, joined: Vec::new() }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.queues.iter().all(Queue::is_idle)
    }

    pub fn load(&mut self, state: &InFlight) {
        self.queues.iter_mut().for_each(Queue::reset);
        for &Lock { queue, place, age, event, varies, origin } in &state.0 {
            let queue = &mut self.queues[usize::from(queue)];
            let ticket = queue.issued - u32::from(age);
            queue.lock(place.into(), Hold { ticket, origin, event, varies });
        }
    }

    /// Adds what is in flight to `state`, where the smaller age wins. Tells whether it changed.
    pub fn merge_into(&mut self, state: &mut InFlight) -> bool {
        let key = |lock: &Lock| (lock.queue, lock.place);
        let (mut earlier, mut changed) = (state.0.iter().copied().peekable(), false);
        self.joined.clear();
        for (index, queue) in (0..).zip(&self.queues).filter(|(_, queue)| !queue.is_idle()) {
            queue.all().for_each(|(place, hold)| {
                let (place, age, &Hold { event, varies, origin, .. }) =
                    (place as u16, queue.age(hold), hold);
                let mut lock = Lock { queue: index, place, age, event, varies, origin };
                while let Some(other) = earlier.next_if(|other| key(other) < key(&lock)) {
                    self.joined.push(other);
                }
                match earlier.next_if(|other| key(other) == key(&lock)) {
                    Some(other) => {
                        let varies = varies || other.varies || event != other.event;
                        changed |= age < other.age || varies != other.varies;
                        lock = Lock { varies, ..if age < other.age { lock } else { other } };
                    }
                    None => changed = true,
                }
                self.joined.push(lock);
            });
        }
        if changed {
            self.joined.extend(earlier);
            state.0.clone_from(&self.joined);
        }
        changed
    }

    /// Empties the counters that a call drains, and assumes any event on the others.
    pub fn cross_call(&mut self) {
        let drained = self.model.drained_at_calls();
        self.wait(Waits::zero(drained));
        for queue in self.queues.iter_mut().filter(|queue| !drained.contains(queue.rule.counter)) {
            // LLVM takes the other side to leave no source locked.
            if queue.locks == Locked::Sources && self.strictness.follows_llvm() {
                continue;
            }
            // They may not have happened, so they share the latest ticket and make nothing older.
            queue.issued += u32::from(queue.is_idle());
            for event in queue.rule.events.iter() {
                let (ticket, origin) = (queue.issued, InstId::UNKNOWN);
                queue.lock(place_of(event), Hold { ticket, origin, event, varies: true });
            }
        }
    }

    fn pending(&self) -> Events {
        Events(self.queues.iter().fold(0, |events, queue| events | queue.pending.0))
    }

    fn in_order(&self, queue: &Queue) -> bool {
        // Later releases of LLVM count on the expert mode's counters across kinds of event.
        (queue.rule.expert && self.strictness.trusts(Evidence::LaterLlvm))
            || self.model.in_order(queue.rule.counter, queue.pending, self.pending())
    }

    fn counters_where(&self, holds: impl Fn(&Queue) -> bool) -> Counters {
        let queues = self.queues.iter().filter(|queue| holds(queue));
        Counters(queues.fold(0, |set, queue| set | 1 << queue.rule.counter as u32))
    }

    /// The counters that may fall early, so that no count above zero says anything.
    pub fn unreliable(&self) -> Counters {
        let pending = self.pending();
        self.counters_where(|queue| queue.rule.disordered_by.intersects(pending))
    }

    /// The queues that can make an instruction wait now.
    fn busy(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().filter(|queue| !queue.is_idle() && !queue.is_shadow())
    }

    /// The events on `queue` that an instruction of these classes need not wait for.
    fn exempt(&self, classes: Classes, queue: &Queue) -> Events {
        let rules = self.model.exemptions().iter().filter(|rule| {
            self.strictness.follows_llvm()
                && classes.contains(rule.class)
                && rule.counter == queue.rule.counter
        });
        Events(rules.fold(0, |events, rule| events | 1 << rule.event as u32))
    }

    /// Whether no instruction that reads the register in `slot` can still be running.
    fn has_completed(&self, slot: Place) -> bool {
        let word = RegisterWord { index: (slot / 64) as u8, bits: 1 << (slot % 64) };
        let mut shadows = self.queues.iter().filter(|queue| queue.is_shadow()).peekable();
        shadows.peek().is_some() && shadows.all(|queue| queue.holds(word).next().is_none())
    }

    /// Adds the weakest waits after which an instruction can use its registers.
    #[inline]
    pub fn register_needs(
        &mut self,
        view: &View,
        classes: Classes,
        used: &Footprint,
        needs: &mut Vec<Need>,
    ) {
        for index in 0..self.queues.len() {
            let queue = &self.queues[index];
            if queue.is_idle() || !queue.may_block(used) || queue.is_shadow() {
                continue;
            }
            let is_safe = classes.contains(queue.rule.safe_writers);
            let frees = is_safe && queue.rule.safe_writers_free && self.strictness.follows_llvm();
            if is_safe && !frees {
                continue;
            }
            match self.register_need(queue, view, classes, used) {
                Some(need) if frees => self.retire(index, need.count),
                need => needs.extend(need),
            }
        }
    }

    fn register_need(
        &self,
        queue: &Queue,
        view: &View,
        classes: Classes,
        used: &Footprint,
    ) -> Option<Need> {
        let reads = queue.holds_any(&used.reads).filter(|_| queue.holds_results(queue.pending));
        let mut conflicts = reads.chain(queue.holds_any(&used.writes));
        let first = conflicts.next()?;

        let in_order = self.model.event(classes).filter(|rule| rule.writes_in_order);
        let overtaken = in_order.map_or(0, |rule| 1 << rule.event as u32);
        let overtaken = Events(overtaken | self.exempt(classes, queue).0);
        // A load that fills half a register keeps the rest without reading it early.
        let is_read = |slot: Place| {
            if view.inst.op.is(Tag::Store) || !view.inst.op.is(Tag::Load) {
                return used.reads.contains(slot);
            }
            let mut sources = RegisterSet::EMPTY;
            add_named(&mut sources, view, |info| !info.written);
            sources.contains(slot)
        };
        let must_wait = |&(slot, hold): &(Place, &Hold)| {
            let is_overtaken = overtaken.contains(hold.event)
                && (!hold.varies || self.strictness.follows_llvm())
                && !is_read(slot);
            !(is_overtaken || (queue.rule.freed_by_completion && self.has_completed(slot)))
        };
        let conflicts = std::iter::once(first).chain(conflicts).filter(must_wait);
        let (slot, hold) = conflicts.min_by_key(|(_, hold)| u32::MAX - hold.ticket)?;
        let register = register_in(slot)?;
        let reason = match queue.holds_results(Events::of(&[hold.event])) {
            true => Reason::Result(hold.event, register),
            false => Reason::Source(hold.event, register),
        };
        Some(self.need(queue, hold, reason))
    }

    fn need(&self, queue: &Queue, hold: &Hold, reason: Reason) -> Need {
        let count = if self.in_order(queue) { queue.age(hold) } else { 0 };
        Need { counter: queue.rule.counter, count, origin: hold.origin, reason }
    }

    /// Adds the weakest waits after which the last event of each of these kinds is over.
    pub fn event_needs(&self, events: Events, reason: Reason, needs: &mut Vec<Need>) {
        for queue in self.busy().filter(|queue| queue.locks == Locked::Results) {
            let latest = queue.events(events).max_by_key(|(_, hold)| hold.ticket);
            needs.extend(latest.map(|(_, hold)| self.need(queue, hold, reason)));
        }
    }

    /// Adds waits for zero on those of `counters` that hold anything for an instruction of `classes`.
    pub fn drain_needs(
        &self,
        counters: Counters,
        classes: Classes,
        reason: Reason,
        needs: &mut Vec<Need>,
    ) {
        for queue in self.busy().filter(|queue| counters.contains(queue.rule.counter)) {
            let events = queue.events(Events(!self.exempt(classes, queue).0));
            let latest = events.max_by_key(|(_, hold)| hold.ticket);
            needs.extend(
                latest.map(|(_, hold)| Need { count: 0, ..self.need(queue, hold, reason) }),
            );
        }
    }

    /// Lets a wait happen. Returns the counters on which it had something to wait for.
    pub fn wait(&mut self, waits: Waits) -> Counters {
        let mut useful = Counters::default();
        for index in 0..self.queues.len() {
            let counter = self.queues[index].rule.counter;
            let Some(count) = waits.get(counter) else { continue };
            if !self.queues[index].is_idle() {
                useful.0 |= 1 << counter as u32;
                self.retire(index, count);
            }
            for rule in self.model.implied_waits().iter().filter(|rule| rule.counter == counter) {
                self.retire_implied(rule, count);
            }
        }
        useful
    }

    fn retire(&mut self, index: usize, count: u8) {
        if count == 0 || self.in_order(&self.queues[index]) {
            self.queues[index].retire(count);
        }
    }

    /// Whether the waits on other counters in `waits` already do its work on `counter`.
    pub fn is_implied(&self, counter: Counter, waits: &Waits) -> bool {
        self.model.implied_waits().iter().any(|rule| {
            let counts = waits.get(rule.counter).zip(waits.get(counter));
            rule.implied == counter
                && counts.is_some_and(|(strong, weak)| strong <= weak)
                && self.implied_queue(rule).is_some()
        })
    }

    fn retire_implied(&mut self, rule: &ImpliedWait, count: u8) {
        match self.implied_queue(rule) {
            Some((index, counted)) if self.queues[index].pending.0 & !counted.0 == 0 => {
                self.retire(index, count);
            }
            Some((index, counted)) if count == 0 => self.queues[index].finish(counted),
            _ => {}
        }
    }

    /// The queue for which a wait on the counter of `rule` holds now, and the events that it covers.
    fn implied_queue(&self, rule: &ImpliedWait) -> Option<(usize, Events)> {
        let index = self.queues.iter().position(|queue| queue.rule.counter == rule.implied)?;
        // The events of a counter that must be idle are over too.
        let covering = rule.unless | Counters::of(&[rule.counter]);
        let covering = self.queues.iter().filter(|queue| covering.contains(queue.rule.counter));
        let counted = Events(covering.fold(0, |events, queue| events | queue.rule.events.0));
        let pending = self.queues[index].pending;
        // Where paths join, LLVM is content if the wait covers one of them.
        let is_covered = match self.strictness.follows_llvm() {
            true => pending.intersects(counted),
            false => pending.0 & !counted.0 == 0,
        };
        let is_barred = self.counters_where(|queue| !queue.is_idle()).intersects(rule.unless);
        (is_covered && !is_barred).then_some((index, counted))
    }

    /// Does what hardware does by itself before an instruction of these classes runs.
    #[inline]
    pub fn wait_implicitly(&mut self, classes: Classes) {
        for rule in self.model.implicit_waits() {
            if classes.contains(rule.class) && self.strictness.trusts(rule.source) {
                self.wait(Waits::at_most(rule.counters, rule.count));
                self.queues.iter_mut().for_each(|queue| queue.finish(rule.events));
            }
        }
    }

    pub fn issue(&mut self, rule: &EventRule, used: &Footprint, origin: InstId) {
        let follows_llvm = self.strictness.follows_llvm();
        let raised = Counters(rule.raises.0 & !if follows_llvm { rule.uncounted.0 } else { 0 });
        for queue in self.queues.iter_mut().filter(|queue| raised.contains(queue.rule.counter)) {
            let around = queue.rule.drains_around;
            let other_side = Events(if around.contains(rule.event) { !around.0 } else { around.0 });
            // After a join both sides may seem pending. The locks of the other side then stay,
            // although LLVM frees even those of this side.
            if queue.pending.intersects(other_side) && !rule.uncounted.contains(queue.rule.counter)
            {
                if follows_llvm { queue.retire(0) } else { queue.forget(other_side) }
            }
            queue.issued +=
                if self.strictness.trusts(Evidence::LaterLlvm) { rule.weight } else { 1 };
            let hold = Hold { ticket: queue.issued, origin, event: rule.event, varies: false };
            let holds_results = queue.holds_results(Events::of(&[rule.event]));
            let held = if holds_results { &used.writes } else { &used.reads };
            for word in held.words() {
                let word = if queue.rule.expert { VECTOR.among(word) } else { word };
                word.slots().for_each(|slot| queue.lock(slot, hold));
            }
            queue.lock(place_of(rule.event), hold);
        }
    }
}
