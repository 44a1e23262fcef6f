//! Puts one instruction's sources and results in registers.

use smallvec::SmallVec;

use super::audit::{Audit, Cell};
use super::liveness::NEVER;
use super::registers::{RegisterSet, VCC, physical};
use super::{Allocator, OutOfRegisters};
use crate::machine::{Bank, Binding, Constraint, Use, Var};

type Placed = Result<usize, OutOfRegisters>;

impl Allocator<'_> {
    pub(super) fn instruction(&mut self, position: u32) -> Result<(), OutOfRegisters> {
        self.position = position;
        let function = self.function;
        let bindings = function.bindings_of(position);
        let mut firsts: SmallVec<[usize; 8]> = smallvec::smallvec![0; bindings.len()];
        let mut consumed = 0;

        // The most demanding sources choose first.
        for turn in 0..3 {
            for (index, binding) in bindings.iter().enumerate() {
                if binding.usage.reads() && turn_of(binding) == turn {
                    firsts[index] = self.gather(binding, bindings)?;
                    if binding.usage == Use::Consume {
                        consumed = firsts[index];
                    }
                }
            }
        }
        for binding in bindings.iter().filter(|binding| binding.usage.reads()) {
            self.note_next_reads(binding);
        }
        for usage in [Use::Overwrite, Use::WriteEarly, Use::Write] {
            for (index, binding) in bindings.iter().enumerate() {
                if binding.usage == usage {
                    let first = match usage {
                        Use::Overwrite => consumed,
                        _ => self.place_result(binding)?,
                    };
                    self.define(binding, first);
                    firsts[index] = first;
                }
            }
        }
        for binding in bindings.iter().filter(|binding| !binding.usage.reads()) {
            self.note_next_reads(binding);
        }
        self.banks.iter_mut().for_each(|state| state.pinned = RegisterSet::default());

        if Audit::ENABLED {
            self.audit_instruction(bindings, &firsts);
        }

        if let Some(mut inst) = function.instructions[position as usize].inst {
            for (binding, first) in bindings.iter().zip(firsts) {
                if let Some(operand) = binding.operand {
                    let reg = physical(self.bank_of(binding), first, binding.count.into());
                    inst.operands_mut()[usize::from(operand)].value = gfxc_mc::Value::Reg(reg);
                }
            }
            self.output.push(inst);
        }
        Ok(())
    }

    fn audit_instruction(&mut self, bindings: &[Binding], firsts: &[usize]) {
        for reads in [true, false] {
            for (binding, &first) in
                bindings.iter().zip(firsts).filter(|(it, _)| it.usage.reads() == reads)
            {
                assert!(first.is_multiple_of(self.alignment_of(binding)), "a tuple is misaligned");
                for (register, &var) in (first..).zip(self.function.vars_of(binding)) {
                    let cell = Cell::Register(self.function.bank(var), register);
                    if reads { self.audit.expect(var, cell) } else { self.audit.define(var, cell) }
                }
            }
        }
    }

    fn bank_of(&self, binding: &Binding) -> Bank {
        self.function.bank(self.function.vars[binding.first as usize])
    }

    fn alignment_of(&self, binding: &Binding) -> usize {
        let natural = self.tuple_alignment(self.bank_of(binding), binding.count.into());
        natural.max(if binding.constraint == Constraint::EvenRegister { 2 } else { 1 })
    }

    /// Frees the registers of the values that are never read again.
    fn note_next_reads(&mut self, binding: &Binding) {
        for place in binding.span() {
            let var = self.function.vars[place];
            self.vars[var.index()].next_read = self.liveness.next_reads[place];
            if self.liveness.next_reads[place] == NEVER {
                self.vacate(var);
            }
        }
    }

    fn define(&mut self, binding: &Binding, first: usize) {
        for (register, &var) in (first..).zip(self.function.vars_of(binding)) {
            let state = &mut self.vars[var.index()];
            state.saved = false;
            if let Some(promised) = state.register {
                self.state(self.function.bank(var)).promised.remove(promised.into());
            }
            self.occupy(register, var);
            self.state(self.function.bank(var)).pin(register);
        }
    }

    /// Whether the member at `index` of a source can be read from `register`, where it is.
    fn is_ready(&self, binding: &Binding, index: usize, register: usize) -> bool {
        let place = binding.first as usize + index;
        self.register_of(self.function.vars[place]) == Some(register)
            && (binding.usage == Use::Read || self.liveness.next_reads[place] == NEVER)
    }

    /// Brings a source's variables into consecutive registers, and returns the first.
    fn gather(&mut self, binding: &Binding, all: &[Binding]) -> Placed {
        let bank = self.bank_of(binding);
        let vars = self.function.vars_of(binding);
        let first = self.run_for_source(binding, all)?;
        let mut missing: SmallVec<[usize; 8]> = SmallVec::new();
        for index in 0..vars.len() {
            self.state(bank).pin(first + index);
            if !self.is_ready(binding, index, first + index) {
                missing.push(index);
            }
        }
        for &index in &missing {
            self.evict(bank, first + index);
        }
        for index in missing {
            let (var, register) = (vars[index], first + index);
            let from = self.register_of(var);
            match from {
                Some(from) => self.copy(bank, register, from),
                None => self.reload(var, register),
            }
            // Otherwise the copy is only borrowed for this instruction.
            let is_needed_there = from.is_some_and(|from| self.state(bank).pinned.contains(from));
            if binding.usage == Use::Read && !is_needed_there {
                self.vacate(var);
                self.occupy(register, var);
            }
        }
        Ok(first)
    }

    fn run_for_source(&mut self, binding: &Binding, all: &[Binding]) -> Placed {
        if let Some(first) = fixed_register(binding) {
            return Ok(first);
        }
        let bank = self.bank_of(binding);
        let vars = self.function.vars_of(binding);
        let alignment = self.alignment_of(binding);
        let state = &self.banks[bank as usize];
        let (vacant, general) = (state.vacant(), state.general);

        // Build round a member that is already in a good place.
        for (index, &var) in vars.iter().enumerate() {
            let Some(first) = self.register_of(var).and_then(|at| at.checked_sub(index)) else {
                continue;
            };
            let serves = |(index, register)| {
                self.is_ready(binding, index, register)
                    || (vacant.contains(register) && general.contains(register))
            };
            if first % alignment == 0 && (first..first + vars.len()).enumerate().all(serves) {
                return Ok(first);
            }
        }
        let heir = all.iter().find(|other| other.usage == Use::Overwrite);
        let guide = heir.filter(|_| binding.usage == Use::Consume).unwrap_or(binding);
        let guide = self.function.vars[guide.first as usize];
        let unpinned = !self.state(bank).pinned;
        self.preferred_run(guide, vars.len(), alignment, vacant)
            .map_or_else(|| self.cheapest_run(bank, vars.len(), alignment, unpinned), Ok)
    }

    fn place_result(&mut self, binding: &Binding) -> Placed {
        let bank = self.bank_of(binding);
        let count = usize::from(binding.count);
        let state = &self.banks[bank as usize];
        // A source that is read for the last time is pinned, but no longer occupied.
        let usable = if binding.usage == Use::Write { !state.occupied } else { state.vacant() };
        let clearable = usable | !state.pinned;
        let first = if let Some(first) = fixed_register(binding) {
            first
        } else if binding.constraint == Constraint::PreferVcc
            && (!state.occupied).contains_run(VCC, count)
        {
            VCC
        } else {
            let var = self.function.vars[binding.first as usize];
            let alignment = self.alignment_of(binding);
            match self.preferred_run(var, count, alignment, usable) {
                Some(first) => return Ok(first),
                None => self.cheapest_run(bank, count, alignment, clearable)?,
            }
        };
        (first..first + count).for_each(|register| self.state(bank).pin(register));
        (first..first + count).for_each(|register| self.evict(bank, register));
        Ok(first)
    }

    /// The run with the fewest occupants, and among those the one that is needed last.
    fn cheapest_run(
        &self,
        bank: Bank,
        count: usize,
        alignment: usize,
        clearable: RegisterSet,
    ) -> Placed {
        let state = &self.banks[bank as usize];
        let cost = |&first: &usize| {
            let occupants = (first..first + count).filter_map(|at| state.occupant(at));
            let soonest = occupants.clone().map(|var| self.next_read(var)).min();
            (occupants.count(), std::cmp::Reverse(soonest))
        };
        (clearable & state.general).runs(count, alignment).min_by_key(cost).ok_or(OutOfRegisters)
    }

    fn next_read(&self, var: Var) -> u32 {
        self.vars[var.index()].next_read
    }

    /// Empties a pinned register: its occupant moves aside, or is spilled if there is no room.
    fn evict(&mut self, bank: Bank, register: usize) {
        let state = &self.banks[bank as usize];
        let Some(var) = state.occupant(register) else { return };
        let refuge = (state.vacant() & state.general).iter().next();
        self.vacate(var);
        match refuge {
            Some(refuge) => {
                self.copy(bank, refuge, register);
                self.occupy(refuge, var);
            }
            None if self.vars[var.index()].saved => {}
            None => {
                self.spill(var, register);
                self.vars[var.index()].saved = true;
            }
        }
    }
}

fn fixed_register(binding: &Binding) -> Option<usize> {
    match binding.constraint {
        Constraint::Vcc => Some(VCC),
        Constraint::Register(register) => Some(register.into()),
        _ => None,
    }
}

fn turn_of(binding: &Binding) -> u8 {
    match fixed_register(binding) {
        Some(_) => 0,
        None if binding.count > 1 || binding.usage == Use::Consume => 1,
        None => 2,
    }
}
