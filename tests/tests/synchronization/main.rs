//! Compares waits, hazard cures and the memory model with LLVM.

mod checked;
mod distances;
mod judged;
mod memory_model;
mod random;

use gfxc_targets::{Processor, Target};

/// One processor of each kind.
const PROCESSORS: [&str; 12] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1151", "gfx1201", "gfx1250",
];

/// Each of [`PROCESSORS`] by default, then with each of `features` that it has.
fn targets(features: &[&'static str]) -> Vec<(Target, &'static str)> {
    let only = std::env::var("GFXC_PROCESSOR").ok();
    let mut targets = Vec::new();
    for name in
        PROCESSORS.into_iter().filter(|name| only.as_deref().is_none_or(|only| only == *name))
    {
        let default = Target::new(Processor::named(name).unwrap());
        targets.push((default, ""));
        for &feature in features {
            let changed = default.with_features(feature).ok().filter(|target| *target != default);
            targets.extend(changed.map(|target| (target, feature)));
        }
    }
    targets
}
