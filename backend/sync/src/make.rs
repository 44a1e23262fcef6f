//! Makes the instructions that rules insert: waits, no-ops and described templates.

use gfxc_mc::{Inst, Operand, Reg, choose_form};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, Role};
use gfxc_targets::sync::{Action, Argument, CounterModel, Cure, Template, WaitInstruction, Waits};
use smallvec::SmallVec;

/// The fewest instructions that wait for `waits`. Counters that the target lacks are left out.
pub fn wait_instructions(target: &Target, waits: Waits) -> impl Iterator<Item = Inst> + '_ {
    let choices = CounterModel::of(target).wait_instructions();
    let mut left = waits.counters().0;
    std::iter::from_fn(move || {
        let served = |choice: &WaitInstruction| (choice.counters.0 & left).count_ones();
        // Reversed, so that the earliest of equals wins.
        let best = choices.iter().rev().max_by_key(|choice| served(choice))?;
        let is_useful = served(best) > 0;
        left &= !best.counters.0;
        is_useful.then(|| wait_instruction(target, best, &waits))
    })
}

pub(crate) fn wait_instruction(target: &Target, wait: &WaitInstruction, waits: &Waits) -> Inst {
    let mut inst = Inst::new(wait.op, &[]);
    let counts = CounterModel::of(target).encode_wait(wait, waits);
    for (operand, info) in inst.operands_mut().iter_mut().zip(wait.op.info().operands()) {
        *operand = match info.role {
            Role::Imm => Operand::constant(counts.into()),
            // A register whose value would be added to the count.
            _ => Reg::null(1).into(),
        };
    }
    with_form(target, inst)
}

/// What to insert for `cure`, with `distance` still to be covered before `protected`.
pub(crate) fn cure(
    target: &Target,
    cure: &Cure,
    protected: Option<&Inst>,
    distance: u8,
) -> SmallVec<[Inst; 1]> {
    match cure {
        Cure::Insert(template) => [instantiate(target, template, protected)].into(),
        Cure::Wait(counters) => wait_instructions(target, Waits::zero(*counters)).collect(),
        Cure::Pad(op) => [padding(target, *op, distance)].into(),
    }
}

/// One instruction that covers as much of `distance` as `op` can.
pub(crate) fn padding(target: &Target, op: Op, distance: u8) -> Inst {
    let states = u32::from(distance).clamp(1, target.facts().max_nop_states);
    let extra_states = [Operand::constant(u64::from(states - 1))];
    with_form(target, Inst::new(op, if op == Op::SNop { &extra_states } else { &[] }))
}

/// Fills in `template`, borrowing operands from `protected`.
pub(crate) fn instantiate(target: &Target, template: &Template, protected: Option<&Inst>) -> Inst {
    let mut inst = Inst::new(template.op, &[]);
    for (operand, argument) in inst.operands_mut().iter_mut().zip(template.operands) {
        *operand = match *argument {
            Argument::Constant(value) => Operand::constant(value as u64),
            Argument::Register { file, index, dwords } => Reg::new(file, index, dwords).into(),
            Argument::Borrowed(role) => {
                let lent = protected.and_then(|protected| protected.operand(role));
                lent.map_or(Operand::OFF, |lent| Operand::new(lent.value))
            }
        };
    }
    for &(modifier, value) in template.modifiers {
        inst.set(modifier, value);
    }
    with_form(target, inst)
}

/// Appends a described sequence. Its waits are soft.
pub(crate) fn append_actions(target: &Target, actions: &[Action], insts: &mut Vec<Inst>) {
    for action in actions {
        match action {
            Action::Wait(counters) => append_soft_waits(target, Waits::zero(*counters), insts),
            Action::Issue(template) => insts.push(instantiate(target, template, None)),
        }
    }
}

pub(crate) fn append_soft_waits(target: &Target, waits: Waits, insts: &mut Vec<Inst>) {
    insts.extend(wait_instructions(target, waits).map(soften));
}

pub(crate) fn soften(mut wait: Inst) -> Inst {
    wait.soft = true;
    wait
}

/// If a description asks for an instruction that no form can hold, it stays without one, and
/// encoding it gives the reason.
fn with_form(target: &Target, inst: Inst) -> Inst {
    let mut chosen = inst;
    choose_form(target, &mut chosen).map_or(inst, |()| chosen)
}
