//! The book's examples that use `gfxc`, and the command's own help.

use std::process::Command;

use gfxc_book::{Page, Reader, TUTORIAL, assert_none};

const GFXC: &str = env!("CARGO_BIN_EXE_gfxc");

fn pages() -> impl Iterator<Item = Page> {
    Page::all().into_iter().filter(|page| page.path != TUTORIAL)
}

#[test]
fn commands_print_what_the_pages_show() {
    assert_none(pages().flat_map(|page| {
        let reader = Reader::new(&["examples"]).unwrap();
        reader.follow(&page, |step| (step.program() == "gfxc").then(|| reader.run(GFXC, step)))
    }));
}

#[test]
fn whole_files_compile_or_assemble() {
    let reader = Reader::new(&[]).unwrap();
    assert_none(pages().flat_map(|page| page.blocks).filter_map(|block| {
        let processor = block.attribute("mcpu")?;
        reader.write("input", &block.text).unwrap();
        let mut command = Command::new(GFXC);
        command.arg(if block.language == "llvm" { "compile" } else { "asm" });
        command.args(["input", "--mcpu", processor, "--emit", "obj", "-o", "output"]);
        let output = command.current_dir(reader.folder()).output().unwrap();
        (!output.status.success()).then(|| block.problem(String::from_utf8_lossy(&output.stderr)))
    }));
}

#[test]
fn help_and_completions_are_complete() {
    assert_none(gfxc_book::help::faults(GFXC.as_ref(), "gfxc"));
}
