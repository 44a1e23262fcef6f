//! Feature predicates: their forms, their answers, and the checks on guards.

mod answers;
mod guards;
mod invocable;

use gfxc::{Emit, OptLevel, Options};

const SDOT4: &str = "%dot = call i32 @llvm.amdgcn.sdot4(i32 %n, i32 %n, i32 %n, i1 false)
                     store i32 %dot, ptr addrspace(1) %out";
const SLEEP_VAR: &str = "call void @llvm.amdgcn.s.sleep.var(i32 %n)";

/// Spells out `is(X)`, `can(X)` and `has(X)`, each of which ends its line.
fn expand(text: &str) -> String {
    let forms = [
        ("= is(", "@llvm.amdgcn.processor.is(metadata !{!\""),
        ("= can(", "@llvm.amdgcn.is.invocable(metadata !{!\""),
        ("= has(", "@llvm.spv.named.boolean.spec.constant(i32 -1, i1 false, metadata !{!\"has."),
    ];
    let line = |line: &str| {
        let spelt = forms.iter().find_map(|(short, call)| {
            let (result, name) = line.split_once(short)?;
            Some(format!("{result}= call i1 {call}{}\"}})\n", name.strip_suffix(')')?))
        });
        spelt.unwrap_or_else(|| format!("{line}\n"))
    };
    text.lines().map(line).collect()
}

/// The body starts on line 2.
fn kernel(body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {{\n{body}\nret void }}\n")
}

/// `then` starts on line 4.
fn guarded(predicate: &str, then: &str) -> String {
    kernel(&format!(
        "%p = {predicate}\nbr i1 %p, label %on, label %off\non: {then}\nbr label %off\noff:"
    ))
}

#[derive(Debug, PartialEq)]
struct Outcome {
    /// The assembly, or the error.
    result: Result<String, String>,
    warnings: Vec<String>,
}

fn compile_with(text: &str, options: Options) -> Outcome {
    let mut warnings = Vec::new();
    let result =
        gfxc::compile_with_warnings(expand(text), &options.emit(Emit::Assembly), &mut warnings);
    Outcome {
        result: result
            .map(|bytes| String::from_utf8(bytes).unwrap())
            .map_err(|error| error.to_string()),
        warnings: warnings.iter().map(ToString::to_string).collect(),
    }
}

fn compile(text: &str, processor: &str) -> Outcome {
    compile_with(text, Options::new().processor(processor))
}

/// The assembly of a module that draws no warning. `-O0` must leave no branch either.
fn quiet(text: &str, processor: &str) -> String {
    let [_, optimised] = [OptLevel::None, OptLevel::Full].map(|level| {
        let Outcome { result, warnings } =
            compile_with(text, Options::new().processor(processor).opt_level(level));
        assert_eq!(warnings, [""; 0], "{text}");
        let assembly = result.unwrap_or_else(|error| panic!("{processor}: {error}\n{text}"));
        assert!(!assembly.contains("s_cbranch"), "{assembly}");
        assembly
    });
    optimised
}

#[track_caller]
fn assert_fails(text: &str, processor: &str, expected: &str) {
    let error = compile(text, processor).result.unwrap_err();
    assert!(error.contains(expected), "{error}\n{text}");
}
