//! Chooses the functions to inline, and copies their bodies over the calls to them.
//!
//! The choice is made from the bottom of the call graph up, with the size that each function will have.
//! Bodies are then copied from the top down, and only into functions that will remain, so the work is in
//! proportion to the result.

use super::call_graph::{CallGraph, defined_callee};
use super::intrinsics::Intrinsics;
use super::{allocas, reachable, with_function};
use crate::*;

/// A function of up to this many instructions and operands costs less than a call to it.
const SMALL_SIZE: u64 = 256;
/// Instructions and operands that the extra copies of a larger function may add up to.
const GROWTH_BUDGET: u64 = 2_000;

/// Which calls to defined functions are inlined. Never those to a recursive function, or to one that
/// grows its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    Everything,
    /// Leaves out `noinline` functions, and large ones with several callers.
    Selective,
}

/// Gives the indices of the functions that changed.
pub fn run(
    module: &mut Module,
    intrinsics: &mut Intrinsics,
    inlining: Inlining,
) -> Result<Vec<usize>> {
    if module.functions.len() < 2 {
        return Ok(Vec::new());
    }
    let graph = CallGraph::of(module);
    if graph.calls.iter().all(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let sizes = choose(module, &graph, inlining);
    let inlined: Vec<bool> = sizes.iter().map(Option::is_some).collect();
    let needed = reachable::find_needed(module, &inlined).functions;
    let changes = |index: usize| graph.calls[index].iter().any(|&(callee, _)| inlined[callee]);
    let callers: Vec<usize> =
        (0..needed.len()).filter(|&index| needed[index] && changes(index)).collect();
    let mut added = 0u64;
    for &(callee, offset) in callers.iter().flat_map(|&caller| &graph.calls[caller]) {
        added = added.saturating_add(sizes[callee].unwrap_or(0));
        if added > limits::INLINED_SIZE {
            let (callee, limit) =
                (module.display_name(module.functions[callee].name), limits::INLINED_SIZE);
            let message = format!(
                "inlining `{callee}` passes the limit of {limit} instructions and operands"
            );
            return Err(Error::new(offset, message));
        }
    }
    for &index in &callers {
        with_function(module, index, |module, function| {
            let origin = function.block_ids().collect();
            let (inlined, copies) = (&inlined[..], Vec::new());
            Inliner { module, function, intrinsics, inlined, origin, copies }.run()
        });
    }
    Ok(callers)
}

/// By function: its size with its own calls inlined, if it is to be inlined.
fn choose(module: &Module, graph: &CallGraph, inlining: Inlining) -> Vec<Option<u64>> {
    let mut copies: Vec<u64> =
        module.functions.iter().map(|function| reachable::is_exported(function).into()).collect();
    graph.calls.iter().flatten().for_each(|&(callee, _)| copies[callee] += 1);
    let mut sizes = vec![None; module.functions.len()];
    for &index in graph.bottom_up.iter().filter(|&&index| !graph.is_recursive[index]) {
        let function = &module.functions[index];
        if function.placed().any(|id| matches!(function[id].op, Op::DynamicAlloca { .. })) {
            continue;
        }
        let own = function.placed().map(|id| 1 + function.operands(id).len() as u64).sum();
        let inner = graph.calls[index].iter().filter_map(|&(callee, _)| sizes[callee]);
        let size = inner.fold(own, u64::saturating_add);
        let has = |attribute| module.attribute(function, attribute).is_some();
        let is_cheap = size <= SMALL_SIZE
            || size.saturating_mul(copies[index].saturating_sub(1)) <= GROWTH_BUDGET;
        let cannot_be_called =
            function.is_kernel() || function.variadic || module.is_kernel_body(function);
        let is_chosen = inlining == Inlining::Everything
            || cannot_be_called
            || has("alwaysinline")
            || (is_cheap && !has("noinline"));
        sizes[index] = is_chosen.then_some(size);
    }
    sizes
}

struct Inliner<'a> {
    module: &'a mut Module,
    function: &'a mut Function,
    intrinsics: &'a mut Intrinsics,
    /// By function.
    inlined: &'a [bool],
    /// By block: the block that it was cut from, which is the one that phis name.
    origin: Vec<Block>,
    /// By instruction of the callee: its value in the caller.
    copies: Vec<Value>,
}

impl Inliner<'_> {
    /// Copied blocks go at the end, where this reaches them in turn.
    fn run(mut self) {
        let mut next = 0;
        while next < self.function.blocks.len() {
            let mut current = Block::new(next);
            for id in std::mem::take(&mut self.function[current]) {
                match defined_callee(self.module, &self.function[id]) {
                    Some(callee) if self.inlined[callee] => {
                        current = self.inline(current, id, callee)
                    }
                    _ => self.function[current].push(id),
                }
            }
            next += 1;
        }
        self.function.reconnect_phis(|block| self.origin[block.index()]);
        allocas::gather_in_entry(self.function);
    }

    /// Ends `block` with the body of the callee, and gives the block that follows. The call becomes its phi.
    fn inline(&mut self, block: Block, call: InstId, callee: usize) -> Block {
        self.pass_arguments(block, call, callee);
        let (callee, function) = (&self.module.functions[callee], &mut *self.function);
        let offset = function[call].offset;
        let after = function.add_block();
        self.origin.push(self.origin[block.index()]);
        let copy_of = |block: Block| Block(after.0 + 1 + block.0);
        function.append_jump(block, copy_of(Block::ENTRY), offset);
        for (position, id) in callee.placed().enumerate() {
            self.copies[id.index()] = InstId::new(function.insts.len() + position).into();
        }
        let (mut operands, mut results) = (Vec::new(), Vec::new());
        for source in callee.block_ids() {
            let copy = function.add_block();
            self.origin.push(copy);
            for &id in &callee[source] {
                operands.clear();
                operands.extend(callee.operands(id).iter().map(|&operand| match operand.kind() {
                    ValueKind::Inst(id) => self.copies[id.index()],
                    ValueKind::Block(block) => copy_of(block).into(),
                    ValueKind::Const(_) => operand,
                }));
                if callee[id].op == Op::Return {
                    results.extend(operands.iter().flat_map(|&result| [result, copy.into()]));
                    function.append_jump(copy, after, callee[id].offset);
                } else {
                    function.append(copy, callee[id], &operands);
                }
            }
        }
        if callee.return_type != Type::VOID {
            function[call] = Inst::new(Op::Phi, callee.return_type, offset);
            function.set_operands(call, &results);
            function[after].push(call);
        }
        after
    }

    fn pass_arguments(&mut self, block: Block, call: InstId, callee: usize) {
        let count = self.module.functions[callee].insts.len();
        if self.copies.len() < count {
            self.copies.resize(count, call.into());
        }
        for position in 0..self.module.functions[callee].params.len() {
            let param = self.module.functions[callee].params[position];
            let argument = self.function.operands(call)[position];
            self.copies[position] = match param.attributes.pointee {
                Some(ty) if param.attributes.flags.contains(ParamFlags::BYVAL) => {
                    self.copy_argument(block, argument, param, ty, self.function[call].offset)
                }
                _ => argument,
            };
        }
    }

    /// The callee's own copy of a `byval` argument.
    fn copy_argument(
        &mut self,
        block: Block,
        argument: Value,
        param: Param,
        ty: Type,
        offset: u32,
    ) -> Value {
        let module = &mut *self.module;
        let align = param.attributes.align.unwrap_or(Align::of(module.types.align(ty)));
        let alloca = Inst::new(Op::Alloca { ty, align }, param.ty, offset);
        let copy = self.function.append(block, alloca, &[module.int(Type::I32, 1)]).into();
        let attributes = CallAttributes::new(module.call_attributes.len());
        let aligned = |align| ParamAttributes { align, ..ParamAttributes::default() };
        module
            .call_attributes
            .extend([Some(align), param.attributes.align, None, None].map(aligned));
        let space = module.types.address_space(param.ty).unwrap_or_default();
        let op = Op::Call { callee: self.intrinsics.copy(module, space, space), attributes };
        let operands = [
            copy,
            argument,
            module.int(Type::I64, module.types.size(ty).into()),
            module.int(Type::I1, 0),
        ];
        self.function.append(block, Inst::new(op, Type::VOID, offset), &operands);
        copy
    }
}
