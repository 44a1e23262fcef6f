//! Branches, calls, barriers, and the ways in which a run can fail to end.

use gfxc_sim::{ErrorKind, Program};

use crate::harness::{Test, test};

const LOOP: &str = "s_mov_b32 s8, 0; v_mov_b32 v1, 0; again:; v_add_u32 v1, v1, v40
    s_add_u32 s8, s8, 1; s_cmp_lt_u32 s8, 10; s_cbranch_scc1 again";

#[test]
fn a_loop_is_run_and_counted() {
    let test = test("gfx900", LOOP).items(128);
    test.gives(|i| 10 * i);
    let program = Program::load(&test.code_object()).unwrap();
    let statistics = program.run("k", &test.launch(), &mut test.arguments()).unwrap();
    let in_each_wave = [
        ("vector ALU", 13),
        ("scalar ALU", 23),
        ("vector memory", 1),
        ("scalar memory", 1),
        ("LDS", 0),
        ("control", 12),
    ];
    assert!(
        statistics.by_unit().eq(in_each_wave.map(|(unit, count)| (unit, 2 * count))),
        "{statistics:?}"
    );
    assert_eq!(statistics.instructions(), 100);
    let limited = |steps| program.run("k", &test.launch().max_steps(steps), &mut test.arguments());
    assert_eq!(limited(100), Ok(statistics));
    assert_eq!(limited(99).unwrap_err().kind(), ErrorKind::StepLimit);
}

#[test]
fn a_trace_shows_one_wave() {
    let test = test("gfx900", "v_add_u32 v1, 1, v40; s_cmp_eq_u32 0, 0").items(128);
    let (program, mut out) = (Program::load(&test.code_object()).unwrap(), Vec::new());
    program.trace("k", &test.launch(), &mut test.arguments(), 1, &mut out).unwrap();
    let text = String::from_utf8(out).unwrap();
    let lines: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(lines.len(), 10);
    assert_eq!(
        lines[5..7],
        [
            "k+0x1c v_add_u32_e32 v1, 1, v40 v1=[0x41 0x42 0x43 0x44 ...]",
            "k+0x20 s_cmp_eq_u32 0, 0 scc=0x1"
        ]
    );
    let beyond = program.trace("k", &test.launch(), &mut test.arguments(), 2, &mut Vec::new());
    assert_eq!(beyond.unwrap_err().kind(), ErrorKind::Launch);
}

#[test]
fn a_call_returns_to_the_next_instruction() {
    let text = "s_getpc_b64 s[8:9]; s_add_u32 s8, s8, 20; s_addc_u32 s9, s9, 0; s_swappc_b64 s[30:31], s[8:9]
        v_add_u32 v1, 1, v1; s_branch done; v_mov_b32 v1, v41; s_setpc_b64 s[30:31]; done:";
    test("gfx900", text).gives(|i| 4 * i + 1);
    test("gfx900", "s_setpc_b64 s[42:43]; after:")
        .stops(ErrorKind::Fault, &["where there is no code"]);
}

#[test]
fn what_cannot_run_is_named() {
    test("gfx900", "forever:; s_branch forever")
        .stops(ErrorKind::StepLimit, &["100000 steps", "s_branch"]);
    test("gfx900", "s_trap 2").stops(ErrorKind::Fault, &["trapped", "s_trap 2"]);
    test("gfx900", "s_rfe_b64 s[8:9]; after:")
        .stops(ErrorKind::Unsupported, &["`s_rfe_b64` has no described meaning"]);
    test("gfx900", "s_getreg_b32 s8, hwreg(HW_REG_TRAPSTS)")
        .stops(ErrorKind::Unsupported, &["HW_REG_TRAPSTS"]);
    test("gfx900", "ds_read_b32 v1, v41 gds").stops(ErrorKind::Unsupported, &["`gds`"]);
}

/// Each work-item passes its id to the one 64 away.
fn exchange(processor: &str, barrier: &str) -> Test {
    let (store, load) = if processor == "gfx900" {
        ("ds_write_b32", "ds_read_b32")
    } else {
        ("ds_store_b32", "ds_load_b32")
    };
    test(
        processor,
        &format!("{store} v41, v40; {barrier}; v_xor_b32 v2, 0x100, v41; {load} v1, v2"),
    )
    .items(128)
}

#[test]
fn barriers_hold_waves_until_all_arrive() {
    for seed in 0..4 {
        Test { seed, ..exchange("gfx900", "s_barrier") }.gives(|i| i ^ 64);
        Test { seed, ..exchange("gfx1200", "s_barrier_signal -1; s_nop 0; s_barrier_wait -1") }
            .gives(|i| i ^ 64);
    }
    let [raced, _] = exchange("gfx900", "s_nop 0").buffers();
    assert!(raced.into_iter().ne((0..128).map(|i| i ^ 64)));
}

#[test]
fn a_wave_that_has_ended_is_not_waited_for() {
    let text = "v_mov_b32 v1, 1; v_cmp_gt_u32 vcc, 64, v40; s_cbranch_vccz done; s_barrier; s_barrier; done:";
    test("gfx900", text).items(192).gives(|_| 1);
}

#[test]
fn one_wave_is_the_first_to_signal() {
    let text =
        "s_barrier_signal_isfirst -1; s_barrier_wait -1; s_cselect_b32 s8, 1, 0; v_mov_b32 v1, s8";
    assert_eq!(test("gfx1200", text).items(128).buffers()[0].iter().sum::<u32>(), 32);
}

#[test]
fn a_named_barrier_counts_its_own_members() {
    let named = |members: u32| {
        let join =
            format!("s_mov_b32 m0, {:#x}; s_barrier_init m0; s_barrier_join 1", members << 16 | 1);
        exchange(
            "gfx1250",
            &format!(
                "{join}; s_barrier_signal -1; s_barrier_wait -1; s_barrier_signal 1; s_barrier_wait 1"
            ),
        )
    };
    named(4).gives(|i| i ^ 64);
    named(5).stops(ErrorKind::Deadlock, &["barrier 1 cannot complete", "4 of 5"]);
}

#[test]
fn a_wait_with_no_signal_is_stuck() {
    let text = "v_cmp_gt_u32 vcc_lo, 32, v40; s_cbranch_vccz skip; s_barrier_signal -1; skip:; s_barrier_wait -1";
    test("gfx1200", text)
        .items(64)
        .stops(ErrorKind::Deadlock, &["1 of 2 signals", "wave 1 waits in `s_barrier_wait"]);
}

#[test]
fn a_wave_can_spin_on_another() {
    let text = "v_mov_b32 v2, 0; v_cmp_gt_u32 vcc, 64, v40; s_cbranch_vccz spin; global_store_dword v2, v2, s[42:43]
        spin:; global_load_dword v1, v2, s[42:43] glc; v_cmp_eq_u32 vcc, 0, v1; s_cbranch_vccz spin";
    (0..4).for_each(|seed| Test { seed, ..test("gfx900", text).items(128) }.gives(|_| 0));
}
