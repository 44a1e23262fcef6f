//! Triton's kernels against their formulas, worked in `f64`. LLVM's code is the assembly that
//! Triton made.
//!
//! Triton is told that sizes are multiples of 16. Those here end inside a block and inside a wave.
//! Rows are followed by padding that must stay as it was.

use std::fs;

use fastrand::Rng;
use gfxc_tests::Problem;
use gfxc_tests::launch::{Argument, Launch, Shape};
use gfxc_tests::small_floats::E2M1;

use crate::numbers::Format::{self, Bf16, F16, F32, I64};
use crate::numbers::{attend, compare};
use crate::{COMPILERS, Kernel, check_corpus, run_both};

/// Elements that one workgroup takes at a time.
const BLOCK: usize = 1024;
const ROWS: usize = 5;
const PADDING: usize = 32;
const UNTOUCHED: f64 = -77.0;

/// Every kernel but the two largest, and matrix products and attention on each processor.
const SAMPLE: [&str; 23] = [
    "vadd.gfx942",
    "vadd_buf.gfx1250",
    "softmax.gfx1100",
    "softmax_buf.gfx950",
    "layernorm.gfx1201",
    "layernorm_buf.gfx942",
    "gelu_dropout.gfx1250",
    "scan_scatter_buf.gfx1100",
    "matmul.gfx942",
    "matmul_buf.gfx950",
    "matmul.gfx1100",
    "matmul_buf.gfx1201",
    "matmul.gfx1250",
    "matmul_i8_buf.gfx1100",
    "matmul_i8.gfx950",
    "matmul_i8.gfx1250",
    "matmul_pipe.gfx950",
    "matmul_fp8.gfx942",
    "matmul_mx.gfx950",
    "matmul_desc.gfx1250",
    "flash.gfx950",
    "flash_buf.gfx1201",
    "flash.gfx1250",
];

#[test]
fn some_kernels() {
    let is_wanted = |file: &str| SAMPLE.contains(&file);
    check_corpus("triton", SAMPLE.len(), is_wanted, |kernel| check(kernel, false));
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn every_kernel() {
    check_corpus("triton", 120, |_| true, |kernel| check(kernel, true));
}

/// A launch, and what it should leave in some of its buffers.
struct Trial {
    grid: [usize; 2],
    arguments: Vec<Argument>,
    outputs: Vec<Output>,
}

/// The argument, its values, and their relative and absolute tolerance.
struct Output(usize, Vec<f64>, f64, f64);

/// Unless `thorough`, a matrix kernel gets one workgroup.
fn check(kernel: &Kernel, thorough: bool) -> Result<(), Problem> {
    let trials = match kernel.name() {
        "vadd" => [16, BLOCK, 3 * BLOCK + 336].map(vadd).into(),
        "softmax" => [16, 784, BLOCK].map(softmax).into(),
        "layernorm" => [16, BLOCK, 2 * BLOCK + 336].map(layernorm).into(),
        "gelu_dropout" => vec![gelu_dropout(BLOCK + 336)],
        "scan_scatter" => vec![scan_scatter(2 * BLOCK + 336)],
        "matmul" | "matmul_desc" => vec![matmul(kernel, thorough)],
        "matmul_mx" => vec![scaled_matmul(kernel, thorough)],
        _ => vec![flash(kernel, thorough)],
    };
    let objects = [kernel.compile("")?, llvm_object(kernel)?];
    for Trial { grid: [x, y], mut arguments, outputs } in trials {
        // Triton adds two pointers to scratch space, which these kernels do not use.
        arguments.extend(vec![Argument::Scalar(vec![0; 8]); 2]);
        let launch = Launch {
            kernel: kernel.name().into(),
            shape: Shape { grid: [x as u32, y as u32, 1], block: kernel.extent("block") },
            dynamic_lds: kernel.entry["lds_bytes"].as_u64().unwrap() as u32,
            arguments,
        };
        let results = run_both(&objects, &launch, true)?;
        for Output(at, expected, relative, absolute) in outputs {
            let [ours, theirs] = [0, 1].map(|side| format_of(kernel, at).read(&results[side][at]));
            for (compiler, actual) in COMPILERS.iter().zip([&ours, &theirs]).rev() {
                compare(&format!("{compiler}'s arg{at}"), &expected, actual, relative, absolute)?;
            }
            compare(&format!("against LLVM, arg{at}"), &theirs, &ours, 2.0 * relative, absolute)?;
        }
    }
    Ok(())
}

/// LLVM 22 takes Triton's assembly without two directives, which the simulator does not need.
fn llvm_object(kernel: &Kernel) -> Result<Vec<u8>, Problem> {
    let text = fs::read_to_string(kernel.input.path.with_extension("s")).unwrap();
    let is_new = |line: &str| line.contains(".amdgcn_target") || line.contains("instprefsize");
    let text: String = text.split_inclusive('\n').filter(|line| !is_new(line)).collect();
    let names_halves = [".l,", ".l ", ".l\n"].iter().any(|half| text.contains(half));
    let features = if names_halves { "+real-true16" } else { "" };
    match kernel.llvm.assemble(&kernel.input.processor, features, &text) {
        Ok(object) => kernel.llvm.link(&object),
        // It also refuses a dual-issue pair that reads one register twice.
        Err(problem) if problem.contains("different VGPR banks") => {
            gfxc::assemble(&text, &kernel.input.options()).map_err(|error| error.to_string())
        }
        Err(problem) => Err(problem),
    }
}

/// What an argument points to.
fn format_of(kernel: &Kernel, argument: usize) -> Format {
    let names: &[&str] = match kernel.name() {
        "vadd" => &["x", "y", "o"],
        "softmax" => &["o"],
        "layernorm" => &["x", "y", "w", "b", "mean_o", "rstd_o"],
        "gelu_dropout" => &["x", "o"],
        "scan_scatter" => &["x", "idx", "o"],
        "matmul_mx" => &["a", "b", "sa", "sb", "c"],
        "flash" => &["q", "k", "v", "o", "lse"],
        _ => &["a", "b", "c"],
    };
    Format::named(&kernel.entry["signature"][names[argument]].as_str().unwrap()[1..])
}

fn constant(kernel: &Kernel, name: &str) -> usize {
    kernel.entry["constants"][name].as_u64().unwrap() as usize
}

fn size(value: usize) -> Argument {
    Argument::Scalar((value as u32).to_le_bytes().into())
}

fn float(value: f32) -> Argument {
    Argument::Scalar(value.to_le_bytes().into())
}

fn vadd(n: usize) -> Trial {
    let mut rng = Rng::with_seed(1);
    let [x, y] = [(); 2].map(|()| F32.random(&mut rng, n, -100.0, 100.0));
    let mut sums = vec![UNTOUCHED; n + PADDING];
    let arguments = vec![F32.buffer(&x), F32.buffer(&y), F32.buffer(&sums), size(n)];
    (0..n).for_each(|i| sums[i] = (x[i] as f32 + y[i] as f32).into());
    Trial { grid: [n.div_ceil(BLOCK), 1], arguments, outputs: vec![Output(2, sums, 0.0, 0.0)] }
}

fn softmax(n: usize) -> Trial {
    let stride = n + PADDING;
    // Without the row's maximum taken off, these would overflow.
    let x = F32.random(&mut Rng::with_seed(2), ROWS * stride, 90.0, 100.0);
    let mut shares = vec![UNTOUCHED; x.len()];
    let arguments = vec![F32.buffer(&shares), F32.buffer(&x), size(stride), size(n)];
    for (shares, x) in shares.chunks_mut(stride).zip(x.chunks(stride)) {
        let total: f64 = x[..n].iter().map(|x| x.exp()).sum();
        (0..n).for_each(|i| shares[i] = x[i].exp() / total);
    }
    Trial { grid: [ROWS, 1], arguments, outputs: vec![Output(0, shares, 1e-5, 0.0)] }
}

fn layernorm(n: usize) -> Trial {
    let (stride, epsilon, mut rng) = (n + PADDING, 0.125f32, Rng::with_seed(3));
    let x = F16.random(&mut rng, ROWS * stride, -1.0, 5.0);
    let [weight, bias] = [(); 2].map(|()| F16.random(&mut rng, n, -2.0, 2.0));
    let mut y = vec![UNTOUCHED; x.len()];
    let (mut means, mut scales) = (vec![UNTOUCHED; ROWS], vec![UNTOUCHED; ROWS]);
    let mut arguments = [&x, &y, &weight, &bias].map(|values| F16.buffer(values)).to_vec();
    arguments.extend([F32.buffer(&means), F32.buffer(&scales), size(stride), size(n)]);
    arguments.push(float(epsilon));
    for (row, (y, x)) in y.chunks_mut(stride).zip(x.chunks(stride)).enumerate() {
        let mean = x[..n].iter().sum::<f64>() / n as f64;
        let variance = x[..n].iter().map(|x| (x - mean).powi(2)).sum::<f64>() / n as f64;
        let scale = 1.0 / (variance + f64::from(epsilon)).sqrt();
        (0..n).for_each(|i| y[i] = (x[i] - mean) * scale * weight[i] + bias[i]);
        (means[row], scales[row]) = (mean, scale);
    }
    // Rounding to half precision costs up to 2^-11.
    let outputs =
        vec![Output(4, means, 1e-5, 0.0), Output(5, scales, 1e-5, 0.0), Output(1, y, 5e-4, 1e-5)];
    Trial { grid: [ROWS, 1], arguments, outputs }
}

/// Triton's `rand`: the first word of ten rounds of Philox, as a fraction.
fn uniform(seed: u32, index: u32) -> f32 {
    let (mut words, mut key) = ([index, 0, 0, 0], [seed, 0]);
    for _ in 0..10 {
        let (low, high) = (0xd251_1f53 * u64::from(words[0]), 0xcd9e_8d57 * u64::from(words[2]));
        let mixed = |product: u64, word: u32, key: u32| (product >> 32) as u32 ^ word ^ key;
        words =
            [mixed(high, words[1], key[0]), high as u32, mixed(low, words[3], key[1]), low as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    words[0].min(!words[0]) as f32 / 2f32.powi(31)
}

fn gelu_dropout(n: usize) -> Trial {
    let (dropped, seed) = (0.25, 4096);
    let x = Bf16.random(&mut Rng::with_seed(4), n, -4.0, 4.0);
    let mut y = vec![UNTOUCHED; n + PADDING];
    let arguments = vec![Bf16.buffer(&x), Bf16.buffer(&y), size(n), float(dropped), size(seed)];
    for (i, x) in x.into_iter().enumerate() {
        let gelu = 0.5 * x * (1.0 + (0.79788456 * (x + 0.044715 * x.powi(3))).tanh());
        let is_kept = uniform(seed as u32, i as u32) > dropped;
        y[i] = if is_kept { gelu / f64::from(1.0 - dropped) } else { 0.0 };
    }
    let outputs = vec![Output(1, y, Bf16.precision() / 2.0, 1e-6)];
    Trial { grid: [n.div_ceil(BLOCK), 1], arguments, outputs }
}

fn scan_scatter(n: usize) -> Trial {
    let (bins, mut rng) = (300, Rng::with_seed(5));
    let (x, places) = (F32.factors(&mut rng, n), I64.random(&mut rng, n, 0.0, bins as f64));
    let mut sums = vec![UNTOUCHED; bins + PADDING];
    let arguments = vec![F32.buffer(&x), I64.buffer(&places), F32.buffer(&sums), size(n)];
    let mut running = 0.0;
    for i in 0..n {
        running = x[i] + if i % BLOCK == 0 { 0.0 } else { running };
        sums[places[i] as usize] += running;
    }
    Trial { grid: [n.div_ceil(BLOCK), 1], arguments, outputs: vec![Output(2, sums, 0.0, 0.0)] }
}

fn matmul(kernel: &Kernel, thorough: bool) -> Trial {
    let [tile_m, tile_n, tile_k] = ["BM", "BN", "BK"].map(|name| constant(kernel, name));
    // The kernel gives no value for what it masks off, and a load straight to LDS leaves junk there.
    let tail =
        if str::from_utf8(&kernel.input.text).unwrap().contains(".async.") { tile_k } else { 16 };
    let (m, n, k) = match thorough {
        true => (tile_m + 16, tile_n + 48, 4 * tile_k + tail),
        false => (48, 32, tile_k + tail),
    };
    let (operand, result, mut rng) =
        (format_of(kernel, 0), format_of(kernel, 2), Rng::with_seed(6));
    // A tensor descriptor's rows have no padding.
    let has_strides = kernel.name() == "matmul";
    let [a_row, b_row, c_row] = [k, n, n].map(|row| row + if has_strides { PADDING } else { 0 });
    let (a, b) = (operand.factors(&mut rng, m * a_row), operand.factors(&mut rng, k * b_row));
    let mut c = vec![UNTOUCHED; m * c_row + PADDING];
    let mut arguments = vec![operand.buffer(&a), operand.buffer(&b), result.buffer(&c)];
    arguments.extend([m, n, k, a_row, b_row, c_row].map(size).into_iter().take(if has_strides {
        6
    } else {
        3
    }));
    for (i, j) in (0..m * n).map(|at| (at / n, at % n)) {
        c[i * c_row + j] = (0..k).map(|at| a[i * a_row + at] * b[at * b_row + j]).sum();
    }
    let (down, across) = (m.div_ceil(tile_m), n.div_ceil(tile_n));
    let grid = if has_strides { [down * across, 1] } else { [down, across] };
    Trial { grid, arguments, outputs: vec![Output(2, result.rounded(&c), 0.0, 0.0)] }
}

/// Four-bit floats with a power of two for each 32. Every row of every buffer is `k` elements apart.
fn scaled_matmul(kernel: &Kernel, thorough: bool) -> Trial {
    let (tiles, mut rng) = (if thorough { 2 } else { 1 }, Rng::with_seed(7));
    let (side, k) = (tiles * constant(kernel, "BM"), tiles * constant(kernel, "BK"));
    let bytes = [0..=255, 0..=255, 126..=128, 126..=128]
        .map(|range| Vec::from_iter((0..side * k).map(|_| rng.u8(range.clone()))));
    let [a, b] = [0, 1].map(|matrix| -> Vec<f64> {
        let element = |(row, at): (usize, usize)| {
            let power = i32::from(bytes[2 + matrix][row * k + at / 32]) - 127;
            E2M1.value(bytes[matrix][row * k + at / 2] >> (at % 2 * 4) & 15) * 2f64.powi(power)
        };
        (0..side * k).map(|at| element((at / k, at % k))).collect()
    });
    let mut c = vec![UNTOUCHED; side * k];
    let mut arguments = bytes.map(Argument::Buffer).to_vec();
    arguments.extend([Bf16.buffer(&c), size(k)]);
    for (i, j) in (0..side * side).map(|at| (at / side, at % side)) {
        c[i * k + j] = (0..k).map(|at| a[i * k + at] * b[j * k + at]).sum();
    }
    Trial { grid: [tiles; 2], arguments, outputs: vec![Output(4, Bf16.rounded(&c), 0.0, 0.0)] }
}

fn flash(kernel: &Kernel, thorough: bool) -> Trial {
    let (format, d, tile) = (format_of(kernel, 0), constant(kernel, "D"), constant(kernel, "BM"));
    let is_causal = kernel.entry["constants"]["CAUSAL"] == true;
    let (heads, length) = match (thorough, is_causal) {
        (true, true) => (2, 2 * tile),
        (true, false) => (2, tile + constant(kernel, "BN")),
        (false, _) => (1, constant(kernel, "BN")),
    };
    let (scale, head, mut rng) = (0.25, length * d, Rng::with_seed(8));
    let [q, k, v] = [(); 3].map(|()| format.random(&mut rng, heads * head, -2.0, 2.0));
    let (mut o, mut sums) = (vec![UNTOUCHED; heads * head], vec![UNTOUCHED; heads * length]);
    let mut arguments = [&q, &k, &v, &o].map(|values| format.buffer(values)).to_vec();
    arguments.extend([F32.buffer(&sums), float(scale), size(head), size(length)]);
    for (row, query) in q.chunks(d).enumerate() {
        let first = row / length * head;
        let seen = first..if is_causal { (row + 1) * d } else { first + head };
        let (mix, sum) = attend(query, &k[seen.clone()], &v[seen], scale.into());
        o[row * d..][..d].copy_from_slice(&mix);
        sums[row] = sum;
    }
    // The weights and the result are both rounded to the format.
    let outputs = vec![Output(3, o, 0.0, 2.0 * format.precision()), Output(4, sums, 1e-5, 1e-5)];
    Trial { grid: [length.div_ceil(tile), heads], arguments, outputs }
}
