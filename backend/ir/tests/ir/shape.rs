//! The promised shape of control flow, checked on random graphs against its plain definition.

use crate::try_prepare;
use gfxc_ir::*;

/// Edges mostly go forward, so that many of the graphs are reducible.
fn random_graph(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let count = rng.usize(2..14);
    let mut text = String::from("define i32 @f(i1 %c, i32 %n) { %v = alloca i32  br label %b0\n");
    for block in 0..count {
        let body = if rng.bool() { format!("store i32 {block}, ptr %v") } else { String::new() };
        let [a, b, c] = [(); 3].map(|()| match rng.u32(..5) {
            0 => rng.usize(..=block),
            _ => count.min(block + rng.usize(1..4)),
        });
        let end = match rng.u32(..16) {
            0 => "unreachable".into(),
            1 => "ret i32 0".into(),
            2..4 => format!("switch i32 %n, label %b{a} [ i32 0, label %b{b} i32 5, label %b{c} ]"),
            4..8 => format!("br label %b{a}"),
            _ => format!("br i1 %c, label %b{a}, label %b{b}"),
        };
        text += &format!("b{block}: {body} {end}\n");
    }
    text + &format!("b{count}: %r = load i32, ptr %v  ret i32 %r }}")
}

/// The blocks that `start` reaches without passing through `avoided`.
fn reached(function: &Function, start: Block, avoided: Block) -> Vec<Block> {
    let (mut found, mut pending) = (Vec::new(), vec![start]);
    while let Some(block) = pending.pop() {
        if block != avoided && !found.contains(&block) {
            found.push(block);
            pending.extend(function.successors(block));
        }
    }
    found
}

pub fn check(function: &Function) {
    let shape = &function.shape;
    let dominates = |above, block| !reached(function, Block::ENTRY, above).contains(&block);
    let holds = |found: &Loop, block| (found.header..=found.latch).contains(&block);
    let before = |block: Block| Block(block.0 - 1);
    for found in &shape.loops {
        assert_eq!(shape.predecessors[found.header], [before(found.header), found.latch]);
        for block in function.block_ids().filter(|&block| block != found.header) {
            let in_loop = dominates(found.header, block)
                && reached(function, block, found.header).contains(&found.latch);
            assert_eq!(holds(found, block), in_loop);
        }
        assert_eq!(found.parent, shape.innermost_loop[before(found.header).index()]);
    }
    for block in function.block_ids() {
        let successors: Vec<Block> = function.successors(block).collect();
        assert_eq!(successors.is_empty(), block.index() == function.blocks.len() - 1);
        assert!(!matches!(function[function.terminator(block)].op, Op::Switch | Op::Unreachable));
        for &to in &successors {
            assert!(shape.predecessors[to].contains(&block));
            assert!(successors.len() == 1 || shape.predecessors[to].len() == 1);
            assert!(
                to > block
                    || shape.loops.iter().any(|found| (found.header, found.latch) == (to, block))
            );
        }
        assert!(function.phis(block).is_empty() || shape.predecessors[block].len() > 1);
        let innermost = shape.loops.iter().rposition(|found| holds(found, block));
        assert_eq!(shape.innermost_loop[block.index()], innermost.map(LoopId::new));
        let Some(dominator) = (0..block.0).map(Block).rfind(|&above| dominates(above, block))
        else {
            continue;
        };
        let left = shape.loops.iter().find(|found| holds(found, dominator) && !holds(found, block));
        let parent = shape.parent[block.index()];
        assert_eq!(parent, left.map_or(dominator, |found| before(found.header)));
        // In a preorder, the block before is the parent or under it.
        let mut above =
            std::iter::successors(Some(before(block)), |above| Some(shape.parent[above.index()]));
        assert_eq!(above.find(|&above| above <= parent), Some(parent));
    }
}

/// Whether removing self-loops and merging blocks into their only predecessors leaves one block.
fn is_reducible(function: &Function) -> bool {
    let live = reached(function, Block::ENTRY, Block(u32::MAX));
    let mut edges: Vec<_> =
        live.iter().flat_map(|&from| function.successors(from).map(move |to| (from, to))).collect();
    loop {
        edges.retain(|(from, to)| from != to);
        let is_only = |&&(from, to): &&(Block, Block)| {
            edges.iter().all(|edge| edge.1 != to || edge.0 == from)
        };
        let Some(&(from, to)) = edges.iter().find(is_only) else { return edges.is_empty() };
        for end in
            edges.iter_mut().flat_map(|edge| [&mut edge.0, &mut edge.1]).filter(|end| **end == to)
        {
            *end = from;
        }
    }
}

#[test]
fn random_graphs_take_the_shape() {
    let (mut with_nested_loops, mut irreducible) = (0, 0);
    for seed in 0..1500 {
        let text = random_graph(seed);
        let function = &try_prepare(&text).unwrap().functions[0];
        check(function);
        with_nested_loops += usize::from(function.shape.loops.iter().any(|l| l.parent.is_some()));
        irreducible += usize::from(!is_reducible(&crate::parsed(&text).functions[0]));
    }
    assert!(with_nested_loops > 100 && irreducible > 100);
}
