//! tinygrad's kernels, with `llc`'s code as LLVM's. The reference is the same IR compiled by clang
//! for the host, or the formula where the IR has matrix instructions.

use std::collections::HashMap;
use std::sync::Mutex;

use fastrand::Rng;
use gfxc_tests::host::Host;
use gfxc_tests::launch::{Argument, Launch, Results, Shape};
use gfxc_tests::{Llvm, Problem, run_with_input};

use crate::numbers::{Format, attend, compare};
use crate::{COMPILERS, Kernel, check_corpus, run_both};

/// The index gives no sizes, so each argument is as long as any kernel needs it. The first is the
/// output.
const ELEMENTS: [usize; 6] = [1 << 16, 1 << 18, 1 << 19, 1 << 16, 1 << 16, 1 << 16];
const FEATURES: &str = "+cumode";
const SHORT: [&str; 2] = ["half", "bfloat"];
const FILES: usize = 316;

#[test]
fn first_workgroups_of_some_kernels() {
    let turn = std::cell::Cell::new(0);
    // There are four processors, so this takes each in turn.
    check_kernels(FILES.div_ceil(13), |_| turn.replace(turn.get() + 1) % 13 == 0, 2);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn every_kernel() {
    check_kernels(FILES, |_| true, u32::MAX);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn every_matrix_product() {
    let cases = ["matmul_f16_0.", "matmul_bf16_0.", "matmul_f16_acc32_0.", "matmul_i8_0."];
    check_corpus("tinygrad", 16, |file| cases.iter().any(|case| file.starts_with(case)), matmul);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn every_attention() {
    let is_first = |file: &str| file.starts_with("attention") && file.contains("_0.");
    check_corpus("tinygrad", 12, is_first, attention);
}

impl Kernel<'_> {
    fn ir(&self) -> &str {
        str::from_utf8(&self.input.text).unwrap()
    }

    /// The type that each parameter points to.
    fn parameters(&self) -> impl Iterator<Item = &str> {
        let line = self.ir().lines().find(|line| line.starts_with("define")).unwrap();
        let list = line.split_once('(').unwrap().1;
        list.split(", ").map(|parameter| parameter.split_once('*').unwrap().0)
    }

    fn format(&self, parameter: usize) -> Format {
        Format::named(self.parameters().nth(parameter).unwrap())
    }

    /// At most `groups` workgroups along each axis.
    fn launch(&self, groups: u32, arguments: Vec<Argument>) -> Launch {
        let grid = self.extent("grid").map(|count| count.min(groups));
        let shape = Shape { grid, block: self.extent("block") };
        Launch { kernel: self.name().into(), shape, dynamic_lds: 0, arguments }
    }

    /// The host has no matrix instructions, and no library that converts 16-bit floats.
    fn runs_on_host(&self) -> bool {
        self.entry["tensor_cores"] == false && !self.parameters().any(|name| SHORT.contains(&name))
    }

    /// tinygrad optimizes its IR first, which also removes the `alloca`s that the verifier refuses.
    fn run(&self, launch: &Launch) -> Result<[Results; 2], Problem> {
        let mut opt = self.llvm.command("opt");
        opt.args(["-O2", "-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={}", self.input.processor)]);
        let optimized =
            run_with_input(opt.args(["-disable-verify", "-f", "-o", "-"]), &self.input.text)?;
        let mut llc = self.llvm.llc(&self.input.processor, FEATURES);
        let object = run_with_input(llc.args(["-filetype=obj", "-o", "-"]), &optimized)?;
        run_both(&[self.compile(FEATURES)?, self.llvm.link(&object)?], launch, self.runs_on_host())
    }
}

fn check_kernels(count: usize, is_wanted: impl Fn(&str) -> bool, groups: u32) {
    let Some(llvm) = Llvm::find() else { return };
    let (host, made) = (Host::new(llvm).unwrap(), Mutex::new(HashMap::new()));
    check_corpus("tinygrad", count, is_wanted, |kernel| {
        let argument = |(at, name): (usize, &str)| {
            let format = Format::named(name);
            let range = match kernel.entry["op"].as_str().unwrap() {
                // Logarithms and roots need positive numbers, and `sin` has a second method above 30.
                op if op.starts_with("math") => (1, 60),
                "gather" if format.is_integer() => (0, 1000),
                "div_i32" | "mod_i64" if at == 2 => (-900, -1),
                _ if format.is_integer() && format != Format::I8 => (-1 << 30, 1 << 30),
                _ if format.is_integer() => (-128, 128),
                _ => (-2, 2),
            };
            let make = || {
                let (mut rng, (low, high)) = (Rng::with_seed(at as u64), range);
                format.buffer(&format.random(&mut rng, ELEMENTS[at], low.into(), high.into()))
            };
            made.lock().unwrap().entry((at, name.to_owned(), range)).or_insert_with(make).clone()
        };
        check(
            &host,
            kernel,
            &kernel.launch(groups, kernel.parameters().enumerate().map(argument).collect()),
        )
    });
}

fn check(host: &Host, kernel: &Kernel, launch: &Launch) -> Result<(), Problem> {
    let [ours, theirs] = kernel.run(launch)?;
    if !ours[1..].iter().eq(launch.arguments[1..].iter().map(Argument::bytes)) {
        return Err("an input was changed".into());
    }
    let format = kernel.format(0);
    let [before, ours, theirs] =
        [launch.arguments[0].bytes(), &ours[0], &theirs[0]].map(|bytes| format.read(bytes));

    // The IR lets each compiler fuse and approximate in its own way, and the error of a sum follows
    // the size of its terms, not of its result.
    let tolerance = match kernel.parameters().find(|name| SHORT.contains(name)) {
        Some(short) => 2.0 * Format::named(short).precision(),
        None if format == Format::F32 => 1e-5,
        None => 8.0 * format.precision(),
    };
    let written = theirs.iter().zip(before).filter(|&(&new, old)| new != old);
    let mut sizes: Vec<f64> = written.map(|(new, _)| new.abs()).filter(|s| s.is_finite()).collect();
    assert!(!sizes.is_empty(), "{} writes nothing", kernel.case());
    sizes.sort_by(f64::total_cmp);
    let slack = tolerance * sizes[sizes.len() * 3 / 4];
    compare("against LLVM, data0", &theirs, &ours, tolerance, slack)?;

    if !kernel.runs_on_host() {
        return Ok(());
    }
    let source = for_host(kernel.ir(), kernel.name(), launch.arguments.len());
    let expected = format.read(&host.run_ir(&source, launch)?[0]);
    compare("LLVM's data0", &expected, &theirs, tolerance, slack)?;
    compare("gfxc's data0", &expected, &ours, tolerance, slack)
}

fn matmul(kernel: &Kernel) -> Result<(), Problem> {
    let (result, operand, mut rng) = (kernel.format(0), kernel.format(1), Rng::with_seed(1));
    let side = if operand.is_integer() { 128 } else { 256 };
    // Without a matrix instruction, the IR multiplies bytes before it widens them.
    let [a, b] = [(); 2].map(|()| match operand.is_integer() {
        true => operand.random(&mut rng, side * side, -11.0, 11.0),
        false => operand.factors(&mut rng, side * side),
    });
    let element =
        |at: usize| (0..side).map(|k| a[at - at % side + k] * b[k * side + at % side]).sum();
    let expected = result.rounded(&Vec::from_iter((0..side * side).map(element)));
    let arguments = vec![result.buffer(&a), operand.buffer(&a), operand.buffer(&b)];
    let results = kernel.run(&kernel.launch(u32::MAX, arguments))?;
    let mut sides = COMPILERS.iter().zip(results);
    sides.try_for_each(|(name, it)| compare(name, &expected, &result.read(&it[0]), 0.0, 0.0))
}

/// Runs the four kernels of causal attention in turn: scores, their maxima, their sums, the output.
fn attention(first: &Kernel) -> Result<(), Problem> {
    const SIDE: usize = 64;
    let (format, mut rng) = (first.format(1), Rng::with_seed(2));
    let [q, k, v] = [(); 3].map(|()| format.random(&mut rng, 8 * SIDE * SIDE, -2.0, 2.0));
    let row = |(row, query): (usize, &[f64])| {
        let seen = (row - row % SIDE) * SIDE..(row + 1) * SIDE;
        attend(query, &k[seen.clone()], &v[seen], 0.125).0
    };
    let expected: Vec<f64> = q.chunks(SIDE).enumerate().flat_map(row).collect();

    let mut made: Vec<Argument> = Vec::new();
    for step in 0..4 {
        let kernel = first.sibling(&first.case().replace("_0", &format!("_{step}")));
        let mut arguments = vec![kernel.format(0).buffer(&q)];
        arguments.extend(made.iter().cloned());
        let inputs = [vec![&q, &k], vec![], vec![], vec![&v]];
        arguments.extend(inputs[step].iter().map(|values| format.buffer(values)));
        let [mut ours, _] = kernel.run(&kernel.launch(u32::MAX, arguments))?;
        made.push(Argument::Buffer(ours.swap_remove(0)));
    }
    let slack = (4.0 * format.precision()).max(1e-5);
    compare("the output", &expected, &format.read(made[3].bytes()), 0.0, slack)
}

/// Turns AMDGPU intrinsics into calls to the host's harness, and adds its entry point.
fn for_host(ir: &str, kernel: &str, buffers: usize) -> String {
    let mut ir = ir.replace("amdgpu_kernel ", "").replace("llvm.amdgcn.s.barrier", "host_barrier");
    for (axis, name) in ["x", "y", "z"].iter().enumerate() {
        for id in ["item", "group"] {
            let intrinsic = format!("@llvm.amdgcn.work{id}.id.{name}()");
            ir = ir.replace(&intrinsic, &format!("@host_{id}_id(i32 {axis})"));
        }
    }
    ir += "
declare i32 @host_item_id(i32)
declare i32 @host_group_id(i32)
declare void @host_barrier()
define void @host_entry(ptr %arguments) {
";
    for n in 0..buffers {
        ir += &format!("  %at{n} = getelementptr ptr, ptr %arguments, i32 {n}\n");
        ir += &format!("  %buffer{n} = load ptr, ptr %at{n}\n");
    }
    let arguments: Vec<_> = (0..buffers).map(|n| format!("ptr %buffer{n}")).collect();
    ir + &format!("  call void @{kernel}({})\n  ret void\n}}\n", arguments.join(", "))
}
