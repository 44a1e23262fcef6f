//! Finds the values on which the lanes of a wave agree, and with them the wave's route.
//!
//! The two depend on each other: a branch on a divergent value makes joins, and the parameters of
//! a join are divergent. One pass in block order settles all but what loops carry round, so passes
//! repeat until no loop changes.

use gfxc_ir::{Block, Shape};
use gfxc_targets::isa::Tag;
use gfxc_targets::select::{IrOp, MemoryPath, Variation, has_scalar_form};
use gfxc_targets::{EntryValue, Target};

use crate::graph::{Exit, Graph, Id, Input, Kind, Size};
use crate::route::{Router, Stop};

/// After this many passes every loop is taken as divergent, which keeps the time linear.
const PATIENCE: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Uniform, and computed by the scalar unit.
    Scalar,
    /// Uniform, but computed by the vector unit.
    Uniform,
    Divergent,
}

pub struct Uniformity {
    /// By node.
    pub levels: Vec<Level>,
    /// By block.
    pub stops: Vec<Stop>,
}

/// The level of a value as an operand: a uniform mask is in scalar registers whoever made it.
pub fn as_operand(graph: &Graph, levels: &[Level], id: Id) -> Level {
    match levels[id.index()] {
        Level::Uniform if graph[id].size == Size::Mask => Level::Scalar,
        level => level,
    }
}

/// Also gives each value that outlives a divergent loop an [`Kind::Escape`] node.
pub fn analyse(target: &Target, graph: &mut Graph, shape: &Shape) -> Uniformity {
    let mut analysis = Analysis {
        target,
        graph,
        shape,
        levels: vec![Level::Scalar; graph.nodes.len()],
        loop_ends: vec![Block(u32::MAX); graph.blocks.len()],
    };
    for &input in &graph.inputs {
        analysis.levels[input.index()] = analysis.level_of(input);
    }
    let mut router = Router::new(graph, shape);
    let mut passes = 0;
    while analysis.pass(&mut router) {
        passes += 1;
        if passes == PATIENCE {
            router.divergent_loops.fill(true);
            let carried = shape.loops.iter().flat_map(|each| graph[each.header].parameters.clone());
            carried.for_each(|id| analysis.levels[id as usize] = Level::Divergent);
        }
    }
    let (Analysis { mut levels, loop_ends, .. }, Router { stops, divergent_loops, .. }) =
        (analysis, router);
    if divergent_loops.contains(&true) {
        add_escapes(graph, &loop_ends);
        levels.resize(graph.nodes.len(), Level::Divergent);
    }
    Uniformity { levels, stops }
}

struct Analysis<'a> {
    target: &'a Target,
    graph: &'a Graph,
    shape: &'a Shape,
    levels: Vec<Level>,
    /// By block: the last block of the innermost divergent loop round it.
    loop_ends: Vec<Block>,
}

impl Analysis<'_> {
    /// Returns whether another pass is needed.
    fn pass(&mut self, router: &mut Router) -> bool {
        let (graph, shape) = (self.graph, self.shape);
        let mut again = false;
        router.restart();
        for (index, body) in graph.blocks.iter().enumerate() {
            let block = Block::new(index);
            // A block's parent is in the same loops, unless the block starts one.
            self.loop_ends[index] = match shape.innermost_loop[index] {
                Some(inner) if router.divergent_loops[inner.index()] => {
                    shape.loops[inner.index()].latch
                }
                _ => self.loop_ends[shape.parent[index].index()],
            };
            if router.enter(block).is_join {
                body.parameters.clone().for_each(|id| self.levels[id as usize] = Level::Divergent);
            }
            for &id in &body.nodes {
                self.levels[id.index()] = self.level_of(id);
            }
            let mut lanes_disagree = false;
            match body.exit {
                Exit::Return => {}
                Exit::Branch(_) => {
                    lanes_disagree = self.seen_from(block, body.arguments[0]) == Level::Divergent
                }
                Exit::Jump(target) => {
                    for (parameter, argument) in graph.passed(block, target) {
                        let level = self.seen_from(block, argument);
                        if level > self.levels[parameter.index()] {
                            self.levels[parameter.index()] = level;
                            again |= target <= block;
                        }
                    }
                }
            }
            again |= router.leave(block, lanes_disagree);
        }
        again
    }

    fn seen_from(&self, block: Block, id: Id) -> Level {
        if block > self.loop_ends[self.graph[id].block.index()] {
            return Level::Divergent;
        }
        as_operand(self.graph, &self.levels, id)
    }

    fn level_of(&self, id: Id) -> Level {
        let node = &self.graph[id];
        let operands =
            self.graph.operands(id).iter().map(|&operand| self.seen_from(node.block, operand));
        let operands = operands.max().unwrap_or(Level::Scalar);
        let in_vectors = operands.max(Level::Uniform);
        match node.kind {
            Kind::Input(Input::Vgpr(_)) => Level::Divergent,
            Kind::Input(Input::Entry(
                EntryValue::WorkitemIdX | EntryValue::WorkitemIdY | EntryValue::WorkitemIdZ,
            )) => Level::Divergent,
            Kind::Operation(IrOp::PreferScalar, _) if operands < Level::Divergent => Level::Scalar,
            Kind::Operation(op, ty) => match op.info().variation {
                Variation::ByLane => Level::Divergent,
                Variation::Uniform => Level::Scalar,
                Variation::WithOperands if has_scalar_form(self.target, op, ty) => operands,
                Variation::WithOperands => in_vectors,
            },
            Kind::Access(index) => match &self.graph.accesses[index as usize] {
                // Each lane has its own scratch, and a flat address may be there.
                access if matches!(access.path, MemoryPath::Flat | MemoryPath::Scratch) => {
                    Level::Divergent
                }
                access if access.op.is(Tag::Atomic) || access.op.is(Tag::CrossLane) => {
                    Level::Divergent
                }
                access if access.scalar_op.is_some() => operands,
                _ => in_vectors,
            },
            _ => operands,
        }
    }
}

/// Later iterations would overwrite a scalar register or a mask that lanes which have left still
/// need. So uses after the loop read a vector copy, which is written only by the lanes still in it.
fn add_escapes(graph: &mut Graph, loop_ends: &[Block]) {
    let mut escapes: Vec<Option<Id>> = vec![None; graph.nodes.len()];
    let mut seen_from = |graph: &mut Graph, block: Block, id: Id| {
        let node = graph[id];
        if block <= loop_ends[node.block.index()] {
            return id;
        }
        *escapes[id.index()].get_or_insert_with(|| {
            let escape = graph.add(Kind::Escape, node.size, &[id], node.block, node.origin);
            graph.blocks[node.block.index()].nodes.push(escape);
            escape
        })
    };
    for index in 0..graph.blocks.len() {
        let block = Block::new(index);
        for position in 0..graph[block].nodes.len() {
            let id = graph[block].nodes[position];
            for operand in 0..graph.operands(id).len() {
                graph.operands_mut(id)[operand] =
                    seen_from(graph, block, graph.operands(id)[operand]);
            }
        }
        for position in 0..graph[block].arguments.len() {
            let is_passed = match graph[block].exit {
                Exit::Jump(target) => {
                    graph.is_live[graph[target].parameters.start as usize + position]
                }
                _ => true,
            };
            if is_passed {
                graph.blocks[index].arguments[position] =
                    seen_from(graph, block, graph[block].arguments[position]);
            }
        }
    }
}
