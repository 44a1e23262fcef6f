//! How a value lies in registers when it passes between blocks or functions.

use gfxc_ir::{Result, Type};

use super::Lowerer;
use super::values::Members;
use crate::graph::{Id, Size};

/// Which lanes of a vector share a register. Every other member is on its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// As the calling convention has it.
    Halves,
    HalvesAndBytes,
}

impl Lowerer<'_> {
    /// How many registers a scalar or vector takes, if its lanes share them.
    fn shared_registers(&self, ty: Type, sharing: Sharing) -> Option<usize> {
        match self.module.types.bits(self.module.types.scalar(ty)) {
            16 => Some(self.lanes(ty).div_ceil(2)),
            8 if sharing == Sharing::HalvesAndBytes => Some(self.lanes(ty).div_ceil(4)),
            _ => None,
        }
    }

    /// Adds a dword or a mask for each register that a value takes.
    pub(super) fn register_sizes(
        &self,
        ty: Type,
        sharing: Sharing,
        sizes: &mut Vec<Size>,
    ) -> Result<()> {
        for (piece, _) in self.pieces(ty)? {
            let (size, count) = match self.member_size(piece)? {
                Size::Mask => (Size::Mask, self.lanes(piece)),
                _ if let Some(count) = self.shared_registers(piece, sharing) => {
                    (Size::DWORD, count)
                }
                Size::Dwords(dwords) => (Size::DWORD, self.lanes(piece) * usize::from(dwords)),
            };
            sizes.extend(std::iter::repeat_n(size, count));
        }
        Ok(())
    }

    pub(super) fn put_in_registers(
        &mut self,
        ty: Type,
        sharing: Sharing,
        mut members: &[Id],
        registers: &mut Vec<Id>,
    ) -> Result<()> {
        for (piece, _) in self.pieces(ty)? {
            let lanes;
            (lanes, members) = members.split_at(self.lanes(piece));
            match self.member_size(piece)? {
                _ if self.shared_registers(piece, sharing).is_some() => {
                    registers.extend(self.pack(piece, lanes)?)
                }
                Size::Mask | Size::DWORD => registers.extend(lanes),
                _ => registers.extend(lanes.iter().flat_map(|&lane| self.build.dwords(lane))),
            }
        }
        Ok(())
    }

    pub(super) fn out_of_registers(
        &mut self,
        ty: Type,
        sharing: Sharing,
        registers: &mut impl Iterator<Item = Id>,
    ) -> Result<Members> {
        let mut members = Members::new();
        for (piece, _) in self.pieces(ty)? {
            let mut take = |count: usize| -> Members { registers.by_ref().take(count).collect() };
            let lanes = self.lanes(piece);
            match self.member_size(piece)? {
                _ if let Some(count) = self.shared_registers(piece, sharing) => {
                    members.extend(self.unpack(piece, &take(count))?)
                }
                Size::Mask | Size::DWORD => members.extend(registers.by_ref().take(lanes)),
                Size::Dwords(dwords) => {
                    members.extend((0..lanes).map(|_| self.build.tuple(&take(dwords.into()))))
                }
            }
        }
        Ok(members)
    }
}
