//! Carries variables from one block to the next.

use super::audit::{Audit, Cell};
use super::liveness::side;
use super::operands::Run;
use super::registers::{REGISTERS, RegisterSet};
use super::{Allocator, Location, OutOfRegisters};
use crate::machine::{Bank, Var};

impl<'a> Allocator<'a> {
    pub(super) fn start_block(&mut self, block: u32) {
        for bank in Bank::ALL {
            let (side, state) = (side(block, bank), &mut self.banks[bank as usize]);
            let (places, vars) = (self.liveness.live_in.span(side), &self.liveness.live_in[side]);
            let entries =
                self.entries[places.clone()].iter().zip(&self.liveness.first_reads[places]);
            state.empty();
            for (&var, (&entry, &next_read)) in vars.iter().zip(entries) {
                let known = &mut self.vars[var.index()];
                (known.next_read, known.saved) = (next_read, entry == Location::Slot);
                if let Location::Register(register) = entry {
                    known.register = Some(register);
                    let web = known.web;
                    self.vars[web.index()].web_register = Some(register);
                    state.settle(register.into(), var);
                }
            }
            state.ever_used = state.ever_used | state.occupied;
        }
        if Audit::ENABLED {
            self.audit = Audit::default();
            for (place, var) in Bank::ALL.map(|it| self.arrivals(block, it)).into_iter().flatten() {
                let cell = self.entry_cell(place, var);
                self.audit.define(var, cell);
            }
        }
    }

    fn entry_cell(&mut self, place: usize, var: Var) -> Cell {
        let bank = self.function.bank(var);
        match self.entries[place] {
            Location::Register(register) => Cell::Register(bank, register.into()),
            Location::Slot => self.home_of(var),
        }
    }

    /// The variables of a bank that are live into a block, each with its place in `entries`.
    fn arrivals(&self, block: u32, bank: Bank) -> impl Iterator<Item = (usize, Var)> + use<'a> {
        let (live_in, side) = (&self.liveness.live_in, side(block, bank));
        live_in.span(side).zip(live_in[side].iter().copied())
    }

    /// Gathers beforehand the tuples that a loop reads, so that it need not on every trip.
    pub(super) fn prepare_for_loop(
        &mut self,
        from: u32,
        header: u32,
    ) -> Result<(), OutOfRegisters> {
        let (function, hints) = (self.function, self.hints);
        let Some(latch) = self.liveness.loops.latches[header as usize].filter(|_| header > from)
        else {
            return Ok(());
        };
        let [start, end] =
            [header, latch].map(|block| &function.blocks[block as usize].instructions);
        // Each lane goes through a waterfall loop only once.
        if !function.blocks[latch as usize].lane_successors.contains(&header) {
            return Ok(());
        }
        for (_, var) in Bank::ALL.map(|it| self.arrivals(header, it)).into_iter().flatten() {
            let Some(tuple) = hints[var].tuple else { continue };
            let (vars, bank) = (hints.members(tuple), function.bank(var));
            let is_own = |(place, var): (u8, &Var)| {
                self.register_of(*var).is_some()
                    && hints[*var]
                        .tuple
                        .is_some_and(|it| (it.place, it.position) == (place, tuple.position))
            };
            if tuple.place == 0
                && (start.start..end.end).contains(&tuple.position)
                && (0..).zip(vars).all(is_own)
            {
                let alignment = self.tuple_alignment(bank, vars.len());
                let reach = tuple.reach;
                self.gather(&Run { vars, bank, reach, alignment, fixed: None, consumed: None })?;
                self.unpin();
            }
        }
        Ok(())
    }

    /// Leaves the allocator's state as it was, since the block may have another successor.
    pub(super) fn cross_edge(&mut self, successor: u32, bank: Bank) {
        let before = Audit::ENABLED.then(|| self.audit.clone());
        if std::mem::replace(&mut self.entered[successor as usize][bank as usize], true) {
            self.shuffle(successor, bank);
        } else {
            self.decide_entries(successor, bank);
        }
        if let Some(before) = before {
            for (place, var) in
                self.arrivals(successor, bank).filter(|&(_, var)| before.has_value(var))
            {
                let cell = self.entry_cell(place, var);
                self.audit.expect(var, cell);
            }
            self.audit = before;
        }
    }

    fn decide_entries(&mut self, block: u32, bank: Bank) {
        let mut spare = None;
        for (place, var) in self.arrivals(block, bank) {
            if let Some(register) = self.register_in(bank, var) {
                self.entries[place] = Location::Register(register as u16);
                continue;
            }
            let state = &self.banks[bank as usize];
            let spare = spare.get_or_insert_with(|| (state.general & !state.occupied).iter());
            // A variable that is nowhere has no value on this path, but will have on another.
            let register = if self.vars[var.index()].saved { None } else { spare.next() };
            self.entries[place] =
                register.map_or(Location::Slot, |at| Location::Register(at as u16));
            if register.is_none() {
                self.home_of(var);
            }
        }
    }

    fn shuffle(&mut self, block: u32, bank: Bank) {
        let mut moves = Vec::new();
        let mut reloads = Vec::new();
        for (place, var) in self.arrivals(block, bank) {
            let is_saved = self.vars[var.index()].saved;
            match (self.register_in(bank, var), self.entries[place]) {
                (Some(from), Location::Slot) if !is_saved => self.spill(var, from),
                (Some(from), Location::Register(to)) if from != usize::from(to) => {
                    moves.push((usize::from(to), from));
                }
                (None, Location::Register(to)) if is_saved => reloads.push((var, to.into())),
                _ => {}
            }
        }
        if !moves.is_empty() {
            self.permute(bank, &moves);
        }
        reloads.into_iter().for_each(|(var, register)| self.reload(var, register));
    }

    /// Makes the `(to, from)` moves as if all at once. No register is the source of two.
    fn permute(&mut self, bank: Bank, moves: &[(usize, usize)]) {
        let mut sources = [None::<u16>; REGISTERS];
        moves.iter().for_each(|&(to, from)| sources[to] = Some(from as u16));
        let read: RegisterSet = moves.iter().map(|&(_, from)| from).collect();

        // Chains start at a register that nothing reads. What is left are cycles.
        for &(mut to, _) in moves.iter().filter(|&&(to, _)| !read.contains(to)) {
            while let Some(from) = sources[to].take().map(usize::from) {
                self.copy(bank, to, from);
                to = from;
            }
        }
        for &(mut to, _) in moves {
            while let Some(from) = sources[to].take().map(usize::from) {
                if sources[from].is_some() {
                    self.swap(bank, to, from);
                }
                to = from;
            }
        }
    }
}
