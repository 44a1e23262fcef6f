//! Kernel arguments that arrive in SGPRs.

use gfxc_mc::object::EntryState;
use gfxc_mc::{Inst, Operand, Reg, choose_form};
use gfxc_targets::isa::{Modifier, Op};
use gfxc_targets::select::MemoryPath;
use gfxc_targets::{EntryValue, Target};

use crate::graph::{Input, Kind};
use crate::lower::Lowered;

/// The dwords of `inreg` arguments, up to the last that the kernel uses.
pub fn wanted_dwords(lowered: &Lowered) -> u32 {
    let ends = lowered.graph.inputs.iter().filter_map(|&id| match lowered.graph[id].kind {
        Kind::Input(Input::KernelArgument(dword)) if dword < lowered.inreg_dwords => {
            Some(dword + 1)
        }
        _ => None,
    });
    ends.max().unwrap_or(0)
}

/// What firmware that cannot preload runs instead: it loads the arguments, and joins the kernel.
pub fn fallback(target: &Target, entry: &EntryState) -> Vec<Inst> {
    let is_needed = target.facts().preload_entry_offset > 0 && entry.preloaded_dwords() > 0;
    let Some(segment) = entry.get(EntryValue::KernargPtr).filter(|_| is_needed) else {
        return Vec::new();
    };
    let (mut insts, mut done) = (Vec::new(), 0);
    while let Some(first) = entry.preloaded(done) {
        // Registers that are loaded together start at a multiple of their count.
        let dwords = (entry.preloaded_dwords() - done).min(1 << first.index.trailing_zeros());
        let transfer = target.transfer(MemoryPath::Scalar, (4 << dwords.ilog2()) as u64, 4);
        let transfer = transfer.expect("a processor that preloads has scalar loads");
        let into = Reg::sgpr(first.index, transfer.bytes as u8 / 4);
        let load = Inst::new(transfer.load, &[into.into(), segment.reg.into()]);
        insts.push(load.with(Modifier::Offset, 4 * done as i32));
        done += transfer.bytes / 4;
    }
    insts.push(Inst::new(Op::SWaitcnt, &[Operand::constant(0)]));
    insts.push(Inst::new(Op::SBranch, &[Operand::label(0)]));
    for inst in &mut insts {
        choose_form(target, inst).expect("these have a form wherever arguments are preloaded");
    }
    insts
}
