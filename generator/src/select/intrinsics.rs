//! Intrinsics: their names, how they are lowered, and the builtins that stand for them.

use gfxc_tdl::{Record, Result};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Selection;
use super::availability::{Availability, Table};
use super::operations::{IrOperation, Type};
use super::rule::Rule;
use crate::Processors;
use crate::isa::Isa;
use crate::rust::{camel, int};

pub struct Intrinsic<'a> {
    pub record: Record<'a>,
    /// As IR writes it.
    pub name: &'a str,
    pub availability: Availability,
    /// The types of a call, or nothing if the description gives none.
    pub example: String,
    lowering: TokenStream,
    is_pure: bool,
}

/// One of clang's names.
pub struct Builtin<'a> {
    record: Record<'a>,
    availability: Availability,
}

impl<'a> Builtin<'a> {
    pub fn read(
        record: Record<'a>,
        intrinsics: &[Intrinsic],
        processors: &Processors,
        isa: &Isa,
    ) -> Result<Self> {
        let mut availability = Availability::read(record, &[], processors, isa)?;
        let own: Option<Record> = record.get("intrinsic")?;
        if let Some(intrinsic) = intrinsics.iter().find(|it| Some(it.record) == own) {
            let both = availability.waves.iter_mut().zip(&intrinsic.availability.waves);
            both.for_each(|(waves, limit)| *waves &= limit);
        }
        Ok(Builtin { record, availability })
    }
}

/// A call that is just this operation, in the notation of the `example` field.
fn example_of(operation: &IrOperation) -> String {
    let instance =
        operation.types.iter().find(|&&ty| ty == Type::F32).unwrap_or(&operation.types[0]);
    let spell = |ty: Type| match super::operations::substitute(ty, *instance) {
        Type::F16 => "half",
        Type::F32 => "float",
        Type::F64 => "double",
        other => other.name(),
    };
    let operand = |(position, &ty): (usize, &Type)| match operation.immediates >> position & 1 {
        0 => spell(ty),
        _ => "i32 1",
    };
    let operands: Vec<_> = operation.operands.iter().enumerate().map(operand).collect();
    format!("{} ({})", spell(operation.result), operands.join(", "))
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
        let own = index.map(|index| &operations[index]);
        let second = record.get::<Option<Record>>("second_operation")?.map(|it| camel(it.name()));
        let lowering = match (own.map(|own| (own, own.emit())), second) {
            (Some((own, op)), _) if own.record == record => {
                let immediates = own.immediates;
                quote!(Lowering::Whole(#op, #immediates))
            }
            (Some((_, op)), Some(second)) => quote!(Lowering::Both(#op, IrOp::#second)),
            (Some((_, op)), _) if record.get("moves_bits")? => quote!(Lowering::ByDword(#op)),
            (Some((_, op)), _) => quote!(Lowering::ByLane(#op)),
            (None, _) if record.get("ignored")? => quote!(Lowering::Ignored),
            (None, _) => quote!(Lowering::ByName),
        };
        let is_pure = match own {
            Some(own) => own.record.get::<&str>("effect")? != "ordered",
            None => record.get("speculatable")?,
        };
        let example = match record.get("example")? {
            "" if record.is_a("MemoryIntrinsic") => super::memory::example_of(record)?,
            "" => own.map(example_of).unwrap_or_default(),
            written => written.to_owned(),
        };
        let rules: Vec<_> = rules.iter().filter(|rule| Some(rule.root.0) == index).collect();
        let availability = Availability::read(record, &rules, processors, isa)?;
        Ok(Intrinsic { record, name, availability, example, lowering, is_pure })
    }
}

pub(super) fn variant(intrinsic: Record) -> Ident {
    camel(intrinsic.name().trim_start_matches("llvm_"))
}

impl Selection<'_> {
    pub(super) fn emit_intrinsics(&self) -> Result<TokenStream> {
        let all = || self.intrinsics.iter();
        let variants: Vec<_> = all().map(|it| variant(it.record)).collect();
        let names: Vec<_> = all().map(|it| it.name).collect();
        let mut sorted: Vec<_> = names.iter().zip(&variants).collect();
        sorted.sort_by_key(|&(name, _)| (name.len(), name));
        let sorted = sorted.into_iter().map(|(_, variant)| variant);
        let (examples, purity) = (all().map(|it| &it.example), all().map(|it| it.is_pure));
        let lowered =
            all().filter(|it| it.lowering.to_string() != quote!(Lowering::ByName).to_string());
        let lowerings = lowered.map(|Intrinsic { record, lowering, .. }| {
            let variant = variant(*record);
            quote!(Intrinsic::#variant => #lowering)
        });
        let mut approximations = Vec::new();
        for Intrinsic { record, .. } in all() {
            if let Some(operation) = record.get::<Option<Record>>("approximation")? {
                let (variant, operation) = (variant(*record), camel(operation.name()));
                approximations.push(quote!(Intrinsic::#variant => Some(IrOp::#operation)));
            }
        }

        let mut table = Table::default();
        let rows: Vec<_> = all().map(|it| table.row(&it.availability)).collect();
        let mut builtins = Vec::new();
        for Builtin { record, availability } in &self.builtins {
            let (name, row): (&str, _) = (record.get("builtin")?, table.row(availability));
            builtins.push(quote!((#name, #row)));
        }
        let mut foreign: Vec<&str> = Vec::new();
        for record in self.records.defs_of("ForeignProcessors") {
            foreign.extend(record.get::<Vec<&str>>("names")?);
        }
        let (count, foreign, table) = (int(variants.len()), foreign.join(" "), table.emit());
        Ok(quote! {
            /// A function that IR can call.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum Intrinsic { #(#variants),* }

            impl Intrinsic {
                pub const ALL: [Intrinsic; #count] = [#(Intrinsic::#variants),*];

                /// From its name without type suffixes.
                pub fn named(name: &str) -> Option<Intrinsic> {
                    static SORTED: [Intrinsic; #count] = [#(Intrinsic::#sorted),*];
                    let key = |it: &Intrinsic| (it.name().len(), it.name());
                    Some(SORTED[SORTED.binary_search_by_key(&(name.len(), name), key).ok()?])
                }

                pub fn name(self) -> &'static str {
                    match self { #(Intrinsic::#variants => #names),* }
                }

                pub fn lowering(self) -> Lowering {
                    match self { #(#lowerings,)* _ => Lowering::ByName }
                }

                /// The operation for a call with the `afn` flag.
                pub fn approximation(self) -> Option<IrOp> {
                    match self { #(#approximations,)* _ => None }
                }

                /// Whether calls to it can be compiled.
                pub fn is_allowed(self, target: &Target) -> bool {
                    static ROWS: [u16; #count] = [#(#rows),*];
                    is_available(ROWS[self as usize], target)
                }

                /// Whether it does nothing but give a result.
                pub fn is_pure(self) -> bool {
                    static PURE: [bool; #count] = [#(#purity),*];
                    PURE[self as usize]
                }

                /// The types of a call, as `result (argument, ...)`, with a value after each constant.
                pub fn example(self) -> &'static str {
                    static EXAMPLES: [&str; #count] = [#(#examples),*];
                    EXAMPLES[self as usize]
                }
            }

            /// Real processors that are not described, with spaces between.
            pub const FOREIGN_PROCESSORS: &str = #foreign;
            /// Each with its row for `is_available`.
            pub(super) static BUILTINS: &[(&str, u16)] = &[#(#builtins),*];
            #table
        })
    }
}
