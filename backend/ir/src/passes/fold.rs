//! Integer operations on operands that may be known.

use crate::*;

fn signed(value: u128, bits: u64) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

fn compare(predicate: IntPredicate, bits: u64, left: u128, right: u128) -> bool {
    let (unsigned, signed) = (left.cmp(&right), signed(left, bits).cmp(&signed(right, bits)));
    match predicate {
        IntPredicate::Eq => unsigned.is_eq(),
        IntPredicate::Ne => unsigned.is_ne(),
        IntPredicate::Ugt => unsigned.is_gt(),
        IntPredicate::Uge => unsigned.is_ge(),
        IntPredicate::Ult => unsigned.is_lt(),
        IntPredicate::Ule => unsigned.is_le(),
        IntPredicate::Sgt => signed.is_gt(),
        IntPredicate::Sge => signed.is_ge(),
        IntPredicate::Slt => signed.is_lt(),
        IntPredicate::Sle => signed.is_le(),
    }
}

/// The result of an operation on one or two integers, given their width and its own.
pub fn evaluate(op: Op, [from, to]: [u64; 2], a: Option<u128>, b: Option<u128>) -> Option<u128> {
    use BinaryOp::*;
    let ones = u128::MAX >> (128 - to);
    let either_is = |value| a == Some(value) || b == Some(value);
    let amount = || b.filter(|&amount| amount < to.into());
    let result = match op {
        Op::Freeze | Op::Cast(CastOp::Trunc | CastOp::ZExt) => a?,
        Op::Cast(CastOp::SExt) => signed(a?, from) as u128,
        Op::ICmp(predicate) => compare(predicate, from, a?, b?).into(),
        Op::Binary(And | Mul) if either_is(0) => 0,
        Op::Binary(Or) if either_is(ones) => ones,
        Op::Binary(And) => a? & b?,
        Op::Binary(Or) => a? | b?,
        Op::Binary(Xor) => a? ^ b?,
        Op::Binary(Add) => a?.wrapping_add(b?),
        Op::Binary(Sub) => a?.wrapping_sub(b?),
        Op::Binary(Mul) => a?.wrapping_mul(b?),
        Op::Binary(UDiv) => a?.checked_div(b?)?,
        Op::Binary(URem) => a?.checked_rem(b?)?,
        Op::Binary(Shl) => a? << amount()?,
        Op::Binary(LShr) => a? >> amount()?,
        Op::Binary(AShr) => (signed(a?, from) >> amount()?) as u128,
        _ => return None,
    };
    Some(result & ones)
}
