//! Real kernels, unedited: each is compiled by gfxc, run on the simulator, and compared with a
//! reference that uses nothing of gfxc.

mod numbers;
mod tinygrad;
mod triton;

use std::fs;

use gfxc_tests::launch::{Launch, Results};
use gfxc_tests::simulate::simulate;
use gfxc_tests::{Input, Problem, parallel, shared};
use serde_json::Value;

/// A file of the corpus.
struct Kernel {
    input: Input,
    /// Its entry in the producer's `index.json`.
    entry: Value,
}

impl Kernel {
    fn name(&self) -> &str {
        self.entry["kernel"].as_str().unwrap()
    }

    /// `key` is `grid` or `block`.
    fn extent(&self, key: &str) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.entry[key][axis].as_u64().unwrap() as u32)
    }

    fn run(&self, features: &str, launch: &Launch) -> Result<Results, Problem> {
        let options = self.input.options().features(features);
        let object = gfxc::compile(&self.input.text, &options).map_err(|e| e.to_string())?;
        simulate(&object, launch, 1).map_err(|error| error.to_string())
    }
}

/// Checks the files whose name, up to the first dot, is `wanted`. There must be `count` of them.
fn check_corpus(
    producer: &str,
    count: usize,
    wanted: impl Fn(&str) -> bool,
    check: impl Fn(&Kernel) -> Result<(), Problem> + Sync,
) {
    let Some(mut files) = shared::corpus(producer) else { return };
    let index = fs::read(files[0].with_file_name("index.json")).unwrap();
    let index: Value = serde_json::from_slice(&index).unwrap();
    files.retain(|path| {
        wanted(path.file_name().unwrap().to_str().unwrap().split('.').next().unwrap())
    });
    assert_eq!(files.len(), count);
    let problems = parallel::map(&files, |path| {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let kernel = Kernel { input: Input::read(path, None).unwrap(), entry: index[stem].clone() };
        check(&kernel).err().map(|problem| format!("{stem}: {problem}"))
    });
    let problems: Vec<_> = problems.into_iter().flatten().collect();
    assert!(problems.is_empty(), "{} files fail:\n{}", problems.len(), problems.join("\n"));
}
