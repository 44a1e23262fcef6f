//! The async marks that a function has made, and what a wait for them must wait for.
//!
//! An age is the number of younger operations that are certain to finish later than the one in
//! question. While that one is unfinished the counter stays above its age, so the age is the count
//! to wait for, whatever else the counter holds.

use gfxc_mc::{Code, Marker};
use gfxc_targets::sync::{AsyncStage, CounterModel, Counters, Event, Waits};

/// Above every age.
const DONE: u8 = u8::MAX;
/// A wait keeps at most this many marks. Keeping fewer than asked is always safe.
const MAX_KEPT: u16 = 63;

/// The age of a stage's newest operation, then of its marks from newest to oldest. Ages never fall
/// along the list, so those that are done are left off its end.
type Ages = Vec<u8>;

/// The ages of each stage. It has no stages in a function that waits for no mark.
#[derive(Clone, Default)]
pub(super) struct MarkAges(Vec<Ages>);

pub(super) struct Marks {
    stages: &'static [AsyncStage],
    /// No wait looks further along a list than this.
    length: usize,
    ages: MarkAges,
}

impl Marks {
    pub fn new(model: CounterModel, code: &Code) -> Marks {
        let insts = code.blocks.iter().flat_map(|block| &block.insts);
        let most_kept = insts.filter_map(|inst| match inst.marker()? {
            Marker::Wait { keep, .. } => Some(keep.min(MAX_KEPT)),
            Marker::Mark { .. } => None,
        });
        let (stages, length) = match most_kept.max() {
            Some(kept) => (model.async_stages(), usize::from(kept) + 2),
            None => (&[][..], 0),
        };
        Marks { stages, length, ages: MarkAges(vec![Ages::new(); stages.len()]) }
    }

    pub fn are_followed(&self) -> bool {
        !self.stages.is_empty()
    }

    fn each(&mut self) -> impl Iterator<Item = (&'static AsyncStage, &mut Ages)> {
        self.stages.iter().zip(&mut self.ages.0)
    }

    pub fn load(&mut self, state: &MarkAges) {
        self.ages.0.clone_from(&state.0);
        self.ages.0.resize(self.stages.len(), Ages::new());
    }

    /// Adds the ages to `state`, where the smaller at each position wins. Tells whether it changed.
    pub fn merge_into(&self, state: &mut MarkAges) -> bool {
        state.0.resize(self.stages.len(), Ages::new());
        let mut changed = false;
        for (joined, ages) in state.0.iter_mut().zip(&self.ages.0) {
            joined.resize(joined.len().max(ages.len()), DONE);
            for (joined, &age) in joined.iter_mut().zip(ages) {
                changed |= age < *joined;
                *joined = age.min(*joined);
            }
        }
        changed
    }

    pub fn issue(&mut self, event: Event) {
        for (stage, ages) in self.each().filter(|(stage, _)| stage.aged_by.contains(event)) {
            ages.iter_mut().for_each(|age| *age = (*age + 1).min(stage.max_wait));
            if stage.event == event {
                start_operation(ages);
            }
        }
    }

    /// The other side of a call may have started operations, unless it drains their counter.
    pub fn cross_call(&mut self, drained: Counters) {
        for (stage, ages) in self.each() {
            if drained.contains(stage.counter) { ages.clear() } else { start_operation(ages) }
        }
    }

    /// Applies a mark or a wait for marks, and returns what the latter must wait for.
    pub fn apply(&mut self, marker: Marker) -> Waits {
        let (Marker::Mark { stages } | Marker::Wait { stages, .. }) = marker;
        let (mut needs, length) = (Waits::NONE, self.length);
        let is_meant = |stage: &AsyncStage| stages == 0 || stages >> stage.bit & 1 != 0;
        for (stage, ages) in self.each().filter(|(stage, ages)| is_meant(stage) && !ages.is_empty())
        {
            match marker {
                Marker::Mark { .. } => {
                    ages.insert(1, ages[0]);
                    ages.truncate(length);
                }
                Marker::Wait { keep, .. } => {
                    let first_popped = usize::from(keep.min(MAX_KEPT)) + 1;
                    if let Some(&age) = ages.get(first_popped) {
                        needs.require(stage.counter, age);
                    }
                    ages.truncate(first_popped);
                }
            }
        }
        needs
    }

    /// Lets a wait happen. Its counts must be trustworthy.
    pub fn wait(&mut self, waits: Waits) {
        for (stage, ages) in self.each() {
            if let Some(count) = waits.get(stage.counter) {
                ages.truncate(ages.partition_point(|&age| age < count));
            }
        }
    }
}

fn start_operation(ages: &mut Ages) {
    match ages.first_mut() {
        Some(newest) => *newest = 0,
        None => ages.push(0),
    }
}
