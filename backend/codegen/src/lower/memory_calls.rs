//! The intrinsics that are one memory instruction: reads their arguments as the descriptions list
//! them, and makes the access.

use gfxc_ir::{InstId, Result, Type, TypeKind, Value, address_space};
use gfxc_mc::{Inst, Operand, modifier_range};
use gfxc_sync::{AccessKind, Lowering};
use gfxc_targets::isa::{Modifier, Op, Role, Tag};
use gfxc_targets::select::{
    Intrinsic, IrOp, MemoryAction, MemoryIntrinsic, MemoryPath, Parameter, ValueType,
};
use smallvec::SmallVec;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Access, Id, Layout, Slot};

/// The bit of a cache policy that LLVM sets on a volatile access.
const VOLATILE: u32 = 1 << 31;

/// A call of a memory intrinsic.
pub struct MemoryCall {
    pub intrinsic: Intrinsic,
    pub row: &'static MemoryIntrinsic,
    pub result: Type,
    pub is_used: bool,
    /// Their types are checked, and so is that constants are constant.
    pub arguments: SmallVec<[(Parameter, Value); 12]>,
}

impl MemoryCall {
    pub fn all(&self, parameter: Parameter) -> impl Iterator<Item = Value> {
        self.arguments.iter().filter(move |it| it.0 == parameter).map(|it| it.1)
    }

    pub fn get(&self, parameter: Parameter) -> Option<Value> {
        self.all(parameter).next()
    }
}

/// An access whose operands are still being gathered.
pub struct Draft {
    pub op: Op,
    pub scalar_op: Option<Op>,
    pub path: MemoryPath,
    pub operands: SmallVec<[(Slot, Id); 8]>,
    pub ordering: Lowering,
}

impl Draft {
    pub fn add(&mut self, role: Role, value: Id) {
        self.operands.push((Slot::Operand(role), value));
    }

    pub fn set(&mut self, modifier: Modifier, value: u32) {
        self.ordering.modifiers.extend((value != 0).then_some((modifier, value as i32)));
    }
}

impl Lowerer<'_> {
    pub(super) fn memory_intrinsic(
        &mut self,
        id: InstId,
        intrinsic: Intrinsic,
        row: &'static MemoryIntrinsic,
    ) -> Result<Members> {
        let (result, arguments) = (self.function[id].ty, self.function.operands(id));
        let is_used = self.use_counts[id.index()] > 0;
        let mut call = MemoryCall { intrinsic, row, result, is_used, arguments: SmallVec::new() };
        let nothing = |done: Result<()>| done.map(|()| Members::new());
        match row.action {
            MemoryAction::Mark | MemoryAction::WaitForMarks => {
                return nothing(self.mark(&call, arguments));
            }
            MemoryAction::CopyTile => return nothing(self.copy_tile(&call, arguments)),
            _ => self.read_arguments(&mut call, arguments)?,
        }
        if let Some(shape) = row.shape {
            return self.image_access(&call, shape);
        }
        match row.action {
            _ if self.is_plain_buffer_access(&call) => self.plain_buffer_access(&call),
            MemoryAction::ScalarLoad => self.scalar_buffer_load(&call),
            MemoryAction::Update => self.described_update(&call),
            MemoryAction::Copy => nothing(self.copy(&call)),
            MemoryAction::Command => nothing(self.command(&call)),
            _ => self.described_transfer(&call),
        }
    }

    fn read_arguments(&self, call: &mut MemoryCall, arguments: &[Value]) -> Result<()> {
        let row = call.row;
        let parameters = row.parameters().iter();
        let parameters = parameters.flat_map(|&it| std::iter::repeat_n(it, row.count_of(it)));
        call.arguments = parameters.clone().zip(arguments.iter().copied()).collect();
        let data = call.get(Parameter::Data).map(|data| self.type_of(data));
        let result_fits = match row.action {
            MemoryAction::Update => Some(call.result) == data,
            MemoryAction::Store | MemoryAction::Copy | MemoryAction::Command => {
                call.result == Type::VOID
            }
            _ => self.module.types.is_sized(call.result),
        };
        let suits = |&(parameter, value): &_| self.suits(call, parameter, self.type_of(value));
        if !result_fits
            || parameters.count() != arguments.len()
            || !call.arguments.iter().all(suits)
        {
            return Err(self.wrong_signature(call.intrinsic));
        }
        for &(parameter, value) in call.arguments.iter().filter(|it| it.0 >= Parameter::Size) {
            self.constant_argument(call, parameter.name(), value)?;
        }
        Ok(())
    }

    fn suits(&self, call: &MemoryCall, parameter: Parameter, ty: Type) -> bool {
        use address_space::*;
        let types = &self.module.types;
        let points_into = |space| types[ty] == TypeKind::Pointer(space);
        let is_words = |lanes| types[ty] == TypeKind::Vector { element: Type::I32, lanes };
        match parameter {
            Parameter::Data => types.is_sized(ty) && !types.is_aggregate(ty),
            Parameter::Expected => ty == call.result,
            Parameter::Pointer => points_into(match call.row.path {
                MemoryPath::Lds => LOCAL,
                MemoryPath::Flat => FLAT,
                _ => GLOBAL,
            }),
            Parameter::AnyPointer => types.is_pointer(ty),
            Parameter::LdsBase | Parameter::LdsPointer => points_into(LOCAL),
            Parameter::Resource => points_into(BUFFER_RESOURCE) || is_words(4),
            Parameter::Image => is_words(8),
            Parameter::Sampler => is_words(4),
            Parameter::Reference => ty == Type::FLOAT,
            Parameter::Bias | Parameter::Gradients => matches!(ty, Type::FLOAT | Type::HALF),
            Parameter::Coordinates | Parameter::Level => match call.get(Parameter::Sampler) {
                Some(_) => matches!(ty, Type::FLOAT | Type::HALF),
                None => matches!(ty, Type::I32 | Type::I16),
            },
            Parameter::Unnormalized | Parameter::Volatility => ty == Type::I1,
            Parameter::Count => ty == Type::I16,
            _ => ty == Type::I32,
        }
    }

    pub(super) fn constant_argument(
        &self,
        call: &MemoryCall,
        what: &str,
        value: Value,
    ) -> Result<u32> {
        self.module.int_of(value).map(|bits| bits as u32).ok_or_else(|| {
            let (what, name) = (what.replace('_', " "), call.intrinsic.name());
            self.error(format!("the {what} of `{name}` must be a constant"))
        })
    }

    /// A constant argument, or zero if the intrinsic has no such parameter.
    pub(super) fn setting(&self, call: &MemoryCall, parameter: Parameter) -> u32 {
        call.get(parameter).and_then(|value| self.module.int_of(value)).unwrap_or(0) as u32
    }

    pub(super) fn is_volatile(&self, call: &MemoryCall) -> bool {
        self.setting(call, Parameter::Policy) & VOLATILE != 0
    }

    /// The type of what is stored, or else of what is loaded.
    pub(super) fn data_type(&self, call: &MemoryCall) -> Type {
        call.get(Parameter::Data).map_or(call.result, |data| self.type_of(data))
    }

    pub(super) fn unavailable(
        &self,
        call: &MemoryCall,
        how: impl std::fmt::Display,
    ) -> gfxc_ir::Error {
        let (name, processor) = (call.intrinsic.name(), self.properties.target.processor().name());
        self.error(format!("`{name}` {how} is not available on {processor}"))
    }

    pub(super) fn unavailable_type(&self, call: &MemoryCall) -> gfxc_ir::Error {
        let ty = self.module.types.display(self.data_type(call));
        self.unavailable(call, format_args!("on `{ty}`"))
    }

    pub(super) fn packed(&mut self, value: Value) -> Result<Members> {
        let members = self.value(value)?;
        self.pack(self.type_of(value), &members)
    }

    /// A value as the first active lane has it, in consecutive scalar registers.
    pub(super) fn in_first_lane(&mut self, dwords: &[Id]) -> Id {
        let first = |&dword| self.op(IrOp::FirstLane, ValueType::I32, [dword]);
        let dwords: Members = dwords.iter().map(first).collect();
        self.build.tuple(&dwords)
    }

    pub(super) fn cache_policy(&self, op: Op, policy: u32) -> Result<Lowering> {
        let kind = match op {
            _ if op.is(Tag::Ds) => return Ok(Lowering::default()),
            _ if op.is(Tag::Atomic) => AccessKind::Rmw { returns: op.is(Tag::Returns) },
            _ if op.is(Tag::Store) => AccessKind::Store,
            _ => AccessKind::Load,
        };
        gfxc_sync::lower_buffer_access(&self.properties.target, kind, policy)
            .map_err(|error| self.error(error.to_string()))
    }

    /// An access with the call's cache policy, and with those arguments that are operands as they stand.
    pub(super) fn draft(&mut self, call: &MemoryCall, op: Op) -> Result<Draft> {
        let ordering = self.cache_policy(op, self.setting(call, Parameter::Policy))?;
        let mut draft =
            Draft { op, scalar_op: None, path: call.row.path, operands: SmallVec::new(), ordering };
        for &(parameter, value) in &call.arguments {
            let slot = match parameter {
                Parameter::Pointer | Parameter::AnyPointer => Slot::Pointer,
                Parameter::LdsBase | Parameter::ClusterMask => Slot::M0,
                Parameter::LdsPointer if op.is(Tag::FromLds) => Slot::Operand(Role::Data),
                Parameter::LdsPointer => Slot::Operand(Role::Dst),
                Parameter::Resource | Parameter::Image => Slot::Operand(Role::Rsrc),
                Parameter::Sampler => Slot::Operand(Role::Sampler),
                Parameter::Index => Slot::Index,
                Parameter::LaneOffset => Slot::LaneOffset,
                Parameter::WaveOffset => Slot::WaveOffset,
                _ => continue,
            };
            let dwords = self.packed(value)?;
            let value = match slot {
                Slot::M0 => self.in_first_lane(&dwords),
                _ => self.build.tuple(&dwords),
            };
            draft.operands.push((slot, value));
        }
        Ok(draft)
    }

    /// Returns the dwords of the result.
    pub(super) fn issue(&mut self, call: &MemoryCall, draft: Draft, result_bytes: u32) -> Members {
        let Draft { op, scalar_op, path, operands, ordering } = draft;
        let action = call.row.action;
        let only_reads = matches!(action, MemoryAction::Load | MemoryAction::ScalarLoad);
        let is_plain = (only_reads || action == MemoryAction::Store) && !self.is_volatile(call);
        let slots = operands.iter().map(|operand| operand.0).collect();
        let access = Access {
            path,
            op,
            scalar_op,
            offset: 0,
            ordering,
            essential: !(is_plain && only_reads),
            is_ordered: !is_plain,
            layout: Layout::Slots { slots, asynchronous: call.row.asynchronous },
        };
        let operands: SmallVec<[Id; 8]> = operands.iter().map(|operand| operand.1).collect();
        let result = self.build.access(access, result_bytes, &operands);
        self.build.dwords(result)
    }

    /// A load or a store.
    fn described_transfer(&mut self, call: &MemoryCall) -> Result<Members> {
        let (types, target, row) = (&self.module.types, &self.properties.target, call.row);
        let ty = self.data_type(call);
        let bytes = types.store_size(ty);
        let op = match (row.half_instructions(), row.sizes()) {
            _ if types.is_aggregate(ty) => None,
            (halves @ [_, ..], _) => match types.bits(types.scalar(ty)) {
                16 => halves.get(self.lanes(ty) - 1).copied(),
                32 => row.instruction_for(target, bytes),
                _ => None,
            },
            (_, []) => row.instructions().first().copied().filter(|op| {
                let mask_dwords = target.lane_mask_dwords() as u8;
                op.info()
                    .operands()
                    .first()
                    .is_some_and(|it| 4 * u64::from(it.dwords(mask_dwords)) == bytes)
            }),
            _ => row.instruction_for(target, bytes),
        };
        let op = op.filter(|&op| target.has(op)).ok_or_else(|| self.unavailable_type(call))?;
        let mut draft = self.draft(call, op)?;
        if call.get(Parameter::Format).is_some() {
            let format = self.setting(call, Parameter::Format) as i32;
            if !modifier_range(target, op, Modifier::Format)
                .is_some_and(|range| range.contains(&format))
            {
                return Err(self.unavailable(call, format_args!("with format {format}")));
            }
            draft.ordering.modifiers.push((Modifier::Format, format));
        }
        let Some(data) = call.get(Parameter::Data) else {
            // An odd 16-bit channel leaves the rest of its register as it was.
            let written = if op.is(Tag::Formatted) { bytes.next_multiple_of(4) } else { bytes };
            let dwords = self.issue(call, draft, written as u32);
            return self.unpack(ty, &dwords);
        };
        let dwords = self.packed(data)?;
        draft.add(Role::Data, self.build.tuple(&dwords));
        Ok(self.issue(call, draft, 0))
    }

    /// Adds an atomic's data, issues it, and gives the old value.
    pub(super) fn finish_update(&mut self, call: &MemoryCall, mut draft: Draft) -> Result<Members> {
        let mut sent = Members::new();
        for value in call.all(Parameter::Data).chain(call.all(Parameter::Expected)) {
            sent.extend(self.packed(value)?);
        }
        draft.add(Role::Data, self.build.tuple(&sent));
        let info = draft.op.info();
        let bytes = match info.operands().iter().find(|operand| operand.written) {
            Some(result) if result.role == Role::Data => 4 * sent.len() as u32,
            Some(_) => self.module.types.store_size(call.result) as u32,
            None => 0,
        };
        let old = self.issue(call, draft, bytes);
        self.unpack(call.result, if bytes == 0 { &sent } else { &old })
    }

    fn described_update(&mut self, call: &MemoryCall) -> Result<Members> {
        let (row, types, ty) = (call.row, &self.module.types, call.result);
        let op = match row.step {
            Some(step) => super::atomics::typed_step(types, step, ty).and_then(|step| {
                let (target, bytes) = (&self.properties.target, types.store_size(ty) as u32);
                let atomic = |is_used| target.atomic(row.path, step, bytes, is_used);
                atomic(call.is_used).map(|atomic| atomic.op)
            }),
            None => row.instructions().first().copied().filter(|_| ty == Type::I64),
        };
        let op = op.ok_or_else(|| {
            let ty = types.display(ty);
            let result = if call.is_used { ", with its result," } else { "" };
            self.unavailable(call, format_args!("on `{ty}`{result}"))
        })?;
        let draft = self.draft(call, op)?;
        self.finish_update(call, draft)
    }

    fn command(&mut self, call: &MemoryCall) -> Result<()> {
        let op = call.row.instructions()[0];
        if call.get(Parameter::Pointer).is_some() {
            let draft = self.draft(call, op)?;
            self.issue(call, draft, 0);
            return Ok(());
        }
        let count = call.get(Parameter::Count).map(|_| self.setting(call, Parameter::Count));
        let count = count.map(|count| Operand::constant(count.into()));
        self.build.sequence(vec![Inst::new(op, count.as_slice())]);
        Ok(())
    }
}
