//! Wait counters: which instructions raise them, when they count in order, and how to wait on them.

use super::{Action, Classes, Counter, Event, Evidence, InstructionView, Locked, generated};
use crate::Target;
use crate::isa::{Op, set_of};

set_of!(
    /// A set of counters.
    Counters(u64) of Counter
);
set_of!(
    /// A set of events.
    Events(u64) of Event
);

impl std::ops::BitOr for Counters {
    type Output = Counters;

    fn bitor(self, other: Counters) -> Counters {
        Counters(self.0 | other.0)
    }
}

/// For each counter, the most that it may hold once a wait is over, or no limit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Waits([u8; Counter::ALL.len()]);

impl Waits {
    const NO_LIMIT: u8 = u8::MAX;
    pub const NONE: Waits = Waits([Self::NO_LIMIT; Counter::ALL.len()]);

    /// A wait for each of `counters` to reach zero.
    pub fn zero(counters: Counters) -> Waits {
        Waits::at_most(counters, 0)
    }

    pub fn at_most(counters: Counters, count: u8) -> Waits {
        let mut waits = Waits::NONE;
        counters.iter().for_each(|counter| waits.require(counter, count));
        waits
    }

    #[inline]
    pub fn get(&self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != Self::NO_LIMIT)
    }

    /// Limits `counter` to `count`, unless it is already limited to less.
    #[inline]
    pub fn require(&mut self, counter: Counter, count: u8) {
        self.0[counter as usize] = self.0[counter as usize].min(count);
    }

    /// The weakest wait that does the work of both.
    #[must_use]
    #[inline]
    pub fn and(self, other: Waits) -> Waits {
        Waits(std::array::from_fn(|index| self.0[index].min(other.0[index])))
    }

    /// Its limits on the counters that are `wanted`.
    #[must_use]
    #[inline]
    pub fn only(mut self, wanted: impl Fn(Counter) -> bool) -> Waits {
        for (count, counter) in self.0.iter_mut().zip(Counter::ALL) {
            if *count != Self::NO_LIMIT && !wanted(counter) {
                *count = Self::NO_LIMIT;
            }
        }
        self
    }

    /// Whether it does all the work of `other`.
    pub fn covers(self, other: Waits) -> bool {
        self.and(other) == self
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        *self == Waits::NONE
    }

    /// The counters that it limits.
    pub fn counters(&self) -> Counters {
        Counters(self.iter().fold(0, |set, (counter, _)| set | 1 << counter as u32))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, u8)> + '_ {
        Counter::ALL.iter().filter_map(|&counter| Some((counter, self.get(counter)?)))
    }

    /// Takes in a field of a wait instruction, where `all_ones` means no wait.
    pub(super) fn read_field(&mut self, counter: Counter, value: u16, all_ones: u16) {
        if value != all_ones {
            self.require(counter, value as u8);
        }
    }

    /// The field of a wait instruction. A count too large for it becomes the largest that waits.
    pub(super) fn field(&self, counter: Counter, all_ones: u16) -> u16 {
        self.get(counter).map_or(all_ones, |count| u16::from(count).min(all_ones - 1))
    }
}

impl std::fmt::Debug for Waits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// A counter that some event raises.
#[derive(Debug)]
pub struct CounterRule {
    pub counter: Counter,
    /// The largest count that a wait can name.
    pub max_wait: u8,
    pub locks: Locked,
    /// The events that raise it.
    pub events: Events,
    /// Those of them whose results it locks. It locks the sources of the others.
    pub holding_results: Events,
    /// While one of these is pending on any counter, this one may fall early.
    pub disordered_by: Events,
    /// Hardware lets it reach zero between one of these events and any other, in either order.
    pub drains_around: Events,
    /// The class of instructions that may use a locked register without waiting.
    pub safe_writers: u8,
    /// LLVM takes such an instruction to free the register for all later ones.
    pub safe_writers_free: bool,
    /// It is raised only in the expert mode, and locks only vector registers.
    pub expert: bool,
    /// An instruction that is known to be done no longer holds its sources.
    pub freed_by_completion: bool,
}

#[derive(Debug)]
pub struct EventRule {
    pub event: Event,
    pub raises: Counters,
    /// Two such instructions write their results in order.
    pub writes_in_order: bool,
    /// Those of `raises` on which LLVM does not count it.
    pub uncounted: Counters,
    /// By how much it raises a counter, according to releases of LLVM later than 22.
    pub weight: u32,
}

/// An instruction that waits.
#[derive(Debug)]
pub struct WaitInstruction {
    pub op: Op,
    pub counters: Counters,
}

/// A wait on `counter` also holds for `implied`, if `counter` counts all that is pending there and
/// nothing is pending on `unless`.
#[derive(Debug)]
pub struct ImpliedWait {
    pub counter: Counter,
    pub implied: Counter,
    pub unless: Counters,
}

/// Events that must be over before the instructions of a class.
#[derive(Debug)]
pub struct Dependence {
    pub name: &'static str,
    /// Why, as a sentence.
    pub summary: &'static str,
    pub class: u8,
    pub events: Events,
    /// Every event on these counters must be over too.
    pub counters: Counters,
    /// It matters only if addresses overlap, which machine code does not show.
    pub if_aliased: bool,
    /// Only the program's author knows whether it is needed, so the compiler adds no wait.
    pub advisory: bool,
    pub source: Evidence,
}

/// LLVM lets the instructions of a class overwrite or outlast an event without waiting on a counter.
#[derive(Debug)]
pub struct Exemption {
    pub class: u8,
    pub event: Event,
    pub counter: Counter,
}

/// The instructions of a class wait by themselves until some counters are at most `count`, and some
/// events over.
#[derive(Debug)]
pub struct ImplicitWait {
    pub class: u8,
    pub count: u8,
    pub counters: Counters,
    pub events: Events,
    pub source: Evidence,
}

/// Instructions with which every kernel starts.
#[derive(Debug)]
pub struct Prologue {
    pub name: &'static str,
    /// Why, as a sentence.
    pub summary: &'static str,
    pub actions: &'static [Action],
}

/// The operations that one bit of an async mark selects.
#[derive(Debug)]
pub struct AsyncStage {
    pub bit: u8,
    pub event: Event,
    pub counter: Counter,
    /// The largest count that a wait on `counter` can name.
    pub max_wait: u8,
    /// The events that are certain to finish after an earlier operation of the stage.
    pub aged_by: Events,
}

pub(super) struct CounterTable {
    pub counters: &'static [CounterRule],
    /// Event `i` is raised by class `i`. The first that fits wins.
    pub events: &'static [EventRule],
    /// These have the next classes.
    pub expert_events: &'static [EventRule],
    pub expert_switch: Option<u8>,
    pub exemptions: &'static [Exemption],
    pub implicit_waits: &'static [ImplicitWait],
    pub wait_instructions: &'static [WaitInstruction],
    pub implied_waits: &'static [ImpliedWait],
    pub dependences: &'static [Dependence],
    pub async_stages: &'static [AsyncStage],
    pub drained_at_calls: Counters,
    pub kernel_prologue: &'static [Prologue],
}

/// The counters of one processor.
#[derive(Clone, Copy, Debug)]
pub struct CounterModel(u8);

impl CounterModel {
    #[inline]
    pub fn of(target: &Target) -> CounterModel {
        CounterModel(generated::COUNTER_MODELS[target.processor().index()])
    }

    #[inline]
    fn table(self) -> &'static CounterTable {
        &generated::COUNTER_TABLES[usize::from(self.0)]
    }

    /// The counters that events raise. Those that lock results come first.
    #[inline]
    pub fn counters(self) -> &'static [CounterRule] {
        self.table().counters
    }

    /// Every instruction that waits. Of two that would do, the earlier is preferred.
    pub fn wait_instructions(self) -> &'static [WaitInstruction] {
        self.table().wait_instructions
    }

    #[inline]
    pub fn implied_waits(self) -> &'static [ImpliedWait] {
        self.table().implied_waits
    }

    #[inline]
    pub fn dependences(self) -> &'static [Dependence] {
        self.table().dependences
    }

    #[inline]
    pub fn exemptions(self) -> &'static [Exemption] {
        self.table().exemptions
    }

    #[inline]
    pub fn implicit_waits(self) -> &'static [ImplicitWait] {
        self.table().implicit_waits
    }

    /// The class of instructions that turn off hardware's own checks, if any can.
    pub fn expert_switch(self) -> Option<u8> {
        self.table().expert_switch
    }

    pub fn async_stages(self) -> &'static [AsyncStage] {
        self.table().async_stages
    }

    /// The counters that a called function waits for on entry and before it returns.
    pub fn drained_at_calls(self) -> Counters {
        self.table().drained_at_calls
    }

    /// What every kernel starts with.
    pub fn kernel_prologue(self) -> &'static [Prologue] {
        self.table().kernel_prologue
    }

    #[inline]
    pub fn classify(self, inst: &impl InstructionView) -> Classes {
        Classes(generated::counter_classes(self.0, inst))
    }

    /// The event that an instruction of these classes raises.
    #[inline]
    pub fn event(self, classes: Classes) -> Option<&'static EventRule> {
        self.table().events.get(classes.0.trailing_zeros() as usize)
    }

    /// The event that it raises besides, in a function that turns off hardware's own checks.
    #[inline]
    pub fn expert_event(self, classes: Classes) -> Option<&'static EventRule> {
        let CounterTable { events, expert_events, .. } = self.table();
        expert_events.get((classes.0 >> events.len()).trailing_zeros() as usize)
    }

    /// Whether a wait for more than zero says anything, while `here` are pending on a counter and
    /// `anywhere` on any counter.
    pub fn in_order(self, counter: Counter, here: Events, anywhere: Events) -> bool {
        generated::in_order(self.0, counter, here.0, anywhere.0)
    }

    /// What `op` waits for when its operand is `immediate`. `None` if it is not a wait.
    pub fn decode_wait(self, op: Op, immediate: u16) -> Option<Waits> {
        generated::decode_wait(self.0, op, immediate)
    }

    /// The operand with which `instruction` does its share of `waits`.
    pub fn encode_wait(self, instruction: &WaitInstruction, waits: &Waits) -> u16 {
        generated::encode_wait(self.0, instruction.op, waits)
    }
}
