//! What a caller can choose about a compilation.

use std::path::PathBuf;

/// How to compile or assemble. Start from [`Options::new`] and chain the methods that you need.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) processor: Option<String>,
    pub(crate) triple: Option<String>,
    pub(crate) features: String,
    pub(crate) opt_level: OptLevel,
    pub(crate) fp_contract: FpContract,
    pub(crate) emit: Emit,
    pub(crate) threads: usize,
    pub(crate) include_dirs: Vec<PathBuf>,
    pub(crate) symbols: Vec<(String, i64)>,
    pub(crate) guarding: gfxc_ir::Guarding,
}

/// What [`compile`](crate::compile) returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// An ELF file that the runtime can load, often named `*.hsaco`.
    #[default]
    CodeObject,
    /// An ELF file for `ld.lld -shared`.
    Relocatable,
    /// UTF-8 text that `llvm-mc` accepts, with directives and metadata.
    Assembly,
}

/// How hard the compiler works on the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Only what correct code needs: `-O0`.
    None,
    /// `-O2`.
    #[default]
    Full,
}

/// When a floating-point multiplication and addition may become one operation with one rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FpContract {
    /// Where the IR allows it, with the `contract` flag or `llvm.fmuladd`.
    #[default]
    AsMarked,
    /// Anywhere.
    Fast,
}

impl Options {
    /// An optimised code object, for the processor that the IR names.
    pub fn new() -> Options {
        Options::default()
    }

    /// A processor or a target id: `gfx1100`, `gfx942:xnack-`. It is needed only if the IR names
    /// none, in its triple or a `"target-cpu"` attribute, and must agree with any that it does name.
    pub fn processor(mut self, id: impl Into<String>) -> Options {
        self.processor = Some(id.into());
        self
    }

    /// A triple, which is checked as one in the IR is, and like it may name the processor.
    pub fn triple(mut self, triple: impl Into<String>) -> Options {
        self.triple = Some(triple.into());
        self
    }

    /// LLVM's feature names, as in `+cumode,-xnack`. They win over `"target-features"` attributes.
    /// Those that choose a mode take effect, and the rest are accepted and change nothing.
    pub fn features(mut self, features: impl Into<String>) -> Options {
        self.features = features.into();
        self
    }

    /// The default is [`OptLevel::Full`].
    pub fn opt_level(mut self, level: OptLevel) -> Options {
        self.opt_level = level;
        self
    }

    /// The default is [`FpContract::AsMarked`].
    pub fn fp_contract(mut self, contract: FpContract) -> Options {
        self.fp_contract = contract;
        self
    }

    /// For [`assemble`](crate::assemble): one more folder in which `.include` and `.incbin` look.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Options {
        self.include_dirs.push(folder.into());
        self
    }

    /// For [`assemble`](crate::assemble): a symbol that is defined before the first line.
    pub fn define(mut self, name: impl Into<String>, value: i64) -> Options {
        self.symbols.push((name.into(), value));
        self
    }

    /// Whether to warn about code that may run on a target which lacks what it needs. By default that is
    /// done for a module that uses a feature predicate or `"target-can-invoke"`.
    pub fn guard_warnings(mut self, on: bool) -> Options {
        self.guarding.warn = Some(on);
        self
    }

    /// Makes a test for one processor under a test for another a warning, not an error. Inlining can
    /// leave such tests in correct code.
    pub fn allow_nested_guards(mut self, allow: bool) -> Options {
        self.guarding.allow_nested = allow;
        self
    }

    /// The most threads that share a module's functions, when it has enough to be worth it. The
    /// default, 0, allows one for each processor. The output is the same with any number.
    pub fn threads(mut self, most: usize) -> Options {
        self.threads = most;
        self
    }

    /// The default is [`Emit::CodeObject`].
    pub fn emit(mut self, emit: Emit) -> Options {
        self.emit = emit;
        self
    }
}
