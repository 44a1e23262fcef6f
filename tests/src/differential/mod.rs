//! The differential tester: takes random programs along several routes from source to results, and
//! compares each with the reference evaluator.

mod report;
mod routes;

use std::path::PathBuf;

use gfxc::OptLevel;

use crate::random::{self, Feature};
use crate::{Problem, parallel};
use routes::Verdict;
pub use routes::{Route, Tools};

/// One processor from each family that differs much from the others.
pub const PROCESSORS: [&str; 12] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1151", "gfx1201", "gfx1250",
];
const BOTH_WAVE_SIZES: [&str; 5] = ["gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"];

/// What a program is compiled for.
#[derive(Clone, Debug)]
pub struct Setting {
    pub processor: String,
    pub features: String,
    pub level: OptLevel,
}

impl Setting {
    /// Any 24 seeds in a row cover [`PROCESSORS`] and their wave sizes.
    pub fn of_seed(seed: u64) -> Setting {
        let (processor, round) = (PROCESSORS[(seed % 12) as usize], seed / 12);
        let modes = ["", "+wavefrontsize64", "+cumode", "+wavefrontsize64,+cumode"];
        let mode = if BOTH_WAVE_SIZES.contains(&processor) { round % 4 } else { 0 };
        let level = if seed % 7 == 6 { OptLevel::None } else { OptLevel::Full };
        Setting { processor: processor.into(), features: modes[mode as usize].into(), level }
    }
}

/// A run of the tester.
pub struct Campaign {
    pub tools: Tools,
    pub without: Vec<Feature>,
    /// Replaces [`Setting::of_seed`].
    pub setting: Option<Setting>,
    /// How many smaller programs to try for each failure.
    pub shrink_attempts: usize,
    /// Each failure gets a folder in this one.
    pub folder: PathBuf,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Passed,
    /// For a reason that is no fault of gfxc's.
    Skipped(&'static str),
    /// Names the seed, the processor and the files that reproduce it.
    Failed(Problem),
}

impl Campaign {
    pub fn new(tools: Tools) -> Campaign {
        let folder = crate::shared::checkout().join("target/failures");
        Campaign { tools, without: Vec::new(), setting: None, shrink_attempts: 0, folder }
    }

    pub fn run(&self, route: Route, seed: u64) -> Outcome {
        let setting = self.setting.clone().unwrap_or_else(|| Setting::of_seed(seed));
        let program = random::generate(seed, &self.without);
        let expected = program.evaluate().unwrap_or_else(|undefined| {
            panic!("the generator is wrong: seed {seed} has {}", undefined.0)
        });
        let check =
            |program: &_, expected: &_| self.tools.check(route, &setting, program, expected);
        let mut fault = match check(&program, &expected) {
            Ok(()) => return Outcome::Passed,
            Err(Verdict::Skipped(reason)) => return Outcome::Skipped(reason),
            Err(Verdict::Failed(fault)) => fault,
        };
        let smallest = random::shrink(program, self.shrink_attempts, |program, expected| {
            let Err(Verdict::Failed(other)) = check(program, expected) else { return false };
            let alike = other.is_like(&fault);
            if alike {
                fault = other;
            }
            alike
        });
        Outcome::Failed(report::write(self, route, seed, &setting, &smallest, &fault))
    }

    /// # Panics
    /// If a program fails, or more than a tenth are skipped.
    pub fn assert_passes(&self, route: Route, seeds: impl IntoIterator<Item = u64>) {
        let seeds: Vec<u64> = seeds.into_iter().collect();
        let outcomes = parallel::map(&seeds, |&seed| self.run(route, seed));
        let failures = outcomes.iter().filter_map(|outcome| match outcome {
            Outcome::Failed(problem) => Some(problem.as_str()),
            _ => None,
        });
        let failures: Vec<_> = failures.collect();
        assert!(failures.is_empty(), "{} fail:\n{}", failures.len(), failures.join("\n"));
        let passed = outcomes.iter().filter(|&outcome| *outcome == Outcome::Passed).count();
        assert!(passed * 10 >= seeds.len() * 9, "too many are skipped: {outcomes:?}");
    }
}
