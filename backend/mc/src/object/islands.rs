//! Carries branches that are out of range through islands of jumps along the way.
//!
//! A chain of jumps needs no register and changes no state, so it can be added after allocation
//! and after waits are placed. Sites are picked at regular distances. A far branch goes to the
//! farthest site that it can reach, where a jump to the same label does likewise.

use std::collections::BTreeMap;

use gfxc_targets::isa::{Flow, Op, Tag};

use super::layout::{Layout, Line, Reference};

/// Three quarters of a branch's range, which leaves room for the islands themselves.
const REACH: u32 = 96 << 10;
const SPACING: u32 = 8 << 10;
/// No clause is longer than this many instructions.
const LONGEST_CLAUSE: usize = 64;

struct Site {
    /// The index of the line before which the island goes.
    line: usize,
    address: u32,
    /// Control can run into this place, and must jump over the island.
    reached: bool,
    /// By final destination: the label of the jump here, and where that goes.
    jumps: BTreeMap<u32, (u32, u32)>,
}

/// `jump` is an encoded branch to copy, and `wait` what must precede one that passes over an island.
pub(super) fn insert(layout: &mut Layout, jump: Line, wait: Option<Line>) {
    let Layout { lines, labels, .. } = layout;
    let mut sites = find_sites(lines);
    for line in lines.iter_mut() {
        if let Reference::Label(label) = line.reference {
            line.reference = Reference::Label(route(&mut sites, labels, line.address, label));
        }
    }

    let jump_to = |label| {
        let mut line = jump;
        line.reference = Reference::Label(label);
        line
    };
    let mut sites = sites.iter().filter(|site| !site.jumps.is_empty()).peekable();
    for (index, line) in std::mem::take(lines).into_iter().enumerate() {
        if let Some(site) = sites.next_if(|site| site.line == index) {
            let after = site.reached.then(|| new_label(labels));
            lines.extend(wait.filter(|_| site.reached));
            lines.extend(after.map(jump_to));
            for &(label, next) in site.jumps.values() {
                lines.extend([Line::label(label), jump_to(next)]);
            }
            lines.extend(after.map(Line::label));
        }
        lines.push(line);
    }
}

fn new_label(labels: &mut Vec<u32>) -> u32 {
    labels.push(0);
    labels.len() as u32 - 1
}

/// The label that a branch at `from` should name to arrive at `destination`.
fn route(sites: &mut [Site], labels: &mut Vec<u32>, mut from: u32, destination: u32) -> u32 {
    let to = labels[destination as usize];
    let mut stops = Vec::new();
    let mut next = destination;
    while from.abs_diff(to) > REACH {
        let farthest = if to > from {
            let reachable = sites.partition_point(|site| site.address <= from + REACH);
            reachable.checked_sub(1).filter(|&site| sites[site].address > from)
        } else {
            let first = sites.partition_point(|site| site.address < from - REACH);
            sites.get(first).is_some_and(|site| site.address < from).then_some(first)
        };
        let Some(site) = farthest else { break };
        if let Some(&(label, _)) = sites[site].jumps.get(&destination) {
            next = label;
            break;
        }
        stops.push(site);
        from = sites[site].address;
    }
    for site in stops.into_iter().rev() {
        let label = new_label(labels);
        sites[site].jumps.insert(destination, (label, next));
        next = label;
    }
    next
}

/// An island can follow any branch, or split a run of ordinary instructions outside a clause.
fn find_sites(lines: &[Line]) -> Vec<Site> {
    let mut sites: Vec<Site> = Vec::new();
    let mut clause_end = 0;
    for (index, pair) in lines.windows(2).enumerate() {
        let Some(op) = pair[0].op() else { continue };
        if op == Op::SClause {
            clause_end = index + LONGEST_CLAUSE;
        }
        let flow = op.info().flow;
        let is_plain = |line: &Line| line.op().is_some_and(|op| !op.is(Tag::Control));
        let fits = match flow {
            Flow::Jump | Flow::Indirect | Flow::End | Flow::Branch => true,
            Flow::Call => false,
            Flow::Next => index >= clause_end && pair.iter().all(is_plain),
        };
        let address = pair[1].address;
        if fits && sites.last().is_none_or(|last| address >= last.address + SPACING) {
            let reached = matches!(flow, Flow::Next | Flow::Branch);
            sites.push(Site { line: index + 1, address, reached, jumps: BTreeMap::new() });
        }
    }
    sites
}
