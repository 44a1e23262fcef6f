//! Runs the generator over the descriptions in this folder and those that `GFXC_TARGETS` names.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use gfxc_generator::{RustFile, TARGETS_VARIABLE, description_folders};
use gfxc_tdl::{Diagnostics, Sources};

fn main() -> ExitCode {
    // A build script runs in its package, but a relative folder means one from where cargo was run.
    let invoked_in = PathBuf::from(env::var_os("PWD").unwrap_or_default());
    let folders = description_folders(&cargo_path("CARGO_MANIFEST_DIR"));
    let folders: Vec<_> = folders.iter().map(|folder| invoked_in.join(folder)).collect();
    println!("cargo::rerun-if-env-changed={TARGETS_VARIABLE}");
    folders.iter().for_each(|folder| watch(folder));

    let mut sources = Sources::new();
    match generate(&folders, &mut sources) {
        Ok(files) => {
            sources.paths().for_each(watch);
            files.iter().for_each(write_if_changed);
            ExitCode::SUCCESS
        }
        Err(errors) => {
            eprint!("{}", errors.render(&sources));
            ExitCode::FAILURE
        }
    }
}

fn generate(folders: &[PathBuf], sources: &mut Sources) -> Result<Vec<RustFile>, Diagnostics> {
    folders.iter().try_for_each(|folder| sources.add_folder(folder))?;
    let records = gfxc_tdl::load(sources)?;
    gfxc_generator::generate(&records)
}

fn cargo_path(variable: &str) -> PathBuf {
    env::var_os(variable).expect("cargo sets this for build scripts").into()
}

/// Cargo watches everything under a folder, so it notices new files too.
fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn write_if_changed(file: &RustFile) {
    let path = cargo_path("OUT_DIR").join(file.name);
    if fs::read(&path).is_ok_and(|old| old == file.text.as_bytes()) {
        return;
    }
    if let Err(error) = fs::write(&path, &file.text) {
        panic!("cannot write {}: {error}", path.display());
    }
}
