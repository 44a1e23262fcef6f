//! Lays a module out and writes it as assembly, a relocatable object or a loadable code object.

mod entry;
mod module;

use gfxc_targets::RegisterUse;
use gfxc_targets::isa::RegisterFile;

pub use entry::{EntryState, Location};
pub use module::*;

use crate::{Code, Reg};

/// The registers that `code` names, or uses without naming them.
pub fn registers_used(code: &Code) -> RegisterUse {
    let mut used = RegisterUse::default();
    for inst in code.blocks.iter().flat_map(|block| &block.insts) {
        let info = inst.op.info();
        used.vcc |= info.reads.iter().chain(info.writes.iter()).any(|file| file == RegisterFile::Vcc);
        for reg in inst.operands().iter().filter_map(|operand| operand.as_reg()) {
            count_register(&mut used, reg);
        }
    }
    used
}

fn count_register(used: &mut RegisterUse, reg: Reg) {
    let end = reg.indices().end as u32;
    match reg.file {
        RegisterFile::Sgpr => used.sgprs = used.sgprs.max(end),
        RegisterFile::Vgpr => used.vgprs = used.vgprs.max(end),
        RegisterFile::Agpr => used.agprs = used.agprs.max(end),
        RegisterFile::Vcc => used.vcc = true,
        RegisterFile::FlatScratch => used.flat_scratch = true,
        _ => {}
    }
}
