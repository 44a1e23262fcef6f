//! Reads input, and writes output so that a failure never leaves a partial or damaged file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::failure::Failure;

/// The name of standard input or output.
pub const STANDARD: &str = "-";
/// Links in these folders, such as `/dev/fd/3`, stand for streams that are already open.
const STREAM_FOLDERS: [&str; 2] = ["/dev/fd", "/proc"];
const MOST_LINKS: usize = 40;

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == STANDARD
}

/// Whether both name one regular file.
pub fn are_same(input: &Path, output: &Path) -> bool {
    !is_standard(input)
        && !is_standard(output)
        && output.is_file()
        && input
            .canonicalize()
            .is_ok_and(|input| output.canonicalize().is_ok_and(|out| input == out))
}

/// Stops just past the size that the compiler accepts, so that an endless stream is refused.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let limit = gfxc_ir::limits::SOURCE_BYTES as u64 + 1;
    let mut bytes = Vec::new();
    let outcome = if is_standard(path) {
        io::stdin().take(limit).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| {
            bytes.reserve(file.metadata()?.len().min(limit) as usize + 1);
            file.take(limit).read_to_end(&mut bytes)
        })
    };
    match outcome {
        Ok(_) => Ok(bytes),
        Err(error) => Err(Failure::input(format!("cannot read `{}`: {error}", path.display()))),
    }
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    write_with(path, &mut |file| file.write_all(bytes))
}

/// What puts the contents in a file.
type Fill<'f> = &'f mut dyn FnMut(&mut dyn Write) -> io::Result<()>;

pub fn write_with(path: &Path, fill: Fill) -> Result<(), Failure> {
    // Opening it again would not move the position at which the next command writes.
    let outcome = if is_standard(path) || path == Path::new("/dev/stdout") {
        fill(&mut io::stdout().lock()).and_then(|()| io::stdout().flush())
    } else {
        write_file(path, fill)
    };
    match outcome {
        // A reader that has seen enough, as `head` does, is no fault.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::input(format!("cannot write `{}`: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

fn write_file(path: &Path, fill: Fill) -> io::Result<()> {
    let old = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        found => Some(found?),
    };
    let replaceable = follow_links(path).filter(|_| old.as_ref().is_none_or(fs::Metadata::is_file));
    let Some(path) = replaceable else {
        return fill(&mut File::options().append(true).open(path)?);
    };
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut new =
        tempfile::Builder::new().prefix(".gfxc-").make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    fill(new.as_file_mut())?;
    new.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// The file at the end of any symbolic links, which need not exist yet; `None` for an open stream.
fn follow_links(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if STREAM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
            return None;
        }
        let Ok(destination) = path.read_link() else { return Some(path) };
        path.pop();
        path.push(destination);
    }
    None
}
