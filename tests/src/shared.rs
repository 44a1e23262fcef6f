//! The folder of reference material that comparisons use: real IR, instruction vectors and tools.
//! It is `../shared` from the checkout, or what `GFXC_SHARED` names.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::time::UNIX_EPOCH;
use std::{env, fs};

use crate::{run, skip};

/// The root of this checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is in a workspace")
}

/// Where a file of the shared folder would be.
pub fn path(relative: &str) -> PathBuf {
    let root = env::var_os("GFXC_SHARED").map_or_else(|| checkout().join("../shared"), Into::into);
    root.join(relative)
}

/// A file of the shared folder, such as `tools/judge`. `None`, after [`skip`], if it is missing.
pub fn find(relative: &str) -> Option<PathBuf> {
    let path = path(relative);
    if path.exists() { Some(path) } else { skip(&path.display().to_string()) }
}

/// LLVM 24's code generator. It installs itself on first use and says so, which is got out of the way here.
pub fn llc24() -> Option<PathBuf> {
    static FIRST_USE: Once = Once::new();
    let tool = find("tools/llc24")?;
    FIRST_USE.call_once(|| _ = Command::new(&tool).args(["-mcpu=gfx900", "-"]).output());
    Some(tool)
}

/// A folder with the contents of an archive such as `corpus/triton.tar.xz`. It is kept under
/// `target` for later runs.
pub fn unpack(archive: &str) -> Option<PathBuf> {
    let path = find(archive)?;
    let modified = path.metadata().and_then(|file| file.modified()).expect("the archive exists");
    let stamp = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let cache = checkout().join("target/unpacked");
    let folder = cache.join(format!("{}-{stamp}", archive.replace('/', "-")));
    if !folder.exists() {
        fs::create_dir_all(&cache).expect("`target` is writable");
        let partial = tempfile::tempdir_in(&cache).expect("`target` is writable");
        let mut tar = Command::new("tar");
        run(tar.arg("-xmf").arg(&path).arg("-C").arg(partial.path())).unwrap();
        // Another test may have got there first.
        let moved = fs::rename(partial.path(), &folder);
        assert!(folder.exists(), "cannot make {}: {moved:?}", folder.display());
    }
    Some(folder)
}

/// The IR files of one producer, `triton` or `tinygrad`.
pub fn corpus(producer: &str) -> Option<Vec<PathBuf>> {
    let folder = unpack(&format!("corpus/{producer}.tar.xz"))?;
    Some(ir_files(&[folder]).unwrap())
}

/// Each path that is a file, and the `*.ll` files under each that is a folder, in order.
pub fn ir_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, crate::Problem> {
    let mut files = Vec::new();
    for path in paths {
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        if !path.metadata().map_err(unreadable)?.is_dir() {
            files.push(path.clone());
            continue;
        }
        let mut inside = Vec::new();
        for entry in fs::read_dir(path).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let is_folder = entry.file_type().map_err(unreadable)?.is_dir();
            if is_folder || entry.path().extension().is_some_and(|extension| extension == "ll") {
                inside.push(entry.path());
            }
        }
        inside.sort();
        files.extend(ir_files(&inside)?);
    }
    Ok(files)
}
