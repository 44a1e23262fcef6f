//! Addresses: of globals, of `alloca`s, and from `getelementptr`.

use gfxc_ir::{GepStep, Result, Symbol, Type, Value, address_space};
use gfxc_targets::select::{IrOp, ValueType};
use smallvec::SmallVec;

use super::Lowerer;
use super::indices::Sum;
use super::integers::Width;
use super::values::Members;
use crate::graph::Id;

/// Offsets below this can be added in 32 bits, whether they are then taken as signed or not.
const NARROW: u64 = 1 << 31;

impl Lowerer<'_> {
    pub(super) fn address_of(&mut self, name: Symbol) -> Result<Id> {
        if let Some(offset) = self.lds.offset_of(name) {
            return Ok(self.build.dword(offset));
        }
        match self.symbols.data(name) {
            Some((index, is_external)) => Ok(self.build.symbol(index, is_external)),
            None => Err(self.unsupported(format_args!(
                "the address of `{}` here",
                self.module.display_name(name)
            ))),
        }
    }

    /// Adds the variable terms first and the constants last, where an instruction can take them.
    pub(super) fn element_address(
        &mut self,
        source: Type,
        ty: Type,
        operands: &[Value],
    ) -> Result<Members> {
        let space = self.module.types.address_space(ty).unwrap_or(address_space::FLAT);
        if address_space::index_bits(space) != address_space::pointer_bits(space) {
            return Err(self.unsupported_on("getelementptr", ty));
        }
        let width = self.integer(ty, "getelementptr")?;
        let (bases, lanes) = (self.value(operands[0])?, self.member_count(ty)?);
        let address = |lane: usize| {
            let (base, constant) = self.build.graph.split_offset(bases[lane.min(bases.len() - 1)]);
            let (uniform_base, lane_offset) = self.split_lane_offset(base);
            let is_uniform = !self.build.graph[uniform_base].varies;
            let mut sum = self.index_sum(
                source,
                operands,
                Sum::new(width.bits, lane, is_uniform || width.bits == 32),
            )?;
            let mut base_and_offset = (uniform_base, lane_offset);
            if width.bits > 32 && !(is_uniform && self.lanes_stay_narrow(&sum, lane_offset)) {
                if is_uniform && sum.terms.len() > 1 {
                    sum = self.index_sum(source, operands, Sum::new(width.bits, lane, false))?;
                }
                base_and_offset = (base, None);
            }
            let constant = sum.constant.wrapping_add(constant as u64);
            let variable = self.add_terms(base_and_offset, sum, width);
            Ok(self.op_with(IrOp::Add, width.ty, variable, constant))
        };
        (0..lanes).map(address).collect()
    }

    fn index_sum(&mut self, source: Type, operands: &[Value], mut sum: Sum) -> Result<Sum> {
        for step in self.module.gep_steps(source, operands[1..].iter().copied()) {
            match step {
                GepStep::Offset(bytes) => sum.constant = sum.constant.wrapping_add(bytes as u64),
                GepStep::Scaled { index, stride } => self.add_index(&mut sum, index, stride)?,
            }
        }
        Ok(sum)
    }

    /// An address as a uniform base and a narrow offset for each lane, if it is one.
    fn split_lane_offset(&self, address: Id) -> (Id, Option<Id>) {
        let graph = &self.build.graph;
        let split =
            graph.operands_if(address, IrOp::Add, ValueType::I64).and_then(|[base, offset, ..]| {
                let [low, ..] = graph.operands_if(offset, IrOp::Pair, ValueType::Void)?;
                let is_narrow = graph[offset].significant_bits < 32;
                (is_narrow && graph[low].varies && !graph[base].varies).then_some((base, Some(low)))
            });
        split.unwrap_or((address, None))
    }

    fn lanes_stay_narrow(&self, sum: &Sum, lane_offset: Option<Id>) -> bool {
        let graph = &self.build.graph;
        let by_lane = sum.terms.iter().filter(|term| graph[term.value].varies);
        let so_far = lane_offset.map_or(0, |offset| graph.ones(offset).into());
        by_lane.map(|term| term.highest(graph)).fold(so_far, u64::saturating_add) < NARROW
    }

    /// Adds first what changes least often. Narrow terms are summed in 32 bits, so that the result
    /// is a scalar base plus an offset for each lane.
    fn add_terms(
        &mut self,
        (mut base, mut lane_offset): (Id, Option<Id>),
        sum: Sum,
        width: Width,
    ) -> Id {
        let (graph, shape) = (&self.build.graph, &self.function.shape);
        let mut terms: SmallVec<[_; 8]> =
            sum.terms.iter().map(|term| (term.innermost_loop(graph, shape), *term)).collect();
        terms.sort_by_key(|(_, term)| (graph[term.value].anchor, graph[term.value].varies));
        let add = |this: &mut Self, ty, sum: &mut Option<Id>, bytes| {
            *sum = Some(sum.map_or(bytes, |sum| this.op(IrOp::Add, ty, [sum, bytes])));
        };
        // Each group is summed before it meets the base, since other bases may need the same sum.
        for group in terms.chunk_by(|a, b| a.0 == b.0) {
            let any_varies = group.iter().any(|(_, term)| self.build.graph[term.value].varies);
            let (mut wide, mut uniform) = (None, None);
            for (_, term) in group {
                let graph = &self.build.graph;
                let is_by_lane =
                    graph[term.value].varies || (any_varies && !term.is_large_and_uniform(graph));
                let narrow = if is_by_lane { &mut lane_offset } else { &mut uniform };
                let so_far = narrow.map_or(0, |sum| graph.ones(sum).into());
                if width.bits > 32 && term.highest(graph).saturating_add(so_far) < NARROW {
                    let bytes = self.op_with(IrOp::Mul, ValueType::I32, term.value, term.stride);
                    add(self, ValueType::I32, narrow, bytes);
                } else {
                    let index = self.resize(
                        term.value,
                        graph[term.value].size.bits(),
                        width.bits,
                        term.signed,
                    );
                    let bytes = self.op_with(IrOp::Mul, width.ty, index, term.stride);
                    add(self, width.ty, &mut wide, bytes);
                }
            }
            if let Some(bytes) = uniform {
                let bytes = self.resize(bytes, 32, 64, false);
                add(self, width.ty, &mut wide, bytes);
            }
            base = wide.map_or(base, |bytes| self.op(IrOp::Add, width.ty, [base, bytes]));
        }
        let Some(bytes) = lane_offset else { return base };
        let bytes = self.resize(bytes, 32, 64, false);
        self.op(IrOp::Add, width.ty, [base, bytes])
    }
}
