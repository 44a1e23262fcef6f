//! Copies between LDS and other memory, and the marks by which a program waits for them.

use gfxc_ir::{Result, Type, TypeKind, Value, address_space};
use gfxc_mc::Marker;
use gfxc_targets::isa::{Modifier, Role, Tag};
use gfxc_targets::select::{Intrinsic, IrOp, MemoryAction, MemoryPath, Parameter, ValueType};

use super::Lowerer;
use super::memory_calls::{Draft, MemoryCall};
use crate::graph::{Size, Slot};
use crate::select::offset_fits;

/// Every stage that a mask may name, the reserved ones included.
const ALL_STAGES: u32 = 0x7ff;

impl Lowerer<'_> {
    pub(super) fn mark(&mut self, call: &MemoryCall, arguments: &[Value]) -> Result<()> {
        let waits = call.row.action == MemoryAction::WaitForMarks;
        let (keep, mask) = arguments.split_at(usize::from(waits).min(arguments.len()));
        let expected = &[Type::I16, Type::I32][usize::from(!waits)..]
            [..usize::from(waits) + mask.len().min(1)];
        self.check_signature(call.intrinsic, arguments, expected, call.result == Type::VOID)?;
        let constant = |what, argument: &[Value]| {
            argument.first().map_or(Ok(0), |&value| self.constant_argument(call, what, value))
        };
        let (keep, stages) = (constant("count", keep)? as u16, constant("stage mask", mask)?);
        if stages > ALL_STAGES {
            let (name, stages) = (call.intrinsic.name(), stages as i32);
            return Err(self.error(format!(
                "the stage mask of `{name}` must be from 0 to {ALL_STAGES}, not {stages}"
            )));
        }
        let stages = stages as u16;
        let marker = if waits { Marker::Wait { keep, stages } } else { Marker::Mark { stages } };
        self.build.sequence(vec![marker.into()]);
        Ok(())
    }

    pub(super) fn copy(&mut self, call: &MemoryCall) -> Result<()> {
        use address_space::{BUFFER_FAT_POINTER, FLAT, GLOBAL};
        let source = call.get(Parameter::AnyPointer).map(|pointer| self.type_of(pointer));
        let row = match source.and_then(|source| self.module.types.address_space(source)) {
            None | Some(FLAT | GLOBAL) => call.row,
            Some(BUFFER_FAT_POINTER) => {
                Intrinsic::AmdgcnRawPtrBufferLoadLds.memory().unwrap_or(call.row)
            }
            Some(space) => {
                let name = call.intrinsic.name();
                return Err(self.error(format!(
                    "the source of `{name}` must be in address space 0, 1 or 7, not {space}"
                )));
            }
        };
        let op = match call.get(Parameter::Size).map(|_| self.setting(call, Parameter::Size)) {
            None => row.instructions()[0],
            Some(bytes) => row
                .instruction_for(&self.properties.target, bytes.into())
                .ok_or_else(|| self.unavailable(call, format_args!("of {} bytes", bytes as i32)))?,
        };
        let mut draft = self.draft(call, op)?;
        if row.path != draft.path {
            self.split_buffer_pointer(&mut draft);
        }
        self.move_both_ends(&mut draft, self.setting(call, Parameter::Offset));
        self.issue(call, draft, 0);
        Ok(())
    }

    fn split_buffer_pointer(&mut self, draft: &mut Draft) {
        let (_, pointer) = draft.operands.remove(0);
        let [resource, lane, wave] = self.buffer_pointer_parts(pointer);
        draft.path = MemoryPath::Buffer;
        draft.add(Role::Rsrc, resource);
        draft.operands.extend([(Slot::LaneOffset, lane), (Slot::WaveOffset, wave)]);
    }

    /// Leaves the offset to the instruction if it can hold it.
    fn move_both_ends(&mut self, draft: &mut Draft, offset: u32) {
        let signed = i64::from(offset as i32);
        if offset_fits(&self.properties.target, draft.op, signed) {
            return draft.set(Modifier::Offset, offset);
        }
        // An asynchronous instruction has an LDS address in each lane, and no address in `m0`.
        let has_lds_base = !draft.op.is(Tag::Asynchronous);
        for (slot, value) in &mut draft.operands {
            let is_address = match slot {
                Slot::Pointer | Slot::LaneOffset | Slot::Operand(Role::Dst | Role::Data) => true,
                Slot::M0 => has_lds_base,
                _ => false,
            };
            if is_address {
                let is_wide = self.build.graph[*value].size == Size::QWORD;
                let ty = if is_wide { ValueType::I64 } else { ValueType::I32 };
                *value = self.op_with(IrOp::Add, ty, *value, signed as u64);
            }
        }
    }

    /// The descriptor comes in two groups of words, in four, or in four and a fifth that is zero.
    pub(super) fn copy_tile(&mut self, call: &MemoryCall, arguments: &[Value]) -> Result<()> {
        const GROUP_WORDS: [u32; 5] = [4, 8, 4, 4, 8];
        let types = &self.module.types;
        let is_group = |(&group, lanes): (&Value, u32)| {
            types[self.type_of(group)] == TypeKind::Vector { element: Type::I32, lanes }
        };
        let fits = |&(&policy, groups): &(&Value, &[Value])| {
            call.result == Type::VOID
                && self.type_of(policy) == Type::I32
                && matches!(groups.len(), 2 | 4 | 5)
                && groups.iter().zip(GROUP_WORDS).all(is_group)
        };
        let Some((&policy, groups)) = arguments.split_last().filter(fits) else {
            return Err(self.wrong_signature(call.intrinsic));
        };
        let policy = self.constant_argument(call, "policy", policy)?;
        let groups = groups.iter().map(|&group| self.packed(group)).collect::<Result<Vec<_>>>()?;
        let graph = &self.build.graph;
        let are_zero_from = |first| {
            groups.iter().skip(first).flatten().all(|&word| graph.constant(word) == Some(0))
        };
        if !are_zero_from(4) {
            let name = call.intrinsic.name();
            return Err(self.error(format!("the fifth operand of `{name}` must be zero")));
        }
        let (op, needed) = (call.row.instructions()[0], if are_zero_from(2) { 2 } else { 4 });
        let mut draft = self.draft(call, op)?;
        draft.ordering = self.cache_policy(op, policy)?;
        for (operand, group) in op.info().operands().iter().zip(&groups[..needed]) {
            draft.add(operand.role, self.in_first_lane(group));
        }
        self.issue(call, draft, 0);
        Ok(())
    }
}
