//! The scalar ALU, and scalar operands wherever they stand.

use gfxc_mc::{Inst, Operand, Value};
use gfxc_targets::isa::Role;
use gfxc_targets::meaning::{Context, OPERANDS, ScalarResults};

use crate::error::Result;
use crate::object::Allocation;
use crate::wave::{EXEC, SCC, Wave};

/// A scalar source or result of up to 64 bits. One that is off reads as zero.
#[derive(Clone, Copy)]
pub(crate) enum Scalar {
    Constant(u64),
    Dword(usize),
    Pair(usize),
}

impl Scalar {
    pub const ZERO: Scalar = Scalar::Constant(0);

    fn new(allocation: &Allocation, operand: &Operand, is_result: bool) -> Result<Scalar> {
        let Value::Reg(reg) = operand.value else {
            return Ok(Scalar::Constant(operand.as_constant().unwrap_or(0)));
        };
        let index = if is_result { allocation.locate_result(reg) } else { allocation.locate(reg) }?;
        Ok(if reg.dwords == 1 { Scalar::Dword(index) } else { Scalar::Pair(index) })
    }

    pub fn source(allocation: &Allocation, inst: &Inst, role: Role) -> Result<Scalar> {
        Scalar::new(allocation, inst.operand(role).unwrap_or(&Operand::OFF), false)
    }

    pub fn result(allocation: &Allocation, inst: &Inst, role: Role) -> Result<Scalar> {
        Scalar::new(allocation, inst.operand(role).unwrap_or(&Operand::OFF), true)
    }

    #[inline]
    pub fn get(self, wave: &Wave) -> u64 {
        match self {
            Scalar::Constant(bits) => bits,
            Scalar::Dword(index) => wave.scalars[index].into(),
            Scalar::Pair(index) => wave.pair(index),
        }
    }

    #[inline]
    pub fn set(self, wave: &mut Wave, value: u64) {
        match self {
            Scalar::Constant(_) => {}
            Scalar::Dword(index) => wave.scalars[index] = value as u32,
            Scalar::Pair(index) => wave.set_pair(index, value),
        }
    }
}

type Run = fn(&Context, &[u64; OPERANDS]) -> ScalarResults;

pub(crate) struct ScalarStep {
    run: Run,
    operands: [Scalar; OPERANDS],
    result: Scalar,
}

impl ScalarStep {
    pub fn new(allocation: &Allocation, inst: &Inst, run: Run) -> Result<ScalarStep> {
        let mut operands = [Scalar::ZERO; OPERANDS];
        for (scalar, operand) in operands.iter_mut().zip(inst.operands()) {
            *scalar = Scalar::new(allocation, operand, false)?;
        }
        Ok(ScalarStep { run, operands, result: Scalar::result(allocation, inst, Role::Dst)? })
    }

    #[inline]
    pub fn run(&self, context: Context, wave: &mut Wave) {
        let exec = wave.pair(EXEC);
        let results = (self.run)(&Context { exec, ..context }, &self.operands.map(|o| o.get(wave)));
        wave.scalars[SCC] = results.scc.into();
        wave.set_pair(EXEC, results.exec);
        self.result.set(wave, results.value);
    }
}
