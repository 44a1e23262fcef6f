//! The data model: dense indices into flat vectors, with types, constants and names interned.

/// Declares a dense index.
macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// Declares an enum whose members are spelt as keywords in IR text.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$member_doc:meta])* $member:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$member_doc])* $member,)*
        }

        impl $name {
            pub fn keyword(self) -> &'static str {
                match self {
                    $(Self::$member => $text,)*
                }
            }

            #[inline]
            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                $(if word == $text.as_bytes() {
                    return Some(Self::$member);
                })*
                None
            }
        }
    };
}

mod attributes;
mod constants;
mod function;
mod instruction;
mod metadata;
mod module;
mod shape;
mod symbols;
mod types;

pub use attributes::*;
pub use constants::*;
pub use function::*;
pub use instruction::*;
pub use metadata::*;
pub use module::*;
pub use shape::*;
pub use symbols::*;
pub use types::*;
