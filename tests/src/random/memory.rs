//! The evaluator's arrays. They detect accesses out of bounds, reads of elements that were never
//! written, and races in LDS.

use super::evaluate::{Undefined, require};
use super::program::{Program, Space};

/// Which work-items of a group have done something to an element since the last barrier.
#[derive(Clone, Copy, Default, PartialEq)]
enum Items {
    #[default]
    None,
    One(usize),
    Several,
}

impl Items {
    fn at_most(self, item: usize) -> bool {
        self == Items::None || self == Items::One(item)
    }
}

#[derive(Clone, Copy, Default)]
struct Element {
    value: Option<u64>,
    readers: Items,
    writers: Items,
}

pub struct Memory<'a> {
    program: &'a Program,
    arrays: Vec<Vec<Element>>,
    /// The global id of the running group's first work-item.
    first_item: usize,
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a Program) -> Memory<'a> {
        let element = |&value: &u64| Element { value: Some(value), ..Element::default() };
        let arrays = (0..program.arrays.len())
            .map(|array| program.contents(array).iter().map(element).collect());
        Memory { program, arrays: arrays.collect(), first_item: 0 }
    }

    pub fn start_group(&mut self, group: usize) {
        let size = self.program.shape.group_size();
        self.first_item = group * size;
        for (array, elements) in self.program.arrays.iter().zip(&mut self.arrays) {
            match array.space {
                Space::Lds => *elements = vec![Element::default(); array.length],
                Space::Private => *elements = vec![Element::default(); array.length * size],
                _ => {}
            }
        }
    }

    pub fn barrier(&mut self) {
        for (array, elements) in self.program.arrays.iter().zip(&mut self.arrays) {
            if array.space == Space::Lds {
                for element in elements {
                    (element.readers, element.writers) = (Items::None, Items::None);
                }
            }
        }
    }

    pub fn read(&mut self, array: usize, index: u64, item: usize) -> Result<u64, Undefined> {
        let element = self.element(array, index, item)?;
        require(element.writers.at_most(item), "a race")?;
        element.readers =
            if element.readers.at_most(item) { Items::One(item) } else { Items::Several };
        element.value.ok_or(Undefined("a read of what was never written"))
    }

    pub fn write(
        &mut self,
        array: usize,
        index: u64,
        item: usize,
        value: u64,
    ) -> Result<(), Undefined> {
        let element = self.element(array, index, item)?;
        require(element.readers.at_most(item) && element.writers.at_most(item), "a race")?;
        (element.value, element.writers) = (Some(value), Items::One(item));
        Ok(())
    }

    /// The elements of a buffer.
    pub fn values(&self, array: usize) -> Vec<u64> {
        self.arrays[array].iter().filter_map(|element| element.value).collect()
    }

    fn element(
        &mut self,
        array: usize,
        index: u64,
        item: usize,
    ) -> Result<&mut Element, Undefined> {
        let length = self.program.arrays[array].length;
        require(index < length as u64, "an index out of bounds")?;
        let slice = match self.program.arrays[array].space {
            Space::Output => self.first_item + item,
            Space::Private => item,
            Space::Input | Space::Table | Space::Lds => 0,
        };
        Ok(&mut self.arrays[array][slice * length + index as usize])
    }
}
