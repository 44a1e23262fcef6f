//! Intrinsics that are one instruction whose operands can have any number of registers: matrix
//! products, and conversions of many values.

use gfxc_ir::{Result, Type, Value};
use gfxc_mc::{Inst, modifier_range, width_of};
use gfxc_targets::isa::{Extent, Op, OperandInfo, Role, Tag};
use gfxc_targets::select::{Constant, Intrinsic, Wide, WideParameter};
use smallvec::SmallVec;

use super::Lowerer;
use super::values::Members;
use crate::graph::Id;

/// The argument for one operand.
struct Passed {
    role: Role,
    takes_zero: bool,
    dwords: Members,
}

impl Lowerer<'_> {
    pub(super) fn wide_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        wide: Wide,
        result: Type,
        arguments: &[Value],
    ) -> Result<Members> {
        let has_all = arguments.len() == wide.parameters.len();
        let is_given = |it: &&WideParameter| {
            has_all || !matches!(it, WideParameter::Constant(it) if it.optional)
        };
        let parameters = wide.parameters.iter().filter(is_given);
        if parameters.clone().count() != arguments.len() || self.dwords_out(result).is_none() {
            return Err(self.wrong_signature(intrinsic));
        }
        let mut passed: SmallVec<[Passed; 5]> = SmallVec::new();
        let mut constants: SmallVec<[(Constant, u16); 10]> = SmallVec::new();
        for (place, (&parameter, &argument)) in (1..).zip(parameters.zip(arguments)) {
            let ty = self.type_of(argument);
            match parameter {
                WideParameter::Passed { role, takes_zero } if self.dwords_in(ty).is_some() => {
                    let members = self.value(argument)?;
                    passed.push(Passed { role, takes_zero, dwords: self.pack(ty, &members)? });
                }
                WideParameter::Constant(constant) if self.is_int_of(ty, constant.bits) => {
                    let value =
                        self.module.int_of(argument).filter(|&it| it < constant.limit.into());
                    let value = value.ok_or_else(|| {
                        let (name, limit) = (intrinsic.name(), constant.limit);
                        self.error(format!(
                            "argument {place} of `{name}` must be a constant below {limit}"
                        ))
                    })?;
                    constants.push((constant, value as u16));
                }
                _ => return Err(self.wrong_signature(intrinsic)),
            }
        }
        for &op in wide.operations.iter().filter(|&&op| self.properties.target.has(op)) {
            let has_place = |it: &Passed| op.info().position(it.role).is_some();
            if passed.iter().all(|it| has_place(it) || self.is_zero(&it.dwords)) {
                let must_keep = passed.iter().all(has_place);
                let mut inst = self.with_modifiers(intrinsic, op, &constants, must_keep)?;
                wide.flags.iter().for_each(|&flag| inst.set(flag, 1));
                if let Some(node) = self.wide_instruction(inst, &passed, result) {
                    let dwords = self.build.dwords(node);
                    let is_pair = self.module.types.is_aggregate(result);
                    return if is_pair { Ok(dwords) } else { self.unpack(result, &dwords) };
                }
            }
        }
        Err(self.wrong_signature(intrinsic))
    }

    fn is_int_of(&self, ty: Type, bits: u8) -> bool {
        self.module.types.is_int(ty) && self.module.types.bits(ty) == u64::from(bits)
    }

    /// The registers that a scalar or a vector fills.
    fn dwords_in(&self, ty: Type) -> Option<usize> {
        let types = &self.module.types;
        let is_plain = types.is_sized(ty) && !types.is_aggregate(ty);
        is_plain.then(|| types.bits(ty).div_ceil(32) as usize)
    }

    /// The same for a result, which may be the two `i32` of a swap.
    fn dwords_out(&self, ty: Type) -> Option<usize> {
        let is_pair = self.pieces(ty).is_ok_and(|all| all[..] == [(Type::I32, 0), (Type::I32, 4)]);
        if is_pair { Some(2) } else { self.dwords_in(ty) }
    }

    fn is_zero(&self, dwords: &[Id]) -> bool {
        dwords.iter().all(|&dword| self.build.graph.constant(dword) == Some(0))
    }

    /// Unless it `must_keep` every constant, those that it has no modifier for are dropped.
    fn with_modifiers(
        &self,
        intrinsic: Intrinsic,
        op: Op,
        constants: &[(Constant, u16)],
        must_keep: bool,
    ) -> Result<Inst> {
        let (target, mut inst) = (&self.properties.target, Inst::new(op, &[]));
        for &(constant, value) in constants.iter().filter(|it| it.1 != 0) {
            let fields = constant.fields.into_iter().flatten();
            let fields = fields.filter(|it| modifier_range(target, op, it.modifier).is_some());
            if must_keep && fields.clone().next().is_none() {
                let (name, processor) = (intrinsic.name(), target.processor().name());
                let modifier = constant.fields[0].map_or("modifier", |it| it.modifier.name());
                return Err(self.error(format!("`{name}` cannot set `{modifier}` on {processor}")));
            }
            for field in fields.filter(|field| field.value(value) != 0) {
                inst.set(
                    field.modifier,
                    inst.get(field.modifier).unwrap_or(0) | field.value(value),
                );
            }
        }
        Ok(inst)
    }

    /// `None` if the arguments or the result are not of the instruction's sizes.
    fn wide_instruction(&mut self, inst: Inst, passed: &[Passed], result: Type) -> Option<Id> {
        let (target, infos) = (self.properties.target, inst.op.info().operands());
        let width = |info: &OperandInfo| usize::from(width_of(&target, &inst, info));
        let written = infos.iter().filter(|info| info.written).map(width).sum();
        if self.dwords_out(result) != Some(written) {
            return None;
        }
        let mut operands = Members::new();
        for info in infos[1..].iter().chain(&infos[..1]) {
            let Some(argument) = passed.iter().find(|it| it.role == info.role) else { continue };
            let mut dwords = argument.dwords.clone();
            // A narrow format leaves some registers unread, and a short index leaves some bits.
            let is_index = info.role == Role::Src2 && infos[0].read && inst.op.is(Tag::Matrix);
            if (info.extent == Extent::Factor && dwords.len() > width(info)) || is_index {
                dwords.resize(width(info), self.build.dword(0));
            }
            if dwords.len() != width(info) {
                return None;
            }
            operands.push(match argument.takes_zero && self.is_zero(&dwords) {
                true => self.build.dword(0),
                false => self.build.tuple(&dwords),
            });
        }
        Some(self.build.instruction(inst, written as u8, &operands))
    }
}
