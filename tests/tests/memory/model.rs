//! The grid of accesses and fences: cache bits, cache operations and waits, against `llc`'s.
//!
//! Each case stands between two landmarks, with loads and stores of both memories still in flight.

use std::fmt::Write;

use gfxc_tests::scopes::{METADATA, SCOPES};
use gfxc_tests::{Llvm, run_with_input, shared};

use crate::listing::{
    Counts, add_waits, after_landmark, functions, is_memory, landmark, llc, without_operands,
};
use crate::{Target, assembly, sample, targets};

const MODES: [Target; 7] = [
    ("gfx90a", "+tgsplit"),
    ("gfx942", "+tgsplit"),
    ("gfx950", "+tgsplit"),
    ("gfx1010", "+cumode"),
    ("gfx1030", "+cumode"),
    ("gfx1100", "+cumode"),
    ("gfx1201", "+cumode"),
];

/// An address space for `%p`, and IR that may define `%v`.
type Case = (u32, String);

fn plain_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (space, volatile) in
        [0, 1, 3].into_iter().flat_map(|space| [(space, ""), (space, "volatile")])
    {
        for hint in ["", ", !nontemporal !0"] {
            cases.push((space, format!("%v = load {volatile} i32, P{hint}")));
            cases.push((space, format!("store {volatile} i32 %x, P{hint}")));
        }
        cases.push((space, format!("%v = load {volatile} i32, P, !amdgpu.last.use !5")));
    }
    cases
}

/// `tail` is more metadata for each.
fn scoped_cases(tail: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    for scope in SCOPES.map(|scope| format!("syncscope(\"{scope}\")")) {
        for space in [0, 1, 3] {
            let mut add = |ir: String| cases.push((space, format!("{ir}, align 4{tail}")));
            for order in ["unordered", "monotonic", "acquire", "seq_cst"] {
                add(format!("%v = load atomic i32, P {scope} {order}"));
            }
            for order in ["unordered", "monotonic", "release", "seq_cst"] {
                add(format!("store atomic i32 %x, P {scope} {order}"));
            }
            for order in ["monotonic", "acquire", "release", "acq_rel", "seq_cst"] {
                add(format!("%v = atomicrmw add P, i32 %x {scope} {order}"));
                add(format!("%unused = atomicrmw add P, i32 %x {scope} {order}"));
                for on_failure in ["monotonic", "acquire", "seq_cst"] {
                    add(format!("%pair = cmpxchg P, i32 %x, i32 %y {scope} {order} {on_failure}"));
                }
            }
        }
        for order in ["acquire", "release", "acq_rel", "seq_cst"] {
            let limits: &[_] = if tail.is_empty() {
                &["", ", !mmra !1", ", !mmra !2", ", !mmra !3"]
            } else {
                &[tail]
            };
            cases.extend(limits.iter().map(|limit| (1, format!("fence {scope} {order}{limit}"))));
        }
    }
    cases
}

fn module(cases: &[Case]) -> String {
    let mut ir = METADATA.to_owned();
    for (number, (space, case)) in cases.iter().enumerate() {
        let pointer = format!("ptr addrspace({space}) %p");
        let result = match case.split(' ').next().unwrap() {
            "%v" => "",
            "%pair" => "%v = extractvalue {i32, i1} %pair, 0",
            _ => "%v = add i32 %x, 0",
        };
        let (case, start, end) = (case.replace('P', &pointer), landmark(1), landmark(2));
        writeln!(
            ir,
            "define {{i32, i32}} @f{number}({pointer}, ptr addrspace(1) %g, ptr addrspace(1) %h, ptr addrspace(3) %l, i32 %x, i32 %y) {{
               %early = load i32, ptr addrspace(1) %h
               store i32 %x, ptr addrspace(1) %g
               store i32 %x, ptr addrspace(3) %l
               {start} {case}
               {end} {result}
               %half = insertvalue {{i32, i32}} poison, i32 %early, 0
               %both = insertvalue {{i32, i32}} %half, i32 %v, 1
               ret {{i32, i32}} %both
             }}"
        )
        .unwrap();
    }
    ir
}

/// Each memory instruction with the counters drained before it, and last those drained after.
type Steps = Vec<(Vec<String>, String)>;

fn steps(body: &[&str]) -> Steps {
    let (mut steps, mut counts) = (Vec::new(), Counts::new());
    let lines = after_landmark(body, 1).next().unwrap();
    for &line in lines.iter().chain(&["global_end"]) {
        add_waits(line, &mut counts);
        if is_memory(line) {
            // Translation is waited for before a landmark, and wherever a register is reused.
            counts.retain(|counter, count| *count == 0 && counter != "xcnt");
            steps.push((std::mem::take(&mut counts).into_keys().collect(), without_operands(line)));
        }
    }
    steps
}

/// Whether the two differ only as the book's page on the memory model lists.
fn agree((processor, features): Target, case: &str, mut ours: Steps, mut theirs: Steps) -> bool {
    let forget =
        |step: &mut (Vec<String>, String), counter: &str| step.0.retain(|it| it != counter);
    if features == "+tgsplit" {
        ours.iter_mut().chain(&mut theirs).for_each(|step| forget(step, "lgkmcnt"));
    }
    // A failure that is ordered more strongly than success orders both.
    if features == "+cumode"
        && case.contains("workgroup")
        && case.contains("cmpxchg")
        && !case.contains("rel")
    {
        let ((ours, _), (theirs, _)) = (ours.last_mut().unwrap(), theirs.last().unwrap());
        ours.retain(|counter| theirs.contains(counter) || !case.contains("seq_cst"));
    }
    if processor == "gfx1250" {
        for at in 1..ours.len() {
            if ours[at - 1].1.starts_with("global_wb") {
                let early = std::mem::take(&mut ours[at - 1].0);
                ours[at].0.extend(early);
                ours[at].0.sort();
                ours[at].0.dedup();
            } else if ours[at - 1].1.starts_with("global_inv") {
                forget(&mut ours[at], "loadcnt");
            }
        }
    }
    ours == theirs
}

fn differences(target: Target, cases: &[Case], theirs: &str) -> String {
    let ours = assembly(&module(cases), target);
    let (ours, theirs) = (functions(&ours), functions(theirs));
    assert_eq!([ours.len(), theirs.len()], [cases.len(); 2]);
    let mut report = String::new();
    for (((space, case), ours), theirs) in cases.iter().zip(ours).zip(theirs) {
        let (ours, theirs) = (steps(&ours), steps(&theirs));
        if !agree(target, case, ours.clone(), theirs.clone()) {
            writeln!(report, "{target:?} p{space}: {case}\n  ours: {ours:?}\n  LLVM: {theirs:?}")
                .unwrap();
        }
    }
    report
}

#[test]
fn the_grid_agrees_with_llvm() {
    let Some(llvm) = Llvm::find() else { return };
    let mut report = String::new();
    for (seed, target) in targets().chain(MODES).enumerate() {
        let cases = [sample(plain_cases(), 3, seed), sample(scoped_cases(""), 40, seed)].concat();
        report += &differences(target, &cases, &llc(llvm, target, &module(&cases)));
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn ordering_only_av_accesses_leaves_the_caches_alone() {
    let Some(llc24) = shared::llc24() else { return };
    let mut report = String::new();
    for (seed, processor) in ["gfx90a", "gfx942", "gfx1030", "gfx1201"].into_iter().enumerate() {
        let mut cases = sample(scoped_cases(", !mmra !4"), 30, seed);
        // That tool would have one lane do the additions of all.
        cases.retain(|(_, case)| !case.contains("atomicrmw"));
        let mut command = std::process::Command::new(&llc24);
        let theirs = run_with_input(
            command.args([&format!("-mcpu={processor}"), "-"]),
            module(&cases).as_bytes(),
        );
        report +=
            &differences((processor, ""), &cases, &String::from_utf8(theirs.unwrap()).unwrap());
    }
    assert!(report.is_empty(), "\n{report}");
}
