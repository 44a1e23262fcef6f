//! The grammar of expressions, with the GNU assembler's operators and precedence.

use std::borrow::Cow;

use super::{Expr, Fault, Function, MAX_DEPTH, Node, Operator, Specifier, Symbols};
use crate::text::{Lexer, letters_digits_and};

type Read = Result<Expr, Fault>;

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'.' | b'$')
}

#[inline]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    const NAME_BYTES: [bool; 256] = letters_digits_and(b"_.$?");
    NAME_BYTES[usize::from(byte)]
}

/// The operator that `text` starts with, its length, and how tightly it binds.
#[inline]
fn operator(text: &[u8]) -> Option<(Operator, usize, u8)> {
    Some(match text {
        [b'|', b'|', ..] => (Operator::LogicalOr, 2, 1),
        [b'&', b'&', ..] => (Operator::LogicalAnd, 2, 2),
        [b'<', b'<', ..] => (Operator::ShiftLeft, 2, 6),
        [b'>', b'>', ..] => (Operator::ShiftRight, 2, 6),
        [b'=', b'=', ..] => (Operator::Equal, 2, 3),
        [b'!', b'=', ..] | [b'<', b'>', ..] => (Operator::NotEqual, 2, 3),
        [b'<', b'=', ..] => (Operator::LessOrEqual, 2, 3),
        [b'>', b'=', ..] => (Operator::GreaterOrEqual, 2, 3),
        [b'<', ..] => (Operator::Less, 1, 3),
        [b'>', ..] => (Operator::Greater, 1, 3),
        [b'+', ..] => (Operator::Add, 1, 4),
        [b'-', ..] => (Operator::Subtract, 1, 4),
        [b'|', ..] => (Operator::Or, 1, 5),
        [b'!', ..] => (Operator::OrNot, 1, 5),
        [b'^', ..] => (Operator::Xor, 1, 5),
        [b'&', ..] => (Operator::And, 1, 5),
        [b'*', ..] => (Operator::Multiply, 1, 6),
        [b'/', b'/', ..] => return None,
        [b'/', ..] => (Operator::Divide, 1, 6),
        [b'%', ..] => (Operator::Remainder, 1, 6),
        _ => return None,
    })
}

fn function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"max" => Function::Max,
        b"min" => Function::Min,
        b"or" => Function::Or,
        b"alignto" => Function::AlignTo,
        b"extrasgprs" => Function::ExtraSgprs,
        b"totalnumvgprs" => Function::TotalVgprs,
        b"occupancy" => Function::Occupancy,
        b"instprefsize" => Function::PrefetchSize,
        _ => return None,
    })
}

/// After an error, the cursor is at the fault.
impl<'a> Lexer<'a> {
    pub fn expression(&mut self) -> Read {
        self.binary(0, 0)
    }

    /// An expression with no binary operator outside parentheses, as between the bars of `|x|`.
    pub fn term(&mut self) -> Read {
        self.unary(0)
    }

    /// A symbol's name, bare or in quotes.
    #[inline]
    pub fn name(&mut self) -> Option<Cow<'a, [u8]>> {
        match *self.rest() {
            [b'"', ..] => self.attempt(Lexer::quoted_name),
            [b'.', digit, ..] if digit.is_ascii_digit() && { *self }.float().is_some() => None,
            [first, ..] if starts_name(first) => Some(self.take_while(is_name_byte).into()),
            _ => None,
        }
    }

    /// In a name, a backslash escapes only a quote and itself.
    fn quoted_name(&mut self) -> Option<Cow<'a, [u8]>> {
        let (mut rest, mut name) = (self.quoted()?, Vec::new());
        while let [b'\\', byte @ (b'"' | b'\\'), tail @ ..] | [byte, tail @ ..] = rest {
            name.push(*byte);
            rest = tail;
        }
        (!name.is_empty() && !name.contains(&0)).then_some(name.into())
    }

    /// What is between double quotes, escapes and all.
    pub fn quoted(&mut self) -> Option<&'a [u8]> {
        let rest = self.rest().strip_prefix(b"\"")?;
        let mut length = 0;
        while *rest.get(length)? != b'"' {
            length += if rest[length] == b'\\' { 2 } else { 1 };
        }
        self.advance(length + 2);
        Some(&rest[..length])
    }

    fn scope(&self) -> Result<&'a Symbols, Fault> {
        self.symbols().ok_or(Fault::Expected("a number"))
    }

    fn binary(&mut self, looser: u8, depth: usize) -> Read {
        let mut left = self.unary(depth)?;
        while let Some((operator, length, level)) = operator(self.rest()).filter(|o| o.2 > looser) {
            self.advance(length);
            let right = self.binary(level, depth + 1)?;
            left = self.apply(operator, left, right)?;
        }
        Ok(left)
    }

    fn apply(&self, operator: Operator, left: Expr, right: Expr) -> Read {
        match (left, right) {
            (Expr::Known(left), Expr::Known(right)) => operator.apply(left, right).map(Expr::Known),
            _ => Ok(self.scope()?.binary(operator, left, right)),
        }
    }

    fn unary(&mut self, depth: usize) -> Read {
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let Some(&sign @ (b'-' | b'+' | b'~' | b'!')) = self.rest().first() else {
            return self.primary(depth);
        };
        self.advance(1);
        let (operand, zero) = (self.unary(depth + 1)?, Expr::Known(0));
        match sign {
            b'-' => self.apply(Operator::Subtract, zero, operand),
            b'~' => self.apply(Operator::OrNot, zero, operand),
            b'!' => {
                let truth = self.apply(Operator::Equal, operand, zero)?;
                self.apply(Operator::And, truth, Expr::Known(1))
            }
            _ => Ok(operand),
        }
    }

    fn primary(&mut self, depth: usize) -> Read {
        if let Some(value) = self.float() {
            return Ok(Expr::Known(value.to_bits() as i64));
        }
        let value = match self.rest() {
            [b'0'..=b'9', ..] => return self.literal(),
            [b'\'', ..] => return self.character(),
            [open @ (b'(' | b'['), ..] => {
                let (close, shown) = if *open == b'(' { (")", "`)`") } else { ("]", "`]`") };
                self.advance(1);
                let inner = self.binary(0, depth + 1)?;
                self.eat(close).then_some(inner).ok_or(Fault::Expected(shown))?
            }
            _ => self.named(depth)?,
        };
        self.specified(value)
    }

    fn named(&mut self, depth: usize) -> Read {
        let symbols = self.scope()?;
        let name = self.name().ok_or(Fault::Expected("an expression"))?;
        if let Some(function) = function(&name).filter(|_| self.eat("(")) {
            let mut arguments = vec![self.binary(0, depth + 1)?];
            while self.eat(",") {
                arguments.push(self.binary(0, depth + 1)?);
            }
            if !self.eat(")") {
                return Err(Fault::Expected("`,` or `)`"));
            }
            let call = symbols.tree(Node::Call(function, arguments.into()));
            let folded = symbols.evaluate(call).ok().filter(|sum| !sum.measured);
            return Ok(folded.and_then(|sum| sum.as_number()).map_or(call, Expr::Known));
        }
        Ok(if *name == *b"." { symbols.dot() } else { symbols.reference(symbols.intern(&name)) })
    }

    fn specified(&mut self, value: Expr) -> Read {
        let rest = self.rest();
        if !rest.starts_with(b"@") {
            return Ok(value);
        }
        let length = rest.iter().take_while(|&&byte| byte == b'@' || is_name_byte(byte)).count();
        let mut known = Specifier::SPELLINGS.iter();
        let found = known.find(|(text, _)| text.as_bytes().eq_ignore_ascii_case(&rest[..length]));
        let (_, specifier) = found.ok_or(Fault::Expected("a specifier such as `@rel32@lo`"))?;
        self.advance(length);
        Ok(self.scope()?.tree(Node::Specified(value, *specifier)))
    }

    /// An integer, or a numbered label such as `1f`.
    fn literal(&mut self) -> Read {
        let mut ahead = *self;
        let word = ahead.word();
        let value = match word {
            [digits @ .., way @ (b'b' | b'f')] if digits.iter().all(u8::is_ascii_digit) => {
                let symbols = self.scope()?;
                let label = |number| symbols.numbered_label(number, *way == b'f');
                unsigned(digits, 10).map(|number| symbols.reference(label(number)))
            }
            _ => integer(word).map(|value| Expr::Known(value as i64)),
        };
        let value = value.ok_or(Fault::Expected("a number of at most 64 bits"))?;
        *self = ahead;
        Ok(value)
    }

    fn character(&mut self) -> Read {
        let (byte, length) = match *self.rest() {
            [_, b'\\', b'n', b'\'', ..] => (b'\n', 4),
            [_, b'\\', b't', b'\'', ..] => (b'\t', 4),
            [_, b'\\', b'r', b'\'', ..] => (b'\r', 4),
            [_, b'\\', b'b', b'\'', ..] => (8, 4),
            [_, b'\\', b'f', b'\'', ..] => (12, 4),
            [_, b'\\', byte, b'\'', ..] => (byte, 4),
            [_, byte, b'\'', ..] => (byte, 3),
            _ => return Err(Fault::Expected("one character between single quotes")),
        };
        self.advance(length);
        Ok(Expr::Known(byte.into()))
    }
}

/// In decimal, hexadecimal, binary or octal. The suffixes of C are ignored.
fn integer(mut word: &[u8]) -> Option<u64> {
    for suffix in [b'l', b'l', b'u'] {
        if word.last().is_some_and(|last| last.to_ascii_lowercase() == suffix) {
            word = &word[..word.len() - 1];
        }
    }
    match word {
        [b'0', b'x' | b'X', digits @ ..] => unsigned(digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => unsigned(digits, 2),
        [b'0', ..] => unsigned(word, 8),
        _ => unsigned(word, 10),
    }
}

fn unsigned(digits: &[u8], radix: u32) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    })
}
