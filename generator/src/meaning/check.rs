//! Gives an expression its type and its Rust, in one walk.

use gfxc_tdl::{
    Argument, BinaryOp, Diagnostic, Expr, ExprKind, Field, Result, Span, Statement,
    Type as FactType, UnaryOp,
};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::calls::Functions;
use super::types::{BOOL, CONSTANT, INT, Kind, Shape, Term, Type};
use crate::rust::{identifier, int};

/// The names that an expression can use, besides those that any can.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    pub names: Vec<(&'a str, Term)>,
    /// The operands that `at` can read in other lanes, and their positions.
    pub across_lanes: Vec<(&'a str, Shape, usize)>,
    /// The operands that `field` can read, and their positions.
    pub lists: Vec<(&'a str, usize)>,
}

/// The Rust variable for a described name, which cannot clash with one of the generator's.
pub fn variable(name: &str) -> Ident {
    identifier(&format!("described_{name}"))
}

impl<'a> Scope<'a> {
    /// Names `term`, and gives the statement that computes it.
    pub fn bind(&mut self, name: &'a str, term: Term) -> TokenStream {
        let (variable, code) = (variable(name), term.code);
        self.names.push((name, Term::new(term.ty, quote!(#variable))));
        quote!(let #variable = #code;)
    }

    /// Names a term that is cheap to repeat.
    pub fn alias(&mut self, name: &'a str, ty: Type, code: TokenStream) {
        self.names.push((name, Term::new(ty, code)));
    }
}

/// The bits of the vector operand at `position` in lane `lane`, as a `u64`.
pub fn lane_bits(shape: Shape, position: usize, lane: &TokenStream) -> TokenStream {
    let [low, high] = lane_slices(position);
    if shape.bits() > 32 {
        quote!((#low[#lane] as u64 | (#high[#lane] as u64) << 32))
    } else {
        quote!((#low[#lane] as u64))
    }
}

/// The variables that hold the two dwords of a vector operand.
pub fn lane_slices(position: usize) -> [Ident; 2] {
    ["low", "high"].map(|half| quote::format_ident!("{half}_{position}"))
}

pub struct Checker<'a> {
    pub facts: Vec<&'a Field>,
    pub functions: Functions<'a>,
}

impl<'a> Checker<'a> {
    /// The Rust for an expression that must be a `wanted`.
    pub fn expect(
        &mut self,
        expr: &'a Expr,
        wanted: Type,
        scope: &mut Scope<'a>,
    ) -> Result<TokenStream> {
        self.check(expr, scope)?.convert(wanted, expr.span)
    }

    pub fn check(&mut self, expr: &'a Expr, scope: &mut Scope<'a>) -> Result<Term> {
        Ok(match &expr.kind {
            ExprKind::Bool(value) => Term::new(BOOL, quote!(#value)),
            ExprKind::Int(value) => {
                let value = Literal::i128_suffixed(*value);
                Term::new(INT, quote!((#value)))
            }
            ExprKind::Float(value) => float_constant(*value),
            ExprKind::Name(name) => self.name(name, expr.span, scope)?,
            ExprKind::List(items) if items.len() == 2 => {
                let (ty, low, high) = self.alike(&items[0], &items[1], scope)?;
                let Type::One(kind) = ty else {
                    return Err(Diagnostic::error(expr.span, "a pair cannot hold pairs"));
                };
                Term::new(Type::Pair(kind), quote!([#low, #high]))
            }
            ExprKind::Unary(op, operand) => self.unary(*op, operand, scope)?,
            ExprKind::Binary(op, a, b) => self.binary(*op, a, b, expr.span, scope)?,
            ExprKind::Slice { value, high, low } => {
                if *high > 126 {
                    return Err(Diagnostic::error(expr.span, "the highest bit of a slice is 126"));
                }
                let value = self.expect(value, INT, scope)?;
                let (shift, mask) = (int(*low), int(u128::MAX >> (127 - (high - low))));
                if high == low {
                    Term::new(BOOL, quote!((#value >> #shift & 1 != 0)))
                } else {
                    Term::new(INT, quote!((#value >> #shift & #mask)))
                }
            }
            ExprKind::Index { value, index } => self.index(value, index, scope)?,
            ExprKind::Call { name, args } => self.call(name, args, scope)?,
            ExprKind::Method { receiver, name, args } if &*name.value == "at" => {
                let named = |operand: &&(&str, _, _)| Some(operand.0) == receiver.as_name();
                let (Some(&(_, shape, position)), [lane]) =
                    (scope.across_lanes.iter().find(named), &args[..])
                else {
                    let message = "`at` reads an operand of a vector operation in one other lane";
                    return Err(Diagnostic::error(expr.span, message));
                };
                let lane = self.expect(&lane.value, INT, scope)?;
                let Term { ty, code } = shape.decode(&lane_bits(shape, position, &quote!(other)));
                Term::new(ty, quote!(({ let other = #lane as usize & (lanes - 1); #code })))
            }
            ExprKind::Method { receiver, name, args } if &*name.value == "field" => {
                self.field(receiver, args, expr.span, scope)?
            }
            ExprKind::If { condition, then, otherwise: Some(otherwise) } => {
                let condition = self.expect(condition, BOOL, scope)?;
                let (ty, then, otherwise) = self.alike(then, otherwise, scope)?;
                Term::new(ty, quote!((if #condition { #then } else { #otherwise })))
            }
            ExprKind::Block { statements, result: Some(result) } => {
                self.block(statements, result, scope)?
            }
            _ => {
                let message = format!("`{expr}` has no value in a meaning");
                return Err(Diagnostic::error(expr.span, message));
            }
        })
    }

    /// `operand.field(index, width)`, in this lane or in the one that a third argument gives.
    fn field(
        &mut self,
        operand: &Expr,
        args: &'a [Argument],
        span: Span,
        scope: &mut Scope<'a>,
    ) -> Result<Term> {
        let named = scope.lists.iter().find(|list| Some(list.0) == operand.as_name());
        let (Some(&(_, position)), 2..=3) = (named, args.len()) else {
            let message = "`field` reads a source in a `FieldMeaning`, by index, width and lane";
            return Err(Diagnostic::error(span, message));
        };
        let numbers = args.iter().map(|argument| self.expect(&argument.value, INT, scope));
        let mut numbers = numbers.collect::<Result<Vec<_>>>()?;
        numbers.resize(3, quote!(lane));
        let position = int(position);
        Ok(Term::new(INT, quote!(operands[#position].field(c, #(#numbers),*))))
    }

    fn name(&self, name: &str, span: Span, scope: &Scope) -> Result<Term> {
        if let Some((_, term)) = scope.names.iter().rfind(|(known, _)| *known == name) {
            return Ok(term.clone());
        }
        let fact = self.facts.iter().find(|fact| &*fact.name == name);
        let field = identifier(name);
        Ok(match (name, fact.map(|fact| &fact.ty)) {
            ("infinity", _) => float_constant(f64::INFINITY),
            ("nan", _) => Term::new(CONSTANT, quote!(float::INVALID)),
            ("ieee", _) => Term::new(BOOL, quote!(c.mode.ieee)),
            ("lanes", _) => Term::new(INT, quote!((c.lanes as i128))),
            (_, Some(FactType::Bool)) => Term::new(BOOL, quote!(c.facts.#field)),
            (_, Some(FactType::Int)) => Term::new(INT, quote!((c.facts.#field as i128))),
            _ => {
                let mut known: Vec<_> = scope.names.iter().map(|(known, _)| *known).collect();
                known.dedup();
                let error = Diagnostic::error(span, format!("there is no `{name}` to read here"))
                    .note(format!("besides facts and constants, there are: {}", known.join(", ")));
                let facts = self.facts.iter().map(|fact| &*fact.name);
                return Err(error.suggest(name, known.into_iter().chain(facts)));
            }
        })
    }

    /// Two expressions, brought to one type.
    fn alike(
        &mut self,
        a: &'a Expr,
        b: &'a Expr,
        scope: &mut Scope<'a>,
    ) -> Result<(Type, TokenStream, TokenStream)> {
        let (first, second) = (self.check(a, scope)?, self.check(b, scope)?);
        let ty = first.ty.common(second.ty);
        Ok((ty, first.convert(ty, a.span)?, second.convert(ty, b.span)?))
    }

    fn unary(&mut self, op: UnaryOp, operand: &'a Expr, scope: &mut Scope<'a>) -> Result<Term> {
        let term = self.check(operand, scope)?;
        let Term { ty, code } = &term;
        Ok(match op {
            UnaryOp::Neg if ty.is_float() => Term::new(*ty, quote!(float::negate(#code))),
            UnaryOp::Not if *ty == BOOL => Term::new(BOOL, quote!((!#code))),
            UnaryOp::Neg => {
                let code = term.convert(INT, operand.span)?;
                Term::new(INT, quote!(i128::wrapping_neg(#code)))
            }
            UnaryOp::Not => {
                let code = term.convert(INT, operand.span)?;
                Term::new(INT, quote!((!#code)))
            }
        })
    }

    fn binary(
        &mut self,
        op: BinaryOp,
        left: &'a Expr,
        right: &'a Expr,
        span: Span,
        scope: &mut Scope<'a>,
    ) -> Result<Term> {
        use BinaryOp::*;
        let (ty, a, b) = self.alike(left, right, scope)?;
        let symbol: TokenStream = op.symbol().parse().unwrap_or_default();
        let (ty, a, b) = match (op, ty) {
            (Add | Sub | Mul | Shl | Shr, BOOL) => {
                (INT, quote!((#a as i128)), quote!((#b as i128)))
            }
            _ => (ty, a, b),
        };
        Ok(match (op, ty) {
            (Add, INT) => Term::new(INT, quote!(i128::wrapping_add(#a, #b))),
            (Sub, INT) => Term::new(INT, quote!(i128::wrapping_sub(#a, #b))),
            (Mul, INT) => Term::new(INT, quote!(i128::wrapping_mul(#a, #b))),
            (Div, INT) => Term::new(INT, quote!(i128::checked_div(#a, #b).unwrap_or(0))),
            (Rem, INT) => Term::new(INT, quote!(i128::checked_rem(#a, #b).unwrap_or(0))),
            (Shl | Shr, INT) => Term::new(INT, quote!((#a #symbol (#b as u32 & 127)))),
            (BitAnd | BitOr | BitXor, INT | BOOL) | (And | Or, BOOL) => {
                Term::new(ty, quote!((#a #symbol #b)))
            }
            (Eq | Ne, INT | BOOL) | (Lt | Le | Gt | Ge, INT) => {
                Term::new(BOOL, quote!((#a #symbol #b)))
            }
            (Add | Sub | Mul | Div, Type::One(Kind::Float(_))) => {
                Term::new(ty, quote!(float::binary(c, #a, #b, |a, b| a #symbol b)))
            }
            (Eq | Ne | Lt | Le | Gt | Ge, Type::One(Kind::Float(_))) => {
                Term::new(BOOL, quote!((float::value(c, #a) #symbol float::value(c, #b))))
            }
            _ => {
                let message = format!("`{}` does not apply to {ty}", op.symbol());
                return Err(Diagnostic::error(span, message));
            }
        })
    }

    /// An entry of a list of numbers, an element of a pair, or a bit of an integer.
    fn index(&mut self, value: &'a Expr, index: &'a Expr, scope: &mut Scope<'a>) -> Result<Term> {
        let place = self.expect(index, INT, scope)?;
        if let ExprKind::List(items) = &value.kind
            && items.iter().all(|item| matches!(item.kind, ExprKind::Int(_)))
        {
            let items = items.iter().map(|item| self.expect(item, INT, scope));
            let items = items.collect::<Result<Vec<_>>>()?;
            return Ok(Term::new(INT, quote!(integer::entry(&[#(#items),*], #place))));
        }
        let term = self.check(value, scope)?;
        match (term.ty, &index.kind) {
            (Type::Pair(kind), ExprKind::Int(element @ 0..=1)) => {
                let (code, element) = (term.code, int(*element));
                Ok(Term::new(Type::One(kind), quote!(#code[#element])))
            }
            (Type::Pair(_), _) => Err(Diagnostic::error(index.span, "a pair has elements 0 and 1")),
            _ => {
                let code = term.convert(INT, value.span)?;
                Ok(Term::new(BOOL, quote!((#code >> (#place as u32 & 127) & 1 != 0))))
            }
        }
    }

    fn block(
        &mut self,
        statements: &'a [Statement],
        result: &'a Expr,
        scope: &mut Scope<'a>,
    ) -> Result<Term> {
        let mut inner = scope.clone();
        let mut lets = TokenStream::new();
        for Statement { names, value } in statements {
            let [name] = &names[..] else {
                let message = "a statement in a meaning must be `let name = value;`";
                return Err(Diagnostic::error(value.span, message));
            };
            let term = self.check(value, &mut inner)?;
            inner.across_lanes.retain(|operand| operand.0 != &*name.value);
            lets.extend(inner.bind(&name.value, term));
        }
        let Term { ty, code } = self.check(result, &mut inner)?;
        Ok(Term::new(ty, quote!(({ #lets #code }))))
    }
}

fn float_constant(value: f64) -> Term {
    let bits = int(value.to_bits());
    Term::new(CONSTANT, quote!(f64::from_bits(#bits)))
}
