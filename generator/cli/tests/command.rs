//! Runs `tdl` on a copy of the checkout's descriptions.

use std::fs;
use std::path::Path;
use std::process::Command;

use gfxc_generator::TARGETS_VARIABLE;
use gfxc_tdl::Sources;
use tempfile::TempDir;

fn write(path: &Path, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn checkout() -> TempDir {
    let (original, copy) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), TempDir::new().unwrap());
    for path in Sources::from_folders([original.join("targets")]).unwrap().paths() {
        write(&copy.path().join(path.strip_prefix(&original).unwrap()), fs::read(path).unwrap());
    }
    copy
}

fn tdl(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tdl"));
    command.current_dir(folder).args(arguments).env_remove(TARGETS_VARIABLE);
    command
}

/// The exit status and standard error.
fn run(mut command: Command) -> (i32, String) {
    let output = command.output().unwrap();
    assert!(output.stdout.is_empty());
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap().replace('\\', "/"))
}

#[test]
fn check_is_quiet_from_any_folder() {
    assert_eq!(
        run(tdl(&checkout().path().join("targets/processors"), &["check"])),
        (0, String::new())
    );
}

#[test]
fn extra_folders_join_the_descriptions() {
    let checkout = checkout();
    write(&checkout.path().join("one/a.tdl"), "def a : Procesor;");
    write(&checkout.path().join("two/b.tdl"), "def b : Famly;");
    let mut command = tdl(checkout.path(), &["check", "--targets", "one"]);
    command.env(TARGETS_VARIABLE, "two");
    let (status, errors) = run(command);
    assert_eq!(status, 1);
    for part in
        ["one/a.tdl:1:9", "did you mean `Processor`?", "two/b.tdl:1:9", "did you mean `Family`?"]
    {
        assert!(errors.contains(part), "{errors}");
    }
}

#[test]
fn docs_replaces_only_what_it_generated() {
    let checkout = checkout();
    let book = checkout.path().join("book/src");
    write(&book.join("SUMMARY.md"), "# Summary\n\n- [Mine](mine.md)\n");
    write(&book.join("reference/written.md"), "# By hand\n");
    write(
        &book.join("reference/old.md"),
        "<!-- Generated from the descriptions by `tdl docs`. Do not edit. -->\n",
    );

    let (status, errors) = run(tdl(&book, &["docs", "--check"]));
    assert!(status == 1 && errors.contains("reference/old.md` is stale"), "{errors}");
    assert!(book.join("reference/old.md").exists());

    assert_eq!(run(tdl(&book, &["docs"])), (0, String::new()));
    assert!(!book.join("reference/old.md").exists());
    assert_eq!(fs::read_to_string(book.join("reference/written.md")).unwrap(), "# By hand\n");
    assert!(
        fs::read_to_string(book.join("SUMMARY.md"))
            .unwrap()
            .starts_with("# Summary\n\n- [Mine](mine.md)\n\n# Reference")
    );
    assert_eq!(run(tdl(&book, &["docs", "--check"])), (0, String::new()));
}

#[test]
fn errors_leave_the_book_alone() {
    let checkout = checkout();
    write(&checkout.path().join("targets/broken.tdl"), "def {");
    assert_eq!(run(tdl(checkout.path(), &["docs"])).0, 1);
    assert!(!checkout.path().join("book").exists());
}

#[test]
fn bad_places_and_bad_usage() {
    let (status, errors) = run(tdl(TempDir::new().unwrap().path(), &["check"]));
    assert!(status == 1 && errors.contains("is not inside a gfxc checkout"), "{errors}");
    let checkout = checkout();
    let (status, errors) = run(tdl(checkout.path(), &["check", "--targets", "missing"]));
    assert!(status == 1 && errors.contains("cannot read `missing`"), "{errors}");
    assert_eq!(run(tdl(checkout.path(), &["chekc"])).0, 2);
    assert_eq!(run(tdl(checkout.path(), &[])).0, 2);
}
