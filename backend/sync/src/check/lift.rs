//! Rebuilds the functions of an object and their control-flow graphs.
//!
//! Decoding follows control, so data between instructions does no harm. An instruction is visited
//! once for each state of [`Known`] in which it is reached: a subroutine gets a copy for each
//! caller, and so does code that runs under different `s_set_vgpr_msb` settings. A call to a
//! declared function is not followed. Both sides must keep to the calling convention.

use gfxc_mc::object::Object;
use gfxc_mc::{Block, Code, Inst, Operand, decode_onto};
use gfxc_targets::Target;
use gfxc_targets::isa::{Flow, Op, Role, Tag};
use gfxc_targets::sync::{Constraint, HazardModel};
use rustc_hash::FxHashMap;

use super::Error;
use super::addresses::{Known, Located};
use super::draft::{Draft, Origin};
use crate::FunctionKind;
use crate::flow::Link;
use crate::view::View;

/// On average, an instruction may be visited this often.
const VISITS_PER_WORD: usize = 16;
const SPARE_VISITS: usize = 1 << 16;
/// Room is made at once for at most this many instructions of a function.
const MOST_RESERVED: u64 = 1 << 16;
/// How far before a jump the instruction that made its address is looked for.
const ADDRESS_REACH: usize = 256;
/// The bits of the operand of `s_clause` that hold its length, less one.
const CLAUSE_LENGTH: u64 = 63;

/// One visit to an instruction.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub offset: u64,
    /// An index into [`Function::states`].
    pub state: u32,
    /// The node of the `s_clause` that covers it.
    pub clause: Option<u32>,
    /// Where its instructions start among those of the function. A hint has none.
    first_inst: u32,
    /// It is the target of a branch, or is reached from another node than the one before.
    starts_block: bool,
    /// It passes control to a place that is not the next instruction.
    jumps: bool,
    next: Option<u32>,
    taken: Option<u32>,
}

/// A place beyond which the code cannot be followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Obstacle {
    UnknownInstruction,
    UnknownJump,
}

pub(super) struct Function<'a> {
    pub name: &'a str,
    pub section: usize,
    pub start: u64,
    /// It is a kernel, or its symbol says that it is a function.
    pub is_declared: bool,
    pub is_kernel: bool,
    pub target: Target,
    pub kind: FunctionKind,
    pub nodes: Vec<Node>,
    pub states: Vec<Known>,
    pub obstacles: Vec<(u64, Obstacle)>,
    /// The offsets of instructions that break a constraint.
    pub breaches: Vec<(u64, &'static Constraint)>,
}

/// Where a function may start. Those that sort first are surer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Kernel,
    Declared,
    Label,
    SectionStart,
}

#[derive(Clone, Copy)]
struct Root<'a> {
    offset: u64,
    standing: Standing,
    name: &'a str,
    size: u64,
}

/// Gives `visit` each function of `object`, with its code.
pub(super) fn each_function(
    object: &Object,
    mut visit: impl FnMut(&Function, Draft),
) -> Result<(), Error> {
    let kernels = object.kernels();
    let mut roots = vec![Vec::new(); object.sections.len()];
    for kernel in &kernels {
        let (offset, name) = (kernel.offset, &*kernel.name);
        roots[kernel.section].push(Root { offset, standing: Standing::Kernel, name, size: 0 });
    }
    for symbol in object.symbols.iter().filter(|symbol| symbol.is_function() || symbol.is_label()) {
        let standing = if symbol.is_function() { Standing::Declared } else { Standing::Label };
        let root = Root { offset: symbol.offset, standing, name: &symbol.name, size: symbol.size };
        symbol.section().into_iter().for_each(|section| roots[section].push(root));
    }
    let words: usize = object.sections.iter().map(|section| section.bytes.len() / 4).sum();
    let mut budget = SPARE_VISITS + VISITS_PER_WORD * words;
    for (index, mut roots) in roots.into_iter().enumerate() {
        let section = &object.sections[index];
        if !section.is_code() {
            continue;
        }
        roots.push(Root {
            offset: 0,
            standing: Standing::SectionStart,
            name: &section.name,
            size: 0,
        });
        roots.retain(|root| root.offset < section.bytes.len() as u64);
        roots.sort_by_key(|root| (root.offset, root.standing));
        roots.dedup_by(|later, earlier| {
            let is_same = later.offset == earlier.offset;
            earlier.size = earlier.size.max(if is_same { later.size } else { 0 });
            is_same
        });
        let (declared, labels): (Vec<_>, Vec<_>) =
            roots.into_iter().partition(|root| root.standing <= Standing::Declared);
        let visited = vec![false; section.bytes.len().div_ceil(4)];
        let (declared, first_visits) = (&declared[..], vec![0; visited.len()]);
        let mut lifter = Lifter { object, section: index, declared, visited, first_visits, budget };
        // A function runs in the modes of the kernel before it, or else of the first.
        let target_at = |offset| {
            let after = kernels.partition_point(|it| (it.section, it.offset) <= (index, offset));
            kernels.get(after.saturating_sub(1)).map_or(object.target, |it| it.descriptor.target())
        };
        for root in declared {
            let (function, draft) = lifter.lift(root, target_at(root.offset))?;
            lifter.claim(&function);
            visit(&function, draft);
        }
        // Code that returns comes last, since other code may turn out to call it.
        for kind in [FunctionKind::Kernel, FunctionKind::Callable] {
            for root in &labels {
                if !lifter.visited[root.offset as usize / 4] {
                    let (function, draft) = lifter.lift(root, target_at(root.offset))?;
                    if function.kind == kind || kind == FunctionKind::Callable {
                        lifter.claim(&function);
                        visit(&function, draft);
                    }
                }
            }
        }
        budget = lifter.budget;
    }
    Ok(())
}

/// The state of lifting one section.
struct Lifter<'a> {
    object: &'a Object,
    section: usize,
    /// In order of offset.
    declared: &'a [Root<'a>],
    /// By word: it starts an instruction of a function that has been lifted.
    visited: Vec<bool>,
    /// By word: the node of its first visit, if the function at hand has made one.
    first_visits: Vec<u32>,
    budget: usize,
}

/// Control that leaves a node for an offset, in a state.
#[derive(Clone, Copy)]
struct Edge {
    from: Option<u32>,
    is_taken: bool,
    offset: u64,
    state: u32,
}

/// One function, as far as it has been followed.
struct Walk<'a> {
    function: Function<'a>,
    insts: Vec<Inst>,
    /// The nodes of later visits, by offset and state.
    by_place: FxHashMap<(u64, u32), u32>,
    by_state: FxHashMap<Known, u32>,
    pending: Vec<Edge>,
    /// The node of the latest `s_clause`, and the last node that it covers.
    clause: Option<(u32, u32)>,
    /// Where its symbol says that it ends.
    end: Option<u64>,
}

impl<'a> Lifter<'a> {
    fn claim(&mut self, function: &Function) {
        function.nodes.iter().for_each(|node| self.visited[node.offset as usize / 4] = true);
    }

    /// The last declared function that starts at or before `offset`.
    fn declared_before(&self, offset: u64) -> Option<&Root<'a>> {
        self.declared[..self.declared.partition_point(|root| root.offset <= offset)].last()
    }

    /// Whether control that goes to `offset` stays in the section and enters no declared function.
    fn is_local(&self, offset: u64) -> bool {
        offset < self.object.sections[self.section].bytes.len() as u64
            && self.declared_before(offset).is_none_or(|root| root.offset != offset)
    }

    fn lift(&mut self, root: &Root<'a>, target: Target) -> Result<(Function<'a>, Draft), Error> {
        // Growing these would copy every instruction once more.
        let bytes = self.object.sections[self.section].bytes.len() as u64;
        let words = (root.size.min(bytes - root.offset) / 4).min(MOST_RESERVED) as usize;
        let function = Function {
            name: root.name,
            section: self.section,
            start: root.offset,
            is_declared: root.standing <= Standing::Declared,
            is_kernel: root.standing == Standing::Kernel,
            target,
            kind: FunctionKind::Kernel,
            nodes: Vec::with_capacity(words),
            states: vec![Known::default()],
            obstacles: Vec::new(),
            breaches: Vec::new(),
        };
        let mut walk = Walk {
            function,
            insts: Vec::with_capacity(words),
            by_place: FxHashMap::default(),
            by_state: FxHashMap::from_iter([(Known::default(), 0)]),
            pending: vec![Edge { from: None, is_taken: false, offset: root.offset, state: 0 }],
            clause: None,
            end: (root.size > 0).then(|| root.offset.saturating_add(root.size)),
        };
        while let Some(edge) = walk.pending.pop() {
            self.budget = self.budget.checked_sub(1).ok_or(Error::TooManyPaths)?;
            self.follow(&mut walk, &edge);
        }
        let Walk { mut function, insts, .. } = walk;
        // What returns is called, unless it is a kernel or lies inside another function.
        let around = self.declared_before(root.offset).filter(|_| !function.is_declared);
        let is_part = around.is_some_and(|outer| root.offset - outer.offset < outer.size);
        let returns = |obstacle: &(u64, Obstacle)| obstacle.1 == Obstacle::UnknownJump;
        if !function.is_kernel && !is_part && function.obstacles.iter().any(returns) {
            function.kind = FunctionKind::Callable;
            function.obstacles.retain(|obstacle| !returns(obstacle));
        }
        let draft = blocks(&function, &insts);
        Ok((function, draft))
    }

    fn follow(&mut self, walk: &mut Walk, edge: &Edge) {
        let function = &walk.function;
        let is_own = edge.offset == function.start || self.is_local(edge.offset);
        // A label that nothing reaches is followed only as far as the code that something does.
        if !is_own || (!function.is_declared && self.visited[edge.offset as usize / 4]) {
            return;
        }
        let fresh = function.nodes.len() as u32;
        let first = &mut self.first_visits[edge.offset as usize / 4];
        let node = match function.nodes.get(*first as usize).map(|node| (node.offset, node.state)) {
            Some(place) if place == (edge.offset, edge.state) => *first,
            Some((offset, _)) if offset / 4 == edge.offset / 4 => {
                *walk.by_place.entry((edge.offset, edge.state)).or_insert(fresh)
            }
            _ => {
                *first = fresh;
                fresh
            }
        };
        if node == fresh {
            self.visit(walk, edge);
        }
        let nodes = &mut walk.function.nodes;
        nodes[node as usize].starts_block |= edge.is_taken || edge.from != node.checked_sub(1);
        if let Some(from) = edge.from.map(|from| &mut nodes[from as usize]) {
            *(if edge.is_taken { &mut from.taken } else { &mut from.next }) = Some(node);
        }
    }

    /// Adds the node at the end of `edge`, and the edges that leave it.
    fn visit(&self, walk: &mut Walk, edge: &Edge) {
        let (Edge { offset, state, .. }, target) = (*edge, walk.function.target);
        let node = walk.function.nodes.len() as u32;
        walk.clause = walk.clause.filter(|clause| node <= clause.1 && edge.from == Some(node - 1));
        walk.function.nodes.push(Node {
            offset,
            state,
            clause: walk.clause.map(|clause| clause.0),
            first_inst: walk.insts.len() as u32,
            starts_block: node == 0,
            jumps: false,
            next: None,
            taken: None,
        });
        let bytes = &self.object.sections[self.section].bytes[offset as usize..];
        let start = walk.insts.len();
        let Ok(size) = decode_onto(&target, bytes, &mut walk.insts) else {
            return walk.function.obstacles.push((offset, Obstacle::UnknownInstruction));
        };
        let known = &walk.function.states[state as usize];
        if known.banks != 0 {
            walk.insts[start..].iter_mut().for_each(|inst| known.extend_registers(&target, inst));
        }
        let (inst, model) = (&walk.insts[start], HazardModel::of(&target));
        if !model.constraints().is_empty() {
            let classes = model.classify(&View::new(&target, inst));
            let broken = model.constraints().iter().filter(|rule| classes.contains(rule.class));
            walk.function.breaches.extend(broken.map(|rule| (offset, rule)));
        }
        if inst.op == Op::SClause {
            let length = inst.operand(Role::Imm).and_then(Operand::as_constant).unwrap_or(0);
            walk.clause = Some((node, node + 1 + (length & CLAUSE_LENGTH) as u32));
        }
        if !(inst.op.is(Tag::Vmem) || inst.op.is(Tag::Smem) || inst.op.is(Tag::Ds)) {
            walk.function.nodes[node as usize].clause = None;
        }

        let end = offset + size as u64;
        let at = Located { object: self.object, section: self.section, offset, end, inst };
        let flow = inst.op.info().flow;
        let destination = match flow {
            Flow::Next | Flow::End => None,
            _ => at.branch_target().or_else(|| known.destination(&at)),
        };
        let enters = flow == Flow::Call && destination.is_some_and(|to| self.is_local(to));
        let mut state = state;
        if known.may_change(inst.op) {
            let after = known.after(&target, &at, enters, |to| self.is_local(to));
            state = *walk.by_state.entry(after).or_insert_with_key(|after| {
                walk.function.states.push(after.clone());
                walk.function.states.len() as u32 - 1
            });
        }
        let mut go = |offset, is_taken| {
            walk.pending.push(Edge { from: Some(node), is_taken, offset, state });
        };
        let jumps = enters || !matches!(flow, Flow::Next | Flow::Call);
        if let Some(to) = destination.filter(|_| jumps) {
            go(to, true);
        }
        let falls = flow == Flow::Branch || (!jumps && inst.op != Op::SCodeEnd);
        if falls && walk.end != Some(end) {
            go(end, false);
        }
        walk.function.nodes[node as usize].jumps = jumps;
        if flow == Flow::Indirect && destination.is_none() {
            walk.function.obstacles.push((offset, Obstacle::UnknownJump));
        }
        // Hints are added last, so LLVM lets none of them serve as a wait state.
        if matches!(inst.op, Op::SClause | Op::SDelayAlu | Op::SCodeEnd) {
            walk.insts.truncate(start);
        }
    }
}

/// Cuts the nodes into blocks.
fn blocks(function: &Function, insts: &[Inst]) -> Draft {
    let nodes = &function.nodes;
    let ends_block = |index: usize| {
        let next = nodes.get(index + 1).filter(|_| nodes[index].next == Some(index as u32 + 1));
        nodes[index].jumps || next.is_none_or(|next| next.starts_block)
    };
    let block_of: Vec<u32> = (0..nodes.len())
        .scan(0, |block, index| {
            Some(std::mem::replace(block, *block + u32::from(ends_block(index))))
        })
        .collect();
    let first_inst =
        |index: usize| nodes.get(index).map_or(insts.len(), |node| node.first_inst as usize);
    let mut draft =
        Draft { code: Code::default(), links: Vec::new(), origins: Vec::new(), spans: Vec::new() };
    let mut start = 0;
    for last in (0..nodes.len()).filter(|&index| ends_block(index)) {
        let mut block = Block { insts: insts[first_inst(start)..first_inst(last + 1)].to_vec() };
        let origins = (start..=last).flat_map(|node| {
            (first_inst(node)..first_inst(node + 1)).map(move |_| Origin::Node(node as u32))
        });
        draft.origins.push(origins.collect());
        let [next, taken] =
            [nodes[last].next, nodes[last].taken].map(|to| to.map(|to| block_of[to as usize]));
        let flow = block.insts.last().map(|inst| inst.op.info().flow).filter(|_| nodes[last].jumps);
        draft.links.push(match (flow, next, taken) {
            (Some(Flow::Branch), ..) => {
                let branch = block.insts.last_mut().expect("it has a flow");
                if let Some((position, taken)) = branch.op.info().position(Role::Target).zip(taken)
                {
                    branch.operands_mut()[position] = Operand::label(taken);
                }
                next.map_or(Link::Nowhere, Link::Falls)
            }
            (_, Some(to), _) => Link::Falls(to),
            (_, _, Some(to)) => Link::Jumps(to),
            (Some(Flow::Indirect), ..) if function.kind == FunctionKind::Callable => {
                let is_tail = is_tail_call(&function.target, &insts[..first_inst(last + 1)]);
                if is_tail { Link::TailCall } else { Link::Own }
            }
            _ => Link::Nowhere,
        });
        draft.code.blocks.push(block);
        draft.spans.push(start as u32..last as u32 + 1);
        start = last + 1;
    }
    draft
}

/// Whether the jump that ends `insts` goes to an address that the function has worked out or loaded.
/// A return address is only ever copied.
fn is_tail_call(target: &Target, insts: &[Inst]) -> bool {
    let Some((jump, earlier)) = insts.split_last() else { return false };
    let Some(address) = jump.operand(Role::Src0).and_then(Operand::as_reg) else { return false };
    let mut earlier = earlier.iter().rev().take(ADDRESS_REACH);
    let writer = earlier.find(|inst| inst.writes(target).any(|reg| reg.overlaps(address)));
    writer.is_some_and(|inst| {
        let is_copy = matches!(inst.op, Op::SMovB32 | Op::SMovB64 | Op::VReadlaneB32);
        !is_copy && inst.op.info().flow == Flow::Next
    })
}
