//! Loads and stores, split into the transfers that their size and alignment allow.

use gfxc_ir::{Flags, Inst, Op, Result, Type, Value, address_space};
use gfxc_sync::{AccessKind, Lowering, Semantics, Space};
use gfxc_targets::select::{IrOp, MemoryPath, Transfer, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Access, Id, Layout};
use crate::limits;

/// Where a load or store goes, and how.
#[derive(Clone)]
pub struct Place {
    pub path: MemoryPath,
    /// The operands that give the address.
    pub address: Members,
    pub offset: u32,
    /// Of the address plus the offset.
    pub alignment: u64,
    pub ordering: Lowering,
    /// It must be one instruction, and must not be removed.
    pub is_indivisible: bool,
    pub is_volatile: bool,
    /// Nothing writes it while the kernel runs, so the scalar cache can serve it.
    pub is_constant: bool,
}

impl Place {
    pub(super) fn advanced(&self, bytes: u64) -> Place {
        let alignment = 1 << (self.alignment | bytes).trailing_zeros();
        Place { offset: self.offset.wrapping_add(bytes as u32), alignment, ..self.clone() }
    }
}

impl Lowerer<'_> {
    pub(super) fn place(
        &mut self,
        pointer: Value,
        alignment: u64,
        kind: AccessKind,
        semantics: Semantics,
    ) -> Result<Place> {
        let target = &self.properties.target;
        let number = self.module.types.address_space(self.type_of(pointer)).unwrap_or(u32::MAX);
        let refusal = |this: &Self| {
            this.unsupported(format_args!("an access to address space {number} here"))
        };
        let (path, space) = match number {
            address_space::FLAT => (MemoryPath::Flat, Space::Flat),
            address_space::GLOBAL | address_space::CONSTANT | address_space::CONSTANT_32BIT => {
                (MemoryPath::Global, Space::Global)
            }
            address_space::BUFFER_FAT_POINTER => (MemoryPath::Buffer, Space::Buffer),
            address_space::LOCAL => (MemoryPath::Lds, Space::Lds),
            address_space::PRIVATE => (MemoryPath::Scratch, Space::Scratch),
            _ => return Err(refusal(self)),
        };
        let ordering =
            gfxc_sync::lower_access(target, gfxc_sync::Access { kind, space, semantics });
        let ordering = ordering.map_err(|error| self.error(error.to_string()))?;
        let is_checked_early = matches!(path, MemoryPath::Flat | MemoryPath::Scratch);
        let (pointer, offset) =
            self.offset_in_object(pointer).filter(|_| is_checked_early).unwrap_or((pointer, 0));
        let is_volatile = matches!(semantics, Semantics::Plain { volatile: true, .. });
        let is_indivisible = !matches!(semantics, Semantics::Plain { .. });
        let is_constant = matches!(number, address_space::CONSTANT | address_space::CONSTANT_32BIT)
            && !is_volatile
            && !is_indivisible;
        let mut address = self.value(pointer)?;
        if path == MemoryPath::Buffer {
            address = Members::from_slice(&self.buffer_pointer_parts(address[0]));
        } else if number == address_space::CONSTANT_32BIT {
            address[0] = self.widen_short_address(address[0]).ok_or_else(|| refusal(self))?;
        }
        Ok(Place {
            path,
            address,
            offset,
            alignment,
            ordering,
            is_indivisible,
            is_volatile,
            is_constant,
        })
    }

    /// A pointer as another into the same object, and a small distance from that.
    fn offset_in_object(&self, pointer: Value) -> Option<(Value, u32)> {
        let id = pointer.as_inst()?;
        let (inst, operands) = (&self.function[id], self.function.operands(id));
        let (Op::GetElementPtr(source), true) = (inst.op, inst.flags.contains(Flags::INBOUNDS))
        else {
            return None;
        };
        let offset = self.module.gep_steps(source, operands[1..].iter().copied()).try_fold(
            0i64,
            |sum, step| match step {
                gfxc_ir::GepStep::Offset(bytes) => sum.checked_add(bytes),
                gfxc_ir::GepStep::Scaled { .. } => None,
            },
        )?;
        Some((operands[0], u16::try_from(offset).ok()?.into()))
    }

    /// Whether it points into a kernel argument that is only read, and only through that argument.
    fn is_read_only_argument(&self, pointer: Value) -> bool {
        pointer.as_inst().is_some_and(|id| self.is_read_only.get(id.index()) == Some(&true))
    }

    pub(super) fn load(
        &mut self,
        inst: &Inst,
        access: gfxc_ir::Access,
        pointer: Value,
    ) -> Result<Members> {
        let semantics = self.semantics(inst, access)?;
        let mut place = self.place(pointer, access.align.bytes(), AccessKind::Load, semantics)?;
        self.obey_cache_tags(inst, &mut place);
        if place.path == MemoryPath::Global
            && semantics == (Semantics::Plain { volatile: false, nontemporal: false })
        {
            place.is_constant |=
                inst.flags.contains(Flags::INVARIANT_LOAD) || self.is_read_only_argument(pointer);
        }
        self.load_value(inst.ty, &place)
    }

    pub(super) fn store(
        &mut self,
        inst: &Inst,
        access: gfxc_ir::Access,
        operands: &[Value],
    ) -> Result<()> {
        let semantics = self.semantics(inst, access)?;
        let mut place =
            self.place(operands[0], access.align.bytes(), AccessKind::Store, semantics)?;
        self.obey_cache_tags(inst, &mut place);
        self.store_value(operands[1], &place)
    }

    pub(super) fn load_value(&mut self, ty: Type, place: &Place) -> Result<Members> {
        let mut members = Members::new();
        for (piece, offset) in self.pieces(ty)? {
            self.member_size(piece)?;
            let dwords =
                self.load_bytes(&place.advanced(offset), self.module.types.store_size(piece))?;
            members.extend(self.unpack(piece, &dwords)?);
        }
        Ok(members)
    }

    pub(super) fn store_value(&mut self, value: Value, place: &Place) -> Result<()> {
        let members = self.value(value)?;
        let mut rest = &members[..];
        for (piece, offset) in self.pieces(self.type_of(value))? {
            let lanes;
            (lanes, rest) = rest.split_at(self.lanes(piece));
            let dwords = self.pack(piece, lanes)?;
            self.store_bytes(
                &place.advanced(offset),
                self.module.types.store_size(piece),
                &dwords,
            )?;
        }
        Ok(())
    }

    /// The instruction for the bytes from `done` on.
    fn next_transfer(
        &self,
        place: &Place,
        done: u64,
        bytes: u64,
    ) -> Result<(&'static Transfer, Access)> {
        let (target, place) = (&self.properties.target, place.advanced(done));
        let transfer = target.transfer(place.path, bytes - done, place.alignment);
        let Some(transfer) =
            transfer.filter(|it| !place.is_indivisible || u64::from(it.bytes) == bytes)
        else {
            let alignment = place.alignment;
            return Err(self.error(format!(
                "no single instruction moves {bytes} bytes that are aligned to {alignment}"
            )));
        };
        let scalar = target.transfer(MemoryPath::Scalar, transfer.bytes.into(), place.alignment);
        let access = Access {
            path: place.path,
            op: transfer.load,
            scalar_op: scalar
                .filter(|it| place.is_constant && it.bytes == transfer.bytes)
                .map(|it| it.load),
            offset: place.offset,
            essential: place.is_indivisible || place.is_volatile,
            is_ordered: place.is_indivisible || place.is_volatile,
            ordering: place.ordering,
            layout: Layout::Plain,
        };
        Ok((transfer, access))
    }

    /// The dword that holds a narrow constant, and how many bytes come before it there, if the
    /// scalar unit can probably load that.
    fn enclosing_dword(&mut self, place: &Place, bytes: u64) -> Option<(Place, u64)> {
        let &[address] = &place.address[..] else { return None };
        if bytes >= 4
            || !place.is_constant
            || place.path != MemoryPath::Global
            || self.build.graph[address].varies
        {
            return None;
        }
        let (base, constant) = self.build.graph.split_offset(address);
        let offset = (constant as u64).wrapping_add(place.offset.into());
        let is_placed = place.alignment >= 4 || self.build.graph.ones(base) & 3 == 0;
        let skipped = if place.alignment >= 4 { 0 } else { offset % 4 };
        (is_placed && skipped + bytes <= 4).then(|| {
            let start = self.op_with(IrOp::Add, ValueType::I64, base, offset.wrapping_sub(skipped));
            (Place { address: smallvec![start], offset: 0, alignment: 4, ..place.clone() }, skipped)
        })
    }

    pub(super) fn load_bytes(&mut self, place: &Place, bytes: u64) -> Result<Members> {
        if let Some((dword, skipped)) = self.enclosing_dword(place, bytes) {
            let whole = self.load_bytes(&dword, 4)?[0];
            return Ok(smallvec![self.op_with(IrOp::Lshr, ValueType::I32, whole, 8 * skipped)]);
        }
        let (mut dwords, mut done) = (Members::new(), 0);
        while done < bytes {
            let (transfer, access) = self.next_transfer(place, done, bytes)?;
            let loaded = self.build.access(access, transfer.bytes, &place.address);
            match dwords.last_mut().filter(|_| done % 4 != 0) {
                Some(partial) => {
                    let placed = self.op_with(IrOp::Shl, ValueType::I32, loaded, 8 * (done % 4));
                    *partial = self.op(IrOp::Or, ValueType::I32, [*partial, placed]);
                }
                None => dwords.extend(self.build.dwords(loaded)),
            }
            done += u64::from(transfer.bytes);
        }
        Ok(dwords)
    }

    pub(super) fn store_bytes(&mut self, place: &Place, bytes: u64, dwords: &[Id]) -> Result<()> {
        let mut done = 0;
        while done < bytes {
            let (transfer, access) = self.next_transfer(place, done, bytes)?;
            let op = transfer.store.ok_or_else(|| self.unsupported("a store to this memory"))?;
            let rest = &dwords[done as usize / 4..];
            let data = match transfer.bytes {
                ..4 => self.op_with(IrOp::Lshr, ValueType::I32, rest[0], 8 * (done % 4)),
                whole => self.build.tuple(&rest[..whole as usize / 4]),
            };
            let operands: Members = place.address.iter().copied().chain([data]).collect();
            self.build.access(
                Access { op, scalar_op: None, essential: true, ..access },
                0,
                &operands,
            );
            done += u64::from(transfer.bytes);
        }
        Ok(())
    }

    /// `memcpy`, `memmove` or `memset`, given the alignments of its first two arguments.
    pub(super) fn move_block(
        &mut self,
        arguments: &[Value],
        alignments: [u64; 2],
        may_overlap: bool,
    ) -> Result<()> {
        /// Bytes that are loaded before any is stored.
        const BATCH: u64 = 64;
        let length = self
            .module
            .int_of(arguments[2])
            .ok_or_else(|| self.unsupported("a block of variable length"))?;
        let length = u64::try_from(length).ok().filter(|&length| length <= limits::BLOCK_BYTES);
        let length = length.ok_or_else(|| {
            self.unsupported(format_args!("a block of over {} bytes", limits::BLOCK_BYTES))
        })?;
        let semantics = Semantics::Plain {
            volatile: self.module.int_of(arguments[3]) != Some(0),
            nontemporal: false,
        };
        let to = self.place(arguments[0], alignments[0], AccessKind::Store, semantics)?;
        if self.type_of(arguments[1]) == Type::I8 {
            let byte = self.scalar(arguments[1])?;
            let byte = self.resize(byte, 8, 32, false);
            let dwords: Members = smallvec![self.op_with(IrOp::Mul, ValueType::I32, byte, 0x0101_0101); length.div_ceil(4) as usize];
            return self.store_bytes(&to, length, &dwords);
        }
        let from = self.place(arguments[1], alignments[1], AccessKind::Load, semantics)?;
        let batch = if may_overlap { limits::BLOCK_BYTES } else { BATCH };
        for done in (0..length).step_by(batch as usize) {
            let bytes = batch.min(length - done);
            let dwords = self.load_bytes(&from.advanced(done), bytes)?;
            self.store_bytes(&to.advanced(done), bytes, &dwords)?;
        }
        Ok(())
    }
}
