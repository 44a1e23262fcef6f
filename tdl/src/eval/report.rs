//! Reports errors with the chain of classes, `defm` and `foreach` that led to them, and words their parts.

use super::types::written_at;
use super::{Evaluator, Failed};
use crate::expr::commas;
use crate::records::Origin;
use crate::value::{Data, Stored};
use crate::{ClassId, Diagnostic, RecordId, Span, Type, limits};

impl Evaluator<'_> {
    pub(super) fn error(&mut self, span: Span, message: impl Into<String>) -> Failed {
        self.report(Diagnostic::error(span, message))
    }

    /// Reports one error for each place: a fault in a class or a loop would otherwise repeat.
    pub(super) fn report(&mut self, error: Diagnostic) -> Failed {
        if !self.halted && error.span().is_none_or(|span| self.reported.insert(span)) {
            self.errors.push(self.explain(error));
            self.halted = self.errors.len() > limits::ERRORS;
        }
        Failed
    }

    /// Reports that a limit was passed, and stops evaluation.
    pub(super) fn halt(&mut self, span: Span, message: String) -> Failed {
        if !std::mem::replace(&mut self.halted, true) {
            self.errors.push(self.explain(Diagnostic::error(span, message)));
        }
        Failed
    }

    fn explain(&self, mut error: Diagnostic) -> Diagnostic {
        if let Some(id) = self.context.record.filter(|&id| self.sketch != Some(id))
            && let Some(class) = self.context.class
        {
            let span = self.node(id).span;
            if !error.span().is_some_and(|own| span.contains(own)) {
                error = error.label(span, format!("in `{}`", self.title(id)));
            }
            error = self.explain_inheritance(error, id, class);
        }
        Origin::explain(&self.context.origin, error)
    }

    /// Labels the path from a record's class to the ancestor in whose text the error is.
    fn explain_inheritance(
        &self,
        mut error: Diagnostic,
        id: RecordId,
        ancestor: ClassId,
    ) -> Diagnostic {
        let declared = self.declared;
        let mut heir =
            self.node(id).classes.iter().copied().find(|&class| declared.is_a(class, ancestor));
        while let Some(class) =
            heir.filter(|&class| class != ancestor).map(|class| declared.class(class))
        {
            let mut parents =
                class.template.parents.iter().filter_map(|parent| {
                    Some((parent, declared.uses.get(&parent.name.span)?.class))
                });
            let step = parents.find(|&(_, parent)| declared.is_a(parent, ancestor));
            if let Some((parent, _)) = step {
                error = error.label(
                    parent.name.span,
                    format!("`{}` inherits from `{}`", class.name(), parent.name.value),
                );
            }
            heir = step.map(|(_, parent)| parent);
        }
        error
    }

    pub(super) fn mismatch(&mut self, stored: &Stored, at: Span, wanted: &str) -> Failed {
        let found = match &stored.value {
            Data::Unset => "an unset value".to_owned(),
            Data::Bits(bits) if bits.to_int().is_none() => {
                format!("the bits `{}`", self.show(&stored.value))
            }
            Data::Record(id) => {
                format!("`{}`, {}", self.title(*id), self.type_name(&self.type_of(&stored.value)))
            }
            Data::List(_) => "a list".to_owned(),
            value => self.type_name(&self.type_of(value)),
        };
        self.report(written_at(
            Diagnostic::error(at, format!("expected {wanted}, found {found}")),
            stored,
        ))
    }

    pub(super) fn too_large(&mut self, span: Span) -> Failed {
        let note = format!(
            "a value may have {} elements or bytes, in {} levels",
            limits::VALUE_SIZE,
            limits::NESTING
        );
        self.report(Diagnostic::error(span, "this value is too large").note(note))
    }

    /// A record's name, or its class if it has none.
    pub(super) fn title(&self, id: RecordId) -> String {
        let node = self.node(id);
        let class = node.classes.first().map_or("", |&class| self.declared.class(class).name());
        match &node.name {
            Some(name) => name.to_string(),
            None if self.sketch == Some(id) => class.to_owned(),
            None => format!("{class}<..>"),
        }
    }

    /// With its article: "an `int`".
    pub(super) fn type_name(&self, ty: &Type) -> String {
        let text = self.type_text(ty);
        match ty {
            Type::Any => "a value".to_owned(),
            _ if text.starts_with(['A', 'E', 'I', 'O', 'e', 'i']) => format!("an `{text}`"),
            _ => format!("a `{text}`"),
        }
    }

    fn type_text(&self, ty: &Type) -> String {
        match ty {
            Type::Bool => "bool".into(),
            Type::Int => "int".into(),
            Type::String => "string".into(),
            Type::Bits(Some(width)) => format!("bits<{width}>"),
            Type::Bits(None) => "bits<..>".into(),
            Type::List(element) => format!("list<{}>", self.type_text(element)),
            Type::Expr => "expr".into(),
            Type::Enum(id) => self.declared.enums[id.0].name.to_string(),
            Type::Class(id) => self.declared.class(*id).name().into(),
            Type::Any => "..".into(),
        }
    }

    /// A value in a few words.
    pub(super) fn show(&self, value: &Data) -> String {
        const SHORT: usize = 60;
        match value {
            Data::Unset => "?".into(),
            Data::Bool(value) => value.to_string(),
            Data::Int(value) => value.to_string(),
            Data::String(text) if text.len() <= SHORT => format!("{text:?}"),
            Data::Bits(bits) if bits.as_slice().len() <= 128 => bits.to_string(),
            Data::List(items)
                if items.len() <= 4
                    && !items.iter().any(|item| matches!(item.value, Data::List(_))) =>
            {
                format!("[{}]", commas(items.iter().map(|item| self.show(&item.value))))
            }
            Data::Enum(id, index) => self.declared.enums[id.0].variants[*index].name.to_string(),
            Data::Record(id) => self.title(*id),
            Data::Expr(expr) => expr.as_name().unwrap_or("..").into(),
            _ => "..".into(),
        }
    }
}
