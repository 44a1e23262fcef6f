//! What the hardware and the runtime need to launch a kernel: its totals and its descriptor.

use gfxc_targets::{
    DescriptorField, DescriptorValue, EntryValue, HiddenArgument, RegisterUse, Target,
};

use super::layout::Problem;
use super::module::explicit_bytes;
use super::{Descriptor, Kernel, blocks, hidden_arguments_offset};

pub(super) struct Launch<'a> {
    pub target: Target,
    pub kernel: &'a Kernel,
    /// Those of the code, of the entry state and of the functions that it calls.
    pub registers: RegisterUse,
    pub kernarg_bytes: u32,
    code_bytes: u32,
}

impl<'a> Launch<'a> {
    pub fn new(
        target: Target,
        kernel: &'a Kernel,
        own_registers: RegisterUse,
        code_bytes: u32,
    ) -> Result<Launch<'a>, Problem> {
        let registers = kernel.registers.max(own_registers).max(kernel.entry.registers());
        let kernarg_bytes = match kernel.hidden_arguments {
            Some(_) => {
                hidden_arguments_offset(&target, &kernel.arguments)
                    + u64::from(target.facts().hidden_argument_bytes)
            }
            None => explicit_bytes(&kernel.arguments).next_multiple_of(4),
        };
        let kernarg_bytes =
            kernarg_bytes.try_into().map_err(|_| "has over 4 GiB of arguments".to_owned())?;
        let launch = Launch { target, kernel, registers, kernarg_bytes, code_bytes };
        launch.check_limits()?;
        Ok(launch)
    }

    fn check_limits(&self) -> Result<(), Problem> {
        let (target, kernel, used) = (&self.target, self.kernel, &self.registers);
        let facts = target.facts();
        let waves = target.min_waves_for_workgroup(kernel.max_workgroup_size);
        let limits = [
            (kernel.max_workgroup_size, facts.max_workgroup_size, "work-items in a workgroup"),
            (kernel.lds_bytes, facts.lds_bytes, "bytes of LDS"),
            (kernel.scratch_bytes, target.max_scratch_bytes(), "bytes of scratch per work-item"),
            (used.sgprs, facts.sgprs, "SGPRs"),
            (used.agprs, facts.agprs, "AGPRs"),
            (target.total_vgprs(used), target.vgpr_budget(waves), "VGPRs at its workgroup size"),
        ];
        if let Some((needed, limit, what)) = limits.into_iter().find(|limit| limit.0 > limit.1) {
            return Err(format!("needs {needed} {what}, but {} has {limit}", facts.name));
        }
        if (kernel.scratch_bytes > 0 || kernel.dynamic_stack) && !self.uses_scratch() {
            return Err("uses scratch, but its entry state does not locate any".into());
        }
        let mut requested = kernel.hidden_arguments.iter().flatten();
        match requested.find(|&&kind| facts.hidden_arguments.iter().all(|row| row.kind != kind)) {
            Some(kind) => Err(format!("asks for `{kind}`, which is not a hidden argument")),
            None => Ok(()),
        }
    }

    fn uses_scratch(&self) -> bool {
        if self.target.facts().architected_scratch {
            self.kernel.scratch_bytes > 0 || self.kernel.dynamic_stack
        } else {
            self.kernel.entry.get(EntryValue::ScratchWaveOffset).is_some()
        }
    }

    pub fn kernarg_alignment(&self) -> u32 {
        let block = self.target.facts().hidden_argument_alignment;
        let hidden = self.kernel.hidden_arguments.is_some().then_some(block);
        let explicit = self.kernel.arguments.iter().map(|argument| argument.alignment);
        explicit.chain(hidden).fold(4, u32::max)
    }

    /// The hidden arguments that the runtime must fill in, each with its offset.
    pub fn hidden_arguments(&self) -> impl Iterator<Item = (u64, &'static HiddenArgument)> {
        let start = hidden_arguments_offset(&self.target, &self.kernel.arguments);
        let requested = self.kernel.hidden_arguments.as_ref();
        let rows = self.target.facts().hidden_arguments.iter();
        rows.filter(move |row| {
            requested.is_some_and(|kinds| !row.on_request || kinds.contains(&row.kind))
        })
        .map(move |row| (start + u64::from(row.offset), row))
    }

    /// What a field of the descriptor holds. The code's offset is left to a relocation.
    pub fn field(&self, field: &DescriptorField) -> u32 {
        let (target, kernel, used) = (&self.target, self.kernel, &self.registers);
        let facts = target.facts();
        match field.value {
            DescriptorValue::Fixed | DescriptorValue::Optional => field.default,
            DescriptorValue::LdsBytes => kernel.lds_bytes,
            DescriptorValue::ScratchBytes => kernel.scratch_bytes,
            DescriptorValue::KernargBytes => self.kernarg_bytes,
            DescriptorValue::CodeOffset => 0,
            DescriptorValue::VgprBlocks => {
                blocks(target.total_vgprs(used), target.vgpr_file().encoding_granule)
            }
            DescriptorValue::SgprBlocks => {
                blocks(target.total_sgprs(used), facts.sgpr_encoding_granule)
            }
            DescriptorValue::AgprOffsetBlocks => blocks(used.vgprs, facts.agpr_offset_granule),
            DescriptorValue::PrefetchLines => {
                let most = u32::MAX >> 32u32.saturating_sub(field.width);
                self.code_bytes.div_ceil(facts.instruction_cache_line).min(most)
            }
            DescriptorValue::UserSgprCount => kernel.entry.user_sgprs(),
            DescriptorValue::PreloadedDwords => kernel.entry.preloaded_dwords(),
            DescriptorValue::NamedBarrierBlocks => {
                kernel.named_barriers.div_ceil(facts.named_barrier_granule)
            }
            DescriptorValue::InputEnabled => {
                field.inputs.iter().any(|&input| kernel.entry.get(input).is_some()).into()
            }
            DescriptorValue::LastWorkitemId => kernel.entry.last_workitem_id() as u32,
            DescriptorValue::UsesScratch => self.uses_scratch().into(),
            DescriptorValue::UsesDynamicStack => kernel.dynamic_stack.into(),
            DescriptorValue::F32Denormals => kernel.float_modes.f32_denormals as u32,
            DescriptorValue::F16F64Denormals => kernel.float_modes.f16_f64_denormals as u32,
            DescriptorValue::Dx10Clamp => kernel.float_modes.dx10_clamp.into(),
            DescriptorValue::IeeeMode => kernel.float_modes.ieee.into(),
            DescriptorValue::Wave32 => target.wave32().into(),
            DescriptorValue::WgpMode => target.wgp_mode().into(),
            DescriptorValue::Tgsplit => target.tgsplit().into(),
        }
    }

    pub fn descriptor(&self) -> Vec<u8> {
        let mut descriptor = Descriptor::zeroed(self.target);
        for field in self.target.facts().descriptor_fields {
            let value = self.field(field);
            debug_assert!(u128::from(value) >> field.width == 0, "{value} overflows {field:?}");
            descriptor.set(field, value.into());
        }
        descriptor.bytes
    }
}
