//! The memory model and the memory intrinsics, from IR: run on the simulator, and compared with LLVM.
//!
//! Comparisons take a sample of their cases, or all of them if `GFXC_FULL` is set.

mod atomics;
mod buffers;
mod commands;
mod images;
mod listing;
mod marks;
mod model;
mod random_marks;
mod tables;
mod transfers;

use gfxc::sim::{self, Argument, Launch, Program};

/// A processor and its features.
type Target = (&'static str, &'static str);

const PROCESSORS: [&str; 12] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1151", "gfx1201", "gfx1250",
];

fn targets() -> impl Iterator<Item = Target> + Clone {
    PROCESSORS.into_iter().map(|processor| (processor, ""))
}

fn is_full() -> bool {
    std::env::var_os("GFXC_FULL").is_some()
}

/// About one case in `rate`, and others for each `seed`.
fn sample<T>(mut cases: Vec<T>, rate: usize, seed: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    cases.retain(|_| is_full() || random.usize(..rate) == 0);
    cases
}

fn options((processor, features): Target) -> gfxc::Options {
    gfxc::Options::new().processor(processor).features(features)
}

#[track_caller]
fn assembly(ir: &str, target: Target) -> String {
    let text = gfxc::compile(ir, &options(target).emit(gfxc::Emit::Assembly));
    let text = text.unwrap_or_else(|error| {
        let line = error.line().and_then(|line| ir.lines().nth(line - 1));
        panic!("{target:?}: {error}\n{}", line.unwrap_or_default())
    });
    String::from_utf8(text).unwrap()
}

/// Checks that a kernel with this body is refused at its last line, with all of `words`.
#[track_caller]
fn refused(processor: &'static str, body: &str, words: &[&str]) {
    let parameters = "ptr addrspace(1) %g, ptr addrspace(3) %l, ptr addrspace(8) %r, i32 %n";
    let ir = format!("define amdgpu_kernel void @k({parameters}) {{\n{body}\nret void\n}}");
    let error = gfxc::compile(&ir, &options((processor, ""))).expect_err(body);
    assert!(words.iter().all(|word| error.message().contains(word)), "{body}\n{error}");
    assert_eq!(error.line(), Some(1 + body.lines().count()), "{error}");
}

/// Runs `@k` as one workgroup of `lanes`, and gives back its buffers.
fn run_code(code: &[u8], lanes: u32, buffers: &[&[u32]]) -> Result<Vec<Vec<u32>>, sim::Error> {
    let bytes = |dwords: &&[u32]| dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect();
    let mut arguments: Vec<_> = buffers.iter().map(bytes).map(Argument::Buffer).collect();
    let launch = Launch::new([1; 3], [lanes, 1, 1]);
    gfxc_tests::opcodes::record(&Program::load(code)?.run("k", &launch, &mut arguments)?);
    let dwords = |argument: &Argument| {
        argument.bytes().as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
    };
    Ok(arguments.iter().map(dwords).collect())
}

#[track_caller]
fn compiled(ir: &str, target: Target) -> Vec<u8> {
    gfxc::compile(ir, &options(target)).unwrap_or_else(|error| panic!("{target:?}: {error}\n{ir}"))
}

#[track_caller]
fn run(ir: &str, target: Target, lanes: u32, buffers: &[&[u32]]) -> Vec<Vec<u32>> {
    let outcome = run_code(&compiled(ir, target), lanes, buffers);
    outcome.unwrap_or_else(|error| panic!("{target:?}: {error}\n{ir}"))
}

fn wave_size((processor, features): Target) -> u32 {
    if processor.starts_with("gfx9") || features.contains("wavefrontsize64") { 64 } else { 32 }
}

/// The last word of a buffer resource for plain 32-bit data, with its size in bytes.
fn resource_flags((processor, _): Target) -> u32 {
    match processor {
        "gfx1250" => 0,
        _ if processor.starts_with("gfx9") => 0x27000,
        _ => 0x31027000,
    }
}
