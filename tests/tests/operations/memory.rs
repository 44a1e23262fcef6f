//! Loads, stores and atomics of each size and alignment, in each kind of memory.

use gfxc::sim::Launch;

use crate::bench::{TARGETS, dwords, run};

fn pattern(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| (index * 7 + index / 251 + 1) as u8).collect()
}

/// Copies a value from the input to the output by way of each kind of memory.
#[test]
fn values_survive_every_memory() {
    const LANES: usize = 3;
    let values = [
        ("i8", 1, 1),
        ("i16", 2, 1),
        ("i24", 3, 2),
        ("i32", 4, 2),
        ("<3 x i16>", 6, 2),
        ("i64", 8, 4),
        ("<3 x float>", 12, 16),
        ("<7 x i8>", 7, 8),
        ("i128", 16, 8),
        ("<5 x double>", 40, 16),
        ("{i32, [2 x half]}", 8, 4),
    ];
    let memories = [
        ("%base = getelementptr i8, ptr addrspace(3) @shared, i32 0", 3),
        ("%base = alloca [512 x i8], align 16, addrspace(5)", 5),
        (
            "%flat = addrspacecast ptr addrspace(3) @shared to ptr\n%bits = ptrtoint ptr %flat to i64\n%base = inttoptr i64 %bits to ptr",
            0,
        ),
        (
            "%own = alloca [512 x i8], align 16, addrspace(5)\n%flat = addrspacecast ptr addrspace(5) %own to ptr\n%bits = ptrtoint ptr %flat to i64\n%base = inttoptr i64 %bits to ptr",
            0,
        ),
    ];
    let cases = values.into_iter().flat_map(|value| memories.map(|memory| (value, memory)));
    for (((ty, bytes, align), (base, space)), target) in cases.zip(TARGETS.into_iter().cycle()) {
        let ir = format!(
            "@shared = addrspace(3) global [512 x i8] undef, align 16
             define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
               {base}
               %lane = call i32 @llvm.amdgcn.workitem.id.x()
               %from = getelementptr inbounds [64 x i8], ptr addrspace(1) %in, i32 %lane, i32 {align}
               %row = getelementptr inbounds [64 x i8], ptr addrspace({space}) %base, i32 %lane
               %via = getelementptr inbounds i8, ptr addrspace({space}) %row, i32 {align}
               %to = getelementptr inbounds [64 x i8], ptr addrspace(1) %out, i32 %lane, i32 {align}
               %a = load {ty}, ptr addrspace(1) %from, align {align}
               store {ty} %a, ptr addrspace({space}) %via, align {align}
               %b = load {ty}, ptr addrspace({space}) %via, align {align}
               store {ty} %b, ptr addrspace(1) %to, align {align}
               ret void
             }}"
        );
        let input = pattern(64 * LANES);
        let copied = |(at, &byte): (usize, &u8)| {
            if (align..align + bytes).contains(&(at % 64)) { byte } else { 0 }
        };
        let wanted: Vec<u8> = input.iter().enumerate().map(copied).collect();
        let output = run(
            &ir,
            target,
            &Launch::new([1; 3], [LANES as u32, 1, 1]),
            &[input, vec![0; 64 * LANES]],
        );
        assert_eq!(output[1], wanted, "{target:?}\n{ir}");
    }
}

#[test]
fn blocks_are_copied_moved_and_filled() {
    let ir = "
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {
          %a = getelementptr i8, ptr addrspace(1) %p, i64 5000
          %b = getelementptr i8, ptr addrspace(1) %p, i64 6
          %c = getelementptr i8, ptr addrspace(1) %p, i64 301
          call void @llvm.memcpy(ptr addrspace(1) align 4 %a, ptr addrspace(1) align 4 %p, i64 151, i1 false)
          call void @llvm.memmove(ptr addrspace(1) align 2 %b, ptr addrspace(1) align 4 %p, i64 101, i1 false)
          call void @llvm.memset(ptr addrspace(1) %c, i8 -3, i32 9, i1 false)
          ret void
        }";
    let mut wanted = pattern(5200);
    wanted.copy_within(..151, 5000);
    wanted.copy_within(..101, 6);
    wanted[301..310].fill(0xfd);
    for target in TARGETS {
        assert!(
            run(ir, target, &Launch::new([1; 3], [1; 3]), &[pattern(5200)])[0] == wanted,
            "{target:?}"
        );
    }
}

#[test]
fn globals_are_reached_through_pointers_in_data() {
    let ir = "
        @table = internal addrspace(4) constant [4 x i32] [i32 11, i32 22, i32 33, i32 44]
        @middle = addrspace(1) global ptr addrspace(4) getelementptr (i32, ptr addrspace(4) @table, i64 2)
        @zeros = addrspace(1) global [2 x i32] zeroinitializer
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %start = load ptr addrspace(4), ptr addrspace(1) @middle
          %back = sub i32 1, %lane
          %at = getelementptr i32, ptr addrspace(4) %start, i32 %back
          %value = load i32, ptr addrspace(4) %at
          %zero = load i32, ptr addrspace(1) @zeros
          %sum = add i32 %value, %zero
          %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
          store i32 %sum, ptr addrspace(1) %to
          ret void
        }";
    for target in TARGETS {
        assert_eq!(
            dwords(&run(ir, target, &Launch::new([1; 3], [4, 1, 1]), &[vec![0; 16]])[0]),
            [44, 33, 22, 11]
        );
    }
}

#[test]
fn buffers_check_their_range() {
    let ir = "
        define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %from = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %in, i16 0, i64 16, i32 FLAGS)
          %to = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %out, i16 0, i64 1000, i32 FLAGS)
          %at = shl i32 %lane, 2
          %next = add i32 %at, 4
          %value = call i32 @llvm.amdgcn.raw.ptr.buffer.load(ptr addrspace(8) %from, i32 %next, i32 0, i32 0)
          call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %value, ptr addrspace(8) %to, i32 %at, i32 8, i32 0)
          ret void
        }";
    for target in TARGETS {
        let flags = if target.0.starts_with("gfx9") { 0x27000 } else { 0x31027000 };
        let buffers = [(1..=8u32).flat_map(u32::to_le_bytes).collect(), vec![0xff; 28]];
        let output = run(
            &ir.replace("FLAGS", &flags.to_string()),
            target,
            &Launch::new([1; 3], [5, 1, 1]),
            &buffers,
        );
        assert_eq!(dwords(&output[1]), [u32::MAX, u32::MAX, 2, 3, 4, 0, 0], "{target:?}");
    }
}

#[test]
fn atomics_return_the_old_value_and_leave_the_new() {
    let steps: [(&str, u64); 12] = [
        ("atomicrmw xchg POINTER, T 5", 5),
        ("atomicrmw add POINTER, T 5", 17),
        ("atomicrmw sub POINTER, T 5", 7),
        ("atomicrmw and POINTER, T 5", 4),
        ("atomicrmw or POINTER, T 5", 13),
        ("atomicrmw xor POINTER, T 5", 9),
        ("atomicrmw max POINTER, T -1", 12),
        ("atomicrmw umin POINTER, T -1", 12),
        ("atomicrmw uinc_wrap POINTER, T 12", 0),
        ("atomicrmw udec_wrap POINTER, T 5", 5),
        ("cmpxchg POINTER, T 12, T 5", 5),
        ("cmpxchg POINTER, T 5, T 12", 12),
    ];
    let places = [
        ("i32", "ptr addrspace(1) %cell"),
        ("i64", "ptr addrspace(1) %cell"),
        ("i32", "ptr addrspace(3) @shared"),
        ("i64", "ptr addrspace(3) @shared"),
    ];
    let cases = steps.into_iter().flat_map(|step| places.map(|place| (step, place)));
    for (((step, wanted), (ty, pointer)), target) in cases.zip(TARGETS.into_iter().cycle()) {
        let update = match step.starts_with("cmpxchg") {
            true => format!(
                "%both = {step} syncscope(\"agent\") acq_rel acquire\n%old = extractvalue {{T, i1}} %both, 0"
            ),
            false => format!(
                "%old = {step} syncscope(\"agent\") acq_rel, !amdgpu.no.fine.grained.memory !{{}}"
            ),
        };
        let ir = format!(
            "@shared = addrspace(3) global i64 undef
             define amdgpu_kernel void @k(ptr addrspace(1) %cell, ptr addrspace(1) %out) {{
               store T 12, POINTER
               {update}
               %new = load T, POINTER
               store T %old, ptr addrspace(1) %out
               store T %new, ptr addrspace(1) %cell
               ret void
             }}"
        );
        let ir = ir.replace("POINTER", pointer).replace('T', ty);
        let output = run(&ir, target, &Launch::new([1; 3], [1; 3]), &[vec![0; 8], vec![0; 8]]);
        assert_eq!(output, [wanted.to_le_bytes(), 12u64.to_le_bytes()], "{target:?}\n{ir}");
    }
}

#[test]
fn every_lane_gets_its_turn_in_a_swap_loop() {
    // Each of 20 lanes updates bytes 2 and 3, or all four, of a word that starts as 1.0.
    let updates = [
        ("atomicrmw fadd ptr addrspace(1) %word, float 0.5 monotonic", 11f32.to_bits()),
        ("atomicrmw fmax ptr addrspace(1) %word, float %number seq_cst", 19f32.to_bits()),
        (
            "atomicrmw fadd ptr addrspace(1) %word, <2 x bfloat> <bfloat 2.0, bfloat 1.0> monotonic",
            0x41a8_4220,
        ),
        ("atomicrmw add ptr addrspace(1) %half, i16 -1 monotonic", 0x3f6c_0000),
        ("atomicrmw uinc_wrap ptr addrspace(1) %half, i8 6 monotonic", 0x3f05_0000),
        ("atomicrmw udec_wrap ptr addrspace(1) %half, i8 6 monotonic", 0x3f01_0000),
        ("atomicrmw or ptr addrspace(1) %word, i32 %lane monotonic", 0x3f80_001f),
        ("atomicrmw usub_cond ptr addrspace(1) %half, i16 4096 monotonic", 0x0f80_0000),
        ("cmpxchg ptr addrspace(1) %half, i8 -128, i8 7 acquire acquire", 0x3f07_0000),
        ("cmpxchg ptr addrspace(1) %half, i8 1, i8 7 acquire acquire", 0x3f80_0000),
    ];
    for (target, (update, wanted)) in TARGETS.into_iter().zip(updates.into_iter().cycle()) {
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %word) {{
             entry:
               %lane = call i32 @llvm.amdgcn.workitem.id.x()
               %number = uitofp i32 %lane to float
               %half = getelementptr i8, ptr addrspace(1) %word, i64 2
               br label %once
             once:
               %trips = phi i32 [1, %entry], [%left, %once]
               %old = {update}
               %left = sub i32 %trips, 1
               %again = icmp ne i32 %left, 0
               br i1 %again, label %once, label %done
             done:
               ret void
             }}"
        );
        let output =
            run(&ir, target, &Launch::new([1; 3], [20, 1, 1]), &[1f32.to_le_bytes().into()]);
        assert_eq!(dwords(&output[0]), [wanted], "{target:?}: {update}");
    }
}

#[test]
fn a_wide_flat_atomic_reaches_private_and_global_memory() {
    let ir = "
        define amdgpu_kernel void @k(ptr addrspace(1) %cell, ptr addrspace(1) %out) {
          %own = alloca i64, addrspace(5)
          store i64 100, ptr addrspace(5) %own
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %odd = trunc i32 %lane to i1
          %private = addrspacecast ptr addrspace(5) %own to ptr
          %global = addrspacecast ptr addrspace(1) %cell to ptr
          %either = select i1 %odd, ptr %private, ptr %global
          %old = atomicrmw add ptr %either, i64 3 monotonic
          %mine = load i64, ptr addrspace(5) %own
          %short = trunc i64 %mine to i32
          %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
          store i32 %short, ptr addrspace(1) %to
          ret void
        }";
    for target in TARGETS {
        let output = run(ir, target, &Launch::new([1; 3], [4, 1, 1]), &[vec![0; 8], vec![0; 16]]);
        assert_eq!(
            [dwords(&output[0]), dwords(&output[1])].concat(),
            [6, 0, 100, 103, 100, 103],
            "{target:?}"
        );
        let options = gfxc::Options::new().processor(target.0).emit(gfxc::Emit::Assembly);
        // The simulator would let the atomic itself reach private memory.
        assert!(
            String::from_utf8(gfxc::compile(ir, &options).unwrap()).unwrap().contains("flat_store")
        );
    }
}
