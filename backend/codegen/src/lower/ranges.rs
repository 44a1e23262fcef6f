//! Facts about parameters and phis that the graph cannot find for itself: the values that a loop's
//! counter takes, the alignment of a pointer, and the buffers that a kernel only reads.

use gfxc_ir::{
    BinaryOp, Block, CastOp, Function, InstId, IntPredicate, Op, ParamFlags, Type, Value,
};

use super::Lowerer;
use crate::graph::{Id, Size};

/// By instruction: whether it points into a `noalias` argument that the kernel never writes.
pub fn read_only_pointers(function: &Function) -> Vec<bool> {
    let is_apart = |param: &gfxc_ir::Param| param.attributes.flags.contains(ParamFlags::NOALIAS);
    if !function.is_kernel() || !function.params.iter().any(is_apart) {
        return Vec::new();
    }
    let mut is_read_only: Vec<bool> = function.params.iter().map(is_apart).collect();
    let mut roots: Vec<Option<u32>> = (0..function.params.len() as u32).map(Some).collect();
    roots.resize(function.insts.len(), None);
    let derives = |id: InstId| {
        matches!(function[id].op, Op::GetElementPtr(_) | Op::Cast(CastOp::AddrSpaceCast))
    };
    let placed = || function.blocks.iter().flatten().copied();
    for id in placed().filter(|&id| derives(id)) {
        roots[id.index()] = function.operands(id)[0].as_inst().and_then(|from| roots[from.index()]);
    }
    for id in placed().filter(|&id| !derives(id) && !matches!(function[id].op, Op::Load(_))) {
        for root in function.operands(id).iter().filter_map(|it| roots[it.as_inst()?.index()]) {
            is_read_only[root as usize] &=
                function.params[root as usize].attributes.flags.contains(ParamFlags::READONLY);
        }
    }
    roots.into_iter().map(|root| root.is_some_and(|root| is_read_only[root as usize])).collect()
}

impl Lowerer<'_> {
    pub(super) fn note_alignments(&mut self) {
        for (index, param) in self.function.params.iter().enumerate() {
            let points_to_copy =
                param.attributes.flags.intersects(ParamFlags::BYVAL | ParamFlags::BYREF);
            if let Some(align) = param
                .attributes
                .align
                .filter(|_| !points_to_copy && self.module.types.is_pointer(param.ty))
                && let Ok(pointer) = self.scalar(InstId::new(index).into())
                && self.build.graph[pointer].size == Size::QWORD
            {
                self.build.graph.restrict(pointer, u32::MAX.unbounded_shl(align.log2.into()));
            }
        }
    }

    /// Bounds `parameter`, if `phi` counts up from one constant to another.
    pub(super) fn note_counter(&mut self, header: Block, phi: InstId, parameter: Id) -> Option<()> {
        let (function, shape) = (self.function, &self.function.shape);
        let latch = shape.loops[shape.innermost_loop[header.index()]?.index()];
        let latch =
            (latch.header == header && function[phi].ty == Type::I32).then_some(latch.latch)?;
        let small =
            |value: Value| self.module.int_of(value).filter(|&it| it < 1 << 30).map(|it| it as u32);
        let from =
            |backward: bool| Some(function.incoming(phi).find(|it| (it.1 == latch) == backward)?.0);
        let (first, next) = (small(from(false)?)?, from(true)?);
        let step = match (function[next.as_inst()?].op, function.operands(next.as_inst()?)) {
            (Op::Binary(BinaryOp::Add), &[counter, step]) if counter == phi.into() => {
                small(step).filter(|&it| it > 0)?
            }
            _ => return None,
        };
        // Each of these blocks is on every way round the loop.
        let before_latch = if let [only] = shape.predecessors[latch] { only } else { header };
        let highest = [header, before_latch].into_iter().find_map(|block| {
            let &[condition, if_true, if_false] = function.operands(function.terminator(block))
            else {
                return None;
            };
            let [on_true, on_false] =
                [if_true, if_false].map(|to| (header..=latch).contains(&to.block()));
            let (Op::ICmp(predicate), &[tested, end]) =
                (function[condition.as_inst()?].op, function.operands(condition.as_inst()?))
            else {
                return None;
            };
            let end = small(end).filter(|&end| end > first)?;
            let stops = match (predicate, on_true, on_false) {
                (IntPredicate::Ult | IntPredicate::Slt, true, false) => true,
                (IntPredicate::Ne, true, false) | (IntPredicate::Eq, false, true) => {
                    (end - first).is_multiple_of(step)
                }
                _ => false,
            };
            (stops && (tested == next || tested == phi.into()))
                .then(|| if tested == next { end - 1 } else { end - 1 + step })
        })?;
        self.build.graph.restrict_to_steps(parameter, first | step, highest);
        Some(())
    }
}
