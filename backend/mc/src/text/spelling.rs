//! Reads and writes a value by its described syntax.

use gfxc_targets::isa::{Modifier, Piece, Spelling, Style, Syntax};

use super::digits::{push_decimal, push_hex, push_signed};
use super::lexer::Lexer;

/// `other` gives the bits of the instruction's other modifiers.
pub(super) fn write(
    syntax: &Syntax,
    bits: u32,
    other: impl Fn(Modifier) -> Option<u32>,
    out: &mut String,
) {
    let (parts, default) = (syntax.parts(), syntax.default.unwrap_or(0));
    let in_parts = parts.iter().fold(0, |mask, part| mask | part.covered);
    // When every part has its default, all are written, unless the value is simply zero.
    if (bits ^ default) & !in_parts == 0
        && bits | default != 0
        && !parts.is_empty()
        && parts.iter().all(|part| part.fits(bits & part.covered))
    {
        let shown =
            parts.iter().filter(|part| bits == default || (bits ^ default) & part.covered != 0);
        for (index, part) in shown.enumerate() {
            out.push_str(if index == 0 { "" } else { syntax.separator() });
            write_spelling(part, bits, out);
        }
        return;
    }
    let holds = |spelling: &Spelling| {
        spelling.only_if.is_none_or(|(modifier, value)| other(modifier) == Some(value))
    };
    if let Some(spelling) =
        syntax.spellings().iter().find(|spelling| spelling.fits(bits) && holds(spelling))
    {
        write_spelling(spelling, bits, out);
    }
}

fn write_spelling(spelling: &Spelling, bits: u32, out: &mut String) {
    for piece in spelling.pieces() {
        out.push_str(piece.text());
        if piece.mask == 0 {
            continue;
        }
        let (number, spare) = (piece.gather(bits), 32 - piece.mask.count_ones());
        let signed = (number << spare) as i32 >> spare;
        match piece.style {
            Style::Decimal | Style::Nonzero | Style::Saturating => push_decimal(out, number),
            Style::PlusOne => push_decimal(out, number + 1),
            Style::Signed => push_signed(out, signed),
            Style::SignedHex if signed < 0 => {
                out.push('-');
                push_hex(out, signed.unsigned_abs().into());
            }
            Style::Hex | Style::SignedHex | Style::Raw => push_hex(out, number.into()),
            Style::Keyword => {
                out.push_str(piece.keyword(bits).map_or("", |keyword| keyword.text()))
            }
        }
    }
}

pub(super) fn read(syntax: &Syntax, lexer: &mut Lexer) -> Option<u32> {
    let parts = |lexer: &mut Lexer| lexer.attempt(|lexer| read_parts(syntax, lexer));
    let whole = |lexer: &mut Lexer| {
        syntax.spellings().iter().find_map(|spelling| read_spelling(spelling, lexer))
    };
    // The way in which values are printed is the likelier.
    match (syntax.parts(), syntax.other_parts()) {
        ([], []) => whole(lexer),
        ([], _) => whole(lexer).or_else(|| parts(lexer)),
        _ => parts(lexer).or_else(|| whole(lexer)),
    }
}

/// Whether the text starts as some spelling does, so that failing to read it means a bad value.
pub(super) fn starts(syntax: &Syntax, lexer: &Lexer) -> bool {
    let word = { *lexer }.word();
    let opening = |spelling: &Spelling| Lexer::new(spelling.pieces()[0].text()).word();
    !word.is_empty() && syntax.spellings().iter().any(|spelling| opening(spelling) == word)
}

fn read_parts(syntax: &Syntax, lexer: &mut Lexer) -> Option<u32> {
    let (mut bits, mut seen) = (syntax.default.unwrap_or(0), 0);
    let [opening, closing] = syntax.around();
    lexer.eat_loosely(opening).then_some(())?;
    while let Some((part, value)) = lexer.attempt(|lexer| {
        (!lexer.at_end()).then_some(())?;
        let _ = seen != 0 && (lexer.eat("&") || lexer.eat("|") || lexer.eat(","));
        let all = syntax.parts().iter().chain(syntax.other_parts());
        let mut unseen = all.filter(|part| part.covered & seen == 0);
        unseen.find_map(|part| Some((part, read_spelling(part, lexer)?)))
    }) {
        bits = bits & !part.covered | value;
        seen |= part.covered;
    }
    (seen != 0 && lexer.eat(closing)).then_some(bits)
}

fn read_spelling(spelling: &Spelling, lexer: &mut Lexer) -> Option<u32> {
    lexer.attempt(|lexer| {
        let mut bits = spelling.value;
        for piece in spelling.pieces() {
            if !lexer.eat_loosely(piece.text()) {
                return end_bit_list(spelling, piece, lexer).then_some(bits);
            }
            if piece.mask != 0 {
                bits |= piece.scatter(read_piece(piece, lexer)?);
            }
        }
        (!lexer.splits_word()).then_some(bits)
    })
}

/// A list of bits may stop short of `next`, leaving the rest clear, or go on to four, of which
/// those that the instruction lacks are ignored.
fn end_bit_list(spelling: &Spelling, next: &Piece, lexer: &mut Lexer) -> bool {
    const LONGEST: usize = 4;
    let pieces = spelling.pieces();
    if !pieces[0].text().ends_with('[') || pieces.iter().any(|piece| piece.mask.count_ones() > 1) {
        return false;
    }
    if next.text() == "]" {
        for _ in spelling.covered.count_ones() as usize..LONGEST {
            lexer.attempt(|lexer| {
                (lexer.eat(",") && matches!(lexer.integer()?, 0 | 1)).then_some(())
            });
        }
    }
    next.text().starts_with([',', ']']) && lexer.eat("]")
}

fn read_piece(piece: &Piece, lexer: &mut Lexer) -> Option<u32> {
    if piece.style == Style::Keyword {
        // Keywords can touch, so take the longest rather than a whole word.
        let keyword = piece
            .keywords()
            .iter()
            .filter(|keyword| lexer.sees(keyword.text()))
            .max_by_key(|keyword| keyword.text().len())?;
        return lexer.eat(keyword.text()).then_some(keyword.value);
    }
    let (value, limit) =
        (lexer.integer().or_else(|| lexer.digits())?, 1i128 << piece.mask.count_ones());
    let range = match piece.style {
        Style::Signed | Style::SignedHex => -limit / 2..limit / 2,
        Style::Raw => -limit / 2..limit,
        Style::Nonzero => 1..limit,
        Style::PlusOne => 1..limit + 1,
        Style::Saturating if !(0..limit).contains(&value) => return Some(limit as u32 - 1),
        Style::Decimal | Style::Saturating | Style::Hex | Style::Keyword => 0..limit,
    };
    range.contains(&value).then(|| (value - i128::from(piece.style == Style::PlusOne)) as u32)
}
