//! What the writers take: finished functions and data, and what the runtime must know of kernels.

use gfxc_targets::{RegisterUse, Target};

use super::EntryState;
use super::layout::{Layout, Problem};
use crate::{Code, Inst};

/// The contents of one object.
#[derive(Clone, Debug)]
pub struct Module {
    /// Where its xnack or sramecc setting is "any", that of the functions applies.
    pub target: Target,
    /// 5 or 6. `None` is the oldest that can name the processor.
    pub code_object_version: Option<u32>,
    /// Code and data refer to these by index. They are laid out in this order.
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub linkage: Linkage,
    /// Other objects of the same link see it, but the runtime does not.
    pub hidden: bool,
    pub definition: Definition,
    /// Its place in the source text, which errors about it carry.
    pub origin: u32,
}

/// Nothing defined here can be overridden at load time, so pc-relative references always suit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Local,
    Global,
    Weak,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Function(Function),
    Data(Data),
    /// Left to a linker. A loadable code object cannot refer to one.
    ExternalFunction,
    /// Left to a linker or the loader. Code reaches it through the global offset table.
    ExternalData,
}

/// A function is encoded as soon as it is made, so that the next can reuse the memory of its code.
#[derive(Clone, Debug)]
pub struct Function {
    /// The module's processor, in this function's modes.
    pub target: Target,
    pub kernel: Option<Box<Kernel>>,
    /// A problem is reported when the module is written, with the function's name.
    pub(super) layout: Result<Layout, Problem>,
}

impl Function {
    /// Only with `keeps_text` can it be written as assembly.
    ///
    /// A pc-relative [`SymbolRef`](crate::SymbolRef) in `code` is relative to the result of the last
    /// `s_getpc_b64` before it, and its addend is just the offset from the symbol. Layout adds the
    /// distance between the two instructions, so waits may come between them.
    pub fn new(target: Target, code: &Code, kernel: Option<Kernel>, keeps_text: bool) -> Function {
        let fallback = kernel.as_ref().map_or(&[][..], |it| &it.preload_fallback);
        let layout = Layout::new(&target, code, keeps_text)
            .and_then(|layout| layout.after_fallback(&target, fallback));
        Function { target, kernel: kernel.map(Box::new), layout }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Data {
    pub size: u64,
    /// The first bytes. The rest, up to `size`, are zeros.
    pub bytes: Vec<u8>,
    /// A power of two.
    pub alignment: u64,
    pub writable: bool,
    pub pointers: Vec<Pointer>,
}

/// Eight bytes of data that hold an absolute address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub offset: u64,
    pub symbol: u32,
    pub addend: i64,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub entry: EntryState,
    /// In order of offset.
    pub arguments: Vec<Argument>,
    /// Goes before the code, padded to the processor's `preload_entry_offset`. It may be empty.
    pub preload_fallback: Vec<Inst>,
    /// `None` if it reads no hidden argument. Otherwise, the kinds it reads of those that are
    /// listed only on request.
    pub hidden_arguments: Option<Vec<&'static str>>,
    /// What the functions that it calls use. The writers add the kernel's own registers.
    pub registers: RegisterUse,
    pub lds_bytes: u32,
    pub named_barriers: u32,
    /// For each work-item.
    pub scratch_bytes: u32,
    /// It may need more scratch than `scratch_bytes`: it recurses, or calls through a pointer.
    pub dynamic_stack: bool,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    pub float_modes: FloatModes,
    /// In work-items.
    pub max_workgroup_size: u32,
    pub required_workgroup_size: Option<[u32; 3]>,
    /// In workgroups.
    pub cluster_size: Option<[u32; 3]>,
    /// The grid must be a whole number of workgroups.
    pub uniform_workgroups: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<String>,
    pub kind: ArgumentKind,
    pub offset: u32,
    pub size: u32,
    pub alignment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    Value,
    GlobalPointer,
    ConstantPointer,
    FlatPointer,
    /// The runtime allocates LDS of a size that the host gives, and passes its address.
    LdsPointer {
        pointee_alignment: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatModes {
    pub f32_denormals: Denormals,
    pub f16_f64_denormals: Denormals,
    /// These two are ignored on processors that lack them.
    pub ieee: bool,
    pub dx10_clamp: bool,
}

/// The values are those of the mode register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    Flush = 0,
    FlushResults = 1,
    FlushSources = 2,
    Keep = 3,
}

impl Default for FloatModes {
    fn default() -> FloatModes {
        let keep = Denormals::Keep;
        FloatModes { f32_denormals: keep, f16_f64_denormals: keep, ieee: true, dx10_clamp: true }
    }
}

impl Module {
    pub fn new(target: Target) -> Module {
        Module { target, code_object_version: None, symbols: Vec::new() }
    }
}

impl Symbol {
    /// A global symbol that the runtime can see.
    pub fn new(name: impl Into<String>, definition: Definition) -> Symbol {
        Symbol { name: name.into(), linkage: Linkage::Global, hidden: false, definition, origin: 0 }
    }

    pub fn is_defined(&self) -> bool {
        matches!(self.definition, Definition::Function(_) | Definition::Data(_))
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        match &self.definition {
            Definition::Function(function) => function.kernel.as_deref(),
            _ => None,
        }
    }
}

impl Kernel {
    /// One with no arguments or memory of its own, that can run in a workgroup of any size.
    pub fn new(target: &Target, entry: EntryState) -> Kernel {
        Kernel {
            entry,
            arguments: Vec::new(),
            preload_fallback: Vec::new(),
            hidden_arguments: None,
            registers: RegisterUse::default(),
            lds_bytes: 0,
            named_barriers: 0,
            scratch_bytes: 0,
            dynamic_stack: false,
            sgpr_spills: 0,
            vgpr_spills: 0,
            float_modes: FloatModes::default(),
            max_workgroup_size: target.facts().max_workgroup_size,
            required_workgroup_size: None,
            cluster_size: None,
            uniform_workgroups: false,
        }
    }
}

/// Where the block of hidden arguments starts, after these explicit ones.
pub fn hidden_arguments_offset(target: &Target, arguments: &[Argument]) -> u64 {
    explicit_bytes(arguments).next_multiple_of(target.facts().hidden_argument_alignment.into())
}

pub(super) fn explicit_bytes(arguments: &[Argument]) -> u64 {
    arguments.last().map_or(0, |last| u64::from(last.offset) + u64::from(last.size))
}
