//! The checks on the book that need more than `cargo test` has: its rendered pages, or a rebuild.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs, io};

use gfxc_book::{Page, Problem, Reader, TUTORIAL, checkout, files, links};

const USAGE: &str = "\
usage: gfxc-book links DIR    check the links of the book that mdBook rendered into DIR
       gfxc-book tutorial     follow the tutorial, with `tdl` and `gfxc` from this command's folder";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let problems = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["links", folder] => links::broken(folder.as_ref())
            .unwrap_or_else(|error| vec![format!("{folder}: {error}")]),
        ["tutorial"] => tutorial().unwrap_or_else(|error| vec![error.to_string()]),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    problems.iter().for_each(|problem| eprintln!("{problem}"));
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The reader edits a copy of the checkout. To spare a build from nothing, `cargo build` builds the real one, and
/// the files that the reader has added join it through `GFXC_TARGETS`. The next build undoes that.
fn tutorial() -> io::Result<Vec<Problem>> {
    let reader = Reader::new(&["targets", "examples", "book/src"])?;
    let own_path = env::current_exe()?;
    Ok(reader.follow(&Page::read(&checkout().join(TUTORIAL)), |step| {
        Some(match step.program() {
            "cargo" => rebuild(&reader, &step.words[1..]).map_err(|error| error.to_string()),
            program => reader.run(own_path.with_file_name(format!("{program}{EXE_SUFFIX}")), step),
        })
    }))
}

fn rebuild(reader: &Reader, arguments: &[String]) -> io::Result<()> {
    for path in added_files(reader.folder())? {
        reader.write(Path::new("added").join(&path), fs::read(reader.folder().join(&path))?)?;
    }
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(arguments).args(["--locked", "--quiet"]).current_dir(checkout());
    let start = Instant::now();
    let status = cargo.env("GFXC_TARGETS", reader.folder().join("added")).status()?;
    println!("cargo {}: {:.1} s", arguments.join(" "), start.elapsed().as_secs_f64());
    if status.success() { Ok(()) } else { Err(io::Error::other("the build failed")) }
}

/// The files under `targets/` in `copy` that the checkout lacks, from its root.
fn added_files(copy: &Path) -> io::Result<Vec<PathBuf>> {
    let all = files(&copy.join("targets"))?;
    let relative = all.iter().filter_map(|path| path.strip_prefix(copy).ok());
    Ok(relative.filter(|path| !checkout().join(path).exists()).map(Path::to_owned).collect())
}
