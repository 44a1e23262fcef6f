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
        out.push(hex_digit((number >> (4 * place)) as u8));
    }
}

#[inline]
pub(crate) fn push_hex_byte(out: &mut String, byte: u8) {
    out.push(hex_digit(byte >> 4));
    out.push(hex_digit(byte));
}

/// Of the lowest four bits.
#[inline(always)]
fn hex_digit(bits: u8) -> char {
    char::from(b"0123456789abcdef"[usize::from(bits & 15)] & 0x7f)
}
