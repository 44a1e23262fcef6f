//! Follows the results that a wave has asked for and that no wait has yet guaranteed.
//!
//! Each counter is a queue whose events get rising tickets. A register is locked by the ticket of
//! the event that writes it, on every counter that the event raises, and is free once all of those
//! have retired. Only a wait or a full counter retires tickets: this is hardware at its slowest.

use gfxc_targets::sync::{
    Counter, CounterModel, CounterRule, Event, EventRule, Events, Locked, Waits,
};

struct Queue {
    rule: &'static CounterRule,
    issued: u64,
    retired: u64,
    /// The latest ticket of each kind of event.
    latest: [u64; Event::ALL.len()],
    /// The ticket that locks each slot. Empty until one does.
    locks: Vec<u64>,
}

impl Queue {
    fn pending(&self) -> Events {
        let pending =
            self.rule.events.iter().filter(|&kind| self.latest[kind as usize] > self.retired);
        Events(pending.fold(0, |set, kind| set | 1 << kind as u32))
    }
}

/// The instruction that last locked a slot.
#[derive(Clone, Copy)]
pub(crate) struct Holder {
    /// Where it is in the image.
    pub place: u64,
    pub event: Event,
}

/// A slot is a number for a register.
pub(crate) struct Scoreboard {
    model: CounterModel,
    queues: Vec<Queue>,
    /// Some for every locked slot, and for those not looked at since they became free.
    holders: Vec<Option<Holder>>,
}

impl Scoreboard {
    pub fn new(model: CounterModel, slots: usize) -> Scoreboard {
        let rules = model.counters().iter().filter(|rule| rule.locks == Locked::Results);
        let queue = |rule| Queue {
            rule,
            issued: 0,
            retired: 0,
            latest: [0; Event::ALL.len()],
            locks: Vec::new(),
        };
        Scoreboard { model, queues: rules.map(queue).collect(), holders: vec![None; slots] }
    }

    /// Counts an event, which locks `results`.
    pub fn issue(&mut self, event: &EventRule, place: u64, results: &[u16]) {
        for queue in
            self.queues.iter_mut().filter(|queue| event.raises.contains(queue.rule.counter))
        {
            queue.issued += 1;
            queue.latest[event.event as usize] = queue.issued;
            for &slot in results {
                queue.locks.resize(self.holders.len(), 0);
                queue.locks[usize::from(slot)] = queue.issued;
                self.holders[usize::from(slot)] = Some(Holder { place, event: event.event });
            }
        }
        // Hardware holds back an instruction that would overflow a counter.
        for index in 0..self.queues.len() {
            self.retire_all_but(index, u64::from(self.queues[index].rule.max_wait) + 1);
        }
    }

    /// The counter that follows `event`, and the ticket that it is about to get there.
    pub fn next_ticket(&self, event: &EventRule) -> Option<(Counter, u64)> {
        let queue = self.queues.iter().find(|queue| event.raises.contains(queue.rule.counter))?;
        Some((queue.rule.counter, queue.issued + 1))
    }

    pub fn wait(&mut self, waits: &Waits) {
        // Draining one counter can put another in order.
        for queue in self.queues.iter_mut().filter(|queue| waits.get(queue.rule.counter) == Some(0))
        {
            queue.retired = queue.issued;
        }
        for index in 0..self.queues.len() {
            if let Some(count) = waits.get(self.queues[index].rule.counter) {
                self.retire_all_but(index, count.into());
            }
        }
    }

    /// Learns that at most `count` events of a queue are left. Only their order tells which.
    fn retire_all_but(&mut self, index: usize, count: u64) {
        let queue = &self.queues[index];
        let retired = queue.issued.saturating_sub(count);
        if retired > queue.retired && self.in_order(queue) {
            self.queues[index].retired = retired;
        }
    }

    pub fn drain(&mut self) {
        self.queues.iter_mut().for_each(|queue| queue.retired = queue.issued);
    }

    fn in_order(&self, queue: &Queue) -> bool {
        let anywhere = self.queues.iter().fold(0, |events, queue| events | queue.pending().0);
        self.model.in_order(queue.rule.counter, queue.pending(), Events(anywhere))
    }

    /// What locks `slot`, if anything does.
    #[inline]
    pub fn holder(&mut self, slot: u16) -> Option<Holder> {
        let slot = usize::from(slot);
        self.holders[slot]?;
        if self.queues.iter().all(|queue| queue.locks.get(slot).is_none_or(|&t| t <= queue.retired))
        {
            self.holders[slot] = None;
        }
        self.holders[slot]
    }

    /// The weakest wait that frees `slot`.
    pub fn wait_for_slot(&self, slot: u16) -> Waits {
        self.queues.iter().fold(Waits::NONE, |waits, queue| {
            let ticket = queue.locks.get(usize::from(slot)).copied().unwrap_or(0);
            waits.and(self.wait_for_ticket(queue.rule.counter, ticket))
        })
    }

    /// The weakest wait that retires a ticket. None is needed if it has retired.
    pub fn wait_for_ticket(&self, counter: Counter, ticket: u64) -> Waits {
        let mut waits = Waits::NONE;
        for queue in self.queues.iter().filter(|q| q.rule.counter == counter && ticket > q.retired)
        {
            let later = queue.issued.saturating_sub(ticket).min(queue.rule.max_wait.into());
            waits.require(counter, if self.in_order(queue) { later as u8 } else { 0 });
        }
        waits
    }
}
