//! Compiles a kernel for the host CPU with clang, and runs it there under `host.c`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::launch::{Launch, Results};
use crate::{Llvm, Problem, run, run_with_input};

pub struct Host {
    llvm: Llvm,
    folder: TempDir,
}

impl Host {
    pub fn new(llvm: Llvm) -> Result<Host, Problem> {
        let host = Host { llvm, folder: tempfile::tempdir().map_err(|error| error.to_string())? };
        let mut clang = llvm.command("clang");
        clang.args(["-O1", "-Wall", "-Wextra", "-Werror", "-c", "-xc", "-", "-o"]);
        run_with_input(clang.arg(host.harness()), include_bytes!("host.c"))?;
        Ok(host)
    }

    /// Runs C that defines `host_entry`. Undefined behaviour stops the run.
    pub fn run_c(&self, source: &str, launch: &Launch) -> Result<Results, Problem> {
        let flags = ["-ffp-contract=off", "-fsanitize=undefined", "-fsanitize-trap=undefined"];
        self.run("kernel.c", source, &flags, launch)
    }

    /// Runs LLVM IR that defines `host_entry`.
    pub fn run_ir(&self, source: &str, launch: &Launch) -> Result<Results, Problem> {
        self.run("kernel.ll", source, &[], launch)
    }

    fn harness(&self) -> PathBuf {
        self.folder.path().join("host.o")
    }

    fn run(
        &self,
        name: &str,
        source: &str,
        flags: &[&str],
        launch: &Launch,
    ) -> Result<Results, Problem> {
        let folder = tempfile::tempdir_in(&self.folder).map_err(|error| error.to_string())?;
        let [file, program] = [name, "kernel"].map(|name| folder.path().join(name));
        fs::write(&file, source).map_err(|error| error.to_string())?;
        let mut clang = self.llvm.command("clang");
        clang.args(["-O0", "-w"]).args(flags).arg(file).arg(self.harness());
        run(clang.args(["-lm", "-o"]).arg(&program))?;

        let mut input = Vec::new();
        let count = [launch.arguments.len() as u32];
        for word in [&launch.shape.grid[..], &launch.shape.block, &count].concat() {
            input.extend(word.to_le_bytes());
        }
        for argument in &launch.arguments {
            input.extend((argument.bytes().len() as u32).to_le_bytes());
            input.extend(argument.bytes());
        }
        let output = run_with_input(&mut Command::new(program), &input)?;
        let mut rest = &output[..];
        let sizes = launch.arguments.iter().map(|argument| argument.bytes().len());
        let results = sizes.map(|size| rest.split_off(..size).map(<[u8]>::to_vec));
        results.collect::<Option<_>>().ok_or_else(|| "the host's results are cut short".into())
    }
}
