//! The vector ALU: fetches the sources, calls the meaning, and writes the results of enabled lanes.

use gfxc_mc::{Inst, Operand};
use gfxc_targets::isa::{Data, Form, Modifier, OperandInfo, RegisterFile, Role};
use gfxc_targets::meaning::{self, Context, Lanes, OPERANDS, Results, Settings, Source, Sources};
use gfxc_targets::{Target, UnusedBits};
use smallvec::SmallVec;

use super::fetch::{self, Dpp, Part, Words};
use super::scalar::Scalar;
use super::{Machine, modifier_of, settings_of};
use crate::bits::{insert, lanes_of, ones};
use crate::error::Result;
use crate::object::Allocation;
use crate::wave::{EXEC, Wave};

type Run = fn(&Context, &Sources, &mut Results);

/// The bit of `op_sel` that is for the result.
const RESULT_HALF: i32 = 1 << 3;

/// Where one dword of the results goes.
#[derive(Clone, Copy)]
struct Output {
    register: usize,
    part: Part,
    rest: UnusedBits,
}

impl Output {
    fn new(
        target: &Target,
        inst: &Inst,
        info: &OperandInfo,
        operand: &Operand,
        register: usize,
    ) -> Output {
        let (part, rest) = if inst.form == Some(Form::Sdwa) {
            let mut rests = target.facts().sdwa_rests.iter();
            let rest = rests.find(|rest| inst.get(Modifier::DstUnused) == Some(rest.number as i32));
            (
                Part::selected(target, inst, Modifier::DstSel),
                rest.map_or(UnusedBits::Kept, |rest| rest.bits),
            )
        } else if info.data.bits() == 16 {
            let is_high = is_high_result(inst, info, operand);
            let keeps = is_high || meaning::keeps_high_half(target, inst.op);
            (Part::half(is_high), if keeps { UnusedBits::Kept } else { UnusedBits::Zeros })
        } else {
            (Part::WHOLE, UnusedBits::Zeros)
        };
        Output { register, part, rest }
    }

    #[inline]
    fn write(&self, wave: &mut Wave, values: &Lanes, enabled: u64) {
        let is_plain = self.part == Part::WHOLE && enabled == wave.all_lanes();
        let register = wave.vector_mut(self.register);
        if is_plain {
            return register.copy_from_slice(&values[..register.len()]);
        }
        let Part { low, width } = self.part;
        for lane in lanes_of(enabled) {
            register[lane] = match self.rest {
                UnusedBits::Zeros => insert(0, low, width, values[lane]),
                UnusedBits::Sign => Part { low: 0, width }.signed(values[lane]) << low,
                UnusedBits::Kept => insert(register[lane], low, width, values[lane]),
            };
        }
    }
}

fn is_high_result(inst: &Inst, info: &OperandInfo, operand: &Operand) -> bool {
    let by_op_sel = modifier_of(inst, Modifier::OpSel) & RESULT_HALF != 0;
    operand.high || (info.role == Role::Dst && info.data.bits() == 16 && by_op_sel)
}

pub(crate) struct VectorStep {
    run: Run,
    settings: Settings,
    /// With their positions among the operands.
    sources: SmallVec<[(usize, Words); 3]>,
    /// And the position of the source that it moves.
    dpp: Option<(Box<Dpp>, usize)>,
    mask_source: Option<Scalar>,
    /// For `low` and `high` of the results.
    outputs: SmallVec<[Output; 2]>,
    scalar_result: Scalar,
    mask_result: Scalar,
    writes_exec: bool,
    obeys_exec: bool,
}

impl VectorStep {
    pub fn new(
        target: &Target,
        allocation: &Allocation,
        inst: &Inst,
        run: Run,
    ) -> Result<VectorStep> {
        let operation = inst.op.info();
        let mut step = VectorStep {
            run,
            settings: settings_of(inst),
            sources: SmallVec::new(),
            dpp: Dpp::new(target, inst)?.zip(operation.position(Role::Src0)),
            mask_source: None,
            outputs: SmallVec::new(),
            scalar_result: Scalar::ZERO,
            mask_result: Scalar::result(allocation, inst, Role::Sdst)?,
            writes_exec: operation.writes.contains(RegisterFile::Exec),
            obeys_exec: operation.reads.contains(RegisterFile::Exec),
        };
        for (position, (info, operand)) in
            operation.operands().iter().zip(inst.operands()).enumerate()
        {
            if info.data == Data::LaneMask {
                if info.read {
                    step.mask_source = Some(Scalar::source(allocation, inst, info.role)?);
                }
                continue;
            }
            if info.read {
                let operand = Operand { high: is_high_result(inst, info, operand), ..*operand };
                step.sources
                    .push((position, fetch::plan(target, allocation, inst, info, &operand)?));
            }
            match operand.as_reg().filter(|_| info.written) {
                Some(reg) if reg.is_vector() => {
                    let registers = (allocation.locate(reg)?..).take(reg.dwords.into());
                    step.outputs
                        .extend(registers.map(|at| Output::new(target, inst, info, operand, at)));
                }
                Some(_) => step.scalar_result = Scalar::result(allocation, inst, info.role)?,
                None => {}
            }
        }
        Ok(step)
    }

    /// Returns the lanes whose results count.
    #[inline]
    fn compute(
        &self,
        mut context: Context,
        wave: &Wave,
        fetched: &mut [[Lanes; 2]; OPERANDS],
        results: &mut Results,
    ) -> u64 {
        let mut enabled = if self.obeys_exec { context.exec } else { ones(wave.lanes as u32) };
        let moved = self.dpp.as_ref().map(|(dpp, position)| {
            let (map, written) = dpp.resolve(context.exec);
            enabled = written;
            (map, *position)
        });
        for (position, (low, high)) in &self.sources {
            let from = moved.as_ref().filter(|moved| moved.1 == *position).map(|moved| &moved.0);
            low.read(wave, from, &mut fetched[*position][0]);
            if let Some(high) = high {
                high.read(wave, from, &mut fetched[*position][1]);
            }
        }
        if let Some(mask) = self.mask_source {
            context.mask = mask.get(wave) & wave.all_lanes();
        }
        let source = |position: usize| {
            let [low, high] = &fetched[position];
            Source { low: &low[..wave.lanes], high: &high[..wave.lanes] }
        };
        (self.run)(&context, &std::array::from_fn(source), results);
        enabled
    }

    #[inline]
    fn write(&self, wave: &mut Wave, results: &Results, enabled: u64) {
        for (output, values) in self.outputs.iter().zip([&results.low, &results.high]) {
            output.write(wave, values, enabled);
        }
        self.scalar_result.set(wave, results.low[0].into());
        self.mask_result.set(wave, results.mask & enabled);
        if self.writes_exec {
            wave.set_mask(EXEC, results.mask & enabled);
        }
    }
}

/// Room for the sources of one instruction and the results of two.
pub(super) struct Workspace {
    fetched: [[Lanes; 2]; OPERANDS],
    results: [Results; 2],
}

impl Default for Workspace {
    fn default() -> Workspace {
        Workspace { fetched: [[[0; 64]; 2]; OPERANDS], results: Default::default() }
    }
}

impl Machine<'_> {
    /// Runs one instruction, or two that both read before either writes.
    #[inline]
    pub(super) fn run_vectors(&mut self, wave: &mut Wave, steps: &[VectorStep]) {
        let mut enabled = [0; 2];
        for (index, step) in steps.iter().enumerate() {
            let context = self.context(wave, step.settings);
            let Workspace { fetched, results } = &mut *self.workspace;
            enabled[index] = step.compute(context, wave, fetched, &mut results[index]);
        }
        for (index, step) in steps.iter().enumerate() {
            step.write(wave, &self.workspace.results[index], enabled[index]);
        }
    }
}
