//! Buffer resources, and the loads and stores through them.

use gfxc_ir::{Result, Type, TypeKind, Value, address_space};
use gfxc_targets::isa::Role;
use gfxc_targets::select::{Intrinsic, IrOp, MemoryAction, MemoryPath, Parameter, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::memory::Place;
use super::memory_calls::{Draft, MemoryCall};
use super::values::Members;
use crate::graph::Slot;

impl Lowerer<'_> {
    pub(super) fn make_resource(&mut self, result: Type, arguments: &[Value]) -> Result<Members> {
        let types = &self.module.types;
        let [base, _, size, _] =
            [0, 1, 2, 3].map(|at| arguments.get(at).map_or(Type::VOID, |&it| self.type_of(it)));
        let is_pointer = self.is_buffer_pointer(result);
        let fits = (is_pointer
            || types[result] == TypeKind::Pointer(address_space::BUFFER_RESOURCE))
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
        Ok(smallvec![if is_pointer {
            self.start_of_buffer(&words)
        } else {
            self.build.tuple(&words)
        }])
    }

    /// Whether it is a load or store like any other, which may take several instructions.
    pub(super) fn is_plain_buffer_access(&self, call: &MemoryCall) -> bool {
        matches!(call.row.action, MemoryAction::Load | MemoryAction::Store)
            && call.row.path == MemoryPath::Buffer
            && call.row.half_instructions().is_empty()
            && call.get(Parameter::Index).is_none()
    }

    pub(super) fn plain_buffer_access(&mut self, call: &MemoryCall) -> Result<Members> {
        let Draft { operands, ordering, .. } = self.draft(call, call.row.instructions()[0])?;
        let place = Place {
            path: MemoryPath::Buffer,
            address: operands.iter().map(|operand| operand.1).collect(),
            offset: 0,
            alignment: 16,
            ordering,
            is_indivisible: false,
            is_volatile: self.is_volatile(call),
            is_constant: false,
        };
        match call.get(Parameter::Data) {
            Some(data) => self.store_value(data, &place).map(|()| Members::new()),
            None => self.load_value(call.result, &place),
        }
    }

    /// Each piece is a vector load that selection may make a scalar one.
    pub(super) fn scalar_buffer_load(&mut self, call: &MemoryCall) -> Result<Members> {
        let (target, types) = (&self.properties.target, &self.module.types);
        let bytes = types.store_size(call.result);
        if types.is_aggregate(call.result) || !(bytes <= 2 || bytes.is_multiple_of(4)) || bytes > 64
        {
            return Err(self.unavailable_type(call));
        }
        let resource = self.packed(call.arguments[0].1)?;
        let (resource, start) = (self.in_first_lane(&resource), self.scalar(call.arguments[1].1)?);
        // The scalar cache takes few of the bits of a policy.
        let policy = self.setting(call, Parameter::Policy);
        let (mut dwords, mut done) = (Members::new(), 0);
        while done < bytes {
            let scalar_op = |size| call.row.instruction_for(target, size);
            let size = match (bytes - done).min(16) {
                12 if scalar_op(12).is_none() => 8,
                size => size,
            };
            let vector = target.transfer(MemoryPath::Buffer, size, 16);
            let op = vector.ok_or_else(|| self.unavailable_type(call))?.load;
            let offset = self.op_with(IrOp::Add, ValueType::I32, start, done);
            let offset = self.op(IrOp::PreferScalar, ValueType::Void, [offset]);
            let draft = Draft {
                op,
                scalar_op: scalar_op(size).filter(|_| policy == 0),
                path: MemoryPath::Buffer,
                operands: smallvec![
                    (Slot::Operand(Role::Rsrc), resource),
                    (Slot::LaneOffset, offset),
                    (Slot::WaveOffset, self.build.dword(0)),
                ],
                ordering: self.cache_policy(op, policy)?,
            };
            dwords.extend(self.issue(call, draft, size as u32));
            done += size;
        }
        self.unpack(call.result, &dwords)
    }
}
