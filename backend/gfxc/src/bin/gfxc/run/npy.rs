//! NumPy's file format: a header that holds a Python dictionary, and then the array's bytes.

use super::element::Element;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The header is padded to a multiple of this.
const ALIGNMENT: usize = 64;

/// The header of a flat array. NumPy has no `bf16`, so those are given as their bits.
pub fn header(element: Element, count: usize) -> Vec<u8> {
    let kind = match element {
        Element::Signed(_) => 'i',
        Element::Unsigned(_) | Element::Bf16 => 'u',
        _ => 'f',
    };
    let size = element.bytes();
    let fields =
        format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({count},), }}");
    let before = MAGIC.len() + 4;
    let length = (before + fields.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let text = format!("{fields:<0$}\n", length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// Where the array's bytes start, and their type if it is one that can be printed.
pub fn read(file: &[u8]) -> Result<(usize, Option<Element>), &'static str> {
    const CORRUPT: &str = "its .npy header is corrupt";
    let (length, rest) = match *file.strip_prefix(MAGIC).ok_or("it is not a .npy file")? {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return Err(CORRUPT),
    };
    let (text, data) = rest.split_at_checked(length as usize).ok_or(CORRUPT)?;
    let text = String::from_utf8_lossy(text).replace('"', "'").replace(' ', "");
    let after = |key: &str| text.split_once(key).map(|parts| parts.1).ok_or(CORRUPT);
    let start = file.len() - data.len();
    if text.contains("'>") {
        return Err("its numbers are big-endian");
    }
    if text.contains("'|O") {
        return Err("it holds Python objects");
    }
    // A list in place of a type describes records, which a kernel reads as it sees fit.
    let Some(quoted) = after("'descr':")?.strip_prefix('\'') else { return Ok((start, None)) };
    let name = quoted.split('\'').next().unwrap_or("").trim_start_matches(['<', '|', '=']);
    let (kind, size) = name.split_at_checked(1).ok_or(CORRUPT)?;
    let Some(size) = size.parse::<usize>().ok().filter(|_| "biufcV".contains(kind)) else {
        return Err("it does not hold numbers");
    };

    let shape = after("'shape':(")?.split(')').next().unwrap_or("");
    let mut sizes = shape.split(',').filter(|part| !part.is_empty());
    let bytes = sizes.try_fold(size, |bytes, part| bytes.checked_mul(part.parse().ok()?));
    if bytes.ok_or(CORRUPT)? != data.len() {
        return Err("its size does not match the shape in its header");
    }
    let kind = if kind == "b" { "u" } else { kind };
    Ok((start, Element::named(&format!("{kind}{}", size.saturating_mul(8)))))
}
