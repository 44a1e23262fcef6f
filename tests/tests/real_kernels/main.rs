//! Real kernels, unedited. gfxc's code and LLVM's both run on the simulator. They are compared with
//! each other, and with a reference that uses nothing of gfxc.
//!
//! A plain run takes a sample of the files. The ignored tests take them all, or those whose names
//! contain `GFXC_KERNELS`.

mod numbers;
mod tinygrad;
mod triton;

use std::path::Path;
use std::{env, fs};

use gfxc_tests::launch::{Launch, Results};
use gfxc_tests::simulate::simulate_unrecorded;
use gfxc_tests::{Input, Llvm, Problem, parallel, shared};
use serde_json::Value;

/// Whose code each of a pair of results came from.
const COMPILERS: [&str; 2] = ["gfxc", "LLVM"];

/// A file of the corpus.
struct Kernel<'a> {
    input: Input,
    llvm: Llvm,
    /// The producer's `index.json`, and the file's entry there.
    index: &'a Value,
    entry: &'a Value,
}

impl<'a> Kernel<'a> {
    fn read(path: &Path, llvm: Llvm, index: &'a Value) -> Kernel<'a> {
        let entry = &index[path.file_stem().unwrap().to_str().unwrap()];
        Kernel { input: Input::read(path, None).unwrap(), llvm, index, entry }
    }

    /// The file for the same processor whose name starts with `case`.
    fn sibling(&self, case: &str) -> Kernel<'a> {
        let path = self.input.path.with_file_name(format!("{case}.{}.ll", self.input.processor));
        Kernel::read(&path, self.llvm, self.index)
    }

    /// The file's name, up to the first dot.
    fn case(&self) -> &str {
        self.input.path.file_name().unwrap().to_str().unwrap().split('.').next().unwrap()
    }

    fn name(&self) -> &str {
        self.entry["kernel"].as_str().unwrap()
    }

    /// `key` is `grid` or `block`.
    fn extent(&self, key: &str) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.entry[key][axis].as_u64().unwrap() as u32)
    }

    fn compile(&self, features: &str) -> Result<Vec<u8>, Problem> {
        let options = self.input.options().features(features);
        gfxc::compile(&self.input.text, &options).map_err(|error| error.to_string())
    }
}

/// Runs the code of each of the [`COMPILERS`]. It `has_reference` if more than the two are compared.
fn run_both(
    objects: &[Vec<u8>; 2],
    launch: &Launch,
    has_reference: bool,
) -> Result<[Results; 2], Problem> {
    let run = |at: usize| -> Result<Results, Problem> {
        let outcome = simulate_unrecorded(&objects[at], launch, 1);
        let (results, statistics) =
            outcome.map_err(|error| format!("{}: {error}", COMPILERS[at]))?;
        if has_reference {
            gfxc_tests::opcodes::record(&statistics);
        }
        Ok(results)
    };
    let theirs = run(1)?;
    Ok([run(0)?, theirs])
}

/// Checks the files whose name, without `.ll`, is `wanted`. There must be `count` of them.
fn check_corpus(
    producer: &str,
    count: usize,
    wanted: impl Fn(&str) -> bool,
    check: impl Fn(&Kernel) -> Result<(), Problem> + Sync,
) {
    let (Some(llvm), Some(mut files)) = (Llvm::find(), shared::corpus(producer)) else { return };
    let index = fs::read(files[0].with_file_name("index.json")).unwrap();
    let index: Value = serde_json::from_slice(&index).unwrap();
    let stem = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    files.retain(|path| wanted(&stem(path)));
    assert_eq!(files.len(), count);
    let part = env::var("GFXC_KERNELS").unwrap_or_default();
    files.retain(|path| stem(path).contains(&part));
    let problems = parallel::map(&files, |path| {
        let problem = check(&Kernel::read(path, llvm, &index)).err();
        problem.map(|problem| format!("{}: {problem}", stem(path)))
    });
    let problems: Vec<_> = problems.into_iter().flatten().collect();
    assert!(problems.is_empty(), "{} files fail:\n{}", problems.len(), problems.join("\n"));
}
