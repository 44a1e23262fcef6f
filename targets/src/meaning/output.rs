//! What `omod` and `clamp` do to float results.

use super::format::Float;
use super::{Context, Results, float};

/// Applies the instruction's output modifiers to every lane. A `pair` is clamped but never scaled.
#[inline(always)]
pub fn adjust<F: Float>(c: &Context, results: &mut Results, pair: bool) {
    if c.settings.clamp || c.settings.omod != 0 {
        adjust_lanes::<F>(c, results, pair);
    }
}

#[inline(never)]
fn adjust_lanes<F: Float>(c: &Context, results: &mut Results, pair: bool) {
    let mode_forbids = c.facts.obeys_ieee_mode && (c.mode.ieee || F::denormals(c.mode) & 2 != 0);
    let power =
        if pair || mode_forbids { 0 } else { [0, 1, 2, -1][usize::from(c.settings.omod & 3)] };
    let one = |bits| {
        let mut x = F::of(bits);
        if power != 0 {
            x = float::ldexp(c, x, power);
            // Scaling leaves no denormal and no negative zero.
            x = if x.magnitude() < F::LEAST_NORMAL { F::of(0) } else { x };
        }
        if c.settings.clamp { float::clamp_to_unit(c, x) } else { x }.bits()
    };
    for (low, high) in results.low.iter_mut().zip(&mut results.high).take(c.lanes) {
        let bits = u64::from(*high) << 32 | u64::from(*low);
        let second =
            if pair { one(bits.unbounded_shr(F::WIDTH)).unbounded_shl(F::WIDTH) } else { 0 };
        let bits = one(bits) | second;
        (*low, *high) = (bits as u32, (bits >> 32) as u32);
    }
}
