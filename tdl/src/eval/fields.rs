//! The value of a field. Each field has a chain of bindings: its default, the inherited value, then arguments
//! and `let`s in order. The last decides, and may build on the one before it.

use std::ops::Range;

use super::expand::Rank;
use super::scope::Env;
use super::{Context, Eval, Evaluator, Failed, Memo};
use crate::syntax::ast::{BitRange, Declaration, Let, Term};
use crate::value::{Data, Stored};
use crate::{Bit, Bits, Diagnostic, RecordId, Span, Type};

#[derive(Clone)]
pub enum Source<'a> {
    Default(&'a Declaration, Env),
    Argument(&'a Term, Env),
    Let {
        one: &'a Let,
        env: Env,
        conditional: bool,
    },
    /// Another field, of this record or its parent.
    Field(RecordId, usize),
    Given(Stored),
}

struct Binding<'a> {
    slot: usize,
    rank: Rank,
    span: Span,
    source: Source<'a>,
    previous: Option<usize>,
    /// The bits that a `let` with a range has set.
    range: Range<u32>,
    value: Memo<Stored>,
}

#[derive(Clone, Default)]
struct SlotState {
    last: Option<usize>,
    declaration: Option<usize>,
    was_read: bool,
}

#[derive(Default)]
pub struct Fields<'a> {
    bindings: Vec<Binding<'a>>,
    slots: Vec<SlotState>,
}

/// The binding before a `let`.
#[derive(Clone, Copy)]
pub struct Earlier {
    pub index: usize,
    pub is_unset: bool,
}

impl Rank {
    const DEFAULT: Self = Self { body: 0, statement: 0 };
    pub const INHERITED: Self = Self { body: 0, statement: 1 };
}

impl<'a> Fields<'a> {
    pub fn grow(&mut self, slots: usize) {
        self.slots.resize(slots, SlotState::default());
        self.bindings.reserve(slots + slots / 2);
    }

    pub fn declare(&mut self, slot: usize, declaration: &'a Declaration, env: &Env) {
        if self.slots[slot].declaration.is_none() || declaration.default.is_some() {
            let source = Source::Default(declaration, env.clone());
            self.slots[slot].declaration =
                Some(self.insert(slot, Rank::DEFAULT, declaration.name.span, source));
        }
    }

    fn insert(&mut self, slot: usize, rank: Rank, span: Span, source: Source<'a>) -> usize {
        let index = self.bindings.len();
        let later = self.later_than(slot, rank).last();
        let link = match later {
            Some(later) => &mut self.bindings[later].previous,
            None => &mut self.slots[slot].last,
        };
        let previous = link.replace(index);
        self.bindings.push(Binding {
            slot,
            rank,
            span,
            source,
            previous,
            range: 0..0,
            value: Memo::Pending,
        });
        index
    }

    fn later_than(&self, slot: usize, rank: Rank) -> impl Iterator<Item = usize> {
        self.chain(self.slots[slot].last).take_while(move |&other| self.bindings[other].rank > rank)
    }

    /// A binding and those before it, latest first.
    fn chain(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&index| self.bindings[index].previous)
    }

    /// Where a field was set; `None` if it has its default, unless defaults count.
    pub fn set_at(&self, slot: usize, defaults_count: bool) -> Option<Span> {
        let last = &self.bindings[self.slots[slot].last?];
        (defaults_count || last.rank > Rank::DEFAULT).then_some(last.span)
    }

    pub fn binding_count(&self) -> usize {
        self.bindings.len()
    }

    /// What a `let` means by the name of its own field: `None` if `binding` is not a `let` of `slot`.
    pub fn earlier(&self, binding: usize, slot: usize) -> Option<Earlier> {
        let binding = &self.bindings[binding];
        if binding.slot != slot || !matches!(binding.source, Source::Let { .. }) {
            return None;
        }
        let index = binding.previous?;
        let is_unset = matches!(
            self.bindings[index].source,
            Source::Default(Declaration { default: None, .. }, _)
        );
        Some(Earlier { index, is_unset })
    }

    /// Each evaluated field's value, and where it was decided.
    pub fn decided(&self) -> impl Iterator<Item = (&Stored, Span)> {
        self.slots.iter().filter_map(|slot| match &self.bindings[slot.last?] {
            Binding { value: Memo::Done(Ok(stored)), span, .. } => Some((stored, *span)),
            _ => None,
        })
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn bind(
        &mut self,
        id: RecordId,
        slot: usize,
        rank: Rank,
        span: Span,
        source: Source<'a>,
    ) {
        let passed = self.node(id).fields.later_than(slot, rank).count();
        if self.spend(4 + passed, span).is_err() {
            return;
        }
        let node = &mut self.nodes[id.index()];
        let index = node.fields.insert(slot, rank, span, source);
        let (name, binding) = (&node.layout.slots[slot].name, &node.fields.bindings[index]);
        let overwritten = match (
            &binding.source,
            binding.previous.map(|previous| &node.fields.bindings[previous]),
        ) {
            (Source::Let { one, conditional: false, .. }, Some(earlier)) => {
                (earlier.rank.body == rank.body && one.range.is_none() && !one.value.mentions(name))
                    .then_some(earlier.span)
            }
            _ => None,
        };
        if let Some(first) = overwritten {
            let error = Diagnostic::error(span, format!("`{name}` is set twice in one body"));
            self.report(error.label(first, "first set here"));
        } else if node.fields.slots[slot].was_read {
            let message = format!(
                "`{name}` is set after its value has decided an `if`, `foreach` or `inherit`"
            );
            self.error(span, message);
        }
    }

    /// The value of a field of a record that is built, or being built.
    pub(super) fn field(&mut self, id: RecordId, slot: usize) -> Eval<Stored> {
        let state = self.node_mut(id).fields.slots.get_mut(slot).ok_or(Failed)?;
        state.was_read = true;
        let last = state.last.ok_or(Failed)?;
        self.binding(id, last)
    }

    /// The value of a field as an expression sees it: unset bits stand for themselves.
    pub(super) fn read_field(&mut self, id: RecordId, slot: usize, span: Span) -> Eval<Stored> {
        let mut stored = match (self.sketch == Some(id), &self.node(id).layout.slots[slot].ty) {
            (true, ty @ Type::Bits(Some(_))) => Stored { value: super::types::unset(ty), span },
            (true, _) => return Err(Failed),
            (false, _) => self.field(id, slot)?,
        };
        if let Data::Bits(bits) = &mut stored.value
            && bits.as_slice().contains(&Bit::Unset)
        {
            self.spend(bits.as_slice().len(), span)?;
            let name = &self.node(id).layout.slots[slot].name;
            let symbolic = |(index, bit): (u32, &Bit)| match bit {
                Bit::Unset => Bit::Field { name: name.clone(), index },
                _ => bit.clone(),
            };
            *bits = Bits((0..).zip(bits.as_slice()).map(symbolic).collect());
        }
        Ok(stored)
    }

    pub(super) fn binding(&mut self, id: RecordId, index: usize) -> Eval<Stored> {
        let node = &mut self.nodes[id.index()];
        let binding = &mut node.fields.bindings[index];
        let (slot, span) = (binding.slot, binding.span);
        match &binding.value {
            Memo::Pending => binding.value = Memo::Running,
            Memo::Done(result) => return result.clone(),
            Memo::Running => {
                let name = node.layout.slots[slot].name.clone();
                return Err(self.cycle(&name, span));
            }
        }
        let source = binding.source.clone();
        let class = match &source {
            Source::Default(_, env) | Source::Argument(_, env) | Source::Let { env, .. } => {
                env.class()
            }
            Source::Field(..) | Source::Given(_) => None,
        };
        self.running.push(span);
        let context = Context { binding: Some(index), ..self.context_of(id, class) };
        let result = self.within(context, |this| {
            this.deeper(span, |this| this.compute(id, index, slot, source))
        });
        self.running.pop();
        self.node_mut(id).fields.bindings[index].value = Memo::Done(result.clone());
        result
    }

    fn compute(
        &mut self,
        id: RecordId,
        index: usize,
        slot: usize,
        source: Source<'a>,
    ) -> Eval<Stored> {
        let ty = self.slot_type(id, slot)?;
        match source {
            Source::Default(Declaration { default: Some(term), .. }, env)
            | Source::Argument(term, env) => self.value(term, &env, &ty),
            Source::Default(Declaration { name, .. }, _)
                if self.node(id).layout.slots[slot].is_parameter =>
            {
                if self.node(id).faulty || self.sketch.is_some() {
                    return Err(Failed);
                }
                let error = Diagnostic::error(
                    self.node(id).span,
                    format!("`{}` needs a value for `{}`", self.title(id), name.value),
                );
                Err(self.report(error.label(name.span, "this parameter has no default")))
            }
            Source::Default(Declaration { name, .. }, _) => {
                self.coerce(Stored { value: Data::Unset, span: name.span }, name.span, &ty)
            }
            Source::Let { one: Let { range: None, value, .. }, env, .. } => {
                self.value(value, &env, &ty)
            }
            Source::Let { one: Let { range: Some(range), value, .. }, env, .. } => {
                self.overlay(id, index, range, value, &env, &ty)
            }
            Source::Field(other, slot) => {
                let stored = self.field(other, slot)?;
                let span = stored.span;
                if matches!(ty, Type::Bits(_)) {
                    self.coerce(stored, span, &ty)
                } else {
                    Ok(stored)
                }
            }
            Source::Given(stored) => Ok(stored),
        }
    }

    fn slot_type(&mut self, id: RecordId, slot: usize) -> Eval<Type> {
        let node = self.node(id);
        let ty = node.layout.slots[slot].ty.clone();
        if ty == Type::Bits(None)
            && let Some(index) = node.fields.slots[slot].declaration
            && let Source::Default(declaration, env) = node.fields.bindings[index].source.clone()
        {
            return self.declared_type(declaration, &env);
        }
        // A field whose type is unknown has been reported, and nothing can be said about its value.
        if ty == Type::Any { Err(Failed) } else { Ok(ty) }
    }

    /// `let field{range} = term`
    fn overlay(
        &mut self,
        id: RecordId,
        index: usize,
        range: &'a BitRange,
        term: &'a Term,
        env: &Env,
        ty: &Type,
    ) -> Eval<Stored> {
        let Binding { previous, rank, span, slot, .. } = self.node(id).fields.bindings[index];
        let name = self.node(id).layout.slots[slot].name.clone();
        let Type::Bits(width) = *ty else {
            return Err(self.error(
                range.span,
                format!("`{name}` is {}, which has no bits to set", self.type_name(ty)),
            ));
        };
        let part = self
            .bit_range(range, env, width)
            .and_then(|set| Ok((self.value(term, env, &Type::Bits(Some(set.len() as u32)))?, set)));
        let whole = self.binding(id, previous.ok_or(Failed)?);
        let ((part, set), whole) = (part?, whole?);
        let (Data::Bits(part), Data::Bits(bits)) = (&part.value, &whole.value) else {
            return Err(Failed);
        };
        if set.end > bits.width() {
            return Err(self.error(range.span, format!("`{name}` has only {} bits", bits.width())));
        }
        let mut bits = bits.as_slice().to_vec();
        self.spend(bits.len(), span)?;

        // A sketch takes both branches of an `if`, which may well set the same bits.
        let is_sketch = self.sketch.is_some();
        let counts = |binding: &Binding| {
            !(is_sketch && matches!(binding.source, Source::Let { conditional: true, .. }))
        };
        let fields = &mut self.node_mut(id).fields;
        fields.bindings[index].range = set.clone();
        let same_body = fields
            .chain(previous)
            .map(|other| &fields.bindings[other])
            .take_while(|other| other.rank.body == rank.body);
        let clash = same_body.filter(|other| counts(other)).find_map(|other| {
            let taken = |bit: &u32| match &other.value {
                Memo::Done(Ok(Stored { value: Data::Bits(all), .. })) if other.range.is_empty() => {
                    all.as_slice().get(*bit as usize) != Some(&Bit::Unset)
                }
                _ => other.range.contains(bit),
            };
            Some((set.clone().find(taken)?, other.span))
        });
        if let Some((bit, first)) = clash {
            let error = Diagnostic::error(
                span.to(range.span),
                format!("bit {bit} of `{name}` is set twice in one body"),
            );
            return Err(self.report(error.label(first, "first set here")));
        }
        bits[set.start as usize..set.end as usize].clone_from_slice(part.as_slice());
        Ok(Stored { value: Data::Bits(Bits(bits.into())), span: whole.span })
    }

    pub(super) fn constant(&mut self, index: usize) -> Eval<Stored> {
        let constant = &self.declared.constants[index];
        match &self.constants[index] {
            Memo::Pending => self.constants[index] = Memo::Running,
            Memo::Done(result) => return result.clone(),
            Memo::Running => return Err(self.cycle(&constant.name.value, constant.name.span)),
        }
        self.running.push(constant.name.span);
        let result = self.within(Context::default(), |this| {
            this.value(constant.value, &Env::default(), &constant.ty)
        });
        self.running.pop();
        self.constants[index] = Memo::Done(result.clone());
        result
    }

    fn cycle(&mut self, name: &str, span: Span) -> Failed {
        const STEPS_SHOWN: usize = 8;
        let start =
            self.running.iter().rposition(|&step| step == span).map_or(0, |position| position + 1);
        let error = Diagnostic::error(span, format!("the value of `{name}` depends on itself"));
        let steps = self.running[start..].iter().take(STEPS_SHOWN);
        self.report(steps.fold(error, |error, &step| error.label(step, "through this")))
    }
}
