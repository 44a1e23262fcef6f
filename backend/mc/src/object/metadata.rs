//! The metadata that tells the runtime about each kernel: one tree, written as MessagePack for an
//! object's note and as YAML for assembly.

use std::borrow::Cow;
use std::fmt::Write;

use rmp::encode::{self, ByteBuf};

use super::kernel::Launch;
use super::plan::{DESCRIPTOR_SUFFIX, Plan};
use super::{Argument, ArgumentKind};

/// The same in code object versions 5 and 6.
const METADATA_VERSION: [u32; 2] = [1, 2];

pub(super) enum Node<'a> {
    Bool(bool),
    Int(u64),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    /// Sorted by key, as LLVM writes it.
    Map(Vec<(&'static str, Node<'a>)>),
}

fn int<'a>(value: impl Into<u64>) -> Option<Node<'a>> {
    Some(Node::Int(value.into()))
}

fn text<'a>(value: impl Into<Cow<'a, str>>) -> Option<Node<'a>> {
    Some(Node::Text(value.into()))
}

fn ints<'a>(values: &[u32]) -> Option<Node<'a>> {
    Some(Node::List(values.iter().filter_map(|&value| int(value)).collect()))
}

fn map<'a, const N: usize>(entries: [(&'static str, Option<Node<'a>>); N]) -> Node<'a> {
    debug_assert!(entries.is_sorted_by_key(|entry| entry.0));
    Node::Map(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

pub(super) fn describe<'a>(plan: &Plan<'a>) -> Node<'a> {
    let kernels = plan.kernels().map(|(function, launch)| kernel(&function.symbol.name, launch));
    map([
        ("amdhsa.kernels", Some(Node::List(kernels.collect()))),
        ("amdhsa.target", text(plan.target_name())),
        ("amdhsa.version", ints(&METADATA_VERSION)),
    ])
}

fn kernel<'a>(name: &'a str, launch: &Launch<'a>) -> Node<'a> {
    let (target, kernel, used) = (&launch.target, launch.kernel, &launch.registers);
    let facts = target.facts();
    let hidden = launch.hidden_arguments().map(|(offset, row)| {
        map([(".offset", int(offset)), (".size", int(row.bytes)), (".value_kind", text(row.kind))])
    });
    let arguments = kernel.arguments.iter().map(argument).chain(hidden).collect();
    map([
        (".agpr_count", int(used.agprs).filter(|_| facts.agprs > 0)),
        (".args", Some(Node::List(arguments))),
        (".group_segment_fixed_size", int(kernel.lds_bytes)),
        (".kernarg_segment_align", int(launch.kernarg_alignment())),
        (".kernarg_segment_size", int(launch.kernarg_bytes)),
        (".max_flat_workgroup_size", int(kernel.max_workgroup_size)),
        (".name", text(name)),
        (".private_segment_fixed_size", int(kernel.scratch_bytes)),
        (".reqd_workgroup_size", kernel.required_workgroup_size.and_then(|size| ints(&size))),
        (".sgpr_count", int(target.total_sgprs(used))),
        (".sgpr_spill_count", int(kernel.sgpr_spills)),
        (".symbol", text(format!("{name}{DESCRIPTOR_SUFFIX}"))),
        (".uniform_work_group_size", int(true).filter(|_| kernel.uniform_workgroups)),
        (".uses_dynamic_stack", Some(Node::Bool(kernel.dynamic_stack))),
        (".vgpr_count", int(target.total_vgprs(used))),
        (".vgpr_spill_count", int(kernel.vgpr_spills)),
        (".wavefront_size", int(target.wave_size())),
        (".workgroup_processor_mode", int(target.wgp_mode()).filter(|_| facts.supports_wgp_mode)),
    ])
}

fn argument(argument: &Argument) -> Node<'_> {
    let (kind, address_space, pointee_alignment) = match argument.kind {
        ArgumentKind::Value => ("by_value", None, None),
        ArgumentKind::GlobalPointer => ("global_buffer", text("global"), None),
        ArgumentKind::ConstantPointer => ("global_buffer", text("constant"), None),
        ArgumentKind::FlatPointer => ("global_buffer", text("generic"), None),
        ArgumentKind::LdsPointer { pointee_alignment } => {
            ("dynamic_shared_pointer", text("local"), int(pointee_alignment))
        }
    };
    map([
        (".address_space", address_space),
        (".name", argument.name.as_deref().and_then(text)),
        (".offset", int(argument.offset)),
        (".pointee_align", pointee_alignment),
        (".size", int(argument.size)),
        (".value_kind", text(kind)),
    ])
}

impl Node<'_> {
    pub fn to_message_pack(&self) -> Vec<u8> {
        let mut bytes = ByteBuf::new();
        self.pack(&mut bytes);
        bytes.into_vec()
    }

    /// Writing to memory cannot fail.
    fn pack(&self, out: &mut ByteBuf) {
        match self {
            Node::Bool(value) => _ = encode::write_bool(out, *value),
            Node::Int(value) => _ = encode::write_uint(out, *value),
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
        let new_line = |out: &mut String, indent| _ = write!(out, "\n{:indent$}", "");
        match self {
            Node::Bool(value) => _ = write!(out, "{value}"),
            Node::Int(value) => _ = write!(out, "{value}"),
            Node::Text(text) => write_yaml_text(text, out),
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
                    _ = write!(out, "{key}:");
                    match value {
                        Node::List(items) if !items.is_empty() => new_line(out, indent + 2),
                        _ => out.push(' '),
                    }
                    value.write_yaml(out, indent + 2);
                }
            }
        }
    }
}

/// LLVM guesses a scalar's type even inside quotes, so doubtful text gets a tag. Its assembler also
/// looks for comments in these lines, so punctuation is escaped.
fn write_yaml_text(text: &str, out: &mut String) {
    const NOT_TEXT: [&str; 12] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan"];
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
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
