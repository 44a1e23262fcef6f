//! Makes expressions, and guards the operands for which an operation is undefined.

use super::{Feature, Generator, Spread, values};
use crate::random::arithmetic::limits;
use crate::random::program::outcome::{EQUAL, GREATER, LESS, UNORDERED};
use crate::random::program::{Array, Expr, Id, Node, Op, Sign, Space, Type};

impl Generator {
    /// An expression of random depth, which varies no more than `spread`.
    pub(super) fn expression(&mut self, ty: Type, spread: Spread) -> Expr {
        let depth = self.pick(&[1, 1, 2, 2, 2, 3]);
        self.tree(ty, spread, depth)
    }

    pub(super) fn tree(&mut self, ty: Type, spread: Spread, depth: u32) -> Expr {
        if depth == 0 {
            return self.leaf(ty, spread);
        }
        let mut request = Request { generator: self, spread, depth: depth - 1 };
        match request.generator.rng.u32(..16) {
            0 => request.select(ty),
            1 if ty != Type::Bool => request.load(ty),
            2 | 3 if ty != Type::Bool => request.conversion(ty),
            _ if ty == Type::Bool => request.boolean(),
            _ if ty.is_float() => request.float(ty),
            _ => request.integer(ty),
        }
    }

    pub(super) fn constant(&mut self, ty: Type) -> Expr {
        Expr::constant(ty, values::value(&mut self.rng, ty))
    }

    fn leaf(&mut self, ty: Type, spread: Spread) -> Expr {
        let fits = |variable: &super::Variable| variable.ty == ty && variable.spread <= spread;
        let variable = self.pick_where(&self.scope.clone(), fits);
        let scalars = self.program.scalars.iter().enumerate();
        let scalars: Vec<_> = scalars.filter(|(_, scalar)| scalar.0 == ty).map(|s| s.0).collect();
        match (self.rng.u32(..20), variable, self.rng.choice(scalars)) {
            (0..14, Some(variable), _) => variable.read(),
            (0..16, _, Some(scalar)) => Expr::leaf(ty, Node::Scalar(scalar)),
            (16, ..) if ty != Type::Bool => self.id(spread).convert(Sign::Unsigned, ty),
            (17, ..) => self.constant(ty),
            _ => self.fresh_value(ty, spread),
        }
    }

    fn id(&mut self, spread: Spread) -> Expr {
        let axis = self.pick(&[0, 0, 1, 2]);
        Expr::id(if spread == Spread::Divergent {
            self.pick(&[Id::Item(axis), Id::Local, Id::Global])
        } else if self.has(Feature::HiddenArguments) {
            self.pick(&[Id::Group(axis), Id::GroupSize(axis), Id::GroupCount(axis)])
        } else {
            Id::Group(axis)
        })
    }

    /// A value from the input, which depends on no variable and which the compiler cannot know.
    pub(super) fn fresh_value(&mut self, ty: Type, spread: Spread) -> Expr {
        if ty == Type::Bool {
            let number = self.fresh_value(Type::I32, spread);
            return number.compare(LESS, Expr::constant(Type::I32, 1 << 20));
        }
        let is_input = |array: &Array| array.space == Space::Input && array.ty == ty;
        let array = self.program.arrays.iter().position(is_input).expect("each type has an input");
        let offset = self.rng.u64(..self.program.arrays[array].length as u64 - 31);
        let index = match spread {
            Spread::Divergent => Expr::id(Id::Global).with(Op::And, 31).with(Op::Add, offset),
            _ if self.chance(50) => self.id(spread).with(Op::And, 31).with(Op::Add, offset),
            _ => Expr::constant(Type::I32, offset),
        };
        Expr { ty, node: Node::Load(array), operands: vec![index] }
    }

    /// An integer below `limit`, of a type that can index an array.
    pub(super) fn index(&mut self, limit: usize, spread: Spread, depth: u32) -> Expr {
        let limit = limit as u64;
        if limit == 1 || self.chance(20) {
            return Expr::constant(Type::I32, self.rng.u64(..limit));
        }
        let ty = if self.has(Feature::I64) && self.chance(30) { Type::I64 } else { Type::I32 };
        let any = self.tree(ty, spread, depth);
        let window = 1 << self.rng.u32(1..=limit.ilog2());
        let offset = self.rng.u64(..=limit - window);
        match self.rng.u32(..8) {
            0 if self.has(Feature::Division) => any.with(Op::Rem(Sign::Unsigned), limit),
            1 => any.with(Op::Min(Sign::Unsigned), limit - 1),
            // A negative base tempts a compiler to fold the offset where the hardware forbids it.
            2 | 3 => any.with(Op::Or, window.wrapping_neg()).with(Op::Add, window + offset),
            4 => any.with(Op::And, window - 1),
            _ => any.with(Op::And, window - 1).with(Op::Add, offset),
        }
    }

    /// A condition that often goes both ways, which comparisons of random numbers do not.
    pub(super) fn condition(&mut self, spread: Spread) -> Expr {
        match self.rng.u32(..10) {
            0 | 1 if self.has(Feature::Branches) => {
                let op = self.pick(&[Op::AndThen, Op::OrElse]);
                self.condition(spread).binary(op, self.condition(spread))
            }
            2 | 3 => self.leaf(Type::Bool, spread),
            4 | 5 => self.rare_condition(spread),
            // True for whole waves and false for others, though the compiler cannot know it.
            6 if spread == Spread::Divergent => {
                let bound = self.rng.u64(..=self.program.shape.group_size() as u64);
                let bound = Expr::constant(Type::I32, self.pick(&[bound, bound, 32, 64]));
                Expr::id(Id::Local).compare(self.pick(&[LESS, GREATER | EQUAL]), bound)
            }
            _ => self.expression(Type::Bool, spread),
        }
    }

    /// True for between a half and an eighth of all values.
    pub(super) fn rare_condition(&mut self, spread: Spread) -> Expr {
        let (ty, mask) = (self.integer_type(), self.pick(&[1, 3, 3, 7]));
        let wanted = Expr::constant(ty, self.rng.u64(..=mask));
        self.tree(ty, spread, 1).with(Op::And, mask).compare(EQUAL, wanted)
    }

    /// Some bits of any value, as an `I32`.
    pub(super) fn digest(&mut self, value: Expr) -> Expr {
        let bits = match value.ty {
            Type::F32 => Expr::apply(Type::I32, Op::Bitcast, [not_nan(value)]),
            Type::F64 => Expr::apply(Type::I64, Op::Bitcast, [not_nan(value)]),
            _ => value,
        };
        let low = bits.clone().convert(self.sign(), Type::I32);
        if bits.ty != Type::I64 {
            return low;
        }
        let high = bits.with(Op::ShiftRight(Sign::Unsigned), 32);
        low.binary(Op::Add, high.convert(Sign::Unsigned, Type::I32))
    }
}

/// `value`, or `substitute` if `value` compares with `bound` in one of the given ways.
fn unless(value: Expr, outcomes: u8, bound: Expr, substitute: Expr) -> Expr {
    value.clone().compare(outcomes, bound).select(substitute, value)
}

fn not_nan(value: Expr) -> Expr {
    let ty = value.ty;
    unless(value, UNORDERED, Expr::float(ty, 0.0), Expr::float(ty, 1.5))
}

/// The making of one operation.
struct Request<'a> {
    generator: &'a mut Generator,
    spread: Spread,
    /// Of the operands.
    depth: u32,
}

impl Request<'_> {
    /// Operands of a divergent operation are often uniform, to mix the register files.
    fn operand(&mut self, ty: Type) -> Expr {
        let spread = if self.generator.chance(20) { Spread::Uniform } else { self.spread };
        let depth = if self.generator.chance(30) { 0 } else { self.depth };
        self.generator.tree(ty, spread, depth)
    }

    fn operand_or_constant(&mut self, ty: Type) -> Expr {
        if self.generator.chance(30) { self.generator.constant(ty) } else { self.operand(ty) }
    }

    fn pair(&mut self, ty: Type) -> [Expr; 2] {
        let (a, b) = (self.operand(ty), self.operand_or_constant(ty));
        if self.generator.chance(25) { [b, a] } else { [a, b] }
    }

    fn unary(&mut self, ty: Type, ops: &[Op]) -> Expr {
        Expr::apply(ty, self.generator.pick(ops), [self.operand(ty)])
    }

    fn binary(&mut self, ty: Type, ops: &[Op]) -> Expr {
        Expr::apply(ty, self.generator.pick(ops), self.pair(ty))
    }

    fn select(&mut self, ty: Type) -> Expr {
        let branches = self.generator.has(Feature::Branches) && self.generator.chance(25);
        let arms = [self.operand_or_constant(ty), self.operand_or_constant(ty)];
        let operands = [&[self.operand(Type::Bool)][..], &arms].concat();
        Expr::apply(ty, if branches { Op::Choose } else { Op::Select }, operands)
    }

    fn load(&mut self, ty: Type) -> Expr {
        let array = self.generator.readable_array(ty, self.spread);
        let length = self.generator.program.arrays[array].length;
        let spread = if self.generator.chance(25) { Spread::Uniform } else { self.spread };
        let index = self.generator.index(length, spread, self.depth);
        Expr { ty, node: Node::Load(array), operands: vec![index] }
    }

    fn conversion(&mut self, to: Type) -> Expr {
        let (from, sign) = (self.generator.any_type(), self.generator.sign());
        let value = self.operand(from);
        if from != to && from.bits() == to.bits() && self.generator.chance(35) {
            let quiet = |bits: Expr| bits.with(Op::Or, to.quiet_bit());
            let value = if from.is_float() { not_nan(value) } else { quiet(value) };
            return Expr::apply(to, Op::Bitcast, [value]);
        }
        if !from.is_float() || to.is_float() {
            return value.convert(sign, to);
        }
        let (least, greatest) = limits(sign, to);
        let [below, above] = [least - 1, greatest + 1].map(|bound| Expr::float(from, bound as f64));
        let fits = value.clone().compare(GREATER, below);
        let fits = fits.binary(Op::And, value.clone().compare(LESS, above));
        fits.select(value, Expr::float(from, 42.5)).convert(sign, to)
    }

    fn boolean(&mut self) -> Expr {
        let (ty, sign) = (self.generator.number_type(), self.generator.sign());
        let compare = Op::Compare(sign, self.generator.rng.u8(1..7));
        match self.generator.rng.u32(..20) {
            0..4 => self.binary(Type::Bool, &[Op::And, Op::Or, Op::Xor]),
            4 => self.operand(Type::Bool).with(Op::Xor, 1),
            5 if self.generator.has(Feature::Branches) => {
                self.binary(Type::Bool, &[Op::AndThen, Op::OrElse])
            }
            6 => self.binary(Type::Bool, &[compare]),
            _ if ty.is_float() => {
                Expr::apply(Type::Bool, Op::FCompare(self.generator.rng.u8(1..15)), self.pair(ty))
            }
            7 => self.operand(ty).convert(sign, Type::Bool),
            _ => Expr::apply(Type::Bool, compare, self.pair(ty)),
        }
    }

    fn integer(&mut self, ty: Type) -> Expr {
        let sign = self.generator.sign();
        let counts = self.generator.has(Feature::BitCounts);
        match self.generator.rng.u32(..32) {
            0..5 => {
                let op = self.generator.pick(&[Op::ShiftLeft, Op::ShiftRight(sign)]);
                self.operand(ty).binary(op, self.shift_amount(ty))
            }
            5..8 if self.generator.has(Feature::Division) => {
                let op = self.generator.pick(&[Op::Div(sign), Op::Rem(sign)]);
                self.operand(ty).binary(op, self.divisor(ty, sign))
            }
            8 | 9 => self.binary(ty, &[Op::Min(sign), Op::Max(sign)]),
            10 => self.unary(ty, &[Op::Abs]),
            11 | 12 if counts => {
                let swap = if ty == Type::I8 { Op::ReverseBits } else { Op::SwapBytes };
                let ops =
                    [Op::CountOnes, Op::LeadingZeros, Op::TrailingZeros, Op::ReverseBits, swap];
                self.unary(ty, &ops)
            }
            13 if counts => {
                let high = self.operand(ty);
                let low = if self.generator.chance(60) { high.clone() } else { self.operand(ty) };
                let op = self.generator.pick(&[Op::FunnelLeft, Op::FunnelRight]);
                Expr::apply(ty, op, [high, low, self.operand_or_constant(ty)])
            }
            14 if self.generator.has(Feature::Saturation) => {
                self.binary(ty, &[Op::SaturatingAdd(sign), Op::SaturatingSub(sign)])
            }
            15..19 => self.idiom(ty, sign),
            19..24 => self.binary(ty, &[Op::And, Op::Or, Op::Xor, Op::Xor]),
            _ => self.binary(ty, &[Op::Add, Op::Add, Op::Sub, Op::Mul]),
        }
    }

    /// Shapes for which the hardware has single instructions, and their near misses.
    fn idiom(&mut self, ty: Type, sign: Sign) -> Expr {
        let [a, b] = self.pair(ty);
        let bits = u64::from(ty.bits());
        let [shift, width] = [(); 2].map(|()| self.generator.rng.u64(..bits));
        let right = Op::ShiftRight(sign);
        let low_bits = |value: Expr, kept: u64| match sign {
            Sign::Signed => value.with(Op::ShiftLeft, bits - kept).with(right, bits - kept),
            Sign::Unsigned => value.with(Op::And, u64::MAX >> (64 - kept)),
        };
        match self.generator.rng.u32(..9) {
            0 => low_bits(a.with(right, shift), width + 1),
            1 => a.with(Op::ShiftLeft, shift).binary(self.generator.pick(&[Op::Add, Op::Or]), b),
            2 => a.binary(Op::Mul, b).binary(Op::Add, self.operand(ty)),
            3 => {
                let kept = self.generator.pick(&[8, 16, 23, 24, 24, 25, 32, 32, 33]).min(bits);
                let product = low_bits(a, kept).binary(Op::Mul, low_bits(b, kept));
                product.binary(Op::Add, self.operand_or_constant(ty))
            }
            4 if ty != Type::I64 && self.generator.has(Feature::I64) => {
                let product =
                    a.convert(sign, Type::I64).binary(Op::Mul, b.convert(sign, Type::I64));
                product.with(right, bits).convert(sign, ty)
            }
            5 => {
                let mask = self.operand_or_constant(ty);
                let rest = b.binary(Op::And, mask.clone().with(Op::Xor, u64::MAX));
                a.binary(Op::And, mask).binary(Op::Or, rest)
            }
            6 => {
                let [low, high] = [(); 2].map(|()| self.generator.constant(ty));
                a.binary(Op::Max(sign), low).binary(Op::Min(sign), high)
            }
            7 => a.binary(self.generator.pick(&[Op::And, Op::Or, Op::Xor]), b).with(Op::Xor, !0),
            _ => {
                let op = Op::Compare(sign, self.generator.rng.u8(1..7));
                Expr::apply(Type::Bool, op, [a.clone(), b.clone()]).select(a, b)
            }
        }
    }

    fn shift_amount(&mut self, ty: Type) -> Expr {
        let last = u64::from(ty.bits() - 1);
        match self.generator.rng.u32(..8) {
            0..4 => Expr::constant(ty, self.generator.rng.u64(..=last)),
            4 => self.operand(ty).with(Op::And, last / 2),
            _ => self.operand(ty).with(Op::And, last),
        }
    }

    /// Neither zero nor, if signed, minus one.
    fn divisor(&mut self, ty: Type, sign: Sign) -> Expr {
        let is_safe = |bits: u64| bits != 0 && (sign == Sign::Unsigned || bits != ty.mask());
        if self.generator.chance(45) {
            let bits = values::value(&mut self.generator.rng, ty);
            return Expr::constant(ty, if is_safe(bits) { bits } else { 7 });
        }
        let any = self.operand(ty);
        if sign == Sign::Unsigned {
            return any.with(self.generator.pick(&[Op::Or, Op::Max(sign)]), 1);
        }
        let is_unsafe = any.clone().with(Op::Add, 1).compare(LESS, Expr::constant(ty, 2));
        is_unsafe.select(Expr::constant(ty, 3), any)
    }

    fn float(&mut self, ty: Type) -> Expr {
        let divides = self.generator.has(Feature::Division);
        match self.generator.rng.u32(..24) {
            0..3 => {
                let [a, b] = self.pair(ty);
                Expr::apply(ty, Op::Fma, [a, b, self.operand_or_constant(ty)])
            }
            3 | 4 if divides => self.binary(ty, &[Op::FDiv]),
            5 if divides => {
                let any = self.operand(ty);
                let positive = Expr::apply(ty, Op::FAbs, [any.clone()]);
                Expr::apply(ty, Op::Sqrt, [if self.generator.chance(80) { positive } else { any }])
            }
            6..10 => self.unary(ty, &[Op::FNeg, Op::FAbs]),
            10 | 11 => {
                self.unary(ty, &[Op::Floor, Op::Ceil, Op::Trunc, Op::RoundEven, Op::RoundAway])
            }
            12 | 13 => {
                let [a, b] = self.pair(ty);
                let b = match b.node {
                    Node::Constant(bits) if ty.decode_float(bits) != 0.0 => b,
                    _ => unless(b, EQUAL, Expr::float(ty, 0.0), Expr::float(ty, 1.0)),
                };
                a.binary(self.generator.pick(&[Op::FMin, Op::FMax]), b)
            }
            14 => {
                let [a, b] = self.pair(ty);
                a.binary(Op::CopySign, not_nan(b))
            }
            _ => self.binary(ty, &[Op::FAdd, Op::FSub, Op::FMul]),
        }
    }
}
