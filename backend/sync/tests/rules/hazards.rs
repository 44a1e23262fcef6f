//! Hazards and their cures.

use gfxc_sync::{FunctionKind, find_hazards, fix_hazards, synchronize};

use crate::listing::{check, input, target};

const DPP: &str = "v_mov_b32_dpp v2, v1 row_shr:1 row_mask:0xf bank_mask:0xf";

#[track_caller]
fn kernel(targets: &[&str], text: &str) {
    check(fix_hazards, FunctionKind::Kernel, targets, text);
}

/// The `s_nop` that is still needed when `gap` of `states` wait states are there.
fn nops(states: usize, gap: usize) -> String {
    if gap < states { format!("+s_nop {};", states - gap - 1) } else { String::new() }
}

#[test]
fn windows_hold_at_every_distance_and_on_every_path() {
    let gfx9: &[&str] = &["gfx900 -xnack", "gfx90a -xnack"];
    let cdna3: &[&str] = &["gfx942 -xnack", "gfx950 -xnack"];
    let cases = [
        (gfx9, "v_readfirstlane_b32 s1, v0", "global_load_dword v1, v0, s[0:1]", 5),
        (gfx9, "v_readfirstlane_b32 s1, v0", "s_load_dword s2, s[0:1], 0", 0),
        (gfx9, "v_readfirstlane_b32 s1, v0", "v_readlane_b32 s2, v0, s1", 4),
        (gfx9, "v_readfirstlane_b32 s1, v0", "v_writelane_b32 v0, s1, 0", 0),
        (gfx9, "v_cmp_eq_u32 vcc, v0, v1", "v_div_fmas_f32 v0, v1, v2, v3", 4),
        (gfx9, "v_cmp_eq_u32 vcc, v0, v1", "v_mov_b32 v3, vcc_lo", 1),
        (gfx9, "v_cmp_eq_u32 vcc, v0, v1", "v_cndmask_b32 v3, v0, v1, vcc", 0),
        (gfx9, "v_cmp_eq_u32 vcc, v0, v1", "v_mov_b32 v3, src_vccz", 5),
        (gfx9, "v_mov_b32 v1, 0", DPP, 2),
        (gfx9, "v_mov_b32 v2, 0", DPP, 2),
        (gfx9, "v_cmpx_eq_u32 vcc, v0, v1", DPP, 5),
        (gfx9, "s_mov_b64 exec, 0", DPP, 0),
        (gfx9, "global_store_dwordx3 v0, v[4:6], s[0:1]", "v_mov_b32 v6, 0", 1),
        (gfx9, "global_store_dwordx2 v0, v[4:5], s[0:1]", "v_mov_b32 v5, 0", 0),
        (gfx9, "buffer_store_dwordx4 v[4:7], off, s[0:3], s4", "v_mov_b32 v6, 0", 0),
        (gfx9, "s_mov_b32 m0, 0", "s_sendmsg 1", 1),
        (gfx9, "s_setreg_b32 hwreg(1, 0, 4), s0", "s_getreg_b32 s1, hwreg(1, 4, 4)", 2),
        (gfx9, "s_setreg_b32 hwreg(1, 0, 4), s0", "s_getreg_b32 s1, hwreg(2, 0, 4)", 0),
        (cdna3, "v_dot2_f32_f16 v0, v1, v2, v3", "global_store_dword v4, v0, s[0:1]", 3),
        (cdna3, "v_dot2_f32_f16 v0, v1, v2, v3", "v_dot2_f32_f16 v4, v1, v0, v3", 3),
        (&["gfx90a"], "v_dot2_f32_f16 v0, v1, v2, v3", "v_dot2_f32_f16 v0, v1, v2, v0", 0),
        (cdna3, "v_rcp_f32 v0, v1", "v_mov_b32 v2, v0", 1),
        (cdna3, "v_rcp_f32 v0, v1", "v_sqrt_f32 v2, v0", 0),
        (cdna3, "v_mov_b32_sdwa v0, v1 dst_sel:WORD_1", "v_mov_b32 v0, 0", 1),
        (cdna3, "v_mov_b32_sdwa v0, v1 src0_sel:WORD_1", "v_mov_b32 v2, v0", 0),
        (cdna3, "v_cmp_eq_u32 vcc, v0, v1", "v_cndmask_b32 v3, v0, v1, vcc", 2),
        (cdna3, "v_cmpx_eq_u32 vcc, v0, v1", "v_readfirstlane_b32 s0, v3", 4),
        (cdna3, "v_mov_b32 v3, 0", "v_readfirstlane_b32 s0, v3", 1),
        (cdna3, "global_store_dwordx3 v0, v[4:6], s[0:1]", "v_mov_b32 v6, 0", 2),
        (cdna3, "buffer_store_dwordx4 v[4:7], off, s[0:3], s4", "v_mov_b32 v6, 0", 1),
        (&["gfx950"], "v_cmpx_eq_u32 vcc, v0, v1", "v_permlane32_swap_b32 v2, v3", 4),
        (&["gfx950"], "v_mov_b32 v2, 0", "v_permlane16_swap_b32 v2, v3", 2),
        (&["gfx1010", "gfx1030"], "global_atomic_fmax v0, v1, s[0:1]", "s_denorm_mode 0", 3),
        (&["gfx1030", "gfx1100"], "v_mov_b32 v1, 0", DPP, 0),
    ];
    for (targets, first, second, states) in cases {
        for gap in 0..=states + 1 {
            let filler = "s_mov_b32 s20, 0;".repeat(gap);
            kernel(targets, &format!("{first}; {filler} {} {second}", nops(states, gap)));
            // A branch is one more wait state. The longer arm and the jump that it skips are not.
            let cure = nops(states, gap + 1);
            kernel(
                targets,
                &format!(
                    "{first}; {filler} s_cbranch_scc0 2; s_branch 1; 1:; s_nop 7; 2:; {cure} {second}"
                ),
            );
            kernel(
                targets,
                &format!("1:; {cure} {second}; s_nop 7; {first}; {filler} s_cbranch_scc0 1"),
            );
        }
    }
}

#[test]
fn nops_waits_and_cures_are_wait_states() {
    kernel(
        &["gfx900"],
        &format!(
            "v_readfirstlane_b32 s1, v0; s_nop 1; s_waitcnt 0; +s_nop 1; global_load_dword v5, v0, s[0:1]
             v_readfirstlane_b32 s1, v0; v_mov_b32 v1, 0; +s_nop 1; {DPP}; +s_nop 0; global_load_dword v6, v0, s[0:1]"
        ),
    );
}

#[test]
fn runs_that_cannot_be_replayed_are_broken() {
    let vector = |cure| {
        format!(
            "global_load_dword v1, v0, s[0:1]; global_load_dword v2, v9, s[0:1]; {cure} global_load_dword v0, v3, s[0:1]
             {cure} global_store_dword v4, v4, s[0:1]; v_nop; global_load_dword v5, v5, s[0:1]; {cure} global_load_dword v6, v7, s[0:1]"
        )
    };
    kernel(&["gfx900", "gfx942 +xnack"], &vector("+s_nop 0;"));
    kernel(&["gfx900 -xnack", "gfx1030"], &vector(""));
    let scalar =
        |cure| format!("s_load_dword s4, s[0:1], 0; {cure} s_load_dwordx2 s[2:3], s[2:3], 0");
    kernel(&["gfx900", "gfx1010"], &scalar("+s_nop 0;"));
    kernel(&["gfx1010 -xnack", "gfx1030"], &scalar(""));
}

#[test]
fn gfx101x_hazards_last_until_something_ends_them() {
    let far = "s_nop 15; s_nop 15;";
    let cases = [
        (
            "global_store_dword v0, v0, s[0:1]",
            "v_nop",
            "s_waitcnt_depctr depctr_vm_vsrc(0)",
            "s_mov_b32 s1, 0",
        ),
        (
            "s_load_dword s4, s[0:1], 0",
            "s_waitcnt lgkmcnt(0)",
            "s_mov_b32 null, 0",
            "v_readfirstlane_b32 s1, v0",
        ),
        (
            "s_mov_b32 s0, exec_lo",
            "v_cmp_eq_u32 vcc_lo, v0, v1",
            "s_waitcnt_depctr depctr_sa_sdst(0)",
            "v_cmpx_eq_u32 v0, v1",
        ),
        (
            "ds_write_b32 v0, v0; s_branch 1; 1:",
            "ds_write_b32 v0, v0",
            "s_waitcnt_vscnt null, 0",
            "global_store_dword v0, v0, s[0:1]",
        ),
        (
            "v_cmpx_eq_u32 v0, v1; v_nop",
            "v_mov_b32 v5, 0",
            "v_mov_b32 v1, v1",
            "v_permlane16_b32 v2, v1, s0, s0",
        ),
    ];
    for (first, end, cure, second) in cases {
        kernel(&["gfx1010"], &format!("{first}; {far} +{cure}; {second}"));
        kernel(&["gfx1010"], &format!("{first}; {end}; {second}"));
        kernel(&["gfx1030"], &format!("{first}; {second}"));
    }
}

#[test]
fn a_transcendental_result_has_two_distances() {
    let cure = "+s_waitcnt_depctr depctr_va_vdst(0);";
    let case = |between: &str, cure| format!("v_rcp_f32 v0, v1; {between} {cure} v_mov_b32 v2, v0");
    kernel(&["gfx1100"], &case(&"v_mov_b32 v5, 0;".repeat(5), cure));
    kernel(&["gfx1100"], &case(&"v_mov_b32 v5, 0;".repeat(6), ""));
    kernel(&["gfx1100"], &case("v_exp_f32 v5, v6;", cure));
    kernel(&["gfx1100"], &case("v_exp_f32 v5, v6; v_exp_f32 v7, v6;", ""));
    kernel(&["gfx1100"], &case("ds_store_b32 v5, v6;", ""));
    kernel(&["gfx1151"], &case("", ""));
}

#[test]
fn a_cure_is_checked_against_the_other_rules() {
    kernel(
        &["gfx1100"],
        "v_rcp_f32 v1, v0; v_cmpx_eq_u32 v0, v0
         +s_waitcnt_depctr depctr_va_vdst(0); +v_mov_b32 v1, v1; v_permlane16_b32 v2, v1, s0, s0",
    );
    let text =
        "+s_wait_loadcnt_dscnt 0; +s_wait_kmcnt 0; global_store_b32 v1, v1, s[0:1]; v_nop; v_nop
                +s_wait_xcnt 0; +v_mov_b32 v1, v1; v_permlane16_b32 v2, v1, s0, s0";
    check(synchronize, FunctionKind::Callable, &["gfx1250"], text);
}

#[test]
fn partial_forwarding_bounds_each_gap() {
    for (between, after) in [(0, 0), (2, 4), (3, 0), (0, 5)] {
        let fill = |count| "v_mov_b32 v9, 0;".repeat(count);
        let text = |cure| {
            format!(
                "v_mov_b32 v0, 0; {} s_mov_b32 exec_lo, -1; {} v_mov_b32 v1, 0; {} {cure} v_add_f32 v2, v0, v1",
                fill(between / 2),
                fill(between - between / 2),
                fill(after)
            )
        };
        let cure =
            if between <= 2 && after <= 4 { "+s_waitcnt_depctr depctr_va_vdst(0);" } else { "" };
        kernel(&["gfx1100 +wavefrontsize64", "gfx1151 +wavefrontsize64"], &text(cure));
        kernel(&["gfx1100", "gfx1201 +wavefrontsize64"], &text(""));
    }
}

#[test]
fn an_overwritten_lane_mask_is_cured_afterwards() {
    let wait = "s_waitcnt_depctr depctr_sa_sdst(0) depctr_va_sdst(0) depctr_va_vcc(0)";
    kernel(
        &["gfx1100 +wavefrontsize64"],
        &format!(
            "v_cndmask_b32 v0, v1, v2, s[2:3]; v_cndmask_b32 v0, v1, v2, vcc
             v_add_f32 v0, s4, v0; s_mov_b32 s4, 0; s_mov_b32 s2, 0; +{wait}; s_mov_b32 s2, 1
             v_readfirstlane_b32 s3, v0; -s_waitcnt_depctr depctr_vm_vsrc(0); +{wait} depctr_vm_vsrc(0)
             s_mov_b32 vcc_lo, 0; s_waitcnt_depctr depctr_sa_sdst(0)
             v_cmp_eq_u32 vcc, v0, v1; +{wait}; 1:; s_endpgm"
        ),
    );
}

#[test]
fn a_branch_on_half_written_vcc_rewrites_it() {
    let text = |between| format!("s_mov_b32 vcc_hi, 0; 1:; {between} s_cbranch_vccz 2; 2:");
    kernel(&["gfx900", "gfx950"], &text("+s_mov_b64 vcc, vcc;"));
    kernel(&["gfx900"], &text("v_cmp_eq_u32 vcc, v0, v1;"));
    kernel(&["gfx1010 +wavefrontsize64"], &text(""));
}

#[test]
fn pairs_that_the_vector_alu_has_read_stay_marked() {
    kernel(
        &["gfx1201"],
        "s_mov_b32 s1, 0; v_mov_b32 v0, s1; s_load_b32 s9, s[4:5], 0
         s_mov_b32 s0, 0; s_mov_b32 s2, s1; +s_wait_alu depctr_sa_sdst(0); s_mov_b32 s3, s0
         s_mov_b32 s0, 0; s_load_b32 s8, s[4:5], 0; s_mov_b32 s3, s0
         v_readfirstlane_b32 s0, v0; s_mov_b32 s1, 0; +s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0); v_add_f32 v0, s0, s1
         v_add_co_ci_u32 v0, vcc_lo, v1, v2, vcc_lo; +s_wait_alu depctr_va_vcc(0); v_cndmask_b32 v0, v1, v2, vcc_lo",
    );
    kernel(
        &["gfx1201", "gfx1201 +wavefrontsize64"],
        "v_mov_b32 v0, vcc_lo; s_mov_b32 vcc_lo, 0; +s_wait_alu depctr_sa_sdst(0); s_mov_b32 s0, vcc_hi
         v_readfirstlane_b32 vcc_hi, v0; +s_wait_alu depctr_va_vcc(0); v_mov_b32 v0, vcc_lo",
    );
    kernel(&["gfx1250"], "v_mov_b32 v0, s1; s_mov_b32 s0, 0; s_mov_b32 s3, s0");
}

#[test]
fn hazards_are_settled_or_assumed_at_calls() {
    let callable = |targets, text: &str| check(fix_hazards, FunctionKind::Callable, targets, text);
    callable(&["gfx1201"], "s_mov_b32 s0, 0; +s_wait_alu depctr_sa_sdst(0); s_setpc_b64 s[30:31]");
    callable(
        &["gfx900"],
        &format!("+s_nop 1; {DPP}; v_readfirstlane_b32 s0, v0; +s_nop 3; s_setpc_b64 s[30:31]"),
    );
    callable(
        &["gfx900"],
        "global_load_dword v1, v0, s[0:1]; v_mov_b32 v0, 0; s_setpc_b64 s[30:31]",
    );
    kernel(
        &["gfx1201"],
        "s_mov_b32 s0, 0; s_swappc_b64 s[30:31], s[4:5]; s_mov_b32 s0, 0; +s_wait_alu depctr_sa_sdst(0); s_mov_b32 s1, s0",
    );
}

#[test]
fn gfx125x_counts_vector_instructions() {
    kernel(
        &["gfx1250"],
        "v_rcp_f32 v0, v1; s_nop 7; +v_nop; v_mov_b32 v2, v0; v_rcp_f32 v0, v1; +v_nop; v_mov_b32 v1, 0
         v_s_rcp_f32 s4, s5; +v_nop; v_mov_b32 v5, s4
         v_rcp_f32 v0, v1; v_mov_b32 v5, 0; v_mov_b32 v2, v0
         +s_wait_alu 0; s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS); s_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE)
         v_nop; +v_nop; s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 4, 4), s0; +s_nop 0; s_set_vgpr_msb 0",
    );
    for (writes, cure) in [(9, "+s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0);"), (10, "")] {
        let between = "s_mov_b32 s0, 0; v_mov_b32 v0, 0;".repeat(writes);
        kernel(
            &["gfx1250"],
            &format!("s_mov_b32 s102, 0; {between} {cure} s_mov_b32 s1, src_flat_scratch_base_lo"),
        );
    }
}

#[test]
fn freeing_registers_needs_a_nop() {
    kernel(
        &["gfx1100", "gfx1201"],
        "v_nop; +s_nop 0; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS); s_endpgm",
    );
}

#[test]
fn findings_name_their_rule_and_place() {
    let target = target("gfx900");
    let code = input(&target, &format!("s_nop 0; 1:; v_mov_b32 v1, 0; {DPP}"));
    let found = find_hazards(&target, &code, FunctionKind::Kernel);
    let found: Vec<_> =
        found.iter().map(|found| (found.block, found.position, found.rule.name)).collect();
    assert_eq!(found, [(1, 1, "write_then_dpp")]);
}
