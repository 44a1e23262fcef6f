//! The names that synchronisation rules can use, and which of them one processor has.

use gfxc_tdl::{
    Argument, Diagnostic, Diagnostics, Enum, Expr, ExprKind, Record, Records, Result, Span,
};
use rustc_hash::FxHashMap;

use super::selector::Selectors;
use crate::isa::{self, Isa};
use crate::{Processor, Processors};

/// Sets of counters and of events are held in one `u64`.
const MAX_NAMES: usize = 64;
/// The sets that an instruction belongs to are held in one `u128`.
const MAX_CLASSES: usize = 128;

/// What rules can know about an operation without seeing an instruction.
pub(super) struct Operation<'a> {
    pub name: &'a str,
    pub tags: Vec<&'a str>,
    pub flow: &'a str,
    /// The role of each operand, and the registers that it takes.
    pub operands: Vec<(&'a str, i128)>,
}

impl Operation<'_> {
    pub fn dwords(&self, role: &str) -> Option<i128> {
        self.operands.iter().find(|operand| operand.0 == role).map(|operand| operand.1)
    }
}

pub(super) struct Vocabulary<'a> {
    pub records: &'a Records,
    /// In the order of the generated `Op`.
    pub operations: Vec<Operation<'a>>,
    operation_index: FxHashMap<&'a str, usize>,
    /// The first record of each name that any processor gives to a counter.
    pub counters: Vec<Record<'a>>,
    /// The same for events.
    pub events: Vec<Record<'a>>,
}

impl<'a> Vocabulary<'a> {
    pub fn read(processors: &Processors<'a>, isa: &Isa<'a>) -> Result<Self> {
        let records = processors.records();
        let operation = |op: &isa::Operation<'a>| Operation {
            name: op.name,
            tags: op.tags.iter().map(|tag| tag.name).collect(),
            flow: op.flow.name,
            operands: (op.operands.iter())
                .map(|operand| (operand.role.name, operand.bits.div_ceil(32).into()))
                .collect(),
        };
        let operations: Vec<_> = isa.operations.iter().map(operation).collect();
        let operation_index =
            operations.iter().enumerate().map(|(index, op)| (op.name, index)).collect();
        let counters = distinct_members(processors, "Counter")?;
        let events = distinct_members(processors, "Event")?;
        Ok(Vocabulary { records, operations, operation_index, counters, events })
    }

    pub fn operation(&self, name: &str) -> Option<usize> {
        self.operation_index.get(name).copied()
    }

    pub fn enumeration(&self, name: &str) -> Result<&'a Enum> {
        let missing = || Diagnostic::unplaced(format!("the descriptions have no `enum {name}`"));
        self.records.enum_named(name).ok_or_else(missing)
    }

    /// The names of an enum's members.
    pub fn members(&self, enumeration: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let variants =
            self.records.enum_named(enumeration).map_or(&[][..], |found| &found.variants);
        variants.iter().map(|variant| &*variant.name)
    }

    /// `expr` as a member of an enum.
    pub fn member(&self, enumeration: &str, expr: &Expr) -> Result<&'a str> {
        self.members(enumeration).find(|&name| Some(name) == expr.as_name()).ok_or_else(|| {
            Diagnostic::error(expr.span, format!("`{expr}` is not a member of `{enumeration}`"))
                .suggest(&expr.to_string(), self.members(enumeration))
        })
    }

    /// `expr` as the name of a counter of some processor.
    pub fn counter(&self, expr: &Expr) -> Result<&'a str> {
        let names = || self.counters.iter().map(|counter| counter.name());
        names().find(|&name| Some(name) == expr.as_name()).ok_or_else(|| {
            Diagnostic::error(expr.span, format!("`{expr}` is not a counter"))
                .suggest(&expr.to_string(), names())
        })
    }
}

fn distinct_members<'a>(processors: &Processors<'a>, class: &str) -> Result<Vec<Record<'a>>> {
    let mut distinct: Vec<Record> = Vec::new();
    for member in processors.iter().flat_map(|processor| processor.record.members_of(class)) {
        if member.is_anonymous() {
            return Err(member.error(format!("every `{class}` needs a name")));
        }
        if distinct.iter().all(|known| known.name() != member.name()) {
            if distinct.len() == MAX_NAMES {
                return Err(
                    member.error(format!("at most {MAX_NAMES} names can be given to a `{class}`"))
                );
            }
            distinct.push(member);
        }
    }
    Ok(distinct)
}

/// All that is needed to read the rules of one processor.
pub(super) struct Scene<'s, 'a> {
    pub vocabulary: &'s Vocabulary<'a>,
    pub selectors: &'s mut Selectors,
    pub isa: &'s Isa<'a>,
    pub processors: &'s Processors<'a>,
    pub processor: &'s Processor<'a>,
    /// For each operation, whether the processor has it.
    pub available: Vec<bool>,
}

impl<'s, 'a> Scene<'s, 'a> {
    pub fn new(
        vocabulary: &'s Vocabulary<'a>,
        selectors: &'s mut Selectors,
        isa: &'s Isa<'a>,
        processors: &'s Processors<'a>,
        processor: &'s Processor<'a>,
    ) -> Self {
        let available = isa.operations.iter().map(|op| isa.has(processor, op)).collect();
        Scene { vocabulary, selectors, isa, processors, processor, available }
    }

    pub fn members(&self, class: &str) -> Vec<Record<'a>> {
        self.processor.record.members_of(class).collect()
    }

    /// Reads each of the processor's members of `class`, and reports those that fail.
    pub fn read_all<T>(
        &mut self,
        class: &str,
        errors: &mut Diagnostics,
        read: impl Fn(&mut Self, Record<'a>) -> Result<T>,
    ) -> Vec<T> {
        self.members(class)
            .into_iter()
            .filter_map(|record| errors.report(read(self, record)))
            .collect()
    }

    pub fn check_class_count(&self, count: usize) -> Result<()> {
        if count <= MAX_CLASSES {
            return Ok(());
        }
        let message =
            format!("its rules use {count} sets of instructions, but the limit is {MAX_CLASSES}");
        Err(self.processor.record.error(message))
    }

    /// If a member of that name was inherited, the record that removed it is to blame, and not the older rule.
    pub fn lacks(&self, span: Span, kind: &str, name: &str) -> Diagnostic {
        let message = format!("`{}` has no {kind} `{name}`", self.processor.name);
        let mut lineage =
            std::iter::successors(Some(self.processor.record), |record| record.parent());
        let remover = lineage
            .find(|record| record.parent().is_some_and(|parent| parent.member(name).is_some()));
        let is_inherited = |record: &Record| {
            let mut rules = record.parent().into_iter().flat_map(Record::members);
            rules.any(|rule| rule.fields().any(|(_, value)| value.span().contains(span)))
        };
        match remover.filter(|record| record.member(name).is_none() && is_inherited(record)) {
            Some(record) => record
                .error(message)
                .label(span, "this still needs it")
                .help("keep it, or replace or remove that rule too"),
            None => Diagnostic::error(span, message),
        }
    }

    /// Checks that the processor has the operation that a rule names at `span`.
    pub fn require_operation(&self, index: usize, span: Span) -> Result<()> {
        match self.available[index] {
            true => Ok(()),
            false => Err(self.lacks(span, "instruction", self.vocabulary.operations[index].name)),
        }
    }

    /// The processor's own `Counter` or `Event` of this name.
    pub fn own(&self, class: &str, name: &str, span: Span) -> Result<Record<'a>> {
        let member = self.processor.record.member(name).filter(|member| member.is_a(class));
        member.ok_or_else(|| self.lacks(span, &class.to_lowercase(), name))
    }

    /// The counter or event that a field names, which the processor must have.
    pub fn own_name(&self, class: &str, record: Record<'a>, field: &str) -> Result<&'a str> {
        Ok(self.own(class, record.get::<Record>(field)?.name(), record.span_of(field))?.name())
    }

    /// The names in a field that lists counters or events, all of which the processor must have.
    pub fn own_names(&self, class: &str, record: Record<'a>, field: &str) -> Result<Vec<&'a str>> {
        let own =
            |listed: Record| Ok(self.own(class, listed.name(), record.span_of(field))?.name());
        record.get::<Vec<Record>>(field)?.into_iter().map(own).collect()
    }

    /// The counters that the arguments of `wait(..)` name. The processor must be able to wait on them.
    pub fn own_counters(&self, arguments: &[Argument]) -> Result<Vec<&'a str>> {
        let own = |Argument { value, .. }: &Argument| {
            Ok(self.own("Counter", self.vocabulary.counter(value)?, value.span)?.name())
        };
        arguments.iter().map(own).collect()
    }
}

/// `name(arguments)`, or `name` alone.
pub(super) fn as_call(expr: &Expr) -> Option<(&str, &[Argument])> {
    match &expr.kind {
        ExprKind::Name(name) => Some((name, &[])),
        ExprKind::Call { name, args } => Some((&name.value, args)),
        _ => None,
    }
}

pub(super) fn as_list(expr: &Expr) -> Result<&[Expr]> {
    match &expr.kind {
        ExprKind::List(items) => Ok(items),
        _ => Err(Diagnostic::error(expr.span, format!("expected a list, found `{expr}`"))),
    }
}

pub(super) fn as_int<T: TryFrom<i128>>(expr: &Expr) -> Result<T> {
    match expr.kind {
        ExprKind::Int(value) => T::try_from(value)
            .map_err(|_| Diagnostic::error(expr.span, format!("{value} is out of range"))),
        _ => Err(Diagnostic::error(expr.span, format!("expected a number, found `{expr}`"))),
    }
}
