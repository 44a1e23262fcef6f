//! Definitions, hovers and completions. Each starts from the declarations that may be named at the cursor.

use std::collections::BTreeMap;

use gfxc_generator::book::markdown;
use gfxc_generator::inspect::{is_default, spell_field};
use gfxc_tdl::editing::{Cursor, KEYWORDS, Place, Symbol, SymbolKind};
use gfxc_tdl::{Field, File, Record, Records, Type};
use serde_json::{Value as Json, json};

use super::places;
use super::workspace::Workspace;
use crate::json::type_name;
use crate::show::heading;

pub struct Query<'a> {
    workspace: &'a Workspace<'a>,
    records: Option<&'a Records>,
    file: &'a File,
    cursor: Cursor<'a>,
}

/// Something that has a name.
#[derive(Clone, Copy)]
enum Named<'a> {
    Declared(&'a Symbol),
    Record(Record<'a>),
}

impl<'a> Named<'a> {
    fn name(self) -> &'a str {
        match self {
            Named::Declared(symbol) => &symbol.name,
            Named::Record(record) => record.name(),
        }
    }

    fn doc(self) -> &'a str {
        match self {
            Named::Declared(symbol) => &symbol.doc,
            Named::Record(record) => record.doc(),
        }
    }

    /// The protocol's `CompletionItemKind`.
    fn icon(self) -> u8 {
        let kind =
            if let Named::Declared(symbol) = self { symbol.kind } else { SymbolKind::Record };
        match kind {
            SymbolKind::Field => 5,
            SymbolKind::Class | SymbolKind::Multiclass => 7,
            SymbolKind::Record => 12,
            SymbolKind::Enum => 13,
            SymbolKind::Variant => 20,
            SymbolKind::Constant => 21,
        }
    }
}

impl<'a> Query<'a> {
    pub fn new(workspace: &'a Workspace, file: &'a File, offset: usize) -> Self {
        let records = workspace.loaded.as_ref().map(|(_, records)| records);
        Query { workspace, records, file, cursor: Cursor::at(file.text(), offset) }
    }

    pub fn definition(&self) -> Json {
        self.meanings().into_iter().filter_map(|named| self.location(named)).collect()
    }

    pub fn hover(&self) -> Json {
        let Some(&named) = self.meanings().first() else { return Json::Null };
        let signature = self.signature(named);
        let longest_run = signature.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        let text =
            format!("{fence}tdl\n{signature}\n{fence}\n\n{}", markdown::paragraphs(named.doc()));
        json!({
            "contents": {"kind": "markdown", "value": text.trim_end()},
            "range": places::range(self.file, self.cursor.word.clone()),
        })
    }

    pub fn completion(&self) -> Json {
        const KEYWORD: u8 = 14;
        let mut items = BTreeMap::new();
        for named in self.candidates() {
            let item = || json!({"label": named.name(), "kind": named.icon(), "documentation": named.doc()});
            items.entry(named.name()).or_insert_with(item);
        }
        let words: &[&str] = match (&self.cursor.place, self.expected()) {
            (Place::Statement, _) => &KEYWORDS,
            (_, Some(Type::Bool)) => &["true", "false"],
            _ => &[],
        };
        items.extend(words.iter().map(|&word| (word, json!({"label": word, "kind": KEYWORD}))));
        items.into_values().collect()
    }

    /// What the word at the cursor names: the nearest thing that fits there, or else all of that name.
    fn meanings(&self) -> Vec<Named<'a>> {
        let word = &self.file.text()[self.cursor.word.clone()];
        let is_it = |named: &Named| !word.is_empty() && named.name() == word;
        let mut in_scope = self.candidates().into_iter().chain(self.visible());
        match in_scope.find(is_it) {
            Some(nearest) => vec![nearest],
            None => self.declared(|_| true).filter(is_it).collect(),
        }
    }

    /// What may stand at the cursor, nearest first.
    fn candidates(&self) -> Vec<Named<'a>> {
        use SymbolKind::{Class, Enum, Multiclass};
        let receivers = self.cursor.receivers.iter();
        let fields = receivers.flat_map(|name| self.fields_of(name));
        match self.cursor.place {
            Place::Text => Vec::new(),
            Place::Statement => {
                self.declared(|symbol| matches!(symbol.kind, Class | Enum)).collect()
            }
            Place::Class => {
                self.declared(|symbol| matches!(symbol.kind, Class | Multiclass | Enum)).collect()
            }
            Place::Field => fields.collect(),
            Place::MemberOf(owner) => {
                let loaded = self.visible_records().find(|record| record.name() == owner);
                let members = loaded.into_iter().flat_map(Record::members).map(Named::Record);
                let all = members.chain(self.fields_of(owner)).chain(self.declared_in(owner));
                all.filter(|named| !named.name().is_empty()).collect()
            }
            Place::Argument(_) => self.values().into_iter().chain(fields).collect(),
            Place::ValueOf(_) | Place::Value => self.values(),
        }
    }

    /// What has the expected type, as far as that is known.
    fn values(&self) -> Vec<Named<'a>> {
        match (self.expected(), self.records) {
            (Some(Type::Enum(id)), Some(records)) => {
                self.declared_in(&records.enum_by_id(*id).name).collect()
            }
            (Some(Type::Class(id)), Some(_)) => {
                let fits = |record: &Record| record.classes().any(|class| class.is_a(*id));
                self.visible_records().filter(fits).map(Named::Record).collect()
            }
            (Some(Type::Bool | Type::Int | Type::String | Type::Bits(_)), _) => {
                let containers = self.cursor.containers.iter();
                let constants = self.declared(|symbol| symbol.kind == SymbolKind::Constant);
                containers.flat_map(|name| self.fields_of(name)).chain(constants).collect()
            }
            _ => self.visible().collect(),
        }
    }

    /// The type of the value at the cursor, or of its elements.
    fn expected(&self) -> Option<&'a Type> {
        let receivers = &self.cursor.receivers;
        let name = match self.cursor.place {
            Place::ValueOf(name) => name,
            Place::Argument(position) => self.declared_in(receivers.first()?).nth(position)?.name(),
            _ => return None,
        };
        let mut ty = &receivers.iter().find_map(|receiver| self.field(receiver, name))?.ty;
        while let Type::List(element) = ty {
            ty = element;
        }
        Some(ty)
    }

    /// Every name in scope.
    fn visible(&self) -> impl Iterator<Item = Named<'a>> {
        let containers = self.cursor.containers.iter();
        let global =
            |symbol: &Symbol| symbol.container.is_none() || symbol.kind == SymbolKind::Variant;
        (containers.flat_map(|name| self.fields_of(name).chain(self.declared_in(name))))
            .chain(self.visible_records().map(Named::Record))
            .chain(self.declared(global))
    }

    /// The named members of the enclosing records, then the named top-level records.
    fn visible_records(&self) -> impl Iterator<Item = Record<'a>> {
        let owners = self.cursor.containers.iter().filter_map(|name| self.records?.def(name));
        let all = owners
            .flat_map(Record::members)
            .chain(self.records.into_iter().flat_map(Records::defs));
        all.filter(|record| !record.is_anonymous())
    }

    fn declared(&self, test: impl Fn(&Symbol) -> bool) -> impl Iterator<Item = Named<'a>> {
        self.workspace.symbols.iter().filter(move |symbol| test(symbol)).map(Named::Declared)
    }

    fn declared_in(&self, container: &str) -> impl Iterator<Item = Named<'a>> {
        self.declared(move |symbol| symbol.container.as_deref() == Some(container))
    }

    /// The declarations of the fields of a class or a top-level record, inherited ones included.
    fn fields_of(&self, name: &str) -> impl Iterator<Item = Named<'a>> {
        let (class, record) =
            self.records.map_or((None, None), |all| (all.class(name), all.def(name)));
        let own: Vec<_> =
            class.into_iter().chain(record.into_iter().flat_map(Record::classes)).collect();
        let is_ancestor = move |container: &str| {
            let ancestor = self.records.and_then(|records| records.class(container));
            container == name
                || ancestor.is_some_and(|at| own.iter().any(|class| class.is_a(at.id)))
        };
        self.declared(move |symbol| {
            symbol.kind == SymbolKind::Field
                && symbol.container.as_deref().is_some_and(&is_ancestor)
        })
    }

    fn field(&self, owner: &str, name: &str) -> Option<&'a Field> {
        let records = self.records?;
        let of_record = || records.def(owner)?.fields().find(|(field, _)| &*field.name == name);
        records.class(owner).and_then(|class| class.field(name)).or_else(|| Some(of_record()?.0))
    }

    /// The records may be older than the text, so a declaration in so many words is the surer guide.
    fn location(&self, named: Named) -> Option<Json> {
        let workspace = self.workspace;
        match named {
            Named::Declared(symbol) => Some(workspace.location(&workspace.sources, symbol.span)),
            Named::Record(record) => {
                let is_it = |symbol: &Symbol| {
                    symbol.kind == SymbolKind::Record
                        && &*symbol.name == record.name()
                        && symbol.container.as_deref() == record.owner().map(Record::name)
                };
                match self.declared(is_it).collect::<Vec<_>>()[..] {
                    [only] => self.location(only),
                    _ => Some(workspace.location(&workspace.loaded.as_ref()?.0, record.span())),
                }
            }
        }
    }

    /// A record with the values that were set in it, a field with its type and its value here, or else the line
    /// of the declaration.
    fn signature(&self, named: Named) -> String {
        let symbol = match named {
            Named::Declared(symbol) => symbol,
            Named::Record(record) => return record_signature(record),
        };
        let container = symbol.container.as_deref().unwrap_or("");
        let owner = self.records.and_then(|records| records.def(container));
        let here = self.cursor.containers.first().and_then(|name| self.records?.def(name));
        let loaded = owner.and_then(|owner| owner.member(&symbol.name));
        match (symbol.kind, loaded, self.records.zip(self.field(container, &symbol.name))) {
            (SymbolKind::Record, Some(record), _) => record_signature(record),
            (SymbolKind::Variant, ..) => format!("{container}.{}", symbol.name),
            (SymbolKind::Field, _, Some((records, field))) => {
                let value = here.and_then(|record| record.value(&field.name));
                let value = value
                    .map_or(String::new(), |value| format!(" = {}", spell_field(field, value)));
                format!(
                    "{} {}{value};  // in {container}",
                    type_name(records, &field.ty),
                    field.name
                )
            }
            _ => {
                let file = self.workspace.sources.file(symbol.span);
                let line = &file.text()[file.line(file.line_of(symbol.span.range().start))];
                line.trim().trim_end_matches([' ', '{']).to_owned()
            }
        }
    }
}

fn record_signature(record: Record) -> String {
    const FIELDS_SHOWN: usize = 12;
    let set = record.fields().filter(|(field, _)| !is_default(record, field));
    let mut lines: Vec<_> = set
        .map(|(field, value)| format!("\n  {} = {};", field.name, spell_field(field, value)))
        .collect();
    if lines.len() > FIELDS_SHOWN {
        lines.splice(FIELDS_SHOWN.., ["\n  ...".to_owned()]);
    }
    format!("{} {{{}\n}}", heading(record), lines.concat())
}
