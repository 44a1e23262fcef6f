//! Writes a module as assembly for `llvm-mc`.

use std::fmt::{self, Write};

use gfxc_targets::DescriptorValue;

use super::kernel::Launch;
use super::layout::{Item, Reference};
use super::plan::{Plan, PlannedFunction};
use super::{Data, Linkage, Result, Symbol, metadata};
use crate::text::push_decimal;
use crate::{Names, print_packet};

/// `writeln!` to a string, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => { _ = writeln!($out, $($format)*) };
}

/// Names that the assembler keeps for itself: of sections, and its own symbols.
const RESERVED_NAMES: [&str; 6] = [".", ".text", ".rodata", ".data", ".bss", ".note"];
const TEMPORARY_PREFIX: &str = ".L";
const RESERVED_PREFIXES: [&str; 3] = [".amdgcn.", ".kernel.", ".option."];

pub(super) fn write(plan: &Plan) -> Result<String> {
    plan.symbols.iter().try_for_each(check_name)?;
    let lines: usize = plan.functions.iter().map(|function| function.layout.lines.len()).sum();
    let mut out = String::with_capacity(4096 * (1 + plan.functions.len()) + 40 * lines);
    put!(out, "\t.amdgcn_target \"{}\"", plan.target_name());
    put!(out, "\t.amdhsa_code_object_version {}", plan.version);

    let prefix = label_prefix(plan.symbols);
    for function in &plan.functions {
        let label_start = format!("{prefix}{}_", function.index);
        let names = FunctionNames { symbols: plan.symbols, label_start };
        write_function(function, &names, &mut out)?;
        if let Some(launch) = &function.launch {
            write_descriptor(function.symbol, launch, &mut out);
        }
    }
    if let Some((alignment, bytes)) = plan.end_padding() {
        let word = plan.target.facts().end_padding_word;
        put!(out, "\n\t.text\n\t.p2alignl {}, {word:#x}", alignment.ilog2());
        put!(out, "\t.fill {}, 4, {word:#x}", bytes / 4);
    }
    for (_, symbol, data) in plan.data() {
        write_data(symbol, data, plan.symbols, &mut out);
    }
    for symbol in plan.symbols.iter().filter(|symbol| !symbol.is_defined()) {
        write_binding(symbol, &mut out);
    }

    out.push_str("\n\t.amdgpu_metadata\n---\n");
    metadata::describe(plan).write_yaml(&mut out, 0);
    out.push_str("\n...\n\t.end_amdgpu_metadata\n");
    Ok(out)
}

/// The assembler has no escape for control characters.
pub(crate) fn can_be_spelt(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_control())
        && !RESERVED_NAMES.contains(&name)
        && !RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// LLVM has no escape at all in `.amdhsa_kernel`.
fn check_name(symbol: &Symbol) -> Result<()> {
    let name = symbol.name.as_str();
    if !can_be_spelt(name)
        || (symbol.kernel().is_some() && name.contains(['"', '\\']))
        || (symbol.linkage != Linkage::Local && name.starts_with(TEMPORARY_PREFIX))
    {
        return Err(symbol.error("cannot be spelt in assembly; rename it, or write an object"));
    }
    Ok(())
}

/// The start of every label. No symbol's name starts with it.
fn label_prefix(symbols: &[Symbol]) -> String {
    const USUAL: &str = ".LBB";
    let endings = symbols.iter().filter_map(|symbol| symbol.name.strip_prefix(USUAL));
    let longest_run =
        endings.map(|rest| rest.bytes().take_while(|&byte| byte == b'_').count()).max();
    format!("{USUAL}{}", "_".repeat(longest_run.map_or(0, |run| run + 1)))
}

/// A symbol's name, quoted if it needs to be.
pub(crate) struct Name<'a> {
    pub text: &'a str,
    /// As an operand, a bare name could be taken for a register or a modifier.
    pub is_operand: bool,
}

impl Symbol {
    fn spelt(&self) -> Name<'_> {
        Name { text: &self.name, is_operand: false }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let starts = |c: char| c == '_' || (c.is_ascii_alphabetic() && !self.is_operand);
        let continues = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$');
        let is_bare = self.text.starts_with(starts) || self.text.starts_with(TEMPORARY_PREFIX);
        if is_bare && self.text.chars().all(continues) {
            return f.write_str(self.text);
        }
        write!(f, "\"{}\"", self.text.replace('\\', "\\\\").replace('"', "\\\""))
    }
}

struct FunctionNames<'a> {
    symbols: &'a [Symbol],
    label_start: String,
}

impl Names for FunctionNames<'_> {
    fn label(&self, label: u32, out: &mut String) {
        out.push_str(&self.label_start);
        push_decimal(out, label);
    }

    fn symbol(&self, symbol: u32, out: &mut String) {
        _ = write!(out, "{}", Name { text: &self.symbols[symbol as usize].name, is_operand: true });
    }
}

fn write_binding(symbol: &Symbol, out: &mut String) {
    let name = symbol.spelt();
    match symbol.linkage {
        Linkage::Local => return,
        Linkage::Global => put!(out, "\t.globl {name}"),
        Linkage::Weak => put!(out, "\t.weak {name}"),
    }
    if symbol.is_hidden() {
        put!(out, "\t.hidden {name}");
    } else if symbol.is_defined() {
        put!(out, "\t.protected {name}");
    }
}

fn write_start(symbol: &Symbol, section: &str, kind: &str, alignment: u64, out: &mut String) {
    put!(out, "\n\t{section}");
    write_binding(symbol, out);
    let name = symbol.spelt();
    put!(out, "\t.p2align {}\n\t.type {name},@{kind}\n{name}:", alignment.ilog2());
}

fn write_function(
    function: &PlannedFunction,
    names: &FunctionNames,
    out: &mut String,
) -> Result<()> {
    let PlannedFunction { symbol, layout, .. } = function;
    if !layout.keeps_text() {
        return Err(symbol.error("was encoded without its text"));
    }
    write_start(symbol, ".text", "function", function.alignment().into(), out);
    let mut is_named = vec![false; layout.labels.len()];
    for line in &layout.lines {
        if let Reference::Label(label) = line.reference {
            is_named[label as usize] = true;
        }
    }
    for line in &layout.lines {
        if let Some(text) = layout.text_of(line) {
            out.push_str(text);
        } else if let Some(packet) = layout.packet_of(line) {
            out.push('\t');
            print_packet(function.target, &packet, names, out).map_err(|error| {
                symbol
                    .error(format!("holds `{:?}`, which cannot be printed: {error}", packet.first))
            })?;
            out.push('\n');
        } else if let Item::Label(label) = line.item
            && is_named[label as usize]
        {
            names.label(label, out);
            out.push_str(":\n");
        } else if let Item::Padding(bytes) = line.item {
            put!(out, "\t.p2align {}", bytes.ilog2());
        }
    }
    let (name, end) = (symbol.spelt(), format!("{}end", names.label_start));
    put!(out, "{end}:\n\t.size {name}, {end}-{name}");
    Ok(())
}

fn write_descriptor(symbol: &Symbol, launch: &Launch, out: &mut String) {
    let (target, used) = (&launch.target, &launch.registers);
    let facts = target.facts();
    put!(out, "\n\t.section .rodata,\"a\",@progbits");
    put!(out, "\t.p2align {}\n\t.amdhsa_kernel {}", facts.descriptor_bytes.ilog2(), symbol.spelt());
    let mut directive = |name: &str, value: u32| {
        out.extend(["\t\t.amdhsa_", name, " "]);
        push_decimal(out, value);
        out.push('\n');
    };
    for field in facts.descriptor_fields {
        use DescriptorValue::{NamedBarrierBlocks, Optional, PreloadedDwords};
        let is_rare = matches!(field.value, Optional | PreloadedDwords | NamedBarrierBlocks);
        if !field.directive.is_empty() && (!is_rare || launch.field(field) != field.default) {
            directive(field.directive, launch.field(field));
        } else if field.value == DescriptorValue::AgprOffsetBlocks {
            directive("accum_offset", target.agpr_offset(used).unwrap_or(0));
        }
    }
    directive("next_free_vgpr", target.total_vgprs(used));
    directive("next_free_sgpr", used.sgprs);
    directive("reserve_vcc", used.vcc.into());
    if !facts.architected_scratch {
        directive("reserve_flat_scratch", used.flat_scratch.into());
    }
    put!(out, "\t.end_amdhsa_kernel");
}

fn write_data(symbol: &Symbol, data: &Data, symbols: &[Symbol], out: &mut String) {
    let section = super::image::section_of(data);
    write_start(symbol, &format!(".section {section}"), "object", data.alignment, out);
    let mut pointers = data.pointers.clone();
    pointers.sort_by_key(|pointer| pointer.offset);
    let mut done = 0;
    for pointer in pointers {
        write_bytes(data, done..pointer.offset, out);
        let name = symbols[pointer.symbol as usize].spelt();
        put!(out, "\t.quad {name}{:+}", pointer.addend);
        done = pointer.offset + 8;
    }
    write_bytes(data, done..data.size, out);
    put!(out, "\t.size {}, {}", symbol.spelt(), data.size);
}

fn write_bytes(data: &Data, range: std::ops::Range<u64>, out: &mut String) {
    const BYTES_PER_LINE: usize = 16;
    let given = |offset: u64| offset.min(data.bytes.len() as u64) as usize;
    let bytes = data.bytes.get(given(range.start)..given(range.end)).unwrap_or(&[]);
    let written = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    for line in bytes[..written].chunks(BYTES_PER_LINE) {
        let numbers: Vec<_> = line.iter().map(u8::to_string).collect();
        put!(out, "\t.byte {}", numbers.join(", "));
    }
    match range.end.saturating_sub(range.start + written as u64) {
        0 => {}
        zeros => put!(out, "\t.zero {zeros}"),
    }
}
