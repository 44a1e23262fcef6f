//! Intrinsics: their names, how they are lowered, and the targets that have them.

use gfxc_tdl::{Record, Result};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Selection;
use super::operations::IrOperation;
use super::rule::Rule;
use crate::isa::Isa;
use crate::rust::{camel, int};
use crate::{Condition, Modes, Processor, Processors};

pub struct Intrinsic<'a> {
    pub record: Record<'a>,
    /// As IR writes it.
    pub name: &'a str,
    pub operation: Option<Record<'a>>,
    when: Condition,
    lowering: TokenStream,
    /// By processor: the sum of the wave sizes at which it is available.
    pub waves: Vec<u8>,
}

/// One of clang's names for an intrinsic.
pub struct Builtin<'a> {
    name: &'a str,
    intrinsic: Record<'a>,
    when: Condition,
}

impl<'a> Builtin<'a> {
    pub fn read(record: Record<'a>, processors: &Processors) -> Result<Self> {
        Ok(Builtin {
            name: record.get("builtin")?,
            intrinsic: record.get("intrinsic")?,
            when: Condition::of(record, "when", processors)?,
        })
    }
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

impl<'a> Intrinsic<'a> {
    pub fn read(
        record: Record<'a>,
        operations: &[IrOperation<'a>],
        rules: &[Rule<'a>],
        processors: &Processors,
        isa: &Isa,
    ) -> Result<Self> {
        let name: &str = record.get("spelling")?;
        if !record.name().starts_with("llvm_") || !name.starts_with("llvm.") {
            return Err(record.error("the name of an intrinsic starts with `llvm_`"));
        }
        let operation: Option<Record> = record.get("operation")?;
        let index = operations.iter().position(|it| it.record == operation.unwrap_or(record));
        let lowering = match index.map(|index| (&operations[index], operations[index].emit())) {
            Some((own, op)) if own.record == record => {
                let immediates = own.immediates;
                quote!(Lowering::Whole(#op, #immediates))
            }
            Some((_, op)) if record.get("moves_bits")? => quote!(Lowering::ByDword(#op)),
            Some((_, op)) => quote!(Lowering::ByLane(#op)),
            None if record.get("ignored")? => quote!(Lowering::Ignored),
            None => quote!(Lowering::ByName),
        };

        let when = Condition::of(record, "when", processors)?;
        let features = read_features(record, processors)?;
        let needs: Vec<Record> = record.get("needs")?;
        let needs_one_of: Vec<Record> = record.get("needs_one_of")?;
        let rules: Vec<_> = rules.iter().filter(|rule| Some(rule.root.0) == index).collect();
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
        let waves = processors.iter().map(waves_of).collect();
        Ok(Intrinsic { record, name, operation, when, lowering, waves })
    }
}

pub(super) fn variant(intrinsic: Record) -> Ident {
    camel(intrinsic.name().trim_start_matches("llvm_"))
}

impl Selection<'_> {
    pub(super) fn emit_intrinsics(&self) -> Result<TokenStream> {
        let variants: Vec<_> = self.intrinsics.iter().map(|it| variant(it.record)).collect();
        let names: Vec<_> = self.intrinsics.iter().map(|intrinsic| intrinsic.name).collect();
        let lowerings = self.intrinsics.iter().map(|intrinsic| &intrinsic.lowering);
        let (mut distinct, mut rows) = (Vec::new(), Vec::new());
        for Intrinsic { waves, .. } in &self.intrinsics {
            let known = distinct.iter().position(|&known| known == waves);
            rows.push(int(known.unwrap_or(distinct.len())));
            distinct.extend(known.is_none().then_some(waves));
        }
        let distinct = distinct.iter().map(|waves| quote!([#(#waves),*]));
        let conditions =
            self.intrinsics.iter().filter(|it| it.when != Condition::ALWAYS).map(|it| {
                let (variant, when) = (variant(it.record), it.when.emit());
                quote!(Intrinsic::#variant => #when)
            });
        let builtins = self.builtins.iter().map(|Builtin { name, intrinsic, when }| {
            let (variant, when) = (variant(*intrinsic), when.emit());
            quote!(#name => Some((Intrinsic::#variant, #when)))
        });
        let count = int(variants.len());
        Ok(quote! {
            /// A function that IR can call.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum Intrinsic { #(#variants),* }

            impl Intrinsic {
                pub const ALL: [Intrinsic; #count] = [#(Intrinsic::#variants),*];

                /// From its name without type suffixes.
                pub fn named(name: &str) -> Option<Intrinsic> {
                    match name { #(#names => Some(Intrinsic::#variants),)* _ => None }
                }

                pub fn name(self) -> &'static str {
                    match self { #(Intrinsic::#variants => #names),* }
                }

                pub fn lowering(self) -> Lowering {
                    match self { #(Intrinsic::#variants => #lowerings),* }
                }

                /// Whether calls to it can be compiled.
                pub fn is_allowed(self, target: &Target) -> bool {
                    static ROWS: [u16; #count] = [#(#rows),*];
                    static WAVES: &[[u8; PROCESSOR_COUNT]] = &[#(#distinct),*];
                    let waves = WAVES[usize::from(ROWS[self as usize])][target.processor().index()];
                    u32::from(waves) & target.wave_size() != 0 && match self { #(#conditions,)* _ => true }
                }

                /// The intrinsic of a `Builtin` row, and whether the row's own condition holds.
                pub(super) fn of_builtin(name: &str, target: &Target) -> Option<(Intrinsic, bool)> {
                    match name { #(#builtins,)* _ => None }
                }
            }
        })
    }
}
