//! What the checker reports.

use gfxc_mc::{Inst, Numbered, Reg, print};
use gfxc_targets::Target;
use gfxc_targets::isa::RegisterFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A rule that LLVM applies is broken.
    Error,
    /// A rule that the compiler obeys, but LLVM does not, is broken.
    Warning,
    /// Machine code does not show whether anything is wrong, or something is more than is needed.
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        }
    }
}

/// Instructions are named by their offsets in `section`.
#[derive(Clone, Debug)]
pub struct Finding {
    pub severity: Severity,
    /// The name of a record, or of one of the checker's own remarks.
    pub rule: &'static str,
    pub message: String,
    pub section: usize,
    /// The name and offset of the function in which it was found.
    pub function: (String, u64),
    /// The modes in which that function runs.
    pub target: Target,
    /// The instruction that starts the trouble, unless that is on the other side of a call.
    pub first: Option<u64>,
    /// The instruction that goes wrong.
    pub second: u64,
    pub cure: Option<Cure>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cure {
    pub action: Action,
    /// The instruction that `action` applies to.
    pub offset: u64,
    pub insts: Vec<Inst>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    InsertBefore,
    InsertAfter,
    /// With no instructions, the old one is just removed.
    Replace,
}

impl Cure {
    /// Its instructions as assembly.
    pub fn lines(&self, target: &Target) -> Vec<String> {
        let line = |inst: &Inst| {
            let mut text = String::new();
            print(target, inst, &Numbered, &mut text)
                .map_or_else(|_| format!("{inst:?}"), |()| text)
        };
        self.insts.iter().map(line).collect()
    }
}

/// One register, as assembly spells it.
pub(super) fn register_name(register: Reg) -> String {
    let (file, index) = (register.file.name(), register.index);
    match register.file {
        RegisterFile::Sgpr | RegisterFile::Vgpr | RegisterFile::Agpr => {
            format!("{}{index}", &file[..1])
        }
        RegisterFile::Ttmp => format!("{file}{index}"),
        _ => file.to_owned(),
    }
}
