//! Takes the index of a `getelementptr` apart into a sum, so that its constant, uniform and
//! loop-invariant parts can each be added where that costs least.
//!
//! An index that is narrower than the address is extended, so an operation in it is opened only if
//! it cannot wrap: by its flags, or by the bits that its operands can have.

use gfxc_ir::{BinaryOp, CastOp, Flags, LoopId, Op, Result, Shape, Value};
use gfxc_targets::select::{IrOp, ValueType};
use smallvec::SmallVec;

use super::Lowerer;
use crate::graph::{Graph, Id, Kind, Size};

/// How many operations deep an index is opened.
const DEPTH: u32 = 7;
/// A few terms below this size still fit in the offset of a lane.
const LARGE: u64 = 1 << 26;

/// A value of one or two dwords, times a number of bytes.
#[derive(Clone, Copy)]
pub struct Term {
    pub value: Id,
    /// How it is extended, if it is narrower than the address.
    pub signed: bool,
    pub stride: u64,
}

impl Term {
    /// The most bytes that it can stand for.
    pub fn highest(&self, graph: &Graph) -> u64 {
        match graph[self.value].size {
            Size::DWORD => u64::from(graph.ones(self.value)).saturating_mul(self.stride),
            _ => u64::MAX,
        }
    }

    /// Whether it belongs in a scalar base, and not in the offsets of the lanes.
    pub fn is_large_and_uniform(&self, graph: &Graph) -> bool {
        !graph[self.value].varies && self.highest(graph) >= LARGE
    }

    /// The innermost loop in which it changes.
    pub fn innermost_loop(&self, graph: &Graph, shape: &Shape) -> Option<LoopId> {
        shape.innermost_loop[graph[self.value].anchor.index()]
    }
}

pub struct Sum {
    pub terms: SmallVec<[Term; 8]>,
    pub constant: u64,
    address_bits: u32,
    /// Which of a vector of addresses it is.
    lane: usize,
    /// Whether a sum of two values is opened, and not only that of a value and a constant.
    opens_sums: bool,
}

impl Sum {
    pub fn new(address_bits: u32, lane: usize, opens_sums: bool) -> Sum {
        Sum { terms: SmallVec::new(), constant: 0, address_bits, lane, opens_sums }
    }

    fn progress(&self) -> (usize, u64) {
        (self.terms.len(), self.constant)
    }
}

impl Lowerer<'_> {
    pub(super) fn add_index(&mut self, sum: &mut Sum, index: Value, stride: u64) -> Result<()> {
        self.open_value(sum, index, true, stride, DEPTH)
    }

    fn open_value(
        &mut self,
        sum: &mut Sum,
        index: Value,
        signed: bool,
        stride: u64,
        depth: u32,
    ) -> Result<()> {
        let (function, before) = (self.function, sum.progress());
        let bits = self.integer(self.type_of(index), "getelementptr")?.bits;
        let mut is_opened = false;
        if let Some(id) = index.as_inst().filter(|_| depth > 0 && bits > 1) {
            let (inst, operands) = (&function[id], function.operands(id));
            let is_exact = bits >= sum.address_bits
                || inst.flags.contains(if signed { Flags::NSW } else { Flags::NUW });
            let is_sum = match inst.op {
                Op::Binary(BinaryOp::Add) => is_exact,
                Op::Binary(BinaryOp::Or) => inst.flags.contains(Flags::DISJOINT),
                _ => false,
            };
            let small =
                || self.module.int_of(operands[1]).filter(|&it| is_exact && it < 1 << (bits - 1));
            let factor = match inst.op {
                Op::Binary(BinaryOp::Mul) => small().map(|it| it as u64),
                Op::Binary(BinaryOp::Shl) => {
                    small().filter(|&it| it < bits.into()).map(|it| 1 << it)
                }
                Op::Cast(CastOp::SExt) if signed => {
                    return self.open_value(sum, operands[0], true, stride, depth - 1);
                }
                Op::Cast(CastOp::ZExt) => {
                    let inner =
                        operands[0].as_inst().map_or(Flags::empty(), |it| function[it].flags);
                    let as_signed = inst.flags.contains(Flags::NNEG)
                        && inner & (Flags::NSW | Flags::NUW) == Flags::NSW;
                    return self.open_value(sum, operands[0], as_signed, stride, depth - 1);
                }
                _ => None,
            };
            if let Some(factor) = factor {
                self.open_value(sum, operands[0], signed, stride.wrapping_mul(factor), depth - 1)?;
                is_opened = true;
            } else if is_sum
                && (sum.opens_sums || operands.iter().any(|it| it.as_const().is_some()))
            {
                operands
                    .iter()
                    .try_for_each(|&it| self.open_value(sum, it, signed, stride, depth - 1))?;
                is_opened = true;
            }
        }
        if is_opened && self.keep_if_gained(sum, before) {
            return Ok(());
        }
        let members = self.value(index)?;
        let whole = if bits > 32 { sum.address_bits } else { 32 };
        let value = self.resize(members[sum.lane.min(members.len() - 1)], bits, whole, signed);
        self.open_node(sum, Term { value, signed, stride }, if is_opened { 0 } else { depth });
        Ok(())
    }

    fn open_node(&mut self, sum: &mut Sum, mut term: Term, depth: u32) {
        let (graph, before) = (&self.build.graph, sum.progress());
        if let Some([low, high, ..]) = graph.operands_if(term.value, IrOp::Pair, ValueType::Void)
            && graph.constant(high) == Some(0)
        {
            (term.value, term.signed) = (low, false);
        }
        if let Some(bits) = graph.constant(term.value) {
            let is_extended = term.signed && graph[term.value].size == Size::DWORD;
            let number = if is_extended { bits as i32 as u64 } else { bits };
            sum.constant = sum.constant.wrapping_add(number.wrapping_mul(term.stride));
            return;
        }
        if let (Kind::Operation(op, ValueType::I32), &[a, b], 1..) =
            (graph[term.value].kind, graph.operands(term.value), depth)
        {
            let [a_ones, b_ones] = [a, b].map(|it| u64::from(graph.ones(it)));
            let fits = |highest: u64| sum.address_bits == 32 || highest < 1 << 31;
            let is_sum =
                op == IrOp::Add || (matches!(op, IrOp::Or | IrOp::Xor) && a_ones & b_ones == 0);
            let factor = graph.constant(b).and_then(|it| match op {
                IrOp::Mul => Some(it),
                IrOp::Shl => Some(1 << (it % 32)),
                _ => None,
            });
            if let Some(factor) = factor.filter(|&factor| fits(a_ones * factor)) {
                self.open_node(
                    sum,
                    Term { value: a, stride: term.stride.wrapping_mul(factor), ..term },
                    depth - 1,
                );
            } else if is_sum
                && fits(a_ones + b_ones)
                && (sum.opens_sums || graph.constant(b).is_some())
            {
                [a, b]
                    .into_iter()
                    .for_each(|value| self.open_node(sum, Term { value, ..term }, depth - 1));
            }
        }
        if !self.keep_if_gained(sum, before) {
            sum.terms.push(term);
        }
    }

    /// Keeps what was added to `sum` since `before` if that found a constant, or terms of several
    /// kinds. Otherwise the value that was opened is better used whole.
    fn keep_if_gained(&self, sum: &mut Sum, before: (usize, u64)) -> bool {
        let (graph, shape) = (&self.build.graph, &self.function.shape);
        let is_wide = sum.address_bits > 32;
        let kind = |term: &Term| {
            (is_wide && term.is_large_and_uniform(graph), term.innermost_loop(graph, shape))
        };
        let added = &sum.terms[before.0..];
        let has_gained =
            sum.constant != before.1 || added.iter().any(|term| kind(term) != kind(&added[0]));
        if !has_gained {
            sum.terms.truncate(before.0);
        }
        has_gained
    }
}
