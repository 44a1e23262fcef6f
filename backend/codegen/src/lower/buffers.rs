//! Buffer resources, and the loads and stores through them.

use gfxc_ir::{Result, Type, TypeKind, Value, address_space};
use gfxc_sync::AccessKind;
use gfxc_targets::select::{Intrinsic, IrOp, MemoryPath, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::memory::Place;
use super::values::Members;

/// The bit of the `aux` operand that LLVM sets on a volatile access.
const VOLATILE: u32 = 1 << 31;

impl Lowerer<'_> {
    pub(super) fn make_resource(&mut self, result: Type, arguments: &[Value]) -> Result<Members> {
        let types = &self.module.types;
        let [base, _, size, _] =
            [0, 1, 2, 3].map(|at| arguments.get(at).map_or(Type::VOID, |&it| self.type_of(it)));
        let fits = types[result] == TypeKind::Pointer(address_space::BUFFER_RESOURCE)
            && types.is_pointer(base)
            && types.bits(base) == 64
            && matches!(size, Type::I32 | Type::I64);
        self.check_signature(
            Intrinsic::AmdgcnMakeBufferRsrc,
            arguments,
            &[base, Type::I16, size, Type::I32],
            fits,
        )?;
        let mut fields =
            arguments.iter().map(|&argument| self.scalar(argument)).collect::<Result<Members>>()?;
        fields[1] = self.resize(fields[1], 16, 32, false);
        fields[2] = self.resize(fields[2], types.bits(size) as u32, 64, false);
        let mut words: Members = smallvec![self.build.extract(fields[0], 0)];
        for word in [IrOp::ResourceWord1, IrOp::ResourceWord2, IrOp::ResourceWord3] {
            words.push(self.build.operation(word, ValueType::Void, &fields));
        }
        Ok(smallvec![self.build.tuple(&words)])
    }

    pub(super) fn buffer_access(
        &mut self,
        intrinsic: Intrinsic,
        kind: AccessKind,
        result: Type,
        arguments: &[Value],
    ) -> Result<Members> {
        let types = &self.module.types;
        let (data, rest) =
            arguments.split_at(usize::from(kind == AccessKind::Store).min(arguments.len()));
        let ty = data.first().map_or(result, |&data| self.type_of(data));
        let resource = rest.first().map_or(Type::VOID, |&resource| self.type_of(resource));
        let is_resource = types[resource] == TypeKind::Pointer(address_space::BUFFER_RESOURCE)
            || types[resource] == TypeKind::Vector { element: Type::I32, lanes: 4 };
        let fits = is_resource && (data.is_empty() || result == Type::VOID);
        self.check_signature(intrinsic, rest, &[resource, Type::I32, Type::I32, Type::I32], fits)?;
        if types.is_aggregate(ty) || !matches!(types.store_size(ty), 1 | 2 | 4 | 8 | 12 | 16) {
            return Err(self.unsupported_on(intrinsic.name(), ty));
        }
        let aux = self
            .module
            .int_of(rest[3])
            .ok_or_else(|| self.error("the cache policy must be a constant"))?
            as u32;
        let ordering = gfxc_sync::lower_buffer_access(&self.properties.target, kind, aux);
        let ordering = ordering.map_err(|error| self.error(error.to_string()))?;

        let members = self.value(rest[0])?;
        let words = self.pack(resource, &members)?;
        let place = Place {
            path: MemoryPath::Buffer,
            address: smallvec![
                self.build.tuple(&words),
                self.scalar(rest[1])?,
                self.scalar(rest[2])?
            ],
            offset: 0,
            alignment: 16,
            ordering,
            is_indivisible: false,
            is_volatile: aux & VOLATILE != 0,
            is_constant: false,
        };
        match data.first() {
            Some(&data) => self.store_value(data, &place).map(|()| Members::new()),
            None => self.load_value(ty, &place),
        }
    }
}
