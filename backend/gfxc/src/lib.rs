//! An AMDGPU compiler backend generated from target descriptions. It turns LLVM IR text into code
//! objects that the ROCm runtime can load, with no LLVM and no linker.
//!
//! ```
//! use gfxc::{Emit, Options};
//!
//! let ir = "
//!     define amdgpu_kernel void @answer(ptr addrspace(1) %out) {
//!       store i32 42, ptr addrspace(1) %out
//!       ret void
//!     }";
//! let options = Options::new().processor("gfx1100");
//! let code_object = gfxc::compile(ir, &options)?;
//! assert!(code_object.starts_with(b"\x7fELF"));
//!
//! let assembly = gfxc::compile(ir, &options.emit(Emit::Assembly))?;
//! assert!(String::from_utf8_lossy(&assembly).contains("global_store_b32"));
//! # Ok::<(), gfxc::Error>(())
//! ```

#![warn(missing_docs)]

mod assembly;
mod error;
mod options;
mod report;
#[cfg(feature = "sim")]
pub mod sim;
mod target;
mod warning;

use gfxc_codegen::Timings;

pub use assembly::{assemble, disassemble};
pub use error::{Error, ErrorKind};
pub use options::{Emit, FpContract, OptLevel, Options};
pub use report::Report;
pub use warning::Warning;

#[cfg(doctest)]
#[doc = include_str!("../../../book/src/library.md")]
struct BookPage;

/// Compiles one module of LLVM IR text.
///
/// It keeps no state and touches no file, so any number of threads can call it at once. The same
/// text and options always give the same bytes.
///
/// # Errors
/// If the options are wrong, or the text is malformed or uses something that gfxc cannot compile.
pub fn compile(ir: impl AsRef<[u8]>, options: &Options) -> Result<Vec<u8>, Error> {
    compile_bytes(ir.as_ref(), options, &gfxc_codegen::Warnings::default(), None)
}

/// Does what [`compile`] does, and adds any warnings to a list, in the order of the text. There may
/// be some even if there is an error.
///
/// # Errors
/// As for [`compile`].
pub fn compile_with_warnings(
    ir: impl AsRef<[u8]>,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<u8>, Error> {
    compile_and_collect(ir.as_ref(), options, warnings, None)
}

/// Does what [`compile_with_warnings`] does, and also reports on the kernels and the passes.
///
/// # Errors
/// As for [`compile`].
pub fn compile_with_report(
    ir: impl AsRef<[u8]>,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<u8>, Report), Error> {
    let mut report = Report::default();
    compile_and_collect(ir.as_ref(), options, warnings, Some(&mut report))
        .map(|bytes| (bytes, report))
}

/// The name of every processor that [`Options::processor`] accepts.
pub fn processors() -> impl Iterator<Item = &'static str> {
    gfxc_targets::Processor::all().map(gfxc_targets::Processor::name)
}

fn compile_and_collect(
    source: &[u8],
    options: &Options,
    warnings: &mut Vec<Warning>,
    report: Option<&mut Report>,
) -> Result<Vec<u8>, Error> {
    let found = gfxc_codegen::Warnings::default();
    let compiled = compile_bytes(source, options, &found, report);
    warnings.extend(Warning::all(source, &mut found.list()));
    compiled
}

fn compile_bytes(
    source: &[u8],
    options: &Options,
    warnings: &gfxc_codegen::Warnings,
    report: Option<&mut Report>,
) -> Result<Vec<u8>, Error> {
    let timings = if report.is_some() { Timings::recorded() } else { Timings::default() };
    let requested = target::requested(options)?;
    let module = timings
        .of("parse", || gfxc_ir::parse(source))
        .map_err(|error| Error::at(source, &error))?;
    let target = target::resolve(requested, options, &module, source)?;
    let code_object_version = code_object_version(&module)?;

    let codegen = gfxc_codegen::Options {
        optimize: options.opt_level != OptLevel::None,
        contract: options.fp_contract == FpContract::Fast,
        features: &options.features,
        guarding: options.guarding,
        keeps_text: options.emit == Emit::Assembly,
        warnings,
        threads: options.threads,
        timings: &timings,
    };
    let mut object = gfxc_codegen::compile(module, &target, &codegen)
        .map_err(|error| Error::at(source, &error))?;
    object.code_object_version = code_object_version;

    let written = timings.of("write", || match options.emit {
        Emit::CodeObject => object.code_object(),
        Emit::Relocatable => object.relocatable(),
        Emit::Assembly => object.assembly().map(String::into_bytes),
    });
    if let Some(report) = report {
        // What stops the statistics has stopped the writing too.
        *report = Report {
            kernels: object.statistics().unwrap_or_default(),
            passes: timings.into_totals(),
        };
    }
    written.map_err(|error| match error.origin {
        Some(offset) => Error::at(source, &gfxc_ir::Error::new(offset, error.message)),
        None => Error::new(ErrorKind::Input, error.message),
    })
}

/// The module flag holds a hundred times the version.
fn code_object_version(module: &gfxc_ir::Module) -> Result<Option<u32>, Error> {
    const FLAG: &str = "amdhsa_code_object_version";
    let Some(flag) = module.flag(FLAG) else { return Ok(None) };
    match module.md_int(flag).and_then(|value| u32::try_from(value).ok()) {
        Some(value) if value % 100 == 0 => Ok(Some(value / 100)),
        _ => Err(Error::new(ErrorKind::Input, format!("the flag `{FLAG}` must be 500 or 600"))),
    }
}
