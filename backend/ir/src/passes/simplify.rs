//! Simplifies control flow: folds constant branches, drops unreachable blocks and trivial phis,
//! bypasses empty blocks and merges straight lines.
//!
//! Afterwards the blocks are in reverse post-order and a phi names each predecessor once. An empty
//! loop header always stays: bypassing it could fuse two loops, and so change which lanes run together.

use super::fold;
use crate::cfg::{self, Search};
use crate::edit::Replacements;
use crate::*;

/// Each round is linear and can enable another. Real code settles in two or three.
const MOST_ROUNDS: usize = 16;
/// How many operations deep a condition is evaluated.
const DEPTH: u32 = 3;

pub fn run(module: &Module, function: &mut Function) {
    if function.blocks.len() <= 1 {
        return;
    }
    drop_unreachable(function);
    for _ in 0..MOST_ROUNDS {
        let moved_edges = fold_branches(module, function) | bypass_empty_blocks(function);
        if moved_edges {
            drop_unreachable(function);
        }
        let removed_phis = remove_trivial_phis(function);
        if !(merge_chains(function) || removed_phis || moved_edges) {
            break;
        }
    }
}

fn drop_unreachable(function: &mut Function) {
    let search = Search::new(function);
    for block in function.block_ids().filter(|&block| !search.reaches(block)) {
        function[block].clear();
    }
    function.reconnect_phis(|block| block);
    function.renumber(&search.order);
}

fn fold_branches(module: &Module, function: &mut Function) -> bool {
    let mut changed = false;
    for block in function.block_ids() {
        let id = function.terminator(block);
        let target = match (function[id].op, function.operands(id)) {
            (Op::Branch, &[condition, if_true, if_false]) => decide(module, function, condition)
                .map(|taken| if taken { if_true } else { if_false }),
            (Op::Switch, &[value, default, ref cases @ ..]) => {
                known(module, function, value, DEPTH).map(|value| {
                    let case = cases.chunks(2).find(|case| module.int_of(case[0]) == Some(value));
                    case.map_or(default, |case| case[1])
                })
            }
            _ => None,
        };
        if let Some(target) = target {
            function.make_jump(id, target.block());
            changed = true;
        }
    }
    changed
}

/// The value of a condition that a few operations make from constants. Inlining and promotion leave many.
fn decide(module: &Module, function: &Function, condition: Value) -> Option<bool> {
    let value =
        if module.is_undefined(condition) { 0 } else { known(module, function, condition, DEPTH)? };
    Some(value != 0)
}

fn known(module: &Module, function: &Function, value: Value, depth: u32) -> Option<u128> {
    let Some(id) = value.as_inst() else { return module.int_of(value) };
    let (inst, operands) = (&function[id], function.operands(id));
    if matches!(inst.op, Op::Load(_)) && !inst.flags.contains(Flags::VOLATILE) {
        return constant_at(module, operands[0].as_const()?, inst.ty);
    }
    if depth == 0
        || !module.types.is_int(inst.ty)
        || !matches!(inst.op, Op::ICmp(_) | Op::Binary(_) | Op::Cast(_))
    {
        return None;
    }
    let first = known(module, function, operands[0], depth - 1)?;
    let second = operands.get(1).and_then(|&second| known(module, function, second, depth - 1));
    let types = [function.type_of(&module.constants, operands[0]), inst.ty];
    let widths = types.map(|ty| module.types.bits(ty));
    fold::evaluate(inst.op, widths, Some(first), second)
}

/// The integer that a constant global holds. ROCm's libraries test such globals, and keep code for
/// other processors behind the tests.
fn constant_at(module: &Module, pointer: Const, ty: Type) -> Option<u128> {
    let ConstKind::Address(name) = module.constants[pointer].kind else { return None };
    let Definition::Global(index) = module.definition(name)? else { return None };
    let global = &module.globals[index as usize];
    let may_change = !global.is_constant
        || global.externally_initialized
        || matches!(global.linkage, Linkage::Weak | Linkage::LinkOnce);
    module.int_of(global.initializer.filter(|_| global.ty == ty && !may_change)?.into())
}

/// Sends edges past blocks that only jump to a block without phis, and turns branches with one target into jumps.
/// An empty block before phis stays, as its edge would have to be split again.
fn bypass_empty_blocks(function: &mut Function) -> bool {
    let mut destination: Vec<Block> = function.block_ids().collect();
    let mut is_header = vec![false; function.blocks.len()];
    let mut changed = false;
    for block in function.block_ids().rev() {
        let id = function.terminator(block);
        for operand in function.operands_mut(id) {
            if let Some(target) = operand.as_block() {
                is_header[target.index()] |= target <= block;
                changed |= destination[target.index()] != target;
                *operand = destination[target.index()].into();
            }
        }
        let Some(target) = function.successors(block).next() else { continue };
        if function.successors(block).any(|other| other != target) {
            continue;
        }
        if function[id].op != Op::Jump {
            function.make_jump(id, target);
            changed = true;
        }
        let is_empty = function[block].len() == 1 && !is_header[block.index()];
        if is_empty && target > block && function[function[target][0]].op != Op::Phi {
            destination[block.index()] = target;
        }
    }
    changed
}

/// Replaces the phis that can have only one value. In reverse post-order, one sweep is enough outside loops.
fn remove_trivial_phis(function: &mut Function) -> bool {
    let mut replacements = Replacements::default();
    for &phi in function.block_ids().flat_map(|block| function.phis(block)) {
        let mut values = (function.incoming(phi).map(|(value, _)| replacements.resolve(value)))
            .filter(|&value| value != phi.into());
        if let Some(first) = values.next()
            && values.all(|value| value == first)
        {
            replacements.insert(phi, first);
        }
    }
    replacements.apply(function)
}

/// Appends to each block that ends in a jump the target, if nothing else leads there.
fn merge_chains(function: &mut Function) -> bool {
    let predecessors = cfg::predecessors(function);
    let mut last_merged: Vec<Block> = function.block_ids().collect();
    let mut kept = Vec::with_capacity(function.blocks.len());
    for block in function.block_ids() {
        if function[block].is_empty() {
            continue;
        }
        kept.push(block);
        while function[function.terminator(block)].op == Op::Jump {
            let target = function.operands(function.terminator(block))[0].block();
            if predecessors[target].len() != 1 {
                break;
            }
            let insts = std::mem::take(&mut function[target]);
            function[block].pop();
            function[block].extend(insts);
            last_merged[block.index()] = target;
        }
    }
    let changed = kept.len() != function.blocks.len();
    if changed {
        function.reconnect_phis(|block| last_merged[block.index()]);
        function.renumber(&kept);
    }
    changed
}
