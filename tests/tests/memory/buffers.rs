//! Buffer intrinsics and buffer pointers on the simulator.

use crate::{Target, refused, resource_flags, run, sample, targets};

/// `%raw` and `%words` reach the 256 bytes of `%data`, and `%records` its first six records of 32 bytes.
fn kernel(target: Target, body: &str) -> String {
    let flags = resource_flags(target);
    let (by_index, records) =
        if target.0 == "gfx1250" { (flags, 192) } else { (flags & !(2 << 28), 6) };
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(1) %out) {{
         entry:
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %row = mul i32 %lane, 32
           %raw = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %data, i16 0, i64 256, i32 {flags})
           %records = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %data, i16 32, i64 {records}, i32 {by_index})
           %bits = ptrtoint ptr addrspace(8) %raw to i128
           %words = bitcast i128 %bits to <4 x i32>
           %mine = getelementptr i8, ptr addrspace(1) %out, i32 %row
           {body}
           ret void
         }}"
    )
}

fn data() -> Vec<u32> {
    (100..164).collect()
}

#[test]
fn records_are_loaded_and_stored_within_their_bounds() {
    for (target, dwords) in targets().zip((1..=4).cycle()) {
        let ty = format!("<{dwords} x i32>");
        let body = format!(
            "%v = call {ty} @llvm.amdgcn.struct.ptr.buffer.load(ptr addrspace(8) %records, i32 %lane, i32 0, i32 0, i32 0)
             store {ty} %v, ptr addrspace(1) %mine
             %odd = and i32 %lane, 1
             %byte = add i32 %odd, 28
             call void @llvm.amdgcn.struct.ptr.buffer.store(i8 7, ptr addrspace(8) %records, i32 %lane, i32 %byte, i32 0, i32 0)"
        );
        let output = run(&kernel(target, &body), target, 8, &[&data(), &[1; 64]]);
        let loaded = |at: u32| {
            if at % 8 >= dwords {
                1
            } else if at < 48 {
                100 + at
            } else {
                0
            }
        };
        let stored = |at: u32| match (at % 16, at < 48) {
            (7, true) => 7,
            (15, true) => 100 + at + 0x700,
            _ => 100 + at,
        };
        assert_eq!(
            output,
            [(0..64).map(stored).collect::<Vec<_>>(), (0..64).map(loaded).collect()],
            "{target:?}"
        );
    }
}

#[test]
fn atomics_return_the_old_value_and_leave_the_new() {
    type Step = fn(u32) -> u32;
    let steps: [(&str, &str, Step); 13] = [
        ("swap", "T 5", |_| 5),
        ("add", "T 5", |old| old + 5),
        ("sub", "T 5", |old| old - 5),
        ("and", "T 13", |old| old & 13),
        ("or", "T 5", |old| old | 5),
        ("xor", "T 5", |old| old ^ 5),
        ("smin", "T 110", |old| old.min(110)),
        ("umin", "T -1", |old| old),
        ("smax", "T -1", |old| old),
        ("umax", "T 110", |old| old.max(110)),
        ("inc", "T 108", |old| if old >= 108 { 0 } else { old + 1 }),
        ("dec", "T 108", |old| if old > 108 { 108 } else { old - 1 }),
        ("cmpswap", "T 5, T 108", |old| if old == 108 { 5 } else { old }),
    ];
    let places = [
        ("raw", "<4 x i32> %words, i32 %row"),
        ("raw.ptr", "ptr addrspace(8) %raw, i32 %row"),
        ("struct.ptr", "ptr addrspace(8) %records, i32 %lane, i32 0"),
    ];
    let cases = steps.iter().flat_map(|step| places.map(|place| (step, place)));
    let cases: Vec<_> = cases
        .flat_map(|case| [(case, "i32", true), (case, "i64", true), (case, "i32", false)])
        .collect();
    for (seed, target) in targets().enumerate() {
        for (((name, values, step), (kind, place)), ty, is_used) in sample(cases.clone(), 10, seed)
        {
            let body = format!(
                "%old = call T @llvm.amdgcn.{kind}.buffer.atomic.{name}({values}, {place}, i32 0, i32 0)
                 store T {}, ptr addrspace(1) %mine",
                if is_used { "%old" } else { "0" }
            );
            let before: Vec<u32> =
                (0..64).map(|at| if at % 8 == 0 { 100 + at } else { 0 }).collect();
            let output =
                run(&kernel(target, &body.replace('T', ty)), target, 3, &[&before, &[0; 64]]);
            let (mut after, mut old) = (before.clone(), vec![0; 64]);
            for at in [0, 8, 16] {
                (after[at], old[at]) = (step(before[at]), if is_used { before[at] } else { 0 });
            }
            assert_eq!(output, [after, old], "{target:?}: {body}");
        }
    }
}

#[test]
fn float_atomics_exist_where_their_instructions_do() {
    let add = |ty: &str, value: &str| {
        format!(
            "%old = call {ty} @llvm.amdgcn.raw.ptr.buffer.atomic.fadd({ty} {value}, ptr addrspace(8) %raw, i32 0, i32 0, i32 0)"
        )
    };
    let cases = [
        ("gfx908", add("float", "0.5"), 2f32.to_bits()),
        ("gfx1100", add("float", "0.5"), 2f32.to_bits()),
        ("gfx90a", add("<2 x half>", "<half 1.0, half 0.5>"), 0x4000_4400),
        ("gfx950", add("<2 x bfloat>", "<bfloat 1.0, bfloat 0.5>"), 0x4000_4080),
        ("gfx1030", add("float", "0.5").replace("fadd", "fmax"), 0.5f32.to_bits()),
    ];
    for (processor, body, wanted) in cases {
        let target = (processor, "");
        assert_eq!(
            run(&kernel(target, &body), target, 4, &[&[0; 64], &[0]])[0][0],
            wanted,
            "{processor}"
        );
    }
    let add = |ty, value| add(ty, value).replace("%raw", "%r");
    refused("gfx900", &add("float", "0.5"), &["not available on gfx900"]);
    refused("gfx1100", &add("double", "0.5"), &["`double`", "gfx1100"]);
    let used = format!(
        "br label %b\na: store float %old, ptr addrspace(1) %g\nret void\nc: br label %a\nb: {} br label %c d:",
        add("float", "0.5")
    );
    refused("gfx908", &used, &["with its result"]);
}

#[test]
fn a_scalar_buffer_load_takes_any_offset() {
    let offsets = [("8", 2, 0), ("%uniform", 3, 0), ("%each", 0, 1)];
    let cases =
        [1, 2, 3, 4, 8].into_iter().flat_map(|dwords| offsets.map(|offset| (dwords, offset)));
    for ((dwords, (offset, first, step)), target) in
        cases.cycle().zip(targets().chain(targets().skip(7)))
    {
        let body = format!(
            "%group = call i32 @llvm.amdgcn.workgroup.id.x()
             %uniform = add i32 %group, 12
             %each = shl i32 %lane, 2
             %v = call <{dwords} x i32> @llvm.amdgcn.s.buffer.load(<4 x i32> %words, i32 {offset}, i32 0)
             store <{dwords} x i32> %v, ptr addrspace(1) %mine"
        );
        let ir = kernel(target, &body);
        let wanted =
            |at: u32| if at % 8 < dwords { 100 + first + step * (at / 8) + at % 8 } else { 0 };
        assert_eq!(
            run(&ir, target, 8, &[&data(), &[0; 64]])[1],
            (0..64).map(wanted).collect::<Vec<_>>(),
            "{target:?}: {body}"
        );
        assert_eq!(
            crate::assembly(&ir, target).contains("s_buffer_load"),
            step == 0,
            "{target:?}: {body}"
        );
    }
}

#[test]
fn buffer_pointers_are_pointers() {
    let body = "
        %start = addrspacecast ptr addrspace(8) %raw to ptr addrspace(7)
        %first = getelementptr i8, ptr addrspace(7) %start, i32 %row
        %end = getelementptr i32, ptr addrspace(7) %first, i64 4
        br label %loop
      loop:
        %at = phi ptr addrspace(7) [%first, %entry], [%next, %loop]
        %sum = phi i32 [0, %entry], [%more, %loop]
        %value = load i32, ptr addrspace(7) %at
        %more = add i32 %sum, %value
        %next = getelementptr i32, ptr addrspace(7) %at, i32 1
        %again = icmp ne ptr addrspace(7) %next, %end
        br i1 %again, label %loop, label %done
      done:
        store i32 %more, ptr addrspace(1) %mine
        store <2 x i32> <i32 1, i32 0>, ptr addrspace(7) %first
        atomicrmw add ptr addrspace(7) %first, i32 4 seq_cst
        cmpxchg ptr addrspace(7) %first, i32 5, i32 6 acquire acquire
        atomicrmw nand ptr addrspace(7) %first, i8 -1 monotonic";
    for target in targets() {
        let output = run(&kernel(target, body), target, 8, &[&data(), &[0; 64]]);
        let left = |at: u32| [0xf9, 0].get(at as usize % 8).map_or(100 + at, |&value| value);
        let sums = |at: u32| if at.is_multiple_of(8) { 4 * (100 + at) + 6 } else { 0 };
        assert_eq!(
            output,
            [(0..64).map(left).collect::<Vec<_>>(), (0..64).map(sums).collect()],
            "{target:?}"
        );
    }
}

#[test]
fn each_lane_may_have_its_own_resource() {
    let body = "
        %odd = trunc i32 %lane to i1
        %upper = getelementptr i8, ptr addrspace(1) %data, i32 128
        %other = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %upper, i16 0, i64 128, i32 FLAGS)
        %either = select i1 %odd, ptr addrspace(8) %other, ptr addrspace(8) %raw
        %at = shl i32 %lane, 2
        %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add(i32 %lane, ptr addrspace(8) %either, i32 %at, i32 0, i32 0)
        %sum = add i32 %old, %lane
        %new = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cmpswap(i32 7, i32 %sum, ptr addrspace(8) %either, i32 0, i32 %at, i32 0)
        %both = add i32 %new, %old
        store i32 %both, ptr addrspace(1) %mine";
    for target in targets() {
        let body = body.replace("FLAGS", &resource_flags(target).to_string());
        let (mut left, mut sums) = (data(), vec![0; 64]);
        for lane in 0..8 {
            let old = std::mem::replace(&mut left[lane + 32 * (lane % 2)], 7);
            sums[8 * lane] = 2 * old + lane as u32;
        }
        assert_eq!(
            run(&kernel(target, &body), target, 8, &[&data(), &[0; 64]]),
            [left, sums],
            "{target:?}"
        );
    }
}

#[test]
fn a_lone_short_channel_is_not_taken_to_clear_its_register() {
    let ir = "define i32 @f0(<4 x i32> inreg %words, i32 %at) {
          %short = call i16 @llvm.amdgcn.raw.buffer.load.format.i16(<4 x i32> %words, i32 %at, i32 0, i32 0)
          %wide = zext i16 %short to i32
          ret i32 %wide
        }";
    assert!(crate::assembly(ir, ("gfx900", "")).contains("0xffff"));
}

#[test]
fn bad_calls_are_refused() {
    let load = |ty: &str, rest: &str| {
        format!(
            "%v = call {ty} @llvm.amdgcn.struct.ptr.buffer.load(ptr addrspace(8) %r, i32 0, {rest})"
        )
    };
    refused("gfx942", &load("i32", "i32 0, i32 0, i32 %n"), &["policy", "constant"]);
    refused("gfx942", &load("i32", "i32 0, i32 0"), &["signature"]);
    refused("gfx942", &load("i32", "i64 0, i32 0, i32 0"), &["signature"]);
    refused("gfx942", &load("<5 x i32>", "i32 0, i32 0, i32 0"), &["`<5 x i32>`"]);
    refused("gfx900", &load("i32", "i32 0, i32 0, i32 16"), &["0x10", "gfx900"]);
}
