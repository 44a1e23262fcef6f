//! The compiler and the simulator share descriptions, so they could share a mistake. Every
//! instruction that gfxc can select must therefore run in a test with an independent reference.

use std::collections::HashSet;
use std::path::Path;
use std::{env, fs};

use gfxc_targets::isa::{Flow, Op, Tag};
use gfxc_targets::select::NAMED_INSTRUCTIONS;
use gfxc_tests::{opcodes, shared};

/// Why an instruction is in no such test.
fn exception(op: Op) -> Option<&'static str> {
    use Op::*;
    let is_any = |tags: &[Tag]| tags.iter().any(|&tag| op.is(tag));
    Some(match op {
        _ if is_any(&[Tag::Image, Tag::Formatted]) => "images and data formats are not simulated",
        DsReadB96TrB6
        | DsLoadTr6B96
        | DsLoadTr4B64
        | GlobalLoadTr4B64
        | GlobalLoadTr6B96
        | GlobalLoadTr8B64
        | GlobalAtomicOrderedAddRtnB64 => "it is not simulated",
        _ if is_any(&[Tag::Invalidate, Tag::Writeback, Tag::Prefetch]) => "it acts on caches",
        _ if is_any(&[Tag::Wait, Tag::Marker]) => "it only waits",
        _ if op.is(Tag::Control) && op.info().flow == Flow::Next => "it has no result",
        SMemtime | SMemrealtime | SGetShaderCyclesU64 | SSendmsgRtnB32 | SSendmsgRtnB64
        | SSleepVar => "it concerns the clock or the host",
        SBarrierSignalIsfirst | VTanhF16 => "no test runs it yet",
        _ => return None,
    })
}

/// The words of the Rust files under `folder`.
fn words(folder: &Path, found: &mut HashSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            words(&path, found);
        } else {
            let text = fs::read_to_string(path).unwrap();
            found.extend(text.split(|letter: char| !letter.is_alphanumeric()).map(String::from));
        }
    }
}

#[test]
#[ignore = "reads the log that the other tests leave in GFXC_OPCODE_LOG"]
fn every_selectable_instruction_has_been_checked() {
    let log = fs::read_to_string(env::var_os(opcodes::LOG).expect("a log is named")).unwrap();
    let (checked, mut in_code): (HashSet<_>, _) = (log.lines().collect(), HashSet::new());
    words(&shared::checkout().join("backend/codegen/src"), &mut in_code);
    let is_selectable =
        |op: &Op| NAMED_INSTRUCTIONS.contains(op) || in_code.contains(&format!("{op:?}"));
    let (run, rest): (Vec<_>, Vec<_>) =
        Op::all().filter(is_selectable).partition(|op| checked.contains(op.name()));
    let (excused, missing): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|&op| exception(op).is_some());
    println!("{} checked, and {} exceptions:", run.len(), excused.len());
    for op in excused {
        println!("{}: {}", op.name(), exception(op).unwrap_or_default());
    }
    let missing: Vec<_> = missing.iter().map(|op| op.name()).collect();
    assert!(missing.is_empty(), "{} are in no test:\n{}", missing.len(), missing.join("\n"));
}
