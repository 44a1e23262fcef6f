//! `tdl new`: one file that adds a processor. It is written only if the descriptions pass with it.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use gfxc_tdl::{Diagnostic, Sources};

use crate::checkout::{self, Checkout};
use crate::{Failure, Outcome};

pub fn add_processor(
    checkout: &Checkout,
    sources: &mut Sources,
    name: &str,
    like: &str,
    elf_mach: u8,
    out: Option<&Path>,
) -> Outcome {
    let usage = |message: String| Failure::Usage(Diagnostic::unplaced(message));
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_allowed) {
        let rule = "start with a lower-case letter, and hold only those, digits and `-`";
        return Err(usage(format!("the name `{name}` must {rule}")));
    }
    let def = checkout::def_name(name);
    let folder = out.map_or_else(|| checkout.root.join("targets").join("processors"), Into::into);
    let path = folder.join(format!("{def}.tdl"));
    if folder.is_dir() {
        checkout.read(sources)?;
        sources.add_folder(&folder)?;
    }
    let records = checkout.load(sources)?;
    let parent = checkout::target(&records, like)?;
    if let Some(taken) = records.def(&def) {
        return Err(taken.error(format!("there is already a record named `{def}`")).into());
    } else if path.symlink_metadata().is_ok() {
        return Err(Diagnostic::unplaced(format!("`{}` already exists", path.display())).into());
    }
    let text = format!(
        "tdl {};\n\n\
         /// Like {like}.\n\
         def {def} : Processor<{parent}> {{\n  \
           let elf_mach = {elf_mach:#04x};\n  \
           // What differs goes here. `tdl show {like}` lists all that it inherits.\n\
         }}\n",
        gfxc_tdl::VERSION
    );
    sources.overlay(&path, &text);
    gfxc_generator::check(&gfxc_tdl::load(sources)?)?;
    create(&folder, &path, &text).map_err(|error| {
        Diagnostic::unplaced(format!("cannot write `{}`: {error}", path.display()))
    })?;
    crate::print(&format!("{}\n", path.display()))
}

fn create(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let written = fs::File::create_new(path)?.write_all(text.as_bytes());
    written.inspect_err(|_| _ = fs::remove_file(path))
}
