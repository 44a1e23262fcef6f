//! Emits one instruction, first moving each source to somewhere that the instruction can read.

use arrayvec::ArrayVec;
use gfxc_mc::{Inst, Operand, Reg, Value, is_inline_constant};
use gfxc_targets::isa::{
    Data, MAX_OPERANDS, Op, OperandInfo, OperandKind, RegisterFile, Role, Tag, Tags,
};
use gfxc_targets::select::{IrOp, Request, ValueType};
use smallvec::SmallVec;

use super::Selector;
use super::rehearsal::always_fits;
use super::sources::{Part, Source, Span, What};
use crate::machine::{Action, Bank, Binding, Constraint, Details, Reach, Use};

/// An instruction with one of these stays even if nothing reads its results.
const ESSENTIAL: Tags = Tags::of(&[Tag::SideEffects, Tag::Load, Tag::Store]);

/// A source that the instruction may not be able to take as it is.
struct Pending {
    position: usize,
    info: &'static OperandInfo,
    value: Span,
    /// `None` for a literal.
    bank: Option<Bank>,
    even: bool,
}

/// Where a result goes.
#[derive(Clone, Copy)]
pub enum Destination {
    Fresh,
    Variables(Span),
    Special(RegisterFile),
    /// One that is never allocated.
    Register(Reg),
}

pub fn preferred_bank(info: &OperandInfo) -> Bank {
    let is_vector = info.accepts(OperandKind::Vgpr) || info.accepts(OperandKind::Agpr);
    if is_vector { Bank::Vector } else { Bank::Scalar }
}

impl Selector<'_> {
    /// Returns its first result.
    pub(super) fn instruction(&mut self, op: Op, sources: &[Source]) -> Source {
        self.instruction_to(Destination::Fresh, op, sources)
    }

    pub(super) fn instruction_to(
        &mut self,
        destination: Destination,
        op: Op,
        sources: &[Source],
    ) -> Source {
        self.emit_bare(op, sources, destination)[0]
    }

    pub(super) fn verbatim(&mut self, insts: &[Inst]) {
        for inst in insts {
            self.finish_instruction(inst, self.out.bindings.len(), true);
        }
    }

    pub(super) fn bind(
        &mut self,
        span: Span,
        usage: Use,
        constraint: Constraint,
        operand: Option<usize>,
    ) {
        self.bind_within(span, usage, constraint, Reach::Any, operand);
    }

    #[inline(always)]
    pub(super) fn bind_within(
        &mut self,
        span: Span,
        usage: Use,
        constraint: Constraint,
        reach: Reach,
        operand: Option<usize>,
    ) {
        let first = self.out.vars.len() as u32;
        let variable = |part: &Part| match *part {
            Part::Var(var) => var,
            Part::Constant(_) => unreachable!("only variables are bound"),
        };
        let (head, rest) = self.parts[span.range()].split_first().expect("a value has parts");
        let bank = self.out.bank(variable(head));
        self.out.vars.push(variable(head));
        if !rest.is_empty() {
            self.out.vars.extend(rest.iter().map(variable));
        }
        let (count, operand) = (span.len, operand.map(|position| position as u8));
        self.out.bindings.push(Binding { first, count, bank, usage, constraint, reach, operand });
    }

    /// Adds an instruction with the bindings made since there were `first_binding`.
    #[inline(always)]
    pub(super) fn finish_instruction(
        &mut self,
        inst: &Inst,
        first_binding: usize,
        essential: bool,
    ) {
        let action = Action::Run(inst.op, Details::Whole(self.out.insts.len() as u32));
        self.out.insts.push(*inst);
        self.out.push(action, first_binding, essential);
    }

    /// Costs nothing if `from` is not read again.
    pub(super) fn assign(&mut self, to: Span, from: Span) {
        let first = self.out.bindings.len();
        self.bind(from, Use::Consume, Constraint::None, None);
        self.bind(to, Use::Overwrite, Constraint::None, None);
        self.out.push(Action::Bind, first, false);
    }

    #[inline(always)]
    pub(super) fn emit(
        &mut self,
        request: Request<Source>,
        destination: Destination,
    ) -> [Source; 2] {
        match request {
            Request { op, sources, old: None, vcc: None, modifiers: [] } => {
                self.emit_bare(op, sources, destination)
            }
            _ => self.emit_with_moves(request, destination),
        }
    }

    #[inline(never)]
    pub(super) fn emit_with_moves(
        &mut self,
        request: Request<Source>,
        destination: Destination,
    ) -> [Source; 2] {
        let Request { op, sources, old, vcc, modifiers } = request;
        let (about, mask_dwords) = (op.info(), self.mask_dwords);
        let infos = about.operands();
        let (written, read) = infos.split_at(infos.iter().take_while(|it| it.written).count());
        let is = |tag| about.tags.contains(tag);
        let mut inst = Inst::blank(op, None);
        modifiers.iter().for_each(|&(modifier, value)| inst.set(modifier, value));

        let mut pending: ArrayVec<Pending, MAX_OPERANDS> = ArrayVec::new();
        for ((position, info), source) in (written.len()..).zip(read).zip(sources) {
            let Some((value, bank)) = self.prepare(&mut inst, position, info, *source) else {
                continue;
            };
            pending.push(Pending { position, info, value, bank, even: source.even });
        }
        let loops = self.make_uniform(op, &mut pending);
        // The sources of a matrix product are all in vector registers already.
        if (is(Tag::Valu) && !is(Tag::Matrix)) || is(Tag::Salu) {
            self.meet_limits(&inst, &mut pending);
        }
        for source in &mut pending {
            if let Some(bank) = source.bank {
                source.value = self.span_in_bank(source.value, bank);
            }
        }
        let mut olds: ArrayVec<Span, MAX_OPERANDS> = ArrayVec::new();
        if let Some(old) = old {
            // The old values of any further results follow the sources.
            let further = &sources[sources.len().min(read.len())..];
            for (&old, info) in [&old].into_iter().chain(further).zip(infos) {
                olds.push(self.in_bank(old, info.data.dwords(), Bank::Vector));
            }
        }
        let accumulator = if is(Tag::Matrix) { self.accumulator(op, &mut pending) } else { None };
        let vcc = vcc.map(|mask| self.in_bank(mask, mask_dwords, Bank::Scalar));

        let first_binding = self.out.bindings.len();
        for source in pending.iter().filter(|source| source.bank.is_some()) {
            let constraint = if source.even { Constraint::EvenRegister } else { Constraint::None };
            let usage = if accumulator == Some(source.position) { Use::Consume } else { Use::Read };
            let reach = self.reach(op, source.info);
            self.bind_within(source.value, usage, constraint, reach, Some(source.position));
        }
        for (&old, info) in olds.iter().zip(infos) {
            self.bind_within(old, Use::Consume, Constraint::None, self.reach(op, info), None);
        }
        vcc.into_iter().for_each(|mask| self.bind(mask, Use::Read, Constraint::Vcc, None));

        let overwritten = olds.len() + usize::from(accumulator.is_some());
        let (results, essential) = self.bind_results(&mut inst, destination, overwritten);
        self.finish_instruction(&inst, first_binding, essential);
        if loops {
            self.close_waterfall();
        }
        results
    }

    /// The first `overwritten` take the registers of sources. Also says whether the instruction
    /// must stay even if nothing reads them.
    #[inline(always)]
    pub(super) fn bind_results(
        &mut self,
        inst: &mut Inst,
        destination: Destination,
        overwritten: usize,
    ) -> ([Source; 2], bool) {
        let (op, about, mask_dwords) = (inst.op, inst.op.info(), self.mask_dwords);
        let is = |tag| about.tags.contains(tag);
        let mut results = [Source::OFF; 2];
        let mut essential =
            about.tags.intersects(ESSENTIAL) || about.writes.contains(RegisterFile::Exec);
        for (position, info) in about.operands().iter().take_while(|it| it.written).enumerate() {
            let dwords = info.dwords(mask_dwords);
            let bank = preferred_bank(info);
            let span = match destination {
                Destination::Special(file) => Err(Reg::new(file, 0, dwords)),
                Destination::Register(reg) => Err(reg),
                Destination::Variables(span) => Ok(span),
                Destination::Fresh => Ok(self.fresh(bank, dwords)),
            };
            let span = match span {
                Ok(span) => span,
                Err(reg) => {
                    inst.operands_mut()[position] = reg.into();
                    essential = true;
                    continue;
                }
            };
            let is_mask = info.data == Data::LaneMask;
            // A replayed load reads its address again, and a wave of 64 writes a mask in halves.
            let early = info.early_clobber
                || is_mask
                || is(Tag::Matrix)
                || (is(Tag::Load) && self.target.xnack());
            let usage = match position {
                _ if position < overwritten => Use::Overwrite,
                _ if early => Use::WriteEarly,
                _ => Use::Write,
            };
            let constraint = if is_mask { Constraint::PreferVcc } else { Constraint::None };
            self.bind_within(span, usage, constraint, self.reach(op, info), Some(position));
            results[position] = span.into();
        }
        (results, essential)
    }

    /// Opens a waterfall loop, and says so, if a source that must be scalar differs between lanes.
    fn make_uniform(&mut self, op: Op, pending: &mut [Pending]) -> bool {
        let is_misplaced =
            |it: &Pending| it.bank == Some(Bank::Scalar) && self.uses_vectors(it.value);
        if !pending.iter().any(is_misplaced) {
            return false;
        }
        let varying: SmallVec<[&mut Pending; 2]> =
            pending.iter_mut().filter(|it| is_misplaced(it)).collect();
        let key = varying.iter().find(|source| self.needs_waterfall(source.value));
        if let Some(key) = key {
            let mut results = op.info().operands().iter().filter(|info| info.written);
            if results.any(|info| preferred_bank(info) == Bank::Scalar) {
                let (role, name) = (key.info.role.name(), op.name());
                self.fail(format!(
                    "the `{role}` operand of `{name}` must be the same in every lane"
                ));
            }
            let values: SmallVec<[Span; 2]> = varying.iter().map(|source| source.value).collect();
            self.open_waterfall(&values);
        }
        let loops = key.is_some();
        varying.into_iter().for_each(|source| source.value = self.without_keys(source.value));
        loops
    }

    /// The position of the source that a matrix product adds to in place.
    fn accumulator(&mut self, op: Op, pending: &mut [Pending]) -> Option<usize> {
        let result = op.info().operands().first()?;
        let index = pending.iter().position(|source| {
            (source.info.role, source.bank) == (Role::Src2, Some(Bank::Vector))
                && source.value.len == result.dwords(self.mask_dwords)
                && !result.read
        })?;
        let value = pending[index].value;
        let shares = |other: &Pending| {
            other.position != pending[index].position
                && self.parts_of(other.value).iter().any(|part| self.parts_of(value).contains(part))
        };
        if pending.iter().any(shares) {
            pending[index].value = self.fresh(Bank::Vector, value.len);
            self.assign(pending[index].value, value);
        }
        Some(pending[index].position)
    }

    #[inline(always)]
    pub(super) fn reach(&self, op: Op, info: &OperandInfo) -> Reach {
        let facts = self.facts;
        let takes_agprs = |info: &&OperandInfo| info.accepts(OperandKind::Agpr);
        if facts.agprs == 0 || !takes_agprs(&info) {
            return if info.msb_pair.is_some() { Reach::Vgprs } else { Reach::LowVgprs };
        }
        let accumulates = op.is(Tag::Matrix) && (info.written || info.role == Role::Src2);
        match () {
            _ if !info.accepts(OperandKind::Vgpr) => Reach::Agprs,
            _ if accumulates && !facts.memory_takes_agprs => Reach::Agprs,
            _ if accumulates => Reach::Accumulator,
            _ if op.is(Tag::Matrix) => Reach::Any,
            // One bit picks the file of all the data.
            _ if facts.memory_takes_agprs
                && op.info().operands().iter().filter(takes_agprs).count() == 1 =>
            {
                Reach::Any
            }
            _ => Reach::Vgprs,
        }
    }

    /// Writes a source into `inst`, or gives its value and the bank that it has to be in.
    fn prepare(
        &mut self,
        inst: &mut Inst,
        position: usize,
        info: &'static OperandInfo,
        source: Source,
    ) -> Option<(Span, Option<Bank>)> {
        let (op, dwords) = (inst.op, info.dwords(self.mask_dwords));
        let operand = &mut inst.operands_mut()[position];
        operand.neg = source.negate;
        let what = self.absorb_signs(source.what, info, operand);
        let what = self.absorb_half(inst, position, info, what);
        let operand = &mut inst.operands_mut()[position];
        operand.value = match what {
            What::Off => Value::Off,
            What::Special(file) => Value::Reg(Reg::new(file, 0, dwords)),
            What::Register(reg) => Value::Reg(reg),
            What::Symbol(symbol) => Value::Symbol(symbol),
            What::Node(_) | What::Parts(_) | What::Number(_) => {
                let value = self.resolve(Source::new(what), dwords);
                let pending = |bank| Some((value, bank));
                let is_zero_addend = matches!(what, What::Number(0))
                    && op.is(Tag::Matrix)
                    && !self.facts.matrix_constant_bug;
                let constant = is_zero_addend.then_some(0).or(self.constant_of(value));
                if let Some(bits) = constant.filter(|_| info.data != Data::LaneMask) {
                    if self.put_constant(bits, info, operand) {
                        return None;
                    }
                    if dwords == 1 && info.accepts(OperandKind::Literal) {
                        return pending(None);
                    }
                }
                if preferred_bank(info) == Bank::Vector
                    && (self.uses_vectors(value) || !info.accepts(OperandKind::Sgpr))
                {
                    return pending(Some(Bank::Vector));
                }
                if !info.accepts(OperandKind::Sgpr) {
                    let (role, name) = (info.role.name(), op.name());
                    self.fail(format!("the `{role}` operand of `{name}` must be a constant"));
                }
                return pending(Some(Bank::Scalar));
            }
        };
        None
    }

    /// Writes a constant into an operand, and says whether it needs no literal.
    #[inline]
    pub(super) fn put_constant(
        &self,
        bits: u64,
        info: &OperandInfo,
        operand: &mut Operand,
    ) -> bool {
        let bits = bits & u64::MAX >> 64u32.saturating_sub(info.data.bits());
        operand.value = Value::Constant(bits);
        info.accepts(OperandKind::Immediate)
            || (info.accepts(OperandKind::Inline)
                && is_inline_constant(self.target, info.constants, bits))
    }

    /// Moves `fneg` and `fabs` into the operand's modifiers.
    #[inline(always)]
    pub(super) fn absorb_signs(
        &self,
        what: What,
        info: &OperandInfo,
        operand: &mut Operand,
    ) -> What {
        let (ty, mut id) = match (info.data, what) {
            (Data::F16, What::Node(id)) if info.neg_abs => (ValueType::F16, id),
            (Data::F32, What::Node(id)) if info.neg_abs => (ValueType::F32, id),
            (Data::F64, What::Node(id)) if info.neg_abs => (ValueType::F64, id),
            _ => return what,
        };
        if let Some([inner, ..]) = self.graph.operands_if(id, IrOp::Fneg, ty) {
            (id, operand.neg) = (inner, !operand.neg);
        }
        if let Some([inner, ..]) = self.graph.operands_if(id, IrOp::Fabs, ty) {
            (id, operand.abs) = (inner, true);
        }
        What::Node(id)
    }

    /// Sends literals and scalars to registers until some encoding can hold the instruction.
    fn meet_limits(&mut self, inst: &Inst, pending: &mut [Pending]) {
        loop {
            let literals = pending.iter().filter(|source| source.bank.is_none()).count();
            let scalars = pending.iter().filter(|source| source.bank == Some(Bank::Scalar)).count();
            if always_fits(inst.op, literals, scalars) && !inst.has_modifiers() {
                return;
            }
            let sources =
                pending.iter().filter_map(|it| Some((it.position, it.bank?, it.value.len)));
            let Err(refusal) = self.rehearsals.check(self.target, inst, sources) else { return };
            if let Some(literal) = pending.iter_mut().rfind(|source| source.bank.is_none()) {
                literal.bank = Some(Bank::Scalar);
                continue;
            }
            let can_move = |source: &&mut Pending| {
                source.bank == Some(Bank::Scalar) && source.info.accepts(OperandKind::Vgpr)
            };
            match pending.iter_mut().rfind(can_move) {
                Some(scalar) => scalar.bank = Some(Bank::Vector),
                None => return self.fail(refusal.to_string()),
            }
        }
    }
}
