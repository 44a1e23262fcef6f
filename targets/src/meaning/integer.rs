//! The primitives on integers. Each takes the context, so that calls are generated alike.

use super::Context;
use super::format::{Float, Rounding, round};

#[inline(always)]
pub fn min(_: &Context, a: i128, b: i128) -> i128 {
    if a < b { a } else { b }
}

#[inline(always)]
pub fn max(_: &Context, a: i128, b: i128) -> i128 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn abs(_: &Context, x: i128) -> i128 {
    x.wrapping_abs()
}

#[inline(always)]
pub fn zext(_: &Context, x: i128, size: i128) -> i128 {
    x & !(-1 << (size as u32 & 127))
}

#[inline(always)]
pub fn sext(_: &Context, x: i128, size: i128) -> i128 {
    match size as u32 & 127 {
        0 => 0,
        size @ ..=64 => ((x as i64) << (64 - size) >> (64 - size)) as i128,
        size => x << (128 - size) >> (128 - size),
    }
}

#[inline]
pub fn reverse(_: &Context, x: i128, size: i128) -> i128 {
    (x as u128).reverse_bits().unbounded_shr(128 - (size as u32 & 127)) as i128
}

#[inline]
pub fn count_ones(_: &Context, x: i128) -> i128 {
    x.count_ones().into()
}

#[inline]
pub fn lowest_one(_: &Context, x: i128) -> i128 {
    if x == 0 { -1 } else { x.trailing_zeros().into() }
}

#[inline]
pub fn bit_length(_: &Context, x: i128) -> i128 {
    (128 - x.leading_zeros()).into()
}

#[inline]
pub fn to_float<F: Float>(_: &Context, x: i128) -> F {
    match i64::try_from(x) {
        // Such an integer is exact as an `f64`, so it is rounded only once.
        Ok(small) if small.unsigned_abs() < 1 << 53 => F::nearest(small as f64),
        _ => round(x < 0, x.unsigned_abs(), 0, Rounding::NearestEven),
    }
}

#[inline]
pub fn reinterpret<F: Float>(_: &Context, x: i128) -> F {
    F::of(x as u64)
}

/// The most turns that `sum` and `last` take.
const TURNS: i128 = 128;

#[inline]
pub fn sum(count: i128, term: impl Fn(i128) -> i128) -> i128 {
    (0..count.clamp(0, TURNS) as u32).fold(0, |total, i| total.wrapping_add(term(i.into())))
}

#[inline]
pub fn last(count: i128, holds: impl Fn(i128) -> bool) -> i128 {
    (0..count.min(TURNS)).rfind(|&i| holds(i)).unwrap_or(-1)
}

/// An entry of a list, or 0 beyond its ends.
pub fn entry(list: &[i128], index: i128) -> i128 {
    usize::try_from(index).ok().and_then(|index| list.get(index)).copied().unwrap_or(0)
}

/// What `clamp` does to an integer result of `width` bits.
#[inline(always)]
pub fn saturate(c: &Context, x: i128, width: u32, signed: bool) -> i128 {
    if !c.settings.clamp {
        return x;
    }
    let least = if signed { -1 << (width - 1) } else { 0 };
    x.clamp(least, least + (1 << width) - 1)
}
