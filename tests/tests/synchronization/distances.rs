//! Tests generated from the hazard records.
//!
//! For each record, random instructions are drawn until some fit its steps. Its two ends are then
//! set at every distance from 0 to one past the limit: in a straight line, across a branch whose
//! other arm is longer, and across a back edge.

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;
use gfxc_mc::{Block, Code, Inst, Operand, parse};
use gfxc_sync::{
    FoundHazard, FunctionKind, find_hazards, find_hazards_of, hazard_classes, insert_waits,
};
use gfxc_targets::isa::{Flow, Op, RegisterFile, Tag};
use gfxc_targets::sync::{Classes, Distance, Evidence, Hazard, HazardModel, Step, Unit};
use gfxc_targets::{Processor, Target};
use gfxc_tests::checking;

use crate::judged::{assembly, can_be_judged, judge, setting};
use crate::random::Generator;

/// Instructions that only a few rules name, with operands that chance would not find.
const RARE: &str = "s_endpgm; s_setpc_b64 s[30:31]; v_mov_b32 v0, lds_direct; s_mov_b32 s102, 0; s_mov_b32 s103, 0; s_mov_b32 m0, 0; s_mov_b32 exec_lo, 0
    s_mov_b32 s0, src_flat_scratch_base_lo; s_mov_b32 s0, src_flat_scratch_base_hi; v_mov_b32 v0, src_vccz
    s_getreg_b32 s0, 20; s_getreg_b32 s0, 21; s_getreg_b32 s0, 2; s_setreg_b32 1, s0; s_sendmsg 3
    v_mov_b32 v0, vcc_lo; s_mov_b32 vcc_lo, 0; s_cbranch_vccz 0; s_cbranch_scc0 0
    s_swappc_b64 s[0:1], s[2:3]; v_mov_b32_dpp v0, v1 row_shr:1; v_cvt_pk_fp8_f32 v0, v1, v2
    v_mov_b32 v0, exec_lo; s_setreg_b32 0x41, s0; tensor_load_to_lds s[0:3], s[4:11]";
/// Instructions that share no register with the random ones, to put between the two ends.
const FILLERS: &str = "s_setprio 0; v_mov_b32 v200, 0; v_nop; s_mov_b32 s90, 0; v_exp_f32 v201, 1.0
    s_load_dword s90, s[92:93], 0; global_load_dword v200, v[202:203], off";
/// The judge does not run the pass that applies the first, and asks for the second's cure even if it is there.
const NOT_JUDGED: [&str; 2] = ["free_registers", "mode_bit_write"];
const MOST_DRAWS: usize = 20_000;

type Classified = (Inst, Classes);

struct Bench {
    target: Target,
    random: Rng,
    pool: Vec<Classified>,
    fillers: Vec<Classified>,
}

/// A function with one rule's steps in it.
struct Case {
    code: Code,
    /// The block and position of the last step.
    place: (usize, usize),
    is_hazard: bool,
}

fn listed(target: &Target, text: &str) -> Vec<Classified> {
    let insts =
        text.split([';', '\n']).filter_map(|line| Some(parse(target, line.trim()).ok()?.first));
    insts.map(|inst| (inst, hazard_classes(target, &inst))).collect()
}

/// The blocks and one that ends the wave, where any branch with no label yet goes.
fn code(mut blocks: Vec<Vec<Inst>>) -> Code {
    let last = Operand::label(blocks.len() as u32);
    let is_loose =
        |inst: &&mut Inst| inst.op.info().flow == Flow::Branch && inst.target().is_none();
    blocks.iter_mut().flatten().filter(is_loose).for_each(|inst| inst.operands_mut()[0] = last);
    let end = vec![Inst::new(Op::SEndpgm, &[Operand::constant(0)])];
    Code { blocks: blocks.into_iter().chain([end]).map(|insts| Block { insts }).collect() }
}

fn fits(step: &Step, (_, classes): &Classified) -> bool {
    classes.contains(step.class)
}

fn counts(distance: &Distance, inst: &Classified) -> bool {
    match &distance.unit {
        Unit::WaitStates => true,
        Unit::Instructions(step) => {
            fits(step, inst) && (step.tests.is_empty() || !inst.0.op.name().starts_with("v_"))
        }
    }
}

/// Whether an instruction that shares no register with the steps ends the hazard.
fn ends(rule: &Hazard, inst: &Classified) -> bool {
    rule.until.iter().any(|step| step.tests.is_empty() && fits(step, inst))
}

impl Bench {
    fn new(target: Target, allowed: fn(Op) -> bool) -> Bench {
        let seed = setting("GFXC_SEED", 1);
        let mut generator = Generator::new(target, seed, allowed);
        let ops =
            Op::all().filter(|&op| target.has(op) && op.info().flow == Flow::Next && allowed(op));
        // Some rules name a single product, and need several choices of its registers.
        let ops =
            ops.flat_map(|op| std::iter::repeat_n(op, if op.is(Tag::Matrix) { 8 } else { 1 }));
        let insts = ops.filter_map(|op| generator.instance(op));
        let mut pool: Vec<_> = insts.map(|inst| (inst, hazard_classes(&target, &inst))).collect();
        pool.extend(listed(&target, RARE).iter().flat_map(|rare| [*rare; 40]));
        Bench { target, random: Rng::with_seed(seed), pool, fillers: listed(&target, FILLERS) }
    }

    fn is_found(&self, rule: &'static Hazard, code: &Code, place: (usize, usize)) -> bool {
        let found = find_hazards_of(&self.target, code, rule);
        found.iter().any(|found| (found.block, found.position) == place)
    }

    /// An instruction for each step, such that none of them can be left out.
    fn witness(&mut self, rule: &'static Hazard) -> Option<Vec<Classified>> {
        let fitting = |step| self.pool.iter().filter(|inst| fits(step, inst)).collect::<Vec<_>>();
        let choices: Vec<_> = rule.steps.iter().map(fitting).collect();
        let mut random = self.random.fork();
        let strikes = |steps: &[Classified]| {
            let insts = steps.iter().map(|step| step.0).collect();
            let found = find_hazards_of(&self.target, &code(vec![insts]), rule);
            found.first().is_some_and(|found| found.position == steps.len() - 1)
        };
        let draws = std::iter::repeat_with(|| {
            choices.iter().map(|all| random.choice(all).map(|inst| **inst)).collect()
        });
        let mut draws = draws.take(MOST_DRAWS).map_while(|steps: Option<Vec<_>>| steps);
        draws.find(|steps| {
            strikes(steps)
                && (rule.assumed_at_launch || !strikes(&steps[1..]))
                && steps.iter().all(|step| step.0.op != Op::SNop)
        })
    }

    /// `steps` at every distance, in each of the rule's units and in one that it does not count.
    fn cases(&self, rule: &'static Hazard, steps: &[Classified]) -> Vec<Case> {
        let (second, earlier) = steps.split_last().expect("a rule has steps");
        let restart = rule.steps.iter().rposition(|step| step.restart.is_some());
        let aging = &earlier[restart.unwrap_or(usize::from(rule.marks)) + 1..];
        let branch = listed(&self.target, "s_cbranch_execnz 0")[0];
        let to = |block| Inst::new(branch.0.op, &[Operand::label(block)]);
        let is_open = |between: &[Classified]| {
            let covered = |distance| {
                aging.iter().chain(between).filter(|inst| counts(distance, inst)).count()
            };
            // A mark stays, so any instruction that is the step after it starts the hazard again.
            let restarts =
                |inst| rule.marks && rule.steps[1].tests.is_empty() && fits(&rule.steps[1], inst);
            (between.last().is_some_and(restarts) || !between.iter().any(|inst| ends(rule, inst)))
                && rule.distances.iter().all(|distance| covered(distance) < distance.count.into())
        };
        let last = &rule.steps[rule.steps.len() - 1];
        let is_last = |filler: &Classified| last.tests.is_empty() && fits(last, filler);
        let usable = || self.fillers.iter().filter(|it| !ends(rule, it) && !is_last(it));
        // If every instruction ends the hazard or is its last step, its limit is one.
        let is_brief = rule.distances.is_empty() || usable().next().is_none();
        let counted = rule.distances.iter().filter(|_| !is_brief).map(|distance| {
            let filler = usable().find(|filler| counts(distance, filler));
            (
                *filler.unwrap_or_else(|| panic!("no filler counts for {}", rule.name)),
                distance.count + 1,
            )
        });
        let is_ignored = |filler: &&Classified| !rule.distances.iter().any(|it| counts(it, filler));
        // An access would start a run of its own.
        let is_alu = |filler: &&Classified| !filler.0.op.is(Tag::Load);
        let ignored =
            usable().filter(is_alu).find(is_ignored).or(is_brief.then_some(&self.fillers[0]));
        let mut cases = Vec::new();
        for (filler, most) in counted.chain(ignored.map(|filler| (*filler, 2))) {
            for gap in 0..=usize::from(most) {
                let start: Vec<_> = earlier.iter().map(|step| step.0).collect();
                let finish = [vec![filler.0; gap], vec![second.0]].concat();
                let long_arm = [vec![filler.0; 20], vec![to(3)]].concat();
                let (straight, branched) =
                    (vec![filler; gap], [vec![branch], vec![filler; gap]].concat());
                let shapes = [
                    (vec![[&start[..], &finish].concat()], (0, start.len() + gap), &straight),
                    (
                        vec![[&start[..], &[to(2)]].concat(), long_arm, finish.clone()],
                        (2, gap),
                        &branched,
                    ),
                    (
                        vec![vec![], finish.clone(), [&start[..], &[to(1)]].concat()],
                        (1, gap),
                        &branched,
                    ),
                ];
                for (blocks, place, between) in shapes {
                    cases.push(Case { code: code(blocks), place, is_hazard: is_open(between) });
                }
            }
        }
        cases
    }
}

/// Each record once, with a target on which it applies.
fn records() -> Vec<(Target, Vec<&'static Hazard>)> {
    let mut seen = BTreeSet::new();
    let only = std::env::var("GFXC_PROCESSOR").ok();
    let processors =
        Processor::all().filter(|it| only.as_deref().is_none_or(|only| only == it.name()));
    let modes = |target: Target| [Ok(target), target.with_features("+wavefrontsize64")];
    let targets = processors.map(Target::new).flat_map(modes).flatten();
    let new_rules = |target: Target| {
        let rules = HazardModel::of(&target).rules(&target);
        let key =
            |rule: &Hazard| (rule.name, rule.summary, rule.distances.first().map(|it| it.count));
        (target, rules.filter(|rule| seen.insert(key(rule))).collect::<Vec<_>>())
    };
    targets.map(new_rules).filter(|(_, rules)| !rules.is_empty()).collect()
}

#[test]
fn every_hazard_holds_at_each_distance_on_every_path() {
    let mut faults = String::new();
    for (target, rules) in records() {
        let mut bench = Bench::new(target, |_| true);
        for rule in rules {
            let name = format!("{} on {}", rule.name, target.processor().name());
            let Some(steps) = bench.witness(rule) else {
                writeln!(faults, "no instructions fit {name}").unwrap();
                continue;
            };
            let is_wrong =
                |case: &Case| bench.is_found(rule, &case.code, case.place) != case.is_hazard;
            if let Some(case) = bench.cases(rule, &steps).into_iter().find(is_wrong) {
                let text = assembly(&target, &[case.code]);
                writeln!(faults, "{name} should be found: {}\n{text}", case.is_hazard).unwrap();
            }
        }
    }
    assert!(faults.is_empty(), "\n{faults}");
}

/// The same cases show whether each record has the right source: the checker must find an error
/// where LLVM does, and nowhere else. `GFXC_WITNESSES` asks for more instructions for each rule.
#[test]
fn the_checker_and_llvm_agree_on_the_limits() {
    let mut faults = String::new();
    for (target, rules) in records() {
        let mut bench = Bench::new(target, can_be_judged);
        let (mut functions, mut names) = (Vec::new(), Vec::new());
        for &rule in rules.iter().cycle().take(rules.len() * setting("GFXC_WITNESSES", 1) as usize)
        {
            let Some(steps) = bench.witness(rule).filter(|_| !NOT_JUDGED.contains(&rule.name))
            else {
                continue;
            };
            // LLVM does not see a read of `vcc` in a read of `vccz`, though the manual does.
            let is_flag =
                |it: &Operand| it.as_reg().is_some_and(|reg| reg.file == RegisterFile::Vccz);
            if rule.source == Evidence::Llvm22
                && steps.iter().any(|step| step.0.operands().iter().any(is_flag))
            {
                continue;
            }
            let straight: Vec<_> = bench.cases(rule, &steps).into_iter().step_by(3).collect();
            // The last distance at which it is a hazard, and the first at which it is none.
            let limit = straight.iter().position(|case| !case.is_hazard).unwrap_or(1);
            for mut case in straight.into_iter().skip(limit.saturating_sub(1)).take(2) {
                insert_waits(&target, &mut case.code, FunctionKind::Kernel);
                functions.push(case.code);
                names.push(rule);
            }
        }
        let features = if target.wave64() { "+wavefrontsize64" } else { "" };
        let Some(judged) = judge(&target, features, "limits", &functions) else { return };
        if judged.contains("cannot judge") {
            faults += &judged;
            continue;
        }
        let text = assembly(&target, &functions);
        let mut errors = checking::errors(&target, &text).unwrap();
        // LLVM meets constraints before the passes that judge.
        let constraints = HazardModel::of(&target).constraints();
        errors.retain(|error| constraints.iter().all(|rule| rule.name != error.rule));
        for (number, (code, rule)) in functions.into_iter().zip(names).enumerate() {
            let ours = errors.iter().find(|error| error.function.0 == format!("f{number}"));
            let theirs = judged.lines().find(|line| line.contains(&format!(" f{number}: ")));
            let is_withdrawn = |found: &FoundHazard| found.rule.source == Evidence::Llvm22Only;
            let is_excused =
                || find_hazards(&target, &code, FunctionKind::Kernel).iter().any(is_withdrawn);
            if ours.is_some() != theirs.is_some() && !(ours.is_none() && is_excused()) {
                let (name, ours, alone) =
                    (rule.name, ours.map(|error| error.rule), assembly(&target, &[code]));
                writeln!(
                    faults,
                    "{} {name}: gfxc finds {ours:?}, LLVM {theirs:?}\n{alone}",
                    target.processor().name()
                )
                .unwrap();
            }
        }
    }
    assert!(faults.is_empty(), "\n{faults}");
}
