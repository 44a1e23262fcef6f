//! Tells the hardware, with `s_delay_alu`, that a vector instruction needs the result of a recent
//! one, so that it can run another wave where it would otherwise stall.

use gfxc_mc::{Inst, Reg};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, RegisterFile, Tag};

use super::Hint;

/// How many of the latest results are kept. No described delay reaches further back.
const REMEMBERED: usize = 16;

/// A result that may not be ready.
#[derive(Clone, Copy)]
struct Recent {
    reg: Reg,
    is_transcendental: bool,
    /// The counts when it was issued.
    at: Counts,
}

/// How many instructions have been issued.
#[derive(Clone, Copy, Default)]
struct Counts {
    all: u32,
    /// By whether they are transcendental.
    vector: [u32; 2],
}

pub struct Tracker {
    recent: Vec<Recent>,
}

impl Tracker {
    pub fn new() -> Tracker {
        Tracker { recent: Vec::with_capacity(REMEMBERED) }
    }

    pub fn find(&mut self, target: &Target, insts: &[Inst], hints: &mut Vec<Hint>) {
        let facts = target.facts();
        let codes = [facts.vector_delays, facts.transcendental_delays];
        let mut now = Counts::default();
        // The count of instructions at the last hint, if that has room for another delay.
        let mut open_hint: Option<u32> = None;
        let mut position = 0;
        self.recent.clear();
        for issue in insts.chunk_by(|_, next| next.is_second_half()) {
            let op = issue[0].op;
            if op.is(Tag::Valu) {
                let distance = |result: &Recent| {
                    let unit = usize::from(result.is_transcendental);
                    (unit, (now.vector[unit] - result.at.vector[unit]) as usize)
                };
                self.recent.retain(|result| {
                    let (unit, distance) = distance(result);
                    distance < codes[unit].len()
                        && now.all - result.at.all < facts.result_latencies[unit]
                });
                let is_read = |result: &&Recent| issue.iter().any(|inst| reads(inst, result.reg));
                if let Some(&awaited) = self.recent.iter().rfind(is_read) {
                    let (unit, distance) = distance(&awaited);
                    let code = codes[unit][distance];
                    match (open_hint.take(), hints.last_mut()) {
                        (Some(at), Some(hint)) if now.all - at <= facts.longest_delay_skip => {
                            hint.number |= (now.all - at) << facts.delay_skip_shift
                                | code << facts.second_delay_shift;
                        }
                        _ => {
                            hints.push(Hint { position, op: Op::SDelayAlu, number: code });
                            open_hint = Some(now.all);
                        }
                    }
                    // Each unit finishes in order.
                    self.recent.retain(|it| {
                        it.is_transcendental != awaited.is_transcendental
                            || it.at.all > awaited.at.all
                    });
                }
                let is_transcendental = op.is(Tag::Trans);
                now.vector[usize::from(is_transcendental)] += 1;
                let at = Counts { all: now.all + 1, ..now };
                if !op.is(Tag::Matrix) {
                    for reg in issue.iter().filter_map(|inst| inst.operands().first()?.as_reg()) {
                        if reg.file == RegisterFile::Vgpr {
                            self.recent.push(Recent { reg, is_transcendental, at });
                        }
                    }
                }
            } else if op.is(Tag::Vmem) || op.is(Tag::Ds) {
                // These take long enough to issue.
                self.recent.clear();
            }
            now.all += u32::from(!op.is(Tag::Marker));
            position += issue.len();
        }
    }
}

#[inline]
fn reads(inst: &Inst, reg: Reg) -> bool {
    let mut operands = inst.operands().iter().zip(inst.op.info().operands());
    operands.any(|(operand, info)| info.read && operand.as_reg().is_some_and(|it| it.overlaps(reg)))
}
