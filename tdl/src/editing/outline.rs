//! The names that a file declares in so many words. Those that it computes are known only after loading.

use crate::syntax::ast::{Declaration, Ident, Statement, StatementKind, Term};
use crate::{Diagnostics, File, Name, Span, syntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Class,
    Multiclass,
    Enum,
    Variant,
    Constant,
    Record,
    /// Or a parameter.
    Field,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: Name,
    pub kind: SymbolKind,
    pub span: Span,
    pub doc: Name,
    /// The class, record or enum in which it is declared.
    pub container: Option<Name>,
}

/// The declarations of `file`, less any that a syntax error hides.
pub fn outline(file: &File) -> Vec<Symbol> {
    let symbols = crate::on_large_stack(|| {
        let mut outline = Outline::default();
        for statement in syntax::parse(file.index, &file.text, &mut Diagnostics::new()) {
            outline.visit(&statement, None);
        }
        Ok(outline.symbols)
    });
    symbols.unwrap_or_default()
}

#[derive(Default)]
struct Outline {
    symbols: Vec<Symbol>,
}

impl Outline {
    fn add(&mut self, name: &Ident, kind: SymbolKind, doc: &Name, container: Option<&Name>) {
        let (doc, container) = (doc.clone(), container.cloned());
        self.symbols.push(Symbol {
            name: name.value.clone(),
            kind,
            span: name.span,
            doc,
            container,
        });
    }

    fn add_record(&mut self, name: Option<&Term>, doc: &Name, container: Option<&Name>) {
        if let Some((term, value)) = name.and_then(|term| Some((term, term.as_name()?.clone()))) {
            self.add(&Ident { value, span: term.span }, SymbolKind::Record, doc, container);
        }
    }

    fn add_field(&mut self, field: &Declaration, container: Option<&Name>) {
        self.add(&field.name, SymbolKind::Field, &field.doc, container);
    }

    fn visit(&mut self, statement: &Statement, container: Option<&Name>) {
        use StatementKind::*;
        let doc = &statement.doc;
        let mut inner = container;
        match &statement.kind {
            Enum { name, members } => {
                self.add(name, SymbolKind::Enum, doc, None);
                for (member, doc) in members {
                    self.add(member, SymbolKind::Variant, doc, Some(&name.value));
                }
            }
            Const { name, .. } => self.add(name, SymbolKind::Constant, doc, None),
            Class(template) | Multiclass(template) => {
                let is_class = matches!(statement.kind, Class(_));
                let kind = if is_class { SymbolKind::Class } else { SymbolKind::Multiclass };
                self.add(&template.name, kind, doc, None);
                inner = Some(&template.name.value);
                template.parameters.iter().for_each(|parameter| self.add_field(parameter, inner));
            }
            ExtendClass { name, .. } => inner = Some(&name.value),
            Extend { name, .. } => inner = name.as_name(),
            Def { name, .. } => {
                self.add_record(name.as_ref(), doc, container);
                inner = name.as_ref().and_then(Term::as_name).or(container);
            }
            Table(table) => {
                let column = table.columns.iter().position(|column| &*column.value == "name");
                for row in &table.rows {
                    let name = column.and_then(|column| row.cells[column].as_ref());
                    self.add_record(name, &row.doc, container);
                }
            }
            Field(field) => self.add_field(field, container),
            _ => {}
        }
        statement.children().for_each(|child| self.visit(child, inner));
    }
}
