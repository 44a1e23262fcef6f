//! Floating-point arithmetic, conversions and modes.

use gfxc_targets::isa::{Modifier, Op::*};
use gfxc_targets::meaning::{FloatMode, keeps_high_half};
use half::{bf16, f16};

use crate::{Alu, awkward, target};

const QUIET: u64 = 0x7fc0_0001;
const SIGNALLING: u64 = 0x7f80_0002;

fn single(x: f32) -> u64 {
    x.to_bits().into()
}

fn half(x: f32) -> u64 {
    f16::from_f32(x).to_bits().into()
}

fn flushing(denormals_32: u8) -> FloatMode {
    FloatMode { denormals_32, ..FloatMode::default() }
}

#[test]
fn arithmetic_matches_the_host() {
    let (alu, mut random) = (Alu::new(), fastrand::Rng::with_seed(4));
    for _ in 0..3000 {
        let values: [u64; 3] = std::array::from_fn(|_| awkward(&mut random));
        let [a, b, c] = values.map(|bits| f32::from_bits(bits as u32));
        for (op, wanted) in [
            (VAddF32, a + b),
            (VSubrevF32, b - a),
            (SMulF32, a * b),
            (VFmaF32, a.mul_add(b, c)),
            (VFmacF32, b.mul_add(c, a)),
            (VRndneF32, a.round_ties_even()),
            (VFloorF32, a.floor()),
            (VCvtF32I32, values[0] as i32 as f32),
            (VCvtF32U32, values[0] as u32 as f32),
            (VCvtF32F64, f64::from_bits(values[0]) as f32),
            (VLdexpF32, (f64::from(a) * 2f64.powi((values[1] as i32).clamp(-400, 400))) as f32),
        ] {
            let got = f32::from_bits(alu.run(op, &values) as u32);
            let same = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
            assert!(same, "{op:?} {values:x?}");
        }
        let x = f64::from_bits(values[0]);
        alu.check(&[
            (VCvtI32F32, &values, u64::from(a as i32 as u32)),
            (VCvtU32F32, &values, u64::from(a as u32)),
            (VCvtI32F64, &values, u64::from(x as i32 as u32)),
            (VCvtF16F32, &values, half(a)),
        ]);
        assert_eq!(alu.run(VCvtPkBf16F32, &values) as u16, bf16::from_f32(a).to_bits());
        assert_eq!(alu.flagged(VCmpNgeF32, &values).1, a < b || a.is_nan() || b.is_nan());
        assert_eq!(alu.flagged(VCmpLgF32, &values).1, a != b && !a.is_nan() && !b.is_nan());
        if x.is_finite() && x != 0.0 {
            let parts = [alu.run(VFrexpMantF64, &values), alu.run(VFrexpExpI32F64, &values)];
            assert!((0.5..1.0).contains(&f64::from_bits(parts[0]).abs()));
            alu.check(&[(VLdexpF64, &parts, values[0])]);
        }
    }
}

#[test]
fn halves_match_another_implementation() {
    let (alu, mut random) = (Alu::new(), fastrand::Rng::with_seed(5));
    for bits in (0..=u16::MAX).step_by(7) {
        let (a, b) = (f16::from_bits(bits).to_f32(), f16::from_bits(random.u16(..0x7c00)).to_f32());
        alu.check(&[(VCvtF32F16, &[bits.into()], single(a))]);
        if a.is_finite() {
            let values = [half(a), half(b), 0x8000];
            alu.check(&[
                (VAddF16, &values, half(a + b)),
                (VMulF16, &values, half(a * b)),
                (VFmaF16, &values, half(a * b)),
                (VFmaF16, &[half(a), half(1.0), half(b)], half(a + b)),
            ]);
        }
    }
    // 1.5 * (1 + 2^-10) is halfway between two halves, and the least denormal tips it.
    alu.check(&[
        (VFmaF16, &[0x5e00, 0x5801, 0x8001], 0x7a01),
        (VFmaF16, &[0x5e00, 0x5801, 0], 0x7a02),
    ]);
}

#[test]
fn special_cases() {
    let pair = |low, high| half(high) << 16 | half(low);
    Alu::new().check(&[
        (VAddF32, &[single(1.0), SIGNALLING], 0x7fc0_0002),
        (VMulF32, &[0, single(f32::INFINITY)], 0xffc0_0000),
        (VMulDx9ZeroF32, &[0, single(f32::INFINITY)], 0),
        (VFractF32, &[single(-1e-20)], 0x3f7f_ffff),
        (VFractF32, &[single(-1.25)], single(0.75)),
        (VMadF32, &[single(4097.0), single(4097.0), single(-16_785_408.0)], 0),
        (VFmaF32, &[single(4097.0), single(4097.0), single(-16_785_408.0)], single(1.0)),
        (VCvtPkRtzF16F32, &[single(1e9), single(-1.0009)], 0xbc00_7bff),
        (VCvtNearestI32F32, &[single(-2.5)], 0xffff_fffe),
        (VCvtPkNormI16F32, &[single(-7.0), single(0.25)], 0x2000_8001),
        (VSinF32, &[single(0.5)], 0),
        (VSinF32, &[single(-0.0)], single(-0.0)),
        (VSinF32, &[single(2.75)], single(-1.0)),
        (
            VCosF32,
            &[single(1.0 / 6.0)],
            single((std::f64::consts::TAU * f64::from(1.0f32 / 6.0)).cos() as f32),
        ),
        (VExpF32, &[single(-140.0)], 0),
        (VLogF32, &[single(0.125)], single(-3.0)),
        (VRsqF32, &[1], single(f32::INFINITY)),
        (VPkFmaF16, &[pair(2.0, 3.0), pair(4.0, 5.0), pair(1.0, -1.0)], pair(9.0, 14.0)),
        (VDot2F32F16, &[pair(2.0, 3.0), pair(4.0, 5.0), single(0.5)], single(23.5)),
        (VCubeidF32, &[single(1.0), single(-3.0), single(2.0)], single(3.0)),
    ]);
    let mixed = Alu::new().with(Modifier::OpSelHi, 0b101);
    mixed.check(&[
        (VFmaMixF32, &[half(2.0), single(3.0), half(0.5)], single(6.5)),
        (VFmaMixhiF16, &[0x1234_5678, half(2.0), single(3.0), half(0.5)], half(6.5) << 16 | 0x5678),
    ]);
}

#[test]
fn each_float_is_in_one_class() {
    let ordered =
        [f32::NEG_INFINITY, -1.0, -1e-40, -0.0, 0.0, 1e-40, f32::MIN_POSITIVE, f32::INFINITY];
    let alu = Alu::new().mode(flushing(0));
    for (class, bits) in [SIGNALLING, QUIET].into_iter().chain(ordered.map(single)).enumerate() {
        assert!(alu.flagged(VCmpClassF32, &[bits, 1 << class]).1);
        assert!(!alu.flagged(VCmpClassF32, &[bits, !(1 << class)]).1);
    }
}

#[test]
fn denormals_follow_the_mode() {
    let (least_normal, denormal) = (0x0080_0000, 0x0040_0000);
    for (mode, doubled, halved) in
        [(0, 0, 0), (1, least_normal, 0), (2, 0, denormal), (3, least_normal, denormal)]
    {
        let alu = Alu::new().mode(flushing(mode));
        alu.check(&[
            (VMulF32, &[denormal, single(2.0)], doubled),
            (VMulF32, &[least_normal, single(0.5)], halved),
            (VMadF32, &[denormal, single(2.0), 0], 0),
            (VAddF64, &[1, 1], 2),
        ]);
        assert_eq!(alu.flagged(VCmpEqF32, &[denormal, 0]).1, doubled == 0);
    }
}

#[test]
fn minimum_and_maximum_differ_by_family() {
    let (one, relaxed) = (single(1.0), FloatMode { ieee: false, ..FloatMode::default() });
    Alu::on("gfx1100").check(&[
        (VMaxF32, &[one, QUIET], one),
        (VMaxF32, &[one, SIGNALLING], 0x7fc0_0002),
        (VMaxF32, &[single(-0.0), 0], 0),
        (VMinF32, &[0, single(-0.0)], single(-0.0)),
        (VMed3F32, &[single(5.0), one, single(2.0)], single(2.0)),
        (VMed3F32, &[single(5.0), one, QUIET], one),
    ]);
    Alu::on("gfx1100").mode(relaxed).check(&[(VMaxF32, &[one, SIGNALLING], one)]);
    Alu::on("gfx1200")
        .check(&[(VMaxF32, &[one, SIGNALLING], one), (VMaximumF32, &[one, QUIET], QUIET)]);
}

#[test]
fn output_modifiers() {
    let clamping = Alu::new().with(Modifier::Clamp, 1);
    clamping.check(&[
        (VAddF32, &[single(0.75), single(0.5)], single(1.0)),
        (VAddF32, &[QUIET, 0], 0),
        (VAddF64, &[(-2f64).to_bits(), 0], 0),
        (VAddF64, &[2f64.to_bits(), 0], 1f64.to_bits()),
        (VPkAddF16, &[half(3.0) << 16 | half(0.5), 0], half(1.0) << 16 | half(0.5)),
        (VFmaMixloF16, &[0x7777_0000, single(2.0), single(2.0), 0], 0x7777_0000 | half(1.0)),
    ]);
    let keeping = FloatMode { dx10_clamp: false, ..FloatMode::default() };
    clamping.mode(keeping).check(&[(VAddF32, &[QUIET, 0], QUIET)]);

    let halved = |alu: Alu| alu.with(Modifier::Omod, 3).run(VAddF32, &[single(3.0), 0]);
    assert_eq!(halved(Alu::new()), single(3.0));
    assert_eq!(halved(Alu::new().mode(FloatMode { ieee: false, ..flushing(0) })), single(1.5));
    assert_eq!(halved(Alu::on("gfx1200")), single(1.5));
}

#[test]
fn only_early_families_clear_high_halves() {
    let keeps = |name, op| keeps_high_half(&target(name), op);
    assert!(!keeps("gfx942", VAddF16) && keeps("gfx942", VFmaF16) && keeps("gfx1010", VAddF16));
}
