//! Works out which register holds each value that a kernel asks for at its start.

use std::ops::Range;

use gfxc_targets::isa::RegisterFile;
use gfxc_targets::{Arrival, DescriptorValue, EntryValue, RegisterUse, Target};

use crate::Reg;

/// The bits `low..low + width` of a register. A value in several registers has the width 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub reg: Reg,
    pub low: u8,
    pub width: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryState {
    locations: [Option<Location>; EntryValue::ALL.len()],
    user_sgprs: u32,
    /// The SGPRs that hold the first dwords of the arguments.
    preloaded: Range<u32>,
}

const WORKITEM_IDS: [EntryValue; 3] =
    [EntryValue::WorkitemIdX, EntryValue::WorkitemIdY, EntryValue::WorkitemIdZ];

impl EntryState {
    /// Values that the processor does not supply are left out. So a kernel that may use scratch can
    /// always ask for `ScratchWaveOffset` with `ScratchDescriptor` or `FlatScratchBase`, and gets
    /// them only where scratch is not architected.
    pub fn new(target: &Target, needs: impl IntoIterator<Item = EntryValue>) -> EntryState {
        EntryState::preloading(target, needs, 0)
    }

    /// With up to `dwords` of the arguments too: as many as the processor can preload.
    pub fn preloading(
        target: &Target,
        needs: impl IntoIterator<Item = EntryValue>,
        dwords: u32,
    ) -> EntryState {
        use EntryValue::*;
        let facts = target.facts();
        let mut wanted = [false; EntryValue::ALL.len()];
        for value in needs.into_iter().chain([WorkgroupIdX, WorkitemIdX]) {
            let locates_scratch =
                matches!(value, ScratchDescriptor | FlatScratchBase | ScratchWaveOffset);
            wanted[value as usize] = !(locates_scratch && facts.architected_scratch);
        }
        wanted[WorkitemIdY as usize] |= wanted[WorkitemIdZ as usize];
        let inputs = || {
            let values = EntryValue::ALL.into_iter().filter(|&value| wanted[value as usize]);
            values.filter_map(|value| facts.kernel_inputs.iter().find(|row| row.value == value))
        };

        let first_free: u32 =
            inputs().filter(|row| row.arrival == Arrival::UserSgpr).map(|row| row.dwords).sum();
        let mut fields = facts.descriptor_fields.iter();
        let preloads = dwords > 0 && fields.any(|it| it.value == DescriptorValue::PreloadedDwords);
        let room = if preloads { facts.max_user_sgprs.saturating_sub(first_free) } else { 0 };
        let preloaded = first_free..first_free + dwords.min(room);
        let mut user_sgprs = preloaded.end;
        if target.wave32() {
            let ids = inputs()
                .filter(|row| row.arrival == Arrival::SystemSgpr && row.value != ScratchWaveOffset);
            let padded = facts.min_initialized_sgprs_wave32.saturating_sub(ids.count() as u32);
            user_sgprs = padded.max(user_sgprs);
        }

        let (mut next_user, mut next_system) = (0, user_sgprs);
        let mut locations = [None; EntryValue::ALL.len()];
        for input in inputs() {
            let take = |next: &mut u32| std::mem::replace(next, *next + input.dwords);
            let (file, index) = match input.arrival {
                Arrival::UserSgpr => (RegisterFile::Sgpr, take(&mut next_user)),
                Arrival::SystemSgpr => (RegisterFile::Sgpr, take(&mut next_system)),
                Arrival::Sgpr => (RegisterFile::Sgpr, input.index),
                Arrival::Vgpr => (RegisterFile::Vgpr, input.index),
                Arrival::Ttmp => (RegisterFile::Ttmp, input.index),
            };
            // The ids that are not asked for read as zeros, so the first alone needs no mask.
            let alone = input.value == WorkitemIdX && !wanted[WorkitemIdY as usize];
            locations[input.value as usize] = Some(Location {
                reg: Reg::new(file, index as u16, input.dwords as u8),
                low: input.low as u8,
                width: if alone { 32 } else { input.width as u8 },
            });
        }
        EntryState { locations, user_sgprs, preloaded }
    }

    pub fn get(&self, value: EntryValue) -> Option<Location> {
        self.locations[value as usize]
    }

    /// Everything that arrives, which may be more than was asked for.
    pub fn iter(&self) -> impl Iterator<Item = (EntryValue, Location)> + '_ {
        EntryValue::ALL.into_iter().filter_map(|value| Some((value, self.get(value)?)))
    }

    pub fn preloaded_dwords(&self) -> u32 {
        self.preloaded.len() as u32
    }

    /// The register in which a dword of the arguments arrives, if it does.
    pub fn preloaded(&self, dword: u32) -> Option<Reg> {
        Some(Reg::sgpr(self.preloaded.clone().nth(dword as usize)? as u16, 1))
    }

    /// Padding included.
    pub fn user_sgprs(&self) -> u32 {
        self.user_sgprs
    }

    /// 0, 1 or 2, for x, y or z.
    pub(super) fn last_workitem_id(&self) -> usize {
        WORKITEM_IDS.iter().rposition(|&id| self.get(id).is_some()).unwrap_or(0)
    }

    /// The registers that the hardware writes, which a kernel must own even if it never reads them.
    pub(super) fn registers(&self) -> RegisterUse {
        let mut used = RegisterUse { sgprs: self.user_sgprs, ..RegisterUse::default() };
        self.iter().for_each(|(_, location)| super::count_register(&mut used, location.reg));
        used.flat_scratch = self.get(EntryValue::FlatScratchBase).is_some();
        used
    }
}
