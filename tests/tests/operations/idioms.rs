//! Expressions that the rules rewrite or fuse, each on the processors that differ in how.

use gfxc::sim::Launch;
use half::{bf16, f16};

use crate::bench::{Case, Type, rows, run};

const TARGETS: [(&str, &str); 4] =
    [("gfx900", ""), ("gfx950", ""), ("gfx1100", ""), ("gfx1250", "")];
const I32: Type = Type { name: "i32", bits: 32 };
const I64: Type = Type { name: "i64", bits: 64 };

/// An expression of `a`, `b` and `c` in postfix form, as IR and as its value on the host.
struct Expression {
    bits: u32,
    words: Vec<&'static str>,
}

impl Expression {
    fn ir(&self) -> String {
        let (mut stack, mut ir, ty) =
            (Vec::<String>::new(), String::new(), format!("i{}", self.bits));
        for (step, &word) in self.words.iter().enumerate() {
            let operation = match word {
                "a" | "b" | "c" => format!("freeze {ty} %{word}"),
                _ if word.parse::<i64>().is_ok() => {
                    stack.push(word.into());
                    continue;
                }
                "select" => {
                    let [b, a, test] = [(); 3].map(|()| stack.pop().unwrap());
                    ir += &format!("%t{step} = icmp ne {ty} {test}, 0\n");
                    format!("select i1 %t{step}, {ty} {a}, {ty} {b}")
                }
                "sext" | "zext" => {
                    ir += &format!("%n{step} = trunc {ty} {} to i32\n", stack.pop().unwrap());
                    format!("{word} i32 %n{step} to {ty}")
                }
                _ => {
                    let (b, a) = (stack.pop().unwrap(), stack.pop().unwrap());
                    match word {
                        "smin" | "smax" | "umin" | "umax" => {
                            format!("call {ty} @llvm.{word}.{ty}({ty} {a}, {ty} {b})")
                        }
                        "slt" | "sle" | "ult" | "ule" | "eq" | "ne" => {
                            ir += &format!("%t{step} = icmp {word} {ty} {a}, {b}\n");
                            format!("zext i1 %t{step} to {ty}")
                        }
                        "pack" => {
                            ir += &format!(
                                "%l{step} = trunc i32 {a} to i16
                                 %h{step} = trunc i32 {b} to i16
                                 %p{step} = insertelement <2 x i16> poison, i16 %l{step}, i32 0
                                 %q{step} = insertelement <2 x i16> %p{step}, i16 %h{step}, i32 1\n"
                            );
                            format!("bitcast <2 x i16> %q{step} to i32")
                        }
                        _ => format!("{word} {ty} {a}, {b}"),
                    }
                }
            };
            ir += &format!("%v{step} = {operation}\n");
            stack.push(format!("%v{step}"));
        }
        ir + &format!("%r = freeze {ty} {}", stack[0])
    }

    fn value(&self, row: [u64; 3]) -> u64 {
        let spare = 64 - self.bits;
        let signed = |value: u64| (value << spare) as i64 >> spare;
        let mut stack = Vec::<u64>::new();
        for &word in &self.words {
            let value = match word {
                "a" | "b" | "c" => row[usize::from(word.as_bytes()[0] - b'a')],
                "select" => {
                    let [b, a, test] = [(); 3].map(|()| stack.pop().unwrap());
                    if test != 0 { a } else { b }
                }
                "sext" => stack.pop().unwrap() as i32 as u64,
                "zext" => u64::from(stack.pop().unwrap() as u32),
                _ if word.parse::<i64>().is_ok() => word.parse::<i64>().unwrap() as u64,
                _ => {
                    let (b, a) = (stack.pop().unwrap(), stack.pop().unwrap());
                    match word {
                        "add" => a.wrapping_add(b),
                        "sub" => a.wrapping_sub(b),
                        "mul" => a.wrapping_mul(b),
                        "udiv" => a / b,
                        "urem" => a % b,
                        "sdiv" => (signed(a) / signed(b)) as u64,
                        "srem" => (signed(a) % signed(b)) as u64,
                        "and" => a & b,
                        "or" => a | b,
                        "xor" => a ^ b,
                        "shl" => a << b,
                        "lshr" => a >> b,
                        "ashr" => (signed(a) >> b) as u64,
                        "smin" => signed(a).min(signed(b)) as u64,
                        "smax" => signed(a).max(signed(b)) as u64,
                        "umin" => a.min(b),
                        "umax" => a.max(b),
                        "slt" => (signed(a) < signed(b)).into(),
                        "sle" => (signed(a) <= signed(b)).into(),
                        "ult" => (a < b).into(),
                        "ule" => (a <= b).into(),
                        "eq" => (a == b).into(),
                        "ne" => (a != b).into(),
                        "pack" => a & 0xffff | b << 16,
                        _ => panic!("`{word}` is not an operation"),
                    }
                }
            };
            stack.push(value << spare >> spare);
        }
        stack[0]
    }
}

/// Each target, and whether the operands are the same in every lane.
fn runs() -> impl Iterator<Item = ((&'static str, &'static str), bool)> {
    TARGETS.map(|it| (it, false)).into_iter().chain([(TARGETS[0], true), (TARGETS[3], true)])
}

/// The expressions are separated by commas.
fn check(ty: Type, expressions: &'static str) {
    let top = 1 << (ty.bits - 1);
    let rows =
        rows(32, ty.bits, &[0, 1, 6, 255, 0x7fff, u64::MAX, u64::MAX - 6, top, top - 1, top + 1]);
    for text in expressions.split(',') {
        let expression = Expression { bits: ty.bits, words: text.split_whitespace().collect() };
        let case = Case { body: &expression.ir(), operand: ty, result: ty, attributes: "" };
        for (target, is_uniform) in runs() {
            case.check_on(target, is_uniform, &rows, |row, result| expression.value(row) == result);
        }
    }
}

#[test]
fn simplifications() {
    check(
        I32,
        "a -1 mul, 0 a b sub sub, a 0 b sub add, a b add b sub, a b 255 and or 65280 and,
         b 255 and a or 65280 and, a 3 or 48 or, a 7 mul 9 mul, a 7 mul 5 shl, a 5 lshr 5 shl,
         a 65535 and 16 shl, a 32767 and 16 shl, a -256 and 8 lshr, a -512 and 8 lshr,
         a 3 ashr 4 ashr, a 9 ashr 31 ashr, a 1 lshr b 1 lshr slt, a 1 lshr b sle, a 6 and 7 ult,
         a 6 and 6 ult, a 6 and 6 ule, a 240 and b 15 and add 255 and, a 12 and b 12 and mul 240 and,
         a 65535 and b pack, a b 65535 and pack, 0 b pack, a 0 ult, a b eq c mul, c a b ult mul,
         a b slt a b select, a b slt b a select, a b ult a b select, a b ult b a select,
         a b slt a c select, a 6 slt 6 a select",
    );
    check(
        I64,
        "a zext 7 ult, a zext 6 eq, a zext 4294967302 ne, a -1 mul, a 0 ult, a zext b 1 or udiv,
         a zext b 1 or urem, a zext b 32 shl 4294967296 or udiv",
    );
}

#[test]
fn division_by_constants() {
    check(
        I32,
        "a 32767 and 7 udiv, a 32767 and 16383 udiv, a 3 udiv, a 7 udiv, a 1 lshr 7 udiv, a -3 udiv,
         a 1000 urem, a 2 sdiv, a 1073741824 sdiv, a 3 sdiv, a 7 sdiv, a 2147483647 sdiv, a 64 srem,
         a 1 lshr 7 sdiv, a 1 lshr b 1 lshr 1 or srem, a 10 urem 15 and",
    );
}

#[test]
fn three_operands() {
    check(
        I32,
        "a b add c add, a b xor c add, a b add 3 shl, a b or c or, a b and c or, a b xor c xor,
         a b and c and, a b or c and, a b xor c and, a b xor c or, a b and c xor, a b or c xor,
         a b -1 xor and, a b -1 xor or, a c and b c -1 xor and or, c a and b c -1 xor and or,
         a b xor c and b xor, b a xor c and b xor, a b smin c smin, a b smax c smax, a b umin c umin,
         a b umax c umax, a -5 smax 9 smin, a 9 smin -5 smax, a 9 smax -5 smin, a 1 shl b add,
         a 2 shl b add, a 3 shl b add, a 4 shl b add, a 5 lshr 63 and, a 3 shl 9 ashr,
         a 255 and b 255 and mul c add, a b 16 lshr pack, a 16 lshr b pack, a 16 lshr b 16 lshr pack,
         a 255 and b pack, a 8 shl 8 ashr b 8 shl 8 ashr mul, a 8 shl 8 ashr b 9 lshr mul,
         a 16777215 and b 16777215 and mul, a 8 shl 8 ashr b 8 shl 8 ashr mul c add",
    );
    check(
        I64,
        "a zext b zext mul c add, a sext b sext mul c add, a 4 shl b add, a 5 shl b add, a sext 3 shl b add, a b add",
    );
}

/// IR in which `%x`, `%y` and `%z` are small whole floats, and the bits that it gives for them.
type FloatCase = (&'static str, fn(f32, f32, f32) -> u32);

fn halves(low: u16, high: u16) -> u32 {
    u32::from(high) << 16 | u32::from(low)
}

const FLOATS: [FloatCase; 11] = [
    ("%f = fmul float %x, -1.0", |x, _, _| (-x).to_bits()),
    ("%f = call float @llvm.fma.f32(float %x, float 1.0, float %y)", |x, y, _| (x + y).to_bits()),
    ("%f = call float @llvm.fma.f32(float %x, float -1.0, float %y)", |x, y, _| (y - x).to_bits()),
    ("%f = call float @llvm.fma.f32(float %x, float 9.0, float %x)", |x, _, _| {
        (10.0 * x).to_bits()
    }),
    ("%f = call float @llvm.fma.f32(float %x, float %y, float 9.0)", |x, y, _| {
        (x * y + 9.0).to_bits()
    }),
    (
        "%m = call float @llvm.minnum.f32(float %x, float %y)
         %f = call float @llvm.minnum.f32(float %m, float %z)",
        |x, y, z| x.min(y).min(z).to_bits(),
    ),
    (
        "%m = call float @llvm.maxnum.f32(float %x, float %y)
         %f = call float @llvm.maxnum.f32(float %z, float %m)",
        |x, y, z| x.max(y).max(z).to_bits(),
    ),
    (
        "%h = fptrunc <2 x float> %xy to <2 x half>
         %f = bitcast <2 x half> %h to float",
        |x, y, _| halves(f16::from_f32(x).to_bits(), f16::from_f32(y).to_bits()),
    ),
    (
        "%h = fptrunc <2 x float> %xy to <2 x bfloat>
         %f = bitcast <2 x bfloat> %h to float",
        |x, y, _| halves(bf16::from_f32(x).to_bits(), bf16::from_f32(y).to_bits()),
    ),
    (
        "%h = fptrunc <2 x float> %xy to <2 x half>
         %joined = bitcast <2 x half> %h to i32
         %hidden = add i32 %joined, 65536
         %pair = bitcast i32 %hidden to <2 x half>
         %wide = fpext <2 x half> %pair to <2 x float>
         %low = extractelement <2 x float> %wide, i32 0
         %high = extractelement <2 x float> %wide, i32 1
         %f = call float @llvm.fma.f32(float %low, float %high, float %z)",
        |x, y, z| x.mul_add(f16::from_bits(f16::from_f32(y).to_bits() + 1).to_f32(), z).to_bits(),
    ),
    (
        "%word = bitcast float %x to i32
         %spread = mul i32 %word, 77
         %bytes = bitcast i32 %spread to <4 x i8>
         %each = uitofp <4 x i8> %bytes to <4 x float>
         %scaled = fmul <4 x float> %each, <float 1.0, float 3.0, float 5.0, float 7.0>
         %f = call float @llvm.vector.reduce.fadd.v4f32(float 0.0, <4 x float> %scaled)",
        |x, _, _| {
            let bytes = x.to_bits().wrapping_mul(77).to_le_bytes().into_iter().map(f32::from);
            bytes.zip([1.0, 3.0, 5.0, 7.0]).map(|(byte, scale)| byte * scale).sum::<f32>().to_bits()
        },
    ),
];

#[test]
fn floats() {
    let rows = rows(16, 32, &[0, 1]);
    let number = |bits: u64| (bits as i8 | 1) as f32;
    let inputs = [("x", "a"), ("y", "b"), ("z", "c")].map(|(float, from)| {
        format!(
            "%{from}.byte = trunc i32 %{from} to i8
             %{from}.odd = or i8 %{from}.byte, 1
             %{float} = sitofp i8 %{from}.odd to float\n"
        )
    });
    for (text, reference) in FLOATS {
        let body = format!(
            "{}%x_ = insertelement <2 x float> poison, float %x, i32 0
             %xy = insertelement <2 x float> %x_, float %y, i32 1
             {text}
             %r = bitcast float %f to i32",
            inputs.concat()
        );
        let case = Case { body: &body, operand: I32, result: I32, attributes: "" };
        for (target, is_uniform) in runs() {
            case.check_on(target, is_uniform, &rows, |[a, b, c], result| {
                u64::from(reference(number(a), number(b), number(c))) == result
            });
        }
    }
}

/// Each lane adds a byte that it loads to what its neighbour loaded, and stores the high half.
#[test]
fn narrow_accesses_and_a_step_across_lanes() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        %from = getelementptr i8, ptr addrspace(1) %in, i32 %id
        %byte = load i8, ptr addrspace(1) %from
        %own = sext i8 %byte to i32
        %large = shl i32 %own, 17
        %other = call i32 @llvm.amdgcn.update.dpp.i32(i32 poison, i32 %large, i32 177, i32 15, i32 15, i1 true)
        %sum = add i32 %other, %own
        %high = lshr i32 %sum, 16
        %short = trunc i32 %high to i16
        %to = getelementptr i16, ptr addrspace(1) %out, i32 %id
        store i16 %short, ptr addrspace(1) %to
        ret void
    }";
    let bytes = [5i8, -3, -128, 127];
    let sum = |lane: usize| (i32::from(bytes[lane ^ 1]) << 17) + i32::from(bytes[lane]);
    let expected: Vec<u8> =
        (0..4).flat_map(|lane| ((sum(lane) >> 16) as u16).to_le_bytes()).collect();
    for target in TARGETS {
        let buffers = [bytes.map(|it| it as u8).into(), vec![0; 8]];
        assert_eq!(
            run(ir, target, &Launch::new([1; 3], [4, 1, 1]), &buffers)[1],
            expected,
            "{target:?}"
        );
    }
}
