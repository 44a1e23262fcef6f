//! Binds the operands of inline assembly. Its text is read once they have registers.

use gfxc_mc::Reg;
use gfxc_targets::isa::{Op, RegisterFile};

use super::Selector;
use super::emit::Destination;
use super::sources::{Source, Span};
use crate::allocate::number_of;
use crate::graph::{AssemblyOperand, Id, Placement};
use crate::machine::{Action, Bank, Constraint, Reach, Use};

fn bank_of(placement: Placement) -> Bank {
    if placement.is_vector() { Bank::Vector } else { Bank::Scalar }
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, index: u32, mut dwords: &[Id]) -> Source {
        let assembly = &self.graph.assembly[index as usize];
        let output = |number: u8| match assembly.operands[usize::from(number)] {
            AssemblyOperand::Output { placement, dwords, .. } => (placement, dwords),
            _ => unreachable!("lowering checks what an input is tied to"),
        };
        // Each with the operand whose registers it gives, and whether it is tied.
        let mut inputs: Vec<(Span, Placement, u8, bool)> = Vec::new();
        let mut in_m0 = None;
        for (number, operand) in (0..).zip(&assembly.operands) {
            let ((placement, count), owner) = match *operand {
                AssemblyOperand::Input { placement, dwords } => ((placement, dwords), number),
                AssemblyOperand::Tied(owner) => (output(owner), owner),
                _ => continue,
            };
            let own;
            (own, dwords) = dwords.split_at(count.into());
            let value = self.join(own.iter().map(|&dword| dword.into()));
            let value = self.in_bank(value.into(), count, bank_of(placement));
            match placement {
                Placement::Register(Reg::M0) => in_m0 = Some(value),
                _ => inputs.push((value, placement, owner, owner != number)),
            }
        }
        if let Some(value) = in_m0 {
            self.instruction_to(
                Destination::Special(RegisterFile::M0),
                Op::SMovB32,
                &[value.into()],
            );
        }

        // Tied inputs pair off with their outputs in order.
        inputs.sort_by_key(|input| input.2);
        let first = self.out.bindings.len();
        for &(value, placement, owner, is_tied) in &inputs {
            let usage = if is_tied { Use::Consume } else { Use::Read };
            self.bind_placed(value, usage, placement, Some(owner));
        }
        let mut results = Vec::new();
        for (number, operand) in (0..).zip(&assembly.operands) {
            let AssemblyOperand::Output { placement, dwords, is_early } = *operand else { break };
            let usage = match inputs.iter().any(|input| input.2 == number) {
                true => Use::Overwrite,
                false if is_early => Use::WriteEarly,
                false => Use::Write,
            };
            let result = self.fresh(bank_of(placement), dwords);
            self.bind_placed(result, usage, placement, Some(number));
            results.extend((0..dwords).map(|dword| Source::from(result.part(dword))));
        }
        let is_operand = |reg: Reg| {
            assembly.operands.iter().any(|operand| match *operand {
                AssemblyOperand::Output { placement: Placement::Register(named), .. }
                | AssemblyOperand::Input { placement: Placement::Register(named), .. } => {
                    named.overlaps(reg)
                }
                _ => false,
            })
        };
        for clobber in &assembly.clobbers {
            for reg in (0..clobber.dwords).map(|index| clobber.part(index, 1)) {
                if is_operand(reg) {
                    self.fail(
                        "a register cannot be both an operand of inline assembly and clobbered",
                    );
                }
                let junk = self.fresh(bank_of(Placement::Register(reg)), 1);
                self.bind_placed(junk, Use::WriteEarly, Placement::Register(reg), None);
            }
        }
        self.check_named_registers(first);
        self.out.push(Action::Assembly(index), first, assembly.has_effects);
        // A divergent input may have been read from the first lane.
        if inputs.iter().any(|input| bank_of(input.1) == Bank::Scalar) || in_m0.is_some() {
            self.copies.clear();
        }
        self.join(results.into_iter()).into()
    }

    fn bind_placed(&mut self, value: Span, usage: Use, placement: Placement, number: Option<u8>) {
        let (constraint, reach) = match placement {
            Placement::File(RegisterFile::Agpr) => (Constraint::None, Reach::Agprs),
            Placement::File(_) => (Constraint::None, Reach::LowVgprs),
            Placement::Register(reg) => {
                let (_, register) = number_of(reg).expect("lowering names only these");
                let reach = if reg.file == RegisterFile::Agpr { Reach::Agprs } else { Reach::Any };
                (Constraint::Register(register as u16), reach)
            }
        };
        self.bind_within(value, usage, constraint, reach, number.map(usize::from));
    }

    /// Two operands may share a register only if one is read and the other is written afterwards.
    fn check_named_registers(&mut self, first: usize) {
        let facts = self.facts;
        let mut named = Vec::new();
        for binding in self.out.bindings[first..].iter().filter(|it| it.usage != Use::Overwrite) {
            if let Constraint::Register(register) = binding.constraint {
                let bank = binding.bank as u8;
                let registers = register..register + u16::from(binding.count);
                named.extend(
                    registers.map(|it| (bank, it, binding.usage, binding.operand.is_some())),
                );
            }
        }
        named.sort_by_key(|it| (it.0, it.1));
        let clash = named.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).any(|users| match users {
            [_] | [(_, _, Use::Read, _), (_, _, Use::Write, _)] => false,
            _ => users.iter().any(|user| user.3),
        });
        let stack = [facts.stack_pointer_sgpr, facts.frame_pointer_sgpr];
        let is_stack =
            |it: &(u8, u16, _, _)| it.0 == Bank::Scalar as u8 && stack.contains(&it.1.into());
        if clash {
            self.fail("two operands of this inline assembly need the same register");
        } else if self.has_stack && named.iter().any(is_stack) {
            self.fail("inline assembly cannot take the stack or frame pointer here");
        }
    }
}
