//! Two vector instructions that are issued together and share one encoding.

use gfxc_targets::Target;
use gfxc_targets::isa::{Form, Op, Role};

use crate::encode::fill_form;
use crate::fill::{Filled, count_distinct, scalar_sources};
use crate::{Error, Inst, Problem, Reg};

/// The forms of the first and the second half, shortest first.
pub(crate) const FORMS: [[Form; 2]; 2] = [[Form::DualX, Form::DualY], [Form::Dual3X, Form::Dual3Y]];

/// Fills in both halves, in the form that the first has or else the first that holds them.
pub(crate) fn settle(target: &Target, first: &Inst, second: &Inst) -> Result<[Filled; 2], Error> {
    let mut outcome = Err(Problem::BadPair("the form is not that of a pair").of(first.op));
    for forms in FORMS.into_iter().filter(|forms| first.form.is_none_or(|form| form == forms[0])) {
        match fill_both(target, first, second, forms) {
            Ok(halves) => return Ok(halves),
            Err(Error { problem: Problem::NoSuchForm(_), .. })
                if forms != FORMS[0] && first.form.is_none() => {}
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

fn fill_both(
    target: &Target,
    first: &Inst,
    second: &Inst,
    forms: [Form; 2],
) -> Result<[Filled; 2], Error> {
    let half = |inst: &Inst, form| {
        let opcode = target.instruction_set().dual_opcode(inst.op);
        fill_form(target, inst, opcode.ok_or_else(|| Problem::NoSuchForm(form).of(inst.op))?, form)
    };
    let (x, y) = (half(first, forms[0])?, half(second, forms[1])?);
    check(target, (first, &x), (second, &y))?;
    Ok([x, y])
}

/// Checks that two halves, each of which fits its own form, can be issued together.
pub(crate) fn check(
    target: &Target,
    (first, x): (&Inst, &Filled),
    (second, y): (&Inst, &Filled),
) -> Result<(), Error> {
    let refuse = |reason| Err(Problem::BadPair(reason).of(second.op));
    if !target.wave32() {
        return refuse("pairs need wave32");
    }
    if x.literal.zip(y.literal).is_some_and(|(ours, theirs)| ours != theirs) {
        return Err(Problem::TooManyLiterals.of(second.op));
    }
    let result = |inst: &Inst| inst.operand(Role::Dst).and_then(|dst| dst.as_reg());
    if let Some((ours, theirs)) = result(first).zip(result(second)) {
        if implies_parity(y) && ours.index % 2 == theirs.index % 2 {
            return refuse("one result must be even and the other odd");
        }
        if ours.overlaps(theirs) {
            return refuse("their results overlap");
        }
    }
    let facts = target.facts();
    let literals = u32::from(x.literal.is_some() || y.literal.is_some());
    let overloads_bus = |scalars: u32| scalars + literals > facts.constant_bus_limit;
    if overloads_bus(x.most_scalars() + y.most_scalars())
        && overloads_bus(count_distinct(scalar_sources(first).chain(scalar_sources(second))))
    {
        return Err(Problem::ConstantBus(facts.constant_bus_limit as u8).of(second.op));
    }
    let two_moves = [first.op, second.op] == [Op::VMovB32; 2];
    if x.opcode.any_bank || (two_moves && facts.dual_moves_ignore_banks) {
        return Ok(());
    }
    let addend_banks = if x.layout.form == FORMS[0][0] {
        facts.dual_addend_banks
    } else {
        facts.dual_source_banks
    };
    let sources = [first, second].map(vector_sources);
    let banks = [facts.dual_source_banks, facts.dual_source_banks, addend_banks];
    for (index, banks) in banks.into_iter().enumerate() {
        let Some((ours, theirs)) = sources[0][index].zip(sources[1][index]) else { continue };
        let clash = ours.indices().any(|a| {
            theirs.indices().any(|b| a.abs_diff(b).checked_rem(banks as usize) == Some(0))
        });
        if clash && !(ours == theirs && facts.dual_accepts_shared_sources) {
            return refuse("two sources are in the same register bank");
        }
    }
    Ok(())
}

/// The vector registers among the three sources of half a pair. An accumulating result counts as
/// the third.
#[inline]
pub fn vector_sources(inst: &Inst) -> [Option<Reg>; 3] {
    let mut sources = [None; 3];
    for (info, operand) in inst.op.info().operands().iter().zip(inst.all_operands()).rev() {
        let index = match info.role {
            Role::Src0 => 0,
            Role::Src1 => 1,
            Role::Src2 | Role::Dst if info.read => 2,
            _ => continue,
        };
        sources[index] = operand.as_reg().filter(|reg| reg.is_vector());
    }
    sources
}

/// Whether two instructions that have the forms of a pair can be issued together.
pub fn can_pair(target: &Target, [first, second]: &[Inst; 2]) -> bool {
    settle(target, first, second).is_ok()
}

/// Whether the second half's result lacks its lowest bit, which is then the opposite of the first's.
fn implies_parity(second: &Filled) -> bool {
    second.layout.operands().first().is_some_and(|dst| dst.placed & 1 == 0)
}
