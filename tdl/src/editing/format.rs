//! The formatter. It keeps the author's line breaks, and changes only blanks: it indents, evens out the
//! spaces round punctuation, and aligns tables. White space has meaning in places (`f(x)` and `f (x)` are one
//! cell and two), so the result is parsed again and must give the same tree.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;

use super::columns::{self, Line};
use crate::syntax::ast::{Statement, StatementKind, Term, TermKind};
use crate::syntax::{self, lexer};
use crate::{Diagnostic, Diagnostics, File, Span};

const INDENT: usize = 2;

/// The text of `file` in the standard layout, with `\n` for line ends. It fails on a syntax error.
pub fn format(file: &File) -> Result<String, Diagnostics> {
    crate::on_large_stack(|| format_and_check(file))
}

fn format_and_check(file: &File) -> Result<String, Diagnostics> {
    let before = parse(file.index, &file.text)?;
    let mut starts = FxHashMap::default();
    before.iter().for_each(|statement| mark_starts(statement, &mut starts));
    let text = columns::render(&lay_out(&pieces(&file.text), &starts));
    if parse(file.index, &text)
        .is_ok_and(|after| shape(&text, &after) == shape(&file.text, &before))
    {
        return Ok(text);
    }
    let message = format!("formatting `{}` would change its meaning", file.path.display());
    Err(Diagnostic::unplaced(message).note("this is a fault in the formatter").into())
}

fn parse(index: u32, text: &str) -> Result<Vec<Statement>, Diagnostics> {
    let mut errors = Diagnostics::new();
    let statements = syntax::parse(index, text, &mut errors);
    errors.finish(statements)
}

/// What begins at a token.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// Or a member of an enum.
    Statement,
    Row,
    /// Any but the first of its row.
    Cell,
}

fn mark_starts(statement: &Statement, starts: &mut FxHashMap<u32, Start>) {
    starts.insert(statement.span.start, Start::Statement);
    match &statement.kind {
        StatementKind::Enum { members, .. } => {
            starts.extend(members.iter().map(|(name, _)| (name.span.start, Start::Statement)));
        }
        StatementKind::Table(table) => {
            for row in &table.rows {
                starts.extend(row.cell_starts.iter().map(|&start| (start, Start::Cell)));
                starts.insert(row.span.start, Start::Row);
            }
        }
        _ => {}
    }
    statement.children().for_each(|child| mark_starts(child, starts));
}

/// A token or a comment.
#[derive(Clone, Copy)]
struct Piece<'a> {
    text: &'a str,
    start: u32,
    is_comment: bool,
    /// The line ends before it.
    breaks: usize,
    /// The blanks before it on its line.
    blanks: usize,
}

fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut breaks, mut blanks) = (Vec::new(), 1, 0);
    for (start, text, kind) in lexer::lexemes(text) {
        if kind.is_none() && !text.starts_with('/') {
            breaks += text.matches('\n').count();
            let on_line = text.rsplit('\n').next().unwrap_or("");
            blanks = on_line.len() + (INDENT - 1) * on_line.matches('\t').count();
        } else {
            let (text, is_comment) = (text.trim_end(), kind.is_none());
            pieces.push(Piece { text, start, is_comment, breaks, blanks });
            (breaks, blanks) = (0, 0);
        }
    }
    pieces
}

/// An open bracket, or the file.
#[derive(Clone, Copy, Default)]
struct Frame {
    /// The position of the bracket, which tells one table from another.
    id: u32,
    /// It holds statements or rows, and not an expression.
    is_body: bool,
    /// The bracket ends its line, so its items are indented as a block.
    is_block: bool,
    outer_indent: usize,
    inner_indent: usize,
    /// The old and the new indent of the line on which the current item began.
    item: (usize, usize),
}

impl Frame {
    /// A line that continues an item moves with it, so that what the author lined up stays so.
    fn continuation(self, first: Piece) -> usize {
        let (old, new) = self.item;
        match first.blanks.saturating_sub(old) {
            0 if (self.is_body || !self.is_block) && first.text != "else" => new + INDENT,
            offset => new + offset,
        }
    }
}

fn lay_out(pieces: &[Piece], starts: &FxHashMap<u32, Start>) -> Vec<Line> {
    let start_at = |piece: &Piece| starts.get(&piece.start).copied();
    let mut next_tokens = vec![None; pieces.len() + 1];
    for (index, piece) in pieces.iter().enumerate().rev() {
        next_tokens[index] = if piece.is_comment { next_tokens[index + 1] } else { Some(piece) };
    }
    let mut frame = Frame { is_body: true, is_block: true, ..Frame::default() };
    let (mut outer, mut lines) = (Vec::new(), Vec::<Line>::new());
    let (mut last_token, mut has_token) = (";", false);
    for (index, piece) in pieces.iter().enumerate() {
        let (token, start) = (next_tokens[index], start_at(piece));
        let opens_body = piece.text == "{"
            && next_tokens[index + 1].and_then(start_at).is_some_and(|next| next != Start::Cell);
        match lines.last_mut().filter(|_| piece.breaks == 0) {
            Some(line) if start == Some(Start::Cell) => line.cells.push(String::new()),
            Some(line) => {
                line.has_several_items |= start == Some(Start::Row) && has_token;
                line.push(&" ".repeat(gap(&pieces[..=index], frame.is_body, opens_body)));
            }
            None => {
                let begins_item = if frame.is_body {
                    last_token == ";"
                        || token.is_none_or(|token| {
                            token.text == "}" || start_at(token).is_some_and(|at| at != Start::Cell)
                        })
                } else {
                    frame.is_block && ["(", "[", "{", ",", ";"].contains(&last_token)
                };
                let indent = if is_closer(piece.text) {
                    frame.outer_indent
                } else if begins_item {
                    frame.item = (piece.blanks, frame.inner_indent);
                    frame.inner_indent
                } else {
                    frame.continuation(*piece)
                };
                let follows_gap = piece.breaks > 1 && !lines.is_empty();
                let table = (token.and_then(start_at) == Some(Start::Row)).then_some(frame.id);
                has_token = false;
                lines.push(Line::new(indent, follows_gap, table));
            }
        }
        let Some(line) = lines.last_mut() else { continue };
        line.push(piece.text);
        if ["(", "[", "{"].contains(&piece.text) {
            let is_block = pieces[index + 1..]
                .iter()
                .find(|next| next.breaks > 0 || !next.is_comment)
                .is_some_and(|next| next.breaks > 0);
            let outer_indent = if opens_body { frame.item.1 } else { line.indent };
            outer.push(frame);
            frame = Frame {
                id: piece.start,
                is_body: opens_body,
                is_block,
                outer_indent,
                inner_indent: outer_indent + INDENT,
                item: frame.item,
            };
        } else if is_closer(piece.text) {
            frame = outer.pop().unwrap_or(frame);
        }
        if !piece.is_comment {
            (last_token, has_token) = (piece.text, true);
        }
    }
    lines
}

fn is_closer(text: &str) -> bool {
    [")", "]", "}"].contains(&text)
}

/// The spaces before the last of `pieces`, which does not start a line.
fn gap(pieces: &[Piece], in_body: bool, opens_body: bool) -> usize {
    let [.., left, right] = pieces else { return 0 };
    // The lexer splits `>=`, because `>` also closes arguments.
    let is_comparison = |pair: &[Piece]| matches!(pair, [.., a, b] if a.text == ">" && b.text == "=" && b.blanks == 0);
    let kept = right.blanks.min(1);
    match (left.text, right.text) {
        _ if right.text.starts_with("//") => 2,
        _ if left.is_comment || right.is_comment => 1,
        (_, "," | ";" | ")" | "]") | ("(" | "[", _) => 0,
        (_, "}") | ("{" | ":", _) | (_, ":") if in_body => 1,
        // Two spaces may set apart the statements of one line.
        (";", next) if next != "}" => right.blanks.clamp(1, 2),
        _ if is_comparison(pieces) || is_comparison(&pieces[..pieces.len() - 1]) => kept,
        ("," | "=", _) | (_, "=") => 1,
        _ if opens_body => 1,
        _ => kept,
    }
}

/// The tokens and comments of a text, and the kind and tokens of each of its expressions.
#[derive(PartialEq)]
struct Shape<'a> {
    texts: Vec<&'a str>,
    terms: Vec<(Discriminant<TermKind>, usize, usize)>,
}

fn shape<'a>(text: &'a str, statements: &[Statement]) -> Shape<'a> {
    let pieces = pieces(text);
    let position = |offset: u32| pieces.partition_point(|piece| piece.start < offset);
    let mut statements: Vec<&Statement> = statements.iter().collect();
    let mut pending: Vec<&Term> = Vec::new();
    while let Some(statement) = statements.pop() {
        pending.extend(statement.terms());
        statements.extend(statement.children());
    }
    let mut terms = Vec::new();
    while let Some(term) = pending.pop() {
        let Span { start, end, .. } = term.span;
        terms.push((discriminant(&term.kind), position(start), position(end)));
        pending.extend(term.children());
    }
    Shape { texts: pieces.iter().map(|piece| piece.text).collect(), terms }
}
