//! Metadata as a tree, which is MessagePack in an object's note and YAML in assembly.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use rmp::encode::{self, ByteBuf};
use rmpv::Value;

use crate::text::{is_word_byte, push_decimal};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node<'a> {
    Nil,
    Bool(bool),
    /// Of 64 bits, signed or not.
    Int(i128),
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    /// Sorted by key, as LLVM writes it.
    Map(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl Node<'_> {
    /// Real metadata nests five deep.
    pub const MAX_DEPTH: usize = 32;

    /// `None` if the bytes are not MessagePack, or hold what the metadata cannot.
    pub fn from_message_pack(mut bytes: &[u8]) -> Option<Node<'static>> {
        // The reader counts each level twice.
        let value =
            rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * Node::MAX_DEPTH).ok()?;
        Node::from_value(value)
    }

    fn from_value(value: Value) -> Option<Node<'static>> {
        Some(match value {
            Value::Nil => Node::Nil,
            Value::Boolean(value) => Node::Bool(value),
            Value::Integer(value) => {
                Node::Int(value.as_u64().map(i128::from).or(value.as_i64().map(i128::from))?)
            }
            Value::F32(_) | Value::F64(_) => Node::Float(value.as_f64()?),
            Value::String(text) => Node::Text(text.into_str()?.into()),
            Value::Array(items) => {
                Node::List(items.into_iter().map(Node::from_value).collect::<Option<_>>()?)
            }
            Value::Map(entries) => {
                let entry = |(key, value): (Value, Value)| {
                    Some((key.as_str()?.to_owned().into(), Node::from_value(value)?))
                };
                let sorted: BTreeMap<_, _> =
                    entries.into_iter().map(entry).collect::<Option<_>>()?;
                Node::Map(sorted.into_iter().collect())
            }
            Value::Binary(_) | Value::Ext(..) => return None,
        })
    }

    pub fn depth(&self) -> usize {
        let deepest = match self {
            Node::List(items) => items.iter().map(Node::depth).max(),
            Node::Map(entries) => entries.iter().map(|entry| entry.1.depth()).max(),
            _ => None,
        };
        deepest.map_or(0, |depth| depth + 1)
    }

    pub fn to_message_pack(&self) -> Vec<u8> {
        let mut bytes = ByteBuf::new();
        self.pack(&mut bytes);
        bytes.into_vec()
    }

    /// Writing to memory cannot fail.
    fn pack(&self, out: &mut ByteBuf) {
        match self {
            Node::Bool(value) => _ = encode::write_bool(out, *value),
            Node::Nil => _ = encode::write_nil(out),
            Node::Int(value @ 0..) => _ = encode::write_uint(out, *value as u64),
            Node::Int(value) => _ = encode::write_sint(out, *value as i64),
            Node::Float(value) => _ = encode::write_f64(out, *value),
            Node::Text(text) => _ = encode::write_str(out, text),
            Node::List(items) => {
                _ = encode::write_array_len(out, items.len() as u32);
                items.iter().for_each(|item| item.pack(out));
            }
            Node::Map(entries) => {
                _ = encode::write_map_len(out, entries.len() as u32);
                for (key, value) in entries {
                    _ = encode::write_str(out, key);
                    value.pack(out);
                }
            }
        }
    }

    /// Continues the current line. A list or map goes on with more lines, indented by `indent`.
    pub fn write_yaml(&self, out: &mut String, indent: usize) {
        let new_line = |out: &mut String, indent: usize| {
            const USUAL: &str = "\n        ";
            out.push_str(&USUAL[..USUAL.len().min(1 + indent)]);
            (USUAL.len()..=indent).for_each(|_| out.push(' '));
        };
        match self {
            Node::Bool(value) => _ = write!(out, "{value}"),
            Node::Int(value @ 0..=0xffff_ffff) => push_decimal(out, *value as u32),
            Node::Int(value) => _ = write!(out, "{value}"),
            Node::Nil => out.push_str("!nil ''"),
            Node::Float(value) => _ = write!(out, "!float {value:?}"),
            Node::Text(text) => write_yaml_text(text, out),
            Node::Map(entries) if entries.is_empty() => out.push_str("{}"),
            Node::List(items) if items.is_empty() => out.push_str("[]"),
            Node::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        new_line(out, indent);
                    }
                    out.push_str("- ");
                    item.write_yaml(out, indent + 2);
                }
            }
            Node::Map(entries) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    if index > 0 {
                        new_line(out, indent);
                    }
                    if key.starts_with('.')
                        && key.len() > 1
                        && key.bytes().all(|byte| is_word_byte(byte) || byte == b'.')
                    {
                        out.push_str(key);
                    } else {
                        write_yaml_text(key, out);
                    }
                    out.push(':');
                    match value {
                        Node::List(items) if !items.is_empty() => new_line(out, indent + 2),
                        Node::Map(inner) if !inner.is_empty() => new_line(out, indent + 2),
                        _ => out.push(' '),
                    }
                    value.write_yaml(out, indent + 2);
                }
            }
        }
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')
}

/// LLVM guesses a scalar's type even inside quotes, so doubtful text gets a tag. Its assembler also
/// looks for comments in these lines, so punctuation is escaped.
fn write_yaml_text(text: &str, out: &mut String) {
    const NOT_TEXT: [&str; 12] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan"];
    if text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(is_plain)
        && !NOT_TEXT.iter().any(|word| word.eq_ignore_ascii_case(text))
    {
        return out.push_str(text);
    }
    out.push_str("!str \"");
    for c in text.chars() {
        match u32::from(c) {
            _ if is_plain(c) || matches!(c, ' ' | ':' | '+') => out.push(c),
            code @ ..0x80 => _ = write!(out, "\\x{code:02x}"),
            code @ ..0x10000 => _ = write!(out, "\\u{code:04x}"),
            code => _ = write!(out, "\\U{code:08x}"),
        }
    }
    out.push('"');
}
