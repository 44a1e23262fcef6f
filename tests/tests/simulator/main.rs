//! The simulator on code that LLVM compiled: its entry states, calls, memory and waits.

mod arithmetic;
mod features;
mod waits;

use gfxc::sim::{Argument, Error, Launch, Program};
use gfxc_tests::{Llvm, run, run_with_input};

/// One processor for each distinct set of opcodes.
const PROCESSORS: [&str; 12] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1151", "gfx1201", "gfx1250",
];

fn link(llvm: Llvm, object: &[u8]) -> Program {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.o"), folder.path().join("out.hsaco"));
    std::fs::write(&input, object).unwrap();
    run(llvm.command("ld.lld").arg("-shared").arg(&input).arg("-o").arg(&output)).unwrap();
    Program::load(&std::fs::read(output).unwrap()).unwrap()
}

/// The assembly or the object that clang makes of OpenCL C.
fn clang(llvm: Llvm, processor: &str, flags: &str, source: &str) -> Vec<u8> {
    let mut command = llvm.command("clang");
    command.args(["-x", "cl", "-cl-std=CL2.0", "-nogpulib", "--target=amdgcn-amd-amdhsa"]);
    command.arg(format!("-mcpu={processor}")).args(flags.split_whitespace()).args(["-", "-o", "-"]);
    run_with_input(&mut command, source.as_bytes()).unwrap()
}

fn buffer(values: impl IntoIterator<Item = u32>) -> Argument {
    Argument::Buffer(values.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// The first argument after the run.
fn results(
    program: &Program,
    kernel: &str,
    launch: &Launch,
    arguments: &mut [Argument],
) -> Result<Vec<u32>, Error> {
    gfxc_tests::opcodes::record(&program.run(kernel, launch, arguments)?);
    Ok(arguments[0].bytes().as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect())
}
