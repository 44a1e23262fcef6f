//! Conversions between types.

use gfxc_ir::address_space::{CONSTANT, CONSTANT_32BIT, FLAT, GLOBAL, LOCAL, PRIVATE};
use gfxc_ir::{CastOp, Result, Type, Value};
use gfxc_targets::select::{IrOp, ValueType};

use super::Lowerer;
use super::floats::computed_as;
use super::values::Members;
use crate::graph::{Id, Size};

/// The bits of the LDS or private pointer that a null flat pointer casts to.
const SEGMENT_NULL: u32 = u32::MAX;

impl Lowerer<'_> {
    pub(super) fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Result<Members> {
        let (types, from) = (&self.module.types, self.type_of(value));
        let is_same_bits = matches!(op, CastOp::Bitcast | CastOp::PtrToInt | CastOp::IntToPtr);
        if is_same_bits && types.bits(types.scalar(from)) == types.bits(types.scalar(to)) {
            return self.value(value);
        }
        if op == CastOp::Bitcast {
            let members = self.value(value)?;
            let dwords = self.pack(from, &members)?;
            return self.unpack(to, &dwords);
        }
        let (from, to) = (types.scalar(from), types.scalar(to));
        self.map_lanes(&[value], |this, lane| {
            this.cast_lane(op, lane[0], from, to)?.ok_or_else(|| {
                let (from, to) = (types.display(from), types.display(to));
                this.unsupported(format_args!("`{}` from `{from}` to `{to}`", op.keyword()))
            })
        })
    }

    fn cast_lane(&mut self, op: CastOp, value: Id, from: Type, to: Type) -> Result<Option<Id>> {
        let signed = matches!(op, CastOp::SExt | CastOp::FpToSi | CastOp::SiToFp);
        Ok(match op {
            CastOp::FpExt | CastOp::FpTrunc => Some(self.convert_float(value, from, to)),
            CastOp::AddrSpaceCast => self.cast_address(value, from, to),
            CastOp::FpToSi | CastOp::FpToUi => {
                let width = self.integer(to, op.keyword())?;
                if from == Type::HALF && (2..=16).contains(&width.bits) {
                    let op = if signed { IrOp::F16ToI16 } else { IrOp::F16ToU16 };
                    return Ok(Some(self.op(op, ValueType::Void, [value])));
                }
                let op = [[IrOp::ToU32, IrOp::ToI32], [IrOp::ToU64, IrOp::ToI64]]
                    [usize::from(width.bits > 32)];
                let converted = self.float_lane(op[usize::from(signed)], from, &[value])?;
                Some(self.resize(converted, width.room(), width.bits, false))
            }
            CastOp::SiToFp | CastOp::UiToFp => {
                let width = self.integer(from, op.keyword())?;
                let op = [[IrOp::FromU32, IrOp::FromI32], [IrOp::FromU64, IrOp::FromI64]]
                    [usize::from(width.bits > 32)];
                let value = self.filled(value, width, signed);
                // Going through a type that holds the integer exactly rounds only once.
                let first = match (to, width.bits) {
                    (Type::BFLOAT, ..=24) => Type::FLOAT,
                    (Type::BFLOAT, ..=53) => Type::DOUBLE,
                    (Type::BFLOAT, _) => return Ok(None),
                    _ => to,
                };
                computed_as(first).map(|ty| {
                    let converted = self.op(op[usize::from(signed)], ty, [value]);
                    self.convert_float(converted, first, to)
                })
            }
            _ => {
                let (from, to) = (self.width_of(from)?, self.width_of(to)?);
                Some(self.resize(value, from.bits, to.bits, signed))
            }
        })
    }

    pub(super) fn convert_float(&mut self, value: Id, from: Type, to: Type) -> Id {
        let single = match (from, to) {
            _ if from == to => return value,
            (Type::HALF, _) => self.op(IrOp::F16ToF32, ValueType::Void, [value]),
            (Type::BFLOAT, _) => self.widen_bfloat(value),
            (Type::DOUBLE, Type::FLOAT) => self.op(IrOp::F64ToF32, ValueType::Void, [value]),
            (Type::DOUBLE, _) => self.op(IrOp::F64ToOddF32, ValueType::Void, [value]),
            _ => value,
        };
        match to {
            Type::HALF => self.op(IrOp::F32ToF16, ValueType::Void, [single]),
            Type::BFLOAT => self.op(IrOp::F32ToBf16, ValueType::Void, [single]),
            Type::DOUBLE => self.op(IrOp::F32ToF64, ValueType::Void, [single]),
            _ => single,
        }
    }

    /// `None` if the function gives such addresses a high half other than zero.
    pub(super) fn widen_short_address(&mut self, address: Id) -> Option<Id> {
        let high = self.module.attribute_text(self.function, "amdgpu-32bit-address-high-bits");
        high.is_none().then(|| self.resize(address, 32, 64, false))
    }

    fn cast_address(&mut self, value: Id, from: Type, to: Type) -> Option<Id> {
        let types = &self.module.types;
        match (types.address_space(from)?, types.address_space(to)?) {
            (FLAT | GLOBAL | CONSTANT, FLAT | GLOBAL | CONSTANT) => Some(value),
            (FLAT | GLOBAL | CONSTANT, CONSTANT_32BIT) => Some(self.build.extract(value, 0)),
            (CONSTANT_32BIT, FLAT | GLOBAL | CONSTANT) => self.widen_short_address(value),
            (FLAT, segment @ (LOCAL | PRIVATE)) => {
                let is_real = self.op_with(IrOp::Ne, ValueType::I64, value, 0);
                let op = if segment == LOCAL { IrOp::Lo } else { IrOp::FlatToPrivate };
                let (offset, null) =
                    (self.op(op, ValueType::Void, [value]), self.build.dword(SEGMENT_NULL));
                Some(self.choose(is_real, offset, null))
            }
            (segment @ (LOCAL | PRIVATE), FLAT) => {
                let is_real = self.op_with(IrOp::Ne, ValueType::I32, value, SEGMENT_NULL.into());
                let op = if segment == LOCAL { IrOp::LdsToFlat } else { IrOp::PrivateToFlat };
                let (flat, null) =
                    (self.op(op, ValueType::Void, [value]), self.build.constant(Size::QWORD, 0));
                Some(self.choose(is_real, flat, null))
            }
            _ => None,
        }
    }

    /// Rounds to nearest, and steps to the neighbour if that went the wrong way. `None` if the
    /// signature is wrong.
    pub(super) fn directed_truncation(
        &mut self,
        result: Type,
        value: Value,
        mode: Value,
    ) -> Result<Option<Members>> {
        let (module, types) = (self.module, &self.module.types);
        let (from, to) = (types.scalar(self.type_of(value)), types.scalar(result));
        let mode = module.md_of(mode).and_then(|md| module.md_string(md)).unwrap_or("");
        let narrows =
            types.is_float(from) && types.is_float(to) && types.bits(to) < types.bits(from);
        let is_known = ["round.tonearest", "round.upward", "round.downward", "round.towardzero"]
            .contains(&mode);
        if !narrows || !is_known || types.lanes(result) != types.lanes(self.type_of(value)) {
            return Ok(None);
        }
        let lane = |this: &mut Self, lane: &[Id]| {
            let nearest = this.convert_float(lane[0], from, to);
            let back = this.convert_float(nearest, to, from);
            let sizes = [
                this.float_lane(IrOp::Fabs, from, lane)?,
                this.float_lane(IrOp::Fabs, from, &[back])?,
            ];
            let is_too_large = this.float_lane(IrOp::Flt, from, &sizes)?;
            let is_wrong = match mode {
                "round.upward" => this.float_lane(IrOp::Flt, from, &[back, lane[0]])?,
                "round.downward" => this.float_lane(IrOp::Flt, from, &[lane[0], back])?,
                "round.towardzero" => is_too_large,
                _ => return Ok(nearest),
            };
            let [smaller, larger] =
                [u64::MAX, 1].map(|step| this.op_with(IrOp::Add, ValueType::I32, nearest, step));
            let neighbour = this.choose(is_too_large, smaller, larger);
            Ok(this.choose(is_wrong, neighbour, nearest))
        };
        self.map_lanes(&[value], lane).map(Some)
    }
}
