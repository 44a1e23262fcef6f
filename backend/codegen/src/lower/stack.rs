//! The function's frame, and the stack above it.

use gfxc_ir::{Align, Result, Type, TypeKind, Value, address_space};
use gfxc_sync::{AccessKind, Semantics, Space};
use gfxc_targets::select::{Intrinsic, IrOp, MemoryPath, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::memory::Place;
use super::values::Members;
use crate::graph::{Id, Input, Opaque, Size};

impl Lowerer<'_> {
    pub(super) fn within_scratch(&self, bytes: u64) -> Result<u32> {
        let most = self.properties.target.max_scratch_bytes();
        if bytes > most.into() {
            return Err(self.error(format!(
                "private memory exceeds the limit of {most} bytes for each work-item"
            )));
        }
        Ok(bytes as u32)
    }

    fn scratch_address_bits(&self) -> u32 {
        self.properties.target.max_scratch_bytes().ilog2() + 1
    }

    /// A kernel's frame is at 0.
    pub(super) fn frame_address(&mut self, offset: u32) -> Id {
        if self.function.is_kernel() {
            return self.build.dword(offset);
        }
        let register = Input::Reserved(self.properties.target.facts().frame_pointer_sgpr as u8);
        let frame = self.build.input(register, Size::DWORD, self.scratch_address_bits());
        self.op_with(IrOp::Add, ValueType::I32, frame, offset.into())
    }

    pub(super) fn stack_top(&mut self) -> Id {
        self.uses_stack_pointer = true;
        let top = self.build.opaque(Opaque::ReadStack, 1, &[]);
        self.build.graph.nodes[top.index()].significant_bits = self.scratch_address_bits() as u8;
        top
    }

    pub(super) fn set_stack_top(&mut self, top: Id) {
        (self.uses_stack_pointer, self.grows_stack) = (true, true);
        self.build.opaque(Opaque::WriteStack, 0, &[top]);
    }

    fn stack_alignment(&self) -> u64 {
        self.properties.target.facts().stack_alignment.into()
    }

    fn round_up(&mut self, value: Id, alignment: u64) -> Id {
        let raised = self.op_with(IrOp::Add, ValueType::I32, value, alignment - 1);
        self.op_with(IrOp::And, ValueType::I32, raised, alignment.wrapping_neg())
    }

    pub(super) fn allocate(&mut self, ty: Type, align: Align) -> Result<Members> {
        Ok(smallvec![self.take_from_frame(self.module.types.size(ty), align.bytes())?])
    }

    pub(super) fn take_from_frame(&mut self, bytes: u64, alignment: u64) -> Result<Id> {
        let known = if self.function.is_kernel() { alignment } else { self.stack_alignment() };
        let start = u64::from(self.scratch_bytes).next_multiple_of(alignment.min(known).max(4));
        let padding = alignment.saturating_sub(known);
        self.scratch_bytes = self.within_scratch(start + padding + bytes)?.next_multiple_of(4);
        let address = self.frame_address(start as u32);
        Ok(if padding > 0 { self.round_up(address, alignment) } else { address })
    }

    pub(super) fn allocate_dynamically(&mut self, bytes: Value, align: Align) -> Result<Members> {
        let (bytes, mut start) = (self.scalar(bytes)?, self.stack_top());
        if align.bytes() > self.stack_alignment() {
            start = self.round_up(start, align.bytes());
        }
        let bytes = self.round_up(bytes, self.stack_alignment());
        let end = self.op(IrOp::Add, ValueType::I32, [start, bytes]);
        self.set_stack_top(end);
        Ok(smallvec![start])
    }

    pub(super) fn save_or_restore_stack(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Members> {
        let is_private = |ty| self.module.types[ty] == TypeKind::Pointer(address_space::PRIVATE);
        match (intrinsic, arguments) {
            (Intrinsic::Stacksave, []) if is_private(result) => Ok(smallvec![self.stack_top()]),
            (Intrinsic::Stackrestore, &[top])
                if result == Type::VOID && is_private(self.type_of(top)) =>
            {
                let top = self.scalar(top)?;
                self.set_stack_top(top);
                Ok(Members::new())
            }
            _ => Err(self.wrong_signature(intrinsic)),
        }
    }

    pub(super) fn private_place(
        &mut self,
        base: Id,
        offset: u32,
        kind: AccessKind,
    ) -> Result<Place> {
        let semantics = Semantics::Plain { volatile: false, nontemporal: false };
        let access = gfxc_sync::Access { kind, space: Space::Scratch, semantics };
        let ordering = gfxc_sync::lower_access(&self.properties.target, access);
        Ok(Place {
            path: MemoryPath::Scratch,
            address: smallvec![base],
            offset,
            alignment: 4,
            ordering: ordering.map_err(|error| self.error(error.to_string()))?,
            is_indivisible: false,
            is_volatile: false,
            is_constant: false,
        })
    }
}
