//! One processor's wait counters, wait instructions and events, checked against each other.

use gfxc_tdl::{Diagnostic, Diagnostics, Expr, ExprKind, Record, Result};

use super::selector::{SelectorId, Verdict};
use super::sequence::Action;
use super::vocabulary::Scene;

/// The size of a wait instruction's operand.
const IMMEDIATE_BITS: u32 = 16;

#[derive(PartialEq)]
pub(super) struct CounterModel<'a> {
    pub counters: Vec<Counter<'a>>,
    pub waits: Vec<WaitInstruction<'a>>,
    /// An instruction raises the first that selects it. Those that look at more than the
    /// operation come first, so they can refine the others.
    pub events: Vec<Event<'a>>,
    pub implied_waits: Vec<ImpliedWait<'a>>,
    pub dependences: Vec<Dependence<'a>>,
    pub stages: Vec<AsyncStage<'a>>,
    pub prologue: Vec<Action<'a>>,
}

#[derive(PartialEq)]
pub(super) struct Counter<'a> {
    pub record: Record<'a>,
    pub width: u32,
    pub locks: &'a str,
    pub drained_at_calls: bool,
    pub drains_on_switch: bool,
    pub safe_writers: SelectorId,
}

#[derive(PartialEq)]
pub(super) struct WaitInstruction<'a> {
    pub op: &'a str,
    /// The bits that are always one.
    pub ones: u16,
    pub pieces: Vec<Piece<'a>>,
}

/// `width` bits of a counter, from its bit `from`, which stand at bit `at` of the operand.
#[derive(PartialEq)]
pub(super) struct Piece<'a> {
    pub counter: &'a str,
    pub from: u32,
    pub at: u32,
    pub width: u32,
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
            prologue: (scene.read_all("KernelPrologue", &mut errors, |scene, record| {
                scene.sequence(record, "sequence")
            }))
            .concat(),
        };
        let is_plain = |verdict: &Verdict| !matches!(verdict, Verdict::When(_));
        model
            .events
            .sort_by_cached_key(|event| scene.selectors[event.instructions].iter().all(is_plain));
        if errors.is_empty() {
            errors.report(model.check_waits(scene));
            errors.report(model.check_events(scene));
            errors.report(model.check_stages(scene));
            errors.report(scene.check_class_count(model.classes().len()));
        }
        errors.finish(model)
    }

    /// The sets that instructions are sorted into: events, then dependences, then safe writers.
    pub fn classes(&self) -> Vec<SelectorId> {
        let events = self.events.iter().map(|event| event.instructions);
        let dependences = self.dependences.iter().map(|dependence| dependence.before);
        events
            .chain(dependences)
            .chain(self.raised().into_iter().map(|counter| counter.safe_writers))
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
            let mut events = self
                .events
                .iter()
                .filter(|event| scene.selectors[event.instructions][op] == Verdict::Always);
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
        })
    }
}

impl<'a> WaitInstruction<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        let op = record.get::<Record>("op")?.name();
        let index = scene.vocabulary.operation(op).filter(|&index| {
            let operation = &scene.vocabulary.operations[index];
            operation.tags.contains(&"wait") && operation.dwords("imm").is_some()
        });
        let not_a_wait =
            || record.error(format!("`{op}` needs the tag `wait` and an `imm` operand"));
        scene.require_operation(index.ok_or_else(not_a_wait)?, record.span_of("op"))?;

        let mut wait = WaitInstruction { op, ones: 0, pieces: Vec::new() };
        match record
            .get::<Option<&Expr>>("layout")?
            .filter(|layout| !matches!(layout.kind, ExprKind::Unset))
        {
            Some(layout) => wait.read_layout(scene, record, layout)?,
            None => wait.read_syntax(scene, record)?,
        }
        for counter in wait.counters() {
            let width: u32 = scene.own("Counter", counter, record.span())?.get("width")?;
            let mut bits: Vec<_> = wait
                .pieces_of(counter)
                .flat_map(|piece| piece.from..piece.from + piece.width)
                .collect();
            bits.sort_unstable();
            if !bits.into_iter().eq(0..width) {
                let message = format!(
                    "on `{}`, `{op}` must hold each of the {width} bits of `{counter}` once",
                    scene.processor.name
                );
                return Err(record.error(message));
            }
        }
        Ok(wait)
    }

    /// Takes the fields from the operand's syntax, where each name ends with that of a counter.
    fn read_syntax(&mut self, scene: &Scene<'_, 'a>, record: Record<'a>) -> Result<()> {
        let counters = scene.members("Counter");
        for (name, mut mask) in scene.isa.immediate_fields(scene.processor, self.op) {
            let named = counters
                .iter()
                .map(|counter| counter.name())
                .filter(|counter| name.ends_with(counter));
            let counter = named.max_by_key(|counter| counter.len()).ok_or_else(|| {
                record.error(format!(
                    "`{}` has no counter for the field `{name}`",
                    scene.processor.name
                ))
            })?;
            let mut from = 0;
            mask &= (1 << IMMEDIATE_BITS) - 1;
            while mask != 0 {
                let at = mask.trailing_zeros();
                let width = (mask >> at).trailing_ones();
                self.pieces.push(Piece { counter, from, at, width });
                mask &= u32::MAX << (at + width);
                from += width;
            }
        }
        match self.pieces.is_empty() {
            true => Err(record
                .error(format!("the syntax of `{}` names no counter: give a `layout`", self.op))),
            false => Ok(()),
        }
    }

    fn read_layout(
        &mut self,
        scene: &Scene<'_, 'a>,
        record: Record<'a>,
        layout: &Expr,
    ) -> Result<()> {
        let parts = match &layout.kind {
            ExprKind::Concat(parts) => &parts[..],
            _ => std::slice::from_ref(layout),
        };
        let mut at = 0;
        for part in parts.iter().rev() {
            let (value, slice) = match &part.kind {
                ExprKind::Slice { value, high, low } => {
                    (&**value, Some((*low, high.saturating_sub(*low) + 1)))
                }
                _ => (part, None),
            };
            let (from, width) = match slice {
                Some(slice) => slice,
                None => (0, counter_named(scene, value)?.get("width")?),
            };
            if from.max(width) > IMMEDIATE_BITS || at + width > IMMEDIATE_BITS {
                return Err(record
                    .error_at(layout.span, format!("this is wider than {IMMEDIATE_BITS} bits")));
            }
            match value.kind {
                ExprKind::Int(bits) => {
                    self.ones |= ((bits >> from & ((1 << width) - 1)) << at) as u16
                }
                _ => self.pieces.push(Piece {
                    counter: counter_named(scene, value)?.name(),
                    from,
                    at,
                    width,
                }),
            }
            at += width;
        }
        Ok(())
    }

    pub fn counters(&self) -> Vec<&'a str> {
        let mut counters: Vec<_> = self.pieces.iter().map(|piece| piece.counter).collect();
        counters.sort_unstable();
        counters.dedup();
        counters
    }

    pub fn pieces_of(&self, counter: &str) -> impl Iterator<Item = &Piece<'a>> {
        self.pieces.iter().filter(move |piece| piece.counter == counter)
    }
}

fn counter_named<'a>(scene: &Scene<'_, 'a>, expr: &Expr) -> Result<Record<'a>> {
    scene.own("Counter", scene.vocabulary.counter(expr)?, expr.span)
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
        })
    }
}

impl<'a> ImpliedWait<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        let own = |field| {
            scene.own("Counter", record.get::<Record>(field)?.name(), record.span_of(field))
        };
        Ok(ImpliedWait {
            counter: own("counter")?.name(),
            implied: own("implied")?.name(),
            unless: scene.own_names("Counter", record, "unless")?,
        })
    }
}

impl<'a> AsyncStage<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        let own = |class, field| {
            scene.own(class, record.get::<Record>(field)?.name(), record.span_of(field))
        };
        Ok(AsyncStage {
            record,
            bit: record.get("bit")?,
            event: own("Event", "event")?.name(),
            counter: own("Counter", "counter")?.name(),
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
        })
    }
}
