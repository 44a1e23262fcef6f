//! The IR passes, judged from outside: LLVM verifies what they make, and the host runs it.

mod front_ends;
mod programs;

use gfxc_ir::Module;
use gfxc_tests::{Llvm, run, run_with_input, shared};
use std::path::PathBuf;

/// Prints what `i64 @run(i64)` gives for a few arguments.
const DRIVER: &str = r#"
@format = private constant [5 x i8] c"%lx\0A\00"
declare i32 @printf(ptr, ...)
define i32 @main() {
entry:
  br label %next
next:
  %count = phi i64 [ 0, %entry ], [ %more, %next ]
  %seed = mul i64 %count, 7046029254386353131
  %result = call i64 @run(i64 %seed)
  call i32 (ptr, ...) @printf(ptr @format, i64 %result)
  %more = add i64 %count, 1
  %done = icmp eq i64 %more, 24
  br i1 %done, label %end, label %next
end:
  ret i32 0
}
"#;

fn prepared(name: &str, text: &[u8]) -> Module {
    let result = gfxc_ir::parse(text).and_then(|mut module| {
        gfxc_ir::prepare(
            &mut module,
            gfxc_ir::AtomicSupport::INTEGERS,
            gfxc_ir::Inlining::Everything,
        )
        .map(|()| module)
    });
    result.unwrap_or_else(|error| panic!("{name}:{}: {error}", error.line_and_column(text).0))
}

fn results_on_host(llvm: Llvm, name: &str, text: &str) -> String {
    let program = [text, DRIVER].concat();
    let output = run_with_input(llvm.command("lli").arg("-O0"), program.as_bytes());
    String::from_utf8(output.unwrap_or_else(|problem| panic!("{name}: {problem}"))).unwrap()
}

fn clang(llvm: Llvm, source: &str, options: &[&str]) -> Vec<u8> {
    let path: PathBuf = [env!("CARGO_MANIFEST_DIR"), "tests/ir", source].iter().collect();
    run(llvm.command("clang").args(["-S", "-emit-llvm", "-o", "-"]).args(options).arg(path))
        .unwrap()
}

fn assert_llvm_accepts(llvm: Llvm, name: &str, module: &Module) {
    let mut opt = llvm.command("opt");
    opt.args(["-passes=verify", "-disable-output", "-mtriple=amdgcn-amd-amdhsa"]);
    run_with_input(&mut opt, module.to_string().as_bytes())
        .unwrap_or_else(|problem| panic!("{name}: {problem}"));
}

/// `GFXC_SEEDS` asks for more programs.
#[test]
fn random_programs_keep_their_results() {
    let Some(llvm) = Llvm::find() else { return };
    let mut fully_promoted = 0;
    for seed in 0..std::env::var("GFXC_SEEDS").map_or(25, |count| count.parse().unwrap()) {
        let (name, before) = (format!("seed {seed}"), programs::generate(seed));
        let after = prepared(&name, before.as_bytes()).to_string();
        assert_eq!(
            results_on_host(llvm, &name, &before),
            results_on_host(llvm, &name, &after),
            "{name}"
        );
        fully_promoted += usize::from(!after.contains("alloca"));
    }
    assert!(fully_promoted > 0);
}

#[test]
fn c_for_the_device_computes_what_c_for_the_host_does() {
    let Some(llvm) = Llvm::find() else { return };
    let host = String::from_utf8(clang(llvm, "mixed.c", &["-O1"])).unwrap();
    let expected = results_on_host(llvm, "host", &host);
    for level in ["-O0", "-O1", "-O3"] {
        let options = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-g", level];
        let mut module = prepared(level, &clang(llvm, "mixed.c", &options));
        assert_eq!(module.functions.len(), 1);
        module.triple = None;
        module.functions[0].attributes = Default::default();
        let text = module.to_string();
        assert!(
            text.matches("alloca").count() <= 1,
            "only the array with a dynamic index may stay at {level}"
        );
        assert_eq!(results_on_host(llvm, level, &text), expected, "{level}");
    }
}

#[test]
fn hip_and_opencl_from_clang_are_read() {
    let Some(llvm) = Llvm::find() else { return };
    let hip = ["--offload-device-only", "--offload-arch=gfx942", "-nogpuinc"];
    let opencl = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-cl-std=CL2.0"];
    for (source, options) in [("kernels.hip", hip), ("kernels.cl", opencl)] {
        for level in ["-O0", "-O2"] {
            let name = format!("{source} {level}");
            let module = prepared(
                &name,
                &clang(llvm, source, &[&options[..], &["-nogpulib", "-g", level]].concat()),
            );
            assert_llvm_accepts(llvm, &name, &module);
            for kernel in module.functions.iter().filter(|function| function.is_kernel()) {
                let accesses =
                    kernel.blocks.iter().flatten().filter(|&&id| kernel[id].op.access().is_some());
                let mut pointers =
                    accesses.map(|&id| kernel.type_of(&module.constants, kernel.operands(id)[0]));
                assert!(
                    pointers.all(|ty| ty != gfxc_ir::Type::PTR),
                    "{name}: {}",
                    module.display_function(kernel)
                );
            }
        }
    }
}

#[test]
fn llvm_accepts_the_prepared_corpus() {
    let Some(llvm) = Llvm::find() else { return };
    for producer in ["tinygrad", "triton"] {
        let Some(files) = shared::corpus(producer) else { return };
        for path in files {
            let name = path.display().to_string();
            let mut module = prepared(&name, &std::fs::read(&path).unwrap());
            module.triple = None;
            // Some intrinsics are newer than LLVM 22, or spelt loosely. As plain functions they pass.
            let text = module.to_string().replace("@llvm.", "@intrinsic.");
            assert!(!text.contains("alloca"), "{name}");
            let mut opt = llvm.command("opt");
            run_with_input(opt.args(["-passes=verify", "-disable-output"]), text.as_bytes())
                .unwrap_or_else(|problem| panic!("{name}: {problem}"));
        }
    }
}
