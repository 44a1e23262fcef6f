//! The functions of the language.

use super::scope::Env;
use super::{Eval, Evaluator, Failed};
use crate::syntax::ast::{Argument, Term, TermKind};
use crate::value::Data;
use crate::{Bit, Diagnostic, Span, Type, count, limits};

/// Each function with the number of its arguments.
const FUNCTIONS: [(&str, usize); 9] = [
    ("len", 1),
    ("defined", 1),
    ("is_a", 2),
    ("min", 2),
    ("max", 2),
    ("lower", 1),
    ("upper", 1),
    ("replace", 3),
    ("const", 1),
];

pub fn is_function(name: &str) -> bool {
    FUNCTIONS.iter().any(|function| function.0 == name)
}

impl<'a> Evaluator<'a> {
    pub(super) fn call(
        &mut self,
        callee: &'a Term,
        args: &'a [Argument],
        span: Span,
        env: &Env,
        hint: &Type,
    ) -> Eval<Data> {
        let TermKind::Name(name) = &callee.kind else {
            return Err(self.only_quoted(span, "this call"));
        };
        let Some(&(name, arity)) = FUNCTIONS.iter().find(|function| function.0 == &**name) else {
            let error = Diagnostic::error(callee.span, format!("there is no function `{name}`"));
            let error = error.note("other calls may stand only in an `expr`");
            return Err(self.report(error.suggest(name, FUNCTIONS.map(|function| function.0))));
        };
        if args.len() != arity || args.iter().any(|arg| arg.name.is_some()) {
            return Err(self.error(
                span,
                format!("`{name}` takes {}, without names", count(arity, "argument")),
            ));
        }
        let arg = |index: usize| &args[index].value;
        match name {
            "len" => self.length(arg(0), env),
            "defined" => Ok(Data::Bool(match self.loosely(arg(0), env, &Type::Any)?.value {
                Data::Unset => false,
                Data::Bits(_) if self.sketch.is_some() => return Err(Failed),
                Data::Bits(bits) => {
                    bits.as_slice().iter().all(|bit| matches!(bit, Bit::Zero | Bit::One))
                }
                _ => true,
            })),
            "is_a" => {
                let Some(&(Type::Class(class), _)) =
                    arg(1).as_name().and_then(|name| self.declared.types.get(name))
                else {
                    return Err(self.error(arg(1).span, "expected the name of a class"));
                };
                let stored = self.loosely(arg(0), env, &Type::Any)?;
                match stored.value {
                    Data::Record(id) => Ok(Data::Bool(self.is_a(id, class))),
                    _ => Err(self.mismatch(&stored, arg(0).span, "a record")),
                }
            }
            "min" | "max" => {
                let (a, b) = (self.integer(arg(0), env), self.integer(arg(1), env));
                Ok(Data::Int(if name == "min" { a?.min(b?) } else { a?.max(b?) }))
            }
            "lower" | "upper" => {
                let text = self.text(arg(0), env)?;
                self.make_string(
                    if name == "lower" { text.to_lowercase() } else { text.to_uppercase() },
                    span,
                )
            }
            "replace" => {
                let (text, from, to) =
                    (self.text(arg(0), env)?, self.text(arg(1), env)?, self.text(arg(2), env)?);
                self.spend(text.len(), span)?;
                if text.matches(&*from).count() * to.len() > limits::VALUE_SIZE {
                    return Err(self.too_large(span));
                }
                self.make_string(text.replace(&*from, &to), span)
            }
            _ => Ok(self.loosely(arg(0), env, hint)?.value),
        }
    }

    fn length(&mut self, term: &'a Term, env: &Env) -> Eval<Data> {
        let stored = self.loosely(term, env, &Type::Any)?;
        Ok(Data::Int(match &stored.value {
            Data::List(items) => items.len(),
            Data::String(text) => text.len(),
            Data::Bits(bits) => bits.as_slice().len(),
            _ => return Err(self.mismatch(&stored, term.span, "a list, a `string` or bits")),
        } as i128))
    }
}
