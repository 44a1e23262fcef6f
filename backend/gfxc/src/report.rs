//! What a compilation made of each kernel, and where its time went.

use std::time::Duration;

/// From [`compile_with_report`](crate::compile_with_report). The names of figures and of passes
/// are for people to read, and later releases may have others.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) kernels: Vec<(String, Vec<(&'static str, u32)>)>,
    pub(crate) passes: Vec<(&'static str, Duration)>,
}

impl Report {
    /// Each kernel's name, with its registers, occupancy, spills and instruction counts.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &[(&'static str, u32)])> {
        self.kernels.iter().map(|(name, figures)| (name.as_str(), figures.as_slice()))
    }

    /// The time that each pass took, summed over functions and threads.
    pub fn passes(&self) -> &[(&'static str, Duration)] {
        &self.passes
    }
}
