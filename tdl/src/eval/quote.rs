//! Quotes an expression: keeps its tree, with parameters, loop variables and constants substituted.

use super::scope::Env;
use super::terms::all;
use super::types::as_int;
use super::{Eval, Evaluator, Failed};
use crate::syntax::ast::{self, Ident, Term, TermKind};
use crate::value::{Data, Stored};
use crate::{Argument, Expr, ExprKind, Name, Span, Spanned, Statement, Type, limits};

struct Quoter<'q, 'a> {
    evaluator: &'q mut Evaluator<'a>,
    env: &'q Env,
    /// Names that a block has bound, which hide substitutions.
    bound: Vec<&'a str>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn quote(&mut self, term: &'a Term, env: &Env) -> Eval<Stored> {
        // The walk recurses without passing through `deeper`.
        self.depth += term.height;
        let expr = Quoter { evaluator: self, env, bound: Vec::new() }.quote(term);
        self.depth -= term.height;
        let expr = expr?;
        self.measure(&expr, term.span)?;
        let span = expr.span;
        Ok(Stored {
            value: if matches!(expr.kind, ExprKind::Unset) {
                Data::Unset
            } else {
                Data::Expr(expr.into())
            },
            span,
        })
    }

    fn measure(&mut self, expr: &Expr, span: Span) -> Eval<()> {
        fn fits(expr: &Expr, depth: usize, size: &mut usize) -> bool {
            *size += 1;
            *size <= limits::VALUE_SIZE
                && depth < limits::NESTING
                && expr.children().iter().all(|child| fits(child, depth + 1, size))
        }
        let mut size = 0;
        let fits = fits(expr, 0, &mut size);
        self.spend(4 * size, span)?;
        if fits { Ok(()) } else { Err(self.too_large(span)) }
    }

    /// A value as if it had been written at `span`.
    pub(super) fn splice(&mut self, stored: &Stored, span: Span) -> Eval<Expr> {
        self.spend(4, span)?;
        let kind = match &stored.value {
            Data::Unset => ExprKind::Unset,
            Data::Bool(value) => ExprKind::Bool(*value),
            Data::Int(_) | Data::Bits(_) => ExprKind::Int(self.number(stored.clone(), span)?),
            Data::String(text) => ExprKind::String(text.clone()),
            Data::Enum(..) => ExprKind::Name(self.spelling(stored, span)?),
            Data::Record(id) => {
                self.node(*id).name.clone().map_or(ExprKind::Record(*id), ExprKind::Name)
            }
            Data::List(items) => ExprKind::List(
                items.iter().map(|item| self.splice(item, span)).collect::<Eval<_>>()?,
            ),
            Data::Expr(expr) => {
                self.measure(expr, span)?;
                return Ok((**expr).clone());
            }
        };
        Ok(Expr { kind, span })
    }
}

impl<'a> Quoter<'_, 'a> {
    fn quote(&mut self, term: &'a Term) -> Eval<Expr> {
        let (span, env) = (term.span, self.env);
        if let Some(stored) = self.known(term)? {
            return self.evaluator.splice(&stored, span);
        }
        let kind = match &term.kind {
            TermKind::Unset => ExprKind::Unset,
            TermKind::Bool(value) => ExprKind::Bool(*value),
            TermKind::Int { value, .. } => ExprKind::Int(*value),
            TermKind::Float(value) => ExprKind::Float(*value),
            TermKind::String(text) => ExprKind::String(text.clone()),
            TermKind::Name(name) => ExprKind::Name(name.clone()),
            TermKind::Paste(parts) => ExprKind::Name(self.evaluator.paste(parts, span, env, true)?),
            TermKind::Instance(application) => {
                ExprKind::Record(self.evaluator.instance(application, span, env)?)
            }
            TermKind::List(items) => {
                ExprKind::List(all(items.iter().map(|item| self.quote(item)))?)
            }
            TermKind::Tuple(items) => {
                ExprKind::Tuple(all(items.iter().map(|item| self.quote(item)))?)
            }
            TermKind::Concat(parts) => {
                ExprKind::Concat(all(parts.iter().map(|part| self.sized(part)))?)
            }
            TermKind::Unary(op, operand) => ExprKind::Unary(*op, self.boxed(operand)?),
            TermKind::Binary(op, left, right) => {
                let (left, right) = (self.boxed(left), self.boxed(right));
                ExprKind::Binary(*op, left?, right?)
            }
            TermKind::Slice(value, range) => {
                let bits = self.evaluator.bit_range(range, env, None)?;
                ExprKind::Slice { value: self.boxed(value)?, high: bits.end - 1, low: bits.start }
            }
            TermKind::Index(value, index) => {
                ExprKind::Index { value: self.boxed(value)?, index: self.boxed(index)? }
            }
            TermKind::Field(value, name) => {
                ExprKind::Field { value: self.boxed(value)?, name: name.clone() }
            }
            TermKind::Call(callee, args) => self.call(callee, args)?,
            TermKind::Binder(ty, name) => {
                if self.is_substituted(&name.value) {
                    let message = format!(
                        "`{}` is a parameter, loop variable or constant, and cannot be bound",
                        name.value
                    );
                    return Err(self.evaluator.error(name.span, message));
                }
                ExprKind::Binder { ty: self.name(ty)?, name: name.clone() }
            }
            TermKind::If(condition, then, otherwise) => {
                let condition = self.boxed(condition)?;
                match (&condition.kind, otherwise) {
                    (ExprKind::Bool(true), _) => return self.quote(then),
                    (ExprKind::Bool(false), Some(otherwise)) => return self.quote(otherwise),
                    (ExprKind::Bool(false), None) => {
                        ExprKind::Block { statements: Vec::new(), result: None }
                    }
                    _ => ExprKind::If {
                        condition,
                        then: self.boxed(then)?,
                        otherwise: self.optional(otherwise)?,
                    },
                }
            }
            TermKind::Block(statements, result) => self.block(statements, result)?,
        };
        Ok(Expr { kind, span })
    }

    fn boxed(&mut self, term: &'a Term) -> Eval<Box<Expr>> {
        self.quote(term).map(Box::new)
    }

    fn optional(&mut self, term: &'a Option<Box<Term>>) -> Eval<Option<Box<Expr>>> {
        term.as_ref().map(|term| self.boxed(term)).transpose()
    }

    fn is_substituted(&self, name: &str) -> bool {
        self.evaluator.substituted(name, self.env).is_some() && !self.bound.contains(&name)
    }

    /// The value of a substituted name, of a field or element of one, of `Enum.member` or of `const(..)`.
    fn known(&mut self, term: &'a Term) -> Eval<Option<Stored>> {
        self.evaluator.spend(1, term.span)?;
        match &term.kind {
            TermKind::Name(name) if self.is_substituted(name) => {
                let meaning = self.evaluator.substituted(name, self.env).ok_or(Failed)?;
                self.evaluator.read(meaning, term.span).map(Some)
            }
            TermKind::Field(operand, _) if self.evaluator.enum_named(operand).is_some() => {
                self.evaluate(term)
            }
            TermKind::Call(callee, _)
                if callee.as_name().is_some_and(|name| &**name == "const") =>
            {
                self.evaluate(term)
            }
            TermKind::Field(operand, name) => {
                let Some(Stored { value: Data::Record(id), .. }) = self.known(operand)? else {
                    return Ok(None);
                };
                self.evaluator.build(id)?;
                let node = self.evaluator.node(id);
                let Some(&slot) = node.layout.by_name.get(&name.value) else { return Ok(None) };
                if node.owner.is_some() {
                    self.evaluator.note_reading(id, slot, term.span);
                }
                self.evaluator.read_field(id, slot, term.span).map(Some)
            }
            TermKind::Index(list, index) => {
                let Some(Stored { value: Data::List(_), .. }) = self.known(list)? else {
                    return Ok(None);
                };
                let is_known =
                    matches!(index.kind, TermKind::Int { .. }) || self.known(index)?.is_some();
                if is_known { self.evaluate(term) } else { Ok(None) }
            }
            _ => Ok(None),
        }
    }

    fn evaluate(&mut self, term: &'a Term) -> Eval<Option<Stored>> {
        self.evaluator.loosely(term, self.env, &Type::Any).map(Some)
    }

    /// A part of a concatenation: constant bits keep their width, as a slice.
    fn sized(&mut self, term: &'a Term) -> Eval<Expr> {
        let constant = match (&term.kind, self.known(term)?.map(|stored| stored.value)) {
            (TermKind::Int { value, width: Some(width) }, _) => Some((*value, *width)),
            (_, Some(ref value @ Data::Bits(ref bits))) => {
                as_int(value).map(|value| (value, bits.width()))
            }
            _ => None,
        };
        let Some((value, width)) = constant else { return self.quote(term) };
        let value = Box::new(Expr { kind: ExprKind::Int(value), span: term.span });
        Ok(Expr { kind: ExprKind::Slice { value, high: width - 1, low: 0 }, span: term.span })
    }

    /// What is called, or the type of a binder.
    fn name(&mut self, term: &'a Term) -> Eval<Spanned<Name>> {
        match self.quote(term)?.kind {
            ExprKind::Name(value) | ExprKind::String(value) => {
                Ok(Spanned { value, span: term.span })
            }
            _ => Err(self.evaluator.error(term.span, "expected a name")),
        }
    }

    fn call(&mut self, callee: &'a Term, args: &'a [ast::Argument]) -> Eval<ExprKind> {
        let args = all(args
            .iter()
            .map(|arg| Ok(Argument { name: arg.name.clone(), value: self.quote(&arg.value)? })));
        // `row.op(a)` calls what the field names, if it names something.
        let is_name = |stored: Stored| {
            matches!(
                stored.value,
                Data::Record(_) | Data::Enum(..) | Data::String(_) | Data::Expr(_)
            )
        };
        Ok(match &callee.kind {
            TermKind::Field(receiver, name) if !self.known(callee)?.is_some_and(is_name) => {
                ExprKind::Method {
                    receiver: self.boxed(receiver)?,
                    name: name.clone(),
                    args: args?,
                }
            }
            _ => ExprKind::Call { name: self.name(callee)?, args: args? },
        })
    }

    fn block(
        &mut self,
        statements: &'a [(Vec<Ident>, Term)],
        result: &'a Option<Box<Term>>,
    ) -> Eval<ExprKind> {
        let outer = self.bound.len();
        let statements = all(statements.iter().map(|(names, value)| {
            let value = self.quote(value);
            let hidden: Vec<&str> = names
                .iter()
                .map(|name| &*name.value)
                .filter(|name| self.is_substituted(name))
                .collect();
            self.bound.extend(hidden);
            Ok(Statement { names: names.clone(), value: value? })
        }));
        let result = self.optional(result);
        self.bound.truncate(outer);
        Ok(ExprKind::Block { statements: statements?, result: result? })
    }
}
