//! Builds one record: lays out its fields, binds them, follows `inherit` and runs its bodies.

use std::sync::Arc;

use super::declare::{Declarations, declared_fields};
use super::expand::{Rank, Site};
use super::fields::{Fields, Source};
use super::members::Nest;
use super::scope::{Env, Frame};
use super::{Eval, Evaluator, Failed, Memo};
use crate::records::Origin;
use crate::schema::Layout;
use crate::syntax::ast::{Application, Declaration, Row, Statement, StatementKind, Term};
use crate::value::{Data, Stored};
use crate::{ClassId, Diagnostic, Field, Name, RecordId, Span, Type, limits};

/// The text that defines a record.
#[derive(Clone)]
pub struct Definition<'a> {
    pub parents: &'a [Application],
    /// A table row, and the position of its `name` cell.
    pub row: Option<(&'a Row, Option<usize>)>,
    pub body: &'a [Statement],
    pub site: Site<'a>,
}

/// A record under evaluation.
pub struct Node<'a> {
    pub name: Option<Name>,
    pub doc: Name,
    pub span: Span,
    pub origin: Option<Arc<Origin>>,
    pub definition: Definition<'a>,
    pub classes: Vec<ClassId>,
    pub owner: Option<RecordId>,
    pub creator: Option<RecordId>,
    /// The length of its chain of creators.
    pub generation: usize,

    pub built: Memo<()>,
    pub layout: Arc<Layout>,
    /// The fields that its own body or an ancestor's declares.
    own_fields: Vec<Arc<Field>>,
    pub fields: Fields<'a>,
    pub assertions: Vec<(&'a Term, Option<&'a Term>, Env)>,
    pub parent: Option<RecordId>,
    ancestors: usize,
    pub nest: Nest,
    pub key: Memo<Option<u32>>,
    /// A value meant for it was refused, so missing values and failed assertions are no further faults.
    pub faulty: bool,
}

impl<'a> Node<'a> {
    pub fn new(
        declared: &Declarations,
        name: Option<Name>,
        span: Span,
        doc: Name,
        definition: Definition<'a>,
        creator: Option<RecordId>,
        generation: usize,
    ) -> Self {
        let uses =
            definition.parents.iter().filter_map(|parent| declared.uses.get(&parent.name.span));
        let classes: Vec<ClassId> = uses.map(|class_use| class_use.class).collect();
        Self {
            built: if classes.len() == definition.parents.len() {
                Memo::Pending
            } else {
                Memo::Done(Err(Failed))
            },
            faulty: false,
            origin: definition.site.origin.clone(),
            owner: definition.site.owner,
            layout: declared.no_layout.clone(),
            own_fields: Vec::new(),
            fields: Fields::default(),
            assertions: Vec::new(),
            parent: None,
            ancestors: 0,
            nest: Nest::default(),
            key: Memo::Pending,
            name,
            doc,
            span,
            definition,
            classes,
            creator,
            generation,
        }
    }

    pub fn is_started(&self) -> bool {
        matches!(self.built, Memo::Running | Memo::Done(Ok(())))
    }

    /// Whether one of its classes could not be resolved.
    pub fn has_unknown_class(&self) -> bool {
        self.classes.len() < self.definition.parents.len()
    }
}

/// The statements of a record's bodies that must wait until its plain ones have run.
#[derive(Default)]
struct Waiting<'a> {
    inherits: Vec<(&'a Term, Env)>,
    statements: Vec<(&'a Statement, Site<'a>)>,
}

impl<'a> Evaluator<'a> {
    /// Succeeds at once for a record that is being built: its own statements may read its fields.
    pub(super) fn build(&mut self, id: RecordId) -> Eval<()> {
        match self.node(id).built {
            Memo::Pending => {}
            Memo::Running => return Ok(()),
            Memo::Done(result) => return result,
        }
        self.node_mut(id).built = Memo::Running;
        let span = self.node(id).span;
        let result = self
            .within(self.context_of(id, None), |this| this.deeper(span, |this| this.assemble(id)));
        self.node_mut(id).built = Memo::Done(result);
        result
    }

    fn assemble(&mut self, id: RecordId) -> Eval<()> {
        let definition = self.node(id).definition.clone();
        let bodies = self.own_bodies(id, &definition);
        let layout = self.lay_out(id, &bodies);
        self.spend(8 * (layout.slots.len() + layout.classes.len()), self.node(id).span)?;
        self.node_mut(id).fields.grow(layout.slots.len());

        let (mut rank, mut waiting) = (Rank::default(), Waiting::default());
        for &class in &layout.classes {
            self.apply_class(id, class, &mut rank, &mut waiting);
        }
        rank.body += 1;
        let env = definition.site.env.with(Frame::ArgumentsOf(id));
        self.bind_arguments(id, definition.parents, &env, rank);
        self.bind_cells(id, &definition, &env, rank);
        self.bind_outer_lets(id, &definition.site, &mut rank);
        rank.body += 1;
        for (body, site) in &bodies {
            self.apply_body(id, body, site, &mut rank, &mut waiting);
        }

        if let [(first, _), (second, _), ..] = waiting.inherits[..] {
            let error = Diagnostic::error(second.span, "a record can `inherit` only one other");
            return Err(self.report(error.label(first.span, "it inherits this one")));
        }
        if self.sketch == Some(id) {
            self.node_mut(id).nest.incomplete |= !waiting.inherits.is_empty();
        } else if let Some((term, env)) = waiting.inherits.pop() {
            self.inherit(id, term, &env)?;
        }
        for (statement, site) in waiting.statements {
            if self.expand(statement, &site).is_err() {
                let node = self.node_mut(id);
                (node.nest.incomplete, node.faulty) = (true, true);
            }
        }
        Ok(())
    }

    /// The record's body, then its extensions.
    fn own_bodies(
        &self,
        id: RecordId,
        definition: &Definition<'a>,
    ) -> Vec<(&'a [Statement], Site<'a>)> {
        let name = self.node(id).name.as_ref().filter(|&name| self.globals.get(name) == Some(&id));
        let mut extensions: Vec<_> =
            name.and_then(|name| self.extensions.get(name)).into_iter().flatten().collect();
        extensions.sort_by_key(|extension| extension.site.rank);
        let extensions = extensions.into_iter().map(|extension| (extension.body, &extension.site));
        let bodies = [(definition.body, &definition.site)].into_iter().chain(extensions);
        let inside = |outer: &Site| Site {
            env: outer.env.with(Frame::Body(id)),
            owner: Some(id),
            origin: outer.origin.clone(),
            ..Site::default()
        };
        bodies
            .filter(|(body, _)| !body.is_empty())
            .map(|(body, site)| (body, inside(site)))
            .collect()
    }

    fn lay_out(&mut self, id: RecordId, bodies: &[(&'a [Statement], Site)]) -> Arc<Layout> {
        let declared = self.declared;
        let mut layout = match &self.nodes[id.index()].classes[..] {
            [class] => declared.class(*class).layout.clone(),
            classes => {
                let merged = self.merged_layouts.entry(classes.to_vec()).or_insert_with(|| {
                    let mut layout = Layout::default();
                    classes.iter().for_each(|&class| {
                        declared.add_ancestry(&mut layout, class, &mut self.errors)
                    });
                    Arc::new(layout)
                });
                merged.clone()
            }
        };
        let declarations = || bodies.iter().flat_map(|(body, _)| declared_fields(body));
        if declarations().next().is_some() {
            let from_classes = layout.slots.len();
            declared.add_fields(Arc::make_mut(&mut layout), declarations(), &mut self.errors);
            self.node_mut(id).own_fields = layout.slots[from_classes..].to_vec();
        }
        self.node_mut(id).layout = layout.clone();
        layout
    }

    fn apply_class(
        &mut self,
        id: RecordId,
        class: ClassId,
        rank: &mut Rank,
        waiting: &mut Waiting<'a>,
    ) {
        let info = self.declared.class(class);
        let env = Env::default().with(Frame::Class(class, id));
        rank.body += 1;
        self.bind_arguments(id, &info.template.parents, &env, *rank);
        for parameter in &info.template.parameters {
            let slot = self.bind_declaration(id, parameter, &env);
            // A parameter named like an inherited field of its type sets that field.
            let layout = &self.node(id).layout;
            let named = layout.by_name[&parameter.name.value];
            if !layout.slots[named].is_parameter && layout.slots[named].ty == layout.slots[slot].ty
            {
                self.bind(id, named, *rank, parameter.name.span, Source::Field(id, slot));
            }
        }
        rank.body += 1;
        let site =
            Site { env, owner: Some(id), origin: self.node(id).origin.clone(), ..Site::default() };
        for body in &info.bodies {
            self.apply_body(id, body, &site, rank, waiting);
        }
    }

    fn apply_body(
        &mut self,
        id: RecordId,
        body: &'a [Statement],
        site: &Site<'a>,
        rank: &mut Rank,
        waiting: &mut Waiting<'a>,
    ) {
        let mut site = site.clone();
        for statement in body {
            rank.statement += 1;
            site.rank = *rank;
            match &statement.kind {
                StatementKind::Field(declaration) => {
                    _ = self.bind_declaration(id, declaration, &site.env)
                }
                StatementKind::Inherit(term) => waiting.inherits.push((term, site.env.clone())),
                _ if !self.is_plain(statement, &site) => {
                    waiting.statements.push((statement, site.clone()))
                }
                _ => {
                    let failed = self.expand(statement, &site).is_err();
                    self.node_mut(id).nest.incomplete |= failed;
                }
            }
        }
    }

    fn bind_declaration(&mut self, id: RecordId, declaration: &'a Declaration, env: &Env) -> usize {
        let slot = self.node(id).layout.by_declaration[&declaration.name.span];
        self.node_mut(id).fields.declare(slot, declaration, env);
        slot
    }

    fn bind_arguments(&mut self, id: RecordId, parents: &'a [Application], env: &Env, rank: Rank) {
        let declared = self.declared;
        for class_use in parents.iter().filter_map(|parent| declared.uses.get(&parent.name.span)) {
            self.node_mut(id).faulty |= class_use.faulty;
            for &(declaration, term) in &class_use.args {
                let slot = self.node(id).layout.by_declaration[&declaration];
                self.bind(id, slot, rank, term.span, Source::Argument(term, env.clone()));
            }
        }
    }

    fn bind_cells(&mut self, id: RecordId, definition: &Definition<'a>, env: &Env, rank: Rank) {
        let Some((row, name_column)) = definition.row else { return };
        let columns = &self.declared.uses[&definition.parents[0].name.span].columns;
        for (column, cell) in columns.iter().zip(&row.cells).enumerate() {
            let (Some(declaration), Some(term)) = cell else { continue };
            let source = match &self.node(id).name {
                Some(name) if name_column == Some(column) => {
                    Source::Given(Stored { value: Data::String(name.clone()), span: term.span })
                }
                _ => Source::Argument(term, env.clone()),
            };
            self.bind(
                id,
                self.node(id).layout.by_declaration[declaration],
                rank,
                term.span,
                source,
            );
        }
    }

    fn inherit(&mut self, id: RecordId, term: &'a Term, env: &Env) -> Eval<()> {
        let value = self.value(term, env, &Type::Any)?;
        let parent = match value.value {
            Data::Unset => return Ok(()),
            Data::Record(parent) => parent,
            _ => return Err(self.mismatch(&value, term.span, "a record")),
        };
        if matches!(self.node(parent).built, Memo::Running) {
            let error = Diagnostic::error(
                value.span,
                format!("`{}` inherits from itself", self.title(parent)),
            );
            return Err(self.report(error.label(self.node(parent).span, "the cycle starts here")));
        }
        self.build(parent)?;
        let ancestors = self.node(parent).ancestors + 1;
        if ancestors > limits::GENERATIONS {
            return Err(self.error(
                value.span,
                format!("records inherit more than {} levels deep", limits::GENERATIONS),
            ));
        }
        let (theirs, their_own) =
            (self.node(parent).layout.clone(), self.node(parent).own_fields.clone());
        self.spend(8 * theirs.slots.len(), term.span)?;
        let parent_is_faulty = self.node(parent).faulty;
        let node = self.node_mut(id);
        (node.parent, node.ancestors) = (Some(parent), ancestors);
        node.faulty |= parent_is_faulty;
        let declared_here = node.layout.slots.len();
        for field in their_own {
            if !node.layout.by_name.contains_key(&field.name) {
                let layout = Arc::make_mut(&mut node.layout);
                layout.by_name.insert(field.name.clone(), layout.slots.len());
                layout.slots.push(field.clone());
                node.own_fields.push(field);
            }
        }
        let ours = node.layout.clone();
        node.fields.grow(ours.slots.len());
        for (slot, field) in ours.visible().filter(|(_, field)| !field.is_parameter) {
            let Some(&from) =
                theirs.by_name.get(&field.name).filter(|&&from| theirs.slots[from].ty == field.ty)
            else {
                continue;
            };
            // A class's default is not copied but computed afresh, from the heir's fields.
            if let Some(span) = self.node(parent).fields.set_at(from, slot >= declared_here) {
                self.bind(id, slot, Rank::INHERITED, span, Source::Field(parent, from));
            }
        }
        Ok(())
    }

    pub(super) fn check_assertions(&mut self, id: RecordId) {
        for (condition, message, env) in std::mem::take(&mut self.node_mut(id).assertions) {
            if !self.node(id).faulty || self.sketch.is_some() {
                let _ = self.within(self.context_of(id, env.class()), |this| {
                    this.assert(condition, message, &env)
                });
            }
        }
    }

    pub(super) fn assert(
        &mut self,
        condition: &'a Term,
        message: Option<&'a Term>,
        env: &Env,
    ) -> Eval<()> {
        if self.boolean(condition, env)? || self.sketch.is_some() {
            return Ok(());
        }
        let message = message.map(|message| self.text(message, env)).transpose()?;
        let message = message.as_deref().unwrap_or("assertion failed");
        // Each record that breaks a class's rule is a fault of its own.
        Err(
            match self
                .context
                .record
                .filter(|_| self.context.class.is_some())
                .map(|id| self.node(id).span)
            {
                Some(span) => self.report(
                    Diagnostic::error(span, message).label(condition.span, "this is false"),
                ),
                None => self.error(condition.span, message),
            },
        )
    }
}
