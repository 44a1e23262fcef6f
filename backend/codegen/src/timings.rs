//! The time that each pass takes, summed over functions and threads.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The default records nothing.
#[derive(Debug, Default)]
pub struct Timings(Option<Mutex<Vec<(&'static str, Duration)>>>);

impl Timings {
    pub fn recorded() -> Timings {
        Timings(Some(Mutex::default()))
    }

    #[inline]
    pub fn of<T>(&self, pass: &'static str, run: impl FnOnce() -> T) -> T {
        let start = self.0.as_ref().map(|totals| (totals, Instant::now()));
        let result = run();
        if let Some((totals, start)) = start {
            let taken = start.elapsed();
            let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
            match totals.iter_mut().find(|total| total.0 == pass) {
                Some(total) => total.1 += taken,
                None => totals.push((pass, taken)),
            }
        }
        result
    }

    /// In the order in which the passes first ran.
    pub fn into_totals(self) -> Vec<(&'static str, Duration)> {
        self.0
            .map(|totals| totals.into_inner().unwrap_or_else(PoisonError::into_inner))
            .unwrap_or_default()
    }
}
