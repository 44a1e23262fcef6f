//! What may stand at a position in a file. Text that is being typed seldom parses, so this follows only the
//! brackets and keywords before the position.

use std::ops::Range;

use crate::syntax::KEYWORDS;
use crate::syntax::lexer::{Kind, lexemes};

/// A position, and what surrounds it.
#[derive(Debug)]
pub struct Cursor<'a> {
    /// The word at the position, which may be empty.
    pub word: Range<usize>,
    pub place: Place<'a>,
    /// The names of the classes and records in whose bodies it is, innermost first.
    pub containers: Vec<&'a str>,
    /// The classes and records whose fields a `let` or an argument here would set.
    pub receivers: Vec<&'a str>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Place<'a> {
    /// In a comment or a string.
    Text,
    /// The first word of a statement.
    Statement,
    Class,
    /// After `let`, or among the columns of a table.
    Field,
    /// After this name and a dot.
    MemberOf(&'a str),
    /// The value of this field of the receivers.
    ValueOf(&'a str),
    /// The receiver's argument at this position, or the name of an argument.
    Argument(usize),
    /// Any other expression.
    Value,
}

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    spaced: bool,
}

/// An open bracket, or the file.
#[derive(Default)]
struct Frame<'a> {
    bracket: &'a str,
    is_body: bool,
    /// In a body, those of the current statement or row; elsewhere, all. An inner bracket counts as its opener.
    tokens: Vec<Token<'a>>,
    /// The words in the latest parentheses of the current statement.
    columns: Vec<&'a str>,
}

impl<'a> Frame<'a> {
    fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    /// Counting from 0 for the last token.
    fn before(&self, index: usize) -> &'a str {
        self.tokens.iter().rev().nth(index).map_or("", |token| token.text)
    }

    /// The name that the current statement declares or extends.
    fn subject(&self) -> Option<&'a str> {
        match (self.text(0), self.text(1)) {
            ("extend", "class") => Some(self.text(2)),
            ("def", ":") => None,
            ("def" | "class" | "multiclass" | "extend" | "enum", name) => Some(name),
            _ => None,
        }
    }

    /// The classes or the record of which the current statement sets fields.
    fn receivers(&self) -> Vec<&'a str> {
        let parents = self.tokens.iter().skip_while(|token| token.text != ":");
        let table = (self.text(0) == "table").then(|| self.text(1));
        let parents = parents.map(|token| token.text).filter(|text| is_class_name(text));
        table.or(self.subject()).into_iter().chain(parents).collect()
    }

    /// Whether a `{` here would open statements or rows.
    fn expects_body(&self, brace: Token) -> bool {
        self.is_body
            && match self.text(0) {
                "let" => self.before(0) == "in",
                "const" | "assert" | "inherit" => false,
                "if" | "foreach" => brace.spaced,
                keyword => keyword == "else" || KEYWORDS.contains(&keyword),
            }
    }

    /// The field that `name = ` gives a value, if that is what the latest tokens are part of.
    fn assigned(&self) -> Option<&'a str> {
        let item = self.tokens.rsplit(|token| token.text == ",").next()?;
        let left = &item[..item.iter().position(|token| token.text == "=")?];
        left.iter().rev().map(|token| token.text).find(|text| *text != "{")
    }
}

fn is_class_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_uppercase())
}

impl<'a> Cursor<'a> {
    /// `offset` counts bytes of `text`.
    pub fn at(text: &'a str, offset: usize) -> Self {
        let mut frames = vec![Frame { is_body: true, ..Frame::default() }];
        let (mut word, mut spaced, mut in_text) = (offset..offset, true, false);
        for (start, piece, kind) in lexemes(text) {
            let range = start as usize..start as usize + piece.len();
            let is_word = kind == Some(Kind::Word);
            let is_text = kind == Some(Kind::String) || kind.is_none() && piece.starts_with('/');
            let holds_its_end = is_word || piece.starts_with("//");
            if offset < range.end || offset == range.end && holds_its_end {
                in_text = is_text && offset > range.start;
                spaced |= kind.is_none() && offset > range.start;
                word = if is_word { range } else { word };
                break;
            } else if kind.is_some() {
                advance(&mut frames, Token { text: piece, spaced });
            }
            spaced = kind.is_none();
        }
        let bodies = frames.windows(2).rev().filter(|pair| pair[1].is_body).map(|pair| &pair[0]);
        let containers = bodies.clone().filter_map(Frame::subject).collect();
        let receivers = bodies.map(Frame::receivers).find(|names| !names.is_empty());
        let (place, own) = if in_text { (Place::Text, None) } else { place(&frames, spaced) };
        let receivers = own.map(|class| vec![class]).or(receivers).unwrap_or_default();
        Cursor { word, place, containers, receivers }
    }
}

fn advance<'a>(frames: &mut Vec<Frame<'a>>, token: Token<'a>) {
    // A statement's end closes whatever was left open in it, but for a block.
    while token.text == ";"
        && frames.last().is_some_and(|frame| !["", "{"].contains(&frame.bracket))
    {
        frames.pop();
    }
    let Some(frame) = frames.last_mut() else { return };
    let opens_arguments = token.text == "<"
        && (is_class_name(frame.before(0)) || ["list", "bits"].contains(&frame.before(0)));
    let closes = match token.text {
        ")" | "]" | "}" => !frame.bracket.is_empty(),
        ">" => frame.bracket == "<",
        _ => false,
    };
    if closes {
        let (Some(inner), Some(outer)) = (frames.pop(), frames.last_mut()) else { return };
        if inner.is_body {
            outer.tokens.clear();
        } else if inner.bracket == "(" {
            outer.columns = inner.tokens.iter().step_by(2).map(|token| token.text).collect();
        }
    } else if token.text == ";" && frame.is_body {
        frame.tokens.clear();
    } else {
        let is_body = token.text == "{" && frame.expects_body(token);
        frame.tokens.push(token);
        if opens_arguments || ["(", "[", "{"].contains(&token.text) {
            frames.push(Frame { bracket: token.text, is_body, ..Frame::default() });
        }
    }
}

/// Also gives the receiver, if it is not the enclosing body's.
fn place<'a>(frames: &[Frame<'a>], spaced: bool) -> (Place<'a>, Option<&'a str>) {
    let [outers @ .., frame] = frames else { return (Place::Value, None) };
    let Some(outer) = outers.last() else { return (in_statement(frame), None) };
    match frame.bracket {
        _ if frame.before(0) == "." => (Place::MemberOf(frame.before(1)), None),
        // An element is completed as the list is.
        "[" => place(outers, false),
        "<" if outer.before(1) == "list" => (Place::Class, None),
        "<" => {
            let position = frame.tokens.iter().filter(|token| token.text == ",").count();
            let place = frame.assigned().map_or(Place::Argument(position), Place::ValueOf);
            (place, Some(outer.before(1)))
        }
        "(" if outer.text(0) == "table" => (Place::Field, Some(outer.text(1))),
        _ if frame.is_body && outer.text(0) == "table" => {
            let gaps = frame.tokens.iter().skip(1).filter(|token| token.spaced).count();
            let column = gaps + usize::from(spaced && !frame.tokens.is_empty());
            (outer.columns.get(column).map_or(Place::Value, |name| Place::ValueOf(name)), None)
        }
        _ if frame.is_body => (in_statement(frame), None),
        _ => (Place::Value, None),
    }
}

fn in_statement<'a>(frame: &Frame<'a>) -> Place<'a> {
    match (frame.text(0), frame.before(0)) {
        ("", _) => Place::Statement,
        (_, ".") => Place::MemberOf(frame.before(1)),
        ("let", "let" | ",") => Place::Field,
        ("let", _) => frame.assigned().map_or(Place::Value, Place::ValueOf),
        ("table", "table") | ("extend", "class") | ("remove", "all") => Place::Class,
        ("def" | "defm" | "class", ":" | ",") => Place::Class,
        _ => Place::Value,
    }
}
