//! tinygrad's kernels against the same IR, compiled by clang for the host.

use fastrand::Rng;
use gfxc_tests::host::Host;
use gfxc_tests::launch::{Argument, Launch, Shape};
use gfxc_tests::{Llvm, Problem};

use crate::numbers::Format::F32;
use crate::numbers::compare;
use crate::{Kernel, check_corpus};

/// The index gives no sizes, so each argument is as long as any kernel needs it. The first is the
/// output.
const ELEMENTS: [usize; 6] = [1 << 16, 1 << 18, 1 << 19, 1 << 16, 1 << 16, 1 << 16];

/// The IR lets each compiler fuse and approximate in its own way.
const TOLERANCE: f64 = 1e-5;

#[test]
fn first_workgroups_of_f32_kernels() {
    check_f32_kernels(2);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn whole_f32_kernels() {
    check_f32_kernels(u32::MAX);
}

/// Runs at most `groups` workgroups along each axis.
fn check_f32_kernels(groups: u32) {
    let Some(llvm) = Llvm::find() else { return };
    let host = Host::new(llvm).unwrap();
    let mut rng = Rng::with_seed(4);
    let mut buffers = |low, high| -> Vec<Argument> {
        ELEMENTS.map(|count| F32.buffer(&F32.random(&mut rng, count, low, high))).into()
    };
    // Logarithms and roots need positive numbers, and `sin` has a second method above 30.
    let (signed, positive) = (buffers(-2.0, 2.0), buffers(0.01, 60.0));
    let is_wanted = |file: &str| file.contains("_f32_");
    check_corpus("tinygrad", 80, is_wanted, |kernel| {
        let buffers = if kernel.entry["op"] == "math_f32" { &positive } else { &signed };
        let grid = kernel.extent("grid").map(|count| count.min(groups));
        check(&host, kernel, Shape { grid, block: kernel.extent("block") }, buffers)
    });
}

fn check(host: &Host, kernel: &Kernel, shape: Shape, buffers: &[Argument]) -> Result<(), Problem> {
    let ir = str::from_utf8(&kernel.input.text).unwrap();
    let count = ir.lines().find(|line| line.starts_with("define")).unwrap().matches('%').count();
    let launch = Launch {
        kernel: kernel.name().into(),
        shape,
        dynamic_lds: 0,
        arguments: buffers[..count].to_vec(),
    };
    let expected = host.run_ir(&for_host(ir, kernel.name(), count), &launch)?;
    let actual = kernel.run("+cumode", &launch)?;
    if actual[1..] != expected[1..] {
        return Err("an input was changed".into());
    }

    // The error of a sum follows the size of its terms, not of its result.
    let [before, expected, actual] =
        [buffers[0].bytes(), &expected[0], &actual[0]].map(|bytes| F32.read(bytes));
    let written = expected.iter().zip(before).filter(|&(&new, old)| new != old);
    let mut sizes: Vec<f64> = written.map(|(new, _)| new.abs()).filter(|s| s.is_finite()).collect();
    assert!(!sizes.is_empty(), "{} writes nothing on the host", kernel.name());
    sizes.sort_by(f64::total_cmp);
    compare("data0", &expected, &actual, TOLERANCE, TOLERANCE * sizes[sizes.len() * 3 / 4])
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
