//! The integer expressions and guards of a rule, which are evaluated while compiling.

use gfxc_tdl::{BinaryOp, Diagnostic, Expr, ExprKind, Result, UnaryOp};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::scope::{Meaning, Scope, variable};

/// The denormal fields of the function's mode register.
const MODES: [&str; 2] = ["f32_denormals", "f64_denormals"];

impl Scope<'_, '_> {
    /// Whether the expression is a number, not a value of the program.
    pub fn is_integer(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Binary(..) => true,
            ExprKind::Unary(_, operand) => self.is_integer(operand),
            ExprKind::Name(name) => {
                MODES.contains(&&**name)
                    || matches!(self.meaning(name), Some(Meaning::Immediate(_)))
            }
            ExprKind::Call { name, args } => {
                &*name.value == "log2" && args.len() == 1 && self.is_integer(&args[0].value)
            }
            _ => false,
        }
    }

    /// Rust of type `i128`, which cannot overflow or divide by zero.
    pub fn integer(&self, expr: &Expr) -> Result<TokenStream> {
        let wrong = || Diagnostic::error(expr.span, format!("`{expr}` is not a number"));
        Ok(match &expr.kind {
            ExprKind::Int(value) => quote!((#value)),
            ExprKind::Name(name) if MODES.contains(&&**name) => {
                let mode = format_ident!("{name}");
                quote!(i128::from(graph.#mode()))
            }
            ExprKind::Name(name) => match self.meaning(name) {
                Some(Meaning::Immediate(_)) => variable(name).into_token_stream(),
                Some(_) => return Err(wrong().help(format!("match it as `imm {name}`"))),
                None => return Err(self.unknown_name(expr.span, name)),
            },
            ExprKind::Unary(op, operand) => {
                let operand = self.integer(operand)?;
                if *op == UnaryOp::Neg {
                    quote!(#operand.wrapping_neg())
                } else {
                    quote!((!#operand))
                }
            }
            ExprKind::Binary(op, a, b) => {
                let (a, b) = (self.integer(a)?, self.integer(b)?);
                match op {
                    BinaryOp::Add => quote!(#a.wrapping_add(#b)),
                    BinaryOp::Sub => quote!(#a.wrapping_sub(#b)),
                    BinaryOp::Mul => quote!(#a.wrapping_mul(#b)),
                    BinaryOp::Div => quote!(#a.checked_div(#b).unwrap_or(0)),
                    BinaryOp::Rem => quote!(#a.checked_rem(#b).unwrap_or(0)),
                    BinaryOp::Shl => quote!(#a.unbounded_shl(#b as u32)),
                    BinaryOp::Shr => quote!(#a.unbounded_shr(#b as u32)),
                    BinaryOp::BitAnd => quote!((#a & #b)),
                    BinaryOp::BitOr => quote!((#a | #b)),
                    BinaryOp::BitXor => quote!((#a ^ #b)),
                    _ => return Err(wrong()),
                }
            }
            ExprKind::Call { name, args } => match (&*name.value, &args[..]) {
                ("log2", [number]) => {
                    let number = self.integer(&number.value)?;
                    quote!(i128::from(#number.checked_ilog2().unwrap_or(0)))
                }
                ("bits", [value]) => {
                    let value = self.matched_value(&value.value)?;
                    quote!(i128::from(graph.significant_bits(#value)))
                }
                ("ones", [value]) => {
                    let value = self.matched_value(&value.value)?;
                    quote!(i128::from(graph.ones(#value)))
                }
                _ => return Err(wrong()),
            },
            _ => return Err(wrong()),
        })
    }

    /// Rust of type `bool`.
    pub fn guard(&self, expr: &Expr) -> Result<TokenStream> {
        let wrong = || Diagnostic::error(expr.span, format!("`{expr}` is not a test"));
        Ok(match &expr.kind {
            ExprKind::Bool(value) => quote!(#value),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let operand = self.guard(operand)?;
                quote!((!#operand))
            }
            ExprKind::Binary(op, a, b) => {
                let (a, b) = match op {
                    BinaryOp::And | BinaryOp::Or => (self.guard(a)?, self.guard(b)?),
                    BinaryOp::Eq
                    | BinaryOp::Ne
                    | BinaryOp::Lt
                    | BinaryOp::Le
                    | BinaryOp::Gt
                    | BinaryOp::Ge => (self.integer(a)?, self.integer(b)?),
                    _ => return Err(wrong()),
                };
                let op: TokenStream = op.symbol().parse().expect("Rust has the same operators");
                quote!(((#a) #op (#b)))
            }
            ExprKind::Call { name, args } => match (&*name.value, &args[..]) {
                ("is_power_of_two", [number]) => {
                    let number = self.integer(&number.value)?;
                    quote!((#number as u128).is_power_of_two())
                }
                ("is_constant", [value]) => {
                    let value = self.matched_value(&value.value)?;
                    quote!(graph.constant(#value).is_some())
                }
                (test @ ("is_scalar" | "is_plain" | "is_spent"), [value]) => {
                    let (test, value) =
                        (format_ident!("{test}"), self.matched_value(&value.value)?);
                    quote!(graph.#test(#value))
                }
                _ => {
                    let tests =
                        ["is_power_of_two", "is_constant", "is_scalar", "is_plain", "is_spent"];
                    return Err(wrong().suggest(&name.value, tests));
                }
            },
            _ => return Err(wrong()),
        })
    }

    /// A name for a value of the program.
    pub fn matched_value(&self, expr: &Expr) -> Result<TokenStream> {
        match expr.as_name().map(|name| (name, self.meaning(name))) {
            Some((name, Some(Meaning::Value(_)))) => Ok(variable(name).into_token_stream()),
            Some((name, None)) => Err(self.unknown_name(expr.span, name)),
            _ => Err(Diagnostic::error(expr.span, "expected a value that the rule's tree names")),
        }
    }
}
