//! Rewrites the copies, fills and aggregate accesses of promotable variables as simple loads and stores.

use super::slots::is_plain_bytes;
use super::uses::{Place, Uses};
use crate::edit::{Builder, Replacements};
use crate::*;

/// Says whether anything changed.
pub fn run(module: &mut Module, function: &mut Function, uses: &Uses) -> bool {
    let mut places: Vec<Option<Place>> = Vec::new();
    for &(id, place) in uses.compound.iter().filter(|&&(_, place)| uses.is_promotable(place)) {
        places.resize(function.insts.len(), None);
        places[id.index()] = Some(place);
    }
    if places.is_empty() {
        return false;
    }
    let mut replacements = Replacements::default();
    let mut builder = Builder::new(module, function);
    for block in builder.function.block_ids() {
        builder.rewrite(block, |builder, id| {
            let Some(place) = places[id.index()] else { return true };
            let inst = builder.function[id];
            match (inst.op, builder.function.operands(id)) {
                (Op::Load(access), &[pointer]) => {
                    replacements.insert(
                        id,
                        Memory { pointer, align: access.align }.load_whole(builder, 0, inst.ty),
                    );
                }
                (Op::Store(access), &[pointer, value]) => {
                    Memory { pointer, align: access.align }.store_whole(builder, 0, value);
                }
                (Op::Call { attributes, .. }, &[to, from, length, _]) => {
                    let length = builder.module.int_of(length).unwrap_or_default() as u64;
                    let variable = uses.types[place.variable as usize];
                    let pieces =
                        pieces(&builder.module.types, variable, place.offset as u64, length);
                    copy_or_fill(builder, attributes, to, from, &pieces);
                }
                _ => unreachable!("no other instruction is a compound access"),
            }
            false
        });
    }
    replacements.apply(function);
    true
}

/// `from` is a pointer, or the byte to fill with. All loads come first, since the two sides may overlap.
fn copy_or_fill(
    builder: &mut Builder,
    attributes: CallAttributes,
    to: Value,
    from: Value,
    pieces: &[(u64, Type)],
) {
    let [to, from] = [(to, 0), (from, 1)].map(|(pointer, position)| Memory {
        pointer,
        align: builder
            .module
            .argument_attributes(attributes, position)
            .align
            .unwrap_or(Align::BYTE),
    });
    let read = |&(offset, ty): &(u64, Type)| match builder.module.int_of(from.pointer) {
        Some(byte) => repeated_byte(builder.module, byte, ty),
        None => from.load_whole(builder, offset, ty),
    };
    let values: Vec<Value> = pieces.iter().map(read).collect();
    for (&(offset, _), value) in pieces.iter().zip(values) {
        to.store_whole(builder, offset, value);
    }
}

/// A constant as large as `ty`.
fn repeated_byte(module: &mut Module, byte: u128, ty: Type) -> Value {
    let bytes = module.types.store_size(ty) as u32;
    if byte == 0 {
        module.constants.zero(&module.types, ty).into()
    } else if bytes * 8 <= limits::INTEGER_BITS {
        let ty = module.types.int(bytes * 8);
        module.int(ty, u128::MAX / 0xff * byte)
    } else {
        let (lane, ty) = (
            module.constants.int(&module.types, Type::I8, byte),
            module.types.vector(Type::I8, bytes),
        );
        module.constant(ty, ConstKind::Splat(lane))
    }
}

/// Covers `length` bytes of a variable from `start`: with its own members where they fit, since other accesses
/// are likely to use those, and with integers elsewhere. The offsets count from `start`.
fn pieces(types: &Types, variable: Type, start: u64, length: u64) -> Vec<(u64, Type)> {
    let mut pieces = Vec::new();
    let mut done = 0;
    while done < length {
        let offset = start + done;
        let fits = |&ty: &Type| types.store_size(ty) <= length - done;
        let member = member_at(types, variable, offset)
            .filter(|&ty| ty != Type::I8 && is_plain_bytes(types, ty));
        let integers =
            [Type::I32, Type::I16].into_iter().filter(|&ty| offset.is_multiple_of(types.size(ty)));
        let ty = member.into_iter().chain(integers).find(fits).unwrap_or(Type::I8);
        pieces.push((done, ty));
        done += types.store_size(ty);
    }
    pieces
}

/// The number, pointer or vector that starts `offset` bytes into `ty`.
fn member_at(types: &Types, mut ty: Type, mut offset: u64) -> Option<Type> {
    loop {
        let index = match types[ty] {
            TypeKind::Array { element, .. } => offset.checked_div(types.size(element))?,
            TypeKind::Struct { .. } => {
                types.field_offsets(ty).partition_point(|&field| field <= offset).checked_sub(1)?
                    as u64
            }
            _ => return (offset == 0).then_some(ty),
        };
        let (member, start) = types.member(ty, index)?;
        (ty, offset) = (member, offset - start);
    }
}

#[derive(Clone, Copy)]
struct Memory {
    pointer: Value,
    align: Align,
}

/// Loads and stores go member by member. The depth of types limits the recursion.
impl Memory {
    fn at(self, builder: &mut Builder, offset: u64) -> (Value, Access) {
        if offset == 0 {
            return (self.pointer, Access::plain(self.align));
        }
        let (ty, index) = (builder.type_of(self.pointer), builder.index(offset));
        let flags = Flags::INBOUNDS | Flags::NUSW;
        let pointer =
            builder.emit_with(Op::GetElementPtr(Type::I8), ty, flags, &[self.pointer, index]);
        (pointer, Access::plain(self.align.min(Align::of(offset))))
    }

    fn load_whole(self, builder: &mut Builder, offset: u64, ty: Type) -> Value {
        if !builder.module.types.is_aggregate(ty) {
            let (pointer, access) = self.at(builder, offset);
            return builder.emit(Op::Load(access), ty, &[pointer]);
        }
        let mut whole = builder.module.constant(ty, ConstKind::Undef);
        for (index, member, start) in members(&builder.module.types, ty) {
            let operands =
                [whole, self.load_whole(builder, offset + start, member), builder.index(index)];
            whole = builder.emit(Op::InsertValue, ty, &operands);
        }
        whole
    }

    fn store_whole(self, builder: &mut Builder, offset: u64, value: Value) {
        let ty = builder.type_of(value);
        if !builder.module.types.is_aggregate(ty) {
            let (pointer, access) = self.at(builder, offset);
            builder.emit(Op::Store(access), Type::VOID, &[pointer, value]);
            return;
        }
        for (index, member, start) in members(&builder.module.types, ty) {
            let index = builder.index(index);
            let part = builder.emit(Op::ExtractValue, member, &[value, index]);
            self.store_whole(builder, offset + start, part);
        }
    }
}

/// The index, type and offset of each member that takes up room.
fn members(types: &Types, ty: Type) -> Vec<(u64, Type, u64)> {
    let count = if types.size(ty) == 0 { 0 } else { types.member_count(ty) };
    let all = (0..count)
        .filter_map(|index| types.member(ty, index).map(|(member, start)| (index, member, start)));
    all.filter(|&(_, member, _)| types.size(member) != 0).collect()
}
