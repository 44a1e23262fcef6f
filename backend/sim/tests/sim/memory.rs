//! Every address space, with its bounds.

use gfxc_sim::ErrorKind::Fault;
use gfxc_targets::EntryValue;

use crate::harness::{Test, test};

#[test]
fn global_addresses_come_from_vectors_or_a_scalar_base() {
    test("gfx900", "global_load_dword v1, v41, s[42:43] offset:8").gives(|i| 102 + i);
    // The buffer lies across a multiple of 4 GiB, so the carry counts.
    let add = "v_lshlrev_b32 v2, 2, v41; v_mov_b32 v3, s43; v_add_co_u32 v2, vcc, s42, v2";
    let load = "global_load_dwordx4 v[4:7], v[2:3], off; v_mov_b32 v1, v7";
    test("gfx900", &format!("{add}; v_addc_co_u32 v3, vcc, 0, v3, vcc; {load}"))
        .gives(|i| 103 + 4 * i);
    test("gfx900", &format!("{add}; {load}")).stops(Fault, &["argument 2", "lane 32"]);
    test("gfx1250", "global_load_b64 v[0:1], v40, s[42:43] scale_offset").gives(|i| 101 + 2 * i);
    test("gfx1250", "v_sub_nc_u32 v2, 0, v41; global_load_b32 v1, v2, s[42:43] offset:400")
        .gives(|i| 200 - i);
}

#[test]
fn narrow_accesses_extend_or_fill_a_half() {
    let signed = |i: u32| (100 + i) as i8 as u32;
    test("gfx900", "global_load_sbyte v1, v41, s[42:43]").gives(signed);
    let high = "v_mov_b32 v1, 7; global_load_short_d16_hi v1, v41, s[42:43]";
    test("gfx900", high).gives(|i| (100 + i) << 16 | 7);
    test("gfx906:sramecc-", high).gives(|i| (100 + i) << 16 | 7);
    test("gfx906", high).gives(|i| (100 + i) << 16);
    let store = "v_mov_b32 v2, 0x01020304; global_store_byte_d16_hi v41, v2, s[42:43] offset:1";
    test("gfx900", &format!("{store}; global_load_dword v1, v41, s[42:43]"))
        .gives(|i| 0x200 + 100 + i);
}

#[test]
fn scalar_loads_fill_several_registers() {
    test(
        "gfx900",
        "s_mov_b32 s8, 16; s_load_dwordx8 s[8:15], s[42:43], s8 offset:4; v_mov_b32 v1, s15",
    )
    .gives(|_| 112);
    test("gfx1200", "s_load_i8 s8, s[42:43], 400; v_mov_b32 v1, s8").gives(|_| 200u8 as i8 as u32);
    let resource = "s_mov_b64 s[8:9], s[42:43]; s_mov_b32 s10, 12; s_mov_b32 s11, 0";
    let load = "s_buffer_load_dwordx2 s[12:13], s[8:11], 8; s_lshl_b32 s13, s13, 16; s_or_b32 s12, s12, s13";
    test("gfx900", &format!("{resource}; {load}; v_mov_b32 v1, s12")).gives(|_| 102);
}

#[test]
fn accesses_out_of_bounds_are_errors() {
    test("gfx900", "global_load_dword v1, v41, s[42:43] offset:-4")
        .stops(Fault, &["offset -4 of argument 2", "lane 0"]);
    test("gfx900", "global_store_dword v41, v1, s[42:43] offset:800")
        .stops(Fault, &["offset 1024", "1024 bytes", "lane 56"]);
    test("gfx900", "s_load_dword s8, s[42:43], 1024").stops(Fault, &["s_load_dword s8"]);
    test("gfx900", "v_mov_b32 v2, 0; v_mov_b32 v3, 0; flat_load_dword v1, v[2:3]")
        .stops(Fault, &["0x0 is in no buffer"]);
    test("gfx900", "ds_write_b32 v41, v1 offset:1000")
        .stops(Fault, &["offset 1024 of the workgroup's LDS", "lane 6"]);
    test("gfx900", "global_store_dword v41, v1, s[0:1]")
        .stops(Fault, &["arguments, which is read-only"]);
    test("gfx900", "s_getpc_b64 s[8:9]; global_store_dword v41, v1, s[8:9]")
        .items(1)
        .stops(Fault, &["read-only"]);
    test("gfx900", "global_atomic_add v41, v1, s[42:43] offset:2").stops(Fault, &["not aligned"]);
}

#[test]
fn an_aligned_load_may_end_past_the_bounds() {
    let widened = |offset| Test {
        lds: 12,
        ..test("gfx900", &format!("ds_read_b64 v[2:3], v41 offset:{offset}; v_mov_b32 v1, 0"))
    };
    widened(8).items(1).gives(|_| 0);
    widened(10).items(1).stops(Fault, &["offset 10"]);
    widened(16).items(1).stops(Fault, &["offset 16"]);
}

#[test]
fn lds_takes_two_addresses_at_once() {
    let stores = "ds_write2st64_b32 v41, v40, v41 offset0:1 offset1:2";
    let loads = "v_mov_b32 v0, v41; ds_read2_b32 v[0:1], v0 offset0:64 offset1:128";
    test("gfx900", &format!("{stores}; {loads}; v_add_u32 v1, v0, v1")).gives(|i| 5 * i);
    let by_lane =
        "s_mov_b32 m0, 16; ds_write_addtid_b32 v40 offset:4; ds_read_b32 v1, v41 offset:20";
    test("gfx900", by_lane).gives(|i| i);
    let count =
        "s_mov_b32 m0, 0; v_mov_b32 v2, 5; ds_write_b32 v41, v2; ds_append v2; ds_consume v1";
    test("gfx900", count).gives(|_| 5 + 64);
}

#[test]
fn atomics_go_lane_by_lane() {
    let [old, after] =
        test("gfx900", "v_mov_b32 v2, 0; global_atomic_add v1, v2, v40, s[42:43] glc").buffers();
    assert_eq!(old, (0..64).map(|i| 100 + (0..i).sum::<u32>()).collect::<Vec<_>>());
    assert_eq!(after[0], 100 + 63 * 32);
    let swap =
        "v_mov_b32 v2, 7; v_mov_b32 v3, 103; global_atomic_cmpswap_b32 v41, v[2:3], s[42:43]";
    assert_eq!(test("gfx1100", swap).buffers()[1][2..5], [102, 7, 104]);
    let in_lds = "ds_store_b32 v41, v40; v_mov_b32 v2, 7; v_mov_b32 v3, 3; ds_cmpstore_b32 v41, v2, v3; ds_load_b32 v1, v41";
    test("gfx1100", in_lds).gives(|i| if i == 3 { 7 } else { i });
}

/// Makes a resource for the input buffer in `s[8:11]`, of these bits besides its address.
fn with_resource(processor: &str, bits: u128, text: &str) -> Test {
    let [high, size, flags] = [32, 64, 96].map(|shift| (bits >> shift) as u32);
    let words =
        format!("s_or_b32 s9, s43, {high:#x}; s_mov_b32 s10, {size:#x}; s_mov_b32 s11, {flags:#x}");
    test(processor, &format!("s_mov_b32 s8, s42; {words}; s_mov_b32 s12, 8; {text}"))
}

#[test]
fn a_raw_buffer_is_checked_for_each_dword() {
    let in_bounds = |limit| move |i| if i < limit { 101 + i } else { 0 };
    let (old, new) = (
        "buffer_load_dwordx2 v[0:1], v41, s[8:11], 0 offen",
        "buffer_load_b64 v[0:1], v41, s[8:11], null offen",
    );
    with_resource("gfx942", 0x0002_0000 << 96 | 40 << 64, old).gives(in_bounds(9));
    with_resource("gfx1030", 0x3101_6000 << 96 | 40 << 64, old).gives(in_bounds(9));
    with_resource("gfx1200", 0x3100_4000 << 96 | 42 << 64, new).gives(in_bounds(9));
    with_resource("gfx1250", 42 << 57, new).gives(in_bounds(9));
    with_resource("gfx1250", 1 << 70, new).gives(in_bounds(32));
    with_resource("gfx942", 40 << 64, old).gives(|_| 0);
    let store = "buffer_store_b32 v40, v41, s[8:11], s12 offen";
    assert_eq!(
        with_resource("gfx1100", 0x3100_4000 << 96 | 16 << 64, store).buffers()[1][1..5],
        [101, 0, 1, 104]
    );
}

#[test]
fn a_structured_buffer_is_checked_by_index() {
    let load = "buffer_load_dword v1, v40, s[8:11], s12 idxen offset:4";
    let expected = |i| if i < 5 { 103 + 3 * i } else { 0 };
    with_resource("gfx900", 0x0002_0000 << 96 | 5 << 64 | 12 << 48, load).gives(expected);
    with_resource("gfx1030", 0x0101_6000 << 96 | 5 << 64 | 12 << 48, load).gives(expected);
    with_resource("gfx1030", 0x0101_6000 << 96 | 5 << 64 | 4 << 48, load).gives(|_| 0);
    let load = "buffer_load_b32 v1, v40, s[8:11], s12 idxen offset:4";
    with_resource("gfx1250", 1 << 122 | 3 << 108 | 64 << 57, load).gives(expected);
}

#[test]
fn a_swizzled_buffer_interleaves_its_records() {
    let bits = 0x0002_0000 << 96 | 64 << 64 | 1 << 63 | 8 << 48;
    with_resource("gfx900", bits, "buffer_load_dword v1, v40, s[8:11], 0 idxen offset:4")
        .gives(|i| 100 + i / 8 * 16 + 8 + i % 8);
}

fn with_scratch(processor: &str, needs: EntryValue, text: &str) -> Test {
    let test = Test {
        scratch: 16,
        needs: vec![needs, EntryValue::ScratchWaveOffset],
        ..test(processor, "")
    };
    let offset = test.entry().get(EntryValue::ScratchWaveOffset).map_or(0, |place| place.reg.index);
    Test { text: text.replace("WAVE", &format!("s{offset}")), ..test.items(128) }
}

#[test]
fn each_work_item_has_its_own_scratch() {
    let by_resource = "s_add_u32 s0, s0, WAVE; s_addc_u32 s1, s1, 0; buffer_store_dwordx2 v[40:41], off, s[0:3], 0 offset:4
        s_barrier; v_mov_b32 v2, 8; buffer_load_dword v1, v2, s[0:3], 0 offen";
    for processor in ["gfx900", "gfx1030", "gfx1030 +wavefrontsize64"] {
        with_scratch(processor, EntryValue::ScratchDescriptor, by_resource).gives(|i| 4 * i);
    }
    let access = "v_mov_b32 v2, 2; scratch_store_dwordx2 v2, v[40:41], off; scratch_load_dword v1, v2, off offset:4";
    let named = "s_add_u32 flat_scratch_lo, s2, WAVE; s_addc_u32 flat_scratch_hi, s3, 0";
    let hidden = "s_add_u32 s2, s2, WAVE; s_addc_u32 s3, s3, 0
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s2; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s3";
    for (processor, prologue) in [("gfx900", named), ("gfx1030", hidden), ("gfx942", "")] {
        with_scratch(processor, EntryValue::FlatScratchBase, &format!("{prologue}; {access}"))
            .gives(|i| 4 * i);
    }
    with_scratch("gfx900", EntryValue::FlatScratchBase, access).stops(Fault, &["not this wave's"]);
    with_scratch(
        "gfx942",
        EntryValue::FlatScratchBase,
        "scratch_load_dword v1, off, off offset:16",
    )
    .stops(Fault, &["offset 16 of a work-item's scratch, which has 16 bytes"]);
    with_scratch(
        "gfx900",
        EntryValue::ScratchDescriptor,
        "buffer_load_dword v1, off, s[0:3], WAVE offset:16",
    )
    .stops(Fault, &["offset 16 of a work-item's scratch"]);
    with_scratch("gfx900", EntryValue::ScratchDescriptor, "buffer_load_dword v1, off, s[0:3], 0")
        .stops(Fault, &["wave 1"]);
}

#[test]
fn flat_addresses_reach_lds_and_scratch_through_apertures() {
    let shared = "s_mov_b64 s[8:9], src_shared_base; v_mov_b32 v2, v41; v_mov_b32 v3, s9";
    test(
        "gfx1100",
        &format!("{shared}; flat_store_b32 v[2:3], v40 offset:4; ds_load_b32 v1, v41 offset:4"),
    )
    .gives(|i| i);
    let private = "s_mov_b64 s[8:9], src_private_base; v_mov_b32 v2, 4; v_mov_b32 v3, s9";
    let access = "scratch_store_b32 off, v40, off offset:4; flat_load_b32 v1, v[2:3]";
    with_scratch("gfx1100", EntryValue::FlatScratchBase, &format!("{private}; {access}"))
        .gives(|i| i);
    let of_lane_3 = "v_mov_b32 v2, 4; v_mov_b32 v3, 0x300000; v_add_nc_u64 v[2:3], src_flat_scratch_base_lo, v[2:3]";
    with_scratch("gfx1250", EntryValue::FlatScratchBase, &format!("{of_lane_3}; {access}"))
        .gives(|i| i & !31 | 3);
}

#[test]
fn loads_go_straight_into_lds() {
    let load = "s_mov_b32 m0, 64; global_load_lds_dword v41, s[42:43] offset:8; ds_read_b32 v1, v41 offset:72";
    test("gfx942", load).gives(|i| 102 + i);
    let wide = "s_mov_b32 m0, 0; v_lshlrev_b32 v2, 4, v40; global_load_lds_dwordx4 v2, s[42:43]; ds_read_b32 v1, v41";
    test("gfx950", wide).gives(|i| 100 + i);
    let there =
        "v_xor_b32 v2, 4, v41; global_load_async_to_lds_b32 v2, v41, s[42:43]; s_wait_asynccnt 0";
    let back = "global_store_async_from_lds_b32 v41, v41, s[42:43]; ds_load_b32 v1, v41";
    let [results, input] = test("gfx1250", &format!("{there}; {back}")).buffers();
    assert_eq!([&results[..3], &input[..3]], [[101, 100, 103]; 2]);
}
