//! The basic integer operations at 65 to 128 bits, in terms of 64-bit halves.

use gfxc_targets::select::{IrOp, ValueType};

use super::Lowerer;
use super::integers::Width;
use crate::graph::{Id, Size};

const I64: ValueType = ValueType::I64;

/// The low half, then the high one.
type Halves = [Id; 2];

impl Lowerer<'_> {
    pub(super) fn halves(&mut self, value: Id) -> Halves {
        let dwords = self.build.dwords(value);
        [self.build.tuple(&dwords[..2]), self.build.tuple(&dwords[2..])]
    }

    fn join_halves(&mut self, [low, high]: Halves) -> Id {
        let mut dwords = self.build.dwords(low);
        dwords.extend(self.build.dwords(high));
        self.build.tuple(&dwords)
    }

    /// [`Lowerer::resize`], where either width is over 64.
    pub(super) fn resize_wide(&mut self, value: Id, from: u32, to: u32, signed: bool) -> Id {
        if from <= 64 {
            let low = self.resize(value, from, 64, signed);
            let high =
                if signed { self.op_with(IrOp::Ashr, I64, low, 63) } else { self.zero_half() };
            return self.join_halves([low, high]);
        }
        let ([low, high], spare) = (self.halves(value), u64::from(128 - from));
        let high = match to {
            ..=64 => return self.resize(low, 64, to, false),
            _ if to < from => return value,
            _ if signed => {
                let raised = self.op_with(IrOp::Shl, I64, high, spare);
                self.op_with(IrOp::Ashr, I64, raised, spare)
            }
            _ => self.op_with(IrOp::And, I64, high, u64::MAX >> spare),
        };
        self.join_halves([low, high])
    }

    fn zero_half(&mut self) -> Id {
        self.build.constant(Size::QWORD, 0)
    }

    /// Any integer operation but a division, on values that fill 128 bits.
    pub(super) fn wide_operation(&mut self, op: IrOp, operands: &[Id]) -> Id {
        use IrOp::*;
        let a = self.halves(operands[0]);
        let result = match (op, operands) {
            (CountOnes | LeadingZeros | TrailingZeros, _) => return self.wide_count(op, a),
            (ReverseBits, _) => [a[1], a[0]].map(|half| self.op(op, I64, [half])),
            (Shl | Lshr | Ashr, &[_, amount]) => self.wide_shift(op, a, amount),
            _ => {
                let b = self.halves(operands[1]);
                match op {
                    Eq | Ne | Ult | Ule | Slt | Sle => return self.wide_comparison(op, a, b),
                    Umin | Umax | Smin | Smax => {
                        let less = if matches!(op, Umin | Umax) { Ult } else { Slt };
                        let (is_less, keeps_less) =
                            (self.wide_comparison(less, a, b), matches!(op, Umin | Smin));
                        let first = usize::from(!keeps_less);
                        return self.choose(is_less, operands[first], operands[1 - first]);
                    }
                    Add | Sub => self.wide_sum(op, a, b),
                    Mul => self.wide_product(a, b),
                    UmulHi => self.upper_product(a, b),
                    _ => [0, 1].map(|half| self.op(op, I64, [a[half], b[half]])),
                }
            }
        };
        self.join_halves(result)
    }

    fn wide_sum(&mut self, op: IrOp, a: Halves, b: Halves) -> Halves {
        let [low, high] = [0, 1].map(|half| self.op(op, I64, [a[half], b[half]]));
        let wrapped =
            self.op(IrOp::Ult, I64, if op == IrOp::Add { [low, a[0]] } else { [a[0], b[0]] });
        let carry = self.resize(wrapped, 1, 64, false);
        [low, self.op(op, I64, [high, carry])]
    }

    /// `a * b + c`, which always fits.
    fn multiply_add(&mut self, a: Id, b: Id, c: Id) -> Halves {
        let (product, zero) =
            ([IrOp::Mul, IrOp::UmulHi].map(|op| self.op(op, I64, [a, b])), self.zero_half());
        self.wide_sum(IrOp::Add, product, [c, zero])
    }

    fn wide_product(&mut self, a: Halves, b: Halves) -> Halves {
        let [low, mut high] = [IrOp::Mul, IrOp::UmulHi].map(|op| self.op(op, I64, [a[0], b[0]]));
        for half in [0, 1] {
            let crossed = self.op(IrOp::Mul, I64, [a[half], b[1 - half]]);
            high = self.op(IrOp::Add, I64, [high, crossed]);
        }
        [low, high]
    }

    fn upper_product(&mut self, a: Halves, b: Halves) -> Halves {
        let lowest = self.op(IrOp::UmulHi, I64, [a[0], b[0]]);
        let first = self.multiply_add(a[1], b[0], lowest);
        let second = self.multiply_add(a[0], b[1], first[0]);
        let (top, zero) = (self.multiply_add(a[1], b[1], first[1]), self.zero_half());
        self.wide_sum(IrOp::Add, top, [second[1], zero])
    }

    fn wide_comparison(&mut self, op: IrOp, a: Halves, b: Halves) -> Id {
        use IrOp::*;
        let on_low = match op {
            Slt => Ult,
            Sle => Ule,
            _ => op,
        };
        let tests =
            [(Eq, 1), (on_low, 0), (op, 1)].map(|(op, half)| self.op(op, I64, [a[half], b[half]]));
        self.op(Select, ValueType::I1, tests)
    }

    fn wide_shift(&mut self, op: IrOp, [low, high]: Halves, amount: Id) -> Halves {
        let [within, by_half] =
            [63, 64].map(|mask| self.op_with(IrOp::And, ValueType::I32, amount, mask));
        let is_far = self.op_with(IrOp::Ne, ValueType::I32, by_half, 0);
        // Bits move from the giver to the taker.
        let (giver, taker, on_taker, back) = if op == IrOp::Shl {
            (low, high, op, IrOp::Lshr)
        } else {
            (high, low, IrOp::Lshr, IrOp::Shl)
        };
        let rest = self.op_with(IrOp::Xor, ValueType::I32, within, 63);
        // In two steps, since no half may move by its whole width at once.
        let given = self.op_with(back, I64, giver, 1);
        let parts = [self.op(back, I64, [given, rest]), self.op(on_taker, I64, [taker, within])];
        let (near, moved) = (self.op(IrOp::Or, I64, parts), self.op(op, I64, [giver, within]));
        let fill =
            if op == IrOp::Ashr { self.op_with(op, I64, giver, 63) } else { self.zero_half() };
        let (giver, taker) = (self.choose(is_far, fill, moved), self.choose(is_far, moved, near));
        if op == IrOp::Shl { [giver, taker] } else { [taker, giver] }
    }

    fn wide_count(&mut self, op: IrOp, [low, high]: Halves) -> Id {
        let halves = if op == IrOp::LeadingZeros { [high, low] } else { [low, high] };
        let counts = halves.map(|half| self.op(op, I64, [half]));
        let both = self.op(IrOp::Add, ValueType::I32, counts);
        if op == IrOp::CountOnes {
            return both;
        }
        let is_empty = self.op_with(IrOp::Eq, I64, halves[0], 0);
        self.choose(is_empty, both, counts[0])
    }

    /// A value that fills its type, modulo the width, as a dword.
    pub(super) fn modulo_width(&mut self, mut value: Id, width: Width) -> Id {
        let bits = u64::from(width.bits);
        if width.is_wide() {
            let [low, high] =
                self.halves(value).map(|half| self.op_with(IrOp::Urem, I64, half, bits));
            let scaled = self.op_with(IrOp::Mul, I64, high, (u64::MAX % bits + 1) % bits);
            value = self.op(IrOp::Add, I64, [low, scaled]);
        }
        let rest = self.op_with(IrOp::Urem, width.ty, value, bits);
        self.build.extract(rest, 0)
    }
}
