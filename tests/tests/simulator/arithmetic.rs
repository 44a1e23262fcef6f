//! Meanings against LLVM's constant folder. Each small computation is folded on sample values, and
//! also compiled by `llc` and run on them: once across the lanes, and once on the scalar unit.

use std::collections::HashMap;
use std::fmt::Write;

use gfxc::sim::{Argument, Launch};
use gfxc_tests::{Llvm, run_with_input};

use crate::{PROCESSORS, link};

const SAMPLES: usize = 64;

/// An IR type of at most 64 bits.
#[derive(Clone, Copy)]
struct Type {
    ir: &'static str,
    width: u32,
    elements: u32,
    /// A float's stored bits of significand, or 0.
    fraction: u32,
}

const fn ty(ir: &'static str, width: u32, elements: u32, fraction: u32) -> Type {
    Type { ir, width, elements, fraction }
}

const I16: Type = ty("i16", 16, 1, 0);
const I32: Type = ty("i32", 32, 1, 0);
const I64: Type = ty("i64", 64, 1, 0);
const I8X4: Type = ty("<4 x i8>", 8, 4, 0);
const I16X2: Type = ty("<2 x i16>", 16, 2, 0);
const F16: Type = ty("half", 16, 1, 10);
const F32: Type = ty("float", 32, 1, 23);
const F64: Type = ty("double", 64, 1, 52);
const F16X2: Type = ty("<2 x half>", 16, 2, 10);
const BF16X2: Type = ty("<2 x bfloat>", 16, 2, 7);
const F32X2: Type = ty("<2 x float>", 32, 2, 23);

impl Type {
    fn bits(self) -> u32 {
        self.width * self.elements
    }

    fn map(self, value: u64, mut change: impl FnMut(u64) -> u64) -> u64 {
        let mask = u64::MAX >> (64 - self.width);
        let shifts = (0..self.elements).map(|element| element * self.width);
        shifts.map(|shift| (change(value >> shift & mask) & mask) << shift).sum()
    }

    fn infinity(self) -> u64 {
        (1 << (self.width - 1)) - (1 << self.fraction)
    }

    /// IR does not say which NaN a result is, so all become one quiet NaN.
    fn canonical(self, value: u64) -> u64 {
        let magnitude = u64::MAX >> (65 - self.width);
        let is_nan = |x| self.fraction != 0 && x & magnitude > self.infinity();
        self.map(value, |x| if is_nan(x) { magnitude } else { x })
    }

    fn sample(self, random: &mut fastrand::Rng) -> u64 {
        let one = self.infinity() >> 1 & self.infinity();
        self.canonical(self.map(0, |_| {
            let sign = u64::from(random.bool()) << (self.width - 1);
            sign ^ match random.u32(..8) {
                0 => [0, 1, self.infinity(), u64::MAX][random.usize(..4)],
                1 => random.u64(..) >> random.u32(..64),
                2..6 if self.fraction != 0 => {
                    let near_one = one - (4 << self.fraction) + random.u64(..12 << self.fraction);
                    near_one & u64::MAX << random.u32(..=self.fraction)
                }
                _ => random.u64(..),
            }
        }))
    }
}

/// IR that makes `%r` from `%a`, `%b` and `%c`. `$T` is their type and `$R` that of the result.
struct Case {
    source: Type,
    result: Type,
    body: String,
}

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |source: Type, result: Type, body: &str| {
        let body = body.replace("$T", source.ir).replace("$R", result.ir).replace("; ", "\n");
        cases.push(Case { source, result, body });
    };
    let call = |name: &str, count| format!("%r = call $R @llvm.{name}({})", ["$T %a", "$T %b", "$T %c"][..count].join(", "));
    for t in [F16, F32, F64, F16X2, BF16X2, F32X2] {
        for step in ["fadd", "fsub", "fmul"] {
            add(t, t, &format!("%r = {step} $T %a, %b"));
        }
        for step in ["minnum", "maximum", "copysign"] {
            add(t, t, &call(step, 2));
        }
        add(t, t, "%x = call $T @llvm.maxnum($T %a, $T %b); %r = call $T @llvm.minnum($T %x, $T %c)");
    }
    for t in [F16, F32, F64, F16X2] {
        add(t, t, "%x = fneg $T %a; %y = call $T @llvm.fabs($T %c); %r = call $T @llvm.fma($T %x, $T %b, $T %y)");
        add(t, t, "%r = fdiv $T %a, %b");
        for step in ["floor", "ceil", "trunc", "roundeven"] {
            add(t, t, &call(step, 1));
        }
    }
    for t in [F16, F32, F64] {
        add(t, t, &call("amdgcn.fract", 1));
        add(t, t, "%r = call $T @llvm.ldexp($T %a, i32 -13)");
        add(t, t, "%x = fcmp ult $T %a, %b; %r = select i1 %x, $T %b, $T %c");
        add(t, I32, "%x = call i1 @llvm.is.fpclass($T %a, i32 675); %r = zext i1 %x to i32");
        add(t, I32, &call("fptosi.sat", 1));
        add(t, I16, &call("fptoui.sat", 1));
        for from in [I16, I32, I64] {
            add(from, t, "%r = sitofp $T %a to $R");
        }
    }
    for (narrow, wide) in [(F16, F32), (F16, F64), (F32, F64), (F16X2, F32X2), (BF16X2, F32X2)] {
        add(narrow, wide, "%r = fpext $T %a to $R");
        add(wide, narrow, "%r = fptrunc $T %a to $R");
    }
    let widened = "%x = fpext $T %a to float; %y = fpext $T %b to float; %z = fpext $T %c to float";
    add(F16, F32, &format!("{widened}; %r = call float @llvm.fma(float %x, float %y, float %z)"));
    add(F16, F16, &format!("{widened}; %s = call float @llvm.fma(float %x, float %y, float %z); %r = fptrunc float %s to half"));
    for t in [F16, F32, F64] {
        add(t, t, "%s = fadd $T %a, %b; %x = call $T @llvm.maxnum($T %s, $T 0.0); %r = call $T @llvm.minnum($T %x, $T 1.0)");
    }
    for name in ["cubeid", "cubesc", "cubetc", "fmed3"] {
        add(F32, F32, &call(&format!("amdgcn.{name}"), 3));
    }
    add(F32, F32, &call("amdgcn.fmul.legacy", 2));
    add(F32, F16X2, &call("amdgcn.cvt.pkrtz", 2));
    add(F64, F64, &call("amdgcn.frexp.mant", 1));
    add(F32, I32, &call("amdgcn.frexp.exp", 1));
    add(I32, F32, &call("amdgcn.cvt.off.f32.i4", 1));
    add(I32, I32, &call("amdgcn.perm", 3));
    add(I32, I32, "%x = and i32 %b, 15; %y = and i32 %c, 15; %r = call i32 @llvm.amdgcn.sbfe(i32 %a, i32 %x, i32 %y)");

    for t in [I16, I32, I64, I16X2, I8X4] {
        for step in ["sadd.sat", "ssub.sat", "uadd.sat", "usub.sat", "smin", "umax"] {
            add(t, t, &call(step, 2));
        }
        add(t, t, &call("fshl", 3));
        add(t, t, &call("bitreverse", 1));
        add(t, t, "%r = call $T @llvm.ctlz($T %a, i1 false)");
        add(t, t, "%x = mul $T %a, %b; %r = add $T %x, %c");
        add(t, t, "%x = and $T %a, %b; %y = or $T %a, %c; %z = xor $T %x, %y; %r = xor $T %z, %b");
        add(t, t, "%x = call $T @llvm.smax($T %a, $T %b); %r = call $T @llvm.smin($T %x, $T %c)");
    }
    for extend in ["sext", "zext"] {
        for (t, wide) in [(I8X4, "<4 x i32>"), (I16X2, "<2 x i32>")] {
            add(t, I32, &format!("%x = {extend} $T %a to {wide}; %y = {extend} $T %b to {wide}; %p = mul {wide} %x, %y; \
                %s = call i32 @llvm.vector.reduce.add({wide} %p); %z = bitcast $T %c to i32; %r = add i32 %s, %z"));
        }
    }
    add(I8X4, I8X4, "%r = shufflevector $T %a, $T %b, <4 x i32> <i32 6, i32 0, i32 3, i32 5>");
    cases
}

/// The case as a function `@fN` on `i64`s.
fn function(index: usize, case: &Case) -> String {
    let (source, result) = (case.source, case.result);
    let mut text =
        format!("define internal i64 @f{index}(i64 %a0, i64 %b0, i64 %c0) alwaysinline {{\n");
    let (bits, ir) = (source.bits(), source.ir);
    for name in ["a", "b", "c"] {
        let cut = if bits == 64 { "bitcast" } else { "trunc" };
        writeln!(
            text,
            "%{name}1 = {cut} i64 %{name}0 to i{bits}\n%{name} = bitcast i{bits} %{name}1 to {ir}"
        )
        .unwrap();
    }
    let (bits, ir) = (result.bits(), result.ir);
    let extend = if bits == 64 { "bitcast" } else { "zext" };
    format!(
        "{text}{}\n%r1 = bitcast {ir} %r to i{bits}\n%r2 = {extend} i{bits} %r1 to i64\nret i64 %r2\n}}\n",
        case.body
    )
}

/// Kernels that apply `@fN` to every sample: one in each lane, or one in each turn of a loop.
fn kernels(index: usize) -> String {
    let parameters = "ptr addrspace(1) noalias %out, ptr addrspace(4) noalias %in";
    let step = format!(
        "%from = getelementptr [3 x i64], ptr addrspace(4) %in, i32 %i
        %v = load <3 x i64>, ptr addrspace(4) %from, align 8
        %a = extractelement <3 x i64> %v, i32 0
        %b = extractelement <3 x i64> %v, i32 1
        %c = extractelement <3 x i64> %v, i32 2
        %r = call i64 @f{index}(i64 %a, i64 %b, i64 %c)
        %to = getelementptr i64, ptr addrspace(1) %out, i32 %i
        store i64 %r, ptr addrspace(1) %to"
    );
    format!(
        "define amdgpu_kernel void @lanes{index}({parameters}) \"amdgpu-no-dispatch-id\" {{
          %i = call i32 @llvm.amdgcn.workitem.id.x()
          {step}
          ret void
        }}
        define amdgpu_kernel void @turns{index}({parameters}) \"amdgpu-no-dispatch-id\" {{
        entry:
          br label %turn
        turn:
          %i = phi i32 [0, %entry], [%next, %turn]
          {step}
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, {SAMPLES}
          br i1 %more, label %turn, label %done
        done:
          ret void
        }}\n"
    )
}

fn optimize(llvm: Llvm, passes: &str, module: &str) -> String {
    let mut command = llvm.command("opt");
    command.args(["-S", "-mtriple=amdgcn-amd-amdhsa", passes]);
    String::from_utf8(run_with_input(&mut command, module.as_bytes()).unwrap()).unwrap()
}

/// The values of the functions that were folded to a constant, by name.
fn constants(module: &str) -> HashMap<&str, u64> {
    let constant = |function| {
        let (name, body) = str::split_once(function, '(')?;
        let value = body.lines().nth(1)?.trim().strip_prefix("ret i64 ")?;
        Some((name, value.parse::<i64>().ok()? as u64))
    };
    module.split("define i64 @").filter_map(constant).collect()
}

#[test]
fn compiled_arithmetic_matches_the_constant_folder() {
    let Some(llvm) = Llvm::find() else { return };
    let (cases, mut random) = (cases(), fastrand::Rng::with_seed(1));
    let (mut to_fold, mut to_run, mut samples) = (String::new(), String::new(), Vec::new());
    for (index, case) in cases.iter().enumerate() {
        let values: [[u64; 3]; SAMPLES] =
            std::array::from_fn(|_| std::array::from_fn(|_| case.source.sample(&mut random)));
        to_fold += &function(index, case);
        to_run += &(function(index, case) + &kernels(index));
        for (sample, values) in values.iter().enumerate() {
            let [a, b, c] = values.map(|value| value as i64);
            let call = format!("call i64 @f{index}(i64 {a}, i64 {b}, i64 {c})");
            writeln!(to_fold, "define i64 @e{index}_{sample}() {{\n%r = {call}\nret i64 %r\n}}")
                .unwrap();
        }
        samples.push(values);
    }
    let folded = optimize(llvm, "-passes=always-inline,instcombine", &to_fold);
    let (folded, to_run) = (constants(&folded), optimize(llvm, "-passes=always-inline", &to_run));

    let mut faults = Vec::new();
    for processor in PROCESSORS {
        let mut llc = llvm.llc(processor, "");
        let object = run_with_input(llc.args(["-filetype=obj", "-o", "-"]), to_run.as_bytes());
        let program = link(llvm, &object.unwrap());
        for (index, (case, values)) in cases.iter().zip(&samples).enumerate() {
            for (style, block) in [("lanes", SAMPLES as u32), ("turns", 1)] {
                let input = values.as_flattened().iter().flat_map(|value| value.to_le_bytes());
                let mut arguments = [vec![0; 8 * SAMPLES], input.collect()].map(Argument::Buffer);
                let (kernel, launch) =
                    (format!("{style}{index}"), Launch::new([1; 3], [block, 1, 1]));
                let fault = match program
                    .run(&kernel, &launch, &mut arguments)
                    .inspect(gfxc_tests::opcodes::record)
                {
                    Err(error) => Some(error.to_string()),
                    Ok(_) => arguments[0].bytes().as_chunks().0.iter().enumerate().find_map(
                        |(sample, got)| {
                            let got = case.result.canonical(u64::from_le_bytes(*got));
                            let Some(&wanted) = folded.get(&*format!("e{index}_{sample}")) else {
                                return Some(format!("{:x?} was not folded", values[sample]));
                            };
                            let differs = got != case.result.canonical(wanted);
                            differs.then(|| {
                                format!("{:x?} gave {got:#x}, not {wanted:#x}", values[sample])
                            })
                        },
                    ),
                };
                faults.extend(
                    fault.map(|fault| format!("{:?} {kernel} on {processor}: {fault}", case.body)),
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
