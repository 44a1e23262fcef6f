//! Image loads, stores, samples and atomics.

use gfxc_ir::{Result, Type, TypeKind};
use gfxc_mc::modifier_range;
use gfxc_targets::isa::{Modifier, Op, Role, Tag};
use gfxc_targets::select::{ImageShape, MemoryAction, Parameter};

use super::Lowerer;
use super::atomics::typed_step;
use super::memory_calls::{Draft, MemoryCall};
use super::values::Members;
use crate::graph::Id;

/// The bits of the `fault_control` argument.
const WANTS_STATUS: u32 = 1;
const WARNS_OF_LEVEL: u32 = 2;

impl Lowerer<'_> {
    pub(super) fn image_access(&mut self, call: &MemoryCall, shape: ImageShape) -> Result<Members> {
        let short_place =
            self.are_short(call, &[Parameter::Bias, Parameter::Coordinates, Parameter::Level])?;
        let op = self.image_instruction(call, short_place)?;
        let mut draft = self.draft(call, op)?;
        draft.add(Role::Addr, self.image_address(call, shape)?);
        if self.takes(op, Modifier::Dim) {
            draft.ordering.modifiers.push((Modifier::Dim, shape.code.into()));
        } else {
            draft.set(Modifier::Da, shape.layered.into());
        }
        // Without a sampler, coordinates always count texels.
        let in_texels = match call.get(Parameter::Sampler) {
            Some(_) => self.setting(call, Parameter::Unnormalized),
            None => self.takes(op, Modifier::Unorm).into(),
        };
        draft.set(Modifier::Unorm, in_texels);
        draft.set(Modifier::A16, short_place.into());

        let control = self.setting(call, Parameter::FaultControl);
        let can_report = call.row.action == MemoryAction::Load && self.takes(op, Modifier::Tfe);
        if control != 0 && !(can_report && control & !WARNS_OF_LEVEL == WANTS_STATUS) {
            return Err(self.unavailable(call, format_args!("with fault control {control}")));
        }
        draft.set(Modifier::Tfe, control & WANTS_STATUS);
        draft.set(Modifier::Lwe, control / WARNS_OF_LEVEL);
        match call.row.action {
            MemoryAction::Update => self.image_update(call, draft),
            _ => self.image_transfer(call, draft, control != 0),
        }
    }

    fn takes(&self, op: Op, modifier: Modifier) -> bool {
        modifier_range(&self.properties.target, op, modifier).is_some()
    }

    /// Whether the arguments for these parameters, which must all be alike, have 16 bits.
    fn are_short(&self, call: &MemoryCall, parameters: &[Parameter]) -> Result<bool> {
        let arguments = parameters.iter().flat_map(|&parameter| call.all(parameter));
        let mut types = arguments.map(|argument| self.type_of(argument));
        let first = types.next();
        if types.any(|ty| Some(ty) != first) {
            return Err(self.wrong_signature(call.intrinsic));
        }
        Ok(matches!(first, Some(Type::HALF | Type::I16)))
    }

    fn image_instruction(&self, call: &MemoryCall, short_place: bool) -> Result<Op> {
        let (row, target) = (call.row, &self.properties.target);
        let short_gradients = self.are_short(call, &[Parameter::Gradients])?;
        match (row.instructions(), row.half_instructions()) {
            (&[_, discarding], _) if !call.is_used => Ok(discarding),
            (_, &[short]) if target.has(short) && short_gradients => Ok(short),
            // With no instruction of their own, gradients are as wide as the coordinates.
            (_, &[short]) if !target.has(short) && short_gradients != short_place => {
                Err(self.unavailable(call, "with gradients and coordinates of two widths"))
            }
            (instructions, _) => Ok(instructions[0]),
        }
    }

    /// 16-bit values go in pairs: the gradients along x, those along y, and the place.
    fn image_address(&mut self, call: &MemoryCall, shape: ImageShape) -> Result<Id> {
        use Parameter::*;
        let values = |parameters: &[Parameter]| -> Vec<_> {
            parameters.iter().flat_map(|&parameter| call.all(parameter)).collect()
        };
        let (extras, gradients) = (values(&[TexelOffset, Bias, Reference]), values(&[Gradients]));
        let place = values(&[Coordinates, Level]);
        let runs = extras.chunks(1).chain(gradients.chunks(usize::from(shape.gradients) / 2));
        let mut dwords = Members::new();
        for run in runs.chain([&place[..]]) {
            let bits = self.module.types.bits(self.type_of(run[0])) as u32;
            let fields =
                run.iter().map(|&value| self.scalar(value)).collect::<Result<Members>>()?;
            for fields in fields.chunks(32 / bits as usize) {
                dwords.push(if fields.len() == 1 {
                    fields[0]
                } else {
                    self.join_fields(fields, bits)
                });
            }
        }
        Ok(self.build.tuple(&dwords))
    }

    fn image_update(&mut self, call: &MemoryCall, mut draft: Draft) -> Result<Members> {
        let types = &self.module.types;
        let step = call.row.step.and_then(|step| typed_step(types, step, call.result));
        if step != call.row.step || !matches!(types.bits(call.result), 32 | 64) {
            return Err(self.unavailable_type(call));
        }
        let values = 1 + call.all(Parameter::Expected).count() as u64;
        draft.set(Modifier::Dmask, (1 << (values * types.bits(call.result) / 32)) - 1);
        self.finish_update(call, draft)
    }

    fn image_transfer(
        &mut self,
        call: &MemoryCall,
        mut draft: Draft,
        has_status: bool,
    ) -> Result<Members> {
        let (types, op) = (&self.module.types, draft.op);
        let ty = match (&types[self.data_type(call)], has_status) {
            (TypeKind::Struct { fields, .. }, true) if fields.get(1..) == Some(&[Type::I32]) => {
                fields[0]
            }
            (_, false) => self.data_type(call),
            _ => return Err(self.wrong_signature(call.intrinsic)),
        };
        let bits = if types.is_aggregate(ty) { 0 } else { types.bits(types.scalar(ty)) as usize };
        let has_bug =
            call.row.gathers && op.is(Tag::Sample) && self.properties.target.facts().gather_d16_bug;
        if self.lanes(ty) > 4
            || !(bits == 32 || (bits == 16 && self.takes(op, Modifier::D16) && !has_bug))
        {
            return Err(self.unavailable_type(call));
        }
        let mask = self.setting(call, Parameter::Channels);
        let (count, data) = (mask.count_ones() as usize, call.get(Parameter::Data));
        if mask > 15
            || (call.row.gathers && count != 1)
            || (data.is_some() && count > self.lanes(ty))
        {
            return Err(self.error(format!("{mask:#x} is not a mask of channels for this call")));
        }
        draft.set(Modifier::D16, (bits == 16).into());
        // The hardware reads no channels as the first alone.
        draft.set(Modifier::Dmask, if data.is_some() { mask } else { mask.max(1) });
        let moved = (if call.row.gathers { 4 } else { count.max(1) } * bits).div_ceil(32);

        if let Some(data) = data {
            let dwords = self.packed(data)?;
            draft.add(Role::Data, self.build.tuple(&dwords[..moved]));
            return Ok(self.issue(call, draft, 0));
        }
        let (zero, written) = (self.build.dword(0), moved + usize::from(has_status));
        if has_status {
            // A fault leaves the channels unwritten, and success the status.
            draft.add(Role::Dst, self.build.tuple(&Members::from_elem(zero, written)));
        }
        let mut dwords = self.issue(call, draft, 4 * written as u32);
        let status = if has_status { dwords.pop() } else { None };
        dwords.resize(4, zero);
        let mut members = self.unpack(ty, &dwords)?;
        members.extend(status);
        Ok(members)
    }
}
