//! Internal to gfxc: checks descriptions and generates Rust and book pages.
//!
//! Each subject has a folder with its model, which is read from records and checked, and the code
//! that turns that model into Rust and pages. [`Model`] ties them together.

pub mod book;
pub mod isa;
pub mod meaning;
pub mod processors;
pub mod rust;
pub mod select;
pub mod sync;

use std::path::{Path, PathBuf};

use gfxc_tdl::{Diagnostic, Diagnostics, Records};
use proc_macro2::TokenStream;

pub use processors::{Condition, Modes, Processor, Processors};

/// The environment variable that names more folders of descriptions, separated as in `PATH`.
pub const TARGETS_VARIABLE: &str = "GFXC_TARGETS";

/// The folder of built-in descriptions, then those that [`TARGETS_VARIABLE`] names.
pub fn description_folders(built_in: &Path) -> Vec<PathBuf> {
    let extra = std::env::var_os(TARGETS_VARIABLE).unwrap_or_default();
    let extra = std::env::split_paths(&extra).filter(|path| !path.as_os_str().is_empty());
    std::iter::once(built_in.to_owned()).chain(extra).collect()
}

/// A description set that has passed every check.
pub struct Model<'a> {
    pub processors: Processors<'a>,
    pub isa: isa::Isa<'a>,
    pub meanings: meaning::Meanings<'a>,
    pub sync: sync::Synchronization<'a>,
    pub selection: select::Selection<'a>,
}

/// A generated file, which `gfxc-targets` includes from its `OUT_DIR`.
pub struct RustFile {
    pub name: &'static str,
    pub text: String,
}

impl<'a> Model<'a> {
    pub fn read(records: &'a Records) -> Result<Self, Diagnostics> {
        let processors = Processors::read(records)?;
        let isa = isa::Isa::read(&processors)?;
        let meanings = meaning::Meanings::read(&processors, &isa)?;
        let sync = sync::Synchronization::read(&processors, &isa)?;
        let selection = select::Selection::read(&processors, &isa)?;
        Ok(Model { processors, isa, meanings, sync, selection })
    }

    pub fn rust_files(&self) -> Result<Vec<RustFile>, Diagnostics> {
        Ok(vec![
            RustFile::checked("processors.rs", self.processors.emit())?,
            RustFile::new("sync.rs", self.sync.emit()?),
            RustFile::new("meaning.rs", self.meanings.emit()),
            RustFile::new("isa.rs", self.isa.emit()?),
            RustFile::new("select.rs", self.selection.emit()?),
        ])
    }
}

impl RustFile {
    /// For big tables, which would take long to parse twice.
    pub fn new(name: &'static str, tokens: TokenStream) -> RustFile {
        RustFile { name, text: rust::to_text(tokens) }
    }

    /// Also proves that the tokens are Rust.
    pub fn checked(name: &'static str, tokens: TokenStream) -> Result<RustFile, Diagnostic> {
        match syn::parse2::<syn::File>(tokens.clone()) {
            Ok(_) => Ok(RustFile::new(name, tokens)),
            Err(error) => {
                Err(Diagnostic::unplaced(format!("the generated `{name}` is not Rust: {error}")))
            }
        }
    }
}
