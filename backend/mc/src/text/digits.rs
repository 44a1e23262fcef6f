//! Appends numbers to a string, several times faster than the formatting machinery does.

#[inline(always)]
pub(crate) fn push_decimal(out: &mut String, number: u32) {
    let digit = |number: u32| char::from(b'0' + (number % 10) as u8);
    if number >= 100 {
        push_leading(out, number / 100);
    }
    if number >= 10 {
        out.push(digit(number / 10));
    }
    out.push(digit(number));
}

#[inline(never)]
fn push_leading(out: &mut String, number: u32) {
    push_decimal(out, number);
}

pub(crate) fn push_signed(out: &mut String, number: i32) {
    if number < 0 {
        out.push('-');
    }
    push_decimal(out, number.unsigned_abs());
}

/// With `0x` before it.
pub(crate) fn push_hex(out: &mut String, number: u64) {
    out.push_str("0x");
    for place in (0..=(number | 1).ilog2() / 4).rev() {
        out.push(char::from(b"0123456789abcdef"[(number >> (4 * place) & 15) as usize] & 0x7f));
    }
}
