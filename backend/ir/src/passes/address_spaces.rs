//! Finds the address space that each flat pointer points into, and accesses memory through that.
//!
//! Knowledge starts at casts to flat and flows through `getelementptr`, `phi` and `select`, which are
//! then retyped. A use that needs the flat pointer gets a cast back. As in LLVM, the flat pointers that
//! come from the host, as arguments of a kernel or out of constant memory, point to global memory.

use super::intrinsics::{Intrinsics, Known};
use crate::address_space::{CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE};
use crate::edit::{Builder, Replacements};
use crate::*;

pub fn infer(module: &mut Module, function: &mut Function, intrinsics: &Intrinsics) {
    if !function.insts.iter().any(|inst| inst.ty == Type::PTR) {
        return;
    }
    let spaces = Solver::solve(module, function);
    for id in (0..spaces.len()).map(InstId::new) {
        if let Some(space) = spaces[id.index()]
            && passes_pointer_on(function[id].op)
        {
            function[id].ty = module.types.pointer(space);
        }
    }
    let space_of = |value: Value| *spaces.get(value.as_inst()?.index())?;
    Builder::new(module, function).map_operands(|builder, user, position, operand| {
        let space = space_of(operand);
        if space.is_none() && builder.type_of(operand) != Type::PTR {
            return operand;
        }
        let wanted = match builder.function[user].op {
            op if passes_pointer_on(op) => space_of(user.into()),
            Op::Load(_) => space,
            op if op.access().is_some() && position == 0 => {
                space.filter(|&space| space != CONSTANT)
            }
            _ => match intrinsics.recognise(builder.module, builder.function, user) {
                Some(Known::Copy | Known::Fill) => {
                    space.filter(|&space| space != CONSTANT || position > 0)
                }
                _ => None,
            },
        };
        let ty = builder.module.types.pointer(wanted.unwrap_or(FLAT));
        convert(builder, operand, ty)
    });
    // A cast to flat and back is its operand.
    let mut replacements = Replacements::default();
    for id in function.placed().filter(|&id| function[id].op == Op::Cast(CastOp::AddrSpaceCast)) {
        if let Some(origin) = cast_from(module, function, function.operands(id)[0], function[id].ty)
            && function.type_of(&module.constants, function.operands(id)[0]) == Type::PTR
        {
            replacements.insert(id, origin);
        }
    }
    replacements.apply(function);
}

fn passes_pointer_on(op: Op) -> bool {
    matches!(op, Op::GetElementPtr(_) | Op::Phi | Op::Select)
}

/// The operand of `value`, if that is an `addrspacecast` from `ty`.
fn cast_from(module: &Module, function: &Function, value: Value, ty: Type) -> Option<Value> {
    let id = value.as_inst().filter(|&id| function[id].op == Op::Cast(CastOp::AddrSpaceCast))?;
    Some(function.operands(id)[0])
        .filter(|&origin| function.type_of(&module.constants, origin) == ty)
}

fn convert(builder: &mut Builder, value: Value, ty: Type) -> Value {
    if builder.type_of(value) == ty {
        value
    } else if builder.module.is_undefined(value) {
        builder.module.constant(ty, ConstKind::Undef)
    } else {
        cast_from(builder.module, builder.function, value, ty)
            .unwrap_or_else(|| builder.emit(Op::Cast(CastOp::AddrSpaceCast), ty, &[value]))
    }
}

/// An optimistic propagation: a pointer's space goes from unknown, to one space, to flat.
struct Solver {
    spaces: Vec<Option<u32>>,
    changed: Vec<InstId>,
}

impl Solver {
    /// By instruction: the space of a flat pointer, where it has just one.
    fn solve(module: &Module, function: &Function) -> Vec<Option<u32>> {
        let mut solver = Solver { spaces: vec![None; function.insts.len()], changed: Vec::new() };
        let type_of = |value| function.type_of(&module.constants, value);
        let is_from_host = |value: Value| {
            let param = value.as_inst().and_then(|id| function.params.get(id.index()));
            function.is_kernel() && param.is_some_and(|param| param.attributes.pointee.is_none())
        };
        // From a flat pointer to an instruction whose space depends on it.
        let mut edges = Vec::new();
        let params = (0..function.params.len()).map(InstId::new);
        for id in params.chain(function.placed()).filter(|&id| function[id].ty == Type::PTR) {
            let (op, operands) = (function[id].op, function.operands(id));
            match op {
                Op::Param if is_from_host(id.into()) => solver.meet(id, GLOBAL),
                Op::ExtractValue if is_from_host(operands[0]) => solver.meet(id, GLOBAL),
                Op::Cast(CastOp::AddrSpaceCast) => match module
                    .types
                    .address_space(type_of(operands[0]))
                {
                    Some(space @ (GLOBAL | LOCAL | CONSTANT | PRIVATE)) => solver.meet(id, space),
                    _ => solver.meet(id, FLAT),
                },
                Op::Load(_) | Op::GetElementPtr(_) | Op::Phi | Op::Select => {
                    for &operand in operands {
                        match (module.types.address_space(type_of(operand)), operand.as_inst()) {
                            (Some(FLAT), Some(source)) => edges.push((source, id)),
                            (Some(_), _)
                                if passes_pointer_on(op) && module.is_undefined(operand) => {}
                            (Some(space), _) => solver.flow(op, id, space),
                            (None, _) => {}
                        }
                    }
                }
                _ => solver.meet(id, FLAT),
            }
        }
        edges.sort_unstable();
        while let Some(source) = solver.changed.pop() {
            let space = solver.spaces[source.index()].unwrap_or(FLAT);
            let first = edges.partition_point(|edge| edge.0 < source);
            for &(_, user) in edges[first..].iter().take_while(|edge| edge.0 == source) {
                solver.flow(function[user].op, user, space);
            }
        }
        solver.spaces.into_iter().map(|space| space.filter(|&space| space != FLAT)).collect()
    }

    /// Notes that an operand of `user` points into `space`.
    fn flow(&mut self, op: Op, user: InstId, space: u32) {
        match op {
            Op::Load(_) => self.meet(user, if space == CONSTANT { GLOBAL } else { FLAT }),
            _ => self.meet(user, space),
        }
    }

    fn meet(&mut self, id: InstId, space: u32) {
        let old = self.spaces[id.index()];
        let new = Some(if old.is_none_or(|old| old == space) { space } else { FLAT });
        if new != old {
            self.spaces[id.index()] = new;
            self.changed.push(id);
        }
    }
}
