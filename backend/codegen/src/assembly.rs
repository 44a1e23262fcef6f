//! Turns inline assembly into instructions, once its operands have registers.

use std::fmt::Write;

use gfxc_ir::{Error, Result};
use gfxc_mc::assembler::{self, Item};
use gfxc_mc::{Reg, Value};
use gfxc_targets::Target;
use gfxc_targets::isa::{Flow, RegisterFile};

use crate::allocate::PlacedAssembly;
use crate::graph::{Assembly, AssemblyOperand};

/// Blocks that run into one another. Their labels count from the first.
pub fn expand(
    target: &Target,
    assembly: &Assembly,
    placed: &PlacedAssembly,
    unique: usize,
) -> Result<Vec<gfxc_mc::Block>> {
    let fail = |message: String| Error::new(assembly.origin, message);
    let text = substitute(assembly, placed, unique).map_err(fail)?;
    let fragment = assembler::fragment(target, text.as_bytes()).map_err(|problem| {
        fail(match problem.text.trim() {
            "" => format!("in inline assembly: {}", problem.message),
            line => format!("in the inline assembly `{line}`: {}", problem.message),
        })
    })?;

    let mut blocks = vec![gfxc_mc::Block::default()];
    let mut labels = vec![0; fragment.labels as usize];
    for item in fragment.items {
        let last = blocks.len() - 1;
        let packet = match item {
            Item::Packet(packet) => packet,
            Item::Label(label) => {
                labels[label as usize] = blocks.len() as u32;
                blocks.push(gfxc_mc::Block::default());
                continue;
            }
        };
        blocks[last].insts.extend([packet.first].into_iter().chain(packet.second));
        match packet.first.op.info().flow {
            Flow::Next => {}
            Flow::End => blocks.push(gfxc_mc::Block::default()),
            _ if packet.first.target().is_some() => blocks.push(gfxc_mc::Block::default()),
            _ => {
                let name = packet.first.op.name();
                return Err(fail(format!(
                    "`{name}` in inline assembly must name one of its labels"
                )));
            }
        }
    }
    for operand in blocks.iter_mut().flat_map(|it| &mut it.insts).flat_map(|it| it.operands_mut()) {
        if let Value::Label(label) = &mut operand.value {
            *label = labels[*label as usize];
        }
    }
    Ok(blocks)
}

fn substitute(
    assembly: &Assembly,
    placed: &PlacedAssembly,
    unique: usize,
) -> std::result::Result<String, String> {
    let (mut text, mut rest) = (String::new(), &*assembly.text);
    while let Some((before, after)) = rest.split_once('$') {
        text += before;
        let name;
        (name, rest) = match after.strip_prefix('{').and_then(|it| it.split_once('}')) {
            Some(parts) => parts,
            None if after.starts_with('$') => after.split_at(1),
            None => {
                after.split_at(after.find(|it: char| !it.is_ascii_digit()).unwrap_or(after.len()))
            }
        };
        let (number, modifier) = name.split_once(':').unwrap_or((name, ""));
        let operand = number
            .parse()
            .ok()
            .and_then(|it: u8| Some((it, assembly.operands.get(usize::from(it))?)));
        let _ = match (operand, modifier) {
            _ if name == "$" => write!(text, "$"),
            _ if name == ":uid" => write!(text, "{unique}"),
            _ if name == ":comment" => write!(text, ";"),
            (Some((_, AssemblyOperand::Constant(value))), "" | "c" | "r") => {
                write!(text, "{value}")
            }
            (Some((_, AssemblyOperand::Constant(value))), "n") => {
                write!(text, "{}", value.wrapping_neg())
            }
            (Some((number, operand)), "" | "r") => {
                let owner =
                    if let AssemblyOperand::Tied(output) = *operand { output } else { number };
                let reg =
                    placed.registers.iter().find(|it| it.0 == owner).map_or(Reg::M0, |it| it.1);
                write_register(&mut text, reg)
            }
            _ => return Err(format!("`${name}` names no operand of this inline assembly")),
        };
    }
    Ok(text + rest)
}

fn write_register(text: &mut String, reg: Reg) -> std::fmt::Result {
    let prefix = match (reg.file, reg.dwords, reg.index) {
        (RegisterFile::Vcc, 2, _) => return write!(text, "vcc"),
        (RegisterFile::Vcc, _, 0) => return write!(text, "vcc_lo"),
        (RegisterFile::Vcc, ..) => return write!(text, "vcc_hi"),
        (RegisterFile::M0, ..) => return write!(text, "m0"),
        (RegisterFile::Vgpr, ..) => 'v',
        (RegisterFile::Agpr, ..) => 'a',
        _ => 's',
    };
    match reg.dwords {
        1 => write!(text, "{prefix}{}", reg.index),
        _ => write!(text, "{prefix}[{}:{}]", reg.index, reg.indices().end - 1),
    }
}
