//! Counter waits.

use gfxc_mc::Code;
use gfxc_sync::{Counter, Event, FunctionKind, Waits, event_of, insert_waits, missing_waits};
use gfxc_sync::{wait_instructions, waits_of};
use gfxc_targets::isa::{Op, Tag};
use gfxc_targets::sync::CounterModel;
use gfxc_targets::{Processor, Target};

use crate::listing::{check, input, instruction, target};

const GFX9: &[&str] = &["gfx900", "gfx908", "gfx90a", "gfx950"];
const GFX10: &[&str] = &["gfx1010", "gfx1030 +wavefrontsize64"];

/// Leaves out the kernel prologue, which has a test of its own.
fn insert_in_body(target: &Target, code: &mut Code, kind: FunctionKind) {
    insert_waits(target, code, kind);
    let prologue = CounterModel::of(target).kernel_prologue().iter();
    code.blocks[0].insts.drain(..prologue.map(|part| part.actions.len()).sum::<usize>());
}

#[track_caller]
fn kernel(targets: &[&str], text: &str) {
    check(insert_in_body, FunctionKind::Kernel, targets, text);
}

#[track_caller]
fn callable(targets: &[&str], text: &str) {
    check(insert_waits, FunctionKind::Callable, targets, text);
}

#[test]
fn counts_step_down_across_buffer_and_global_loads() {
    kernel(
        &[GFX9, GFX10].concat(),
        "global_load_dword v1, v0, s[0:1]; buffer_load_dword v2, v0, s[4:7], 0 offen
         global_load_dword v3, v0, s[0:1]; buffer_load_dword v4, v0, s[4:7], 0 offen
         +s_waitcnt vmcnt(3); v_mov_b32 v5, v1; +s_waitcnt vmcnt(2); v_mov_b32 v5, v2
         +s_waitcnt vmcnt(0); v_mov_b32 v5, v4; v_mov_b32 v5, v3",
    );
}

#[test]
fn stores_count_only_where_they_share_the_counter() {
    let text = |count| {
        format!(
            "global_load_dword v1, v0, s[0:1]; global_store_dword v0, v2, s[0:1]
             +s_waitcnt vmcnt({count}); v_mov_b32 v2, v1"
        )
    };
    kernel(GFX9, &text(1));
    kernel(GFX10, &text(0));
}

#[test]
fn scalar_loads_are_unordered_and_disorder_lds() {
    kernel(
        &["gfx900", "gfx1030"],
        "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4; +s_waitcnt lgkmcnt(0); s_mov_b32 s6, s4
         ds_read_b32 v1, v0; ds_write_b32 v0, v0; +s_waitcnt lgkmcnt(1); v_mov_b32 v2, v1
         ds_read_b32 v1, v0; s_load_dword s4, s[0:1], 0; s_waitcnt lgkmcnt(1); s_nop 0
         +s_waitcnt lgkmcnt(0); v_mov_b32 v2, v1",
    );
    kernel(
        &["gfx1201"],
        "ds_load_b32 v1, v0; ds_load_b32 v2, v0; s_load_b32 s4, s[0:1], 0
         +s_wait_dscnt 1; v_mov_b32 v3, v1; +s_wait_kmcnt 0; v_mov_b32 v3, s4",
    );
}

#[test]
fn flat_loads_wait_on_both_counters() {
    let text = |count| {
        format!(
            "global_load_dword v4, v0, s[0:1]; flat_load_dword v2, v[0:1]; flat_load_dword v3, v[0:1]
             +s_waitcnt {count}; v_add_f32 v5, v2, v4"
        )
    };
    kernel(GFX9, &text("vmcnt(0) lgkmcnt(0)"));
    kernel(GFX10, &text("vmcnt(1) lgkmcnt(1)"));
    kernel(
        &["gfx1201"],
        "flat_load_b32 v2, v[0:1]; ds_load_b32 v3, v0; +s_wait_loadcnt_dscnt 0x1; v_mov_b32 v4, v2",
    );
    kernel(
        GFX9,
        "flat_store_dword v[0:1], v2; s_waitcnt lgkmcnt(0); ds_read_b32 v3, v0; ds_read_b32 v4, v0
         +s_waitcnt lgkmcnt(0); v_mov_b32 v5, v3",
    );
}

#[test]
fn samples_have_a_queue_of_their_own() {
    let sample = "image_sample v4, [v0, v2], s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_2D";
    kernel(
        &["gfx1201"],
        &format!("{sample}; global_load_b32 v5, v0, s[0:1]; +s_wait_samplecnt 0; v_mov_b32 v6, v4"),
    );
    // The second sample overwrites the first in order, but a load does not, and an address is read at once.
    kernel(
        &["gfx1030"],
        &format!(
            "{sample}; {sample}; +s_waitcnt vmcnt(0); global_load_dword v4, v0, s[0:1]
             global_load_dword v2, v0, s[0:1]; +s_waitcnt vmcnt(0)
             image_load v2, [v0, v2], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D"
        ),
    );
}

#[test]
fn a_pending_result_blocks_writers() {
    kernel(
        &["gfx900", "gfx1030"],
        "global_load_dwordx2 v[2:3], v0, s[0:1]; global_load_dword v3, v0, s[0:1]
         global_load_short_d16_hi v3, v0, s[0:1]; +s_waitcnt vmcnt(2); v_mov_b32 v2, 0
         +s_waitcnt vmcnt(0); ds_read_b32 v3, v0; +s_waitcnt lgkmcnt(0); ds_read_b32 v3, v0
         global_load_dword v4, v0, s[0:1]; +s_waitcnt vmcnt(0); global_load_dword v4, v4, s[0:1]",
    );
    kernel(
        &["gfx1201", "gfx1250"],
        "global_load_b64 v[2:3], v0, s[0:1]; +s_wait_loadcnt 0; global_load_b32 v3, v0, s[0:1]",
    );
}

#[test]
fn counts_stop_short_of_the_field_maximum() {
    for later in [13, 14, 15, 16, 30, 61, 62, 63, 64, 126, 300] {
        let stores = "global_store_dword v0, v0, s[0:1];".repeat(later);
        let wait = later.min(62);
        kernel(
            &["gfx900"],
            &format!(
                "global_load_dword v1, v0, s[0:1]; {stores} 1:; +s_waitcnt vmcnt({wait}); v_mov_b32 v2, v1"
            ),
        );
        for (name, limit) in [("gfx900", 14), ("gfx1030", 62)] {
            let (stores, wait) = ("ds_write_b32 v0, v0;".repeat(later), later.min(limit));
            kernel(
                &[name],
                &format!(
                    "ds_read_b32 v1, v0; {stores} +s_waitcnt lgkmcnt({wait}); v_mov_b32 v2, v1
                     ds_read_b32 v3, v0; +s_waitcnt lgkmcnt(0); v_mov_b32 v2, v3"
                ),
            );
        }
    }
}

#[test]
fn a_join_takes_the_shorter_path() {
    kernel(
        &["gfx1100"],
        "global_load_b32 v1, v0, s[0:1]; s_cbranch_scc0 2
         1:; global_load_b32 v2, v0, s[0:1]; global_load_b32 v3, v0, s[0:1]; s_branch 3
         2:; global_load_b32 v2, v0, s[0:1]
         3:; +s_waitcnt vmcnt(1); v_mov_b32 v4, v1; +s_waitcnt vmcnt(0); v_mov_b32 v4, v3",
    );
}

#[test]
fn a_three_buffer_loop_keeps_two_loads_in_flight() {
    let load = |register| format!("global_load_b32 v{register}, v0, s[0:1];");
    let stage =
        |register| format!("+s_wait_loadcnt 2; v_add_f32 v9, v9, v{register}; {}", load(register));
    let (start, body) = ([1, 2, 3].map(load).concat(), [1, 2, 3].map(stage).concat());
    kernel(&["gfx1201"], &format!("{start} 1:; {body} s_cbranch_scc1 1; 2:; s_endpgm"));
}

#[test]
fn a_back_edge_brings_its_loads() {
    kernel(
        &["gfx1100"],
        "1:; +s_waitcnt lgkmcnt(1); v_mov_b32 v2, v1; 2:; ds_load_b32 v1, v0; ds_store_b32 v0, v0
         s_cbranch_scc1 1; s_branch 3; 3:; s_endpgm",
    );
}

#[test]
fn soft_waits_go_only_when_nothing_can_be_pending() {
    kernel(
        &["gfx1030"],
        "~s_waitcnt vmcnt(0) lgkmcnt(0); ~s_waitcnt_vscnt null, 0; s_barrier; s_cbranch_scc0 2
         1:; global_store_dword v0, v0, s[0:1]
         2:; ~s_waitcnt vmcnt(0) lgkmcnt(0); ~s_waitcnt_vscnt null, 0; +s_waitcnt_vscnt null, 0; s_barrier",
    );
    kernel(
        &["gfx942"],
        "buffer_wbl2 sc1; ~s_waitcnt vmcnt(0) lgkmcnt(0); +s_waitcnt vmcnt(0); s_endpgm",
    );
}

#[test]
fn existing_waits_are_kept_honoured_and_merged() {
    kernel(
        &["gfx900"],
        "s_waitcnt vmcnt(0); global_load_dword v1, v0, s[0:1]; ds_read_b32 v2, v0; s_waitcnt vmcnt(0); v_mov_b32 v3, v1
         -s_waitcnt expcnt(0); -s_waitcnt vmcnt(5); +s_waitcnt vmcnt(5) expcnt(0) lgkmcnt(0); v_mov_b32 v3, v2",
    );
}

#[test]
fn only_old_barriers_drain() {
    let start = "global_store_dword v0, v0, s[0:1]; ds_write_b32 v0, v0;";
    kernel(
        &["gfx900", "gfx906", "gfx908"],
        &format!("{start} +s_waitcnt vmcnt(0) lgkmcnt(0); s_barrier"),
    );
    kernel(&["gfx90a", "gfx942", "gfx1010"], &format!("{start} s_barrier"));
}

#[test]
fn a_function_waits_on_entry_and_before_returning() {
    callable(
        GFX9,
        "+s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0); global_store_dword v0, v0, s[0:1]
         +s_waitcnt vmcnt(0); s_setpc_b64 s[30:31]",
    );
    callable(
        &["gfx1250"],
        "+s_wait_loadcnt_dscnt 0; +s_wait_kmcnt 0; global_store_b32 v0, v0, s[0:1]; ds_store_b32 v0, v0
         +s_wait_dscnt 0; s_set_pc_i64 s[30:31]",
    );
}

#[test]
fn stores_may_be_pending_at_entry_and_after_a_call() {
    let fence =
        "~s_waitcnt vmcnt(0); ~s_waitcnt_vscnt null, 0; +s_waitcnt_vscnt null, 0; s_barrier;";
    callable(
        GFX10,
        &format!(
            "+s_waitcnt 0; s_nop 0; {fence} global_load_dword v1, v0, s[0:1]; s_load_dwordx2 s[4:5], s[0:1], 0
             +s_waitcnt lgkmcnt(0); s_swappc_b64 s[30:31], s[4:5]; v_mov_b32 v2, v1; {fence}"
        ),
    );
}

#[test]
fn lds_waits_for_every_kind_of_direct_load() {
    kernel(
        &["gfx942"],
        "global_load_lds_dword v[0:1], off; global_load_lds_ubyte v[0:1], off; global_load_dword v2, v0, s[0:1]
         +s_waitcnt vmcnt(1); ds_read_b32 v3, v0; buffer_load_dword v0, s[4:7], 0 offen lds
         ~s_waitcnt lgkmcnt(0); +s_waitcnt vmcnt(0) lgkmcnt(0); s_barrier",
    );
    for target in Processor::all().map(Target::new) {
        let direct = |op: &Op| target.has(*op) && op.is(Tag::ToLds) && !op.is(Tag::Asynchronous);
        for op in Op::all().filter(direct) {
            let event = event_of(&target, &gfxc_mc::Inst::new(op, &[])).unwrap();
            assert_eq!(event.raises.iter().collect::<Vec<_>>(), [Counter::Vmcnt], "{op:?}");
        }
    }
}

#[test]
fn sources_stay_until_their_addresses_are_translated() {
    kernel(
        &["gfx1250"],
        "global_store_b32 v0, v1, s[0:1]; global_store_b32 v2, v3, s[2:3]; global_load_b32 v1, v4, s[2:3]
         +s_wait_xcnt 2; v_mov_b32 v0, 0; +s_wait_xcnt 0; s_mov_b32 exec_lo, 0
         s_load_b32 s8, s[0:1], 0; s_load_b32 s9, s[2:3], 0; +s_wait_xcnt 0; s_mov_b32 s0, 0
         s_load_b32 s10, s[2:3], 0; +s_wait_kmcnt 0; s_mov_b32 s2, s10",
    );
    // A wait for loads covers translation only while no store is pending.
    kernel(
        &["gfx1250"],
        "global_load_b32 v1, v0, s[0:1]; +s_wait_loadcnt 0; v_mov_b32 v0, v1
         global_store_b32 v2, v2, s[0:1]; global_load_b32 v1, v0, s[0:1]
         +s_wait_loadcnt 0; +s_wait_xcnt 0; v_mov_b32 v0, v1
         global_store_b32 v2, v2, s[0:1]; s_load_b32 s8, s[2:3], 0; v_mov_b32 v2, 0",
    );
}

#[test]
fn a_call_neither_frees_nor_ages_sources() {
    kernel(
        &["gfx1250"],
        "global_store_b32 v0, v1, s[0:1]; s_swap_pc_i64 s[30:31], s[2:3]
         global_store_b32 v2, v2, s[0:1]; +s_wait_xcnt 0; v_mov_b32 v1, 0",
    );
}

#[test]
fn kernels_get_their_prologue_once() {
    let text = "+s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
                +s_mov_b64 s[64:65], 0; +v_nop; +global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE; s_endpgm";
    check(insert_waits, FunctionKind::Kernel, &["gfx1250", "gfx1251"], text);
    check(insert_waits, FunctionKind::Kernel, &["gfx1201"], "s_endpgm");
}

#[test]
fn possible_aliasing_is_obeyed_but_not_reported() {
    let text =
        "s_load_dword s4, s[0:1], 0; +s_waitcnt lgkmcnt(0); global_store_dword v0, v0, s[0:1]
                ds_read_b32 v1, v0; +s_waitcnt lgkmcnt(0); v_mov_b32 v2, v1";
    kernel(&["gfx900"], text);
    let target = target("gfx900");
    let missing = missing_waits(&target, &input(&target, text), FunctionKind::Kernel);
    let missing: Vec<_> =
        missing.iter().map(|wait| (wait.position, wait.waits.get(Counter::Lgkmcnt))).collect();
    assert_eq!(missing, [(3, Some(0))]);
}

#[test]
fn every_count_survives_encoding() {
    for target in Processor::all().map(Target::new) {
        for rule in CounterModel::of(&target).counters() {
            for count in 0..=rule.max_wait {
                let mut waits = Waits::NONE;
                waits.require(rule.counter, count);
                let insts: Vec<_> = wait_instructions(&target, waits).collect();
                assert!(insts.len() == 1 && insts[0].form.is_some(), "{insts:?}");
                assert_eq!(waits_of(&target, &insts[0]), Some(waits));
            }
        }
    }
}

#[test]
fn instructions_tell_their_events() {
    let target = target("gfx1100");
    let event = |text| event_of(&target, &instruction(&target, text)).map(|rule| rule.event);
    assert_eq!(event("global_atomic_add_u32 v0, v1, s[0:1]"), Some(Event::VectorStore));
    assert_eq!(event("global_atomic_add_u32 v2, v0, v1, s[0:1] glc"), Some(Event::VectorLoad));
    assert_eq!(event("ds_swizzle_b32 v0, v1"), Some(Event::LdsAccess));
    assert_eq!(event("v_mov_b32 v0, v1"), None);
}

#[test]
fn a_wait_that_adds_a_register_guarantees_nothing() {
    let target = target("gfx1030");
    assert_eq!(waits_of(&target, &instruction(&target, "s_waitcnt_vscnt s0, 0")), None);
}
