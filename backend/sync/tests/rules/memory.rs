//! Cache bits, fences and barriers.

use gfxc_mc::Inst;
use gfxc_sync::{
    Access, AccessKind, Lowering, Ordering, Scope, Semantics, Space, Spaces, SyncScope, barrier,
    fence, lower_access, lower_buffer_access,
};
use gfxc_targets::isa::Tag;
use gfxc_targets::{Processor, Target};

use crate::listing::{instruction, target, text_of};

fn text(target: &Target, insts: &[Inst]) -> Vec<String> {
    assert!(
        insts.iter().all(|inst| inst.form.is_some() && inst.soft == inst.op.is(Tag::Wait)),
        "{insts:?}"
    );
    insts.iter().map(|inst| text_of(target, inst)).collect()
}

fn bits(lowering: &Lowering) -> String {
    let bit = |&(modifier, value): &(gfxc_targets::isa::Modifier, i32)| {
        format!("{}={value}", modifier.name())
    };
    lowering.modifiers.iter().map(bit).collect::<Vec<_>>().join(" ")
}

/// The sequence, with the access as its modifiers in brackets.
fn lowered(name: &str, kind: AccessKind, space: Space, semantics: Semantics) -> String {
    let target = target(name);
    let lowering = lower_access(&target, Access { kind, space, semantics }).unwrap();
    let access = vec![format!("[{}]", bits(&lowering))];
    [text(&target, &lowering.before), access, text(&target, &lowering.after)].concat().join("; ")
}

fn atomic(ordering: Ordering, scope: &str) -> Semantics {
    Semantics::Atomic(ordering, SyncScope::parse(scope).unwrap())
}

#[test]
fn av_accesses_have_the_specified_bits() {
    let rdna4 = ["", "", "scope=1", "scope=2", "scope=2", "scope=3"];
    let rdna4_cu = ["", "", "", "scope=2", "scope=2", "scope=3"];
    let cdna3 = ["", "", "sc0=1", "sc1=1", "sc1=1", "sc0=1 sc1=1"];
    let gfx125x = ["", "", "scope=1", "scope=1", "scope=2", "scope=3"];
    let gfx125x_cu = ["", "", "", "scope=1", "scope=2", "scope=3"];
    let glc = |workgroup, wider| ["", "", workgroup, wider, wider, wider];
    let none = [""; 6];
    let rows = [
        ("gfx900", glc("", "glc=1"), none),
        ("gfx90a", glc("", "glc=1"), none),
        ("gfx90a +tgsplit", glc("glc=1", "glc=1"), none),
        ("gfx942 +tgsplit", cdna3, cdna3),
        ("gfx950", cdna3, cdna3),
        ("gfx1010", glc("glc=1", "glc=1 dlc=1"), none),
        ("gfx1030 +cumode", glc("", "glc=1 dlc=1"), none),
        ("gfx1100", glc("glc=1", "glc=1"), none),
        ("gfx1151 +cumode", glc("", "glc=1"), none),
        ("gfx1201", rdna4, rdna4),
        ("gfx1201 +cumode", rdna4_cu, rdna4_cu),
        ("gfx1250", gfx125x, gfx125x),
        ("gfx1250 +cumode", gfx125x_cu, gfx125x_cu),
    ];
    for (name, loads, stores) in rows {
        for (index, scope) in Scope::ALL.into_iter().enumerate() {
            for space in [Space::Flat, Space::Global] {
                let av = |kind| lowered(name, kind, space, Semantics::Av(scope));
                let wait = if name.starts_with("gfx1250") { "s_wait_xcnt 0x0; " } else { "" };
                assert_eq!(av(AccessKind::Load), format!("[{}]", loads[index]), "{name} {scope:?}");
                assert_eq!(
                    av(AccessKind::Store),
                    format!("{wait}[{}]", stores[index]),
                    "{name} {scope:?}"
                );
            }
        }
    }
    assert_eq!(
        lowered(
            "gfx1250",
            AccessKind::Load,
            Space::Global,
            atomic(Ordering::Monotonic, "workgroup")
        ),
        "[]"
    );
}

#[test]
fn atomics_release_before_and_acquire_after() {
    let update = |name, space, scope| {
        lowered(name, AccessKind::Rmw { returns: false }, space, atomic(Ordering::SeqCst, scope))
    };
    let system = "buffer_wbl2 sc0 sc1; s_waitcnt vmcnt(0) lgkmcnt(0); [sc1=1]; s_waitcnt vmcnt(0); buffer_inv sc0 sc1";
    assert_eq!(update("gfx942", Space::Global, ""), system);
    assert_eq!(update("gfx942", Space::Buffer, ""), system);
    assert_eq!(update("gfx942", Space::Lds, ""), "s_waitcnt lgkmcnt(0); []; s_waitcnt lgkmcnt(0)");
    assert_eq!(update("gfx942", Space::Scratch, ""), "[]");
    assert_eq!(
        update("gfx1030", Space::Global, "agent-one-as"),
        "s_waitcnt vmcnt(0); s_waitcnt_vscnt null, 0x0; []; s_waitcnt_vscnt null, 0x0; buffer_gl1_inv; buffer_gl0_inv"
    );
}

#[test]
fn plain_accesses_take_hints() {
    let plain = |name, kind, volatile, nontemporal| {
        lowered(name, kind, Space::Global, Semantics::Plain { volatile, nontemporal })
    };
    assert_eq!(plain("gfx1100", AccessKind::Load, false, true), "[slc=1 dlc=1]");
    assert_eq!(plain("gfx1100", AccessKind::Load, true, true), "[glc=1 dlc=1]; s_waitcnt vmcnt(0)");
    assert_eq!(
        plain("gfx1250", AccessKind::Store, true, true),
        "s_wait_xcnt 0x0; [th=1 scope=3]; s_wait_storecnt 0x0"
    );
    for processor in Processor::all() {
        for kind in [AccessKind::Load, AccessKind::Store] {
            assert_eq!(plain(processor.name(), kind, false, false), "[]");
            assert_ne!(plain(processor.name(), kind, false, true), "[]", "{}", processor.name());
        }
    }
}

#[test]
fn fences_can_be_limited_to_one_memory() {
    let target = target("gfx1100");
    let fence = |global, lds| {
        text(
            &target,
            &fence(&target, Ordering::AcqRel, Scope::Workgroup.into(), Spaces { global, lds }),
        )
    };
    assert_eq!(fence(false, true), ["s_waitcnt lgkmcnt(0)"]);
    assert_eq!(
        fence(true, false),
        ["s_waitcnt vmcnt(0)", "s_waitcnt_vscnt null, 0x0", "buffer_gl0_inv"]
    );
}

#[test]
fn every_sequence_can_be_encoded_on_every_processor() {
    for processor in Processor::all() {
        for features in ["", "+cumode", "+tgsplit"] {
            let Ok(target) = Target::new(processor).with_features(features) else { continue };
            assert!(!text(&target, &barrier(&target)).is_empty());
            for scope in Scope::ALL {
                let insts = fence(&target, Ordering::SeqCst, scope.into(), Spaces::ALL);
                assert_eq!(text(&target, &insts).is_empty(), scope < Scope::Workgroup);
            }
        }
    }
    let target = target("gfx1201");
    let expected =
        ["s_barrier_signal -1", "s_barrier_wait -1"].map(|text| instruction(&target, text));
    assert_eq!(text(&target, &barrier(&target)), text(&target, &expected));
}

#[test]
fn aux_bits_become_modifiers() {
    let aux = |name, kind, aux| {
        lower_buffer_access(&target(name), kind, aux).map(|lowering| bits(&lowering))
    };
    assert_eq!(aux("gfx942", AccessKind::Load, 0x1b).unwrap(), "sc0=1 nt=1 sc1=1");
    assert_eq!(aux("gfx942", AccessKind::Rmw { returns: false }, 0x11).unwrap(), "sc1=1");
    assert_eq!(aux("gfx1030", AccessKind::Load, 1 << 31).unwrap(), "glc=1 dlc=1");
    assert_eq!(aux("gfx1201", AccessKind::Store, 0x53).unwrap(), "th=3 scope=2");
    let error = aux("gfx900", AccessKind::Load, 0x15).unwrap_err();
    assert_eq!(error.to_string(), "cache policy bits 0x14 mean nothing on gfx900");
    let system_store = lower_buffer_access(&target("gfx1201"), AccessKind::Store, 0x18).unwrap();
    assert!(!system_store.before.is_empty() && system_store.after.is_empty());
}

#[test]
fn meaningless_accesses_are_refused() {
    let refused = |kind, space, semantics| {
        lower_access(&target("gfx900"), Access { kind, space, semantics }).is_err()
    };
    assert!(refused(AccessKind::Load, Space::Lds, Semantics::Av(Scope::Agent)));
    assert!(refused(AccessKind::Rmw { returns: true }, Space::Global, Semantics::Av(Scope::Agent)));
    assert!(refused(AccessKind::Load, Space::Global, atomic(Ordering::Release, "")));
    assert!(refused(AccessKind::Store, Space::Global, atomic(Ordering::Acquire, "")));
    assert_eq!(SyncScope::parse(""), Some(Scope::System.into()));
    assert_eq!(["system", "device", "Agent"].map(SyncScope::parse), [None; 3]);
}
