//! Parameters and results: a kernel's argument segment, and the convention of other functions.

use gfxc_ir::{
    Function, InstId, Param, ParamFlags, Result, Symbol, Type, TypeKind, Value, address_space,
};
use gfxc_mc::object::{Argument, ArgumentKind};
use gfxc_sync::AccessKind;
use gfxc_targets::select::{IrOp, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::convention::{Convention, Passing, Slot};
use super::registers::Sharing;
use super::values::Members;
use crate::graph::{Exit, Id, Input, Size};

/// The dwords of the arguments before the first that is not `inreg`.
pub(super) fn inreg_dwords(function: &Function, arguments: &[Argument]) -> u32 {
    let is_inreg = |param: &&Param| param.attributes.flags.contains(ParamFlags::INREG);
    let last = function.params.iter().take_while(is_inreg).zip(arguments).last();
    last.map_or(0, |(_, argument)| (argument.offset + argument.size).div_ceil(4))
}

impl Lowerer<'_> {
    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let function = self.function;
        if function.is_kernel() {
            for (index, param) in function.params.iter().enumerate() {
                let members = self.kernel_argument(param)?;
                self.define(InstId::new(index), &members);
            }
            return Ok(());
        }
        let mut convention = Convention::new(&self.properties.target);
        if self.result_sizes(function.return_type)?.is_none() {
            self.result_memory = Some(self.receive(convention.next_slot(false))?);
        }
        for (index, param) in function.params.iter().enumerate() {
            let members = match self.passing(&mut convention, param.ty, param.attributes)? {
                Passing::Copy { offset, .. } => self.copied_argument(param.ty, offset)?,
                Passing::Dwords(slots) => {
                    let mut registers = Vec::new();
                    for (slot, size) in slots {
                        let dword = self.receive(slot)?;
                        registers.push(self.resize(dword, 32, size.bits(), false));
                    }
                    self.out_of_registers(param.ty, Sharing::Halves, &mut registers.into_iter())?
                }
            };
            self.define(InstId::new(index), &members);
        }
        self.scratch_bytes = self.within_scratch(convention.stack_bytes.into())?;
        Ok(())
    }

    fn receive(&mut self, slot: Slot) -> Result<Id> {
        let input = match slot {
            Slot::Register(reg) if reg.is_vector() => Input::Vgpr(reg.index as u8),
            Slot::Register(reg) => Input::Sgpr(reg.index as u8),
            Slot::Stack(offset) => {
                let frame = self.frame_address(0);
                let place = self.private_place(frame, offset, AccessKind::Load)?;
                return Ok(self.load_bytes(&place, 4)?[0]);
            }
        };
        Ok(self.build.input(input, Size::DWORD, 32))
    }

    fn copied_argument(&mut self, pointer: Type, offset: u32) -> Result<Members> {
        if self.module.types.address_space(pointer) != Some(address_space::PRIVATE) {
            return Err(self.unsupported("a `byval` argument outside the private address space"));
        }
        Ok(smallvec![self.frame_address(offset)])
    }

    fn kernel_argument(&mut self, param: &Param) -> Result<Members> {
        let (types, attributes) = (&self.module.types, param.attributes);
        let by_reference =
            attributes.pointee.filter(|_| attributes.flags.contains(ParamFlags::BYREF));
        let ty = by_reference.unwrap_or(param.ty);
        let is_in_segment = by_reference.is_none()
            || matches!(
                types.address_space(param.ty),
                Some(address_space::FLAT | address_space::GLOBAL | address_space::CONSTANT)
            );
        if attributes.flags.contains(ParamFlags::BYVAL) || !is_in_segment || !types.is_sized(ty) {
            return Err(self.unsupported(format_args!(
                "this kernel argument of type `{}`",
                types.display(param.ty)
            )));
        }
        let written = attributes.align.map(|align| align.bytes());
        let alignment = written.filter(|_| by_reference.is_some()).unwrap_or(types.align(ty));
        let end = self.arguments.last().map_or(0, |last| u64::from(last.offset + last.size));
        let offset = end.next_multiple_of(alignment);
        if offset + types.size(ty) > i32::MAX as u64 {
            return Err(self.error("the kernel's arguments are too large"));
        }
        let kind = match types[ty] {
            _ if by_reference.is_some() => ArgumentKind::Value,
            TypeKind::Pointer(address_space::GLOBAL) => ArgumentKind::GlobalPointer,
            TypeKind::Pointer(address_space::CONSTANT) => ArgumentKind::ConstantPointer,
            TypeKind::Pointer(address_space::FLAT) => ArgumentKind::FlatPointer,
            TypeKind::Pointer(address_space::LOCAL) => {
                ArgumentKind::LdsPointer { pointee_alignment: written.unwrap_or(1) as u32 }
            }
            _ => ArgumentKind::Value,
        };
        let name =
            (param.name != Symbol::EMPTY).then(|| self.module.symbols[param.name].to_owned());
        let (size, alignment) = (types.size(ty) as u32, alignment as u32);
        self.arguments.push(Argument { name, kind, offset: offset as u32, size, alignment });
        if by_reference.is_some() {
            return Ok(smallvec![self.kernel_argument_address(offset)]);
        }
        let mut members = Members::new();
        for (piece, within) in self.pieces(ty)? {
            self.member_size(piece)?;
            let dwords =
                self.argument_bytes((offset + within) as u32, types.store_size(piece) as u32);
            members.extend(self.unpack(piece, &dwords)?);
        }
        Ok(members)
    }

    /// Bytes of the argument segment, which is read in whole dwords.
    fn argument_bytes(&mut self, offset: u32, bytes: u32) -> Members {
        let end = offset + bytes;
        let realigned = |start: u32| {
            let mut dword = |index| self.build.input(Input::KernelArgument(index), Size::DWORD, 32);
            let (low, shift) = (dword(start / 4), 8 * (start % 4));
            if shift == 0 || end <= start.next_multiple_of(4) {
                return self.op_with(IrOp::Lshr, ValueType::I32, low, shift.into());
            }
            let operands = [dword(start / 4 + 1), low, self.build.dword(shift)];
            self.op(IrOp::FunnelShift, ValueType::Void, operands)
        };
        (offset..end).step_by(4).map(realigned).collect()
    }

    pub(super) fn give_results(&mut self, result: Option<Value>) -> Result<()> {
        let (ty, flags) = (self.function.return_type, self.function.return_attributes.flags);
        let mut registers = Vec::new();
        match (result, self.result_memory) {
            (None, _) => {}
            _ if flags.contains(ParamFlags::INREG) || self.function.is_kernel() => {
                return Err(self.unsupported("a result that is `inreg` or from a kernel"));
            }
            (Some(result), Some(memory)) => {
                let place = self.private_place(memory, 0, AccessKind::Store)?;
                self.store_value(result, &place)?;
            }
            (Some(result), None) => {
                let members = self.value(result)?;
                registers = self.passed_dwords(ty, &members, flags)?;
            }
        }
        self.build.end_block(Exit::Return, registers);
        Ok(())
    }
}
