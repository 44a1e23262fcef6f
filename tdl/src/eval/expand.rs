//! Runs statements: unrolls `foreach`, `if` and `defm`, and declares the records that they yield.

use std::rc::Rc;
use std::sync::Arc;

use super::build::{Definition, Node};
use super::declare::defined_twice;
use super::fields::Source;
use super::members::Removal;
use super::scope::{Env, Frame};
use super::{Context, Eval, Evaluator, Failed, Memo};
use crate::records::Origin;
use crate::syntax::ast::{Application, Let, Statement, StatementKind, Table, Term, TermKind};
use crate::value::{Data, Stored};
use crate::{Diagnostic, Diagnostics, Name, RecordId, Span, Spanned, Type, limits};

/// The order of statements, whatever the order in which they run.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Counts the bodies of a record: its classes' first, its own last. Extensions are part of a body.
    pub body: u32,
    pub statement: u32,
}

/// Where a statement runs.
#[derive(Clone, Default)]
pub struct Site<'a> {
    pub env: Env,
    /// The record whose body holds the statement.
    pub owner: Option<RecordId>,
    pub rank: Rank,
    pub origin: Option<Arc<Origin>>,
    /// The enclosing `let ... in` statements, outermost first.
    pub lets: Option<Rc<[OuterLets<'a>]>>,
    /// The name of the enclosing `defm`.
    pub prefix: Option<Name>,
    pub defm_depth: usize,
    /// Whether a `foreach` or `if` encloses the statement.
    pub conditional: bool,
}

type OuterLets<'a> = (&'a [Let], Env);

/// `extend name { body }`
pub struct Extension<'a> {
    pub name: Span,
    pub body: &'a [Statement],
    pub site: Site<'a>,
}

impl<'a> Site<'a> {
    pub fn top_level(position: usize) -> Self {
        Self { rank: Rank { body: 0, statement: position as u32 }, ..Self::default() }
    }

    fn through(&self, span: Span, text: String) -> Option<Arc<Origin>> {
        Origin::within(self.origin.clone(), span, text)
    }

    fn outer_lets(&self) -> &[OuterLets<'a>] {
        self.lets.as_deref().unwrap_or_default()
    }
}

fn name_column(table: &Table) -> Option<usize> {
    table.columns.iter().position(|column| &*column.value == "name")
}

impl<'a> Evaluator<'a> {
    /// Whether a statement runs without evaluating anything. Those run first, so that the others see them.
    pub(super) fn is_plain(&self, statement: &Statement, site: &Site) -> bool {
        use StatementKind as S;
        let plain_name = |name: &Term| match &name.kind {
            TermKind::Name(name) => &**name != "NAME" && self.lexical(name, &site.env).is_none(),
            kind => matches!(kind, TermKind::String(_)),
        };
        match &statement.kind {
            S::Def { name, .. } => name.iter().all(plain_name),
            S::Extend { name, .. } => plain_name(name),
            S::Remove(names) => names.iter().all(plain_name),
            S::Table(table) => name_column(table).is_none_or(|column| {
                table.rows.iter().flat_map(|row| &row.cells[column]).all(plain_name)
            }),
            S::LetIn { body, .. } => body.iter().all(|statement| self.is_plain(statement, site)),
            // A field that is unknown now may come with `inherit`.
            S::Let(lets) => site.owner.is_some_and(|owner| {
                lets.iter()
                    .all(|one| self.node(owner).layout.by_name.contains_key(&one.field.value))
            }),
            S::Assert { .. } => site.owner.is_some(),
            S::Defm { .. } | S::Foreach { .. } | S::If { .. } => false,
            _ => true,
        }
    }

    pub(super) fn expand(&mut self, statement: &'a Statement, site: &Site<'a>) -> Eval<()> {
        let context = Context {
            record: site.owner,
            class: site.env.class(),
            binding: None,
            origin: site.origin.clone(),
        };
        self.within(context, |this| this.deeper(statement.span, |this| this.run(statement, site)))
    }

    /// Goes on after a failure, to declare as many names as it can.
    fn expand_all(&mut self, statements: &'a [Statement], site: &Site<'a>) -> Eval<()> {
        let failures =
            statements.iter().filter(|statement| self.expand(statement, site).is_err()).count();
        if failures == 0 { Ok(()) } else { Err(Failed) }
    }

    fn run(&mut self, statement: &'a Statement, site: &Site<'a>) -> Eval<()> {
        use StatementKind as S;
        match (&statement.kind, site.owner) {
            (S::Def { name, parents, body }, _) => {
                let span = name.as_ref().map_or(statement.span, |name| name.span);
                let name = name.as_ref().map(|name| self.record_name(name, site)).transpose()?;
                let definition = Definition { parents, row: None, body, site: site.clone() };
                self.declare(name, span, &statement.doc, definition)
            }
            (S::Table(table), _) => self.table(table, site),
            (S::Defm { name, multiclasses }, _) => {
                let span = name.as_ref().map_or(statement.span, |name| name.span);
                let name = match name {
                    Some(name) => self.record_name(name, site)?,
                    None => site.prefix.clone().unwrap_or_default(),
                };
                let name = Spanned { value: name, span };
                multiclasses
                    .iter()
                    .try_for_each(|multiclass| self.instantiate(&name, multiclass, site))
            }
            (S::Foreach { variable, list, body }, _) => {
                let mut result = Ok(());
                for item in self.list(list, &site.env, &Type::Any)?.iter() {
                    self.spend(16, variable.span)?;
                    let text = format!("with `{}` = `{}`", variable.value, self.show(&item.value));
                    let env = site.env.with(Frame::Local(variable.value.clone(), item.clone()));
                    let inner = Site {
                        env,
                        origin: site.through(variable.span, text),
                        conditional: true,
                        ..site.clone()
                    };
                    result = self.expand_all(body, &inner).and(result);
                }
                result
            }
            (S::If { condition, then, otherwise }, _) => {
                let inner = Site { conditional: true, ..site.clone() };
                let holds = self.boolean(condition, &site.env);
                if holds.is_err() && self.sketch.is_some() {
                    let _ = (self.expand_all(then, &inner), self.expand_all(otherwise, &inner));
                }
                self.expand_all(if holds? { then } else { otherwise }, &inner)
            }
            (S::LetIn { lets, body }, _) => {
                let lets = site
                    .outer_lets()
                    .iter()
                    .cloned()
                    .chain([(&lets[..], site.env.clone())])
                    .collect();
                self.expand_all(body, &Site { lets: Some(lets), ..site.clone() })
            }
            (S::Extend { name, body }, None) => self.extend(name, body, site),
            (S::Extend { name, .. }, Some(_)) => {
                Err(self.error(name.span, "a record's body cannot extend another record"))
            }
            (S::Assert { condition, message }, None) => {
                let result = self.assert(condition, message.as_ref(), &site.env);
                // Only a missing name is a reason to expand again.
                if self.missed_a_name { result } else { Ok(()) }
            }
            (S::Assert { condition, message }, Some(owner)) => {
                self.node_mut(owner).assertions.push((
                    condition,
                    message.as_ref(),
                    site.env.clone(),
                ));
                Ok(())
            }
            (S::Let(lets), Some(owner)) => {
                lets.iter().for_each(|one| {
                    self.bind_let(owner, one, &site.env, site.rank, site.conditional)
                });
                Ok(())
            }
            (S::Remove(names), Some(owner)) => names.iter().try_for_each(|name| {
                let removal = Removal::Named(Spanned {
                    value: self.name_text(name, &site.env)?,
                    span: name.span,
                });
                self.node_mut(owner).nest.remove(site.rank, removal);
                Ok(())
            }),
            (S::RemoveAll(classes), Some(owner)) => classes.iter().try_for_each(|class| {
                let Some(&(Type::Class(class), _)) = self.declared.types.get(&class.value) else {
                    return Err(Failed);
                };
                self.node_mut(owner).nest.remove(site.rank, Removal::All(class));
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    /// In a multiclass, a name that does not mention `NAME` follows it.
    fn record_name(&mut self, term: &'a Term, site: &Site) -> Eval<Name> {
        let text = self.name_text(term, &site.env)?;
        let name: Name = match &site.prefix {
            Some(prefix) if !term.mentions("NAME") => format!("{prefix}{text}").into(),
            _ => text,
        };
        if name.is_empty() && self.sketch.is_some() {
            return Err(Failed);
        } else if name.is_empty() || name.len() > limits::NAME_BYTES {
            return Err(self
                .error(term.span, format!("a name must have 1 to {} bytes", limits::NAME_BYTES)));
        }
        Ok(name)
    }

    fn table(&mut self, table: &'a Table, site: &Site<'a>) -> Eval<()> {
        let column = name_column(table);
        let mut result = Ok(());
        for row in &table.rows {
            let name = column.and_then(|column| row.cells[column].as_ref());
            let parents = std::slice::from_ref(&table.class);
            let definition =
                Definition { parents, row: Some((row, column)), body: &[], site: site.clone() };
            let name = name.map(|name| self.record_name(name, site)).transpose();
            result = name
                .and_then(|name| self.declare(name, row.span, &row.doc, definition))
                .and(result);
        }
        result
    }

    fn instantiate(
        &mut self,
        name: &Spanned<Name>,
        application: &'a Application,
        site: &Site<'a>,
    ) -> Eval<()> {
        let template = *self.declared.multiclasses.get(&application.name.value).ok_or(Failed)?;
        let args = self
            .declared
            .multiclass_arguments(template, application, &mut Diagnostics::new())
            .ok_or(Failed)?;
        let span = application.name.span;
        if site.defm_depth >= limits::GENERATIONS {
            return Err(self.halt(
                span,
                format!("`defm` is nested more than {} levels deep", limits::GENERATIONS),
            ));
        }
        self.spend(32, span)?;
        let own_name = Stored { value: Data::String(name.value.clone()), span: name.span };
        let mut env = site
            .owner
            .map_or_else(Env::default, |owner| Env::default().with(Frame::MembersOf(owner)));
        env = env.with(Frame::Local("NAME".into(), own_name));
        for parameter in &template.parameters {
            let ty = self.declared_type(parameter, &env)?;
            let value =
                match (args.iter().find(|arg| arg.0 == parameter.name.span), &parameter.default) {
                    (Some((_, term)), _) => self.value(term, &site.env, &ty)?,
                    (None, default) => self.value(default.as_ref().ok_or(Failed)?, &env, &ty)?,
                };
            env = env.with(Frame::Local(parameter.name.value.clone(), value));
        }
        let origin = site.through(span, format!("in this expansion of `{}`", template.name.value));
        let inner = Site {
            env,
            origin,
            prefix: Some(name.value.clone()),
            defm_depth: site.defm_depth + 1,
            ..site.clone()
        };
        for parent in &template.parents {
            self.deeper(span, |this| this.instantiate(name, parent, &inner))?;
        }
        self.expand_all(&template.body, &inner)
    }

    fn extend(&mut self, term: &'a Term, body: &'a [Statement], site: &Site<'a>) -> Eval<()> {
        let name = self.name_text(term, &site.env)?;
        if site.lets.is_some() {
            return Err(self.error(term.span, "`let ... in` does not reach into `extend`"));
        }
        if self.globals.get(&name).is_some_and(|&id| self.node(id).is_started()) {
            let message = format!(
                "`{name}` is extended after its fields have decided a `foreach`, `if` or name"
            );
            return Err(self.error(term.span, message));
        }
        self.spend(8, term.span)?;
        self.extensions.entry(name).or_default().push(Extension {
            name: term.span,
            body,
            site: site.clone(),
        });
        Ok(())
    }

    pub(super) fn check_extensions(&mut self) {
        let orphans = self
            .extensions
            .iter()
            .filter(|(name, _)| !self.globals.contains_key(*name) && !self.globals_incomplete);
        let mut orphans: Vec<_> = orphans.map(|(name, all)| (all[0].name, name.clone())).collect();
        orphans.sort();
        for (span, name) in orphans.into_iter().take(limits::ERRORS) {
            let error = Diagnostic::error(span, format!("there is no record `{name}` to extend"));
            self.report(match self.declared.types.get(&name) {
                Some((Type::Class(_), _)) => {
                    error.help(format!("to extend the class, write `extend class {name}`"))
                }
                _ => error.suggest(&name, self.globals.keys()),
            });
            // What the extension would have declared is missing.
            self.globals_incomplete = true;
        }
    }

    fn declare(
        &mut self,
        name: Option<Name>,
        span: Span,
        doc: &Name,
        definition: Definition<'a>,
    ) -> Eval<()> {
        let (owner, rank) = (definition.site.owner, definition.site.rank);
        let id = self.create(name.clone(), span, doc.clone(), definition, owner)?;
        let earlier = match (owner, &name) {
            (Some(owner), _) => self.node_mut(owner).nest.add(rank, name.as_ref(), id),
            (None, name) => {
                self.top_level.push((rank, id));
                name.as_ref()
                    .map(|name| *self.globals.entry(name.clone()).or_insert(id))
                    .filter(|&first| first != id)
            }
        };
        let Some(name) = name.map(|value| Spanned { value, span }) else { return Ok(()) };
        let constant = self.declared.constant_by_name.get(&name.value).filter(|_| owner.is_none());
        let constant = constant.map(|&index| self.declared.constants[index].name.span);
        // A sketch takes both branches of an `if`.
        if let Some(first) = earlier
            .map(|first| self.node(first).span)
            .or(constant)
            .filter(|_| self.sketch.is_none())
        {
            self.report(defined_twice("the name", &name, first));
            self.node_mut(id).key = Memo::Done(Err(Failed));
        }
        Ok(())
    }

    /// Adds a record. `creator` is the record in whose body or field it stands.
    pub(super) fn create(
        &mut self,
        name: Option<Name>,
        span: Span,
        doc: Name,
        definition: Definition<'a>,
        creator: Option<RecordId>,
    ) -> Eval<RecordId> {
        self.spend(16, span)?;
        let generation = creator.map_or(0, |creator| self.node(creator).generation + 1);
        if generation > limits::GENERATIONS {
            return Err(self.halt(
                span,
                format!("records create records more than {} levels deep", limits::GENERATIONS),
            ));
        } else if self.nodes.len() >= limits::RECORDS {
            return Err(self.halt(span, format!("there are more than {} records", limits::RECORDS)));
        }
        self.nodes.push(Node::new(self.declared, name, span, doc, definition, creator, generation));
        Ok(RecordId(self.nodes.len() as u32 - 1))
    }

    /// `Class<arguments>` in an expression.
    pub(super) fn instance(
        &mut self,
        application: &'a Application,
        span: Span,
        env: &Env,
    ) -> Eval<RecordId> {
        if self.sketch.is_some() {
            return Err(self.sketch_arguments(application, env));
        }
        let Context { record: creator, mut origin, .. } = self.context.clone();
        if let Some(creator) = creator.filter(|&creator| !self.node(creator).span.contains(span)) {
            let text = format!("in `{}`", self.title(creator));
            origin = Origin::within(origin, self.node(creator).span, text);
        }
        let site = Site { env: env.clone(), origin, ..Site::default() };
        let definition =
            Definition { parents: std::slice::from_ref(application), row: None, body: &[], site };
        self.create(None, span, Name::default(), definition, creator)
    }

    fn bind_let(&mut self, id: RecordId, one: &'a Let, env: &Env, rank: Rank, conditional: bool) {
        let (layout, field) = (self.node(id).layout.clone(), &one.field);
        if let Some(&slot) = layout.by_name.get(&field.value) {
            return self.bind(
                id,
                slot,
                rank,
                field.span,
                Source::Let { one, env: env.clone(), conditional },
            );
        }
        self.node_mut(id).faulty = true;
        if !self.halted && !self.reported.contains(&field.span) {
            let error = Diagnostic::error(
                field.span,
                format!("`{}` has no field `{}`", self.title(id), field.value),
            );
            self.report(error.suggest(&field.value, layout.by_name.keys()));
        }
    }

    /// Applies the `let ... in` statements around a record, each as a body of its own from `rank` on.
    pub(super) fn bind_outer_lets(&mut self, id: RecordId, site: &Site<'a>, rank: &mut Rank) {
        for (lets, env) in site.outer_lets() {
            rank.body += 1;
            lets.iter()
                .for_each(|one| self.bind_let(id, one, &env.with(Frame::Body(id)), *rank, false));
        }
    }
}
