//! Finds the values on which the lanes of a wave agree, and with them the wave's route.
//!
//! The two depend on each other: a branch on a divergent value makes joins, and the parameters of
//! a join are divergent. One pass in block order settles all but what loops carry round, so passes
//! repeat until no loop changes.

use gfxc_ir::{Block, Shape};
use gfxc_targets::isa::Tag;
use gfxc_targets::select::{IrOp, MemoryPath, Variation, has_scalar_form};
use gfxc_targets::{EntryValue, Target};

use crate::graph::{Exit, Graph, Id, Input, Kind, Opaque, Size};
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
    /// In rising order: the starts of the waterfall regions that need a loop.
    pub looping: Vec<Id>,
}

/// The level of a value as an operand: a uniform mask is in scalar registers whoever made it.
pub fn as_operand(graph: &Graph, levels: &[Level], id: Id) -> Level {
    match levels[id.index()] {
        Level::Uniform if graph[id].size == Size::Mask => Level::Scalar,
        level => level,
    }
}

/// Also gives each value that outlives a divergent or waterfall loop an [`Kind::Escape`] node.
pub fn analyse(target: &Target, graph: &mut Graph, shape: &Shape) -> Uniformity {
    let mut analysis = Analysis {
        target,
        graph,
        shape,
        levels: vec![Level::Scalar; graph.nodes.len()],
        loop_ends: vec![Block(u32::MAX); graph.blocks.len()],
        regions: Regions { is_closed: vec![false; graph.nodes.len()], ..Regions::default() },
        looping: Vec::new(),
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
    let Analysis { mut levels, loop_ends, mut looping, .. } = analysis;
    looping.sort_unstable();
    let Router { stops, divergent_loops, .. } = router;
    if divergent_loops.contains(&true) || !looping.is_empty() {
        add_escapes(graph, &loop_ends, &looping);
        levels.resize(graph.nodes.len(), Level::Divergent);
    }
    Uniformity { levels, stops, looping }
}

/// Follows the waterfall regions during a pass over the nodes in order.
#[derive(Default)]
struct Regions {
    /// The nodes of the open regions, and where each region starts among them.
    inside: Vec<Id>,
    starts: Vec<usize>,
    /// By node: it is in a waterfall loop that has finished.
    is_closed: Vec<bool>,
}

impl Regions {
    /// `loops` is asked whether the region that a node finishes has a loop.
    #[inline]
    fn visit(&mut self, id: Id, kind: Kind, loops: impl FnOnce() -> bool) {
        self.is_closed[id.index()] = false;
        match kind {
            Kind::Opaque(Opaque::WaterfallBegin) => self.starts.push(self.inside.len()),
            Kind::Opaque(Opaque::WaterfallFinish { .. }) => {
                let start = self.starts.pop().expect("a region starts before it finishes");
                if loops() {
                    self.inside.drain(start..).for_each(|id| self.is_closed[id.index()] = true);
                } else if self.starts.is_empty() {
                    self.inside.clear();
                }
            }
            _ if !self.starts.is_empty() => self.inside.push(id),
            _ => {}
        }
    }
}

struct Analysis<'a> {
    target: &'a Target,
    graph: &'a Graph,
    shape: &'a Shape,
    levels: Vec<Level>,
    /// By block: the last block of the innermost divergent loop round it.
    loop_ends: Vec<Block>,
    regions: Regions,
    looping: Vec<Id>,
}

impl Analysis<'_> {
    /// Returns whether another pass is needed.
    fn pass(&mut self, router: &mut Router) -> bool {
        let (graph, shape) = (self.graph, self.shape);
        let mut again = false;
        router.restart();
        self.looping.clear();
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
            for id in body.parameters.clone().map(Id) {
                self.regions.visit(id, Kind::Parameter, || false);
            }
            for &id in &body.nodes {
                self.levels[id.index()] = self.level_of(id);
                let loops = self.finishes_loop(id);
                self.looping.extend(loops.then(|| graph.operands(id)[0]));
                self.regions.visit(id, graph[id].kind, || loops);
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

    fn finishes_loop(&self, id: Id) -> bool {
        let node = &self.graph[id];
        let Kind::Opaque(Opaque::WaterfallFinish { always_loops }) = node.kind else {
            return false;
        };
        let diverges = |&id: &Id| self.seen_from(node.block, id) == Level::Divergent;
        let (begin, read) = self.graph.operands(id).split_at(1);
        diverges(&begin[0]) && (always_loops || read.iter().any(diverges))
    }

    #[inline(always)]
    fn seen_from(&self, block: Block, id: Id) -> Level {
        if block > self.loop_ends[self.graph[id].block.index()]
            || self.regions.is_closed[id.index()]
        {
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
            Kind::Input(Input::Vgpr(_)) | Kind::Opaque(Opaque::Call(_)) => Level::Divergent,
            Kind::Instruction(_) => Level::Divergent,
            Kind::Opaque(Opaque::Assembly(index))
                if self.graph.assembly[index as usize].has_vector_output() =>
            {
                Level::Divergent
            }
            Kind::Opaque(Opaque::ReadStack | Opaque::Assembly(_)) => Level::Scalar,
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
fn add_escapes(graph: &mut Graph, loop_ends: &[Block], looping: &[Id]) {
    let mut escapes: Vec<Option<Id>> = vec![None; graph.nodes.len()];
    let mut regions = Regions { is_closed: vec![false; graph.nodes.len()], ..Regions::default() };
    let mut seen_from = |graph: &mut Graph, regions: &Regions, block: Block, id: Id| {
        let node = graph[id];
        if block <= loop_ends[node.block.index()] && !regions.is_closed[id.index()] {
            return id;
        }
        *escapes[id.index()].get_or_insert_with(|| {
            graph.add(Kind::Escape, node.size, &[id], node.block, node.origin)
        })
    };
    for index in 0..graph.blocks.len() {
        let block = Block::new(index);
        for id in graph[block].parameters.clone().map(Id) {
            regions.visit(id, Kind::Parameter, || false);
        }
        for position in 0..graph[block].nodes.len() {
            let id = graph[block].nodes[position];
            for operand in 0..graph.operands(id).len() {
                graph.operands_mut(id)[operand] =
                    seen_from(graph, &regions, block, graph.operands(id)[operand]);
            }
            regions.visit(id, graph[id].kind, || {
                looping.binary_search(&graph.operands(id)[0]).is_ok()
            });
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
                    seen_from(graph, &regions, block, graph[block].arguments[position]);
            }
        }
    }
    place_escapes(graph, &escapes);
}

/// Each goes at the end of its block, or before the next bound of a waterfall region.
fn place_escapes(graph: &mut Graph, escapes: &[Option<Id>]) {
    for index in 0..graph.blocks.len() {
        let parameters = graph.blocks[index].parameters.clone();
        let mut pending: Vec<Id> = parameters.filter_map(|id| escapes[id as usize]).collect();
        let mut nodes = Vec::with_capacity(graph.blocks[index].nodes.len());
        for &id in &graph.blocks[index].nodes {
            if let Kind::Opaque(Opaque::WaterfallBegin | Opaque::WaterfallFinish { .. }) =
                graph[id].kind
            {
                nodes.append(&mut pending);
            }
            nodes.push(id);
            pending.extend(escapes[id.index()]);
        }
        nodes.append(&mut pending);
        graph.blocks[index].nodes = nodes;
    }
}
