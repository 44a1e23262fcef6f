//! Instructions that act on the wave itself: calls, barriers, hardware registers and modes.

use gfxc_mc::Inst;
use gfxc_targets::isa::{Modifier, Op, Role, Tag};
use gfxc_targets::{HardwareState, ModePart, PackedField, PackedNumber};

use super::address::register;
use super::scalar::Scalar;
use super::{Machine, branch_target, modifier_of};
use crate::barriers::{LAST_NAMED, WORKGROUP};
use crate::bits::{extract, insert, lanes_of};
use crate::error::{Result, fail};
use crate::memory::{IMAGE_ADDRESS, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::object::Allocation;
use crate::wave::{EXEC, FLAT_SCRATCH, M0, Mode, SCC, State, Wave};

/// The barrier of a cluster of workgroups.
const CLUSTER: i32 = -3;

type Run = fn(&mut Machine, &mut Wave, &Operands) -> Result<()>;

pub(crate) struct Operands {
    dst: Scalar,
    src0: Scalar,
    imm: u32,
}

pub(crate) enum Control {
    /// It changes only timing or caches.
    Nothing,
    /// Writes the next instruction's address to `link`, and goes to `target` from `base`.
    Transfer {
        link: Scalar,
        base: u64,
        target: Scalar,
    },
    /// Adds `step` for each active lane to a counter in LDS.
    Count {
        result: usize,
        offset: u32,
        step: u32,
    },
    Other(Run, Operands),
}

impl Control {
    /// `None` if `inst` is of another kind.
    pub fn new(allocation: &Allocation, inst: &Inst, next: u64) -> Result<Option<Control>> {
        use Op::*;
        let (dst, src0) = (
            || Scalar::result(allocation, inst, Role::Dst),
            || Scalar::source(allocation, inst, Role::Src0),
        );
        let transfer = |base, target| Ok(Some(Control::Transfer { link: dst()?, base, target }));
        let run: Run = match inst.op {
            SGetpcB64 => return transfer(next, Scalar::ZERO),
            SCallB64 => return transfer(branch_target(inst, next), Scalar::ZERO),
            SAddPcI64 => return transfer(next, src0()?),
            SSetpcB64 | SSwappcB64 => return transfer(IMAGE_ADDRESS.wrapping_neg(), src0()?),
            DsAppend | DsConsume => {
                return Ok(register(allocation, inst, Role::Dst)?.map(|result| Control::Count {
                    result,
                    offset: modifier_of(inst, Modifier::Offset) as u32,
                    step: if inst.op == DsAppend { 1 } else { u32::MAX },
                }));
            }
            SEndpgm => end,
            STrap => trap,
            SSethalt | SSendmsghalt | SCodeEnd => |_, _, _| fail!(Fault, "the wave halts for good"),
            SWaitIdle => |machine, wave, _| {
                machine.boards[wave.index].drain();
                Ok(())
            },
            SMemtime | SMemrealtime | SGetShaderCyclesU64 => read_clock,
            SSendmsgRtnB32 | SSendmsgRtnB64 => ask,
            SGetregB32 => get_register,
            SSetregB32 | SSetregImm32B32 => set_register,
            SRoundMode => {
                |m, w, o| set_mode(m, w, &[ModePart::Round32, ModePart::Round1664], o.imm)
            }
            SDenormMode => {
                |m, w, o| set_mode(m, w, &[ModePart::Denormals32, ModePart::Denormals1664], o.imm)
            }
            SSetVgprMsb => |machine, wave, operands| {
                let [dst, src0, src1, src2] = Mode::BANKS;
                set_mode(machine, wave, &[src0, src1, src2, dst], operands.imm)
            },
            SSetGprIdxOn => |machine, wave, operands| {
                set_index(machine, wave, operands)?;
                set_indexed_operands(machine, wave, operands)?;
                set_mode(machine, wave, &[ModePart::Indexing], 1)
            },
            SSetGprIdxOff => |machine, wave, _| set_mode(machine, wave, &[ModePart::Indexing], 0),
            SSetGprIdxIdx => set_index,
            SSetGprIdxMode => set_indexed_operands,
            SBarrier => |machine, wave, _| {
                machine.barriers.get(WORKGROUP).signal();
                wave.state = State::Waiting(WORKGROUP, wave.pc);
                Ok(())
            },
            SBarrierSignal => |machine, wave, operands| signal(machine, wave, operands).map(drop),
            SBarrierSignalIsfirst => |machine, wave, operands| {
                signal(machine, wave, operands).map(|is_first| wave.scalars[SCC] = is_first.into())
            },
            SBarrierWait => wait,
            SBarrierInit => initialise,
            SBarrierJoin => |machine, wave, operands| {
                let number = barrier_number(machine, wave, operands)?;
                machine.barriers.join(wave.index, number.max(0));
                Ok(())
            },
            SBarrierLeave => leave,
            SGetBarrierState => barrier_state,
            op if changes_only_timing(op) => return Ok(Some(Control::Nothing)),
            _ => return Ok(None),
        };
        let imm = inst.operand(Role::Imm).and_then(|operand| operand.as_constant()).unwrap_or(0);
        Ok(Some(Control::Other(
            run,
            Operands { dst: dst()?, src0: src0()?, imm: u32::from(imm as u16) },
        )))
    }
}

fn changes_only_timing(op: Op) -> bool {
    use Op::*;
    // A wait that gets here is for a counter that no result depends on, or has a count in a register.
    [Tag::Wait, Tag::Invalidate, Tag::Writeback].into_iter().any(|tag| op.is(tag))
        || op.name().contains("_prefetch_")
        || matches!(op, SNop | VNop | SSleep | SSleepVar | SWakeup | SSendmsg | SClause | SDelayAlu)
        || matches!(op, SSetprio | SSetprioIncWg | SIncperflevel | SDecperflevel)
        || matches!(op, SMonitorSleep | SWakeupBarrier | STtracedata | STtracedataImm)
}

impl Machine<'_> {
    /// Returns where the wave goes on.
    pub(super) fn control(&mut self, wave: &mut Wave, control: &Control, next: u64) -> Result<u64> {
        match *control {
            Control::Nothing => {}
            Control::Transfer { link, base, target } => {
                let place = base.wrapping_add(target.get(wave));
                link.set(wave, IMAGE_ADDRESS + next);
                return Ok(place);
            }
            Control::Count { result, offset, step } => {
                let exec = wave.mask(EXEC);
                let old = self.count_in_lds(wave, offset, step.wrapping_mul(exec.count_ones()))?;
                lanes_of(exec).for_each(|lane| wave.set_lane(result, lane, old));
            }
            Control::Other(run, ref operands) => run(self, wave, operands)?,
        }
        Ok(next)
    }

    fn packed_field(&self, number: PackedNumber) -> Option<&'static PackedField> {
        self.listing.target.facts().packed_fields.iter().find(|field| field.number == number)
    }

    fn unpack(&self, word: u32, number: PackedNumber) -> u32 {
        self.packed_field(number).map_or(0, |field| extract(word, field.low, field.width))
    }

    fn pack(&self, word: u32, number: PackedNumber, value: u32) -> u32 {
        self.packed_field(number).map_or(word, |field| insert(word, field.low, field.width, value))
    }
}

fn end(machine: &mut Machine, wave: &mut Wave, _: &Operands) -> Result<()> {
    wave.state = State::Ended;
    machine.boards[wave.index].drain();
    machine.barriers.get(WORKGROUP).leave(wave.index);
    let joined = machine.barriers.joined_by(wave.index);
    machine.barriers.get(joined).leave(wave.index);
    Ok(())
}

fn trap(machine: &mut Machine, _: &mut Wave, operands: &Operands) -> Result<()> {
    if operands.imm == machine.listing.target.facts().debug_trap {
        Ok(())
    } else {
        fail!(Fault, "the kernel trapped")
    }
}

fn read_clock(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    operands.dst.set(wave, machine.steps);
    Ok(())
}

fn ask(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    if operands.imm != machine.listing.target.facts().clock_message {
        fail!(Unsupported, "the answer to message {} is not simulated", operands.imm);
    }
    read_clock(machine, wave, operands)
}

fn set_mode(machine: &Machine, wave: &mut Wave, parts: &[ModePart], values: u32) -> Result<()> {
    wave.mode.set(machine.listing.target.facts(), parts, values)
}

fn set_index(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    wave.scalars[M0] =
        machine.pack(wave.scalars[M0], PackedNumber::Index, operands.src0.get(wave) as u32);
    Ok(())
}

fn set_indexed_operands(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    wave.scalars[M0] = machine.pack(wave.scalars[M0], PackedNumber::IndexedOperands, operands.imm);
    Ok(())
}

/// The lowest bit and the width of the field that a `hwreg` operand names.
fn field_of(machine: &Machine, hwreg: u32) -> (u32, u32) {
    (
        machine.unpack(hwreg, PackedNumber::HwregLow),
        machine.unpack(hwreg, PackedNumber::HwregMoreBits) + 1,
    )
}

/// What the register that a `hwreg` operand names is for, and its whole value.
fn hardware_register(machine: &Machine, wave: &Wave, hwreg: u32) -> Result<(HardwareState, u32)> {
    let (facts, number) =
        (machine.listing.target.facts(), machine.unpack(hwreg, PackedNumber::HwregNumber));
    let Some(register) = facts.hardware_registers.iter().find(|row| row.number == number) else {
        fail!(Unsupported, "hardware register {number} is not simulated");
    };
    let in_cluster = machine.dispatch.kernel.signature.cluster.is_some();
    let value = match register.holds {
        HardwareState::Mode => wave.mode.bits,
        HardwareState::Apertures => (PRIVATE_APERTURE >> 48 | SHARED_APERTURE >> 48 << 16) as u32,
        HardwareState::ScratchLow => wave.scalars[FLAT_SCRATCH],
        HardwareState::ScratchHigh => wave.scalars[FLAT_SCRATCH + 1],
        HardwareState::ClockLow => machine.steps as u32,
        HardwareState::ClockHigh => (machine.steps >> 32) as u32,
        HardwareState::Position | HardwareState::Scheduling => 0,
        HardwareState::Cluster => {
            u32::from(in_cluster) << field_of(machine, facts.cluster_test_hwreg).0
        }
    };
    Ok((register.holds, value))
}

fn get_register(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    let ((_, value), (low, width)) =
        (hardware_register(machine, wave, operands.imm)?, field_of(machine, operands.imm));
    operands.dst.set(wave, extract(value, low, width).into());
    Ok(())
}

fn set_register(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    let ((state, old), (low, width)) =
        (hardware_register(machine, wave, operands.imm)?, field_of(machine, operands.imm));
    let new = insert(old, low, width, operands.src0.get(wave) as u32);
    let facts = machine.listing.target.facts();
    match state {
        HardwareState::Mode => wave.mode = Mode::new(facts, new)?,
        HardwareState::ScratchLow if !facts.architected_scratch => wave.scalars[FLAT_SCRATCH] = new,
        HardwareState::ScratchHigh if !facts.architected_scratch => {
            wave.scalars[FLAT_SCRATCH + 1] = new
        }
        HardwareState::Scheduling => {}
        _ => fail!(Fault, "a kernel cannot write this hardware register"),
    }
    Ok(())
}

/// The barrier that an instruction with this number acts on: 0 if on none.
fn existing_barrier(machine: &Machine, number: i32) -> Result<i32> {
    if number == CLUSTER && machine.dispatch.kernel.signature.cluster.is_some_and(|c| c != [1; 3]) {
        fail!(Unsupported, "the barrier of a cluster is not simulated");
    }
    Ok(if (WORKGROUP..=LAST_NAMED).contains(&number) { number } else { 0 })
}

fn barrier_number(machine: &Machine, wave: &Wave, operands: &Operands) -> Result<i32> {
    match operands.src0 {
        Scalar::Constant(number) => existing_barrier(machine, number as i32),
        register => Ok(register.get(wave) as i32 & LAST_NAMED),
    }
}

/// Returns whether the wave is the first to signal.
fn signal(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<bool> {
    let number = barrier_number(machine, wave, operands)?;
    let members = machine.unpack(wave.scalars[M0], PackedNumber::NewMembers);
    let barrier = machine.barriers.get(number);
    if !matches!(operands.src0, Scalar::Constant(_)) && members != 0 {
        barrier.members = members;
    }
    let is_first = barrier.signals == 0;
    barrier.signal();
    Ok(is_first)
}

fn wait(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    let number = match i32::from(operands.imm as i16) {
        0.. => machine.barriers.joined_by(wave.index),
        number => existing_barrier(machine, number)?,
    };
    let is_alone = machine.boards.len() == 1;
    if number != 0 && !is_alone {
        wave.state = State::Waiting(number, wave.pc);
    }
    Ok(())
}

fn initialise(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    let number = barrier_number(machine, wave, operands)?;
    let members = machine.unpack(wave.scalars[M0], PackedNumber::NewMembers);
    let barrier = machine.barriers.get(number.max(0));
    (barrier.members, barrier.signals) = (members, 0);
    Ok(())
}

fn leave(machine: &mut Machine, wave: &mut Wave, _: &Operands) -> Result<()> {
    let joined = machine.barriers.joined_by(wave.index);
    let barrier = machine.barriers.get(joined);
    barrier.leave(wave.index);
    wave.scalars[SCC] = (barrier.members == 0).into();
    Ok(())
}

fn barrier_state(machine: &mut Machine, wave: &mut Wave, operands: &Operands) -> Result<()> {
    let number = barrier_number(machine, wave, operands)?;
    let barrier = *machine.barriers.get(number);
    let fields = [
        (PackedNumber::BarrierExists, 1),
        (PackedNumber::BarrierMembers, barrier.members),
        (PackedNumber::BarrierSignals, barrier.signals),
    ];
    let state = fields.into_iter().fold(0, |word, (field, value)| machine.pack(word, field, value));
    operands.dst.set(wave, if number == 0 { 0 } else { state.into() });
    Ok(())
}
