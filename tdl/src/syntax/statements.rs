//! The grammar of statements. After an error the parser skips to the next statement, to report more.

use std::cell::RefCell;

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::multi::separated_list1;
use nom::sequence::{delimited, preceded, terminated};

use super::ast::{
    Application, Declaration, Ident, Let, Row, Statement, StatementKind, Table, Template,
    TypeSyntax,
};
use super::expressions::{
    angled, application, bit_range, cell, def_name, expression, in_angles, let_value,
};
use super::input::{File, Input, Parsed, Wanted, failure, list, name, token};
use super::lexer::{Kind, tokens};
use crate::{Diagnostic, Diagnostics, Span, VERSION, limits};

/// Where a statement stands, which decides the kinds that are allowed.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    File,
    /// In a multiclass, or in a `foreach`, `if` or `let ... in` outside any record.
    Group,
    /// In the body of a class or a def.
    Body,
    /// In a `foreach`, `if` or `let ... in` of such a body.
    GroupInBody,
}

/// The words that start a statement.
pub const KEYWORDS: [&str; 15] = [
    "include",
    "enum",
    "const",
    "class",
    "multiclass",
    "extend",
    "def",
    "defm",
    "table",
    "foreach",
    "if",
    "let",
    "assert",
    "inherit",
    "remove",
];

pub fn file(index: u32, text: &str, errors: &mut Diagnostics) -> Vec<Statement> {
    let file = File { tokens: tokens(index, text), errors: RefCell::default(), no_doc: "".into() };
    let mut input = Input::new(&file);
    let mut all = Vec::new();
    match version(input) {
        Ok((rest, ())) => input = rest,
        // A later version may have another grammar, so nothing more is said about the file.
        Err(error) => {
            input.report(error);
            input = nom::Input::take_from(&input, nom::Input::input_len(&input));
        }
    }
    while !input.at_end() {
        input = statements(input, Place::File, &mut all);
        // A stray brace is most likely left over from an earlier error.
        if input.at("}") && file.errors.borrow().is_empty() {
            input.report(failure(Diagnostic::error(input.token().span, "this `}` closes nothing")));
        }
        input = input.advance();
    }
    errors.extend(file.errors.take());
    all
}

fn version(input: Input) -> Parsed<()> {
    if !input.at("tdl") {
        return Ok((input, ()));
    }
    let number = input.advance().token();
    match number.integer() {
        Ok((version, _)) if version > VERSION.into() => {
            let message = format!("this file needs version {version} of the description language");
            let note = format!("this release reads versions up to {VERSION}; use a newer release");
            Err(failure(Diagnostic::error(number.span, message).note(note)))
        }
        Ok((1.., _)) => token(";")(input.advance().advance()),
        _ => input.advance().expected(Wanted::Thing("a language version such as `1`")),
    }
}

/// Parses statements up to a `}` or the end of the file.
fn statements<'a>(mut input: Input<'a>, place: Place, all: &mut Vec<Statement>) -> Input<'a> {
    while !input.at("}") && !input.at_end() {
        match input.nested(|input| statement(input, place)) {
            Ok((rest, statement)) => {
                all.push(statement);
                input = if rest.at(";") { rest.advance() } else { rest };
            }
            Err(error) => {
                input.report(error);
                input = skip_statement(input);
            }
        }
    }
    input
}

/// Skips past the next `;` outside braces, or past a `}` that no operator or `;` follows.
fn skip_statement(mut input: Input) -> Input {
    let give_up = input.file.errors.borrow().len() > limits::ERRORS;
    let mut depth = 0;
    while !input.at_end() {
        let next = input.advance();
        match input.token().text {
            _ if give_up => {}
            "{" => depth += 1,
            "}" if depth == 0 => break,
            "}" if depth == 1 && next.token().kind == Kind::Word && !next.at("else") => {
                return next;
            }
            "}" => depth -= 1,
            ";" if depth == 0 => return next,
            _ => {}
        }
        input = next;
    }
    input
}

fn block<'a>(place: Place) -> impl Fn(Input<'a>) -> Parsed<'a, Vec<Statement>> {
    move |input| {
        let (rest, ()) = token("{")(input)?;
        let mut all = Vec::new();
        let rest = statements(rest, place, &mut all);
        if rest.at_end() && input.file.errors.borrow().is_empty() {
            return Err(failure(Diagnostic::error(input.token().span, "this `{` is never closed")));
        }
        Ok((rest.advance(), all))
    }
}

/// The body of a class or a def: a block, or `;`.
fn body(input: Input) -> Parsed<Vec<Statement>> {
    if input.at("{") {
        block(Place::Body)(input)
    } else {
        token(";").map(|()| Vec::new()).parse(input)
    }
}

fn statement(input: Input, place: Place) -> Parsed<Statement> {
    use StatementKind as S;
    let (first, rest) = (input.token(), input.advance());
    let in_body = matches!(place, Place::Body | Place::GroupInBody);
    let group = if in_body { Place::GroupInBody } else { Place::Group };
    let end = || token(";");
    let (rest, kind) = match first.text {
        "include" => terminated(string, end()).map(S::Include).parse(rest)?,
        "enum" => (name, list("{", enum_member, "}"))
            .map(|(name, members)| S::Enum { name, members })
            .parse(rest)?,
        "const" => constant(rest)?,
        "class" => template(rest, body).map(|(rest, class)| (rest, S::Class(class)))?,
        "multiclass" => {
            template(rest, block(Place::Group)).map(|(rest, class)| (rest, S::Multiclass(class)))?
        }
        "extend" if rest.at("class") => (name, block(Place::Body))
            .map(|(name, body)| S::ExtendClass { name, body })
            .parse(rest.advance())?,
        "extend" => (def_name, block(Place::Body))
            .map(|(name, body)| S::Extend { name, body })
            .parse(rest)?,
        "def" => (opt(def_name), parents, body)
            .map(|(name, parents, body)| S::Def { name, parents, body })
            .parse(rest)?,
        "defm" => (
            opt(def_name),
            delimited(token(":"), separated_list1(token(","), cut(application)), end()),
        )
            .map(|(name, multiclasses)| S::Defm { name, multiclasses })
            .parse(rest)?,
        "table" => table.map(S::Table).parse(rest)?,
        "foreach" => (name, preceded(token("in"), expression), block(group))
            .map(|(variable, list, body)| S::Foreach { variable, list, body })
            .parse(rest)?,
        "if" => conditional(rest, group)?,
        "let" => lets(rest, group)?,
        "assert" => (expression, terminated(opt(preceded(token(","), cut(expression))), end()))
            .map(|(condition, message)| S::Assert { condition, message })
            .parse(rest)?,
        "inherit" => terminated(expression, end()).map(S::Inherit).parse(rest)?,
        "remove" if rest.at("all") && rest.advance().at_name() => {
            terminated(separated_list1(token(","), cut(name)), end())
                .map(S::RemoveAll)
                .parse(rest.advance())?
        }
        "remove" => terminated(separated_list1(token(","), cut(def_name)), end())
            .map(S::Remove)
            .parse(rest)?,
        "tdl" if place == Place::File => {
            return Err(failure(Diagnostic::error(
                first.span,
                "the language version must come first in a file",
            )));
        }
        _ if in_body && input.at_name() && rest.at("=") => {
            let error = Diagnostic::error(first.span, "expected a statement, found an assignment");
            return Err(failure(
                error.help(format!("to set a field, write `let {} = ...`", first.text)),
            ));
        }
        _ if in_body && input.at_name() && ![":", "("].contains(&rest.advance().token().text) => {
            terminated(|input| declaration(input, false), end()).map(S::Field).parse(input)?
        }
        text if input.at_name() => {
            let error =
                Diagnostic::error(first.span, format!("expected a statement, found `{text}`"));
            return Err(failure(error.suggest(text, KEYWORDS)));
        }
        _ => return input.expected(Wanted::Thing("a statement")),
    };
    if let Some(error) = misplaced(&kind, place, first.span) {
        input.report(failure(error));
    }
    Ok((rest, Statement { kind, doc: input.doc(), span: first.span }))
}

fn misplaced(kind: &StatementKind, place: Place, span: Span) -> Option<Diagnostic> {
    use StatementKind::*;
    let (allowed, rule): (&[Place], _) = match kind {
        Include(_) | Enum { .. } | Const { .. } | Class(_) | Multiclass(_) | ExtendClass { .. } => {
            (&[Place::File], "at the top level of a file")
        }
        Extend { .. } => (&[Place::File, Place::Group], "outside the body of a class or a def"),
        Field(_) | Inherit(_) => (&[Place::Body], "directly in the body of a class or a def"),
        Let(_) | Remove(_) | RemoveAll(_) => {
            (&[Place::Body, Place::GroupInBody], "in the body of a class or a def")
        }
        _ => return None,
    };
    (!allowed.contains(&place))
        .then(|| Diagnostic::error(span, format!("this statement must stand {rule}")))
}

fn string(input: Input) -> Parsed<Ident> {
    if input.token().kind != Kind::String {
        return input.expected(Wanted::Thing("a string"));
    }
    Ok((
        input.advance(),
        Ident { value: input.token().string().map_err(failure)?, span: input.token().span },
    ))
}

fn enum_member(input: Input) -> Parsed<(Ident, crate::Name)> {
    name.map(|name| (name, input.doc())).parse(input)
}

fn constant(input: Input) -> Parsed<StatementKind> {
    let (rest, ty) =
        if input.advance().at("=") { (input, None) } else { type_syntax.map(Some).parse(input)? };
    let (rest, (name, value)) =
        (name, delimited(token("="), expression, token(";"))).parse(rest)?;
    Ok((rest, StatementKind::Const { name, ty, value }))
}

fn template<'a>(
    input: Input<'a>,
    body: impl Fn(Input<'a>) -> Parsed<'a, Vec<Statement>>,
) -> Parsed<'a, Template> {
    let parameters =
        opt(list("<", |input| declaration(input, true), ">")).map(Option::unwrap_or_default);
    let (rest, (name, parameters, parents, body)) =
        (name, parameters, parents, body).parse(input)?;
    if let Some(excess) = parameters.get(limits::PARAMETERS) {
        let message = format!("`{}` has more than {} parameters", name.value, limits::PARAMETERS);
        return Err(failure(Diagnostic::error(excess.name.span, message)));
    }
    Ok((rest, Template { name, parameters, parents, body }))
}

fn parents(input: Input) -> Parsed<Vec<Application>> {
    let (rest, parents) =
        opt(preceded(token(":"), separated_list1(token(","), cut(application)))).parse(input)?;
    let parents = parents.unwrap_or_default();
    if let Some(excess) = parents.get(limits::ANCESTORS) {
        let message = format!("this names more than {} parents", limits::ANCESTORS);
        return Err(failure(Diagnostic::error(excess.name.span, message)));
    }
    Ok((rest, parents))
}

fn declaration(input: Input, is_parameter: bool) -> Parsed<Declaration> {
    let value = if is_parameter { in_angles } else { expression };
    (opt(token("key")), type_syntax, name, opt(preceded(token("="), cut(value))))
        .map(|(key, ty, name, default)| Declaration {
            doc: input.doc(),
            is_key: key.is_some(),
            ty,
            name,
            default,
        })
        .parse(input)
}

fn type_syntax(input: Input) -> Parsed<TypeSyntax> {
    if !input.at_name() {
        return input.expected(Wanted::Thing("a type"));
    }
    let element = |input| Input::nested(input, type_syntax);
    alt((
        preceded(token("bits"), cut(angled)).map(TypeSyntax::Bits),
        preceded(token("list"), cut(delimited(token("<"), element, token(">"))))
            .map(|ty| TypeSyntax::List(ty.into())),
        name.map(TypeSyntax::Named),
    ))
    .parse(input)
}

/// What follows `if`.
fn conditional(input: Input, place: Place) -> Parsed<StatementKind> {
    (
        expression,
        block(place),
        opt(preceded(token("else"), cut(|input| block_or_statement(input, place)))),
    )
        .map(|(condition, then, otherwise)| StatementKind::If {
            condition,
            then,
            otherwise: otherwise.unwrap_or_default(),
        })
        .parse(input)
}

fn block_or_statement(input: Input, place: Place) -> Parsed<Vec<Statement>> {
    if input.at("{") {
        return block(place)(input);
    }
    input.nested(|input| statement(input, place)).map(|(rest, statement)| (rest, vec![statement]))
}

/// What follows `let`.
fn lets(input: Input, place: Place) -> Parsed<StatementKind> {
    let one = (name, opt(bit_range), preceded(token("="), let_value))
        .map(|(field, range, value)| Let { field, range, value });
    let (rest, lets) = separated_list1(token(","), cut(one)).parse(input)?;
    if !rest.at("in") {
        return Ok((token(";")(rest)?.0, StatementKind::Let(lets)));
    }
    let (rest, body) = block_or_statement(rest.advance(), place)?;
    Ok((rest, StatementKind::LetIn { lets, body }))
}

/// What follows `table`.
fn table(input: Input) -> Parsed<Table> {
    let (mut input, (class, columns, ())) =
        (application, list("(", name, ")"), token("{")).parse(input)?;
    let mut rows = Vec::new();
    while !input.at("}") && !input.at_end() {
        match row(input, &columns) {
            Ok((rest, row)) => {
                rows.push(row);
                input = rest;
            }
            Err(error) => {
                input.report(error);
                input = skip_statement(input);
            }
        }
    }
    Ok((token("}")(input)?.0, Table { class, columns, rows }))
}

fn row<'a>(input: Input<'a>, columns: &[Ident]) -> Parsed<'a, Row> {
    let (mut rest, mut cells, mut cell_starts) = (input, Vec::new(), Vec::new());
    while !rest.at(";") {
        if rest.at("}") || rest.at_end() {
            return rest.expected(Wanted::Token(";"));
        } else if rest.token().kind == Kind::Symbol
            && !["(", "[", "{", "-", "!", "?"].contains(&rest.token().text)
        {
            let error = Diagnostic::error(
                rest.token().span,
                format!("expected a cell, found `{}`", rest.token().text),
            );
            return Err(failure(
                error.help("white space separates cells; put a cell with operators in parentheses"),
            ));
        }
        cell_starts.push(rest.token().span.start);
        let value;
        (rest, value) = alt((token("_").map(|()| None), cell.map(Some))).parse(rest)?;
        cells.push(value);
    }
    let span = input.span_to(rest);
    if cells.len() != columns.len() {
        let message = format!(
            "expected {} in this row, found {}",
            crate::count(columns.len(), "cell"),
            cells.len()
        );
        let mut error = Diagnostic::error(span, message);
        if let (Some(first), Some(last)) = (columns.first(), columns.last()) {
            error = error.label(first.span.to(last.span), "the columns");
        }
        return Err(failure(error));
    }
    Ok((rest.advance(), Row { doc: input.doc(), span, cells, cell_starts }))
}
