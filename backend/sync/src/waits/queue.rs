//! The events that are pending on one counter, and the registers that they hold.
//!
//! Events get rising ticket numbers. A register is locked by the ticket of the last event that
//! holds it, and is free once that ticket has retired. The number of later tickets is its age: the
//! count to wait for, if the queue is in order.

use gfxc_targets::sync::{CounterRule, Event, Events, Locked, RegisterSet, RegisterWord};

use crate::flow::InstId;
use crate::footprint::Footprint;

/// A register's slot, or past those, the place that holds the latest ticket of a kind of event.
pub(super) type Place = usize;

pub(super) fn place_of(event: Event) -> Place {
    RegisterSet::SLOTS + event as usize
}

/// What holds a place.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub ticket: u32,
    pub origin: InstId,
    /// Its kind of event, on the path where it is youngest.
    pub event: Event,
    /// Another kind of event holds it on some other path.
    pub varies: bool,
}

const FREE: Hold = Hold { ticket: 0, origin: InstId::UNKNOWN, event: Event::ALL[0], varies: false };

pub(super) struct Queue {
    pub rule: &'static CounterRule,
    /// What it locks. If that is not what its rule says, it makes nothing wait, and only tells
    /// which instructions may not have finished.
    pub locks: Locked,
    pub issued: u32,
    retired: u32,
    pub pending: Events,
    /// Holds every locked register, and perhaps some that have become free.
    locked: RegisterSet,
    /// By slot. Only those in `locked` mean anything.
    registers: Vec<Hold>,
    latest: [Hold; Event::ALL.len()],
}

impl Queue {
    pub fn new(rule: &'static CounterRule, locks: Locked) -> Queue {
        Queue {
            rule,
            locks,
            issued: 0,
            retired: 0,
            pending: Events::default(),
            locked: RegisterSet::EMPTY,
            registers: Vec::new(),
            latest: [FREE; Event::ALL.len()],
        }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.pending.0 == 0
    }

    #[inline]
    pub fn is_shadow(&self) -> bool {
        self.locks != self.rule.locks
    }

    /// Whether it locks the results of any of these events, rather than their sources.
    #[inline]
    pub fn holds_results(&self, events: Events) -> bool {
        self.rule.holding_results.intersects(events) && !self.is_shadow()
    }

    /// Empties it, and leaves room below the next ticket for every age.
    pub fn reset(&mut self) {
        self.retire(0);
        (self.retired, self.issued) = (0, u32::from(self.rule.max_wait) + 1);
    }

    /// Retires all but the latest `count` events.
    pub fn retire(&mut self, count: u8) {
        if self.is_idle() {
            return;
        }
        self.retired = self.retired.max(self.issued.saturating_sub(count.into()));
        let is_over = |event: &Event| self.latest[*event as usize].ticket <= self.retired;
        let over =
            self.pending.iter().filter(is_over).fold(0, |set, event| set | 1 << event as u32);
        self.forget(Events(over));
    }

    /// Takes `events` to be no longer pending. Their locks stay while any other is.
    pub fn forget(&mut self, events: Events) {
        self.pending.0 &= !events.0;
        if self.is_idle() {
            self.retired = self.issued;
            self.locked.clear();
        }
    }

    /// Ends `events`, and frees what only they can hold.
    pub fn finish(&mut self, events: Events) {
        if !self.pending.intersects(events) {
            return;
        }
        for word in self.locked.clone().words() {
            let is_over = |hold: &Hold| events.contains(hold.event) && !hold.varies;
            let over = word.slots().filter(|&slot| is_over(&self.registers[slot]));
            self.locked.remove(word.only(over.fold(0, |bits, slot| bits | 1 << (slot % 64))));
        }
        self.forget(events);
    }

    #[inline]
    pub fn lock(&mut self, place: Place, hold: Hold) {
        if let Some(event) = place.checked_sub(RegisterSet::SLOTS) {
            self.latest[event] = hold;
            self.pending.0 |= 1 << event;
            return;
        }
        if place >= self.registers.len() {
            self.registers.resize((place + 1).next_multiple_of(64), FREE);
        }
        self.registers[place] = hold;
        self.locked.insert_slot(place);
    }

    /// The registers of `word` that are locked, with what holds each.
    #[inline]
    pub fn holds(&self, word: RegisterWord) -> impl Iterator<Item = (Place, &Hold)> {
        let holds = self.locked.among(word).slots().map(|slot| (slot, &self.registers[slot]));
        holds.filter(|(_, hold)| hold.ticket > self.retired)
    }

    /// Those of `registers` that are locked, with what holds each.
    #[inline]
    pub fn holds_any<'a>(
        &'a self,
        registers: &'a RegisterSet,
    ) -> impl Iterator<Item = (Place, &'a Hold)> {
        self.locked.common(registers).flat_map(|word| self.holds(word))
    }

    /// Whether an instruction that uses these registers might have to wait.
    #[inline]
    pub fn may_block(&self, used: &Footprint) -> bool {
        self.locked.intersects(&used.writes)
            || (self.holds_results(self.pending) && self.locked.intersects(&used.reads))
    }

    /// The latest event of each of these kinds that is pending.
    pub fn events(&self, events: Events) -> impl Iterator<Item = (Place, &Hold)> {
        let pending = Events(self.pending.0 & events.0).iter();
        pending.map(|event| (place_of(event), &self.latest[event as usize]))
    }

    /// Every place that is held, in rising order.
    pub fn all(&self) -> impl Iterator<Item = (Place, &Hold)> {
        self.holds_any(&self.locked).chain(self.events(self.pending))
    }

    /// At most what a wait can name.
    pub fn age(&self, hold: &Hold) -> u8 {
        (self.issued - hold.ticket).min(self.rule.max_wait.into()) as u8
    }
}
