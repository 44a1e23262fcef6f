//! What editors need of one file's text: its layout, its declarations, and what stands at a cursor.
//! Nothing here evaluates, and all but the formatter work on text that has errors.

mod columns;
mod cursor;
mod format;
mod outline;

pub use cursor::{Cursor, Place};
pub use format::format;
pub use outline::{Symbol, SymbolKind, outline};

pub use crate::syntax::KEYWORDS;
