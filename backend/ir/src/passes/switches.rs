//! Lowers each `switch` to a balanced tree of two-way branches over ranges of cases.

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

pub fn lower(module: &mut Module, function: &mut Function) {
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
        function[block].pop();
        let mut builder = Builder::new(module, function);
        builder.offset = builder.function[id].offset;
        Lowering { builder, value, default: default.block() }.tree(block, &ranges);
        origin.resize(function.blocks.len(), block);
    }
    if changed {
        function.reconnect_phis(|block| origin[block.index()]);
    }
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
    default: Block,
}

impl Lowering<'_> {
    /// Ends `block` with the tests for `ranges`. The recursion halves them.
    fn tree(&mut self, block: Block, ranges: &[Cases]) {
        if ranges.len() > LONGEST_CHAIN {
            let (low, high) = ranges.split_at(ranges.len() / 2);
            let (low_block, high_block) =
                (self.builder.function.add_block(), self.builder.function.add_block());
            let is_low = self.compare(IntPredicate::Ult, self.value, high[0].low);
            self.branch(block, is_low, low_block, high_block);
            self.tree(low_block, low);
            self.tree(high_block, high);
        } else if let [cases] = ranges {
            self.test(block, cases, self.default);
        } else {
            let next = self.builder.function.add_block();
            self.test(block, &ranges[0], next);
            self.tree(next, &ranges[1..]);
        }
    }

    fn test(&mut self, block: Block, cases: &Cases, otherwise: Block) {
        let matches = if cases.low == cases.high {
            self.compare(IntPredicate::Eq, self.value, cases.low)
        } else {
            let ty = self.builder.type_of(self.value);
            let low = self.builder.module.int(ty, cases.low);
            let distance = self.builder.emit(Op::Binary(BinaryOp::Sub), ty, &[self.value, low]);
            self.compare(IntPredicate::Ule, distance, cases.high - cases.low)
        };
        self.branch(block, matches, cases.target, otherwise);
    }

    fn compare(&mut self, predicate: IntPredicate, left: Value, right: u128) -> Value {
        let right = self.builder.module.int(self.builder.type_of(left), right);
        self.builder.emit(Op::ICmp(predicate), Type::I1, &[left, right])
    }

    fn branch(&mut self, block: Block, condition: Value, if_true: Block, if_false: Block) {
        self.builder.emit(Op::Branch, Type::VOID, &[condition, if_true.into(), if_false.into()]);
        self.builder.function[block].append(&mut self.builder.insts);
    }
}
