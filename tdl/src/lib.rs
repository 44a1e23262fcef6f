//! Internal to gfxc: the target description language. Text goes in and records come out; the book's
//! language page is the reference.
//!
//! ```
//! use gfxc_tdl::{Sources, load};
//!
//! let mut sources = Sources::from_texts([("a.tdl", "class Port<int width>; def wide : Port<64>;")]);
//! let records = load(&mut sources).map_err(|errors| errors.render(&sources)).unwrap();
//! let port = records.defs_of("Port").next().unwrap();
//! assert_eq!((port.name(), port.get::<u8>("width").unwrap()), ("wide", 64));
//! ```

mod bits;
mod diagnostic;
pub mod editing;
mod eval;
mod expr;
mod limits;
mod records;
mod schema;
mod source;
mod syntax;
mod value;

pub use bits::{Bit, Bits, Run};
pub use diagnostic::{Diagnostic, Diagnostics, Result, suggest};
pub use expr::{Argument, BinaryOp, Expr, ExprKind, Statement, UnaryOp};
pub use limits::FILE_BYTES;
pub use records::{Record, RecordId, Records};
pub use schema::{Class, ClassId, Enum, EnumId, Field, Type, Variant};
pub use source::{File, Location, Sources, Span, Spanned};
pub use value::{FromValue, Value, ValueKind};

/// An identifier or a string. Cloning one is cheap.
pub type Name = std::sync::Arc<str>;

/// The newest version of the language that this release reads.
pub const VERSION: u32 = 1;

/// Parses and evaluates `sources`, adding to them the files that they include.
pub fn load(sources: &mut Sources) -> Result<Records, Diagnostics> {
    on_large_stack(|| eval::evaluate(&syntax::parse_all(sources)?))
}

/// On a thread of known stack size, the limits on depth hold whatever thread calls.
fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Diagnostics> + Send,
) -> Result<T, Diagnostics> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new()
            .stack_size(limits::STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|error| Diagnostic::unplaced(format!("cannot start a thread: {error}")))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// "1 bit", "2 bits".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
