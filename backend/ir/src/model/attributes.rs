//! What is said about functions, parameters and globals beside their types.

use super::{Align, Symbol, Type};

keywords! {
    Linkage {
        External = "external", Internal = "internal", Private = "private",
        Weak = "weak", WeakOdr = "weak_odr", LinkOnce = "linkonce", LinkOnceOdr = "linkonce_odr",
        AvailableExternally = "available_externally", Common = "common", Appending = "appending",
        ExternWeak = "extern_weak",
    }
}

impl Linkage {
    /// Whether the definition may be left out when nothing in the module refers to it.
    pub fn is_discardable(self) -> bool {
        use Linkage::*;
        matches!(self, Internal | Private | LinkOnce | LinkOnceOdr | AvailableExternally)
    }
}

keywords! {
    Visibility { Default = "default", Hidden = "hidden", Protected = "protected", }
}

keywords! {
    CallingConvention {
        C = "ccc", Fast = "fastcc", Cold = "coldcc", Kernel = "amdgpu_kernel", Gfx = "amdgpu_gfx",
        ComputeShader = "amdgpu_cs", PixelShader = "amdgpu_ps", VertexShader = "amdgpu_vs",
        GeometryShader = "amdgpu_gs", HullShader = "amdgpu_hs", ExportShader = "amdgpu_es", LocalShader = "amdgpu_ls",
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ParamFlags: u16 {
        const INREG = 1 << 0;
        const BYREF = 1 << 1;
        const BYVAL = 1 << 2;
        const SRET = 1 << 3;
        const NOALIAS = 1 << 4;
        const READONLY = 1 << 5;
        const WRITEONLY = 1 << 6;
        const READNONE = 1 << 7;
        const ZEROEXT = 1 << 8;
        const SIGNEXT = 1 << 9;
        const NONNULL = 1 << 10;
    }
}

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ParamAttributes {
    pub flags: ParamFlags,
    pub align: Option<Align>,
    /// The type given to `byref`, `byval` or `sret`.
    pub pointee: Option<Type>,
}

/// A function attribute. A keyword such as `noinline` has an empty value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub key: Symbol,
    pub value: Symbol,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DenormalMode {
    #[default]
    Ieee,
    PreserveSign,
    PositiveZero,
    Dynamic,
}

/// How denormal results and inputs are treated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Denormals {
    pub output: DenormalMode,
    pub input: DenormalMode,
}
