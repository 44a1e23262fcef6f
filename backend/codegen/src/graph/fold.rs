//! What can be known of an operation's result while compiling.

use gfxc_targets::select::{IrOp, ValueType};

use super::{Graph, Id, Size};

/// The result, if the operands are constants. Bits above its type are left unspecified.
pub fn evaluate(graph: &Graph, op: IrOp, ty: ValueType, operands: &[Id]) -> Option<u64> {
    let a = graph.constant(*operands.first()?)?;
    let width = if ty == ValueType::F16 { 16 } else { Size::of(ty).bits().max(1) };
    let signed = |bits: u64| (bits << (64 - width)) as i64 >> (64 - width);
    let [_, b] = *operands else {
        return Some(match (op, ty) {
            (IrOp::Fneg, _) => a ^ 1 << (width - 1),
            (IrOp::Fabs, _) => a & !(1 << (width - 1)),
            (IrOp::CountOnes, _) => a.count_ones().into(),
            (IrOp::LeadingZeros, _) => (a.leading_zeros() - (64 - width)).into(),
            (IrOp::TrailingZeros, _) => a.trailing_zeros().min(width).into(),
            (IrOp::FromI32, ValueType::F32) => (a as i32 as f32).to_bits().into(),
            (IrOp::FromU32, ValueType::F32) => (a as f32).to_bits().into(),
            _ => return None,
        });
    };
    let b = graph.constant(b)?;
    let amount = b % u64::from(width);
    Some(match op {
        IrOp::Add => a.wrapping_add(b),
        IrOp::Sub => a.wrapping_sub(b),
        IrOp::Mul => a.wrapping_mul(b),
        IrOp::UmulHi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        IrOp::SmulHi => ((i128::from(signed(a)) * i128::from(signed(b))) >> width) as u64,
        IrOp::Udiv => a.checked_div(b)?,
        IrOp::And => a & b,
        IrOp::Or => a | b,
        IrOp::Xor => a ^ b,
        IrOp::Shl => a << amount,
        IrOp::Lshr => a >> amount,
        IrOp::Ashr => (signed(a) >> amount) as u64,
        IrOp::Umin => a.min(b),
        IrOp::Umax => a.max(b),
        IrOp::Smin => signed(a).min(signed(b)) as u64,
        IrOp::Smax => signed(a).max(signed(b)) as u64,
        IrOp::Eq => (a == b).into(),
        IrOp::Ne => (a != b).into(),
        IrOp::Ult => (a < b).into(),
        IrOp::Ule => (a <= b).into(),
        IrOp::Slt => (signed(a) < signed(b)).into(),
        IrOp::Sle => (signed(a) <= signed(b)).into(),
        IrOp::Pack => a & 0xffff | b << 16,
        _ => return None,
    })
}

/// A bit from which the result is all zeros. It may lie beyond the result's width.
pub fn significant_bits(graph: &Graph, op: IrOp, operands: &[Id]) -> u32 {
    let bits = |index: usize| u32::from(graph[operands[index]].significant_bits);
    let amount = || Some(graph.constant(operands[1])? as u32 % graph[operands[0]].size.bits());
    match op {
        IrOp::And | IrOp::Umin => bits(0).min(bits(1)),
        IrOp::Or | IrOp::Xor | IrOp::Umax | IrOp::Smin | IrOp::Smax => bits(0).max(bits(1)),
        IrOp::Add => bits(0).max(bits(1)) + 1,
        IrOp::Mul => bits(0) + bits(1),
        IrOp::Shl => amount().map_or(u32::MAX, |amount| bits(0) + amount),
        IrOp::Lshr => bits(0).saturating_sub(amount().unwrap_or(0)),
        IrOp::Select => bits(1).max(bits(2)),
        IrOp::FirstLane | IrOp::PreferScalar => bits(0),
        IrOp::CountOnes | IrOp::LeadingZeros | IrOp::TrailingZeros => 6,
        IrOp::CountBelowLo | IrOp::CountBelowHi => bits(1).max(6) + 1,
        _ => u32::MAX,
    }
}
