//! Computes cheap values again where they are used, so that they hold no register in between.
//!
//! Such a value is one step of integer arithmetic from a *base*, which is its one vector operand.
//! That saves registers when several share a base, as the addresses of a swizzled tile do.

use gfxc_ir::{Block, Shape};
use gfxc_targets::Target;
use gfxc_targets::select::{IrOp, ValueType};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Kind};
use crate::optimize::Editor;
use crate::uniformity::Level;

/// A copy serves the uses that come within this many nodes of the one before.
const SHARED_FOR: usize = 24;

/// Says whether it changed anything.
pub fn run(target: &Target, graph: &mut Graph, shape: &Shape, levels: &mut Vec<Level>) -> bool {
    let is_chosen = choose(graph, levels);
    if !is_chosen.contains(&true) {
        return false;
    }
    let mut editor = Editor { target, graph, levels, inserted: Vec::new() };
    editor.change_blocks(|editor, block| copy_into(editor, block, &is_chosen));
    graph.prune(shape);
    true
}

fn base_of(graph: &Graph, levels: &[Level], id: Id) -> Option<Id> {
    use IrOp::*;
    let Kind::Operation(Add | Sub | And | Or | Xor | Shl | Lshr, ValueType::I32) = graph[id].kind
    else {
        return None;
    };
    let &[a, b] = graph.operands(id) else { return None };
    match [a, b].map(|it| levels[it.index()] == Level::Scalar) {
        [false, true] => Some(a),
        [true, false] => Some(b),
        _ => None,
    }
}

/// By node.
fn choose(graph: &Graph, levels: &[Level]) -> Vec<bool> {
    let mut leaves_block = vec![false; graph.nodes.len()];
    for &id in graph.blocks.iter().flat_map(|body| &body.nodes) {
        for &operand in graph.operands(id) {
            leaves_block[operand.index()] |= graph[operand].block != graph[id].block;
        }
    }
    let kept_base = |id: Id| base_of(graph, levels, id).filter(|_| leaves_block[id.index()]);
    let ids = || (0..graph.nodes.len() as u32).map(Id);
    // By base: the registers that it and the values made from it hold between blocks.
    let mut held: Vec<u32> = leaves_block.iter().map(|&leaves| leaves.into()).collect();
    ids().filter_map(kept_base).for_each(|base| held[base.index()] += 1);
    ids().map(|id| kept_base(id).is_some_and(|base| held[base.index()] > 1)).collect()
}

fn copy_into(editor: &mut Editor, block: Block, is_chosen: &[bool]) {
    // By value: its latest copy, and the position of that one's latest use.
    let mut copies: FxHashMap<Id, (Id, usize)> = FxHashMap::default();
    for position in 0..editor.graph[block].nodes.len() {
        let place = editor.place(block, position);
        for index in 0..editor.graph.operands(place.id).len() {
            let value = editor.graph.operands(place.id)[index];
            let node = editor.graph[value];
            if node.block == block || is_chosen.get(value.index()) != Some(&true) {
                continue;
            }
            let copy = match copies.get(&value) {
                Some(&(copy, used)) if position - used <= SHARED_FOR => copy,
                _ => {
                    let operands = [0, 1].map(|at| editor.graph.operands(value)[at]);
                    let copy = editor.insert(place, node.kind, node.size, &operands);
                    editor.graph.restrict(copy, editor.graph.ones(value));
                    copy
                }
            };
            copies.insert(value, (copy, position));
            editor.graph.operands_mut(place.id)[index] = copy;
        }
    }
}
