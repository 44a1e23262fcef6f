//! Orders the nodes of each block.
//!
//! First each block gets an order that needs few registers (`products`, `thrifty`). The most that
//! any block then needs decides the occupancy, and so how many registers are spare. Loads are lifted
//! into those (`lift`), so that several are in flight when the wave first has to wait, and
//! a few go to keeping results apart from their uses (`interleave`).
//!
//! If the first order would spill, cheap values are computed again where they are used (`recompute`),
//! and then loads that were started early wait for room too.

mod cells;
mod interleave;
mod lift;
mod products;
mod recompute;
mod thrifty;

use gfxc_ir::{Block, Shape};

use self::cells::Cells;
use self::interleave::Interleaver;
use self::lift::Lifter;
use self::thrifty::{Prefetches, Thrifty};
use crate::graph::Graph;
use crate::properties::Properties;
use crate::uniformity::Level;

/// Registers that allocation is expected to need beyond the values, for temporaries and alignment.
const SLACK: u32 = 6;
/// The most that lifting may add to the registers of a function, even where occupancy allows more.
const MOST_ADDED: u32 = 20;

/// The most that interleaving may add.
const MOST_FOR_GAPS: u32 = 4;
/// In nodes.
const LONG_BLOCK: usize = 200;
/// How many steps of a value can be computed again.
const RECOMPUTED_STEPS: usize = 2;

/// `levels` grows with the graph.
pub fn schedule(
    properties: &Properties,
    graph: &mut Graph,
    shape: &Shape,
    levels: &mut Vec<Level>,
) {
    let target = &properties.target;
    let required =
        target.min_waves_for_workgroup(properties.max_workgroup_size).max(properties.min_waves);
    let would_spill = |estimate: &Estimate| estimate.peak + SLACK > target.vgpr_budget(required);
    products::order_by_step(graph);
    let mut estimate = order_thriftily(graph, shape, levels, Prefetches::Stay);
    for _ in 0..RECOMPUTED_STEPS {
        if !would_spill(&estimate) || !recompute::run(target, graph, shape, levels) {
            break;
        }
        estimate = order_thriftily(graph, shape, levels, Prefetches::Stay);
    }
    if would_spill(&estimate) {
        estimate = order_thriftily(graph, shape, levels, Prefetches::Wait);
    }
    let Estimate { cells, pressure, peak } = estimate;
    let waves = target.waves_with_vgprs(peak + SLACK).max(required);
    // Registers beyond those that every instruction can name cost copies or switches.
    let named = target.facts().vgprs;
    let limit = target
        .vgpr_budget(waves)
        .min(if peak < named { named } else { u32::MAX })
        .saturating_sub(SLACK);
    let for_gaps = (limit.saturating_sub(peak) / 2).min(MOST_FOR_GAPS);
    let mut lifter = Lifter::new(&cells, &pressure, (limit - for_gaps).min(peak + MOST_ADDED));
    for block in (0..graph.blocks.len()).map(Block::new) {
        if let Some(order) = lifter.order(graph, block) {
            graph.blocks[block.index()].nodes.copy_from_slice(order);
        }
    }
    let mut interleaver = Interleaver::new(graph, &cells, levels);
    let interleaved = |block: Block| {
        // Code that runs once is worth the time only if it is long.
        let (nodes, is_in_loop) =
            (&graph[block].nodes, shape.innermost_loop[block.index()].is_some());
        let is_worth_it = is_in_loop || nodes.len() >= LONG_BLOCK;
        is_worth_it.then(|| {
            let own_peak = nodes.iter().map(|id| pressure[id.index()]).max().unwrap_or(0);
            let unused = (peak - u32::from(own_peak)).min(MOST_FOR_GAPS);
            (block, interleaver.order(block, unused.max(for_gaps)))
        })
    };
    let orders: Vec<_> = (0..graph.blocks.len()).map(Block::new).filter_map(interleaved).collect();
    orders.into_iter().for_each(|(block, order)| graph.blocks[block.index()].nodes = order);
}

struct Estimate {
    cells: Cells,
    /// By node: the vector registers that are held just after it.
    pressure: Vec<u16>,
    peak: u32,
}

fn order_thriftily(
    graph: &mut Graph,
    shape: &Shape,
    levels: &[Level],
    prefetches: Prefetches,
) -> Estimate {
    let cells = Cells::of(graph, shape, levels);
    let mut thrifty = Thrifty::new(graph.nodes.len(), &cells, prefetches);
    for block in (0..graph.blocks.len()).map(Block::new) {
        if !graph[block].nodes.is_empty() {
            let order = thrifty.order(graph, block);
            graph.blocks[block.index()].nodes.copy_from_slice(order);
        }
    }
    let pressure = thrifty.pressure;
    let peak = pressure.iter().max().map_or(0, |&peak| u32::from(peak));
    Estimate { cells, pressure, peak }
}
