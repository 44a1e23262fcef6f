//! Turns a piece of assembly, such as inline assembly, into instructions and labels.

use std::path::Path;

use gfxc_targets::Target;
use gfxc_targets::isa::Role;
use rustc_hash::FxHashSet;

use super::diagnostic::Flaw;
use super::fixups::Field;
use super::{Assembler, Diagnostic, Options};
use crate::{Operand, Packet};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fragment {
    pub items: Vec<Item>,
    /// Its labels are numbered from 0 up to this, in order.
    pub labels: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "nearly all are packets")]
pub enum Item {
    /// A branch holds the number of a label.
    Packet(Packet),
    Label(u32),
}

/// The instructions may then be moved apart, so nothing but a branch can depend on an address.
/// Words of data must be instructions, and are decoded.
pub fn fragment(target: &Target, text: &[u8]) -> Result<Fragment, Box<Diagnostic>> {
    let options = Options { target: Some(*target), ..Options::default() };
    let padded = FxHashSet::default();
    let mut assembler = Assembler::new(Path::new(""), text, &options, &padded);
    assembler.pads_branches = false;
    assembler.read_all();
    let addressed = assembler.fixups.iter().find(|fixup| {
        let sum = assembler.symbols.evaluate(fixup.value);
        fixup.field != Field::Branch
            && sum.is_ok_and(|sum| sum.measured || sum.as_number().is_none())
    });
    if let Some((line, start)) = addressed.map(|fixup| (fixup.line.clone(), fixup.start)) {
        assembler
            .report(&line, Flaw::new(start, "here only a branch can refer to a label or a symbol"));
    }
    let assembled = assembler.finish();
    if let Some(error) = assembled.errors().next() {
        return Err(error.clone().into());
    }
    let refuse =
        |message: String| Box::new(Diagnostic { message, ..Diagnostic::about(Path::new("")) });
    let (object, text) = (&assembled.object, &assembled.object.sections[0]);
    if let Some(other) = object.sections[1..].iter().find(|section| section.size > 0) {
        return Err(refuse(format!("nothing can be put in `{}` from here", other.name)));
    }

    let code: Vec<_> = object.instructions(0).collect();
    let mut labels: Vec<_> = code.iter().filter_map(|decoded| decoded.branch_target()).collect();
    labels.sort_unstable();
    labels.dedup();
    let label = |offset| labels.binary_search(&offset).ok().map(|index| index as u32);
    let is_start =
        |offset| offset == text.size || code.binary_search_by_key(&offset, |it| it.offset).is_ok();
    let mut items = Vec::new();
    for decoded in &code {
        items.extend(label(decoded.offset).map(Item::Label));
        let unknown =
            || refuse(format!("the data at byte {} is not an instruction", decoded.offset));
        let mut packet = decoded.packet.ok_or_else(unknown)?;
        if let Some(position) = packet.first.op.info().position(Role::Target) {
            let inside =
                decoded.branch_target().filter(|&to| is_start(to) && text.relocations.is_empty());
            let outside = || refuse("a branch must lead to an instruction of the same text".into());
            packet.first.operands_mut()[position] =
                Operand::label(inside.and_then(label).ok_or_else(outside)?);
        }
        items.push(Item::Packet(packet));
    }
    items.extend(label(text.size).map(Item::Label));
    Ok(Fragment { items, labels: labels.len() as u32 })
}
