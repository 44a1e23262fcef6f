//! Turns the initialiser of a variable into bytes and relocations.

use gfxc_ir::address_space::{CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE};
use gfxc_ir::{BinaryOp, CastOp, Const, ConstKind, GepStep, Module, Op};
use gfxc_mc::object::{Data, Pointer};

use crate::limits;
use crate::symbols::SymbolTable;

pub struct Initialiser<'a> {
    pub module: &'a Module,
    pub symbols: &'a SymbolTable,
    pub data: &'a mut Data,
}

/// A number, or a symbol's address plus one.
#[derive(Clone, Copy)]
struct Scalar {
    symbol: Option<u32>,
    bits: u128,
}

impl Initialiser<'_> {
    /// The parser limits how deep this recurses.
    pub fn write(&mut self, constant: Const, offset: u64) -> Result<(), String> {
        let (types, ty) = (&self.module.types, self.module.constants[constant].ty);
        let unsupported =
            || format!("this initialiser of type `{}` is not supported", types.display(ty));
        let (kind, size) = (&self.module.constants[constant].kind, types.store_size(ty));
        if matches!(kind, ConstKind::Zero | ConstKind::Undef | ConstKind::Poison) {
            return Ok(());
        }
        if offset + size > limits::INITIALISER_BYTES {
            return Err(format!(
                "an initialiser exceeds the limit of {} bytes",
                limits::INITIALISER_BYTES
            ));
        }
        let parts = (0..types.member_count(ty)).zip(kind.parts().iter().cycle());
        let lane_bits = types.bits(types.scalar(ty));
        match kind {
            ConstKind::Bytes(bytes) => self.bytes(offset, size).copy_from_slice(bytes),
            ConstKind::Aggregate(_) | ConstKind::Splat(_) if lane_bits.is_multiple_of(8) => {
                for (index, &part) in parts {
                    self.write(part, offset + types.member(ty, index).ok_or_else(unsupported)?.1)?;
                }
            }
            ConstKind::Aggregate(_) | ConstKind::Splat(_) => {
                for (index, &part) in parts {
                    let lane = self
                        .evaluate(part)
                        .filter(|lane| lane.symbol.is_none())
                        .ok_or_else(unsupported)?;
                    let bytes = self.bytes(offset, size);
                    for (bit, place) in (0..lane_bits).zip(index * lane_bits..) {
                        bytes[place as usize / 8] |= ((lane.bits >> bit) as u8 & 1) << (place % 8);
                    }
                }
            }
            _ => match self.evaluate(constant).filter(|_| size <= 16).ok_or_else(unsupported)? {
                Scalar { symbol: Some(symbol), bits } => {
                    self.data.pointers.push(Pointer { offset, symbol, addend: bits as i64 })
                }
                Scalar { bits, .. } => {
                    self.bytes(offset, size).copy_from_slice(&bits.to_le_bytes()[..size as usize])
                }
            },
        }
        Ok(())
    }

    fn bytes(&mut self, offset: u64, size: u64) -> &mut [u8] {
        let (bytes, end) = (&mut self.data.bytes, (offset + size) as usize);
        bytes.resize(bytes.len().max(end), 0);
        &mut bytes[offset as usize..end]
    }

    /// `None` if no relocation can express it. Only 64 bits can hold a symbol.
    fn evaluate(&self, constant: Const) -> Option<Scalar> {
        let (module, whole) = (self.module, &self.module.constants[constant]);
        let width = Some(module.types.bits(whole.ty)).filter(|bits| (1..=128).contains(bits))?;
        let number = |bits: u128| Scalar { symbol: None, bits };
        let value = match &whole.kind {
            &ConstKind::Int(bits) => number(bits),
            &ConstKind::Float(bits) => number(bits.into()),
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => number(0),
            &ConstKind::Address(name) => {
                Scalar { symbol: Some(self.symbols.data(name)?.0), bits: 0 }
            }
            ConstKind::Expr(expr) if module.types.lanes(whole.ty).is_none() => {
                let a = self.evaluate(expr.operands[0])?;
                let spaces = [module.constants[expr.operands[0]].ty, whole.ty]
                    .map(|ty| module.types.address_space(ty));
                match expr.op {
                    Op::Cast(CastOp::AddrSpaceCast) => cast_address(a, [spaces[0]?, spaces[1]?])?,
                    Op::Cast(
                        CastOp::Bitcast
                        | CastOp::PtrToInt
                        | CastOp::IntToPtr
                        | CastOp::Trunc
                        | CastOp::ZExt,
                    ) => a,
                    Op::GetElementPtr(source) => {
                        let indices = expr.operands[1..].iter().map(|&index| index.into());
                        let add = |sum: u128, step| match step {
                            GepStep::Offset(bytes) => Some(sum.wrapping_add(bytes as u128)),
                            GepStep::Scaled { .. } => None,
                        };
                        Scalar {
                            bits: module.gep_steps(source, indices).try_fold(a.bits, add)?,
                            ..a
                        }
                    }
                    Op::Binary(op) => combine(op, a, self.evaluate(expr.operands[1])?)?,
                    _ => return None,
                }
            }
            _ => return None,
        };
        let bits = value.bits & u128::MAX >> (128 - width);
        (value.symbol.is_none() || width == 64).then_some(Scalar { bits, ..value })
    }
}

fn cast_address(value: Scalar, spaces: [u32; 2]) -> Option<Scalar> {
    match (spaces, value.symbol, value.bits) {
        ([FLAT | GLOBAL | CONSTANT, FLAT | GLOBAL | CONSTANT], ..) => Some(value),
        // The null pointer of a segment is all ones.
        ([FLAT, LOCAL | PRIVATE], None, 0) => Some(Scalar { bits: u128::MAX, ..value }),
        _ => None,
    }
}

fn combine(op: BinaryOp, a: Scalar, b: Scalar) -> Option<Scalar> {
    let (symbol, bits) = match (op, a.symbol, b.symbol) {
        (BinaryOp::Add, symbol, None) | (BinaryOp::Add, None, symbol) => {
            (symbol, a.bits.wrapping_add(b.bits))
        }
        (BinaryOp::Sub, symbol, None) => (symbol, a.bits.wrapping_sub(b.bits)),
        (BinaryOp::Sub, ..) if a.symbol == b.symbol => (None, a.bits.wrapping_sub(b.bits)),
        (BinaryOp::Mul, None, None) => (None, a.bits.wrapping_mul(b.bits)),
        (BinaryOp::Xor, None, None) => (None, a.bits ^ b.bits),
        _ => return None,
    };
    Some(Scalar { symbol, bits })
}
