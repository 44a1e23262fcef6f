//! Reaches the VGPRs past the first 256 through `s_set_vgpr_msb`.
//!
//! An operand's field holds the low eight bits of a register's number, and a mode gives two more
//! to each of four groups of operands. The mode is zero wherever control can come or go.

use gfxc_mc::{Code, Error, Inst, Operand, Value, choose_form, choose_form_of_valid};
use gfxc_sync::FunctionKind;
use gfxc_targets::Target;
use gfxc_targets::isa::{Flow, Form, Op, RegisterFile, Role, Tag};

use crate::allocate::PAGE;

/// Bits of the mode, and which of them matter.
#[derive(Clone, Copy, Default)]
struct Mode {
    bits: u8,
    known: u8,
}

impl Mode {
    const ZERO: Mode = Mode { bits: 0, known: u8::MAX };

    fn agrees(self, other: Mode) -> bool {
        (self.bits ^ other.bits) & self.known & other.known == 0
    }

    fn and(self, other: Mode) -> Mode {
        Mode { bits: self.bits & !other.known | other.bits, known: self.known | other.known }
    }

    fn needed_by(inst: &Inst) -> Mode {
        let info = inst.op.info();
        // A write to the mode register also sets these bits.
        if info.flow != Flow::Next || matches!(inst.op, Op::SSetregB32 | Op::SSetregImm32B32) {
            return Mode::ZERO;
        }
        let mut mode = Mode::default();
        for (operand, value) in info.operands().iter().zip(inst.operands()) {
            let Some((pair, page)) = operand.msb_pair.zip(page_of(value)) else { continue };
            let accumulates = inst.op.is(Tag::Valu)
                && (operand.role, operand.read) == (Role::Dst, true)
                && info.position(Role::Src2).is_none();
            for pair in [pair].into_iter().chain(accumulates.then(|| pair - 1)) {
                mode = mode.and(Mode { bits: page << (2 * pair), known: 3 << (2 * pair) });
            }
        }
        mode
    }
}

fn page_of(operand: &Operand) -> Option<u8> {
    let reg = operand.as_reg().filter(|reg| reg.file == RegisterFile::Vgpr)?;
    Some((usize::from(reg.index) / PAGE) as u8)
}

fn fold(inst: &mut Inst) {
    for operand in inst.operands_mut() {
        if let Value::Reg(reg) = &mut operand.value
            && reg.file == RegisterFile::Vgpr
        {
            reg.index %= PAGE as u16;
        }
    }
}

/// [`choose_form`], for an instruction that may name any VGPR.
pub fn choose_paged_form(target: &Target, inst: &mut Inst) -> Result<(), Error> {
    let is_paged = |operand: &Operand| page_of(operand).is_some_and(|page| page > 0);
    if !target.has(Op::SSetVgprMsb) || !inst.operands().iter().any(is_paged) {
        return choose_form_of_valid(target, inst);
    }
    let (original, mut folded) = (*inst, *inst);
    fold(&mut folded);
    *inst = folded;
    choose_form(target, inst)?;
    // The sources may have changed places.
    let first_source = original.op.info().operands().iter().take_while(|it| it.written).count();
    for (position, operand) in inst.operands_mut().iter_mut().enumerate() {
        let mut places = [position].into_iter().chain(first_source..folded.operands().len());
        let place = places.find(|&place| {
            folded.operands().get(place).is_some_and(|it| it.value == operand.value)
        });
        operand.value = place.map_or(operand.value, |place| original.operands()[place].value);
    }
    Ok(())
}

/// Sets the mode where it must change, and cuts register numbers down to their fields.
pub fn switch_pages(target: &Target, code: &mut Code, kind: FunctionKind) {
    code.blocks.iter_mut().for_each(|block| block.insts = with_modes(&block.insts));
    gfxc_sync::fix_hazards(target, code, kind);
    code.blocks.iter_mut().flat_map(|block| &mut block.insts).for_each(fold);
}

fn with_modes(insts: &[Inst]) -> Vec<Inst> {
    // Each mode with the place at which it is set. Later instructions fill in its open bits.
    let mut modes = vec![(0, Mode::ZERO)];
    let halves = insts.chunk_by(|a, _| a.form == Some(Form::DualX));
    let needs = halves
        .map(|it| (it.len(), it.iter().map(Mode::needed_by).fold(Mode::default(), Mode::and)));
    let mut position = 0;
    for (length, needed) in needs.chain([(0, Mode::ZERO)]) {
        let (_, current) = modes.last_mut().expect("there is always one");
        if current.agrees(needed) {
            *current = current.and(needed);
        } else {
            modes.push((position, needed));
        }
        position += length;
    }
    let (mut output, mut done) = (Vec::with_capacity(insts.len() + modes.len()), 0);
    for pair in modes.windows(2) {
        let ((_, before), (position, mode)) = (pair[0], pair[1]);
        output.extend_from_slice(&insts[std::mem::replace(&mut done, position)..position]);
        // The mode that is left goes in the high byte, for trap handlers.
        let both = u64::from(before.bits) << 8 | u64::from(mode.bits);
        output.push(Inst::new(Op::SSetVgprMsb, &[Operand::constant(both)]));
    }
    output.extend_from_slice(&insts[done..]);
    output
}
