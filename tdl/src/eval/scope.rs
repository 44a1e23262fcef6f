//! What a name means. In order: a loop variable or parameter, a member of the expected enum, a field or nested
//! member of an enclosing record, a constant, a top-level record. The first that fits the expected type wins.

use std::rc::Rc;

use super::{Eval, Evaluator, Failed};
use crate::syntax::ast::{Term, TermKind};
use crate::value::{Data, Stored};
use crate::{ClassId, Diagnostic, Name, RecordId, Span, Type, limits};

pub enum Frame {
    Local(Name, Stored),
    /// The text of a class, applied to a record. It sees only the class's own fields.
    Class(ClassId, RecordId),
    /// The body of a def.
    Body(RecordId),
    /// A multiclass used in a record's body sees the members but not the fields.
    MembersOf(RecordId),
    /// The arguments or cells of a def see its `NAME` but not its fields.
    ArgumentsOf(RecordId),
}

/// The frames around an expression.
#[derive(Clone, Default)]
pub struct Env(Option<Rc<(Frame, Env)>>);

impl Env {
    pub fn with(&self, frame: Frame) -> Self {
        Self(Some(Rc::new((frame, self.clone()))))
    }

    /// Innermost first.
    fn frames(&self) -> impl Iterator<Item = &Frame> {
        std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref())
            .map(|(frame, _)| frame)
    }

    /// The class in whose text this is.
    pub fn class(&self) -> Option<ClassId> {
        self.frames()
            .find_map(|frame| if let Frame::Class(class, _) = frame { Some(*class) } else { None })
    }

    /// The records whose members are visible.
    fn records(&self) -> impl Iterator<Item = RecordId> {
        self.frames().filter_map(|frame| match frame {
            Frame::Class(_, id) | Frame::Body(id) | Frame::MembersOf(id) => Some(*id),
            _ => None,
        })
    }
}

#[derive(Clone)]
pub enum Meaning {
    Local(Stored),
    /// An enum member or a record: its value is written where its name is.
    Literal(Data),
    Parameter(RecordId, usize),
    Field(RecordId, usize),
    /// In `let f = ... f ...`, the slot and the binding before the `let`.
    Earlier(RecordId, usize, usize),
    Constant(usize),
}

impl<'a> Evaluator<'a> {
    /// A loop variable or a parameter.
    pub(super) fn lexical(&self, name: &str, env: &Env) -> Option<Meaning> {
        env.frames().find_map(|frame| match frame {
            Frame::Local(local, stored) if &**local == name => Some(Meaning::Local(stored.clone())),
            Frame::Class(class, id) => {
                let parameters = &self.declared.class(*class).template.parameters;
                let parameter =
                    parameters.iter().find(|parameter| &*parameter.name.value == name)?;
                let slot = self.node(*id).layout.by_declaration[&parameter.name.span];
                Some(
                    self.earlier(*id, slot)
                        .map_or(Meaning::Parameter(*id, slot), |(meaning, _)| meaning),
                )
            }
            _ => None,
        })
    }

    /// What is substituted in quoted expressions and in names.
    pub(super) fn substituted(&self, name: &str, env: &Env) -> Option<Meaning> {
        let constant =
            || self.declared.constant_by_name.get(name).map(|&index| Meaning::Constant(index));
        self.lexical(name, env).or_else(|| self.own_name(name, env)).or_else(constant)
    }

    fn own_name(&self, name: &str, env: &Env) -> Option<Meaning> {
        if name != "NAME" {
            return None;
        }
        let mut records = env.frames().filter_map(|frame| match frame {
            Frame::Class(_, id) | Frame::Body(id) | Frame::ArgumentsOf(id) => Some(self.node(*id)),
            _ => None,
        });
        let innermost = records.next()?;
        let named = [innermost]
            .into_iter()
            .chain(records)
            .find(|node| node.name.is_some())
            .unwrap_or(innermost);
        Some(Meaning::Local(Stored {
            value: Data::String(named.name.clone().unwrap_or_default()),
            span: named.span,
        }))
    }

    /// If a `let` of this field is being evaluated: the binding before it, and whether that is unset.
    fn earlier(&self, id: RecordId, slot: usize) -> Option<(Meaning, bool)> {
        let binding = self.context.binding.filter(|_| self.context.record == Some(id))?;
        let earlier = self.node(id).fields.earlier(binding, slot)?;
        Some((Meaning::Earlier(id, slot, earlier.index), earlier.is_unset))
    }

    pub(super) fn meaning(&self, name: &str, env: &Env, wanted: &Type) -> Option<Meaning> {
        let (mut misfit, mut last_resort) = (None, None);
        macro_rules! consider {
            ($meaning:expr) => {
                if let Some(meaning) = $meaning {
                    if self.fits(&meaning, wanted) {
                        return Some(meaning);
                    }
                    misfit.get_or_insert(meaning);
                }
            };
        }
        consider!(self.lexical(name, env).or_else(|| self.own_name(name, env)));
        if let Type::Enum(id) = wanted {
            consider!(
                self.declared
                    .variant(*id, name)
                    .map(|index| Meaning::Literal(Data::Enum(*id, index)))
            );
        }
        for frame in env.frames() {
            let (id, sees_field) = match *frame {
                Frame::Class(class, id) => {
                    (id, self.declared.class(class).layout.by_name.contains_key(name))
                }
                Frame::Body(id) => (id, true),
                Frame::MembersOf(id) => (id, false),
                _ => continue,
            };
            if let Some(&slot) = self.node(id).layout.by_name.get(name).filter(|_| sees_field) {
                match self.earlier(id, slot) {
                    // In `let op = op`, the second `op` is most likely something else of that name.
                    Some((meaning, true)) => last_resort = Some(meaning),
                    earlier => consider!(Some(
                        earlier.map_or(Meaning::Field(id, slot), |(meaning, _)| meaning)
                    )),
                }
            }
            consider!(
                self.member_named(id, name).map(|member| Meaning::Literal(Data::Record(member)))
            );
        }
        consider!(self.declared.constant_by_name.get(name).map(|&index| Meaning::Constant(index)));
        consider!(self.globals.get(name).map(|&id| Meaning::Literal(Data::Record(id))));
        misfit.or(last_resort)
    }

    pub(super) fn type_of_meaning(&self, meaning: &Meaning) -> Type {
        match meaning {
            Meaning::Local(Stored { value, .. }) | Meaning::Literal(value) => self.type_of(value),
            Meaning::Parameter(id, slot)
            | Meaning::Field(id, slot)
            | Meaning::Earlier(id, slot, _) => self.node(*id).layout.slots[*slot].ty.clone(),
            Meaning::Constant(index) => self.declared.constants[*index].ty.clone(),
        }
    }

    fn fits(&self, meaning: &Meaning, wanted: &Type) -> bool {
        match meaning {
            Meaning::Local(Stored { value: Data::Record(id), .. })
            | Meaning::Literal(Data::Record(id)) => match wanted {
                Type::Class(class) => self.is_a(*id, *class),
                _ => *wanted == Type::Any,
            },
            _ => self.may_convert(&self.type_of_meaning(meaning), wanted),
        }
    }

    pub(super) fn read(&mut self, meaning: Meaning, span: Span) -> Eval<Stored> {
        match meaning {
            // A sketch has no name.
            Meaning::Local(stored)
                if self.sketch.is_some_and(|id| self.node(id).span == stored.span) =>
            {
                Err(Failed)
            }
            Meaning::Local(stored) => Ok(stored),
            Meaning::Literal(value) => Ok(Stored { value, span }),
            Meaning::Parameter(id, slot) => self.read_field(id, slot, span),
            Meaning::Field(id, slot) => {
                self.note_reading(id, slot, span);
                self.read_field(id, slot, span)
            }
            Meaning::Earlier(id, slot, _) if self.sketch == Some(id) => {
                self.read_field(id, slot, span)
            }
            Meaning::Earlier(id, _, binding) => self.binding(id, binding),
            Meaning::Constant(index) => Ok(Stored { value: self.constant(index)?.value, span }),
        }
    }

    pub(super) fn look_up(
        &mut self,
        name: &str,
        span: Span,
        env: &Env,
        wanted: &Type,
    ) -> Eval<Stored> {
        match self.meaning(name, env, wanted) {
            Some(meaning) => self.read(meaning, span),
            None => Err(self.unknown_name(name, span, env, wanted)),
        }
    }

    /// The record or enum member that a computed string names. Variables and fields play no part.
    pub(super) fn named_by(
        &mut self,
        name: &str,
        span: Span,
        env: &Env,
        wanted: &Type,
    ) -> Eval<Stored> {
        let value = match *wanted {
            Type::Enum(id) => self.declared.variant(id, name).map(|index| Data::Enum(id, index)),
            Type::Class(class) => {
                let members = env.records().filter_map(|id| self.member_named(id, name));
                let found = members.chain(self.globals.get(name).copied());
                found.min_by_key(|&id| !self.is_a(id, class)).map(Data::Record)
            }
            _ => None,
        };
        value
            .map(|value| Stored { value, span })
            .ok_or_else(|| self.unknown_name(name, span, env, wanted))
    }

    fn unknown_name(&mut self, name: &str, span: Span, env: &Env, wanted: &Type) -> Failed {
        self.missed_a_name = true;
        let declared = self.declared;
        if self.halted || self.reported.contains(&span) {
            return Failed;
        } else if let Type::Enum(id) = wanted {
            let members = declared.enums[id.0].variants.iter().map(|variant| &variant.name);
            let error = Diagnostic::error(
                span,
                format!("`{}` has no member `{name}`", declared.enums[id.0].name),
            );
            return self
                .report(error.suggest(name, members.chain(self.visible_names(env, wanted))));
        }
        let may_be_a_record = matches!(wanted, Type::Class(_) | Type::Any);
        if may_be_a_record
            && (self.globals_incomplete || env.records().any(|id| self.members_are_incomplete(id)))
        {
            return Failed;
        }
        let error = Diagnostic::error(span, format!("there is nothing named `{name}`"));
        let owner = declared.enums.iter().find(|owner| declared.variant(owner.id, name).is_some());
        self.report(match (declared.types.get(name), owner) {
            (Some((Type::Class(_), _)), _) => {
                error.help(format!("for a record of the class, write `{name}<>`"))
            }
            (_, Some(owner)) if *wanted == Type::Any => {
                error.help(format!("for the enum member, write `{}.{name}`", owner.name))
            }
            _ => error.suggest(name, self.visible_names(env, wanted)),
        })
    }

    fn visible_names<'s>(&'s self, env: &'s Env, wanted: &Type) -> Vec<&'s Name> {
        let mut names: Vec<&Name> =
            self.declared.constant_by_name.keys().chain(self.globals.keys()).collect();
        for id in env.records() {
            names.extend(self.node(id).layout.by_name.keys());
            names.extend(self.lineage(id).flat_map(|id| self.node(id).nest.by_name.keys()));
        }
        names.extend(
            env.frames().filter_map(|frame| {
                if let Frame::Local(name, _) = frame { Some(name) } else { None }
            }),
        );
        names.retain(|name| {
            self.meaning(name, env, wanted).is_some_and(|meaning| self.fits(&meaning, wanted))
        });
        names
    }

    /// The name in `def`, `defm`, `extend` or `remove`, where a word that is no variable stands for itself.
    pub(super) fn name_text(&mut self, term: &'a Term, env: &Env) -> Eval<Name> {
        match &term.kind {
            TermKind::Name(name) if &**name != "NAME" && self.lexical(name, env).is_none() => {
                Ok(name.clone())
            }
            TermKind::Paste(parts) => self.paste(parts, term.span, env, true),
            _ => self.text(term, env),
        }
    }

    /// `a # b`. A word stands for itself if it is no variable and starts a name or has `_` at an end.
    pub(super) fn paste(
        &mut self,
        parts: &'a [Term],
        span: Span,
        env: &Env,
        is_name: bool,
    ) -> Eval<Name> {
        let (mut text, mut result) = (String::new(), Ok(()));
        for (position, part) in parts.iter().enumerate() {
            let is_literal = |word: &&Name| {
                let is_affix = word.starts_with('_') || word.ends_with('_');
                (is_name && position == 0 && self.substituted(word, env).is_none())
                    || (is_affix && self.meaning(word, env, &Type::Any).is_none())
            };
            let piece =
                part.as_name().filter(is_literal).cloned().map_or_else(|| self.text(part, env), Ok);
            result = piece.map(|piece| text.push_str(&piece)).and(result);
            if text.len() > limits::VALUE_SIZE {
                return Err(self.too_large(span));
            }
        }
        self.spend(parts.len() + text.len() / 8, span)?;
        result.map(|()| text.into())
    }
}
