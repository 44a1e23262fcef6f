//! Constants and constant expressions.

use super::cursor::{decimal, is_word_byte, wide_number};
use super::instructions::cast_named;
use super::{Parser, floats};
use crate::*;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// The text of a number, a splat or a short vector, if `rest` starts with one as producers write it.
#[inline]
fn likely_spelling(rest: &[u8]) -> Option<&[u8]> {
    const LONGEST: usize = 256;
    let rest = &rest[..rest.len().min(LONGEST)];
    let length = match rest {
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
            rest.iter().position(|&byte| !is_word_byte(byte) && byte != b'+')?
        }
        [b'<', b'i' | b'f', ..] => search::position(b'>', rest)? + 1,
        [b's', b'p', ..] => search::position(b')', rest)? + 1,
        _ => return None,
    };
    Some(&rest[..length])
}

impl Parser<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<Const> {
        let ty = self.value_type()?;
        self.constant(ty)
    }

    /// A module spells out the same few floats and vectors over and over, so recent spellings are
    /// remembered.
    pub(super) fn constant(&mut self, ty: Type) -> Result<Const> {
        let (types, start) = (&self.module.types, self.cursor);
        if types.is_int(ty)
            && let Some(value) = self.cursor.keyword(decimal)
        {
            return Ok(self.module.constants.int(types, ty, value.into()));
        }
        let Some(spelling) = likely_spelling(start.rest()) else { return self.read_constant(ty) };
        let slot = FxBuildHasher.hash_one((spelling, ty)) as usize % self.recent_constants.len();
        if let Some((known, constant)) = self.recent_constants[slot]
            && (known, self.module.constants[constant].ty) == (spelling, ty)
        {
            self.cursor.advance(spelling.len());
            return Ok(constant);
        }
        let constant = self.read_constant(ty)?;
        let read = &start.rest()[..(self.cursor.offset() - start.offset()) as usize];
        // The end of a comment must not be taken for the end of a constant.
        if read.trim_ascii_end() == spelling && !spelling.contains(&b';') {
            self.recent_constants[slot] = Some((spelling, constant));
        }
        Ok(constant)
    }

    fn read_constant(&mut self, ty: Type) -> Result<Const> {
        let (types, start) = (&self.module.types, self.cursor);
        let kind = match start.word() {
            _ if ty == Type::METADATA => ConstKind::Metadata(self.metadata()?),
            [b'0'..=b'9' | b'-', ..] | [b'u' | b's', b'0', b'x', ..] if types.is_int(ty) => {
                return self.integer(ty);
            }
            [b'0'..=b'9' | b'-', ..] | [b'f', b'0', ..] | b"inf" | b"nan" | b"qnan" | b"snan"
                if types.is_float(ty) =>
            {
                ConstKind::Float(floats::literal(&mut self.cursor, ty)?)
            }
            [] if start.peek() == b'+' && types.is_float(ty) => {
                ConstKind::Float(floats::literal(&mut self.cursor, ty)?)
            }
            [] if start.peek() == b'@' && types.is_pointer(ty) => return self.address(ty),
            word => {
                self.cursor.advance(word.len());
                match word {
                    b"poison" => ConstKind::Poison,
                    b"undef" => ConstKind::Undef,
                    b"zeroinitializer" => return Ok(self.module.constants.zero(types, ty)),
                    b"true" | b"false" if ty == Type::I1 => {
                        ConstKind::Int((word == b"true").into())
                    }
                    b"null" if types.is_pointer(ty) => ConstKind::Zero,
                    b"none" if ty == Type::TOKEN => ConstKind::Zero,
                    _ => {
                        self.cursor = start;
                        self.nested(|parser| parser.composite_constant(ty))?
                    }
                }
            }
        };
        Ok(self.module.constants.intern(ty, kind))
    }

    /// Like LLVM 22, this truncates a number that is too wide for its type.
    fn integer(&mut self, ty: Type) -> Result<Const> {
        let value = self.cursor.keyword(|word| match word {
            [b'-', digits @ ..] => wide_number(digits, 10).map(u128::wrapping_neg),
            [b'u', b'0', b'x', digits @ ..] => wide_number(digits, 16),
            // The highest bit that is set is the sign.
            [b's', b'0', b'x', digits @ ..] => wide_number(digits, 16)
                .map(|bits| bits.checked_ilog2().map_or(0, |top| bits | u128::MAX << top)),
            digits => wide_number(digits, 10),
        });
        let value = value.ok_or_else(|| self.cursor.expected("an integer of at most 128 bits"))?;
        Ok(self.module.constants.int(&self.module.types, ty, value))
    }

    fn address(&mut self, ty: Type) -> Result<Const> {
        let offset = self.cursor.offset();
        let name = self.global_name()?;
        let known = self.module.constants.count();
        let address = self.module.constants.intern(ty, ConstKind::Address(name));
        if address.index() == known {
            self.addresses.push((name, ty, offset));
        }
        Ok(address)
    }

    fn composite_constant(&mut self, ty: Type) -> Result<ConstKind> {
        let start = self.cursor;
        let members = match self.module.types[ty] {
            TypeKind::Vector { element, .. } if self.cursor.eat_word("splat") => {
                self.cursor.expect(b'(')?;
                let lane = self.member_constant(Some(element))?;
                self.cursor.expect(b')')?;
                return Ok(ConstKind::Splat(lane));
            }
            TypeKind::Array { element: Type::I8, .. } if self.cursor.eat_word("c") => {
                let bytes = self.cursor.string()?;
                self.check_member_count(ty, bytes.len(), start.offset())?;
                return Ok(ConstKind::Bytes(bytes.into()));
            }
            TypeKind::Vector { .. } if self.cursor.eat(b'<') => self.members(ty, b'>')?,
            TypeKind::Array { .. } if self.cursor.eat(b'[') => self.members(ty, b']')?,
            TypeKind::Struct { packed: false, .. } if self.cursor.eat(b'{') => {
                self.members(ty, b'}')?
            }
            TypeKind::Struct { packed: true, .. } if self.cursor.eat(b'<') => {
                self.cursor.expect(b'{')?;
                let members = self.members(ty, b'}')?;
                self.cursor.expect(b'>')?;
                members
            }
            _ => return self.expression(ty),
        };
        self.check_member_count(ty, members.len(), start.offset())?;
        Ok(ConstKind::Aggregate(members.into()))
    }

    fn members(&mut self, ty: Type, close: u8) -> Result<Vec<Const>> {
        let mut count = 0;
        self.list(close, |parser| {
            count += 1;
            parser.member_constant(
                parser.module.types.member(ty, count - 1).map(|(member, _)| member),
            )
        })
    }

    fn member_constant(&mut self, expected: Option<Type>) -> Result<Const> {
        let offset = self.cursor.offset();
        let member = self.typed_constant()?;
        let found = self.module.constants[member].ty;
        self.check_type(expected.unwrap_or(found), found, offset)?;
        Ok(member)
    }

    fn check_member_count(&self, ty: Type, found: usize, offset: u32) -> Result<()> {
        let expected = self.module.types.member_count(ty);
        if found as u64 == expected {
            return Ok(());
        }
        let ty = self.module.types.display(ty);
        Err(Error::new(
            offset,
            format!("`{ty}` has {expected} members, but this constant has {found}"),
        ))
    }

    pub(super) fn check_type(&self, expected: Type, found: Type, offset: u32) -> Result<()> {
        if expected == found {
            return Ok(());
        }
        let [expected, found] = [expected, found].map(|ty| self.module.types.display(ty));
        Err(Error::new(
            offset,
            format!("expected a value of type `{expected}`, found one of type `{found}`"),
        ))
    }

    fn expression(&mut self, ty: Type) -> Result<ConstKind> {
        use BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
        let start = self.cursor;
        let word = self.cursor.take_word();
        let mut op = match (word, cast_named(word), BinaryOp::from_keyword(word)) {
            (b"getelementptr", ..) => Op::GetElementPtr(Type::VOID),
            (_, Some(cast), _) => Op::Cast(cast),
            (_, _, Some(binary @ (Add | Sub | Mul | Shl | And | Or | Xor))) => Op::Binary(binary),
            (b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth", ..) => {
                return Err(start.unsupported_word());
            }
            _ => {
                return Err(
                    start.expected(&format!("a value of type `{}`", self.module.types.display(ty)))
                );
            }
        };
        let flags = self.flags();
        if self.cursor.eat_word("inrange") {
            self.cursor.skip_brackets(b'(', b')')?;
        }
        self.cursor.expect(b'(')?;
        if let Op::GetElementPtr(source) = &mut op {
            *source = self.sized_type()?;
            self.cursor.expect(b',')?;
        }
        let operands = if let Op::Cast(_) = op {
            let operand = self.typed_constant()?;
            self.cursor.expect_word("to")?;
            let to = self.value_type()?;
            self.check_type(ty, to, start.offset())?;
            self.cursor.expect(b')')?;
            vec![operand]
        } else {
            self.list(b')', Self::typed_constant)?
        };
        let expr = ConstExpr { op, flags, operands: operands.into() };
        verify::expression(&self.module, &expr, ty, start.offset())?;
        Ok(ConstKind::Expr(Box::new(expr)))
    }
}
