//! Evaluates expressions. The expected type flows inwards, to find enum members and to quote.

use std::ops::Range;
use std::sync::Arc;

use super::scope::Env;
use super::{Eval, Evaluator, Failed};
use crate::syntax::ast::{BitRange, Ident, Term, TermKind};
use crate::value::{Data, Stored};
use crate::{Bit, Bits, Diagnostic, EnumId, Name, Span, Type, count, limits};

/// Evaluates every item before failing, so that each error is reported.
pub fn all<T>(results: impl Iterator<Item = Eval<T>>) -> Eval<Vec<T>> {
    let mut failed = false;
    let values = results.filter_map(|result| result.inspect_err(|_| failed = true).ok()).collect();
    if failed { Err(Failed) } else { Ok(values) }
}

impl<'a> Evaluator<'a> {
    /// The value of an expression, which must have type `ty`.
    pub(super) fn value(&mut self, term: &'a Term, env: &Env, ty: &Type) -> Eval<Stored> {
        let mut stored =
            self.loosely(term, env, ty).inspect_err(|_| self.sketch_type(term, env, ty))?;
        if let (Data::String(name), Type::Class(_) | Type::Enum(_)) = (&stored.value, ty)
            && !matches!(term.kind, TermKind::String(_))
        {
            stored = self.named_by(name, term.span, env, ty)?;
        }
        self.coerce(stored, term.span, ty)
    }

    /// The value of an expression, with `hint` only guiding the meaning of names.
    pub(super) fn loosely(&mut self, term: &'a Term, env: &Env, hint: &Type) -> Eval<Stored> {
        self.deeper(term.span, |this| {
            if matches!(hint, Type::Expr) {
                this.quote(term, env)
            } else {
                this.term(term, env, hint)
            }
        })
    }

    fn term(&mut self, term: &'a Term, env: &Env, hint: &Type) -> Eval<Stored> {
        let span = term.span;
        let value = match &term.kind {
            TermKind::Unset => Data::Unset,
            TermKind::Bool(value) => Data::Bool(*value),
            TermKind::Int { value, width: None } => Data::Int(*value),
            TermKind::Int { value, width: Some(width) } => {
                self.spend(*width as usize, span)?;
                Data::Bits(Bits::from_int(*value, *width as usize))
            }
            TermKind::String(text) => Data::String(text.clone()),
            TermKind::Name(name) => return self.look_up(name, span, env, hint),
            TermKind::List(items) => self.list_literal(items, span, env, hint)?,
            TermKind::Concat(parts) => self.concatenation(parts, span, env)?,
            TermKind::Paste(parts) => Data::String(self.paste(parts, span, env, false)?),
            TermKind::Unary(op, operand) => self.unary(*op, operand, span, env)?,
            TermKind::Binary(op, left, right) => self.binary(*op, left, right, span, env, hint)?,
            TermKind::Slice(operand, range) => self.slice(operand, range, env)?,
            TermKind::Index(list, index) => return self.index(list, index, env, hint),
            TermKind::Field(operand, name) => return self.select(operand, name, span, env),
            TermKind::Call(callee, args) => self.call(callee, args, span, env, hint)?,
            TermKind::Instance(application) => {
                Data::Record(self.instance(application, span, env)?)
            }
            TermKind::If(condition, then, Some(otherwise)) => {
                let chosen =
                    self.boolean(condition, env).map(|holds| if holds { then } else { otherwise });
                if chosen.is_err() && self.sketch.is_some() {
                    let _ = (self.loosely(then, env, hint), self.loosely(otherwise, env, hint));
                }
                return self.loosely(chosen?, env, hint);
            }
            TermKind::If(_, _, None) => return Err(self.error(span, "this `if` needs an `else`")),
            TermKind::Float(_) => return Err(self.only_quoted(span, "a float")),
            TermKind::Tuple(_) => return Err(self.only_quoted(span, "a tuple")),
            TermKind::Block(..) => return Err(self.only_quoted(span, "a block")),
            TermKind::Binder(..) => {
                let error = Diagnostic::error(span, "a typed name may stand only in an `expr`");
                return Err(self.report(error.help("is a comma missing?")));
            }
        };
        Ok(Stored { value, span })
    }

    pub(super) fn only_quoted(&mut self, span: Span, what: &str) -> Failed {
        self.error(span, format!("{what} may stand only in an `expr`"))
    }

    pub(super) fn boolean(&mut self, term: &'a Term, env: &Env) -> Eval<bool> {
        match self.value(term, env, &Type::Bool)? {
            Stored { value: Data::Bool(value), .. } => Ok(value),
            other => Err(self.mismatch(&other, term.span, "a `bool`")),
        }
    }

    pub(super) fn integer(&mut self, term: &'a Term, env: &Env) -> Eval<i128> {
        match self.value(term, env, &Type::Int)? {
            Stored { value: Data::Int(value), .. } => Ok(value),
            other => Err(self.mismatch(&other, term.span, "an `int`")),
        }
    }

    /// The elements of a list. `element` is only a hint.
    pub(super) fn list(
        &mut self,
        term: &'a Term,
        env: &Env,
        element: &Type,
    ) -> Eval<Arc<[Stored]>> {
        match self.loosely(term, env, &Type::List(element.clone().into()))? {
            Stored { value: Data::List(items), .. } => Ok(items),
            other => Err(self.mismatch(&other, term.span, "a list")),
        }
    }

    /// A value as a paste spells it.
    pub(super) fn text(&mut self, term: &'a Term, env: &Env) -> Eval<Name> {
        let stored = self.loosely(term, env, &Type::Any)?;
        self.spelling(&stored, term.span)
    }

    pub(super) fn spelling(&mut self, stored: &Stored, at: Span) -> Eval<Name> {
        let text = match &stored.value {
            Data::String(text) => Some(text.clone()),
            Data::Bool(value) => Some(value.to_string().into()),
            Data::Int(_) | Data::Bits(_) => {
                Some(self.number(stored.clone(), at)?.to_string().into())
            }
            Data::Enum(id, index) => Some(self.declared.enums[id.0].variants[*index].name.clone()),
            Data::Record(id) => self.node(*id).name.clone(),
            Data::Expr(expr) => expr.as_name().map(Name::from),
            Data::Unset | Data::List(_) => None,
        };
        text.ok_or_else(|| self.mismatch(stored, at, "a string, a number or something with a name"))
    }

    fn list_literal(
        &mut self,
        items: &'a [Term],
        span: Span,
        env: &Env,
        hint: &Type,
    ) -> Eval<Data> {
        let mut element =
            if let Type::List(element) = hint { (**element).clone() } else { Type::Any };
        // `[Scope.agent, system]`: where nothing else says, the first element tells the enum of the rest.
        let inferred = element == Type::Any;
        let values = items.iter().map(|item| {
            let stored = if inferred {
                self.loosely(item, env, &element)?
            } else {
                self.value(item, env, &element)?
            };
            if element == Type::Any && matches!(stored.value, Data::Enum(..)) {
                element = self.type_of(&stored.value);
            }
            Ok(stored)
        });
        let values = all(values)?;
        self.make_list(values, span)
    }

    fn concatenation(&mut self, parts: &'a [Term], span: Span, env: &Env) -> Eval<Data> {
        let mut bits = Vec::new();
        let values = all(parts.iter().map(|part| self.loosely(part, env, &Type::Bits(None))))?;
        for (part, stored) in parts.iter().zip(values).rev() {
            let is_literal = matches!(part.kind, TermKind::Int { .. } | TermKind::Unset);
            match stored.value {
                Data::Bits(own) => bits.extend_from_slice(own.as_slice()),
                Data::Bool(set) => bits.push(if set { Bit::One } else { Bit::Zero }),
                Data::Int(value @ 0..=1) if is_literal => {
                    bits.push(if value == 1 { Bit::One } else { Bit::Zero })
                }
                Data::Unset if is_literal => bits.push(Bit::Unset),
                Data::Int(_) => {
                    let error = Diagnostic::error(part.span, "an `int` has no width");
                    return Err(self.report(
                        error.help("write it in binary, or take a slice such as `x{3:0}`"),
                    ));
                }
                _ => return Err(self.mismatch(&stored, part.span, "bits")),
            }
            if bits.len() > limits::BITS {
                return Err(self.error(span, format!("this has more than {} bits", limits::BITS)));
            }
        }
        self.spend(bits.len(), span)?;
        Ok(Data::Bits(Bits(bits.into())))
    }

    /// The bits that `{high:low}` selects from a value of `width` bits.
    pub(super) fn bit_range(
        &mut self,
        range: &'a BitRange,
        env: &Env,
        width: Option<u32>,
    ) -> Eval<Range<u32>> {
        let high = self.integer(&range.high, env)?;
        let low = range.low.as_ref().map_or(Ok(high), |low| self.integer(low, env))?;
        let width = width.unwrap_or(limits::BITS as u32);
        if high < low {
            let error = Diagnostic::error(range.span, "the high bit comes first");
            return Err(self.report(error.help(format!("write `{{{low}:{high}}}`"))));
        } else if low < 0 || high >= width.into() {
            let (bit, width) = (if low < 0 { low } else { high }, count(width as usize, "bit"));
            return Err(self.error(range.span, format!("there is no bit {bit} in {width}")));
        }
        Ok(low as u32..high as u32 + 1)
    }

    fn slice(&mut self, operand: &'a Term, range: &'a BitRange, env: &Env) -> Eval<Data> {
        let stored = self.loosely(operand, env, &Type::Bits(None))?;
        let width = if let Data::Bits(bits) = &stored.value { Some(bits.width()) } else { None };
        let Range { start, end } = self.bit_range(range, env, width)?;
        self.spend((end - start) as usize, range.span)?;
        Ok(Data::Bits(match &stored.value {
            Data::Bits(bits) => Bits(bits.as_slice()[start as usize..end as usize].into()),
            Data::Int(value) => Bits::from_int(value >> start.min(127), (end - start) as usize),
            _ => return Err(self.mismatch(&stored, operand.span, "bits or an `int`")),
        }))
    }

    fn index(&mut self, list: &'a Term, index: &'a Term, env: &Env, hint: &Type) -> Eval<Stored> {
        let element = if matches!(hint, Type::Enum(_)) { hint } else { &Type::Any };
        let (items, position) = (self.list(list, env, element), self.integer(index, env));
        let (items, position) = (items?, position?);
        let item = usize::try_from(position).ok().and_then(|position| items.get(position)).cloned();
        item.ok_or_else(|| {
            self.error(
                index.span,
                format!("there is no element {position} in a list of {}", items.len()),
            )
        })
    }

    /// The enum that `term` names, in `Enum.member`.
    pub(super) fn enum_named(&self, term: &Term) -> Option<EnumId> {
        match self.declared.types.get(term.as_name()?)? {
            (Type::Enum(id), _) => Some(*id),
            _ => None,
        }
    }

    /// `operand.name`: a member of an enum, or a field or member of a record.
    fn select(&mut self, operand: &'a Term, name: &Ident, span: Span, env: &Env) -> Eval<Stored> {
        if let Some(id) = self.enum_named(operand) {
            return Ok(Stored {
                span,
                ..self.named_by(&name.value, name.span, env, &Type::Enum(id))?
            });
        }
        let stored = self.loosely(operand, env, &Type::Any)?;
        let Data::Record(id) = stored.value else {
            return Err(self.mismatch(&stored, operand.span, "a record"));
        };
        self.build(id)?;
        if let Some(&slot) = self.node(id).layout.by_name.get(&name.value) {
            // `old.size` and `old.part.size` mean that very record; a bare member's name follows replacement.
            if self.node(id).owner.is_some() && !matches!(operand.kind, TermKind::Field(..)) {
                self.note_reading(id, slot, span);
            }
            return self.read_field(id, slot, span);
        } else if let Some(member) = self.member_named(id, &name.value) {
            return Ok(Stored { value: Data::Record(member), span });
        } else if self.members_are_incomplete(id) || self.reported.contains(&name.span) {
            return Err(Failed);
        }
        let members = self.lineage(id).flat_map(|id| self.node(id).nest.by_name.keys());
        let error = Diagnostic::error(
            name.span,
            format!("`{}` has no field or member `{}`", self.title(id), name.value),
        );
        Err(self
            .report(error.suggest(&name.value, self.node(id).layout.by_name.keys().chain(members))))
    }
}
