//! Rust for the operations, the intrinsics and the matchers.

use std::collections::BTreeSet;

use gfxc_tdl::{Record, Result};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};

use super::Selection;
use super::rule::{Kind, Rule};
use crate::rust::{camel, doc, emit_enum, int};

const ENUMS: [&str; 3] = ["ValueType", "Variation", "Effect"];

pub(super) fn op(operation: Record) -> TokenStream {
    let name = camel(operation.name());
    quote!(Op::#name)
}

/// Collects each `X` of an `Op::X`.
fn find_operations(tokens: TokenStream, found: &mut BTreeSet<Ident>) {
    let mut follows_op = false;
    for token in tokens {
        match token {
            TokenTree::Group(group) => find_operations(group.stream(), found),
            TokenTree::Punct(mark) => follows_op &= mark.as_char() == ':',
            TokenTree::Ident(name) if follows_op => {
                found.insert(name);
                follows_op = false;
            }
            TokenTree::Ident(name) => follows_op = name == "Op",
            TokenTree::Literal(_) => {}
        }
    }
}

impl Selection<'_> {
    pub fn emit(&self) -> Result<TokenStream> {
        let enums = ENUMS.iter().filter_map(|name| self.records.enum_named(name)).map(emit_enum);
        let parts = [
            self.emit_operations()?,
            self.emit_intrinsics()?,
            self.emit_wide_intrinsics()?,
            self.emit_mask_instructions()?,
            self.emit_memory()?,
            self.emit_matchers(),
        ];
        let mut named = BTreeSet::new();
        parts.iter().for_each(|part| find_operations(part.clone(), &mut named));
        Ok(quote! {
            #(#enums)* #(#parts)*

            /// Every instruction that a rule or a table of selection names.
            pub static NAMED_INSTRUCTIONS: &[Op] = &[#(Op::#named),*];
        })
    }

    fn emit_operations(&self) -> Result<TokenStream> {
        let (mut variants, mut rows) = (Vec::new(), Vec::new());
        for operation in &self.operations {
            let record = operation.record;
            let (about, name) = (doc(record.doc()), camel(operation.name()));
            variants.push(quote!(#about #name));
            let operands = operation.operands.iter().map(|ty| ty.emit());
            let types = operation.types.iter().map(|ty| ty.emit());
            let (result, commutes) = (operation.result.emit(), operation.commutes);
            let (variation, effect) =
                (camel(record.get("variation")?), camel(record.get("effect")?));
            let first_lane: Vec<u8> = record.get("first_lane_operands")?;
            rows.push(quote!(IrOpInfo::new(
                &[#(#operands),*], #result, &[#(#types),*], #commutes,
                Variation::#variation, Effect::#effect, &[#(#first_lane),*]
            )));
        }
        let count = int(rows.len());
        let most = int(self.operations.iter().map(|op| op.operands.len()).max().unwrap_or(0));
        let names = self.operations.iter().map(|operation| {
            let (variant, name) = (operation.emit(), operation.name());
            quote!(#variant => #name)
        });
        Ok(quote! {
            /// An operation on scalar values.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub enum IrOp { #(#variants),* }

            impl IrOp {
                pub fn name(self) -> &'static str { match self { #(#names),* } }
            }

            pub const MAX_IR_OPERANDS: usize = #most;
            pub(super) static IR_OPERATIONS: [IrOpInfo; #count] = [#(#rows),*];
        })
    }

    fn emit_mask_instructions(&self) -> Result<TokenStream> {
        let (mut variants, mut choices) = (Vec::new(), Vec::new());
        for record in self.records.defs_of("MaskInstruction") {
            variants.push(camel(record.name()));
            let (narrow, wide) = (op(record.get("in_wave32")?), op(record.get("in_wave64")?));
            choices.push(quote!(if target.wave32() { #narrow } else { #wide }));
        }
        Ok(quote! {
            /// An instruction on lane masks.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum MaskOp { #(#variants),* }

            impl MaskOp {
                pub fn on(self, target: &Target) -> Op {
                    match self { #(MaskOp::#variants => #choices),* }
                }
            }
        })
    }

    fn root_of(&self, rule: &Rule) -> TokenStream {
        let (operation, ty) = (self.operations[rule.root.0].emit(), rule.root.1.emit());
        quote!((#operation, #ty))
    }

    /// A `match` on `(op, ty)` that calls one function for each root, and those functions.
    fn emit_matcher(&self, prefix: &str, rewrites: bool) -> (TokenStream, TokenStream) {
        let rules: Vec<_> =
            self.rules.iter().filter(|rule| (rule.kind == Kind::Rewrite) == rewrites).collect();
        let (bound, result) = if rewrites {
            (quote!(Rewriter), quote!(Value))
        } else {
            (quote!(Selector), quote!(Source))
        };
        let (mut arms, mut functions) = (Vec::new(), TokenStream::new());
        for group in rules.chunk_by(|a, b| a.root == b.root) {
            let (operation, ty) = group[0].root;
            let name =
                format_ident!("{prefix}_{}_{}", self.operations[operation].name(), ty.name());
            let attempts = group.iter().map(|rule| rule.emit(&self.operations));
            let root = self.root_of(group[0]);
            arms.push(quote!(#root => #name(graph, operands, scalar)));
            functions.extend(quote! {
                fn #name<G: #bound>(graph: &mut G, operands: &[G::Value], scalar: bool) -> Option<G::#result> {
                    let target = &{ *graph.target() };
                    #(#attempts)*
                    None
                }
            });
        }
        (quote!(match (op, ty) { #(#arms,)* _ => None }), functions)
    }

    fn emit_matchers(&self) -> TokenStream {
        let (rewrite, rewrites) = self.emit_matcher("rewrite", true);
        let (select, patterns) = self.emit_matcher("select", false);
        let scalar =
            self.rules.iter().filter(|rule| rule.kind == Kind::ScalarPattern && rule.is_total());
        let scalar = scalar.map(|rule| {
            let (root, tests) = (self.root_of(rule), rule.emit_applicability());
            quote!(#root if true #(&& #tests)* => true)
        });
        quote! {
            /// What an operation should be replaced by, if anything.
            pub fn rewrite<G: Rewriter>(graph: &mut G, op: IrOp, ty: ValueType, operands: &[G::Value]) -> Option<G::Value> {
                let scalar = false;
                #rewrite
            }

            /// Emits instructions for an operation, unless no pattern fits. `scalar` says that its
            /// operands are the same in every lane, and in scalar registers.
            pub fn select<G: Selector>(graph: &mut G, op: IrOp, ty: ValueType, operands: &[G::Value], scalar: bool) -> Option<G::Source> {
                #select
            }

            /// Whether the scalar unit can do an operation, whatever its operands.
            pub fn has_scalar_form(target: &Target, op: IrOp, ty: ValueType) -> bool {
                match (op, ty) { #(#scalar,)* _ => false }
            }

            #rewrites
            #patterns
        }
    }
}
