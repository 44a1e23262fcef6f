//! Real IR, unedited, and the examples: each compiles, and LLVM's tools find no fault in the result.

use std::path::PathBuf;

use gfxc_tests::{Input, Llvm, compare, shared};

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
    check(&inputs);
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
    check(&inputs);
}
