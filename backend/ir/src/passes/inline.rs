//! Inlines every call to a defined function.
//!
//! Bodies are copied from the top down, and only into functions that will remain, so the work is in
//! proportion to the result. Its size is worked out first, by the search that also finds recursion.

use super::intrinsics::Intrinsics;
use super::reachable::{self, Calls};
use super::{allocas, with_function};
use crate::*;

/// Gives the indices of the functions that changed.
pub fn run(module: &mut Module, intrinsics: &mut Intrinsics) -> Result<Vec<usize>> {
    if module.functions.iter().all(|function| calls(module, function).next().is_none()) {
        return Ok(Vec::new());
    }
    let needed = reachable::find_needed(module, Calls::Inlined).functions;
    let has_calls = |index: usize| calls(module, &module.functions[index]).next().is_some();
    let callers: Vec<usize> =
        (0..needed.len()).filter(|&index| needed[index] && has_calls(index)).collect();
    check_sizes(module, &callers)?;
    for &index in &callers {
        with_function(module, index, |module, function| {
            Inliner::new(module, function, intrinsics).run()
        });
    }
    Ok(callers)
}

fn defined_callee(module: &Module, inst: &Inst) -> Option<usize> {
    let Op::Call { callee: Callee::Direct(name), .. } = inst.op else { return None };
    let Definition::Function(index) = module.definition(name)? else { return None };
    module.functions[index as usize].is_defined().then_some(index as usize)
}

/// The callee and the offset of each call that is to be inlined.
fn calls(module: &Module, function: &Function) -> impl Iterator<Item = (usize, u32)> {
    function
        .placed()
        .filter_map(move |id| Some((defined_callee(module, &function[id])?, function[id].offset)))
}

fn check_sizes(module: &Module, callers: &[usize]) -> Result<()> {
    let name = |index: usize| module.display_name(module.functions[index].name);
    let mut sizes: Vec<Option<u64>> = vec![None; module.functions.len()];
    let mut entered = vec![false; module.functions.len()];
    let mut added = 0u64;
    for &caller in callers {
        let mut stack = vec![(caller, calls(module, &module.functions[caller]))];
        entered[caller] = true;
        while let Some((index, remaining)) = stack.last_mut() {
            match remaining.next() {
                Some((callee, _)) if sizes[callee].is_some() => {}
                Some((callee, offset)) if entered[callee] => {
                    return Err(Error::new(
                        offset,
                        format!("the recursive call to `{}` is not supported", name(callee)),
                    ));
                }
                Some((callee, _)) => {
                    entered[callee] = true;
                    stack.push((callee, calls(module, &module.functions[callee])));
                }
                None => {
                    let function = &module.functions[*index];
                    let own =
                        function.placed().map(|id| 1 + function.operands(id).len() as u64).sum();
                    let inner = calls(module, function).filter_map(|(callee, _)| sizes[callee]);
                    sizes[*index] = Some(inner.fold(own, u64::saturating_add));
                    stack.pop();
                }
            }
        }
        for (callee, offset) in calls(module, &module.functions[caller]) {
            added = added.saturating_add(sizes[callee].unwrap_or_default());
            if added > limits::INLINED_SIZE {
                let (callee, limit) = (name(callee), limits::INLINED_SIZE);
                let message = format!(
                    "inlining `{callee}` passes the limit of {limit} instructions and operands"
                );
                return Err(Error::new(offset, message));
            }
        }
    }
    Ok(())
}

struct Inliner<'a> {
    module: &'a mut Module,
    function: &'a mut Function,
    intrinsics: &'a mut Intrinsics,
    /// By block: the block that it was cut from, which is the one that phis name.
    origin: Vec<Block>,
    /// By instruction of the callee: its value in the caller.
    copies: Vec<Value>,
}

impl<'a> Inliner<'a> {
    fn new(
        module: &'a mut Module,
        function: &'a mut Function,
        intrinsics: &'a mut Intrinsics,
    ) -> Inliner<'a> {
        Inliner {
            origin: function.block_ids().collect(),
            module,
            function,
            intrinsics,
            copies: Vec::new(),
        }
    }

    /// Copied blocks go at the end, where this reaches them in turn.
    fn run(mut self) {
        let mut next = 0;
        while next < self.function.blocks.len() {
            let mut current = Block::new(next);
            for id in std::mem::take(&mut self.function[current]) {
                match defined_callee(self.module, &self.function[id]) {
                    Some(callee) => current = self.inline(current, id, callee),
                    None => self.function[current].push(id),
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
