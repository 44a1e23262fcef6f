//! Trials of `gfxc check` on real assembly: it must be silent on sound code, notice a wait or no-op
//! that is taken away, and put back all that the judge asks for.

use std::path::Path;
use std::process::Command;
use std::{fs, iter};

use fastrand::Rng;
use gfxc_mc::assembler::{self, Assembled, Options};
use gfxc_mc::object::Object;
use gfxc_mc::{Inst, Numbered, Operand, parse, print};
use gfxc_sync::check::{self, Finding, Severity};
use gfxc_sync::{Waits, wait_instructions, waits_of};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, Tag};
use gfxc_targets::sync::CounterModel;

use crate::differential::Setting;
use crate::random::{self, Program};
use crate::simulate::simulate;
use crate::{Llvm, Problem, run_with_input};

pub fn assemble(target: &Target, text: &str) -> Result<Assembled, Problem> {
    let options = Options { target: Some(*target), listing: true, ..Options::default() };
    let assembled = assembler::assemble(Path::new("-"), text.as_bytes(), &options);
    let error = assembled.errors().next().map(|error| format!("{}: {}", error.text, error.message));
    error.map_or(Ok(assembled), Err)
}

pub fn object_errors(object: &Object) -> Result<Vec<Finding>, Problem> {
    let mut findings = check::check(object, false).map_err(|error| error.to_string())?;
    findings.retain(|finding| finding.severity == Severity::Error);
    Ok(findings)
}

pub fn errors(target: &Target, text: &str) -> Result<Vec<Finding>, Problem> {
    object_errors(&assemble(target, text)?.object)
}

/// One round of `--fix`. `None` if nothing is missing.
pub fn fix(target: &Target, text: &str) -> Result<Option<String>, Problem> {
    let fixed = check::fix(text.as_bytes(), &assemble(target, text)?, false);
    Ok(fixed
        .map_err(|error| error.to_string())?
        .map(|text| String::from_utf8_lossy(&text).into_owned()))
}

/// What the judge finds, each without its place. `judge` is the shared folder's `tools/judge`.
pub fn judged(judge: &Path, target: &Target, text: &str) -> Result<Vec<String>, Problem> {
    let file = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?;
    fs::write(&file, text).map_err(|error| error.to_string())?;
    let mut command = Command::new(judge);
    command.arg(target.processor().name()).arg(file.path());
    command.args(
        (target.wave64() && target.facts().wave_sizes.len() > 1).then_some("+wavefrontsize64"),
    );
    let output = command.output().map_err(|error| error.to_string())?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        return Err(String::from_utf8_lossy(&output.stderr).trim().into());
    }
    let lines = String::from_utf8_lossy(&output.stdout);
    Ok(lines.lines().filter_map(|line| Some(line.split_once(": ")?.1.to_owned())).collect())
}

/// The wait or no-op on a line, if it holds one.
fn padding_on(target: &Target, line: &str) -> Option<Inst> {
    let line =
        Some(line.trim()).filter(|line| line.starts_with("s_wait") || line.contains("_nop"))?;
    let inst = parse(target, line).ok()?.first;
    (inst.op.is(Tag::Wait) || matches!(inst.op, Op::SNop | Op::VNop)).then_some(inst)
}

/// Assembly with one line changed.
pub struct Mutant {
    pub text: String,
    /// The line's number from 1, and what was done to it.
    pub change: String,
}

/// Up to `count` copies of `text`, each with one wait or no-op deleted or weakened.
pub fn mutants(target: &Target, text: &str, count: usize, random: &mut Rng) -> Vec<Mutant> {
    let lines: Vec<_> = text.lines().collect();
    let candidates = lines.iter().enumerate();
    let candidates =
        candidates.filter_map(|(index, line)| Some((index, padding_on(target, line)?)));
    let mutate = |(index, inst): (usize, Inst)| {
        let weaker = if random.bool() { weakened(target, &inst, random) } else { Vec::new() };
        let spelt = |inst: &Inst| {
            let mut text = String::new();
            print(target, inst, &Numbered, &mut text).expect("a wait can be printed");
            text
        };
        let new = weaker.iter().map(spelt).collect::<Vec<_>>().join("\n");
        let text = [&lines[..index], &[&*new], &lines[index + 1..], &[""]].concat().join("\n");
        Mutant { text, change: format!("{}: `{}` to `{new}`", index + 1, lines[index].trim()) }
    };
    Rng::with_seed(lines.len() as u64)
        .choose_multiple(candidates, count)
        .into_iter()
        .map(mutate)
        .collect()
}

/// With one count raised by one, or one wait state less.
fn weakened(target: &Target, inst: &Inst, random: &mut Rng) -> Vec<Inst> {
    let Some(waits) = waits_of(target, inst) else {
        let states =
            inst.operands().first().and_then(|states| states.as_constant()?.checked_sub(1));
        return states
            .map(|states| Inst::new(Op::SNop, &[Operand::constant(states)]))
            .into_iter()
            .collect();
    };
    let Some((chosen, count)) = random.choice(waits.iter().collect::<Vec<_>>()) else {
        return Vec::new();
    };
    let mut raised = waits.only(|counter| counter != chosen);
    let without = raised;
    raised.require(chosen, count + 1);
    let spelt = |waits| wait_instructions(target, waits).collect::<Vec<_>>();
    // A field of one bit has no weaker count.
    let read = spelt(raised)
        .iter()
        .filter_map(|inst| waits_of(target, inst))
        .fold(Waits::NONE, Waits::and);
    spelt(if read == raised { raised } else { without })
}

/// `text` without its no-ops and without the waits that registers need. Those for transfers stay,
/// and with `keep_fences` so do those that come straight before a barrier or a cache operation.
pub fn stripped(target: &Target, text: &str, keep_fences: bool) -> String {
    let model = CounterModel::of(target);
    let is_for_transfers = |inst: &Inst| {
        let counters = waits_of(target, inst).map(|waits| waits.counters()).unwrap_or_default();
        let mut stages = model.async_stages().iter();
        !counters.intersects(model.drained_at_calls())
            && stages.any(|it| counters.contains(it.counter))
    };
    let (mut kept, mut serves_fence) = (Vec::new(), false);
    for line in text.lines().rev() {
        match padding_on(target, line) {
            Some(inst) if !(is_for_transfers(&inst) || (serves_fence && inst.op.is(Tag::Wait))) => {
                continue;
            }
            Some(_) => {}
            None => {
                let tags = parse(target, line.trim()).map(|packet| packet.first.op.info().tags);
                let is_fence = |tag| tags.as_ref().is_ok_and(|tags| tags.contains(tag));
                let fences =
                    [Tag::Barrier, Tag::Invalidate, Tag::Writeback].into_iter().any(is_fence);
                serves_fence = keep_fences && (fences || (serves_fence && tags.is_err()));
            }
        }
        kept.push(line);
    }
    kept.into_iter().rev().chain(iter::once("")).collect::<Vec<_>>().join("\n")
}

/// Fixes `stripped`, and makes sure that only lines were added and that nothing is left to fix.
pub fn refixed(target: &Target, stripped: &str) -> Result<String, Problem> {
    let fixed = fix(target, stripped)?.unwrap_or_else(|| stripped.to_owned());
    if fix(target, &fixed)?.is_some() {
        return Err("a second fix changes the text again".into());
    }
    let mut lines = fixed.lines();
    let is_lost = |old: &&str| !lines.any(|new| new.split('@').next() == old.split('@').next());
    match stripped.lines().find(is_lost) {
        Some(lost) => Err(format!("the fix lost `{lost}`")),
        None => Ok(fixed),
    }
}

/// A random program, and the assembly that `llc` makes of it.
pub struct RandomKernel {
    program: Program,
    pub target: Target,
    pub text: String,
}

impl RandomKernel {
    /// The seed also chooses the processor and its modes. `None` if `llc` cannot compile it.
    pub fn new(llvm: Llvm, seed: u64) -> Option<RandomKernel> {
        let (Setting { processor, features, .. }, program) =
            (Setting::of_seed(seed), random::generate(seed, &[]));
        let mut llc = llvm.llc(&processor, &features);
        // In assembly, an array called `a2` would be a register.
        let ir = program.to_ir().replace("@a", "@array");
        let text = run_with_input(llc.args(["-O2", "-o", "-"]), ir.as_bytes()).ok()?;
        let target = processor.parse::<Target>().ok()?.with_features(&features).ok()?;
        Some(RandomKernel { program, target, text: String::from_utf8(text).ok()? })
    }

    /// Once stripped and fixed, it must give the strict simulator what it gave before.
    pub fn simulate_refixed(&self) -> Result<(), Problem> {
        let results = |text: &str| {
            let code_object =
                assemble(&self.target, text)?.code_object().map_err(|error| error.message)?;
            simulate(&code_object, &self.program.launch(), 1).map_err(|error| error.to_string())
        };
        let fixed = refixed(&self.target, &stripped(&self.target, &self.text, true))?;
        self.program.compare(&results(&self.text)?, &results(&fixed)?)
    }
}
