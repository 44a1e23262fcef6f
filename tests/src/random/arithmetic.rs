//! What each operation computes, by the host's own arithmetic.

use std::cmp::Ordering;

use super::evaluate::{Undefined, require};
use super::program::{Op, Sign, Type, outcome};

/// `from` is the type of the first operand, and `to` that of the result.
pub fn apply(op: Op, from: Type, to: Type, operands: [u64; 3]) -> Result<u64, Undefined> {
    let [a, b, c] = operands;
    let bits = match op {
        Op::Select => [c, b][a as usize],
        Op::Convert(sign) => convert(sign, from, to, a)?,
        Op::Bitcast => {
            require(!from.is_nan(a), "the bits of a NaN")?;
            require(!to.is_nan(a) || a & to.quiet_bit() != 0, "a signalling NaN")?;
            a
        }
        _ if from.is_float() => float(op, from, operands.map(|bits| from.decode_float(bits)))?,
        _ => integer(op, from, operands)? as u64,
    };
    Ok(bits & to.mask())
}

fn number(sign: Sign, ty: Type, bits: u64) -> i128 {
    if sign == Sign::Signed { ty.signed(bits).into() } else { bits.into() }
}

/// The least and greatest values of an integer type.
pub fn limits(sign: Sign, ty: Type) -> (i128, i128) {
    let all = i128::from(ty.mask());
    if sign == Sign::Signed { (!(all >> 1), all >> 1) } else { (0, all) }
}

fn holds(outcomes: u8, ordering: Option<Ordering>) -> bool {
    let actual = match ordering {
        Some(Ordering::Equal) => outcome::EQUAL,
        Some(Ordering::Greater) => outcome::GREATER,
        Some(Ordering::Less) => outcome::LESS,
        None => outcome::UNORDERED,
    };
    outcomes & actual != 0
}

/// The caller truncates the result.
fn integer(op: Op, ty: Type, [x, y, z]: [u64; 3]) -> Result<i128, Undefined> {
    let sign = match op {
        Op::Div(sign)
        | Op::Rem(sign)
        | Op::ShiftRight(sign)
        | Op::Min(sign)
        | Op::Max(sign)
        | Op::SaturatingAdd(sign)
        | Op::SaturatingSub(sign)
        | Op::Compare(sign, _) => sign,
        Op::Abs => Sign::Signed,
        _ => Sign::Unsigned,
    };
    let (a, b, width) = (number(sign, ty, x), number(sign, ty, y), ty.bits());
    let (least, greatest) = limits(sign, ty);
    match op {
        Op::Div(_) | Op::Rem(_) => require(b != 0 && a / b <= greatest, "a bad divisor")?,
        Op::ShiftLeft | Op::ShiftRight(_) => require(y < width.into(), "a shift too far")?,
        _ => {}
    }
    Ok(match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Div(_) => a / b,
        Op::Rem(_) => a % b,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::ShiftLeft => a << y,
        Op::ShiftRight(_) => a >> y,
        Op::Min(_) => a.min(b),
        Op::Max(_) => a.max(b),
        Op::SaturatingAdd(_) => (a + b).clamp(least, greatest),
        Op::SaturatingSub(_) => (a - b).clamp(least, greatest),
        Op::Abs => a.abs(),
        Op::CountOnes => x.count_ones().into(),
        Op::LeadingZeros => (x.leading_zeros() - (64 - width)).into(),
        Op::TrailingZeros => x.trailing_zeros().min(width).into(),
        Op::SwapBytes => (x.swap_bytes() >> (64 - width)).into(),
        Op::ReverseBits => (x.reverse_bits() >> (64 - width)).into(),
        Op::FunnelLeft => (a << width | b) << (z as u32 % width) >> width,
        Op::FunnelRight => (a << width | b) >> (z as u32 % width),
        Op::Compare(_, outcomes) => holds(outcomes, Some(a.cmp(&b))).into(),
        _ => unreachable!("{op:?} does not take integers"),
    })
}

/// `f64` has over twice the precision of `f32`, so rounding through it is exact for all but `Fma`.
fn float(op: Op, ty: Type, [a, b, c]: [f64; 3]) -> Result<u64, Undefined> {
    match op {
        Op::FMin | Op::FMax => require(a != b || a.to_bits() == b.to_bits(), "a choice of zeros")?,
        Op::CopySign => require(!b.is_nan(), "the sign of a NaN")?,
        _ => {}
    }
    Ok(ty.encode_float(match op {
        Op::FCompare(outcomes) => return Ok(holds(outcomes, a.partial_cmp(&b)).into()),
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FMin => a.min(b),
        Op::FMax => a.max(b),
        Op::CopySign => a.copysign(b),
        Op::Fma if ty == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::Fma => a.mul_add(b, c),
        Op::FNeg => -a,
        Op::FAbs => a.abs(),
        Op::Sqrt => a.sqrt(),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Trunc => a.trunc(),
        Op::RoundEven => a.round_ties_even(),
        Op::RoundAway => a.round(),
        _ => unreachable!("{op:?} does not take floats"),
    }))
}

fn convert(sign: Sign, from: Type, to: Type, bits: u64) -> Result<u64, Undefined> {
    Ok(match (from.is_float(), to) {
        (true, Type::F32 | Type::F64) => to.encode_float(from.decode_float(bits)),
        (true, _) => {
            let (value, (least, greatest)) = (from.decode_float(bits), limits(sign, to));
            let fits = !value.is_nan() && (least..=greatest).contains(&(value as i128));
            require(fits, "a float out of an integer's range")?;
            value as i128 as u64
        }
        (false, Type::F32) => (number(sign, from, bits) as f32).to_bits().into(),
        (false, Type::F64) => (number(sign, from, bits) as f64).to_bits(),
        (false, _) => number(sign, from, bits) as u64,
    })
}
