//! Instructions and cache bits that a rule writes out, such as `[buffer_inv(sc0, sc1)]`.

use gfxc_tdl::{Diagnostic, Expr, ExprKind, Record, Result};

use super::vocabulary::{Scene, as_call, as_int, as_list};

/// A modifier with a value.
#[derive(Clone, PartialEq)]
pub(super) struct Setting<'a> {
    pub modifier: &'a str,
    pub value: i32,
    /// As assembly spells it.
    pub text: &'a str,
}

#[derive(Clone, PartialEq)]
pub(super) enum Operand<'a> {
    Constant(i64),
    Register {
        file: &'a str,
        index: u16,
        dwords: u8,
    },
    /// The operand that has this role in the instruction that the rule protects.
    Borrowed(&'a str),
}

#[derive(Clone, PartialEq)]
pub(super) struct Template<'a> {
    pub op: usize,
    pub operands: Vec<Operand<'a>>,
    pub settings: Vec<Setting<'a>>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Action<'a> {
    Wait(Vec<&'a str>),
    Issue(Template<'a>),
}

impl<'a> Scene<'_, 'a> {
    /// A field that lists flags and `CacheSetting`s.
    pub fn settings(&self, record: Record<'a>, field: &str) -> Result<Vec<Setting<'a>>> {
        let read = |expr: &Expr| {
            self.setting(expr)?.ok_or_else(|| {
                let settings = self.vocabulary.records.defs_of("CacheSetting").map(Record::name);
                Diagnostic::error(expr.span, format!("`{expr}` is not a flag or a `CacheSetting`"))
                    .suggest(&expr.to_string(), self.vocabulary.members("Modifier").chain(settings))
            })
        };
        as_list(record.get(field)?)?.iter().map(read).collect()
    }

    fn setting(&self, expr: &Expr) -> Result<Option<Setting<'a>>> {
        if let Ok(modifier) = self.vocabulary.member("Modifier", expr) {
            let text = self
                .flag_spelling(modifier)
                .ok_or_else(|| self.lacks(expr.span, "flag", modifier))?;
            return Ok(Some(Setting { modifier, value: 1, text }));
        }
        let named = expr.as_name().and_then(|name| self.vocabulary.records.def(name));
        let Some(record) = named.filter(|record| record.is_a("CacheSetting")) else {
            return Ok(None);
        };
        Ok(Some(Setting {
            modifier: record.get("modifier")?,
            value: record.get("value")?,
            text: record.get("text")?,
        }))
    }

    /// How the processor writes a modifier with the value 1, if it has the modifier. Of several rules, the last is
    /// the family's own.
    fn flag_spelling(&self, modifier: &'a str) -> Option<&'a str> {
        let rules = self.processor.record.members_of("ModifierSyntax");
        let rule = rules
            .filter(|rule| rule.get("modifier") == Ok(modifier) && !rule.is_a("NoModifier"))
            .last()?;
        Some(
            rule.get("text")
                .ok()
                .filter(|text: &&str| !text.is_empty() && !text.contains('{'))
                .unwrap_or(modifier),
        )
    }

    /// A field that lists instructions and waits. They have no instruction to borrow from.
    pub fn sequence(&self, record: Record<'a>, field: &str) -> Result<Vec<Action<'a>>> {
        let read = |expr: &Expr| match self.action(expr)? {
            Action::Issue(template) if template.borrowed().next().is_some() => {
                Err(Diagnostic::error(expr.span, "only the cure of a hazard can borrow an operand"))
            }
            action => Ok(action),
        };
        as_list(record.get(field)?)?.iter().map(read).collect()
    }

    pub fn action(&self, expr: &Expr) -> Result<Action<'a>> {
        match as_call(expr) {
            Some(("wait", counters @ [_, ..])) => Ok(Action::Wait(self.own_counters(counters)?)),
            _ => Ok(Action::Issue(self.template(expr)?)),
        }
    }

    /// The operation that `expr` names or calls, which the processor must have.
    pub fn operation(&self, expr: &Expr) -> Result<usize> {
        let name = as_call(expr).map_or("", |call| call.0);
        let op = self.vocabulary.operation(name).ok_or_else(|| {
            Diagnostic::error(expr.span, format!("`{expr}` is not an instruction"))
                .suggest(name, self.vocabulary.operations.iter().map(|op| op.name))
        })?;
        self.require_operation(op, expr.span)?;
        Ok(op)
    }

    fn template(&self, expr: &Expr) -> Result<Template<'a>> {
        let mut template =
            Template { op: self.operation(expr)?, operands: Vec::new(), settings: Vec::new() };
        for argument in as_call(expr).map_or(&[][..], |call| call.1) {
            match self.setting(&argument.value)? {
                Some(setting) => template.settings.push(setting),
                None => template.operands.push(self.operand(&argument.value)?),
            }
        }
        let operation = &self.vocabulary.operations[template.op];
        let (wanted, given) = (operation.operands.len(), template.operands.len());
        if wanted != given {
            let message = format!("`{}` takes {wanted} operands, not {given}", operation.name);
            return Err(Diagnostic::error(expr.span, message));
        }
        Ok(template)
    }

    fn operand(&self, expr: &Expr) -> Result<Operand<'a>> {
        if let ExprKind::Int(_) = expr.kind {
            return Ok(Operand::Constant(as_int(expr)?));
        }
        if let Ok(role) = self.vocabulary.member("Role", expr) {
            return Ok(Operand::Borrowed(role));
        }
        let (file, range) = self.register(expr)?;
        let (index, dwords) = range.unwrap_or((0, 1));
        Ok(Operand::Register { file, index, dwords })
    }

    /// `file`, `file(index)` or `file(index, count)`.
    pub fn register(&self, expr: &Expr) -> Result<(&'a str, Option<(u16, u8)>)> {
        let (name, arguments) = as_call(expr).unwrap_or(("", &[]));
        let files = || self.vocabulary.members("RegisterFile");
        match (files().find(|&file| file == name), arguments) {
            (Some(file), []) => Ok((file, None)),
            (Some(file), [index]) => Ok((file, Some((as_int(&index.value)?, 1)))),
            (Some(file), [index, count]) => {
                Ok((file, Some((as_int(&index.value)?, as_int(&count.value)?))))
            }
            _ => Err(Diagnostic::error(expr.span, format!("`{expr}` is not a register"))
                .suggest(name, files())),
        }
    }
}

impl<'a> Template<'a> {
    /// The roles that it borrows.
    pub fn borrowed(&self) -> impl Iterator<Item = &'a str> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Borrowed(role) => Some(*role),
            _ => None,
        })
    }
}
