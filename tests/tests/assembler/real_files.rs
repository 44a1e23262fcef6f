//! What real compilers print assembles as their own assemblers have it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use gfxc::{Emit, Options};
use gfxc_tests::{Llvm, compare, run, shared};

use crate::round_trips::check_code_object;
use crate::{contents, relocatable, rounds};

/// The smallest files of Triton's, or with `GFXC_ROUNDS=4` all of them.
#[test]
fn triton_assembles_as_llvm_24_has_it() {
    let (Some(corpus), Some(llc24)) = (shared::corpus("triton"), shared::llc24()) else {
        return;
    };
    let mut files: Vec<PathBuf> = corpus.iter().map(|path| path.with_extension("s")).collect();
    files.sort_by_key(|path| path.metadata().unwrap().len());
    files.truncate(rounds(30));
    let folder = tempfile::tempdir().unwrap();
    for processor in gfxc::processors() {
        let own = files
            .iter()
            .filter(|path| path.to_string_lossy().ends_with(&format!(".{processor}.s")));
        if own.clone().next().is_none() {
            continue;
        }
        let mut command = Command::new(&llc24);
        command.args(["--assemble", &format!("-mcpu={processor}"), "--out-dir"]).arg(folder.path());
        run(command.args(own.clone())).unwrap();
        for path in own {
            let theirs =
                fs::read(folder.path().join(path.with_extension("o").file_name().unwrap()))
                    .unwrap();
            let ours =
                gfxc::assemble(fs::read(path).unwrap(), &Options::new().emit(Emit::Relocatable));
            let ours = ours.unwrap_or_else(|error| panic!("{}:{error}", path.display()));
            assert!(contents(&ours) == contents(&theirs), "{} differs", path.display());
            let text = gfxc::disassemble(&theirs).unwrap();
            assert!(!text.contains(".long"), "{} is not all decoded", path.display());
            let again = crate::assemble(&text, &Options::new().emit(Emit::Relocatable));
            assert!(contents(&again) == contents(&theirs), "{} comes back changed", path.display());
        }
    }
}

/// Calls, recursion, data and debug information make `llc` print most of what it can.
#[test]
fn clang_assembles_as_llvm_mc_has_it() {
    let Some(llvm) = Llvm::find() else { return };
    let source = shared::checkout().join("tests/tests/assembler/calls.cl");
    for processor in ["gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1100", "gfx1201", "gfx1250"] {
        let mut clang = llvm.command("clang");
        clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O1", "-g", "-S", "-o", "-"]);
        let text = run(clang.arg(format!("-mcpu={processor}")).arg(&source)).unwrap();
        let text = String::from_utf8(text).unwrap();
        let theirs = llvm.assemble(processor, "", &text).unwrap();
        let ours = gfxc::assemble(&text, &relocatable(processor))
            .unwrap_or_else(|error| panic!("{processor}: {error}"));
        assert!(contents(&ours) == contents(&theirs), "{processor}");
        let linked = llvm.link(&ours).unwrap();
        assert_eq!(
            compare::section(&linked, ".text"),
            compare::section(&llvm.link(&theirs).unwrap(), ".text")
        );
        check_code_object(&linked);
    }
}
