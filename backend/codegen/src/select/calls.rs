//! Calls, and the stack pointer.

use gfxc_mc::{Inst, Reg};
use gfxc_targets::isa::Op;
use smallvec::SmallVec;

use super::Selector;
use super::emit::Destination;
use super::sources::{Source, Span, What};
use crate::frame::stack_pointer_shift;
use crate::graph::{Call, Id};
use crate::machine::{Bank, Constraint, Use};

impl Selector<'_> {
    pub(super) fn call(&mut self, call: &Call, operands: &[Id]) -> Source {
        let address = self.values[operands[0].index()];
        let loops = self.needs_waterfall(address);
        if loops {
            self.open_waterfall(&[address]);
        }
        let address = self.without_keys(address);
        let address = self.in_bank(address.into(), 2, Bank::Scalar);
        let mut arguments: SmallVec<[Span; 8]> = SmallVec::new();
        for (reg, &argument) in call.arguments.iter().zip(&operands[1..]) {
            let bank = if reg.is_vector() { Bank::Vector } else { Bank::Scalar };
            arguments.push(self.in_bank(argument.into(), 1, bank));
        }

        let first = self.out.bindings.len();
        self.bind(address, Use::Read, Constraint::None, Some(1));
        for (reg, argument) in call.arguments.iter().zip(arguments) {
            self.bind(argument, Use::Read, Constraint::Register(reg.index), None);
        }
        let link = self.fresh(Bank::Scalar, 2);
        let home = Constraint::Register(self.facts.return_address_sgpr as u16);
        self.bind(link, Use::Write, home, Some(0));
        let results = self.fresh(Bank::Vector, self.dwords_of(self.current));
        for index in 0..results.len {
            self.bind(results.part(index), Use::Write, Constraint::Register(index.into()), None);
        }
        self.finish_instruction(&Inst::new(Op::SSwappcB64, &[]), first, true);
        // A constant is cheaper to make again than to keep.
        self.copies.clear();
        if loops {
            self.close_waterfall();
        }
        results.into()
    }

    fn stack_pointer(&self) -> (Reg, Source) {
        let register = Reg::sgpr(self.facts.stack_pointer_sgpr as u16, 1);
        (register, Source::number(stack_pointer_shift(self.target).into()))
    }

    pub(super) fn read_stack(&mut self) -> Source {
        let (register, shift) = self.stack_pointer();
        self.instruction(Op::SLshrB32, &[Source::new(What::Register(register)), shift])
    }

    /// The lanes share the stack pointer, so it goes to the highest place that any of them asks for.
    pub(super) fn write_stack(&mut self, top: Id) {
        let mut top = self.values[top.index()];
        if self.needs_waterfall(top) {
            let highest = self.fresh(Bank::Scalar, 1);
            let destination = Destination::Variables(highest);
            self.instruction_to(destination, Op::SMovB32, &[Source::number(0)]);
            self.open_waterfall(&[top]);
            self.instruction_to(destination, Op::SMaxU32, &[highest.into(), top.into()]);
            self.close_waterfall();
            top = highest;
        }
        let (register, shift) = self.stack_pointer();
        self.instruction_to(Destination::Register(register), Op::SLshlB32, &[top.into(), shift]);
    }
}
