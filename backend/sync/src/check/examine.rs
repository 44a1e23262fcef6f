//! Runs the wait and hazard analyses over one lifted function, and puts what they find into words.

use gfxc_mc::Inst;
use gfxc_targets::sync::{CounterModel, Waits};

use super::draft::{Addition, Draft, Origin};
use super::finding::{Action, Cure, Finding, Severity, register_name};
use super::lift::{Function, Obstacle};
use super::slack;
use crate::hazards::FoundHazard;
use crate::strictness::Strictness;
use crate::waits::{Gap, Need, Reason};
use crate::{event_of, hazards, make, wait_instructions, waits};

pub(super) struct Examiner<'a> {
    function: &'a Function<'a>,
    /// Holds the cures of all that has been found.
    pub draft: Draft,
    pub findings: Vec<Finding>,
}

impl<'a> Examiner<'a> {
    pub fn new(function: &'a Function, draft: Draft) -> Self {
        Examiner { function, draft, findings: Vec::new() }
    }

    fn offset(&self, node: u32) -> u64 {
        self.function.nodes[node as usize].offset
    }

    /// A finding with no first instruction and no cure.
    fn remark(&self, severity: Severity, rule: &'static str, message: String, at: u64) -> Finding {
        let Function { name, section, start, target, .. } = *self.function;
        let function = (name.to_owned(), start);
        Finding {
            severity,
            rule,
            message,
            section,
            function,
            target,
            first: None,
            second: at,
            cure: None,
        }
    }

    /// `insts` as they must be written at `anchor`, if they can be.
    pub fn insertion(&self, anchor: Origin, insts: &[Inst]) -> Option<Cure> {
        let node = &self.function.nodes[anchor.node() as usize];
        let known = &self.function.states[node.state as usize];
        let folded = insts.iter().map(|inst| known.fold_registers(&self.function.target, inst));
        let is_after = matches!(anchor, Origin::AddedAfter(_));
        let action = if is_after { Action::InsertAfter } else { Action::InsertBefore };
        Some(Cure { action, offset: node.offset, insts: folded.collect::<Option<_>>()? })
    }

    /// Reports and cures all that `strictness` demands.
    pub fn apply(&mut self, strictness: Strictness, severity: Severity) {
        self.add_waits(strictness, severity);
        if self.add_hazard_cures(strictness, severity) {
            self.add_waits(strictness, severity);
        }
    }

    pub fn add_waits(&mut self, strictness: Strictness, severity: Severity) {
        let gaps = waits::find(&self.draft.routine(self.function, strictness));
        if gaps.is_empty() {
            return;
        }
        let (node_of, target) = (self.draft.nodes_by_id(), &self.function.target);
        let mut additions = Vec::new();
        for mut gap in gaps {
            gap.unmet.sort_by_key(|need| (need.origin.0, rule_of(need.reason), need.counter));
            let origins: Vec<_> = gap.unmet.iter().map(|need| node_of(need.origin)).collect();
            let place = self.outside_clause(&gap, &origins);
            let position = place.unwrap_or(gap.waits.end);
            let passed = &self.draft.code.blocks[gap.block].insts[position..gap.waits.end];
            let spelt = |needs: &[Need]| {
                let mut waits = Waits::NONE;
                for &Need { counter, count, .. } in needs {
                    let events = passed.iter().filter_map(|inst| event_of(target, inst));
                    let later = events.filter(|event| event.raises.contains(counter)).count();
                    waits.require(counter, count.saturating_sub(later as u8));
                }
                wait_instructions(target, waits).collect::<Vec<_>>()
            };
            let at = self.offset(self.draft.node_at(gap.block, gap.waits.end));
            let anchor = self.draft.anchor(gap.block, position);
            let cause = |need: &Need| (need.origin, rule_of(need.reason));
            for needs in gap.unmet.chunk_by(|a, b| cause(a) == cause(b)) {
                let Need { origin, reason, .. } = needs[0];
                let mut message = explain(reason);
                if place.is_none() {
                    message += "; no wait can stand inside its `s_clause`";
                }
                self.findings.push(Finding {
                    first: node_of(origin).map(|node| self.offset(node)),
                    cure: place.and_then(|_| self.insertion(anchor, &spelt(needs))),
                    ..self.remark(severity, rule_of(reason), message, at)
                });
            }
            let insts = spelt(&gap.unmet).into_iter();
            additions.extend(insts.map(|inst| Addition { block: gap.block, position, inst }));
        }
        self.draft.add(additions);
    }

    /// Where the waits of `gap` go: before any clause that it is in. There is no such place if they
    /// wait for a member of that clause.
    fn outside_clause(&self, gap: &Gap, origins: &[Option<u32>]) -> Option<usize> {
        let nodes = &self.function.nodes;
        let own = self.draft.node_at(gap.block, gap.waits.end);
        let Some(clause) = nodes[own as usize].clause else { return Some(gap.waits.end) };
        let is_member = |node: u32| node > clause && node < own;
        let earlier = self.draft.origins[gap.block][..gap.waits.end].iter().rev();
        let members = earlier.take_while(|origin| is_member(origin.node())).count();
        (!origins.iter().flatten().any(|&node| is_member(node))).then_some(gap.waits.end - members)
    }

    /// Tells whether the waits must be looked at again.
    fn add_hazard_cures(&mut self, strictness: Strictness, severity: Severity) -> bool {
        let all = hazards::find(&self.draft.routine(self.function, strictness));
        if all.is_empty() {
            return false;
        }
        let node_of = self.draft.nodes_by_id();
        let cause =
            |found: &FoundHazard| (found.block, found.position, found.rule.name, found.origin);
        for parts in all.chunk_by(|a, b| cause(a) == cause(b)) {
            let FoundHazard { block, position, rule, place, origin, register, .. } = parts[0];
            let mut message = as_clause(rule.summary);
            message.extend(register.map(|register| format!(" (`{}`)", register_name(register))));
            let insts: Vec<_> = parts.iter().map(|found| found.cure).collect();
            let at = self.offset(self.draft.node_at(block, position));
            self.findings.push(Finding {
                first: node_of(origin).map(|node| self.offset(node)),
                cure: self.insertion(self.draft.anchor(block, place), &insts),
                ..self.remark(severity, rule.name, message, at)
            });
        }
        let addition =
            |it: &FoundHazard| Addition { block: it.block, position: it.place, inst: it.cure };
        self.draft.add(all.iter().map(addition).collect());
        all.iter().any(|found| found.may_need_waits(&self.function.target))
    }

    /// Reports where the code could not be followed.
    pub fn report_obstacles(&mut self) {
        for &(offset, obstacle) in &self.function.obstacles {
            let (severity, rule, message) = match obstacle {
                // A bare label may just as well name data.
                Obstacle::UnknownInstruction => (
                    if self.function.is_declared { Severity::Error } else { Severity::Note },
                    "unknown_instruction",
                    "this is not an instruction, so what follows it is not checked",
                ),
                Obstacle::UnknownJump => (
                    Severity::Note,
                    "unknown_jump",
                    "this jumps to an address that is not known, so what follows it is not checked",
                ),
            };
            self.findings.push(self.remark(severity, rule, message.into(), offset));
        }
    }

    /// Reports the instructions that break a constraint. Only errors, unless `pedantic`.
    pub fn report_constraints(&mut self, pedantic: bool) {
        for &(offset, rule) in &self.function.breaches {
            let severity = match Strictness::of(rule.source) {
                _ if rule.advisory => Severity::Note,
                Strictness::Agreed => Severity::Error,
                _ => Severity::Warning,
            };
            if pedantic || severity == Severity::Error {
                let message = format!("{}; {}", as_clause(rule.summary), as_clause(rule.cure));
                self.findings.push(self.remark(severity, rule.name, message, offset));
            }
        }
    }

    /// The nodes of the instructions that a kernel must start with, whatever follows them.
    fn prologue_nodes(&self) -> Vec<u32> {
        let (target, mut wanted) = (&self.function.target, Vec::new());
        for part in CounterModel::of(target).kernel_prologue() {
            make::append_actions(target, part.actions, &mut wanted);
        }
        let is_wanted = |inst: &Inst| wanted.iter().any(|other| other.op == inst.op);
        let entry = self.draft.code.blocks[0].insts.iter().zip(&self.draft.origins[0]);
        let entry = entry.take_while(|(inst, _)| self.function.is_kernel && is_wanted(inst));
        entry.map(|(_, origin)| origin.node()).collect()
    }

    /// Reports and adds the parts of a kernel's prologue that its first block lacks.
    pub fn add_prologue(&mut self) {
        let target = &self.function.target;
        let mut additions = Vec::new();
        for part in
            CounterModel::of(target).kernel_prologue().iter().filter(|_| self.function.is_kernel)
        {
            let mut insts = Vec::new();
            make::append_actions(target, part.actions, &mut insts);
            let is_there = |wanted: &Inst| {
                let mut all = self.draft.code.blocks.iter().flat_map(|block| &block.insts);
                all.any(|inst| {
                    inst.op == wanted.op && inst.operands().first() == wanted.operands().first()
                })
            };
            if !insts.last().is_some_and(is_there) {
                let message = format!("the kernel lacks a prologue: {}", as_clause(part.summary));
                self.findings.push(Finding {
                    cure: self.insertion(Origin::AddedBefore(0), &insts),
                    ..self.remark(Severity::Warning, part.name, message, self.function.start)
                });
                additions.extend(insts.into_iter().map(|inst| Addition {
                    block: 0,
                    position: 0,
                    inst,
                }));
            }
        }
        self.draft.add(additions);
    }

    /// Reports the waits and no-ops that are stronger than needed.
    pub fn report_slack(&mut self) {
        let mut offsets: Vec<_> = self.function.nodes.iter().map(|node| node.offset).collect();
        offsets.sort_unstable();
        for (node, insts) in slack::find(self.function, &self.draft, &self.prologue_nodes()) {
            let offset = self.offset(node);
            // Another visit to the same instruction may need more.
            if offsets.get(offsets.partition_point(|&other| other < offset) + 1) == Some(&offset) {
                continue;
            }
            let message = match insts.is_empty() {
                true => "no register or hazard needs this; it may serve a fence",
                false => "this is stronger than any register or hazard needs; it may serve a fence",
            };
            self.findings.push(Finding {
                cure: Some(Cure { action: Action::Replace, offset, insts }),
                ..self.remark(Severity::Note, "stronger_than_needed", message.into(), offset)
            });
        }
    }
}

fn rule_of(reason: Reason) -> &'static str {
    match reason {
        Reason::Result(event, _) | Reason::Source(event, _) => event.name(),
        Reason::Dependence(rule) => rule.name,
        Reason::Entry | Reason::Return => "drained_at_calls",
    }
}

fn explain(reason: Reason) -> String {
    match reason {
        Reason::Result(_, register) => {
            format!(
                "`{}` is used while a write of it may still be pending",
                register_name(register)
            )
        }
        Reason::Source(_, register) => {
            format!(
                "`{}` is overwritten while a read of it may still be pending",
                register_name(register)
            )
        }
        Reason::Dependence(rule) => as_clause(rule.summary),
        Reason::Entry => {
            "a function must start by waiting for what its caller left in flight".into()
        }
        Reason::Return => "a function must wait for what is in flight before it returns".into(),
    }
}

/// The first sentence of `text`, without its capital and its full stop.
fn as_clause(text: &str) -> String {
    let sentence = text.split_once(". ").map_or(text, |(first, _)| first).trim_end_matches('.');
    let mut letters = sentence.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}
