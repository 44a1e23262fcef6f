//! Async marks, in short programs: `A` is an async load, `M` a mark and `Wn` a wait for marks.

use gfxc_mc::{Block, Code, Inst, Marker};
use gfxc_sync::{FunctionKind, has_marks, synchronize};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, Tag};

use crate::listing::{instruction, target, text_of};

const ALL: &[&str] = &["gfx900", "gfx950", "gfx1030", "gfx1250"];

/// `M` and `Wn` may end with `/stages`. `N:` starts block N, `?N` may go there and `>N` does.
fn word(target: &Target, word: &str) -> Inst {
    let (word, stages) = word.split_once('/').map_or((word, 0), |(w, s)| (w, s.parse().unwrap()));
    let is_new = target.has(Op::SWaitAsynccnt);
    let text = match word.split_at(1) {
        ("M", _) => return Marker::Mark { stages }.into(),
        ("W", keep) => return Marker::Wait { keep: keep.parse().unwrap(), stages }.into(),
        ("A", _) if is_new => "global_load_async_to_lds_b32 v0, v1, s[0:1]".into(),
        ("A" | "T", _) => "buffer_load_dword v0, s[4:7], 0 offen lds".into(),
        ("S", _) => "global_store_async_from_lds_b32 v0, v1, s[0:1]".into(),
        ("L", _) if is_new => "global_load_b32 v2, v0, s[0:1]".into(),
        ("C", _) if is_new => "s_swap_pc_i64 s[30:31], s[8:9]".into(),
        ("L", _) => "global_load_dword v2, v0, s[0:1]".into(),
        ("P", _) => "global_store_dword v0, v0, s[0:1]".into(),
        ("F", _) => "flat_load_dword v3, v[0:1]".into(),
        ("D", _) => "ds_write_b32 v0, v0".into(),
        ("C", _) => "s_swappc_b64 s[30:31], s[8:9]".into(),
        ("?", block) => format!("s_cbranch_scc0 {block}"),
        (">", block) => format!("s_branch {block}"),
        _ => "s_mov_b32 s20, 0".to_owned(),
    };
    let mut inst = instruction(target, &text);
    inst.asynchronous = word == "A";
    inst
}

/// The waits on the counters of transfers. Each `W` is followed by an instruction.
fn waits(name: &str, kind: FunctionKind, program: &str) -> Vec<String> {
    let target = target(name);
    let mut code = Code { blocks: vec![Block::default()] };
    for text in program.split_whitespace() {
        if text.ends_with(':') {
            code.blocks.push(Block::default());
            continue;
        }
        let insts = &mut code.blocks.last_mut().unwrap().insts;
        insts.push(word(&target, text.trim_end_matches('+')));
        insts.extend((text.starts_with('W') && !text.ends_with('+')).then(|| word(&target, "x")));
    }
    synchronize(&target, &mut code, kind);
    let first = code.clone();
    synchronize(&target, &mut code, kind);
    assert_eq!(code, first, "a second run changes nothing");
    let insts = code.blocks.iter().flat_map(|block| &block.insts);
    let texts = insts.filter(|inst| inst.op.is(Tag::Wait)).map(|inst| text_of(&target, inst));
    texts
        .filter(|text| ["vmcnt", "async", "tensor"].iter().any(|name| text.contains(name)))
        .collect()
}

#[track_caller]
fn expect(names: &[&str], program: &str, counts: &[u8]) {
    for name in names {
        let spelt = |count| match *name {
            "gfx1250" => format!("s_wait_asynccnt {count:#x}"),
            _ => format!("s_waitcnt vmcnt({count})"),
        };
        let expected: Vec<_> = counts.iter().map(spelt).collect();
        assert_eq!(waits(name, FunctionKind::Kernel, program), expected, "{name}: {program}");
    }
}

#[test]
fn straight_lines() {
    expect(ALL, "A M A A A A M A A M W2 W1 W0", &[6, 2, 0]);
    expect(ALL, "A M A A A A M A A M W2+ W1", &[2]);
    expect(ALL, "A A M M W1 W0", &[0]);
    expect(ALL, "A M W1", &[]);
    expect(ALL, "A W0", &[]);
    expect(&["gfx900", "gfx1030"], "A M D", &[]);
    expect(ALL, "A M A W0 W0", &[1]);
    expect(ALL, &format!("A M {} M W1", "A ".repeat(70)), &[62]);
    expect(ALL, &format!("{} W20", "A M ".repeat(30)), &[20]);
    expect(ALL, &format!("{} W65535", "A M ".repeat(30)), &[]);
}

#[test]
fn other_accesses_count_only_in_the_same_queue() {
    expect(&["gfx900", "gfx1030"], "A M L A M W1", &[2]);
    expect(&["gfx1250"], "A M L A M W1", &[1]);
    expect(&["gfx900"], "A M P A M W1", &[2]);
    expect(&["gfx1030"], "A M P A M W1", &[1]);
    expect(&["gfx900"], "A M F A M W1", &[0]);
    expect(&["gfx1250"], "A M S M W1", &[0]);
}

#[test]
fn marks_ignore_the_synchronous_twin() {
    expect(&["gfx900", "gfx1030"], "T M W0", &[]);
    expect(&["gfx900", "gfx1030"], "A M T A D M W1 W0", &[1, 0]);
}

#[test]
fn branches_and_loops() {
    expect(ALL, "A M ?2 1: A A A M >3 2: A M 3: W1", &[1]);
    expect(ALL, "A M ?2 1: A A M 2: W1 W0", &[2, 0]);
    expect(ALL, "?2 1: A M 2: W0", &[0]);
    // The first visit to the loop leaves more in flight than the last.
    expect(ALL, "A 1: M W1 A M M ?1 2: M A W3", &[0]);
    expect(ALL, "A A M A A M 1: A A M W2 ?1 2: W1 W0", &[4, 2, 0]);
}

#[test]
fn stages_have_queues_of_their_own() {
    expect(&["gfx1250"], "A M/2 S M/8 A M/2 W1/2 W0/1 W0/8", &[1, 0]);
    expect(&["gfx950"], "A M/2 W0 M/32 W0/2000 W0/32", &[0]);
}

#[test]
fn coverage_follows_program_order_across_calls() {
    let both = ["s_wait_asynccnt 0x0", "s_wait_tensorcnt 0x0"];
    expect(&["gfx1250"], "A M A M C W1", &[1]);
    expect(&["gfx900"], "A M A M C W1", &[]);
    assert_eq!(waits("gfx1250", FunctionKind::Kernel, "C M W0"), both);
    assert_eq!(waits("gfx1250", FunctionKind::Callable, "M W0"), both);
    assert!(waits("gfx1250", FunctionKind::Callable, "W0").is_empty());
}

#[test]
fn a_mark_is_no_wait_state() {
    let target = target("gfx900");
    let m0 = instruction(&target, "s_mov_b32 m0, 0");
    let insts = vec![m0, word(&target, "M"), word(&target, "A")];
    let mut code = Code { blocks: vec![Block { insts }] };
    synchronize(&target, &mut code, FunctionKind::Kernel);
    let texts: Vec<_> = code.blocks[0].insts.iter().map(|inst| text_of(&target, inst)).collect();
    assert_eq!(texts[1..3], ["; asyncmark", "s_nop 0"]);
}

#[test]
fn only_processors_with_transfers_have_marks() {
    assert!(ALL.iter().all(|name| has_marks(&target(name))));
    assert!(!has_marks(&target("gfx1100")) && !has_marks(&target("gfx1201")));
}
