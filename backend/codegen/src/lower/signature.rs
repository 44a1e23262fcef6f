//! Parameters and results: a kernel's argument segment, and LLVM's registers for other functions.

use gfxc_ir::{InstId, Param, ParamFlags, Result, Symbol, TypeKind, Value, address_space};
use gfxc_mc::object::{Argument, ArgumentKind};
use gfxc_targets::select::{IrOp, ValueType};
use gfxc_targets::{Arrival, EntryValue, Target};
use smallvec::smallvec;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Exit, Input, Size};

/// The SGPRs that `inreg` arguments take, in order.
fn argument_sgprs(target: &Target) -> impl Iterator<Item = u32> + use<> {
    let facts = target.facts();
    let inputs = facts.call_inputs.iter().filter(|row| {
        row.arrival == Arrival::Sgpr
            && !(row.value == EntryValue::ScratchDescriptor && facts.architected_scratch)
    });
    let below_inputs = inputs.map(|row| row.index).min().unwrap_or(0);
    (0..below_inputs).chain(facts.first_free_argument_sgpr..facts.argument_sgprs)
}

/// The VGPRs that other arguments take, in order.
fn argument_vgprs(target: &Target) -> impl Iterator<Item = u32> + use<> {
    let facts = target.facts();
    let is_input = |index| {
        facts.call_inputs.iter().any(|row| (row.arrival, row.index) == (Arrival::Vgpr, index))
    };
    (0..facts.argument_vgprs).filter(move |&index| !is_input(index))
}

impl Lowerer<'_> {
    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let target = &self.properties.target;
        let mut vgprs = argument_vgprs(target).map(|index| Input::Vgpr(index as u8));
        let mut sgprs = argument_sgprs(target).map(|index| Input::Sgpr(index as u8));
        for (index, param) in self.function.params.iter().enumerate() {
            let members = match param.attributes.flags.contains(ParamFlags::INREG) {
                _ if self.function.is_kernel() => self.kernel_argument(param)?,
                true => self.register_argument(param, &mut sgprs)?,
                false => self.register_argument(param, &mut vgprs)?,
            };
            self.define(InstId::new(index), &members);
        }
        Ok(())
    }

    fn kernel_argument(&mut self, param: &Param) -> Result<Members> {
        let (types, attributes) = (&self.module.types, param.attributes);
        let by_reference =
            attributes.pointee.filter(|_| attributes.flags.contains(ParamFlags::BYREF));
        let ty = by_reference.unwrap_or(param.ty);
        let is_in_segment = by_reference.is_none()
            || types.address_space(param.ty) == Some(address_space::CONSTANT);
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

    fn register_argument(
        &mut self,
        param: &Param,
        free: &mut impl Iterator<Item = Input>,
    ) -> Result<Members> {
        if param.attributes.flags.intersects(ParamFlags::BYVAL | ParamFlags::BYREF) {
            return Err(self
                .unsupported("a `byval` or `byref` argument of a function that is not a kernel"));
        }
        let mut sizes = Vec::new();
        self.register_sizes(param.ty, &mut sizes)?;
        let mut registers = Vec::new();
        for size in sizes {
            let input = free.next().ok_or_else(|| self.unsupported("an argument on the stack"))?;
            let register = self.build.input(input, Size::DWORD, 32);
            registers.push(self.resize(register, 32, size.bits(), false));
        }
        self.out_of_registers(param.ty, &mut registers.into_iter())
    }

    pub(super) fn give_results(&mut self, result: Option<Value>) -> Result<()> {
        let (ty, flags) = (self.function.return_type, self.function.return_attributes.flags);
        let signed = flags.contains(ParamFlags::SIGNEXT);
        let mut registers = Vec::new();
        if let Some(result) = result {
            if flags.contains(ParamFlags::INREG) || self.function.is_kernel() {
                return Err(self.unsupported("a result that is `inreg` or from a kernel"));
            }
            let members = self.value(result)?;
            self.put_in_registers(ty, &members, &mut registers)?;
        }
        if registers.len() > self.properties.target.facts().argument_vgprs as usize {
            return Err(self.unsupported("a result that does not fit in registers"));
        }
        let extends = flags.intersects(ParamFlags::SIGNEXT | ParamFlags::ZEROEXT)
            && self.module.types.is_int(ty);
        // Only the highest dword of an integer has room to extend into.
        let count = registers.len();
        for (position, register) in (1..).zip(&mut registers) {
            let bits = match self.build.graph[*register].size {
                Size::Mask => 1,
                _ if extends && position == count => {
                    (self.module.types.bits(ty) as u32 - 1) % 32 + 1
                }
                _ => 32,
            };
            if bits == 1 && self.build.graph[*register].size != Size::Mask {
                *register = self.resize(*register, 32, 1, false);
            }
            *register = self.resize(*register, bits, 32, signed);
        }
        self.build.end_block(Exit::Return, registers);
        Ok(())
    }
}
