//! Reads the names of registers.

use gfxc_targets::Target;
use gfxc_targets::isa::{InstructionSet, RegisterFile, RegisterNaming};

use super::lexer::Lexer;
use crate::{Problem, Reg, Value};

/// Reads registers or `off`; with `None` or an error, it reads nothing. `width` is given to a
/// register whose name does not say how wide it is.
#[inline]
pub(super) fn read(
    target: &Target,
    lexer: &mut Lexer,
    width: u8,
) -> Result<Option<Value>, Problem> {
    let rest = lexer.rest();
    if !rest.first().is_some_and(u8::is_ascii_alphabetic) {
        return Ok(None);
    }
    let mut ahead = *lexer;
    let value = match plain(target.instruction_set(), rest) {
        Some((reg, length)) => {
            ahead.advance(length);
            Some(Value::Reg(reg)).filter(|_| rest[length - 1] == b']' || !ahead.continues_name())
        }
        None => any(target, &mut ahead, width)?,
    };
    if value.is_some() {
        *lexer = ahead;
    }
    Ok(value)
}

/// The usual spellings, such as `v12` and `s[4:7]`, with their length.
#[inline(always)]
pub(super) fn plain(set: &InstructionSet, text: &[u8]) -> Option<(Reg, usize)> {
    let letter = *text.first()?;
    let named = |file| set.registers(file).is_some_and(|it| it.letter == letter).then_some(file);
    let file = named(RegisterFile::Vgpr)
        .or_else(|| named(RegisterFile::Sgpr))
        .or_else(|| named(RegisterFile::Agpr))?;
    if text.get(1) != Some(&b'[') {
        let (index, end) = small_number(text, 1)?;
        return Some((Reg::new(file, index, 1), end));
    }
    let (first, colon) = small_number(text, 2).filter(|&(_, end)| text.get(end) == Some(&b':'))?;
    let (last, end) =
        small_number(text, colon + 1).filter(|&(_, end)| text.get(end) == Some(&b']'))?;
    let dwords = u8::try_from(last.checked_sub(first)? + 1).ok()?;
    Some((Reg::new(file, first, dwords), end + 1))
}

/// Up to three digits with no leading zero, and where they end.
#[inline(always)]
fn small_number(text: &[u8], start: usize) -> Option<(u16, usize)> {
    let digit = |at: usize| {
        text.get(start + at).map(|byte| u16::from(byte.wrapping_sub(b'0'))).filter(|&it| it < 10)
    };
    let first = digit(0)?;
    let Some(second) = digit(1) else { return Some((first, start + 1)) };
    let two = Some(10 * first + second).filter(|_| first != 0)?;
    let Some(third) = digit(2) else { return Some((two, start + 2)) };
    digit(3).is_none().then_some((10 * two + third, start + 3))
}

fn any(target: &Target, lexer: &mut Lexer, width: u8) -> Result<Option<Value>, Problem> {
    let word = lexer.word();
    if lexer.continues_name() {
        return Ok(None);
    }
    if word == b"off" {
        return Ok(Some(Value::Off));
    }
    for file in RegisterFile::ALL {
        let Some(registers) = target.instruction_set().registers(file) else { continue };
        let after = |name: &str| {
            (name.as_bytes().first() == word.first()).then(|| word.strip_prefix(name.as_bytes()))?
        };
        let Some(rest) = after(registers.alias()).or_else(|| after(registers.text())) else {
            continue;
        };
        let (first, last) = match (registers.naming, rest) {
            (RegisterNaming::Numbered, b"") if lexer.sees("[") => {
                range(lexer).ok_or(Problem::Expected("registers, such as `[0:3]`"))?
            }
            (RegisterNaming::Numbered, digits @ [_, ..])
                if digits.iter().all(u8::is_ascii_digit) =>
            {
                let index = Lexer::over(digits, 0, None).digits().ok_or(Problem::NoSuchRegister)?;
                (index, index)
            }
            (RegisterNaming::Halves, b"") => (0, 1),
            (RegisterNaming::Halves, b"_lo") | (RegisterNaming::Single, b"") => (0, 0),
            (RegisterNaming::Halves, b"_hi") => (1, 1),
            (RegisterNaming::Either, b"") => (0, i128::from(width) - 1),
            _ => continue,
        };
        return match (u16::try_from(first), u8::try_from(last - first + 1)) {
            (Ok(index), Ok(dwords @ 1..)) => Ok(Some(Value::Reg(Reg::new(file, index, dwords)))),
            _ => Err(Problem::NoSuchRegister),
        };
    }
    Ok(None)
}

/// `[4:7]` or `[4]`, as the first and last index.
fn range(lexer: &mut Lexer) -> Option<(i128, i128)> {
    let first = lexer.eat("[").then(|| lexer.integer())??;
    let last = if lexer.eat(":") { lexer.integer()? } else { first };
    lexer.eat("]").then_some((first, last))
}
