//! Lowers each `switch` to a balanced tree of two-way branches over ranges of cases. A test is
//! left out where those before it, or a default that is `unreachable`, leave only one answer.

use crate::edit::Builder;
use crate::*;

/// Up to this many ranges are tested one after another.
const LONGEST_CHAIN: usize = 3;

/// Consecutive cases with one target, as unsigned numbers.
struct Cases {
    low: u128,
    high: u128,
    target: Block,
}

/// Says whether there was any. A default that no value reaches is left for `simplify` to drop.
pub fn lower(module: &mut Module, function: &mut Function) -> bool {
    let mut origin: Vec<Block> = function.block_ids().collect();
    let mut changed = false;
    for block in function.block_ids() {
        let id = function.terminator(block);
        let (Op::Switch, &[value, default, ref cases @ ..]) =
            (function[id].op, function.operands(id))
        else {
            continue;
        };
        let ranges = ranges(module, cases, default);
        changed = true;
        if ranges.is_empty() {
            function.make_jump(id, default.block());
            continue;
        }
        let bits = module.types.bits(function.type_of(&module.constants, value));
        let is_unreachable = |block: Block| function[function[block][0]].op == Op::Unreachable;
        let default = Some(default.block()).filter(|&block| !is_unreachable(block));
        let mut builder = Builder::new(module, function);
        builder.offset = builder.function[id].offset;
        let root =
            Lowering { builder, value, default }.tree(&ranges, [0, u128::MAX >> (128 - bits)]);
        function.make_jump(id, root);
        origin.resize(function.blocks.len(), block);
    }
    if changed {
        function.reconnect_phis(|block| origin[block.index()]);
    }
    changed
}

fn ranges(module: &Module, cases: &[Value], default: Value) -> Vec<Cases> {
    let single = |case: &[Value]| {
        module.int_of(case[0]).map(|low| Cases { low, high: low, target: case[1].block() })
    };
    let mut ranges: Vec<Cases> =
        cases.chunks(2).filter(|case| case[1] != default).filter_map(single).collect();
    ranges.sort_unstable_by_key(|cases| cases.low);
    ranges.dedup_by(|next, run| {
        let joins = next.target == run.target && next.low == run.high + 1;
        if joins {
            run.high = next.high;
        }
        joins
    });
    ranges
}

struct Lowering<'a> {
    builder: Builder<'a>,
    value: Value,
    /// `None` if some case must match.
    default: Option<Block>,
}

impl Lowering<'_> {
    /// The block that finds the target for a value from `least` to `most`. The recursion halves
    /// the ranges.
    fn tree(&mut self, ranges: &[Cases], [least, most]: [u128; 2]) -> Block {
        let first = &ranges[0];
        let is_certain = self.default.is_none() || (first.low, first.high) == (least, most);
        let (condition, if_true, if_false);
        match (ranges, self.default) {
            ([_], _) if is_certain => return first.target,
            ([_], Some(default)) => {
                (if_true, if_false) = (first.target, default);
                condition = self.is_among(first);
            }
            _ if ranges.len() <= LONGEST_CHAIN => {
                let least = if first.low == least { first.high + 1 } else { least };
                (if_true, if_false) = (first.target, self.tree(&ranges[1..], [least, most]));
                condition = self.is_among(first);
            }
            _ => {
                let (low, high) = ranges.split_at(ranges.len() / 2);
                let middle = high[0].low;
                if_true = self.tree(low, [least, middle - 1]);
                if_false = self.tree(high, [middle, most]);
                condition = self.compare(IntPredicate::Ult, self.value, middle);
            }
        }
        let block = self.builder.function.add_block();
        self.builder.emit(Op::Branch, Type::VOID, &[condition, if_true.into(), if_false.into()]);
        self.builder.function[block].append(&mut self.builder.insts);
        block
    }

    fn is_among(&mut self, cases: &Cases) -> Value {
        if cases.low == cases.high {
            return self.compare(IntPredicate::Eq, self.value, cases.low);
        }
        let ty = self.builder.type_of(self.value);
        let low = self.builder.module.int(ty, cases.low);
        let distance = self.builder.emit(Op::Binary(BinaryOp::Sub), ty, &[self.value, low]);
        self.compare(IntPredicate::Ule, distance, cases.high - cases.low)
    }

    fn compare(&mut self, predicate: IntPredicate, left: Value, right: u128) -> Value {
        let right = self.builder.module.int(self.builder.type_of(left), right);
        self.builder.emit(Op::ICmp(predicate), Type::I1, &[left, right])
    }
}
