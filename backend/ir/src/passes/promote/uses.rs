//! Finds the allocas whose addresses are used only for plain accesses at constant offsets.

use crate::cfg::Search;
use crate::passes::allocas;
use crate::passes::intrinsics::{Intrinsics, Known};
use crate::*;

/// A byte in an alloca.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The alloca's position in the entry block.
    pub variable: u32,
    pub offset: i64,
}

pub struct Uses {
    /// By variable.
    pub types: Vec<Type>,
    /// By variable.
    pub promotable: Vec<bool>,
    /// By instruction: where it points.
    places: Vec<Option<Place>>,
    /// The loads and stores of numbers, pointers and vectors, with the type that each accesses.
    pub simple: Vec<(InstId, Place, Type)>,
    /// Copies, fills and accesses to aggregates.
    pub compound: Vec<(InstId, Place)>,
}

impl Uses {
    pub fn find(
        module: &Module,
        function: &Function,
        search: &Search,
        intrinsics: &Intrinsics,
    ) -> Uses {
        let mut places = vec![None; function.insts.len()];
        let mut types = Vec::new();
        for &id in allocas::of(function) {
            if let Op::Alloca { ty, .. } = function[id].op {
                places[id.index()] = Some(Place { variable: types.len() as u32, offset: 0 });
                types.push(ty);
            }
        }
        let promotable = vec![true; types.len()];
        let mut uses = Uses { types, promotable, places, simple: Vec::new(), compound: Vec::new() };
        // A phi may use a pointer that comes later, so all pointers are found first.
        for &id in search.order.iter().flat_map(|&block| &function[block]) {
            if let Some(place) = uses.derive(module, function, id) {
                uses.places[id.index()] = Some(place);
            }
        }
        for id in function.placed() {
            for (position, &operand) in function.operands(id).iter().enumerate() {
                if let Some(place) = uses.place(operand)
                    && uses.places[id.index()].is_none()
                    && !uses.note_access(module, function, intrinsics, (id, position), place)
                {
                    uses.promotable[place.variable as usize] = false;
                }
            }
        }
        uses
    }

    #[inline]
    fn place(&self, pointer: Value) -> Option<Place> {
        *self.places.get(pointer.as_inst()?.index())?
    }

    pub fn is_promotable(&self, place: Place) -> bool {
        self.promotable[place.variable as usize]
    }

    /// Whether `id` is a pointer into a variable that is promoted.
    pub fn is_promoted(&self, id: InstId) -> bool {
        self.place(id.into()).is_some_and(|place| self.is_promotable(place))
    }

    fn derive(&self, module: &Module, function: &Function, id: InstId) -> Option<Place> {
        let (&pointer, indices) = function.operands(id).split_first()?;
        let place = self.place(pointer)?;
        match function[id].op {
            Op::Cast(CastOp::AddrSpaceCast) => Some(place),
            Op::GetElementPtr(source) if module.types.is_pointer(function[id].ty) => {
                let add = |offset: i64, step| {
                    if let GepStep::Offset(bytes) = step { offset.checked_add(bytes) } else { None }
                };
                let offset = module
                    .gep_steps(source, indices.iter().copied())
                    .try_fold(place.offset, add)?;
                Some(Place { offset, ..place })
            }
            _ => None,
        }
    }

    /// Says whether the operand at `position` of `id` is the address of an access that can be promoted.
    fn note_access(
        &mut self,
        module: &Module,
        function: &Function,
        intrinsics: &Intrinsics,
        (id, position): (InstId, usize),
        place: Place,
    ) -> bool {
        let (inst, operands) = (&function[id], function.operands(id));
        let room = u64::try_from(place.offset).ok().and_then(|offset| {
            module.types.size(self.types[place.variable as usize]).checked_sub(offset)
        });
        let fits = |bytes: u128| {
            room.is_some_and(|room| bytes <= room.min(limits::PROMOTED_ACCESS_BYTES).into())
        };
        if let Op::Load(access) | Op::Store(access) = inst.op {
            let ty = operands
                .get(1)
                .map_or(inst.ty, |&stored| function.type_of(&module.constants, stored));
            match module.types.is_aggregate(ty) {
                true => self.compound.push((id, place)),
                false => self.simple.push((id, place, ty)),
            }
            let is_plain =
                access.ordering == Ordering::NotAtomic && !inst.flags.contains(Flags::VOLATILE);
            return position == 0 && is_plain && fits(module.types.store_size(ty).into());
        }
        match intrinsics.recognise(module, function, id) {
            Some(Known::Copy) => {}
            Some(Known::Fill) if module.int_of(operands[1]).is_some() => {}
            _ => return false,
        }
        self.compound.push((id, place));
        module.int_of(operands[2]).is_some_and(fits) && module.int_of(operands[3]) == Some(0)
    }
}
