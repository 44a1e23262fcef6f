//! The targets that have an intrinsic or a builtin, and the table that the compiler looks that up in.

use gfxc_tdl::{Record, Result};
use proc_macro2::TokenStream;
use quote::quote;

use super::rule::Rule;
use crate::isa::Isa;
use crate::rust::int;
use crate::{Condition, Modes, Processor, Processors};

#[derive(PartialEq)]
pub struct Availability {
    /// By processor: the sum of the wave sizes at which it can hold.
    pub waves: Vec<u8>,
    /// What is left to test, which may depend on other modes.
    when: Condition,
}

/// Alternatives, each of which lists the features that it needs.
fn read_features<'a>(record: Record<'a>, processors: &Processors) -> Result<Vec<Vec<&'a str>>> {
    let names = |all: &'a str| all.split(',').filter(|name| !name.is_empty()).collect::<Vec<_>>();
    let features: Vec<_> = record.get::<&str>("features")?.split('|').map(names).collect();
    match features.iter().flatten().find(|name| !processors.knows_feature(name)) {
        Some(name) => {
            Err(record.error_at(record.span_of("features"), format!("unknown feature `{name}`")))
        }
        None => Ok(features),
    }
}

fn has_feature(processor: &Processor, modes: Modes, feature: &str) -> bool {
    let mut names = processor.record.members_of("SwitchName");
    let is_for_waves = feature.starts_with("wave");
    let switch = is_for_waves.then(|| names.find(|row| row.get("feature") == Ok(feature)));
    match switch.flatten().map(|row| row.get("switch")) {
        Some(Ok("wave32")) => modes.wave32,
        Some(Ok("wave64")) => !modes.wave32,
        _ => processor.llvm_features.contains(feature),
    }
}

impl Availability {
    /// If there are any `rules`, one of them must apply.
    pub fn read(
        record: Record,
        rules: &[&Rule],
        processors: &Processors,
        isa: &Isa,
    ) -> Result<Self> {
        let when = Condition::of(record, "when", processors)?;
        let features = read_features(record, processors)?;
        let needs: Vec<Record> = record.get("needs")?;
        let needs_one_of: Vec<Record> = record.get("needs_one_of")?;
        let waves_of = |processor: &Processor| {
            let has = |&needed| isa.operation_of(needed).is_some_and(|it| isa.has(processor, it));
            if !needs.iter().all(has) || !(needs_one_of.is_empty() || needs_one_of.iter().any(has))
            {
                return 0;
            }
            let holds = |&&modes: &&Modes| {
                let applies = |rule: &&Rule| {
                    rule.when.holds(processor, modes) && rule.lacking(processor, isa).is_none()
                };
                let has_all =
                    |all: &Vec<&str>| all.iter().all(|it| has_feature(processor, modes, it));
                when.holds(processor, modes)
                    && features.iter().any(has_all)
                    && (rules.is_empty() || rules.iter().any(applies))
            };
            let at = |size: u8| {
                let mut modes = processor.modes().iter().filter(|it| it.wave32 == (size == 32));
                modes.find(holds).map_or(0, |_| size)
            };
            at(32) | at(64)
        };
        Ok(Availability { waves: processors.iter().map(waves_of).collect(), when })
    }
}

/// Numbers the distinct availabilities.
#[derive(Default)]
pub struct Table<'a>(Vec<&'a Availability>);

impl<'a> Table<'a> {
    pub fn row(&mut self, availability: &'a Availability) -> proc_macro2::Literal {
        let known = self.0.iter().position(|&known| known == availability);
        let row = known.unwrap_or(self.0.len());
        self.0.extend(known.is_none().then_some(availability));
        int(row)
    }

    pub fn emit(&self) -> TokenStream {
        let waves = self.0.iter().map(|Availability { waves, .. }| quote!([#(#waves),*]));
        let conditional = (0u16..).zip(&self.0).filter(|(_, it)| it.when != Condition::ALWAYS);
        let conditions = conditional.map(|(row, availability)| {
            let when = availability.when.emit();
            quote!(#row => #when)
        });
        quote! {
            pub(super) fn is_available(row: u16, target: &Target) -> bool {
                static WAVES: &[[u8; PROCESSOR_COUNT]] = &[#(#waves),*];
                let waves = WAVES[usize::from(row)][target.processor().index()];
                u32::from(waves) & target.wave_size() != 0 && match row { #(#conditions,)* _ => true }
            }
        }
    }
}
