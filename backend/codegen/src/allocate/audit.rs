//! Checks an allocation symbolically, in debug builds.
//!
//! It follows what the emitted instructions do to registers and slots, apart from the allocator's
//! own bookkeeping. Every source must find its variable's latest value, and every edge must leave
//! the variables where the next block expects them.

use rustc_hash::FxHashMap;

use super::RegisterSet;
use crate::machine::{Bank, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Register(Bank, usize),
    Slot(Bank, u32),
    /// Stands for the slot of a variable whose value can be made again.
    Constant(Var),
}

#[derive(Clone, Default)]
pub struct Audit {
    /// A variable, and which of its values.
    contents: FxHashMap<Cell, (Var, u32)>,
    /// The variables that have a value in this block, and how many they have had.
    versions: FxHashMap<Var, u32>,
}

impl Audit {
    pub const ENABLED: bool = cfg!(debug_assertions);

    pub fn define(&mut self, var: Var, cell: Cell) {
        if Audit::ENABLED {
            let version = self.versions.entry(var).or_default();
            *version += 1;
            self.contents.insert(cell, (var, *version));
        }
    }

    /// Takes it on trust that a variable which this block has not yet seen is in `cell`.
    pub fn assume(&mut self, var: Var, cell: Cell) {
        if Audit::ENABLED && !self.has_value(var) {
            self.define(var, cell);
        }
    }

    /// Forgets what the other registers hold.
    pub fn keep_only(&mut self, kept: &[RegisterSet; 2]) {
        self.contents.retain(|cell, _| match *cell {
            Cell::Register(bank, register) => kept[bank as usize].contains(register),
            _ => true,
        });
    }

    pub fn copy(&mut self, to: Cell, from: Cell) {
        if Audit::ENABLED {
            match self.contents.get(&from).copied() {
                Some(value) => self.contents.insert(to, value),
                None => self.contents.remove(&to),
            };
        }
    }

    pub fn swap(&mut self, a: Cell, b: Cell) {
        if Audit::ENABLED {
            let values = [(b, self.contents.remove(&a)), (a, self.contents.remove(&b))];
            self.contents
                .extend(values.into_iter().filter_map(|(cell, value)| Some((cell, value?))));
        }
    }

    pub fn has_value(&self, var: Var) -> bool {
        self.versions.contains_key(&var)
    }

    pub fn expect(&self, var: Var, cell: Cell) {
        if Audit::ENABLED {
            let (found, wanted) = (self.contents.get(&cell), self.versions.get(&var));
            let wanted = wanted.map(|&version| (var, version));
            assert!(
                wanted.is_some() && found.copied() == wanted,
                "{cell:?} holds {found:?}, not {var:?}"
            );
        }
    }
}
