//! Removes hints and casts that do nothing, and turns constant expressions into instructions.

use super::intrinsics::{Intrinsics, Known};
use crate::edit::{Builder, Replacements};
use crate::*;

/// By constant: whether it is or holds an expression. Empty if none does.
pub fn constants_with_expressions(module: &Module) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::with_capacity(module.constants.count());
    for index in 0..module.constants.count() {
        let kind = &module.constants[Const::new(index)].kind;
        found.push(
            matches!(kind, ConstKind::Expr(_))
                || kind.parts().iter().any(|part| found[part.index()]),
        );
    }
    if found.contains(&true) { found } else { Vec::new() }
}

/// Every block must be reachable. Says whether anything was removed.
pub fn run(
    module: &mut Module,
    function: &mut Function,
    intrinsics: &Intrinsics,
    with_expressions: &[bool],
) -> bool {
    if !with_expressions.is_empty() {
        Builder::new(module, function).map_operands(|builder, _, _, operand| {
            operand
                .as_const()
                .map_or(operand, |constant| expand(builder, constant, with_expressions))
        });
    }
    let mut replacements = Replacements::default();
    for id in function.placed() {
        let first = || function.operands(id)[0];
        match (function[id].op, intrinsics.recognise(module, function, id)) {
            (_, Some(Known::Hint)) if function[id].ty == Type::TOKEN => {
                replacements.insert(id, module.constant(Type::TOKEN, ConstKind::Zero));
            }
            (_, Some(Known::Hint)) => replacements.remove(id),
            (_, Some(Known::Identity)) => replacements.insert(id, first()),
            (Op::Cast(CastOp::Bitcast), _)
                if function.type_of(&module.constants, first()) == function[id].ty =>
            {
                replacements.insert(id, first());
            }
            _ => {}
        }
    }
    replacements.apply(function)
}

/// The parser limits how deep this recurses.
fn expand(builder: &mut Builder, constant: Const, with_expressions: &[bool]) -> Value {
    if with_expressions.get(constant.index()) != Some(&true) {
        return constant.into();
    }
    let Constant { ty, kind } = builder.module.constants[constant].clone();
    let parts: Vec<Value> =
        kind.parts().iter().map(|&part| expand(builder, part, with_expressions)).collect();
    if let ConstKind::Expr(expr) = &kind {
        return builder.emit_with(expr.op, ty, expr.flags, &parts);
    }
    let poison = builder.module.constant(ty, ConstKind::Poison);
    let lanes = builder.module.types.lanes(ty);
    let insert = if lanes.is_some() { Op::InsertElement } else { Op::InsertValue };
    let whole = parts.iter().zip(0..).fold(poison, |whole, (&part, position)| {
        let index = builder.index(position);
        builder.emit(insert, ty, &[whole, part, index])
    });
    if let (ConstKind::Splat(_), Some(lanes)) = (kind, lanes) {
        let mask_type = builder.module.types.vector(Type::I32, lanes);
        let mask = builder.module.constant(mask_type, ConstKind::Zero);
        return builder.emit(Op::ShuffleVector, ty, &[whole, poison, mask]);
    }
    whole
}
