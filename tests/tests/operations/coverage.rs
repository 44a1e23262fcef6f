//! The compiler and the simulator share descriptions, so they could share a mistake. Every
//! instruction that gfxc can select must therefore be in a test with an independent reference.

use std::collections::HashSet;
use std::path::Path;
use std::{env, fs};

use gfxc_targets::isa::{Op, Tag};
use gfxc_targets::select::NAMED_INSTRUCTIONS;
use gfxc_tests::{opcodes, shared};

/// The simulator has no texture unit, so these are only compared with LLVM's choice, on a sample.
fn is_exception(op: Op) -> bool {
    op.is(Tag::Image) || op.is(Tag::Formatted)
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
    let opcodes = Op::all().filter(|op| !op.is(Tag::Marker));
    let (run, rest): (Vec<_>, Vec<_>) =
        opcodes.filter(is_selectable).partition(|op| checked.contains(op.name()));
    let (excused, missing): (Vec<_>, Vec<_>) = rest.into_iter().partition(|&op| is_exception(op));
    let excused: Vec<_> = excused.iter().map(|op| op.name()).collect();
    println!("{} checked, and {} exceptions:\n{}", run.len(), excused.len(), excused.join("\n"));
    let missing: Vec<_> = missing.iter().map(|op| op.name()).collect();
    assert!(missing.is_empty(), "{} are in no test:\n{}", missing.len(), missing.join("\n"));
}
