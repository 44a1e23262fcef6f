//! Passes that make the graph's code shorter or quicker. None runs at `-O0`.
//!
//! Those that can change what is uniform run before uniformity is known, and the rest after.

mod merge;
mod motion;
mod narrow;
mod offsets;
mod packing;
mod scalar_loads;
mod schedule;

use gfxc_ir::{Block, Shape};
use gfxc_sync::Lowering;
use gfxc_targets::Target;
use gfxc_targets::isa::Tag;
use gfxc_targets::select::{Effect, IrOp, MemoryPath, Transfer, ValueType};

pub use self::schedule::schedule;
use crate::graph::{Graph, Id, Kind, Layout, Size};
use crate::uniformity::Level;

pub fn before_uniformity(target: &Target, graph: &mut Graph, shape: &Shape, is_kernel: bool) {
    if is_kernel {
        scalar_loads::allow(target, graph, shape);
    }
    if graph.blocks.len() > 1 {
        motion::run(graph, shape);
    }
}

/// `levels` grows with the graph.
pub fn after_uniformity(
    target: &Target,
    graph: &mut Graph,
    shape: &Shape,
    levels: &mut Vec<Level>,
) {
    let mut editor = Editor { target, graph, levels, inserted: Vec::new() };
    offsets::fold(&mut editor);
    merge::run(&mut editor);
    packing::run(&mut editor);
    editor.graph.prune(shape);
    if narrow::run(&mut editor) {
        graph.prune(shape);
    }
}

/// A set of memories that are apart from each other.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Memories(u8);

impl Memories {
    const COUNT: usize = 3;
    const GLOBAL: Memories = Memories(1);
    const LDS: Memories = Memories(2);
    const SCRATCH: Memories = Memories(4);
    const ALL: Memories = Memories(7);

    fn reached_by(path: MemoryPath) -> Memories {
        match path {
            MemoryPath::Global | MemoryPath::Scalar => Memories::GLOBAL,
            MemoryPath::Lds => Memories::LDS,
            MemoryPath::Scratch => Memories::SCRATCH,
            MemoryPath::Buffer => Memories(Memories::GLOBAL.0 | Memories::SCRATCH.0),
            _ => Memories::ALL,
        }
    }

    fn meets(self, other: Memories) -> bool {
        self.0 & other.0 != 0
    }

    fn indices(self) -> impl Iterator<Item = usize> {
        (0..Memories::COUNT).filter(move |index| self.0 >> index & 1 != 0)
    }
}

/// What keeps a node in its place within a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    /// Only its operands.
    Free,
    Load(Memories),
    Store(Memories),
    /// No access passes it.
    Fence,
    /// Nothing passes it.
    Wall,
}

impl Graph {
    #[inline(always)]
    fn tie(&self, id: Id) -> Tie {
        match self[id].kind {
            Kind::Operation(op, _) if op.info().effect != Effect::Ordered => Tie::Free,
            Kind::Extract(_) | Kind::Tuple | Kind::Symbol { .. } | Kind::Escape => Tie::Free,
            Kind::Instruction(_) => Tie::Free,
            Kind::Access(index) => {
                let access = &self.accesses[index as usize];
                match access.essential {
                    _ if access.is_ordered || access.op.is(Tag::Atomic) => Tie::Fence,
                    true if access.op.is(Tag::Store) => {
                        Tie::Store(Memories::reached_by(access.path))
                    }
                    true => Tie::Fence,
                    false => Tie::Load(Memories::reached_by(access.path)),
                }
            }
            Kind::Sequence(_) => Tie::Fence,
            _ => Tie::Wall,
        }
    }

    fn has_opaque(&self, block: Block) -> bool {
        self.has_opaque_nodes
            && self[block].nodes.iter().any(|&id| matches!(self[id].kind, Kind::Opaque(_)))
    }

    /// The access of a node that is an ordinary load or store with one address and no cache
    /// policy, and its row in the table of transfers.
    fn plain_transfer(&self, target: &Target, id: Id) -> Option<(usize, &'static Transfer)> {
        let Kind::Access(index) = self[id].kind else { return None };
        let access = &self.accesses[index as usize];
        let Lowering { modifiers, before, after, .. } = &access.ordering;
        let is_bare = modifiers.is_empty() && before.is_empty() && after.is_empty();
        if access.is_ordered
            || access.path == MemoryPath::Buffer
            || !is_bare
            || !matches!(access.layout, Layout::Plain)
        {
            return None;
        }
        Some((index as usize, target.transfer_of(access.op)?))
    }
}

/// Changes a graph whose uniformity is known.
struct Editor<'a> {
    target: &'a Target,
    graph: &'a mut Graph,
    levels: &'a mut Vec<Level>,
    /// New nodes of the block being changed, each with the position that it goes before.
    inserted: Vec<(u32, Id)>,
}

impl Editor<'_> {
    fn level(&self, id: Id) -> Level {
        self.levels[id.index()]
    }

    fn constant(&mut self, bits: u32) -> Id {
        self.wide_constant(Size::DWORD, bits.into())
    }

    fn wide_constant(&mut self, size: Size, bits: u64) -> Id {
        self.levels.push(Level::Scalar);
        let bits = bits & u64::MAX >> (64 - size.bits());
        self.graph.add(Kind::Constant(bits), size, &[], Block::ENTRY, 0)
    }

    /// Adds a node before the one at `place`, to be computed by the same unit as its operands.
    fn insert(&mut self, place: Place, kind: Kind, size: Size, operands: &[Id]) -> Id {
        let level = operands.iter().map(|&operand| self.level(operand)).max();
        self.levels.push(level.unwrap_or(Level::Scalar));
        let neighbour = &self.graph[place.id];
        let id = self.graph.add(kind, size, operands, neighbour.block, neighbour.origin);
        self.inserted.push((place.position, id));
        id
    }

    /// Makes `id` the bits of `dword` from `low` up.
    fn replace_by_shift(&mut self, id: Id, dword: Id, low: u32) {
        if low == 0 {
            return self.graph.replace(id, Kind::Extract(0), &[dword]);
        }
        let amount = self.constant(low);
        self.graph.replace(id, Kind::Operation(IrOp::Lshr, ValueType::I32), &[dword, amount]);
    }

    /// Puts the inserted nodes into the block's list.
    fn finish_block(&mut self, block: Block) {
        self.inserted.sort_by_key(|&(position, _)| position);
        let old = std::mem::take(&mut self.graph.blocks[block.index()].nodes);
        let mut nodes = Vec::with_capacity(old.len() + self.inserted.len());
        let mut inserted = self.inserted.drain(..).peekable();
        for (position, id) in (0..).zip(old) {
            while let Some((_, new)) = inserted.next_if(|&(before, _)| before == position) {
                nodes.push(new);
            }
            nodes.push(id);
        }
        self.graph.blocks[block.index()].nodes = nodes;
    }

    /// Runs `change` on each block that holds no opaque node.
    fn change_blocks(&mut self, mut change: impl FnMut(&mut Self, Block)) {
        for block in (0..self.graph.blocks.len()).map(Block::new) {
            if self.graph[block].nodes.is_empty() || self.graph.has_opaque(block) {
                continue;
            }
            change(self, block);
            if !self.inserted.is_empty() {
                self.finish_block(block);
            }
        }
    }

    fn place(&self, block: Block, position: usize) -> Place {
        Place { position: position as u32, id: self.graph[block].nodes[position] }
    }
}

/// A node, and where it is in its block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    position: u32,
    id: Id,
}
