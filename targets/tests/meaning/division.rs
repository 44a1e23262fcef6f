//! The sequences that compilers use for division and for large angles.

use gfxc_targets::isa::Op::{self, *};
use gfxc_targets::meaning::FloatMode;

use crate::{Alu, awkward};

struct Format {
    fraction: u32,
    sign: u64,
    one: u64,
    /// Scale, reciprocal, multiply, multiply-add, last step and fix-up.
    ops: [Op; 6],
    /// How often the reciprocal is refined, and then the quotient.
    refinements: (u32, u32),
}

const SINGLE: Format = Format {
    fraction: 23,
    sign: 1 << 31,
    one: 127 << 23,
    ops: [VDivScaleF32, VRcpF32, VMulF32, VFmaF32, VDivFmasF32, VDivFixupF32],
    refinements: (1, 1),
};

const DOUBLE: Format = Format {
    fraction: 52,
    sign: 1 << 63,
    one: 1023 << 52,
    ops: [VDivScaleF64, VRcpF64, VMulF64, VFmaF64, VDivFmasF64, VDivFixupF64],
    refinements: (2, 0),
};

impl Format {
    /// The refinement always keeps denormals; the steps around it run on `outer`.
    fn divide(&self, outer: Alu, n: u64, d: u64) -> u64 {
        let (inner, [scale, rcp, mul, fma, fmas, fixup]) = (Alu::new(), self.ops);
        let scaled_d = outer.run(scale, &[d, d, n]);
        let (scaled_n, flag) = outer.flagged(scale, &[n, d, n]);
        let residue = |x, of| inner.run(fma, &[scaled_d ^ self.sign, x, of]);
        let mut reciprocal = outer.run(rcp, &[scaled_d]);
        for _ in 0..self.refinements.0 {
            reciprocal = inner.run(fma, &[residue(reciprocal, self.one), reciprocal, reciprocal]);
        }
        let mut q = inner.run(mul, &[scaled_n, reciprocal]);
        for _ in 0..self.refinements.1 {
            q = inner.run(fma, &[residue(q, scaled_n), reciprocal, q]);
        }
        let q = outer.carry(flag).run(fmas, &[residue(q, scaled_n), reciprocal, q]);
        outer.run(fixup, &[q, d, n])
    }

    /// A float whose exponent is often near an end of the range or near the middle.
    fn sample(&self, random: &mut fastrand::Rng) -> u64 {
        let (top, reach) = ((self.sign - 1) >> self.fraction, u64::from(self.fraction) + 4);
        let exponent = match random.u32(..6) {
            0 => 0,
            1 => random.u64(..reach),
            2 => top - random.u64(..4),
            3 => top / 2 - reach + random.u64(..2 * reach),
            _ => random.u64(..=top),
        };
        let fraction = awkward(random) & ((1 << self.fraction) - 1);
        (self.sign * u64::from(random.bool())) | exponent << self.fraction | fraction
    }
}

#[test]
fn single_division_is_correctly_rounded() {
    let mut random = fastrand::Rng::with_seed(6);
    let keeping = Alu::new();
    let flushing = keeping.mode(FloatMode { denormals_32: 0, ..FloatMode::default() });
    let flush = |x: f32| if x.is_subnormal() { 0f32.copysign(x) } else { x };
    for _ in 0..15_000 {
        let (n, d) = (SINGLE.sample(&mut random), SINGLE.sample(&mut random));
        let (x, y) = (f32::from_bits(n as u32), f32::from_bits(d as u32));
        for (alu, wanted) in [(keeping, x / y), (flushing, flush(flush(x) / flush(y)))] {
            let got = f32::from_bits(SINGLE.divide(alu, n, d) as u32);
            let same = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
            assert!(same, "{n:#x} / {d:#x} is {got:e}, not {wanted:e}");
        }
    }
}

#[test]
fn double_division_is_correctly_rounded() {
    let (alu, mut random) = (Alu::new(), fastrand::Rng::with_seed(7));
    for _ in 0..20_000 {
        let (n, d) = (DOUBLE.sample(&mut random), DOUBLE.sample(&mut random));
        let got = f64::from_bits(DOUBLE.divide(alu, n, d));
        let wanted = f64::from_bits(n) / f64::from_bits(d);
        let same = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
        assert!(same, "{n:#x} / {d:#x} is {got:e}, not {wanted:e}");
    }
}

#[test]
fn the_last_step_is_a_fused_multiply_add() {
    let (alu, mut random) = (Alu::new().carry(true), fastrand::Rng::with_seed(8));
    for _ in 0..5000 {
        let mut sample =
            || f64::from_bits(DOUBLE.sample(&mut random) & !(0x7c0 << 52) | 0x3c0 << 52);
        let (a, b, other) = (sample(), sample(), sample());
        // The second addend cancels all but the product's rounding error.
        for c in [other, -a * b] {
            let scale = 2f64.powi(if c.abs() >= 2.0 { 128 } else { -128 });
            let wanted = a.mul_add(b, c) * scale;
            alu.check(&[(VDivFmasF64, &[a, b, c].map(f64::to_bits), wanted.to_bits())]);
        }
    }
}

/// Reduces angles with the pieces of 2/π, and lets the host's sine judge.
#[test]
fn pieces_of_two_over_pi_reduce_any_angle() {
    for power in 0..=1023 {
        let x = 1.234_567 * 2f64.powi(power);
        let scaled = if power >= 945 { x * 2f64.powi(-128) } else { x };
        let mut quarter_turns = 0.0;
        for piece in 0..3 {
            let piece = f64::from_bits(Alu::new().run(VTrigPreopF64, &[x.to_bits(), piece]));
            let product = scaled * piece;
            quarter_turns += product % 4.0 + scaled.mul_add(piece, -product) % 4.0;
        }
        let sine = (quarter_turns * std::f64::consts::FRAC_PI_2).sin();
        assert!((sine - x.sin()).abs() < 1e-12, "{x:e}");
    }
}
