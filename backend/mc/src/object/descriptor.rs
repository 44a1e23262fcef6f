//! The bytes of a kernel descriptor, read and written through the described fields.

use gfxc_targets::{DescriptorField, DescriptorValue, Switch, Target};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    target: Target,
    pub(crate) bytes: Vec<u8>,
}

/// A count of registers as a descriptor holds it: in granules, less one.
pub(crate) fn blocks(count: u32, granule: u32) -> u32 {
    count.max(1).div_ceil(granule.max(1)) - 1
}

impl Descriptor {
    pub(crate) fn zeroed(target: Target) -> Descriptor {
        Descriptor { target, bytes: vec![0; target.facts().descriptor_bytes as usize] }
    }

    /// The one at the start of `bytes`, if they are enough.
    pub fn read(target: Target, bytes: &[u8]) -> Option<Descriptor> {
        let bytes = bytes.get(..target.facts().descriptor_bytes as usize)?.to_vec();
        Some(Descriptor { target, bytes })
    }

    /// The processor in the modes that the descriptor picks, where it has them.
    pub fn target(&self) -> Target {
        let modes = [
            (DescriptorValue::Wave32, Switch::Wave32, 1),
            (DescriptorValue::WgpMode, Switch::CuMode, 0),
            (DescriptorValue::Tgsplit, Switch::Tgsplit, 1),
        ];
        modes.into_iter().fold(self.target, |target, (value, switch, when)| {
            let picked = self.find(value).and_then(|found| target.with(switch, found == when).ok());
            picked.unwrap_or(target)
        })
    }

    /// `width` bits, from bit `low` of the word at the byte offset `word`.
    pub fn bits(&self, word: u32, low: u32, width: u32) -> u64 {
        let bit = |index: u32| self.bytes[(index / 8) as usize] >> (index % 8) & 1;
        (0..width).fold(0, |value, index| value | u64::from(bit(word * 8 + low + index)) << index)
    }

    pub fn field(&self, field: &DescriptorField) -> u64 {
        self.bits(field.word, field.low, field.width)
    }

    /// `None` if the processor has no such field.
    pub fn find(&self, value: DescriptorValue) -> Option<u64> {
        let mut fields = self.target.facts().descriptor_fields.iter();
        fields.find(|field| field.value == value).map(|field| self.field(field))
    }

    /// Zero if the processor has no such field.
    pub fn get(&self, value: DescriptorValue) -> u32 {
        self.find(value).unwrap_or(0) as u32
    }

    pub(crate) fn set(&mut self, field: &DescriptorField, value: u64) {
        for index in 0..field.width {
            let at = field.word * 8 + field.low + index;
            let byte = &mut self.bytes[(at / 8) as usize];
            *byte = *byte & !(1 << (at % 8)) | ((value >> index & 1) as u8) << (at % 8);
        }
    }
}
