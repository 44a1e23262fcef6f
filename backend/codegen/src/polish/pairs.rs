//! Pairs vector instructions for dual issue.
//!
//! An instruction that can be half of a pair looks a little way ahead for another that can move up
//! beside it, and whose registers lie in the right banks. The encoder is the judge of that.

use gfxc_mc::{Inst, Reg, can_pair, vector_sources};
use gfxc_targets::Target;
use gfxc_targets::isa::{Files, Form, RegisterFile, Role, Tag, Tags};

/// How many instructions ahead a partner is looked for.
const WINDOW: usize = 10;

/// No instruction is moved past one with these tags, or one that is not ALU work.
const IMPASSABLE: Tags = Tags::of(&[Tag::SideEffects, Tag::Indexed, Tag::CrossLane, Tag::Matrix]);
const UNNAMED_WRITES: Files = Files::of(&[RegisterFile::Exec, RegisterFile::Vcc, RegisterFile::M0]);

/// A set of registers, in which those that are far apart may be mistaken for each other.
#[derive(Clone, Copy, Default)]
struct Registers {
    vector: u128,
    scalar: u64,
}

impl Registers {
    fn add(&mut self, reg: Reg) {
        match reg.file {
            RegisterFile::Vgpr if reg.dwords == 1 => self.vector |= 1 << (reg.index % 128),
            RegisterFile::Vgpr => {
                self.vector |=
                    (!u128::MAX.unbounded_shl(reg.dwords.into())).rotate_left(reg.index.into())
            }
            RegisterFile::Sgpr => {
                self.scalar |=
                    (!u64::MAX.unbounded_shl(reg.dwords.into())).rotate_left(reg.index.into())
            }
            _ => self.scalar |= 1 << 63,
        }
    }

    fn meets(self, other: Registers) -> bool {
        self.vector & other.vector != 0 || self.scalar & other.scalar != 0
    }

    fn with(self, other: Registers) -> Registers {
        Registers { vector: self.vector | other.vector, scalar: self.scalar | other.scalar }
    }
}

#[derive(Clone, Copy, Default)]
struct Summary {
    reads: Registers,
    writes: Registers,
    is_passable: bool,
    /// It has a form for the first and for the second half of a pair.
    halves: [bool; 2],
    /// Its result is in an odd register.
    is_odd: bool,
}

fn summarize(target: &Target, inst: &Inst) -> Summary {
    let info = inst.op.info();
    let is_passable = (inst.op.is(Tag::Valu) || inst.op.is(Tag::Salu))
        && !info.tags.intersects(IMPASSABLE)
        && !info.writes.intersects(UNNAMED_WRITES)
        && !inst.is_dpp();
    let mut summary = Summary { is_passable, ..Summary::default() };
    if !is_passable {
        return summary;
    }
    for (operand, about) in inst.operands().iter().zip(info.operands()) {
        let Some(reg) = operand.as_reg() else { continue };
        if about.read {
            summary.reads.add(reg);
        }
        if about.written {
            summary.writes.add(reg);
            summary.is_odd = reg.index % 2 == 1;
            summary.is_passable &= reg.file != RegisterFile::Exec;
        }
    }
    if info.reads.contains(RegisterFile::Vcc) {
        summary.reads.add(Reg::vcc(1));
    }
    summary.halves = halves_of(target, inst);
    summary
}

#[inline]
fn halves_of(target: &Target, inst: &Inst) -> [bool; 2] {
    let mut halves = [false; 2];
    if inst.form == Some(Form::E32)
        && let Some(opcode) = target.instruction_set().dual_opcode(inst.op)
    {
        for layout in opcode.layouts() {
            halves[0] |= layout.form == Form::DualX;
            halves[1] |= layout.form == Form::DualY;
        }
    }
    halves
}

/// Keeps its memory from block to block.
#[derive(Default)]
pub struct Pairer {
    summaries: Vec<Summary>,
}

impl Pairer {
    pub fn run(&mut self, target: &Target, insts: &mut [Inst]) {
        let can_be_half =
            |(position, inst)| (halves_of(target, inst) != [false; 2]).then_some(position);
        let mut candidates = insts.iter().enumerate().filter_map(can_be_half);
        let Some((first, last)) = candidates.next().zip(candidates.next_back()) else { return };
        let insts = &mut insts[first..=last];
        self.summaries.clear();
        self.summaries.extend(insts.iter().map(|inst| summarize(target, inst)));
        let mut position = 0;
        while position + 1 < insts.len() {
            let window = position..insts.len().min(position + WINDOW);
            let (insts, summaries) = (&mut insts[window.clone()], &mut self.summaries[window]);
            position += 1;
            if let Some((partner, pair)) = find_partner(target, insts, summaries) {
                insts.copy_within(1..partner, 2);
                summaries.copy_within(1..partner, 2);
                insts[..2].copy_from_slice(&pair);
                position += 1;
            }
        }
    }
}

/// The position of a partner for the first instruction, and the two as a pair.
fn find_partner(
    target: &Target,
    insts: &[Inst],
    summaries: &[Summary],
) -> Option<(usize, [Inst; 2])> {
    let first = &summaries[0];
    if first.halves == [false; 2] {
        return None;
    }
    // Both halves read before either writes, so the partner may overwrite the first's sources.
    let (mut read, mut written) = (Registers::default(), first.writes);
    for (position, other) in
        summaries.iter().enumerate().skip(1).take_while(|(_, it)| it.is_passable)
    {
        let can_move = !other.reads.meets(written) && !other.writes.meets(read.with(written));
        if can_move && other.is_odd != first.is_odd {
            let orders = [(0, position), (position, 0)].into_iter();
            let mut orders =
                orders.filter(|&(x, y)| summaries[x].halves[0] && summaries[y].halves[1]);
            if let Some(pair) =
                orders.next().and_then(|(x, y)| as_pair(target, &insts[x], &insts[y]))
            {
                return Some((position, pair));
            }
        }
        (read, written) = (read.with(other.reads), written.with(other.writes));
    }
    None
}

fn as_pair(target: &Target, x: &Inst, y: &Inst) -> Option<[Inst; 2]> {
    let banks = target.facts().dual_source_banks as u16;
    // Some processors let both halves read one register, but LLVM 22's assembler does not.
    let clash = |a: Option<Reg>, b: Option<Reg>| {
        a.zip(b).is_some_and(|(a, b)| a.index % banks == b.index % banks)
    };
    let ([x0, x1, x2], [y0, y1, y2]) = (vector_sources(x), vector_sources(y));
    if clash(x2, y2) {
        return None;
    }
    let [x, y] = if !clash(x0, y0) && !clash(x1, y1) {
        [*x, *y]
    } else if !clash(x0, y1) && !clash(x1, y0) {
        exchanged(y).map(|y| [*x, y]).or_else(|| Some([exchanged(x)?, *y]))?
    } else {
        return None;
    };
    let pair = [x.with_form(Form::DualX), y.with_form(Form::DualY)];
    can_pair(target, &pair).then_some(pair)
}

/// The same instruction with its two sources exchanged, if both are vector registers.
fn exchanged(inst: &Inst) -> Option<Inst> {
    let (info, mut other) = (inst.op.info(), *inst);
    let (first, second) = (info.position(Role::Src0)?, info.position(Role::Src1)?);
    other.op = info.commuted?;
    other.operands_mut().swap(first, second);
    other.operands()[second].as_reg()?.is_vector().then_some(other)
}
