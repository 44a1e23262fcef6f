//! Gives allocas a fixed place: in the entry block, of a constant size, in the private address space.
//! Those that cannot have one become dynamic.

use super::intrinsics::{Intrinsics, Known};
use crate::cfg::Search;
use crate::edit::Builder;
use crate::*;

pub fn is_alloca(inst: &Inst) -> bool {
    matches!(inst.op, Op::Alloca { .. })
}

/// Moves every alloca that is not dynamic to the start of the entry block, and its count into its type.
pub fn hoist(module: &mut Module, function: &mut Function, intrinsics: &Intrinsics) -> Result<()> {
    let allocas: Vec<InstId> = function.placed().filter(|&id| is_alloca(&function[id])).collect();
    let mut dynamic = Vec::new();
    for &id in &allocas {
        match module.int_of(function.operands(id)[0]) {
            Some(count) => fix_size(module, function, id, count)?,
            None => dynamic.push(id),
        }
    }
    if !dynamic.is_empty() || !function[Block::ENTRY].starts_with(&allocas) {
        dynamic.extend(outliving_a_trip(module, function, intrinsics));
        dynamic.sort_unstable();
        make_dynamic(module, function, &dynamic)?;
        gather_in_entry(function);
    }
    Ok(())
}

pub fn gather_in_entry(function: &mut Function) {
    let allocas: Vec<InstId> = function.placed().filter(|&id| is_alloca(&function[id])).collect();
    function.retain(|_, inst| !is_alloca(inst));
    function[Block::ENTRY].splice(..0, allocas);
}

/// The allocas of a function that [`hoist`] has seen.
pub fn of(function: &Function) -> &[InstId] {
    let entry = &function[Block::ENTRY];
    &entry[..entry.iter().take_while(|&&id| is_alloca(&function[id])).count()]
}

fn check_space(alloca: &Inst) -> Result<()> {
    match alloca.ty {
        Type::PRIVATE_PTR | Type::PTR => Ok(()),
        _ => Err(Error::new(alloca.offset, "an `alloca` must be in address space 5 or 0")),
    }
}

/// `chosen` is sorted.
fn make_dynamic(module: &mut Module, function: &mut Function, chosen: &[InstId]) -> Result<()> {
    if chosen.is_empty() {
        return Ok(());
    }
    chosen.iter().try_for_each(|&id| check_space(&function[id]))?;
    let mut builder = Builder::new(module, function);
    for block in builder.function.block_ids() {
        builder.rewrite(block, |builder, id| {
            let (Op::Alloca { ty, align }, Ok(_)) =
                (builder.function[id].op, chosen.binary_search(&id))
            else {
                return true;
            };
            let count = builder.resize(builder.function.operands(id)[0], Type::I32);
            let size = builder.index(builder.module.types.size(ty));
            let mut operand = builder.emit(Op::Binary(BinaryOp::Mul), Type::I32, &[count, size]);
            let mut op = Op::DynamicAlloca { align };
            if builder.function[id].ty == Type::PTR {
                operand = builder.emit(op, Type::PRIVATE_PTR, &[operand]);
                op = Op::Cast(CastOp::AddrSpaceCast);
            }
            builder.function[id].op = op;
            builder.function.set_operands(id, &[operand]);
            true
        });
    }
    Ok(())
}

fn fix_size(module: &mut Module, function: &mut Function, id: InstId, count: u128) -> Result<()> {
    let offset = function[id].offset;
    if let Op::Alloca { ty, .. } = &mut function[id].op
        && count != 1
    {
        *ty = module
            .types
            .intern(TypeKind::Array { element: *ty, length: count.try_into().unwrap_or(u64::MAX) });
        if module.types.size(*ty) > limits::TYPE_BYTES {
            return Err(Error::new(
                offset,
                format!("this is larger than the limit of {} bytes", limits::TYPE_BYTES),
            ));
        }
        function.set_operands(id, &[module.int(Type::I32, 1)]);
    }
    Ok(())
}

/// An alloca in a loop gives new memory each time round. One place will do only if no address from an
/// earlier round can still be in use, which holds when the address goes nowhere but into accesses.
fn outliving_a_trip(module: &Module, function: &Function, intrinsics: &Intrinsics) -> Vec<InstId> {
    let derives = |op| matches!(op, Op::GetElementPtr(_) | Op::Cast(CastOp::AddrSpaceCast));
    let search = Search::new(function);
    // A block on a cycle lies between the two ends of some backward edge.
    let mut last_source = vec![None; function.blocks.len()];
    for &from in &search.order {
        for to in function.successors(from).filter(|&to| search.is_backward(from, to)) {
            last_source[to.index()] = Some(search.rank(from));
        }
    }
    let mut loop_end = None;
    // By instruction: the alloca in a loop that it points into.
    let mut base = vec![None; function.insts.len()];
    for &block in &search.order {
        loop_end = loop_end.max(last_source[block.index()]);
        for &id in &function[block] {
            base[id.index()] = match function[id].op {
                Op::Alloca { .. } if loop_end >= Some(search.rank(block)) => Some(id),
                op if derives(op) => {
                    function.operands(id)[0].as_inst().and_then(|from| base[from.index()])
                }
                _ => None,
            };
        }
    }
    let mut found = Vec::new();
    for id in function.placed() {
        let addresses = match intrinsics.recognise(module, function, id) {
            Some(Known::Copy | Known::Fill) => 2,
            _ => usize::from(derives(function[id].op) || function[id].op.access().is_some()),
        };
        let others = function.operands(id)[addresses..].iter();
        found.extend(others.filter_map(|value| base[value.as_inst()?.index()]));
    }
    found
}

/// Turns each flat alloca into a private one and a cast.
pub fn make_private(module: &mut Module, function: &mut Function) -> Result<()> {
    let allocas = of(function).to_vec();
    let mut builder = Builder::new(module, function);
    let mut casts = Vec::new();
    for &id in &allocas {
        let alloca = builder.function[id];
        builder.offset = alloca.offset;
        check_space(&alloca)?;
        if alloca.ty == Type::PTR {
            let count = builder.index(1);
            let private = builder.emit(alloca.op, Type::PRIVATE_PTR, &[count]);
            builder.function[id].op = Op::Cast(CastOp::AddrSpaceCast);
            builder.function.set_operands(id, &[private]);
            casts.push(id);
        } else {
            builder.insts.push(id);
        }
    }
    let start = builder.insts.into_iter().chain(casts);
    function[Block::ENTRY].splice(..allocas.len(), start);
    Ok(())
}
