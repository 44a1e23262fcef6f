//! Long runs of the differential tester.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gfxc::OptLevel;
use gfxc_tests::differential::{Campaign, Outcome, Route, Setting, Tools};
use gfxc_tests::random::Feature;
use gfxc_tests::{Llvm, Problem, parallel};

/// Compiles and runs random programs, and compares their results with a reference
#[derive(Parser)]
struct Arguments {
    /// The routes that each program takes
    #[arg(long, value_delimiter = ',', default_value = "ir")]
    route: Vec<Route>,

    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many programs
    #[arg(long, default_value_t = 2000)]
    count: u64,

    /// The processor for every program; otherwise the seed chooses one, and its modes
    #[arg(long)]
    mcpu: Option<String>,

    /// Features of that processor
    #[arg(long, requires = "mcpu", allow_hyphen_values = true)]
    mattr: Option<String>,

    /// What to leave out of the programs
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,

    /// How many smaller programs to try for each failure
    #[arg(long, default_value_t = 3000)]
    shrink: usize,

    /// Where to save failures [default: target/failures]
    #[arg(long)]
    out: Option<PathBuf>,
}

fn campaign(arguments: &Arguments) -> Result<Campaign, Problem> {
    let tools = if arguments.route == [Route::Ir] {
        Tools::default()
    } else {
        Tools::with_llvm(Llvm::require().map_err(|tool| format!("{tool} is missing"))?)?
    };
    let features = arguments.mattr.clone().unwrap_or_default();
    let setting = |processor| Setting { processor, features, level: OptLevel::Full };
    let usual = Campaign::new(tools);
    Ok(Campaign {
        without: arguments.without.clone(),
        setting: arguments.mcpu.clone().map(setting),
        shrink_attempts: arguments.shrink,
        folder: arguments.out.clone().unwrap_or(usual.folder),
        ..usual
    })
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let campaign = match campaign(&arguments) {
        Ok(campaign) => campaign,
        Err(problem) => {
            eprintln!("error: {problem}");
            return ExitCode::FAILURE;
        }
    };
    // A panic in the compiler is reported once, not for each step of shrinking.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.location().is_some_and(|place| place.file().starts_with("tests")) {
            report_panic(panic);
        }
    }));

    let seeds: Vec<u64> = (0..arguments.count).map(|n| arguments.seed.wrapping_add(n)).collect();
    let mut failed = false;
    for &route in &arguments.route {
        let outcomes = parallel::map(&seeds, |&seed| match campaign.run(route, seed) {
            Outcome::Passed => "passed".to_owned(),
            Outcome::Skipped(reason) => format!("skipped ({reason})"),
            Outcome::Failed(problem) => {
                println!("{problem}");
                "failed".to_owned()
            }
        });
        let mut counts = BTreeMap::from([("failed", 0)]);
        for outcome in &outcomes {
            *counts.entry(outcome).or_default() += 1;
        }
        failed |= counts["failed"] > 0;
        if matches!(route, Route::Ir | Route::C) {
            counts.insert("spilled registers", campaign.tools.take_spilling());
        }
        let counts: Vec<_> = counts.iter().map(|(what, count)| format!("{count} {what}")).collect();
        println!("{route:?}: {}", counts.join(", "));
    }
    if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
