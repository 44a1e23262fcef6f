//! Instructions, apart from those that touch memory. Each reader appends the operands to the
//! function's pool and gives the operation and its result type.

use super::Parser;
use super::cursor::Cursor;
use crate::*;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// Whether an instruction can start with `word`.
pub fn is_opcode(word: &[u8]) -> bool {
    const OTHERS: &str = "getelementptr extractelement insertelement shufflevector extractvalue insertvalue icmp fcmp \
        select phi fneg freeze call tail musttail notail load store alloca atomicrmw cmpxchg fence br switch ret unreachable";
    !word.is_empty()
        && (BinaryOp::from_keyword(word).is_some()
            || cast_named(word).is_some()
            || OTHERS.split(' ').any(|opcode| opcode.as_bytes() == word))
}

/// The address is the low bits of a pointer, so `ptrtoaddr` computes what `ptrtoint` does.
pub fn cast_named(word: &[u8]) -> Option<CastOp> {
    CastOp::from_keyword(word).or((word == b"ptrtoaddr").then_some(CastOp::PtrToInt))
}

impl Parser<'_> {
    pub(super) fn instruction(&mut self, flags: &mut Flags) -> Result<(Op, Type)> {
        let start = self.cursor;
        let opcode = self.cursor.take_word();
        if opcode == b"unreachable" {
            // The next word is a label, even if it is spelt like a flag.
            return Ok((Op::Unreachable, Type::VOID));
        }
        if let b"tail" | b"notail" | b"musttail" = opcode {
            self.cursor.expect_word("call")?;
        }
        *flags = self.flags();
        match opcode {
            b"getelementptr" => self.get_element_ptr(),
            b"load" => self.load(flags),
            b"store" => self.store(flags),
            b"alloca" => self.alloca(),
            b"atomicrmw" => self.atomic_rmw(),
            b"cmpxchg" => self.compare_exchange(),
            b"fence" => self.fence(),
            b"call" | b"tail" | b"notail" | b"musttail" => self.call(),
            b"icmp" => self.comparison(|word| IntPredicate::from_keyword(word).map(Op::ICmp)),
            b"fcmp" => self.comparison(|word| FloatPredicate::from_keyword(word).map(Op::FCmp)),
            b"fneg" => Ok((Op::FNeg, self.typed_operand()?)),
            b"freeze" => Ok((Op::Freeze, self.typed_operand()?)),
            b"select" => Ok((Op::Select, self.typed_operands::<3>()?[1])),
            b"insertelement" => Ok((Op::InsertElement, self.typed_operands::<3>()?[0])),
            b"extractelement" => {
                let [vector, _] = self.typed_operands()?;
                Ok((Op::ExtractElement, self.module.types.scalar(vector)))
            }
            b"shufflevector" => {
                let [vector, _, mask] = self.typed_operands()?;
                Ok((Op::ShuffleVector, self.shaped_like(self.module.types.scalar(vector), mask)))
            }
            b"extractvalue" => {
                let aggregate = self.typed_operand()?;
                Ok((Op::ExtractValue, self.member_indices(aggregate)?))
            }
            b"insertvalue" => {
                let [aggregate, _] = self.typed_operands()?;
                self.member_indices(aggregate)?;
                Ok((Op::InsertValue, aggregate))
            }
            b"phi" => self.phi(),
            b"br" => Ok((self.branch()?, Type::VOID)),
            b"switch" => Ok((self.switch()?, Type::VOID)),
            b"ret" => {
                let ty = self.result_type()?;
                if ty != Type::VOID {
                    self.operand(ty)?;
                }
                Ok((Op::Return, Type::VOID))
            }
            _ => self.binary_or_cast(opcode, start),
        }
    }

    fn binary_or_cast(&mut self, opcode: &[u8], start: Cursor) -> Result<(Op, Type)> {
        if let Some(op) = BinaryOp::from_keyword(opcode) {
            return Ok((Op::Binary(op), self.operand_pair()?));
        }
        if let Some(op) = cast_named(opcode) {
            self.typed_operand()?;
            self.cursor.expect_word("to")?;
            return Ok((Op::Cast(op), self.value_type()?));
        }
        Err(match opcode {
            _ if start.peek() == b'}' || start.peek_at(opcode.len()) == b':' => start.error(
                "the block before this does not end in `br`, `switch`, `ret` or `unreachable`",
            ),
            b"invoke" | b"callbr" | b"indirectbr" | b"resume" | b"landingpad" | b"catchswitch"
            | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" | b"va_arg" => {
                start.unsupported_word()
            }
            _ => start.expected("an instruction"),
        })
    }

    /// The keywords after an opcode. The verifier checks that they suit it.
    #[inline]
    pub(super) fn flags(&mut self) -> Flags {
        if self.at_common_type() { Flags::empty() } else { self.listed_flags() }
    }

    /// The commonest types are seen not to be flags without reading them twice.
    #[inline]
    fn at_common_type(&self) -> bool {
        matches!(
            self.cursor.rest(),
            [b'i', ..=b'9', ..] | [b'f', b'l', ..] | [b'<' | b'p' | b'l', ..]
        )
    }

    /// Floating-point code repeats one long list, so the latest of those is remembered.
    fn listed_flags(&mut self) -> Flags {
        let (start, (spelling, known)) = (self.cursor.rest(), self.recent_flags);
        let repeats = self.cursor.eat_text(spelling);
        let (mut flags, mut count) = (if repeats { known } else { Flags::empty() }, 0);
        while !self.at_common_type()
            && let Some(flag) = self.cursor.keyword(Flags::from_keyword)
        {
            (flags, count) = (flags | flag, count + 1);
        }
        if count > 2 {
            let spelling = &start[..start.len() - self.cursor.rest().len()];
            self.recent_flags =
                if spelling.ends_with(b" ") { (spelling, flags) } else { (b"", Flags::empty()) };
        }
        flags
    }

    /// As [`Types::shaped_like`], but bad input never makes a vector of aggregates.
    fn shaped_like(&mut self, scalar: Type, like: Type) -> Type {
        let types = &mut self.module.types;
        let is_lane = types.is_int(scalar) || types.is_float(scalar) || types.is_pointer(scalar);
        if is_lane { types.shaped_like(scalar, like) } else { scalar }
    }

    fn typed_operands<const N: usize>(&mut self) -> Result<[Type; N]> {
        let mut types = [self.typed_operand()?; N];
        for ty in &mut types[1..] {
            *ty = self.next_typed_operand()?;
        }
        Ok(types)
    }

    /// `type left, right`
    fn operand_pair(&mut self) -> Result<Type> {
        let ty = self.typed_operand()?;
        self.cursor.expect(b',')?;
        self.operand(ty)?;
        Ok(ty)
    }

    fn comparison(&mut self, predicate: fn(&[u8]) -> Option<Op>) -> Result<(Op, Type)> {
        let op = self
            .cursor
            .keyword(predicate)
            .ok_or_else(|| self.cursor.expected("a comparison predicate"))?;
        let ty = self.operand_pair()?;
        Ok((op, self.shaped_like(Type::I1, ty)))
    }

    fn get_element_ptr(&mut self) -> Result<(Op, Type)> {
        let source = self.sized_type()?;
        let mut ty = self.next_typed_operand()?;
        while self.cursor.eat_operand_comma() {
            let index = self.typed_operand()?;
            ty = self.shaped_like(ty, index);
        }
        Ok((Op::GetElementPtr(source), ty))
    }

    /// Gives the type of the member that the indices select.
    fn member_indices(&mut self, mut ty: Type) -> Result<Type> {
        self.cursor.expect(b',')?;
        loop {
            let start = self.cursor;
            let index = self.cursor.number()?;
            let types = &self.module.types;
            let member = types
                .member(ty, index)
                .filter(|_| types.is_aggregate(ty) && index <= u32::MAX.into());
            ty = member
                .ok_or_else(|| {
                    start.error(format!("`{}` has no member {index}", types.display(ty)))
                })?
                .0;
            self.body
                .function
                .operands
                .push(self.module.constants.int(types, Type::I32, index.into()).into());
            if !self.cursor.eat_operand_comma() {
                return Ok(ty);
            }
        }
    }

    fn phi(&mut self) -> Result<(Op, Type)> {
        let ty = self.value_type()?;
        let mut more = self.cursor.peek() == b'[';
        while more {
            self.cursor.expect(b'[')?;
            self.operand(ty)?;
            self.cursor.expect(b',')?;
            self.block_operand()?;
            self.cursor.expect(b']')?;
            more = self.cursor.eat_operand_comma();
        }
        Ok((Op::Phi, ty))
    }

    /// `, label %block`
    fn next_label(&mut self) -> Result<()> {
        self.cursor.expect(b',')?;
        self.cursor.expect_word("label")?;
        self.block_operand()
    }

    fn branch(&mut self) -> Result<Op> {
        if self.cursor.eat_word("label") {
            self.block_operand()?;
            return Ok(Op::Jump);
        }
        self.typed_operand()?;
        self.next_label()?;
        self.next_label()?;
        Ok(Op::Branch)
    }

    fn switch(&mut self) -> Result<Op> {
        self.typed_operand()?;
        self.next_label()?;
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            self.typed_operand()?;
            self.next_label()?;
        }
        Ok(Op::Switch)
    }

    fn call(&mut self) -> Result<(Op, Type)> {
        self.calling_convention()?;
        self.param_attributes()?;
        let space = self.address_space()?.unwrap_or(address_space::FLAT);
        let ty = self.result_type()?;
        let mut pointer = None;
        let callee = if self.cursor.peek() == b'@' {
            self.named_callee()?
        } else if self.cursor.eat_word("asm") {
            self.inline_asm()?
        } else {
            // clang calls virtual functions through global pointers.
            if address_space::pointer_bits(space) != 64 {
                return Err(self.cursor.error(format!("no function is in address space {space}")));
            }
            let ty = self.module.types.pointer(space);
            pointer = Some(self.value(ty)?);
            Callee::Indirect
        };
        let attributes = self.arguments()?;
        self.body.function.operands.extend(pointer);
        self.skip_call_attributes()?;
        if self.cursor.peek() == b'[' {
            let start = self.cursor;
            let bundles = self.cursor.skip_brackets(b'[', b']')?.trim_ascii();
            // Control flow is never restructured in a way that a convergence token would forbid.
            let is_hint = (bundles.starts_with(b"\"convergencectrl\"") && !bundles.contains(&b','))
                || matches!(callee, Callee::Intrinsic(name) if &self.module.symbols[name] == "llvm.assume");
            if !is_hint {
                return Err(start.error("operand bundles are not supported"));
            }
        }
        Ok((Op::Call { callee, attributes }, ty))
    }

    /// A module calls the same few functions over and over, so recent spellings are remembered.
    fn named_callee(&mut self) -> Result<Callee> {
        let rest = self.cursor.rest();
        let spelling = search::position(b'(', rest).map_or(rest, |end| &rest[..end]);
        let slot = FxBuildHasher.hash_one(spelling) as usize % self.recent_callees.len();
        if let Some((known, callee)) = self.recent_callees[slot]
            && known == spelling
        {
            self.cursor.advance(spelling.len());
            return Ok(callee);
        }
        let name = self.global_name()?;
        let is_intrinsic = self.module.symbols[name].starts_with("llvm.");
        let callee = if is_intrinsic { Callee::Intrinsic(name) } else { Callee::Direct(name) };
        if self.cursor.rest().len() + spelling.len() == rest.len() {
            self.recent_callees[slot] = Some((spelling, callee));
        }
        Ok(callee)
    }

    fn arguments(&mut self) -> Result<CallAttributes> {
        let first = self.module.call_attributes.len();
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            let ty = parser.value_type()?;
            let attributes = parser.param_attributes()?;
            parser.module.call_attributes.push(attributes);
            parser.operand(ty)
        })?;
        let all = &mut self.module.call_attributes;
        if all[first..].iter().all(|attributes| *attributes == ParamAttributes::default()) {
            all.truncate(first);
            return Ok(CallAttributes::NONE);
        }
        Ok(CallAttributes::new(first))
    }

    fn inline_asm(&mut self) -> Result<Callee> {
        let side_effects = self.cursor.eat_word("sideeffect");
        self.cursor.eat_word("alignstack");
        let text = self.string_symbol()?;
        self.cursor.expect(b',')?;
        let constraints = self.string_symbol()?;
        self.module.inline_asm.push(InlineAsm { text, constraints, side_effects });
        Ok(Callee::Asm(self.module.inline_asm.len() as u32 - 1))
    }
}
