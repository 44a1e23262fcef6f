//! A cursor over the bytes of one instruction. Every method first skips blanks and block comments, and one that fails
//! consumes nothing else.

use super::number::Number;
use crate::expression::{Expr, Fault, Symbols, is_name_byte};

#[derive(Clone, Copy)]
pub(crate) struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    /// Without these, an expression can hold only numbers.
    symbols: Option<&'a Symbols>,
}

/// For each byte, whether it is a letter, a digit or one of `others`.
pub(crate) const fn letters_digits_and(mut others: &[u8]) -> [bool; 256] {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric();
        byte += 1;
    }
    while let [other, rest @ ..] = others {
        (table[*other as usize], others) = (true, rest);
    }
    table
}

#[inline]
pub(crate) fn is_word_byte(byte: u8) -> bool {
    const WORD_BYTES: [bool; 256] = letters_digits_and(b"_");
    WORD_BYTES[usize::from(byte)]
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Lexer::over(text.as_bytes(), 0, None)
    }

    /// Starts at the offset `at` of `text`.
    pub fn over(text: &'a [u8], at: usize, symbols: Option<&'a Symbols>) -> Self {
        Lexer { text, at, symbols }
    }

    pub fn symbols(&self) -> Option<&'a Symbols> {
        self.symbols
    }

    /// Moves past bytes that [`Self::rest`] has shown.
    #[inline]
    pub fn advance(&mut self, bytes: usize) {
        self.at += bytes;
    }

    /// The offset of the next token.
    #[inline(always)]
    pub fn offset(&mut self) -> usize {
        let starts_token =
            |at: usize| self.text.get(at).is_none_or(|&byte| byte > b' ' && byte != b'/');
        if starts_token(self.at) {
            return self.at;
        }
        if matches!(self.text[self.at], b' ' | b'\t') && starts_token(self.at + 1) {
            self.at += 1;
            return self.at;
        }
        self.skip_blanks()
    }

    fn skip_blanks(&mut self) -> usize {
        loop {
            match &self.text[self.at..] {
                [byte, ..] if byte.is_ascii_whitespace() => self.at += 1,
                // One that is not closed runs to the end.
                [b'/', b'*', rest @ ..] => {
                    let length = rest.windows(2).position(|pair| pair == b"*/");
                    self.at += length.map_or(rest.len(), |length| length + 2) + 2;
                }
                _ => return self.at,
            }
        }
    }

    #[inline(always)]
    pub fn rest(&mut self) -> &'a [u8] {
        &self.text[self.offset()..]
    }

    /// The cursor's offset and the text from there, blanks and all.
    #[inline]
    pub fn unskipped(&self) -> (usize, &'a [u8]) {
        (self.at, &self.text[self.at..])
    }

    /// Whether nothing but a comment is left.
    #[inline(always)]
    pub fn at_end(&mut self) -> bool {
        matches!(self.rest(), [] | [b';', ..] | [b'/', b'/', ..])
    }

    #[inline(always)]
    pub fn sees(&mut self, prefix: &str) -> bool {
        self.rest().starts_with(prefix.as_bytes())
    }

    #[inline(always)]
    pub fn eat(&mut self, prefix: &str) -> bool {
        let found = self.sees(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// Runs `attempt`, and goes back if it fails.
    #[inline]
    pub fn attempt<T>(&mut self, attempt: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        attempt(&mut ahead).inspect(|_| *self = ahead)
    }

    /// Eats `template`, allowing any blanks beside its punctuation. Its last word may go on. An
    /// expression with the same value can stand for a number in it.
    #[inline]
    pub fn eat_loosely(&mut self, template: &str) -> bool {
        let (rest, wanted) = (self.rest(), template.as_bytes());
        let same = rest.iter().zip(wanted).take_while(|(ours, theirs)| ours == theirs).count();
        if same == wanted.len() {
            self.at += same;
            return true;
        }
        // Only a blank, a comment or a number can make up for a difference.
        let is_letter = |byte: Option<&u8>| {
            byte.is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
        };
        let in_number = wanted[..same].last().is_some_and(u8::is_ascii_digit);
        (in_number || !is_letter(wanted.get(same)) || !is_letter(rest.get(same)))
            && self.eat_tokens(template)
    }

    fn eat_tokens(&mut self, template: &str) -> bool {
        let mut tokens = template.as_bytes().chunk_by(|&a, &b| is_word_byte(a) && is_word_byte(b));
        let step = |lexer: &mut Self, token: &[u8]| {
            if token[0].is_ascii_digit()
                && let Some(number) = Lexer::over(token, 0, None).integer()
            {
                return lexer.integer() == Some(number);
            }
            let found = token == b" " || lexer.rest().starts_with(token);
            lexer.at += if found && token != b" " { token.len() } else { 0 };
            found
        };
        self.attempt(|lexer| tokens.all(|token| step(lexer, token)).then_some(())).is_some()
    }

    /// Whether the cursor is in the middle of a word.
    pub fn splits_word(&self) -> bool {
        let is_word = |at: usize| self.text.get(at).is_some_and(|&byte| is_word_byte(byte));
        self.at > 0 && is_word(self.at - 1) && is_word(self.at)
    }

    /// Letters, digits and underscores; perhaps none.
    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        self.take_while(is_word_byte)
    }

    #[inline(always)]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let is_whole = |four: &&[u8; 4]| four.iter().all(|&byte| wanted(byte));
        let most = 4 * rest.as_chunks().0.iter().take_while(is_whole).count();
        let length = most + rest[most..].iter().take_while(|&&byte| wanted(byte)).count();
        self.at += length;
        &rest[..length]
    }

    /// Whether what was just read goes on as the name of a symbol, as `v1.tmp` does.
    #[inline]
    pub fn continues_name(&self) -> bool {
        match self.text[self.at..] {
            [b'.', b'l' | b'h', next, ..] => is_name_byte(next),
            [b'.', b'l' | b'h'] | [] => false,
            [next, ..] => is_name_byte(next),
        }
    }

    /// A decimal or hexadecimal number of up to 32 bits that no operator follows. Most are such,
    /// and need no expression.
    #[inline]
    fn lone_integer(&mut self) -> Option<u32> {
        let rest = self.rest();
        let (start, radix) = match rest {
            [b'0', b'x', ..] => (2, 16),
            [b'0', b'0'..=b'9', ..] => return None,
            _ => (0, 10),
        };
        let (mut value, mut end) = (0u32, start);
        while let Some(digit) = rest.get(end).and_then(|&byte| char::from(byte).to_digit(radix)) {
            (value, end) = (value.checked_mul(radix)?.checked_add(digit)?, end + 1);
        }
        let alone = matches!(
            rest[end..],
            [] | [b',' | b')' | b']' | b':', ..] | [b' ', b'a'..=b'z' | b':', ..]
        );
        (alone && end > start).then(|| {
            self.at += end;
            value
        })
    }

    /// A decimal number, whatever follows it.
    pub fn digits(&mut self) -> Option<i128> {
        let digits = |lexer: &mut Self| lexer.take_while(|byte| byte.is_ascii_digit());
        self.attempt(|lexer| str::from_utf8(digits(lexer)).ok()?.parse().ok())
    }

    /// An expression whose value is known by now. Within a word, as in `mrt0`, only digits.
    pub fn integer(&mut self) -> Option<i128> {
        if self.splits_word() {
            return self.digits();
        }
        if let Some(value) = self.lone_integer() {
            return Some(value.into());
        }
        self.noted(|lexer| match (lexer.expression()?, lexer.symbols) {
            (Expr::Known(value), _) => Ok(value.into()),
            (tree, symbols) => symbols.ok_or(Fault::NotConstant)?.number(tree).map(i128::from),
        })
    }

    /// A float, or an expression. `in_bars` ends it before any operator, for the sake of `|x|`.
    pub fn number(&mut self, in_bars: bool) -> Option<Number> {
        if let Some(value) = self.lone_integer() {
            return Some(Number::Integer(value.into()));
        }
        let signed_float = |lexer: &mut Self| {
            let sign = if lexer.eat("-") { -1.0 } else { 1.0 };
            Some(Number::Float(sign * lexer.float()?))
        };
        self.attempt(signed_float).or_else(|| {
            self.noted(|lexer| match if in_bars { lexer.term() } else { lexer.expression() }? {
                Expr::Known(value) => Ok(Number::Integer(value.into())),
                // A distance between labels takes a literal, however small, as it does in LLVM.
                tree @ Expr::Tree(index) => {
                    let sum = lexer.symbols.and_then(|symbols| symbols.evaluate(tree).ok());
                    let known = sum.filter(|sum| !sum.measured).and_then(|sum| sum.as_number());
                    Ok(known.map_or(Number::Later(index), |value| Number::Integer(value.into())))
                }
            })
        })
    }

    /// Runs `read` as an attempt, and leaves word of how it went for the assembler's message.
    fn noted<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Option<T> {
        let start = self.offset();
        self.attempt(|lexer| {
            let outcome = read(lexer);
            if let Some(symbols) = lexer.symbols {
                // `name(` was not meant as a symbol, and nor was text that starts no expression.
                let meant = |_: &Fault| !lexer.sees("(") && lexer.offset() > start;
                symbols.note(start, outcome.as_ref().err().copied().filter(meant));
            }
            outcome.ok()
        })
    }

    /// A number with a point or an exponent, and no sign.
    pub fn float(&mut self) -> Option<f64> {
        let rest = self.rest();
        let (value, length) = match rest {
            [b'0', b'x' | b'X', ..] => hexadecimal_float(rest),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => decimal_float(rest),
            _ => None,
        }?;
        rest.get(length).is_none_or(|&next| !is_word_byte(next)).then(|| {
            self.at += length;
            value
        })
    }
}

fn digits_end(text: &[u8], from: usize, radix: u32) -> usize {
    from + text[from..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
}

/// Where the exponent ends, if its letter is at `at`.
fn exponent_end(text: &[u8], at: usize) -> usize {
    digits_end(text, at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))), 10)
}

fn decimal_float(text: &[u8]) -> Option<(f64, usize)> {
    let whole = digits_end(text, 0, 10);
    let mut end =
        if text.get(whole) == Some(&b'.') { digits_end(text, whole + 1, 10) } else { whole };
    if matches!(text.get(end), Some(b'e' | b'E')) {
        end = exponent_end(text, end);
    }
    (end > whole).then(|| Some((str::from_utf8(&text[..end]).ok()?.parse().ok()?, end)))?
}

/// As in C: `0x1.8p3`.
fn hexadecimal_float(text: &[u8]) -> Option<(f64, usize)> {
    let whole = digits_end(text, 2, 16);
    let end = if text.get(whole) == Some(&b'.') { digits_end(text, whole + 1, 16) } else { whole };
    let last = matches!(text.get(end), Some(b'p' | b'P')).then(|| exponent_end(text, end))?;
    let exponent: i32 = str::from_utf8(&text[end + 1..last]).ok()?.parse().ok()?;
    let mut digits = text[2..end].iter().filter_map(|&digit| char::from(digit).to_digit(16));
    let mantissa =
        digits.try_fold(0u128, |sum, digit| Some(sum.checked_mul(16)? + u128::from(digit)))?;
    let scale = exponent.saturating_sub(4 * (end - whole).saturating_sub(1) as i32);
    // In two steps, since the whole power of two may be out of range when the result is not.
    Some((mantissa as f64 * 2f64.powi(scale / 2) * 2f64.powi(scale - scale / 2), last))
}
