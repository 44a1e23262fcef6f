//! Many short lists in one allocation.

use std::ops::{Index, Range};

#[derive(Debug, Default)]
pub struct Lists<T> {
    starts: Vec<u32>,
    members: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Groups `(owner, member)` pairs by owner, keeping their order.
    pub fn group(owners: usize, pairs: &[(u32, T)]) -> Self {
        // Counts sit two places up, so that filling the lists leaves each start in its own place.
        let mut starts = vec![0; owners + 2];
        for &(owner, _) in pairs {
            starts[owner as usize + 2] += 1;
        }
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut members: Vec<T> = pairs.iter().map(|&(_, member)| member).collect();
        for &(owner, member) in pairs {
            let next = &mut starts[owner as usize + 1];
            members[*next as usize] = member;
            *next += 1;
        }
        Lists { starts, members }
    }

    /// Where one list lies among all members, for data kept beside them.
    #[inline]
    pub fn span(&self, owner: u32) -> Range<usize> {
        self.starts[owner as usize] as usize..self.starts[owner as usize + 1] as usize
    }

    pub fn total(&self) -> usize {
        self.members.len()
    }
}

impl<T: Copy> Index<u32> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, owner: u32) -> &[T] {
        &self.members[self.span(owner)]
    }
}
