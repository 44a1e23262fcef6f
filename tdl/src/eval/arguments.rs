//! Matches arguments and table columns with parameters and fields, in all text, used or not.

use rustc_hash::FxHashMap;

use super::declare::Declarations;
use crate::schema::Layout;
use crate::syntax::ast::{
    Application, Declaration, Ident, Statement, StatementKind, Table, Template, Term, TermKind,
};
use crate::{ClassId, Diagnostic, Diagnostics, Span, Type, count, limits};

/// `Class<arguments>`, perhaps heading a table. Fields are known by the span of their declaration.
pub struct ClassUse<'a> {
    pub class: ClassId,
    pub args: Vec<(Span, &'a Term)>,
    pub columns: Vec<Option<Span>>,
    /// An argument or column was refused, so a missing value is no further fault.
    pub faulty: bool,
}

impl<'a> Declarations<'a> {
    pub fn resolve_uses(&mut self, statement: &'a Statement, errors: &mut Diagnostics) {
        use StatementKind as S;
        match &statement.kind {
            S::Class(Template { parents, .. }) | S::Def { parents, .. } => {
                parents.iter().for_each(|parent| self.resolve_use(parent, &[], errors));
            }
            S::Table(Table { class, columns, .. }) => self.resolve_use(class, columns, errors),
            S::Multiclass(Template { parents: multiclasses, .. })
            | S::Defm { multiclasses, .. } => {
                multiclasses
                    .iter()
                    .for_each(|multiclass| self.check_multiclass_use(multiclass, errors));
            }
            S::RemoveAll(classes) => {
                classes.iter().for_each(|class| _ = self.find_class(class, errors))
            }
            _ => {}
        }
        statement.terms().into_iter().for_each(|term| self.resolve_instances(term, errors));
        statement.children().for_each(|child| self.resolve_uses(child, errors));
    }

    fn resolve_instances(&mut self, term: &'a Term, errors: &mut Diagnostics) {
        if let TermKind::Instance(application) = &term.kind {
            self.resolve_use(application, &[], errors);
        }
        term.children().into_iter().for_each(|child| self.resolve_instances(child, errors));
    }

    fn resolve_use(
        &mut self,
        application: &'a Application,
        columns: &[Ident],
        errors: &mut Diagnostics,
    ) {
        let Some(id) =
            self.find_class(&application.name, errors).filter(|&id| !self.class(id).broken)
        else {
            return;
        };
        let class = self.class(id);
        let mut binder = Binder::new(class.template, &class.layout, errors);
        let args = binder.arguments(application);
        // The `name` column names the record, and also fills a string of that name.
        let has_name = class
            .layout
            .by_name
            .get("name")
            .is_some_and(|&slot| class.layout.slots[slot].ty == Type::String);
        let column = |column: &Ident| {
            if &*column.value == "name" && !has_name { None } else { binder.named(column) }
        };
        let columns = columns.iter().map(column).collect();
        let resolved = ClassUse { class: id, args, columns, faulty: binder.faulty };
        self.uses.insert(application.name.span, resolved);
    }

    fn check_multiclass_use(&self, application: &'a Application, errors: &mut Diagnostics) {
        let name = &application.name;
        match self.multiclasses.get(&name.value) {
            Some(template) => _ = self.multiclass_arguments(template, application, errors),
            None if errors.len() > limits::ERRORS => {}
            None => {
                let error = Diagnostic::error(
                    name.span,
                    format!("there is no multiclass `{}`", name.value),
                );
                errors.push(match self.types.get(&name.value) {
                    Some((Type::Class(_), _)) => error.help("use a class with `def`"),
                    _ => error.suggest(&name.value, self.multiclasses.keys()),
                });
            }
        }
    }

    /// `None` if the arguments do not match the parameters.
    pub fn multiclass_arguments(
        &self,
        template: &Template,
        application: &'a Application,
        errors: &mut Diagnostics,
    ) -> Option<Vec<(Span, &'a Term)>> {
        let mut binder = Binder::new(template, &self.no_layout, errors);
        let args = binder.arguments(application);
        let missing = |parameter: &&Declaration| {
            parameter.default.is_none() && !binder.given.contains_key(&parameter.name.span)
        };
        if let Some(parameter) = template.parameters.iter().find(missing).filter(|_| !binder.faulty)
        {
            let message = format!(
                "`{}` needs an argument for `{}`",
                template.name.value, parameter.name.value
            );
            binder.refuse(
                Diagnostic::error(application.name.span, message)
                    .label(parameter.name.span, "declared here"),
            );
        }
        (!binder.faulty).then_some(args)
    }
}

/// The state of matching one list of arguments.
struct Binder<'b> {
    template: &'b Template,
    layout: &'b Layout,
    errors: &'b mut Diagnostics,
    /// For each declaration, where it was given a value.
    given: FxHashMap<Span, Span>,
    faulty: bool,
}

impl<'b> Binder<'b> {
    fn new(template: &'b Template, layout: &'b Layout, errors: &'b mut Diagnostics) -> Self {
        Self { template, layout, errors, given: FxHashMap::default(), faulty: false }
    }

    fn refuse(&mut self, error: Diagnostic) -> Option<Span> {
        self.faulty = true;
        self.errors.push(error);
        None
    }

    fn arguments<'a>(&mut self, application: &'a Application) -> Vec<(Span, &'a Term)> {
        let Template { name: class, parameters, .. } = self.template;
        let mut named = false;
        let mut bound = Vec::new();
        for (position, arg) in application.args.iter().enumerate() {
            named |= arg.name.is_some();
            let span = arg.value.span;
            let declaration = match (&arg.name, parameters.get(position)) {
                (Some(name), _) => self.named(name),
                (None, _) if self.faulty => None,
                (None, _) if named => {
                    self.refuse(Diagnostic::error(span, "after a named argument, all need names"))
                }
                (None, Some(parameter)) => {
                    self.give(&parameter.name.value, parameter.name.span, span)
                }
                (None, None) => {
                    let takes = count(parameters.len(), "argument");
                    let message = format!(
                        "`{}` takes {takes}, but is given {}",
                        class.value,
                        application.args.len()
                    );
                    self.refuse(Diagnostic::error(span, message).label(class.span, "defined here"))
                }
            };
            bound.extend(declaration.map(|declaration| (declaration, &arg.value)));
        }
        bound
    }

    fn named(&mut self, name: &Ident) -> Option<Span> {
        let parameters = || self.template.parameters.iter().map(|parameter| &parameter.name);
        let own = parameters()
            .find(|parameter| parameter.value == name.value)
            .map(|parameter| parameter.span);
        match own.or_else(|| {
            self.layout.by_name.get(&name.value).map(|&slot| self.layout.slots[slot].span)
        }) {
            Some(declaration) => self.give(&name.value, declaration, name.span),
            None => {
                let known = parameters()
                    .map(|parameter| &parameter.value)
                    .chain(self.layout.by_name.keys());
                let message = format!(
                    "`{}` has no parameter or field `{}`",
                    self.template.name.value, name.value
                );
                let error = Diagnostic::error(name.span, message);
                self.refuse(if self.errors.len() > limits::ERRORS {
                    error
                } else {
                    error.suggest(&name.value, known)
                })
            }
        }
    }

    fn give(&mut self, name: &str, declaration: Span, at: Span) -> Option<Span> {
        match self.given.insert(declaration, at) {
            Some(first) => self.refuse(
                Diagnostic::error(at, format!("`{name}` is given twice"))
                    .label(first, "first given here"),
            ),
            None => Some(declaration),
        }
    }
}
