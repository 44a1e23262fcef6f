//! Chooses registers for a result so that later instructions find it where they need it.

use super::Allocator;
use super::registers::RegisterSet;
use crate::machine::{Bank, Function, Use, Var};

/// How many copies are followed in search of a preference.
const COPIES_FOLLOWED: usize = 4;

#[derive(Clone, Copy, Default)]
struct Hint {
    /// The first tuple that it is read in, as a binding, and its place there.
    tuple: Option<(u32, u8)>,
    /// The variable that takes over its register.
    heir: Option<Var>,
}

pub struct Hints(Vec<Hint>);

impl Hints {
    pub fn of(function: &Function) -> Hints {
        let mut hints = vec![Hint::default(); function.banks.len()];
        for instruction in function.instructions.iter().rev() {
            let binding = |index: u32| &function.bindings[index as usize];
            let with_use =
                |usage| instruction.bindings.clone().find(|&b| binding(b).usage == usage);
            for index in instruction.bindings.clone() {
                let read = binding(index);
                if read.usage.reads() && read.count > 1 {
                    for (place, var) in (0..).zip(function.vars_of(read)) {
                        hints[var.index()].tuple = Some((index, place));
                    }
                }
                if read.usage == Use::Consume
                    && let Some(written) = with_use(Use::Overwrite)
                {
                    let heirs = function.vars_of(binding(written));
                    for (var, &heir) in function.vars_of(read).iter().zip(heirs) {
                        hints[var.index()].heir = Some(heir);
                    }
                }
            }
        }
        Hints(hints)
    }
}

impl Allocator<'_> {
    /// Where `count` variables that start with `var` should go, among `usable` registers.
    pub(super) fn preferred_run(
        &mut self,
        var: Var,
        count: usize,
        alignment: usize,
        usable: RegisterSet,
    ) -> Option<usize> {
        let bank = self.function.bank(var);
        let usable = usable & self.state(bank).general;
        let fits = |first: &usize| first % alignment == 0 && usable.contains_run(*first, count);
        let mut lineage = [None; COPIES_FOLLOWED];
        let heirs = std::iter::successors(Some(var), |var| self.hints.0[var.index()].heir);
        lineage.iter_mut().zip(heirs).for_each(|(place, var)| *place = Some(var));
        let lineage = || lineage.into_iter().flatten();

        let mut known = lineage().filter_map(|var| self.vars[var.index()].register);
        if let Some(first) = known.find(|&first| fits(&first.into())) {
            return Some(first.into());
        }
        let tuple = lineage().find_map(|var| self.hints.0[var.index()].tuple);
        let unpromised = usable & !self.state(bank).promised;
        tuple
            .and_then(|(binding, place)| self.plan_tuple(bank, binding, place.into(), unpromised))
            .filter(fits)
            .or_else(|| unpromised.runs(count, alignment).next())
            .or_else(|| usable.runs(count, alignment).next())
    }

    /// Settles where a tuple will be, and returns the register of its member at `place`.
    fn plan_tuple(
        &mut self,
        bank: Bank,
        binding: u32,
        place: usize,
        usable: RegisterSet,
    ) -> Option<usize> {
        let members = self.function.vars_of(&self.function.bindings[binding as usize]);
        let alignment = self.tuple_alignment(bank, members.len());
        let beside_a_member = members.iter().enumerate().find_map(|(index, member)| {
            let first = usize::from(self.vars[member.index()].register?).checked_sub(index)?;
            (first % alignment == 0 && usable.contains(first + place)).then_some(first)
        });
        let first = beside_a_member.or_else(|| usable.runs(members.len(), alignment).next())?;
        for (register, member) in (first..).zip(members) {
            if usable.contains(register) && self.vars[member.index()].register.is_none() {
                self.vars[member.index()].register = Some(register as u8);
                self.state(bank).promised.insert(register);
            }
        }
        Some(first + place)
    }
}
