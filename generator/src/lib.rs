//! Internal to gfxc: checks descriptions and generates Rust and book pages.
//!
//! Each subject has a folder with its model, which is read from records and checked, and the code
//! that turns that model into Rust and pages. [`Model`] ties them together.

pub mod book;
pub mod inspect;
pub mod isa;
pub mod meaning;
pub mod processors;
pub mod rust;
pub mod select;
pub mod sync;

use std::path::{Path, PathBuf};
use std::thread;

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
}

/// Checks the descriptions, and makes the Rust.
pub fn generate(records: &Records) -> Result<Vec<RustFile>, Diagnostics> {
    emit_all(
        records,
        |isa| isa.emit(),
        |name, tokens| RustFile { name, text: rust::to_text(tokens) },
    )
}

/// Finds the same errors as [`generate`].
pub fn check(records: &Records) -> Result<(), Diagnostics> {
    emit_all(records, |isa| isa.check().map(|()| TokenStream::new()), |_, _| ()).map(drop)
}

/// Once the instruction set is known the subjects are independent, so each gets a thread. Tokens cannot leave their
/// thread, so `finish` takes them there. The errors are those of the first subject that has any.
fn emit_all<T: Send>(
    records: &Records,
    emit_isa: fn(&isa::Isa) -> Result<TokenStream, Diagnostic>,
    finish: fn(&'static str, TokenStream) -> T,
) -> Result<Vec<T>, Diagnostics> {
    const STACK_BYTES: usize = 16 << 20;
    let processors = &Processors::read(records)?;
    let isa = &isa::Isa::read(processors).map_err(one_for_each_place)?;
    let subjects: [(_, &(dyn Fn() -> Result<TokenStream, Diagnostics> + Sync)); 5] = [
        ("processors.rs", &|| Ok(parsed(processors.emit())?)),
        ("isa.rs", &|| Ok(emit_isa(isa)?)),
        ("meaning.rs", &|| Ok(meaning::Meanings::read(processors, isa)?.emit())),
        ("sync.rs", &|| Ok(sync::Synchronization::read(processors, isa)?.emit()?)),
        ("select.rs", &|| Ok(select::Selection::read(processors, isa)?.emit()?)),
    ];
    thread::scope(|scope| {
        let workers = subjects.map(|(name, emit)| {
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            builder.spawn_scoped(scope, move || Ok(finish(name, emit()?)))
        });
        let outcomes = workers.into_iter().map(|worker| match worker {
            Ok(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => {
                Err(Diagnostic::unplaced(format!("cannot start a thread: {error}")).into())
            }
        });
        outcomes.collect::<Result<_, _>>().map_err(one_for_each_place)
    })
}

/// A faulty row is wrong for every instruction and processor that it touches, but needs mending only once.
fn one_for_each_place(errors: Diagnostics) -> Diagnostics {
    let (mut places, mut kept) = (rustc_hash::FxHashSet::default(), Diagnostics::new());
    kept.extend(
        errors.into_iter().filter(|error| error.span().is_none_or(|span| places.insert(span))),
    );
    kept
}

/// Proves that the tokens are Rust. The big tables would take too long to parse twice.
fn parsed(tokens: TokenStream) -> Result<TokenStream, Diagnostic> {
    match syn::parse2::<syn::File>(tokens.clone()) {
        Ok(_) => Ok(tokens),
        Err(error) => Err(Diagnostic::unplaced(format!("the generated code is not Rust: {error}"))),
    }
}
