//! The verifier: what it accepts, passes and code generation may trust.
//!
//! This file checks the structure of functions; `typing` checks each instruction alone.

mod typing;

pub(crate) use typing::expression;

use crate::cfg::{self, Search, Tree};
use crate::*;

pub fn verify(module: &Module) -> Result<()> {
    module.functions.iter().try_for_each(|each| function(module, each))
}

pub(crate) fn function(module: &Module, function: &Function) -> Result<()> {
    signature(module, function).map_err(|message| Error::new(function.offset, message))?;
    if function.is_defined() {
        for id in function.placed() {
            typing::instruction(module, function, id)?;
        }
        let predecessors = cfg::predecessors(function);
        blocks(function, &predecessors)?;
        dominance(function, &predecessors)?;
    }
    Ok(())
}

fn signature(module: &Module, function: &Function) -> std::result::Result<(), &'static str> {
    let types = &module.types;
    if function.is_kernel() && (function.return_type != Type::VOID || function.variadic) {
        return Err("a kernel must return `void` and have a fixed number of parameters");
    }
    if function.return_type == Type::TOKEN
        || function.params.iter().any(|param| !types.is_sized(param.ty))
    {
        return Err("only intrinsics can take or return tokens and metadata");
    }
    if function
        .params
        .iter()
        .any(|param| param.attributes.pointee.is_some() && !types.is_pointer(param.ty))
    {
        return Err("`byref`, `byval` and `sret` apply only to pointers");
    }
    if function.is_kernel()
        && function.params.iter().any(|param| param.attributes.flags.contains(ParamFlags::BYVAL))
    {
        return Err("a kernel cannot have a `byval` parameter: use `byref`");
    }
    Ok(())
}

/// Checks where phis stand, and that they agree with the edges.
fn blocks(function: &Function, predecessors: &BlockLists) -> Result<()> {
    let fail = |id: InstId, message: &str| Err(Error::new(function[id].offset, message));
    if let Some(&from) = predecessors[Block::ENTRY].first() {
        return fail(function.terminator(from), "a branch cannot go to the entry block");
    }
    // By block: the last block that it was found to precede, and the last phi that named it.
    let mut precedes = vec![None; function.blocks.len()];
    let mut named_by: Vec<Option<(InstId, Value)>> = vec![None; function.blocks.len()];
    for block in function.block_ids() {
        let (phis, rest) = function[block].split_at(function.phis(block).len());
        if let Some(&late) = rest.iter().find(|&&id| matches!(function[id].op, Op::Phi)) {
            return fail(late, "a phi must come before the other instructions of its block");
        }
        let distinct = predecessors[block].chunk_by(Block::eq).count();
        for from in &predecessors[block] {
            precedes[from.index()] = Some(block);
        }
        for &phi in phis {
            if block == Block::ENTRY {
                return fail(phi, "the entry block cannot have a phi");
            }
            let mut named = 0;
            for (value, from) in function.incoming(phi) {
                if precedes[from.index()] != Some(block) {
                    return fail(phi, "this phi names a block that does not branch to it");
                }
                match named_by[from.index()].replace((phi, value)) {
                    Some(earlier) if earlier == (phi, value) => {}
                    Some((earlier, _)) if earlier == phi => {
                        return fail(phi, "this phi has two values for one block");
                    }
                    _ => named += 1,
                }
            }
            if named != distinct {
                return fail(phi, "this phi lacks a value for a block that branches to it");
            }
        }
    }
    Ok(())
}

/// Checks that in reachable code every value is defined on every path to its uses.
fn dominance(function: &Function, predecessors: &BlockLists) -> Result<()> {
    let search = Search::new(function);
    let dominators = Tree::dominators(&search, predecessors);
    // Filled in reverse post-order, so a definition that comes too late is still `None` at its use.
    let mut defined_in = vec![None; function.insts.len()];
    defined_in[..function.params.len()].fill(Some(Block::ENTRY));
    let check =
        |defined_in: &[Option<Block>], user: InstId, value: Value, block| match value.as_inst() {
            Some(id)
                if !defined_in[id.index()].is_some_and(|home| dominators.contains(home, block)) =>
            {
                Err(Error::new(
                    function[user].offset,
                    "an operand is not defined on every path to this instruction",
                ))
            }
            _ => Ok(()),
        };
    for &block in &search.order {
        for &id in &function[block] {
            if !matches!(function[id].op, Op::Phi) {
                function
                    .operands(id)
                    .iter()
                    .try_for_each(|&value| check(&defined_in, id, value, block))?;
            }
            defined_in[id.index()] = Some(block);
        }
    }
    for &phi in search.order.iter().flat_map(|&block| function.phis(block)) {
        for (value, from) in function.incoming(phi).filter(|&(_, from)| search.reaches(from)) {
            check(&defined_in, phi, value, from)?;
        }
    }
    Ok(())
}
