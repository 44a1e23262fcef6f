//! Intrinsics that move data between lanes, and dot products.

use fastrand::Rng;
use gfxc::sim::Launch;
use gfxc_tests::small_floats::{E4M3, E5M2};
use half::{bf16, f16};

use crate::across_lanes::{Argument, Call, Lanes, Target, check, constant, intrinsics, wave_size};
use crate::bench::{TARGETS, dwords, run};

/// Lanes with gaps of every size, the first and one whole row among them.
const SOME: u64 = 0x40f3_0000_8a10_ff56;

/// A call whose result, of at most 64 bits, is `wanted` in each lane.
fn call(name: &str, ty: &str, arguments: Vec<Argument>, wanted: impl Fn(usize) -> u64) -> Call {
    let bits = match ty {
        "i1" => 1,
        "i16" | "half" | "bfloat" => 16,
        "i32" | "float" => 32,
        _ => 64,
    };
    let expected = (0..64).map(|lane| ((lane, 0, bits), wanted(lane))).collect();
    Call { expected, ..Call::new(name, ty, arguments) }
}

/// Runs those of `calls` that the target has.
fn check_available(target: Target, mut calls: Vec<Call>, with_llvm: bool) {
    let available = intrinsics(target, |_| true);
    calls.retain(|call| available.contains(&&*call.name));
    if !calls.is_empty() {
        check(target, &calls, with_llvm);
    }
}

fn moves(lanes: usize, ty: &str) -> Vec<Call> {
    let own = |lane: usize| (0x0101_0101_0101_0101 * (lane as u64 + 1)) ^ 0x5500;
    let old = |lane: usize| !own(lane);
    let (a, b) = (|| Argument::from(Lanes::of(ty, own)), || Argument::from(Lanes::of(ty, old)));
    let same = |ty, value: u64| Argument::from(Lanes::of(ty, |_| value));
    let (number, no) = (|value: i64| constant(32, value), || constant(1, false));
    let mut calls = vec![
        call("readlane", ty, vec![a(), same("i32", 21)], |_| own(21)),
        Call { active: SOME, ..call("readfirstlane", ty, vec![a()], |_| own(1)) },
        call("writelane", ty, vec![same(ty, 7), same("i32", 9), a()], |lane| {
            if lane == 9 { 7 } else { own(lane) }
        }),
        call(
            "update.dpp",
            ty,
            vec![b(), a(), number(0x112), number(13), number(15), no()],
            |lane| {
                if lane % 16 < 2 || lane / 16 == 1 { old(lane) } else { own(lane - 2) }
            },
        ),
        call(
            "permlane16",
            ty,
            vec![b(), a(), number(0x6745_2301), number(0xefcd_ab89u32 as i32 as i64), no(), no()],
            |lane| own(lane ^ 1),
        ),
        call(
            "permlanex16",
            ty,
            vec![b(), a(), number(0x3333_3333), number(0x3333_3333), no(), no()],
            |lane| own(lane & !15 ^ 19),
        ),
        call("mov.dpp8", ty, vec![a(), number(0o0123_4567)], |lane| own(lane ^ 7)),
    ];
    if lanes == 64 {
        calls.push(call("permlane64", ty, vec![a()], |lane| own(lane ^ 32)));
    }
    if ty != "i32" {
        return calls;
    }
    let scattered = |lane: usize| (lane * 13 + 5) % lanes;
    let from =
        |scale: usize| Argument::from(Lanes::of("i32", |lane| (scale * scattered(lane)) as u64));
    for size in [16, 32] {
        let half = |lane: usize| match lane & size {
            0 => [old(lane), old(lane + size)],
            _ => [own(lane - size), own(lane)],
        };
        let both = |lane| half(lane)[0] & 0xffff_ffff | half(lane)[1] << 32;
        calls.push(call(
            &format!("permlane{size}.swap"),
            "{i32, i32}",
            vec![b(), a(), no(), no()],
            both,
        ));
    }
    calls.extend([
        call("mov.dpp", ty, vec![a(), number(0x140), number(15), number(15), no()], |lane| {
            own(lane ^ 15)
        }),
        call("ds.swizzle", ty, vec![a(), number(0x101f)], |lane| own(lane ^ 4)),
        call("wave.shuffle", ty, vec![a(), from(1)], |lane| own(scattered(lane))),
        call("ds.bpermute.fi.b32", ty, vec![from(4), a()], |lane| own(scattered(lane))),
        call(
            "ds.permute",
            ty,
            vec![Lanes::of(ty, |lane| 4 * (lane as u64 ^ 9)).into(), a()],
            |lane| own(lane ^ 9),
        ),
        call("permlane16.var", ty, vec![b(), a(), from(1), no(), no()], |lane| {
            own(lane & !15 | (scattered(lane) % 16))
        }),
        call("permlanex16.var", ty, vec![b(), a(), from(1), no(), no()], |lane| {
            own(lane & !15 ^ 16 | (scattered(lane) % 16))
        }),
        call("permlane.bcast", ty, vec![a(), number(3), number(8)], |lane| own(lane & !7 | 3)),
        call("permlane.up", ty, vec![a(), number(3), number(8)], |lane| {
            own(if lane % 8 < 3 { lane } else { lane - 3 })
        }),
        call("permlane.down", ty, vec![a(), number(3), number(8)], |lane| {
            own(if lane % 8 < 5 { lane + 3 } else { lane })
        }),
        call("permlane.xor", ty, vec![a(), number(5), number(8)], |lane| own(lane ^ 5)),
        call("permlane.idx.gen", ty, vec![from(1), number(8)], |lane| {
            4 * (lane & !7 | (scattered(lane) % 8)) as u64
        }),
    ]);
    calls
}

#[test]
fn values_of_every_size_move() {
    let targets = [0, 5, 7, 11, 13, 14].map(|index| TARGETS[index]);
    gfxc_tests::parallel::map(&targets, |&target| {
        let lanes = wave_size(target);
        check_available(
            target,
            moves(lanes, "i32").into_iter().chain(moves(lanes, "i64")).collect(),
            true,
        );
        check_available(
            target,
            ["half", "<4 x i16>", "ptr"].iter().flat_map(|ty| moves(lanes, ty)).collect(),
            false,
        );
    });
}

fn reductions(lanes: usize, active: u64) -> Vec<Call> {
    let mut random = Rng::with_seed(active);
    let members = || (0..lanes).filter(|lane| active >> lane & 1 != 0);
    let mut calls = Vec::new();
    type Step<T> = (&'static str, fn(T, T) -> T);
    let steps: [Step<i64>; 9] = [
        ("add", i64::wrapping_add),
        ("sub", i64::wrapping_add),
        ("and", |a, b| a & b),
        ("or", |a, b| a | b),
        ("xor", |a, b| a ^ b),
        ("min", i64::min),
        ("max", i64::max),
        ("umin", |a, b| (a as u64).min(b as u64) as i64),
        ("umax", |a, b| (a as u64).max(b as u64) as i64),
    ];
    for ((name, step), (ty, spare)) in
        steps.into_iter().flat_map(|step| [(step, ("i32", 32)), (step, ("i64", 0))])
    {
        let values = [(); 64].map(|()| match name {
            "and" => !(1 << random.u32(..64)),
            "or" => 1 << random.u32(..64),
            _ => random.i64(..),
        } >> spare);
        let total = members().map(|lane| values[lane]).reduce(step).unwrap();
        let total = if name == "sub" { total.wrapping_neg() } else { total };
        let arguments = vec![Lanes::of(ty, |lane| values[lane] as u64).into(), constant(32, 1)];
        calls.push(call(&format!("wave.reduce.{name}"), ty, arguments, |_| total as u64));
    }
    let values = [(); 64].map(|()| f32::from(random.i16(..)) + 0.25);
    let floats = || Argument::from(Lanes::of("float", |lane| values[lane].to_bits().into()));
    let steps: [Step<f32>; 4] =
        [("fadd", |a, b| a + b), ("fsub", |a, b| a + b), ("fmin", f32::min), ("fmax", f32::max)];
    for (name, step) in steps {
        let total = members().map(|lane| values[lane]).reduce(step).unwrap();
        let total = if name == "fsub" { -total } else { total };
        calls.push(call(
            &format!("wave.reduce.{name}"),
            "float",
            vec![floats(), constant(32, 1)],
            |_| total.to_bits().into(),
        ));
    }
    let ty = format!("i{lanes}");
    let below_zero =
        members().filter(|&lane| values[lane] < 0.0).fold(0, |mask, lane| mask | 1 << lane);
    let integers = Lanes::of("i16", |lane| values[lane].floor() as i64 as u64);
    calls.extend([
        call(
            "fcmp",
            &ty,
            vec![floats(), Argument::Constant("float 0.0".into()), constant(32, 4)],
            |_| below_zero,
        ),
        call("icmp", &ty, vec![integers.into(), constant(16, 0), constant(32, 40)], |_| below_zero),
        call(
            "inverse.ballot",
            "i1",
            vec![constant(lanes as u32, ((!SOME << 1) as i64) << (64 - lanes) >> (64 - lanes))],
            |lane| !SOME << 1 >> lane,
        ),
    ]);
    calls.into_iter().map(|call| Call { active, ..call }).collect()
}

#[test]
fn reductions_take_only_the_active_lanes() {
    let cases =
        [(0, SOME), (5, u64::MAX), (7, SOME), (11, 1 << 19), (13, SOME << 32), (14, SOME >> 32)];
    gfxc_tests::parallel::map(&cases, |&(target, active)| {
        check(TARGETS[target], &reductions(wave_size(TARGETS[target]), active), true);
    });
}

fn dot_products() -> Vec<Call> {
    let (mut random, mut calls) = (Rng::with_seed(1), Vec::new());
    for (name, size, signs) in [
        ("sdot2", 16, [true; 2]),
        ("udot2", 16, [false; 2]),
        ("sdot4", 8, [true; 2]),
        ("udot4", 8, [false; 2]),
        ("sdot8", 4, [true; 2]),
        ("udot8", 4, [false; 2]),
        ("sudot4", 8, [true, false]),
        ("sudot8", 4, [false, true]),
    ] {
        for clamps in [false, true] {
            let factors = [(); 2]
                .map(|()| Lanes::random(if size == 16 { "<2 x i16>" } else { "i32" }, &mut random));
            let is_signed = signs != [false; 2];
            let (least, most) =
                if is_signed { (-1 << 31, (1 << 31) - 1) } else { (0, (1 << 32) - 1) };
            let addend = |lane: usize| [least + 9, most - 9, 77][lane % 3];
            let wanted = |lane| {
                let part = |side: usize, at| {
                    let raw = factors[side].get(lane, at, size) as i64;
                    if signs[side] { raw << (64 - size) >> (64 - size) } else { raw }
                };
                let total: i64 =
                    (0..32 / size).map(|at| part(0, at) * part(1, at)).sum::<i64>() + addend(lane);
                (if clamps { total.clamp(least, most) } else { total }) as u64
            };
            let mut arguments = Vec::new();
            for (factor, sign) in factors.iter().zip(signs) {
                arguments.extend(name.starts_with("su").then(|| constant(1, sign)));
                arguments.push(factor.clone().into());
            }
            arguments
                .extend([Lanes::of("i32", |lane| addend(lane) as u64).into(), constant(1, clamps)]);
            calls.push(call(name, "i32", arguments, wanted));
        }
    }
    let encode = |ty: &str, value: f32| match ty {
        "half" => u64::from(f16::from_f32(value).to_bits()),
        "bfloat" => bf16::from_f32(value).to_bits().into(),
        _ => value.to_bits().into(),
    };
    for (name, factor, sum) in [
        ("fdot2", "half", "float"),
        ("fdot2.f32.bf16", "bfloat", "float"),
        ("fdot2c.f32.bf16", "bfloat", "float"),
        ("fdot2.f16.f16", "half", "half"),
        ("fdot2.bf16.bf16", "bfloat", "bfloat"),
    ] {
        let values = [(); 64].map(|()| [(); 5].map(|()| f32::from(random.i8(-7..8)) + 0.5));
        let pair = |at: usize| {
            let both = |lane: usize| {
                encode(factor, values[lane][at]) | encode(factor, values[lane][at + 1]) << 16
            };
            Lanes::of(&format!("<2 x {factor}>"), both).into()
        };
        let mut arguments =
            vec![pair(0), pair(2), Lanes::of(sum, |lane| encode(sum, values[lane][4])).into()];
        arguments.extend((sum == "float").then(|| constant(1, false)));
        let wanted = |[a, b, c, d, e]: [f32; 5]| encode(sum, a * c + b * d + e);
        calls.push(call(name, sum, arguments, |lane| wanted(values[lane])));
    }
    for (name, kinds) in [
        ("fp8.fp8", [E4M3; 2]),
        ("fp8.bf8", [E4M3, E5M2]),
        ("bf8.fp8", [E5M2, E4M3]),
        ("bf8.bf8", [E5M2; 2]),
    ] {
        let values = [(); 64].map(|()| [(); 8].map(|()| f64::from(random.i8(-7..8))));
        let bytes = |side: usize, lane: usize| {
            [0, 1, 2, 3].map(|at| kinds[side].nearest(values[lane][4 * side + at]))
        };
        let factor =
            |side| Lanes::of("i32", |lane| u32::from_le_bytes(bytes(side, lane)).into()).into();
        let arguments = vec![factor(0), factor(1), Argument::Constant("float 0.25".into())];
        let total = |lane: usize| {
            (0..4).fold(0.25, |total, at| total + values[lane][at] * values[lane][4 + at])
        };
        calls.push(call(&format!("dot4.f32.{name}"), "float", arguments, |lane| {
            encode("float", total(lane) as f32)
        }));
    }
    calls
}

#[test]
fn narrow_fields_are_looked_up_and_saturated() {
    let mut random = Rng::with_seed(2);
    let (bytes, indices) =
        (Lanes::random("i32", &mut random), Lanes::random("<2 x i32>", &mut random));
    let nibbles = |lane, limit: fn(u8) -> u8| {
        (0..4).map(|at| u64::from(limit(bytes.get(lane, at, 8) as u8) & 15) << (4 * at)).sum()
    };
    let source = || vec![bytes.clone().into()];
    let mut calls = vec![
        call("sat.pk4.i4.i8", "i16", source(), |lane| {
            nibbles(lane, |byte| (byte as i8).clamp(-8, 7) as u8)
        }),
        call("sat.pk4.u4.u8", "i16", source(), |lane| nibbles(lane, |byte| byte.min(15))),
        call("prng.b32", "i32", source(), |lane| {
            (bytes.get(lane, 0, 32) << 1) ^ (197 * bytes.get(lane, 31, 1))
        }),
    ];
    for (bits, high, low) in [(4, 32, 32), (6, 32, 64), (8, 64, 64)] {
        let table = [(); 64].map(|()| random.u128(..));
        let above = Lanes::of(&format!("i{high}"), |lane| (table[lane] >> low) as u64);
        let below = Lanes::of(&format!("i{low}"), |lane| table[lane] as u64);
        let entry =
            |lane: usize, at| (table[lane] >> (bits as u64 * indices.get(lane, at, 4))) as u64;
        let expected =
            (0..512).map(|at| ((at / 16, at % 16, bits), entry(at / 16, at % 16))).collect();
        let (name, ty) = (format!("perm.pk16.b{bits}.u4"), format!("<{} x i32>", bits / 2));
        calls.push(Call {
            expected,
            ..Call::new(&name, &ty, vec![above.into(), below.into(), indices.clone().into()])
        });
    }
    check(("gfx1250", ""), &calls, true);
}

#[test]
fn dot_products_are_right() {
    let targets = [1, 5, 7, 8, 10].map(|index| TARGETS[index]);
    gfxc_tests::parallel::map(&targets, |&target| check_available(target, dot_products(), true));
}

#[test]
fn a_counter_in_lds_moves_by_the_active_lanes() {
    let ir = "@counter = addrspace(3) global i32 poison
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          store volatile i32 100, ptr addrspace(3) @counter
          %first = call i32 @llvm.amdgcn.ds.append.p3(ptr addrspace(3) @counter, i1 false)
          %second = call i32 @llvm.amdgcn.ds.consume.p3(ptr addrspace(3) @counter, i1 false)
          %third = load volatile i32, ptr addrspace(3) @counter
          %one = insertelement <3 x i32> poison, i32 %first, i32 0
          %two = insertelement <3 x i32> %one, i32 %second, i32 1
          %all = insertelement <3 x i32> %two, i32 %third, i32 2
          store <3 x i32> %all, ptr addrspace(1) %out
          ret void
        }";
    for target in [TARGETS[0], TARGETS[8]] {
        let buffers = run(ir, target, &Launch::new([1; 3], [7, 1, 1]), &[vec![0; 12]]);
        assert_eq!(dwords(&buffers[0]), [100, 107, 100], "{target:?}");
    }
}
