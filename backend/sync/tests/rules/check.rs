//! The checker and its fixes, on whole files of assembly.
//!
//! `|` separates lines. A line that starts with `+` is left out, and the fix must add it.

use std::path::Path;

use gfxc_mc::assembler::{Assembled, Options, assemble};
use gfxc_sync::check::{Error, Listing, Severity, check, fix};

use crate::listing::target;

const LOAD: &str = "global_load_dword v1, v0, s[0:1]";

fn assembled(name: &str, text: &str) -> Assembled {
    let options = Options { target: Some(target(name)), listing: true, ..Options::default() };
    let assembled = assemble(Path::new("-"), text.as_bytes(), &options);
    assert_eq!(assembled.errors().next(), None, "{text}");
    assembled
}

fn lines(text: &str, keep_added: bool) -> String {
    let lines =
        text.split(['|', '\n']).map(str::trim).filter(|line| keep_added || !line.starts_with('+'));
    lines.map(|line| format!("{}\n", line.trim_start_matches('+'))).collect()
}

fn fixed(name: &str, text: &str) -> Result<Option<String>, Error> {
    let fixed = fix(text.as_bytes(), &assembled(name, text), false)?;
    Ok(fixed.map(|text| String::from_utf8(text).unwrap()))
}

/// Each finding of this severity as `rule first second cure`, with line numbers.
fn findings(name: &str, severity: Severity, text: &str) -> Vec<String> {
    let assembled = assembled(name, &lines(text, false));
    let listing = Listing::new(&assembled);
    let found = check(&assembled.object, severity != Severity::Error).unwrap();
    let found = found.iter().filter(|finding| finding.severity == severity).map(|it| {
        let line = |offset| listing.at(it.section, offset).map_or(0, |listed| listed.line);
        let cure = it.cure.iter().flat_map(|cure| cure.lines(&it.target)).collect::<Vec<_>>();
        format!("{} {} {} {}", it.rule, it.first.map_or(0, line), line(it.second), cure.join("; "))
    });
    found.map(|text| text.trim().to_owned()).collect()
}

#[track_caller]
fn expect(name: &str, text: &str) {
    let (before, after) = (lines(text, false), lines(text, true));
    let found = fixed(name, &before).unwrap().unwrap_or_else(|| before.clone());
    assert!(found == after, "expected:\n{after}\nfound:\n{found}");
    assert_eq!(findings(name, Severity::Error, &before).is_empty(), before == after);
    assert_eq!(fixed(name, &after).unwrap(), None);
}

#[test]
fn a_finding_names_both_instructions_its_rule_and_its_cure() {
    let text = format!(
        "{LOAD} | ds_read_b32 v2, v0 | global_store_dword v0, v0, s[0:1] | v_add_f32 v3, v1, v2
         v_readfirstlane_b32 s0, v3 | s_nop 1 | {LOAD} | s_endpgm"
    );
    assert_eq!(
        findings("gfx900 -xnack", Severity::Error, &text),
        [
            "vector_load 1 4 s_waitcnt vmcnt(1)",
            "lds_access 2 4 s_waitcnt lgkmcnt(0)",
            "valu_scalar_then_vmem 5 7 s_nop 2"
        ]
    );
}

#[test]
fn the_first_instruction_is_that_of_the_guilty_path() {
    let text = format!(
        "s_cbranch_scc0 1f | {LOAD} | s_branch 2f | 1: {LOAD} | s_waitcnt vmcnt(0) | 2: v_mov_b32 v2, v1 | s_endpgm"
    );
    assert_eq!(findings("gfx1030", Severity::Error, &text), ["vector_load 2 6 s_waitcnt vmcnt(0)"]);
    let text = "v_mov_b32 v0, s0 | s_mov_b32 s0, 0 | s_mov_b32 s1, 0 | s_mov_b32 s2, s1 | s_endpgm";
    assert_eq!(
        findings("gfx1201", Severity::Error, text),
        ["marked_salu_write 3 4 s_wait_alu depctr_sa_sdst(0)"]
    );
}

#[test]
fn loops_and_long_jumps_are_followed() {
    expect(
        "gfx1030",
        &format!(
            "k: | .Ltop: | +s_waitcnt vmcnt(0) | v_mov_b32 v2, v1 | {LOAD} | s_cbranch_scc0 .Ltop | s_endpgm"
        ),
    );
    expect(
        "gfx1030",
        &format!(
            "k: | {LOAD} | s_getpc_b64 s[4:5] | .Lpc: | s_add_u32 s4, s4, (.Lfar-.Lpc)&4294967295
             s_addc_u32 s5, s5, (.Lfar-.Lpc)>>32 | s_setpc_b64 s[4:5] | .long 0xffffffff
             .Lfar: | +s_waitcnt vmcnt(0) | v_mov_b32 v2, v1 | s_endpgm"
        ),
    );
}

#[test]
fn a_subroutine_is_followed_for_each_caller() {
    expect(
        "gfx1030",
        &format!(
            "helper: | global_load_dword v5, v0, s[0:1] | +s_waitcnt vmcnt(1) | v_mov_b32 v2, v1 | s_setpc_b64 s[8:9]
             k: | {LOAD} | global_load_dword v6, v0, s[0:1] | s_call_b64 s[8:9], helper
             +s_waitcnt vmcnt(1) | v_mov_b32 v2, v6 | {LOAD} | s_call_b64 s[8:9], helper
             +s_waitcnt vmcnt(0) | v_mov_b32 v2, v5 | s_endpgm"
        ),
    );
}

#[test]
fn a_declared_function_keeps_to_the_convention() {
    expect(
        "gfx1030",
        &format!(
            ".type f,@function | f: | +s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0) | {LOAD} | +s_waitcnt vmcnt(0) | s_setpc_b64 s[30:31]
             .type k,@function | k: | {LOAD} | s_getpc_b64 s[4:5] | s_add_u32 s4, s4, f@rel32@lo+4
             s_addc_u32 s5, s5, f@rel32@hi+12 | s_swappc_b64 s[30:31], s[4:5] | v_mov_b32 v2, v1 | s_endpgm"
        ),
    );
}

#[test]
fn a_tail_call_leaves_the_waiting_to_its_callee() {
    expect(
        "gfx1030",
        &format!(
            ".type f,@function | f: | s_waitcnt 0 | {LOAD} | s_getpc_b64 s[4:5]
             s_add_u32 s4, s4, g@rel32@lo+4 | s_addc_u32 s5, s5, g@rel32@hi+12 | s_setpc_b64 s[4:5]"
        ),
    );
}

#[test]
fn an_index_is_not_taken_to_reach_every_register() {
    let text = format!("{LOAD} | v_movrels_b32 v2, v8 | s_endpgm");
    expect("gfx1030", &text);
    assert_eq!(findings("gfx1030", Severity::Note, &text), ["vector_load 1 2 s_waitcnt vmcnt(0)"]);
}

#[test]
fn register_numbers_follow_their_high_bits_on_each_path() {
    let start = "s_set_vgpr_msb 0x40 | ds_load_b32 v1, v0";
    expect(
        "gfx1250",
        &format!(
            "{start} | s_set_vgpr_msb 0 | v_mov_b32 v2, v1 | s_set_vgpr_msb 1 | +s_wait_dscnt 0x0 | v_mov_b32 v2, v1 | s_endpgm"
        ),
    );
    expect(
        "gfx1250",
        &format!(
            "{start} | s_cbranch_scc0 1f | s_set_vgpr_msb 1 | 1: | +s_wait_dscnt 0x0 | v_mov_b32 v2, v1 | s_endpgm"
        ),
    );
}

#[test]
fn the_halves_of_a_pair_are_one_instruction() {
    expect(
        "gfx1100",
        "ds_load_b32 v3, v0 | +s_waitcnt lgkmcnt(0) | s_delay_alu instid0(VALU_DEP_1)
         v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v3 | s_endpgm",
    );
    let pairs = "v_dual_mov_b32 v4, v6 :: v_dual_mov_b32 v5, v7 |".repeat(5);
    expect(
        "gfx1100",
        &format!(
            "v_rcp_f32 v0, v1 | {pairs} +s_waitcnt_depctr depctr_va_vdst(0) | v_mov_b32 v2, v0 | s_endpgm"
        ),
    );
}

#[test]
fn no_wait_goes_inside_a_clause() {
    expect(
        "gfx1030",
        &format!(
            "{LOAD} | global_load_dword v2, v0, s[0:1] | +s_waitcnt vmcnt(1) | s_clause 1
             global_load_dword v3, v0, s[0:1] | global_load_dword v4, v1, s[0:1] | s_endpgm"
        ),
    );
    let dependent =
        lines(&format!("s_clause 1 | {LOAD} | global_load_dword v4, v1, s[0:1] | s_endpgm"), false);
    assert!(matches!(fixed("gfx1030", &dependent), Err(Error::CannotFix { offset: 12, .. })));
}

#[test]
fn the_expert_mode_leaves_more_to_software() {
    let body = |wait: fn(&str) -> String| {
        let (result, source) = (wait("va_vdst(1)"), wait("vm_vsrc(0)"));
        format!(
            "v_mov_b32 v0, 0 | v_mov_b32 v9, 0 | {result} ds_store_b32 v0, v0 | {source} v_mov_b32 v0, 0 | s_endpgm"
        )
    };
    expect("gfx1201", &body(|_| String::new()));
    let waits = body(|field| format!("+s_wait_alu depctr_{field} |"));
    expect("gfx1201", &format!("s_setreg_imm32_b32 hwreg(26, 0, 2), 2 | {waits}"));
}

#[test]
fn a_macro_gets_what_its_neediest_use_lacks() {
    expect(
        "gfx1030",
        &format!(
            ".macro use reg | +s_waitcnt vmcnt(0) | v_mov_b32 v9, \\reg | .endm
             {LOAD} | global_load_dword v2, v0, s[0:1] | use v1 | use v2 | s_endpgm"
        ),
    );
}

#[test]
fn the_text_keeps_its_form() {
    let before = format!(
        "\u{feff}  {LOAD} ; λ\r\n  v_mov_b32 v2, v1 // ü\r\n {LOAD}\r\nend: v_mov_b32 v2, v1"
    );
    let after = format!(
        "\u{feff}  {LOAD} ; λ\r\n  s_waitcnt vmcnt(0)\r\n  v_mov_b32 v2, v1 // ü\r\n {LOAD}\r\n\
         end: s_waitcnt vmcnt(0)\r\n\tv_mov_b32 v2, v1"
    );
    assert_eq!(fixed("gfx1030", &before).unwrap(), Some(after));
}

#[test]
fn distances_stay_right() {
    let wait = "+s_wait_alu depctr_sa_sdst(0)";
    let address = |low, high| {
        format!(
            "v_mov_b32 v0, s0 | s_getpc_b64 s[0:1] | {wait} | s_sext_i32_i16 s1, s1
             s_add_co_u32 s0, s0, table@rel32@lo+{low} | {wait} | s_add_co_ci_u32 s1, s1, table@rel32@hi+{high} | s_endpgm"
        )
    };
    assert_eq!(
        fixed("gfx1201", &lines(&address(8, 16), false)).unwrap(),
        Some(lines(&address(12, 24), true))
    );
    // These addends were written with the waits in mind.
    expect("gfx1201", &address(12, 24));

    let by_number =
        lines(&format!("{LOAD} | s_cbranch_scc0 2 | s_nop 0 | v_mov_b32 v2, v1 | s_endpgm"), false);
    assert!(matches!(fixed("gfx1030", &by_number), Err(Error::CannotFix { offset: 8, .. })));
}

#[test]
fn rules_that_llvm_lacks_are_warnings() {
    let text = "v_cmp_eq_u32 vcc, v0, v1 | v_mov_b32 v3, vcc_lo | s_endpgm";
    expect("gfx900", text);
    assert_eq!(findings("gfx900", Severity::Warning, text), ["valu_vcc_then_data 1 2 s_nop 0"]);
}

#[test]
fn what_machine_code_does_not_show_is_a_note() {
    let text = "global_load_lds_dword v[0:1], off | ds_read_b32 v2, v3 | ds_write_b32 v3, v3 | s_barrier | s_endpgm";
    expect("gfx942", text);
    assert_eq!(
        findings("gfx942", Severity::Note, text),
        [
            "lds_after_direct_load 1 2 s_waitcnt vmcnt(0)",
            "lds_before_barrier 3 4 s_waitcnt lgkmcnt(0)"
        ]
    );
}

#[test]
fn what_is_stronger_than_needed_is_a_note() {
    let text = format!(
        "{LOAD} | global_load_dword v2, v0, s[0:1] | s_waitcnt vmcnt(0) lgkmcnt(0) | v_readfirstlane_b32 s0, v1
         s_nop 7 | global_store_dword v0, v0, s[0:1] | s_nop 0 | ds_write_b32 v0, v0 | s_waitcnt lgkmcnt(0) | s_barrier | s_endpgm"
    );
    assert_eq!(
        findings("gfx942 -xnack", Severity::Note, &text),
        [
            "stronger_than_needed 0 3 s_waitcnt vmcnt(1)",
            "stronger_than_needed 0 5 s_nop 4",
            "stronger_than_needed 0 7"
        ]
    );
}

#[test]
fn code_that_cannot_be_followed_is_reported() {
    let text = ".type k,@function | k: | s_nop 0 | .long 0xffffffff | s_endpgm";
    assert_eq!(findings("gfx1030", Severity::Error, text), ["unknown_instruction 0 0"]);
}

#[test]
fn too_many_paths_are_refused() {
    // Each subroutine calls the next twice.
    let level = |n: u32| {
        let call = format!("s_call_b64 s[{}:{}], .L{}", 2 * n + 2, 2 * n + 3, n + 1);
        format!(".L{n}: | {call} | {call} | s_setpc_b64 s[{}:{}] |", 2 * n, 2 * n + 1)
    };
    let levels: String = (0..30).map(level).collect();
    let text = lines(
        &format!("k: | s_call_b64 s[0:1], .L0 | s_endpgm | {levels} .L30: | s_setpc_b64 s[60:61]"),
        false,
    );
    assert!(matches!(check(&assembled("gfx1030", &text).object, false), Err(Error::TooManyPaths)));
}

#[test]
fn an_instruction_that_breaks_a_constraint_is_found_and_its_neighbour_is_not() {
    use Severity::{Error, Note, Warning};
    for (name, severity, rule, broken, sound) in [
        (
            "gfx942",
            Error,
            "negative_scratch_offset",
            "scratch_load_dword v0, off, s0 offset:-4",
            "scratch_load_dword v0, v1, off offset:-4",
        ),
        (
            "gfx90a",
            Note,
            "shift_amount_at_block_end",
            "v_lshlrev_b64 v[0:1], v15, v[2:3]",
            "v_lshlrev_b64 v[0:1], s15, v[2:3]",
        ),
        (
            "gfx942",
            Error,
            "short_byte_conversion",
            "v_cvt_f32_fp8_e32 v0, v1",
            "v_cvt_f32_fp8_e64 v0, v1",
        ),
        ("gfx1010", Error, "branch_over_63_words", "s_cbranch_scc0 63", "s_cbranch_scc0 62"),
        (
            "gfx1010",
            Error,
            "flat_access_offset",
            "flat_load_dword v0, v[2:3] offset:4",
            "global_load_dword v0, v[2:3], off offset:4",
        ),
        (
            "gfx1010",
            Error,
            "unaligned_scratch_offset",
            "scratch_load_ubyte v0, v1, off offset:-3",
            "scratch_load_ubyte v0, v1, off offset:-4",
        ),
        ("gfx1010", Error, "instruction_prefetch", "s_inst_prefetch 1", "s_setprio 1"),
        (
            "gfx1010",
            Note,
            "wide_lds_access",
            "ds_read_b64 v[0:1], v2",
            "ds_read2_b32 v[0:1], v2 offset1:1",
        ),
        (
            "gfx1100",
            Note,
            "scratch_offsets_carry",
            "scratch_load_b32 v0, v1, s0",
            "scratch_load_b32 v0, v1, off",
        ),
        (
            "gfx1100",
            Warning,
            "wide_multiply_overlap",
            "v_mad_u64_u32 v[0:1], null, v1, v2, 0",
            "v_mad_u64_u32 v[0:1], null, v3, v2, 0",
        ),
        ("gfx1100", Note, "ignored_trap", "s_trap 2", "s_trap 3"),
    ] {
        let found = |text| findings(name, severity, &format!("{text} | s_endpgm"));
        assert_eq!(found(broken), [format!("{rule} 0 1")]);
        assert_eq!(found(sound), [""; 0], "{sound}");
    }
}

#[test]
fn the_global_data_share_is_waited_for_at_once() {
    expect(
        "gfx900",
        "s_mov_b32 m0, 0 | +s_nop 0 | ds_gws_init v0 gds | +s_waitcnt lgkmcnt(0) | s_setprio 0
         +s_waitcnt expcnt(0) | v_mov_b32 v0, 0 | s_endpgm",
    );
}

#[test]
fn scalar_stores_are_written_back_before_the_end() {
    for name in ["gfx900 -xnack", "gfx1010 -xnack"] {
        expect(name, "s_store_dword s0, s[2:3], 0 | +s_dcache_wb | s_endpgm");
    }
}

#[test]
fn an_interpolation_waits_for_its_attribute_by_itself() {
    for name in ["gfx1100", "gfx1201"] {
        let errors = |wait: u8| {
            let load = if name == "gfx1100" { "lds_param_load" } else { "ds_param_load" };
            let text = format!(
                "{load} v1, attr0.x | {load} v2, attr0.y
                 v_interp_p10_f32 v3, v1, v0, v1 wait_exp:{wait} | s_endpgm"
            );
            findings(name, Severity::Error, &text).len()
        };
        assert_eq!([0, 1, 2, 7].map(errors), [0, 0, 1, 1]);
    }
}

/// LLVM takes a write of one half for the register's latest value.
#[test]
fn writing_half_a_register_ends_partial_forwarding_only_for_llvm() {
    let text = "v_mov_b32 v2, 0 | s_mov_b64 exec, s[6:7] | v_cvt_f16_f32 v4.l, v4
        v_cvt_f16_f32 v2.l, v5 | v_perm_b32 v2, v2, v4, 0x5040100 | s_endpgm";
    let found = |severity| findings("gfx1100 +wavefrontsize64", severity, text).len();
    assert_eq!([Severity::Error, Severity::Warning].map(found), [0, 1]);
}
