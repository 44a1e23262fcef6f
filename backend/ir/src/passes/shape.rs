//! Gives control flow the form that [`Shape`] describes, and numbers the blocks.
//!
//! The order is a preorder of a tree in which every block's ancestors dominate it, with children in
//! reverse post-order. So an edge that does not close a loop always goes forward. As every block of a
//! loop reaches its latch, and every block the return, those come last in their ranges.

use super::{irreducible, loops};
use crate::cfg::{self, Search, Tree};
use crate::*;

/// Every block must be reachable, and reach the only return. No two edges may join the same blocks.
pub fn run(module: &mut Module, function: &mut Function) -> Result<()> {
    merge_loop_edges(function);
    split_critical_edges(function);
    let predecessors = cfg::predecessors(function);
    let search = Search::new(function);
    let is_header = |block: Block| {
        predecessors[block].iter().take(2).any(|&from| search.is_backward(from, block))
    };
    let is_bare_edge = |block: Block| {
        let leads_into_loop =
            function.successors(block).any(|to| is_header(to) && !search.is_backward(block, to));
        function[block].len() == 1
            && function[function[block][0]].op == Op::Jump
            && !leads_into_loop
    };
    // A bare edge goes first, so that its lanes need no mask of their own while the other side runs.
    let search = Search::preferring(function, |block| {
        match *function.operands(function.terminator(block)) {
            [_, if_true, if_false] => {
                is_bare_edge(if_false.block()) && !is_bare_edge(if_true.block())
            }
            _ => false,
        }
    });
    let dominators = Tree::dominators(&search, &predecessors);
    let Some(found) = loops::find(function, &search, &predecessors, &dominators)? else {
        irreducible::run(module, function)?;
        return run(module, function);
    };
    let parent_of = |block: Block| {
        let dominator = dominators.parent[block.index()];
        found
            .outermost_left(dominator, block)
            .map_or(dominator, |left| dominators.parent[left.header.index()])
    };
    let tree = Tree::new(&search, function.block_ids().map(parent_of).collect());
    let order = tree.preorder();
    let numbers = function.renumber(&order);

    let mut shape = Shape { predecessors: cfg::predecessors(function), ..Shape::default() };
    shape.parent.reserve(order.len());
    shape.innermost_loop.reserve(order.len());
    let mut loop_numbers = vec![LoopId(0); found.loops.len()];
    for &block in &order {
        let innermost = found.innermost[block.index()];
        if let Some(id) = innermost.filter(|_| found.is_header(block)) {
            let Loop { header, latch, parent } = found.loops[id.index()];
            loop_numbers[id.index()] = LoopId::new(shape.loops.len());
            let parent = parent.map(|id| loop_numbers[id.index()]);
            shape.loops.push(Loop {
                header: numbers[header.index()],
                latch: numbers[latch.index()],
                parent,
            });
        }
        shape.innermost_loop.push(innermost.map(|id| loop_numbers[id.index()]));
        shape.parent.push(numbers[tree.parent[block.index()].index()]);
    }
    function.shape = shape;
    Ok(())
}

/// Leaves each header with one edge from outside its loop and one from inside.
fn merge_loop_edges(function: &mut Function) {
    if function.block_ids().all(|from| function.successors(from).all(|to| to > from)) {
        return;
    }
    let search = Search::new(function);
    let predecessors = cfg::predecessors(function);
    let count = function.blocks.len();
    for header in function.block_ids() {
        let sources = &predecessors[header];
        if sources.len() > 2 && sources.iter().any(|&from| search.is_backward(from, header)) {
            for backward in [false, true] {
                let is_merged = |from: Block| {
                    from.index() < count && search.is_backward(from, header) == backward
                };
                merge_edges(function, header, sources, is_merged);
            }
        }
    }
}

/// Makes the chosen edges into `target` meet in a new block, if there are several.
fn merge_edges(
    function: &mut Function,
    target: Block,
    sources: &[Block],
    is_merged: impl Fn(Block) -> bool,
) {
    let merged: Vec<Block> = sources.iter().copied().filter(|&from| is_merged(from)).collect();
    let [.., _, last] = merged[..] else { return };
    let join = function.add_block();
    for position in 0..function.phis(target).len() {
        let phi = function[target][position];
        let (mut moved, mut kept) = (Vec::new(), Vec::new());
        for (value, from) in function.incoming(phi) {
            (if is_merged(from) { &mut moved } else { &mut kept }).extend([value, from.into()]);
        }
        kept.extend([function.merge(join, function[phi], &moved), join.into()]);
        function.set_operands(phi, &kept);
    }
    function.append_jump(join, target, function[function.terminator(last)].offset);
    for from in merged {
        function.redirect(from, target, join);
    }
}

fn split_critical_edges(function: &mut Function) {
    let predecessors = cfg::predecessors(function);
    let mut origin: Vec<Block> = function.block_ids().collect();
    for target in function.block_ids().filter(|&block| predecessors[block].len() > 1) {
        for &from in &predecessors[target] {
            let terminator = function[function.terminator(from)];
            if terminator.op == Op::Branch {
                let edge = function.add_block();
                origin.push(from);
                function.append_jump(edge, target, terminator.offset);
                function.redirect(from, target, edge);
            }
        }
    }
    function.reconnect_phis(|block| origin[block.index()]);
}
