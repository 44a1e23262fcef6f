//! A quick sample of each route of the differential tester, and tests of the tester itself.
//! `gfxc-fuzz` makes the long runs.

use gfxc_tests::differential::{Campaign, Route, Tools};
use gfxc_tests::random::{Feature, generate, shrink};
use gfxc_tests::{Llvm, shared};

fn check_with_llvm(route: Route, seeds: std::ops::Range<u64>) {
    let Some(llvm) = Llvm::find() else { return };
    Campaign::new(Tools::with_llvm(llvm).unwrap()).assert_passes(route, seeds);
}

#[test]
fn gfxc_compiles_ir() {
    Campaign::new(Tools::default()).assert_passes(Route::Ir, 0..72);
}

#[test]
fn gfxc_compiles_what_clang_makes_of_c() {
    check_with_llvm(Route::C, 96..120);
}

#[test]
fn llvm_finds_no_fault_in_the_assembly() {
    if shared::find("tools/judge").is_some() {
        check_with_llvm(Route::Judge, 144..156);
    }
}

#[test]
fn the_simulator_agrees_with_the_host_on_clangs_code() {
    check_with_llvm(Route::Clang, 168..192);
}

#[test]
fn the_simulator_runs_llcs_code() {
    check_with_llvm(Route::Llc, 0..24);
}

#[test]
fn a_seed_fixes_the_program() {
    assert_eq!(generate(7, &[]).to_ir(), generate(7, &[]).to_ir());
    assert_ne!(generate(7, &[]).to_ir(), generate(8, &[]).to_ir());
}

#[test]
fn features_can_be_left_out() {
    let uses_f64 = |without: &[Feature]| {
        (0..10).any(|seed| generate(seed, without).to_ir().contains("double"))
    };
    assert!(uses_f64(&[]));
    assert!(!uses_f64(&[Feature::F64]));
}

#[test]
fn a_wrong_result_is_noticed() {
    let program = generate(1, &[]);
    let expected = program.evaluate().unwrap();
    let unchanged = program.launch().arguments.iter().map(|a| a.bytes().to_vec()).collect();
    assert_eq!(program.compare(&expected, &expected), Ok(()));
    assert!(program.compare(&expected, &unchanged).unwrap_err().contains("of work-item"));
}

#[test]
fn shrinking_keeps_the_fault_and_little_else() {
    let is_faulty = |ir: String| ir.contains(" sdiv ");
    let mut programs = (0..).map(|seed| generate(seed, &[Feature::Spills]));
    let program = programs.find(|program| is_faulty(program.to_ir())).unwrap();
    let before = program.to_ir().lines().count();
    let smallest = shrink(program, 5000, |program, _| is_faulty(program.to_ir())).to_ir();
    assert!(before > 100 && smallest.lines().count() < 25, "from {before} lines to:\n{smallest}");
    assert!(is_faulty(smallest));
}
