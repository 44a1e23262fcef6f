//! Gives a function one return block, which every block can reach.

use crate::cfg::{self, Search};
use crate::*;

pub fn unify(module: &mut Module, function: &mut Function) {
    let is_exit = |&block: &Block| {
        matches!(function[function.terminator(block)].op, Op::Return | Op::Unreachable)
    };
    let mut exits: Vec<Block> = function.block_ids().filter(is_exit).collect();
    exits.extend(open_endless_loops(module, function, &exits));
    let ty = function.return_type;
    let mut incoming = Vec::new();
    for &block in &exits {
        let id = function.terminator(block);
        if function[id].op == Op::Unreachable {
            function[id].op = Op::Return;
            if ty != Type::VOID {
                function.set_operands(id, &[module.constant(ty, ConstKind::Poison)]);
            }
        }
        incoming.extend(function.operands(id).iter().flat_map(|&result| [result, block.into()]));
    }
    let [.., _, last] = exits[..] else { return };
    let offset = function[function.terminator(last)].offset;
    let exit = function.add_block();
    let result =
        (ty != Type::VOID).then(|| function.merge(exit, Inst::new(Op::Phi, ty, offset), &incoming));
    function.append(exit, Inst::new(Op::Return, Type::VOID, offset), result.as_slice());
    for &block in &exits {
        function.make_jump(function.terminator(block), exit);
    }
}

/// Puts an exit that is never taken on each backward edge from which no exit can be reached. Gives the new exits.
fn open_endless_loops(module: &mut Module, function: &mut Function, exits: &[Block]) -> Vec<Block> {
    let predecessors = cfg::predecessors(function);
    let mut reaches_exit = vec![false; function.blocks.len()];
    let mut pending = exits.to_vec();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reaches_exit[block.index()], true) {
            pending.extend(&predecessors[block]);
        }
    }
    let mut new_exits = Vec::new();
    if !reaches_exit.contains(&false) {
        return new_exits;
    }
    let search = Search::new(function);
    let mut origin: Vec<Block> = function.block_ids().collect();
    for header in function.block_ids().filter(|block| !reaches_exit[block.index()]) {
        for &from in predecessors[header].iter().filter(|&&from| search.is_backward(from, header)) {
            let offset = function[function.terminator(from)].offset;
            let (guard, exit) = (function.add_block(), function.add_block());
            origin.extend([from, exit]);
            let operands = [module.int(Type::I1, 1), header.into(), exit.into()];
            function.append(guard, Inst::new(Op::Branch, Type::VOID, offset), &operands);
            function.append(exit, Inst::new(Op::Unreachable, Type::VOID, offset), &[]);
            function.redirect(from, header, guard);
            new_exits.push(exit);
        }
    }
    function.reconnect_phis(|block| origin[block.index()]);
    new_exits
}
