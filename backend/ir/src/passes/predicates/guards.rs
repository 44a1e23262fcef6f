//! Checks that each call can only run on targets that have what it needs.
//!
//! Nothing here depends on the selected processor, so every build reports the same problems.

use super::annotations::Annotation;
use super::flow::Flow;
use super::questions::{Question, Questions};
use super::targets::{Subject, TargetSet, Targets, Truth};
use super::{Guarding, Resolved};
use crate::cfg::{self, Search, Tree};
use crate::passes::call_graph::{CallGraph, defined_callee};
use crate::passes::reachable;
use crate::*;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;

pub struct Checker<'a> {
    pub module: &'a Module,
    pub targets: &'a dyn Targets,
    pub guarding: Guarding,
    pub resolved: &'a Resolved,
    /// Both by function.
    pub annotations: &'a [Option<Annotation>],
    pub questions: &'a [Questions<'a>],
}

/// Where a function can run.
#[derive(Clone, Copy)]
struct Start {
    targets: TargetSet,
    /// What limits it, and the place of that.
    reason: (&'static str, u32),
}

type Answers = FxHashMap<InstId, Truth>;

impl Checker<'_> {
    /// Gives the first contradiction as the error.
    pub fn run(&self, warnings: &mut Vec<Error>) -> Result<()> {
        let answers = self.answers()?;
        let mut intrinsics = FxHashMap::default();
        for (index, start) in self.starts(&answers).into_iter().enumerate() {
            let function = &self.module.functions[index];
            if function.is_defined() {
                let flow = Flow::solve(self.module, function, start.targets, &answers[index]);
                let (questions, answers) = (&self.questions[index], &answers[index]);
                let body = Body {
                    checker: self,
                    function,
                    start,
                    flow,
                    questions,
                    answers,
                    demand: OnceCell::new(),
                };
                body.check(&mut intrinsics, warnings)?;
            }
        }
        Ok(())
    }

    /// By function.
    fn answers(&self) -> Result<Vec<Answers>> {
        let mut known: FxHashMap<Question, Truth> = FxHashMap::default();
        let mut all = vec![Answers::default(); self.questions.len()];
        for (index, function) in self.module.functions.iter().enumerate() {
            for id in function.placed() {
                let Some(&question) = self.questions[index].get(&id) else { continue };
                let truth = match known.get(&question) {
                    Some(&truth) => truth,
                    None => question.everywhere(self.targets, function[id].offset)?,
                };
                known.insert(question, truth);
                all[index].insert(id, truth);
            }
        }
        Ok(all)
    }

    /// By function. One that only direct calls can reach runs where they do, unless it is annotated.
    fn starts(&self, answers: &[Answers]) -> Vec<Start> {
        let module = self.module;
        let mut inherits: Vec<bool> = (module.functions.iter().zip(self.annotations))
            .map(|(function, annotation)| annotation.is_none() && !reachable::is_exported(function))
            .collect();
        for constant in (0..module.constants.count()).map(Const::new) {
            if let ConstKind::Address(name) = module.constants[constant].kind
                && let Some(Definition::Function(index)) = module.definition(name)
            {
                inherits[index as usize] = false;
            }
        }
        let start_of = |index: usize| match self.annotations[index] {
            Some(Annotation { targets, offset, .. }) => {
                Start { targets, reason: ("attribute", offset) }
            }
            None => Start {
                targets: if inherits[index] { TargetSet::EMPTY } else { self.targets.all() },
                reason: ("function", module.functions[index].offset),
            },
        };
        let mut starts: Vec<Start> = (0..inherits.len()).map(start_of).collect();
        let graph = CallGraph::of(module);
        let mut rank = vec![0; starts.len()];
        graph.bottom_up.iter().enumerate().for_each(|(place, &index)| rank[index] = place);
        let mut pending: std::collections::BTreeSet<usize> = (0..starts.len()).collect();
        while let Some(index) = pending.pop_last().map(|place| graph.bottom_up[place]) {
            if !graph.calls[index].iter().any(|&(callee, _)| inherits[callee]) {
                continue;
            }
            let function = &module.functions[index];
            let runs = Flow::solve(module, function, starts[index].targets, &answers[index]).runs;
            for (block, runs) in function.block_ids().zip(runs) {
                for inst in function[block].iter().map(|&id| &function[id]) {
                    if let Some(callee) = defined_callee(module, inst).filter(|&it| inherits[it])
                        && !(runs - starts[callee].targets).is_empty()
                    {
                        let targets = starts[callee].targets | runs;
                        starts[callee] = Start { targets, reason: ("call", inst.offset) };
                        pending.insert(rank[callee]);
                    }
                }
            }
        }
        starts
    }
}

struct Body<'a> {
    checker: &'a Checker<'a>,
    function: &'a Function,
    start: Start,
    flow: Flow<'a>,
    questions: &'a Questions<'a>,
    answers: &'a Answers,
    demand: OnceCell<Vec<TargetSet>>,
}

impl Body<'_> {
    fn check(
        &self,
        intrinsics: &mut FxHashMap<Symbol, Option<Truth>>,
        warnings: &mut Vec<Error>,
    ) -> Result<()> {
        let Checker { module, targets, annotations, .. } = *self.checker;
        for block in self.function.block_ids() {
            let runs = self.flow.runs[block.index()];
            for &id in self.function[block].iter().filter(|_| !runs.is_empty()) {
                if warnings.len() > limits::WARNINGS {
                    warnings.pop();
                }
                let inst = &self.function[id];
                let (name, needs) = match inst.op {
                    _ if self.questions.contains_key(&id) => {
                        warnings.extend(self.check_guard(block, id)?);
                        continue;
                    }
                    Op::Call { callee: Callee::Asm(index), .. } => {
                        let text = &module.symbols[module.inline_asm[index as usize].text];
                        if !text.trim().is_empty() && !targets.is_one_processor(runs) {
                            let message =
                                "unguarded inline assembly: it can run on more than one processor";
                            warnings.push(Error::new(inst.offset, message));
                        }
                        continue;
                    }
                    Op::Call { callee: Callee::Intrinsic(name), .. } => {
                        let look_up =
                            || targets.everywhere(Subject::Intrinsic, &module.symbols[name]);
                        (
                            name,
                            intrinsics.entry(name).or_insert_with(look_up).map(|truth| truth.yes),
                        )
                    }
                    Op::Call { callee: Callee::Direct(name), .. } => {
                        match module.definition(name) {
                            Some(Definition::Function(index)) => (
                                name,
                                annotations[index as usize].map(|annotation| annotation.targets),
                            ),
                            _ => continue,
                        }
                    }
                    _ => continue,
                };
                if let Some(needs) = needs.filter(|&needs| !(runs - needs).is_empty()) {
                    warnings.extend(self.check_call(block, id, name, needs)?);
                }
            }
        }
        Ok(())
    }

    /// Gives a warning, if there is one.
    fn check_call(
        &self,
        block: Block,
        id: InstId,
        name: Symbol,
        needs: TargetSet,
    ) -> Result<Option<Error>> {
        let Checker { module, targets, resolved, .. } = *self.checker;
        // An optimiser may have hoisted a pure call above its guard.
        let demand =
            self.demand.get_or_init(|| self.flow.demand(|inst| resolved.is_pure(module, inst)));
        let runs = self.flow.runs[block.index()] & demand[id.index()];
        let (name, offset) = (module.display_name(name), self.function[id].offset);
        let Some(lacking) = (runs - needs).members().next() else { return Ok(None) };
        if (runs & needs).is_empty() {
            let needs = targets.describe(needs);
            let message = format!("`{name}` is only for {needs}, and contradicts");
            Err(self.contradiction(block, runs, offset, &message))
        } else {
            let lacking = targets.name_in(runs - needs, lacking);
            Ok(Some(Error::new(
                offset,
                format!("unguarded use of `{name}`, which fails on {lacking}"),
            )))
        }
    }

    /// Gives a warning, if there is one.
    fn check_guard(&self, block: Block, id: InstId) -> Result<Option<Error>> {
        let Checker { targets, guarding, .. } = *self.checker;
        let (runs, offset) = (self.flow.runs[block.index()], self.function[id].offset);
        let Question { subject, text } = self.questions[&id];
        let text = text.escape_debug();
        if !(self.answers[&id].yes & runs).is_empty() {
            Ok(None)
        } else if subject == Subject::Processor && targets.is_one_processor(runs) {
            let message = format!("this test for {text} contradicts");
            let nested = self.contradiction(block, runs, offset, &message);
            if guarding.allow_nested { Ok(Some(nested)) } else { Err(nested) }
        } else {
            Ok(Some(Error::new(
                offset,
                format!("dead guard: the test for `{text}` is never true here"),
            )))
        }
    }

    /// Ends a message with what limits the code to `runs`.
    fn contradiction(
        &self,
        mut block: Block,
        runs: TargetSet,
        offset: u32,
        message: &str,
    ) -> Error {
        let function = self.function;
        let dominators = Tree::dominators(&Search::new(function), &cfg::predecessors(function));
        let own = self.flow.runs[block.index()];
        while block != Block::ENTRY && self.flow.runs[block.index()] == own {
            block = dominators.parent[block.index()];
        }
        let branch = function.terminator(block);
        let (reason, place) = if self.flow.runs[block.index()] == own {
            self.start.reason
        } else {
            let guard = function.operands(branch)[0].as_inst().unwrap_or(branch);
            ("guard", function[guard].offset)
        };
        let runs = self.checker.targets.describe(runs);
        Error::new(offset, format!("{message} the limit to {runs} set by the {reason}"))
            .pointing_at(place)
    }
}
