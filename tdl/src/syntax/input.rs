//! The token stream as a nom input, and the parsers of single tokens and bracketed lists.

use std::cell::RefCell;
use std::iter::Enumerate;
use std::slice;

use nom::error::{ErrorKind, ParseError};
use nom::{Err, IResult, Needed, Parser};

use super::ast::Ident;
use super::lexer::{Kind, Token};
use crate::{Diagnostic, Name, Span, limits};

/// What the parsers of one file share.
pub struct File<'a> {
    pub tokens: Vec<Token<'a>>,
    /// Errors from which the parser has recovered.
    pub errors: RefCell<Vec<Diagnostic>>,
    pub no_doc: Name,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub file: &'a File<'a>,
    position: usize,
    end: usize,
    depth: usize,
}

pub enum Error {
    /// What should have stood at a position. Cheap, because most of these only steer `alt` and `opt`.
    Expected(usize, Wanted),
    Other(Diagnostic),
}

#[derive(Clone, Copy)]
pub enum Wanted {
    Token(&'static str),
    CommaOr(&'static str),
    Thing(&'static str),
}

pub type Parsed<'a, T> = IResult<Input<'a>, T, Error>;

const RESERVED: [&str; 6] = ["true", "false", "if", "else", "in", "let"];

impl<'a> Input<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        Self { file, position: 0, end: file.tokens.len() - 1, depth: 0 }
    }

    pub fn token(self) -> &'a Token<'a> {
        &self.file.tokens[self.position]
    }

    pub fn advance(self) -> Self {
        Self { position: (self.position + 1).min(self.end), ..self }
    }

    pub fn at(self, text: &str) -> bool {
        self.token().is(text)
    }

    /// Whether the next token is `text`, with no white space before it.
    pub fn touches(self, text: &str) -> bool {
        self.at(text) && !self.token().spaced
    }

    pub fn at_name(self) -> bool {
        self.token().kind == Kind::Word && !RESERVED.contains(&self.token().text)
    }

    pub fn at_end(self) -> bool {
        self.position == self.end
    }

    pub fn doc(self) -> Name {
        self.token().doc.as_ref().unwrap_or(&self.file.no_doc).clone()
    }

    /// The span of the tokens from here up to `rest`.
    pub fn span_to(self, rest: Self) -> Span {
        self.token()
            .span
            .to(self.file.tokens[rest.position.saturating_sub(1).max(self.position)].span)
    }

    pub fn expected<T>(self, wanted: Wanted) -> Parsed<'a, T> {
        Err(Err::Error(Error::Expected(self.position, wanted)))
    }

    /// Runs `parser` one level of nesting deeper.
    pub fn nested<T>(self, parser: impl FnOnce(Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        if self.depth >= limits::NESTING {
            return Err(too_deep(self.token().span));
        }
        let (rest, value) = parser(Self { depth: self.depth + 1, ..self })?;
        Ok((Self { depth: self.depth, ..rest }, value))
    }

    pub fn report(self, error: Err<Error>) {
        let diagnostic = match error {
            Err::Error(error) | Err::Failure(error) => error.diagnostic(&self.file.tokens),
            Err::Incomplete(_) => Diagnostic::error(self.token().span, "the file ends too early"),
        };
        self.file.errors.borrow_mut().push(diagnostic);
    }
}

pub fn failure(diagnostic: Diagnostic) -> Err<Error> {
    Err::Failure(Error::Other(diagnostic))
}

pub fn too_deep(span: Span) -> Err<Error> {
    failure(Diagnostic::error(
        span,
        format!("this is nested more than {} levels deep", limits::NESTING),
    ))
}

impl Error {
    fn diagnostic(self, tokens: &[Token]) -> Diagnostic {
        let (position, wanted) = match self {
            Self::Expected(position, wanted) => (position, wanted),
            Self::Other(diagnostic) => return diagnostic,
        };
        let token = &tokens[position];
        let found = match token.kind {
            Kind::Invalid(reason) if token.text.starts_with("/*") => {
                return Diagnostic::error(Span { end: token.span.start + 2, ..token.span }, reason);
            }
            Kind::Invalid(reason) => return Diagnostic::error(token.span, reason),
            Kind::End => "the end of the file".to_owned(),
            Kind::String => "a string".to_owned(),
            _ => format!("`{}`", token.text),
        };
        let message = match wanted {
            Wanted::Token(text) => format!("expected `{text}`, found {found}"),
            Wanted::CommaOr(text) => format!("expected `,` or `{text}`, found {found}"),
            Wanted::Thing(thing) => format!("expected {thing}, found {found}"),
        };
        // What is missing at the end of a line or a file belongs right after the token before.
        let after_previous = token.kind == Kind::End || matches!(wanted, Wanted::Token(";"));
        match position.checked_sub(1).filter(|_| after_previous) {
            Some(previous) => Diagnostic::error(
                Span { start: tokens[previous].span.end, ..tokens[previous].span },
                message,
            ),
            None => Diagnostic::error(token.span, message),
        }
    }
}

/// A symbol or a keyword.
pub fn token<'a>(text: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |input| {
        if input.at(text) { Ok((input.advance(), ())) } else { input.expected(Wanted::Token(text)) }
    }
}

pub fn name(input: Input) -> Parsed<Ident> {
    if !input.at_name() {
        return input.expected(Wanted::Thing("a name"));
    }
    Ok((input.advance(), Ident { value: input.token().text.into(), span: input.token().span }))
}

/// `open item, item close`, where a last comma is allowed. After `open` there is no going back.
pub fn list<'a, T>(
    open: &'static str,
    item: impl Fn(Input<'a>) -> Parsed<'a, T>,
    close: &'static str,
) -> impl Fn(Input<'a>) -> Parsed<'a, Vec<T>> {
    move |input| {
        let (input, ()) = token(open)(input)?;
        nom::combinator::cut(|input| rest_of_list(input, &item, close)).parse(input)
    }
}

/// The items of a [`list`] and its closing bracket.
pub fn rest_of_list<'a, T>(
    mut input: Input<'a>,
    item: impl Fn(Input<'a>) -> Parsed<'a, T>,
    close: &'static str,
) -> Parsed<'a, Vec<T>> {
    let mut items = Vec::new();
    while !input.at(close) {
        let (rest, value) = item(input)?;
        items.push(value);
        input = match rest.token().text {
            "," => rest.advance(),
            text if text == close => rest,
            _ => return rest.expected(Wanted::CommaOr(close)),
        };
    }
    Ok((input.advance(), items))
}

impl<'a> ParseError<Input<'a>> for Error {
    fn from_error_kind(input: Input<'a>, _: ErrorKind) -> Self {
        Self::Expected(input.position, Wanted::Thing("something else"))
    }

    fn append(_: Input<'a>, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl<'a> nom::Input for Input<'a> {
    type Item = &'a Token<'a>;
    type Iter = slice::Iter<'a, Token<'a>>;
    type IterIndices = Enumerate<Self::Iter>;

    fn input_len(&self) -> usize {
        self.end - self.position
    }

    fn take(&self, count: usize) -> Self {
        Self { end: self.position + count, ..*self }
    }

    fn take_from(&self, count: usize) -> Self {
        Self { position: self.position + count, ..*self }
    }

    fn take_split(&self, count: usize) -> (Self, Self) {
        (self.take_from(count), self.take(count))
    }

    fn position<P: Fn(Self::Item) -> bool>(&self, predicate: P) -> Option<usize> {
        self.iter_elements().position(predicate)
    }

    fn iter_elements(&self) -> Self::Iter {
        self.file.tokens[self.position..self.end].iter()
    }

    fn iter_indices(&self) -> Self::IterIndices {
        self.iter_elements().enumerate()
    }

    fn slice_index(&self, count: usize) -> Result<usize, Needed> {
        if count <= self.input_len() { Ok(count) } else { Err(Needed::Unknown) }
    }
}
