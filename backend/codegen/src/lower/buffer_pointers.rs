//! Pointers into buffers, address space 7: an offset in the low dword, and a resource above it.

use gfxc_ir::address_space::{BUFFER_FAT_POINTER, BUFFER_RESOURCE};
use gfxc_ir::{CastOp, GepStep, Inst, IntPredicate, Op, Result, Type, TypeKind, Value};
use gfxc_targets::select::{IrOp, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::integers::Width;
use super::values::Members;
use crate::graph::Id;

impl Lowerer<'_> {
    pub(super) fn is_buffer_pointer(&self, ty: Type) -> bool {
        self.module.types[ty] == TypeKind::Pointer(BUFFER_FAT_POINTER)
    }

    pub(super) fn involves_buffer_pointer(&self, inst: &Inst, operands: &[Value]) -> bool {
        self.is_buffer_pointer(inst.ty) || self.is_buffer_pointer(self.type_of(operands[0]))
    }

    /// The resource, the offset and the scalar offset of an access through it.
    pub(super) fn buffer_pointer_parts(&mut self, pointer: Id) -> [Id; 3] {
        let dwords = self.build.dwords(pointer);
        [self.build.tuple(&dwords[1..]), dwords[0], self.build.dword(0)]
    }

    pub(super) fn start_of_buffer(&mut self, resource: &[Id]) -> Id {
        let mut dwords = Members::from_slice(resource);
        dwords.insert(0, self.build.dword(0));
        self.build.tuple(&dwords)
    }

    /// A `getelementptr`, a cast or a comparison.
    pub(super) fn buffer_pointer_operation(
        &mut self,
        inst: &Inst,
        operands: &[Value],
    ) -> Result<Members> {
        let (types, from) = (&self.module.types, self.type_of(operands[0]));
        let mut dwords = self.packed(operands[0])?;
        Ok(smallvec![match inst.op {
            Op::GetElementPtr(source) if inst.ty == from => {
                dwords[0] = self.advanced_offset(dwords[0], source, &operands[1..])?;
                self.build.tuple(&dwords)
            }
            Op::Cast(CastOp::Bitcast) => self.build.tuple(&dwords),
            Op::Cast(CastOp::AddrSpaceCast)
                if types[from] == TypeKind::Pointer(BUFFER_RESOURCE) =>
            {
                self.start_of_buffer(&dwords)
            }
            Op::Cast(CastOp::PtrToInt) if types.bits(inst.ty) <= 128 =>
                return self.unpack(inst.ty, &dwords),
            Op::ICmp(predicate) => {
                let (other, width) = (self.packed(operands[1])?, Width::new(32));
                // Only pointers into one buffer have an order.
                let (count, join) = match predicate {
                    IntPredicate::Eq => (dwords.len(), IrOp::And),
                    IntPredicate::Ne => (dwords.len(), IrOp::Or),
                    _ => (1, IrOp::And),
                };
                let first = self.compare(predicate, width, dwords[0], other[0]);
                (1..count).fold(first, |so_far, at| {
                    let next = self.compare(predicate, width, dwords[at], other[at]);
                    self.op(join, ValueType::I1, [so_far, next])
                })
            }
            _ =>
                return Err(self
                    .unsupported(format_args!("this `{}` of a buffer pointer", inst.op.keyword()))),
        }])
    }

    fn advanced_offset(&mut self, mut offset: Id, source: Type, indices: &[Value]) -> Result<Id> {
        let mut constant = 0u64;
        for step in self.module.gep_steps(source, indices.iter().copied()) {
            match step {
                GepStep::Offset(bytes) => constant = constant.wrapping_add_signed(bytes),
                GepStep::Scaled { index, stride } => {
                    let bits = self.integer(self.type_of(index), "getelementptr")?.bits;
                    let index = self.scalar(index)?;
                    let index = self.resize(index, bits, 32, true);
                    let bytes = self.op_with(IrOp::Mul, ValueType::I32, index, stride);
                    offset = self.op(IrOp::Add, ValueType::I32, [offset, bytes]);
                }
            }
        }
        Ok(self.op_with(IrOp::Add, ValueType::I32, offset, constant))
    }
}
