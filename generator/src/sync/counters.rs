//! One processor's wait counters, wait instructions and events, checked against each other.

use gfxc_tdl::{Diagnostic, Diagnostics, Record, Result};

use super::selector::{SelectorId, Verdict};
use super::sequence::Action;
use super::vocabulary::Scene;
use super::wait_instruction::WaitInstruction;

#[derive(PartialEq)]
pub(super) struct CounterModel<'a> {
    pub counters: Vec<Counter<'a>>,
    pub waits: Vec<WaitInstruction<'a>>,
    /// An instruction raises the first that selects it. Those that look at more than the
    /// operation come first, so they can refine the others. Those of the expert mode come last, and
    /// are raised besides.
    pub events: Vec<Event<'a>>,
    pub implied_waits: Vec<ImpliedWait<'a>>,
    pub dependences: Vec<Dependence<'a>>,
    pub stages: Vec<AsyncStage<'a>>,
    pub exemptions: Vec<Exemption<'a>>,
    pub implicit_waits: Vec<ImplicitWait<'a>>,
    pub expert_switch: Option<SelectorId>,
    pub prologue: Vec<(Record<'a>, Vec<Action<'a>>)>,
}

#[derive(PartialEq)]
pub(super) struct Counter<'a> {
    pub record: Record<'a>,
    pub width: u32,
    pub locks: &'a str,
    pub drained_at_calls: bool,
    pub drains_on_switch: bool,
    pub safe_writers: SelectorId,
    pub safe_writers_free: bool,
    pub freed_by_completion: bool,
}

#[derive(PartialEq)]
pub(super) struct Event<'a> {
    pub record: Record<'a>,
    pub instructions: SelectorId,
    pub raises: Vec<&'a str>,
    /// `None` if it is unordered.
    pub queue: Option<&'a str>,
    pub writes_in_order: bool,
    pub disorders_all: bool,
    pub holds_results: bool,
    pub uncounted: Vec<&'a str>,
    pub weight: u32,
    pub expert: bool,
}

#[derive(PartialEq)]
pub(super) struct ImpliedWait<'a> {
    pub counter: &'a str,
    pub implied: &'a str,
    pub unless: Vec<&'a str>,
}

#[derive(PartialEq)]
pub(super) struct Dependence<'a> {
    pub record: Record<'a>,
    pub before: SelectorId,
    pub events: Vec<&'a str>,
    pub counters: Vec<&'a str>,
    pub if_aliased: bool,
    pub advisory: bool,
    pub source: &'a str,
}

#[derive(PartialEq)]
pub(super) struct Exemption<'a> {
    pub record: Record<'a>,
    pub instructions: SelectorId,
    pub event: &'a str,
    pub counter: &'a str,
}

#[derive(PartialEq)]
pub(super) struct ImplicitWait<'a> {
    pub record: Record<'a>,
    pub instructions: SelectorId,
    pub counters: Vec<&'a str>,
    pub events: Vec<&'a str>,
    pub count: u8,
    pub source: &'a str,
}

#[derive(PartialEq)]
pub(super) struct AsyncStage<'a> {
    pub record: Record<'a>,
    pub bit: u8,
    pub event: &'a str,
    pub counter: &'a str,
    pub shares_queue: bool,
}

impl<'a> CounterModel<'a> {
    pub fn read(scene: &mut Scene<'_, 'a>) -> Result<Self, Diagnostics> {
        let mut errors = Diagnostics::new();
        let mut model = CounterModel {
            counters: scene.read_all("Counter", &mut errors, Counter::read),
            waits: scene.read_all("WaitInstruction", &mut errors, WaitInstruction::read),
            events: scene.read_all("Event", &mut errors, Event::read),
            implied_waits: scene.read_all("ImpliedWait", &mut errors, ImpliedWait::read),
            dependences: scene.read_all("Dependence", &mut errors, Dependence::read),
            stages: scene.read_all("AsyncStage", &mut errors, AsyncStage::read),
            exemptions: scene.read_all("Exemption", &mut errors, Exemption::read),
            implicit_waits: scene.read_all("ImplicitWait", &mut errors, ImplicitWait::read),
            expert_switch: (scene.read_all("ExpertMode", &mut errors, |scene, record| {
                scene.select(record.get("switch")?)
            }))
            .pop(),
            prologue: scene.read_all("KernelPrologue", &mut errors, |scene, record| {
                Ok((record, scene.sequence(record, "sequence")?))
            }),
        };
        let is_plain = |verdict: &Verdict| !matches!(verdict, Verdict::When(_));
        model.events.sort_by_cached_key(|event| {
            (event.expert, scene.selectors[event.instructions].iter().all(is_plain))
        });
        if errors.is_empty() {
            errors.report(model.check_waits(scene));
            errors.report(model.check_events(scene));
            errors.report(model.check_stages(scene));
            errors.report(scene.check_class_count(model.classes().len()));
        }
        errors.finish(model)
    }

    /// The sets that instructions are sorted into: the events first, in their order.
    pub fn classes(&self) -> Vec<SelectorId> {
        let events = self.events.iter().map(|event| event.instructions);
        let dependences = self.dependences.iter().map(|dependence| dependence.before);
        events
            .chain(dependences)
            .chain(self.raised().into_iter().map(|counter| counter.safe_writers))
            .chain(self.exemptions.iter().map(|rule| rule.instructions))
            .chain(self.implicit_waits.iter().map(|rule| rule.instructions))
            .chain(self.expert_switch)
            .collect()
    }

    /// # Panics
    /// If the processor has no such event.
    pub fn event(&self, name: &str) -> &Event<'a> {
        self.events.iter().find(|event| event.record.name() == name).expect("the name is checked")
    }

    pub fn events_of(&self, counter: &Counter) -> impl Iterator<Item = &Event<'a>> {
        self.events.iter().filter(move |event| event.raises.contains(&counter.record.name()))
    }

    /// The counters that some event raises. Those that lock results come first.
    pub fn raised(&self) -> Vec<&Counter<'a>> {
        let mut raised: Vec<_> = self
            .counters
            .iter()
            .filter(|counter| self.events_of(counter).next().is_some())
            .collect();
        raised.sort_by_key(|counter| counter.locks != "results");
        raised
    }

    fn check_waits(&self, scene: &Scene) -> Result<()> {
        for Counter { record, .. } in &self.counters {
            if !self.waits.iter().any(|wait| wait.counters().contains(&record.name())) {
                let processor = &scene.processor.name;
                return Err(record
                    .error(format!("`{processor}` has no instruction that waits on `{record}`")));
            }
        }
        Ok(())
    }

    fn check_stages(&self, scene: &Scene) -> Result<()> {
        let processor = scene.processor.record;
        if processor.get::<bool>("has_async_marks")? == self.stages.is_empty() {
            return Err(
                processor.error("`has_async_marks` must say whether it has an `AsyncStage`")
            );
        }
        for (index, stage) in self.stages.iter().enumerate() {
            if self.stages[..index].iter().any(|earlier| earlier.bit == stage.bit) {
                return Err(stage.record.error(format!("two stages have bit {}", stage.bit)));
            }
            let event = self.event(stage.event);
            if !event.raises.contains(&stage.counter) || event.queue.is_none() {
                let message = format!("`{}` must raise `{}`, in order", stage.event, stage.counter);
                return Err(stage.record.error(message));
            }
        }
        Ok(())
    }

    /// Every memory instruction must have exactly one event to fall back on.
    fn check_events(&self, scene: &mut Scene) -> Result<()> {
        let counted = scene.vocabulary.records.def("counted_instruction").ok_or_else(|| {
            Diagnostic::unplaced("the descriptions have no set called `counted_instruction`")
        })?;
        let counted = scene.select(counted.get("members")?)?;
        let processor = scene.processor;
        for op in (0..scene.available.len()).filter(|&op| scene.available[op]) {
            let name = scene.vocabulary.operations[op].name;
            let mut events = self.events.iter().filter(|event| {
                !event.expert && scene.selectors[event.instructions][op] == Verdict::Always
            });
            match (events.next(), events.next()) {
                (Some(first), Some(second)) => {
                    let message =
                        format!("on `{}`, `{name}` belongs to two events", processor.name);
                    return Err(second
                        .record
                        .error(message)
                        .label(first.record.span(), "this is the other"));
                }
                (None, _) if scene.selectors[counted][op] != Verdict::Never => {
                    let message = format!(
                        "on `{}`, the memory instruction `{name}` has no event",
                        processor.name
                    );
                    let record = scene.vocabulary.records.def(name).unwrap_or(processor.record);
                    return Err(record
                        .error(message)
                        .help("an `Event` may raise no counter, if that is what it does"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl<'a> Counter<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        Ok(Counter {
            record,
            width: record.get("width")?,
            locks: record.get("locks")?,
            drained_at_calls: record.get("drained_at_calls")?,
            drains_on_switch: record.get("drains_on_switch")?,
            safe_writers: scene.select(record.get("safe_writers")?)?,
            safe_writers_free: record.get("safe_writers_free")?,
            freed_by_completion: record.get("freed_by_completion")?,
        })
    }
}

impl<'a> Event<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        Ok(Event {
            record,
            instructions: scene.select(record.get("instructions")?)?,
            raises: scene.own_names("Counter", record, "raises")?,
            queue: Some(record.get("order")?).filter(|&order| order != "unordered"),
            writes_in_order: record.get("writes_in_order")?,
            disorders_all: record.get("disorders_all")?,
            holds_results: record.get("holds_results")?,
            uncounted: scene.own_names("Counter", record, "uncounted")?,
            weight: record.get("weight")?,
            expert: record.get("expert")?,
        })
    }
}

impl<'a> ImpliedWait<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        Ok(ImpliedWait {
            counter: scene.own_name("Counter", record, "counter")?,
            implied: scene.own_name("Counter", record, "implied")?,
            unless: scene.own_names("Counter", record, "unless")?,
        })
    }
}

impl<'a> AsyncStage<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        Ok(AsyncStage {
            record,
            bit: record.get("bit")?,
            event: scene.own_name("Event", record, "event")?,
            counter: scene.own_name("Counter", record, "counter")?,
            shares_queue: record.get("shares_queue")?,
        })
    }
}

impl<'a> Dependence<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        Ok(Dependence {
            record,
            before: scene.select(record.get("before")?)?,
            events: scene.own_names("Event", record, "events")?,
            counters: scene.own_names("Counter", record, "counters")?,
            if_aliased: record.get("if_aliased")?,
            advisory: record.get("advisory")?,
            source: record.get("source")?,
        })
    }
}

impl<'a> Exemption<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        Ok(Exemption {
            record,
            instructions: scene.select(record.get("instructions")?)?,
            event: scene.own_name("Event", record, "event")?,
            counter: scene.own_name("Counter", record, "counter")?,
        })
    }
}

impl<'a> ImplicitWait<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        Ok(ImplicitWait {
            record,
            instructions: scene.select(record.get("instructions")?)?,
            counters: scene.own_names("Counter", record, "counters")?,
            events: scene.own_names("Event", record, "events")?,
            count: record.get("count")?,
            source: record.get("source")?,
        })
    }
}
