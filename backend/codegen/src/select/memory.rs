//! Chooses the addressing mode of each memory access.

use gfxc_mc::{Reg, SymbolPart, SymbolRef, modifier_range};
use gfxc_targets::Target;
use gfxc_targets::isa::{Modifier, Op};
use gfxc_targets::select::{IrOp, MemoryPath, Request, ValueType};
use smallvec::SmallVec;

use super::Selector;
use super::emit::Destination;
use super::sources::{Source, What};
use crate::graph::{Access, Id, Layout, Size};
use crate::machine::Bank;
use crate::uniformity::Level;

pub fn offset_fits(target: &Target, op: Op, offset: i64) -> bool {
    let range = modifier_range(target, op, Modifier::Offset);
    i32::try_from(offset).is_ok_and(|offset| range.is_some_and(|range| range.contains(&offset)))
}

/// An address as an instruction takes it.
pub struct Address {
    pub vector: Source,
    pub scalar: Source,
    pub offset: i64,
}

impl Selector<'_> {
    pub(super) fn access(&mut self, access: &Access, operands: &[Id]) -> Source {
        if let Layout::Slots { slots, asynchronous } = &access.layout {
            return self.special_access(access, slots, *asynchronous, operands);
        }
        let scalar_op = access.scalar_op.filter(|_| self.level(operands[0]) == Level::Scalar);
        let op = scalar_op.unwrap_or(access.op);
        let path = if scalar_op.is_some() { MemoryPath::Scalar } else { access.path };
        let (address, data) = operands.split_at(if path == MemoryPath::Buffer { 3 } else { 1 });
        let data = data.iter().map(|&id| Source::from(id));

        let mut modifiers = access.ordering.modifiers.clone();
        let mut sources: SmallVec<[Source; 4]> = SmallVec::new();
        let Address { vector, scalar, offset } = match path {
            MemoryPath::Lds if modifier_range(self.target, op, Modifier::Offset0).is_some() => {
                let offsets = [
                    (Modifier::Offset0, access.offset & 0xffff),
                    (Modifier::Offset1, access.offset >> 16),
                ];
                modifiers.extend(
                    offsets
                        .into_iter()
                        .filter(|it| it.1 != 0)
                        .map(|(name, units)| (name, units as i32)),
                );
                self.plain_address(path, address[0].into(), false, 0)
            }
            MemoryPath::Buffer => self.buffer_address(op, address[1], address[2], access.offset),
            _ => self.address(path, op, address[0], access.offset.into()),
        };
        match path {
            MemoryPath::Scalar => sources.extend([scalar, Source::OFF]),
            MemoryPath::Lds => sources.extend([vector].into_iter().chain(data)),
            MemoryPath::Buffer => {
                sources.extend(data.chain([vector, address[0].into(), scalar]));
                modifiers
                    .extend((!matches!(vector.what, What::Off)).then_some((Modifier::Offen, 1)));
            }
            _ => sources.extend([vector].into_iter().chain(data).chain([scalar])),
        }
        modifiers.extend((offset != 0).then_some((Modifier::Offset, offset as i32)));

        self.verbatim(&access.ordering.before);
        let request =
            Request { op, sources: &sources, old: None, vcc: None, modifiers: &modifiers };
        let [result, _] = self.emit(request, Destination::Fresh);
        self.verbatim(&access.ordering.after);
        result
    }

    /// `inside` is an offset within the object at `address`.
    pub(super) fn address(
        &mut self,
        path: MemoryPath,
        op: Op,
        address: Id,
        inside: i64,
    ) -> Address {
        let (target, facts) = (self.target, self.facts);
        let (base, outside) = self.graph.split_offset(address);
        let total = outside.wrapping_add(inside);
        // Flat and scratch addresses are checked before the offset is added.
        let may_fold = match path {
            MemoryPath::Global => true,
            MemoryPath::Flat => false,
            MemoryPath::Scratch => total >= 0 && self.graph[base].significant_bits < 31,
            // The scalar cache ignores the low bits of the base and of the offset.
            MemoryPath::Scalar => total >= 0 && total % 4 == 0,
            _ => total >= 0,
        };
        let (base, offset) = if may_fold && offset_fits(target, op, total) {
            (base, total)
        } else {
            (address, inside)
        };
        let has_offsets = path != MemoryPath::Flat || facts.flat_offsets;
        let is_scalar = self.level(base) == Level::Scalar;

        if let Some(bits) =
            self.graph.constant(base).filter(|_| self.graph[base].size == Size::DWORD)
        {
            return self.constant_address(path, op, (bits as u32).wrapping_add(offset as u32));
        }
        if offset != 0 && !(has_offsets && offset_fits(target, op, offset)) {
            let sum = self.add_offset(base, offset);
            return self.plain_address(path, sum, is_scalar, 0);
        }
        if path == MemoryPath::Global
            && let Some((scalar, vector)) = self.scalar_base_and_lane_offset(base)
        {
            return Address { vector: vector.into(), scalar: scalar.into(), offset };
        }
        self.plain_address(path, base.into(), is_scalar, offset)
    }

    pub(super) fn plain_address(
        &mut self,
        path: MemoryPath,
        base: Source,
        is_scalar: bool,
        offset: i64,
    ) -> Address {
        let (vector, scalar) = match path {
            MemoryPath::Scalar | MemoryPath::Scratch if is_scalar => (Source::OFF, base),
            MemoryPath::Global if is_scalar => (self.number_parts(0, 1).into(), base),
            _ => (base, Source::OFF),
        };
        Address { vector, scalar, offset }
    }

    fn constant_address(&mut self, path: MemoryPath, op: Op, address: u32) -> Address {
        let fits = offset_fits(self.target, op, address.into());
        let (base, offset) = if fits { (0, address.into()) } else { (address.into(), 0) };
        if fits && path == MemoryPath::Scratch && self.facts.scratch_without_base {
            return Address { vector: Source::OFF, scalar: Source::OFF, offset };
        }
        self.plain_address(path, Source::number(base), true, offset)
    }

    fn add_offset(&mut self, base: Id, offset: i64) -> Source {
        let is_scalar = self.level(base) == Level::Scalar;
        let (base, [low, high]) = (
            self.values[base.index()],
            [offset, offset >> 32].map(|half| Source::number(half as u64)),
        );
        if base.len == 1 {
            return self.instruction(
                if is_scalar { Op::SAddI32 } else { Op::VAddNcU32 },
                &[base.into(), low],
            );
        }
        let (low, high) = ([base.part(0).into(), low], [base.part(1).into(), high]);
        let halves = if is_scalar {
            [self.instruction(Op::SAddU32, &low), self.instruction(Op::SAddcU32, &high)]
        } else {
            let request =
                Request { op: Op::VAddCoU32, sources: &low, old: None, vcc: None, modifiers: &[] };
            let [low, carry] = self.emit(request, Destination::Fresh);
            [low, self.instruction(Op::VAddCoCiU32, &[high[0], high[1], carry])]
        };
        self.join(halves.into_iter()).into()
    }

    pub(super) fn scalar_base_and_lane_offset(&self, address: Id) -> Option<(Id, Id)> {
        let [a, b, ..] = self.graph.operands_if(address, IrOp::Add, ValueType::I64)?;
        let most_bits = if self.facts.signed_global_offsets { 31 } else { 32 };
        [(a, b), (b, a)].into_iter().find_map(|(base, offset)| {
            let [low, ..] = self.graph.operands_if(offset, IrOp::Pair, ValueType::Void)?;
            let fits = self.graph[offset].significant_bits <= most_bits;
            (fits && self.level(base) == Level::Scalar).then_some((base, low))
        })
    }

    pub(super) fn buffer_address(
        &mut self,
        op: Op,
        lane_offset: Id,
        wave_offset: Id,
        inside: u32,
    ) -> Address {
        let scalar = match self.graph.constant(wave_offset) {
            Some(0) if self.facts.buffer_soffset_is_register => {
                Source::new(What::Register(Reg::null(1)))
            }
            Some(_) if self.facts.buffer_soffset_is_register => {
                self.in_bank(wave_offset.into(), 1, Bank::Scalar).into()
            }
            _ => wave_offset.into(),
        };
        // The range check would see a sum that wraps differently.
        let (base, outside) = match self.graph.constant(lane_offset) {
            Some(bits) => (None, bits as i64),
            None => {
                let (base, outside) = self.graph.split_offset(lane_offset);
                (Some(base), outside)
            }
        };
        let total = outside + i64::from(inside);
        let cannot_wrap =
            outside >= 0 && base.is_none_or(|base| self.graph[base].significant_bits < 31);
        if cannot_wrap && offset_fits(self.target, op, total) {
            return Address {
                vector: base.map_or(Source::OFF, Source::from),
                scalar,
                offset: total,
            };
        }
        Address { vector: lane_offset.into(), scalar, offset: inside.into() }
    }

    pub(super) fn symbol(&mut self, symbol: u32, is_external: bool) -> Source {
        let [low_part, high_part] = match is_external {
            true => [SymbolPart::GotPcRel32Lo, SymbolPart::GotPcRel32Hi],
            false => [SymbolPart::Rel32Lo, SymbolPart::Rel32Hi],
        }
        .map(|part| Source::new(What::Symbol(SymbolRef { symbol, addend: 0, part })));
        let here = self.instruction(Op::SGetpcB64, &[]);
        let here = self.resolve(here, 2);
        let mut high = here.part(1).into();
        if self.facts.short_getpc {
            high = self.instruction(Op::SSextI32I16, &[high]);
        }
        let low = self.instruction(Op::SAddU32, &[here.part(0).into(), low_part]);
        let high = self.instruction(Op::SAddcU32, &[high, high_part]);
        let address = self.join([low, high].into_iter()).into();
        if is_external { self.instruction(Op::SLoadB64, &[address, Source::OFF]) } else { address }
    }
}
