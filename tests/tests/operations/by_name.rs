//! Families of instructions that are too many to reach from IR one by one. The meaning of each is
//! compared with what its name promises, computed on the host.

use fastrand::Rng;
use gfxc_targets::isa::{Data, Op, Tag};
use gfxc_targets::meaning::{self, Context, Meaning, OPERANDS, Results, Source};
use gfxc_targets::{Processor, Target};
use gfxc_tests::opcodes::record_names;
use half::{bf16, f16};

fn context() -> Context {
    Context { lanes: 1, ..Context::new(&Target::new(Processor::named("gfx1201").unwrap())) }
}

/// `ty` is the end of a name, such as `f16`.
fn encode(ty: &str, value: f64) -> u64 {
    match ty {
        "f16" => f16::from_f64(value).to_bits().into(),
        "bf16" => bf16::from_f64(value).to_bits().into(),
        "f32" => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// What is in memory, the two values sent, and what should be stored.
fn atomic_case(step: &str, ty: &str, random: &mut Rng) -> Option<(u64, [u64; 2], u64)> {
    if ty.contains('f') {
        let [a, b, c, d] = [(); 4].map(|()| f64::from(random.i8(-30..30)) + 0.5);
        let pair = |low, high| encode(ty, low) | encode(ty, high) << 16;
        let stored = match step {
            "add" => a + b,
            "min" => a.min(b),
            "max" => a.max(b),
            "pk_add" => return Some((pair(a, c), [pair(b, d), 0], pair(a + b, c + d))),
            _ => return None,
        };
        return Some((encode(ty, a), [encode(ty, b), 0], encode(ty, stored)));
    }
    let spare = if ty.ends_with("64") { 0 } else { 32 };
    let values = [0, 1, u64::MAX >> spare, random.u64(..) >> spare, random.u64(..) >> spare];
    let [old, a, b] = [(); 3].map(|()| values[random.usize(..values.len())]);
    let rank = |value: &u64| (value << spare) ^ if ty.starts_with('i') { 1 << 63 } else { 0 };
    let stored = match step {
        "swap" | "storexchg" => a,
        "cmpswap" | "cmpstore" => [old, a][usize::from(old == b)],
        "cmpst" => [old, b][usize::from(old == a)],
        "add" => old.wrapping_add(a),
        "sub" => old.wrapping_sub(a),
        "and" => old & a,
        "or" => old | a,
        "xor" => old ^ a,
        "min" => std::cmp::min_by_key(old, a, rank),
        "max" => std::cmp::max_by_key(old, a, rank),
        "inc" => [old.wrapping_add(1), 0][usize::from(old >= a)],
        "dec" => [old.wrapping_sub(1), a][usize::from(old == 0 || old > a)],
        "cond_sub" => old.checked_sub(a).unwrap_or(old),
        "sub_clamp" => old.saturating_sub(a),
        _ => return None,
    };
    Some((old, [a, b], stored & u64::MAX >> spare))
}

#[test]
fn atomics_store_what_their_names_say() {
    let (mut random, mut checked) = (Rng::with_seed(1), Vec::new());
    for op in Op::all() {
        let Some(Meaning::Atomic(run)) = meaning::meaning(op) else { continue };
        let name = op.name().replace("_atomic", "").replace("_rtn", "");
        let Some((step, ty)) = name.split_once('_').and_then(|it| it.1.rsplit_once('_')) else {
            continue;
        };
        let cases: Vec<_> = (0..40).filter_map(|_| atomic_case(step, ty, &mut random)).collect();
        for &(old, sent, stored) in &cases {
            assert_eq!(run(&context(), old, sent), stored, "{op:?} of {old:#x} and {sent:#x?}");
        }
        checked.extend(cases.first().map(|_| op.name()));
    }
    assert!(checked.len() > 250, "{}", checked.len());
    record_names(checked);
}

#[test]
fn loads_and_stores_move_what_their_names_say() {
    let mut checked = Vec::new();
    for op in Op::all().filter(|op| !op.is(Tag::Atomic) && !op.is(Tag::CrossLane)) {
        let Some(transfer) = meaning::transfer(op) else { continue };
        let (name, ty) = (op.name(), op.name().rsplit('_').next().unwrap());
        let Some(Ok(bits)) = ty.strip_prefix(['b', 'i', 'u']).map(str::parse::<u32>) else {
            continue;
        };
        let stride = match name {
            _ if name.contains("stride64") => 8 * bits,
            _ if name.contains("2addr") => bits / 8,
            _ => 0,
        };
        let found = (8 * u32::from(transfer.bytes), transfer.signed, transfer.stride.into());
        assert_eq!(found, (bits, ty.starts_with('i'), stride), "{name}");
        checked.push(name);
    }
    assert!(checked.len() > 150, "{}", checked.len());
    record_names(checked);
}

/// The result and the flag of a vector operation in one lane.
fn vector(op: Op, values: &[u64]) -> (u64, bool) {
    let Some(Meaning::Vector(run)) = meaning::meaning(op) else { panic!("{op:?}") };
    let halves: Vec<_> = values.iter().map(|&value| [value as u32, (value >> 32) as u32]).collect();
    let (mut sources, mut results) = ([Source::default(); OPERANDS], Results::default());
    let read = sources.iter_mut().zip(op.info().operands());
    let read = read.filter(|(_, info)| info.read && info.data != Data::LaneMask);
    for ((source, _), halves) in read.zip(&halves) {
        *source = Source { low: &halves[..1], high: &halves[1..] };
    }
    run(&context(), &sources, &mut results);
    record_names([op.name()]);
    (u64::from(results.high[0]) << 32 | u64::from(results.low[0]), results.mask != 0)
}

#[test]
fn float_comparisons_test_what_their_names_say() {
    let mut checked = 0;
    for op in Op::all() {
        let words = op.name().strip_prefix("v_cmp_").and_then(|rest| rest.split_once('_'));
        let Some((test, ty @ ("f16" | "f32" | "f64"))) = words else { continue };
        // Whether it holds for less, equal, greater and unordered.
        let wanted = match test.trim_start_matches('n') {
            "lt" => 0b0001,
            "eq" => 0b0010,
            "le" => 0b0011,
            "gt" => 0b0100,
            "lg" => 0b0101,
            "ge" => 0b0110,
            "o" => 0b0111,
            "u" => 0b1000,
            _ => continue,
        } ^ if test.starts_with('n') { 0b1111 } else { 0 };
        for (at, left) in [-3.0, 1.5, 2.0, f64::NAN].into_iter().enumerate() {
            let (_, holds) = vector(op, &[encode(ty, left), encode(ty, 1.5)]);
            assert_eq!(holds, wanted >> at & 1 != 0, "{op:?} of {left}");
        }
        checked += 1;
    }
    assert_eq!(checked, 42);
}

#[test]
fn rare_arithmetic_is_right() {
    use Op::*;
    let rows: [(Op, &[f64], f64); 15] = [
        (VFractF16, &[-2.25], 0.75),
        (VFractF64, &[-2.25], 0.75),
        (VFrexpMantF16, &[-12.0], -0.75),
        (VFractF32, &[-2.25], 0.75),
        (VFrexpMantF64, &[-12.0], -0.75),
        (VMed3F32, &[5.0, -1.0, 2.0], 2.0),
        (VSinF32, &[0.75], -1.0),
        (VCosF32, &[0.5], -1.0),
        (VRcpF16, &[-8.0], -0.125),
        (VRsqF16, &[16.0], 0.25),
        (VSqrtF64, &[6.25], 2.5),
        (VMed3F16, &[5.0, -1.0, 2.0], 2.0),
        (VSinF16, &[0.75], -1.0),
        (VCosF16, &[0.5], -1.0),
        (VFmaakF32, &[3.0, 5.0, 0.5], 15.5),
    ];
    for (op, values, wanted) in rows {
        let ty = op.name().rsplit('_').next().unwrap();
        let values: Vec<_> = values.iter().map(|&value| encode(ty, value)).collect();
        assert_eq!(vector(op, &values).0, encode(ty, wanted), "{op:?}");
    }
    for (op, wanted) in [(VCvtF32Ubyte1, 2.0), (VCvtF32Ubyte2, 131.0), (VCvtF32Ubyte3, 4.0)] {
        assert_eq!(vector(op, &[0x0483_0201]).0, encode("f32", wanted), "{op:?}");
    }
    assert_eq!(vector(VFrexpExpI32F64, &[encode("f64", -12.0)]).0, 4);
    assert_eq!(vector(VLerpU8, &[0xff03_0302, 0xff04_0404, 0x0001_0000]).0, 0xff04_0303);
    // The first 53 bits of 2/π, which are not rounded up as the host's constant is.
    let two_over_pi = std::f64::consts::FRAC_2_PI.to_bits() - 1;
    assert_eq!(vector(VTrigPreopF64, &[encode("f64", 1.0), 0]).0, two_over_pi);
    assert_eq!(vector(VAccvgprMovB32, &[0x8765_4321]).0, 0x8765_4321);
    // Bit 4 stands for the negative denormals.
    assert_eq!([0x8001, 0x0001].map(|bits| vector(VCmpClassF16, &[bits, 1 << 4]).1), [true, false]);

    let (a, b) = (0x0123_4567_0000_ffff, 0xff00_ff00_ff00_ff00);
    for (op, wanted) in [(SNotB64, !a), (SOrNot1B64, a | !b)] {
        let Some(Meaning::Scalar(run)) = meaning::meaning(op) else { panic!("{op:?}") };
        assert_eq!(run(&context(), &[0, a, b, 0, 0]).value, wanted, "{op:?}");
        record_names([op.name()]);
    }
}
