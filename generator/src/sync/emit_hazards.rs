//! Writes each processor's hazard rules, and the functions that they call.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::Synchronization;
use super::emit::{counter_set, summary};
use super::hazards::{Constraint, Cure, Hazard, HazardModel, Registers, Step, Usage};
use super::selector::SelectorId;
use crate::Condition;
use crate::rust::{camel, int};

impl Synchronization<'_> {
    pub(super) fn emit_hazards(&self) -> TokenStream {
        let statics = self.hazards.statics("HAZARD", quote!(HazardTable), |model| {
            let numbering = Numbering::new(model);
            let rules = model.rules.iter().map(|rule| self.hazard(rule, &numbering));
            let constraints = model.constraints.iter().map(|rule| constraint(rule, &numbering));
            quote!(HazardTable { rules: &[#(#rules),*], constraints: &[#(#constraints),*] })
        });
        let conditions = self.hazards.arms(|model_index, model| {
            let conditional =
                model.rules.iter().enumerate().filter(|(_, rule)| rule.when != Condition::ALWAYS);
            let arm = |(index, rule): (usize, &Hazard)| {
                let (index, when) = (int(index), rule.when.emit());
                quote!((#model_index, #index) => #when,)
            };
            conditional.map(arm).collect()
        });
        let values = self.hazards.arms(|model_index, model| {
            let arm = |(index, value): (usize, &str)| {
                let (index, value) =
                    (int(index), value.parse::<TokenStream>().expect("values are made of tokens"));
                quote!((#model_index, #index) => #value,)
            };
            model.values().into_iter().enumerate().map(arm).collect()
        });
        quote! {
            #statics

            pub(super) fn hazard_applies(model: u8, rule: usize, target: &Target) -> bool {
                match (model, rule) { #conditions _ => true }
            }

            pub(super) fn hazard_value(model: u8, value: u8, inst: &impl InstructionView) -> i64 {
                match (model, value) { #values _ => 0 }
            }
        }
    }

    fn hazard(&self, rule: &Hazard, numbering: &Numbering) -> TokenStream {
        let steps = rule.steps.iter().enumerate().map(|(index, step)| {
            // The clock starts at the first step and at each bounded one, and runs to the next bound.
            let next_bound = rule.steps[index + 1..].iter().find_map(|later| later.within);
            let restart = match (index, step.within) {
                (0, _) => next_bound,
                (_, Some(_)) => next_bound.or(rule.distances.first().map(|distance| distance.0)),
                _ => None,
            };
            numbering.step(step, restart)
        });
        let until = rule.until.iter().map(|step| numbering.step(step, None));
        let distances = rule.distances.iter().map(|(count, unit)| match unit {
            Some(step) => {
                let step = numbering.step(step, None);
                quote!(Distance { count: #count, unit: Unit::Instructions(#step) })
            }
            None => quote!(Distance { count: #count, unit: Unit::WaitStates }),
        });
        let (kind, cure) = match &rule.cure {
            Cure::Insert(template) => (quote!(Insert), self.template(template)),
            Cure::Wait(counters) => (quote!(Wait), counter_set(counters)),
            Cure::Pad(op) => (quote!(Pad), self.op(*op)),
        };
        let Hazard {
            marks, cure_after, assumed_at_calls, assumed_at_launch, ignores_calls, ..
        } = rule;
        let also_wait = counter_set(&rule.also_wait);
        let (name, source) = (rule.record.name(), camel(rule.source));
        let (summary, source_at_calls) = (summary(rule.record), camel(rule.source_at_calls));
        quote!(Hazard {
            name: #name,
            summary: #summary,
            steps: &[#(#steps),*],
            until: &[#(#until),*],
            distances: &[#(#distances),*],
            marks: #marks,
            cure: Cure::#kind(#cure),
            cure_after: #cure_after,
            also_wait: #also_wait,
            assumed_at_calls: #assumed_at_calls,
            assumed_at_launch: #assumed_at_launch,
            ignores_calls: #ignores_calls,
            source: Evidence::#source,
            source_at_calls: Evidence::#source_at_calls,
        })
    }
}

fn constraint(rule: &Constraint, numbering: &Numbering) -> TokenStream {
    let (name, summary, source) = (rule.record.name(), summary(rule.record), camel(rule.source));
    let (class, Constraint { cure, advisory, .. }) = (numbering.class(rule.instructions), rule);
    quote!(Constraint {
        name: #name, summary: #summary, cure: #cure, class: #class, advisory: #advisory, source: Evidence::#source,
    })
}

/// The numbers by which one model's steps name classes and values.
struct Numbering<'m> {
    classes: Vec<SelectorId>,
    values: Vec<&'m str>,
}

impl<'m> Numbering<'m> {
    fn new(model: &'m HazardModel) -> Self {
        Numbering { classes: model.classes(), values: model.values() }
    }

    fn class(&self, instructions: SelectorId) -> Option<Literal> {
        self.classes.iter().position(|&class| class == instructions).map(int)
    }

    fn step(&self, step: &Step, restart: Option<u8>) -> TokenStream {
        let class = self.class(step.instructions);
        let tests = step.tests.iter().map(|(usage, among)| {
            let (usage, among) = (usage_tokens(usage), register_tokens(among));
            quote!(RegisterTest { usage: Usage::#usage, among: Registers::#among })
        });
        let key = step.key.as_ref().map_or(quote!(Ignored), |(treatment, value)| {
            let (treatment, index) =
                (camel(treatment), self.values.iter().position(|known| known == value).map(int));
            quote!(#treatment(#index))
        });
        let (pairs, restart) =
            (step.pairs, restart.map_or(quote!(None), |count| quote!(Some(#count))));
        quote!(Step { class: #class, tests: &[#(#tests),*], pairs: #pairs, key: Key::#key, restart: #restart })
    }
}

fn usage_tokens(usage: &Usage) -> TokenStream {
    match usage {
        Usage::Named(name) => {
            let name = camel(name);
            quote!(#name)
        }
        Usage::Operand(roles) => {
            let roles = roles.iter().map(|role| camel(role));
            quote!(Operand(&[#(Role::#roles),*]))
        }
    }
}

fn register_tokens(registers: &Registers) -> TokenStream {
    match registers {
        Registers::It => quote!(It),
        Registers::That => quote!(That),
        Registers::Marked => quote!(Marked),
        Registers::Fixed(ranges) => {
            let ranges = ranges.iter().map(|(file, range)| {
                let file = camel(file);
                match range.map(|(index, count)| (int(index), int(count))) {
                    Some((index, count)) => quote!(.with(RegisterFile::#file, #index, #count)),
                    None => quote!(.with_file(RegisterFile::#file)),
                }
            });
            quote!(Fixed(&RegisterSet::EMPTY #(#ranges)*))
        }
    }
}
