//! Stops a wave that touches a register, or bytes of LDS, which an earlier access may still own.

use gfxc_mc::Reg;
use gfxc_targets::sync::Counter;

use super::Machine;
use crate::code::Step;
use crate::error::Result;
use crate::memory::LdsTransfer;
use crate::pending::Holder;
use crate::trace::name;
use crate::wave::{SCALARS, Wave};
use crate::{Error, ErrorKind};

impl Machine<'_> {
    #[inline]
    pub(super) fn check_registers(&mut self, wave: &Wave, step: &Step) -> Result<()> {
        let board = &mut self.boards[wave.index];
        for &slot in &step.reads {
            if let Some(holder) = board.holder(slot) {
                return Err(self.too_early(wave, step, slot, holder, "read"));
            }
        }
        let in_order = step.event.filter(|rule| rule.writes_in_order).map(|rule| rule.event);
        for &slot in &step.writes {
            if let Some(holder) = board.holder(slot).filter(|holder| Some(holder.event) != in_order)
            {
                return Err(self.too_early(wave, step, slot, holder, "overwritten"));
            }
        }
        Ok(())
    }

    #[cold]
    fn too_early(&self, wave: &Wave, step: &Step, slot: u16, holder: Holder, used: &str) -> Error {
        let (target, allocation) =
            (&self.listing.target, self.dispatch.kernel.descriptor.allocation());
        let insts = std::iter::once(&step.packet.first).chain(&step.packet.second);
        let regs = insts.flat_map(|inst| inst.reads(target).chain(inst.writes(target)));
        let is_in_slot = |reg: &Reg| {
            let first = if reg.is_vector() { SCALARS } else { 0 };
            allocation.locate(*reg).is_ok_and(|index| first + index == usize::from(slot))
        };
        let mut dwords = regs.flat_map(|reg| (0..reg.dwords).map(move |at| reg.part(at, 1)));
        let register = dwords.find(is_in_slot).map(name).unwrap_or_default();
        let load = self.listing.quote(holder.place);
        let wait = self.listing.quote_waits(self.boards[wave.index].wait_for_slot(slot));
        ErrorKind::MissingWait
            .error(format_args!("missing wait: {register} is {used} with no {wait} first"))
            .note(format_args!("after {load}, which may not have written it yet"))
    }

    /// Checks an access to LDS against the transfers between LDS and global memory.
    #[inline]
    pub(super) fn check_lds(
        &self,
        wave: &Wave,
        address: u32,
        size: usize,
        writes: bool,
    ) -> Result<()> {
        self.check_lds_behind(wave, None, address, size, writes)
    }

    /// The same for an access that stays behind the wave's own transfers on the counter `queue`.
    #[inline]
    pub(super) fn check_lds_behind(
        &self,
        wave: &Wave,
        queue: Option<Counter>,
        address: u32,
        size: usize,
        writes: bool,
    ) -> Result<()> {
        let mut conflicts = self.lds.transfers(address, size).filter(|each| {
            let is_ahead = usize::from(each.wave) == wave.index && Some(each.counter) == queue;
            (writes || each.writes) && !is_ahead
        });
        match conflicts.find(|transfer| self.is_in_flight(transfer)) {
            Some(transfer) => Err(self.lds_too_early(wave, address, writes, transfer)),
            None => Ok(()),
        }
    }

    fn is_in_flight(&self, transfer: &LdsTransfer) -> bool {
        let board = &self.boards[usize::from(transfer.wave)];
        !board.wait_for_ticket(transfer.counter, transfer.ticket).is_none()
    }

    #[cold]
    fn lds_too_early(
        &self,
        wave: &Wave,
        address: u32,
        writes: bool,
        transfer: &LdsTransfer,
    ) -> Error {
        let owner = usize::from(transfer.wave);
        let wait = self.boards[owner].wait_for_ticket(transfer.counter, transfer.ticket);
        let (wait, load) =
            (self.listing.quote_waits(wait), self.listing.quote(transfer.place.into()));
        let whose = if owner == wave.index { String::new() } else { format!(" in wave {owner}") };
        let used = if writes { "overwritten" } else { "read" };
        let done = if transfer.writes { "written" } else { "read" };
        ErrorKind::MissingWait
            .error(format_args!(
                "missing wait: LDS at {address:#x} is {used} with no {wait}{whose} first"
            ))
            .note(format_args!("after {load}, which may not have {done} it yet"))
    }
}
