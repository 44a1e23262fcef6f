//! Binds an operation's operands and modifiers to the fields of a format.

use gfxc_tdl::{Record, Result};
use rustc_hash::FxHashMap;

use super::format::{Encoding, Fixed, Format, Slot};
use super::syntax::{ModifierRule, ModifierSlot};
use super::{Member, Operand, Operation, Shared, bit_set, includes};

/// One bit of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flag {
    pub field: usize,
    pub bit: u32,
}

/// The flags that an operand can have, by the names of their fields in the generated `OperandSlot`.
pub const FLAGS: [&str; 7] = ["neg", "abs", "sext", "scalar", "acc", "on", "high"];
/// The place of `on` among them.
const ON: usize = 5;
/// The bit of `op_sel` that belongs to the result.
const RESULT_HALF: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OperandSlot<'a> {
    pub placement: Member<'a>,
    /// A bit set of `OperandKind`.
    pub kinds: u64,
    /// The kinds of register that need only their code in `field`.
    pub plain: u64,
    pub field: usize,
    /// The bits of the field that the word holds.
    pub placed: u32,
    pub spelt: bool,
    pub optional: bool,
    pub comma: bool,
    pub places: u8,
    /// For a list, the field that holds or counts its other entries.
    pub more: usize,
    pub off_code: u8,
    pub only_code: u8,
    pub reserved: Vec<u8>,
    pub flags: [Option<Flag>; FLAGS.len()],
    pub half_in_register: bool,
    pub syntax: Option<usize>,
}

/// One form of some operations: everything about their encoding but the opcode.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout<'a> {
    pub form: Member<'a>,
    pub format: usize,
    /// Added to the opcode.
    pub offset: u16,
    pub suffix: &'a str,
    pub padded: bool,
    /// The bits, other than the opcode, that the decoder requires to equal those of `value`.
    pub mask: u128,
    pub value: u128,
    pub operands: Vec<OperandSlot<'a>>,
    /// In the order in which they are printed.
    pub modifiers: Vec<ModifierSlot<'a>>,
}

/// What one processor says about modifiers and immediates.
pub(super) struct Context<'a> {
    pub rules: Vec<ModifierRule<'a>>,
    pub immediates: FxHashMap<&'a str, usize>,
    pub memory_takes_agprs: bool,
    pub has_half_registers: bool,
}

struct Binder<'b, 'a> {
    operation: &'b Operation<'a>,
    encoding: &'b Encoding<'a>,
    format: &'b Format<'a>,
    context: &'b Context<'a>,
    shared: &'b Shared<'a>,
    /// For each field, the bits that something has taken.
    taken: Vec<u32>,
    /// The bits of the word that vary from one instruction to the next.
    free: u128,
    value: u128,
}

impl<'a> Layout<'a> {
    /// `None` if no format of the encoding holds all the operation's operands.
    pub(super) fn bind(
        operation: &Operation<'a>,
        encoding: &Encoding<'a>,
        context: &Context<'a>,
        shared: &Shared<'a>,
    ) -> Result<Option<Self>> {
        for &index in &encoding.formats {
            let format = &shared.formats[index];
            let taken = vec![0; format.fields.len()];
            let binder = Binder {
                operation,
                encoding,
                format,
                context,
                shared,
                taken,
                free: 0,
                value: format.value,
            };
            if let Some(layout) = binder.bind(index)? {
                return Ok(Some(layout));
            }
        }
        Ok(None)
    }
}

impl<'b, 'a> Binder<'b, 'a> {
    fn bind(mut self, format: usize) -> Result<Option<Layout<'a>>> {
        let mut operands = Vec::new();
        for operand in &self.operation.operands {
            let Some(slot) = self.operand(operand)? else { return Ok(None) };
            operands.push(slot);
        }
        let modifiers = self.modifiers()?;
        if !self.operation.is("packed") && !self.operation.is("mixed") {
            self.select_halves(&mut operands, &modifiers);
        }
        for &Fixed { field: name, value, spare } in &self.encoding.fixed {
            let field = self.field(name, self.encoding.record)?;
            let placed = self.format.fields[field].placed;
            if value & !placed != 0 {
                return Err(self
                    .encoding
                    .record
                    .error(format!("{value} does not fit in the field `{name}`")));
            }
            let placed = if spare { placed & !self.taken[field] } else { placed };
            self.take(field, placed, self.encoding.record)?;
            self.pin(field, placed, value);
        }
        for name in &self.encoding.ignored {
            let field = self.field(name, self.encoding.record)?;
            let fixed = self.encoding.fixed.iter().any(|fixed| fixed.field == *name);
            let unfilled = if fixed { u32::MAX } else { !self.taken[field] };
            self.free |= self.format.fields[field].spread(unfilled);
        }
        // Assemblers disagree on what fills the field of an operand that is not there. With no
        // operands at all, that field may still announce another word.
        let roles = self
            .format
            .record
            .records()
            .enum_named("Role")
            .map_or(&[][..], |roles| &roles.variants);
        for (field, &taken) in self.format.fields.iter().zip(&self.taken) {
            if taken == 0
                && !operands.is_empty()
                && roles.iter().any(|role| *role.name == *field.name)
            {
                self.free |= field.spread(u32::MAX);
            }
        }
        let in_fields =
            self.format.fields[1..].iter().fold(0, |bits, field| bits | field.spread(u32::MAX));
        Ok(Some(Layout {
            form: self.encoding.form,
            format,
            offset: self.encoding.offset,
            suffix: if operands.is_empty() && self.encoding.form.name != "e64" {
                ""
            } else {
                self.encoding.suffix
            },
            padded: self.encoding.padded,
            mask: self.format.mask | in_fields & !self.free,
            value: self.value,
            operands,
            modifiers,
        }))
    }

    fn field(&self, name: &str, wanted_by: Record) -> Result<usize> {
        self.format.field(name).filter(|&field| field != 0).ok_or_else(|| {
            let error =
                wanted_by.error(format!("`{}` has no field `{name}` to fill", self.format.record));
            error.suggest(name, self.format.fields[1..].iter().map(|field| field.name))
        })
    }

    fn take(&mut self, field: usize, bits: u32, taker: Record) -> Result<()> {
        if self.taken[field] & bits != 0 {
            let (name, format) = (self.format.fields[field].name, self.format.record);
            return Err(taker.error(format!(
                "the field `{name}` of `{format}` is filled twice for `{}`",
                self.operation.name
            )));
        }
        self.taken[field] |= bits;
        self.free |= self.format.fields[field].spread(bits);
        Ok(())
    }

    /// Makes some bits of a field constant.
    fn pin(&mut self, field: usize, bits: u32, value: u32) {
        self.free &= !self.format.fields[field].spread(bits);
        self.value |= self.format.fields[field].spread(value & bits);
    }

    /// Takes a bit of a field, if the format has it. Several operands may share one.
    fn flag(&mut self, name: &str, bit: Option<u32>) -> Option<Flag> {
        let (field, bit) = (self.format.field(name)?, bit.filter(|&bit| bit <= RESULT_HALF)?);
        (self.format.fields[field].placed >> bit & 1 == 1).then(|| {
            self.taken[field] |= 1 << bit;
            self.free |= self.format.fields[field].spread(1 << bit);
            Flag { field, bit }
        })
    }

    fn slot_for(&self, operand: &Operand) -> Option<&'b Slot<'a>> {
        let replaced = self.encoding.slots.iter().any(|slot| slot.role == operand.role);
        let slots = if replaced { &self.encoding.slots } else { &self.format.slots };
        slots.iter().find(|slot| {
            slot.role == operand.role
                && slot.kinds.iter().any(|kind| operand.kinds.contains(kind))
                && (slot.placement.name != "vcc" || operand.is_lane_mask())
                && (slot.placement.name == "trailing")
                    == matches!(operand.kinds[..], [kind] if kind.name == "literal")
                && self.format.field(slot.field).is_none_or(|field| self.taken[field] == 0)
        })
    }

    fn operand(&mut self, operand: &Operand<'a>) -> Result<Option<OperandSlot<'a>>> {
        let Some(slot) = self.slot_for(operand) else { return Ok(None) };
        let mut kinds: Vec<Member> =
            slot.kinds.iter().copied().filter(|kind| operand.kinds.contains(kind)).collect();
        let mut bound = OperandSlot {
            placement: slot.placement,
            kinds: bit_set(&kinds),
            plain: 0,
            field: 0,
            placed: 0,
            spelt: slot.spelt,
            optional: slot.optional,
            comma: slot.comma,
            places: slot.places,
            more: 0,
            off_code: slot.off_code,
            only_code: slot.only_code,
            reserved: slot.reserved.clone(),
            flags: [None; FLAGS.len()],
            half_in_register: false,
            syntax: None,
        };
        let optional = includes(&kinds, "off") && slot.placement.name != "off";
        let on = self.flag(&format!("{}_on", operand.role.name), optional.then_some(0));
        match slot.placement.name {
            "coded" | "vcc_or_coded" => {}
            list @ ("listed" | "listed_after") => {
                let name = if list == "listed" { "more_addr" } else { "more_words" };
                bound.more = self.field(name, slot.record)?;
                self.take(bound.more, self.format.fields[bound.more].placed, slot.record)?;
            }
            _ => {
                bound.flags[ON] = on;
                return Ok(Some(bound));
            }
        }
        bound.field = self.field(slot.field, slot.record)?;
        bound.placed = self.format.fields[bound.field].placed;
        self.take(bound.field, bound.placed, slot.record)?;

        let source = operand.source_number().filter(|_| !operand.is_lane_mask());
        let signed = source.filter(|_| operand.neg_abs);
        let either_file = includes(&kinds, "vgpr") && includes(&kinds, "agpr");
        let own_acc = self.flag(&format!("{}_acc", operand.role.name), either_file.then_some(0));
        let shared_acc = (either_file && self.context.memory_takes_agprs).then_some(0);
        let acc = own_acc.or_else(|| self.flag("acc", shared_acc));
        if either_file && acc.is_none() {
            kinds.retain(|kind| kind.name != "agpr");
            bound.kinds = bit_set(&kinds);
        }
        let scalar = self.flag("scalar", source);
        let sext = self
            .flag("sext", source.filter(|_| !operand.neg_abs || operand.data != operand.constants));
        bound.flags =
            [self.flag("neg", signed), self.flag("abs", signed), sext, scalar, acc, on, None];
        if includes(&kinds, "vgpr")
            && includes(&kinds, "sgpr")
            && bound.placed >> 8 == 0
            && scalar.is_none()
        {
            let (field, name) = (slot.field, self.operation.name);
            return Err(slot.record.error(format!(
                "the field `{field}` cannot tell a vector from a scalar operand of `{name}`"
            )));
        }
        if slot.placement.name == "coded" && on.is_none() {
            let is_plain =
                |kind: &Member| kind.name == "vgpr" || (kind.name == "sgpr" && scalar.is_none());
            bound.plain = bit_set(&kinds.iter().copied().filter(is_plain).collect::<Vec<_>>());
        }
        bound.half_in_register =
            self.format.half_in_register && self.context.has_half_registers && operand.halves;
        if includes(&kinds, "immediate") && !includes(&kinds, "label") {
            let name =
                if operand.syntax.is_empty() { self.operation.immediate } else { operand.syntax };
            let missing = || {
                self.operation.record.error(format!(
                    "a family that has `{}` lacks the `ImmediateSyntax` `{name}`",
                    self.operation.name
                ))
            };
            bound.syntax = Some(*self.context.immediates.get(name).ok_or_else(missing)?);
        }
        Ok(Some(bound))
    }

    fn modifiers(&mut self) -> Result<Vec<ModifierSlot<'a>>> {
        let (mut slots, mut settled) = (Vec::new(), Vec::new());
        let (operation, encoding, rules) = (self.operation, self.encoding, &self.context.rules);
        let named = rules.iter().filter(|rule| operation.syntaxes.contains(&rule.record.name()));
        let others = rules.iter().rev().filter(|rule| rule.applies_to(operation));
        for rule in named.chain(others) {
            if !rule.applies_in(encoding.space, encoding.form)
                || settled.contains(&rule.slot.modifier)
            {
                continue;
            }
            let Some(field) = self.format.field(rule.field).filter(|&field| field != 0) else {
                continue;
            };
            settled.push(rule.slot.modifier);
            if rule.refuses {
                self.pin(field, rule.slot.fixed_mask.into(), rule.slot.fixed_value.into());
                continue;
            }
            let mask = u64::from(self.shared.syntaxes[rule.slot.syntax].mask);
            let bits = if rule.slot.bias == 0 {
                mask
            } else {
                (mask + u64::from(rule.slot.bias) + 1).next_power_of_two() - 1
            };
            let bits = u32::try_from(bits << rule.slot.shift)
                .ok()
                .filter(|bits| bits & !self.format.fields[field].placed == 0);
            let Some(bits) = bits else {
                let (rule, field, format) = (rule.record, rule.field, self.format.record);
                return Err(rule.error(format!(
                    "`{rule}` spells more bits than the field `{field}` of `{format}` holds"
                )));
            };
            self.take(field, bits, rule.record)?;
            self.pin(
                field,
                u32::from(rule.slot.fixed_mask) << rule.slot.shift,
                u32::from(rule.slot.fixed_value) << rule.slot.shift,
            );
            slots.push(ModifierSlot { field, ..rule.slot.clone() });
        }
        slots.sort_by_key(|slot| (!slot.positional, slot.rank));
        Ok(slots)
    }

    /// Gives each 16-bit operand its bit of `op_sel`, where the instruction takes that.
    fn select_halves(&self, operands: &mut [OperandSlot], modifiers: &[ModifierSlot]) {
        let Some(op_sel) = modifiers.iter().find(|slot| slot.modifier.name == "op_sel") else {
            return;
        };
        for (slot, operand) in operands.iter_mut().zip(&self.operation.operands) {
            let bit = operand.source_number().unwrap_or(RESULT_HALF);
            if operand.halves
                && bit <= RESULT_HALF
                && self.shared.syntaxes[op_sel.syntax].mask >> bit & 1 == 1
            {
                slot.flags[FLAGS.len() - 1] = Some(Flag { field: op_sel.field, bit });
            }
        }
    }
}
