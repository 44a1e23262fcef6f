//! Rebuilds a block in one pass, with instructions added and removed.

use gfxc_mc::Inst;

/// Copies a block's instructions from first to last, with changes along the way.
pub(crate) struct Editor<'a> {
    old: &'a [Inst],
    copied: usize,
    pub new: Vec<Inst>,
}

impl<'a> Editor<'a> {
    /// `room` is about how many instructions will be added. What `old` has to spare is kept too.
    pub fn new(old: &'a Vec<Inst>, room: usize) -> Self {
        Editor { old, copied: 0, new: Vec::with_capacity(old.capacity() + room) }
    }

    /// Keeps the old instructions that come before `position`.
    pub fn keep_until(&mut self, position: usize) {
        self.new.extend_from_slice(&self.old[self.copied.min(position)..position]);
        self.drop_until(position);
    }

    /// Drops the old instructions that come before `position`.
    pub fn drop_until(&mut self, position: usize) {
        self.copied = self.copied.max(position);
    }

    pub fn finish(mut self) -> Vec<Inst> {
        self.keep_until(self.old.len());
        self.new
    }
}
