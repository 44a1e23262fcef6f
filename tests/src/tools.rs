//! Finds LLVM's tools and runs commands.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::{env, thread};

/// What went wrong, for a person to read.
pub type Problem = String;

const LLVM_VERSION: u32 = 22;
const LLVM_TOOLS: [&str; 8] =
    ["llc", "opt", "lli", "clang", "llvm-mc", "llvm-readelf", "llvm-objdump", "ld.lld"];

/// Says that a test is skipped for want of `what`.
///
/// # Panics
/// If `GFXC_REQUIRE_LLVM` is 1.
pub fn skip<T>(what: &str) -> Option<T> {
    let required = env::var_os("GFXC_REQUIRE_LLVM").is_some_and(|value| value == "1");
    assert!(!required, "GFXC_REQUIRE_LLVM is set, but {what} is missing");
    // The test harness hides what `eprintln!` writes.
    let _ = writeln!(std::io::stderr(), "skipped: {what} is missing");
    None
}

/// Proof that LLVM 22's tools are on the path, under Debian's names (`llc-22`).
#[derive(Clone, Copy)]
pub struct Llvm(());

impl Llvm {
    /// `None`, after [`skip`], if a tool is missing.
    pub fn find() -> Option<Llvm> {
        Llvm::require().map_or_else(|missing| skip(&missing), Some)
    }

    /// The error is the name of a missing tool.
    pub fn require() -> Result<Llvm, String> {
        let folders: Vec<PathBuf> =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let mut names = LLVM_TOOLS.iter().map(|tool| format!("{tool}-{LLVM_VERSION}"));
        let missing = names.find(|name| !folders.iter().any(|folder| folder.join(name).is_file()));
        missing.map_or(Ok(Llvm(())), Err)
    }

    /// `tool` has no version: `llvm-mc`.
    pub fn command(self, tool: &str) -> Command {
        Command::new(format!("{tool}-{LLVM_VERSION}"))
    }

    pub fn llc(self, processor: &str, features: &str) -> Command {
        let mut command = self.command("llc");
        command.args(["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={processor}")]);
        command.arg(format!("-mattr={features}"));
        command
    }

    pub fn mc(self, processor: &str, features: &str) -> Command {
        let mut command = self.command("llvm-mc");
        command.args(["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={processor}")]);
        command.arg(format!("-mattr={features}"));
        command
    }

    /// A relocatable object.
    pub fn assemble(self, processor: &str, features: &str, text: &str) -> Result<Vec<u8>, Problem> {
        let mut command = self.mc(processor, features);
        run_with_input(command.args(["-filetype=obj", "-o", "-"]), text.as_bytes())
    }

    /// The code object made from a relocatable object.
    pub fn link(self, object: &[u8]) -> Result<Vec<u8>, Problem> {
        let mut file = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?;
        file.write_all(object).map_err(|error| error.to_string())?;
        run(self.command("ld.lld").args(["-shared", "-o", "-"]).arg(file.path()))
    }
}

/// The standard output of a command that succeeds and prints nothing on standard error.
pub fn run(command: &mut Command) -> Result<Vec<u8>, Problem> {
    let output = command.output();
    quiet_success(command, output)
}

/// As [`run`], with `input` on standard input.
pub fn run_with_input(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, Problem> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = child.and_then(|mut child| {
        let mut pipe = child.stdin.take().expect("it is piped");
        thread::scope(|scope| {
            // A command that stops reading says why in its output.
            scope.spawn(move || pipe.write_all(input));
            child.wait_with_output()
        })
    });
    quiet_success(command, output)
}

fn quiet_success(command: &Command, output: std::io::Result<Output>) -> Result<Vec<u8>, Problem> {
    const LINES_SHOWN: usize = 12;
    let program = command.get_program().to_string_lossy();
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    if output.status.success() && output.stderr.is_empty() {
        return Ok(output.stdout);
    }
    let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
    let said = String::from_utf8_lossy(said);
    let lines: Vec<_> = said.lines().take(LINES_SHOWN).collect();
    Err(format!("{program} ({}):\n{}", output.status, lines.join("\n")))
}
