//! One instruction as assembly text, in LLVM's spelling.

mod lexer;
mod number;
mod parse;
mod print;
mod spelling;

pub(crate) use lexer::Lexer;
pub use parse::parse;
pub(crate) use parse::parse_from;
pub use print::{Names, Numbered, print, print_packet};
