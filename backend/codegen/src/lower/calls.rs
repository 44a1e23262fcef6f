//! Calls: finds the intrinsic, checks its signature, and lowers those that are one operation.

use gfxc_ir::{
    CallAttributes, Callee, CastOp, Error, Flags, Inst, InstId, Result, Type, TypeKind, Value,
};
use gfxc_targets::Switch;
use gfxc_targets::select::{Intrinsic, IrOp, Lowering, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::floats::computed_as;
use super::values::Members;

impl Lowerer<'_> {
    pub(super) fn wrong_signature(&self, intrinsic: Intrinsic) -> Error {
        self.error(format!("this call does not match the signature of `{}`", intrinsic.name()))
    }

    pub(super) fn check_signature(
        &self,
        intrinsic: Intrinsic,
        arguments: &[Value],
        expected: &[Type],
        rest_fits: bool,
    ) -> Result<()> {
        let types = arguments.iter().map(|&argument| self.type_of(argument));
        if rest_fits && types.eq(expected.iter().copied()) {
            Ok(())
        } else {
            Err(self.wrong_signature(intrinsic))
        }
    }

    fn exactly<const N: usize>(
        &self,
        intrinsic: Intrinsic,
        arguments: &[Value],
    ) -> Result<[Value; N]> {
        arguments.try_into().map_err(|_| self.wrong_signature(intrinsic))
    }

    pub(super) fn call(
        &mut self,
        id: InstId,
        callee: Callee,
        attributes: CallAttributes,
    ) -> Result<Members> {
        let symbol = match callee {
            Callee::Intrinsic(name) => name,
            Callee::Direct(name) => return self.invoke(id, Some(name), attributes),
            Callee::Indirect => return self.invoke(id, None, attributes),
            Callee::Asm(index) => return self.inline_assembly(id, index),
        };
        let name = &self.module.symbols[symbol];
        let intrinsic = self.intrinsics[symbol.index()]
            .ok_or_else(|| self.error(format!("unknown or unsupported intrinsic `{name}`")))?;
        let target = &self.properties.target;
        if !intrinsic.is_allowed(target) {
            let function = self.module.display_name(self.module.function_at(self.build.origin));
            let other_size = target.with(Switch::Wave32, target.wave64());
            let waves = match other_size.is_ok_and(|other| intrinsic.is_allowed(&other)) {
                true => format!(" in wave{}", target.wave_size()),
                false => String::new(),
            };
            let processor = target.processor();
            return Err(self.error(format!(
                "`{name}`, in `{function}`, is not available on {processor}{waves}"
            )));
        }
        let (inst, arguments) = (&self.function[id], self.function.operands(id));
        if let Some(row) = intrinsic.memory() {
            return self.memory_intrinsic(id, intrinsic, row);
        }
        self.warn_of_barrier(intrinsic);
        if let Some(role) = gfxc_ir::WaterfallRole::of(self.module, inst) {
            return self.waterfall(id, role);
        }
        match intrinsic.lowering() {
            Lowering::Ignored if inst.ty == Type::VOID => Ok(Members::new()),
            Lowering::Ignored => Err(self.wrong_signature(intrinsic)),
            Lowering::ByLane(op) => {
                self.by_lane(intrinsic, self.cheapest(intrinsic, op, inst), inst.ty, arguments)
            }
            Lowering::Both(first, second) => match &self.module.types[inst.ty] {
                TypeKind::Struct { fields, .. } if fields.len() == 2 => {
                    let mut members = self.by_lane(intrinsic, first, fields[0], arguments)?;
                    members.extend(self.by_lane(intrinsic, second, fields[1], arguments)?);
                    Ok(members)
                }
                _ => Err(self.wrong_signature(intrinsic)),
            },
            Lowering::ByDword(op) => self.by_dword(intrinsic, op, inst.ty, arguments),
            Lowering::Whole(op, immediates) => {
                self.whole(intrinsic, op, immediates, inst.ty, arguments)
            }
            Lowering::ByName => self.by_name(intrinsic, inst.ty, arguments, attributes),
        }
    }

    /// The operation, or a less accurate one if the call allows that.
    fn cheapest(&self, intrinsic: Intrinsic, op: IrOp, call: &Inst) -> IrOp {
        let is_single = self.module.types.scalar(call.ty) == Type::FLOAT;
        match intrinsic.approximation().filter(|_| is_single) {
            Some(approximation) if call.flags.contains(Flags::AFN) => approximation,
            Some(_) if op == IrOp::Sqrt && self.module.fpmath(call) >= Some(1.0) => IrOp::SqrtLoose,
            _ => op,
        }
    }

    /// The IR type that stands for the operation's `T`, once all the types are checked.
    fn instance_of(
        &self,
        intrinsic: Intrinsic,
        op: IrOp,
        result: Type,
        arguments: &[Value],
    ) -> Result<Type> {
        let (types, info) = (&self.module.types, op.info());
        let actual = arguments.iter().map(|&argument| self.type_of(argument));
        let mut pairs = actual.zip(info.operands().iter().copied()).chain([(result, info.result)]);
        let instance =
            pairs.clone().find(|pair| pair.1 == ValueType::T).map_or(Type::VOID, |pair| pair.0);
        let fits = |(actual, declared): (Type, ValueType)| {
            let lanes_fit =
                types.lanes(actual).is_none() || types.lanes(actual) == types.lanes(instance);
            match (declared, types.scalar(actual)) {
                (ValueType::T, _) => {
                    actual == instance && types.is_sized(actual) && !types.is_aggregate(actual)
                }
                (ValueType::Void, Type::VOID) | (ValueType::I1, Type::I1) => lanes_fit,
                (ValueType::I32, Type::I32 | Type::I16)
                | (ValueType::I64, Type::I64 | Type::PTR) => lanes_fit,
                (declared, scalar) => {
                    lanes_fit && scalar != Type::BFLOAT && computed_as(scalar) == Some(declared)
                }
            }
        };
        let shaped_alike =
            info.result == ValueType::T || types.lanes(result) == types.lanes(instance);
        if arguments.len() == info.operands().len() && shaped_alike && pairs.all(fits) {
            return Ok(instance);
        }
        Err(self.wrong_signature(intrinsic))
    }

    fn by_lane(
        &mut self,
        intrinsic: Intrinsic,
        op: IrOp,
        result: Type,
        arguments: &[Value],
    ) -> Result<Members> {
        let instance = self.instance_of(intrinsic, op, result, arguments)?;
        let scalar = self.module.types.scalar(instance);
        let ty = match scalar {
            Type::VOID => Some(ValueType::Void),
            Type::I32 => Some(ValueType::I32),
            Type::I64 => Some(ValueType::I64),
            _ => computed_as(scalar),
        };
        let lanes_come_from_operands =
            instance == scalar || op.info().operands().contains(&ValueType::T);
        let ty = ty.filter(|&ty| op.info().takes(ty) && lanes_come_from_operands);
        let ty = ty.ok_or_else(|| self.unsupported_on(intrinsic.name(), instance))?;
        let members = self.map_lanes(arguments, |this, lane| {
            let lane = this.widen_shorts(arguments, lane);
            if scalar == Type::BFLOAT {
                this.float_lane(op, scalar, &lane)
            } else {
                Ok(this.build.operation(op, ty, &lane))
            }
        })?;
        Ok(if result == Type::VOID { Members::new() } else { members })
    }

    /// An `i16` may be given for an `i32` operand, and is signed.
    fn widen_shorts(&mut self, arguments: &[Value], lane: &[crate::graph::Id]) -> Members {
        let widen = |(&argument, &value)| match self.module.types.scalar(self.type_of(argument)) {
            Type::I16 => self.resize(value, 16, 32, true),
            _ => value,
        };
        arguments.iter().zip(lane).map(widen).collect()
    }

    fn by_dword(
        &mut self,
        intrinsic: Intrinsic,
        op: IrOp,
        result: Type,
        arguments: &[Value],
    ) -> Result<Members> {
        let instance = self.instance_of(intrinsic, op, result, arguments)?;
        let mut operands = Vec::new();
        for (&argument, &declared) in arguments.iter().zip(op.info().operands()) {
            let members = self.value(argument)?;
            operands.push(match declared {
                ValueType::T => self.pack(instance, &members)?,
                _ => self.widen_shorts(&[argument], &members[..1]),
            });
        }
        let count = self.module.types.bits(instance).div_ceil(32) as usize;
        let dword = |index: usize| {
            let operands: Members =
                operands.iter().map(|dwords| dwords[index.min(dwords.len() - 1)]).collect();
            self.build.operation(op, ValueType::I32, &operands)
        };
        let dwords: Members = (0..count).map(dword).collect();
        self.unpack(instance, &dwords)
    }

    /// Whether a value of an IR type can be an operand or the result of a one-instruction intrinsic.
    fn fills(&self, actual: Type, declared: ValueType) -> bool {
        let types = &self.module.types;
        let bits = if types.is_aggregate(actual) { 0 } else { types.bits(actual) };
        match declared {
            ValueType::Void => actual == Type::VOID,
            ValueType::I1 => actual == Type::I1,
            ValueType::I32 => (2..=32).contains(&bits),
            ValueType::I64 => bits == 64,
            float => actual != Type::BFLOAT && computed_as(actual) == Some(float),
        }
    }

    fn whole(
        &mut self,
        intrinsic: Intrinsic,
        op: IrOp,
        immediates: u32,
        result: Type,
        arguments: &[Value],
    ) -> Result<Members> {
        let info = op.info();
        if arguments.len() != info.operands().len() || !self.fills(result, info.result) {
            return Err(self.wrong_signature(intrinsic));
        }
        let mut operands = Members::new();
        for (position, (&argument, &declared)) in arguments.iter().zip(info.operands()).enumerate()
        {
            let ty = self.type_of(argument);
            operands.push(if immediates >> position & 1 != 0 {
                let bits = self.module.int_of(argument).and_then(|bits| u32::try_from(bits).ok());
                let bits = bits.ok_or_else(|| {
                    let (place, name) = (position + 1, intrinsic.name());
                    self.error(format!("argument {place} of `{name}` must be a constant"))
                })?;
                self.build.dword(bits)
            } else if !self.fills(ty, declared) {
                return Err(self.wrong_signature(intrinsic));
            } else if self.module.types.is_int(ty) && declared == ValueType::I32 {
                let value = self.scalar(argument)?;
                self.resize(value, self.module.types.bits(ty) as u32, 32, false)
            } else if self.lanes(ty) == 1 {
                self.scalar(argument)?
            } else {
                let members = self.value(argument)?;
                let dwords = self.pack(ty, &members)?;
                self.build.tuple(&dwords)
            });
        }
        let value = self.build.operation(op, ValueType::Void, &operands);
        match info.result {
            ValueType::Void => Ok(Members::new()),
            ValueType::I1 => Ok(smallvec![value]),
            _ => {
                let dwords = self.build.dwords(value);
                self.unpack(result, &dwords)
            }
        }
    }

    fn by_name(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
        attributes: CallAttributes,
    ) -> Result<Members> {
        use Intrinsic::*;
        if let Some(wide) = intrinsic.wide() {
            return self.wide_intrinsic(intrinsic, wide, result, arguments);
        }
        if let Some(members) = self.lane_intrinsic(intrinsic, result, arguments)? {
            return Ok(members);
        }
        if let Some(value) = self.launch_value(intrinsic, result, !arguments.is_empty())? {
            return Ok(smallvec![value]);
        }
        if let Some(value) = self.reduction(intrinsic, result, arguments)? {
            return Ok(smallvec![value]);
        }
        if let Some(members) = self.integer_intrinsic(intrinsic, result, arguments)? {
            return Ok(members);
        }
        if let Some(members) = self.scoped_access(intrinsic, result, arguments)? {
            return Ok(members);
        }
        let fitting = |this: &Self, members: Option<Members>| {
            members.ok_or_else(|| this.wrong_signature(intrinsic))
        };
        match intrinsic {
            Stepvector | VectorReverse | VectorExtract | VectorInsert | VectorInterleave2
            | VectorDeinterleave2 => {
                self.rearrange(intrinsic, result, arguments).and_then(|it| fitting(self, it))
            }
            ArithmeticFence => {
                self.check_signature(intrinsic, arguments, &[result], true)?;
                self.value(arguments[0])
            }
            AmdgcnAddrspacecastNonnull => {
                let [pointer] = self.exactly(intrinsic, arguments)?;
                self.cast(CastOp::AddrSpaceCast, pointer, result)
            }
            ReadRegister | ReadVolatileRegister => {
                let [name] = self.exactly(intrinsic, arguments)?;
                self.read_register(result, name).and_then(|it| fitting(self, it))
            }
            FptruncRound => {
                let [value, mode] = self.exactly(intrinsic, arguments)?;
                self.directed_truncation(result, value, mode).and_then(|it| fitting(self, it))
            }
            Ubsantrap => {
                self.check_signature(intrinsic, arguments, &[Type::I8], result == Type::VOID)?;
                self.op(IrOp::Trap, ValueType::Void, []);
                Ok(Members::new())
            }
            Stacksave | Stackrestore => self.save_or_restore_stack(intrinsic, result, arguments),
            AmdgcnMakeBufferRsrc => self.make_resource(result, arguments),
            AmdgcnSBarrier => {
                self.check_signature(intrinsic, arguments, &[], result == Type::VOID)?;
                self.build.sequence(gfxc_sync::barrier(&self.properties.target));
                Ok(Members::new())
            }
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                let types = &self.module.types;
                let [to, from, length] = [0, 1, 2]
                    .map(|at| arguments.get(at).map_or(Type::VOID, |&it| self.type_of(it)));
                let source_fits = if matches!(intrinsic, Memset | MemsetInline) {
                    from == Type::I8
                } else {
                    types.is_pointer(from)
                };
                let fits = result == Type::VOID
                    && types.is_pointer(to)
                    && source_fits
                    && types.is_int(length);
                self.check_signature(intrinsic, arguments, &[to, from, length, Type::I1], fits)?;
                let alignment = |at| {
                    self.module
                        .argument_attributes(attributes, at)
                        .align
                        .map_or(1, |align| align.bytes())
                };
                self.move_block(arguments, [alignment(0), alignment(1)], intrinsic == Memmove)
                    .map(|()| Members::new())
            }
            _ => Err(self.unsupported(format_args!(
                "`{}`, which is described with no operation,",
                intrinsic.name()
            ))),
        }
    }
}
