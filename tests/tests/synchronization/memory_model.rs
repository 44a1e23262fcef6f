//! Every kind of access and fence, compared with what LLVM's memory legalizer makes of it.

use std::fmt::Write;

use gfxc_mc::Inst;
use gfxc_sync::{
    Access, AccessKind, Counter, Lowering, Ordering, Semantics, Space, Spaces, SyncScope, Waits,
    fence, lower_access, waits_of,
};
use gfxc_targets::Target;
use gfxc_targets::isa::Modifier;
use gfxc_tests::scopes::{METADATA, SCOPES};
use gfxc_tests::{Llvm, run_with_input};

use crate::targets;

const ORDERINGS: [(Ordering, &str); 5] = [
    (Ordering::Monotonic, "monotonic"),
    (Ordering::Acquire, "acquire"),
    (Ordering::Release, "release"),
    (Ordering::AcqRel, "acq_rel"),
    (Ordering::SeqCst, "seq_cst"),
];

/// One step of a sequence, in terms that both compilers can be brought to.
#[derive(Debug, PartialEq)]
enum Step {
    Wait(Waits),
    /// The access itself, or a cache operation's name, with the bits that LLVM keeps its policy in.
    Issue(String, i32),
}

fn push(steps: &mut Vec<Step>, step: Step) {
    match (steps.last_mut(), step) {
        (_, Step::Wait(waits)) if waits.is_none() => {}
        (Some(Step::Wait(earlier)), Step::Wait(waits)) => *earlier = earlier.and(waits),
        (_, step) => steps.push(step),
    }
}

/// An instruction of IR on the pointer `%p`, and our sequence for it.
struct Case {
    space: u8,
    ir: String,
    uses_result: bool,
    ours: Vec<Step>,
}

fn policy(modifiers: impl Iterator<Item = (Modifier, i32)>) -> i32 {
    let place = |modifier| match modifier {
        Modifier::Glc | Modifier::Sc0 | Modifier::Th => 0,
        Modifier::Slc | Modifier::Nt => 1,
        Modifier::Dlc => 2,
        Modifier::Scope => 3,
        Modifier::Sc1 => 4,
        other => panic!("{other:?} is no cache policy"),
    };
    modifiers.map(|(modifier, value)| value << place(modifier)).sum()
}

fn push_insts(target: &Target, insts: &[Inst], steps: &mut Vec<Step>) {
    for inst in insts {
        let issue = || Step::Issue(inst.op.name().to_uppercase(), policy(inst.modifiers()));
        push(steps, waits_of(target, inst).map_or_else(issue, Step::Wait));
    }
}

fn access_case(target: &Target, space: u8, ir: String, access: Access) -> Option<Case> {
    let Lowering { modifiers, before, after } = lower_access(target, access).ok()?;
    let returns = access.kind == AccessKind::Rmw { returns: true };
    let mut ours = Vec::new();
    push_insts(target, &before, &mut ours);
    ours.push(Step::Issue(
        "access".into(),
        policy(modifiers.into_iter()) | i32::from(returns && access.space != Space::Lds),
    ));
    push_insts(target, &after, &mut ours);
    Some(Case { space, ir, uses_result: returns || access.kind == AccessKind::Load, ours })
}

fn cases(target: &Target) -> Vec<Case> {
    let mut cases = Vec::new();
    for (number, space) in
        [(0, Space::Flat), (1, Space::Global), (3, Space::Lds), (5, Space::Scratch)]
    {
        let pointer = format!("ptr addrspace({number}) %p");
        let mut add = |kind, semantics, ir| {
            cases.extend(access_case(target, number, ir, Access { kind, space, semantics }))
        };
        for (volatile, nontemporal) in [(false, false), (false, true), (true, false), (true, true)]
        {
            let semantics = Semantics::Plain { volatile, nontemporal };
            let (flag, hint) = (
                if volatile { "volatile" } else { "" },
                if nontemporal { ", !nontemporal !0" } else { "" },
            );
            add(AccessKind::Load, semantics, format!("%v = load {flag} i32, {pointer}{hint}"));
            add(AccessKind::Store, semantics, format!("store {flag} i32 %x, {pointer}{hint}"));
        }
        // LLVM turns private atomics into something else before it reaches the legalizer.
        for (scope, (ordering, word)) in grid().filter(|_| space != Space::Scratch) {
            let semantics = Semantics::Atomic(ordering, SyncScope::parse(scope).unwrap());
            let order = format!("syncscope(\"{scope}\") {word}, align 4");
            add(AccessKind::Load, semantics, format!("%v = load atomic i32, {pointer} {order}"));
            add(AccessKind::Store, semantics, format!("store atomic i32 %x, {pointer} {order}"));
            for returns in [false, true] {
                add(
                    AccessKind::Rmw { returns },
                    semantics,
                    format!("%v = atomicrmw add {pointer}, i32 %x {order}"),
                );
            }
        }
    }
    for (scope, (ordering, word)) in grid().filter(|(_, order)| order.0 != Ordering::Monotonic) {
        for (global, lds, limit) in
            [(true, true, ""), (false, true, ", !mmra !1"), (true, false, ", !mmra !2")]
        {
            let mut ours = Vec::new();
            push_insts(
                target,
                &fence(target, ordering, SyncScope::parse(scope).unwrap(), Spaces { global, lds }),
                &mut ours,
            );
            cases.push(Case {
                space: 1,
                ir: format!("fence syncscope(\"{scope}\") {word}{limit}"),
                uses_result: false,
                ours,
            });
        }
    }
    cases
}

fn grid() -> impl Iterator<Item = (&'static str, (Ordering, &'static str))> {
    // The tests of whole kernels have these too.
    let is_distinct = |scope: &&str| {
        !["singlethread-one-as", "wavefront-one-as", "cluster-one-as"].contains(scope)
    };
    SCOPES
        .into_iter()
        .filter(is_distinct)
        .flat_map(|scope| ORDERINGS.map(|ordering| (scope, ordering)))
}

/// The steps in one function of LLVM's machine IR.
fn their_steps(target: &Target, body: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in body.lines().take_while(|line| *line != "...") {
        let explicit = line.split(" :: ").next().unwrap().split("implicit").next().unwrap();
        let mut words = explicit
            .rsplit(" = ")
            .next()
            .unwrap()
            .split([' ', ','])
            .filter(|word| !word.is_empty());
        let Some(name) = words.next() else { continue };
        let numbers: Vec<i32> = words.filter_map(|word| word.parse().ok()).collect();
        let last = numbers.last().copied().unwrap_or(0);
        let is_memory = ["FLAT_", "GLOBAL_", "SCRATCH_", "BUFFER_", "DS_"]
            .iter()
            .any(|kind| name.starts_with(kind));
        if let Some(wait) = name.strip_suffix("_soft") {
            let register = if wait == "S_WAITCNT_VSCNT" { "null," } else { "" };
            let inst = gfxc_mc::parse(
                target,
                &format!("{} {register} {}", wait.to_lowercase(), last as u16),
            )
            .unwrap();
            push(&mut steps, Step::Wait(waits_of(target, &inst.first).unwrap()));
        } else if is_memory && !line.contains(" :: ") {
            // On gfx90a this has bits that are not encoded.
            let is_unencoded = name == "BUFFER_WBL2" && target.processor().name() == "gfx90a";
            steps.push(Step::Issue(name.into(), if is_unencoded { 0 } else { last }));
        } else if is_memory {
            let policy =
                if name.starts_with("BUFFER_") { numbers[numbers.len() - 2] } else { last };
            steps.push(Step::Issue("access".into(), policy));
        }
    }
    steps
}

/// Removes from both sequences the ways in which we differ from LLVM 22 on purpose.
fn drop_known_differences(target: &Target, ours: &mut Vec<Step>, theirs: &mut Vec<Step>) {
    let is_cache_control =
        |step: &Step, kind| matches!(step, Step::Issue(name, 16 | 24) if name == kind);
    // Later releases wait before a write-back and after an invalidation.
    if target.processor().name() == "gfx1250" {
        if let Some(place) = ours.iter().position(|step| is_cache_control(step, "GLOBAL_WB")) {
            assert!(matches!(ours.remove(place - 1), Step::Wait(_)));
        }
        if let Some(place) = ours.iter().position(|step| is_cache_control(step, "GLOBAL_INV")) {
            assert!(matches!(ours.remove(place + 1), Step::Wait(_)));
        }
    }
    // Some waits that can have nothing to wait for are made by only one of us: for images after an
    // atomic, and for LDS when a split workgroup has none.
    let is_idle = |counter| match counter {
        Counter::Samplecnt | Counter::Bvhcnt => true,
        _ => counter == Counter::Lgkmcnt && target.tgsplit(),
    };
    for steps in [ours, theirs] {
        for mut step in std::mem::take(steps) {
            if let Step::Wait(waits) = &mut step {
                *waits = waits.only(|counter| !is_idle(counter));
            }
            push(steps, step);
        }
    }
}

#[test]
fn sequences_equal_those_of_llvm() {
    let Some(llvm) = Llvm::find() else { return };
    let mut differences = String::new();
    for (target, features) in targets(&["+cumode", "+tgsplit"]) {
        let (cases, name) = (cases(&target), target.processor().name());
        let mut ir = METADATA.to_owned();
        for (number, case) in cases.iter().enumerate() {
            let (space, result) = (case.space, if case.uses_result { "%v" } else { "%x" });
            writeln!(ir, "define i32 @f{number}(ptr addrspace({space}) %p, i32 %x) {{\n{}\nret i32 {result}\n}}", case.ir).unwrap();
        }
        let mut llc = llvm.llc(name, features);
        llc.args([
            "-O1",
            "-amdgpu-atomic-optimizer-strategy=None",
            "-stop-after=si-memory-legalizer",
            "-o",
            "-",
        ]);
        let output = String::from_utf8(run_with_input(&mut llc, ir.as_bytes()).unwrap()).unwrap();
        let bodies: Vec<_> = output.split("\nbody:").skip(1).collect();
        assert_eq!(bodies.len(), cases.len());
        for (mut case, body) in cases.into_iter().zip(bodies) {
            let mut theirs = their_steps(&target, body);
            drop_known_differences(&target, &mut case.ours, &mut theirs);
            if case.ours != theirs {
                writeln!(
                    differences,
                    "{name} {features}: {}\n  ours: {:?}\n  LLVM: {theirs:?}",
                    case.ir, case.ours
                )
                .unwrap();
            }
        }
    }
    assert!(differences.is_empty(), "\n{differences}");
}
