//! What is in flight at one point of a function, and what an instruction there must wait for.
//!
//! Each counter is a queue whose events get rising ticket numbers. A register is locked by the
//! ticket of the last event that holds it, and is free once that ticket has retired. The number of
//! later tickets is its age: the count to wait for, if the queue is in order. Between blocks only
//! the locks and their ages are kept, so a block costs what is in flight, not what exists.

use gfxc_targets::isa::Tag;
use gfxc_targets::sync::{
    Classes, Counter, CounterModel, CounterRule, Counters, Event, EventRule, Events, Locked,
    RegisterSet, Waits,
};

use crate::view::{Footprint, View};

/// Registers are followed by one place for each kind of event, which holds its latest ticket.
const PLACES: usize = RegisterSet::SLOTS + Event::ALL.len();

fn place_of(event: Event) -> usize {
    RegisterSet::SLOTS + event as usize
}

/// A locked register, or a pending kind of event.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Lock {
    queue: u8,
    place: u16,
    age: u8,
    /// The kind of event that holds it, if that is the same on every path.
    holder: Option<Event>,
}

/// Everything in flight at a block's entry, sorted by queue and place.
#[derive(Default)]
pub(crate) struct InFlight(Vec<Lock>);

struct Queue {
    rule: &'static CounterRule,
    issued: u32,
    retired: u32,
    pending: Events,
    /// Holds every locked register, and perhaps some that have become free.
    locked: RegisterSet,
    tickets: [u32; PLACES],
    holders: [Option<Event>; PLACES],
}

impl Queue {
    fn is_idle(&self) -> bool {
        self.pending.0 == 0
    }

    /// Retires all but the latest `count` events.
    fn retire(&mut self, count: u8) {
        self.retired = self.retired.max(self.issued.saturating_sub(count.into()));
        for event in self.pending.iter() {
            if self.tickets[place_of(event)] <= self.retired {
                self.pending.0 &= !(1 << event as u32);
            }
        }
        if self.is_idle() {
            self.retired = self.issued;
            self.locked = RegisterSet::EMPTY;
        }
    }

    fn lock(&mut self, place: usize, ticket: u32, holder: Option<Event>) {
        self.tickets[place] = ticket;
        self.holders[place] = holder;
        match place.checked_sub(RegisterSet::SLOTS) {
            Some(event) => self.pending.0 |= 1 << event,
            None => self.locked.insert_slot(place),
        }
    }

    /// The age of `ticket`, at most what a wait can name, or `None` if it has retired.
    fn age(&self, ticket: u32) -> Option<u8> {
        (ticket > self.retired).then(|| (self.issued - ticket).min(self.rule.max_wait.into()) as u8)
    }
}

pub(crate) struct Scoreboard {
    model: CounterModel,
    queues: Vec<Queue>,
    /// Room for joining two states.
    joined: Vec<Lock>,
}

impl Scoreboard {
    pub fn new(model: CounterModel) -> Scoreboard {
        let queue = |rule| Queue {
            rule,
            issued: 0,
            retired: 0,
            pending: Events::default(),
            locked: RegisterSet::EMPTY,
            tickets: [0; PLACES],
            holders: [None; PLACES],
        };
        Scoreboard {
            model,
            queues: model.counters().iter().map(queue).collect(),
            joined: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.queues.iter().all(Queue::is_idle)
    }

    pub fn load(&mut self, state: &InFlight) {
        for queue in &mut self.queues {
            // A ticket is read only for a place that is marked as locked, so old ones may stay.
            queue.retired = 0;
            queue.issued = u32::from(queue.rule.max_wait) + 1;
            queue.pending = Events::default();
            queue.locked = RegisterSet::EMPTY;
        }
        for lock in &state.0 {
            let queue = &mut self.queues[usize::from(lock.queue)];
            queue.lock(lock.place.into(), queue.issued - u32::from(lock.age), lock.holder);
        }
    }

    /// Adds what is in flight to `state`, where the smaller age wins. Tells whether it changed.
    pub fn merge_into(&mut self, state: &mut InFlight) -> bool {
        let key = |lock: &Lock| (lock.queue, lock.place);
        let mut earlier = state.0.iter().copied().peekable();
        self.joined.clear();
        for (index, queue) in self.queues.iter().enumerate().filter(|(_, queue)| !queue.is_idle()) {
            for place in queue.locked.slots().chain(queue.pending.iter().map(place_of)) {
                let Some(age) = queue.age(queue.tickets[place]) else { continue };
                let holder = queue.holders[place];
                let mut lock = Lock { queue: index as u8, place: place as u16, age, holder };
                while let Some(other) = earlier.next_if(|other| key(other) < key(&lock)) {
                    self.joined.push(other);
                }
                if let Some(other) = earlier.next_if(|other| key(other) == key(&lock)) {
                    lock.age = age.min(other.age);
                    lock.holder = holder.filter(|_| holder == other.holder);
                }
                self.joined.push(lock);
            }
        }
        self.joined.extend(earlier);
        let changed = self.joined != state.0;
        if changed {
            state.0.clone_from(&self.joined);
        }
        changed
    }

    /// Empties the counters that a call drains, and assumes any event on the others.
    pub fn cross_call(&mut self) {
        let drained = self.model.drained_at_calls();
        for queue in &mut self.queues {
            if drained.contains(queue.rule.counter) {
                queue.retire(0);
                continue;
            }
            // They may not have happened, so they share the latest ticket and make nothing older.
            queue.issued += u32::from(queue.is_idle());
            for event in queue.rule.events.iter() {
                queue.lock(place_of(event), queue.issued, None);
            }
        }
    }

    fn in_order(&self, queue: &Queue) -> bool {
        let anywhere = self.queues.iter().fold(0, |events, queue| events | queue.pending.0);
        self.model.in_order(queue.rule.counter, queue.pending, Events(anywhere))
    }

    /// The counters that may fall early, so that no count above zero says anything.
    pub fn unreliable(&self) -> Counters {
        let anywhere = self.queues.iter().fold(0, |events, queue| events | queue.pending.0);
        let early = self.queues.iter().filter(|queue| queue.rule.disordered_by.0 & anywhere != 0);
        Counters(early.fold(0, |set, queue| set | 1 << queue.rule.counter as u32))
    }

    /// Those of `counters` on which something may be pending.
    pub fn busy(&self, counters: Counters) -> Counters {
        let busy = self.queues.iter().filter(|queue| !queue.is_idle());
        Counters(busy.fold(0, |set, queue| set | 1 << queue.rule.counter as u32) & counters.0)
    }

    /// The weakest wait after which an instruction can use its registers.
    pub fn register_needs(&self, view: View, classes: Classes, used: &Footprint) -> Waits {
        let mut needs = Waits::NONE;
        let touched = used.reads | used.writes;
        let in_order_writer = self.model.event(classes).filter(|rule| rule.writes_in_order);
        for queue in self.queues.iter().filter(|queue| !queue.is_idle()) {
            let conflicts = match queue.rule.locks {
                Locked::Results => queue.locked & touched,
                Locked::Sources if classes.contains(queue.rule.safe_writers) => continue,
                Locked::Sources => queue.locked & used.writes,
            };
            if conflicts.is_empty() {
                continue;
            }
            // A load that fills half a register keeps the rest without reading it early.
            let only_written = in_order_writer.map(|rule| match view.inst.op.is(Tag::Store) {
                true => (rule.event, used.writes - used.reads),
                false => (rule.event, used.writes - view.named(|info| !info.written)),
            });
            let must_wait = |&slot: &usize| {
                only_written.as_ref().is_none_or(|(event, registers)| {
                    queue.holders[slot] != Some(*event) || !registers.contains(slot)
                })
            };
            let latest = conflicts.slots().filter(must_wait).map(|slot| queue.tickets[slot]).max();
            self.await_ticket(queue, latest, &mut needs);
        }
        needs
    }

    /// The weakest wait after which the last event of each of these kinds is over.
    pub fn event_needs(&self, events: Events) -> Waits {
        let mut needs = Waits::NONE;
        for queue in self.queues.iter().filter(|queue| queue.rule.locks == Locked::Results) {
            let pending = Events(queue.pending.0 & events.0);
            let latest = pending.iter().map(|event| queue.tickets[place_of(event)]).max();
            self.await_ticket(queue, latest, &mut needs);
        }
        needs
    }

    fn await_ticket(&self, queue: &Queue, ticket: Option<u32>, needs: &mut Waits) {
        if let Some(age) = ticket.and_then(|ticket| queue.age(ticket)) {
            needs.require(queue.rule.counter, if self.in_order(queue) { age } else { 0 });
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
                self.retire_implied(index, count);
            }
        }
        useful
    }

    /// Whether the waits on other counters in `waits` already do its work on `counter`.
    pub fn is_implied(&self, counter: Counter, waits: &Waits) -> bool {
        self.model.implied_waits().iter().any(|rule| {
            let counts = waits.get(rule.counter).zip(waits.get(counter));
            rule.implied == counter
                && counts.is_some_and(|(strong, weak)| strong <= weak)
                && self.implied_queue(rule.counter, counter, rule.unless).is_some()
        })
    }

    fn retire(&mut self, index: usize, count: u8) {
        if count == 0 || self.in_order(&self.queues[index]) {
            self.queues[index].retire(count);
        }
    }

    fn retire_implied(&mut self, index: usize, count: u8) {
        let counter = self.queues[index].rule.counter;
        for rule in self.model.implied_waits().iter().filter(|rule| rule.counter == counter) {
            if let Some(implied) = self.implied_queue(counter, rule.implied, rule.unless) {
                self.retire(implied, count);
            }
        }
    }

    /// The queue of `implied`, if a wait on `counter` holds for it now.
    fn implied_queue(&self, counter: Counter, implied: Counter, unless: Counters) -> Option<usize> {
        let find = |counter| self.queues.iter().position(|queue| queue.rule.counter == counter);
        let (counted, index) = (self.queues[find(counter)?].rule.events, find(implied)?);
        (self.queues[index].pending.0 & !counted.0 == 0 && self.busy(unless).0 == 0)
            .then_some(index)
    }

    /// Does what hardware does by itself before it issues `event`.
    pub fn drain_before(&mut self, event: &EventRule) {
        for queue in &mut self.queues {
            let around = queue.rule.drains_around;
            if around.0 == 0 || !event.raises.contains(queue.rule.counter) {
                continue;
            }
            let own_side = if around.contains(event.event) { around.0 } else { !around.0 };
            // After a join both sides may seem pending. The locks of the other side then stay.
            queue.pending.0 &= own_side;
            if queue.is_idle() {
                queue.retire(0);
            }
        }
    }

    pub fn issue(&mut self, event: &EventRule, used: &Footprint) {
        for queue in
            self.queues.iter_mut().filter(|queue| event.raises.contains(queue.rule.counter))
        {
            queue.issued += 1;
            let held = match queue.rule.locks {
                Locked::Results => used.writes,
                Locked::Sources => used.reads,
            };
            for place in held.slots().chain([place_of(event.event)]) {
                queue.lock(place, queue.issued, Some(event.event));
            }
        }
    }
}
