//! Puts an instruction's operands and modifiers in the fields of one layout, and checks that the
//! hardware can run the result.

use gfxc_targets::isa::{
    Data, Extent, Fields, Files, Form, Layout, Modifier, Modifiers, Opcode, OperandInfo,
    OperandKind, OperandSlot, Placement, RegisterFile, RegisterNaming, Registers, Role, Tag,
    inline_code,
};
use gfxc_targets::{HalfRegisters, Target};

use crate::constant::{Literal, literal_for, takes_long_literal, truncate, type_of};
use crate::{
    Error, Inst, LiteralSize, Operand, Problem, Reg, RegList, Value, list, restriction, width_of,
};

/// The bit of an SDWA comparison's result that says it is not `vcc`.
pub(crate) const NOT_VCC: u32 = 128;
/// The bit of a vector register's number that picks the half, in the short forms.
pub(crate) const HIGH_HALF: u32 = 128;

/// The registers that count against the constant bus although no operand names them.
const IMPLIED_SCALARS: Files = Files::of(&[RegisterFile::Vcc, RegisterFile::M0]);

/// An instruction that fits a layout.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Filled {
    pub layout: &'static Layout,
    pub opcode: &'static Opcode,
    pub fields: Fields,
    pub literal: Option<Literal>,
    pub label: Option<u32>,
    /// Whether text can say the same only by naming halves, as in `v0.h`.
    pub names_halves: bool,
    /// How many operands are scalar registers that it reads.
    scalars: u32,
}

impl Filled {
    /// With only the opcode in place.
    #[inline]
    pub fn new(opcode: &'static Opcode, layout: &'static Layout) -> Filled {
        let mut fields = Fields::default();
        fields[0] = u32::from(opcode.code + layout.opcode.offset);
        Filled {
            layout,
            opcode,
            fields,
            literal: None,
            label: None,
            names_halves: false,
            scalars: 0,
        }
    }

    #[inline]
    pub fn word(&self) -> u128 {
        self.layout.value | self.layout.format.pack(&self.fields)
    }

    /// The scalar registers that it may take over the constant bus, if no two are the same.
    #[inline]
    pub fn most_scalars(&self) -> u32 {
        let implied = self.opcode.op.info().reads.0 & IMPLIED_SCALARS.0;
        self.scalars + if implied == 0 { 0 } else { implied.count_ones() }
    }

    /// The word and the literal of a pair.
    #[inline]
    pub fn paired_with(&self, second: &Filled) -> (u128, Option<Literal>) {
        (self.word() | second.word(), self.literal.or(second.literal))
    }
}

pub(crate) fn fill(
    target: &Target,
    inst: &Inst,
    opcode: &'static Opcode,
    layout: &'static Layout,
) -> Result<Filled, Error> {
    let mut filled = Filled::new(opcode, layout);
    fill_in(target, inst, &mut filled).map(|()| filled)
}

/// Completes a [`Filled::new`] where it is, since moving one costs as much as filling it.
pub(crate) fn fill_in(target: &Target, inst: &Inst, filled: &mut Filled) -> Result<(), Error> {
    let (opcode, layout) = (filled.opcode, filled.layout);
    fill_modifiers(inst, filled).map_err(|problem| problem.of(inst.op))?;
    let (set, about) = (target.instruction_set(), inst.op.info());
    let usable = |file| set.registers(file).filter(|file| file.forms.contains(layout.form));
    let files = [usable(RegisterFile::Vgpr), usable(RegisterFile::Sgpr)];
    let (infos, mut has_agprs) = (about.operands(), false);
    for ((info, slot), operand) in infos.iter().zip(layout.operands()).zip(inst.all_operands()) {
        if !fill_plain_register(target, files, operand, info, slot, filled) {
            has_agprs |= operand.as_reg().is_some_and(|reg| reg.file == RegisterFile::Agpr);
            fill_operand(target, inst, operand, info, slot, filled)
                .map_err(|problem| problem.in_operand(inst.op, info.role))?;
        }
    }
    if has_agprs {
        check_files(inst, layout)?;
    }
    if layout.takes.contains(Modifier::ScaleOffset) && inst.get(Modifier::ScaleOffset).is_some() {
        restriction::check_scaled_offset(inst)?;
    }
    if layout.takes.contains(Modifier::OpSel) {
        let mut slots = layout.modifiers().iter();
        filled.names_halves |=
            slots.any(|slot| slot.with_halves && slot.read(&filled.fields) != Some(0));
    }
    for restriction in about.restrictions.iter() {
        restriction::check(target, inst, restriction)?;
    }
    if about.tags.contains(Tag::Valu) {
        if about.tags.contains(Tag::Packed) && target.facts().packed_scalars_are_single {
            check_packed_scalars(inst)?;
        }
        let limit = if opcode.one_scalar { 1 } else { target.facts().constant_bus_limit };
        let literals = u32::from(filled.literal.is_some());
        // Most instructions have too few scalar operands to need counting.
        if filled.most_scalars() + literals > limit
            && count_distinct(scalar_sources(inst)) + literals > limit
        {
            // The last scalar source is the one too many.
            let is_scalar = |operand: &Operand| match operand.value {
                Value::Reg(reg) => !reg.is_vector(),
                _ => literals != 0,
            };
            let last = inst
                .operands()
                .iter()
                .zip(infos)
                .rfind(|(operand, info)| info.read && is_scalar(operand));
            return Err(Error {
                operand: last.map(|(_, info)| info.role),
                ..Problem::ConstantBus(limit as u8).of(inst.op)
            });
        }
    }
    Ok(())
}

/// Places the commonest operands, and says whether this is one: VGPRs or SGPRs of a fixed width,
/// where they are welcome and set no flag. `files` describes those two.
#[inline(always)]
fn fill_plain_register(
    target: &Target,
    [vgprs, sgprs]: [Option<&Registers>; 2],
    operand: &Operand,
    info: &OperandInfo,
    slot: &OperandSlot,
    filled: &mut Filled,
) -> bool {
    let Value::Reg(reg) = operand.value else { return false };
    let file = match reg.file {
        RegisterFile::Vgpr if slot.plain.contains(OperandKind::Vgpr) => vgprs,
        RegisterFile::Sgpr if slot.plain.contains(OperandKind::Sgpr) => sgprs,
        _ => None,
    };
    let Some(file) = file else { return false };
    let (code, is_vector) = (u32::from(file.code) + u32::from(reg.index), reg.is_vector());
    let is_plain = Some(reg.dwords) == info.fixed_dwords
        && !(operand.neg | operand.abs | operand.sext | operand.high)
        && reg.indices().end <= file.count.min(file.reach).into()
        && (reg.dwords == 1 || u32::from(reg.index) & (alignment(target, reg) - 1) == 0)
        && match is_vector {
            true => !(slot.half_in_register && code & HIGH_HALF != 0),
            false => scalar_code(reg, code, info, slot).is_ok(),
        };
    if is_plain {
        filled.fields[usize::from(slot.field)] |= code & slot.placed;
        filled.scalars += u32::from(info.read & !is_vector);
    }
    is_plain
}

/// Operands that share a flag for accumulation registers must agree on it.
fn check_files(inst: &Inst, layout: &Layout) -> Result<(), Error> {
    let mut first = None;
    for (position, (operand, slot)) in inst.operands().iter().zip(layout.operands()).enumerate() {
        let Some(reg) = operand.as_reg().filter(|reg| slot.acc.exists() && reg.is_vector()) else {
            continue;
        };
        let (flag, file) = *first.get_or_insert((slot.acc, reg.file));
        if flag == slot.acc && file != reg.file {
            let role = inst.op.info().operands()[position].role;
            return Err(Problem::MixedRegisterFiles.in_operand(inst.op, role));
        }
    }
    Ok(())
}

#[inline(always)]
fn fill_modifiers(inst: &Inst, filled: &mut Filled) -> Result<(), Problem> {
    if !inst.has_modifiers() && filled.layout.not_clear.0 == 0 {
        return Ok(());
    }
    if let Some((modifier, _)) =
        inst.modifiers().find(|&(modifier, _)| !filled.layout.takes.contains(modifier))
    {
        return Err(Problem::ModifierNotTaken(modifier));
    }
    let wanted = inst.modifiers().fold(filled.layout.not_clear.0, |set, it| set | 1 << it.0 as u32);
    for slot in
        filled.layout.modifiers().iter().filter(|it| Modifiers(wanted).contains(it.modifier))
    {
        let (syntax, fixed) = (slot.syntax(), u32::from(slot.fixed_value));
        let bits = match inst.get(slot.modifier) {
            None => syntax.default.ok_or(Problem::ModifierMissing(slot.modifier))? | fixed,
            Some(value) => {
                let bits = syntax.bits_of(value).map(|bits| bits | fixed);
                let valid =
                    |&bits: &u32| bits & u32::from(slot.fixed_mask) == fixed && syntax.allows(bits);
                bits.filter(valid).ok_or(Problem::ModifierOutOfRange(slot.modifier))?
            }
        };
        slot.write(bits, &mut filled.fields);
    }
    Ok(())
}

#[inline(never)]
fn fill_operand(
    target: &Target,
    inst: &Inst,
    operand: &Operand,
    info: &OperandInfo,
    slot: &OperandSlot,
    filled: &mut Filled,
) -> Result<(), Problem> {
    let allow = |kind| if slot.kinds.contains(kind) { Ok(()) } else { Err(Problem::WrongKind) };
    let mut high = operand.high;
    let mut vector = false;
    let listed = matches!(slot.placement, Placement::Listed | Placement::ListedAfter);
    let code = match operand.value {
        Value::List(list) if listed => list::fill(target, inst, info, slot, &list, filled)?,
        Value::Reg(reg) if listed => {
            let list = RegList::EMPTY.with(reg).ok_or(Problem::WrongKind)?;
            list::fill(target, inst, info, slot, &list, filled)?
        }
        Value::List(_) => return Err(Problem::WrongKind),
        Value::Reg(reg) if slot.placement == Placement::Vcc => (reg
            == Reg::vcc(target.lane_mask_dwords() as u8))
        .then_some(0)
        .ok_or(Problem::MustBeVcc)?,
        Value::Reg(reg) => {
            allow(match reg.file {
                RegisterFile::Vgpr => OperandKind::Vgpr,
                RegisterFile::Agpr => OperandKind::Agpr,
                _ if is_constant_source(target, reg) && !slot.kinds.contains(OperandKind::Sgpr) => {
                    OperandKind::Inline
                }
                _ => OperandKind::Sgpr,
            })?;
            let code =
                register_code(target, filled.layout.form, reg, width_of(target, inst, info), info)?;
            vector = reg.is_vector();
            if vector {
                // Where only accumulation registers are accepted, no flag is needed.
                let _ = slot.acc.raise(reg.file == RegisterFile::Agpr, &mut filled.fields);
                filled.names_halves |= slot.half_in_register && high;
                vector_code(code, slot, &mut high)?
            } else {
                scalar_code(reg, code, info, slot)?
            }
        }
        Value::Off => {
            allow(OperandKind::Off)?;
            match width_of(target, inst, info) {
                width @ 1.. if info.extent == Extent::BufferAddress => {
                    return Err(Problem::WrongWidth(width));
                }
                _ => slot.off_code.into(),
            }
        }
        Value::Constant(bits) if slot.kinds.contains(OperandKind::Immediate) => {
            let bits = truncate(info.data, bits).map(|bits| bits as u32);
            let valid = |&bits: &u32| {
                bits & !slot.placed == 0 && slot.syntax().is_none_or(|syntax| syntax.allows(bits))
            };
            bits.filter(valid).ok_or(Problem::ConstantOutOfRange)?
        }
        Value::Constant(bits) if operand.literal == Some(LiteralSize::InlineFloat) => {
            allow(OperandKind::Inline)?;
            inline_code(info.data, bits).ok_or(Problem::ConstantOutOfRange)?.into()
        }
        Value::Constant(bits) => {
            constant_code(target, type_of(inst, info), bits, operand, slot, filled)?
        }
        Value::Label(block) => {
            allow(OperandKind::Label)?;
            filled.label = Some(block);
            0
        }
        Value::Symbol(symbol)
            if info.data.constant_bits() == 8 * u32::from(symbol.part.bytes()) =>
        {
            add_literal(target, Literal::Symbol(symbol), slot, filled)?
        }
        Value::Symbol(_) => return Err(Problem::WrongKind),
    };
    filled.scalars += u32::from(info.read && !vector && operand.as_reg().is_some());
    let fields = &mut filled.fields;
    fields[usize::from(slot.field)] |= code & slot.placed;
    // These two are absent where the operand's kind is known without them.
    let _ = slot.scalar.raise(!vector, fields) & slot.on.raise(!operand.is_off(), fields);
    if !(operand.neg | operand.abs | operand.sext | high) {
        return Ok(());
    }
    let flags = [
        (slot.neg, operand.neg, "`neg`"),
        (slot.abs, operand.abs, "`abs`"),
        (slot.sext, operand.sext, "`sext`"),
        (slot.high, high, "a high half"),
    ];
    for (flag, on, name) in flags {
        if !flag.raise(on, fields) {
            return Err(Problem::SourceModifier(name));
        }
    }
    Ok(())
}

/// Whether the register may stand wherever an inline constant may.
fn is_constant_source(target: &Target, reg: Reg) -> bool {
    let file = target.instruction_set().registers(reg.file);
    file.is_some_and(|file| file.naming == RegisterNaming::Either)
}

fn register_code(
    target: &Target,
    form: Form,
    reg: Reg,
    width: u8,
    info: &OperandInfo,
) -> Result<u32, Problem> {
    let file = target.instruction_set().registers(reg.file);
    let file = file.filter(|file| file.forms.contains(form)).ok_or(Problem::NoSuchRegister)?;
    // A result of any size can be discarded, but nothing wider than a pair reads as zero.
    if reg.file == RegisterFile::Null && reg.index == 0 && (width <= 2 || info.written) {
        return Ok(file.code.into());
    }
    if reg.dwords != width || width == 0 {
        return Err(Problem::WrongWidth(width));
    }
    let reach = if file.naming == RegisterNaming::Either { 2 } else { file.reach };
    if reg.index >= file.count || reg.indices().end > usize::from(reach) {
        return Err(Problem::NoSuchRegister);
    }
    if width > 1 && info.aligned && u32::from(reg.index) & (alignment(target, reg) - 1) != 0 {
        return Err(Problem::Misaligned(alignment(target, reg) as u8));
    }
    Ok(u32::from(file.code + reg.index))
}

/// What the number of a tuple's first register must usually be a multiple of.
#[inline]
fn alignment(target: &Target, reg: Reg) -> u32 {
    let facts = target.facts();
    let scalar = || u32::from(reg.dwords).next_power_of_two().min(facts.max_sgpr_tuple_alignment);
    if reg.is_vector() { facts.vgpr_tuple_alignment } else { scalar() }
}

/// Clears `high` if the code says it.
fn vector_code(code: u32, slot: &OperandSlot, high: &mut bool) -> Result<u32, Problem> {
    if !slot.half_in_register {
        return Ok(code);
    }
    if code & HIGH_HALF != 0 {
        return Err(Problem::NoSuchRegister);
    }
    Ok(if std::mem::take(high) { code | HIGH_HALF } else { code })
}

#[inline]
fn scalar_code(
    reg: Reg,
    code: u32,
    info: &OperandInfo,
    slot: &OperandSlot,
) -> Result<u32, Problem> {
    let reserved = (code != 0 && slot.reserved.iter().any(|&reserved| u32::from(reserved) == code))
        || (slot.only_code != 0 && code != u32::from(slot.only_code));
    let means_off = slot.kinds.contains(OperandKind::Off) && code == u32::from(slot.off_code);
    let shares_lds = reg.file == RegisterFile::LdsDirect
        && !(info.role == Role::Src0 && slot.kinds.contains(OperandKind::Vgpr));
    if code & !slot.placed != 0 || reserved || means_off || shares_lds {
        return Err(Problem::WrongKind);
    }
    Ok(match slot.placement {
        Placement::VccOrCoded if (reg.file, reg.index) == (RegisterFile::Vcc, 0) => 0,
        Placement::VccOrCoded if code < NOT_VCC => code | NOT_VCC,
        Placement::VccOrCoded => return Err(Problem::WrongKind),
        _ => code,
    })
}

fn constant_code(
    target: &Target,
    data: Data,
    bits: u64,
    operand: &Operand,
    slot: &OperandSlot,
    filled: &mut Filled,
) -> Result<u32, Problem> {
    let bits = truncate(data, bits).ok_or(Problem::ConstantOutOfRange)?;
    if operand.literal.is_none()
        && slot.kinds.contains(OperandKind::Inline)
        && let Some(code) = inline_code(data, bits)
    {
        return Ok(code.into());
    }
    // An operand that can be named as a half takes no wider literal.
    let halved = slot.high.exists() && target.facts().half_registers != HalfRegisters::None;
    if halved && data == Data::B32 && !(i16::MIN.into()..=u16::MAX.into()).contains(&(bits as i32))
    {
        return Err(Problem::ConstantOutOfRange);
    }
    let literal = match slot.placement {
        Placement::Trailing if data.constant_bits() == 64 => Some(Literal::Long(bits)),
        _ => literal_for(data, bits, operand.literal, takes_long_literal(target, filled.layout)),
    };
    add_literal(target, literal.ok_or(Problem::ConstantOutOfRange)?, slot, filled)
}

fn add_literal(
    target: &Target,
    literal: Literal,
    slot: &OperandSlot,
    filled: &mut Filled,
) -> Result<u32, Problem> {
    if !slot.kinds.contains(OperandKind::Literal) {
        return Err(if slot.kinds.contains(OperandKind::Inline) {
            Problem::LiteralNotAllowed
        } else {
            Problem::WrongKind
        });
    }
    if *filled.literal.get_or_insert(literal) != literal {
        return Err(Problem::TooManyLiterals);
    }
    let facts = target.facts();
    match literal {
        Literal::Long(_) if facts.long_literal_code == 0 => Err(Problem::ConstantOutOfRange),
        Literal::Long(_) => Ok(facts.long_literal_code),
        Literal::Symbol(symbol) if symbol.part.bytes() == 8 => Ok(facts.long_literal_code),
        _ => Ok(facts.literal_code),
    }
}

fn check_packed_scalars(inst: &Inst) -> Result<(), Error> {
    let high = inst.get(Modifier::OpSel).unwrap_or(0) | inst.get(Modifier::OpSelHi).unwrap_or(-1);
    for (source, (operand, info)) in
        inst.operands().iter().zip(inst.op.info().operands()).skip(1).enumerate()
    {
        if info.data.dwords() == 2
            && high >> source & 1 == 1
            && operand.as_reg().is_some_and(|reg| reg.file == RegisterFile::Sgpr)
        {
            return Err(Problem::SourceModifier("the high element of a scalar")
                .in_operand(inst.op, info.role));
        }
    }
    Ok(())
}

/// The scalar registers that a vector instruction takes over the constant bus.
pub(crate) fn scalar_sources(inst: &Inst) -> impl Iterator<Item = Reg> + Clone {
    let info = inst.op.info();
    let on_bus = move |(operand, about): (&Operand, &OperandInfo)| {
        let reg = operand.as_reg().filter(|reg| about.read && !reg.is_vector())?;
        // A lane number in `m0` takes another path.
        let lane_number =
            about.role == Role::Src1 && inst.op.is(Tag::CrossLane) && !inst.op.is(Tag::Permlane);
        let free = matches!(reg.file, RegisterFile::Null | RegisterFile::LdsDirect)
            || (reg == Reg::M0 && lane_number);
        (!free).then_some(reg)
    };
    // An implied `vcc` counts as the whole pair, and so apart from a named `vcc_lo`.
    let implied = [Reg::vcc(2), Reg::M0].into_iter().filter(|reg| info.reads.contains(reg.file));
    inst.operands().iter().zip(info.operands()).filter_map(on_bus).chain(implied)
}

pub(crate) fn count_distinct(all: impl Iterator<Item = Reg> + Clone) -> u32 {
    let is_new =
        |&(index, reg): &(usize, Reg)| !all.clone().take(index).any(|earlier| earlier == reg);
    all.clone().enumerate().filter(is_new).count() as u32
}
