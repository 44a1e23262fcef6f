//! Older ways to write atomics: intrinsics that `atomicrmw` has replaced, and a function attribute
//! that metadata has. A call with an odd signature is left for code generation to refuse.

use crate::edit::{Builder, Replacements};
use crate::*;

/// Names after `llvm.amdgcn.`.
const STEMS: [(&str, RmwOp); 13] = [
    ("atomic.inc", RmwOp::UIncWrap),
    ("atomic.dec", RmwOp::UDecWrap),
    ("atomic.cond.sub", RmwOp::USubCond),
    ("global.atomic.csub", RmwOp::USubSat),
    ("ds.fadd", RmwOp::FAdd),
    ("ds.fmin", RmwOp::FMin),
    ("ds.fmax", RmwOp::FMax),
    ("global.atomic.fadd", RmwOp::FAdd),
    ("global.atomic.fmin", RmwOp::FMin),
    ("global.atomic.fmax", RmwOp::FMax),
    ("flat.atomic.fadd", RmwOp::FAdd),
    ("flat.atomic.fmin", RmwOp::FMin),
    ("flat.atomic.fmax", RmwOp::FMax),
];

pub fn upgrade(module: &mut Module, function: &mut Function) {
    if module.attribute_text(function, "amdgpu-unsafe-fp-atomics") == Some("true") {
        let is_float = |inst: &&mut Inst| matches!(inst.op, Op::AtomicRmw(op, _) if op.is_float());
        for inst in function.insts.iter_mut().filter(is_float) {
            inst.flags |= Flags::NO_FINE_GRAINED_MEMORY
                | Flags::NO_REMOTE_MEMORY
                | Flags::IGNORE_DENORMAL_MODE;
        }
    }
    if function.insts.iter().all(|inst| step_of(module, inst).is_none()) {
        return;
    }
    let mut replacements = Replacements::default();
    let mut builder = Builder::new(module, function);
    for block in builder.function.block_ids() {
        builder.rewrite(block, |builder, id| {
            let step = step_of(builder.module, &builder.function[id]);
            let old = step.and_then(|step| replace(builder, id, step));
            old.inspect(|&old| replacements.insert(id, old)).is_none()
        });
    }
    replacements.apply(function);
}

fn step_of(module: &Module, inst: &Inst) -> Option<RmwOp> {
    let Op::Call { callee: Callee::Intrinsic(name), .. } = inst.op else { return None };
    let name = module.symbols[name].strip_prefix("llvm.amdgcn.")?;
    let has_stem = |stem| {
        let rest = name.strip_prefix(stem);
        rest.is_some_and(|rest| {
            rest.is_empty() || rest.starts_with('.') && !rest.starts_with(".num")
        })
    };
    STEMS.iter().find(|(stem, _)| has_stem(stem)).map(|&(_, step)| step)
}

/// The arguments are a pointer and a value, then perhaps an ordering, a scope and `volatile`.
fn replace(builder: &mut Builder, id: InstId, step: RmwOp) -> Option<Value> {
    let (result, arguments) = (builder.function[id].ty, builder.function.operands(id).to_vec());
    let (&[pointer, value], rest) = arguments.split_first_chunk()?;
    let (pointer_type, is_same) = (builder.type_of(pointer), builder.type_of(value) == result);
    let types = &mut builder.module.types;
    // A pair of bfloats was once written as integers.
    let is_disguised = step == RmwOp::FAdd && result == types.vector(Type::I16, 2);
    let ty = if is_disguised { types.vector(Type::BFLOAT, 2) } else { result };
    let suits = if step.is_float() { types.is_float(types.scalar(ty)) } else { types.is_int(ty) };
    let bytes = suits.then(|| types.store_size(ty)).filter(|bytes| bytes.is_power_of_two())?;
    if !is_same || !types.is_pointer(pointer_type) || !matches!(rest.len(), 0 | 3) {
        return None;
    }

    let number = |at: usize| rest.get(at).map(|&argument| builder.module.int_of(argument));
    let ordering = match number(0).flatten() {
        Some(2) => Ordering::Monotonic,
        Some(4) => Ordering::Acquire,
        Some(5) => Ordering::Release,
        Some(6) => Ordering::AcqRel,
        _ => Ordering::SeqCst,
    };
    let mut flags = Flags::NO_FINE_GRAINED_MEMORY | Flags::IGNORE_DENORMAL_MODE;
    flags.set(Flags::VOLATILE, number(2).is_some_and(|volatile| volatile != Some(0)));
    // Their scope argument never had a meaning.
    let scope = builder.module.symbols.intern("agent");
    let op = Op::AtomicRmw(step, Access { align: Align::of(bytes), ordering, scope });
    let convert = |builder: &mut Builder, value, to| match is_disguised {
        true => builder.emit(Op::Cast(CastOp::Bitcast), to, &[value]),
        false => value,
    };
    let value = convert(builder, value, ty);
    let old = builder.emit_with(op, ty, flags, &[pointer, value]);
    Some(convert(builder, old, result))
}
