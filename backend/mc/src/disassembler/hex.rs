//! Disassembles lines that each hold the bytes of one instruction in hexadecimal.

use gfxc_targets::Target;

use super::data::write_words;
use crate::decode::decode_checked;
use crate::{Checked, Numbered};

/// Gives one line for each line of `text` that is not blank, and the numbers of those that are not
/// hexadecimal, for which it is `error`. Bytes that are not exactly one instruction become data.
pub fn disassemble_hex(target: &Target, text: &[u8]) -> (String, Vec<usize>) {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let (mut out, mut faulty) = (String::with_capacity(3 * text.len()), Vec::new());
    let mut bytes = Vec::new();
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        bytes.clear();
        match read_bytes(line, &mut bytes) {
            Some(()) if bytes.is_empty() => continue,
            Some(()) => write_instruction(target, &bytes, &mut out)
                .unwrap_or_else(|| write_words(&bytes, &mut out)),
            None => {
                out.push_str("error");
                faulty.push(number);
            }
        }
        out.push('\n');
    }
    (out, faulty)
}

/// Pairs of digits, perhaps written as `llvm-mc` writes them: `[0x00,0x00,0x81,0xbf]`.
fn read_bytes(mut line: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    loop {
        line = match line {
            [] | [b';' | b'#', ..] | [b'/', b'/', ..] => return Some(()),
            [b'0', b'x' | b'X', rest @ ..] if rest.get(2).and_then(digit).is_none() => rest,
            [b' ' | b'\t' | b'\r' | b',' | b'[' | b']', rest @ ..] => rest,
            [high, low, rest @ ..] => {
                bytes.push((digit(high)? << 4 | digit(low)?) as u8);
                rest
            }
            [_] => return None,
        };
    }
}

fn write_instruction(target: &Target, bytes: &[u8], out: &mut String) -> Option<()> {
    let print = |found: &Checked, _| {
        (found.fit.size_at_start(target, false, bytes) == Some(bytes.len()))
            .then(|| found.fit.print(target, &found.packet, &Numbered, out))
    };
    decode_checked(target, bytes, print).ok()?
}
