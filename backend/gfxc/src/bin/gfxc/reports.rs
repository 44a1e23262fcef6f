//! `--stats` and `--time-passes`, which print on standard error as `llc`'s do.

use std::io::{self, Write};

use clap::Args;
use gfxc::Report;

#[derive(Args)]
pub struct Reports {
    /// Print each kernel's registers, occupancy, spills and instruction counts
    #[arg(long)]
    stats: bool,

    /// Print the time that each pass takes
    #[arg(long)]
    time_passes: bool,
}

impl Reports {
    pub fn any(&self) -> bool {
        self.stats || self.time_passes
    }

    pub fn print(&self, report: &Report) {
        let mut text = String::new();
        for (name, figures) in report.kernels().filter(|_| self.stats) {
            text += &format!("kernel {}\n", name.replace(char::is_control, "\u{fffd}"));
            text.extend(
                figures.iter().map(|(figure, value)| format!("  {figure:<16}{value:>8}\n")),
            );
        }
        if self.time_passes {
            let total = report.passes().iter().map(|pass| pass.1).sum();
            for (pass, time) in report.passes().iter().chain([&("total", total)]) {
                let (milliseconds, share) =
                    (1e3 * time.as_secs_f64(), 100.0 * time.div_duration_f64(total));
                text += &format!("{pass:<18}{milliseconds:>10.3} ms {share:>5.1}%\n");
            }
        }
        // A report that cannot be shown is no reason to fail.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}
