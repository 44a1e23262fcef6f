//! An estimate of the registers that values hold, and for how long.
//!
//! A cell is one register's worth of a result. A node that will cost no instruction, such as a
//! tuple, has no cells of its own, and stands for those of its operands.

use std::ops::Range;

use gfxc_ir::{Block, Shape};
use gfxc_targets::select::{IrOp, ValueType};

use crate::graph::{Exit, Graph, Id, Kind, Size};
use crate::uniformity::Level;

/// How many loops round a use are looked at. Beyond that, the estimate is only rougher.
const LOOP_DEPTH: usize = 8;

#[derive(Clone, Copy)]
pub struct Cell {
    pub producer: Id,
    pub is_vector: bool,
    /// It is still needed at the end of `last_block`.
    outlasts: bool,
    last_block: Block,
}

impl Cell {
    /// Whether it is free once the nodes of this block have read it.
    pub fn ends_in(&self, block: Block) -> bool {
        self.last_block == block && !self.outlasts
    }
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    len: u8,
    is_borrowed: bool,
}

impl Span {
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.len)
    }
}

pub struct Cells {
    pub all: Vec<Cell>,
    /// By node: where its cells are listed in `lists`.
    spans: Vec<Span>,
    lists: Vec<u32>,
    /// By block: the vector cells that are held when it starts.
    pub held_on_entry: Vec<u32>,
}

impl Cells {
    pub fn of(graph: &Graph, shape: &Shape, levels: &[Level]) -> Cells {
        let count = graph.nodes.len();
        let mut cells = Cells {
            all: Vec::with_capacity(count),
            spans: vec![Span::default(); count],
            lists: Vec::with_capacity(count),
            held_on_entry: vec![0; graph.blocks.len() + 1],
        };
        graph.inputs.iter().for_each(|&id| cells.define(graph, levels, id));
        for (index, body) in graph.blocks.iter().enumerate() {
            let block = Block::new(index);
            for id in body.parameters.clone().map(Id).filter(|id| graph.is_live[id.index()]) {
                cells.define(graph, levels, id);
            }
            for &id in &body.nodes {
                cells.define(graph, levels, id);
                if !cells.is_borrower(id) {
                    graph
                        .operands(id)
                        .iter()
                        .for_each(|&operand| cells.read(operand, block, false));
                }
            }
            match body.exit {
                Exit::Jump(target) => {
                    graph.passed(block, target).for_each(|(_, id)| cells.read(id, block, true))
                }
                _ => body.arguments.iter().for_each(|&id| cells.read(id, block, true)),
            }
        }
        cells.span_blocks(graph, shape);
        cells
    }

    #[inline]
    pub fn of_node(&self, id: Id) -> &[u32] {
        &self.lists[self.spans[id.index()].range()]
    }

    /// Whether the node's cells are those of its operands.
    #[inline]
    pub fn is_borrower(&self, id: Id) -> bool {
        self.spans[id.index()].is_borrowed
    }

    /// The vector registers that a node's own result takes.
    pub fn vectors_of(&self, id: Id) -> u32 {
        match self.of_node(id) {
            list @ [first, ..] if !self.is_borrower(id) && self.all[*first as usize].is_vector => {
                list.len() as u32
            }
            _ => 0,
        }
    }

    #[inline(always)]
    fn define(&mut self, graph: &Graph, levels: &[Level], id: Id) {
        let (node, operands) = (&graph[id], graph.operands(id));
        let start = self.lists.len() as u32;
        let borrow = |from: Id| Span { is_borrowed: true, ..self.spans[from.index()] };
        self.spans[id.index()] = match node.kind {
            Kind::Extract(index) => match borrow(operands[0]) {
                whole if index < whole.len => {
                    Span { start: whole.start + u32::from(index), len: 1, ..whole }
                }
                whole => Span { len: 0, ..whole },
            },
            Kind::Operation(IrOp::Fneg | IrOp::Fabs, _) => borrow(operands[0]),
            // An access adds a scalar base to the lanes' offsets by itself.
            Kind::Operation(IrOp::Add, ValueType::I64)
                if levels[operands[0].index()] == Level::Scalar
                    && levels[id.index()] != Level::Scalar
                    && graph[operands[1]].significant_bits <= 32 =>
            {
                borrow(operands[1])
            }
            Kind::Tuple => {
                for operand in operands {
                    let span = self.spans[operand.index()];
                    self.lists.extend_from_within(Span { len: span.len.min(1), ..span }.range());
                }
                Span { start, len: (self.lists.len() as u32 - start) as u8, is_borrowed: true }
            }
            _ => {
                let is_vector = node.size != Size::Mask && levels[id.index()] != Level::Scalar;
                let len = node.size.bits().div_ceil(32);
                for _ in 0..len {
                    self.lists.push(self.all.len() as u32);
                    self.all.push(Cell {
                        producer: id,
                        is_vector,
                        outlasts: false,
                        last_block: node.block,
                    });
                }
                Span { start, len: len as u8, is_borrowed: false }
            }
        };
    }

    fn read(&mut self, id: Id, block: Block, outlasts: bool) {
        for &cell in &self.lists[self.spans[id.index()].range()] {
            let cell = &mut self.all[cell as usize];
            (cell.last_block, cell.outlasts) = (block, outlasts);
        }
    }

    /// Keeps each cell throughout the loops that read it, and counts those that each block starts with.
    fn span_blocks(&mut self, graph: &Graph, shape: &Shape) {
        for cell in &mut self.all {
            let producer = &graph[cell.producer];
            if producer.block != cell.last_block {
                let innermost = shape.innermost_loop[cell.last_block.index()];
                let loops =
                    std::iter::successors(innermost, |inner| shape.loops[inner.index()].parent);
                let loops = loops.take(LOOP_DEPTH).map(|it| shape.loops[it.index()]);
                if let Some(outermost) = loops.take_while(|it| it.header > producer.block).last() {
                    (cell.last_block, cell.outlasts) = (outermost.latch, true);
                }
            }
            if cell.is_vector {
                let is_there_first = matches!(producer.kind, Kind::Parameter | Kind::Input(_));
                let [first, end] = [
                    producer.block.index() + usize::from(!is_there_first),
                    cell.last_block.index() + 1,
                ];
                self.held_on_entry[first] = self.held_on_entry[first].wrapping_add(1);
                self.held_on_entry[end] = self.held_on_entry[end].wrapping_sub(1);
            }
        }
        for block in 1..self.held_on_entry.len() {
            self.held_on_entry[block] =
                self.held_on_entry[block].wrapping_add(self.held_on_entry[block - 1]);
        }
    }
}
