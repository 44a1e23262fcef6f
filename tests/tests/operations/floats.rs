//! Float arithmetic and conversions. The reference works in `f64` and rounds to the type.

use crate::bench::{Case, Type, mask, rows};

#[derive(Clone, Copy, PartialEq)]
struct Format {
    name: &'static str,
    exponent: u32,
    fraction: u32,
}

const HALF: Format = Format { name: "half", exponent: 5, fraction: 10 };
const BFLOAT: Format = Format { name: "bfloat", exponent: 8, fraction: 7 };
const FLOAT: Format = Format { name: "float", exponent: 8, fraction: 23 };
const DOUBLE: Format = Format { name: "double", exponent: 11, fraction: 52 };
const FORMATS: [Format; 4] = [HALF, BFLOAT, FLOAT, DOUBLE];

impl Format {
    fn ty(self) -> Type<'static> {
        Type { name: self.name, bits: 1 + self.exponent + self.fraction }
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    fn value(self, bits: u64) -> f64 {
        if self == DOUBLE {
            return f64::from_bits(bits);
        }
        let (field, fraction) =
            (bits >> self.fraction & mask(self.exponent), bits & mask(self.fraction));
        let unit = 2f64.powi(field.max(1) as i32 - self.bias() - self.fraction as i32);
        let size = match field {
            0 => fraction as f64 * unit,
            _ if field < mask(self.exponent) => (fraction | 1 << self.fraction) as f64 * unit,
            _ if fraction == 0 => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits >> (self.ty().bits - 1) == 0 { size } else { -size }
    }

    /// The distance between the values of this format that are next to `exact`.
    fn unit_at(self, exact: f64) -> f64 {
        let exponent = (exact.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        2f64.powi(exponent.max(1 - self.bias())) * 2f64.powi(-(self.fraction as i32))
    }

    fn round(self, exact: f64) -> f64 {
        if self == DOUBLE || !exact.is_finite() {
            return exact;
        }
        let rounded = (exact / self.unit_at(exact)).round_ties_even() * self.unit_at(exact);
        if rounded.abs() < 2f64.powi(self.bias() + 1) { rounded } else { rounded * f64::INFINITY }
    }

    fn is_within(self, units: f64, exact: f64, bits: u64) -> bool {
        let (found, wanted) = (self.value(bits), self.round(exact));
        found.to_bits() == wanted.to_bits()
            || (found.is_nan() && wanted.is_nan())
            || (found - exact).abs() < units * self.unit_at(exact)
    }

    /// Zeros, denormals, infinities, a quiet NaN, and numbers of ordinary size.
    fn rows(self) -> Vec<[u64; 3]> {
        let (one, infinity) =
            ((self.bias() as u64) << self.fraction, mask(self.exponent) << self.fraction);
        let mut random = fastrand::Rng::with_seed(1);
        let step = 1 << self.fraction;
        let mut special =
            vec![0, 1, step - 1, step, one, one - step, one - step - 1, infinity - 1, infinity];
        special.extend([infinity | step >> 1, one + step + step / 4]);
        special.extend((0..24).map(|_| one - 4 * step + random.u64(..12 * step)));
        special.extend(special.clone().iter().map(|bits| bits | 1 << (self.ty().bits - 1)));
        let quiet = |bits: u64| if self.value(bits).is_nan() { bits | step >> 1 } else { bits };
        rows(200, self.ty().bits, &special).into_iter().map(|row| row.map(quiet)).collect()
    }

    fn case(self, body: &str, result: Type, is_right: impl Fn([f64; 3], u64) -> bool) {
        self.case_with("", body, result, is_right);
    }

    fn case_with(
        self,
        attributes: &str,
        body: &str,
        result: Type,
        is_right: impl Fn([f64; 3], u64) -> bool,
    ) {
        let body = &body.replace('T', self.name);
        let case = Case { body, operand: self.ty(), result, attributes };
        case.check(&self.rows(), |row, result| is_right(row.map(|bits| self.value(bits)), result));
    }
}

type Reference = fn([f64; 3]) -> f64;

#[test]
fn exact_operations() {
    let operations: [(&str, Reference); 18] = [
        ("frem T %a, %b", |[a, b, _]| a % b),
        ("extractvalue {T, T} %modf, 0", |[a, ..]| {
            if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a)
        }),
        ("call T @llvm.ldexp(T %mantissa, i32 %exponent)", |[a, ..]| a),
        ("fadd T %a, %b", |[a, b, _]| a + b),
        ("fsub T %a, %b", |[a, b, _]| a - b),
        ("fmul T %a, %b", |[a, b, _]| a * b),
        ("fdiv T %a, %b", |[a, b, _]| a / b),
        ("fdiv T 1.0, %b", |[_, b, _]| 1.0 / b),
        ("fneg T %a", |[a, ..]| -a),
        ("call T @llvm.fabs(T %a)", |[a, ..]| a.abs()),
        ("call T @llvm.copysign(T %a, T %b)", |[a, b, _]| a.copysign(b)),
        ("call T @llvm.minimum(T %a, T %b)", |[a, b, _]| {
            if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::min_by(a, b, f64::total_cmp) }
        }),
        ("call T @llvm.maximumnum(T %a, T %b)", |[a, b, _]| {
            if a == b { std::cmp::max_by(a, b, f64::total_cmp) } else { a.max(b) }
        }),
        ("call T @llvm.sqrt(T %a)", |[a, ..]| a.sqrt()),
        ("call T @llvm.floor(T %a)", |[a, ..]| a.floor()),
        ("call T @llvm.ceil(T %a)", |[a, ..]| a.ceil()),
        ("call T @llvm.rint(T %a)", |[a, ..]| a.round_ties_even()),
        ("call T @llvm.round(T %a)", |[a, ..]| a.round()),
    ];
    let parts = "%modf = call {T, T} @llvm.modf(T %a)
                 %frexp = call {T, i32} @llvm.frexp(T %a)
                 %mantissa = extractvalue {T, i32} %frexp, 0
                 %exponent = extractvalue {T, i32} %frexp, 1";
    for format in FORMATS {
        for (text, reference) in operations {
            format.case(&format!("{parts}\n%r = {text}"), format.ty(), |row, result| {
                format.is_within(0.0, reference(row), result)
            });
        }
    }
}

#[test]
fn signs_are_absorbed_and_products_fused() {
    let product = "%n = fneg T %a\n%m = call T @llvm.fabs(T %b)\n%p = fmul contract T %n, %m\n";
    let sums = [
        ("fadd contract T %c, %p", -1.0, 1.0),
        ("fsub contract T %p, %c", -1.0, -1.0),
        ("fsub contract T %c, %p", 1.0, 1.0),
    ];
    for (format, (sum, a_sign, c_sign)) in
        [HALF, FLOAT, DOUBLE].into_iter().flat_map(|format| sums.map(|sum| (format, sum)))
    {
        format.case(&format!("{product}%r = {sum}"), format.ty(), |[a, b, c], result| {
            let [a, b, c] = [a * a_sign, b.abs(), c * c_sign];
            let single = (a as f32).mul_add(b as f32, c as f32);
            format.is_within(
                0.0,
                if format == FLOAT { single.into() } else { a.mul_add(b, c) },
                result,
            )
        });
    }
}

#[test]
fn approximations() {
    let operations: [(&str, f64, Reference); 9] = [
        ("call T @llvm.exp10(T %a)", 2.0, |[a, ..]| 10f64.powf(a)),
        ("call T @llvm.log10(T %a)", 2.5, |[a, ..]| a.log10()),
        ("call T @llvm.sqrt(T %a), !fpmath !{float 3.0}", 1.5, |[a, ..]| a.sqrt()),
        ("fdiv T 1.0, %b, !fpmath !{float 2.5}", 2.5, |[_, b, _]| 1.0 / b),
        ("call T @llvm.exp2(T %a)", 1.5, |[a, ..]| a.exp2()),
        ("call T @llvm.log2(T %a)", 1.5, |[a, ..]| a.log2()),
        ("call T @llvm.exp(T %a)", 2.0, |[a, ..]| a.exp()),
        ("call T @llvm.log(T %a)", 2.0, |[a, ..]| a.ln()),
        ("fdiv T %a, %b, !fpmath !{float 2.5}", 2.5, |[a, b, _]| a / b),
    ];
    for format in FORMATS {
        for (text, units, reference) in operations {
            format.case(&format!("%r = {text}"), format.ty(), |row, result| {
                format.is_within(units, reference(row), result)
            });
        }
    }
}

#[test]
fn powers() {
    for format in [HALF, FLOAT] {
        format.case("%r = call T @llvm.pow(T %a, T %b)", format.ty(), |[a, b, _], result| {
            let exact = a.powf(b);
            format.is_within(2.0 + 2.0 * exact.abs().log2().abs().min(150.0), exact, result)
        });
    }
    for exponent in [0i32, 5, -3] {
        let body = format!("%r = call T @llvm.powi(T %a, i32 {exponent})");
        FLOAT.case(&body, FLOAT.ty(), |[a, ..], result| {
            !(a.powi(exponent.abs()) as f32).is_normal()
                || FLOAT.is_within(5.0, a.powi(exponent), result)
        });
    }
}

#[test]
fn directed_rounding() {
    for (mode, from, to) in
        [("upward", FLOAT, HALF), ("downward", DOUBLE, FLOAT), ("towardzero", FLOAT, BFLOAT)]
    {
        let body =
            format!("%r = call {} @llvm.fptrunc.round(T %a, metadata !\"round.{mode}\")", to.name);
        from.case(&body, to.ty(), |[a, ..], result| {
            let (found, largest) =
                (to.value(result), to.value((mask(to.exponent) << to.fraction) - 1));
            let is_up = mode == "upward" || (mode == "towardzero" && a < 0.0);
            let steps = a / to.unit_at(a);
            let wanted = if is_up { steps.ceil() } else { steps.floor() } * to.unit_at(a);
            let wanted = if is_up { wanted.max(-largest) } else { wanted.min(largest) };
            to.is_within(0.0, if a.is_finite() { wanted } else { a }, result) || found == wanted
        });
    }
}

#[test]
fn division_and_roots_stay_exact_when_denormals_are_flushed() {
    let flushing = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
    let is_denormal = |value: f64| value != 0.0 && value.abs() < f32::MIN_POSITIVE.into();
    let operations: [(&str, Reference); 3] = [
        ("fdiv T %a, %b", |[a, b, _]| a / b),
        ("fdiv T %b, %c", |[_, b, c]| b / c),
        ("call T @llvm.sqrt(T %a)", |[a, ..]| a.sqrt()),
    ];
    for (text, reference) in operations {
        FLOAT.case_with(flushing, &format!("%r = {text}"), FLOAT.ty(), |row, result| {
            row.into_iter().chain([reference(row)]).any(is_denormal)
                || FLOAT.is_within(0.0, reference(row), result)
        });
    }
}

#[test]
fn comparisons() {
    // Whether each holds when the first operand is less, equal, greater or unordered.
    let predicates = [
        ("false", 0b0000),
        ("olt", 0b1000),
        ("oeq", 0b0100),
        ("ole", 0b1100),
        ("ogt", 0b0010),
        ("one", 0b1010),
        ("oge", 0b0110),
        ("ord", 0b1110),
        ("uno", 0b0001),
        ("ult", 0b1001),
        ("ueq", 0b0101),
        ("ule", 0b1101),
        ("ugt", 0b0011),
        ("une", 0b1011),
        ("uge", 0b0111),
        ("true", 0b1111),
    ];
    for (format, (name, holds)) in
        FORMATS.into_iter().flat_map(|format| predicates.map(|it| (format, it)))
    {
        format.case(
            &format!("%r = fcmp {name} T %a, %b"),
            Type { name: "i1", bits: 1 },
            |[a, b, _], result| {
                result == holds >> a.partial_cmp(&b).map_or(0, |order| 2 - order as i32) & 1
            },
        );
    }
}

#[test]
fn conversions_between_floats() {
    for (from, to) in FORMATS.into_iter().flat_map(|from| FORMATS.map(|to| (from, to))) {
        let cast = match from.ty().bits.cmp(&to.ty().bits) {
            std::cmp::Ordering::Less => "fpext",
            std::cmp::Ordering::Greater => "fptrunc",
            std::cmp::Ordering::Equal => continue,
        };
        from.case(&format!("%r = {cast} T %a to {}", to.name), to.ty(), |[a, ..], result| {
            to.is_within(0.0, a, result)
        });
    }
    // Rounding through `float` would land on a tie, and then go the wrong way.
    let case = Case {
        body: "%r = fptrunc double %a to half",
        operand: DOUBLE.ty(),
        result: HALF.ty(),
        attributes: "",
    };
    case.check(&[[(1.0 + 2f64.powi(-11) + 2f64.powi(-40)).to_bits(); 3]], |_, result| {
        result == 0x3c01
    });
}

#[test]
fn conversions_with_integers() {
    for (format, bits, sign) in FORMATS.into_iter().flat_map(|format| {
        [8, 32, 64].into_iter().flat_map(move |bits| ["s", "u"].map(|sign| (format, bits, sign)))
    }) {
        let name = format!("i{bits}");
        let integer = Type { name: &name, bits };
        let lowest = if sign == "s" { -1i128 << (bits - 1) } else { 0 };
        format.case(&format!("%r = fpto{sign}i T %a to {name}"), integer, |[a, ..], result| {
            let whole = a as i128;
            a.is_nan()
                || !(lowest..lowest + (1 << bits)).contains(&whole)
                || whole as u64 & mask(bits) == result
        });
        let saturating = format!("%r = call {name} @llvm.fpto{sign}i.sat(T %a)");
        format.case(&saturating, integer, |[a, ..], result| {
            (a as i128).clamp(lowest, lowest + (1 << bits) - 1) as u64 & mask(bits) == result
        });
        let body = &format!("%r = {sign}itofp {name} %a to {}", format.name);
        let special = [0, u64::MAX, 1 << (bits - 1), (1 << 40) + (1 << 16) + 1];
        Case { body, operand: integer, result: format.ty(), attributes: "" }.check(
            &rows(100, bits, &special),
            |[a, ..], result| {
                let whole = (i128::from(a) - lowest).rem_euclid(1 << bits) + lowest;
                format.is_within(
                    0.0,
                    if format == FLOAT { (whole as f32).into() } else { whole as f64 },
                    result,
                )
            },
        );
    }
}

/// LLVM IR leaves this undefined, but ROCm's `convert_short_sat` is only a conversion.
#[test]
fn a_half_saturates_in_16_bits() {
    let short = Type { name: "i16", bits: 16 };
    HALF.case("%r = fptosi T %a to i16", short, |[a, ..], result| a as i16 == result as i16);
    HALF.case("%r = fptoui T %a to i16", short, |[a, ..], result| a as u16 == result as u16);
}

#[test]
fn the_hyperbolic_tangent() {
    for format in [HALF, FLOAT] {
        let body = &format!("%r = call {0} @llvm.amdgcn.tanh({0} %a)", format.name);
        let case = Case { body, operand: format.ty(), result: format.ty(), attributes: "" };
        case.check_on(("gfx1250", ""), false, &format.rows(), |[a, ..], result| {
            let a = format.value(a);
            format.is_within(1.0, a.tanh(), result) || a.abs() < f32::MIN_POSITIVE.into()
        });
    }
}
