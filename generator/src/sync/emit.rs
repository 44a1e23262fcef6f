//! Writes the Rust that `gfxc_targets::sync` includes, and the parts that its three subjects share.

use gfxc_tdl::{Record, Result};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use rustc_hash::FxHashMap;

use super::selector::{SelectorId, Verdict};
use super::sequence::{Action, Operand, Setting, Template};
use super::{Shared, Synchronization};
use crate::rust::{camel, doc, emit_enum, int};

impl Synchronization<'_> {
    pub fn emit(&self) -> Result<TokenStream> {
        let mut tokens = TokenStream::new();
        for name in ["AccessTrait", "Evidence", "Locked", "Scope", "Traffic"] {
            tokens.extend(emit_enum(self.vocabulary.enumeration(name)?));
        }
        tokens.extend(enum_of_members("Counter", &self.vocabulary.counters));
        tokens.extend(enum_of_members("Event", &self.vocabulary.events));
        let counter_classes: Vec<_> =
            self.counters.models.iter().map(|model| model.classes()).collect();
        let hazard_classes: Vec<_> =
            self.hazards.models.iter().map(|model| model.classes()).collect();
        let groups =
            Groups::new(self, &[counter_classes.concat(), hazard_classes.concat()].concat());
        tokens.extend([
            groups.table(),
            groups.classifier("counter_classes", &counter_classes),
            groups.classifier("hazard_classes", &hazard_classes),
            self.emit_counters(),
            self.emit_hazards(),
            self.emit_memory(),
        ]);
        Ok(tokens)
    }

    pub(super) fn op(&self, index: usize) -> TokenStream {
        let name = camel(self.vocabulary.operations[index].name);
        quote!(Op::#name)
    }

    pub(super) fn template(&self, template: &Template) -> TokenStream {
        let operands = template.operands.iter().map(|operand| match operand {
            Operand::Constant(value) => quote!(Argument::Constant(#value)),
            Operand::Register { file, index, dwords } => {
                let file = camel(file);
                quote!(Argument::Register { file: RegisterFile::#file, index: #index, dwords: #dwords })
            }
            Operand::Borrowed(role) => {
                let role = camel(role);
                quote!(Argument::Borrowed(Role::#role))
            }
        });
        let (op, modifiers) = (self.op(template.op), cache_bits(&template.settings));
        quote!(Template { op: #op, operands: &[#(#operands),*], modifiers: #modifiers })
    }

    pub(super) fn actions(&self, actions: &[Action]) -> TokenStream {
        let actions = actions.iter().map(|action| match action {
            Action::Wait(counters) => {
                let counters = counter_set(counters);
                quote!(Action::Wait(#counters))
            }
            Action::Issue(template) => {
                let template = self.template(template);
                quote!(Action::Issue(#template))
            }
        });
        quote!(const { &[#(#actions),*] })
    }
}

impl<T> Shared<T> {
    /// `PREFIX_MODELS`, which gives each processor's index in `PREFIX_TABLES`, and that array.
    pub(super) fn statics(
        &self,
        prefix: &str,
        table_type: TokenStream,
        table: impl Fn(&T) -> TokenStream,
    ) -> TokenStream {
        let (models, tables) = (format_ident!("{prefix}_MODELS"), format_ident!("{prefix}_TABLES"));
        let (processors, count) = (int(self.of_processor.len()), int(self.models.len()));
        let (indices, rows) =
            (self.of_processor.iter().map(|&index| int(index)), self.models.iter().map(table));
        quote! {
            pub(super) static #models: [u8; #processors] = [#(#indices),*];
            pub(super) static #tables: [#table_type; #count] = [#(#rows),*];
        }
    }

    /// The arms that `arms` makes for each model, given the pattern that matches it.
    pub(super) fn arms(&self, arms: impl Fn(Literal, &T) -> Vec<TokenStream>) -> TokenStream {
        self.models.iter().enumerate().flat_map(|(index, model)| arms(int(index), model)).collect()
    }
}

pub(super) fn counter_set(names: &[&str]) -> TokenStream {
    let names = names.iter().map(|name| camel(name));
    quote!(const { Counters::of(&[#(Counter::#names),*]) })
}

/// The doc comment of a rule on one line, for a finding to quote.
pub(super) fn summary(record: Record) -> String {
    record.doc().split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn cache_bits(settings: &[Setting]) -> TokenStream {
    let names = settings.iter().map(|setting| camel(setting.modifier));
    let values = settings.iter().map(|setting| setting.value);
    quote!(&[#((Modifier::#names, #values)),*])
}

/// An enum with a member for each name that some processor gives to a record of `class`.
fn enum_of_members(class: &str, members: &[Record]) -> TokenStream {
    let (name, count) = (camel(class), int(members.len()));
    let variants: Vec<Ident> = members.iter().map(|member| camel(member.name())).collect();
    let docs = members.iter().map(|member| doc(member.doc()));
    let names = members.iter().map(|member| member.name());
    quote! {
        /// Each processor has only some of these.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum #name { #(#docs #variants),* }

        impl #name {
            pub const ALL: [#name; #count] = [#(#name::#variants),*];

            /// Its name in the descriptions.
            pub fn name(self) -> &'static str {
                match self { #(#name::#variants => #names),* }
            }
        }
    }
}

/// Operations that no rule tells apart form a group, so that classifiers have few cases.
struct Groups<'s, 'a> {
    sync: &'s Synchronization<'a>,
    members: Vec<Vec<usize>>,
}

impl<'s, 'a> Groups<'s, 'a> {
    fn new(sync: &'s Synchronization<'a>, selectors: &[SelectorId]) -> Self {
        let mut by_verdicts = FxHashMap::default();
        let mut members: Vec<Vec<usize>> = Vec::new();
        for op in 0..sync.vocabulary.operations.len() {
            let verdicts: Vec<_> = selectors.iter().map(|&id| &sync.selectors[id][op]).collect();
            let group = *by_verdicts.entry(verdicts).or_insert(members.len());
            members.resize(members.len().max(group + 1), Vec::new());
            members[group].push(op);
        }
        Groups { sync, members }
    }

    /// `GROUPS`, which gives the group of each operation.
    fn table(&self) -> TokenStream {
        let mut groups = vec![0; self.sync.vocabulary.operations.len()];
        for (group, ops) in self.members.iter().enumerate() {
            ops.iter().for_each(|&op| groups[op] = group);
        }
        let (count, groups) = (int(groups.len()), groups.into_iter().map(int));
        quote!(static GROUPS: [u16; #count] = [#(#groups),*];)
    }

    /// A function that sets bit `i` if an instruction is in set `i` of a model.
    fn classifier(&self, name: &str, models: &[Vec<SelectorId>]) -> TokenStream {
        let models = models.iter().enumerate().map(|(index, classes)| {
            let mut cases: Vec<(String, Vec<Literal>)> = Vec::new();
            for (group, ops) in self.members.iter().enumerate() {
                let bits = self.bits(classes, ops[0]);
                match cases.iter_mut().find(|case| case.0 == bits) {
                    Some(case) => case.1.push(int(group)),
                    None => cases.push((bits, vec![int(group)])),
                }
            }
            let cases = cases.iter().map(|(bits, groups)| {
                let bits: TokenStream = bits.parse().expect("tests are made of tokens");
                quote!(#(#groups)|* => #bits,)
            });
            let index = int(index);
            quote!(#index => match group { #(#cases)* _ => 0 },)
        });
        let name = format_ident!("{name}");
        quote! {
            pub(super) fn #name(model: u8, inst: &impl InstructionView) -> u128 {
                let group = GROUPS[inst.op() as usize];
                match model { #(#models)* _ => 0 }
            }
        }
    }

    /// The Rust expression for the classes of an instruction whose operation is `op`.
    fn bits(&self, classes: &[SelectorId], op: usize) -> String {
        let (mut fixed, mut tests) = (0u128, String::new());
        for (bit, &class) in classes.iter().enumerate() {
            match &self.sync.selectors[class][op] {
                Verdict::Never => {}
                Verdict::Always => fixed |= 1 << bit,
                Verdict::When(test) => tests += &format!(" | u128::from({test}) << {bit}"),
            }
        }
        format!("{fixed:#x}{tests}")
    }
}
