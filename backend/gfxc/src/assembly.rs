//! Assembles and disassembles whole files.

use std::path::Path;

use gfxc_mc::assembler::{self, Diagnostic};
use gfxc_mc::disassembler;
use gfxc_mc::object::Object;

use crate::{Emit, Error, ErrorKind, Options, target};

/// Assembles text in the language of `llvm-mc` to a code object or a relocatable object.
///
/// It reads no file unless [`Options::include_dir`] names a folder. Warnings are dropped.
///
/// # Errors
/// The first fault in the text, or in the options. [`Emit::Assembly`] is one.
pub fn assemble(text: impl AsRef<[u8]>, options: &Options) -> Result<Vec<u8>, Error> {
    assemble_bytes(text.as_ref(), options)
}

/// Prints a code object or a relocatable object as text that [`assemble`] turns back into the same
/// code and data.
///
/// # Errors
/// If the file is not such an object, or is truncated or corrupt.
pub fn disassemble(object: &[u8]) -> Result<String, Error> {
    let object = Object::read(object).map_err(|error| Error::new(ErrorKind::Input, error))?;
    Ok(disassembler::disassemble(&object))
}

fn assemble_bytes(text: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    if options.emit == Emit::Assembly {
        return Err(Error::new(ErrorKind::Options, "the assembler writes only objects"));
    }
    let own = assembler::Options {
        target: target::requested(options)?,
        features: options.features.clone(),
        include_dirs: options.include_dirs.clone(),
        symbols: options.symbols.clone(),
        for_linker: options.emit == Emit::Relocatable,
        ..assembler::Options::default()
    };
    let assembled = assembler::assemble(Path::new(""), text, &own);
    match assembled.errors().last().filter(|_| assembled.lacks_processor) {
        Some(missing) => return Err(Error::new(ErrorKind::Options, &missing.message)),
        None => assembled.errors().try_for_each(|first| Err(error(first)))?,
    }
    match options.emit {
        Emit::Relocatable => Ok(assembled.object.relocatable()),
        _ => assembled.code_object().map_err(|diagnostic| error(&diagnostic)),
    }
}

/// A fault in an included file is placed at the line of the text that leads to it.
fn error(diagnostic: &Diagnostic) -> Error {
    let Diagnostic { file, line, column, message, callers, .. } = diagnostic;
    match callers.last().filter(|_| !file.as_os_str().is_empty()) {
        Some(&(_, outermost)) => {
            Error::placed(outermost, 1, format!("{}:{line}:{column}: {message}", file.display()))
        }
        None if *line == 0 => Error::new(ErrorKind::Input, message),
        None => Error::placed(*line, *column, message),
    }
}
