//! Chooses registers for a result so that later instructions find it where they need it.

use std::ops::Index;

use smallvec::SmallVec;

use super::Allocator;
use super::liveness::{Liveness, NEVER};
use super::operands::{fixed_register, partner};
use super::registers::RegisterSet;
use crate::machine::{Bank, Function, Instruction, Reach, Use, Var};

/// How many copies are followed in search of a preference.
const COPIES_FOLLOWED: usize = 4;

/// How many runs are tried for a tuple among registers that are not all free yet.
const RUNS_TRIED: usize = 4;

/// A place in a run of variables that should be in consecutive registers.
#[derive(Clone, Copy)]
pub struct Membership {
    /// Where the run starts in [`Hints::runs`].
    start: u32,
    len: u8,
    pub place: u8,
    pub reach: Reach,
    /// The instruction that wants it.
    pub position: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Hint {
    pub tuple: Option<Membership>,
    /// The variable that takes over its register.
    heir: Option<Var>,
    /// The register in which it is passed.
    fixed: Option<u16>,
    /// The first instruction that needs a register for it, or for one whose register it takes over.
    born: Option<u32>,
    /// The last instruction that reads it, unless it is needed beyond that.
    dies: Option<u32>,
}

pub struct Hints {
    /// By variable.
    hints: Vec<Hint>,
    runs: Vec<Var>,
    /// By variable: one that stands for all those that are joined to it by copies.
    pub webs: Vec<Var>,
}

impl Hints {
    /// The earliest instruction that wants something of a variable decides its hints.
    pub fn of(function: &Function, liveness: &Liveness) -> Hints {
        let count = function.banks.len();
        let webs = (0..count as u32).map(Var).collect();
        let mut all = Hints { hints: vec![Hint::default(); count], runs: Vec::new(), webs };
        for position in (0..function.instructions.len() as u32).rev() {
            let Instruction { is_simple: false, is_constrained, .. } =
                function.instructions[position as usize]
            else {
                continue;
            };
            let bindings = function.bindings_of(position);
            for (index, binding) in bindings.iter().enumerate() {
                if binding.count == 1 && !is_constrained {
                    continue;
                }
                let vars = function.vars_of(binding);
                if binding.usage == Use::Consume {
                    let heirs = function.vars_of(&bindings[partner(bindings, index)]);
                    for (var, &heir) in vars.iter().zip(heirs) {
                        all.hints[var.index()].heir = Some(heir);
                        let [a, b] = [*var, heir].map(|var| all.find_web(var));
                        all.webs[a.index().max(b.index())] = Var(a.0.min(b.0));
                    }
                }
                if let Some(first) = fixed_register(binding).filter(|_| binding.usage.reads()) {
                    for (register, var) in (first as u16..).zip(vars) {
                        all.hints[var.index()].fixed = Some(register);
                    }
                } else if vars.len() > 1 && binding.usage.reads() {
                    all.keep_together(vars, binding.reach, position);
                } else if vars.len() > 1 {
                    // A block's parameters take their registers from the first edge, and a later
                    // edge may bring them as one result.
                    let heirs = vars.iter().map(|var| all.hints[var.index()].heir);
                    if let Some(heirs) = heirs.collect::<Option<SmallVec<[Var; 8]>>>() {
                        all.keep_together(&heirs, binding.reach, position);
                    }
                }
            }
        }
        // Each points to a lower one, so one pass finishes every chain.
        (0..count).for_each(|index| all.webs[index] = all.webs[all.webs[index].index()]);
        all.find_lifetimes(function, liveness);
        all
    }

    fn find_web(&mut self, mut var: Var) -> Var {
        while self.webs[var.index()] != var {
            self.webs[var.index()] = self.webs[self.webs[var.index()].index()];
            var = self.webs[var.index()];
        }
        var
    }

    fn find_lifetimes(&mut self, function: &Function, liveness: &Liveness) {
        for position in 0..function.instructions.len() as u32 {
            for binding in function.bindings_of(position) {
                for place in binding.span() {
                    let hint = &mut self.hints[function.vars[place].index()];
                    let born = *hint.born.get_or_insert(position);
                    let is_last = binding.usage == Use::Read && liveness.next_reads[place] == NEVER;
                    hint.dies = is_last.then_some(position);
                    if let (Use::Consume, Some(heir)) = (binding.usage, hint.heir) {
                        self.hints[heir.index()].born.get_or_insert(born);
                    }
                }
            }
        }
    }

    fn keep_together(&mut self, vars: &[Var], reach: Reach, position: u32) {
        let (start, len) = (self.runs.len() as u32, vars.len() as u8);
        self.runs.extend_from_slice(vars);
        for (place, var) in (0..).zip(vars) {
            self.hints[var.index()].tuple = Some(Membership { start, len, place, reach, position });
        }
    }

    pub fn members(&self, tuple: Membership) -> &[Var] {
        &self.runs[tuple.start as usize..][..tuple.len.into()]
    }
}

impl Index<Var> for Hints {
    type Output = Hint;

    fn index(&self, var: Var) -> &Hint {
        &self.hints[var.index()]
    }
}

impl Allocator<'_> {
    /// Where `count` variables that start with `var` should go, among `usable` registers.
    pub(super) fn preferred_run(
        &mut self,
        var: Var,
        count: usize,
        alignment: usize,
        usable: &RegisterSet,
    ) -> Option<usize> {
        let (bank, hints) = (self.function.bank(var), self.hints);
        let (hint, known) = (&hints[var], &self.vars[var.index()]);
        if (hint.heir, hint.fixed, known.register, known.web_register) == (None, None, None, None)
            && hint.tuple.is_none()
            && known.web == var
        {
            let unpromised = *usable & !self.state(bank).promised;
            let first = unpromised.first_run(count, alignment);
            return first.or_else(|| usable.first_run(count, alignment));
        }
        let fits =
            |first: &usize| first.is_multiple_of(alignment) && usable.contains_run(*first, count);
        let lineage =
            || std::iter::successors(Some(var), |var| hints[*var].heir).take(COPIES_FOLLOWED);

        let in_web = self.vars[hints.webs[var.index()].index()].web_register;
        let known =
            lineage().filter_map(|var| self.vars[var.index()].register.or(hints[var].fixed));
        let mut known = known.chain(in_web);
        if let Some(first) = known.find(|&first| fits(&first.into())) {
            return Some(first.into());
        }
        let tuple = lineage().find_map(|var| hints[var].tuple);
        let unpromised = *usable & !self.state(bank).promised;
        tuple
            .and_then(|tuple| self.plan_tuple(bank, tuple, &unpromised))
            .filter(fits)
            .or_else(|| unpromised.first_run(count, alignment))
            .or_else(|| usable.first_run(count, alignment))
    }

    /// Whether the register's occupant is read for the last time before `member` needs a place.
    fn frees_in_time(&self, tuple: Membership, register: usize, member: Var) -> bool {
        let bank = self.function.bank(member);
        let state = &self.banks[bank as usize];
        let is_open =
            self.within(bank, tuple.reach).contains(register) && !state.promised.contains(register);
        let occupant = is_open.then(|| state.occupant(register)).flatten();
        let dies = occupant.and_then(|occupant| self.hints[occupant].dies);
        dies.zip(self.hints[member].born).is_some_and(|(dies, born)| dies <= born)
    }

    /// Settles where a tuple will be, and returns the register of this member.
    fn plan_tuple(&mut self, bank: Bank, tuple: Membership, usable: &RegisterSet) -> Option<usize> {
        let usable = *usable & *self.within(bank, tuple.reach);
        let (members, place) = (self.hints.members(tuple), usize::from(tuple.place));
        let alignment = self.tuple_alignment(bank, members.len());
        let beside_a_member = members.iter().enumerate().find_map(|(index, member)| {
            let first = usize::from(self.vars[member.index()].register?).checked_sub(index)?;
            (first % alignment == 0 && usable.contains(first + place)).then_some(first)
        });
        let first = beside_a_member.or_else(|| {
            let vacant = usable.first_run(members.len(), alignment);
            let lower = usable.iter().filter_map(|register| register.checked_sub(place));
            let lower = lower.filter(|first| first % alignment == 0).take(RUNS_TRIED);
            let is_free = |first: &usize| {
                let mut places = (*first..).zip(members);
                places.all(|(register, &member)| {
                    usable.contains(register) || self.frees_in_time(tuple, register, member)
                })
            };
            lower
                .take_while(|&first| vacant.is_none_or(|vacant| first < vacant))
                .find(is_free)
                .or(vacant)
        })?;
        for (register, member) in (first..).zip(members) {
            let is_free = usable.contains(register) || self.frees_in_time(tuple, register, *member);
            if is_free && self.vars[member.index()].register.is_none() {
                self.vars[member.index()].register = Some(register as u16);
                self.banks[bank as usize].promised.insert(register);
            }
        }
        Some(first + place)
    }
}
