//! Reads a kernel descriptor, through the described fields.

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
    bytes: Vec<u8>,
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
        let size = target.facts().descriptor_bytes as usize;
        let bytes = usize::try_from(place).ok().and_then(|start| image.get(start..)?.get(..size));
        let Some(bytes) = bytes.filter(|_| place.is_multiple_of(size as u64)) else {
            fail!(Object, "the kernel descriptor is misaligned or outside the segments");
        };
        let mut descriptor = Descriptor { target, place, bytes: bytes.to_vec() };
        let wave32 = descriptor.get(DescriptorValue::Wave32) != 0;
        match target.with(Switch::Wave32, wave32) {
            Ok(target) => descriptor.target = target,
            Err(error) => fail!(Object, "{error}"),
        }
        Ok(descriptor)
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

    fn bits(&self, word: u32, low: u32, width: u32) -> u64 {
        let bit = |index: u32| self.bytes[(index / 8) as usize] >> (index % 8) & 1;
        (0..width).fold(0, |value, index| value | u64::from(bit(word * 8 + low + index)) << index)
    }

    fn find(&self, value: DescriptorValue) -> Option<u64> {
        let field = self.target.facts().descriptor_fields.iter().find(|row| row.value == value)?;
        Some(self.bits(field.word, field.low, field.width))
    }

    /// Zero if the processor has no such field.
    pub fn get(&self, value: DescriptorValue) -> u32 {
        self.find(value).unwrap_or(0) as u32
    }

    /// Zero if the processor has no such field.
    pub fn setting(&self, setting: LaunchSetting) -> u32 {
        let field = self.target.facts().launch_fields.iter().find(|row| row.setting == setting);
        field.map_or(0, |field| self.bits(field.word, field.low, field.width) as u32)
    }

    /// Where the kernel's code starts in the image.
    pub fn entry(&self) -> u64 {
        self.place.wrapping_add(self.find(DescriptorValue::CodeOffset).unwrap_or(0))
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
            _ => facts.descriptor_fields.iter().any(|field| {
                field.inputs.contains(&value) && self.bits(field.word, field.low, field.width) != 0
            }),
        }
    }

    /// The mode register at entry.
    pub fn mode(&self) -> u32 {
        let facts = self.target.facts();
        let set = facts.mode_fields.iter().filter(|part| !part.directive.is_empty());
        set.fold(0, |mode, part| {
            let field = facts.descriptor_fields.iter().find(|row| row.directive == part.directive);
            let value = field.map_or(0, |field| self.bits(field.word, field.low, field.width));
            insert(mode, part.low, part.width, value as u32)
        })
    }

    pub fn allocation(&self) -> Allocation {
        let facts = self.target.facts();
        let count = |blocks, granule| self.find(blocks).map(|value| (value as u32 + 1) * granule);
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
