//! Integer instructions and intrinsics, at whole and odd widths.

use crate::bench::{Case, Type, mask, rows};

const WIDTHS: [u32; 8] = [1, 5, 8, 16, 24, 32, 40, 64];

/// Operands as unsigned and as signed numbers.
#[derive(Clone, Copy)]
struct Operands {
    bits: u32,
    a: i128,
    b: i128,
    c: i128,
    signed_a: i128,
    signed_b: i128,
}

impl Operands {
    fn highest(self) -> i128 {
        (1 << (self.bits - 1)) - 1
    }

    fn fits_signed(self, value: i128) -> bool {
        (!self.highest()..=self.highest()).contains(&value)
    }

    fn shift(self) -> Option<i128> {
        (self.b < self.bits.into()).then_some(self.b)
    }

    fn joined(self) -> u128 {
        (self.a as u128) << self.bits | self.b as u128
    }
}

/// `None` where the result is undefined.
type Reference = fn(Operands) -> Option<i128>;

/// In `body`, `T` is the type. With `constant`, that stands for `%b`.
fn check(body: &str, bits: u32, result_bits: u32, constant: Option<u64>, reference: Reference) {
    let (name, result_name) = (format!("i{bits}"), format!("i{result_bits}"));
    let (operand, result) =
        (Type { name: &name, bits }, Type { name: &result_name, bits: result_bits });
    let body = body
        .replace('T', &name)
        .replace("%b", &constant.map_or("%b".to_owned(), |b| b.to_string()));
    let top = 1 << (bits - 1);
    let special = [0, 1, 2, 3, u64::MAX, u64::MAX - 1, top, top - 1, top + 1, u64::from(bits) - 1];
    Case { body: &body, operand, result, attributes: "" }.check(
        &rows(48, bits, &special),
        |[a, b, c], result| {
            let b = constant.unwrap_or(b);
            let signed = |value: u64| i128::from((value << (64 - bits)) as i64 >> (64 - bits));
            let operands = Operands {
                bits,
                a: a.into(),
                b: b.into(),
                c: c.into(),
                signed_a: signed(a),
                signed_b: signed(b),
            };
            reference(operands).is_none_or(|wanted| wanted as u64 & mask(result_bits) == result)
        },
    );
}

const BINARY: [(&str, Reference); 13] = [
    ("add", |x| Some(x.a + x.b)),
    ("sub", |x| Some(x.a - x.b)),
    ("mul", |x| Some(x.a.wrapping_mul(x.b))),
    ("and", |x| Some(x.a & x.b)),
    ("or", |x| Some(x.a | x.b)),
    ("xor", |x| Some(x.a ^ x.b)),
    ("shl", |x| Some(x.a << x.shift()?)),
    ("lshr", |x| Some(x.a >> x.shift()?)),
    ("ashr", |x| Some(x.signed_a >> x.shift()?)),
    ("udiv", |x| x.a.checked_div(x.b)),
    ("urem", |x| x.a.checked_rem(x.b)),
    ("sdiv", |x| x.signed_a.checked_div(x.signed_b).filter(|&it| x.fits_signed(it))),
    ("srem", |x| {
        x.signed_a.checked_rem(x.signed_b).filter(|_| x.fits_signed(x.signed_a / x.signed_b))
    }),
];

#[test]
fn arithmetic() {
    for (name, reference) in BINARY {
        for bits in WIDTHS {
            check(&format!("%r = {name} T %a, %b"), bits, bits, None, reference);
        }
    }
}

#[test]
fn arithmetic_with_constants() {
    for (name, reference) in BINARY {
        for bits in [16, 32, 64] {
            let large = [mask(bits), mask(bits) - 6, 1 << (bits - 1), mask(bits) / 3];
            for constant in [0, 1, 7, 8, 31, 33, 1000].into_iter().chain(large) {
                check(&format!("%r = {name} T %a, %b"), bits, bits, Some(constant), reference);
            }
        }
    }
}

#[test]
fn comparisons() {
    let predicates: [(&str, Reference); 10] = [
        ("eq", |x| Some((x.a == x.b).into())),
        ("ne", |x| Some((x.a != x.b).into())),
        ("ult", |x| Some((x.a < x.b).into())),
        ("ule", |x| Some((x.a <= x.b).into())),
        ("ugt", |x| Some((x.a > x.b).into())),
        ("uge", |x| Some((x.a >= x.b).into())),
        ("slt", |x| Some((x.signed_a < x.signed_b).into())),
        ("sle", |x| Some((x.signed_a <= x.signed_b).into())),
        ("sgt", |x| Some((x.signed_a > x.signed_b).into())),
        ("sge", |x| Some((x.signed_a >= x.signed_b).into())),
    ];
    for (name, reference) in predicates {
        for bits in [1, 8, 32, 40, 64] {
            for constant in [None, Some(mask(bits))] {
                check(&format!("%r = icmp {name} T %a, %b"), bits, 1, constant, reference);
            }
        }
    }
}

#[test]
fn extensions_and_truncations() {
    for (from, to) in WIDTHS.into_iter().flat_map(|from| WIDTHS.map(|to| (from, to))) {
        if from < to {
            check(&format!("%r = zext T %a to i{to}"), from, to, None, |x| Some(x.a));
            check(&format!("%r = sext T %a to i{to}"), from, to, None, |x| Some(x.signed_a));
        } else if from > to {
            check(&format!("%r = trunc T %a to i{to}"), from, to, None, |x| Some(x.a));
        }
    }
}

#[test]
fn intrinsics() {
    let calls: [(&str, Reference); 17] = [
        ("smin(T %a, T %b)", |x| Some(x.signed_a.min(x.signed_b))),
        ("smax(T %a, T %b)", |x| Some(x.signed_a.max(x.signed_b))),
        ("umin(T %a, T %b)", |x| Some(x.a.min(x.b))),
        ("umax(T %a, T %b)", |x| Some(x.a.max(x.b))),
        ("abs(T %a, i1 false)", |x| Some(x.signed_a.abs())),
        ("scmp(T %a, T %b)", |x| Some((x.signed_a - x.signed_b).signum())),
        ("ucmp(T %a, T %b)", |x| Some((x.a - x.b).signum())),
        ("ctpop(T %a)", |x| Some(x.a.count_ones().into())),
        ("ctlz(T %a, i1 false)", |x| Some((x.a.leading_zeros() + x.bits - 128).into())),
        ("cttz(T %a, i1 false)", |x| Some(x.a.trailing_zeros().min(x.bits).into())),
        ("bitreverse(T %a)", |x| Some(x.a.reverse_bits() >> (128 - x.bits))),
        ("fshl(T %a, T %b, T %c)", |x| {
            Some((x.joined() << (x.c as u64 % u64::from(x.bits)) >> x.bits) as i128)
        }),
        ("fshr(T %a, T %b, T %c)", |x| {
            Some((x.joined() >> (x.c as u64 % u64::from(x.bits))) as i128)
        }),
        ("uadd.sat(T %a, T %b)", |x| Some((x.a + x.b).min(mask(x.bits).into()))),
        ("usub.sat(T %a, T %b)", |x| Some((x.a - x.b).max(0))),
        ("sadd.sat(T %a, T %b)", |x| {
            Some((x.signed_a + x.signed_b).clamp(!x.highest(), x.highest()))
        }),
        ("ssub.sat(T %a, T %b)", |x| {
            Some((x.signed_a - x.signed_b).clamp(!x.highest(), x.highest()))
        }),
    ];
    for (call, reference) in calls {
        for &bits in &WIDTHS[1..] {
            check(&format!("%r = call T @llvm.{call}"), bits, bits, None, reference);
        }
    }
    for bits in [16, 32, 48, 64] {
        check("%r = call T @llvm.bswap(T %a)", bits, bits, None, |x| {
            Some(x.a.swap_bytes() >> (128 - x.bits))
        });
        check("%r = call T @llvm.fshl(T %a, T %b, T 7)", bits, bits, None, |x| {
            Some((x.joined() << 7 >> x.bits) as i128)
        });
    }
}

#[test]
fn overflow_flags() {
    let calls: [(&str, Reference); 5] = [
        ("uadd", |x| Some(((x.a + x.b) >> x.bits != 0).into())),
        ("usub", |x| Some((x.a < x.b).into())),
        ("umul", |x| Some((x.a.wrapping_mul(x.b) >> x.bits != 0).into())),
        ("sadd", |x| Some((!x.fits_signed(x.signed_a + x.signed_b)).into())),
        ("ssub", |x| Some((!x.fits_signed(x.signed_a - x.signed_b)).into())),
    ];
    for (name, reference) in calls {
        let body = format!(
            "%s = call {{T, i1}} @llvm.{name}.with.overflow(T %a, T %b)\n%r = extractvalue {{T, i1}} %s, 1"
        );
        WIDTHS[1..].iter().for_each(|&bits| check(&body, bits, 1, None, reference));
    }
}

#[test]
fn lanes_of_vectors() {
    for (lanes, lane) in [(32, 1), (8, 4), (4, 8), (2, 16)] {
        let vector = format!("<{lanes} x i{lane}>");
        let body = format!(
            "%u = bitcast T %a to {vector}
             %v = bitcast T %b to {vector}
             %at = and T %c, {}
             %lane = extractelement {vector} %v, T %at
             %w = insertelement {vector} %u, i{lane} %lane, T %at
             %r = bitcast {vector} %w to T",
            lanes - 1
        );
        let word = Type { name: "i32", bits: 32 };
        let case =
            Case { body: &body.replace('T', "i32"), operand: word, result: word, attributes: "" };
        case.check(&rows(48, 32, &[0]), |[a, b, c], result| {
            let field = mask(lane) << (c % lanes * u64::from(lane));
            result == a & !field | b & field
        });
    }
}

#[test]
fn reductions() {
    type Step = fn(u8, u8) -> u8;
    let steps: [(&str, Step); 7] = [
        ("add", u8::wrapping_add),
        ("mul", u8::wrapping_mul),
        ("xor", |a, b| a ^ b),
        ("umin", u8::min),
        ("umax", u8::max),
        ("smin", |a, b| (a as i8).min(b as i8) as u8),
        ("smax", |a, b| (a as i8).max(b as i8) as u8),
    ];
    for ((name, step), bits) in steps.into_iter().flat_map(|step| [(step, 1), (step, 8)]) {
        let (word, lane) = (format!("i{}", 4 * bits), format!("i{bits}"));
        let body = &format!(
            "%v = bitcast {word} %a to <4 x {lane}>\n%r = call {lane} @llvm.vector.reduce.{name}(<4 x {lane}> %v)"
        );
        let (operand, result) = (Type { name: &word, bits: 4 * bits }, Type { name: &lane, bits });
        Case { body, operand, result, attributes: "" }.check(
            &rows(48, 4 * bits, &[u64::MAX]),
            |[a, ..], result| {
                // A true `i1` is -1.
                let lanes =
                    (0..4).map(|at| ((a >> (at * bits) << (8 - bits)) as i8 >> (8 - bits)) as u8);
                lanes.reduce(step).is_some_and(|wanted| u64::from(wanted) & mask(bits) == result)
            },
        );
    }
}

#[test]
fn the_first_lane_that_is_set() {
    let body = "%v = bitcast T %a to <8 x i1>\n%r = call i64 @llvm.experimental.cttz.elts(<8 x i1> %v, i1 false)";
    check(body, 8, 64, None, |x| Some(x.a.trailing_zeros().min(8).into()));
}
