//! Characters to tokens. A token knows whether white space precedes it, since that separates table cells.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while, take_while1};
use nom::character::complete::{anychar, char, digit1, none_of, one_of, satisfy};
use nom::combinator::{opt, recognize, value};
use nom::multi::many0_count;
use nom::sequence::preceded;
use nom::{IResult, Parser};

use crate::{Diagnostic, Name, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Integer,
    Float,
    String,
    Symbol,
    /// Text that starts no token, with the reason.
    Invalid(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
    pub spaced: bool,
    /// The doc comment before the token.
    pub doc: Option<Name>,
}

#[derive(Clone)]
enum Lexeme {
    Blank,
    Doc,
    Token(Kind),
}

type Lexed<'a, T> = IResult<&'a str, T, ()>;

/// The last token is always [`Kind::End`].
pub fn tokens(file: u32, source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let (mut rest, mut spaced, mut doc) = (source, true, Vec::new());
    loop {
        let (after, lexeme) = lexeme(rest).unwrap_or((rest, Lexeme::Token(Kind::End)));
        let text = &rest[..rest.len() - after.len()];
        let span = Span {
            file,
            start: (source.len() - rest.len()) as u32,
            end: (source.len() - after.len()) as u32,
        };
        rest = after;
        match lexeme {
            Lexeme::Blank => spaced = true,
            Lexeme::Doc => {
                spaced = true;
                doc_lines(text, &mut doc);
            }
            Lexeme::Token(kind) => {
                let joined = (!doc.is_empty()).then(|| doc.join("\n").trim().into());
                tokens.push(Token { kind, text, span, spaced, doc: joined });
                if kind == Kind::End {
                    return tokens;
                }
                spaced = false;
                doc.clear();
            }
        }
    }
}

/// All of `source` in pieces, each with its offset. Blanks and comments have no kind.
pub fn lexemes(source: &str) -> impl Iterator<Item = (u32, &str, Option<Kind>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (after, lexeme) = lexeme(&source[start..]).ok()?;
        let (offset, text) = (start as u32, &source[start..source.len() - after.len()]);
        start += text.len();
        Some((offset, text, if let Lexeme::Token(kind) = lexeme { Some(kind) } else { None }))
    })
}

fn doc_lines<'a>(comment: &'a str, lines: &mut Vec<&'a str>) {
    match comment.strip_prefix("///") {
        Some(line) => lines.push(line.strip_prefix(' ').unwrap_or(line).trim_end()),
        None => lines.extend(comment[3..comment.len() - 2].lines().map(str::trim)),
    }
}

fn lexeme(input: &str) -> Lexed<'_, Lexeme> {
    let word = (satisfy(|c| c.is_ascii_alphabetic() || c == '_'), take_while(is_word_character));
    alt((
        value(Lexeme::Blank, take_while1(|c: char| c.is_ascii_whitespace())),
        value(Lexeme::Token(Kind::Word), word),
        number.map(Lexeme::Token),
        comment,
        string.map(Lexeme::Token),
        value(Lexeme::Token(Kind::Symbol), symbol),
        value(
            Lexeme::Token(Kind::Invalid("this character may stand only in a comment or a string")),
            anychar,
        ),
    ))
    .parse(input)
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn comment(input: &str) -> Lexed<'_, Lexeme> {
    let line = preceded(tag("//"), take_till(|c| c == '\n')).map(|text| is_doc(text, '/'));
    let block = (tag("/*"), take_until("*/"), tag("*/")).map(|(_, text, _)| is_doc(text, '*'));
    let unclosed = value(
        Lexeme::Token(Kind::Invalid("this comment is never closed")),
        (tag("/*"), take_till(|_| false)),
    );
    alt((line, block, unclosed)).parse(input)
}

/// A doc comment repeats its marker exactly once; more make a rule across the page.
fn is_doc(text: &str, marker: char) -> Lexeme {
    if text.strip_prefix(marker).is_some_and(|rest| !rest.starts_with(marker)) {
        Lexeme::Doc
    } else {
        Lexeme::Blank
    }
}

fn number(input: &str) -> Lexed<'_, Kind> {
    let exponent = || (one_of("eE"), opt(one_of("+-")), digit1);
    let float =
        (digit1, alt((recognize((char('.'), digit1, opt(exponent()))), recognize(exponent()))));
    alt((value(Kind::Float, float), value(Kind::Integer, (digit1, take_while(is_word_character)))))
        .parse(input)
}

fn string(input: &str) -> Lexed<'_, Kind> {
    let character = alt((preceded(char('\\'), none_of("\n")), none_of("\"\n")));
    let (rest, (_, _, close)) = (char('"'), many0_count(character), opt(char('"'))).parse(input)?;
    Ok((
        rest,
        if close.is_some() {
            Kind::String
        } else {
            Kind::Invalid("this string is not closed on its line")
        },
    ))
}

/// `>` always stands alone, because it also closes argument lists; the grammar joins `>>` and `>=`.
fn symbol(input: &str) -> Lexed<'_, &str> {
    alt((
        recognize(one_of(";,()[]{}>:?#*/%^-")),
        alt((
            tag("..="),
            tag(".."),
            tag("++"),
            tag("<<"),
            tag("<="),
            tag("=="),
            tag("!="),
            tag("&&"),
            tag("||"),
        )),
        recognize(one_of(".+<=!&|")),
    ))
    .parse(input)
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    /// The value of an integer token, and its width if it is binary.
    pub fn integer(&self) -> Result<(i128, Option<u32>), Diagnostic> {
        let digits = self.text.replace('_', "");
        let (digits, radix) = match digits.split_at_checked(2) {
            Some(("0x", digits)) => (digits, 16),
            Some(("0b", digits)) => (digits, 2),
            _ => (&*digits, 10),
        };
        match i128::from_str_radix(digits, radix) {
            Ok(value) if digits.len() <= 128 => {
                Ok((value, (radix == 2).then_some(digits.len() as u32)))
            }
            _ if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) => {
                Err(Diagnostic::error(self.span, "this integer is too large")
                    .note("integers are signed, of 128 bits"))
            }
            _ => Err(Diagnostic::error(self.span, "this is not a decimal, `0x` or `0b` integer")),
        }
    }

    /// The contents of a string token.
    pub fn string(&self) -> Result<Name, Diagnostic> {
        let mut characters = self.text[1..self.text.len() - 1].chars();
        let mut text = String::new();
        while let Some(c) = characters.next() {
            text.push(match (c == '\\').then(|| characters.next()).flatten() {
                None => c,
                Some('n') => '\n',
                Some('t') => '\t',
                Some(c @ ('\\' | '"')) => c,
                Some(c) => {
                    let error = Diagnostic::error(self.span, format!("unknown escape `\\{c}`"));
                    return Err(error.note(r#"the escapes are `\n`, `\t`, `\\` and `\"`"#));
                }
            });
        }
        Ok(text.into())
    }
}
