//! `tdl fmt`: rewrites files in the standard layout. Each keeps its line ends and its byte-order mark.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use gfxc_tdl::{Diagnostic, Diagnostics, File, Sources, editing};

use crate::Outcome;

pub fn format(sources: &mut Sources, paths: &[PathBuf], check: bool) -> Outcome {
    if paths == [Path::new("-")] {
        return filter(sources, check);
    }
    for path in paths {
        if path.is_dir() { sources.add_folder(path)? } else { sources.add_file(path)? }
    }
    let mut errors = Diagnostics::new();
    for file in sources.files() {
        match editing::format(file) {
            Ok(text) if text == file.text() => {}
            Ok(text) if check => errors.push(unformatted(file, &text)),
            Ok(text) => errors.extend(replace(file.path(), &text).err().map(|error| {
                Diagnostic::unplaced(format!("cannot write `{}`: {error}", file.path().display()))
            })),
            Err(found) => errors.extend(found),
        }
    }
    Ok(errors.finish(())?)
}

fn filter(sources: &mut Sources, check: bool) -> Outcome {
    let mut original = String::new();
    let limit = gfxc_tdl::FILE_BYTES;
    let size = io::stdin().take(limit as u64 + 1).read_to_string(&mut original);
    let failed = |why: String| Diagnostic::unplaced(format!("cannot read standard input: {why}"));
    if size.map_err(|error| failed(error.to_string()))? > limit {
        return Err(failed(format!("it is larger than {} MiB", limit >> 20)).into());
    }
    let file = sources.overlay("<stdin>", &original);
    match editing::format(file)? {
        text if !check => crate::print(&saved_like(&original, &text)),
        text if text != file.text() => Err(unformatted(file, &text).into()),
        _ => Ok(()),
    }
}

fn unformatted(file: &File, text: &str) -> Diagnostic {
    let same = file.text().bytes().zip(text.bytes()).take_while(|(old, new)| old == new).count();
    let (path, line) = (file.path().display(), file.line_of(same) + 1);
    Diagnostic::unplaced(format!("`{path}` is not formatted, from line {line}"))
        .help("run `tdl fmt`")
}

/// `text` with the line ends and the byte-order mark of `original`.
pub fn saved_like(original: &str, text: &str) -> String {
    let mark = if original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let is_crlf = original.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    format!("{mark}{}", text.replace('\n', if is_crlf { "\r\n" } else { "\n" }))
}

/// Replaces the file whole or not at all. It keeps its permissions, and a link to it stays a link.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    draft.write_all(saved_like(&fs::read_to_string(&path)?, text).as_bytes())?;
    draft.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
}
