//! Puts one instruction's sources and results in registers.

use gfxc_mc::Inst;
use gfxc_targets::isa::MAX_OPERANDS;
use smallvec::SmallVec;

use super::audit::{Audit, Cell};
use super::liveness::NEVER;
use super::registers::{PAGE, RegisterSet, VCC};
use super::{Allocator, OutOfRegisters, PlacedAssembly};
use crate::machine::{Action, Bank, Binding, Constraint, Instruction, Reach, Use, Var};

type Placed = Result<usize, OutOfRegisters>;

/// Variables that have to be in consecutive registers.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub vars: &'a [Var],
    pub bank: Bank,
    pub reach: Reach,
    pub alignment: usize,
    pub fixed: Option<usize>,
    /// If the registers are then overwritten: when each variable is next read, and the first of
    /// the variables that take their place.
    pub consumed: Option<(&'a [u32], Var)>,
}

impl<'a> Allocator<'a> {
    pub(super) fn instruction(&mut self, position: u32) -> Result<(), OutOfRegisters> {
        self.position = position;
        let function = self.function;
        let instruction = &function.instructions[position as usize];
        if instruction.is_simple && self.simple_instruction(instruction)? {
            return Ok(());
        }
        let (sources, results) = (function.sources(instruction), function.results(instruction));
        let bindings = function.bindings_of(position);
        // Beside `bindings`: the first register of each.
        let mut firsts = std::mem::take(&mut self.firsts);
        firsts.clear();

        if instruction.is_constrained || !self.find_in_place(sources, &mut firsts) {
            firsts.resize(sources.len(), 0);
            self.gather_sources(bindings, &mut firsts)?;
        }
        sources.iter().for_each(|binding| self.note_next_reads(binding));
        let is_call = instruction.is_constrained && function.is_call(position);
        if is_call {
            Bank::ALL.into_iter().for_each(|bank| self.shelter(bank));
        }
        if let ([result], false) = (results, instruction.is_constrained) {
            let first = self.place_result(result)?;
            self.define(result, first);
            firsts.push(first);
        } else {
            firsts.resize(bindings.len(), 0);
            self.place_results(bindings, &mut firsts)?;
        }
        if Audit::ENABLED {
            self.audit_instruction(bindings, &firsts, is_call);
        }
        self.write_out(instruction, bindings, &firsts);

        for (binding, &first) in results.iter().zip(&firsts[sources.len()..]) {
            self.finish_result(binding, first);
        }
        self.unpin();
        self.firsts = firsts;
        Ok(())
    }

    /// The short way, for single registers that can be read where they are. Says whether it was
    /// open; if not, nothing has changed.
    #[inline(always)]
    fn simple_instruction(&mut self, instruction: &Instruction) -> Result<bool, OutOfRegisters> {
        let function = self.function;
        let (sources, bindings) =
            (function.sources(instruction), function.bindings_of(self.position));
        let single = |binding: &Binding| Binding { count: 1, ..*binding };
        let mut firsts = [0; MAX_OPERANDS];
        for (first, binding) in firsts.iter_mut().zip(sources) {
            let (bank, var) = (binding.bank, function.vars[binding.first as usize]);
            *first = match self.register_in(bank, var) {
                Some(at)
                    if bank == Bank::Scalar || self.within(bank, binding.reach).contains(at) =>
                {
                    at
                }
                _ => return Ok(false),
            };
        }
        for (&first, binding) in firsts.iter().zip(sources) {
            self.state(binding.bank).pinned.insert(first);
            self.note_next_reads(&single(binding));
        }
        let result = bindings.get(sources.len()).map(single);
        if let Some(result) = &result {
            firsts[sources.len()] = self.place_result(result)?;
            self.define(result, firsts[sources.len()]);
        }
        if Audit::ENABLED {
            self.audit_instruction(bindings, &firsts, false);
        }
        self.write_out(instruction, bindings, &firsts);
        if let Some(result) = &result {
            self.finish_result(result, firsts[sources.len()]);
        }
        self.unpin();
        Ok(true)
    }

    #[inline(always)]
    fn finish_result(&mut self, binding: &Binding, first: usize) {
        if self.liveness.has_residents {
            self.store_residents(binding, first);
        }
        self.note_next_reads(binding);
    }

    /// Pins the sources and says so if, as is usual, each can be read where it is.
    #[inline]
    fn find_in_place(&mut self, sources: &[Binding], firsts: &mut Vec<usize>) -> bool {
        for binding in sources {
            let (bank, vars) = (binding.bank, self.function.vars_of(binding));
            let Some(first) = self.register_in(bank, vars[0]) else { return false };
            let (within, last) = (self.within(bank, binding.reach), first + vars.len() - 1);
            let is_whole = || {
                first.is_multiple_of(self.alignment_of(binding))
                    && (bank == Bank::Scalar || within.contains_run(first, vars.len()))
                    && (first..).zip(vars).all(|(at, &var)| self.register_in(bank, var) == Some(at))
            };
            let is_usable = match (first == last, binding.constraint) {
                (true, Constraint::None) => bank == Bank::Scalar || within.contains(first),
                _ => is_whole(),
            };
            if !is_usable {
                return false;
            }
            firsts.push(first);
        }
        for (binding, &first) in sources.iter().zip(&*firsts) {
            let pinned = &mut self.state(binding.bank).pinned;
            (first..first + usize::from(binding.count)).for_each(|it| pinned.insert(it));
        }
        true
    }

    /// The most demanding operands choose first, and no source takes an early result's place.
    fn gather_sources(
        &mut self,
        bindings: &[Binding],
        firsts: &mut [usize],
    ) -> Result<(), OutOfRegisters> {
        let (sources, results) = bindings.split_at(firsts.len());
        for binding in results.iter().filter(|binding| binding.usage == Use::WriteEarly) {
            if let Some(first) = fixed_register(binding) {
                self.clear_run(binding.bank, first, binding.count.into());
            }
        }
        for turn in 0..3 {
            for (index, _) in sources.iter().enumerate().filter(|it| turn_of(it.1) == turn) {
                firsts[index] = self.gather(&self.run_of(bindings, index))?;
            }
        }
        Ok(())
    }

    fn place_results(
        &mut self,
        bindings: &[Binding],
        firsts: &mut [usize],
    ) -> Result<(), OutOfRegisters> {
        for usage in [Use::Overwrite, Use::WriteEarly, Use::Write] {
            for (index, binding) in bindings.iter().enumerate().filter(|it| it.1.usage == usage) {
                firsts[index] = match usage {
                    Use::Overwrite => firsts[partner(bindings, index)],
                    _ => self.place_result(binding)?,
                };
                self.define(binding, firsts[index]);
            }
        }
        Ok(())
    }

    pub(super) fn unpin(&mut self) {
        self.banks.iter_mut().for_each(|state| state.pinned = RegisterSet::default());
    }

    #[inline(always)]
    fn write_out(&mut self, instruction: &Instruction, bindings: &[Binding], firsts: &[usize]) {
        let target = self.target;
        let registers = bindings.iter().zip(firsts).filter_map(|(it, &first)| {
            Some((it.operand?, super::physical(target, it.bank, first, it.count.into())))
        });
        match instruction.action {
            Action::Bind => {}
            Action::Run(op, details) => {
                // Unlike `push`, this makes it where it will stay.
                self.output.resize_with(self.output.len() + 1, || Inst::blank(op, None));
                let inst = self.output.last_mut().expect("it was just added");
                self.function.restore(details, inst);
                let operands = inst.operands_mut();
                for (operand, reg) in registers {
                    operands[usize::from(operand)].value = gfxc_mc::Value::Reg(reg);
                }
            }
            Action::Assembly(index) => {
                let (position, registers) = (self.output.len(), registers.collect());
                self.assembly.push(PlacedAssembly { position, index, registers });
            }
        }
    }

    fn store_residents(&mut self, binding: &Binding, first: usize) {
        for (register, &var) in (first..).zip(self.function.vars_of(binding)) {
            if self.liveness.is_resident[var.index()] {
                self.spill(var, register);
                self.vars[var.index()].saved = true;
            }
        }
    }

    fn audit_instruction(&mut self, bindings: &[Binding], firsts: &[usize], is_call: bool) {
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
            if reads && is_call {
                self.audit.keep_only(&self.room.preserved);
            }
        }
    }

    fn alignment_of(&self, binding: &Binding) -> usize {
        match binding.constraint {
            Constraint::Register(_) => 1,
            Constraint::EvenRegister if binding.count == 1 => 2,
            _ if binding.count == 1 => 1,
            _ => self.tuple_alignment(binding.bank, binding.count.into()),
        }
    }

    fn run_of(&self, bindings: &[Binding], index: usize) -> Run<'a> {
        let (binding, function, liveness) = (&bindings[index], self.function, self.liveness);
        let heir = || function.vars[bindings[partner(bindings, index)].first as usize];
        Run {
            vars: function.vars_of(binding),
            bank: binding.bank,
            reach: binding.reach,
            alignment: self.alignment_of(binding),
            fixed: fixed_register(binding),
            consumed: (binding.usage == Use::Consume)
                .then(|| (&liveness.next_reads[binding.span()], heir())),
        }
    }

    /// Frees the registers of the values that are never read again.
    #[inline(always)]
    fn note_next_reads(&mut self, binding: &Binding) {
        for place in binding.span() {
            let (var, next_read) = (self.function.vars[place], self.liveness.next_reads[place]);
            self.vars[var.index()].next_read = next_read;
            if next_read == NEVER {
                self.vacate(binding.bank, var);
            }
        }
    }

    #[inline(always)]
    fn define(&mut self, binding: &Binding, first: usize) {
        for (register, &var) in (first..).zip(self.function.vars_of(binding)) {
            let state = &mut self.vars[var.index()];
            state.saved = false;
            if let Some(promised) = state.register {
                self.state(binding.bank).promised.remove(promised.into());
            }
            self.occupy(binding.bank, register, var);
            self.state(binding.bank).pinned.insert(register);
        }
    }

    /// Whether the member at `index` of a source can be read from `register`, where it is.
    fn is_ready(&self, run: &Run, index: usize, register: usize) -> bool {
        self.register_in(run.bank, run.vars[index]) == Some(register)
            && run.consumed.is_none_or(|(next_reads, _)| {
                next_reads[index] == NEVER
                    && !self.banks[run.bank as usize].pinned.contains(register)
            })
    }

    /// Brings a source's variables into consecutive registers, and returns the first.
    pub(super) fn gather(&mut self, run: &Run) -> Placed {
        let (bank, vars) = (run.bank, run.vars);
        if let ([var], None, None) = (vars, run.fixed, run.consumed)
            && let Some(register) = self.register_of(*var)
            && register.is_multiple_of(run.alignment)
            && (bank == Bank::Scalar || self.within(bank, run.reach).contains(register))
        {
            self.state(bank).pinned.insert(register);
            return Ok(register);
        }
        let first = self.run_for_source(run)?;
        let missing: SmallVec<[usize; 8]> =
            (0..vars.len()).filter(|&index| !self.is_ready(run, index, first + index)).collect();
        (first..first + vars.len()).for_each(|register| self.state(bank).pin(register));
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
            if run.consumed.is_none() && !is_needed_there {
                self.vacate(bank, var);
                self.occupy(bank, register, var);
            }
        }
        Ok(first)
    }

    fn run_for_source(&mut self, run: &Run) -> Placed {
        if let Some(first) = run.fixed {
            return Ok(first);
        }
        let Run { vars, bank, alignment, .. } = *run;
        let (state, within) = (&self.banks[bank as usize], self.within(bank, run.reach));

        // Build round a member that is already in a good place.
        for (index, &var) in vars.iter().enumerate() {
            let Some(first) = self.register_of(var).and_then(|at| at.checked_sub(index)) else {
                continue;
            };
            let serves = |(index, register)| match self.is_ready(run, index, register) {
                true => bank == Bank::Scalar || within.contains(register),
                false => within.contains(register) && state.is_vacant(register),
            };
            if first % alignment == 0
                && first % PAGE + vars.len() <= PAGE
                && (first..first + vars.len()).enumerate().all(serves)
            {
                return Ok(first);
            }
        }
        let guide = run.consumed.map_or(vars[0], |(_, heir)| heir);
        let (vacant, unpinned) = (state.vacant() & *within, !state.pinned & *within);
        self.preferred_run(guide, vars.len(), alignment, &vacant)
            .map_or_else(|| self.cheapest_run(bank, vars.len(), alignment, &unpinned), Ok)
    }

    fn place_result(&mut self, binding: &Binding) -> Placed {
        let bank = binding.bank;
        let count = usize::from(binding.count);
        let state = &self.banks[bank as usize];
        let first = if let Some(first) = fixed_register(binding) {
            first
        } else if binding.constraint == Constraint::PreferVcc
            && (VCC..VCC + count).all(|register| !state.occupied.contains(register))
        {
            VCC
        } else {
            // A source that is read for the last time is pinned, but no longer occupied.
            let free = if binding.usage == Use::Write { !state.occupied } else { state.vacant() };
            let usable = free & *self.within(bank, binding.reach);
            let var = self.function.vars[binding.first as usize];
            let alignment = self.alignment_of(binding);
            if let Some(first) = self.preferred_run(var, count, alignment, &usable) {
                return Ok(first);
            }
            let unpinned = !self.state(bank).pinned & *self.within(bank, binding.reach);
            self.cheapest_run(bank, count, alignment, &(usable | unpinned))?
        };
        self.clear_run(bank, first, count);
        Ok(first)
    }

    fn clear_run(&mut self, bank: Bank, first: usize, count: usize) {
        (first..first + count).for_each(|register| self.state(bank).pin(register));
        (first..first + count).for_each(|register| self.evict(bank, register));
    }

    /// The run with the fewest occupants, and among those the one that is needed last.
    fn cheapest_run(
        &self,
        bank: Bank,
        count: usize,
        alignment: usize,
        clearable: &RegisterSet,
    ) -> Placed {
        let state = &self.banks[bank as usize];
        let cost = |&first: &usize| {
            let occupants = (first..first + count).filter_map(|at| state.occupant(at));
            let soonest = occupants.clone().map(|var| self.vars[var.index()].next_read).min();
            (occupants.count(), std::cmp::Reverse(soonest))
        };
        clearable.runs(count, alignment).min_by_key(cost).ok_or(OutOfRegisters)
    }

    /// Empties a pinned register: its occupant moves aside, or is spilled if there is no room.
    fn evict(&mut self, bank: Bank, register: usize) {
        let state = &self.banks[bank as usize];
        let Some(var) = state.occupant(register) else { return };
        let mut refuges = state.vacant() & state.general;
        if self.function.is_call(self.position) && self.vars[var.index()].next_read != self.position
        {
            refuges = refuges & self.room.preserved[bank as usize];
        }
        self.vacate(bank, var);
        match refuges.iter().next() {
            Some(refuge) => {
                self.copy(bank, refuge, register);
                self.occupy(bank, refuge, var);
            }
            None if self.vars[var.index()].saved => {}
            None => {
                self.spill(var, register);
                self.vars[var.index()].saved = true;
            }
        }
    }

    /// Takes what outlives a call out of the registers that the callee may change.
    fn shelter(&mut self, bank: Bank) {
        let exposed = self.state(bank).occupied & !self.room.preserved[bank as usize];
        exposed.iter().for_each(|register| self.evict(bank, register));
    }
}

/// The binding that shares its registers with a `Consume` or an `Overwrite`. They pair off in order.
pub fn partner(bindings: &[Binding], index: usize) -> usize {
    let usage = bindings[index].usage;
    let rank = bindings[..index].iter().filter(|binding| binding.usage == usage).count();
    let wanted = if usage == Use::Consume { Use::Overwrite } else { Use::Consume };
    let mut partners = (0..bindings.len()).filter(|&other| bindings[other].usage == wanted);
    partners.nth(rank).expect("tied bindings come in pairs")
}

pub fn fixed_register(binding: &Binding) -> Option<usize> {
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
