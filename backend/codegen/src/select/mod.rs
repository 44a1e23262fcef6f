//! Instruction selection: turns the graph into machine code on variables.
//!
//! Nodes are selected in order, mostly by the described patterns. A pattern may take in the nodes
//! that compute its operands; their own instructions are removed later if nothing else reads them.

mod assembly;
mod calls;
mod control;
mod direct;
mod emit;
mod entry;
mod halves;
mod memory;
mod patterns;
mod rehearsal;
mod sources;
mod special;
mod waterfall;
mod wide;

use gfxc_ir::{Error, Result, Shape};
use gfxc_mc::object::{EntryState, FloatModes};
use gfxc_targets::isa::Op;
use gfxc_targets::select::IrOp;
use gfxc_targets::{Facts, Target};
use rustc_hash::FxHashMap;

pub use self::memory::offset_fits;
use self::rehearsal::Rehearsals;
use self::sources::{Part, Source, Span};
use self::waterfall::Waterfall;
use crate::graph::{Graph, Id, Kind, Opaque, Size};
use crate::machine::{self, Bank};
use crate::route::Stop;
use crate::uniformity::{Level, Uniformity};

/// What is fixed about a function before its instructions are chosen.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub target: &'a Target,
    pub modes: FloatModes,
    pub graph: &'a Graph,
    pub shape: &'a Shape,
    pub uniformity: &'a Uniformity,
    /// `None` unless it is a kernel.
    pub entry: Option<&'a EntryState>,
    /// Whether the stack and frame pointers are in use.
    pub has_stack: bool,
}

struct Selector<'a> {
    target: &'a Target,
    facts: &'static Facts,
    mask_dwords: u8,
    modes: FloatModes,
    graph: &'a Graph,
    shape: &'a Shape,
    levels: &'a [Level],
    stops: &'a [Stop],
    looping: &'a [Id],
    out: machine::Function,
    /// By variable: whether it is a vector whose lanes may differ.
    is_divergent: Vec<bool>,
    /// By label: the machine block that it stands for. Exits hold labels until all are placed.
    labels: Vec<u32>,
    /// The loops round the current instruction, outermost first.
    waterfalls: Vec<Waterfall>,
    parts: Vec<Part>,
    /// By node: where its parts are.
    values: Vec<Span>,
    /// Copies of constants, and of variables in the other bank, made in this block.
    copies: FxHashMap<(Part, Bank), Part>,
    rehearsals: Rehearsals,
    /// The node being selected.
    current: Id,
    /// `None` in a kernel.
    return_address: Option<Source>,
    has_stack: bool,
    /// The first error. Selection runs on after it, so that patterns need not check.
    error: Option<Error>,
}

pub fn select(setting: Setting) -> Result<machine::Function> {
    let Setting { target, modes, graph, shape, uniformity, entry, has_stack } = setting;
    let mut selector = Selector {
        target,
        facts: target.facts(),
        mask_dwords: target.lane_mask_dwords() as u8,
        modes,
        graph,
        shape,
        levels: &uniformity.levels,
        stops: &uniformity.stops,
        looping: &uniformity.looping,
        out: machine::Function::default(),
        is_divergent: Vec::with_capacity(graph.nodes.len()),
        labels: vec![0; 2 * graph.blocks.len()],
        waterfalls: Vec::new(),
        parts: Vec::with_capacity(graph.nodes.len()),
        values: vec![Span::default(); graph.nodes.len()],
        copies: FxHashMap::default(),
        rehearsals: Rehearsals::default(),
        current: Id(0),
        return_address: None,
        has_stack,
        error: None,
    };
    let nodes: usize = graph.blocks.iter().map(|body| body.nodes.len() + 4).sum();
    selector.out.reserve(nodes + nodes / 4);
    selector.out.blocks.reserve(2 * graph.blocks.len());
    selector.place_constants_and_parameters();
    selector.receive_inputs(entry);
    selector.blocks();
    selector.error.map_or(Ok(selector.out), Err)
}

impl Selector<'_> {
    fn fail(&mut self, message: impl Into<Box<str>>) {
        let origin = self.graph[self.current].origin;
        self.error.get_or_insert_with(|| Error::new(origin, message));
    }

    fn dwords_of(&self, id: Id) -> u8 {
        match self.graph[id].size {
            Size::Mask => self.mask_dwords,
            Size::Dwords(count) => count,
        }
    }

    fn level(&self, id: Id) -> Level {
        self.levels[id.index()]
    }

    fn place_constants_and_parameters(&mut self) {
        let live =
            (0..).map(Id).zip(&self.graph.is_live).filter_map(|(id, &live)| live.then_some(id));
        for id in live {
            self.current = id;
            let (node, dwords) = (&self.graph[id], self.dwords_of(id));
            let is_mask = node.size == Size::Mask;
            self.values[id.index()] = match node.kind {
                Kind::Constant(bits) if is_mask => self.number_parts(bits.wrapping_neg(), dwords),
                Kind::Constant(bits) => self.number_parts(bits, dwords),
                Kind::Parameter if is_mask || self.level(id) == Level::Scalar => {
                    self.fresh(Bank::Scalar, dwords)
                }
                Kind::Parameter => self.fresh(Bank::Vector, dwords),
                _ => continue,
            };
        }
    }

    fn node(&mut self, id: Id) {
        self.current = id;
        let operands = self.graph.operands(id);
        let source = match self.graph[id].kind {
            Kind::Constant(_) | Kind::Input(_) | Kind::Parameter => return,
            Kind::Operation(IrOp::PreferScalar, _) if self.level(id) == Level::Divergent => {
                operands[0].into()
            }
            Kind::Operation(IrOp::PreferScalar, _) => {
                self.in_bank(operands[0].into(), 1, Bank::Scalar).into()
            }
            Kind::Operation(IrOp::FirstLane, _)
                if let Some(scalar) =
                    self.on_this_trip(self.parts_of(self.values[operands[0].index()])[0]) =>
            {
                self.store(&[scalar]).into()
            }
            Kind::Operation(op, ty) => self.operation(op, ty, operands),
            Kind::Extract(index) => self.values[operands[0].index()].part(index).into(),
            Kind::Tuple => self.join(operands.iter().map(|&operand| operand.into())).into(),
            Kind::Escape if self.graph[id].size == Size::Mask => {
                let choices = [Source::number(0), Source::number(1), operands[0].into()];
                self.instruction(Op::VCndmaskB32, &choices)
            }
            Kind::Escape if self.varies_throughout(self.values[operands[0].index()]) => {
                operands[0].into()
            }
            Kind::Escape => {
                let copy = self.fresh(Bank::Vector, self.dwords_of(id));
                let value = self.values[operands[0].index()];
                (0..copy.len).for_each(|index| self.set(copy.part(index), value.part(index)));
                copy.into()
            }
            Kind::Symbol { index, is_external } => self.symbol(index, is_external),
            Kind::Access(index) => self.access(&self.graph.accesses[index as usize], operands),
            Kind::Opaque(Opaque::WaterfallBegin) => return self.begin_region(id),
            Kind::Opaque(Opaque::WaterfallFinish { .. }) => return self.finish_region(operands[0]),
            Kind::Opaque(Opaque::ReadStack) => self.read_stack(),
            Kind::Opaque(Opaque::WriteStack) => return self.write_stack(operands[0]),
            Kind::Opaque(Opaque::Call(index)) => {
                self.call(&self.graph.calls[index as usize], operands)
            }
            Kind::Opaque(Opaque::Assembly(index)) => self.assembly(index, operands),
            Kind::Instruction(index) => {
                self.chosen_instruction(&self.graph.instructions[index as usize], operands)
            }
            Kind::Sequence(index) => return self.verbatim(&self.graph.sequences[index as usize]),
        };
        self.values[id.index()] = self.resolve(source, self.dwords_of(id));
    }
}
