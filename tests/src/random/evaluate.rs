//! The reference: runs a program on the host, a workgroup at a time.
//!
//! Each statement is run for all the work-items that reach it before the next one starts, so a
//! barrier only has to check that nobody is missing.

use std::collections::HashMap;

use super::arithmetic;
use super::memory::Memory;
use super::program::{Case, Expr, Id, Label, Loop, Node, Op, Place, Program, Stmt};
use crate::launch::Results;

/// Far more than the generator's loops make.
const MAX_TRIPS: usize = 2000;

/// Why a program has no single right result.
#[derive(Debug)]
pub struct Undefined(pub &'static str);

pub(super) fn require(condition: bool, otherwise: &'static str) -> Result<(), Undefined> {
    if condition { Ok(()) } else { Err(Undefined(otherwise)) }
}

impl Program {
    /// What the arguments of [`Program::launch`] must hold afterwards.
    pub fn evaluate(&self) -> Result<Results, Undefined> {
        let mut memory = Memory::new(self);
        let size = self.shape.group_size();
        for number in 0..self.shape.groups() {
            memory.start_group(number);
            let mut group = Group {
                program: self,
                number,
                memory: &mut memory,
                variables: vec![vec![0; self.variables.len()]; size],
                broken: HashMap::new(),
                continued: HashMap::new(),
            };
            group.run(&self.body, (0..size).collect())?;
        }
        Ok(self.arguments(|array| memory.values(array)).map(|a| a.bytes().to_vec()).collect())
    }
}

/// Work-items, by their position in the group.
type Items = Vec<usize>;

struct Group<'a, 'p> {
    program: &'p Program,
    number: usize,
    memory: &'a mut Memory<'p>,
    variables: Vec<Vec<u64>>,
    broken: HashMap<Label, Items>,
    continued: HashMap<Label, Items>,
}

impl Group<'_, '_> {
    /// Gives the work-items that reach the end.
    fn run(&mut self, body: &[Stmt], mut items: Items) -> Result<Items, Undefined> {
        for statement in body {
            if items.is_empty() {
                break;
            }
            items = self.statement(statement, items)?;
            if let Some(label) = statement.label() {
                items.extend(self.broken.remove(&label).unwrap_or_default());
            }
        }
        Ok(items)
    }

    fn statement(&mut self, statement: &Stmt, mut items: Items) -> Result<Items, Undefined> {
        match statement {
            Stmt::Assign(variable, value) => {
                for &item in &items {
                    self.variables[item][*variable] = self.value(value, item)?;
                }
            }
            Stmt::Load(variables, place) => {
                for &item in &items {
                    for (&variable, index) in variables.iter().zip(self.start(place, item)?..) {
                        self.variables[item][variable] =
                            self.memory.read(place.array, index, item)?;
                    }
                }
            }
            Stmt::Store(place, values) => {
                for &item in &items {
                    let values = values.iter().map(|value| self.value(value, item));
                    let values: Vec<_> = values.collect::<Result<_, _>>()?;
                    for (value, index) in values.into_iter().zip(self.start(place, item)?..) {
                        self.memory.write(place.array, index, item, value)?;
                    }
                }
            }
            Stmt::If(condition, then, otherwise) => {
                let mut others = Vec::new();
                items = self.filter(condition, items, &mut others)?;
                items = self.run(then, items)?;
                items.extend(self.run(otherwise, others)?);
            }
            Stmt::Loop(repeat) => items = self.repeat(repeat, items)?,
            Stmt::Block(_, body) => items = self.run(body, items)?,
            Stmt::Switch(_, value, cases) => items = self.switch(value, cases, items)?,
            Stmt::Break(label) => self.broken.entry(*label).or_default().append(&mut items),
            Stmt::Continue(label) => self.continued.entry(*label).or_default().append(&mut items),
            Stmt::Return => items.clear(),
            Stmt::Barrier => {
                require(items.len() == self.variables.len(), "a barrier that some do not reach")?;
                self.memory.barrier();
            }
        }
        Ok(items)
    }

    fn repeat(&mut self, repeat: &Loop, mut items: Items) -> Result<Items, Undefined> {
        let mut done = Vec::new();
        for trip in 0..MAX_TRIPS {
            if repeat.tests_first || trip > 0 {
                items = self.filter(&repeat.condition, items, &mut done)?;
            }
            if items.is_empty() {
                return Ok(done);
            }
            items = self.run(&repeat.body, items)?;
            items.extend(self.continued.remove(&repeat.label).unwrap_or_default());
            items = self.run(&repeat.step, items)?;
        }
        Err(Undefined("an endless loop"))
    }

    fn switch(&mut self, value: &Expr, cases: &[Case], items: Items) -> Result<Items, Undefined> {
        let default = cases.iter().position(|case| case.values.is_empty());
        let mut entering = vec![Vec::new(); cases.len() + 1];
        for item in items {
            let value = self.value(value, item)?;
            let case = cases.iter().position(|case| case.values.contains(&value));
            entering[case.or(default).unwrap_or(cases.len())].push(item);
        }
        let mut items = Vec::new();
        for (case, entering) in cases.iter().zip(&mut entering) {
            items.append(entering);
            items = self.run(&case.body, items)?;
        }
        items.append(&mut entering[cases.len()]);
        Ok(items)
    }

    /// Gives the items for which the condition holds, and adds the rest to `others`.
    fn filter(
        &mut self,
        condition: &Expr,
        items: Items,
        others: &mut Items,
    ) -> Result<Items, Undefined> {
        let mut kept = Vec::new();
        for item in items {
            if self.value(condition, item)? != 0 { kept.push(item) } else { others.push(item) }
        }
        Ok(kept)
    }

    fn start(&mut self, place: &Place, item: usize) -> Result<u64, Undefined> {
        let index = self.value(&place.index, item)?;
        require(index <= u32::MAX.into(), "an index out of bounds")?;
        require(index.is_multiple_of(place.alignment as u64), "a misaligned access")?;
        Ok(index)
    }

    fn value(&mut self, expr: &Expr, item: usize) -> Result<u64, Undefined> {
        let mut operand = |number: usize| self.value(&expr.operands[number], item);
        Ok(match expr.node {
            Node::Constant(bits) => bits,
            Node::Variable(variable) => self.variables[item][variable],
            Node::Scalar(scalar) => self.program.scalars[scalar].1,
            Node::Id(id) => self.id(id, item) as u64,
            Node::Load(array) => {
                let index = operand(0)?;
                self.memory.read(array, index, item)?
            }
            Node::Apply(Op::Choose) => {
                let chosen = if operand(0)? != 0 { 1 } else { 2 };
                operand(chosen)?
            }
            Node::Apply(Op::AndThen) => (operand(0)? != 0 && operand(1)? != 0).into(),
            Node::Apply(Op::OrElse) => (operand(0)? != 0 || operand(1)? != 0).into(),
            Node::Apply(op) => {
                let mut values = [0; 3];
                for (number, value) in values[..expr.operands.len()].iter_mut().enumerate() {
                    *value = operand(number)?;
                }
                arithmetic::apply(op, expr.operands[0].ty, expr.ty, values)?
            }
        })
    }

    fn id(&self, id: Id, item: usize) -> usize {
        let shape = self.program.shape;
        let coordinate = |index: usize, extent: [u32; 3], axis: usize| {
            index / extent[..axis].iter().product::<u32>() as usize % extent[axis] as usize
        };
        match id {
            Id::Item(axis) => coordinate(item, shape.block, axis),
            Id::Group(axis) => coordinate(self.number, shape.grid, axis),
            Id::GroupSize(axis) => shape.block[axis] as usize,
            Id::GroupCount(axis) => shape.grid[axis] as usize,
            Id::Local => item,
            Id::Global => self.number * shape.group_size() + item,
        }
    }
}
