//! Waterfall loops: their shape, their results and how many trips they make.

use std::collections::HashSet;

use gfxc::sim::Launch;

use crate::bench::{TARGETS, dwords, run};

const PAIR: &str = include_str!("../../../examples/waterfall.ll");
const LANES: u32 = 64;

fn assembly(ir: &str, processor: &str) -> String {
    let options = gfxc::Options::new().processor(processor).emit(gfxc::Emit::Assembly);
    String::from_utf8(gfxc::compile(ir, &options).unwrap_or_else(|error| panic!("{error}\n{ir}")))
        .unwrap()
}

fn counts<const N: usize>(ir: &str, mnemonics: [&str; N]) -> [usize; N] {
    let text = assembly(ir, "gfx900");
    mnemonics.map(|mnemonic| text.matches(mnemonic).count())
}

/// Spells `@w.` out.
fn expand(ir: &str) -> String {
    ir.replace("@w.", "@llvm.amdgcn.waterfall.")
}

#[test]
fn a_group_is_one_loop() {
    let text = assembly(PAIR, "gfx900");
    let (inside, after) = text.split_once("s_cbranch_execnz").unwrap();
    let inside = inside.split_once("v_readfirstlane_b32").unwrap().1;
    let seen = ["v_readfirstlane", "s_load_dwordx4", "buffer_load_dword"]
        .map(|it| inside.matches(it).count());
    assert_eq!(seen, [0, 1, 2], "{text}");
    assert!(after.find("s_mov_b64 exec").unwrap() < after.find("v_add_f32").unwrap(), "{text}");
    assert!(!after.contains("s_cbranch"), "{text}");
}

#[test]
fn uniform_keys_drop_out() {
    let shape = ["s_cbranch_execnz", "v_readfirstlane_b32", "v_cmp_eq_u32", "s_and_b64"];
    assert_eq!(
        counts(&PAIR.replace("i32 %slot, i32 %at", "i32 inreg %slot, i32 %at"), shape),
        [0; 4]
    );
    let second = |key: &str| {
        let first = format!(
            "%first = call i32 @w.begin.i32(i32 0, i32 {key})\n%token = call i32 @w.begin.i32(i32 %first,"
        );
        expand(&PAIR.replace("%token = call i32 @llvm.amdgcn.waterfall.begin.i32(i32 0,", &first))
    };
    assert_eq!(counts(&second("%at"), shape), [1, 2, 2, 1]);
    assert_eq!(counts(&second("7"), shape), [1, 1, 1, 0]);
}

#[test]
fn every_dialect_gives_the_same_code() {
    let early = PAIR.replace("(i32 0, i32 %slot)", "(i32 %slot)");
    let tokens = PAIR
        .replace("i32 %token", "token %token")
        .replace("%token = call i32", "%token = call token");
    let tokens = ["poison", "none"]
        .map(|start| tokens.replace("(i32 0, i32 %slot)", &format!("(token {start}, i32 %slot)")));
    let marked = PAIR.replace("  %sum =", "call void @w.loop.end(i32 %token)\n%sum =");
    for ir in [early, expand(&marked)].into_iter().chain(tokens) {
        assert_eq!(assembly(&ir, "gfx1100"), assembly(PAIR, "gfx1100"), "{ir}");
    }
}

#[test]
fn last_use_encloses_a_store() {
    let ir = expand(
        "define void @f(ptr addrspace(1) %table, i32 %slot, i32 %at) {
           %own = load <4 x i32>, ptr addrspace(1) %table
           %t = call i32 @w.begin.i32(i32 0, i32 %slot)
           %scalar = call <4 x i32> @w.readfirstlane.v4i32.v4i32(i32 %t, <4 x i32> %own)
           %last = call <4 x i32> @w.last.use.v4i32(i32 %t, <4 x i32> %scalar)
           call void @llvm.amdgcn.raw.buffer.store.i32(i32 %at, <4 x i32> %last, i32 %at, i32 0, i32 0)
           ret void
         }",
    );
    assert_eq!(counts(&ir, ["s_cbranch_execnz", "v_readfirstlane_b32", "v_cmp_eq_u32"]), [1, 5, 1]);
    let text = assembly(&ir, "gfx900");
    assert!(text.find("buffer_store_dword").unwrap() < text.find("s_cbranch_execnz").unwrap());
}

#[test]
fn a_divergent_descriptor_and_sampler_share_a_loop() {
    let ir = "define <4 x float> @f(<8 x i32> %image, <4 x i32> %sampler, float %x) {
        %r = call <4 x float> @llvm.amdgcn.image.sample.lz.2d.v4f32.f32(i32 15, float %x, float %x,
            <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
        ret <4 x float> %r
      }";
    assert_eq!(
        counts(ir, ["s_cbranch_execnz", "v_readfirstlane_b32", "image_sample_lz"]),
        [1, 12, 1]
    );
}

#[test]
fn a_barrier_in_a_region_draws_a_warning() {
    let barrier = "call void @llvm.amdgcn.s.barrier()\n";
    for (before, count) in [("%x = call", 1), ("%sum = fadd", 0)] {
        let (ir, mut warnings) = (PAIR.replace(before, &format!("{barrier}{before}")), Vec::new());
        let options = gfxc::Options::new().processor("gfx900");
        gfxc::compile_with_warnings(ir, &options, &mut warnings).unwrap();
        assert_eq!(warnings.iter().filter(|it| it.message().contains("barrier")).count(), count);
    }
}

#[test]
fn broken_groups_are_errors_at_their_place() {
    const BEGIN: &str = "%t = call i32 @w.begin.i32(i32 0, i32 %x)";
    const END: &str = "%e = call i32 @w.end.i32(i32 %t, i32 %x)";
    const READ: &str = "%r = call i32 @w.readfirstlane.i32.i32(i32 %t, i32 %x)";
    const OTHER: &str = "%u = call i32 @w.begin.i32(i32 0, i32 %x)";
    const NEXT: &str = "%u = call i32 @w.begin.i32(i32 %t, i32 %x)";
    const OTHER_END: &str = "%f = call i32 @w.end.i32(i32 %u, i32 %x)";
    let cases: [(&[&str], usize, &str); 12] = [
        (&["%e = call i32 @w.end.i32(i32 %x, i32 %x)"], 0, "start token"),
        (&["%e = call i32 @w.end.i32(i32 5, i32 %x)"], 0, "start token"),
        (&[BEGIN, END, "%sum = add i32 %t, 1"], 2, "can only be passed"),
        (&[BEGIN, "%e = call i32 @w.end.i32(i32 %t, i32 %t)"], 1, "can only be passed"),
        (&[BEGIN, READ, "br label %next", "next:", END], 4, "one basic block"),
        (&[BEGIN, NEXT, END, OTHER_END], 2, "last `begin`"),
        (&[BEGIN, NEXT, "%v = call i32 @w.begin.i32(i32 %t, i32 %x)", OTHER_END], 2, "fork"),
        (&[BEGIN, READ], 0, "has no `end`"),
        (&[BEGIN, END, READ], 2, "after its waterfall region"),
        (&[BEGIN, OTHER, END, OTHER_END], 1, "overlaps"),
        (
            &[BEGIN, "%r = call float @w.readfirstlane.f32.i32(i32 %t, i32 %x)", END],
            1,
            "gives `float`",
        ),
        (
            &["%t = call i32 @w.begin.v9i32(i32 0, <9 x i32> zeroinitializer)", END],
            0,
            "`<9 x i32>`",
        ),
    ];
    for (lines, at, expected) in cases {
        let ir = expand(&format!("define void @f(i32 %x) {{\n{}\nret void\n}}", lines.join("\n")));
        let error = gfxc::compile(&ir, &gfxc::Options::new().processor("gfx942")).unwrap_err();
        let is_placed = error.line() == Some(at + 2);
        assert!(error.message().contains(expected) && is_placed, "{ir}\n{error}");
    }
}

/// Lane `i` goes through the region `rounds(i)` times. Each time it reads a table at its key through
/// a scalar descriptor, then at its own number through a divergent one; the first lane counts the trip.
/// A comparison and a scalar leave the region without an `end`.
const COUNTED: &str = "
    define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %table, ptr addrspace(1) %out, ptr addrspace(1) %trips) {
    entry:
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      %own = getelementptr [2 x i32], ptr addrspace(1) %in, i32 %lane
      %pair = load <2 x i32>, ptr addrspace(1) %own
      %whole = extractelement <2 x i32> %pair, i32 0
      %key = trunc i32 %whole to i16
      %rounds = extractelement <2 x i32> %pair, i32 1
      %any = icmp ne i32 %rounds, 0
      br i1 %any, label %loop, label %done
    loop:
      %round = phi i32 [0, %entry], [%next, %loop]
      %sum = phi i32 [0, %entry], [%total, %loop]
      %t = call i32 @w.begin.i16(i32 0, i16 %key)
      %short = call i16 @w.readfirstlane.i16.i16(i32 %t, i16 %key)
      %scalar = zext i16 %short to i32
      %row = getelementptr i32, ptr addrspace(1) %table, i32 %scalar
      %shared = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %row, i16 0, i64 4, i32 822243328)
      %a = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %shared, i32 0, i32 0, i32 0)
      %third = urem i32 %lane, 3
      %cell = getelementptr i32, ptr addrspace(1) %table, i32 %third
      %private = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %cell, i16 0, i64 4, i32 822243328)
      %b = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %private, i32 0, i32 0, i32 0)
      %first = call i32 @w.readfirstlane.i32.i32(i32 %t, i32 %lane)
      %leads = icmp eq i32 %first, %lane
      %one = zext i1 %leads to i32
      %old = atomicrmw add ptr addrspace(1) %trips, i32 %one monotonic
      %above = icmp ugt i32 %lane, %scalar
      %both = add i32 %a, %b
      %got = call i32 @w.end.i32(i32 %t, i32 %both)
      %extra = select i1 %above, i32 %scalar, i32 0
      %more = add i32 %got, %extra
      %total = add i32 %sum, %more
      %next = add i32 %round, 1
      %again = icmp ult i32 %next, %rounds
      br i1 %again, label %loop, label %done
    done:
      %result = phi i32 [0, %entry], [%total, %loop]
      %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
      store i32 %result, ptr addrspace(1) %to
      ret void
    }";

#[test]
fn each_distinct_key_takes_one_trip() {
    let bytes = |values: &mut dyn Iterator<Item = u32>| {
        values.flat_map(u32::to_le_bytes).collect::<Vec<u8>>()
    };
    let entry = |index: u32| 1000 * index + 7;
    let keys: [fn(u32) -> u32; 3] = [|_| 5, |lane| lane % 2, |lane| LANES - 1 - lane];
    let rounds: [fn(u32) -> u32; 2] = [|_| 1, |lane| lane % 5 % 3];
    let wide = [("gfx1030", "+wavefrontsize64"), ("gfx1151", "+wavefrontsize64")];
    for target in TARGETS.into_iter().chain(wide) {
        let is_wide = target.0.starts_with("gfx9") || !target.1.is_empty();
        for (key, rounds) in keys.into_iter().flat_map(|key| rounds.map(|rounds| (key, rounds))) {
            // The bits above a key differ in every lane, and must not count.
            let input =
                bytes(&mut (0..LANES).flat_map(|lane| [lane << 16 | key(lane), rounds(lane)]));
            let buffers =
                [input, bytes(&mut (0..LANES).map(entry)), vec![0; 4 * LANES as usize], vec![0; 4]];
            let output =
                run(&expand(COUNTED), target, &Launch::new([1; 3], [LANES, 1, 1]), &buffers);

            let result = |lane| {
                let extra = if lane > key(lane) { key(lane) } else { 0 };
                rounds(lane) * (entry(key(lane)) + entry(lane % 3) + extra)
            };
            assert_eq!(dwords(&output[2]), Vec::from_iter((0..LANES).map(result)), "{target:?}");
            let wave = |lane| if is_wide { 0 } else { lane / 32 };
            let trips = (0..LANES).flat_map(|lane| {
                (0..rounds(lane)).map(move |round| (wave(lane), round, key(lane)))
            });
            assert_eq!(
                dwords(&output[3]),
                [trips.collect::<HashSet<_>>().len() as u32],
                "{target:?}"
            );
        }
    }
}

#[test]
fn a_region_survives_branches_that_inlining_brings_in() {
    let ir = expand(
        "define internal i32 @collatz(i32 %start) alwaysinline {
         entry:
           br label %loop
         loop:
           %n = phi i32 [%start, %entry], [%next, %loop]
           %steps = phi i32 [0, %entry], [%more, %loop]
           %odd = trunc i32 %n to i1
           %half = lshr i32 %n, 1
           %thrice = mul i32 %n, 3
           %raised = add i32 %thrice, 1
           %next = select i1 %odd, i32 %raised, i32 %half
           %more = add i32 %steps, 1
           %again = icmp ugt i32 %next, 1
           br i1 %again, label %loop, label %done
         done:
           ret i32 %more
         }
         define amdgpu_kernel void @k(ptr addrspace(1) %out) {
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %key = urem i32 %lane, 7
           %t = call i32 @w.begin.i32(i32 0, i32 %key)
           %scalar = call i32 @w.readfirstlane.i32.i32(i32 %t, i32 %key)
           %a = call i32 @collatz(i32 %scalar)
           %b = call i32 @collatz(i32 %lane)
           call void @w.loop.end(i32 %t)
           %high = shl i32 %a, 16
           %both = or i32 %high, %b
           %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
           store i32 %both, ptr addrspace(1) %to
           ret void
         }",
    );
    let step = |&n: &u32| Some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps = |n| std::iter::successors(step(&n), step).take_while(|&n| n > 1).count() as u32 + 1;
    let wanted = Vec::from_iter((0..40).map(|lane| steps(lane % 7) << 16 | steps(lane)));
    for target in TARGETS {
        let output = run(&ir, target, &Launch::new([1; 3], [40, 1, 1]), &[vec![0; 160]]);
        assert_eq!(dwords(&output[0]), wanted, "{target:?}");
    }
}
