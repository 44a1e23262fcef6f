//! A map from names to what they stand for. Most names are small numbers, which index a vector.

use super::cursor::Name;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// How far past the vector's end a number may be and still extend it.
const LARGEST_GAP: usize = 256;

pub struct NameTable<'a, T> {
    numbered: Vec<Option<T>>,
    /// In order of definition, which keeps those in use near each other in memory.
    others: IndexMap<Name<'a>, T, FxBuildHasher>,
}

impl<T> Default for NameTable<'_, T> {
    fn default() -> Self {
        NameTable { numbered: Vec::new(), others: IndexMap::default() }
    }
}

impl<'a, T: Copy> NameTable<'a, T> {
    pub fn clear(&mut self) {
        self.numbered.clear();
        // Emptying a map takes time for all its room.
        self.others = IndexMap::default();
    }

    #[inline(always)]
    pub fn get(&self, name: &Name<'a>) -> Option<T> {
        if let Name::Number(number) = *name
            && let Some(&Some(found)) = self.numbered.get(number as usize)
        {
            return Some(found);
        }
        if self.others.is_empty() { None } else { self.get_other(name) }
    }

    #[inline(never)]
    fn get_other(&self, name: &Name<'a>) -> Option<T> {
        self.others.get(name).copied()
    }

    #[inline(always)]
    pub fn insert(&mut self, name: Name<'a>, value: T) {
        match name {
            Name::Number(number) if let Some(place) = self.numbered.get_mut(number as usize) => {
                *place = Some(value)
            }
            _ => self.grow(name, value),
        }
    }

    #[inline(never)]
    fn grow(&mut self, name: Name<'a>, value: T) {
        match name {
            Name::Number(number) if (number as usize) < self.numbered.len() + LARGEST_GAP => {
                self.numbered.resize(number as usize + LARGEST_GAP, None);
                self.numbered[number as usize] = Some(value);
            }
            _ => {
                // Growing in long strides saves hashing every name several times.
                if self.others.len() == self.others.capacity() {
                    self.others.reserve(3 * self.others.len() + 24);
                }
                self.others.insert(name, value);
            }
        }
    }
}
