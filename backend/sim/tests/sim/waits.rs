//! A result is not there until a wait guarantees it.

use gfxc_mc::{Inst, Operand, Reg};
use gfxc_sim::ErrorKind::MissingWait;
use gfxc_targets::isa::{Modifier, Op};

use crate::harness::{Test, families, spell, test};

fn bare(processor: &str, text: &str) -> Test {
    test(processor, text).without_waits()
}

const TWO_LOADS: &str =
    "global_load_dword v2, v41, s[42:43]; global_load_dword v3, v41, s[42:43] offset:4";

#[test]
fn the_error_names_the_load_the_use_and_the_wait() {
    let early = bare("gfx900", &format!("{TWO_LOADS}; v_mov_b32 v1, v2"));
    assert_eq!(
        early.run_object(&early.code_object()).unwrap_err().to_string(),
        "missing wait: v2 is read with no `s_waitcnt vmcnt(1)` first
  after `global_load_dword v2, v41, s[42:43]` at k+0x1c, which may not have written it yet
  in `v_mov_b32_e32 v1, v2` at k+0x2c, wave 0 of workgroup 0,0,0"
    );
}

#[test]
fn every_kind_of_load_needs_its_wait_on_every_family() {
    let (v, s) = (
        |index| Operand::from(Reg::vgpr(index, 1)),
        |index, dwords| Reg::sgpr(index, dwords).into(),
    );
    let loads = [
        Inst::new(Op::GlobalLoadB32, &[v(2), v(41), s(42, 2)]),
        Inst::new(Op::GlobalAtomicAddRtnU32, &[v(2), v(41), v(40), s(42, 2)]),
        Inst::new(Op::DsLoadB32, &[v(2), v(41)]),
        Inst::new(Op::DsBpermuteB32, &[v(2), v(41), v(40)]),
        Inst::new(Op::SLoadB32, &[s(8, 1), s(42, 2)]).with(Modifier::Offset, 4),
    ];
    for (processor, load) in families().into_iter().flat_map(|name| loads.map(|load| (name, load)))
    {
        let result = if load.op == Op::SLoadB32 { "s8" } else { "v2" };
        let load = spell(&test(processor, "").target, load);
        let sound = test(processor, &format!("{load}; v_mov_b32 v1, {result}"));
        sound.buffers();
        sound.without_waits().stops(MissingWait, &[&load, &format!("{result} is read"), "s_wait"]);
    }
}

#[test]
fn a_count_covers_all_but_the_latest() {
    let counted = |register| {
        bare("gfx900", &format!("{TWO_LOADS}; s_waitcnt vmcnt(1); v_mov_b32 v1, {register}"))
    };
    counted("v2").gives(|i| 100 + i);
    counted("v3").stops(MissingWait, &["v3", "vmcnt(0)"]);
    bare("gfx900", &format!("{TWO_LOADS}; s_waitcnt lgkmcnt(0); v_mov_b32 v1, v2"))
        .stops(MissingWait, &["vmcnt(1)"]);
}

#[test]
fn a_full_counter_holds_later_accesses_back() {
    let followed_by = |count| {
        let stores = "global_store_dword v41, v40, s[40:41];".repeat(count);
        bare("gfx900", &format!("global_load_dword v2, v41, s[42:43]; {stores} v_mov_b32 v1, v2"))
    };
    followed_by(62).stops(MissingWait, &["vmcnt(62)"]);
    followed_by(63).gives(|i| 100 + i);
}

#[test]
fn stores_count_only_where_they_share_the_counter() {
    let text = "global_load_dword v1, v41, s[42:43]; global_store_dword v41, v40, s[40:41]; s_waitcnt vmcnt(1)";
    bare("gfx900", text).gives(|i| 100 + i);
    bare("gfx1030", text).stops(MissingWait, &["vmcnt(0)"]);
}

#[test]
fn counts_say_nothing_while_results_can_come_out_of_order() {
    let scalar = "s_load_dword s8, s[42:43], 0; s_load_dword s9, s[42:43], 4; s_waitcnt lgkmcnt(1); v_mov_b32 v1, s8";
    bare("gfx1030", scalar).stops(MissingWait, &["lgkmcnt(0)"]);
    let flat = "v_mov_b32 v4, s42; v_mov_b32 v5, s43; global_load_dword v1, v41, s[42:43]
        flat_load_dword v2, v[4:5]; s_waitcnt vmcnt(1)";
    bare("gfx900", flat).stops(MissingWait, &["vmcnt(0)"]);
    bare("gfx1030", flat).gives(|i| 100 + i);
}

#[test]
fn a_flat_load_needs_both_its_counters() {
    let text = "v_mov_b32 v4, s42; v_mov_b32 v5, s43; flat_load_b32 v1, v[4:5]; s_wait_loadcnt 0";
    bare("gfx1200", text).stops(MissingWait, &["s_wait_dscnt 0x0"]);
    bare("gfx1200", &format!("{text}; s_wait_dscnt 0")).gives(|_| 100);
}

#[test]
fn a_pending_result_cannot_be_overwritten() {
    bare("gfx900", "ds_read_b32 v1, v41; v_mov_b32 v1, 0")
        .stops(MissingWait, &["v1 is overwritten", "lgkmcnt(0)"]);
    bare("gfx900", "s_load_dword s8, s[42:43], 0; s_mov_b32 s8, 0")
        .stops(MissingWait, &["s8 is overwritten"]);
    let twice = "global_load_b32 v1, v41, s[42:43]; global_load_b32 v1, v41, s[42:43] offset:4";
    bare("gfx1100", &format!("{twice}; s_waitcnt vmcnt(0)")).gives(|i| 101 + i);
    bare("gfx1200", twice).stops(MissingWait, &["v1 is overwritten", "s_wait_loadcnt 0x0"]);
    let halves =
        "global_load_short_d16 v1, v41, s[42:43]; global_load_short_d16_hi v1, v41, s[42:43]";
    bare("gfx900", &format!("{halves}; s_waitcnt vmcnt(0)")).gives(|i| (100 + i) * 0x10001);
}

#[test]
fn the_register_that_indexing_picks_is_the_one_checked() {
    let text = |index| {
        format!("v_mov_b32 v4, 0; {TWO_LOADS}; s_mov_b32 m0, {index}; v_movrels_b32 v1, v2")
    };
    bare("gfx1030", &text(2)).gives(|_| 0);
    bare("gfx1030", &text(1)).stops(MissingWait, &["v3 is read"]);
}

#[test]
fn lds_is_not_there_until_its_load_is_waited_for() {
    let loads = "s_mov_b32 m0, 0; global_load_lds_dword v41, s[42:43]; global_load_lds_dword v41, s[42:43] offset:256";
    let read = |offset| {
        format!(
            "{loads}; s_waitcnt vmcnt(1); ds_read_b32 v1, v41 offset:{offset}; s_waitcnt lgkmcnt(0)"
        )
    };
    bare("gfx942", &read(0)).gives(|i| 100 + i);
    bare("gfx942", &read(256)).stops(
        MissingWait,
        &["LDS at 0x100 is read", "vmcnt(0)", "global_load_lds_dword", "ds_read_b32"],
    );
    bare("gfx942", &format!("{loads}; ds_write_b32 v41, v40"))
        .stops(MissingWait, &["overwritten", "vmcnt(1)"]);
    let store = "global_store_async_from_lds_b32 v41, v41, s[42:43]; ds_store_b32 v41, v40";
    bare("gfx1250", store).stops(MissingWait, &["s_wait_asynccnt 0x0", "may not have read it"]);
}

#[test]
fn a_barrier_does_not_stand_in_for_the_wait_of_another_wave() {
    let exchange = |wait| {
        let text = format!(
            "global_load_async_to_lds_b32 v41, v41, s[42:43]; {wait}; s_barrier_signal -1; s_barrier_wait -1
            s_wait_asynccnt 0; v_xor_b32 v2, 0x80, v41; ds_load_b32 v1, v2; s_wait_dscnt 0"
        );
        bare("gfx1250", &text).items(64)
    };
    exchange("s_wait_asynccnt 0").gives(|i| 100 + (i ^ 32));
    exchange("").stops(MissingWait, &["`s_wait_asynccnt 0x0` in wave"]);
}
