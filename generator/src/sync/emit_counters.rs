//! Writes each processor's counter tables, ordering test, and wait encoder and decoder.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::Synchronization;
use super::counters::{AsyncStage, Counter, CounterModel, Event};
use super::emit::{counter_set, summary};
use super::wait_instruction::WaitInstruction;
use crate::rust::{camel, int};

impl Synchronization<'_> {
    pub(super) fn emit_counters(&self) -> TokenStream {
        let statics = self
            .counters
            .statics("COUNTER", quote!(CounterTable), |model| self.counter_table(model));
        let in_order = self.counters.arms(|index, model| {
            let arm = |counter: &Counter| {
                let (name, test) = (camel(counter.record.name()), order_test(model, counter));
                quote!((#index, Counter::#name) => #test,)
            };
            model.raised().into_iter().map(arm).collect()
        });
        let wait_arms = |body: fn(&WaitInstruction) -> TokenStream| {
            self.counters.arms(|index, model| {
                let arm = |wait: &WaitInstruction| {
                    let (op, body) = (camel(wait.op), body(wait));
                    quote!((#index, Op::#op) => { #body })
                };
                model.waits.iter().map(arm).collect()
            })
        };
        let (decoders, encoders) = (wait_arms(decoder), wait_arms(encoder));
        quote! {
            #statics

            pub(super) fn in_order(model: u8, counter: Counter, here: u64, anywhere: u64) -> bool {
                match (model, counter) { #in_order _ => true }
            }

            pub(super) fn decode_wait(model: u8, op: Op, bits: u16) -> Option<Waits> {
                let mut waits = Waits::NONE;
                match (model, op) { #decoders _ => return None }
                Some(waits)
            }

            pub(super) fn encode_wait(model: u8, op: Op, waits: &Waits) -> u16 {
                match (model, op) { #encoders _ => 0 }
            }
        }
    }

    fn counter_table(&self, model: &CounterModel) -> TokenStream {
        let classes = model.classes();
        let class = |set| classes.iter().position(|&class| class == set).map(int);
        let named = |names: &[&str]| {
            event_set(model.events.iter().filter(|event| names.contains(&event.record.name())))
        };
        let counters = model
            .raised()
            .into_iter()
            .map(|counter| counter_rule(model, counter, class(counter.safe_writers)));
        let [events, expert_events] = [false, true].map(|expert| {
            model.events.iter().filter(move |event| event.expert == expert).map(event_rule)
        });
        let expert_switch =
            model.expert_switch.map(class).map_or(quote!(None), |class| quote!(Some(#class)));
        let waits = model.waits.iter().map(|wait| {
            let (op, counters) = (camel(wait.op), counter_set(&wait.counters()));
            quote!(WaitInstruction { op: Op::#op, counters: #counters })
        });
        let implied = model.implied_waits.iter().map(|rule| {
            let (counter, implied) = (camel(rule.counter), camel(rule.implied));
            let unless = counter_set(&rule.unless);
            quote!(ImpliedWait { counter: Counter::#counter, implied: Counter::#implied, unless: #unless })
        });
        let dependences = model.dependences.iter().map(|rule| {
            let (name, summary, class) =
                (rule.record.name(), summary(rule.record), class(rule.before));
            let (events, counters) = (named(&rule.events), counter_set(&rule.counters));
            let (if_aliased, advisory, source) =
                (rule.if_aliased, rule.advisory, camel(rule.source));
            quote!(Dependence {
                name: #name, summary: #summary, class: #class, events: #events, counters: #counters,
                if_aliased: #if_aliased, advisory: #advisory, source: Evidence::#source,
            })
        });
        let exemptions = model.exemptions.iter().map(|rule| {
            let (class, event, counter) =
                (class(rule.instructions), camel(rule.event), camel(rule.counter));
            quote!(Exemption { class: #class, event: Event::#event, counter: Counter::#counter })
        });
        let implicit_waits = model.implicit_waits.iter().map(|rule| {
            let (class, source) = (class(rule.instructions), camel(rule.source));
            let (counters, events) = (counter_set(&rule.counters), named(&rule.events));
            let count = rule.count;
            quote!(ImplicitWait { class: #class, count: #count, counters: #counters, events: #events, source: Evidence::#source })
        });
        let stages = model.raised().into_iter().flat_map(|counter| {
            let stages = model.stages.iter().filter(|stage| stage.counter == counter.record.name());
            stages.map(|stage| async_stage(model, stage, counter))
        });
        let drained = model.counters.iter().filter(|counter| counter.drained_at_calls);
        let drained =
            counter_set(&drained.map(|counter| counter.record.name()).collect::<Vec<_>>());
        let prologue = model.prologue.iter().map(|(record, actions)| {
            let (name, summary, actions) = (record.name(), summary(*record), self.actions(actions));
            quote!(Prologue { name: #name, summary: #summary, actions: #actions })
        });
        quote!(CounterTable {
            counters: &[#(#counters),*],
            events: &[#(#events),*],
            expert_events: &[#(#expert_events),*],
            expert_switch: #expert_switch,
            exemptions: &[#(#exemptions),*],
            implicit_waits: &[#(#implicit_waits),*],
            wait_instructions: &[#(#waits),*],
            implied_waits: &[#(#implied),*],
            dependences: &[#(#dependences),*],
            async_stages: &[#(#stages),*],
            drained_at_calls: #drained,
            kernel_prologue: &[#(#prologue),*],
        })
    }
}

fn counter_rule(
    model: &CounterModel,
    counter: &Counter,
    safe_writers: impl ToTokens,
) -> TokenStream {
    let (name, locks) = (camel(counter.record.name()), camel(counter.locks));
    let max_wait = (1u8 << counter.width) - 2;
    let events = |wanted: &dyn Fn(&Event) -> bool| {
        event_set(model.events_of(counter).filter(|event| wanted(event)))
    };
    let (all, disordered_by) = (events(&|_| true), events(&|event| event.disorders_all));
    let drains_around = events(&|event| counter.drains_on_switch && event.queue.is_none());
    let holding_results = events(&|event| counter.locks == "results" || event.holds_results);
    let expert = model.events_of(counter).all(|event| event.expert);
    let Counter { safe_writers_free, freed_by_completion, .. } = counter;
    quote!(CounterRule {
        counter: Counter::#name, max_wait: #max_wait, locks: Locked::#locks, events: #all, holding_results: #holding_results,
        disordered_by: #disordered_by, drains_around: #drains_around, safe_writers: #safe_writers,
        safe_writers_free: #safe_writers_free, expert: #expert, freed_by_completion: #freed_by_completion,
    })
}

fn event_rule(event: &Event) -> TokenStream {
    let name = camel(event.record.name());
    let (raises, uncounted) = (counter_set(&event.raises), counter_set(&event.uncounted));
    let Event { writes_in_order, weight, .. } = event;
    quote!(EventRule {
        event: Event::#name, raises: #raises, writes_in_order: #writes_in_order,
        uncounted: #uncounted, weight: #weight,
    })
}

fn async_stage(model: &CounterModel, stage: &AsyncStage, counter: &Counter) -> TokenStream {
    let own = model.event(stage.event);
    let ages = |other: &&Event| *other == own || (stage.shares_queue && other.queue == own.queue);
    let aged_by = event_set(model.events_of(counter).filter(ages));
    let (bit, max_wait) = (stage.bit, (1u8 << counter.width) - 2);
    let (event, counter) = (camel(stage.event), camel(stage.counter));
    quote!(AsyncStage {
        bit: #bit, event: Event::#event, counter: Counter::#counter, max_wait: #max_wait, aged_by: #aged_by,
    })
}

fn event_set<'e>(events: impl Iterator<Item = &'e Event<'e>>) -> TokenStream {
    let names = events.map(|event| camel(event.record.name()));
    quote!(const { Events::of(&[#(Event::#names),*]) })
}

/// Holds if the events pending `here` are all of one queue, and none that disorders is pending.
fn order_test(model: &CounterModel, counter: &Counter) -> TokenStream {
    let mut queues: Vec<_> = model.events_of(counter).filter_map(|event| event.queue).collect();
    queues.sort_unstable();
    queues.dedup();
    let queues = queues.iter().map(|&queue| {
        event_set(model.events_of(counter).filter(|event| event.queue == Some(queue)))
    });
    let disordering = event_set(model.events_of(counter).filter(|event| event.disorders_all));
    quote!(anywhere & (#disordering).0 == 0 && (here == 0 #(|| here & !(#queues).0 == 0)*))
}

/// The value of a counter's field that means no wait.
fn all_ones(wait: &WaitInstruction, counter: &str) -> u16 {
    (1 << wait.pieces_of(counter).map(|piece| piece.width).sum::<u32>()) - 1
}

fn decoder(wait: &WaitInstruction) -> TokenStream {
    let field = |counter: &str| {
        let pieces = wait.pieces_of(counter).map(|piece| {
            let (at, mask, from) = (int(piece.at), int((1 << piece.width) - 1), int(piece.from));
            quote!((bits >> #at & #mask) << #from)
        });
        let (name, all_ones) = (camel(counter), all_ones(wait, counter));
        quote!(waits.read_field(Counter::#name, #(#pieces)|*, #all_ones);)
    };
    wait.counters().into_iter().map(field).collect()
}

fn encoder(wait: &WaitInstruction) -> TokenStream {
    let pieces = wait.pieces.iter().map(|piece| {
        let (name, all_ones) = (camel(piece.counter), all_ones(wait, piece.counter));
        let (at, mask, from) = (int(piece.at), int((1 << piece.width) - 1), int(piece.from));
        quote!((waits.field(Counter::#name, #all_ones) >> #from & #mask) << #at)
    });
    let ones = wait.ones;
    quote!(#ones #(| #pieces)*)
}
