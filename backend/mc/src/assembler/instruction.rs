//! Adds one instruction to the current section.

use gfxc_targets::isa::RegisterFile;

use super::diagnostic::{Flaw, Step};
use super::fixups::Field;
use super::input::Line;
use super::{Assembler, Listed};
use crate::expression::{Expr, Meaning};
use crate::text::{Lexer, parse_checked};
use crate::{Checked, Encoded, Inst, Packet, Reg, Value};

impl<'a> Assembler<'a> {
    pub(super) fn instruction(&mut self, line: &Line<'a>, start: usize) -> Step {
        if self.options.listing {
            self.listing.push(Listed::new(self.sections.here(), line, start));
        }
        let mut encoded = Encoded::EMPTY;
        let ends = self.translate(line, start, &mut encoded)?;
        self.sections.require_contents(start)?;
        self.count_registers(ends);
        let mut is_padded = false;
        if let Some(fixup) = encoded.fixup {
            let (field, tree) = match fixup.value {
                Value::Symbol(symbol) => (Field::Literal(symbol.part.bytes()), symbol.symbol),
                Value::Label(tree) => (Field::Branch, tree),
                _ => unreachable!("only labels and symbols are left to be filled in"),
            };
            is_padded = self.padded.contains(&self.fixups.len());
            self.defer(field, fixup.offset.into(), Expr::Tree(tree), line, start)?;
        }
        self.sections.emit(encoded.bytes(), start)?;
        if is_padded {
            self.sections
                .emit(&self.processor.target.facts().gap_padding_word.to_le_bytes(), start)?;
        }
        let section = self.sections.current();
        section.alignment = section.alignment.max(4);
        if let Some(listed) = self.listing.last_mut() {
            listed.size = encoded.bytes().len() as u8;
        }
        Ok(())
    }

    /// Encodes the instruction, and gives its [`register_ends`].
    fn translate(&mut self, line: &Line, start: usize, encoded: &mut Encoded) -> Step<[usize; 2]> {
        let target = self.processor.require(start)?;
        let mut attempt = |target| {
            let finish = |found: &Checked| {
                found.fit.encode(&target, self.processor.fills_idle_sources, encoded);
                register_ends(&found.packet)
            };
            parse_checked(&target, Lexer::over(line.bytes(), start, Some(&self.symbols)), finish)
        };
        let outcome = attempt(target).or_else(|error| match self.processor.other_waves() {
            Some(other) => {
                attempt(other).map_err(|own| if own.offset > error.offset { own } else { error })
            }
            None => Err(error),
        });
        let fault = self.symbols.take_fault();
        outcome.map_err(|error| match fault.filter(|&(offset, _)| offset >= error.offset) {
            Some((offset, fault)) => self.flaw(offset, fault),
            None => Flaw::new(error.offset.max(start), error),
        })
    }

    /// Keeps the predefined symbols above every register that has been named.
    fn count_registers(&mut self, ends: [usize; 2]) {
        for (id, end) in self.register_counts.into_iter().zip(ends.map(|end| end as i64)) {
            if let Meaning::Variable { latest: Expr::Known(count), .. } = self.symbols.meaning(id)
                && count < end
            {
                self.symbols.assign(id, Expr::Known(end));
            }
        }
    }
}

/// The numbers just above the scalar and the vector registers that a packet names.
#[inline]
fn register_ends(packet: &Packet) -> [usize; 2] {
    let mut ends = [0; 2];
    let mut note = |reg: Reg| match reg.file {
        RegisterFile::Sgpr => ends[0] = reg.indices().end.max(ends[0]),
        RegisterFile::Vgpr => ends[1] = reg.indices().end.max(ends[1]),
        _ => {}
    };
    let second = packet.second.as_ref().map_or(&[][..], Inst::operands);
    for operand in packet.first.operands().iter().chain(second) {
        match &operand.value {
            Value::Reg(reg) => note(*reg),
            Value::List(list) => list.iter().for_each(&mut note),
            _ => {}
        }
    }
    ends
}
