//! Removes instructions whose results go unread, such as those that a larger pattern took in.

use gfxc_targets::isa::RegisterFile;

use crate::machine::{Function, Instruction};

pub fn remove(function: &mut Function) {
    let mut readers = vec![0u32; function.banks.len()];
    for instruction in &function.instructions {
        function.reads(instruction).iter().for_each(|var| readers[var.index()] += 1);
    }
    for block in (0..function.blocks.len()).rev() {
        // A branch may test it.
        let mut scc_is_read = function.blocks[block].exit.successors().len() > 1;
        for position in function.blocks[block].instructions.clone().rev() {
            let instruction = &function.instructions[position as usize];
            let info = instruction.op().map(|op| op.info());
            let writes_scc = info.is_some_and(|info| info.writes.contains(RegisterFile::Scc));
            let needed = instruction.essential
                || (writes_scc && scc_is_read)
                || function.writes(instruction).iter().any(|var| readers[var.index()] > 0);
            if needed {
                scc_is_read &= !writes_scc;
                scc_is_read |= info.is_some_and(|info| info.reads.contains(RegisterFile::Scc));
            } else {
                function.reads(instruction).iter().for_each(|var| readers[var.index()] -= 1);
                function.instructions[position as usize] = Instruction::NOTHING;
            }
        }
    }
}
