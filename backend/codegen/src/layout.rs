//! Turns blocks' exits into branch instructions, leaving out the blocks and branches that do nothing.

use gfxc_ir::Result;
use gfxc_mc::{Code, Inst, Operand, Value};
use gfxc_targets::isa::{Op, Tag};

use crate::allocate::{Block, PlacedAssembly};
use crate::machine::{Exit, Test};

/// Up to this many vector instructions are run with no lanes sooner than branched round.
const CHEAPER_THAN_A_BRANCH: usize = 4;

/// `expand` gives the blocks of a piece of inline assembly, whose labels count from its first.
pub fn lay_out(
    mut blocks: Vec<Block>,
    mut expand: impl FnMut(&PlacedAssembly) -> Result<Vec<gfxc_mc::Block>>,
) -> Result<Code> {
    bypass_empty_blocks(&mut blocks);
    drop_short_skips(&mut blocks);
    let reached = reachable(&blocks);
    let mut code = Code { blocks: Vec::with_capacity(blocks.len()) };
    let (mut labels, mut exits) = (Vec::with_capacity(blocks.len()), Vec::new());
    for (block, is_reached) in blocks.into_iter().zip(reached) {
        labels.push(code.blocks.len() as u32);
        if is_reached {
            let exit = block.exit;
            append(&mut code, block, &mut expand)?;
            exits.push((code.blocks.len() as u32, exit));
        }
    }
    for (next, exit) in exits {
        let insts = &mut code.blocks[next as usize - 1].insts;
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
    }
    Ok(code)
}

fn append(
    code: &mut Code,
    Block { insts, assembly, .. }: Block,
    expand: &mut impl FnMut(&PlacedAssembly) -> Result<Vec<gfxc_mc::Block>>,
) -> Result<()> {
    if assembly.is_empty() {
        code.blocks.push(gfxc_mc::Block { insts });
        return Ok(());
    }
    let (mut open, mut done) = (Vec::new(), 0);
    for placed in &assembly {
        open.extend_from_slice(
            &insts[std::mem::replace(&mut done, placed.position)..placed.position],
        );
        let first = code.blocks.len() as u32;
        for (index, mut block) in expand(placed)?.into_iter().enumerate() {
            if index > 0 {
                code.blocks.push(gfxc_mc::Block { insts: std::mem::take(&mut open) });
            }
            for operand in block.insts.iter_mut().flat_map(Inst::operands_mut) {
                if let Value::Label(label) = &mut operand.value {
                    *label += first;
                }
            }
            open.append(&mut block.insts);
        }
    }
    open.extend_from_slice(&insts[done..]);
    code.blocks.push(gfxc_mc::Block { insts: open });
    Ok(())
}

fn bypass_empty_blocks(blocks: &mut [Block]) {
    // Going backward resolves whole chains; an edge that goes backward ends one.
    let mut destinations: Vec<u32> = (0..blocks.len() as u32).collect();
    for (index, block) in blocks.iter().enumerate().skip(1).rev() {
        if let (Exit::Jump(target), true) =
            (block.exit, block.insts.is_empty() && block.assembly.is_empty())
        {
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
                && skipped.assembly.is_empty()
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
