//! Blocks and their edges: passes arguments, and steers the wave along its route with `exec`.
//!
//! Each join gathers masks from the edges into it: one of the lanes parked there, and one for each
//! `i1` parameter. Its parent in the dominator tree starts them off. Where all the parent's lanes
//! are sure to come, the first is just the parent's `exec`.

use gfxc_ir::Block;
use gfxc_targets::isa::RegisterFile;
use gfxc_targets::select::{IrOp, MaskOp, ValueType};
use smallvec::SmallVec;

use super::Selector;
use super::emit::Destination;
use super::sources::{Part, Source, Span};
use crate::graph::{Exit, Id, Size};
use crate::lists::Lists;
use crate::machine::{self, Bank, Test};

const EXEC: Destination = Destination::Special(RegisterFile::Exec);

struct Plan {
    /// By block: the lanes parked there, if any can be and they have anything left to do.
    parked: Vec<Option<Span>>,
    /// By block: the joins whose parent it is.
    joins: Lists<Block>,
}

/// An edge that may take only some of the lanes.
struct Edge {
    target: Block,
    /// The condition, and the value that it has for those lanes.
    test: Option<(Source, bool)>,
    /// The `i1` parameters of a join, with their arguments.
    masks: Vec<(Span, Source)>,
}

/// The label by which the wave enters a block.
fn head_of(block: Block) -> u32 {
    2 * block.0
}

/// The label after the test that skips a block when it has no lanes.
fn body_of(block: Block) -> u32 {
    2 * block.0 + 1
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self) {
        let plan = self.plan();
        for block in self.order() {
            self.copies.clear();
            self.enter(&plan, block);
            self.graph[block].nodes.iter().for_each(|&id| self.node(id));
            self.exit(&plan, block);
        }
        for block in &mut self.out.blocks {
            let labels = match &mut block.exit {
                machine::Exit::Leave => [None, None],
                machine::Exit::Jump(target) => [Some(target), None],
                machine::Exit::Branch { taken, otherwise, .. } => [Some(taken), Some(otherwise)],
            };
            for label in labels.into_iter().flatten().chain(&mut block.lane_successors) {
                *label = self.labels[*label as usize];
            }
        }
    }

    /// A merge takes its registers from the first edge into it. That had better be one on which
    /// the values are computed, so an empty edge of a plain branch comes last.
    fn order(&self) -> Vec<Block> {
        let place = |block: Block| {
            let (body, stop) = (&self.graph[block], self.stops[block.index()]);
            match (body.exit, &self.shape.predecessors[block]) {
                (Exit::Jump(merge), &[from])
                    if body.nodes.is_empty()
                        && self.stops[from.index()].next.is_none()
                        && stop.next == Some(merge)
                        && merge > block
                        && !stop.is_join
                        && !self.stops[merge.index()].is_join =>
                {
                    2 * merge.0 - 1
                }
                _ => 2 * block.0,
            }
        };
        let blocks = (0..self.graph.blocks.len()).map(Block::new);
        let mut order: Vec<_> = blocks.filter(|it| !self.stops[it.index()].bypassed).collect();
        order.sort_by_cached_key(|&block| place(block));
        order
    }

    fn plan(&mut self) -> Plan {
        let (mut parked, mut joins) = (Vec::with_capacity(self.stops.len()), Vec::new());
        for (index, (stop, body)) in self.stops.iter().zip(&self.graph.blocks).enumerate() {
            let only_ends = self.return_address.is_none()
                && body.nodes.is_empty()
                && matches!(body.exit, Exit::Return);
            parked.push(
                (stop.has_parked && !only_ends).then(|| self.fresh(Bank::Scalar, self.mask_dwords)),
            );
            if stop.is_join {
                joins.push((self.shape.parent[index].0, Block::new(index)));
            }
        }
        Plan { joins: Lists::group(parked.len(), &joins), parked }
    }

    pub(super) fn new_label(&mut self) -> u32 {
        self.labels.push(0);
        self.labels.len() as u32 - 1
    }

    /// Makes a label stand for the machine block that is being written.
    pub(super) fn place_label(&mut self, label: u32) {
        self.labels[label as usize] = self.out.blocks.len() as u32;
    }

    pub(super) fn position(&self) -> u32 {
        self.out.instructions.len() as u32
    }

    pub(super) fn close_block(
        &mut self,
        steering: u32,
        exit: machine::Exit,
        lane_successors: SmallVec<[u32; 2]>,
    ) {
        let start = self.out.blocks.last().map_or(0, |last| last.instructions.end);
        let instructions = start..self.position();
        self.out.blocks.push(machine::Block { instructions, steering, exit, lane_successors });
    }

    pub(super) fn mask(
        &mut self,
        destination: Destination,
        op: MaskOp,
        sources: &[Source],
    ) -> Source {
        self.instruction_to(destination, op.on(self.target), sources)
    }

    fn enter(&mut self, plan: &Plan, block: Block) {
        let (stop, start) = (self.stops[block.index()], self.position());
        self.place_label(head_of(block));
        match plan.parked[block.index()] {
            Some(parked) if stop.has_arrivals && !stop.reunites() => {
                self.mask(EXEC, MaskOp::SOrMask, &[Source::EXEC, parked.into()])
            }
            Some(parked) => self.mask(EXEC, MaskOp::SMovMask, &[parked.into()]),
            None => Source::OFF,
        };
        if let Some(beyond) = stop.skip_to {
            let (taken, otherwise) = (head_of(beyond), body_of(block));
            self.close_block(
                start,
                machine::Exit::Branch { test: Test::NoLanes, taken, otherwise },
                SmallVec::new(),
            );
        }
        self.place_label(body_of(block));
    }

    fn exit(&mut self, plan: &Plan, block: Block) {
        let body = &self.graph[block];
        let next = self.stops[block.index()].next;
        let edges: SmallVec<[Edge; 2]> = match body.exit {
            Exit::Return => {
                self.leave(&body.arguments);
                return self.close_block(self.position(), machine::Exit::Leave, SmallVec::new());
            }
            Exit::Branch(targets) if next.is_none() => {
                return self.plain_branch(plan, block, targets);
            }
            Exit::Jump(target) => [self.pass_arguments(block, target, None)].into_iter().collect(),
            Exit::Branch(targets) => {
                let condition = self.resolve(body.arguments[0].into(), self.mask_dwords).into();
                let edge = |(target, sense): (Block, bool)| match self.graph[target].exit {
                    Exit::Jump(beyond) if self.stops[target.index()].bypassed => {
                        self.pass_arguments(target, beyond, Some((condition, sense)))
                    }
                    _ => Edge { target, test: Some((condition, sense)), masks: Vec::new() },
                };
                targets.into_iter().zip([true, false]).map(edge).collect()
            }
        };
        let next = next.unwrap_or(edges[0].target);
        let steering = self.position();
        self.start_joins(plan, block, &edges, next);
        edges.iter().for_each(|edge| self.hand_over(plan, block, edge, next));
        self.narrow(plan, block, edges.iter().find(|edge| edge.target == next), next);
        let lane_successors = edges.iter().map(|edge| body_of(edge.target)).collect();
        self.close_block(steering, machine::Exit::Jump(head_of(next)), lane_successors);
    }

    /// Leaves in `exec` the lanes that go to the next block, once those that reunite are noted.
    fn narrow(&mut self, plan: &Plan, block: Block, edge: Option<&Edge>, next: Block) {
        let stop = self.stops[next.index()];
        let is_overwritten = stop.reunites() && plan.parked[next.index()].is_some();
        let mut reunions = self.reunions(plan, block);
        let with_saving = edge.and_then(|edge| edge.test).filter(|_| !is_overwritten);
        let with_saving = with_saving.and_then(|test| Some((test, reunions.pop()?)));
        for parked in reunions {
            self.mask(Destination::Variables(parked), MaskOp::SMovMask, &[Source::EXEC]);
        }
        match (with_saving, edge) {
            (Some(((condition, sense), parked)), _) => {
                let op =
                    if sense { MaskOp::SAndSaveexecMask } else { MaskOp::SAndNot0SaveexecMask };
                self.mask(Destination::Variables(parked), op, &[condition])
            }
            _ if is_overwritten => Source::OFF,
            (_, Some(edge)) => self.lanes_of(edge, EXEC),
            _ if stop.has_arrivals => self.mask(EXEC, MaskOp::SMovMask, &[Source::number(0)]),
            _ => Source::OFF,
        };
    }

    /// The masks of the joins to which all the lanes of `block` will come.
    fn reunions(&self, plan: &Plan, block: Block) -> SmallVec<[Span; 2]> {
        let joins = plan.joins[block.0].iter().filter(|join| self.stops[join.index()].reunites());
        joins.filter_map(|join| plan.parked[join.index()]).collect()
    }

    fn plain_branch(&mut self, plan: &Plan, block: Block, targets: [Block; 2]) {
        self.start_joins(plan, block, &[], targets[0]);
        for parked in self.reunions(plan, block) {
            self.mask(Destination::Variables(parked), MaskOp::SMovMask, &[Source::EXEC]);
        }
        self.operation(IrOp::Test, ValueType::Void, &self.graph[block].arguments);
        let [taken, otherwise] = targets.map(head_of);
        let exit = machine::Exit::Branch { test: Test::SccSet, taken, otherwise };
        self.close_block(self.position(), exit, SmallVec::from_buf([taken, otherwise]));
    }

    fn is_mask(&self, id: Id) -> bool {
        self.graph[id].size == Size::Mask
    }

    /// Gives the parameters of `target` their values, but for the masks that a join gathers.
    fn pass_arguments(&mut self, from: Block, target: Block, test: Option<(Source, bool)>) -> Edge {
        let mut edge = Edge { target, test, masks: Vec::new() };
        let passed = self.graph.passed(from, target);
        // The parameters' variables are consecutive.
        let mut vars =
            passed.clone().flat_map(|(parameter, _)| self.parts_of(self.values[parameter.index()]));
        let index = |part: &Part| if let Part::Var(var) = part { Some(var.0) } else { None };
        let first = vars.next().and_then(index);
        let own_vars = first..=vars.last().and_then(index).or(first);

        let mut assignments: SmallVec<[(Span, Span); 16]> = SmallVec::new();
        for (parameter, argument) in passed.filter(|(parameter, argument)| parameter != argument) {
            let to = self.values[parameter.index()];
            let mut value = self.resolve(argument.into(), to.len);
            if self.is_mask(parameter) && self.stops[target.index()].is_join {
                edge.masks.push((to, value.into()));
                continue;
            }
            // All parameters take their values at once.
            if self
                .parts_of(value)
                .iter()
                .any(|part| index(part).is_some() && own_vars.contains(&index(part)))
            {
                self.current = parameter;
                let held = self.fresh(self.bank_of(value), to.len);
                self.assign(held, value);
                value = held;
            }
            assignments.push((to, value));
        }
        assignments.into_iter().for_each(|(to, value)| self.set(to, value));
        edge
    }

    /// Writes the lanes of an edge to `destination`, unless they are `exec` itself.
    fn lanes_of(&mut self, edge: &Edge, destination: Destination) -> Source {
        match (edge.test, destination) {
            (Some((condition, true)), _) => {
                self.mask(destination, MaskOp::SAndMask, &[Source::EXEC, condition])
            }
            (Some((condition, false)), _) => {
                self.mask(destination, MaskOp::SAndNot1Mask, &[Source::EXEC, condition])
            }
            (None, Destination::Variables(_)) => {
                self.mask(destination, MaskOp::SMovMask, &[Source::EXEC])
            }
            (None, _) => Source::EXEC,
        }
    }

    /// The mask of the lanes parked at a join, if its edges have to add to it.
    fn gathered(&self, plan: &Plan, join: Block) -> Option<Span> {
        plan.parked[join.index()].filter(|_| !self.stops[join.index()].reunites())
    }

    /// Clears the masks of the joins under `block` that its own edges do not set.
    fn start_joins(&mut self, plan: &Plan, block: Block, edges: &[Edge], next: Block) {
        for &join in &plan.joins[block.0] {
            let has_edge = edges.iter().any(|edge| edge.target == join);
            let parameters = self.graph[join].parameters.clone().map(Id);
            let masks = parameters
                .filter(|&id| !has_edge && self.graph.is_live[id.index()] && self.is_mask(id));
            let parked = self.gathered(plan, join).filter(|_| !has_edge || join == next);
            let masks: SmallVec<[Span; 2]> =
                masks.map(|id| self.values[id.index()]).chain(parked).collect();
            for mask in masks {
                self.mask(Destination::Variables(mask), MaskOp::SMovMask, &[Source::number(0)]);
            }
        }
    }

    /// Adds an edge's share to the masks of its target.
    fn hand_over(&mut self, plan: &Plan, block: Block, edge: &Edge, next: Block) {
        let is_first = self.shape.parent[edge.target.index()] == block;
        for &(parameter, value) in &edge.masks {
            let lanes = self.lanes_of(edge, Destination::Fresh);
            let destination = Destination::Variables(parameter);
            if is_first {
                self.mask(destination, MaskOp::SAndMask, &[value, lanes]);
            } else {
                let share = self.mask(Destination::Fresh, MaskOp::SAndMask, &[value, lanes]);
                self.mask(destination, MaskOp::SOrMask, &[parameter.into(), share]);
            }
        }
        if let Some(parked) = self.gathered(plan, edge.target).filter(|_| edge.target != next) {
            if is_first {
                self.lanes_of(edge, Destination::Variables(parked));
            } else {
                let lanes = self.lanes_of(edge, Destination::Fresh);
                self.mask(Destination::Variables(parked), MaskOp::SOrMask, &[parked.into(), lanes]);
            }
        }
    }
}
