//! Random programs for the passes that merge, pack, reorder and unroll, against the host.

use fastrand::Rng;
use gfxc::sim::Launch;
use half::f16;

use crate::bench::{TARGETS, dwords, run};

const LANES: usize = 4;

/// Runs each seed's kernel on a target of its own. `make` gives the IR, the buffers before, and
/// the buffers after.
fn check_seeds(count: u64, make: impl Fn(&mut Rng) -> (String, Vec<Vec<u8>>, Vec<Vec<u8>>)) {
    for seed in 0..count {
        let (ir, before, expected) = make(&mut Rng::with_seed(seed));
        let target = TARGETS[seed as usize % TARGETS.len()];
        let after = run(&ir, target, &Launch::new([1; 3], [LANES as u32, 1, 1]), &before);
        let words = |buffers: &[Vec<u8>]| buffers.iter().map(|it| dwords(it)).collect::<Vec<_>>();
        assert!(words(&after) == words(&expected), "seed {seed} on {target:?}\n{ir}");
    }
}

fn random_bytes(rng: &mut Rng, count: usize) -> Vec<u8> {
    std::iter::repeat_with(|| rng.u8(..)).take(count).collect()
}

/// Each lane copies pieces within its own rows of a global buffer and of LDS, and from a table.
/// Every row is reached through two pointers, which the compiler cannot tell to be equal.
#[test]
fn neighbouring_accesses() {
    const ROW: usize = 64;
    const SPACES: [u32; 3] = [1, 3, 1];
    check_seeds(60, |rng| {
        let [global, table] = [(); 2].map(|()| random_bytes(rng, LANES * ROW));
        let mut ir = format!(
            "@lds = addrspace(3) global [{0} x i8] poison, align 16
             define amdgpu_kernel void @k(ptr addrspace(1) align 16 %data, ptr addrspace(1) noalias align 16 %table, ptr addrspace(1) %copy) {{
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %group = call i32 @llvm.amdgcn.workgroup.id.x()
               %row = mul i32 %id, {ROW}
               %same = xor i32 %row, %group
               %p0.0 = getelementptr i8, ptr addrspace(1) %data, i32 %row
               %p0.1 = getelementptr i8, ptr addrspace(1) %data, i32 %same
               %p1.0 = getelementptr i8, ptr addrspace(3) @lds, i32 %row
               %p1.1 = getelementptr i8, ptr addrspace(3) @lds, i32 %same
               %p2.0 = getelementptr i8, ptr addrspace(1) %table, i32 0
               %p2.1 = getelementptr i8, ptr addrspace(1) %table, i32 %group
               store <16 x i32> zeroinitializer, ptr addrspace(3) %p1.1, align 16\n",
            LANES * ROW
        );
        let mut rows: Vec<[Vec<u8>; 3]> =
            global.chunks(ROW).map(|row| [row.into(), vec![0; ROW], table[..ROW].into()]).collect();
        for batch in 0..8 {
            let (bytes, count) = ([1, 2, 2, 4, 4, 4, 8, 16][rng.usize(..8)], rng.usize(1..7));
            let ty = if bytes == 16 { "<4 x i32>".into() } else { format!("i{}", 8 * bytes) };
            let mut side = |memories: usize| {
                let (memory, alias, first, step) = (
                    rng.usize(..memories),
                    rng.usize(..4) / 3,
                    rng.usize(..ROW),
                    rng.usize(..5).max(1) % 4,
                );
                let mut places: Vec<_> = (0..count)
                    .map(|at| (memory, alias, (first + at * step.min(2)) * bytes % ROW))
                    .collect();
                rng.shuffle(&mut places);
                places
            };
            let (sources, destinations) = (side(3), side(2));
            let mut pointer = |name: String,
                               &(memory, alias, offset): &(usize, usize, usize),
                               access: String| {
                let space = SPACES[memory];
                ir += &format!(
                    "{name} = getelementptr i8, ptr addrspace({space}) %p{memory}.{alias}, i32 {offset}\n"
                );
                ir += &format!("{access}, ptr addrspace({space}) {name}, align {bytes}\n");
            };
            for (at, place) in sources.iter().enumerate() {
                pointer(format!("%from{batch}.{at}"), place, format!("%v{batch}.{at} = load {ty}"));
            }
            for (at, place) in destinations.iter().enumerate() {
                pointer(format!("%to{batch}.{at}"), place, format!("store {ty} %v{batch}.{at}"));
            }
            for row in &mut rows {
                let values: Vec<Vec<u8>> = sources
                    .iter()
                    .map(|&(memory, _, at)| row[memory][at..][..bytes].into())
                    .collect();
                for (&(memory, _, at), value) in destinations.iter().zip(values) {
                    row[memory][at..][..bytes].copy_from_slice(&value);
                }
            }
        }
        ir += "%all = load <16 x i32>, ptr addrspace(3) %p1.0, align 16
               %out = getelementptr i8, ptr addrspace(1) %copy, i32 %row
               store <16 x i32> %all, ptr addrspace(1) %out, align 4
               ret void\n}";
        let [data, copy] =
            [0, 1].map(|memory| rows.iter().flat_map(|row| row[memory].clone()).collect());
        (ir, vec![global, table.clone(), vec![0; LANES * ROW]], vec![data, table, copy])
    });
}

/// Arithmetic on shuffled and negated vectors, round a loop. Every value is a small whole number,
/// so the host's results are exact in any format.
#[test]
fn packed_arithmetic() {
    check_seeds(60, |rng| {
        let (scalar, suffix) = if rng.bool() { ("half", "f16") } else { ("float", "f32") };
        let ty = format!("<4 x {scalar}>");
        let encode = |values: &[[f32; 4]]| -> Vec<u8> {
            let bytes = |&it: &f32| {
                if suffix == "f16" {
                    f16::from_f32(it).to_le_bytes().to_vec()
                } else {
                    it.to_le_bytes().to_vec()
                }
            };
            values.iter().flatten().flat_map(bytes).collect()
        };
        let [x, y] =
            [(); 2].map(|()| [(); LANES].map(|()| [(); 4].map(|()| f32::from(rng.i8(-3..=3)))));
        let mut ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %x, ptr addrspace(1) noalias %y) {{
             entry:
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %mine = getelementptr {ty}, ptr addrspace(1) %x, i32 %id
               %other = getelementptr {ty}, ptr addrspace(1) %y, i32 %id
               %start = load {ty}, ptr addrspace(1) %mine
               %s1 = load {ty}, ptr addrspace(1) %other
               %s2 = load {ty}, ptr addrspace(1) %y
               %s3 = freeze {ty} splat ({scalar} 3.0)
               br label %loop
             loop:
               %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
               %s0 = phi {ty} [ %start, %entry ], [ %s6, %loop ]\n"
        );
        let mut steps = Vec::new();
        for step in 4..7 {
            let operation = rng.usize(..5);
            // The first operand carries the value on, and the others are inputs, so that none grows far.
            let sources = [if step == 4 { 0 } else { step - 1 }, rng.usize(1..4), rng.usize(1..4)];
            let operands = sources.map(|source| {
                let order = [[0, 1, 2, 3], [0, 1, 2, 3], [1, 0, 3, 2], [1; 4], [2, 1, 0, 3]]
                    [rng.usize(..5)];
                (source, order, rng.usize(..4) == 0)
            });
            for (at, (source, [a, b, c, d], negated)) in operands.iter().enumerate() {
                let sign = if *negated { "fneg" } else { "freeze" };
                ir += &format!(
                    "%t{step}.{at} = shufflevector {ty} %s{source}, {ty} poison, <4 x i32> <i32 {a}, i32 {b}, i32 {c}, i32 {d}>\n"
                );
                ir += &format!("%o{step}.{at} = {sign} {ty} %t{step}.{at}\n");
            }
            let [a, b, c] = [0, 1, 2].map(|at| format!("%o{step}.{at}"));
            let computed = match operation {
                0 => format!("fadd {ty} {a}, {b}"),
                1 => format!("fmul {ty} {a}, {b}"),
                2 => format!("call {ty} @llvm.fma.v4{suffix}({ty} {b}, {ty} {c}, {ty} {a})"),
                3 => format!("call {ty} @llvm.minnum.v4{suffix}({ty} {a}, {ty} {b})"),
                _ => format!("call {ty} @llvm.maxnum.v4{suffix}({ty} {a}, {ty} {b})"),
            };
            ir += &format!("%s{step} = {computed}\n");
            steps.push((operation, operands));
        }
        // The last sum hides the sign of a zero, which `minnum` and `maxnum` leave open.
        ir += &format!(
            "%next = add i32 %trip, 1
             %again = icmp ne i32 %next, 2
             br i1 %again, label %loop, label %done
           done:
             %result = fadd {ty} %s6, zeroinitializer
             store {ty} %result, ptr addrspace(1) %mine
             ret void\n}}"
        );
        let result = |lane: usize| {
            let trips = steps.iter().cycle().take(2 * steps.len());
            let last = trips.fold(x[lane], |carried, (operation, operands)| {
                let [a, b, c] = operands.map(|(source, order, negated)| {
                    let value = [y[lane], y[0], [3.0; 4]]
                        .get(source.wrapping_sub(1))
                        .copied()
                        .unwrap_or(carried);
                    order.map(|at| if negated { -value[at] } else { value[at] })
                });
                [0, 1, 2, 3].map(|i| {
                    [a[i] + b[i], a[i] * b[i], b[i] * c[i] + a[i], a[i].min(b[i]), a[i].max(b[i])]
                        [*operation]
                })
            });
            last.map(|it| it + 0.0)
        };
        let results: Vec<_> = (0..LANES).map(result).collect();
        (ir, vec![encode(&x), encode(&y)], vec![encode(&results), encode(&y)])
    });
}

/// A loop that is tested at the top, with values that rotate, reads through an index of uniform,
/// lane and constant parts, some of them negative.
#[test]
fn counted_loops_and_their_indices() {
    const MIDDLE: i32 = 4096;
    check_seeds(45, |rng| {
        let (first, step, end) = (rng.i32(0..3), rng.i32(1..4), [0, 3, 8, 61, 96][rng.usize(..5)]);
        let (stride, by_lane, constant) = (rng.i32(-9..=9), rng.i32(-3..40), rng.i32(-2000..2000));
        let table = random_bytes(rng, 8 * MIDDLE as usize);
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %table, ptr addrspace(1) %out) {{
             entry:
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %group = call i32 @llvm.amdgcn.workgroup.id.x()
               %middle = getelementptr i32, ptr addrspace(1) %table, i32 {MIDDLE}
               %uniform = xor i32 %group, -7
               %lane = mul i32 %id, {by_lane}
               br label %test
             test:
               %i = phi i32 [ {first}, %entry ], [ %next, %body ]
               %a = phi i32 [ 1, %entry ], [ %b, %body ]
               %b = phi i32 [ %id, %entry ], [ %sum, %body ]
               %next = add i32 %i, {step}
               %more = icmp ult i32 %i, {end}
               br i1 %more, label %body, label %done
             body:
               %fixed = add nsw i32 %uniform, %lane
               %moving = mul i32 %i, {stride}
               %shifted = add nsw i32 %moving, {constant}
               %index = add nsw i32 %fixed, %shifted
               %at = getelementptr i32, ptr addrspace(1) %middle, i32 %index
               %value = load i32, ptr addrspace(1) %at
               %mixed = xor i32 %value, %i
               %sum = add i32 %mixed, %a
               br label %test
             done:
               %both = sub i32 %a, %b
               %result = add i32 %both, %next
               %mine = getelementptr i32, ptr addrspace(1) %out, i32 %id
               store i32 %result, ptr addrspace(1) %mine
               ret void
             }}"
        );
        let words = dwords(&table);
        let result = |lane: i32| {
            let (mut i, mut a, mut b) = (first, 1u32, lane as u32);
            while i < end {
                let value = words[(MIDDLE - 7 + lane * by_lane + i * stride + constant) as usize];
                (i, a, b) = (i + step, b, (value ^ i as u32).wrapping_add(a));
            }
            a.wrapping_sub(b).wrapping_add((i + step) as u32).to_le_bytes()
        };
        let results = (0..LANES as i32).flat_map(result).collect();
        (ir, vec![table.clone(), vec![0; 4 * LANES]], vec![table, results])
    });
}

/// Bytes are shuffled, chosen between and carried round a loop.
#[test]
fn vectors_of_bytes() {
    check_seeds(45, |rng| {
        let count = [2, 3, 4, 7, 8, 16][rng.usize(..6)];
        let ty = format!("<{count} x i8>");
        let order: Vec<usize> = (0..count).map(|_| rng.usize(..2 * count)).collect();
        let mask: Vec<String> = order.iter().map(|at| format!("i32 {at}")).collect();
        let (mask, chooses_whole) = (mask.join(", "), rng.bool());
        let other = if chooses_whole { "%old" } else { "%mixed" };
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %x, ptr addrspace(1) %y) {{
             entry:
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %mine = getelementptr [16 x i8], ptr addrspace(1) %x, i32 %id
               %theirs = getelementptr [16 x i8], ptr addrspace(1) %y, i32 %id
               %start = load {ty}, ptr addrspace(1) %mine, align 16
               %loaded = load {ty}, ptr addrspace(1) %theirs, align 16
               br label %loop
             loop:
               %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
               %old = phi {ty} [ %start, %entry ], [ %new, %loop ]
               %is_mine = icmp eq i32 %trip, %id
               %input = select i1 %is_mine, {ty} splat (i8 7), {ty} %loaded
               %mixed = shufflevector {ty} %old, {ty} %input, <{count} x i32> <{mask}>
               %new = select i1 %is_mine, {ty} %input, {ty} {other}
               %next = add i32 %trip, 1
               %again = icmp ne i32 %next, 3
               br i1 %again, label %loop, label %done
             done:
               store {ty} %new, ptr addrspace(1) %mine, align 16
               store {ty} %mixed, ptr addrspace(1) %theirs, align 16
               ret void
             }}"
        );
        let before = [(); 2].map(|()| random_bytes(rng, 16 * LANES));
        let [mut x, mut y] = before.clone();
        for (lane, (x, y)) in x.chunks_mut(16).zip(y.chunks_mut(16)).enumerate() {
            let (x, loaded) = (&mut x[..count], y[..count].to_vec());
            for trip in 0..3 {
                let input = if trip == lane { vec![7; count] } else { loaded.clone() };
                let both = [&*x, &input].concat();
                y.iter_mut().zip(&order).for_each(|(byte, &at)| *byte = both[at]);
                if trip == lane {
                    x.copy_from_slice(&input);
                } else if !chooses_whole {
                    x.copy_from_slice(&y[..count]);
                }
            }
        }
        (ir, before.into(), vec![x, y])
    });
}

/// Cases are dense or sparse, reach the ends of their type, and may leave the default unreachable.
#[test]
fn switches() {
    check_seeds(90, |rng| {
        let (bits, density) = ([1, 2, 3, 5][rng.usize(..4)], rng.f32() * 1.5);
        let targets: Vec<Option<u32>> =
            (0..1 << bits).map(|_| (rng.f32() < density).then(|| rng.u32(..6))).collect();
        let has_default = rng.bool() || targets.iter().all(Option::is_none);
        let case = |(value, target): (usize, &Option<u32>)| {
            target.map(|target| format!("i{bits} {value}, label %case{target} "))
        };
        let cases: String = targets.iter().enumerate().filter_map(case).collect();
        let blocks: String = (0..6).map(|it| format!("case{it}: br label %done\n")).collect();
        let results: Vec<_> = (0..6).map(|it| format!("[ {it}, %case{it} ]")).collect();
        let [default, from_default] =
            if has_default { ["br label %done", ", [ 9, %default ]"] } else { ["unreachable", ""] };
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %data) {{
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %mine = getelementptr i8, ptr addrspace(1) %data, i32 %id
               %byte = load i8, ptr addrspace(1) %mine
               %value = trunc i8 %byte to i{bits}
               switch i{bits} %value, label %default [ {cases} ]
             {blocks}
             default: {default}
             done:
               %result = phi i8 {}{from_default}
               store i8 %result, ptr addrspace(1) %mine
               ret void
             }}",
            results.join(", ")
        );
        let is_defined = |value: &usize| has_default || targets[*value].is_some();
        let values = std::iter::repeat_with(|| rng.usize(..targets.len())).filter(is_defined);
        let values: Vec<u8> = values.take(LANES).map(|it| it as u8).collect();
        let results =
            values.iter().map(|&it| targets[usize::from(it)].unwrap_or(9) as u8).collect();
        (ir, vec![values], vec![results])
    });
}

/// More swizzled addresses cross a loop than there are registers for.
#[test]
fn cheap_values_are_computed_again_sooner_than_spilled() {
    const VALUES: u32 = 100;
    let (mut before, mut inside) = (String::new(), String::new());
    for at in 1..=VALUES {
        before += &format!("%v{at} = xor i32 %seed, {}\n", 65 * at);
        inside += &format!("%p{at} = mul i32 %s{}, 3\n%s{at} = sub i32 %p{at}, %v{at}\n", at - 1);
    }
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %data) \"amdgpu-waves-per-eu\"=\"8\" {{
         entry:
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %mine = getelementptr i32, ptr addrspace(1) %data, i32 %id
           %seed = load i32, ptr addrspace(1) %mine
           {before}
           br label %loop
         loop:
           %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
           %s0 = phi i32 [ 1, %entry ], [ %s{VALUES}, %loop ]
           {inside}
           %next = add i32 %trip, 1
           %again = icmp ule i32 %next, %id
           br i1 %again, label %loop, label %done
         done:
           store i32 %s{VALUES}, ptr addrspace(1) %mine
           ret void
         }}"
    );
    let options = gfxc::Options::new().processor("gfx942").emit(gfxc::Emit::Assembly);
    let text = String::from_utf8(gfxc::compile(&ir, &options).unwrap()).unwrap();
    assert!(text.contains(".vgpr_spill_count: 0"), "{text}");
    check_seeds(6, |rng| {
        let seeds = random_bytes(rng, 4 * LANES);
        let result = |(lane, seed): (usize, u32)| {
            let values = (0..=lane).flat_map(|_| 1..=VALUES).map(|at| seed ^ (65 * at));
            values.fold(1u32, |sum, value| sum.wrapping_mul(3).wrapping_sub(value)).to_le_bytes()
        };
        let results = dwords(&seeds).into_iter().enumerate().flat_map(result).collect();
        (ir.clone(), vec![seeds], vec![results])
    });
}
