//! Replaces operations that need control flow, or that are rare, by calls to routines written in IR.
//!
//! `routines.ll` holds their text. A routine is parsed into the module once for each way in which it is
//! used, and the inliner does the rest.

mod text;

use super::intrinsics::{Intrinsics, Known};
use super::with_function;
use crate::edit::{Builder, Replacements};
use crate::*;
use rustc_hash::FxHashMap;
use text::{Routine, Use};

/// A copy or fill of a constant length is left to code generation, which uses no loop, if it takes at
/// most this many accesses.
const MOST_UNROLLED: u128 = 32;

/// Says whether there is now anything to inline.
pub fn call(module: &mut Module, intrinsics: &Intrinsics) -> Result<bool> {
    let mut made = FxHashMap::default();
    let mut names = FxHashMap::default();
    // A routine is added at the end, and may need others in turn.
    let (first_routine, mut index) = (module.functions.len(), 0);
    while let Some(function) = module.functions.get(index) {
        let known = (index < first_routine).then_some(intrinsics);
        let wanted = |id| Some((id, routine_for(module, function, id, known, &mut names)?));
        let wanted: FxHashMap<_, _> = function.placed().filter_map(wanted).collect();
        if !wanted.is_empty() {
            with_function(module, index, |module, function| {
                replace(module, function, &wanted, &mut made)
            })?;
        }
        index += 1;
    }
    Ok(!made.is_empty())
}

/// Without `intrinsics`, every copy or fill needs a routine.
#[inline]
fn routine_for(
    module: &Module,
    function: &Function,
    id: InstId,
    intrinsics: Option<&Intrinsics>,
    names: &mut FxHashMap<Symbol, Option<Routine>>,
) -> Option<Routine> {
    use BinaryOp::*;
    let (inst, types) = (&function[id], &module.types);
    let bits = |ty| types.bits(types.scalar(ty));
    let is_needed = match inst.op {
        Op::Binary(FRem) => true,
        Op::Binary(UDiv | SDiv | URem | SRem) | Op::Cast(CastOp::FpToUi | CastOp::FpToSi) => {
            bits(inst.ty) > 64
        }
        Op::Cast(CastOp::UiToFp | CastOp::SiToFp) => {
            let from = function.type_of(&module.constants, function.operands(id)[0]);
            bits(from) > text::kept_bits(types.scalar(inst.ty))
        }
        Op::Call { callee: Callee::Intrinsic(name), attributes } => {
            let routine =
                (*names.entry(name).or_insert_with(|| Routine::named(&module.symbols[name])))?;
            let pointers = match intrinsics.and_then(|known| known.recognise(module, function, id))
            {
                Some(Known::Copy) => 0..2,
                Some(Known::Fill) => 0..1,
                _ => return Some(routine),
            };
            let alignment =
                pointers.map(|at| module.argument_attributes(attributes, at).align).min()?;
            let access = alignment.map_or(1, Align::bytes);
            let access = if access < 4 { access.into() } else { 16 };
            let length = module.int_of(function.operands(id)[2]);
            return length.is_none_or(|length| length > MOST_UNROLLED * access).then_some(routine);
        }
        _ => false,
    };
    is_needed.then(|| Routine::named(inst.op.keyword()))?
}

fn replace(
    module: &mut Module,
    function: &mut Function,
    wanted: &FxHashMap<InstId, Routine>,
    made: &mut FxHashMap<String, Symbol>,
) -> Result<()> {
    let mut builder = Builder::new(module, function);
    let mut replacements = Replacements::default();
    let mut outcome = Ok(());
    for block in builder.function.block_ids() {
        builder.rewrite(block, |builder, id| {
            let (Some(&routine), Ok(())) = (wanted.get(&id), &outcome) else { return true };
            match call_by_lane(builder, id, routine, made) {
                Some(result) => replacements.insert(id, result),
                None => outcome = Err(routine.mismatch(builder.offset)),
            }
            false
        });
    }
    replacements.apply(function);
    outcome
}

/// The arguments, each with the alignment that the call promises.
fn arguments(builder: &Builder, id: InstId, routine: Routine) -> Vec<(Value, u64)> {
    let (module, operands) = (&*builder.module, builder.function.operands(id));
    let attributes = match builder.function[id].op {
        Op::Call { attributes, .. } => attributes,
        _ => CallAttributes::NONE,
    };
    let alignment = |at| module.argument_attributes(attributes, at).align.map_or(1, Align::bytes);
    let mut all: Vec<_> =
        operands.iter().enumerate().map(|(at, &value)| (value, alignment(at))).collect();
    // Before LLVM 22, the alignment of a masked access followed its pointer.
    let is_pointer =
        |it: &(Value, u64)| module.types.address_space(builder.type_of(it.0)).is_some();
    if routine.name.starts_with("llvm.masked.")
        && all.len() == 4
        && let Some(at) = all[..2].iter().rposition(is_pointer)
    {
        let bytes = module.int_of(all.remove(at + 1).0).filter(|bytes| bytes.is_power_of_two());
        all[at].1 = bytes.map_or(1, |bytes| bytes as u64).max(1);
    }
    all
}

/// Gives the result. `None` if the types do not suit the routine.
fn call_by_lane(
    builder: &mut Builder,
    id: InstId,
    routine: Routine,
    made: &mut FxHashMap<String, Symbol>,
) -> Option<Value> {
    let (result, arguments) = (builder.function[id].ty, arguments(builder, id, routine));
    let types = &builder.module.types;
    let fields: Vec<Type> = match &types[result] {
        TypeKind::Struct { fields, .. } => fields.to_vec(),
        _ => vec![result],
    };
    // The result alone can say how many lanes there are, unless there is none.
    let shaped = if result == Type::VOID {
        builder.type_of(arguments.first()?.0)
    } else {
        *fields.first()?
    };
    let lanes = types.lanes(shaped);
    let mut all = arguments.iter().map(|it| builder.type_of(it.0)).chain(fields.iter().copied());
    if lanes.is_some() && all.any(|ty| types.lanes(ty).is_some_and(|own| Some(own) != lanes)) {
        return None;
    }
    let mut call = |builder: &mut Builder, result: Type, arguments: &[(Value, u64)], lane: u32| {
        let typed =
            arguments.iter().map(|&(value, align)| (builder.type_of(value), align)).collect();
        let is_volatile = arguments.get(3).is_some_and(|it| builder.module.int_of(it.0) != Some(0));
        let text =
            routine.text(builder.module, &Use { result, arguments: typed, lane, is_volatile })?;
        let name = match made.get(&text) {
            Some(&name) => name,
            None => add(builder.module, &text, builder.offset)?,
        };
        made.insert(text, name);
        let op = Op::Call { callee: Callee::Direct(name), attributes: CallAttributes::NONE };
        Some(builder.emit(op, result, &arguments.iter().map(|it| it.0).collect::<Vec<_>>()))
    };
    let Some(lanes) = lanes else { return call(builder, result, &arguments, 0) };

    let scalars: Vec<Type> =
        fields.iter().map(|&field| builder.module.types.scalar(field)).collect();
    let is_struct = builder.module.types.is_aggregate(result);
    let lane_result = match is_struct {
        true => builder
            .module
            .types
            .intern(TypeKind::Struct { fields: scalars[..].into(), packed: false }),
        false => scalars[0],
    };
    let poison = |builder: &mut Builder, ty| builder.module.constant(ty, ConstKind::Poison);
    let mut vectors: Vec<Value> = fields.iter().map(|&field| poison(builder, field)).collect();
    for lane in 0..lanes {
        let index = builder.index(lane.into());
        let of_lane = |&(value, align): &(Value, u64)| {
            let (whole, types) = (builder.type_of(value), &builder.module.types);
            if types.lanes(whole).is_some() {
                return (
                    builder.emit(Op::ExtractElement, types.scalar(whole), &[value, index]),
                    align,
                );
            }
            // A lone pointer is that of the first lane.
            let distance = u64::from(lane) * types.size(types.scalar(shaped));
            (value, Align::of(align | distance).bytes())
        };
        let arguments: Vec<_> = arguments.iter().map(of_lane).collect();
        let value = call(builder, lane_result, &arguments, lane)?;
        for (at, vector) in vectors.iter_mut().enumerate().filter(|_| result != Type::VOID) {
            let field = builder.index(at as u64);
            let part = if is_struct {
                builder.emit(Op::ExtractValue, scalars[at], &[value, field])
            } else {
                value
            };
            *vector = builder.emit(Op::InsertElement, fields[at], &[*vector, part, index]);
        }
    }
    if !is_struct {
        return Some(vectors[0]);
    }
    let empty = poison(builder, result);
    Some(vectors.into_iter().zip(0..).fold(empty, |whole, (vector, at)| {
        let field = builder.index(at);
        builder.emit(Op::InsertValue, result, &[whole, vector, field])
    }))
}

/// Parses a routine, whose instructions all take the place `offset`. `None` if it is not valid IR.
fn add(module: &mut Module, text: &str, offset: u32) -> Option<Symbol> {
    let index = module.functions.len();
    let name = format!("@\"\\01routine {index}\"");
    parse::append(module, text.replacen("@self", &name, 1).as_bytes()).ok()?;
    with_function(module, index, |module, function| {
        function.offset = offset;
        for id in (0..function.insts.len()).map(InstId::new) {
            function[id].offset = offset;
            if let (Op::Cast(cast), &[value]) = (function[id].op, function.operands(id)) {
                let from = function.type_of(&module.constants, value);
                function[id].op =
                    Op::Cast(fitting_cast(&module.types, cast, from, function[id].ty));
            }
        }
    });
    verify::function(module, &module.functions[index]).ok()?;
    Some(module.functions[index].name)
}

fn fitting_cast(types: &Types, written: CastOp, from: Type, to: Type) -> CastOp {
    use CastOp::*;
    match (written, types.bits(from) < types.bits(to)) {
        (Trunc | ZExt | SExt | FpExt | FpTrunc | AddrSpaceCast, _) if from == to => Bitcast,
        (ZExt | SExt, false) => Trunc,
        (Trunc, true) => ZExt,
        _ => written,
    }
}
