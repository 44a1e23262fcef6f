//! Lists that hold each distinct value once.

use std::hash::Hash;
use std::ops::Deref;

use rustc_hash::FxHashMap;

/// Derefs to the values, in the order in which they first came.
pub(super) struct Interner<T> {
    values: Vec<T>,
    index_of: FxHashMap<T, usize>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner { values: Vec::new(), index_of: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn intern(&mut self, value: T) -> usize {
        *self.index_of.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}

impl<T> Deref for Interner<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values
    }
}

/// One flat table made of runs, each distinct run held once.
pub(super) struct Runs<T> {
    pub values: Vec<T>,
    start_of: FxHashMap<Vec<T>, usize>,
}

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Runs { values: Vec::new(), start_of: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Runs<T> {
    /// Where `run` starts in the table.
    pub fn start(&mut self, run: &[T]) -> usize {
        if let Some(&start) = self.start_of.get(run) {
            return start;
        }
        self.start_of.insert(run.to_vec(), self.values.len());
        self.values.extend_from_slice(run);
        self.values.len() - run.len()
    }
}
