//! Random functions are synchronised, printed, and given to a tool that runs LLVM's own wait and
//! hazard passes over assembly and reports what they would add.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use gfxc_mc::{Code, Inst, Names, print};
use gfxc_sync::{
    FunctionKind, Waits, insert_waits, missing_waits, synchronize, wait_instructions, waits_of,
};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, Tag};
use gfxc_tests::{Llvm, shared};

use crate::random::Generator;
use crate::targets;

/// Functions for each target. `GFXC_FUNCTIONS` asks for more, and `GFXC_SEED` for others.
const FUNCTIONS: u64 = 40;

pub fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().expect("a number"))
}

struct Labels(usize);

impl Names for Labels {
    fn label(&self, block: u32, text: &mut String) {
        write!(text, ".L{}_{block}", self.0).unwrap();
    }

    fn symbol(&self, _: u32, _: &mut String) {
        unreachable!("random functions name no symbols");
    }
}

pub fn assembly(target: &Target, functions: &[Code]) -> String {
    let mut text = String::new();
    for (number, code) in functions.iter().enumerate() {
        writeln!(text, ".type f{number},@function\nf{number}:").unwrap();
        for (index, block) in code.blocks.iter().enumerate() {
            writeln!(text, ".L{number}_{index}:").unwrap();
            for inst in &block.insts {
                print(target, inst, &Labels(number), &mut text).unwrap();
                text.push('\n');
            }
        }
    }
    text
}

/// The judge's findings, one to a line, or why it has none. The file stays, for them to refer to.
pub fn judge(target: &Target, features: &str, name: &str, functions: &[Code]) -> Option<String> {
    let tool = Llvm::find().and(shared::find("tools/judge"))?;
    let processor = target.processor().name();
    let file =
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{processor}{features}.s"));
    std::fs::write(&file, assembly(target, functions)).unwrap();
    let output = Command::new(tool).arg(processor).arg(&file).arg(features).output().unwrap();
    Some(String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Leaves out what the judge cannot follow.
pub fn can_be_judged(op: Op) -> bool {
    let has_own_rules = [Tag::Indexed, Tag::OneScalar, Tag::ToLds].iter().any(|&tag| op.is(tag))
        || (op.is(Tag::FromLds) && !op.is(Tag::Asynchronous));
    // LLVM 22 has some of these only with half registers, which it lacks on gfx12.
    let needs_halves = op.is(Tag::Valu) && op.name().ends_with("_b16");
    let is_rare_wait =
        matches!(op, Op::SWaitcntVmcnt | Op::SWaitcntExpcnt | Op::SWaitcntLgkmcnt | Op::SWaitIdle);
    // Where tuples are aligned, LLVM's passes want a pair for this operand.
    let is_padded = op.name().starts_with("ds_gws_") && !op.info().operands().is_empty();
    // LLVM wants a write-back in the last block, even if an earlier block has one.
    !(has_own_rules || needs_halves || is_rare_wait || is_padded || op == Op::SDcacheWb)
}

#[test]
fn llvm_adds_nothing() {
    let mut findings = String::new();
    for (target, features) in targets(&["+wavefrontsize64", "-xnack"]) {
        let seed = setting("GFXC_SEED", 1);
        let mut kernels = Generator::new(target, seed, can_be_judged);
        // LLVM takes a called function that exports for part of a shader, and manages its priority.
        let mut callees =
            Generator::new(target, !seed, |op| can_be_judged(op) && !op.is(Tag::Export));
        let function = |number| {
            let (generator, kind) = match number % 4 {
                0 => (&mut callees, FunctionKind::Callable),
                _ => (&mut kernels, FunctionKind::Kernel),
            };
            let mut code = generator.function(kind, if number % 5 == 0 { 1 } else { 8 });
            synchronize(&target, &mut code, kind);
            code
        };
        let functions: Vec<_> = (0..setting("GFXC_FUNCTIONS", FUNCTIONS)).map(function).collect();
        let Some(found) = judge(&target, features, "synchronized", &functions) else { return };
        findings += &found;
    }
    assert!(findings.is_empty(), "\n{findings}");
}

/// Also leaves out waits, and the instructions around which we count more warily than LLVM 22.
fn is_counted_alike(op: Op) -> bool {
    let is_wary =
        op.is(Tag::Asynchronous) || op.is(Tag::Writeback) || op.name().contains("prefetch");
    // LLVM puts an interpolation's wait in its `wait_exp`, where the judge does not look.
    can_be_judged(op) && !op.is(Tag::Wait) && !is_wary && !op.is(Tag::Interpolate)
}

/// `code` with one count of one wait raised by one, if that is a fault whatever the addresses are.
fn weakened(target: &Target, code: &Code, random: &mut fastrand::Rng) -> Option<Code> {
    let mut code = code.clone();
    let insts = &mut code.blocks[0].insts;
    let waits = insts
        .iter()
        .enumerate()
        .filter_map(|(position, inst)| Some((position, waits_of(target, inst)?)));
    let (position, waits) = random.choice(waits.collect::<Vec<_>>())?;
    // LLVM lets a load overwrite the result of a flat one without waiting for memory. We wait.
    if insts.iter().any(|inst| inst.op.is(Tag::Flat)) && insts.get(position + 1)?.op.is(Tag::Vmem) {
        return None;
    }
    let (chosen, _) = random.choice(waits.iter().collect::<Vec<_>>())?;
    let mut weaker = Waits::NONE;
    waits
        .iter()
        .for_each(|(counter, count)| weaker.require(counter, count + u8::from(counter == chosen)));
    insts.splice(position..=position, wait_instructions(target, weaker).collect::<Vec<Inst>>());
    (!missing_waits(target, &code, FunctionKind::Kernel).is_empty()).then_some(code)
}

#[test]
fn no_wait_is_stronger_than_llvm_needs() {
    let mut findings = String::new();
    for (target, features) in targets(&[]) {
        let seed = setting("GFXC_SEED", 1);
        let mut generator = Generator::new(target, seed, is_counted_alike);
        let mut random = fastrand::Rng::with_seed(seed);
        let attempt = || {
            let mut code = generator.function(FunctionKind::Kernel, 1);
            insert_waits(&target, &mut code, FunctionKind::Kernel);
            weakened(&target, &code, &mut random)
        };
        let count = setting("GFXC_FUNCTIONS", FUNCTIONS) as usize;
        let functions: Vec<_> = std::iter::repeat_with(attempt).flatten().take(count).collect();
        let Some(found) = judge(&target, features, "weakened", &functions) else { return };
        let noticed: BTreeSet<_> = found
            .lines()
            .filter(|line| line.contains("cnt("))
            .filter_map(|line| line.split(": ").nth(1))
            .collect();
        let needless: Vec<_> =
            (0..count).filter(|number| !noticed.contains(&*format!("f{number}"))).collect();
        // LLVM frees a source once another access has overwritten it. We do not.
        let allowed = if target.has(Op::SWaitXcnt) { count / 20 } else { 0 };
        if needless.len() > allowed {
            assert!(!noticed.is_empty(), "{found}");
            let name = target.processor().name();
            writeln!(findings, "{name}: LLVM accepts the weaker waits of {needless:?}").unwrap();
        }
    }
    assert!(findings.is_empty(), "\n{findings}");
}
