//! Runs of bits in a word, and sets of lanes.

/// The lowest `width` bits.
#[inline]
pub(crate) fn ones(width: u32) -> u64 {
    u64::MAX.checked_shr(64u32.saturating_sub(width)).unwrap_or(0)
}

#[inline]
pub(crate) fn extract(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ones(width) as u32
}

/// `word` with the low `width` bits of `value` put in at bit `low`.
#[inline]
pub(crate) fn insert(word: u32, low: u32, width: u32, value: u32) -> u32 {
    let mask = (ones(width) as u32) << low;
    word & !mask | value << low & mask
}

/// The lanes of a mask, in rising order.
#[inline]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
