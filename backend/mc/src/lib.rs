//! Internal to gfxc: machine instructions and code objects.
//!
//! The functions here are the same for every processor: they walk the layouts that `gfxc-targets`
//! generates. Encoding, printing and the choice of a form all go through `fill`, which holds every
//! check, so what one of them accepts the others do too.

pub mod assembler;
mod checked;
mod constant;
mod decode;
pub mod disassembler;
mod encode;
mod error;
mod expression;
mod fill;
mod idle;
mod inst;
mod list;
mod marker;
pub mod object;
mod operand;
mod pair;
mod restriction;
mod shortlist;
mod text;
mod width;

pub(crate) use checked::{Checked, Fit};
pub use constant::is_inline_constant;
pub use decode::{decode, decode_onto};
pub use encode::{
    Encoded, Fixup, check_some_form, choose_form, encode, encode_packet, modifier_range,
};
pub use error::{Error, Problem};
pub use inst::{Block, Code, Inst, Packet};
pub use list::RegList;
pub use marker::Marker;
pub use operand::{LiteralSize, Operand, Reg, SymbolPart, SymbolRef, Value};
pub use pair::{can_pair, vector_sources};
pub use shortlist::choose_form_of_valid;
pub use text::{Names, Numbered, parse, print, print_packet};
pub use width::width_of;
