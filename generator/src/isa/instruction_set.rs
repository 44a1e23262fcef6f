//! One processor's instructions: each operation's opcode, mnemonic and forms.

use gfxc_tdl::{Diagnostics, Record, RecordId, Result};
use rustc_hash::FxHashMap;

use super::format::Encoding;
use super::layout::{Context, Layout};
use super::registers::{self, Registers};
use super::syntax::{Keywords, ModifierRule, Syntax};
use super::{Member, Operation, Operations, Shared, aliases, ambiguity};
use crate::Processor;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Opcode<'a> {
    /// The operation's index.
    pub operation: usize,
    pub space: &'a str,
    pub code: u16,
    pub mnemonic: &'a str,
    /// Whether it may read only one scalar value.
    pub one_scalar: bool,
    /// Whether, as the first of a pair, it lifts the rules about register banks.
    pub any_bank: bool,
    /// How many passes a matrix product takes, where that is described.
    pub passes: u8,
    /// Whether `e32` and `e64` are printed with no suffix.
    pub bare: bool,
    /// In the order in which they are tried.
    pub layouts: Vec<usize>,
}

pub struct InstructionSet<'a> {
    /// The name of the first processor that has it.
    pub name: String,
    /// For each operation, its opcode.
    pub(super) by_operation: Vec<Option<usize>>,
    /// The opcodes of halves of pairs.
    pub(super) duals: Vec<usize>,
    /// Copies of opcodes under the other mnemonics that are read for them.
    pub(super) aliases: Vec<usize>,
    pub(super) registers: Vec<Registers<'a>>,
}

/// All that decides a processor's instruction set.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Members {
    ids: Vec<RecordId>,
    memory_takes_agprs: bool,
    has_half_registers: bool,
    reads_former_mnemonics: bool,
}

impl Members {
    pub fn of(processor: Record) -> Members {
        let classes = [
            "Opcode",
            "DualOpcode",
            "Mnemonic",
            "Alias",
            "Encoding",
            "Syntax",
            "Keyword",
            "Registers",
        ];
        Members {
            ids: classes
                .iter()
                .flat_map(|class| processor.members_of(class))
                .map(Record::id)
                .collect(),
            memory_takes_agprs: processor.get("memory_takes_agprs").unwrap_or(false),
            reads_former_mnemonics: processor.get("reads_former_mnemonics").unwrap_or(false),
            has_half_registers: processor
                .get::<&str>("half_registers")
                .is_ok_and(|halves| halves != "none"),
        }
    }
}

/// A shape of operation, a space, and the forms left out and forced in.
type LayoutKey<'a> = (usize, Option<usize>, &'a str, u64, u64);

struct Reader<'r, 'a> {
    operations: &'r Operations<'a>,
    shared: &'r mut Shared<'a>,
    context: Context<'a>,
    /// In the order of `enum Form`.
    encodings: Vec<Encoding<'a>>,
    /// The layouts that have been worked out.
    bound: FxHashMap<LayoutKey<'a>, Vec<usize>>,
    /// Operations that a modifier's syntax names, and that therefore share no layouts by shape.
    singled_out: Vec<Record<'a>>,
}

impl<'a> InstructionSet<'a> {
    pub(super) fn read(
        processor: &Processor<'a>,
        members: &Members,
        operations: &Operations<'a>,
        shared: &mut Shared<'a>,
        errors: &mut Diagnostics,
    ) -> Self {
        let record = processor.record;
        let registers = registers::read(record.records(), record.members_of("Registers"));
        let mut set = InstructionSet {
            name: processor.name.clone(),
            by_operation: vec![None; operations.len()],
            duals: Vec::new(),
            aliases: Vec::new(),
            registers: errors.report(registers).unwrap_or_default(),
        };
        let Some(mut reader) = errors.report(Reader::new(record, members, operations, shared))
        else {
            return set;
        };
        let mut mnemonics = FxHashMap::default();
        for row in record.members_of("Mnemonic") {
            mnemonics.extend(errors.report(
                reader.operation(row).and_then(|op| Ok((op.index, row.get::<&str>("text")?))),
            ));
        }
        let mut rows = Vec::new();
        for row in record.members_of("Opcode") {
            for id in errors.report(reader.opcode(row, &mnemonics)).unwrap_or_default() {
                set.by_operation[reader.shared.opcodes[id].operation] = Some(id);
                rows.push((id, row));
            }
        }
        for row in record.members_of("DualOpcode") {
            if let Some(id) = errors.report(reader.dual(row)).flatten() {
                set.duals.push(id);
                rows.push((id, row));
            }
        }
        let names = errors.report(aliases::read(processor, operations)).unwrap_or_default();
        set.aliases = aliases::copy_opcodes(&set, &names, operations, shared);
        ambiguity::check(&set.name, &rows, operations, shared, errors);
        set
    }

    /// Every opcode, those of pairs last.
    pub(super) fn opcodes(&self) -> impl Iterator<Item = usize> {
        self.by_operation.iter().flatten().chain(&self.duals).copied()
    }
}

impl<'r, 'a> Reader<'r, 'a> {
    fn new(
        processor: Record<'a>,
        members: &Members,
        operations: &'r Operations<'a>,
        shared: &'r mut Shared<'a>,
    ) -> Result<Self> {
        let mut keywords = Keywords::default();
        for row in processor.members_of("Keyword") {
            let (group, text) =
                (keywords.entry(row.get("group")?).or_default(), row.get::<&str>("text")?);
            if group.iter().any(|&(_, other)| other == text) {
                return Err(row.error(format!("`{text}` has two values")));
            }
            if !text.is_empty() {
                group.push((row.get("value")?, text));
            }
        }
        let mut context = Context {
            rules: Vec::new(),
            immediates: FxHashMap::default(),
            memory_takes_agprs: members.memory_takes_agprs,
            has_half_registers: members.has_half_registers,
        };
        for row in processor.members_of("ImmediateSyntax") {
            context
                .immediates
                .insert(row.name(), shared.syntaxes.intern(Syntax::read(row, 0, &keywords)?));
        }
        for row in processor.members_of("ModifierSyntax") {
            let syntax = Syntax::read(row, row.get("fixed_value")?, &keywords)?;
            context.rules.push(ModifierRule::read(row, shared.syntaxes.intern(syntax))?);
        }
        let encodings = processor.members_of("Encoding").map(|row| Encoding::read(row, shared));
        let mut encodings = encodings.collect::<Result<Vec<_>>>()?;
        encodings.sort_by_key(|encoding| encoding.form.index);
        let singled_out = context.rules.iter().flat_map(|rule| &rule.only).copied().collect();
        Ok(Reader {
            operations,
            shared,
            context,
            encodings,
            singled_out,
            bound: FxHashMap::default(),
        })
    }

    fn operation(&self, row: Record<'a>) -> Result<&'r Operation<'a>> {
        self.operations
            .of(row.get("op")?)
            .ok_or_else(|| row.error("an operation must be a top-level def"))
    }

    /// The opcodes that a row gives: its operation's, and that of its returning twin.
    fn opcode(
        &mut self,
        row: Record<'a>,
        mnemonics: &FxHashMap<usize, &'a str>,
    ) -> Result<Vec<usize>> {
        let operation = self.operation(row)?;
        let mnemonic = mnemonics.get(&operation.index).copied().unwrap_or(operation.name);
        let (space, without) = (row.get("space")?, row.get::<Vec<Member>>("without")?);
        let twin = if row.get("returns")? { operation.returning } else { None };
        let both = std::iter::once(operation).chain(twin.map(|index| &self.operations[index]));
        let both: Vec<_> = both.collect();
        let left_out =
            |operation: &Operation| super::bit_set(&without) | super::bit_set(&operation.without);
        both.into_iter()
            .map(|operation| self.intern(row, operation, space, mnemonic, left_out(operation)))
            .collect()
    }

    /// `None` for a row with no forms, which takes an inherited one away.
    fn dual(&mut self, row: Record<'a>) -> Result<Option<usize>> {
        let forms = super::bit_set(&row.get::<Vec<Member>>("forms")?);
        if forms == 0 {
            return Ok(None);
        }
        self.intern(row, self.operation(row)?, "dual", row.get("mnemonic")?, !forms).map(Some)
    }

    fn intern(
        &mut self,
        row: Record<'a>,
        operation: &Operation<'a>,
        space: &'a str,
        mnemonic: &'a str,
        left_out: u64,
    ) -> Result<usize> {
        let singled_out = self.singled_out.contains(&operation.record).then_some(operation.index);
        let forced = super::bit_set(&row.get::<Vec<Member>>("despite_width").unwrap_or_default());
        let key = (operation.shape, singled_out, space, left_out, forced);
        let mut layouts = match self.bound.get(&key) {
            Some(layouts) => layouts.clone(),
            None => {
                let layouts = self.bind(operation, space, left_out, forced)?;
                self.bound.entry(key).or_insert(layouts).clone()
            }
        };
        if space == "dual" {
            let order: Vec<Member> = row.get("forms")?;
            layouts.sort_by_key(|&id| {
                order.iter().position(|&form| form == self.shared.layouts[id].form)
            });
        }
        let any_bank = space == "dual" && row.get("any_bank")?;
        let one_scalar = operation.is("one_scalar") && row.get("one_scalar").unwrap_or(true);
        if layouts.is_empty() {
            return Err(row.error(format!(
                "no encoding of `{space}` holds the operands of `{}`",
                operation.name
            )));
        }
        let code: u16 = row.get("code")?;
        for layout in layouts.iter().map(|&id| &self.shared.layouts[id]) {
            let (format, full) =
                (&self.shared.formats[layout.format], u32::from(code) + u32::from(layout.offset));
            if full & !format.fields[0].placed != 0 {
                return Err(row.error(format!(
                    "the opcode {full} of `{}` does not fit in `{}`",
                    operation.name, format.record
                )));
            }
        }
        Ok(self.shared.opcodes.intern(Opcode {
            operation: operation.index,
            space,
            code,
            mnemonic,
            one_scalar,
            any_bank,
            bare: row.get("bare").unwrap_or(false),
            passes: row.get("passes").unwrap_or(0),
            layouts,
        }))
    }

    fn bind(
        &mut self,
        operation: &Operation<'a>,
        space: &str,
        left_out: u64,
        forced: u64,
    ) -> Result<Vec<usize>> {
        let mut layouts = Vec::new();
        for encoding in &self.encodings {
            let form = 1 << encoding.form.index;
            if encoding.space.name == space
                && left_out & form == 0
                && (forced & form != 0 || encoding.holds(operation))
            {
                layouts.extend(Layout::bind(operation, encoding, &self.context, self.shared)?);
            }
        }
        let mut sized: Vec<_> =
            layouts.iter_mut().filter(|layout| matches!(layout.form.name, "e32" | "e64")).collect();
        if let [only] = &mut sized[..] {
            only.suffix = "";
        }
        Ok(layouts.into_iter().map(|layout| self.shared.layouts.intern(layout)).collect())
    }
}
