//! Resolves what needs no evaluation: enums, classes and their layouts, and the types of fields.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments::ClassUse;
use crate::schema::Layout;
use crate::syntax::ast::{
    Declaration, Ident, Statement, StatementKind, Template, Term, TermKind, TypeSyntax,
};
use crate::{
    ClassId, Diagnostic, Diagnostics, Enum, EnumId, Field, Name, Span, Type, Variant, limits,
};

#[derive(Default)]
pub struct Declarations<'a> {
    pub enums: Vec<Enum>,
    variants: Vec<FxHashMap<Name, usize>>,
    pub classes: Vec<ClassInfo<'a>>,
    /// Classes and enums share one namespace.
    pub types: FxHashMap<Name, (Type, Span)>,
    pub multiclasses: FxHashMap<Name, &'a Template>,
    pub constants: Vec<Constant<'a>>,
    pub constant_by_name: FxHashMap<Name, usize>,
    /// Every field and parameter, by the span of its name.
    pub fields: FxHashMap<Span, Arc<Field>>,
    /// Every use of a class that exists, by the span of the class's name.
    pub uses: FxHashMap<Span, ClassUse<'a>>,
    pub no_layout: Arc<Layout>,
}

pub struct ClassInfo<'a> {
    pub template: &'a Template,
    pub doc: Name,
    /// Its own body, then its extensions.
    pub bodies: Vec<&'a [Statement]>,
    pub layout: Arc<Layout>,
    /// An ancestor is unknown or part of a cycle, so nothing can be said about its records.
    pub broken: bool,
}

pub struct Constant<'a> {
    pub name: &'a Ident,
    pub ty: Type,
    pub value: &'a Term,
}

#[derive(Clone, Copy)]
enum Progress {
    Started,
    Done { generation: usize },
}

/// The state of the walk that lays out parents before their heirs.
struct Layouts<'a> {
    state: Vec<Option<Progress>>,
    path: Vec<(ClassId, &'a Ident)>,
    fields: usize,
}

pub fn defined_twice(what: &str, name: &Ident, first: Span) -> Diagnostic {
    let label = if first == name.span { "each expansion defines it" } else { "first defined here" };
    Diagnostic::error(name.span, format!("{what} `{}` is defined twice", name.value))
        .label(first, label)
}

impl<'a> ClassInfo<'a> {
    pub fn name(&self) -> &'a str {
        &self.template.name.value
    }

    fn declarations(&self) -> impl Iterator<Item = &'a Declaration> {
        self.template
            .parameters
            .iter()
            .chain(self.bodies.iter().flat_map(|body| declared_fields(body)))
    }
}

pub fn declared_fields(body: &[Statement]) -> impl Iterator<Item = &Declaration> {
    body.iter().filter_map(|statement| match &statement.kind {
        StatementKind::Field(declaration) => Some(declaration),
        _ => None,
    })
}

impl<'a> Declarations<'a> {
    pub fn collect(files: &'a [Vec<Statement>], errors: &mut Diagnostics) -> Self {
        let mut this = Self::default();
        let top_level = || files.iter().flatten();
        top_level().for_each(|statement| this.name_types(statement, errors));
        top_level().for_each(|statement| this.type_fields(statement, errors));
        let mut layouts =
            Layouts { state: vec![None; this.classes.len()], path: Vec::new(), fields: 0 };
        (0..this.classes.len())
            .for_each(|class| this.lay_out(ClassId(class), &mut layouts, errors));
        top_level().for_each(|statement| this.resolve_uses(statement, errors));
        this
    }

    pub fn class(&self, id: ClassId) -> &ClassInfo<'a> {
        &self.classes[id.0]
    }

    pub fn is_a(&self, class: ClassId, ancestor: ClassId) -> bool {
        self.class(class).layout.classes.contains(&ancestor) || self.class(class).broken
    }

    pub fn variant(&self, id: EnumId, name: &str) -> Option<usize> {
        self.variants[id.0].get(name).copied()
    }

    pub fn find_class(&self, name: &Ident, errors: &mut Diagnostics) -> Option<ClassId> {
        let error = || Diagnostic::error(name.span, format!("there is no class `{}`", name.value));
        match self.types.get(&name.value) {
            Some((Type::Class(id), _)) => return Some(*id),
            _ if errors.len() > limits::ERRORS => {}
            Some((_, span)) => errors.push(error().label(*span, "this is an enum")),
            None if self.multiclasses.contains_key(&name.value) => {
                errors.push(error().help("use a multiclass with `defm`"))
            }
            None => {
                errors.push(error().suggest(&name.value, self.classes.iter().map(ClassInfo::name)))
            }
        }
        None
    }

    fn name_types(&mut self, statement: &'a Statement, errors: &mut Diagnostics) {
        let doc = statement.doc.clone();
        let (name, ty) = match &statement.kind {
            StatementKind::Enum { name, members } => {
                let id = EnumId(self.enums.len());
                let (mut variants, mut by_name) = (Vec::new(), FxHashMap::default());
                for (index, (member, doc)) in members.iter().enumerate() {
                    if let Some(first) = by_name.insert(member.value.clone(), index) {
                        errors.push(defined_twice("the member", member, members[first].0.span));
                    }
                    variants.push(Variant {
                        name: member.value.clone(),
                        doc: doc.clone(),
                        span: member.span,
                        owner: id,
                        index,
                    });
                }
                self.variants.push(by_name);
                self.enums.push(Enum {
                    id,
                    name: name.value.clone(),
                    doc,
                    span: name.span,
                    variants,
                });
                (name, Type::Enum(id))
            }
            StatementKind::Class(template) => {
                if !template.name.value.starts_with(char::is_uppercase) {
                    errors.push(Diagnostic::error(
                        template.name.span,
                        "the name of a class must start with a capital",
                    ));
                }
                let layout = self.no_layout.clone();
                self.classes.push(ClassInfo {
                    template,
                    doc,
                    bodies: vec![&template.body],
                    layout,
                    broken: false,
                });
                (&template.name, Type::Class(ClassId(self.classes.len() - 1)))
            }
            StatementKind::Multiclass(template) => {
                if let Some(first) = self.multiclasses.insert(template.name.value.clone(), template)
                {
                    errors.push(defined_twice("the multiclass", &template.name, first.name.span));
                }
                return;
            }
            _ => return,
        };
        match self.types.entry(name.value.clone()) {
            Entry::Occupied(first) => errors.push(defined_twice("the type", name, first.get().1)),
            Entry::Vacant(entry) => _ = entry.insert((ty, name.span)),
        }
    }

    fn type_fields(&mut self, statement: &'a Statement, errors: &mut Diagnostics) {
        match &statement.kind {
            StatementKind::Class(template) | StatementKind::Multiclass(template) => {
                template
                    .parameters
                    .iter()
                    .for_each(|parameter| self.type_field(parameter, true, errors));
            }
            StatementKind::Field(declaration) => self.type_field(declaration, false, errors),
            StatementKind::ExtendClass { name, body } => {
                if let Some(class) = self.find_class(name, errors) {
                    self.classes[class.0].bodies.push(body);
                }
            }
            StatementKind::Const { name, ty, value } => {
                if let Some(first) =
                    self.constant_by_name.insert(name.value.clone(), self.constants.len())
                {
                    errors.push(defined_twice(
                        "the constant",
                        name,
                        self.constants[first].name.span,
                    ));
                }
                let ty = ty.as_ref().map_or(Type::Any, |ty| self.resolve_type(ty, false, errors));
                self.constants.push(Constant { name, ty, value });
            }
            _ => {}
        }
        statement.children().for_each(|child| self.type_fields(child, errors));
    }

    fn type_field(
        &mut self,
        declaration: &Declaration,
        is_parameter: bool,
        errors: &mut Diagnostics,
    ) {
        let Declaration { doc, is_key, ty, name, .. } = declaration;
        let ty = self.resolve_type(ty, true, errors);
        let field = Field {
            name: name.value.clone(),
            ty,
            doc: doc.clone(),
            span: name.span,
            is_key: *is_key,
            is_parameter,
        };
        self.fields.insert(name.span, Arc::new(field));
    }

    fn resolve_type(
        &self,
        ty: &TypeSyntax,
        may_compute_width: bool,
        errors: &mut Diagnostics,
    ) -> Type {
        let error = match ty {
            TypeSyntax::List(element) => {
                let element = self.resolve_type(element, false, errors);
                return if element == Type::Any { element } else { Type::List(element.into()) };
            }
            TypeSyntax::Bits(width) => match width.kind {
                TermKind::Int { value, .. } => match super::types::checked_width(value, width.span)
                {
                    Ok(width) => return Type::Bits(Some(width)),
                    Err(error) => error,
                },
                _ if may_compute_width => return Type::Bits(None),
                _ => Diagnostic::error(
                    width.span,
                    "in a list or a constant, the width must be a number",
                ),
            },
            TypeSyntax::Named(name) => match (&*name.value, self.types.get(&name.value)) {
                ("bool", _) => return Type::Bool,
                ("int", _) => return Type::Int,
                ("string", _) => return Type::String,
                ("expr", _) => return Type::Expr,
                (_, Some((ty, _))) => return ty.clone(),
                _ if errors.len() > limits::ERRORS => return Type::Any,
                (text, None) => {
                    let known = self
                        .types
                        .keys()
                        .map(|name| &**name)
                        .chain(["bool", "int", "string", "expr"]);
                    Diagnostic::error(name.span, format!("there is no type `{text}`"))
                        .suggest(text, known)
                }
            },
        };
        errors.push(error);
        Type::Any
    }

    fn lay_out(&mut self, id: ClassId, layouts: &mut Layouts<'a>, errors: &mut Diagnostics) {
        if layouts.state[id.0].is_some() {
            return;
        }
        layouts.state[id.0] = Some(Progress::Started);
        let template = self.class(id).template;
        let (mut layout, mut broken, mut generation) = (Layout::default(), false, 1);
        for parent in &template.parents {
            let found = self.find_class(&parent.name, errors);
            layouts.path.push((id, &parent.name));
            if let Some(found) = found.filter(|_| layouts.path.len() <= limits::GENERATIONS) {
                self.lay_out(found, layouts, errors);
            }
            match found.map(|found| (found, layouts.state[found.0])) {
                None => broken = true,
                Some((found, _)) if self.class(found).broken => broken = true,
                Some((found, Some(Progress::Done { generation: above })))
                    if above < limits::GENERATIONS =>
                {
                    generation = generation.max(above + 1);
                    if layouts.fields <= limits::CLASS_FIELDS {
                        self.add_ancestry(&mut layout, found, errors);
                    }
                }
                Some((found, Some(Progress::Started))) => {
                    errors.push(self.inheritance_cycle(found, &layouts.path));
                    broken = true;
                }
                Some(_) => {
                    let message =
                        format!("classes inherit more than {} levels deep", limits::GENERATIONS);
                    errors.push(Diagnostic::error(parent.name.span, message));
                    broken = true;
                }
            }
            layouts.path.pop();
        }
        if layout.classes.len() > limits::ANCESTORS {
            let message = format!("this class has more than {} ancestors", limits::ANCESTORS);
            errors.push(Diagnostic::error(template.name.span, message));
            (layout, broken) = (Layout::default(), true);
        }
        self.add_class(&mut layout, id, errors);
        layouts.fields += layout.slots.len() + layout.classes.len();
        if layouts.fields > limits::CLASS_FIELDS {
            errors.push(Diagnostic::unplaced(format!(
                "the classes have more than {} fields",
                limits::CLASS_FIELDS
            )));
            broken = true;
        }
        layouts.state[id.0] = Some(Progress::Done { generation });
        (self.classes[id.0].layout, self.classes[id.0].broken) = (Arc::new(layout), broken);
    }

    fn inheritance_cycle(&self, class: ClassId, path: &[(ClassId, &Ident)]) -> Diagnostic {
        let class_name = &self.class(class).template.name;
        let error = Diagnostic::error(
            class_name.span,
            format!("the class `{}` inherits from itself", class_name.value),
        );
        path.iter().skip_while(|step| step.0 != class).fold(error, |error, (heir, parent)| {
            error.label(
                parent.span,
                format!("`{}` inherits from `{}`", self.class(*heir).name(), parent.value),
            )
        })
    }

    /// Adds a class and those of its ancestors that `layout` lacks.
    pub fn add_ancestry(&self, layout: &mut Layout, class: ClassId, errors: &mut Diagnostics) {
        let present: FxHashSet<ClassId> = layout.classes.iter().copied().collect();
        for &ancestor in
            self.class(class).layout.classes.iter().filter(|ancestor| !present.contains(ancestor))
        {
            self.add_class(layout, ancestor, errors);
        }
    }

    fn add_class(&self, layout: &mut Layout, class: ClassId, errors: &mut Diagnostics) {
        layout.classes.push(class);
        self.add_fields(layout, self.class(class).declarations(), errors);
    }

    /// Adds the declarations of one class or def. A field declared again with its type keeps its slot.
    pub fn add_fields<'d>(
        &self,
        layout: &mut Layout,
        declarations: impl Iterator<Item = &'d Declaration>,
        errors: &mut Diagnostics,
    ) {
        let mut own = FxHashMap::default();
        for Declaration { name, .. } in declarations {
            let field = &self.fields[&name.span];
            let inherited =
                layout.by_name.get(&name.value).map(|&slot| (slot, &layout.slots[slot]));
            let mut slot = layout.slots.len();
            match (own.insert(&name.value, name.span), inherited) {
                (Some(first), _) => errors.push(defined_twice("the field", name, first)),
                (None, Some(_)) if field.is_parameter => {}
                (None, Some((shared, first))) if first.ty == field.ty && !first.is_parameter => {
                    slot = shared
                }
                (None, Some((_, first))) => {
                    errors.push(
                        defined_twice("the field", name, first.span).help("to set it, use `let`"),
                    );
                }
                (None, None) => _ = layout.by_name.insert(name.value.clone(), slot),
            }
            if slot == layout.slots.len() {
                layout.slots.push(field.clone());
            }
            layout.by_declaration.insert(name.span, slot);
        }
    }
}
