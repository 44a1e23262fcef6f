//! The primitives on floats. Each takes the context, so that calls are generated alike.
//!
//! Most compute in `f64` and then round. For `+ - * /` and square roots that gives the correctly
//! rounded result, since `f64` has more than twice the bits of any narrower format.

use std::f64::consts::TAU;

use super::Context;
use super::format::{Float, Rounding, convert_special, narrow, round, scaled_fused};

/// The NaN that an invalid operation gives.
pub const INVALID: f64 = f64::from_bits(0xfff8 << 48);

/// Scaling by more than this overflows or underflows any float.
const FURTHEST_POWER: i128 = 1 << 14;

#[inline(always)]
pub fn flush<F: Float>(_: &Context, x: F) -> F {
    if x.magnitude() < F::LEAST_NORMAL { F::of(x.bits() & F::SIGN) } else { x }
}

#[inline(always)]
pub fn as_source<F: Float>(c: &Context, x: F) -> F {
    if F::denormals(c.mode) & 1 == 0 { flush(c, x) } else { x }
}

#[inline(always)]
pub fn as_result<F: Float>(c: &Context, x: F) -> F {
    if F::denormals(c.mode) & 2 == 0 { flush(c, x) } else { x }
}

/// What arithmetic and comparisons see in a source.
#[inline(always)]
pub fn value<F: Float>(c: &Context, x: F) -> f64 {
    as_source(c, x).wide()
}

/// The NaN that comes of these sources. Hosts differ in this, so it is never left to them.
#[cold]
fn nan_from<F: Float>(sources: &[F]) -> F {
    let first = sources.iter().find(|source| source.is_not_a_number());
    first.map_or(convert_special(INVALID), |nan| F::of(nan.bits() | F::QUIET))
}

#[inline(always)]
pub fn binary<F: Float>(c: &Context, a: F, b: F, compute: impl Fn(f64, f64) -> f64) -> F {
    let result = F::nearest(compute(value(c, a), value(c, b)));
    if result.is_not_a_number() { nan_from(&[a, b]) } else { as_result(c, result) }
}

#[inline]
pub fn fma<F: Float>(c: &Context, x: F, y: F, z: F) -> F {
    let result = F::fused(as_source(c, x), as_source(c, y), as_source(c, z));
    if result.is_not_a_number() { nan_from(&[x, y, z]) } else { as_result(c, result) }
}

pub fn scaled_fma<F: Float>(_: &Context, x: F, y: F, z: F, power: i128) -> F {
    let result = match power.clamp(-FURTHEST_POWER, FURTHEST_POWER) {
        0 => F::fused(x, y, z),
        power => scaled_fused(x, y, z, power as i32),
    };
    if result.is_not_a_number() { nan_from(&[x, y, z]) } else { result }
}

pub fn ldexp<F: Float>(c: &Context, x: F, power: i128) -> F {
    if x.magnitude() >= F::INFINITY_BITS {
        return convert_special(x);
    }
    let (size, own) = as_source(c, x).parts();
    let power = own + power.clamp(-FURTHEST_POWER, FURTHEST_POWER) as i32;
    as_result(c, round(x.negative(), size.into(), power, Rounding::NearestEven))
}

/// Defines primitives that apply a function of `f64` to one float.
macro_rules! unary {
    ($($name:ident: $compute:expr;)*) => {$(
        pub fn $name<F: Float>(c: &Context, x: F) -> F {
            binary(c, x, x, |x, _| $compute(x))
        }
    )*};
}

unary! {
    trunc: f64::trunc;
    floor: f64::floor;
    ceil: f64::ceil;
    round_even: f64::round_ties_even;
    sqrt: f64::sqrt;
    rsqrt: |x| 1.0 / f64::sqrt(x);
    exp2: f64::exp2;
    log2: f64::log2;
    tanh: f64::tanh;
    sin_turns: |x: f64| if x == 0.0 { x } else { sine(x - x.round()) };
    cos_turns: |x: f64| sine(0.25 - (x - x.round()).abs());
}

/// The sine of at most half a turn either way. Folding the angle makes the zeros exact.
fn sine(turns: f64) -> f64 {
    let folded = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    (folded * TAU).sin()
}

/// `a` if it is to be preferred or `b` is a NaN. Two NaNs give a quiet one.
#[inline]
fn pick<F: Float>(c: &Context, a: F, b: F, least: bool) -> F {
    let (a, b) = (as_source(c, a), as_source(c, b));
    let rank = |x: F| if x.negative() { !(x.magnitude() as i64) } else { x.magnitude() as i64 };
    match (a.is_not_a_number(), b.is_not_a_number()) {
        (true, true) => quiet(c, a),
        (true, false) => b,
        (false, false) if (rank(b) < rank(a)) == least => b,
        _ => a,
    }
}

#[inline]
pub fn min<F: Float>(c: &Context, a: F, b: F) -> F {
    pick(c, a, b, true)
}

#[inline]
pub fn max<F: Float>(c: &Context, a: F, b: F) -> F {
    pick(c, a, b, false)
}

pub fn clamp_to_unit<F: Float>(c: &Context, x: F) -> F {
    if x.is_not_a_number() && c.facts.obeys_ieee_mode && !c.mode.dx10_clamp {
        x
    } else if x.is_not_a_number() || x.negative() {
        F::of(0)
    } else {
        F::of(x.bits().min(F::nearest(1.0).bits()))
    }
}

#[inline]
pub fn convert<To: Float>(c: &Context, x: impl Float) -> To {
    if x.is_not_a_number() { convert_special(x) } else { as_result(c, To::nearest(value(c, x))) }
}

pub fn convert_toward_zero<To: Float>(c: &Context, x: impl Float) -> To {
    if x.is_not_a_number() {
        return convert_special(x);
    }
    as_result(c, narrow(value(c, x), Rounding::TowardZero))
}

#[inline]
pub fn to_int<F: Float>(_: &Context, x: F) -> i128 {
    let value = x.wide();
    // The host converts to 64 bits far more quickly.
    if value.abs() < i64::MAX as f64 { (value as i64).into() } else { value as i128 }
}

#[inline(always)]
pub fn negate<F: Float>(x: F) -> F {
    F::of(x.bits() ^ F::SIGN)
}

#[inline(always)]
pub fn abs<F: Float>(_: &Context, x: F) -> F {
    F::of(x.magnitude())
}

#[inline(always)]
pub fn with_sign<F: Float>(_: &Context, x: F, negative: bool) -> F {
    F::of(x.magnitude() | if negative { F::SIGN } else { 0 })
}

#[inline(always)]
pub fn quiet<F: Float>(_: &Context, x: F) -> F {
    F::of(x.bits() | F::QUIET)
}

#[inline(always)]
pub fn bits<F: Float>(_: &Context, x: F) -> i128 {
    x.bits().into()
}

#[inline(always)]
pub fn with_bits<F: Float>(_: &Context, _format: F, bits: i128) -> F {
    F::of(bits as u64)
}

#[inline(always)]
pub fn sign<F: Float>(_: &Context, x: F) -> bool {
    x.negative()
}

#[inline(always)]
pub fn exponent_field<F: Float>(_: &Context, x: F) -> i128 {
    (x.magnitude() >> F::FRACTION).into()
}

#[inline]
pub fn exponent<F: Float>(_: &Context, x: F) -> i128 {
    let (size, power) = x.parts();
    match size.checked_ilog2() {
        Some(top) if x.magnitude() < F::INFINITY_BITS => (top as i32 + 1 + power).into(),
        _ => 0,
    }
}

#[inline(always)]
pub fn is_nan<F: Float>(_: &Context, x: F) -> bool {
    x.is_not_a_number()
}

#[inline(always)]
pub fn is_signalling<F: Float>(_: &Context, x: F) -> bool {
    x.is_not_a_number() && x.bits() & F::QUIET == 0
}

#[inline(always)]
pub fn is_infinite<F: Float>(_: &Context, x: F) -> bool {
    x.magnitude() == F::INFINITY_BITS
}

pub fn class_of<F: Float>(c: &Context, x: F) -> i128 {
    if x.is_not_a_number() {
        return (!is_signalling(c, x)).into();
    }
    let steps = [1, F::LEAST_NORMAL, F::INFINITY_BITS].map(|least| x.magnitude() >= least);
    let from_zero: i128 = steps.into_iter().map(i128::from).sum();
    if x.negative() { 5 - from_zero } else { 6 + from_zero }
}
