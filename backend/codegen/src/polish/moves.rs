//! Joins two neighbouring moves of the halves of a register pair into one move.

use gfxc_mc::{Inst, Operand, Reg, Value, choose_form};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, RegisterFile};

pub fn join(target: &Target, insts: &mut Vec<Inst>) {
    insts.dedup_by(|second, first| {
        let wide = match (first.op, second.op) {
            (Op::VMovB32, Op::VMovB32) if target.has(Op::VMovB64) => Op::VMovB64,
            (Op::SMovB32, Op::SMovB32) => Op::SMovB64,
            _ => return false,
        };
        let joined =
            joined(target, wide, first, second).or_else(|| joined(target, wide, second, first));
        joined.map(|joined| *first = joined).is_some()
    });
}

/// Aligned pairs either are the same or do not overlap, so the order of the two does not matter.
fn joined(target: &Target, op: Op, low: &Inst, high: &Inst) -> Option<Inst> {
    let pair = |position: usize| match [low, high].map(|inst| inst.operands()[position].value) {
        [Value::Constant(0), Value::Constant(0)] => Some(Operand::constant(0)),
        [Value::Reg(low), Value::Reg(high)] => {
            let is_general = matches!(low.file, RegisterFile::Sgpr | RegisterFile::Vgpr);
            let is_pair = is_general && low.index % 2 == 0 && high == low.part(1, 1);
            is_pair.then(|| Reg::new(low.file, low.index, 2).into())
        }
        _ => None,
    };
    let mut inst = Inst::new(op, &[pair(0)?, pair(1)?]);
    let is_bare = [low, high].iter().all(|inst| !inst.has_modifiers());
    (is_bare && choose_form(target, &mut inst).is_ok()).then_some(inst)
}
