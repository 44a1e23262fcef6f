//! The grammar of expressions. Brackets that follow an operand (`f(x)`, `x[i]`, `x{3:0}`, `Class<..>`) must
//! touch it: that tells them from the next table cell, from a body and from a comparison.

use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::multi::many0;
use nom::sequence::{delimited, preceded, terminated};
use nom::{Err, Parser};

use super::ast::{Application, Argument, BitRange, Ident, Term, TermKind};
use super::input::{
    Error, Input, Parsed, Wanted, failure, list, name, rest_of_list, token, too_deep,
};
use super::lexer::Kind;
use crate::{BinaryOp, Diagnostic, Span, UnaryOp, limits};

/// Where an expression stands, which decides what ends it.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Free,
    /// Between `<` and `>`.
    Angles,
    /// White space ends a table cell.
    Cell,
    /// `in` ends the value of a `let`.
    Let,
}

pub fn expression(input: Input) -> Parsed<Term> {
    infix(input, Place::Free, 0)
}

pub fn in_angles(input: Input) -> Parsed<Term> {
    infix(input, Place::Angles, 0)
}

pub fn cell(input: Input) -> Parsed<Term> {
    infix(input, Place::Cell, 0)
}

pub fn let_value(input: Input) -> Parsed<Term> {
    infix(input, Place::Let, 0)
}

/// The name of a def: `a`, `"a"` or `a # b.c`.
pub fn def_name(input: Input) -> Parsed<Term> {
    fn part(input: Input) -> Parsed<Term> {
        // In `extend a{ ... }` the brace opens the body.
        if input.advance().at("{") { primary(input) } else { postfix(input) }
    }
    paste(input, part)
}

fn node(kind: TermKind, span: Span) -> Result<Term, Err<Error>> {
    let term = Term::new(kind, span);
    if term.height > limits::NESTING { Err(too_deep(span)) } else { Ok(term) }
}

fn infix(input: Input, place: Place, weakest: u8) -> Parsed<Term> {
    let (mut rest, mut left) = prefix(input)?;
    let mut compared = false;
    while let Some((after, op)) = operator(rest, place).filter(|(_, op)| op.precedence() >= weakest)
    {
        if compared && op.is_comparison() {
            let error = Diagnostic::error(rest.span_to(after), "comparisons cannot be chained");
            return Err(failure(error.help("join them with `&&`, or add parentheses")));
        }
        compared = op.is_comparison();
        let right;
        (rest, right) = cut(|input| infix(input, place, op.precedence() + 1)).parse(after)?;
        left = node(TermKind::Binary(op, left.into(), right.into()), input.span_to(rest))?;
    }
    Ok((rest, left))
}

fn operator(input: Input, place: Place) -> Option<(Input, BinaryOp)> {
    let (first, next) = (input.token(), input.advance());
    let (rest, op) = match first.text {
        "," | ";" | ")" | "]" | "}" => return None,
        _ if place == Place::Cell && first.spaced => return None,
        ">" if next.touches(">") => (next.advance(), BinaryOp::Shr),
        ">" if next.touches("=") => (next.advance(), BinaryOp::Ge),
        text => (next, BinaryOp::TABLE.iter().find(|entry| entry.1 == text)?.0),
    };
    let ends = match place {
        Place::Angles if first.is(">") => {
            let operand_follows =
                matches!(rest.token().kind, Kind::Word | Kind::Integer | Kind::Float);
            !(first.spaced && operand_follows)
        }
        Place::Let => op == BinaryOp::In && opens_statements(rest),
        _ => false,
    };
    (!ends).then_some((rest, op))
}

fn opens_statements(input: Input) -> bool {
    ["{", "def", "defm", "table", "foreach", "let", "if"].contains(&input.token().text)
}

fn prefix(input: Input) -> Parsed<Term> {
    input.nested(|input| {
        let op = match input.token().text {
            "-" => UnaryOp::Neg,
            "!" => UnaryOp::Not,
            _ => return paste(input, postfix),
        };
        let (rest, operand) = cut(prefix).parse(input.advance())?;
        let kind = match (op, &operand.kind) {
            (UnaryOp::Neg, TermKind::Int { value, .. }) => {
                TermKind::Int { value: -value, width: None }
            }
            (UnaryOp::Neg, TermKind::Float(value)) => TermKind::Float(-value),
            _ => TermKind::Unary(op, operand.into()),
        };
        Ok((rest, node(kind, input.span_to(rest))?))
    })
}

fn paste<'a>(input: Input<'a>, part: fn(Input<'a>) -> Parsed<'a, Term>) -> Parsed<'a, Term> {
    let (rest, first) = part(input)?;
    if !rest.at("#") {
        return Ok((rest, first));
    }
    let (rest, mut parts) = many0(preceded(token("#"), cut(part))).parse(rest)?;
    parts.insert(0, first);
    let span = input.span_to(rest);
    // `"v_add_" # t(a, b)` calls the pasted name, unless `t` is a function of the language.
    let calls_pasted_name = |last: &mut Term| match &last.kind {
        TermKind::Call(callee, _) => {
            !callee.as_name().is_some_and(|name| crate::eval::is_function(name))
        }
        _ => false,
    };
    if parts.last_mut().is_some_and(calls_pasted_name)
        && let Some(Term { kind: TermKind::Call(callee, args), .. }) = parts.pop()
    {
        let callee_span = span.to(callee.span);
        parts.push(*callee);
        return Ok((
            rest,
            node(TermKind::Call(node(TermKind::Paste(parts), callee_span)?.into(), args), span)?,
        ));
    }
    Ok((rest, node(TermKind::Paste(parts), span)?))
}

fn postfix(input: Input) -> Parsed<Term> {
    let (mut rest, mut term) = primary(input)?;
    loop {
        let kind;
        (rest, kind) = if rest.at(".") {
            let (rest, field) = cut(name).parse(rest.advance())?;
            (rest, TermKind::Field(term.into(), field))
        } else if rest.touches("(") {
            let (rest, args) = list("(", |input| argument(input, Place::Free), ")")(rest)?;
            (rest, TermKind::Call(term.into(), args))
        } else if rest.touches("[") {
            let (rest, index) = cut(terminated(expression, token("]"))).parse(rest.advance())?;
            (rest, TermKind::Index(term.into(), index.into()))
        } else if rest.touches("{") {
            let (rest, range) = bit_range(rest)?;
            (rest, TermKind::Slice(term.into(), range.into()))
        } else {
            return Ok((rest, term));
        };
        term = node(kind, input.span_to(rest))?;
    }
}

pub fn bit_range(input: Input) -> Parsed<BitRange> {
    let bounds = (expression, opt(preceded(token(":"), cut(expression))));
    let (rest, (high, low)) =
        preceded(token("{"), cut(terminated(bounds, token("}")))).parse(input)?;
    Ok((rest, BitRange { high, low, span: input.span_to(rest) }))
}

fn primary(input: Input) -> Parsed<Term> {
    let (first, next) = (input.token(), input.advance());
    let (rest, kind) = match (first.kind, first.text) {
        (Kind::Integer, _) => {
            let (value, width) = first.integer().map_err(failure)?;
            (next, TermKind::Int { value, width })
        }
        (Kind::Float, text) => match text.parse::<f64>() {
            Ok(value) if value.is_finite() => (next, TermKind::Float(value)),
            _ => return Err(failure(Diagnostic::error(first.span, "this number is too large"))),
        },
        (Kind::String, _) => (next, TermKind::String(first.string().map_err(failure)?)),
        (_, "true" | "false") => (next, TermKind::Bool(first.is("true"))),
        (_, "?") => (next, TermKind::Unset),
        (_, "[") => {
            list("[", |input| item(input, Place::Free), "]").map(TermKind::List).parse(input)?
        }
        (_, "(") if next.at(")") => (next.advance(), TermKind::Tuple(Vec::new())),
        (_, "(") => return cut(parenthesised).parse(input),
        (_, "{") => cut(braced).parse(next)?,
        (_, "if") => cut(conditional).parse(next)?,
        (Kind::Word, text) if next.touches("<") && text.starts_with(char::is_uppercase) => {
            application.map(TermKind::Instance).parse(input)?
        }
        (Kind::Word, text) if input.at_name() => (next, TermKind::Name(text.into())),
        _ => return input.expected(Wanted::Thing("an expression")),
    };
    Ok((rest, node(kind, input.span_to(rest))?))
}

fn parenthesised(input: Input) -> Parsed<Term> {
    let (rest, first) = item(input.advance(), Place::Free)?;
    if !rest.at(",") {
        let (rest, ()) = token(")")(rest)?;
        return Ok((rest, first));
    }
    let (rest, mut items) = rest_of_list(rest.advance(), |input| item(input, Place::Free), ")")?;
    items.insert(0, first);
    Ok((rest, node(TermKind::Tuple(items), input.span_to(rest))?))
}

/// What follows `{`: a concatenation or a block.
fn braced(mut input: Input) -> Parsed<TermKind> {
    let mut statements = Vec::new();
    while !input.at("}") {
        let names = alt((list("(", name, ")"), name.map(|name| vec![name])));
        let (rest, names) =
            opt(preceded(token("let"), cut(terminated(names, token("="))))).parse(input)?;
        let (rest, value) = expression(rest)?;
        if names.is_none() && statements.is_empty() && (rest.at(",") || rest.at("}")) {
            let (rest, mut parts) = rest_of_list(opt(token(",")).parse(rest)?.0, expression, "}")?;
            parts.insert(0, value);
            return Ok((rest, TermKind::Concat(parts)));
        } else if names.is_none() && rest.at("}") {
            return Ok((rest.advance(), TermKind::Block(statements, Some(value.into()))));
        }
        let needs_no_semicolon =
            names.is_none() && matches!(value.kind, TermKind::If(..)) && !rest.at(";");
        input = if needs_no_semicolon { rest } else { token(";")(rest)?.0 };
        statements.push((names.unwrap_or_default(), value));
    }
    Ok((input.advance(), TermKind::Block(statements, None)))
}

/// What follows `if`.
fn conditional(input: Input) -> Parsed<TermKind> {
    fn branch(input: Input) -> Parsed<Term> {
        match preceded(token("{"), cut(braced)).parse(input)? {
            (rest, TermKind::Concat(mut parts)) if parts.len() == 1 => Ok((rest, parts.remove(0))),
            (rest, kind) => Ok((rest, node(kind, input.span_to(rest))?)),
        }
    }
    fn else_branch(input: Input) -> Parsed<Term> {
        if input.at("if") { input.nested(primary) } else { branch(input) }
    }
    (expression, branch, opt(preceded(token("else"), cut(else_branch))))
        .map(|(condition, then, otherwise)| {
            TermKind::If(condition.into(), then.into(), otherwise.map(Box::new))
        })
        .parse(input)
}

/// An expression, or a binder such as `f32 a`.
fn item(input: Input, place: Place) -> Parsed<Term> {
    let (rest, term) = infix(input, place, 0)?;
    let is_type = matches!(term.kind, TermKind::Name(_) | TermKind::Paste(_) | TermKind::Field(..));
    if !is_type || !rest.at_name() {
        return Ok((rest, term));
    }
    let (rest, bound) = name(rest)?;
    Ok((rest, node(TermKind::Binder(term.into(), bound), input.span_to(rest))?))
}

fn argument(input: Input, place: Place) -> Parsed<Argument> {
    let (rest, name): (_, Option<Ident>) = if input.advance().at("=") {
        terminated(name, token("=")).map(Some).parse(input)?
    } else {
        (input, None)
    };
    let (rest, value) = item(rest, place)?;
    Ok((rest, Argument { name, value }))
}

/// `Name` or `Name<arguments>`
pub fn application(input: Input) -> Parsed<Application> {
    (name, opt(list("<", |input| argument(input, Place::Angles), ">")))
        .map(|(name, args)| Application { name, args: args.unwrap_or_default() })
        .parse(input)
}

/// `<expression>`
pub fn angled(input: Input) -> Parsed<Term> {
    delimited(token("<"), unspaced_close, token(">")).parse(input)
}

/// In `bits<8 > x`, the `>` closes the type although a name follows.
fn unspaced_close(input: Input) -> Parsed<Term> {
    if input.advance().at(">") { primary(input) } else { in_angles(input) }
}
