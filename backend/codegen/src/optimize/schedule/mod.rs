//! Orders the nodes of each block, in two steps.
//!
//! First each block gets an order that needs few registers (`thrifty`). The most that any block
//! then needs decides the occupancy, and so how many registers are spare. Loads are lifted into
//! those (`lift`), so that several are in flight when the wave first has to wait.

mod cells;
mod lift;
mod thrifty;

use gfxc_ir::{Block, Shape};

use self::cells::Cells;
use self::lift::Lifter;
use self::thrifty::Thrifty;
use crate::graph::Graph;
use crate::properties::Properties;
use crate::uniformity::Level;

/// Registers that allocation is expected to need beyond the values, for temporaries and alignment.
const SLACK: u32 = 6;
/// The most that lifting may add to the registers of a function, even where occupancy allows more.
const MOST_ADDED: u32 = 20;

pub fn schedule(properties: &Properties, graph: &mut Graph, shape: &Shape, levels: &[Level]) {
    let target = &properties.target;
    let blocks = || (0..shape.parent.len()).map(Block::new);
    let cells = Cells::of(graph, shape, levels);
    let mut thrifty = Thrifty::new(graph.nodes.len(), &cells);
    for block in blocks() {
        let order = thrifty.order(graph, block);
        graph.blocks[block.index()].nodes = order;
    }
    let pressure = thrifty.pressure;
    let peak = pressure.iter().max().map_or(0, |&peak| u32::from(peak));
    let required =
        target.min_waves_for_workgroup(properties.max_workgroup_size).max(properties.min_waves);
    let waves = target.waves_with_vgprs(peak + SLACK).max(required);
    // Registers beyond those that every instruction can name cost copies or switches.
    let named = target.facts().vgprs;
    let limit = target
        .vgpr_budget(waves)
        .min(if peak < named { named } else { u32::MAX })
        .saturating_sub(SLACK);
    let mut lifter = Lifter::new(&cells, &pressure, limit.min(peak + MOST_ADDED));
    for block in blocks() {
        if let Some(order) = lifter.order(graph, block) {
            graph.blocks[block.index()].nodes = order;
        }
    }
}
