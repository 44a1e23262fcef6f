//! The code that opens and closes a function's stack frame.
//!
//! The stack grows upward. A frame holds the arguments that came on the stack, the `alloca`s, the
//! spilled vectors, and then the vector registers that are saved for the caller. Scalar registers
//! are saved in lanes, after the spilled ones.

use gfxc_mc::{Inst, Operand, Reg};
use gfxc_targets::Target;
use gfxc_targets::isa::{Modifier, Op};
use gfxc_targets::select::MaskOp;

use crate::allocate::{Block, physical};
use crate::budget::{Allocated, Terms};
use crate::machine::{Bank, Exit};
use crate::select::offset_fits;

/// How far a lane's offset is shifted to make the stack pointer.
pub fn stack_pointer_shift(target: &Target) -> u32 {
    if target.facts().stack_pointer_counts_waves { target.wave_size().ilog2() } else { 0 }
}

/// Adds the prologue and the epilogue, and returns the size of the frame.
pub fn wrap(target: &Target, allocated: &mut Allocated, terms: &Terms) -> u32 {
    let Allocated { allocation, areas, saved: [sgprs, vgprs] } = allocated;
    let [scalar_slots, vector_slots] = allocation.slots;
    let saves_start = areas.scratch_offset.saturating_add(4 * vector_slots);
    let whole: Vec<Reg> = areas.lane_vgprs.iter().map(|&vgpr| Reg::vgpr(vgpr, 1)).collect();
    let active: Vec<Reg> =
        vgprs.iter().map(|vgpr| physical(target, Bank::Vector, vgpr, 1)).collect();
    let saves = if terms.is_kernel { 0 } else { 4 * (whole.len() + active.len()) as u32 };
    let alignment = if terms.uses_stack_pointer { target.facts().stack_alignment } else { 4 };
    let bytes = (saves_start + saves).next_multiple_of(alignment);

    let shift = stack_pointer_shift(target);
    let stack = Operand::from(Reg::sgpr(target.facts().stack_pointer_sgpr as u16, 1));
    let (size, shift) = (constant(bytes.wrapping_shl(shift)), constant(shift));
    let mut prologue = Writer { target, insts: Vec::new(), saves_start };
    if terms.is_kernel {
        if terms.uses_stack_pointer {
            prologue.emit(Op::SMovB32, &[stack, size]);
        }
        prepend(&mut allocation.blocks[0], prologue.insts);
        return bytes;
    }
    let frame = areas.frame_sgpr.map(|sgpr| Operand::from(Reg::sgpr(sgpr, 1)));
    let lanes = (scalar_slots..).zip(sgprs.iter());
    let lanes: Vec<_> =
        lanes.map(|(slot, sgpr)| (Reg::sgpr(sgpr as u16, 1), areas.lane(target, slot))).collect();

    prologue.transfer_vectors(Op::ScratchStoreB32, &whole, &active);
    for &(sgpr, [vgpr, lane]) in &lanes {
        prologue.emit(Op::VWritelaneB32, &[vgpr, sgpr.into(), lane]);
    }
    let mut epilogue = Writer { insts: Vec::new(), ..prologue };
    if let Some(frame) = frame {
        prologue.emit(Op::SLshrB32, &[frame, stack, shift]);
        if terms.uses_stack_pointer {
            prologue.emit(Op::SAddI32, &[stack, stack, size]);
            epilogue.emit(Op::SLshlB32, &[stack, frame, shift]);
        }
    }
    for &(sgpr, [vgpr, lane]) in &lanes {
        epilogue.emit(Op::VReadlaneB32, &[sgpr.into(), vgpr, lane]);
    }
    epilogue.transfer_vectors(Op::ScratchLoadB32, &whole, &active);

    for block in allocation.blocks.iter_mut().filter(|block| block.exit == Exit::Leave) {
        let last = block.insts.len() - 1;
        block.insts.splice(last..last, epilogue.insts.iter().copied());
    }
    prepend(&mut allocation.blocks[0], prologue.insts);
    bytes
}

fn constant(value: u32) -> Operand {
    Operand::constant(value.into())
}

fn prepend(block: &mut Block, insts: Vec<Inst>) {
    block.assembly.iter_mut().for_each(|assembly| assembly.position += insts.len());
    block.insts.splice(0..0, insts);
}

/// Writes code for the moments at which the stack pointer is the caller's and `vcc` is free.
struct Writer<'a> {
    target: &'a Target,
    insts: Vec<Inst>,
    saves_start: u32,
}

impl Writer<'_> {
    fn emit(&mut self, op: Op, operands: &[Operand]) {
        self.insts.push(Inst::new(op, operands));
    }

    /// Stores or loads every lane of the registers in `whole`, and the active lanes of the others.
    fn transfer_vectors(&mut self, op: Op, whole: &[Reg], active: &[Reg]) {
        if whole.is_empty() && active.is_empty() {
            return;
        }
        let (shift, base) = (stack_pointer_shift(self.target), Operand::from(Reg::vcc(1)));
        let stack = Reg::sgpr(self.target.facts().stack_pointer_sgpr as u16, 1).into();
        self.emit(Op::SLshrB32, &[base, stack, constant(shift)]);
        let exec = Operand::from(Reg::exec(self.target.lane_mask_dwords() as u8));
        let mut offset = self.saves_start;
        for (index, &reg) in whole.iter().chain(active).enumerate() {
            if !offset_fits(self.target, op, offset.into()) {
                self.emit(Op::SAddI32, &[base, base, constant(std::mem::take(&mut offset))]);
            }
            let operands = match op {
                Op::ScratchStoreB32 => [Operand::OFF, reg.into(), base],
                _ => [reg.into(), Operand::OFF, base],
            };
            let transfer = Inst::new(op, &operands).with(Modifier::Offset, offset as i32);
            self.insts.push(transfer);
            if index < whole.len() {
                let flip = Inst::new(MaskOp::SNotMask.on(self.target), &[exec, exec]);
                self.insts.extend([flip, transfer, flip]);
            }
            offset += 4;
        }
    }
}
