//! Decides what `--fix` adds to an object's code, and where.

use std::collections::BTreeMap;

use gfxc_mc::object::Object;
use gfxc_mc::{Inst, encode};
use gfxc_targets::Target;
use gfxc_targets::isa::Op;

use super::draft::Origin;
use super::examine::Examiner;
use super::{Action, Error, Severity, lift};
use crate::hazards::merged;
use crate::strictness::Strictness;

/// Instructions to add at one place.
#[derive(Clone)]
pub(super) struct Insertion {
    pub target: Target,
    pub insts: Vec<Inst>,
}

/// By section, offset of an instruction, and side of it.
pub(super) type Plan = BTreeMap<(usize, u64, Action), Insertion>;

/// A function with no error is left alone. One with an error gets all that LLVM 22 would add, which
/// is a little more than later releases think necessary.
pub(super) fn plan(object: &Object, pedantic: bool) -> Result<Plan, Error> {
    let (mut plan, mut problem) = (Plan::new(), None);
    lift::each_function(object, |function, draft| {
        if !pedantic {
            let mut trial = Examiner::new(function, draft.clone());
            trial.apply(Strictness::Agreed, Severity::Error);
            if trial.findings.is_empty() {
                return;
            }
        }
        let mut examiner = Examiner::new(function, draft);
        if pedantic {
            examiner.add_prologue();
        }
        let strictness = if pedantic { Strictness::Described } else { Strictness::Llvm22 };
        examiner.apply(strictness, Severity::Error);
        if let Some(stuck) = examiner.findings.iter().find(|finding| finding.cure.is_none()) {
            let reason = "it would stand inside an `s_clause`, or name a register out of reach";
            problem =
                Some(Error::CannotFix { section: stuck.section, offset: stuck.second, reason });
        }
        let blocks = examiner.draft.code.blocks.iter().zip(&examiner.draft.origins);
        let added = blocks.flat_map(|(block, origins)| block.insts.iter().zip(origins));
        let added: Vec<_> =
            added.filter(|(_, origin)| !matches!(origin, Origin::Node(_))).collect();
        for run in added.chunk_by(|a, b| a.1 == b.1) {
            let insts = join_waits(&function.target, run.iter().map(|(inst, _)| **inst));
            let Some(cure) = examiner.insertion(*run[0].1, &insts) else { continue };
            let insertion = Insertion { target: function.target, insts: cure.insts };
            let place = plan.entry((function.section, cure.offset, cure.action));
            place.and_modify(|other| other.absorb(&insertion)).or_insert(insertion);
        }
    })?;
    problem.map_or(Ok(plan), Err)
}

/// Makes one wait of neighbours that are the same operation.
fn join_waits(target: &Target, insts: impl Iterator<Item = Inst>) -> Vec<Inst> {
    insts.fold(Vec::new(), |mut joined, inst| {
        match joined.last_mut().and_then(|last| Some((merged(target, last, &inst)?, last))) {
            Some((both, last)) => *last = both,
            None => joined.push(inst),
        }
        joined
    })
}

impl Insertion {
    /// Makes it also do the work of `other`, which another visit to the same text needs.
    pub fn absorb(&mut self, other: &Insertion) {
        let mut is_matched = vec![false; self.insts.len()];
        for new in &other.insts {
            let unmatched = is_matched.iter().enumerate().filter(|(_, is_matched)| !**is_matched);
            let found = (unmatched.map(|(index, _)| index))
                .find_map(|index| Some((index, stronger(&self.target, &self.insts[index], new)?)));
            match found {
                Some((index, both)) => (self.insts[index], is_matched[index]) = (both, true),
                None => self.insts.push(*new),
            }
        }
    }

    pub fn bytes(&self) -> i64 {
        let encoded = self.insts.iter().filter_map(|inst| encode(&self.target, inst).ok());
        encoded.map(|encoded| encoded.bytes().len() as i64).sum()
    }
}

/// One instruction that does the work of either, if there is one.
fn stronger(target: &Target, a: &Inst, b: &Inst) -> Option<Inst> {
    match (a.op, b.op) {
        (Op::SNop, Op::SNop) => {
            [*a, *b].into_iter().max_by_key(|nop| nop.operands()[0].as_constant())
        }
        _ if a == b => Some(*a),
        _ => merged(target, a, b),
    }
}
