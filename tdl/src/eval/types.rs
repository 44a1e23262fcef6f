//! Type checks and the few conversions: integers to bits and back, and anything to a quoted expression.

use std::sync::Arc;

use super::scope::Env;
use super::{Eval, Evaluator, Failed};
use crate::syntax::ast::Declaration;
use crate::value::{Data, Stored};
use crate::{Bit, Bits, Diagnostic, Span, Type, count, limits};

pub fn checked_width(width: i128, span: Span) -> Result<u32, Diagnostic> {
    if (1..=limits::BITS as i128).contains(&width) {
        return Ok(width as u32);
    }
    Err(Diagnostic::error(
        span,
        format!("a width must be from 1 to {}, but this is {width}", limits::BITS),
    ))
}

/// The value `?` of a type.
pub fn unset(ty: &Type) -> Data {
    match ty {
        Type::Bits(Some(width)) => Data::Bits(Bits(vec![Bit::Unset; *width as usize].into())),
        _ => Data::Unset,
    }
}

/// An integer, or bits that spell one.
pub fn as_int(value: &Data) -> Option<i128> {
    match value {
        Data::Int(value) => Some(*value),
        Data::Bits(bits) => bits.to_int()?.try_into().ok(),
        _ => None,
    }
}

impl<'a> Evaluator<'a> {
    /// The type of a declaration, with the width of `bits<n>` computed.
    pub(super) fn declared_type(&mut self, declaration: &'a Declaration, env: &Env) -> Eval<Type> {
        match (&self.declared.fields[&declaration.name.span].ty, declaration.width()) {
            (Type::Bits(None), Some(term)) => {
                let width = checked_width(self.integer(term, env)?, term.span);
                width.map(|width| Type::Bits(Some(width))).map_err(|error| self.report(error))
            }
            (Type::Any, _) => Err(Failed),
            (ty, _) => Ok(ty.clone()),
        }
    }

    pub(super) fn type_of(&self, value: &Data) -> Type {
        match value {
            Data::Unset => Type::Any,
            Data::Bool(_) => Type::Bool,
            Data::Int(_) => Type::Int,
            Data::String(_) => Type::String,
            Data::Bits(bits) => Type::Bits(Some(bits.width())),
            Data::List(items) => Type::List(Arc::new(
                items.first().map_or(Type::Any, |item| self.hint_from(&item.value)),
            )),
            Data::Enum(id, _) => Type::Enum(*id),
            Data::Record(id) => {
                self.node(*id).classes.first().map_or(Type::Any, |&class| Type::Class(class))
            }
            Data::Expr(_) => Type::Expr,
        }
    }

    /// What to expect of something that stands beside `value`, in a list or a comparison.
    pub(super) fn hint_from(&self, value: &Data) -> Type {
        match value {
            Data::Enum(..) | Data::List(_) | Data::Expr(_) => self.type_of(value),
            _ => Type::Any,
        }
    }

    /// Whether some value of type `from` is acceptable as `to`.
    pub(super) fn may_convert(&self, from: &Type, to: &Type) -> bool {
        match (from, to) {
            (Type::Any, _) | (_, Type::Any | Type::Expr) => true,
            (Type::Int | Type::Bool, Type::Bits(_))
            | (Type::Bits(_), Type::Int | Type::Bits(_)) => true,
            (Type::List(from), Type::List(to)) => self.may_convert(from, to),
            (Type::Class(from), Type::Class(to)) => {
                self.declared.is_a(*from, *to) || self.declared.is_a(*to, *from)
            }
            _ => from == to,
        }
    }

    /// Checks a value against a type. `at` is the expression that yielded it.
    pub(super) fn coerce(&mut self, stored: Stored, at: Span, ty: &Type) -> Eval<Stored> {
        let value = match (&stored.value, ty) {
            (_, Type::Any)
            | (Data::Bool(_), Type::Bool)
            | (Data::Int(_), Type::Int)
            | (Data::String(_), Type::String)
            | (Data::Bits(_), Type::Bits(None))
            | (Data::Expr(_), Type::Expr) => return Ok(stored),
            (Data::Enum(id, _), Type::Enum(wanted)) if id == wanted => return Ok(stored),
            (Data::Record(id), Type::Class(class)) if self.is_a(*id, *class) => return Ok(stored),
            (Data::Bits(bits), Type::Bits(Some(width))) if bits.width() == *width => {
                return Ok(stored);
            }
            (Data::Bits(bits), Type::Bits(Some(width))) => {
                let message =
                    format!("expected {}, found {}", count(*width as usize, "bit"), bits.width());
                return Err(self.report(written_at(Diagnostic::error(at, message), &stored)));
            }
            (Data::Unset, _) => unset(ty),
            (Data::Bool(value), Type::Bits(Some(1))) => {
                Data::Bits(Bits::from_int((*value).into(), 1))
            }
            (Data::Int(value), Type::Bits(Some(width))) => {
                let fits = *width > 127 || value >> width == 0 || value >> (width - 1) == -1;
                if !fits {
                    let error = Diagnostic::error(
                        at,
                        format!("{value} does not fit in {}", count(*width as usize, "bit")),
                    );
                    return Err(self.report(written_at(error, &stored)));
                }
                Data::Bits(Bits::from_int(*value, *width as usize))
            }
            (Data::Bits(_), Type::Int) => match as_int(&stored.value) {
                Some(value) => Data::Int(value),
                // A subclass may set the bits.
                None if self.sketch.is_some() => return Err(Failed),
                None => return Err(self.mismatch(&stored, at, "an `int`")),
            },
            (Data::List(items), Type::List(element)) => {
                self.spend(2 * items.len(), at)?;
                let place = |item: &Stored| if at.contains(item.span) { item.span } else { at };
                let items =
                    items.iter().map(|item| self.coerce(item.clone(), place(item), element));
                Data::List(items.collect::<Eval<_>>()?)
            }
            (_, Type::Expr) => Data::Expr(self.splice(&stored, at)?.into()),
            _ => return Err(self.mismatch(&stored, at, &self.type_name(ty))),
        };
        if let Data::Bits(bits) = &value {
            self.spend(bits.as_slice().len(), at)?;
        }
        Ok(Stored { value, span: stored.span })
    }

    /// Makes a list, unless it is too large or too deep.
    pub(super) fn make_list(&mut self, items: Vec<Stored>, span: Span) -> Eval<Data> {
        fn measure(items: &[Stored], depth: usize, size: &mut usize) -> bool {
            *size += items.len();
            let nested_fits = |item: &Stored, size: &mut usize| match &item.value {
                Data::List(items) => measure(items, depth + 1, size),
                _ => true,
            };
            *size <= limits::VALUE_SIZE
                && depth < limits::NESTING
                && items.iter().all(|item| nested_fits(item, size))
        }
        let mut size = 0;
        let fits = measure(&items, 0, &mut size);
        self.spend(4 * size, span)?;
        if fits { Ok(Data::List(items.into())) } else { Err(self.too_large(span)) }
    }
}

/// Shows where a value came from, if that is not where the error is.
pub fn written_at(error: Diagnostic, stored: &Stored) -> Diagnostic {
    if error.span().is_some_and(|span| span.contains(stored.span)) {
        error
    } else {
        error.label(stored.span, "it comes from here")
    }
}
