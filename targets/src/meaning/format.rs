//! The formats of floats, and exact rounding into them.

use super::FloatMode;

/// A binary floating-point format.
pub trait Float: Copy {
    const WIDTH: u32;
    /// The stored bits of the significand.
    const FRACTION: u32;
    const SIGN: u64 = 1 << (Self::WIDTH - 1);
    const LEAST_NORMAL: u64 = 1 << Self::FRACTION;
    const INFINITY_BITS: u64 = Self::SIGN - Self::LEAST_NORMAL;
    const QUIET: u64 = Self::LEAST_NORMAL >> 1;
    const BIAS: i32 = (Self::INFINITY_BITS >> Self::FRACTION >> 1) as i32;

    /// The float in the low bits of `bits`.
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
    /// The two bits of the mode that keep this format's denormals.
    fn denormals(mode: FloatMode) -> u8;

    /// The same value. A NaN's payload may be lost.
    fn wide(self) -> f64 {
        if self.magnitude() < Self::INFINITY_BITS {
            let (significand, power) = self.parts();
            let size = significand as f64 * f64::from_bits(((1023 + power) as u64) << 52);
            if self.negative() { -size } else { size }
        } else {
            convert_special(self)
        }
    }

    fn nearest(value: f64) -> Self {
        let dropped = f64::FRACTION - Self::FRACTION;
        let rebias = ((f64::BIAS - Self::BIAS) as u64) << f64::FRACTION;
        let size = value.magnitude().wrapping_sub(rebias);
        if !(Self::LEAST_NORMAL..Self::INFINITY_BITS).contains(&(size >> dropped)) {
            return narrow(value, Rounding::NearestEven);
        }
        // Rounding a normal value may carry into the exponent, which is right up to infinity.
        let rounded = (size + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
        Self::of(if value.negative() { Self::SIGN } else { 0 } | rounded)
    }

    /// `a * b + c`, rounded once.
    fn fused(a: Self, b: Self, c: Self) -> Self {
        // A narrow product is exact as an `f64`, and the sum usually is.
        let (product, addend) = (a.wide() * b.wide(), c.wide());
        let sum = product + addend;
        let exact = sum - product == addend && sum - addend == product;
        if exact { Self::nearest(sum) } else { scaled_fused(a, b, c, 0) }
    }

    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.bits() & !Self::SIGN
    }

    #[inline(always)]
    fn negative(self) -> bool {
        self.bits() & Self::SIGN != 0
    }

    #[inline(always)]
    fn is_not_a_number(self) -> bool {
        self.magnitude() > Self::INFINITY_BITS
    }

    /// A finite float's size is the first of these times 2 to the second.
    #[inline]
    fn parts(self) -> (u64, i32) {
        let field = (self.magnitude() >> Self::FRACTION) as i32;
        let leading = if field == 0 { 0 } else { Self::LEAST_NORMAL };
        let fraction = self.bits() & (Self::LEAST_NORMAL - 1);
        (leading | fraction, field.max(1) - Self::BIAS - Self::FRACTION as i32)
    }
}

/// Implements [`Float`] for a format that the host computes in.
macro_rules! host_float {
    ($float:ty, $bits:ty, $mode:ident) => {
        impl Float for $float {
            const WIDTH: u32 = <$bits>::BITS;
            const FRACTION: u32 = <$float>::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn of(bits: u64) -> Self {
                <$float>::from_bits(bits as $bits)
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits() as u64
            }
            #[inline(always)]
            fn denormals(mode: FloatMode) -> u8 {
                mode.$mode
            }
            #[inline(always)]
            fn wide(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn fused(a: Self, b: Self, c: Self) -> Self {
                a.mul_add(b, c)
            }
        }
    };
}

host_float!(f32, u32, denormals_32);
host_float!(f64, u64, denormals_16_64);

/// A 16-bit float with `FRACTION` stored bits of significand.
#[derive(Clone, Copy, Debug)]
pub struct Half<const FRACTION: u32>(u16);

pub type F16 = Half<10>;
pub type Bf16 = Half<7>;

impl<const FRACTION: u32> Float for Half<FRACTION> {
    const WIDTH: u32 = 16;
    const FRACTION: u32 = FRACTION;

    #[inline(always)]
    fn of(bits: u64) -> Self {
        Half(bits as u16)
    }
    #[inline(always)]
    fn bits(self) -> u64 {
        self.0 as u64
    }
    /// The mode has no bits for `bf16`, which always keeps its denormals.
    #[inline(always)]
    fn denormals(mode: FloatMode) -> u8 {
        if FRACTION == F16::FRACTION { mode.denormals_16_64 } else { 3 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
}

/// An infinity or a NaN in another format. A NaN becomes quiet and keeps the top of its payload.
pub fn convert_special<From: Float, To: Float>(x: From) -> To {
    let payload = x.bits() << (64 - From::FRACTION) >> (64 - To::FRACTION);
    let fraction = if x.is_not_a_number() { payload | To::QUIET } else { 0 };
    To::of(if x.negative() { To::SIGN } else { 0 } | To::INFINITY_BITS | fraction)
}

pub fn narrow<F: Float>(value: f64, rounding: Rounding) -> F {
    if !value.is_finite() {
        return convert_special(value);
    }
    let (significand, power) = value.parts();
    round(value.negative(), significand.into(), power, rounding)
}

/// The float for `size` times 2 to the `power`.
pub fn round<F: Float>(negative: bool, size: u128, power: i32, rounding: Rounding) -> F {
    let sign = if negative { F::SIGN } else { 0 };
    let Some(top) = size.checked_ilog2() else { return F::of(sign) };
    let exponent = (top as i32 + power).max(1 - F::BIAS);
    let dropped = exponent - F::FRACTION as i32 - power;
    let significand = if dropped <= 0 {
        size << -dropped
    } else {
        let with_half = size.unbounded_shr(dropped as u32 - 1);
        let beyond_half = size.trailing_zeros() < dropped as u32 - 1;
        let up = with_half & 1 == 1 && (beyond_half || with_half & 2 != 0);
        (with_half >> 1) + u128::from(up && rounding == Rounding::NearestEven)
    };
    // The leading bit of a normal significand adds the missing one to the exponent.
    let bits = (((exponent + F::BIAS - 1) as u128) << F::FRACTION) + significand;
    let largest = F::INFINITY_BITS - u64::from(rounding == Rounding::TowardZero);
    F::of(sign | bits.min(largest.into()) as u64)
}

/// `a * b + c` times 2 to the `power`, rounded once. Which NaN it gives is not defined.
pub fn scaled_fused<F: Float>(a: F, b: F, c: F, power: i32) -> F {
    if [a, b, c].iter().any(|x| x.magnitude() >= F::INFINITY_BITS) {
        return F::nearest(a.wide().mul_add(b.wide(), c.wide()));
    }
    let ((a_size, a_power), (b_size, b_power), (c_size, c_power)) =
        (a.parts(), b.parts(), c.parts());
    let product_size = u128::from(a_size) * u128::from(b_size);
    let product = Summand::new(a.negative() != b.negative(), product_size, a_power + b_power);
    let addend = Summand::new(c.negative(), c_size.into(), c_power);
    let (large, small) = if product > addend { (product, addend) } else { (addend, product) };
    // What is shifted out survives in the lowest bit, far below where the sum is rounded.
    let shift = large.power.abs_diff(small.power);
    let lost = small.size != 0 && small.size.trailing_zeros() < shift;
    let aligned = small.size.unbounded_shr(shift) | u128::from(lost);
    let size =
        if large.negative == small.negative { large.size + aligned } else { large.size - aligned };
    let negative = large.negative && (size != 0 || small.negative);
    round(negative, size, large.power + power, Rounding::NearestEven)
}

/// A term of a sum with its leading bit at a fixed place, so that terms are ordered by size.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Summand {
    power: i32,
    size: u128,
    negative: bool,
}

impl Summand {
    fn new(negative: bool, size: u128, power: i32) -> Summand {
        match size.checked_ilog2() {
            Some(top) => {
                Summand { power: power - (125 - top) as i32, size: size << (125 - top), negative }
            }
            None => Summand { power: i32::MIN / 2, size, negative },
        }
    }
}
