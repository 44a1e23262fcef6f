//! `.amdgpu_metadata`: reads its YAML, checks what the runtime needs, and writes the note.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};

use super::Assembler;
use super::diagnostic::{Flaw, Step};
use crate::object::Node;

/// Aliases may copy this many nodes in all.
const MAX_COPIES: usize = 1 << 20;

/// What a value must be.
#[derive(Clone, Copy)]
enum Shape {
    Any,
    Bool,
    Int,
    Text,
    /// One of these, or text that starts with one that ends in `_`.
    Word(&'static [&'static str]),
    /// Of this many items, unless that is zero.
    List(&'static Shape, usize),
    /// The keys that it must have, and those that it may. It can have others too.
    Map(&'static [(&'static str, Shape)], &'static [(&'static str, Shape)]),
}

use Shape::{Any, Bool, Int, List, Map, Text, Word};

const VALUE_KIND: Shape = Word(&[
    "by_value",
    "global_buffer",
    "dynamic_shared_pointer",
    "sampler",
    "image",
    "pipe",
    "queue",
    "hidden_",
]);
const ADDRESS_SPACE: Shape = Word(&["private", "global", "constant", "local", "generic", "region"]);
const ACCESS: Shape = Word(&["read_only", "write_only", "read_write"]);

const ARGUMENT: Shape = Map(
    &[(".offset", Int), (".size", Int), (".value_kind", VALUE_KIND)],
    &[
        (".name", Text),
        (".type_name", Text),
        (".address_space", ADDRESS_SPACE),
        (".access", ACCESS),
        (".actual_access", ACCESS),
        (".pointee_align", Int),
        (".is_const", Bool),
        (".is_restrict", Bool),
        (".is_volatile", Bool),
        (".is_pipe", Bool),
    ],
);

const KERNEL: Shape = Map(
    &[
        (".name", Text),
        (".symbol", Text),
        (".kernarg_segment_size", Int),
        (".kernarg_segment_align", Int),
        (".group_segment_fixed_size", Int),
        (".private_segment_fixed_size", Int),
        (".wavefront_size", Int),
        (".sgpr_count", Int),
        (".vgpr_count", Int),
        (".max_flat_workgroup_size", Int),
    ],
    &[
        (".args", List(&ARGUMENT, 0)),
        (".language", Text),
        (".language_version", List(&Int, 2)),
        (".reqd_workgroup_size", List(&Int, 3)),
        (".workgroup_size_hint", List(&Int, 3)),
        (".vec_type_hint", Text),
        (".device_enqueue_symbol", Text),
        (".uses_dynamic_stack", Bool),
        (".agpr_count", Int),
        (".sgpr_spill_count", Int),
        (".vgpr_spill_count", Int),
    ],
);

const DOCUMENT: Shape = Map(
    &[("amdhsa.version", List(&Int, 2)), ("amdhsa.kernels", List(&KERNEL, 0))],
    &[("amdhsa.target", Text), ("amdhsa.printf", List(&Text, 0))],
);

impl Shape {
    /// What is wrong with `node` itself, apart from its members.
    fn check(self, node: &Node) -> Result<(), String> {
        let wanted = match (self, node) {
            (Any, _) | (Bool, Node::Bool(_)) | (Int, Node::Int(_)) | (Text, Node::Text(_)) => {
                return Ok(());
            }
            (List(_, length), Node::List(items)) if length == 0 || length == items.len() => {
                return Ok(());
            }
            (Map(required, _), Node::Map(entries)) => {
                let missing =
                    required.iter().find(|(key, _)| entries.iter().all(|entry| entry.0 != *key));
                return missing
                    .map_or(Ok(()), |(key, _)| Err(format!("this map must have `{key}`")));
            }
            (Word(words), node) => {
                let fits = |text: &str, word: &str| {
                    text == word || (word.ends_with('_') && text.starts_with(word))
                };
                if matches!(node, Node::Text(text) if words.iter().any(|word| fits(text, word))) {
                    return Ok(());
                }
                format!("one of `{}`", words.join("`, `").replace("hidden_", "hidden_*"))
            }
            (Bool, _) => "`true` or `false`".into(),
            (Int, _) => "an integer".into(),
            (Text, _) => "text".into(),
            (List(_, 0), _) => "a list".into(),
            (List(_, length), _) => format!("a list of {length}"),
            (Map(..), _) => "a map".into(),
        };
        Err(format!("expected {wanted}"))
    }

    fn item(self) -> Shape {
        if let List(item, _) = self { *item } else { Any }
    }

    fn member(self, key: &str) -> Shape {
        let Map(required, optional) = self else { return Any };
        required
            .iter()
            .chain(optional)
            .find(|member| member.0 == key)
            .map_or(Any, |member| member.1)
    }
}

fn integer(text: &str) -> Option<Node<'static>> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let prefixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8), ("0", 8), ("", 10)];
    let (digits, radix) = prefixes.into_iter().find_map(|(prefix, radix)| {
        Some((digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, radix))
    })?;
    let value = sign * i128::from(u64::from_str_radix(digits, radix).ok()?);
    (value >= i64::MIN.into()).then_some(Node::Int(value))
}

fn boolean(text: &str) -> Option<Node<'static>> {
    let is_one_of = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let value = is_one_of(["true", "yes", "on", "y"]);
    (value || is_one_of(["false", "no", "off", "n"])).then_some(Node::Bool(value))
}

/// As LLVM does, this guesses the type even of what is in quotes, unless it is tagged.
fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>, shape: Shape) -> Node<'static> {
    let float = || text.parse().ok().map(Node::Float);
    let guess = match (tag.map(|tag| tag.suffix.as_str()), shape) {
        (Some("str"), _) | (_, Text) => None,
        (_, List(_, 0)) if text.is_empty() || (style == ScalarStyle::Plain && text == "~") => {
            Some(Node::List(Vec::new()))
        }
        (Some("nil"), _) => Some(Node::Nil),
        (Some("float"), _) => float(),
        _ => integer(text).or_else(|| boolean(text)).or_else(float),
    };
    guess.unwrap_or_else(|| Node::Text(text.to_owned().into()))
}

/// A line from 1 and a column from 0, in the YAML, and a message.
type Refusal = (usize, usize, String);

struct Reader<'t> {
    parser: Parser<'t, StrInput<'t>>,
    /// Each anchored node, with its size.
    anchors: FxHashMap<usize, (Node<'static>, usize)>,
    /// The nodes made so far, and those of them that are copies.
    nodes: usize,
    copies: usize,
}

impl<'t> Reader<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Span), Refusal> {
        let event = self.parser.next().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| {
            (error.marker().line(), error.marker().col(), format!("bad YAML: {}", error.info()))
        })
    }

    fn node(
        &mut self,
        (event, span): (Event<'t>, Span),
        shape: Shape,
        depth: usize,
    ) -> Result<Node<'static>, Refusal> {
        let refuse = |message: String| (span.start.line(), span.start.col(), message);
        if depth > Node::MAX_DEPTH {
            return Err(refuse(format!("the metadata nests more than {} deep", Node::MAX_DEPTH)));
        }
        let before = self.nodes;
        self.nodes += 1;
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.nodes += text.len() / size_of::<Node>();
                (scalar(&text, style, tag.as_deref(), shape), anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(shape, depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(shape, depth)?, anchor),
            Event::Alias(anchor) => {
                let (node, size) = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| refuse("this alias is inside its anchor".into()))?;
                (self.nodes, self.copies) = (self.nodes + size, self.copies + size);
                if self.copies > MAX_COPIES || depth + node.depth() > Node::MAX_DEPTH {
                    return Err(refuse(
                        "the aliases make the metadata too large or too deep".into(),
                    ));
                }
                (node.clone(), 0)
            }
            _ => (Node::Nil, 0),
        };
        shape.check(&node).map_err(refuse)?;
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.nodes - before));
        }
        Ok(node)
    }

    fn list(&mut self, shape: Shape, depth: usize) -> Result<Node<'static>, Refusal> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::StreamEnd, _) => return Ok(Node::List(items)),
                event => items.push(self.node(event, shape.item(), depth + 1)?),
            }
        }
    }

    fn map(&mut self, shape: Shape, depth: usize) -> Result<Node<'static>, Refusal> {
        let mut entries = std::collections::BTreeMap::<Cow<str>, _>::new();
        loop {
            let (key, span) = match self.next()? {
                (Event::MappingEnd | Event::StreamEnd, _) => {
                    return Ok(Node::Map(entries.into_iter().collect()));
                }
                (Event::Scalar(key, ..), span) => (key.into_owned(), span),
                (_, span) => {
                    return Err((span.start.line(), span.start.col(), "a key must be text".into()));
                }
            };
            if entries.contains_key(key.as_str()) {
                return Err((
                    span.start.line(),
                    span.start.col(),
                    format!("`{key}` is given twice"),
                ));
            }
            let event = self.next()?;
            let value = self.node(event, shape.member(&key), depth + 1)?;
            entries.insert(key.into(), value);
        }
    }
}

fn read(yaml: &str) -> Result<Node<'static>, Refusal> {
    let mut reader = Reader {
        parser: Parser::new_from_str(yaml),
        anchors: FxHashMap::default(),
        nodes: 0,
        copies: 0,
    };
    loop {
        match reader.next()? {
            (Event::StreamStart | Event::DocumentStart(_), _) => {}
            event => return reader.node(event, DOCUMENT, 0),
        }
    }
}

/// Whether `.amdgpu_metadata` with this YAML gives the same tree back.
pub(crate) fn can_be_written(node: &Node, yaml: &str) -> bool {
    read(yaml).is_ok_and(|again| again == *node)
}

/// Blanks out the assembler's comments, and makes what LLVM tolerates into YAML: tabs before a
/// line's text, and blanks before a document's markers. Every byte keeps its line and column.
fn plain_yaml(text: &str) -> String {
    let (mut yaml, mut in_comment) = (String::with_capacity(text.len()), false);
    for line in text.lines() {
        let start = yaml.len();
        let (mut quote, mut previous) = (None, ' ');
        let mut rest = line;
        while let Some(next) = rest.chars().next() {
            let (length, is_blank) = match (rest.as_bytes(), quote) {
                ([b'*', b'/', ..], _) if in_comment => {
                    in_comment = false;
                    (2, true)
                }
                _ if in_comment => (next.len_utf8(), true),
                ([b'\\', b'"' | b'\\', ..], Some('"')) | ([b'\'', b'\'', ..], Some('\'')) => {
                    (2, false)
                }
                (_, Some(open)) => {
                    quote = quote.filter(|_| next != open);
                    (next.len_utf8(), false)
                }
                ([b';', ..] | [b'/', b'/', ..], _) => break,
                ([b'#', ..], _) if previous.is_whitespace() => break,
                ([b'/', b'*', ..], _) => {
                    in_comment = true;
                    (2, true)
                }
                _ => {
                    quote =
                        Some(next).filter(|_| "\"'".contains(next) && !previous.is_alphanumeric());
                    (next.len_utf8(), next == '\t')
                }
            };
            let (token, tail) = rest.split_at(length);
            yaml.extend(token.chars().map(|c| if is_blank { ' ' } else { c }));
            (rest, previous) = (tail, next);
        }
        if let marker @ ("---" | "...") = yaml[start..].trim() {
            let marker = marker.to_owned();
            yaml.replace_range(start.., &marker);
        }
        yaml.push('\n');
    }
    yaml
}

impl Assembler<'_> {
    pub(super) fn metadata(&mut self, start: usize) -> Step {
        let body =
            self.input.take_block(|directive| -i32::from(directive == b".end_amdgpu_metadata"));
        let mut body =
            body.ok_or_else(|| Flaw::fatal(start, "this block has no `.end_amdgpu_metadata`"))?;
        let text = String::from_utf8_lossy(body.bytes()).replace("\r\n", "\n").replace('\r', "\n");
        match read(&plain_yaml(&text)) {
            Ok(tree) => self.sections.aside(".note", start, |sections| {
                sections.emit_metadata(&tree.to_message_pack(), start)
            }),
            Err((line, column, message)) => {
                let shown = text.lines().nth(line.saturating_sub(1)).unwrap_or("");
                let offset =
                    shown.char_indices().nth(column).map_or(shown.len(), |(offset, _)| offset);
                body.number += line.saturating_sub(1) as u32;
                self.report(&body.replaced(shown.into()), Flaw::new(offset, message));
                Ok(())
            }
        }
    }
}
