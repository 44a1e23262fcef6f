//! Types, and the definitions of named ones.

use super::cursor::{Cursor, Name, decimal};
use super::{Parser, too_deep};
use crate::*;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct NamedTypes<'a> {
    /// `None` while the definition is being read.
    known: FxHashMap<Name<'a>, Option<Type>>,
    /// Where each definition's body starts. Built only when a name is used before it is defined.
    bodies: Option<FxHashMap<Name<'a>, u32>>,
}

impl<'a> Parser<'a> {
    /// Any type, `void` included.
    #[inline]
    pub(super) fn any_type(&mut self) -> Result<Type> {
        let ty = self.base_type()?;
        if self.at_type_suffix() { self.type_suffixes(ty) } else { Ok(ty) }
    }

    /// The type of an operand.
    #[inline]
    pub(super) fn value_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        match self.any_type()? {
            Type::VOID | Type::LABEL | Type::OPAQUE => Err(start.expected("the type of a value")),
            ty => Ok(ty),
        }
    }

    /// A type that can be in memory.
    pub(super) fn sized_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        let ty = self.any_type()?;
        if self.module.types.is_sized(ty) {
            Ok(ty)
        } else {
            Err(start.expected("a type that has a size"))
        }
    }

    fn base_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        Ok(match self.cursor.take_word() {
            b"i32" => Type::I32,
            b"float" => Type::FLOAT,
            b"ptr" => {
                let space = self.address_space()?.unwrap_or(address_space::FLAT);
                self.module.types.pointer(space)
            }
            b"void" => Type::VOID,
            b"half" => Type::HALF,
            b"bfloat" => Type::BFLOAT,
            b"double" => Type::DOUBLE,
            b"label" => Type::LABEL,
            b"metadata" => Type::METADATA,
            b"token" => Type::TOKEN,
            [b'i', digits @ ..] => match decimal(digits) {
                Some(0) | None => return Err(start.expected("a type")),
                Some(bits) if bits <= limits::INTEGER_BITS.into() => {
                    self.module.types.int(bits as u32)
                }
                Some(bits) => {
                    let limit = limits::INTEGER_BITS;
                    return Err(
                        start.error(format!("`i{bits}` is wider than the limit of {limit} bits"))
                    );
                }
            },
            b"fp128" | b"x86_fp80" | b"ppc_fp128" | b"x86_amx" | b"x86_mmx" => {
                return Err(start.unsupported_word());
            }
            b"target" => return Err(start.error("`target` extension types are not supported")),
            [] => self.nested(Self::composite_type)?,
            _ => return Err(start.expected("a type")),
        })
    }

    #[inline]
    fn at_type_suffix(&self) -> bool {
        match self.cursor.peek() {
            b'*' | b'(' => true,
            b'a' => self.cursor.word() == b"addrspace",
            _ => false,
        }
    }

    /// The stars of typed pointers, and parameter lists. A bare function type, which only a call
    /// may name, stands for its result: the arguments carry their own types.
    fn type_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        while self.at_type_suffix() {
            if self.cursor.peek() == b'(' {
                self.cursor.skip_brackets(b'(', b')')?;
            } else {
                let space = self.address_space()?.unwrap_or(address_space::FLAT);
                self.cursor.expect(b'*')?;
                ty = self.module.types.pointer(space);
            }
        }
        Ok(ty)
    }

    fn composite_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        let kind = if start.peek() == b'%' {
            return self.named_type();
        } else if self.cursor.eat(b'[') {
            let length = self.cursor.number()?;
            self.cursor.expect_word("x")?;
            let element = self.sized_type()?;
            self.cursor.expect(b']')?;
            TypeKind::Array { element, length }
        } else if self.cursor.eat(b'{') {
            TypeKind::Struct { fields: self.list(b'}', Self::sized_type)?.into(), packed: false }
        } else if self.cursor.eat(b'<') {
            let kind = match self.cursor.eat(b'{') {
                true => TypeKind::Struct {
                    fields: self.list(b'}', Self::sized_type)?.into(),
                    packed: true,
                },
                false => self.vector_type()?,
            };
            self.cursor.expect(b'>')?;
            kind
        } else {
            return Err(start.expected("a type"));
        };
        let ty = self.module.types.intern(kind);
        if self.module.types.depth(ty) > limits::NESTING {
            return Err(too_deep(start.offset()));
        }
        if self.module.types.size(ty) > limits::TYPE_BYTES {
            return Err(start.error(format!(
                "this type is larger than the limit of {} bytes",
                limits::TYPE_BYTES
            )));
        }
        Ok(ty)
    }

    fn vector_type(&mut self) -> Result<TypeKind> {
        let start = self.cursor;
        if self.cursor.eat_word("vscale") {
            return Err(start.error("scalable vectors are not supported"));
        }
        let lanes = self.cursor.number()?;
        if !(1..=limits::VECTOR_LANES.into()).contains(&lanes) {
            return Err(
                start.error(format!("a vector must have 1 to {} lanes", limits::VECTOR_LANES))
            );
        }
        self.cursor.expect_word("x")?;
        let start = self.cursor;
        let element = self.any_type()?;
        let types = &self.module.types;
        if !(types.is_int(element) || types.is_float(element) || types.is_pointer(element)) {
            return Err(start.expected("an integer, floating-point or pointer type"));
        }
        Ok(TypeKind::Vector { element, lanes: lanes as u32 })
    }

    fn named_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        let name = self.cursor.sigil_name()?;
        match self.named_types.known.get(&name) {
            Some(&Some(ty)) => return Ok(ty),
            // What a typed pointer points to does not matter, and may be the struct that holds it.
            _ if self.at_type_suffix() && self.cursor.peek() != b'(' => return Ok(Type::OPAQUE),
            Some(None) => return Err(start.error(format!("type `%{name}` contains itself"))),
            None => {}
        }
        let bodies = self.named_types.bodies.get_or_insert_with(|| find_type_bodies(start));
        let &body = bodies
            .get(&name)
            .ok_or_else(|| start.error(format!("type `%{name}` is not defined")))?;
        let resume = std::mem::replace(&mut self.cursor, start.at(body));
        let ty = self.type_body(name)?;
        self.cursor = resume;
        Ok(ty)
    }

    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let start = self.cursor;
        let name = self.cursor.sigil_name()?;
        self.cursor.expect(b'=')?;
        self.cursor.expect_word("type")?;
        let read_early = self.named_types.bodies.as_ref().and_then(|bodies| bodies.get(&name));
        if self.named_types.known.contains_key(&name) && read_early != Some(&self.cursor.offset()) {
            return Err(start.error(format!("type `%{name}` is defined twice")));
        }
        self.type_body(name).map(drop)
    }

    fn type_body(&mut self, name: Name<'a>) -> Result<Type> {
        self.named_types.known.insert(name.clone(), None);
        let ty = if self.cursor.eat_word("opaque") { Type::OPAQUE } else { self.sized_type()? };
        self.named_types.known.insert(name, Some(ty));
        Ok(ty)
    }
}

/// Finds the lines from `cursor` on that start with `%name = type`. Earlier ones have been read.
fn find_type_bodies(mut cursor: Cursor<'_>) -> FxHashMap<Name<'_>, u32> {
    let mut bodies = FxHashMap::default();
    // A slash here opens a comment that never ends.
    while !cursor.at_end() && cursor.peek() != b'/' {
        let mut ahead = cursor;
        if ahead.peek() == b'%'
            && let Ok(name) = ahead.sigil_name()
            && ahead.eat(b'=')
            && ahead.eat_word("type")
        {
            bodies.entry(name).or_insert(ahead.offset());
        }
        cursor.skip_line();
    }
    bodies
}
