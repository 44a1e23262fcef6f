//! Writes `Facts` and its value for every processor. The structs follow the classes, so a new
//! field in a description is a new field in Rust.

use std::collections::{BTreeMap, BTreeSet};

use gfxc_tdl::{EnumId, Field, Record, RecordId, Records, Type, Value, ValueKind};
use proc_macro2::TokenStream;
use quote::quote;

use super::{Processors, is_plain};
use crate::rust::{self, Pool, camel, doc, identifier, int, snake};

/// The classes of member that become slices in `Facts`: `VgprFile` becomes `vgpr_files`.
pub(super) const TABLES: [&str; 15] = [
    "SwitchName",
    "VgprFile",
    "SgprLimit",
    "KernelInput",
    "CallInput",
    "HiddenArgument",
    "DescriptorField",
    "LaunchField",
    "ModeField",
    "HardwareRegister",
    "PackedField",
    "SdwaPart",
    "SdwaRest",
    "ResourceField",
    "TensorField",
];

struct Emitter<'a> {
    records: &'a Records,
    /// The enums that some field uses.
    enums: BTreeSet<EnumId>,
    pool: Pool,
    /// Most processors inherit their tables unchanged, so each is written out once.
    tables: BTreeMap<(&'static str, Vec<RecordId>), TokenStream>,
}

impl Processors<'_> {
    pub fn emit(&self) -> TokenStream {
        let records = self.records;
        let mut emitter = Emitter {
            records,
            enums: BTreeSet::new(),
            pool: Pool::new("TABLE"),
            tables: BTreeMap::new(),
        };
        let classes: Vec<_> = TABLES.iter().filter_map(|name| records.class(name)).collect();
        let structs = classes.iter().map(|class| {
            let (name, about) = (identifier(&class.name), doc(&class.doc));
            let fields = emitter.declarations(class.fields());
            quote! {
                #about
                #[derive(Clone, Copy, Debug, PartialEq, Eq)]
                pub struct #name { #fields }
            }
        });
        let structs: Vec<_> = structs.collect();

        let fact_fields = emitter.declarations(self.facts());
        let table_fields = TABLES.map(|class| identifier(&format!("{}s", snake(class))));
        let table_types = TABLES.map(identifier);
        let facts = self.iter().map(|processor| {
            let name = &processor.name;
            let family = processor.family().map_or("", Record::name);
            let features = join(&processor.llvm_features);
            let values = emitter.values(processor.record, self.facts());
            let tables = TABLES.map(|class| emitter.table(processor.record, class));
            quote! {
                Facts {
                    name: #name, family: #family, llvm_features: #features,
                    #values #(#table_fields: #tables),*
                }
            }
        });
        let facts: Vec<_> = facts.collect();

        let fact_names = self.facts().map(|fact| &*fact.name);
        let fact_identifiers = self.facts().map(|fact| identifier(&fact.name));
        let enums = emitter.enums.iter().map(|&id| rust::emit_enum(records.enum_by_id(id)));
        let (count, known_features) = (int(self.len()), join(&self.known_features));
        let statics = emitter.pool.finish();
        quote! {
            #(#enums)*
            #(#structs)*

            /// What the descriptions say about one processor.
            pub struct Facts {
                pub name: &'static str,
                /// The nearest family above it.
                pub family: &'static str,
                /// LLVM's names for what it has, separated by spaces.
                pub llvm_features: &'static str,
                #fact_fields
                #(pub #table_fields: &'static [#table_types]),*
            }

            impl Facts {
                /// The fields of `class Target`, by name.
                pub fn fields(&self) -> Vec<(&'static str, &dyn std::fmt::Debug)> {
                    vec![#((#fact_names, &self.#fact_identifiers)),*]
                }
            }

            pub const PROCESSOR_COUNT: usize = #count;
            pub(crate) static FACTS: [Facts; PROCESSOR_COUNT] = [#(#facts),*];
            pub(crate) const KNOWN_LLVM_FEATURES: &str = #known_features;
            #statics
        }
    }
}

fn join(words: &BTreeSet<&str>) -> String {
    words.iter().copied().collect::<Vec<_>>().join(" ")
}

impl<'a> Emitter<'a> {
    fn declarations(&mut self, fields: impl Iterator<Item = &'a Field>) -> TokenStream {
        let fields = fields.filter(|field| is_plain(&field.ty)).map(|field| {
            let (about, name, ty) = (doc(&field.doc), identifier(&field.name), self.ty(&field.ty));
            quote!(#about pub #name: #ty,)
        });
        fields.collect()
    }

    fn ty(&mut self, ty: &Type) -> TokenStream {
        match ty {
            Type::Bool => quote!(bool),
            Type::Int => quote!(u32),
            Type::String => quote!(&'static str),
            Type::List(element) => {
                let element = self.ty(element);
                quote!(&'static [#element])
            }
            Type::Enum(id) => {
                self.enums.insert(*id);
                let name = identifier(&self.records.enum_by_id(*id).name);
                quote!(#name)
            }
            _ => unreachable!("only plain fields are emitted"),
        }
    }

    fn values(&mut self, record: Record, fields: impl Iterator<Item = &'a Field>) -> TokenStream {
        let fields = fields.filter(|field| is_plain(&field.ty)).map(|field| {
            let value = record.value(&field.name).expect("a record has the fields of its class");
            let (name, value) = (identifier(&field.name), self.value(value, &field.ty));
            quote!(#name: #value,)
        });
        fields.collect()
    }

    fn value(&mut self, value: Value, ty: &Type) -> TokenStream {
        match (value.kind(), ty) {
            (ValueKind::Bool(value), _) => quote!(#value),
            (ValueKind::String(text), _) => quote!(#text),
            (ValueKind::Enum(variant), _) => {
                let (ty, member) = (self.ty(ty), camel(&variant.name));
                quote!(#ty::#member)
            }
            (ValueKind::List(items), Type::List(element)) => {
                let rows: Vec<_> = items.iter().map(|&item| self.value(item, element)).collect();
                let element = self.ty(element);
                let array = self.pool.array(&element, &rows);
                quote!(&#array)
            }
            _ => {
                let number = int(value.get::<u32>().expect("values were checked"));
                quote!(#number)
            }
        }
    }

    fn table(&mut self, processor: Record, class: &'static str) -> TokenStream {
        let key = (class, processor.members_of(class).map(Record::id).collect::<Vec<_>>());
        if let Some(known) = self.tables.get(&key) {
            return known.clone();
        }
        let (records, name) = (self.records, identifier(class));
        let rows = key.1.iter().map(|&id| {
            let fields = records.class(class).into_iter().flat_map(|class| class.fields());
            let values = self.values(records.record(id), fields);
            quote!(#name { #values })
        });
        let rows: Vec<_> = rows.collect();
        let array = self.pool.array(&quote!(#name), &rows);
        self.tables.entry(key).or_insert(quote!(&#array)).clone()
    }
}
