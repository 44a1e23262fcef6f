//! The primitives that meanings are built from. `gfxc_targets::meaning` implements them.

use super::types::{Format, Kind};

/// What a primitive takes or gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Is(Kind),
    /// A float of any format, the same throughout the call.
    Float,
}

pub struct Primitive {
    pub name: &'static str,
    pub parameters: &'static [(&'static str, Slot)],
    pub result: Slot,
    /// The Rust function, if it is not named after the primitive, and its result's format.
    pub shared: Option<(&'static str, Format)>,
    pub doc: &'static str,
}

const I: Slot = Slot::Is(Kind::Int);
const B: Slot = Slot::Is(Kind::Bool);
const F: Slot = Slot::Float;

const fn plain(
    name: &'static str,
    parameters: &'static [(&'static str, Slot)],
    result: Slot,
    doc: &'static str,
) -> Primitive {
    Primitive { name, parameters, result, shared: None, doc }
}

/// A primitive that makes a float of a given format.
const fn making(
    name: &'static str,
    parameters: &'static [(&'static str, Slot)],
    function: &'static str,
    format: Format,
    doc: &'static str,
) -> Primitive {
    let result = Slot::Is(Kind::Float(format));
    Primitive { name, parameters, result, shared: Some((function, format)), doc }
}

const INT: &[(&str, Slot)] = &[("x", I)];
const FLOAT: &[(&str, Slot)] = &[("x", F)];
const FIELD: &[(&str, Slot)] = &[("x", I), ("size", I)];
const NEAREST: &str = "The nearest value in that format.";
const REINTERPRETED: &str = "The float whose bits are the low bits of `x`.";

/// A name may appear twice: for integers, and for a float as the first argument.
#[rustfmt::skip]
pub const PRIMITIVES: &[Primitive] = &[
    plain("min", &[("a", I), ("b", I)], I, "The lesser."),
    plain("max", &[("a", I), ("b", I)], I, "The greater."),
    plain("abs", INT, I, "The magnitude."),
    plain("zext", FIELD, I, "The low `size` bits, with no sign."),
    plain("sext", FIELD, I, "The low `size` bits, the highest being the sign."),
    plain("reverse", FIELD, I, "The low `size` bits in reverse order."),
    plain("count_ones", INT, I, "How many bits are set."),
    plain("lowest_one", INT, I, "The place of the lowest set bit, or -1."),
    plain("bit_length", INT, I, "One more than the place of the highest set bit, or 0."),
    plain("min", &[("a", F), ("b", F)], F, "The lesser. A number beats a NaN, and -0 is below 0."),
    plain("max", &[("a", F), ("b", F)], F, "The greater. A number beats a NaN, and 0 is above -0."),
    plain("fma", &[("a", F), ("b", F), ("c", F)], F, "`a * b + c`, rounded once."),
    plain("ldexp", &[("x", F), ("power", I)], F, "`x` times 2 to the `power`."),
    plain("trunc", FLOAT, F, "The whole number towards zero."),
    plain("floor", FLOAT, F, "The whole number at or below."),
    plain("ceil", FLOAT, F, "The whole number at or above."),
    plain("round_even", FLOAT, F, "The nearest whole number, or the even one of two."),
    plain("sqrt", FLOAT, F, "The square root."),
    plain("rsqrt", FLOAT, F, "One over the square root."),
    plain("exp2", FLOAT, F, "2 to the power `x`."),
    plain("log2", FLOAT, F, "The logarithm to base 2."),
    plain("sin_turns", FLOAT, F, "The sine of `x` whole turns."),
    plain("cos_turns", FLOAT, F, "The cosine of `x` whole turns."),
    plain("tanh", FLOAT, F, "The hyperbolic tangent."),
    plain("clamp_to_unit", FLOAT, F, "What `clamp` does: the nearest value from 0 to 1."),
    plain("as_source", FLOAT, F, "`x`, flushed if the mode flushes denormal sources."),
    plain("as_result", FLOAT, F, "`x`, flushed if the mode flushes denormal results."),
    making("f16", FLOAT, "convert", Format::F16, NEAREST),
    making("bf16", FLOAT, "convert", Format::Bf16, NEAREST),
    making("f32", FLOAT, "convert", Format::F32, NEAREST),
    making("f64", FLOAT, "convert", Format::F64, NEAREST),
    making("f16_toward_zero", FLOAT, "convert_toward_zero", Format::F16, "The nearest `f16` that is no further from zero."),
    making("f16", INT, "to_float", Format::F16, NEAREST),
    making("f32", INT, "to_float", Format::F32, NEAREST),
    making("f64", INT, "to_float", Format::F64, NEAREST),
    making("as_f16", INT, "reinterpret", Format::F16, REINTERPRETED),
    making("as_bf16", INT, "reinterpret", Format::Bf16, REINTERPRETED),
    making("as_f32", INT, "reinterpret", Format::F32, REINTERPRETED),
    making("as_f64", INT, "reinterpret", Format::F64, REINTERPRETED),
    plain("to_int", FLOAT, I, "The integer towards zero. A NaN gives 0, and an infinity the furthest integer."),
    plain("scaled_fma", &[("a", F), ("b", F), ("c", F), ("power", I)], F, "`a * b + c` times 2 to the `power`, rounded once. Ignores the mode."),
    plain("flush", FLOAT, F, "Zero of the same sign for a denormal. Ignores the mode."),
    plain("abs", FLOAT, F, "`x` with its sign bit clear. Ignores the mode."),
    plain("with_sign", &[("x", F), ("negative", B)], F, "`x` with that sign bit. Ignores the mode."),
    plain("quiet", FLOAT, F, "The NaN `x` made quiet."),
    plain("bits", FLOAT, I, "The bits of `x`."),
    plain("with_bits", &[("x", F), ("bits", I)], F, "The float of the format of `x` that has those bits."),
    plain("sign", FLOAT, B, "The sign bit."),
    plain("exponent_field", FLOAT, I, "The biased exponent, as it is stored."),
    plain("exponent", FLOAT, I, "The least power of 2 above the size of `x`, or 0 for zero, an infinity or a NaN. Ignores the mode."),
    plain("is_nan", FLOAT, B, "Whether `x` is a NaN."),
    plain("is_signalling", FLOAT, B, "Whether `x` is a signalling NaN."),
    plain("is_infinite", FLOAT, B, "Whether `x` is an infinity."),
    plain("class_of", FLOAT, I, "0 for a signalling NaN, 1 for a quiet one, then 2 to 9 for infinity, normal, denormal and zero below zero, and the reverse above. Ignores the mode."),
];

/// Calls that bind a name: `sum(i, count, term)` and `last(i, count, condition)`.
pub const LOOPS: [&str; 2] = ["sum", "last"];

impl Primitive {
    pub fn takes_float(&self) -> bool {
        self.parameters[0].1 == Slot::Float
    }
}
