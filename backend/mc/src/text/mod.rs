//! One instruction as assembly text, in LLVM's spelling.

mod lexer;
mod number;
mod parse;
mod print;
mod spelling;

pub use parse::parse;
pub use print::{Names, Numbered, print, print_packet};
