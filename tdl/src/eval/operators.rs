//! The prefix and infix operators. Arithmetic is checked: overflow is an error.

use super::scope::Env;
use super::types::as_int;
use super::{Eval, Evaluator, Failed};
use crate::syntax::ast::{Term, TermKind};
use crate::value::{Data, Stored};
use crate::{BinaryOp, Bit, Bits, Span, Type, UnaryOp, limits};

impl<'a> Evaluator<'a> {
    pub(super) fn unary(
        &mut self,
        op: UnaryOp,
        operand: &'a Term,
        span: Span,
        env: &Env,
    ) -> Eval<Data> {
        if op == UnaryOp::Neg {
            let negated = self.integer(operand, env)?.checked_neg();
            return negated.map(Data::Int).ok_or_else(|| self.overflow(span));
        }
        let stored = self.loosely(operand, env, &Type::Any)?;
        match &stored.value {
            Data::Bool(value) => Ok(Data::Bool(!value)),
            Data::Int(value) => Ok(Data::Int(!value)),
            Data::Bits(bits)
                if bits.as_slice().iter().all(|bit| matches!(bit, Bit::Zero | Bit::One)) =>
            {
                self.spend(bits.as_slice().len(), span)?;
                let flipped = bits
                    .as_slice()
                    .iter()
                    .map(|bit| if *bit == Bit::One { Bit::Zero } else { Bit::One });
                Ok(Data::Bits(Bits(flipped.collect())))
            }
            Data::Bits(_) if self.sketch.is_some() => Err(Failed),
            _ => Err(self.mismatch(&stored, operand.span, "a `bool` or an `int`")),
        }
    }

    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        left: &'a Term,
        right: &'a Term,
        span: Span,
        env: &Env,
        hint: &Type,
    ) -> Eval<Data> {
        match op {
            BinaryOp::And | BinaryOp::Or => match self.boolean(left, env) {
                Ok(decided) if decided == (op == BinaryOp::Or) => Ok(Data::Bool(decided)),
                Ok(_) => self.boolean(right, env).map(Data::Bool),
                Err(Failed) if self.sketch.is_some() => self.boolean(right, env).and(Err(Failed)),
                Err(Failed) => Err(Failed),
            },
            BinaryOp::Eq | BinaryOp::Ne => {
                let (a, b) = self.operands(left, right, env)?;
                Ok(Data::Bool(self.equal(&a, &b, right.span)? == (op == BinaryOp::Eq)))
            }
            BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge => {
                let order = match self.operands(left, right, env)? {
                    (
                        Stored { value: Data::Enum(a, i), .. },
                        Stored { value: Data::Enum(b, j), .. },
                    ) if a == b => i.cmp(&j),
                    (a, b) => self.number(a, left.span)?.cmp(&self.number(b, right.span)?),
                };
                Ok(Data::Bool(match op {
                    BinaryOp::Lt => order.is_lt(),
                    BinaryOp::Le => order.is_le(),
                    BinaryOp::Gt => order.is_gt(),
                    _ => order.is_ge(),
                }))
            }
            BinaryOp::In => self.contains(left, right, env).map(Data::Bool),
            BinaryOp::Append => self.append(left, right, span, env, hint),
            _ => {
                let (a, b) = (self.integer(left, env), self.integer(right, env));
                self.arithmetic(op, a?, b?, span)
            }
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, a: i128, b: i128, span: Span) -> Eval<Data> {
        let shift = u32::try_from(b).ok();
        let result = match op {
            BinaryOp::Div | BinaryOp::Rem if b == 0 => {
                return Err(self.error(span, "this divides by zero"));
            }
            BinaryOp::Shl | BinaryOp::Shr if b < 0 => {
                return Err(self.error(span, format!("this shifts by {b}")));
            }
            BinaryOp::Range | BinaryOp::RangeInclusive => {
                let Some(end) = b.checked_add((op == BinaryOp::RangeInclusive).into()) else {
                    return Err(self.overflow(span));
                };
                if end.saturating_sub(a) > limits::VALUE_SIZE as i128 {
                    return Err(self.too_large(span));
                }
                return self.make_list(
                    (a..end).map(|value| Stored { value: Data::Int(value), span }).collect(),
                    span,
                );
            }
            BinaryOp::Mul => a.checked_mul(b),
            BinaryOp::Div => a.checked_div(b),
            BinaryOp::Rem => a.checked_rem(b),
            BinaryOp::Add => a.checked_add(b),
            BinaryOp::Sub => a.checked_sub(b),
            BinaryOp::Shl => {
                shift.and_then(|shift| a.checked_shl(shift).filter(|shifted| shifted >> shift == a))
            }
            BinaryOp::Shr => Some(a >> b.min(127)),
            BinaryOp::BitAnd => Some(a & b),
            BinaryOp::BitXor => Some(a ^ b),
            _ => Some(a | b),
        };
        result.map(Data::Int).ok_or_else(|| self.overflow(span))
    }

    fn overflow(&mut self, span: Span) -> Failed {
        self.error(span, "this overflows a signed integer of 128 bits")
    }

    pub(super) fn number(&mut self, stored: Stored, at: Span) -> Eval<i128> {
        let stored = self.coerce(stored, at, &Type::Int)?;
        as_int(&stored.value).ok_or_else(|| self.mismatch(&stored, at, "an `int`"))
    }

    /// Whether `term` is a bare word that only the other operand can explain, as an enum member.
    fn needs_hint(&self, term: &Term, env: &Env) -> bool {
        term.as_name().is_some_and(|name| self.meaning(name, env, &Type::Any).is_none())
    }

    /// The enum of a declared field, if `term` names one. It holds even when the field is unset or unknown.
    fn declared_hint(&self, term: &Term, env: &Env) -> Option<Type> {
        Some(self.static_type(term, env)).filter(|ty| matches!(ty, Type::Enum(_)))
    }

    fn reads_a_field(&self, term: &Term, env: &Env) -> bool {
        match &term.kind {
            TermKind::Field(operand, _) => !self.needs_hint(operand, env),
            _ => self.static_type(term, env) == Type::Expr,
        }
    }

    fn operands(&mut self, left: &'a Term, right: &'a Term, env: &Env) -> Eval<(Stored, Stored)> {
        let swap = self.needs_hint(left, env) && !self.needs_hint(right, env);
        let (first, second) = if swap { (right, left) } else { (left, right) };
        let a = self.loosely(first, env, &Type::Any);
        let b = match (self.declared_hint(first, env), &a) {
            (Some(hint), _) => self.loosely(second, env, &hint),
            // Beside an `expr`, a field is read and anything else is quoted.
            (None, Ok(_)) if self.reads_a_field(second, env) => {
                self.loosely(second, env, &Type::Any)
            }
            (None, Ok(a)) => self.loosely(second, env, &self.hint_from(&a.value)),
            (None, Err(Failed)) => Err(Failed),
        };
        Ok(if swap { (b?, a?) } else { (a?, b?) })
    }

    fn equal(&mut self, a: &Stored, b: &Stored, at: Span) -> Eval<bool> {
        self.spend(1, at)?;
        Ok(match (&a.value, &b.value) {
            (Data::Bits(_), _) | (_, Data::Bits(_)) if self.sketch.is_some() => return Err(Failed),
            (Data::Unset, Data::Unset) => true,
            (Data::Unset, _) | (_, Data::Unset) => false,
            (Data::Bool(a), Data::Bool(b)) => a == b,
            (Data::String(a), Data::String(b)) => self.spend(a.len() / 64, at).map(|()| a == b)?,
            (Data::Bits(a), Data::Bits(b)) if a.width() == b.width() => {
                self.spend(a.as_slice().len(), at).map(|()| a == b)?
            }
            (Data::Int(_) | Data::Bits(_), Data::Int(_) | Data::Bits(_)) => {
                self.number(a.clone(), at)? == self.number(b.clone(), at)?
            }
            (Data::Enum(a, i), Data::Enum(b, j)) if a == b => i == j,
            (Data::Record(a), Data::Record(b)) => a == b,
            (Data::Expr(a), Data::Expr(b)) => {
                let (a, b) = (a.to_string(), b.to_string());
                self.spend(a.len() + b.len(), at)?;
                a == b
            }
            (Data::List(a), Data::List(b)) => {
                let mut same = a.len() == b.len();
                let mut pairs = a.iter().zip(b.iter());
                while let Some((a, b)) = pairs.next().filter(|_| same) {
                    same = self.equal(a, b, at)?;
                }
                same
            }
            (value, _) => return Err(self.mismatch(b, at, &self.type_name(&self.type_of(value)))),
        })
    }

    fn contains(&mut self, item: &'a Term, list: &'a Term, env: &Env) -> Eval<bool> {
        // `red in colors` looks `red` up in the enum of `colors`; `color in [red, blue]` goes the other way.
        let declared = match self.static_type(list, env) {
            Type::List(element) if matches!(*element, Type::Enum(_)) => Some((*element).clone()),
            _ => self.declared_hint(item, env),
        };
        let (wanted, items) = if let Some(hint) = declared {
            let (wanted, items) = (self.loosely(item, env, &hint), self.list(list, env, &hint));
            (wanted?, items?)
        } else if self.needs_hint(item, env) {
            let items = self.list(list, env, &Type::Any)?;
            let Some(first) = items.first() else { return Ok(false) };
            (self.loosely(item, env, &self.hint_from(&first.value))?, items)
        } else {
            let wanted = self.loosely(item, env, &Type::Any)?;
            let items = self.list(list, env, &self.hint_from(&wanted.value))?;
            (wanted, items)
        };
        for candidate in items.iter() {
            if self.equal(candidate, &wanted, item.span)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn append(
        &mut self,
        left: &'a Term,
        right: &'a Term,
        span: Span,
        env: &Env,
        hint: &Type,
    ) -> Eval<Data> {
        let is_vague = matches!(hint, Type::Any)
            || matches!(hint, Type::List(element) if **element == Type::Any);
        let a = self.loosely(left, env, hint);
        let b = match &a {
            Ok(a) if is_vague => self.loosely(right, env, &self.hint_from(&a.value)),
            Err(Failed) if is_vague => Err(Failed),
            _ => self.loosely(right, env, hint),
        };
        let (a, b) = (a?, b?);
        match (&a.value, &b.value) {
            (Data::List(a), Data::List(b)) => self.make_list([&a[..], &b[..]].concat(), span),
            (Data::String(a), Data::String(b)) => self.make_string(format!("{a}{b}"), span),
            (Data::List(_), _) => Err(self.mismatch(&b, right.span, "a list")),
            (Data::String(_), _) => Err(self.mismatch(&b, right.span, "a `string`")),
            _ => Err(self.mismatch(&a, left.span, "a list or a `string`")),
        }
    }

    pub(super) fn make_string(&mut self, text: String, span: Span) -> Eval<Data> {
        self.spend(text.len() / 8, span)?;
        if text.len() > limits::VALUE_SIZE {
            Err(self.too_large(span))
        } else {
            Ok(Data::String(text.into()))
        }
    }
}
