//! Checks each class by itself, so that one with no records is checked too. A sketch is a record of the class
//! whose fields have types but no values: reading one fails silently, after its type has been checked.

use super::build::Definition;
use super::expand::Site;
use super::scope::Env;
use super::{Evaluator, Failed};
use crate::syntax::ast::{Application, Term, TermKind};
use crate::{BinaryOp, ClassId, Name, RecordId, Type, UnaryOp};

impl<'a> Evaluator<'a> {
    /// Runs last, when everything that a class can name has its value.
    pub(super) fn sketch_classes(&mut self) {
        let real = self.nodes.len();
        for (index, class) in
            self.declared.classes.iter().enumerate().filter(|(_, class)| !class.broken)
        {
            let definition =
                Definition { parents: &[], row: None, body: &[], site: Site::default() };
            let Ok(id) =
                self.create(None, class.template.name.span, Name::default(), definition, None)
            else {
                break;
            };
            self.node_mut(id).classes = vec![ClassId(index)];
            self.sketch = Some(id);
            self.check_sketch(id);
            // Its members, but not theirs: a class may nest itself until a condition stops it.
            for member in id.index() + 1..self.nodes.len() {
                self.check_sketch(RecordId(member as u32));
            }
            self.nodes.truncate(real);
        }
        self.sketch = None;
    }

    fn check_sketch(&mut self, id: RecordId) {
        if self.build(id).is_ok() {
            for binding in 0..self.node(id).fields.binding_count() {
                let _ = self.binding(id, binding);
            }
            self.check_assertions(id);
        }
    }

    pub(super) fn sketch_arguments(&mut self, application: &'a Application, env: &Env) -> Failed {
        let declared = self.declared;
        for (declaration, term) in
            declared.uses.get(&application.name.span).iter().flat_map(|class_use| &class_use.args)
        {
            let ty = &declared.fields[declaration].ty;
            if !matches!(ty, Type::Bits(None) | Type::Any) {
                let _ = self.value(term, env, ty);
            }
        }
        Failed
    }

    /// Checks the type of an expression that has no value.
    pub(super) fn sketch_type(&mut self, term: &Term, env: &Env, wanted: &Type) {
        if self.sketch.is_none() {
            return;
        }
        let found = match term.as_name() {
            Some(name) => self
                .meaning(name, env, wanted)
                .map_or(Type::Any, |meaning| self.type_of_meaning(&meaning)),
            None => self.static_type(term, env),
        };
        // A string can name a record or an enum member, and a record can have several classes.
        let may_fit = matches!(
            (&found, wanted),
            (Type::String | Type::Class(_), Type::Class(_)) | (Type::String, Type::Enum(_))
        );
        if !may_fit && !self.may_convert(&found, wanted) {
            self.error(
                term.span,
                format!("expected {}, found {}", self.type_name(wanted), self.type_name(&found)),
            );
        }
    }

    /// The type that declarations alone give an expression; [`Type::Any`] if they give none.
    pub(super) fn static_type(&self, term: &Term, env: &Env) -> Type {
        match &term.kind {
            TermKind::Name(name) => self
                .meaning(name, env, &Type::Any)
                .map_or(Type::Any, |meaning| self.type_of_meaning(&meaning)),
            TermKind::Field(operand, name) => match self.static_type(operand, env) {
                Type::Class(class) => {
                    let layout = &self.declared.class(class).layout;
                    layout
                        .by_name
                        .get(&name.value)
                        .map_or(Type::Any, |&slot| layout.slots[slot].ty.clone())
                }
                _ => Type::Any,
            },
            TermKind::Paste(_) => Type::String,
            TermKind::List(_) => Type::List(Type::Any.into()),
            TermKind::Concat(_) | TermKind::Slice(..) => Type::Bits(None),
            TermKind::Instance(application) => self
                .declared
                .uses
                .get(&application.name.span)
                .map_or(Type::Any, |class_use| Type::Class(class_use.class)),
            TermKind::Unary(UnaryOp::Neg, _) => Type::Int,
            TermKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => Type::Bool,
            TermKind::Binary(op, ..) if op.is_comparison() => Type::Bool,
            TermKind::Binary(BinaryOp::Range | BinaryOp::RangeInclusive, ..) => {
                Type::List(Type::Int.into())
            }
            TermKind::Binary(BinaryOp::Append, ..) => Type::Any,
            TermKind::Binary(..) => Type::Int,
            _ => Type::Any,
        }
    }
}
