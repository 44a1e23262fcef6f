//! Loading from disk.

use std::fs;
use std::path::Path;

use gfxc_tdl::Sources;

fn write(root: &Path, path: &str, text: impl AsRef<[u8]>) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

#[test]
fn each_file_is_loaded_once() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    write(root, "set/b.tdl", "include \"sub/../a.tdl\"; include \"../outside.tdl\"; def b;");
    write(root, "set/a.tdl", "def a;");
    write(root, "set/sub/c.tdl", "def c;");
    write(root, "set/.hidden.tdl", "not a description");
    write(root, "set/notes.txt", "not a description");
    write(root, "outside.tdl", "def outside;");
    #[cfg(unix)]
    std::os::unix::fs::symlink(root.join("set"), root.join("set/sub/loop")).unwrap();

    let records = crate::load_sources(
        Sources::from_folders([root.join("set"), root.join("set/sub")]).unwrap(),
    )
    .unwrap();
    assert_eq!(
        records.defs().map(|record| record.name()).collect::<Vec<_>>(),
        ["a", "b", "c", "outside"]
    );
}

#[test]
fn unreadable_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let message =
        |path: &str| Sources::from_folders([root.join(path)]).unwrap_err().message().to_owned();
    write(root, "latin/a.tdl", b"def a;\n// caf\xe9");
    write(root, "huge/a.tdl", vec![b' '; (16 << 20) + 1]);
    write(root, "includes/a.tdl", "include \"..\";");
    assert!(message("latin").ends_with("a.tdl`: line 2 is not UTF-8"));
    assert!(message("huge").ends_with("a.tdl`: it is larger than 16 MiB"));
    assert!(message("missing").starts_with("cannot read `"));
    let errors =
        crate::load_sources(Sources::from_folders([root.join("includes")]).unwrap()).unwrap_err();
    assert!(errors.contains("cannot include `..`: it is not a regular file"));
}
