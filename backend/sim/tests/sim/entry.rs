//! What a wave finds when it starts.

use gfxc_sim::{Argument, ErrorKind, Launch, Program};
use gfxc_targets::EntryValue::*;

use crate::harness::{Test, dwords, test};

/// Bits of the descriptor.
const USER_SGPRS: usize = 52 * 8 + 1;
const PROPERTIES: usize = 56 * 8;
const PRELOAD: usize = 58 * 8;

#[test]
fn everything_else_is_seeded_junk() {
    for text in ["v_mov_b32 v1, v7", "v_mov_b32 v1, s20", "ds_read_b32 v1, v41"] {
        let with = |seed| Test { seed, ..test("gfx900", text) }.buffers();
        assert_eq!(with(1), with(1));
        assert_ne!(with(1), with(2));
    }
}

#[test]
fn exec_holds_the_live_lanes() {
    test("gfx900", "s_bcnt1_i32_b64 s8, exec; v_mov_b32 v1, s8")
        .items(70)
        .gives(|i| if i < 64 { 64 } else { 6 });
}

/// The last workgroup's results stay, and of those the last row's.
fn in_three_dimensions(processor: &str, text: &str) -> Test {
    let needs = vec![WorkgroupIdY, WorkgroupIdZ, WorkitemIdZ, DispatchPtr];
    Test { grid: [2, 3, 4], block: [5, 3, 2], needs, ..test(processor, text) }
}

#[test]
fn work_item_ids_are_separate_or_packed() {
    in_three_dimensions("gfx900", "v_lshl_add_u32 v1, v2, 4, v1").gives(|_| 0x12);
    in_three_dimensions("gfx942", "v_mov_b32 v1, v0").gives(|i| 1 << 20 | 2 << 10 | i);
}

#[test]
fn workgroup_ids_follow_the_user_sgprs_or_are_in_trap_registers() {
    let digits = |[x, y, z]: [&str; 3]| {
        format!("v_mov_b32 v1, {x}; v_lshl_add_u32 v1, {y}, 4, v1; v_lshl_add_u32 v1, {z}, 8, v1")
    };
    in_three_dimensions("gfx900", &digits(["s4", "s5", "s6"])).gives(|_| 0x321);
    in_three_dimensions("gfx1100", &digits(["s13", "s14", "s15"])).gives(|_| 0x321);
    in_three_dimensions("gfx1200", &digits(["ttmp9", "ttmp7", "0"])).gives(|_| 0x30_0021);
    test("gfx1200", "v_bfe_u32 v1, ttmp8, 25, 5").items(96).gives(|i| i / 32);
}

#[test]
fn the_dispatch_packet_and_the_hidden_arguments_describe_the_launch() {
    let read = |base: &str| {
        let test = in_three_dimensions("gfx900", &format!("global_load_dword v1, v41, {base}"));
        let (program, mut arguments) =
            (Program::load(&test.code_object()).unwrap(), test.arguments());
        program.run("k", &test.launch().lds(40), &mut arguments).unwrap();
        dwords(arguments[0].bytes())
    };
    assert_eq!(read("s[0:1] offset:4"), [3 << 16 | 5, 2, 10, 9, 8]);
    assert_eq!(read("s[0:1] offset:28")[0], 1024 + 40);
    assert_eq!(read("s[2:3] offset:16"), [2, 3, 4, 3 << 16 | 5, 2]);
    assert_eq!(read("s[2:3] offset:80")[0] as u16, 3);
    assert_eq!(read("s[2:3] offset:136")[0], 40);
}

#[test]
fn arguments_can_be_preloaded() {
    // Two dwords from the third on, which makes four user SGPRs in place of two.
    let flipped = vec![PRELOAD + 1, PRELOAD + 8, USER_SGPRS + 1, USER_SGPRS + 2];
    Test { flipped, ..test("gfx1250", "global_load_b32 v1, v41, s[2:3]") }.gives(|i| 100 + i);
    let uncounted = Test { flipped: vec![PRELOAD + 1], ..test("gfx1250", "") };
    uncounted.stops(ErrorKind::Object, &["4 user SGPRs, but counts 2"]);
}

#[test]
fn the_rare_inputs_arrive_in_order() {
    let flipped = vec![PROPERTIES + 6, USER_SGPRS, 52 * 8 + 10];
    let rare =
        |text| Test { flipped: flipped.clone(), scratch: 24, ..test("gfx942", text) }.items(128);
    rare("v_mov_b32 v1, s2").gives(|_| 24);
    rare("v_mov_b32 v1, s4").gives(|i| u32::from(i < 64) << 31 | 2);
}

#[test]
fn a_register_that_the_descriptor_does_not_count_is_an_error() {
    let fewer = Test { flipped: vec![48 * 8 + 3], ..test("gfx900", "") };
    fewer.stops(ErrorKind::Fault, &["v40 is beyond the 12"]);
}

#[test]
fn a_launch_must_fit_the_kernel() {
    let test = test("gfx900", "");
    let program = Program::load(&test.code_object()).unwrap();
    let refusal = |kernel, launch: Launch, arguments: &mut [Argument]| {
        let before = arguments.to_vec();
        let error = program.run(kernel, &launch, arguments).unwrap_err();
        assert_eq!((error.kind(), &*arguments), (ErrorKind::Launch, &*before), "{error}");
        error.to_string()
    };
    let (launch, arguments) = (|| test.launch(), &mut test.arguments());
    assert_eq!(refusal("j", launch(), arguments), "there is no kernel `j`, only `k`");
    assert_eq!(refusal("k", launch(), &mut arguments[..1]), "`k` takes 2 arguments, not 1");
    assert!(refusal("k", Launch::new([1; 3], [32, 33, 1]), arguments).contains("at most 1024"));
    assert!(refusal("k", Launch::new([1, 0, 1], [1; 3]), arguments).contains("work-items in y"));
    assert!(
        refusal("k", Launch::new([u32::MAX; 3], [2; 3]), arguments).contains("work-items in x")
    );
    assert!(refusal("k", launch().lds(u32::MAX), arguments).contains("gfx900 has 65536"));
    arguments[1] = Argument::Value(vec![0; 4]);
    assert_eq!(
        refusal("k", launch(), arguments),
        "argument 2 of `k` must be a buffer, not a value of 4 bytes"
    );
    let huge = program.run("k", &Launch::new([u32::MAX; 3], [1; 3]), arguments);
    assert_eq!(huge.unwrap_err().kind(), ErrorKind::StepLimit);
}
