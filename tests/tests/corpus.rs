//! Real IR, unedited, and the examples: each compiles, and LLVM's tools find no fault in the result.

use std::path::PathBuf;

use gfxc_tests::{Input, Llvm, compare, shared};

/// Otherwise a sample is taken, since the judge is slow.
fn is_full() -> bool {
    std::env::var_os("GFXC_FULL").is_some()
}

fn check(inputs: &[Input]) {
    let (Some(llvm), Some(judge)) = (Llvm::find(), shared::find("tools/judge")) else { return };
    let problems = compare::check_inputs(llvm, &judge, inputs);
    assert!(problems.is_empty(), "{} files fail:\n{}", problems.len(), problems.join("\n"));
}

fn check_corpus(producer: &str, count: usize, wanted: fn(&str) -> bool) {
    let Some(files) = shared::corpus(producer) else { return };
    let is_wanted = |path: &&PathBuf| wanted(&path.file_name().unwrap().to_string_lossy());
    let inputs: Vec<_> =
        files.iter().filter(is_wanted).map(|path| Input::read(path, None).unwrap()).collect();
    assert_eq!(inputs.len(), count);
    check(&Vec::from_iter(inputs.into_iter().step_by(if is_full() { 1 } else { 7 })));
}

#[test]
fn triton_vadd_softmax_and_layernorm() {
    check_corpus("triton", 30, |name| {
        let kernel = name.split('.').next().unwrap().trim_end_matches("_buf");
        ["vadd", "softmax", "layernorm"].contains(&kernel)
    });
}

#[test]
fn tinygrad_f32() {
    check_corpus("tinygrad", 80, |name| name.contains("_f32_"));
}

#[test]
fn examples_on_every_processor() {
    let files = shared::ir_files(&[shared::checkout().join("examples")]).unwrap();
    let on = |processor| files.iter().map(move |path| Input::read(path, Some(processor)).unwrap());
    // One example loads 16 bytes into LDS, which only one processor can.
    let suits =
        |input: &Input| !input.path.ends_with("async_batches.ll") || input.processor == "gfx950";
    let inputs: Vec<_> = gfxc::processors().flat_map(on).filter(suits).collect();
    assert!(!inputs.is_empty());
    if is_full() {
        return check(&inputs);
    }
    // The processors take the examples in turn.
    let by_processor = inputs.chunk_by(|a, b| a.processor == b.processor).enumerate();
    by_processor.for_each(|(turn, own)| check(&own[turn % own.len()..][..1]));
}
