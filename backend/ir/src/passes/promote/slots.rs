//! Cuts variables into slots, and converts between an accessed value and the slots that it covers.
//!
//! A value that covers several slots is seen as a vector whose lanes divide them all. Shifts and masks
//! would not do: they would spread the undefinedness of one slot over the others.

use super::uses::{Place, Uses};
use crate::edit::Builder;
use crate::*;
use std::ops::Range;

pub struct Slots {
    slots: Vec<Slot>,
    /// By instruction: the slots that a load or store covers. Empty for all others.
    covered: Vec<Range<u32>>,
}

#[derive(Clone, Copy)]
struct Slot {
    ty: Type,
    bytes: u32,
}

/// Whether a type can be reinterpreted as any other such type of its size.
pub fn is_plain_bytes(types: &Types, ty: Type) -> bool {
    match types[ty] {
        TypeKind::Pointer(_) => types.bits(ty) <= limits::INTEGER_BITS.into(),
        _ => types.address_space(ty).is_none() && types.bits(types.scalar(ty)).is_multiple_of(8),
    }
}

impl Slots {
    /// A variable stops being promotable if it would need a conversion that does not exist.
    pub fn cut(module: &mut Module, function: &Function, uses: &mut Uses) -> Slots {
        let types = &mut module.types;
        let end_of = |types: &Types, place: Place, ty| Place {
            offset: place.offset + types.store_size(ty) as i64,
            ..place
        };
        let mut accesses = std::mem::take(&mut uses.simple);
        accesses.retain(|&(_, place, _)| uses.is_promotable(place));
        let mut cuts: Vec<Place> =
            accesses.iter().flat_map(|&(_, place, ty)| [place, end_of(types, place, ty)]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        // Slot `i` runs from cut `i` to the next. It takes the type of the first access to just that slot.
        let mut exact = vec![None; cuts.len()];
        let mut covered = vec![0..0; function.insts.len()];
        for &(id, place, ty) in &accesses {
            let [first, end] = [place, end_of(types, place, ty)]
                .map(|place| cuts.partition_point(|&cut| cut < place));
            covered[id.index()] = first as u32..end as u32;
            if end == first + 1 {
                exact[first].get_or_insert(ty);
            }
        }
        let mut slots = vec![Slot { ty: Type::I8, bytes: 0 }; cuts.len()];
        for &(id, place, ty) in &accesses {
            for index in covered[id.index()].clone().map(|index| index as usize) {
                let slot = &mut slots[index];
                if slot.bytes == 0 {
                    slot.bytes = (cuts[index + 1].offset - cuts[index].offset) as u32;
                    slot.ty = exact[index].unwrap_or_else(|| {
                        let lane = lane_type(types, ty, slot.bytes);
                        repeated(types, lane, slot.bytes)
                    });
                }
                if slot.ty != ty && !(is_plain_bytes(types, ty) && is_plain_bytes(types, slot.ty)) {
                    uses.promotable[place.variable as usize] = false;
                }
            }
        }
        for &(id, ..) in accesses.iter().filter(|&&(_, place, _)| !uses.is_promotable(place)) {
            covered[id.index()] = 0..0;
        }
        Slots { slots, covered }
    }

    pub fn types(&self) -> impl ExactSizeIterator<Item = Type> {
        self.slots.iter().map(|slot| slot.ty)
    }

    pub fn covered_by(&self, id: InstId) -> Option<Range<usize>> {
        let covered = &self.covered[id.index()];
        (!covered.is_empty()).then_some(covered.start as usize..covered.end as usize)
    }

    /// The type of the lanes in which a value of type `ty` is divided over `covered`.
    fn lane(&self, types: &mut Types, covered: Range<usize>, ty: Type) -> Type {
        lane_type(types, ty, self.slots[covered].iter().fold(0, |sizes, slot| sizes | slot.bytes))
    }

    /// Gives `store` each covered slot and its part of `value`.
    pub fn scatter(
        &self,
        builder: &mut Builder,
        covered: Range<usize>,
        value: Value,
        mut store: impl FnMut(usize, Value),
    ) {
        if covered.len() == 1 {
            return store(covered.start, reinterpret(builder, value, self.slots[covered.start].ty));
        }
        let ty = builder.type_of(value);
        let lane = self.lane(&mut builder.module.types, covered.clone(), ty);
        let vector = as_lanes(builder, value, lane);
        let mut next_lane = 0;
        for index in covered {
            let slot = self.slots[index];
            let count = u64::from(slot.bytes) / builder.module.types.store_size(lane);
            let lanes: Vec<Value> =
                (next_lane..next_lane + count).map(|at| extract(builder, vector, at)).collect();
            next_lane += count;
            store(index, assemble(builder, &lanes, slot.ty));
        }
    }

    /// The value of type `ty` that the covered slots hold.
    pub fn gather(
        &self,
        builder: &mut Builder,
        covered: Range<usize>,
        ty: Type,
        current: &[Value],
    ) -> Value {
        if covered.len() == 1 {
            return reinterpret(builder, current[covered.start], ty);
        }
        let lane = self.lane(&mut builder.module.types, covered.clone(), ty);
        let mut lanes = Vec::new();
        for index in covered {
            let part = as_lanes(builder, current[index], lane);
            match builder.module.types.lanes(builder.type_of(part)) {
                Some(count) => lanes.extend((0..count).map(|at| extract(builder, part, at.into()))),
                None => lanes.push(part),
            }
        }
        assemble(builder, &lanes, ty)
    }
}

/// A lane for values of `ty` whose size divides every size that is or-ed into `sizes`: its own, if that does.
fn lane_type(types: &mut Types, ty: Type, sizes: u32) -> Type {
    let bits = 8 << sizes.trailing_zeros().min(3);
    let own = types.scalar(ty);
    let own_divides =
        types.bits(own).is_power_of_two() && (8..=bits.into()).contains(&types.bits(own));
    if own_divides && !types.is_pointer(own) { own } else { types.int(bits) }
}

/// As many of `lane` as fill `bytes`.
fn repeated(types: &mut Types, lane: Type, bytes: u32) -> Type {
    match bytes / types.store_size(lane) as u32 {
        1 => lane,
        lanes => types.vector(lane, lanes),
    }
}

fn as_lanes(builder: &mut Builder, value: Value, lane: Type) -> Value {
    let bytes = builder.module.types.store_size(builder.type_of(value)) as u32;
    let ty = repeated(&mut builder.module.types, lane, bytes);
    reinterpret(builder, value, ty)
}

fn extract(builder: &mut Builder, vector: Value, lane: u64) -> Value {
    let (ty, index) = (builder.module.types.scalar(builder.type_of(vector)), builder.index(lane));
    builder.emit(Op::ExtractElement, ty, &[vector, index])
}

/// A value of type `ty` made of `lanes`.
fn assemble(builder: &mut Builder, lanes: &[Value], ty: Type) -> Value {
    let mut whole = lanes[0];
    if lanes.len() > 1 {
        let vector = builder.module.types.vector(builder.type_of(whole), lanes.len() as u32);
        whole = builder.module.constant(vector, ConstKind::Undef);
        for (&lane, at) in lanes.iter().zip(0..) {
            let index = builder.index(at);
            whole = builder.emit(Op::InsertElement, vector, &[whole, lane, index]);
        }
    }
    reinterpret(builder, whole, ty)
}

/// The same bits as another type. Pointers go by way of integers.
fn reinterpret(builder: &mut Builder, mut value: Value, to: Type) -> Value {
    let from = builder.type_of(value);
    if from == to {
        return value;
    }
    if builder.module.is_undefined(value) {
        return builder.module.constant(to, ConstKind::Undef);
    }
    let types = &mut builder.module.types;
    // A global pointer has the bits of its flat twin. Clang passes kernel arguments through memory
    // this way, and a cast keeps the address space in sight.
    if to == Type::PTR && types[from] == TypeKind::Pointer(address_space::GLOBAL) {
        return builder.emit(Op::Cast(CastOp::AddrSpaceCast), to, &[value]);
    }
    let [from_bits, to_bits] = [from, to]
        .map(|ty| if types.is_pointer(ty) { types.int(types.bits(ty) as u32) } else { ty });
    for (cast, before, after) in [
        (CastOp::PtrToInt, from, from_bits),
        (CastOp::Bitcast, from_bits, to_bits),
        (CastOp::IntToPtr, to_bits, to),
    ] {
        if before != after {
            value = builder.emit(Op::Cast(cast), after, &[value]);
        }
    }
    value
}
