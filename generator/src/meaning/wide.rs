//! The meanings whose operands are lists of fields: matrix products, and conversions of many values.

use gfxc_tdl::{Diagnostics, Expr, Record, RecordId, Records, Result};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use rustc_hash::FxHashMap;

use super::check::{Checker, Scope};
use super::types::{BOOL, Format, INT, Kind, Type};
use super::{Claims, any_of, for_each_operation};
use crate::isa::{Isa, Operation};
use crate::rust::{camel, identifier, int};

const F64: Type = Type::One(Kind::Float(Format::F64));
/// The numbers in `gfxc_targets::meaning::Site`.
const SITE: [&str; 8] = ["source", "block", "line", "place", "blocks", "lines", "length", "bits"];
/// The most rows, columns or terms of a product, and the most fields that are computed.
const LARGEST: u32 = 256;

/// The Rust for them: shared statics, and the arms of `product` and of `fieldwise`.
#[derive(Default)]
pub struct Wide {
    statics: TokenStream,
    names: FxHashMap<RecordId, Ident>,
    products: TokenStream,
    fieldwise: TokenStream,
}

pub struct Reader<'a, 'b> {
    pub records: &'a Records,
    pub isa: &'b Isa<'a>,
    pub checker: &'b mut Checker<'a>,
    pub wide: &'b mut Wide,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn read(&mut self, claims: &mut Claims<'a>, errors: &mut Diagnostics) {
        let isa = self.isa;
        for record in self.records.defs_of("FieldMeaning") {
            errors.report(for_each_operation(record, isa, |operation| {
                claims.claim(record, operation, "a meaning")?;
                self.fieldwise(record, operation)
            }));
        }
        for operation in isa.operations.iter().filter(|it| it.record.is_a("MatrixProduct")) {
            if errors.report(self.product(operation)) == Some(Some(())) {
                errors.report(claims.claim(operation.record, operation, "a meaning"));
            }
        }
    }

    /// Every modifier, by its name.
    fn modifiers(&self) -> Scope<'a> {
        let mut scope = Scope::default();
        for variant in self.records.enum_named("Modifier").iter().flat_map(|all| &all.variants) {
            let modifier = camel(&variant.name);
            scope.alias(&variant.name, INT, quote!(given.get(Modifier::#modifier)));
        }
        scope
    }

    fn site(&self) -> Scope<'a> {
        let mut scope = self.modifiers();
        for name in SITE {
            let field = identifier(name);
            scope.alias(name, INT, quote!(site.#field));
        }
        scope.alias("sparse", BOOL, quote!(site.sparse));
        scope
    }

    fn at_site(&mut self, record: Record<'a>, field: &str, ty: Type) -> Result<TokenStream> {
        let mut scope = self.site();
        let code = self.checker.expect(record.get(field)?, ty, &mut scope)?;
        Ok(quote!(|c, given, site| #code))
    }

    /// The name of the static for `record`, which `define` gives the first time.
    fn shared(
        &mut self,
        record: Record<'a>,
        define: fn(&mut Self, Record<'a>) -> Result<TokenStream>,
    ) -> Result<Ident> {
        if let Some(name) = self.wide.names.get(&record.id()) {
            return Ok(name.clone());
        }
        let rest = define(self, record)?;
        let name = format_ident!("SHARED_{}", self.wide.names.len());
        self.wide.statics.extend(quote!(static #name: #rest;));
        self.wide.names.insert(record.id(), name.clone());
        Ok(name)
    }

    fn element(&mut self, record: Record<'a>) -> Result<TokenStream> {
        let bits = self.at_site(record, "width", INT)?;
        let mut scope = self.site();
        scope.alias("raw", INT, quote!(raw));
        let value = self.checker.expect(record.get("value")?, F64, &mut scope)?;
        let mut stored = quote!(None);
        if let Some(expr) = record.get::<Option<&Expr>>("stored")? {
            let mut scope = self.modifiers();
            scope.alias("total", F64, quote!(total));
            let code = self.checker.expect(expr, INT, &mut scope)?;
            stored = quote!(Some(|c, given, total| #code));
        }
        let value = quote!(|c, given, site, raw| #value);
        Ok(quote!(Element = Element { bits: #bits, value: #value, stored: #stored }))
    }

    fn placement(&mut self, record: Record<'a>) -> Result<TokenStream> {
        let mut fields = TokenStream::new();
        for (field, ty) in [("lane", INT), ("item", INT), ("absolute", BOOL), ("negated", BOOL)] {
            let (name, code) = (identifier(field), self.at_site(record, field, ty)?);
            fields.extend(quote!(#name: #code,));
        }
        Ok(quote!(Placement = Placement { #fields }))
    }

    /// The rows of `class` whose `key` is `value`.
    fn rows(&self, class: &str, key: &'static str, value: &'a str) -> Vec<Record<'a>> {
        self.records.defs_of(class).filter(|row| row.get(key) == Ok(value)).collect()
    }

    /// `None` if its unit, one of its elements or its scales are not described.
    fn product(&mut self, operation: &Operation<'a>) -> Result<Option<()>> {
        let (record, mut fields) = (operation.record, TokenStream::new());
        for (name, field) in [("rows", "m"), ("columns", "n"), ("depth", "k"), ("blocks", "blocks")]
        {
            let (name, size) = (identifier(name), int(size_of(record, field, LARGEST)?));
            fields.extend(quote!(#name: #size,));
        }
        let mut elements = Vec::new();
        for field in ["a", "b", "addend", "result"] {
            let Some(element) = self.rows("ElementMeaning", "element", record.get(field)?).pop()
            else {
                return Ok(None);
            };
            if field == "result" && element.get::<Option<&Expr>>("stored")?.is_none() {
                return Err(
                    record.error("the meaning of its `result` does not say what is `stored`")
                );
            }
            elements.push(self.shared(element, Self::element)?);
        }
        let Some(unit) = self.rows("UnitMeaning", "unit", record.get("unit")?).pop() else {
            return Ok(None);
        };
        let factors = self.shared(unit.get("factors")?, Self::placement)?;
        let sums = self.shared(unit.get("sums")?, Self::placement)?;
        let variant = match (record.get("sparse")?, record.get::<u32>("scale_block")?) {
            (false, 0) => quote!(Variant::Dense),
            (true, 0) if record.get::<u32>("k")? % 4 == 0 => {
                let set = self.at_site(unit, "index_set", INT)?;
                quote!(Variant::Sparse(#set))
            }
            (true, _) => return Ok(None),
            (false, size) => {
                let mut rows = self.rows("ScaleMeaning", "unit", record.get("unit")?).into_iter();
                let Some(scales) = rows.find(|row| row.get("block_size") == Ok(size)) else {
                    return Ok(None);
                };
                let element = self.shared(scales.get("element")?, Self::element)?;
                let placement = self.shared(scales.get("placement")?, Self::placement)?;
                quote!(Variant::Scaled(&#element, &#placement))
            }
        };
        let pattern = any_of(&[operation.name]);
        self.wide.products.extend(quote!(#pattern => Some(Product {
            #fields elements: [#(&#elements),*], factors: &#factors, sums: &#sums, variant: #variant
        }),));
        Ok(Some(()))
    }

    fn fieldwise(&mut self, record: Record<'a>, operation: &Operation<'a>) -> Result<()> {
        let (count, width) = (size_of(record, "count", LARGEST)?, size_of(record, "width", 32)?);
        let result = operation.operand("dst").filter(|dst| dst.accepts("vgpr"));
        if !operation.is("valu") || result.is_none_or(|dst| dst.bits < count * width) {
            let message = format!("has no vector result of {} bits", count * width);
            return Err(record.error(format!("`{}` {message}", operation.name)));
        }
        let mut scope = self.modifiers();
        let first = self.checker.expect(record.get("first")?, INT, &mut scope)?;
        scope.alias("lane", INT, quote!(lane));
        scope.alias("element", INT, quote!(element));
        let sources = operation.operands.iter().enumerate().filter(|(_, operand)| !operand.written);
        scope.lists = sources.map(|(position, operand)| (operand.role.name, position)).collect();
        let field = self.checker.expect(record.get("result")?, INT, &mut scope)?;
        let (pattern, count, width) = (any_of(&[operation.name]), int(count), int(width));
        self.wide.fieldwise.extend(quote!(#pattern => Some(Fieldwise {
            count: #count, width: #width, first: |c, given| #first,
            field: |c, given, operands, lane, element| #field
        }),));
        Ok(())
    }
}

fn size_of(record: Record, field: &str, most: u32) -> Result<u32> {
    let size = record.get(field)?;
    if (1..=most).contains(&size) {
        return Ok(size);
    }
    Err(record.error_at(record.span_of(field), format!("`{field}` must be from 1 to {most}")))
}

impl Wide {
    pub fn emit(&self) -> TokenStream {
        let Wide { statics, products, fieldwise, .. } = self;
        quote! {
            #statics

            /// The matrix product that `op` computes, if that is described.
            pub fn product(op: Op) -> Option<Product> {
                match op { #products _ => None }
            }

            /// The fields of its result that `op` computes, if it is described in that way.
            pub fn fieldwise(op: Op) -> Option<Fieldwise> {
                match op { #fieldwise _ => None }
            }
        }
    }
}
