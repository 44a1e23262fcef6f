//! What operations compute: checks the described meanings and turns them into the simulator's
//! arithmetic.
//!
//! A meaning is checked once for each operation that has it, with that operation's types.
//! Operations that come out as the same Rust share one function.

mod book;
mod calls;
mod check;
mod primitives;
mod routine;
mod transfer;
mod types;
mod wide;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use gfxc_tdl::{Diagnostics, Record, Records, Result};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use rustc_hash::FxHashMap;

use crate::isa::{Isa, Operation};
use crate::rust::{camel, int};
use crate::{Condition, Processors};
use calls::Functions;
use check::{Checker, Scope};
use routine::{Binding, Routine};
use transfer::Transfer;
use types::{INT, Shape};
use wide::Wide;

/// The checked meanings of operations. An operation may have none.
pub struct Meanings<'a> {
    records: &'a Records,
    checker: Checker<'a>,
    /// Each routine, and the names of the operations that use it.
    routines: Vec<(Routine, Vec<&'a str>)>,
    wide: Wide,
    transfers: BTreeMap<&'a str, Transfer<'a>>,
    /// The values of `dpp_ctrl`, and the lane that they read.
    dpp_controls: Vec<(RangeInclusive<u32>, TokenStream)>,
    high_half_clearers: Vec<(Condition, Vec<&'a str>)>,
    /// The ALU operations, loads and stores that have neither a meaning nor a shape.
    undescribed: Vec<&'a str>,
}

impl<'a> Meanings<'a> {
    pub fn read(processors: &Processors<'a>, isa: &Isa<'a>) -> Result<Self, Diagnostics> {
        let records = processors.records();
        let mut errors = Diagnostics::new();
        let functions = Functions::read(records, &mut errors);
        let mut meanings = Meanings {
            records,
            checker: Checker { facts: processors.facts().collect(), functions },
            routines: Vec::new(),
            wide: Wide::default(),
            transfers: BTreeMap::new(),
            dpp_controls: Vec::new(),
            high_half_clearers: Vec::new(),
            undescribed: Vec::new(),
        };
        meanings.read_transfers(isa, &mut errors);
        meanings.read_routines(isa, &mut errors)?;
        for record in records.defs_of("DppControl") {
            errors.report(meanings.read_dpp_control(record));
        }
        for record in records.defs_of("ClearsHighHalf") {
            let clearers = read_high_half_clearers(record, processors, isa);
            meanings.high_half_clearers.extend(errors.report(clearers));
        }
        errors.finish(meanings)
    }

    fn read_transfers(&mut self, isa: &Isa<'a>, errors: &mut Diagnostics) {
        let mut claims = Claims::default();
        for record in self.records.defs_of("Transfer") {
            errors.report(for_each_operation(record, isa, |operation| {
                claims.claim(record, operation, "a shape")?;
                self.transfers.insert(operation.name, Transfer::read(record, operation)?);
                Ok(())
            }));
        }
    }

    fn read_routines(&mut self, isa: &Isa<'a>, errors: &mut Diagnostics) -> Result<()> {
        let shapes = &Shape::read_all(self.records)?;
        let (mut claims, mut by_text) = (Claims::default(), FxHashMap::default());
        for class in ["Meaning", "BranchMeaning", "AtomicMeaning"] {
            for record in self.records.defs_of(class) {
                errors.report(for_each_operation(record, isa, |operation| {
                    claims.claim(record, operation, "a meaning")?;
                    let checker = &mut self.checker;
                    let mut binding = Binding { record, operation, shapes, checker };
                    let routine = match class {
                        "Meaning" => binding.arithmetic()?,
                        "BranchMeaning" => binding.branch()?,
                        _ => {
                            let (routine, bytes) = binding.atomic()?;
                            self.transfers.entry(operation.name).or_insert(Transfer::whole(bytes));
                            routine
                        }
                    };
                    let index = *by_text.entry(routine.rest.to_string()).or_insert_with(|| {
                        self.routines.push((routine, Vec::new()));
                        self.routines.len() - 1
                    });
                    self.routines[index].1.push(operation.name);
                    Ok(())
                }));
            }
        }
        let Meanings { records, checker, wide, .. } = self;
        wide::Reader { records, isa, checker, wide }.read(&mut claims, errors);
        let undescribed = isa.operations.iter().filter(|operation| {
            let computes = operation.is("valu") || operation.is("salu");
            (computes && !operation.is("side_effects")
                || operation.is("load")
                || operation.is("store"))
                && !claims.0.contains_key(operation.name)
                && !self.transfers.contains_key(operation.name)
        });
        self.undescribed = undescribed.map(|operation| operation.name).collect();
        Ok(())
    }

    fn read_dpp_control(&mut self, record: Record<'a>) -> Result<()> {
        let (first, last): (u32, u32) = (record.get("first")?, record.get("last")?);
        if first > last {
            return Err(record.error("`first` is above `last`"));
        }
        let mut earlier = self.dpp_controls.iter().map(|(controls, _)| controls);
        if earlier.any(|controls| *controls.start() <= last && first <= *controls.end()) {
            return Err(record.error("some of these controls already have a meaning"));
        }
        let mut scope = Scope::default();
        scope.alias("control", INT, quote!((control as i128)));
        scope.alias("lane", INT, quote!((lane as i128)));
        let source = self.checker.expect(record.get("source")?, INT, &mut scope)?;
        self.dpp_controls.push((first..=last, source));
        Ok(())
    }

    pub fn emit(&self) -> TokenStream {
        let mut items = self.checker.functions.rust.clone();
        items.extend(self.wide.emit());
        let mut routines = Vec::new();
        for (Routine { variant, rest }, names) in &self.routines {
            let (function, variant) = (format_ident!("run_{}", camel(names[0])), camel(variant));
            items.extend(quote!(fn #function #rest));
            let pattern = any_of(names);
            routines.push(quote!(#pattern => Some(Meaning::#variant(#function)),));
        }
        let mut by_transfer = BTreeMap::<_, Vec<_>>::new();
        for (name, transfer) in &self.transfers {
            by_transfer.entry(transfer).or_default().push(*name);
        }
        let transfers = by_transfer.iter().map(|(transfer, names)| {
            let (pattern, transfer) = (any_of(names), transfer.emit());
            quote!(#pattern => Some(#transfer),)
        });
        let controls = self.dpp_controls.iter().map(|(controls, source)| {
            let (first, last) = (int(*controls.start()), int(*controls.end()));
            quote!(#first..=#last => Some(#source),)
        });
        let clearers = self.high_half_clearers.iter().filter(|(_, names)| !names.is_empty());
        let clearers = clearers.map(|(when, names)| {
            let (pattern, when) = (any_of(names), when.emit());
            quote!(#pattern if #when => false,)
        });
        quote! {
            #items

            /// What `op` computes, if that is described.
            pub fn meaning(op: Op) -> Option<Meaning> {
                match op { #(#routines)* _ => None }
            }

            /// The shape of a load, a store or an atomic, if that is described.
            pub fn transfer(op: Op) -> Option<Transfer> {
                match op { #(#transfers)* _ => None }
            }

            /// Whether a vector operation with a 16-bit result in the low half of a register keeps
            /// the high half. Otherwise it clears it.
            pub fn keeps_high_half(target: &Target, op: Op) -> bool {
                match op { #(#clearers)* _ => true }
            }

            pub(super) fn dpp_lane(c: &Context, control: u32, lane: u32) -> Option<i128> {
                match control { #(#controls)* _ => None }
            }
        }
    }
}

/// The pattern that matches the operations with these names.
fn any_of(names: &[&str]) -> TokenStream {
    let variants: Vec<Ident> = names.iter().map(|name| camel(name)).collect();
    quote!(#(Op::#variants)|*)
}

/// Visits the `operations` of `record`, until one fails.
fn for_each_operation<'a>(
    record: Record<'a>,
    isa: &Isa<'a>,
    mut visit: impl FnMut(&Operation<'a>) -> Result<()>,
) -> Result<()> {
    for listed in record.get::<Vec<Record>>("operations")? {
        let not_listed = || record.error(format!("`{listed}` is not a top-level operation"));
        let operation = isa.operation_of(listed).ok_or_else(not_listed)?;
        visit(operation).map_err(|error| error.note(format!("while checking `{listed}`")))?;
    }
    Ok(())
}

fn read_high_half_clearers<'a>(
    record: Record<'a>,
    processors: &Processors<'a>,
    isa: &Isa<'a>,
) -> Result<(Condition, Vec<&'a str>)> {
    let mut names = Vec::new();
    for_each_operation(record, isa, |operation| {
        if operation.operand("dst").is_none_or(|dst| dst.bits != 16) {
            return Err(record.error(format!("`{}` has no 16-bit result", operation.name)));
        }
        names.push(operation.name);
        Ok(())
    })?;
    Ok((Condition::of(record, "when", processors)?, names))
}

/// The record that describes each operation.
#[derive(Default)]
struct Claims<'a>(FxHashMap<&'a str, Record<'a>>);

impl<'a> Claims<'a> {
    fn claim(&mut self, record: Record<'a>, operation: &Operation<'a>, what: &str) -> Result<()> {
        match self.0.insert(operation.name, record) {
            Some(earlier) => Err(record
                .error(format!("`{}` already has {what}", operation.name))
                .label(earlier.span(), "given here")),
            None => Ok(()),
        }
    }
}
