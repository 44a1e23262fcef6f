//! Decides which registers a function may use, and sets some aside for what it spills.
//!
//! The first try has just the vector registers that keep the best occupancy in reach. Each later
//! one has more of them, or sets aside what the last one turned out to need.

use gfxc_targets::{EntryValue, Target};

use crate::allocate::{
    Allocation, Liveness, OutOfRegisters, PAGE, RegisterSet, Room, SpillAreas, allocate,
    fixed_register,
};
use crate::machine::{Bank, Function, Reach};

const SCALAR: usize = Bank::Scalar as usize;
const VECTOR: usize = Bank::Vector as usize;
/// Registers that alignment and early results are expected to waste.
const SLACK: u32 = 2;

/// What the rest of the program asks of a function's registers.
#[derive(Clone, Copy)]
pub struct Terms {
    pub is_kernel: bool,
    pub workgroup_size: u32,
    /// The waves that a SIMD should be able to hold.
    pub waves: u32,
    pub calls: bool,
    pub uses_stack_pointer: bool,
    /// Where in the frame spilled vectors can start.
    pub frame_bytes: u32,
}

pub struct Allocated {
    pub allocation: Allocation,
    pub areas: SpillAreas,
    /// By bank: the registers that it must give back to its caller as it found them.
    pub saved: [RegisterSet; 2],
}

/// How many VGPRs and AGPRs may be used.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Files {
    vgprs: u32,
    agprs: u32,
}

struct Planner<'a> {
    target: &'a Target,
    terms: Terms,
    /// By bank: those that some operand has to be in.
    fixed: [RegisterSet; 2],
    needs_agprs: bool,
    preserved: [RegisterSet; 2],
    sgprs: RegisterSet,
    areas: SpillAreas,
}

pub fn allocate_within(
    target: &Target,
    function: &Function,
    terms: Terms,
) -> Result<Allocated, OutOfRegisters> {
    let mut planner = Planner::new(target, function, terms);
    let fewest_waves = target.min_waves_for_workgroup(terms.workgroup_size);
    let [asked, most] = [terms.waves.max(fewest_waves), fewest_waves].map(|it| planner.files(it));
    let asked = if terms.calls { most } else { asked };
    let liveness = Liveness::of(function, [planner.sgprs.len(), asked.vgprs + asked.agprs]);
    let mut files = planner.first_try(asked, &liveness);
    if let Some(excess) = liveness.pressure[SCALAR].checked_sub(planner.sgprs.len() + 1) {
        planner.set_lanes_aside(excess + 1, files)?;
    }
    // Each round has more registers in all, or more of them set aside, so this ends.
    loop {
        let room = planner.room(files)?;
        let allocation = match allocate(target, function, &liveness, &room) {
            Ok(allocation) if allocation.slots[VECTOR] == 0 => allocation,
            _ if files != asked && files != most => {
                files = asked;
                continue;
            }
            Err(OutOfRegisters) if files != most => {
                files = most;
                continue;
            }
            spilled => spilled?,
        };
        if allocation.slots[VECTOR] > 0 {
            planner.set_addresses_aside()?;
        }
        let saved = planner.saved(&allocation);
        planner.set_lanes_aside(allocation.slots[SCALAR] + saved[SCALAR].len(), files)?;
        if planner.areas == room.areas {
            return Ok(Allocated { allocation, areas: room.areas, saved });
        }
    }
}

fn set_of(registers: impl IntoIterator<Item = u32>) -> RegisterSet {
    registers.into_iter().map(|register| register as usize).collect()
}

impl<'a> Planner<'a> {
    fn new(target: &'a Target, function: &Function, terms: Terms) -> Planner<'a> {
        let facts = target.facts();
        let (mut fixed, mut needs_agprs) = ([RegisterSet::default(); 2], false);
        for binding in &function.bindings {
            needs_agprs |= binding.reach == Reach::Agprs;
            if let Some(first) = fixed_register(binding) {
                let bank = binding.bank as usize;
                fixed[bank] = fixed[bank] | RegisterSet::range(first..first + binding.span().len());
            }
        }
        let mut preserved = [RegisterSet::default(); 2];
        let mut reserved = RegisterSet::default();
        if terms.calls || !terms.is_kernel {
            let return_address = facts.return_address_sgpr as usize;
            preserved[SCALAR] = set_of(facts.preserved_sgprs.iter().copied())
                & !RegisterSet::range(return_address..return_address + 2);
            let agprs = facts.preserved_agprs.iter().map(|agpr| PAGE as u32 + agpr);
            preserved[VECTOR] = set_of(facts.preserved_vgprs.iter().copied().chain(agprs));
        }
        if terms.uses_stack_pointer || !terms.is_kernel {
            reserved.insert(facts.stack_pointer_sgpr as usize);
        }
        if !terms.is_kernel {
            reserved.insert(facts.frame_pointer_sgpr as usize);
            let descriptor = facts.call_inputs.iter().filter(|row| {
                row.value == EntryValue::ScratchDescriptor && !facts.architected_scratch
            });
            reserved =
                reserved | set_of(descriptor.flat_map(|row| row.index..row.index + row.dwords));
        }
        let waves = terms.waves.max(target.min_waves_for_workgroup(terms.workgroup_size));
        let sgprs = RegisterSet::range(0..target.sgpr_budget(waves) as usize) & !reserved;
        let has_frame = !terms.is_kernel && (terms.frame_bytes > 0 || terms.uses_stack_pointer);
        let areas = SpillAreas {
            frame_sgpr: has_frame.then_some(facts.frame_pointer_sgpr as u16),
            scratch_offset: terms.frame_bytes,
            ..SpillAreas::default()
        };
        Planner { target, terms, fixed, needs_agprs, preserved, sgprs, areas }
    }

    /// The most with which a SIMD holds this many waves.
    fn files(&self, waves: u32) -> Files {
        let (facts, total) = (self.target.facts(), self.target.vgpr_budget(waves));
        let granule = facts.agpr_offset_granule;
        let vgprs = match granule {
            _ if facts.agprs == 0 && self.terms.is_kernel => total,
            1.. if self.needs_agprs && total <= facts.vgprs => total / 2 / granule * granule,
            _ => total.min(facts.vgprs),
        };
        Files { vgprs, agprs: if granule == 0 { total } else { total - vgprs }.min(facts.agprs) }
    }

    fn first_try(&self, asked: Files, liveness: &Liveness) -> Files {
        let wanted = liveness.pressure[VECTOR] + SLACK;
        if self.needs_agprs || self.terms.calls || wanted > asked.vgprs {
            return asked;
        }
        let step = self.target.vgpr_budget(self.target.waves_with_vgprs(wanted));
        Files { vgprs: step.min(asked.vgprs), agprs: 0 }
    }

    fn low_vgprs(&self, files: Files) -> RegisterSet {
        RegisterSet::range(0..files.vgprs.min(self.target.facts().vgprs) as usize)
    }

    fn taken_vgprs(&self) -> RegisterSet {
        let taken = self.areas.lane_vgprs.iter().chain(&self.areas.staging_vgpr);
        set_of(taken.map(|&vgpr| vgpr.into()))
    }

    fn spare_vgpr(&self, among: RegisterSet) -> Result<u16, OutOfRegisters> {
        let spare = among & !self.fixed[VECTOR] & !self.taken_vgprs();
        spare.iter().next().map(|vgpr| vgpr as u16).ok_or(OutOfRegisters)
    }

    fn set_lanes_aside(&mut self, scalars: u32, files: Files) -> Result<(), OutOfRegisters> {
        let mut among = self.low_vgprs(files);
        if self.terms.calls {
            among = among & self.preserved[VECTOR];
        }
        while self.areas.lane_vgprs.len() < scalars.div_ceil(self.target.wave_size()) as usize {
            let page =
                RegisterSet::range(0..self.target.max_vgprs(self.terms.workgroup_size) as usize);
            let beyond = if self.terms.calls { among } else { page };
            let vgpr = self.spare_vgpr(among).or_else(|_| self.spare_vgpr(beyond))?;
            self.areas.lane_vgprs.push(vgpr);
        }
        Ok(())
    }

    fn set_addresses_aside(&mut self) -> Result<(), OutOfRegisters> {
        if !self.terms.is_kernel {
            self.areas.frame_sgpr = Some(self.target.facts().frame_pointer_sgpr as u16);
        }
        let spare = self.sgprs & !self.fixed[SCALAR] & !self.preserved[SCALAR];
        self.areas.address_sgpr = Some(spare.iter().next().ok_or(OutOfRegisters)? as u16);
        Ok(())
    }

    fn saved(&self, allocation: &Allocation) -> [RegisterSet; 2] {
        if self.terms.is_kernel {
            return [RegisterSet::default(); 2];
        }
        let mut saved = [SCALAR, VECTOR].map(|bank| allocation.used[bank] & self.preserved[bank]);
        saved[SCALAR] = saved[SCALAR] | set_of(self.areas.frame_sgpr.map(u32::from));
        saved
    }

    fn room(&mut self, files: Files) -> Result<Room, OutOfRegisters> {
        if (files.agprs > 0 || self.needs_agprs) && self.areas.staging_vgpr.is_none() {
            self.areas.staging_vgpr = Some(self.spare_vgpr(self.low_vgprs(files))?);
        }
        let vgprs = RegisterSet::range(0..files.vgprs as usize) & !self.taken_vgprs();
        let agprs = RegisterSet::range(PAGE..PAGE + files.agprs as usize);
        let mut reaches = [vgprs | agprs; Reach::COUNT];
        reaches[Reach::Vgprs as usize] = vgprs;
        reaches[Reach::LowVgprs as usize] = vgprs & self.low_vgprs(files);
        reaches[Reach::Agprs as usize] = agprs;
        if files.agprs >= files.vgprs {
            reaches[Reach::Accumulator as usize] = agprs;
        }
        let sgprs = self.sgprs & !set_of(self.areas.address_sgpr.map(u32::from));
        let (preserved, areas) = (self.preserved, self.areas.clone());
        Ok(Room { general: [sgprs, vgprs | agprs], preserved, reaches, areas })
    }
}
