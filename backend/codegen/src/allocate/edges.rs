//! Carries variables from one block to the next.

use super::audit::{Audit, Cell};
use super::registers::{REGISTERS, RegisterSet};
use super::{Allocator, Location};
use crate::machine::{Bank, Var};

impl<'a> Allocator<'a> {
    pub(super) fn start_block(&mut self, block: u32) {
        for state in &mut self.banks {
            state.occupied = RegisterSet::default();
            state.promised = RegisterSet::default();
        }
        let live_in = &self.liveness.live_in;
        for (place, &var) in live_in.span(block).zip(&live_in[block]) {
            let state = &mut self.vars[var.index()];
            state.next_read = self.liveness.first_reads[place];
            state.saved = self.entries[place] == Location::Slot;
            if let Location::Register(register) = self.entries[place] {
                self.occupy(register.into(), var);
            }
        }
        if Audit::ENABLED {
            self.audit = Audit::default();
            for (place, &var) in live_in.span(block).zip(&live_in[block]) {
                let cell = self.entry_cell(place, var);
                self.audit.define(var, cell);
            }
        }
    }

    fn entry_cell(&self, place: usize, var: Var) -> Cell {
        let bank = self.function.bank(var);
        match self.entries[place] {
            Location::Register(register) => Cell::Register(bank, register.into()),
            Location::Slot => Cell::Slot(bank, self.slots.assigned[&var]),
        }
    }

    /// The variables of a bank that are live into a block, each with its place in `entries`.
    fn arrivals(&self, block: u32, bank: Bank) -> impl Iterator<Item = (usize, Var)> + use<'a> {
        let (live_in, function) = (&self.liveness.live_in, self.function);
        let all = live_in.span(block).zip(live_in[block].iter().copied());
        all.filter(move |&(_, var)| function.bank(var) == bank)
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
                self.audit.expect(var, self.entry_cell(place, var));
            }
            self.audit = before;
        }
    }

    fn decide_entries(&mut self, block: u32, bank: Bank) {
        let state = &self.banks[bank as usize];
        let mut spare = (state.general & !state.occupied).iter();
        for (place, var) in self.arrivals(block, bank) {
            // A variable that is nowhere has no value on this path, but will have on another.
            let is_saved = self.vars[var.index()].saved;
            let register =
                self.register_of(var).or_else(|| if is_saved { None } else { spare.next() });
            self.entries[place] =
                register.map_or(Location::Slot, |at| Location::Register(at as u8));
            if register.is_none() {
                self.slot_of(var);
            }
        }
    }

    fn shuffle(&mut self, block: u32, bank: Bank) {
        let mut moves = Vec::new();
        let mut reloads = Vec::new();
        for (place, var) in self.arrivals(block, bank) {
            let is_saved = self.vars[var.index()].saved;
            match (self.register_of(var), self.entries[place]) {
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
        let mut sources = [None; REGISTERS];
        moves.iter().for_each(|&(to, from)| sources[to] = Some(from));
        let read: RegisterSet = moves.iter().map(|&(_, from)| from).collect();

        // Chains start at a register that nothing reads. What is left are cycles.
        for &(mut to, _) in moves.iter().filter(|&&(to, _)| !read.contains(to)) {
            while let Some(from) = sources[to].take() {
                self.copy(bank, to, from);
                to = from;
            }
        }
        for &(mut to, _) in moves {
            while let Some(from) = sources[to].take() {
                if sources[from].is_some() {
                    self.swap(bank, to, from);
                }
                to = from;
            }
        }
    }
}
