//! Decides which registers a function may use, and sets room aside for what it spills.

use gfxc_targets::{EntryValue, Target};

use crate::allocate::{Allocation, Liveness, OutOfRegisters, RegisterSet, SpillAreas, allocate};
use crate::machine::{Bank, Function};

const SCALAR: usize = Bank::Scalar as usize;
const VECTOR: usize = Bank::Vector as usize;

/// A called function keeps to the registers that its caller does not need preserved.
pub fn allocate_callable(
    target: &Target,
    function: &Function,
    liveness: &Liveness,
    workgroup_size: u32,
) -> Result<Allocation, OutOfRegisters> {
    let facts = target.facts();
    let descriptor = facts
        .call_inputs
        .iter()
        .filter(|row| row.value == EntryValue::ScratchDescriptor && !facts.architected_scratch);
    let descriptor: Vec<u32> =
        descriptor.flat_map(|row| row.index..row.index + row.dwords).collect();
    let sgprs = (0..target.max_sgprs(workgroup_size))
        .filter(|it| !facts.preserved_sgprs.contains(it) && !descriptor.contains(it));
    let vgprs =
        (0..target.max_vgprs(workgroup_size)).filter(|it| !facts.preserved_vgprs.contains(it));
    let allocation = allocate(
        target,
        function,
        liveness,
        [set_of(sgprs), set_of(vgprs)],
        SpillAreas::default(),
    )?;
    if allocation.slots == [0, 0] { Ok(allocation) } else { Err(OutOfRegisters) }
}

/// Vector spills go to scratch memory from `scratch_offset` on.
pub fn allocate_kernel(
    target: &Target,
    function: &Function,
    liveness: &Liveness,
    workgroup_size: u32,
    scratch_offset: u32,
) -> Result<Allocation, OutOfRegisters> {
    let (sgprs, vgprs) = (target.max_sgprs(workgroup_size), target.max_vgprs(workgroup_size));
    let mut areas = SpillAreas { first_vgpr: vgprs, scratch_offset, address_sgpr: sgprs };
    // Each round only takes registers away, so this ends.
    loop {
        let general = [set_of(0..areas.address_sgpr), set_of(0..areas.first_vgpr)];
        let allocation = allocate(target, function, liveness, general, areas)?;
        let mut needed = areas;
        if allocation.slots[VECTOR] > 0 {
            needed.address_sgpr = sgprs - 1;
        }
        if allocation.slots[SCALAR] > 0 {
            let lane_registers = allocation.slots[SCALAR].div_ceil(target.wave_size());
            let highest = vgprs.checked_sub(lane_registers).ok_or(OutOfRegisters)?;
            if areas.first_vgpr > highest {
                needed.first_vgpr = highest.min(allocation.registers[VECTOR]);
            }
        }
        if needed == areas {
            return Ok(allocation);
        }
        areas = needed;
    }
}

fn set_of(registers: impl Iterator<Item = u32>) -> RegisterSet {
    registers.map(|register| register as usize).collect()
}
