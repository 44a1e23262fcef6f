//! Types, and the definitions of named ones.

use super::cursor::{Cursor, Name, decimal};
use super::{Parser, too_deep};
use crate::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

#[derive(Default)]
pub struct KnownTypes<'a> {
    /// `None` while the definition is being read.
    named: FxHashMap<Name<'a>, Option<Type>>,
    /// Where each definition's body starts. Built only when a name is used before it is defined.
    bodies: Option<FxHashMap<Name<'a>, u32>>,
    /// Types in brackets and their text, by a hash of its start.
    recent: [Option<(&'a [u8], Type)>; 32],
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

    #[inline(always)]
    fn base_type(&mut self) -> Result<Type> {
        let (ty, length) = match *self.cursor.rest() {
            [b'i', b'3', b'2', b' ', ..] => (Type::I32, 3),
            [b'i', b'6', b'4', b' ', ..] => (Type::I64, 3),
            [b'f', b'l', b'o', b'a', b't', b' ', ..] => (Type::FLOAT, 5),
            [b'i', b'1', b' ', ..] => (Type::I1, 2),
            [b'p', b't', b'r', b' ', b'a', ..] if let Some(known) = self.plain_pointer() => known,
            [b'<' | b'[' | b'{', ..] => return self.bracketed_type(),
            _ => return self.other_type(),
        };
        self.cursor.advance(length);
        Ok(ty)
    }

    /// `ptr addrspace(N)` as producers spell it, and its length.
    fn plain_pointer(&mut self) -> Option<(Type, usize)> {
        const START: &[u8] = b"ptr addrspace(";
        let [digit @ b'0'..=b'9', b')', ..] = *self.cursor.rest().strip_prefix(START)? else {
            return None;
        };
        Some((self.module.types.pointer((digit - b'0').into()), START.len() + 2))
    }

    /// A module spells out the same few types over and over, so recent spellings are remembered.
    fn bracketed_type(&mut self) -> Result<Type> {
        let rest = self.cursor.rest();
        let recent = &mut self.known_types.recent;
        let slot = FxBuildHasher
            .hash_one(rest.first_chunk().map(|&start| u64::from_le_bytes(start)))
            as usize
            % recent.len();
        if let Some((spelling, ty)) = recent[slot]
            && self.cursor.eat_text(spelling)
        {
            return Ok(ty);
        }
        let ty = self.nested(Self::composite_type)?;
        let spelling = rest[..rest.len() - self.cursor.rest().len()].trim_ascii_end();
        // Part of a comment must not be taken for the whole of another.
        self.known_types.recent[slot] = (!spelling.contains(&b';')).then_some((spelling, ty));
        Ok(ty)
    }

    fn other_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        Ok(match self.cursor.take_word() {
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
            b"target" => {
                self.cursor.expect(b'(')?;
                if *self.cursor.string()? != *b"amdgcn.named.barrier" {
                    return Err(start.error(
                        "`target` extension types are not supported, except named barriers",
                    ));
                }
                self.cursor.expect(b',')?;
                self.cursor.number()?;
                self.cursor.expect(b')')?;
                self.module.types.intern(TypeKind::NamedBarrier)
            }
            [] if start.peek() == b'%' => self.nested(Self::named_type)?,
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
        let kind = if self.cursor.eat(b'[') {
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
        match self.known_types.named.get(&name) {
            Some(&Some(ty)) => return Ok(ty),
            // What a typed pointer points to does not matter, and may be the struct that holds it.
            _ if self.at_type_suffix() && self.cursor.peek() != b'(' => return Ok(Type::OPAQUE),
            Some(None) => return Err(start.error(format!("type `%{name}` contains itself"))),
            None => {}
        }
        let bodies = self.known_types.bodies.get_or_insert_with(|| find_type_bodies(start));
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
        let read_early = self.known_types.bodies.as_ref().and_then(|bodies| bodies.get(&name));
        if self.known_types.named.contains_key(&name) && read_early != Some(&self.cursor.offset()) {
            return Err(start.error(format!("type `%{name}` is defined twice")));
        }
        self.type_body(name).map(drop)
    }

    fn type_body(&mut self, name: Name<'a>) -> Result<Type> {
        self.known_types.named.insert(name.clone(), None);
        let ty = if self.cursor.eat_word("opaque") { Type::OPAQUE } else { self.sized_type()? };
        self.known_types.named.insert(name, Some(ty));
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
