//! Addresses: of globals, of `alloca`s, and from `getelementptr`.

use gfxc_ir::{BinaryOp, CastOp, Flags, GepStep, Op, Result, Symbol, Type, Value, address_space};
use gfxc_targets::select::{IrOp, ValueType};
use smallvec::SmallVec;

use super::Lowerer;
use super::integers::Width;
use super::values::Members;
use crate::graph::{Id, Size};

/// How far an index is taken apart in search of constants.
const INDEX_DEPTH: usize = 6;

/// A variable term of an address.
struct Term {
    index: Members,
    bits: u32,
    signed: bool,
    stride: u64,
}

impl Lowerer<'_> {
    pub(super) fn address_of(&mut self, name: Symbol) -> Result<Id> {
        if let Some(offset) = self.lds.offset_of(name) {
            return Ok(self.build.dword(offset));
        }
        match self.symbols.data(name) {
            Some((index, is_external)) => Ok(self.build.symbol(index, is_external)),
            None => Err(self.unsupported(format_args!(
                "the address of `{}` here",
                self.module.display_name(name)
            ))),
        }
    }

    /// Adds the variable terms first and the constants last, where an instruction can take them.
    pub(super) fn element_address(
        &mut self,
        source: Type,
        ty: Type,
        operands: &[Value],
    ) -> Result<Members> {
        let space = self.module.types.address_space(ty).unwrap_or(address_space::FLAT);
        if address_space::index_bits(space) != address_space::pointer_bits(space) {
            return Err(self.unsupported_on("getelementptr", ty));
        }
        let width = self.integer(ty, "getelementptr")?;
        let mut offset = 0i64;
        let mut terms: SmallVec<[Term; 2]> = SmallVec::new();
        for step in self.module.gep_steps(source, operands[1..].iter().copied()) {
            match step {
                GepStep::Offset(bytes) => offset = offset.wrapping_add(bytes),
                GepStep::Scaled { index, stride } => {
                    let (index, signed, constant) = self.split_index(index, width.bits);
                    offset = offset.wrapping_add(constant.wrapping_mul(stride as i64));
                    let bits = self.integer(self.type_of(index), "getelementptr")?.bits;
                    terms.push(Term { index: self.value(index)?, bits, signed, stride });
                }
            }
        }
        let (bases, lanes) = (self.value(operands[0])?, self.member_count(ty)?);
        let address = |lane: usize| {
            let base = bases[lane.min(bases.len() - 1)];
            let (mut sum, earlier) = self.build.graph.split_offset(base);
            for term in &terms {
                let bytes = self.scale(term, lane, width);
                sum = self.op(IrOp::Add, width.ty, [sum, bytes]);
            }
            self.op_with(IrOp::Add, width.ty, sum, offset.wrapping_add(earlier) as u64)
        };
        Ok((0..lanes).map(address).collect())
    }

    /// An index as a value, whether that is sign-extended, and a constant to add afterwards.
    fn split_index(&self, mut index: Value, address_bits: u32) -> (Value, bool, i64) {
        let (types, constants) = (&self.module.types, &self.module.constants);
        let (mut signed, mut total) = (true, 0i64);
        for _ in 0..INDEX_DEPTH {
            let Some(id) = index.as_inst() else { break };
            let (inst, operands) = (&self.function[id], self.function.operands(id));
            let is_extended = types.bits(types.scalar(inst.ty)) < address_bits.into();
            let no_wrap = if signed { Flags::NSW } else { Flags::NUW };
            let distributes = match inst.op {
                Op::Cast(CastOp::SExt) if signed => {
                    index = operands[0];
                    continue;
                }
                Op::Cast(CastOp::ZExt) => {
                    (index, signed) = (operands[0], false);
                    continue;
                }
                Op::Binary(BinaryOp::Add) => !is_extended || inst.flags.contains(no_wrap),
                Op::Binary(BinaryOp::Or) => inst.flags.contains(Flags::DISJOINT),
                _ => false,
            };
            let number = |side: usize| {
                let constant = operands[side].as_const()?;
                if signed {
                    constants.as_signed(types, constant)
                } else {
                    Some(constants.as_int(constant)? as i128)
                }
            };
            let found = distributes
                .then(|| [1, 0].into_iter().find_map(|side| Some((side, number(side)?))));
            let Some((side, constant)) = found.flatten() else { break };
            (index, total) = (operands[1 - side], total.wrapping_add(constant as i64));
        }
        (index, signed, total)
    }

    fn scale(&mut self, term: &Term, lane: usize, width: Width) -> Id {
        let index = term.index[lane.min(term.index.len() - 1)];
        let index = self.resize(index, term.bits, width.bits, term.signed);
        let stride_bits = 64 - term.stride.saturating_sub(1).leading_zeros();
        if u32::from(self.build.graph[index].significant_bits) + stride_bits > 32 {
            return self.op_with(IrOp::Mul, width.ty, index, term.stride);
        }
        let low = self.build.extract(index, 0);
        let bytes = self.op_with(IrOp::Mul, ValueType::I32, low, term.stride);
        if self.build.graph[index].size == Size::DWORD {
            bytes
        } else {
            self.resize(bytes, 32, 64, false)
        }
    }
}
