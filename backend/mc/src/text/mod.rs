//! One instruction as assembly text, in LLVM's spelling.

mod digits;
mod lexer;
mod mnemonic;
mod modifiers;
mod number;
mod operand;
mod parse;
mod print;
mod register;
mod spelling;

pub(crate) use digits::{push_decimal, push_hex_byte};
pub(crate) use lexer::{Lexer, is_word_byte, letters_digits_and};
pub use parse::parse;
pub(crate) use parse::parse_checked;
pub(crate) use print::print_and_encode;
pub use print::{Names, Numbered, print, print_packet};
