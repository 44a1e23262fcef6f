//! Sums up the comparisons of many files. Wherever there are two figures, ours comes first.

use crate::assembly::{Figures, Kernel};
use crate::process::Cost;

pub struct Comparison {
    pub name: String,
    pub seconds: [f64; 2],
    /// LLVM's, unless it fails at that level.
    pub seconds_at_o0: Option<f64>,
    pub kibibytes: [u64; 2],
    pub kernels: Vec<Kernel>,
    pub executed: Option<[u64; 2]>,
    /// For a pipelined loop: the counters on which we wait harder.
    pub waits: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Report {
    pub files: Vec<Comparison>,
}

/// One figure of a file or a kernel.
struct Sample {
    name: String,
    values: [f64; 2],
}

impl Sample {
    fn ratio(&self) -> f64 {
        let [ours, theirs] = self.values;
        if ours == theirs { 1.0 } else { ours / theirs }
    }
}

pub fn print_whole_processes(start_up: [Cost; 2], empty_kernel: [Cost; 2]) {
    println!("whole processes, gfxc against llc");
    for (title, [ours, theirs]) in [("start-up", start_up), ("an empty kernel", empty_kernel)] {
        let [our_time, their_time] = [ours, theirs].map(|it| 1e3 * it.seconds);
        println!(
            "  {title:<24}{:.3} ({our_time:.2} against {their_time:.2} ms)",
            our_time / their_time
        );
    }
}

impl Report {
    pub fn print(&self, title: &str, worst: usize) {
        let kernels = self.of_kernels(|it| it.instructions);
        if kernels.is_empty() {
            return;
        }
        println!("\n{title}: {} files, {} kernels", self.files.len(), kernels.len());
        let line = |title: &str, summary: String, mut samples: Vec<Sample>| {
            println!("  {title:<24}{summary}");
            samples.sort_by(|a, b| b.ratio().total_cmp(&a.ratio()));
            for sample @ Sample { name, values: [ours, theirs] } in samples.iter().take(worst) {
                let [ours, theirs] = [ours, theirs].map(|it| (it * 100.0).round() / 100.0);
                println!("{:28}{:.2} {name} ({ours} against {theirs})", "", sample.ratio());
            }
        };
        let mean = |title: &str, samples: Vec<Sample>| {
            let summary =
                format!("{:.3}, the geometric mean of {}", geometric_mean(&samples), samples.len());
            if !samples.is_empty() {
                line(title, summary, samples);
            }
        };
        let below = |title: &str, samples: Vec<Sample>| {
            let count = samples.iter().filter(|it| it.ratio() < 1.0).count();
            line(title, format!("below LLVM's on {count} of {}", samples.len()), samples);
        };

        let times = self.of_files(|it| Some(it.seconds.map(|seconds| 1e3 * seconds)));
        let [ours, theirs] = [0, 1].map(|side| times.iter().map(|it| it.values[side]).sum::<f64>());
        let summary =
            format!("{:.1} times below LLVM's ({ours:.0} against {theirs:.0} ms)", theirs / ours);
        line("CPU time", summary, times);
        below(
            "against LLVM at -O0",
            self.of_files(|it| Some([1e3 * it.seconds[0], 1e3 * it.seconds_at_o0?])),
        );
        below(
            "peak memory in MiB",
            self.of_files(|it| Some(it.kibibytes.map(|it| it as f64 / 1024.0))),
        );
        mean("static instructions", kernels);
        mean(
            "executed instructions",
            self.of_files(|it| Some(it.executed?.map(|count| count as f64))),
        );
        mean("VGPRs", self.of_kernels(|it| it.vgprs.max(1)));

        let mut occupancies = self.of_kernels(|it| it.occupancy);
        let count = occupancies.len();
        occupancies.retain(|it| it.ratio() < 1.0);
        let share = 100.0 * (count - occupancies.len()) as f64 / count as f64;
        println!("  {:<24}at least LLVM's on {share:.1}%", "occupancy");
        occupancies.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
        for Sample { name, values: [ours, theirs] } in occupancies.iter().take(worst) {
            println!("{:28}{name} ({ours} against {theirs})", "");
        }
        let mut spills = self.of_kernels(|it| it.spills);
        spills.retain(|it| it.values[0] > 0.0 && it.values[1] == 0.0);
        println!("  {:<24}in {} kernels where LLVM has none", "spills", spills.len());
        spills
            .iter()
            .take(worst)
            .for_each(|it| println!("{:28}{} ({})", "", it.name, it.values[0]));
        self.print_waits(worst);
    }

    fn print_waits(&self, worst: usize) {
        let loops: Vec<_> =
            self.files.iter().filter_map(|it| Some((&it.name, it.waits.as_ref()?))).collect();
        let stronger = loops.iter().filter(|(_, counters)| !counters.is_empty());
        if !loops.is_empty() {
            println!(
                "  {:<24}stronger than LLVM's in {} of {}",
                "pipelined waits",
                stronger.clone().count(),
                loops.len()
            );
            stronger
                .take(worst)
                .for_each(|(name, counters)| println!("{:28}{name} ({})", "", counters.join(", ")));
        }
    }

    fn of_files(&self, values: impl Fn(&Comparison) -> Option<[f64; 2]>) -> Vec<Sample> {
        self.files
            .iter()
            .filter_map(|file| Some(Sample { name: file.name.clone(), values: values(file)? }))
            .collect()
    }

    fn of_kernels(&self, value: impl Fn(Figures) -> u32) -> Vec<Sample> {
        let kernels = self
            .files
            .iter()
            .flat_map(|file| file.kernels.iter().map(move |kernel| (file, kernel)));
        let sample = |(file, kernel): (&Comparison, &Kernel)| Sample {
            name: if file.kernels.len() > 1 {
                format!("{}:{}", file.name, kernel.name)
            } else {
                file.name.clone()
            },
            values: kernel.figures.map(|it| value(it).into()),
        };
        kernels.map(sample).collect()
    }
}

fn geometric_mean(samples: &[Sample]) -> f64 {
    (samples.iter().map(|it| it.ratio().ln()).sum::<f64>() / samples.len() as f64).exp()
}
