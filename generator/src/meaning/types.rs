//! The types of expressions, and how operands' bits become values and back.

use std::fmt;

use gfxc_tdl::{Diagnostic, Records, Result, Span};
use proc_macro2::TokenStream;
use quote::quote;

use crate::isa::Member;
use crate::rust::int;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    pub fn rust(self) -> TokenStream {
        match self {
            Format::F16 => quote!(F16),
            Format::Bf16 => quote!(Bf16),
            Format::F32 => quote!(f32),
            Format::F64 => quote!(f64),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Bool,
    Float(Format),
    /// A float constant, which takes the format of whatever it meets.
    Constant,
}

impl Kind {
    pub fn is_float(self) -> bool {
        matches!(self, Kind::Float(_) | Kind::Constant)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    One(Kind),
    Pair(Kind),
}

pub const INT: Type = Type::One(Kind::Int);
pub const BOOL: Type = Type::One(Kind::Bool);
pub const CONSTANT: Type = Type::One(Kind::Constant);

impl Type {
    pub fn rust(self) -> TokenStream {
        match self {
            Type::One(Kind::Int) => quote!(i128),
            Type::One(Kind::Bool) => quote!(bool),
            Type::One(Kind::Float(format)) => format.rust(),
            Type::One(Kind::Constant) => quote!(f64),
            Type::Pair(kind) => {
                let element = Type::One(kind).rust();
                quote!([#element; 2])
            }
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::One(kind) if kind.is_float())
    }

    /// The type that two values are brought to, if the other can be converted.
    pub fn common(self, other: Type) -> Type {
        if self == BOOL && other == INT || self == CONSTANT && other.is_float() {
            other
        } else {
            self
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Type::One(Kind::Int) => f.write_str("int"),
            Type::One(Kind::Bool) => f.write_str("bool"),
            Type::One(Kind::Constant) => f.write_str("float constant"),
            Type::One(Kind::Float(format)) => f.write_str(&format!("{format:?}").to_lowercase()),
            Type::Pair(kind) => write!(f, "pair of {}", Type::One(kind)),
        }
    }
}

/// A checked expression, as Rust that needs no parentheses around it.
#[derive(Clone)]
pub struct Term {
    pub ty: Type,
    pub code: TokenStream,
}

impl Term {
    pub fn new(ty: Type, code: TokenStream) -> Term {
        Term { ty, code }
    }

    /// The term as a `wanted`. A bool is also 0 or 1, and a constant any float.
    pub fn convert(self, wanted: Type, span: Span) -> Result<TokenStream> {
        let Term { ty, code } = self;
        match (ty, wanted) {
            _ if ty == wanted => Ok(code),
            (BOOL, INT) => Ok(quote!((#code as i128))),
            (CONSTANT, Type::One(Kind::Float(format))) => {
                let format = format.rust();
                Ok(quote!(#format::nearest(#code)))
            }
            _ => Err(Diagnostic::error(span, format!("expected {wanted}, found {ty}"))),
        }
    }
}

/// How an operand holds its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub kind: Kind,
    /// Bits in each element.
    pub width: u32,
    pub signed: bool,
    /// Whether it is a number, and not just bits.
    pub typed: bool,
    pub pair: bool,
}

impl Shape {
    pub const DWORD: Shape =
        Shape { kind: Kind::Int, width: 32, signed: false, typed: false, pair: false };

    /// The shape of each member of `Data` that is one or two values in at most 64 bits.
    pub fn read_all(records: &Records) -> Result<Vec<(Member<'_>, Shape)>> {
        let mut shapes = Vec::new();
        for layout in records.defs_of("DataLayout") {
            let number = layout.get::<Member>("number")?.name;
            let (width, elements): (u32, u32) = (layout.get("width")?, layout.get("elements")?);
            let kind = match (number, width) {
                ("float", 16) => Kind::Float(Format::F16),
                ("float", 32) => Kind::Float(Format::F32),
                ("float", 64) => Kind::Float(Format::F64),
                ("brain_float", 16) => Kind::Float(Format::Bf16),
                ("untyped" | "signed" | "unsigned", 1..) => Kind::Int,
                _ => continue,
            };
            if matches!((elements, width), (1, ..=64) | (2, ..=32)) {
                let (signed, typed) = (number == "signed", number != "untyped");
                let shape = Shape { kind, width, signed, typed, pair: elements == 2 };
                shapes.push((layout.get("data")?, shape));
            }
        }
        Ok(shapes)
    }

    pub fn bits(self) -> u32 {
        self.width << u32::from(self.pair)
    }

    pub fn element(self) -> Shape {
        Shape { pair: false, ..self }
    }

    pub fn ty(self) -> Type {
        if self.pair { Type::Pair(self.kind) } else { Type::One(self.kind) }
    }

    /// The value in the low bits of `raw`, a `u64`.
    pub fn decode(self, raw: &TokenStream) -> Term {
        let (width, spare) = (int(self.width), int(64 - self.width));
        let code = match self.kind {
            _ if self.pair => {
                let low = self.element().decode(raw).code;
                let high = self.element().decode(&quote!((#raw >> #width))).code;
                quote!([#low, #high])
            }
            Kind::Float(format) => {
                let format = format.rust();
                quote!(#format::of(#raw))
            }
            _ if self.signed => quote!((((#raw << #spare) as i64 >> #spare) as i128)),
            _ => quote!(((#raw << #spare >> #spare) as i128)),
        };
        Term::new(self.ty(), code)
    }

    /// The bits of `value`, which has this shape's type, as a `u64`. If `clamps`, the `clamp`
    /// modifier saturates an integer.
    pub fn encode(self, value: &TokenStream, clamps: bool) -> TokenStream {
        let (width, spare, signed) = (int(self.width), int(64 - self.width), self.signed);
        match self.kind {
            _ if self.pair => {
                let low = self.element().encode(&quote!(#value[0]), clamps);
                let high = self.element().encode(&quote!(#value[1]), clamps);
                quote!((#low | #high << #width))
            }
            Kind::Float(_) => quote!(#value.bits()),
            _ if clamps && self.typed => {
                let value = quote!(integer::saturate(c, #value, #width, #signed));
                self.encode(&value, false)
            }
            _ => quote!(((#value as u64) << #spare >> #spare)),
        }
    }
}
