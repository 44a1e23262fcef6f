//! How registers and LDS limit the waves that a SIMD holds, and the budgets that follow.

use crate::{Target, VgprFile};

/// The registers that code needs: for each file, one more than the highest index used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterUse {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub vcc: bool,
    pub flat_scratch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workgroup {
    /// In work-items.
    pub size: u32,
    pub lds_bytes: u32,
}

impl RegisterUse {
    /// Enough for both.
    #[must_use]
    pub fn max(self, other: RegisterUse) -> RegisterUse {
        RegisterUse {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            vcc: self.vcc || other.vcc,
            flat_scratch: self.flat_scratch || other.flat_scratch,
        }
    }
}

impl Target {
    pub fn vgpr_file(&self) -> &'static VgprFile {
        let mut files = self.facts().vgpr_files.iter();
        files.find(|file| file.wave_size == self.wave_size()).expect("the generator checks this")
    }

    /// The multiple at which a tuple of this many SGPRs starts.
    #[inline]
    pub fn sgpr_alignment(&self, dwords: u32) -> u32 {
        dwords.next_power_of_two().min(self.facts().max_sgpr_tuple_alignment)
    }

    /// The multiple at which a tuple of this many VGPRs or AGPRs starts.
    #[inline]
    pub fn vgpr_alignment(&self, dwords: u32) -> u32 {
        if dwords > 1 { self.facts().vgpr_tuple_alignment } else { 1 }
    }

    /// The SGPRs that a wave is charged for, special ones included.
    pub fn total_sgprs(&self, used: &RegisterUse) -> u32 {
        let facts = self.facts();
        let extras = [
            (used.vcc, facts.extra_sgprs_for_vcc),
            (self.xnack(), facts.extra_sgprs_for_xnack),
            (used.flat_scratch || facts.architected_scratch, facts.extra_sgprs_for_flat_scratch),
        ];
        used.sgprs + extras.iter().filter(|extra| extra.0).map(|extra| extra.1).max().unwrap_or(0)
    }

    /// Where accumulation registers start, if they share a file with the VGPRs.
    pub fn agpr_offset(&self, used: &RegisterUse) -> Option<u32> {
        used.vgprs.max(1).checked_next_multiple_of(self.facts().agpr_offset_granule)
    }

    /// The vector registers that a wave is charged for.
    pub fn total_vgprs(&self, used: &RegisterUse) -> u32 {
        match self.agpr_offset(used) {
            Some(offset) if used.agprs > 0 => offset + used.agprs,
            _ => used.vgprs.max(used.agprs),
        }
    }

    /// Waves per SIMD with this many vector registers each.
    pub fn waves_with_vgprs(&self, total_vgprs: u32) -> u32 {
        let file = self.vgpr_file();
        let granules = total_vgprs.max(1).div_ceil(file.allocation_granule);
        (file.size / file.allocation_granule / granules).min(self.facts().max_waves_per_simd)
    }

    /// Waves per SIMD with this many SGPRs each, special ones included.
    pub fn waves_with_sgprs(&self, total_sgprs: u32) -> u32 {
        let limits = self.facts().sgpr_limits.iter().filter(|limit| total_sgprs > limit.above);
        limits.map(|limit| limit.waves).fold(self.facts().max_waves_per_simd, u32::min)
    }

    /// Waves on the fullest SIMD when as many whole workgroups as fit are resident.
    pub fn waves_with_workgroup(&self, workgroup: Workgroup) -> u32 {
        let facts = self.facts();
        let simds = self.simds_per_workgroup();
        let waves = workgroup.size.max(1).div_ceil(self.wave_size());
        let pool = facts.lds_bytes * self.cus_per_workgroup() / facts.lds_granule;
        let by_lds = pool.checked_div(workgroup.lds_bytes.div_ceil(facts.lds_granule));
        let by_barriers = (waves > 1).then(|| facts.barriers_per_cu * self.cus_per_workgroup());
        let by_waves = facts.max_waves_per_simd * simds / waves;
        let workgroups = by_lds.into_iter().chain(by_barriers).fold(by_waves, u32::min);
        (workgroups * waves).div_ceil(simds)
    }

    /// Waves per SIMD under every limit.
    pub fn occupancy(&self, used: &RegisterUse, workgroup: Workgroup) -> u32 {
        self.waves_with_vgprs(self.total_vgprs(used))
            .min(self.waves_with_sgprs(self.total_sgprs(used)))
            .min(self.waves_with_workgroup(workgroup))
    }

    /// The waves that a SIMD must hold for one workgroup of this size to be resident at once.
    pub fn min_waves_for_workgroup(&self, workgroup_size: u32) -> u32 {
        workgroup_size.max(1).div_ceil(self.wave_size()).div_ceil(self.simds_per_workgroup())
    }

    /// The most vector registers, as [`Target::total_vgprs`] counts them, that allow this many waves.
    pub fn vgpr_budget(&self, waves: u32) -> u32 {
        let (file, facts) = (self.vgpr_file(), self.facts());
        let share = file.size / waves.clamp(1, facts.max_waves_per_simd);
        (share - share % file.allocation_granule).min(facts.max_wave_vgprs)
    }

    /// The most SGPRs, from s0, that allow this many waves whichever special registers are in use.
    pub fn sgpr_budget(&self, waves: u32) -> u32 {
        let facts = self.facts();
        let special = RegisterUse { vcc: true, flat_scratch: true, ..RegisterUse::default() };
        let limits = facts.sgpr_limits.iter().filter(|limit| limit.waves < waves);
        let budgets = limits.map(|limit| limit.above.saturating_sub(self.total_sgprs(&special)));
        budgets.fold(facts.sgprs, u32::min)
    }

    /// The most VGPRs that instructions can name while a workgroup of this size still fits.
    pub fn max_vgprs(&self, workgroup_size: u32) -> u32 {
        self.vgpr_budget(self.min_waves_for_workgroup(workgroup_size)).min(self.facts().vgprs)
    }

    /// The most SGPRs with which a workgroup of this size still fits.
    pub fn max_sgprs(&self, workgroup_size: u32) -> u32 {
        self.sgpr_budget(self.min_waves_for_workgroup(workgroup_size))
    }

    /// The most scratch that one work-item can have, in bytes.
    pub fn max_scratch_bytes(&self) -> u32 {
        self.facts().max_wave_scratch_bytes / self.wave_size()
    }

    fn cus_per_workgroup(&self) -> u32 {
        if self.wgp_mode() { 2 } else { 1 }
    }

    fn simds_per_workgroup(&self) -> u32 {
        self.facts().simds_per_cu * self.cus_per_workgroup()
    }
}
