//! Triton's kernels against their formulas, worked in `f64`.
//!
//! Triton is told that sizes are multiples of 16. Those here end inside a block and inside a wave.
//! Rows are followed by padding that must stay as it was.

use fastrand::Rng;
use gfxc_tests::Problem;
use gfxc_tests::launch::{Argument, Launch, Results, Shape};

use crate::numbers::Format::{F16, F32};
use crate::numbers::compare;
use crate::{Kernel, check_corpus};

/// Elements that one workgroup takes at a time.
const BLOCK: usize = 1024;
const ROWS: usize = 5;
const PADDING: usize = 32;
const UNTOUCHED: f64 = -77.0;

/// Both variants, for five processors.
fn check(name: &str, sizes: &[usize], check: fn(&Kernel, usize) -> Result<(), Problem>) {
    let is_wanted = |file: &str| file.trim_end_matches("_buf") == name;
    check_corpus("triton", 10, is_wanted, |kernel| {
        sizes.iter().try_for_each(|&n| check(kernel, n))
    });
}

fn run(kernel: &Kernel, groups: usize, mut arguments: Vec<Argument>) -> Result<Results, Problem> {
    // Triton adds two pointers to scratch space, which these kernels do not use.
    arguments.extend(vec![Argument::Scalar(vec![0; 8]); 2]);
    let launch = Launch {
        kernel: kernel.name().into(),
        shape: Shape { grid: [groups as u32, 1, 1], block: kernel.extent("block") },
        dynamic_lds: kernel.entry["lds_bytes"].as_u64().unwrap() as u32,
        arguments,
    };
    kernel.run("", &launch)
}

fn size(value: usize) -> Argument {
    Argument::Scalar((value as u32).to_le_bytes().into())
}

#[test]
fn vadd() {
    check("vadd", &[16, BLOCK, 3 * BLOCK + 336], |kernel, n| {
        let mut rng = Rng::with_seed(1);
        let [x, y] = [(); 2].map(|()| F32.random(&mut rng, n, -100.0, 100.0));
        let mut sums = vec![UNTOUCHED; n + PADDING];
        let arguments = vec![F32.buffer(&x), F32.buffer(&y), F32.buffer(&sums), size(n)];
        let results = run(kernel, n.div_ceil(BLOCK), arguments)?;
        for i in 0..n {
            sums[i] = (x[i] as f32 + y[i] as f32).into();
        }
        compare("o", &sums, &F32.read(&results[2]), 0.0, 0.0)
    });
}

#[test]
fn softmax() {
    check("softmax", &[16, 784, BLOCK], |kernel, n| {
        let stride = n + PADDING;
        // Without the row's maximum taken off, these would overflow.
        let x = F32.random(&mut Rng::with_seed(2), ROWS * stride, 90.0, 100.0);
        let mut shares = vec![UNTOUCHED; x.len()];
        let results =
            run(kernel, ROWS, vec![F32.buffer(&shares), F32.buffer(&x), size(stride), size(n)])?;
        for (shares, x) in shares.chunks_mut(stride).zip(x.chunks(stride)) {
            let total: f64 = x[..n].iter().map(|x| x.exp()).sum();
            (0..n).for_each(|i| shares[i] = x[i].exp() / total);
        }
        compare("o", &shares, &F32.read(&results[0]), 1e-5, 0.0)
    });
}

#[test]
fn layernorm() {
    check("layernorm", &[16, BLOCK, 2 * BLOCK + 336], |kernel, n| {
        let (stride, epsilon, mut rng) = (n + PADDING, 0.125f32, Rng::with_seed(3));
        let x = F16.random(&mut rng, ROWS * stride, -1.0, 5.0);
        let [weight, bias] = [(); 2].map(|()| F16.random(&mut rng, n, -2.0, 2.0));
        let mut y = vec![UNTOUCHED; x.len()];
        let (mut means, mut scales) = ([UNTOUCHED; ROWS], [UNTOUCHED; ROWS]);
        let mut arguments = [&x, &y, &weight, &bias].map(|values| F16.buffer(values)).to_vec();
        arguments.extend([F32.buffer(&means), F32.buffer(&scales), size(stride), size(n)]);
        arguments.push(Argument::Scalar(epsilon.to_le_bytes().into()));
        let results = run(kernel, ROWS, arguments)?;

        for (row, (y, x)) in y.chunks_mut(stride).zip(x.chunks(stride)).enumerate() {
            let mean = x[..n].iter().sum::<f64>() / n as f64;
            let variance = x[..n].iter().map(|x| (x - mean).powi(2)).sum::<f64>() / n as f64;
            let scale = 1.0 / (variance + f64::from(epsilon)).sqrt();
            (0..n).for_each(|i| y[i] = (x[i] - mean) * scale * weight[i] + bias[i]);
            (means[row], scales[row]) = (mean, scale);
        }
        compare("mean", &means, &F32.read(&results[4]), 1e-5, 0.0)?;
        compare("rstd", &scales, &F32.read(&results[5]), 1e-5, 0.0)?;
        // Rounding to half precision costs up to 2^-11.
        compare("y", &y, &F16.read(&results[1]), 5e-4, 1e-5)
    });
}
