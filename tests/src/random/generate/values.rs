//! Random numbers for constants and data, drawn towards the edges where arithmetic goes wrong.

use fastrand::Rng;

use crate::random::program::Type;

/// The bits of a value. It is never a signalling NaN.
pub fn value(rng: &mut Rng, ty: Type) -> u64 {
    if ty.is_float() { float(rng, ty) } else { integer(rng, ty.bits()) & ty.mask() }
}

fn integer(rng: &mut Rng, bits: u32) -> u64 {
    let power = 1u64 << rng.u32(..bits);
    match rng.u32(..12) {
        0 | 1 => rng.u64(..8),
        // Around both ends of the range of inline constants.
        2 => rng.i64(-18..67) as u64,
        3 => power,
        4 => power.wrapping_add_signed(rng.i64(-2..3)),
        5 => power.wrapping_neg(),
        6 => {
            let edge = 1u64.checked_shl([7, 8, 15, 16, 23, 24, 31, 32, 63, 64][rng.usize(..10)]);
            edge.unwrap_or(0).wrapping_sub(rng.u64(..2))
        }
        7 => rng.u64(..) >> rng.u32(64 - bits..64),
        8 => (rng.i64(..) >> rng.u32(64 - bits..64)) as u64,
        _ => rng.u64(..),
    }
}

fn float(rng: &mut Rng, ty: Type) -> u64 {
    let fraction_mask = (ty.quiet_bit() << 1) - 1;
    let infinity = ty.encode_float(f64::INFINITY);
    let magnitude = match rng.u32(..40) {
        0 => [infinity, infinity | ty.quiet_bit(), infinity - 1][rng.usize(..3)],
        1 => [1, fraction_mask, fraction_mask + 1, rng.u64(..fraction_mask)][rng.usize(..4)],
        2 | 3 => rng.u64(..infinity),
        4 | 5 => 0,
        6..=10 => ty.encode_float([0.5, 1.0, 2.0, 4.0][rng.usize(..4)]),
        11..=18 => ty.encode_float(f64::from(rng.u32(..200)) / 4.0),
        19..=21 => ty.encode_float(integer(rng, 64) as f64),
        22..=25 => ty.encode_float(rng.f64() * (1u64 << rng.u32(..64)) as f64),
        _ => ty.encode_float(rng.f64() * 16.0),
    };
    magnitude | u64::from(rng.u32(..5) < 2) << (ty.bits() - 1)
}
