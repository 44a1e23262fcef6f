//! How operands reach an operation and results leave it: EXEC, signs, halves, SDWA, DPP, indexing.

use gfxc_sim::ErrorKind;

use crate::harness::{section_start, test};

#[test]
fn inactive_lanes_keep_their_values_and_compare_as_false() {
    let text = "v_mov_b32 v1, 7; s_mov_b64 exec, 0xf0; v_add_u32 v1, v40, v40";
    test("gfx900", text).gives(|i| if (4..8).contains(&i) { 2 * i } else { 7 });
    let text =
        "s_mov_b64 exec, 0xf0; v_cmp_lt_u32 vcc, 5, v40; s_mov_b64 exec, -1; v_mov_b32 v1, vcc_lo";
    test("gfx900", text).gives(|_| 0xc0);
}

#[test]
fn a_wave_of_32_leaves_the_high_halves_of_masks_alone() {
    let text = "s_mov_b32 vcc_hi, 9; v_cmp_gt_u32 vcc_lo, 3, v40; s_add_u32 s8, vcc_lo, vcc_hi; v_mov_b32 v1, s8";
    test("gfx1100", text).gives(|_| 7 + 9);
    let text = "v_cmp_eq_u32 vcc, 33, v40; v_mov_b32 v1, vcc_hi";
    test("gfx1100 +wavefrontsize64", text).gives(|_| 2);
}

#[test]
fn null_reads_as_zero_whatever_is_written_to_it() {
    test("gfx1030", "s_mov_b32 null, 5; v_add_co_u32 v2, null, -1, v40; v_mov_b32 v1, null")
        .gives(|_| 0);
}

#[test]
fn abs_comes_before_neg() {
    let text = "v_cvt_f32_u32 v2, v40; v_sub_f32 v2, 4.0, v2; v_mul_f32 v1, -|v2|, 2.0";
    test("gfx900", text).gives(|i| (-(4.0 - i as f32).abs() * 2.0).to_bits());
    let text = "v_cvt_f64_u32 v[2:3], v40; v_add_f64 v[2:3], -v[2:3], 0.5; v_mov_b32 v1, v3";
    test("gfx900", text).gives(|i| ((0.5 - f64::from(i)).to_bits() >> 32) as u32);
}

#[test]
fn sdwa_picks_and_places_parts() {
    let sdwa = |selectors: &str| {
        let setup = "v_mov_b32 v1, 0x11223344; v_mov_b32 v2, 0x0580fe01";
        test("gfx900", &format!("{setup}; v_add_u32_sdwa v1, {selectors}"))
    };
    sdwa("v2, v40 dst_sel:DWORD src0_sel:BYTE_1 src1_sel:DWORD").gives(|i| 0xfe + i);
    sdwa("sext(v2), v40 dst_sel:DWORD src0_sel:BYTE_1 src1_sel:DWORD").gives(|i| i.wrapping_sub(2));
    sdwa("v40, v2 dst_sel:DWORD src0_sel:DWORD src1_sel:WORD_1").gives(|i| 0x580 + i);
    let into_byte =
        |rest| sdwa(&format!("v2, v40 dst_sel:BYTE_1 dst_unused:{rest} src0_sel:BYTE_2"));
    into_byte("UNUSED_PAD").gives(|i| (0x80 + i) << 8);
    into_byte("UNUSED_SEXT").gives(|i| 0xffff_0000 | (0x80 + i) << 8);
    into_byte("UNUSED_PRESERVE").gives(|i| 0x1122_0044 | (0x80 + i) << 8);
}

#[test]
fn halves_are_picked_by_op_sel_or_by_name() {
    let setup = "v_mov_b32 v1, 0x11112222; v_mov_b32 v2, 0x00300004";
    test("gfx900", &format!("{setup}; v_mad_u16 v1, v2, v2, v40 op_sel:[1,0,0,1]"))
        .gives(|i| (0x30 * 4 + i) << 16 | 0x2222);
    test("gfx900", &format!("{setup}; v_add_u16 v1, v2, v40")).gives(|i| 4 + i);
    test("gfx1100", &format!("{setup}; v_add_nc_u16 v1.h, v2.h, v40.l"))
        .gives(|i| (0x30 + i) << 16 | 0x2222);
    test("gfx1100", &format!("{setup}; v_mov_b16 v1.l, v2.h")).gives(|_| 0x1111_0030);
    test("gfx1100", &format!("{setup}; v_swap_b16 v1.l, v1.h")).gives(|_| 0x2222_1111);
}

#[test]
fn packed_sources_are_picked_and_negated_for_each_half() {
    let text = "v_mov_b32 v2, 0x00300004; v_pk_add_u16 v1, v2, v40 op_sel:[1,0] op_sel_hi:[0,0]";
    test("gfx900", text).gives(|i| (4 + i) << 16 | (0x30 + i));
    // The halves hold 2 and 1, and the sums are 2 + 2 and -1 + 1.
    test("gfx900", "v_mov_b32 v2, 0x40003c00; v_pk_add_f16 v1, v2, v2 neg_lo:[1,0]")
        .gives(|_| 0x4400_0000);
    let setup = "v_cvt_f32_u32 v2, v40; v_mov_b32 v3, 4.0";
    let multiply = "v_pk_mul_f32 v[0:1], v[2:3], v[2:3] op_sel_hi:[0,1] neg_hi:[1,0]";
    test("gfx90a", &format!("{setup}; {multiply}")).gives(|i| (-(i as f32) * 4.0).to_bits());
    test("gfx90a", &format!("{setup}; v_pk_mov_b32 v[0:1], v[2:3], v[40:41] op_sel:[0,1]"))
        .gives(|i| 4 * i);
}

#[test]
fn mixed_sources_are_halves_or_floats() {
    let setup = "v_mov_b32 v2, 0x42003c00; v_cvt_f32_u32 v3, v40";
    test(
        "gfx906",
        &format!("{setup}; v_fma_mix_f32 v1, -v2, v3, v2 op_sel:[1,0,0] op_sel_hi:[1,0,1]"),
    )
    .gives(|i| (1.0 - 3.0 * i as f32).to_bits());
}

#[test]
fn dpp_moves_the_first_source_and_disables_lanes() {
    let dpp = |processor, control: &str| {
        test(processor, &format!("v_mov_b32 v1, 99; v_mov_b32_dpp v1, v40 {control}"))
    };
    dpp("gfx900", "quad_perm:[3,2,1,0]").gives(|i| i ^ 3);
    dpp("gfx900", "row_shr:2").gives(|i| if i % 16 < 2 { 99 } else { i - 2 });
    dpp("gfx900", "row_shl:1 bound_ctrl:1").gives(|i| if i % 16 == 15 { 0 } else { i + 1 });
    dpp("gfx900", "row_bcast:31 row_mask:0xc").gives(|i| if i < 32 { 99 } else { 31 });
    dpp("gfx1030", "row_xmask:5 bank_mask:0x3").gives(|i| if i % 16 < 8 { i ^ 5 } else { 99 });
    dpp("gfx1100", "dpp8:[1,2,3,4,5,6,7,0]").gives(|i| i & !7 | (i + 1) & 7);
    let even_lanes = |control: &str| {
        let text = "v_mov_b32 v1, 99; s_mov_b32 exec_lo, 0x55555555; v_mov_b32_dpp v1, v40";
        test("gfx1030", &format!("{text} {control}"))
    };
    even_lanes("row_xmask:1").gives(|_| 99);
    even_lanes("row_xmask:1 bound_ctrl:1").gives(|i| if i % 2 == 0 { 0 } else { 99 });
    even_lanes("row_xmask:1 fi:1").gives(|i| if i % 2 == 0 { i + 1 } else { 99 });
    even_lanes("dpp8:[1,0,3,2,5,4,7,6] fi:1").gives(|i| if i % 2 == 0 { i + 1 } else { 99 });
}

#[test]
fn lanes_are_read_and_written_across_the_wave() {
    test("gfx900", "v_readlane_b32 s8, v41, 37; v_mov_b32 v1, s8").gives(|_| 4 * 37);
    test("gfx900", "v_mov_b32 v1, 0; s_mov_b64 exec, 0; v_writelane_b32 v1, 9, 3")
        .gives(|i| if i == 3 { 9 } else { 0 });
    test("gfx900", "v_xor_b32 v2, 20, v41; ds_bpermute_b32 v1, v2, v40").gives(|i| i ^ 5);
    test("gfx900", "ds_swizzle_b32 v1, v40 offset:swizzle(SWAP,4)").gives(|i| i ^ 4);
    test("gfx1100", "v_permlanex16_b32 v1, v40, 0, 0").gives(|i| (i & 16) ^ 16);
}

#[test]
fn both_halves_of_a_pair_read_before_either_writes() {
    // The harness takes no pair, so one replaces two instructions of the same total size.
    let swap = test(
        "gfx1100",
        "v_mov_b32 v1, 5; v_mov_b32 v2, v40; s_nop 1; s_nop 2; v_lshl_add_u32 v1, v2, 8, v1",
    );
    let pair =
        gfxc_mc::parse(&swap.target, "v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v1, v2").unwrap();
    let mut file = swap.code_object();
    let text = section_start(&file, ".text");
    let nops = [1, 0, 0x80, 0xbf, 2, 0, 0x80, 0xbf];
    let place = text + file[text..].windows(8).position(|bytes| bytes == nops).unwrap();
    file[place..][..8]
        .copy_from_slice(gfxc_mc::encode_packet(&swap.target, &pair).unwrap().bytes());
    assert_eq!(swap.run_object(&file).unwrap()[0], (0..32).map(|i| 5 << 8 | i).collect::<Vec<_>>());
}

#[test]
fn m0_indexes_registers() {
    let setup = "v_mov_b32 v2, 20; v_mov_b32 v3, 30; v_mov_b32 v4, 40; s_mov_b32 m0, 2";
    test("gfx1030", &format!("{setup}; v_movrels_b32 v1, v2")).gives(|_| 40);
    test("gfx1030", &format!("{setup}; v_movreld_b32 v2, v40; v_add_nc_u32 v1, v2, v4"))
        .gives(|i| 20 + i);
    test("gfx900", "s_mov_b32 s11, 7; s_mov_b32 m0, 3; s_movrels_b32 s8, s8; v_mov_b32 v1, s8")
        .gives(|_| 7);
    let indexed = "s_set_gpr_idx_on 1, gpr_idx(SRC0); v_add_u32 v1, v2, v2; s_set_gpr_idx_off";
    test("gfx900", &format!("{setup}; {indexed}; v_add_u32 v1, v2, v1")).gives(|_| 30 + 20 + 20);
    test("gfx1030", "s_mov_b32 m0, -1; v_movrels_b32 v1, v2")
        .stops(ErrorKind::Fault, &["beyond the 48"]);
}

#[test]
fn the_mode_reaches_registers_past_the_first_256() {
    let text = "v_mov_b32 v2, 1; s_set_vgpr_msb 0x40; v_mov_b32 v2, v40; s_set_vgpr_msb 0x01
        v_lshl_add_u32 v1, v2, 4, v2; s_set_vgpr_msb 0";
    let mut high = test("gfx1250", text);
    high.stops(ErrorKind::Fault, &["v258 is beyond the 48"]);
    high.flipped.push(48 * 8 + 4);
    high.gives(|i| 16 * i + 1);
}

#[test]
fn accumulation_registers_are_apart_from_the_others() {
    for processor in ["gfx908", "gfx942"] {
        let text = "v_mov_b32 v2, 1; v_accvgpr_write_b32 a2, v40; v_accvgpr_read_b32 v1, a2; v_add_u32 v1, v1, v2";
        test(processor, text).gives(|i| i + 1);
    }
}

#[test]
fn the_mode_register_decides_about_denormals() {
    let sum = "v_add_f32 v1, v40, v40";
    test("gfx1030", sum).gives(|i| 2 * i);
    test("gfx1030", &format!("s_denorm_mode 12; {sum}")).gives(|_| 0);
    test("gfx900", &format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; {sum}")).gives(|_| 0);
    test("gfx900", "s_getreg_b32 s8, hwreg(HW_REG_MODE, 4, 6); v_mov_b32 v1, s8").gives(|_| 0x3f);
    test("gfx1030", "s_round_mode 3")
        .stops(ErrorKind::Unsupported, &["nearest even", "s_round_mode"]);
}
