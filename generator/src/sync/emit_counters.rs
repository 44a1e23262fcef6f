//! Writes each processor's counter tables, ordering test, and wait encoder and decoder.

use proc_macro2::TokenStream;
use quote::quote;

use super::Synchronization;
use super::counters::{AsyncStage, Counter, CounterModel, Event, WaitInstruction};
use super::emit::counter_set;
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
        let first_writers = model.events.len() + model.dependences.len();
        let counters = model.raised().into_iter().enumerate().map(|(index, counter)| {
            let (name, locks) = (camel(counter.record.name()), camel(counter.locks));
            let (max_wait, safe_writers) = (int((1u8 << counter.width) - 2), int(first_writers + index));
            let events = event_set(model.events_of(counter));
            let disordered_by = event_set(model.events_of(counter).filter(|event| event.disorders_all));
            let drains_around =
                event_set(model.events_of(counter).filter(|event| counter.drains_on_switch && event.queue.is_none()));
            quote!(CounterRule {
                counter: Counter::#name, max_wait: #max_wait, locks: Locked::#locks, events: #events,
                disordered_by: #disordered_by, drains_around: #drains_around, safe_writers: #safe_writers,
            })
        });
        let events = model.events.iter().map(|event| {
            let (name, raises, writes_in_order) = (camel(event.record.name()), counter_set(&event.raises), event.writes_in_order);
            quote!(EventRule { event: Event::#name, raises: #raises, writes_in_order: #writes_in_order })
        });
        let waits = model.waits.iter().map(|wait| {
            let (op, counters) = (camel(wait.op), counter_set(&wait.counters()));
            quote!(WaitInstruction { op: Op::#op, counters: #counters })
        });
        let implied = model.implied_waits.iter().map(|rule| {
            let (counter, implied, unless) = (camel(rule.counter), camel(rule.implied), counter_set(&rule.unless));
            quote!(ImpliedWait { counter: Counter::#counter, implied: Counter::#implied, unless: #unless })
        });
        let dependences = model.dependences.iter().enumerate().map(|(index, rule)| {
            let (name, class, if_aliased) = (rule.record.name(), int(model.events.len() + index), rule.if_aliased);
            let events = event_set(model.events.iter().filter(|event| rule.events.contains(&event.record.name())));
            let counters = counter_set(&rule.counters);
            quote!(Dependence { name: #name, class: #class, events: #events, counters: #counters, if_aliased: #if_aliased })
        });
        let stages = model.raised().into_iter().flat_map(|counter| {
            let stages = model.stages.iter().filter(|stage| stage.counter == counter.record.name());
            stages.map(|stage| async_stage(model, stage, counter))
        });
        let drained = model.counters.iter().filter(|counter| counter.drained_at_calls);
        let drained =
            counter_set(&drained.map(|counter| counter.record.name()).collect::<Vec<_>>());
        let prologue = self.actions(&model.prologue);
        quote!(CounterTable {
            counters: &[#(#counters),*],
            events: &[#(#events),*],
            wait_instructions: &[#(#waits),*],
            implied_waits: &[#(#implied),*],
            dependences: &[#(#dependences),*],
            async_stages: &[#(#stages),*],
            drained_at_calls: #drained,
            kernel_prologue: #prologue,
        })
    }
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
