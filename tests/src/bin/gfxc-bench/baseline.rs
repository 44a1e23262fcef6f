//! What LLVM makes of a file, and what that costs, run as the file's producer runs it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use gfxc_tests::{Input, Llvm, Problem, shared};

use crate::process::{Cost, measure, outputs};
use crate::{PROCESSOR, START_UP_RUNS, executed, name_of, read, write};

pub struct Baseline {
    /// At `-O2`. Times leave out start-up.
    pub seconds: f64,
    /// `None` if LLVM fails at that level.
    pub seconds_at_o0: Option<f64>,
    pub kibibytes: u64,
    pub assembly: String,
    /// Empty unless the file can be run on the simulator.
    pub code_object: Vec<u8>,
}

pub struct Baselines<'a> {
    llvm: Llvm,
    folder: &'a Path,
    kept: Option<&'a Path>,
    runs: u32,
    pub llc_start_up: Cost,
    opt_start_up: Cost,
}

fn has_text(input: &Input, text: &str) -> bool {
    String::from_utf8_lossy(&input.text).contains(text)
}

/// Only Triton writes LLVM 24's triple.
pub fn is_triton(input: &Input) -> bool {
    has_text(input, "target triple = \"amdgpu")
}

impl<'a> Baselines<'a> {
    pub fn new(
        llvm: Llvm,
        folder: &'a Path,
        kept: Option<&'a Path>,
        runs: u32,
    ) -> Result<Self, Problem> {
        let mut all = Baselines {
            llvm,
            folder,
            kept,
            runs,
            llc_start_up: Cost::NONE,
            opt_start_up: Cost::NONE,
        };
        all.time_start_up(START_UP_RUNS)?;
        Ok(all)
    }

    pub fn time_start_up(&mut self, runs: u32) -> Result<(), Problem> {
        let (empty, target) = (write(self.folder, "made.ll", "")?, (PROCESSOR, ""));
        let (llc, opt) = (self.llc(&empty, target, "-O2"), self.opt(&empty, target, "default<O2>"));
        self.llc_start_up = self.llc_start_up.least(measure(&llc, runs)?);
        self.opt_start_up = self.opt_start_up.least(measure(&opt, runs)?);
        Ok(())
    }

    pub fn cost_of_text(&self, ir: &str) -> Result<Cost, Problem> {
        measure(
            &self.llc(&write(self.folder, "made.ll", ir)?, (PROCESSOR, ""), "-O2"),
            START_UP_RUNS,
        )
    }

    pub fn of(&self, input: &Input) -> Result<Baseline, Problem> {
        let Some(kept) = self.kept else { return self.make(input) };
        let mut hasher = DefaultHasher::new();
        (&input.text, &input.processor, &input.features).hash(&mut hasher);
        let name = |extension| format!("{}.{:016x}.{extension}", name_of(input), hasher.finish());
        let recall = || {
            let text = |extension| String::from_utf8(read(&kept.join(name(extension))).ok()?).ok();
            let (seconds, seconds_at_o0, kibibytes) = serde_json::from_str(&text("json")?).ok()?;
            let code_object = read(&kept.join(name("hsaco"))).ok()?;
            Some(Baseline { seconds, seconds_at_o0, kibibytes, assembly: text("s")?, code_object })
        };
        if let Some(baseline) = recall() {
            return Ok(baseline);
        }
        let made = self.make(input)?;
        std::fs::create_dir_all(kept)
            .map_err(|error| format!("cannot make {}: {error}", kept.display()))?;
        write(kept, &name("s"), &made.assembly)?;
        write(kept, &name("hsaco"), &made.code_object)?;
        let figures = serde_json::json!([made.seconds, made.seconds_at_o0, made.kibibytes]);
        write(kept, &name("json"), figures.to_string())?;
        Ok(made)
    }

    fn make(&self, input: &Input) -> Result<Baseline, Problem> {
        let (mut baseline, is_run) = (self.compile(input)?, executed::Run::of(input).is_some());
        if is_run && is_triton(input) {
            let (source, object) =
                (write(self.folder, "llvm.s", &baseline.assembly)?, self.folder.join("llvm.o"));
            outputs(self.llc24(input).arg("--assemble").arg(source).arg("-o").arg(&object))?;
            baseline.code_object = self.llvm.link(&read(&object)?)?;
        } else if is_run {
            let object =
                self.llvm.assemble(&input.processor, &input.features, &baseline.assembly)?;
            baseline.code_object = self.llvm.link(&object)?;
        }
        Ok(baseline)
    }

    fn compile(&self, input: &Input) -> Result<Baseline, Problem> {
        let mut cost = Cost::default();
        let seconds_at_o0;
        if is_triton(input) {
            seconds_at_o0 = self.time_llc24(input, "-O0").ok();
            // `llc24` runs inside Python, so the least that `llc` needs stands for its memory.
            cost = Cost { seconds: self.time_llc24(input, "-O2")?, ..self.llc_start_up };
        } else {
            let (target, mut file) = ((&*input.processor, &*input.features), input.path.clone());
            // `llc` cannot read IR with no triple until its variables are promoted.
            let is_raw = !has_text(input, "target triple");
            if is_raw {
                outputs(&mut self.opt(&input.path, target, "sroa"))?;
                file = self.folder.join("optimised.ll");
            }
            let without_start_up =
                |cost: Cost, start_up: Cost| (cost.seconds - start_up.seconds).max(0.0);
            seconds_at_o0 = measure(&self.llc(&file, target, "-O0"), self.runs)
                .ok()
                .map(|cost| without_start_up(cost, self.llc_start_up));
            if is_raw {
                let opt = measure(&self.opt(&input.path, target, "default<O2>"), self.runs)?;
                cost.seconds = without_start_up(opt, self.opt_start_up);
            }
            let llc = measure(&self.llc(&file, target, "-O2"), self.runs)?;
            cost = Cost { seconds: cost.seconds + without_start_up(llc, self.llc_start_up), ..llc };
        }
        // Triton's own assembly comes with its IR.
        let given =
            Some(input.path.with_extension("s")).filter(|it| is_triton(input) && it.exists());
        let assembly = read(&given.unwrap_or_else(|| self.folder.join("llvm.s")))?;
        let assembly = String::from_utf8_lossy(&assembly).into_owned();
        let Cost { seconds, kibibytes } = cost;
        Ok(Baseline { seconds, seconds_at_o0, kibibytes, assembly, code_object: Vec::new() })
    }

    fn opt(&self, file: &Path, (processor, features): (&str, &str), passes: &str) -> Command {
        let mut opt = self.llvm.command("opt");
        opt.args(["-disable-verify", "-mtriple=amdgcn-amd-amdhsa", "-S"]);
        opt.args([
            format!("-mcpu={processor}"),
            format!("-mattr={features}"),
            format!("-passes={passes}"),
        ]);
        opt.arg(file).arg("-o").arg(self.folder.join("optimised.ll"));
        opt
    }

    fn llc(&self, file: &Path, (processor, features): (&str, &str), level: &str) -> Command {
        let mut llc = self.llvm.llc(processor, features);
        llc.arg(level).arg(file).arg("-o").arg(self.folder.join("llvm.s"));
        llc
    }

    fn llc24(&self, input: &Input) -> Command {
        let mut llc24 = Command::new(shared::path("tools/llc24"));
        llc24.args([format!("-mcpu={}", input.processor), format!("-mattr={}", input.features)]);
        llc24
    }

    /// `llc24` reports the time of each call into LLVM. The first, on no code, pays for set-up.
    fn time_llc24(&self, input: &Input, level: &str) -> Result<f64, Problem> {
        let mut llc24 = self.llc24(input);
        llc24.args([level, "--time", "--fp-fusion", "--out-dir"]).arg(self.folder);
        llc24.arg(write(self.folder, "made.ll", "")?);
        for run in 1..self.runs {
            llc24.arg(write(self.folder, &format!("run{run}.ll"), &input.text)?);
        }
        let (_, said) = outputs(llc24.arg(write(self.folder, "llvm.ll", &input.text)?))?;
        let times = said.lines().filter_map(|line| line.split_once('\t')?.0.parse::<f64>().ok());
        times.skip(1).reduce(f64::min).ok_or_else(|| format!("llc24 reported no time: {said}"))
    }
}
