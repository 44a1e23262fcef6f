//! LLVM's calling convention: where a called function's arguments and results go.

use gfxc_ir::{ParamAttributes, ParamFlags, Result, Type};
use gfxc_mc::Reg;
use gfxc_targets::{Arrival, EntryValue, Target};

use super::Lowerer;
use super::registers::Sharing;
use crate::graph::{Id, Size};

/// Where one dword is passed.
#[derive(Clone, Copy)]
pub enum Slot {
    Register(Reg),
    /// This far above the caller's stack pointer.
    Stack(u32),
}

pub enum Passing {
    Dwords(Vec<(Slot, Size)>),
    /// A copy of what it points to, on the stack.
    Copy {
        offset: u32,
        bytes: u64,
    },
}

/// Hands out the places of a call's arguments, in order.
pub struct Convention {
    sgprs: std::vec::IntoIter<u32>,
    vgprs: std::vec::IntoIter<u32>,
    pub stack_bytes: u32,
}

impl Convention {
    pub fn new(target: &Target) -> Convention {
        let facts = target.facts();
        let inputs = facts.call_inputs.iter().filter(|row| {
            row.arrival == Arrival::Sgpr
                && !(row.value == EntryValue::ScratchDescriptor && facts.architected_scratch)
        });
        let below_inputs = inputs.map(|row| row.index).min().unwrap_or(0);
        let sgprs = (0..below_inputs).chain(facts.first_free_argument_sgpr..facts.argument_sgprs);
        let is_input = |index| {
            facts.call_inputs.iter().any(|row| (row.arrival, row.index) == (Arrival::Vgpr, index))
        };
        let vgprs = (0..facts.argument_vgprs).filter(|&index| !is_input(index));
        Convention {
            sgprs: Vec::from_iter(sgprs).into_iter(),
            vgprs: Vec::from_iter(vgprs).into_iter(),
            stack_bytes: 0,
        }
    }

    pub fn next_slot(&mut self, in_sgpr: bool) -> Slot {
        if let Some(sgpr) = in_sgpr.then(|| self.sgprs.next()).flatten() {
            return Slot::Register(Reg::sgpr(sgpr as u16, 1));
        }
        match self.vgprs.next() {
            Some(vgpr) => Slot::Register(Reg::vgpr(vgpr as u16, 1)),
            None => {
                self.stack_bytes = self.stack_bytes.saturating_add(4);
                Slot::Stack(self.stack_bytes - 4)
            }
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn passing(
        &self,
        convention: &mut Convention,
        ty: Type,
        attributes: ParamAttributes,
    ) -> Result<Passing> {
        let types = &self.module.types;
        if let Some(copied) =
            attributes.pointee.filter(|_| attributes.flags.contains(ParamFlags::BYVAL))
        {
            let alignment = attributes.align.map_or(types.align(copied), |align| align.bytes());
            if alignment > self.properties.target.facts().stack_alignment.into() {
                return Err(
                    self.unsupported("a `byval` argument that is aligned more than the stack")
                );
            }
            let offset = u64::from(convention.stack_bytes).next_multiple_of(alignment.max(4));
            let bytes = types.size(copied);
            convention.stack_bytes = self.within_scratch(offset + bytes.next_multiple_of(4))?;
            return Ok(Passing::Copy { offset: offset as u32, bytes });
        }
        let mut sizes = Vec::new();
        self.register_sizes(ty, Sharing::Halves, &mut sizes)?;
        let in_sgprs = attributes.flags.contains(ParamFlags::INREG);
        Ok(Passing::Dwords(
            sizes.into_iter().map(|size| (convention.next_slot(in_sgprs), size)).collect(),
        ))
    }

    /// The sizes of a result's registers, or `None` if it goes to memory through a first argument.
    pub(super) fn result_sizes(&self, ty: Type) -> Result<Option<Vec<Size>>> {
        let mut sizes = Vec::new();
        self.register_sizes(ty, Sharing::Halves, &mut sizes)?;
        Ok((sizes.len() <= self.properties.target.facts().argument_vgprs as usize).then_some(sizes))
    }

    /// A value as the dwords in which it is passed.
    pub(super) fn passed_dwords(
        &mut self,
        ty: Type,
        members: &[Id],
        flags: ParamFlags,
    ) -> Result<Vec<Id>> {
        let mut registers = Vec::new();
        self.put_in_registers(ty, Sharing::Halves, members, &mut registers)?;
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
            *register = self.resize(*register, bits, 32, flags.contains(ParamFlags::SIGNEXT));
        }
        Ok(registers)
    }
}
