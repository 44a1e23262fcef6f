//! Instructions that allocate, access or order memory.

use super::Parser;
use crate::*;

impl Parser<'_> {
    pub(super) fn alloca(&mut self) -> Result<(Op, Type)> {
        if matches!(self.cursor.word(), b"inalloca" | b"swifterror") {
            return Err(self.cursor.unsupported_word());
        }
        let ty = self.sized_type()?;
        let mut align = Align::of(self.module.types.align(ty));
        let (mut count, mut space) = (None, address_space::FLAT);
        while self.cursor.eat_operand_comma() {
            if self.cursor.eat_word("align") {
                align = self.alignment()?;
            } else if let Some(given) = self.address_space()? {
                space = given;
            } else if count.is_none() {
                let count_type = self.value_type()?;
                count = Some(self.value(count_type)?);
            } else {
                return Err(self.cursor.expected("`align` or `addrspace`"));
            }
        }
        let count = count.unwrap_or_else(|| self.module.int(Type::I32, 1));
        self.body.function.operands.push(count);
        Ok((Op::Alloca { ty, align }, self.module.types.pointer(space)))
    }

    pub(super) fn load(&mut self, flags: &mut Flags) -> Result<(Op, Type)> {
        let atomic = self.cursor.eat_word("atomic");
        *flags |= self.flags();
        let ty = self.sized_type()?;
        self.next_typed_operand()?;
        Ok((Op::Load(self.access(ty, atomic)?), ty))
    }

    pub(super) fn store(&mut self, flags: &mut Flags) -> Result<(Op, Type)> {
        let atomic = self.cursor.eat_word("atomic");
        *flags |= self.flags();
        let ty = self.typed_operand()?;
        self.next_typed_operand()?;
        // The text has the pointer second.
        let operands = &mut self.body.function.operands;
        let count = operands.len();
        operands.swap(count - 2, count - 1);
        Ok((Op::Store(self.access(ty, atomic)?), Type::VOID))
    }

    pub(super) fn atomic_rmw(&mut self) -> Result<(Op, Type)> {
        let op = self
            .cursor
            .keyword(RmwOp::from_keyword)
            .ok_or_else(|| self.cursor.expected("an atomic operation"))?;
        self.typed_operand()?;
        let ty = self.next_typed_operand()?;
        Ok((Op::AtomicRmw(op, self.access(ty, true)?), ty))
    }

    pub(super) fn compare_exchange(&mut self) -> Result<(Op, Type)> {
        self.typed_operand()?;
        let ty = self.next_typed_operand()?;
        self.next_typed_operand()?;
        let (scope, ordering, on_failure) = (self.scope()?, self.ordering()?, self.ordering()?);
        let access = Access { align: self.access_alignment(ty, true)?, ordering, scope };
        let result = self
            .module
            .types
            .intern(TypeKind::Struct { fields: [ty, Type::I1].into(), packed: false });
        Ok((Op::CmpXchg(on_failure, access), result))
    }

    pub(super) fn fence(&mut self) -> Result<(Op, Type)> {
        Ok((Op::Fence { scope: self.scope()?, ordering: self.ordering()? }, Type::VOID))
    }

    fn access(&mut self, ty: Type, atomic: bool) -> Result<Access> {
        let (scope, ordering) = if atomic {
            (self.scope()?, self.ordering()?)
        } else {
            (Symbol::EMPTY, Ordering::NotAtomic)
        };
        Ok(Access { align: self.access_alignment(ty, atomic)?, ordering, scope })
    }

    fn access_alignment(&mut self, ty: Type, atomic: bool) -> Result<Align> {
        if self.cursor.eat_operand_comma() {
            self.cursor.expect_word("align")?;
            return self.alignment();
        }
        let types = &self.module.types;
        Ok(Align::of(if atomic {
            types.store_size(ty).next_power_of_two()
        } else {
            types.align(ty)
        }))
    }

    fn scope(&mut self) -> Result<Symbol> {
        if !self.cursor.eat_word("syncscope") {
            return Ok(Symbol::EMPTY);
        }
        self.cursor.expect(b'(')?;
        let scope = self.string_symbol()?;
        self.cursor.expect(b')')?;
        Ok(scope)
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let atomic = |word: &[u8]| {
            Ordering::from_keyword(word).filter(|&ordering| ordering != Ordering::NotAtomic)
        };
        self.cursor.keyword(atomic).ok_or_else(|| self.cursor.expected("an atomic ordering"))
    }
}
