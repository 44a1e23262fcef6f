//! Lays a module out and writes it as assembly, a relocatable object or a loadable code object.
//!
//! All three start from one `Plan`, so the assembly always says what the objects hold. An
//! [`Object`] is the form that the compiler's output shares with the assembler's and with files.

mod assembly;
mod code;
mod contents;
mod descriptor;
mod dynamic;
mod elf;
mod entry;
mod image;
mod islands;
mod kernel;
mod layout;
mod link;
mod loadable;
mod metadata;
mod module;
mod plan;
mod read;
mod statistics;
mod tree;

use std::fmt;

use gfxc_targets::RegisterUse;
use gfxc_targets::isa::RegisterFile;

pub(crate) use assembly::{Name, can_be_spelt};
pub(crate) use code::branch_target;
pub use code::{Decoded, KernelEntry};
pub(crate) use contents::{DESCRIPTOR_SUFFIX, METADATA_NOTE, NOTE_NAME};
pub use contents::{Home, Object, ObjectSymbol, Relocation, RelocationKind, Section};
pub use descriptor::Descriptor;
pub(crate) use descriptor::blocks;
pub use entry::{EntryState, Location};
pub use module::*;
pub(crate) use plan::{MAX_ALIGNMENT, MAX_DATA, MAX_STORED_DATA, with_settings};
pub use read::read_target;
pub(crate) use tree::Node;

use crate::{Code, Inst, Reg};
use plan::Plan;

/// Why an object cannot be written or read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// The [`Symbol::origin`] of the symbol at fault, if one is. From an [`Object`], its index.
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
        Ok(image::of(&Plan::new(self)?).relocatable())
    }

    /// An ELF object that the runtime can load.
    pub fn code_object(&self) -> Result<Vec<u8>> {
        let object = image::of(&Plan::new(self)?);
        let is_missing =
            |index: usize| matches!(self.symbols[index].definition, Definition::ExternalFunction);
        if let Some((_, found)) = object.relocations().find(|(_, found)| is_missing(found.symbol)) {
            return Err(self.symbols[found.symbol].error(link::UNDEFINED));
        }
        object.code_object().map_err(|error| {
            let symbol = error.origin.and_then(|index| self.symbols.get(index as usize));
            Error { origin: symbol.map(|symbol| symbol.origin), ..error }
        })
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

impl Error {
    fn new(message: impl fmt::Display) -> Error {
        Error { message: message.to_string(), origin: None }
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
    let insts = code.blocks.iter().flat_map(|block| &block.insts);
    insts.for_each(|inst| add_registers(&mut used, inst));
    used
}

#[inline]
fn add_registers(used: &mut RegisterUse, inst: &Inst) {
    let info = inst.op.info();
    used.vcc |= info.reads.contains(RegisterFile::Vcc) | info.writes.contains(RegisterFile::Vcc);
    for reg in inst.operands().iter().filter_map(|operand| operand.as_reg()) {
        count_register(used, reg);
    }
}

#[inline]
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
