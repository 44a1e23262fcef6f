//! A workgroup's barriers: its own, and the named ones that waves join.

use crate::bits::ones;

/// The number of the barrier that all waves of the workgroup belong to.
pub(crate) const WORKGROUP: i32 = -1;
/// Named barriers have the numbers from 1 up to this. Number 0 never blocks.
pub(crate) const LAST_NAMED: i32 = 31;

#[derive(Clone, Copy, Default)]
pub(crate) struct Barrier {
    pub members: u32,
    pub signals: u32,
    /// The waves that hear of its completion, one bit each.
    listeners: u64,
    /// Those that have heard, and have not yet waited.
    released: u64,
}

pub(crate) struct Barriers([Barrier; (LAST_NAMED - WORKGROUP + 1) as usize]);

impl Barriers {
    pub fn new(waves: u32) -> Barriers {
        let mut barriers = Barriers(std::array::from_fn(|_| Barrier::default()));
        *barriers.get(WORKGROUP) =
            Barrier { members: waves, listeners: ones(waves), ..Barrier::default() };
        barriers
    }

    pub fn get(&mut self, number: i32) -> &mut Barrier {
        &mut self.0[(number - WORKGROUP) as usize]
    }

    /// The named barrier that `wave` has joined, or 0.
    pub fn joined_by(&mut self, wave: usize) -> i32 {
        (1..=LAST_NAMED).find(|&number| self.get(number).listeners >> wave & 1 != 0).unwrap_or(0)
    }

    pub fn join(&mut self, wave: usize, number: i32) {
        let earlier = self.joined_by(wave);
        self.get(earlier).forget(wave);
        self.get(number).listeners |= 1 << wave;
    }
}

impl Barrier {
    pub fn signal(&mut self) {
        self.signals += 1;
        self.settle();
    }

    /// Takes a member away, which may complete it for the others.
    pub fn leave(&mut self, wave: usize) {
        self.members = self.members.saturating_sub(1);
        self.forget(wave);
        self.settle();
    }

    /// Whether `wave` may go on from a wait. It may do so once for each completion.
    pub fn pass(&mut self, wave: usize) -> bool {
        let is_released = self.released >> wave & 1 != 0;
        self.released &= !(1 << wave);
        is_released
    }

    fn forget(&mut self, wave: usize) {
        self.listeners &= !(1 << wave);
        self.released &= !(1 << wave);
    }

    fn settle(&mut self) {
        if self.signals > 0 && self.signals >= self.members {
            self.signals = 0;
            self.released |= self.listeners;
        }
    }
}
