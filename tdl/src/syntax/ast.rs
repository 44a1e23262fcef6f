//! The syntax tree.

use crate::{BinaryOp, Name, Span, Spanned, UnaryOp};

pub type Ident = Spanned<Name>;

pub struct Statement {
    pub kind: StatementKind,
    pub doc: Name,
    /// The statement's first token.
    pub span: Span,
}

pub enum StatementKind {
    Include(Ident),
    Enum { name: Ident, members: Vec<(Ident, Name)> },
    Const { name: Ident, ty: Option<TypeSyntax>, value: Term },
    Class(Template),
    Multiclass(Template),
    ExtendClass { name: Ident, body: Vec<Statement> },
    Extend { name: Term, body: Vec<Statement> },
    Def { name: Option<Term>, parents: Vec<Application>, body: Vec<Statement> },
    Defm { name: Option<Term>, multiclasses: Vec<Application> },
    Table(Table),
    Foreach { variable: Ident, list: Term, body: Vec<Statement> },
    If { condition: Term, then: Vec<Statement>, otherwise: Vec<Statement> },
    LetIn { lets: Vec<Let>, body: Vec<Statement> },
    Let(Vec<Let>),
    Field(Declaration),
    Assert { condition: Term, message: Option<Term> },
    Inherit(Term),
    Remove(Vec<Term>),
    RemoveAll(Vec<Ident>),
}

/// A class or a multiclass.
pub struct Template {
    pub name: Ident,
    pub parameters: Vec<Declaration>,
    pub parents: Vec<Application>,
    pub body: Vec<Statement>,
}

/// A field or a parameter.
pub struct Declaration {
    pub doc: Name,
    pub is_key: bool,
    pub ty: TypeSyntax,
    pub name: Ident,
    pub default: Option<Term>,
}

pub enum TypeSyntax {
    Named(Ident),
    Bits(Term),
    List(Box<TypeSyntax>),
}

/// `Name<arguments>`
pub struct Application {
    pub name: Ident,
    pub args: Vec<Argument>,
}

pub struct Argument {
    pub name: Option<Ident>,
    pub value: Term,
}

pub struct Let {
    pub field: Ident,
    pub range: Option<BitRange>,
    pub value: Term,
}

/// `{high:low}` or `{high}`
pub struct BitRange {
    pub high: Term,
    pub low: Option<Term>,
    pub span: Span,
}

pub struct Table {
    pub class: Application,
    pub columns: Vec<Ident>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub doc: Name,
    pub span: Span,
    /// `None` stands for `_`.
    pub cells: Vec<Option<Term>>,
    /// A cell's term leaves out the parentheses round it; these offsets do not.
    pub cell_starts: Vec<u32>,
}

/// An expression as written.
pub struct Term {
    pub kind: TermKind,
    pub span: Span,
    /// The height of the tree, which the parser limits so that recursion over it is safe.
    pub height: usize,
}

pub enum TermKind {
    Unset,
    Bool(bool),
    /// Binary literals have a width.
    Int {
        value: i128,
        width: Option<u32>,
    },
    Float(f64),
    String(Name),
    Name(Name),
    List(Vec<Term>),
    Tuple(Vec<Term>),
    Concat(Vec<Term>),
    Paste(Vec<Term>),
    Unary(UnaryOp, Box<Term>),
    Binary(BinaryOp, Box<Term>, Box<Term>),
    Slice(Box<Term>, Box<BitRange>),
    Index(Box<Term>, Box<Term>),
    Field(Box<Term>, Ident),
    Call(Box<Term>, Vec<Argument>),
    Instance(Application),
    Binder(Box<Term>, Ident),
    If(Box<Term>, Box<Term>, Option<Box<Term>>),
    Block(Vec<(Vec<Ident>, Term)>, Option<Box<Term>>),
}

impl Term {
    pub fn new(kind: TermKind, span: Span) -> Self {
        let mut term = Term { kind, span, height: 0 };
        term.height = 1 + term.children().iter().map(|child| child.height).max().unwrap_or(0);
        term
    }

    pub fn as_name(&self) -> Option<&Name> {
        match &self.kind {
            TermKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Whether `name` occurs anywhere in the expression.
    pub fn mentions(&self, name: &str) -> bool {
        self.as_name().is_some_and(|own| &**own == name)
            || self.children().iter().any(|child| child.mentions(name))
    }

    pub fn children(&self) -> Vec<&Term> {
        use TermKind::*;
        match &self.kind {
            Unset | Bool(_) | Int { .. } | Float(_) | String(_) | Name(_) => Vec::new(),
            List(items) | Tuple(items) | Concat(items) | Paste(items) => items.iter().collect(),
            Unary(_, value) | Field(value, _) | Binder(value, _) => vec![value],
            Binary(_, a, b) | Index(a, b) => vec![a, b],
            Slice(value, range) => [&**value, &range.high].into_iter().chain(&range.low).collect(),
            Call(callee, args) => {
                [&**callee].into_iter().chain(args.iter().map(|arg| &arg.value)).collect()
            }
            Instance(application) => application.args.iter().map(|arg| &arg.value).collect(),
            If(condition, then, otherwise) => {
                [&**condition, then].into_iter().chain(otherwise.as_deref()).collect()
            }
            Block(statements, result) => {
                statements.iter().map(|(_, value)| value).chain(result.as_deref()).collect()
            }
        }
    }
}

impl Statement {
    /// The statements nested in this one.
    pub fn children(&self) -> impl Iterator<Item = &Statement> {
        use StatementKind::*;
        let (first, second): (&[Statement], &[Statement]) = match &self.kind {
            Class(template) | Multiclass(template) => (&template.body, &[]),
            ExtendClass { body, .. } | Extend { body, .. } | Def { body, .. } => (body, &[]),
            Foreach { body, .. } | LetIn { body, .. } => (body, &[]),
            If { then, otherwise, .. } => (then, otherwise),
            _ => (&[], &[]),
        };
        first.iter().chain(second)
    }

    /// The expressions of this statement, but not those of nested statements.
    pub fn terms(&self) -> Vec<&Term> {
        use StatementKind::*;
        fn arguments(applications: &[Application]) -> impl Iterator<Item = &Term> {
            applications.iter().flat_map(|application| &application.args).map(|arg| &arg.value)
        }
        match &self.kind {
            Include(_) | Enum { .. } | ExtendClass { .. } | RemoveAll(_) => Vec::new(),
            Const { value: term, .. } | Extend { name: term, .. } | Inherit(term) => vec![term],
            Foreach { list: term, .. } | If { condition: term, .. } => vec![term],
            Class(template) | Multiclass(template) => template
                .parameters
                .iter()
                .flat_map(Declaration::terms)
                .chain(arguments(&template.parents))
                .collect(),
            Def { name, parents: uses, .. } | Defm { name, multiclasses: uses } => {
                name.iter().chain(arguments(uses)).collect()
            }
            Table(table) => {
                let cells = table.rows.iter().flat_map(|row| row.cells.iter().flatten());
                arguments(std::slice::from_ref(&table.class)).chain(cells).collect()
            }
            LetIn { lets, .. } | Let(lets) => {
                let bounds = lets
                    .iter()
                    .flat_map(|one| &one.range)
                    .flat_map(|range| range.low.iter().chain([&range.high]));
                bounds.chain(lets.iter().map(|one| &one.value)).collect()
            }
            Field(declaration) => declaration.terms().collect(),
            Assert { condition, message } => message.iter().chain([condition]).collect(),
            Remove(names) => names.iter().collect(),
        }
    }
}

impl Declaration {
    /// The `n` of `bits<n>`.
    pub fn width(&self) -> Option<&Term> {
        match &self.ty {
            TypeSyntax::Bits(width) => Some(width),
            _ => None,
        }
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.width().into_iter().chain(&self.default)
    }
}
