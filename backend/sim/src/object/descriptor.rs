//! Reads a kernel descriptor, through the described fields.

use gfxc_mc::object;
use gfxc_targets::{DescriptorValue, EntryValue, LaunchSetting, Switch, Target};

use super::Signature;
use crate::bits::insert;
use crate::error::{Result, fail};

/// Far above what any runtime takes.
const MAX_KERNARG_BYTES: u32 = 1 << 20;

pub(crate) struct Descriptor {
    /// With the wave size that the descriptor picks.
    pub target: Target,
    /// Where it is in the image.
    pub place: u64,
    fields: object::Descriptor,
}

/// The registers that each wave is given.
#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

impl Descriptor {
    pub(super) fn read(target: Target, image: &[u8], place: u64) -> Result<Descriptor> {
        let bytes = usize::try_from(place).ok().and_then(|start| image.get(start..));
        let bytes = bytes.filter(|_| place.is_multiple_of(target.facts().descriptor_bytes.into()));
        let Some(fields) = bytes.and_then(|bytes| object::Descriptor::read(target, bytes)) else {
            fail!(Object, "the kernel descriptor is misaligned or outside the segments");
        };
        match target.with(Switch::Wave32, fields.get(DescriptorValue::Wave32) != 0) {
            Ok(target) => Ok(Descriptor { target, place, fields }),
            Err(error) => fail!(Object, "{error}"),
        }
    }

    /// Checks it against itself, its processor and the metadata.
    pub(super) fn agree_with(self, signature: &Signature) -> Result<Descriptor> {
        let (target, facts) = (self.target, self.target.facts());
        if signature.wave_size != target.wave_size() {
            let (listed, used) = (signature.wave_size, target.wave_size());
            fail!(Object, "waves have {listed} lanes in the metadata and {used} in the descriptor");
        }
        let kernarg_bytes = signature.kernarg_bytes.max(self.get(DescriptorValue::KernargBytes));
        let limits = [
            (kernarg_bytes, MAX_KERNARG_BYTES, "bytes of arguments"),
            (self.get(DescriptorValue::LdsBytes), facts.lds_bytes, "bytes of LDS"),
            (
                self.get(DescriptorValue::ScratchBytes),
                target.max_scratch_bytes(),
                "bytes of scratch",
            ),
        ];
        if let Some((asked, limit, what)) = limits.into_iter().find(|limit| limit.0 > limit.1) {
            fail!(Object, "the kernel asks for {asked} {what}, and the limit is {limit}");
        }
        if !self.entry().is_multiple_of(facts.kernel_alignment.into()) {
            fail!(Object, "the kernel's code is not aligned to {} bytes", facts.kernel_alignment);
        }
        Ok(self)
    }

    /// Zero if the processor has no such field.
    pub fn get(&self, value: DescriptorValue) -> u32 {
        self.fields.get(value)
    }

    /// Zero if the processor has no such field.
    pub fn setting(&self, setting: LaunchSetting) -> u32 {
        let field = self.target.facts().launch_fields.iter().find(|row| row.setting == setting);
        field.map_or(0, |field| self.fields.bits(field.word, field.low, field.width) as u32)
    }

    /// Where the kernel's code starts in the image.
    pub fn entry(&self) -> u64 {
        self.place.wrapping_add(self.fields.find(DescriptorValue::CodeOffset).unwrap_or(0))
    }

    pub fn asks_for(&self, value: EntryValue) -> bool {
        let facts = self.target.facts();
        match value {
            EntryValue::WorkitemIdX | EntryValue::WaveId => true,
            EntryValue::WorkitemIdY => self.get(DescriptorValue::LastWorkitemId) >= 1,
            EntryValue::WorkitemIdZ => self.get(DescriptorValue::LastWorkitemId) >= 2,
            EntryValue::ScratchWaveOffset => {
                !facts.architected_scratch && self.get(DescriptorValue::UsesScratch) != 0
            }
            _ => facts
                .descriptor_fields
                .iter()
                .any(|field| field.inputs.contains(&value) && self.fields.field(field) != 0),
        }
    }

    /// The mode register at entry.
    pub fn mode(&self) -> u32 {
        let facts = self.target.facts();
        let set = facts.mode_fields.iter().filter(|part| !part.directive.is_empty());
        set.fold(0, |mode, part| {
            let field = facts.descriptor_fields.iter().find(|row| row.directive == part.directive);
            let value = field.map_or(0, |field| self.fields.field(field));
            insert(mode, part.low, part.width, value as u32)
        })
    }

    pub fn allocation(&self) -> Allocation {
        let facts = self.target.facts();
        let count =
            |blocks, granule| self.fields.find(blocks).map(|value| (value as u32 + 1) * granule);
        let sgprs = count(DescriptorValue::SgprBlocks, facts.sgpr_encoding_granule);
        let total = count(DescriptorValue::VgprBlocks, self.target.vgpr_file().encoding_granule);
        let total = total.unwrap_or(0);
        let (vgprs, agprs) =
            match count(DescriptorValue::AgprOffsetBlocks, facts.agpr_offset_granule) {
                Some(offset) => (offset.min(total), total.saturating_sub(offset)),
                None => (total, total.min(facts.agprs)),
            };
        Allocation { sgprs: sgprs.unwrap_or(facts.sgprs).min(facts.sgprs), vgprs, agprs }
    }
}
