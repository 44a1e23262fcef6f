//! The right side of a rewrite, as Rust that makes its operations.

use gfxc_tdl::{Diagnostic, Expr, ExprKind, Result};
use proc_macro2::TokenStream;
use quote::quote;

use super::operations::Type;
use super::scope::{Meaning, Scope, as_cast, check_size, literal_bits, variable};
use crate::rust::int;

impl Scope<'_, '_> {
    pub fn replacement(&mut self, expr: &Expr, wanted: Type) -> Result<TokenStream> {
        let ty = wanted.emit();
        if let Some(bits) = literal_bits(expr, wanted)? {
            let bits = int(bits);
            return Ok(quote!(graph.number(#ty, #bits)));
        }
        if self.is_integer(expr) {
            let number = self.integer(expr)?;
            return Ok(quote!({ let bits = #number as u64; graph.number(#ty, bits) }));
        }
        if let Some((ty, inner)) = as_cast(expr) {
            check_size(expr.span, ty, wanted)?;
            return self.replacement(inner, ty);
        }
        match &expr.kind {
            ExprKind::Name(_) => {
                let value = self.matched_value(expr)?;
                check_size(expr.span, self.evident_type(expr).unwrap_or(wanted), wanted)?;
                Ok(value)
            }
            ExprKind::Call { name, args } => {
                let applied = self.apply(name, args, Some(wanted))?;
                let operands = args.iter().zip(&applied.operands);
                let operands = operands.map(|(arg, &ty)| self.replacement(&arg.value, ty));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                let (operation, ty) = (applied.operation.emit(), applied.instance.emit());
                Ok(quote!({ let made = [#(#operands),*]; graph.make(#operation, #ty, &made) }))
            }
            ExprKind::Block { statements, result: Some(result) } => {
                let mut steps = Vec::new();
                for statement in statements {
                    let span = statement.value.span;
                    let [name] = &statement.names[..] else {
                        return Err(Diagnostic::error(
                            span,
                            "each step of a rewrite names one value",
                        ));
                    };
                    let unclear = || Diagnostic::error(span, "give this a type, as in `f32(...)`");
                    let ty = self.evident_type(&statement.value).ok_or_else(unclear)?;
                    let (variable, value) =
                        (variable(&name.value), self.replacement(&statement.value, ty)?);
                    steps.push(quote!(let #variable = #value;));
                    self.names.push((name.value.to_string(), Meaning::Value(ty)));
                }
                let result = self.replacement(result, wanted)?;
                Ok(quote!({ #(#steps)* #result }))
            }
            _ => Err(Diagnostic::error(expr.span, format!("`{expr}` is not a value"))),
        }
    }
}
