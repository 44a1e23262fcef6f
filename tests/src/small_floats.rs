//! Floats of eight bits or fewer, worked out from their definitions by search.

/// Which patterns are not numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Specials {
    None,
    /// The one with every bit but the sign set.
    LastIsNan,
    /// The one that would be -0.
    NegativeZeroIsNan,
    Ieee,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SmallFloat {
    /// With the sign, if there is room for one.
    pub bits: u32,
    exponent_bits: u32,
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

pub const E4M3: SmallFloat = SmallFloat::new(8, 4, 3, 7, Specials::LastIsNan);
pub const E5M2: SmallFloat = SmallFloat::new(8, 5, 2, 15, Specials::Ieee);
pub const E4M3_ONE_ZERO: SmallFloat = SmallFloat::new(8, 4, 3, 8, Specials::NegativeZeroIsNan);
pub const E5M2_ONE_ZERO: SmallFloat = SmallFloat::new(8, 5, 2, 16, Specials::NegativeZeroIsNan);
pub const E5M3: SmallFloat = SmallFloat::new(8, 5, 3, 15, Specials::LastIsNan);
pub const E2M3: SmallFloat = SmallFloat::new(6, 2, 3, 1, Specials::None);
pub const E3M2: SmallFloat = SmallFloat::new(6, 3, 2, 3, Specials::None);
pub const E2M1: SmallFloat = SmallFloat::new(4, 2, 1, 1, Specials::None);

impl SmallFloat {
    const fn new(bits: u32, exponent: u32, fraction: u32, bias: i32, specials: Specials) -> Self {
        SmallFloat { bits, exponent_bits: exponent, fraction_bits: fraction, bias, specials }
    }

    fn sign(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub fn value(self, code: u8) -> f64 {
        let (negative, size) = (u32::from(code) & self.sign() != 0, u32::from(code) % self.sign());
        let (exponent, steps) = (size >> self.fraction_bits, f64::from(1 << self.fraction_bits));
        let fraction = f64::from(size) % steps / steps;
        let is_top = exponent + 1 == 1 << self.exponent_bits;
        let magnitude = match self.specials {
            Specials::LastIsNan if size + 1 == self.sign() => f64::NAN,
            Specials::NegativeZeroIsNan if negative && size == 0 => f64::NAN,
            Specials::Ieee if is_top && fraction == 0.0 => f64::INFINITY,
            Specials::Ieee if is_top => f64::NAN,
            _ if exponent == 0 => fraction * 2f64.powi(1 - self.bias),
            _ => (1.0 + fraction) * 2f64.powi(exponent as i32 - self.bias),
        };
        if negative { -magnitude } else { magnitude }
    }

    /// The finite values that are not negative, in order. Each one's index is its code.
    pub fn sizes(self) -> Vec<f64> {
        let values = (0..self.sign()).map(|code| self.value(code as u8));
        values.take_while(|size| size.is_finite()).collect()
    }

    /// The code of the nearest finite value, or the even one of two.
    pub fn nearest(self, value: f64) -> u8 {
        let (mut low, mut high) = (0, self.sign() - 1);
        while !self.value(high as u8).is_finite() {
            high -= 1;
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if self.value(middle as u8) <= value.abs() { &mut low } else { &mut high }) = middle;
        }
        let halfway = self.value(low as u8).midpoint(self.value(high as u8));
        let is_low = value.abs() < halfway || (value.abs() == halfway && low % 2 == 0);
        let size = if is_low { low } else { high };
        let has_sign = size != 0 || self.specials != Specials::NegativeZeroIsNan;
        (size | if value.is_sign_negative() && has_sign { self.sign() } else { 0 }) as u8
    }
}
