//! Finds the targets on which each block can run, and the constants that each value can be on each.
//!
//! This is conditional constant propagation for a set of targets at once. With all of them it checks
//! guards, and with just the selected one it resolves them.

use super::targets::{TargetSet, Truth};
use crate::passes::fold;
use crate::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// A value with more constants than this is taken as unknown.
const MOST_CONSTANTS: usize = 64;
/// The same for a phi that closes a loop, whose constants could come one per trip.
const MOST_CARRIED: usize = 2;

/// What a value can be, and on which targets. `None` stands for anything.
#[derive(Clone, Default)]
struct Cases(Vec<(Option<u128>, TargetSet)>);

impl Cases {
    fn wherever(&self, test: impl Fn(Option<u128>) -> bool) -> TargetSet {
        self.0.iter().filter(|case| test(case.0)).fold(TargetSet::EMPTY, |all, case| all | case.1)
    }

    /// Says whether that is news.
    fn add(&mut self, value: Option<u128>, on: TargetSet, most: usize) -> bool {
        let on = on - self.wherever(|known| known.is_none() || known == value);
        if on.is_empty() {
            return false;
        }
        match self.0.iter_mut().find(|case| case.0 == value) {
            Some(case) => case.1 |= on,
            None => self.0.push((value, on)),
        }
        if self.0.iter().filter(|case| case.0.is_some()).count() > most {
            self.0 = vec![(None, self.wherever(|_| true))];
        }
        true
    }
}

pub struct Flow<'a> {
    module: &'a Module,
    function: &'a Function,
    start: TargetSet,
    /// By block.
    pub runs: Vec<TargetSet>,
    /// By instruction. Only integers are followed.
    values: Vec<Cases>,
}

impl<'a> Flow<'a> {
    /// The blocks must be in reverse post-order, and hold no `switch`.
    pub fn solve(
        module: &'a Module,
        function: &'a Function,
        start: TargetSet,
        predicates: &FxHashMap<InstId, Truth>,
    ) -> Flow<'a> {
        let mut flow = Flow {
            module,
            function,
            start,
            runs: vec![TargetSet::EMPTY; function.blocks.len()],
            values: vec![Cases::default(); function.insts.len()],
        };
        flow.values[..function.params.len()].fill(Cases(vec![(None, start)]));
        flow.runs[0] = start;
        let is_followed = |id: &InstId| module.types.is_int(function[*id].ty);
        // Each value with a block that must be visited again when it changes.
        let mut users = Vec::new();
        for block in function.block_ids() {
            for &id in &function[block] {
                if is_followed(&id) || function[id].op.is_terminator() {
                    let used = function.operands(id).iter().filter_map(|operand| operand.as_inst());
                    users.extend(used.filter(is_followed).map(|used| (used.index(), block, id)));
                }
            }
        }
        users.sort_unstable_by_key(|user| user.0);
        let mut edges = vec![[TargetSet::EMPTY; 2]; function.blocks.len()];
        let mut pending = BTreeSet::from([Block::ENTRY]);
        while let Some(block) = pending.pop_first() {
            for id in function[block].iter().copied().filter(is_followed) {
                if flow.update(block, id, predicates.get(&id)) {
                    let own = users[users.partition_point(|user| user.0 < id.index())..].iter();
                    for &(_, at, user) in own.take_while(|user| user.0 == id.index()) {
                        if at != block || function[user].op == Op::Phi {
                            pending.insert(at);
                        }
                    }
                }
            }
            for (successor, known) in function.successors(block).zip(&mut edges[block.index()]) {
                let edge = flow.edge(block, successor);
                if std::mem::replace(known, edge) != edge {
                    flow.runs[successor.index()] |= edge;
                    pending.insert(successor);
                }
            }
        }
        flow
    }

    fn cases(&self, value: Value) -> Cases {
        match value.as_inst().filter(|&id| self.module.types.is_int(self.function[id].ty)) {
            Some(id) => self.values[id.index()].clone(),
            None => Cases(vec![(self.module.int_of(value), self.start)]),
        }
    }

    /// Where an `i1` may have this value.
    pub fn may_be(&self, condition: Value, wanted: bool) -> TargetSet {
        self.cases(condition).wherever(|value| value.is_none_or(|value| (value != 0) == wanted))
    }

    pub fn edge(&self, from: Block, to: Block) -> TargetSet {
        let taken = match *self.function.operands(self.function.terminator(from)) {
            [condition, if_true, if_false] if if_true != if_false => {
                self.may_be(condition, if_true == to.into())
            }
            _ => self.start,
        };
        self.runs[from.index()] & taken
    }

    /// The one constant that a value is, wherever it is computed.
    pub fn constant(&self, value: Value) -> Option<u128> {
        if let [(value, _)] = self.cases(value).0[..] { value } else { None }
    }

    /// Says whether the instruction gained a case.
    fn update(&mut self, block: Block, id: InstId, predicate: Option<&Truth>) -> bool {
        let (types, function) = (&self.module.types, self.function);
        let (inst, operands) = (&function[id], function.operands(id));
        let operand_type = |at: usize| function.type_of(&self.module.constants, operands[at]);
        let limited = |value, limit: TargetSet| {
            self.cases(value).0.into_iter().map(move |(value, on)| (value, on & limit))
        };
        let mut most = MOST_CONSTANTS;
        let found: Vec<_> = match (inst.op, predicate) {
            (_, Some(truth)) => vec![(Some(1), truth.yes), (Some(0), truth.no)],
            (Op::Phi, _) => {
                if function.incoming(id).any(|(_, from)| from >= block) {
                    most = MOST_CARRIED;
                }
                let incoming = function.incoming(id);
                incoming.flat_map(|(value, from)| limited(value, self.edge(from, block))).collect()
            }
            (Op::Select, _) => limited(operands[1], self.may_be(operands[0], true))
                .chain(limited(operands[2], self.may_be(operands[0], false)))
                .collect(),
            (Op::Binary(_) | Op::ICmp(_) | Op::Cast(_) | Op::Freeze, _)
                if types.is_int(operand_type(0)) =>
            {
                let widths = [types.bits(operand_type(0)), types.bits(inst.ty)];
                let with = |(a, on)| {
                    let seconds = limited(operands[operands.len() - 1], on);
                    seconds.map(move |(b, on)| (fold::evaluate(inst.op, widths, a, b), on))
                };
                self.cases(operands[0]).0.into_iter().flat_map(with).collect()
            }
            _ => vec![(None, self.start)],
        };
        let (cases, runs) = (&mut self.values[id.index()], self.runs[block.index()]);
        found
            .into_iter()
            .fold(false, |changed, (value, on)| cases.add(value, on & runs, most) | changed)
    }

    /// By instruction: the targets on which it has an effect, or a result that something with one uses.
    pub fn demand(&self, is_pure: impl Fn(&Inst) -> bool) -> Vec<TargetSet> {
        let function = self.function;
        let mut demand = vec![TargetSet::EMPTY; function.insts.len()];
        let mut home = vec![Block::ENTRY; function.insts.len()];
        let mut pending = Vec::new();
        for block in function.block_ids() {
            for &id in &function[block] {
                home[id.index()] = block;
                if !is_pure(&function[id]) {
                    demand[id.index()] = self.runs[block.index()];
                    pending.push(id);
                }
            }
        }
        while let Some(user) = pending.pop() {
            let (inst, operands) = (&function[user], function.operands(user));
            for (at, operand) in operands.iter().enumerate() {
                let Some(used) = operand.as_inst() else { continue };
                // Where one side of `and` or `or` settles it, the other is not needed.
                let unless_settled = |passes| {
                    self.may_be(operands[1 - at], passes)
                        | (self.start - self.may_be(*operand, passes))
                };
                let matters = match inst.op {
                    Op::Phi => self.edge(operands[at + 1].block(), home[user.index()]),
                    Op::Select if at > 0 => self.may_be(operands[0], at == 1),
                    Op::Binary(BinaryOp::And) if inst.ty == Type::I1 => unless_settled(true),
                    Op::Binary(BinaryOp::Or) if inst.ty == Type::I1 => unless_settled(false),
                    _ => self.start,
                };
                let gained = (demand[user.index()] & matters) - demand[used.index()];
                if !gained.is_empty() {
                    demand[used.index()] |= gained;
                    pending.push(used);
                }
            }
        }
        demand
    }
}
