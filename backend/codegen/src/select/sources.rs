//! Values during selection: lists of variables and constants, and the copies between banks.

use gfxc_mc::{Reg, SymbolRef};
use gfxc_targets::isa::{Op, RegisterFile};
use smallvec::SmallVec;

use super::Selector;
use super::emit::Destination;
use crate::graph::{Id, Kind, Size};
use crate::machine::{Bank, Var};
use crate::uniformity::Level;

/// One dword of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Var(Var),
    Constant(u32),
}

/// A stretch of [`Selector::parts`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    start: u32,
    pub len: u8,
}

impl Span {
    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.len)
    }

    pub fn part(self, index: u8) -> Span {
        Span { start: self.start + u32::from(index), len: 1 }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum What {
    Node(Id),
    Parts(Span),
    /// As wide as the operand that takes it.
    Number(u64),
    /// As wide as the operand that takes it.
    Special(RegisterFile),
    Register(Reg),
    Symbol(SymbolRef),
    Off,
}

/// Anything that can be an instruction's operand.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub what: What,
    pub negate: bool,
    pub even: bool,
}

impl Source {
    pub const OFF: Source = Source::new(What::Off);
    pub const EXEC: Source = Source::new(What::Special(RegisterFile::Exec));

    pub const fn new(what: What) -> Source {
        Source { what, negate: false, even: false }
    }

    pub const fn number(bits: u64) -> Source {
        Source::new(What::Number(bits))
    }
}

impl From<Id> for Source {
    fn from(id: Id) -> Source {
        Source::new(What::Node(id))
    }
}

impl From<Span> for Source {
    fn from(span: Span) -> Source {
        Source::new(What::Parts(span))
    }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn parts_of(&self, span: Span) -> &[Part] {
        &self.parts[span.range()]
    }

    pub(super) fn store(&mut self, parts: &[Part]) -> Span {
        self.parts.extend_from_slice(parts);
        Span { start: (self.parts.len() - parts.len()) as u32, len: parts.len() as u8 }
    }

    #[inline]
    pub(super) fn fresh(&mut self, bank: Bank, dwords: u8) -> Span {
        let start = self.parts.len() as u32;
        let diverges = bank == Bank::Vector
            && self.levels.get(self.current.index()) == Some(&Level::Divergent);
        for _ in 0..dwords {
            self.parts.push(Part::Var(self.out.new_var(bank)));
            self.is_divergent.push(diverges);
        }
        Span { start, len: dwords }
    }

    pub(super) fn number_parts(&mut self, bits: u64, dwords: u8) -> Span {
        let start = self.parts.len() as u32;
        let dword = |index| Part::Constant(bits.unbounded_shr(32 * u32::from(index)) as u32);
        self.parts.extend((0..dwords).map(dword));
        Span { start, len: dwords }
    }

    /// One value from several dwords.
    pub(super) fn join(&mut self, dwords: impl Iterator<Item = Source>) -> Span {
        let mut parts: SmallVec<[Part; 4]> = SmallVec::new();
        for source in dwords {
            let span = self.resolve(source, 1);
            parts.push(self.parts_of(span)[0]);
        }
        self.store(&parts)
    }

    #[inline]
    pub(super) fn resolve(&mut self, source: Source, dwords: u8) -> Span {
        match source.what {
            What::Node(id) if !matches!(self.graph[id].kind, Kind::Escape) => {
                self.values[id.index()]
            }
            What::Parts(span) => span,
            _ => self.materialize(source, dwords),
        }
    }

    fn materialize(&mut self, source: Source, dwords: u8) -> Span {
        match source.what {
            What::Node(id) if self.graph[id].size == Size::Mask => {
                let flag = self.values[id.index()].into();
                let mask = self.instruction(Op::VCmpNeU32, &[Source::number(0), flag]);
                self.resolve(mask, dwords)
            }
            What::Node(id) => self.values[id.index()],
            What::Parts(span) => span,
            What::Number(bits) => self.number_parts(bits, dwords),
            What::Off => self.number_parts(0, dwords),
            What::Special(_) | What::Register(_) | What::Symbol(_) => {
                let copy = self
                    .instruction(if dwords == 2 { Op::SMovB64 } else { Op::SMovB32 }, &[source]);
                self.resolve(copy, dwords)
            }
        }
    }

    #[inline]
    pub(super) fn constant_of(&self, span: Span) -> Option<u64> {
        match *self.parts_of(span) {
            [Part::Constant(low)] => Some(low.into()),
            [Part::Constant(low), Part::Constant(high)] => {
                Some(u64::from(high) << 32 | u64::from(low))
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn is_in(&self, part: Part, bank: Bank) -> bool {
        matches!(part, Part::Var(var) if self.out.bank(var) == bank)
    }

    #[inline]
    pub(super) fn uses_vectors(&self, span: Span) -> bool {
        self.parts_of(span).iter().any(|&part| self.is_in(part, Bank::Vector))
    }

    /// The source as variables of one bank. Only a uniform value may go to the scalar bank.
    pub(super) fn in_bank(&mut self, source: Source, dwords: u8, bank: Bank) -> Span {
        let span = self.resolve(source, dwords);
        self.span_in_bank(span, bank)
    }

    #[inline]
    pub(super) fn span_in_bank(&mut self, span: Span, bank: Bank) -> Span {
        let is_there = self.parts_of(span).iter().all(|&part| self.is_in(part, bank));
        if is_there { span } else { self.copy_to_bank(span, bank) }
    }

    fn copy_to_bank(&mut self, span: Span, bank: Bank) -> Span {
        let mut parts: SmallVec<[Part; 4]> = self.parts_of(span).into();
        for index in 0..span.len {
            let part = parts[usize::from(index)];
            if self.is_in(part, bank) {
                continue;
            }
            // The members of a tuple need a register each.
            let known = self.copies.get(&(part, bank)).copied();
            parts[usize::from(index)] = match known.filter(|known| !parts.contains(known)) {
                Some(known) => known,
                None => {
                    let copy = self.fresh(bank, 1);
                    self.is_divergent[self.out.banks.len() - 1] = false;
                    self.set(copy, span.part(index));
                    let copy = self.parts_of(copy)[0];
                    self.copies.insert((part, bank), copy);
                    copy
                }
            };
        }
        self.store(&parts)
    }

    pub(super) fn bank_of(&self, span: Span) -> Bank {
        if self.uses_vectors(span) { Bank::Vector } else { Bank::Scalar }
    }

    /// Gives variables a value: a dword, or a mask.
    pub(super) fn set(&mut self, to: Span, value: Span) {
        let bank = self.bank_of(to);
        if self.parts_of(value).iter().all(|&part| self.is_in(part, bank)) {
            return self.assign(to, value);
        }
        let op = match bank {
            Bank::Vector => Op::VMovB32,
            Bank::Scalar if self.uses_vectors(value) => Op::VReadfirstlaneB32,
            Bank::Scalar if to.len == 2 => Op::SMovB64,
            Bank::Scalar => Op::SMovB32,
        };
        self.instruction_to(Destination::Variables(to), op, &[value.into()]);
    }
}
