//! Tensor transfers, which move a whole tile whatever lanes are active.

use gfxc_mc::Inst;
use gfxc_targets::isa::Tag;
use gfxc_targets::sync::EventRule;
use smallvec::smallvec;

use super::Machine;
use super::address::Place;
use crate::error::Result;
use crate::memory::{Element, Groups, Tile};
use crate::object::Allocation;
use crate::wave::Wave;

pub(crate) struct TileTransfer {
    /// The registers of each group of the descriptor.
    groups: Vec<std::ops::Range<usize>>,
    loads: bool,
}

impl TileTransfer {
    pub fn new(allocation: &Allocation, inst: &Inst) -> Result<TileTransfer> {
        let registers = inst.operands().iter().map(|operand| match operand.as_reg() {
            Some(reg) => allocation.locate(reg).map(|first| first..first + usize::from(reg.dwords)),
            None => Ok(0..0),
        });
        Ok(TileTransfer {
            groups: registers.collect::<Result<_>>()?,
            loads: inst.op.is(Tag::ToLds),
        })
    }
}

impl Machine<'_> {
    pub(super) fn move_tile(
        &mut self,
        wave: &mut Wave,
        transfer: &TileTransfer,
        event: Option<&EventRule>,
    ) -> Result<()> {
        let mut groups = Groups::default();
        for (group, registers) in groups.iter_mut().zip(&transfer.groups) {
            group[..registers.len()].copy_from_slice(&wave.scalars[registers.clone()]);
        }
        let tile = Tile::new(self.listing.target.facts(), groups);
        let (size, loads) = (tile.element_bytes(), transfer.loads);
        let own_queue = event.and_then(|event| self.boards[wave.index].next_ticket(event));
        // Waves learn from a barrier that the tile is done, and that is not followed.
        let followed = event.filter(|_| tile.barrier().is_none());
        tile.for_each(loads, |Element { lds, global }| {
            let bytes = &mut [0; 8][..size];
            if loads {
                global.map_or(Ok(()), |address| self.global.read(address, bytes))?;
                self.lds.write(lds, bytes)?;
            } else {
                self.check_lds_behind(wave, own_queue.map(|queue| queue.0), lds, size, false)?;
                self.lds.read(lds, bytes)?;
                global.map_or(Ok(()), |address| self.global.write(address, bytes))?;
            }
            self.record_transfer(wave, followed, lds, size, loads);
            Ok(())
        })?;
        tile.barrier().map_or(Ok(()), |at| self.arrive(wave, &smallvec![(0..8, Place::Lds(at))]))
    }
}
