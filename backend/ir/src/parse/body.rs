//! Function bodies: blocks, and the names of values.

use super::Parser;
use super::cursor::Name;
use super::names::NameTable;
use crate::*;

/// The state of the function being read. Its memory serves one function after another.
pub struct Body<'a> {
    pub function: Function,
    names: NameTable<'a, Value>,
    /// What the next unnamed value or block is called.
    next_number: u32,
    /// Values and blocks that were used before their definitions, and where.
    forward: Vec<(Value, u32)>,
}

impl Default for Body<'_> {
    fn default() -> Self {
        let function = Function::new(Symbol::EMPTY, 0);
        Body { function, names: NameTable::default(), next_number: 0, forward: Vec::new() }
    }
}

/// Stands in for a value until its definition. No real `unreachable` has a name.
const PLACEHOLDER: Op = Op::Unreachable;

impl<'a> Body<'a> {
    fn start(&mut self, function: Function) {
        let Function { insts, operands, .. } = std::mem::replace(&mut self.function, function);
        (self.function.insts, self.function.operands) = (insts, operands);
        self.names.clear();
        self.next_number = 0;
        self.forward.clear();
    }

    fn finish(&mut self) -> Function {
        /// Leaves room for what the passes usually add.
        fn moved<T>(list: &mut Vec<T>) -> Vec<T> {
            let mut own = Vec::with_capacity(list.len() + list.len() / 8 + 4);
            own.append(list);
            own
        }
        let mut function = std::mem::replace(&mut self.function, Function::new(Symbol::EMPTY, 0));
        std::mem::swap(&mut function.insts, &mut self.function.insts);
        std::mem::swap(&mut function.operands, &mut self.function.operands);
        let (insts, operands) =
            (moved(&mut self.function.insts), moved(&mut self.function.operands));
        Function { insts, operands, ..function }
    }

    fn is_defined(&self, value: Value) -> bool {
        match value.kind() {
            ValueKind::Inst(id) => self.function[id].op != PLACEHOLDER,
            ValueKind::Block(block) => !self.function[block].is_empty(),
            ValueKind::Const(_) => true,
        }
    }

    #[inline]
    fn name_or_next_number(&mut self, name: Option<Name<'a>>) -> Name<'a> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    #[inline]
    fn push(&mut self, inst: Inst) -> InstId {
        self.function.insts.push(inst);
        InstId::new(self.function.insts.len() - 1)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn function_body(
        &mut self,
        function: Function,
        params: Vec<(Option<Name<'a>>, u32)>,
    ) -> Result<Function> {
        self.body.start(function);
        for (index, (name, offset)) in
            params.into_iter().enumerate().take(self.body.function.params.len())
        {
            self.define_value(
                name,
                Inst::new(Op::Param, self.body.function.params[index].ty, offset),
            )?;
        }
        self.cursor.expect(b'{')?;
        let mut insts: Vec<InstId> = Vec::new();
        loop {
            let block = self.define_block()?;
            while insts.last().is_none_or(|&id| !self.body.function[id].op.is_terminator()) {
                insts.push(self.statement()?);
            }
            self.body.function[block] = insts.clone();
            insts.clear();
            if self.cursor.eat(b'}') {
                break;
            }
        }
        if let Some(&(_, offset)) =
            self.body.forward.iter().find(|&&(value, _)| !self.body.is_defined(value))
        {
            let name = self.cursor.at(offset).sigil_name()?;
            return Err(Error::new(offset, format!("`%{name}` is not defined")));
        }
        Ok(self.body.finish())
    }

    pub(super) fn at_label(&self) -> bool {
        let mut ahead = self.cursor;
        (ahead.peek() == b'"' || !ahead.word().is_empty())
            && ahead.name().is_ok()
            && ahead.peek() == b':'
    }

    fn define_block(&mut self) -> Result<Block> {
        let offset = self.cursor.offset();
        let mut label = None;
        if self.at_label() {
            label = Some(self.cursor.name()?);
            self.cursor.expect(b':')?;
        }
        let name = self.body.name_or_next_number(label);
        match self.body.names.get(&name) {
            None => {
                let block = self.body.function.add_block();
                self.body.names.insert(name, block.into());
                Ok(block)
            }
            Some(value) if self.body.is_defined(value) => {
                Err(Error::new(offset, format!("`%{name}` is defined twice")))
            }
            Some(value) => value.as_block().ok_or_else(|| {
                Error::new(offset, format!("`%{name}` is a block, but was used as a value"))
            }),
        }
    }

    fn statement(&mut self) -> Result<InstId> {
        while self.cursor.peek() == b'#' && self.cursor.rest().starts_with(b"#dbg_") {
            self.cursor.sigil_name()?;
            self.cursor.skip_brackets(b'(', b')')?;
        }
        let offset = self.cursor.offset();
        let mut name = None;
        if self.cursor.peek() == b'%' {
            name = Some(self.cursor.sigil_name()?);
            self.cursor.expect(b'=')?;
        }
        let mut inst = Inst::new(PLACEHOLDER, Type::VOID, offset);
        inst.first_operand = self.body.function.operands.len() as u32;
        (inst.op, inst.ty) = self.instruction(&mut inst.flags)?;
        inst.operand_count = self.body.function.operands.len() as u32 - inst.first_operand;
        self.attachments(&mut inst)?;
        match (inst.ty, name) {
            (Type::VOID, None) => Ok(self.body.push(inst)),
            (Type::VOID, Some(_)) => {
                Err(Error::new(offset, "this instruction has no result to name"))
            }
            (_, name) => self.define_value(name, inst),
        }
    }

    #[inline]
    fn define_value(&mut self, name: Option<Name<'a>>, inst: Inst) -> Result<InstId> {
        let name = self.body.name_or_next_number(name);
        let Some(value) = self.body.names.get(&name) else {
            let id = self.body.push(inst);
            self.body.names.insert(name, id.into());
            return Ok(id);
        };
        match value.as_inst() {
            Some(id) if !self.body.is_defined(value) => {
                let first_use = std::mem::replace(&mut self.body.function[id], inst);
                self.check_type(first_use.ty, inst.ty, first_use.offset)?;
                Ok(id)
            }
            Some(_) => Err(Error::new(inst.offset, format!("`%{name}` is defined twice"))),
            None => {
                Err(Error::new(inst.offset, format!("`%{name}` is already the name of a block")))
            }
        }
    }

    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        if self.cursor.peek() != b'%' || ty == Type::METADATA {
            return self.constant(ty).map(Value::from);
        }
        let offset = self.cursor.offset();
        let name = self.cursor.sigil_name()?;
        if let Some(value) = self.body.names.get(&name) {
            self.check_type(ty, self.body.function.type_of(&self.module.constants, value), offset)?;
            return Ok(value);
        }
        let value = self.body.push(Inst::new(PLACEHOLDER, ty, offset)).into();
        self.body.names.insert(name, value);
        self.body.forward.push((value, offset));
        Ok(value)
    }

    /// Reads a value of type `ty` as the next operand.
    #[inline]
    pub(super) fn operand(&mut self, ty: Type) -> Result<()> {
        let value = self.value(ty)?;
        self.body.function.operands.push(value);
        Ok(())
    }

    /// Reads a type and a value as the next operand.
    pub(super) fn typed_operand(&mut self) -> Result<Type> {
        let ty = self.value_type()?;
        self.operand(ty)?;
        Ok(ty)
    }

    /// Reads a comma, a type and a value as the next operand.
    pub(super) fn next_typed_operand(&mut self) -> Result<Type> {
        self.cursor.expect(b',')?;
        self.typed_operand()
    }

    /// Reads `%block` as the next operand.
    pub(super) fn block_operand(&mut self) -> Result<()> {
        let start = self.cursor;
        if start.peek() != b'%' {
            return Err(start.expected("the name of a block"));
        }
        let name = self.cursor.sigil_name()?;
        let value = match self.body.names.get(&name) {
            Some(value) if value.as_block().is_some() => value,
            Some(_) => return Err(start.error(format!("`%{name}` is not a block"))),
            None => {
                let value = self.body.function.add_block().into();
                self.body.names.insert(name, value);
                self.body.forward.push((value, start.offset()));
                value
            }
        };
        self.body.function.operands.push(value);
        Ok(())
    }
}
