//! The short way to emit most ALU instructions: those that can read every source where it is.

use gfxc_mc::{Inst, Operand, Reg, Value};
use gfxc_targets::isa::{Data, Op, OperandInfo, OperandKind, Tag};
use gfxc_targets::select::Request;

use super::Selector;
use super::emit::{Destination, preferred_bank};
use super::rehearsal::always_fits;
use super::sources::{Part, Source, What};
use crate::graph::Kind;
use crate::machine::{Action, Bank, Binding, Constraint, Use};

/// How an instruction takes a source.
enum Taken {
    Variables(Bank),
    Literal,
    /// As an inline constant or a special register.
    InItsField,
}

impl Selector<'_> {
    /// Emits an instruction that has nothing but its sources.
    pub(super) fn emit_bare(
        &mut self,
        op: Op,
        sources: &[Source],
        destination: Destination,
    ) -> [Source; 2] {
        let (first_binding, first_var) = (self.out.bindings.len(), self.out.vars.len());
        let mut inst = Inst::blank(op, None);
        let is_alu = (op.is(Tag::Valu) || op.is(Tag::Salu)) && !op.is(Tag::Matrix);
        if !is_alu || self.take_sources(&mut inst, sources).is_none() {
            self.out.bindings.truncate(first_binding);
            self.out.vars.truncate(first_var);
            let request = Request { op, sources, old: None, vcc: None, modifiers: &[] };
            return self.emit_with_moves(request, destination);
        }
        let (results, essential) = self.bind_results(&mut inst, destination, 0);
        let details = self.out.keep_operands(inst.operands());
        self.out.push(Action::Run(op, details), first_binding, essential);
        results
    }

    #[inline(always)]
    fn take_sources(&mut self, inst: &mut Inst, sources: &[Source]) -> Option<()> {
        let (op, first_binding) = (inst.op, self.out.bindings.len());
        let (infos, operands) = (op.info().operands(), inst.operands_mut());
        let first = infos.iter().take_while(|info| info.written).count();
        let (mut literals, mut scalars) = (0, 0);
        for (position, source) in (first..infos.len()).zip(sources) {
            match self.take(op, position, &infos[position], source, &mut operands[position])? {
                Taken::Variables(bank) => scalars += usize::from(bank == Bank::Scalar),
                Taken::Literal => literals += 1,
                Taken::InItsField => {}
            }
        }
        if always_fits(op, literals, scalars) {
            return Some(());
        }
        let placed = |it: &Binding| Some((it.operand?.into(), it.bank, it.count));
        let sources = self.out.bindings[first_binding..].iter().filter_map(placed);
        self.rehearsals.check(self.target, inst, sources).ok()
    }

    /// Binds a source, or writes it into `operand`.
    #[inline(always)]
    fn take(
        &mut self,
        op: Op,
        position: usize,
        info: &OperandInfo,
        source: &Source,
        operand: &mut Operand,
    ) -> Option<Taken> {
        if source.even || info.data == Data::F16 {
            return None;
        }
        operand.neg = source.negate;
        let value = match self.absorb_signs(source.what, info, operand) {
            What::Node(id) if !matches!(self.graph[id].kind, Kind::Escape) => {
                self.values[id.index()]
            }
            What::Parts(span) => span,
            What::Number(bits) => return self.take_dword(bits as u32, info, operand),
            What::Special(file) => {
                operand.value = Value::Reg(Reg::new(file, 0, info.dwords(self.mask_dwords)));
                return Some(Taken::InItsField);
            }
            _ => return None,
        };
        let bank = match *self.parts_of(value) {
            [Part::Var(var)] => self.out.bank(var),
            [Part::Var(low), high] if self.is_in(high, self.out.bank(low)) => self.out.bank(low),
            [Part::Constant(bits)] => return self.take_dword(bits, info, operand),
            _ => return None,
        };
        let is_welcome = match bank {
            Bank::Vector => preferred_bank(info) == bank,
            Bank::Scalar => info.accepts(OperandKind::Sgpr),
        };
        is_welcome.then(|| {
            let reach = self.reach(op, info);
            self.bind_within(value, Use::Read, Constraint::None, reach, Some(position));
            Taken::Variables(bank)
        })
    }

    fn take_dword(&self, bits: u32, info: &OperandInfo, operand: &mut Operand) -> Option<Taken> {
        if info.data == Data::LaneMask || info.dwords(self.mask_dwords) != 1 {
            None
        } else if self.put_constant(bits.into(), info, operand) {
            Some(Taken::InItsField)
        } else {
            info.accepts(OperandKind::Literal).then_some(Taken::Literal)
        }
    }
}
