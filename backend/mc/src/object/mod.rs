//! Lays a module out and writes it as assembly, a relocatable object or a loadable code object.
//!
//! All three start from one `Plan`, so the assembly always says what the objects hold.

mod assembly;
mod elf;
mod entry;
mod image;
mod islands;
mod kernel;
mod layout;
mod loadable;
mod metadata;
mod module;
mod plan;

use std::fmt;

use gfxc_targets::RegisterUse;
use gfxc_targets::isa::RegisterFile;

pub use entry::{EntryState, Location};
pub use module::*;

use crate::{Code, Reg};
use image::Image;
use plan::Plan;

/// Why a module cannot be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// The [`Symbol::origin`] of the symbol at fault, if one is.
    pub origin: Option<u32>,
}

type Result<T> = std::result::Result<T, Error>;

impl Module {
    /// Text that `llvm-mc` assembles to the code, descriptors and metadata of [`Module::relocatable`].
    pub fn assembly(&self) -> Result<String> {
        assembly::write(&Plan::new(self)?)
    }

    /// An ELF object for a linker.
    pub fn relocatable(&self) -> Result<Vec<u8>> {
        Ok(elf::write_relocatable(&Image::new(&Plan::new(self)?)))
    }

    /// An ELF object that the runtime can load.
    pub fn code_object(&self) -> Result<Vec<u8>> {
        let plan = Plan::new(self)?;
        loadable::write(&plan, Image::new(&plan))
    }
}

impl Symbol {
    /// `problem` continues a sentence that starts with the symbol's name.
    #[cold]
    fn error(&self, problem: impl fmt::Display) -> Error {
        let name = self.name.replace(char::is_control, "\u{fffd}");
        Error { message: format!("`{name}` {problem}"), origin: Some(self.origin) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The registers that `code` names, or uses without naming them.
pub fn registers_used(code: &Code) -> RegisterUse {
    let mut used = RegisterUse::default();
    for inst in code.blocks.iter().flat_map(|block| &block.insts) {
        let info = inst.op.info();
        used.vcc |=
            info.reads.iter().chain(info.writes.iter()).any(|file| file == RegisterFile::Vcc);
        for reg in inst.operands().iter().filter_map(|operand| operand.as_reg()) {
            count_register(&mut used, reg);
        }
    }
    used
}

fn count_register(used: &mut RegisterUse, reg: Reg) {
    let end = reg.indices().end as u32;
    match reg.file {
        RegisterFile::Sgpr => used.sgprs = used.sgprs.max(end),
        RegisterFile::Vgpr => used.vgprs = used.vgprs.max(end),
        RegisterFile::Agpr => used.agprs = used.agprs.max(end),
        RegisterFile::Vcc => used.vcc = true,
        RegisterFile::FlatScratch => used.flat_scratch = true,
        _ => {}
    }
}
