//! Turns blocks' exits into branch instructions, leaving out the blocks and branches that do nothing.

use gfxc_mc::{Code, Inst, Operand};
use gfxc_targets::isa::{Op, Tag};

use crate::allocate::Block;
use crate::machine::{Exit, Test};

/// Up to this many vector instructions are run with no lanes sooner than branched round.
const CHEAPER_THAN_A_BRANCH: usize = 4;

pub fn lay_out(mut blocks: Vec<Block>) -> Code {
    bypass_empty_blocks(&mut blocks);
    drop_short_skips(&mut blocks);
    let reached = reachable(&blocks);
    let mut labels = Vec::with_capacity(blocks.len());
    let mut count = 0;
    for &is_reached in &reached {
        labels.push(count);
        count += u32::from(is_reached);
    }

    let kept = blocks.into_iter().zip(reached).filter_map(|(block, keep)| keep.then_some(block));
    let blocks = (1..).zip(kept).map(|(next, Block { mut insts, exit })| {
        let mut branch = |op, target: u32| {
            if labels[target as usize] != next {
                insts.push(Inst::new(op, &[Operand::label(labels[target as usize])]));
            }
        };
        match exit {
            Exit::Leave => {}
            Exit::Jump(target) => branch(Op::SBranch, target),
            Exit::Branch { test, taken, otherwise } if labels[taken as usize] == next => {
                branch(branch_on(opposite(test)), otherwise);
            }
            Exit::Branch { test, taken, otherwise } => {
                branch(branch_on(test), taken);
                branch(Op::SBranch, otherwise);
            }
        }
        gfxc_mc::Block { insts }
    });
    Code { blocks: blocks.collect() }
}

fn bypass_empty_blocks(blocks: &mut [Block]) {
    // Going backward resolves whole chains; an edge that goes backward ends one.
    let mut destinations: Vec<u32> = (0..blocks.len() as u32).collect();
    for (index, block) in blocks.iter().enumerate().skip(1).rev() {
        if let (Exit::Jump(target), true) = (block.exit, block.insts.is_empty()) {
            destinations[index] = destinations[target as usize];
        }
    }
    let resolve = |target: u32| destinations[target as usize];
    for block in blocks {
        block.exit = match block.exit {
            Exit::Leave => Exit::Leave,
            Exit::Jump(target) => Exit::Jump(resolve(target)),
            Exit::Branch { taken, otherwise, .. } if resolve(taken) == resolve(otherwise) => {
                Exit::Jump(resolve(taken))
            }
            Exit::Branch { test, taken, otherwise } => {
                Exit::Branch { test, taken: resolve(taken), otherwise: resolve(otherwise) }
            }
        };
    }
}

fn drop_short_skips(blocks: &mut [Block]) {
    let only_affects_lanes = |inst: &Inst| {
        inst.op.is(Tag::Valu)
            && !inst.op.is(Tag::CrossLane)
            && inst.operands().first().and_then(Operand::as_reg).is_some_and(|reg| reg.is_vector())
            && inst.operand(gfxc_targets::isa::Role::Sdst).is_none()
    };
    for index in 0..blocks.len() {
        if let Exit::Branch { test: Test::NoLanes, taken, otherwise } = blocks[index].exit {
            let skipped = &blocks[otherwise as usize];
            if skipped.exit == Exit::Jump(taken)
                && skipped.insts.len() <= CHEAPER_THAN_A_BRANCH
                && skipped.insts.iter().all(only_affects_lanes)
            {
                blocks[index].exit = Exit::Jump(otherwise);
            }
        }
    }
}

fn reachable(blocks: &[Block]) -> Vec<bool> {
    let mut reached = vec![false; blocks.len()];
    let mut pending = vec![0];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block as usize], true) {
            pending.extend(blocks[block as usize].exit.successors());
        }
    }
    reached
}

fn opposite(test: Test) -> Test {
    match test {
        Test::SccSet => Test::SccClear,
        Test::SccClear => Test::SccSet,
        Test::NoLanes => Test::SomeLanes,
        Test::SomeLanes => Test::NoLanes,
    }
}

fn branch_on(test: Test) -> Op {
    match test {
        Test::SccSet => Op::SCbranchScc1,
        Test::SccClear => Op::SCbranchScc0,
        Test::NoLanes => Op::SCbranchExecz,
        Test::SomeLanes => Op::SCbranchExecnz,
    }
}
