//! Runs `tdl` on a copy of the checkout's descriptions.

mod authoring;
mod book;
mod editor;
mod mistakes;

use std::fs;
use std::path::Path;
use std::process::Command;

use gfxc_book::Reader;
use gfxc_generator::TARGETS_VARIABLE;
use gfxc_tdl::Sources;
use tempfile::TempDir;

fn write(path: &Path, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn checkout() -> Reader {
    Reader::new(&["targets"]).unwrap()
}

/// The checkout's own descriptions.
fn built_in() -> Sources {
    Sources::from_folders([gfxc_book::checkout().join("targets")]).unwrap()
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

/// The standard output of a quiet success.
#[track_caller]
fn printed(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn extra_folders_join_the_descriptions() {
    let checkout = checkout();
    write(&checkout.folder().join("one/a.tdl"), "def a : Procesor;");
    write(&checkout.folder().join("two/b.tdl"), "def b : Famly;");
    let mut command = tdl(checkout.folder(), &["check", "--targets", "one"]);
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
fn docs_adds_a_family_and_replaces_only_what_it_generated() {
    let checkout = checkout();
    let book = checkout.folder().join("book/src");
    write(&book.join("SUMMARY.md"), "# Summary\n\n- [Mine](mine.md)\n");
    write(&book.join("reference/written.md"), "# By hand\n");
    write(
        &book.join("reference/old.md"),
        "<!-- Generated from the descriptions by `tdl docs`. Do not edit. -->\n",
    );

    let family = "/// A <b>|{{#include x}}\ndef mine : Family<gfx115x> { remove all LoadVisible; def : LoadVisible { let scopes = every_scope; let policy = [dlc]; } }";
    write(
        &book.join("../../targets/a.tdl"),
        format!("{family} def my_gpu : Processor<mine> {{ let elf_mach = 240; }}"),
    );

    let (status, errors) = run(tdl(&book, &["docs", "--check"]));
    assert!(status == 1 && errors.contains("reference/old.md` is stale"), "{errors}");
    assert!(book.join("reference/old.md").exists());

    assert_eq!(run(tdl(&book, &["docs"])), (0, String::new()));
    let read = |name| fs::read_to_string(book.join(name)).unwrap();
    assert!(!book.join("reference/old.md").exists());
    assert_eq!(read("reference/written.md"), "# By hand\n");
    assert!(read("SUMMARY.md").starts_with("# Summary\n\n- [Mine](mine.md)\n\n# Reference"));
    let page = read("reference/family-mine.md");
    for part in [
        r"A &lt;b&gt;&#124;&#123;&#123;\#include x}}",
        "| my-gpu | 0xf0 |",
        "| Atomic load |  | `dlc` |",
        "## Changes from gfx115x",
    ] {
        assert!(page.contains(part), "{part} is not in\n{page}");
    }
}

#[test]
fn scope_tables_take_the_form_of_llvms_guide() {
    let text = printed(tdl(gfxc_book::checkout(), &["docs", "--format", "rst"]));
    let rows: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[0], ".. table:: AMDGPU Load-Visible Implementation");
    let expected = "gfx10* ``global_load_dwordx4`` ``glc`` ``glc dlc`` ``glc dlc`` ``glc dlc``";
    assert!(rows.iter().any(|row| row == expected), "{text}");
}

#[test]
fn errors_leave_the_book_alone() {
    let checkout = checkout();
    write(&checkout.folder().join("targets/broken.tdl"), "def {");
    assert_eq!(run(tdl(checkout.folder(), &["docs"])).0, 1);
    assert!(!checkout.folder().join("book").exists());
}

#[test]
fn bad_places_and_bad_usage() {
    let (status, errors) = run(tdl(TempDir::new().unwrap().path(), &["check"]));
    assert!(status == 1 && errors.contains("is not inside a gfxc checkout"), "{errors}");
    let checkout = checkout();
    let (status, errors) = run(tdl(checkout.folder(), &["check", "--targets", "missing"]));
    assert!(status == 1 && errors.contains("cannot read `missing`"), "{errors}");
    assert_eq!(run(tdl(checkout.folder(), &["chekc"])).0, 2);
    assert_eq!(run(tdl(checkout.folder(), &[])).0, 2);
}
