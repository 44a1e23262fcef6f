//! Shares independent jobs among threads. The results do not depend on how they were shared.

use std::cmp::Reverse;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The IR instructions, about a millisecond's work, that make another thread worth starting.
const WORK_FOR_A_THREAD: usize = 1000;
/// As much as a main thread usually has, so that any input which compiles there compiles here.
const STACK_BYTES: usize = 8 << 20;

/// The result of each job, in order. With `threads` 0, every processor may be used.
pub fn map<J: Sync, R: Send>(
    jobs: &[J],
    threads: usize,
    work: impl Fn(&J) -> usize,
    run: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    // This thread can do the largest job itself.
    let spare_work =
        jobs.iter().map(&work).sum::<usize>() - jobs.iter().map(&work).max().unwrap_or(0);
    let mut helpers = (spare_work / WORK_FOR_A_THREAD).min(jobs.len().saturating_sub(1));
    if helpers > 0 {
        let most = NonZero::new(threads).or_else(|| thread::available_parallelism().ok());
        helpers = helpers.min(most.map_or(0, |most| most.get() - 1));
    }
    if helpers == 0 {
        return jobs.iter().map(run).collect();
    }
    let mut queue: Vec<usize> = (0..jobs.len()).collect();
    queue.sort_by_key(|&index| Reverse(work(&jobs[index])));
    let taken = AtomicUsize::new(0);
    let drain = || {
        let indices = std::iter::from_fn(|| queue.get(taken.fetch_add(1, Ordering::Relaxed)));
        indices.map(|&index| (index, run(&jobs[index]))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let start =
            |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain).ok();
        let started: Vec<_> = (0..helpers).filter_map(start).collect();
        let mut results = drain();
        for helper in started {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}
