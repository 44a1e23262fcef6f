//! The text of names, types, constants and metadata.

use crate::parse::is_word_byte;
use crate::*;
use std::fmt::{self, Display, Formatter};

/// Displays itself by calling a closure.
pub struct Show<F>(F);

pub fn show<F: Fn(&mut Formatter) -> fmt::Result>(write: F) -> Show<F> {
    Show(write)
}

impl<F: Fn(&mut Formatter) -> fmt::Result> Display for Show<F> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0(f)
    }
}

/// The items, with commas between them.
pub fn list(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    show(move |f| {
        items
            .clone()
            .enumerate()
            .try_for_each(|(index, item)| write!(f, "{}{item}", if index == 0 { "" } else { ", " }))
    })
}

pub fn quoted(bytes: &[u8]) -> impl Display {
    show(move |f| {
        f.write_str("\"")?;
        for &byte in bytes {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => write!(f, "{}", char::from(byte))?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_str("\"")
    })
}

/// A name, in quotes if it needs them.
pub fn name(text: &str) -> impl Display {
    let is_bare =
        text.bytes().all(is_word_byte) && !text.starts_with(|first: char| first.is_ascii_digit());
    show(move |f| if is_bare { f.write_str(text) } else { quoted(text.as_bytes()).fmt(f) })
}

/// The keywords for `flags`, each after a space.
pub fn keywords(flags: Flags) -> impl Display {
    show(move |f| {
        let mut left = flags;
        for (keyword, flag) in KEYWORD_FLAGS {
            if left.contains(flag) {
                left -= flag;
                write!(f, " {keyword}")?;
            }
        }
        Ok(())
    })
}

impl Types {
    /// A type, for a message. Named structs can spell out to any length, so a long one is cut short.
    pub fn display(&self, ty: Type) -> impl Display {
        const MOST_PARTS: u64 = 32;
        show(move |f| self.write(f, ty, &mut { MOST_PARTS }))
    }

    pub(crate) fn display_whole(&self, ty: Type) -> impl Display {
        show(move |f| self.write(f, ty, &mut { u64::MAX }))
    }

    fn write(&self, f: &mut Formatter, ty: Type, parts_left: &mut u64) -> fmt::Result {
        *parts_left = parts_left.saturating_sub(1);
        match self[ty] {
            TypeKind::Void => f.write_str("void"),
            TypeKind::Int(bits) => write!(f, "i{bits}"),
            TypeKind::Half => f.write_str("half"),
            TypeKind::BFloat => f.write_str("bfloat"),
            TypeKind::Float => f.write_str("float"),
            TypeKind::Double => f.write_str("double"),
            TypeKind::Pointer(address_space::FLAT) => f.write_str("ptr"),
            TypeKind::Pointer(space) => write!(f, "ptr addrspace({space})"),
            TypeKind::Vector { element, lanes } => {
                write!(f, "<{lanes} x {}>", self.display(element))
            }
            TypeKind::Array { element, length } => {
                write!(f, "[{length} x ")?;
                self.write(f, element, parts_left)?;
                f.write_str("]")
            }
            TypeKind::Struct { ref fields, packed } => {
                f.write_str(if packed { "<{" } else { "{" })?;
                for (index, &field) in fields.iter().enumerate() {
                    f.write_str(if index == 0 { " " } else { ", " })?;
                    if *parts_left == 0 {
                        f.write_str("...")?;
                        break;
                    }
                    self.write(f, field, parts_left)?;
                }
                f.write_str(if packed { " }>" } else { " }" })
            }
            TypeKind::NamedBarrier => f.write_str(r#"target("amdgcn.named.barrier", 0)"#),
            TypeKind::Label => f.write_str("label"),
            TypeKind::Metadata => f.write_str("metadata"),
            TypeKind::Token => f.write_str("token"),
            TypeKind::Opaque => f.write_str("{}"),
        }
    }
}

impl Module {
    /// `@name`, for a global or a function.
    pub fn display_name(&self, symbol: Symbol) -> impl Display {
        show(move |f| write!(f, "@{}", name(&self.symbols[symbol])))
    }

    pub(super) fn display_string(&self, symbol: Symbol) -> impl Display {
        quoted(self.symbols[symbol].as_bytes())
    }

    pub(super) fn display_typed(&self, constant: Const) -> impl Display {
        let ty = self.types.display_whole(self.constants[constant].ty);
        show(move |f| write!(f, "{ty} ").and_then(|()| self.write_constant(f, constant)))
    }

    pub(super) fn write_constant(&self, f: &mut Formatter, constant: Const) -> fmt::Result {
        let Constant { ty, ref kind } = self.constants[constant];
        let parts = list(kind.parts().iter().map(|&part| self.display_typed(part)));
        match *kind {
            ConstKind::Int(value) if ty == Type::I1 => (value != 0).fmt(f),
            ConstKind::Int(_) => {
                self.constants.as_signed(&self.types, constant).unwrap_or_default().fmt(f)
            }
            ConstKind::Float(bits) => match ty {
                Type::HALF => write!(f, "0xH{bits:04X}"),
                Type::BFLOAT => write!(f, "0xR{bits:04X}"),
                Type::FLOAT => write!(f, "0x{:016X}", widen(bits as u32)),
                _ => write!(f, "0x{bits:016X}"),
            },
            ConstKind::Zero if self.types.is_pointer(ty) => f.write_str("null"),
            ConstKind::Zero if ty == Type::TOKEN => f.write_str("none"),
            ConstKind::Zero => f.write_str("zeroinitializer"),
            ConstKind::Undef => f.write_str("undef"),
            ConstKind::Poison => f.write_str("poison"),
            ConstKind::Aggregate(_) => match self.types[ty] {
                TypeKind::Vector { .. } => write!(f, "<{parts}>"),
                TypeKind::Array { .. } => write!(f, "[{parts}]"),
                TypeKind::Struct { packed: true, .. } => write!(f, "<{{ {parts} }}>"),
                _ => write!(f, "{{ {parts} }}"),
            },
            ConstKind::Splat(_) => write!(f, "splat ({parts})"),
            ConstKind::Bytes(ref bytes) => write!(f, "c{}", quoted(bytes)),
            ConstKind::Address(symbol) => self.display_name(symbol).fmt(f),
            ConstKind::Expr(ref expr) => {
                write!(f, "{}{} ", expr.op.keyword(), keywords(expr.flags))?;
                match expr.op {
                    Op::Cast(_) => write!(f, "({parts} to {})", self.types.display_whole(ty)),
                    Op::GetElementPtr(source) => {
                        write!(f, "({}, {parts})", self.types.display_whole(source))
                    }
                    _ => write!(f, "({parts})"),
                }
            }
            ConstKind::Metadata(md) => self.write_metadata(f, md),
        }
    }

    /// Nodes are printed apart and named by their indices. Node 0 is empty, and stands for all that is ignored.
    pub(super) fn write_metadata(&self, f: &mut Formatter, md: Md) -> fmt::Result {
        match self.metadata[md.index()] {
            Metadata::String(text) => write!(f, "!{}", self.display_string(text)),
            Metadata::Const(constant) if !self.names_dropped_symbol(constant) => {
                self.display_typed(constant).fmt(f)
            }
            Metadata::Node(_) => write!(f, "!{}", md.0),
            _ => f.write_str("!0"),
        }
    }

    fn names_dropped_symbol(&self, constant: Const) -> bool {
        match &self.constants[constant].kind {
            ConstKind::Address(name) => self.definition(*name).is_none(),
            kind => kind.parts().iter().any(|&part| self.names_dropped_symbol(part)),
        }
    }
}

/// The bits of the double that equals a float. A conversion by the host could alter a NaN.
fn widen(bits: u32) -> u64 {
    let float = f32::from_bits(bits);
    if !float.is_nan() {
        return f64::from(float).to_bits();
    }
    u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29
}
