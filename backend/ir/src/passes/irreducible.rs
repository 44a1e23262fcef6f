//! Gives every cycle one entry, without copying code.
//!
//! All edges to the entries of a cycle that has several go to one new header, with a number that says
//! which entry they were for. The header takes over the entries' phis, and switches on that number. What is
//! left of the cycle without its header is then searched for more.

use super::switches;
use crate::cfg::{self, Cycles};
use crate::*;

/// No edge may be critical.
pub fn run(module: &mut Module, function: &mut Function) -> Result<()> {
    let predecessors = cfg::predecessors(function);
    // Edges to these are ignored: they are the headers of the cycles that have been opened.
    let mut is_header = vec![false; function.blocks.len()];
    let mut with_many_entries = Vec::new();
    for depth in 0.. {
        let successor = |block: usize, at: usize| {
            let targets = function.successors(Block::new(block)).map(Block::index);
            targets.filter(|&target| !is_header[target]).nth(at)
        };
        let Cycles { component, is_cyclic, .. } = Cycles::find(function.blocks.len(), successor);
        let is_entry = |&block: &Block| {
            let is_outside = |from: &Block| component[from.index()] != component[block.index()];
            is_cyclic[block.index()] && predecessors[block].iter().any(is_outside)
        };
        let mut entries: Vec<Block> = function.block_ids().filter(is_entry).collect();
        let Some(&first) = entries.first() else { break };
        if depth == limits::LOOP_DEPTH {
            return Err(super::loops::too_deep(function[function.terminator(first)].offset));
        }
        entries.iter().for_each(|entry| is_header[entry.index()] = true);
        entries.sort_by_key(|entry| component[entry.index()]);
        let cycles = entries.chunk_by(|a, b| component[a.index()] == component[b.index()]);
        with_many_entries.extend(cycles.filter(|entries| entries.len() > 1).map(<[_]>::to_vec));
    }
    let mut phi_entries = 0;
    for entries in with_many_entries {
        let edges: usize = entries.iter().map(|&entry| predecessors[entry].len()).sum();
        phi_entries +=
            edges * entries.iter().map(|&entry| function.phis(entry).len()).sum::<usize>();
        if phi_entries > limits::PHI_ENTRIES {
            let message =
                format!("irreducible control flow needs over {} phi entries", limits::PHI_ENTRIES);
            return Err(Error::new(function[function.terminator(entries[0])].offset, message));
        }
        add_header(module, function, &entries, &predecessors);
    }
    switches::lower(module, function);
    Ok(())
}

fn add_header(
    module: &mut Module,
    function: &mut Function,
    entries: &[Block],
    predecessors: &BlockLists,
) {
    let header = function.add_block();
    let offset = function[function.terminator(entries[0])].offset;
    let edges = || {
        (0..).zip(entries).flat_map(|(number, &entry)| {
            predecessors[entry].iter().map(move |&from| (from, entry, number))
        })
    };
    for &entry in entries {
        let count = function.phis(entry).len();
        for phi in function[entry].drain(..count).collect::<Vec<_>>() {
            let unused = module.constant(function[phi].ty, ConstKind::Undef);
            let others =
                edges().filter(|edge| edge.1 != entry).flat_map(|edge| [unused, edge.0.into()]);
            let operands: Vec<Value> =
                function.operands(phi).iter().copied().chain(others).collect();
            function.set_operands(phi, &operands);
            function[header].push(phi);
        }
    }
    let numbers: Vec<Value> = edges()
        .flat_map(|(from, _, number)| [module.int(Type::I32, number), from.into()])
        .collect();
    let number = function.append(header, Inst::new(Op::Phi, Type::I32, offset), &numbers);
    let cases = (1..)
        .zip(&entries[1..])
        .flat_map(|(number, &entry)| [module.int(Type::I32, number), entry.into()]);
    let operands: Vec<Value> =
        [number.into(), entries[0].into()].into_iter().chain(cases).collect();
    function.append(header, Inst::new(Op::Switch, Type::VOID, offset), &operands);
    edges().for_each(|(from, entry, _)| function.redirect(from, entry, header));
}
