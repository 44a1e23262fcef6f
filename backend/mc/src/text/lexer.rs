//! A cursor over the bytes of one instruction. Every method first skips blanks and block comments, and one that fails
//! consumes nothing else.

use super::number::Number;

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Lexer { text: text.as_bytes(), at: 0 }
    }

    /// The offset of the next token.
    pub fn offset(&mut self) -> usize {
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

    fn rest(&mut self) -> &'a [u8] {
        &self.text[self.offset()..]
    }

    /// Whether nothing but a comment is left.
    pub fn at_end(&mut self) -> bool {
        matches!(self.rest(), [] | [b';', ..] | [b'/', b'/', ..])
    }

    pub fn sees(&mut self, prefix: &str) -> bool {
        self.rest().starts_with(prefix.as_bytes())
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        let found = self.sees(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// Runs `attempt`, and goes back if it fails.
    pub fn attempt<T>(&mut self, attempt: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        attempt(&mut ahead).inspect(|_| *self = ahead)
    }

    /// Eats `template`, allowing any blanks beside its punctuation. Its last word may go on.
    pub fn eat_loosely(&mut self, template: &str) -> bool {
        let mut tokens = template.as_bytes().chunk_by(|&a, &b| is_word_byte(a) && is_word_byte(b));
        let step = |lexer: &mut Self, token: &[u8]| {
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
    pub fn word(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|&&byte| is_word_byte(byte)).count();
        self.at += length;
        &rest[..length]
    }

    /// Whether a digit comes next, perhaps after a minus sign.
    pub fn sees_number(&mut self) -> bool {
        matches!(self.rest(), [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..])
    }

    /// An integer in decimal, hexadecimal, binary or octal, of at most 64 bits and a sign.
    pub fn integer(&mut self) -> Option<i128> {
        self.attempt(|lexer| {
            let sign = if lexer.eat("-") { -1 } else { 1 };
            let (digits, radix) = match lexer.word() {
                [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
                [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
                digits @ [b'0', ..] => (digits, 8),
                digits => (digits, 10),
            };
            Some(
                sign * i128::from(
                    u64::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok()?,
                ),
            )
        })
    }

    pub fn number(&mut self) -> Option<Number> {
        let rest = self.rest();
        let sign = usize::from(rest.first() == Some(&b'-'));
        let digits = |from: usize| {
            from + rest[from..].iter().take_while(|byte| byte.is_ascii_digit()).count()
        };
        let whole = digits(sign);
        let mut end = if rest.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
        if whole > sign && matches!(rest.get(end), Some(b'e' | b'E')) {
            end = digits(end + 1 + usize::from(matches!(rest.get(end + 1), Some(b'+' | b'-'))));
        }
        if end == whole {
            return self.integer().map(Number::Integer);
        }
        let value = std::str::from_utf8(&rest[..end]).ok()?.parse().ok()?;
        self.at += end;
        Some(Number::Float(value))
    }
}
