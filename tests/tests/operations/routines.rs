//! What needs control flow of its own: blocks of memory, masked accesses and irreducible loops.

use gfxc::sim::Launch;

use crate::bench::{Case, TARGETS, Type, dwords, mask, rows, run};

const LANES: usize = 24;
const ROOM: usize = 160;

/// Each lane has its own stretch of memory, and its own offsets and length in that.
#[test]
fn blocks_of_variable_length() {
    let mut random = fastrand::Rng::with_seed(1);
    let cases = ["memcpy", "memmove", "memset"]
        .into_iter()
        .flat_map(|name| [1, 4, 16].map(|align| (name, align)));
    for ((name, align), target) in cases.zip(TARGETS.into_iter().rev()) {
        let source = if name == "memset" {
            "i8 %byte".into()
        } else {
            format!("ptr addrspace(1) align {align} %from")
        };
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(1) %jobs) {{
               %lane = call i32 @llvm.amdgcn.workitem.id.x()
               %at = getelementptr [3 x i32], ptr addrspace(1) %jobs, i32 %lane
               %job = load [3 x i32], ptr addrspace(1) %at
               %first = extractvalue [3 x i32] %job, 0
               %second = extractvalue [3 x i32] %job, 1
               %length = extractvalue [3 x i32] %job, 2
               %to = getelementptr i8, ptr addrspace(1) %data, i32 %first
               %from = getelementptr i8, ptr addrspace(1) %data, i32 %second
               %byte = trunc i32 %second to i8
               call void @llvm.{name}(ptr addrspace(1) align {align} %to, {source}, i32 %length, i1 false)
               ret void }}"
        );
        let before: Vec<u8> = (0..LANES * ROOM).map(|_| random.u8(..)).collect();
        let (mut wanted, mut jobs) = (before.clone(), Vec::new());
        for lane in 0..LANES {
            let [to, from] = [(); 2].map(|()| lane * ROOM + random.usize(..2 * 16) / align * align);
            let from = if name == "memcpy" { from + ROOM / 2 } else { from };
            let length = [0, 16, 32, random.usize(..48)][lane.min(3)];
            match name {
                "memset" => wanted[to..to + length].fill(from as u8),
                _ => wanted.copy_within(from..from + length, to),
            }
            jobs.extend(
                [to, from, length].into_iter().flat_map(|value| (value as u32).to_le_bytes()),
            );
        }
        let found = run(&ir, target, &Launch::new([1; 3], [LANES as u32, 1, 1]), &[before, jobs]);
        assert!(found[0] == wanted, "{name}, aligned to {align}, on {target:?}");
    }
}

#[test]
fn long_blocks_between_address_spaces() {
    let ir = "@shared = internal addrspace(3) global [1027 x i8] poison, align 16
        define amdgpu_kernel void @k(ptr addrspace(1) %data) {
          %own = alloca [1100 x i8], align 4, addrspace(5)
          call void @llvm.memset(ptr addrspace(5) align 4 %own, i8 7, i64 1100, i1 false)
          call void @llvm.memcpy(ptr addrspace(3) align 16 @shared, ptr addrspace(1) align 16 %data, i64 1027, i1 false)
          call void @llvm.memmove(ptr addrspace(5) align 4 %own, ptr addrspace(3) align 4 @shared, i64 1025, i1 true)
          %next = getelementptr i8, ptr addrspace(1) %data, i32 1
          call void @llvm.memcpy(ptr addrspace(1) %next, ptr addrspace(5) %own, i64 1030, i1 false)
          ret void }";
    let before: Vec<u8> = (0..1040).map(|index| (index * 37 % 251) as u8).collect();
    let wanted = [&before[..1], &before[..1025], &[7; 5], &before[1031..]].concat();
    for target in [TARGETS[0], TARGETS[11]] {
        assert!(
            run(ir, target, &Launch::new([1; 3], [1; 3]), std::slice::from_ref(&before))[0]
                == wanted
        );
    }
}

/// The lanes that are off would fault.
#[test]
fn masked_accesses() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
        %on = call <4 x i1> @llvm.get.active.lane.mask(i32 5, i32 8)
        %read = call <4 x i32> @llvm.masked.load(ptr addrspace(1) %in, i32 16, <4 x i1> %on, <4 x i32> splat (i32 9))
        %steps = call <4 x i32> @llvm.stepvector()
        %places = sub <4 x i32> splat (i32 3), %steps
        %to = getelementptr i32, ptr addrspace(1) %out, <4 x i32> %places
        call void @llvm.masked.scatter(<4 x i32> %read, <4 x ptr addrspace(1)> align 4 %to, <4 x i1> <i1 false, i1 true, i1 true, i1 true>)
        ret void }";
    let input = [1u32, 2, 3].into_iter().flat_map(u32::to_le_bytes).collect();
    let found = run(ir, TARGETS[8], &Launch::new([1; 3], [1; 3]), &[input, vec![0; 12]]);
    assert_eq!(dwords(&found[1]), [9, 3, 2]);
}

/// Each block mixes its number into a value, and picks a successor by that.
#[test]
fn any_control_flow_graph() {
    const FUEL: u32 = 12;
    let mix = |value: u32, block: usize| value.wrapping_mul(0x9e37_79b1).wrapping_add(block as u32);
    for (seed, target) in (0..).zip(TARGETS) {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(3..9);
        let edges: Vec<[usize; 2]> =
            (0..count).map(|_| [(); 2].map(|()| random.usize(1..count))).collect();
        let mut ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
               %value = alloca i32, addrspace(5)
               %fuel = alloca i32, addrspace(5)
               %lane = call i32 @llvm.amdgcn.workitem.id.x()
               store i32 %lane, ptr addrspace(5) %value
               store i32 {FUEL}, ptr addrspace(5) %fuel
               br label %b0\n"
        );
        for (block, [first, second]) in edges.iter().enumerate() {
            ir += &format!(
                "b#: %old# = load i32, ptr addrspace(5) %value
                 %scaled# = mul i32 %old#, -1640531535
                 %new# = add i32 %scaled#, #
                 store i32 %new#, ptr addrspace(5) %value
                 %had# = load i32, ptr addrspace(5) %fuel
                 %left# = sub i32 %had#, 1
                 store i32 %left#, ptr addrspace(5) %fuel
                 %empty# = icmp eq i32 %left#, 0
                 br i1 %empty#, label %done, label %go#
                 go#: %turn# = icmp slt i32 %new#, 0
                 br i1 %turn#, label %b{first}, label %b{second}\n"
            )
            .replace('#', &block.to_string());
        }
        ir += "done: %result = load i32, ptr addrspace(5) %value
               %at = getelementptr i32, ptr addrspace(1) %out, i32 %lane
               store i32 %result, ptr addrspace(1) %at
               ret void }";
        let step = |(value, block), _| {
            let value = mix(value, block);
            (value, edges[block][usize::from(value >> 31 == 0)])
        };
        let wanted: Vec<u32> = (0..64).map(|lane| (0..FUEL).fold((lane, 0), step).0).collect();
        let found = run(&ir, target, &Launch::new([1; 3], [64, 1, 1]), &[vec![0; 256]]);
        assert_eq!(dwords(&found[0]), wanted, "{target:?}\n{ir}");
    }
}

#[test]
fn initialisers_with_expressions_and_aliases() {
    let ir = "@table = internal addrspace(1) global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
        @other = internal alias [4 x i32], ptr addrspace(1) @table
        @all = internal addrspace(1) global { i64, i32, ptr addrspace(3), <4 x i6> } {
          i64 add (i64 ptrtoint (ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @other, i32 1) to i64), i64 4),
          i32 ptrtoint (ptr getelementptr ({ i8, i64 }, ptr null, i32 1) to i32),
          ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3)),
          <4 x i6> <i6 1, i6 2, i6 3, i6 -1> }
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %pointer = load volatile ptr addrspace(1), ptr addrspace(1) @all
          %third = load i32, ptr addrspace(1) %pointer
          %rest = load volatile <4 x i32>, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @all, i32 4), align 4
          %found = insertelement <4 x i32> %rest, i32 %third, i32 0
          store <4 x i32> %found, ptr addrspace(1) %out
          ret void }";
    let found = run(ir, TARGETS[4], &Launch::new([1; 3], [1; 3]), &[vec![0; 16]]);
    assert_eq!(dwords(&found[0]), [30, 16, u32::MAX, 1 | 2 << 6 | 3 << 12 | 63 << 18]);
}

#[test]
fn fixed_point_numbers() {
    for (bits, scale) in [(16, 15), (32, 16), (64, 31)] {
        let name = format!("i{bits}");
        let (ty, rows) =
            (Type { name: &name, bits }, rows(24, bits, &[1, u64::MAX, 1 << (bits - 1)]));
        let rows: Vec<_> = rows.into_iter().filter(|row| row[1] != 0).collect();
        for (operation, saturation) in
            ["smul", "umul", "sdiv", "udiv"].into_iter().flat_map(|it| [(it, ""), (it, ".sat")])
        {
            let body = &format!(
                "%r = call {name} @llvm.{operation}.fix{saturation}({name} %a, {name} %b, i32 {scale})"
            );
            let lowest = if operation.starts_with('s') { -1i128 << (bits - 1) } else { 0 };
            Case { body, operand: ty, result: ty, attributes: "" }.check(
                &rows,
                |[a, b, _], result| {
                    let [a, b] =
                        [a, b].map(|it| (i128::from(it) - lowest).rem_euclid(1 << bits) + lowest);
                    let exact = if operation.ends_with("mul") {
                        a.saturating_mul(b) >> scale
                    } else {
                        (a << scale) / b
                    };
                    let bounded = exact.clamp(lowest, lowest + (1 << bits) - 1);
                    bounded as u64 & mask(bits) == result
                        || (bounded != exact && saturation.is_empty())
                },
            );
        }
    }
}
