//! Writes the memory model: a function for each table by scope, and a table of the rest.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::emit::{cache_bits, counter_set};
use super::memory::{FenceHalf, MemoryModel, Row};
use super::sequence::Setting;
use super::{ScopeName, Synchronization};
use crate::Condition;
use crate::rust::camel;

impl<'a> Synchronization<'a> {
    pub(super) fn emit_memory(&self) -> TokenStream {
        let statics =
            self.memory.statics("MEMORY", quote!(MemoryTable), |model| self.memory_table(model));
        let names = self.scope_names.iter().map(|ScopeName { text, scope, one_address_space }| {
            let scope = camel(scope);
            quote!(#text => Some(SyncScope { scope: Scope::#scope, one_address_space: #one_address_space }),)
        });
        let complete = quote!(unreachable!("each table has a row for every scope and mode"));
        let (bits_type, half_type) =
            ((quote!(CacheBits), complete.clone()), (quote!(FenceHalf), complete));
        let bits = |settings: &Vec<Setting>| cache_bits(settings);
        let half = |FenceHalf { waits, cache_control }: &FenceHalf| {
            let cache_control = self.actions(cache_control);
            quote!(FenceHalf { waits: #waits, cache_control: #cache_control })
        };
        let scope = |name: &&str| {
            let name = camel(name);
            quote!(Scope::#name)
        };
        let functions = [
            self.by_scope("load_visible", &bits_type, |model| &model.load_visible, bits),
            self.by_scope("store_available", &bits_type, |model| &model.store_available, bits),
            self.by_scope("atomic_update", &bits_type, |model| &model.atomic_update, bits),
            self.by_scope("release", &half_type, |model| &model.release, half),
            self.by_scope("acquire", &half_type, |model| &model.acquire, half),
            self.by_scope(
                "av_scope",
                &(quote!(Scope), quote!(scope)),
                |model| &model.av_scopes,
                scope,
            ),
        ];
        quote! {
            #statics
            #(#functions)*

            pub(super) fn scope_named(text: &str) -> Option<SyncScope> {
                match text { #(#names)* _ => None }
            }
        }
    }

    /// A function that looks up a table. It returns a `result`, and `otherwise` where no row fits.
    fn by_scope<T>(
        &self,
        name: &str,
        (result, otherwise): &(TokenStream, TokenStream),
        rows: impl for<'m> Fn(&'m MemoryModel<'a>) -> &'m Vec<Row<'a, T>>,
        value: impl Fn(&T) -> TokenStream,
    ) -> TokenStream {
        let arms = self.memory.arms(|index, model| {
            let arm = |row: &Row<T>| {
                let (scopes, value) =
                    (row.scopes.iter().map(|scope| camel(scope)), value(&row.value));
                let guard = (row.when != Condition::ALWAYS)
                    .then(|| row.when.emit())
                    .map(|when| quote!(if #when));
                quote!((#index, #(Scope::#scopes)|*) #guard => #value,)
            };
            rows(model).iter().filter(|row| !row.scopes.is_empty()).map(arm).collect()
        });
        let name = format_ident!("{name}");
        quote! {
            pub(super) fn #name(model: u8, scope: Scope, target: &Target) -> #result {
                match (model, scope) { #arms _ => #otherwise }
            }
        }
    }

    fn memory_table(&self, model: &MemoryModel) -> TokenStream {
        let traffic = model.traffic.iter().map(|counters| counter_set(counters));
        let policies = model.policies.iter().map(|policy| {
            let (bits, wait_first) =
                (cache_bits(&policy.settings), counter_set(&policy.wait_first));
            quote!(AccessPolicy { bits: #bits, wait_first: #wait_first })
        });
        let aux_fields = model.aux_fields.iter().map(|field| {
            let modifier = field.modifier.map(camel).map(|modifier| quote!((Modifier::#modifier)));
            let (mask, meaning) = (field.mask, camel(field.meaning));
            quote!(AuxField { mask: #mask, meaning: AuxMeaning::#meaning #modifier })
        });
        let barrier = self.actions(&model.barrier);
        quote!(MemoryTable {
            traffic: [#(#traffic),*],
            policies: [#(#policies),*],
            aux_fields: &[#(#aux_fields),*],
            barrier: #barrier,
        })
    }
}
