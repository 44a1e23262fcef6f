//! Ways to go through a program's tree.

use super::program::{Expr, Id, Label, Node, Program, Stmt};

impl Stmt {
    /// The lists of statements directly inside this one.
    pub fn bodies(&mut self) -> Vec<&mut Vec<Stmt>> {
        match self {
            Stmt::If(_, then, otherwise) => vec![then, otherwise],
            Stmt::Loop(repeat) => vec![&mut repeat.body, &mut repeat.step],
            Stmt::Block(_, body) => vec![body],
            Stmt::Switch(_, _, cases) => cases.iter_mut().map(|case| &mut case.body).collect(),
            _ => Vec::new(),
        }
    }

    /// The expressions of this statement, without those of its bodies.
    pub fn expressions(&mut self) -> Vec<&mut Expr> {
        match self {
            Stmt::Assign(_, value) | Stmt::If(value, ..) | Stmt::Switch(_, value, _) => vec![value],
            Stmt::Load(_, place) => vec![&mut place.index],
            Stmt::Store(place, values) => values.iter_mut().chain([&mut place.index]).collect(),
            Stmt::Loop(repeat) => vec![&mut repeat.condition],
            _ => Vec::new(),
        }
    }

    pub fn label(&self) -> Option<Label> {
        match self {
            Stmt::Loop(repeat) => Some(repeat.label),
            Stmt::Block(label, _) | Stmt::Switch(label, ..) => Some(*label),
            _ => None,
        }
    }
}

/// Visits `body` and every list inside it, outermost first.
pub fn each_body(body: &mut Vec<Stmt>, visit: &mut impl FnMut(&mut Vec<Stmt>)) {
    visit(body);
    for inner in body.iter_mut().flat_map(Stmt::bodies) {
        each_body(inner, visit);
    }
}

pub fn each_statement(body: &mut Vec<Stmt>, visit: &mut impl FnMut(&mut Stmt)) {
    each_body(body, &mut |body| body.iter_mut().for_each(&mut *visit));
}

/// Visits every expression before its operands.
pub fn each_expression(body: &mut Vec<Stmt>, visit: &mut impl FnMut(&mut Expr)) {
    fn descend(expr: &mut Expr, visit: &mut impl FnMut(&mut Expr)) {
        visit(expr);
        expr.operands.iter_mut().for_each(|operand| descend(operand, visit));
    }
    each_statement(body, &mut |statement| {
        statement.expressions().into_iter().for_each(|expr| descend(expr, visit));
    });
}

/// Which of a program's declarations its body mentions.
pub struct Usage {
    pub variables: Vec<bool>,
    pub scalars: Vec<bool>,
    pub arrays: Vec<bool>,
    pub local_id: bool,
    pub global_id: bool,
}

impl Usage {
    pub fn of(program: &Program) -> Usage {
        let mut usage = Usage {
            variables: vec![false; program.variables.len()],
            scalars: vec![false; program.scalars.len()],
            arrays: vec![false; program.arrays.len()],
            local_id: false,
            global_id: false,
        };
        let body = &mut program.body.clone();
        each_statement(body, &mut |statement| match statement {
            Stmt::Assign(variable, _) => usage.variables[*variable] = true,
            Stmt::Load(variables, place) => {
                variables.iter().for_each(|&variable| usage.variables[variable] = true);
                usage.arrays[place.array] = true;
            }
            Stmt::Store(place, _) => usage.arrays[place.array] = true,
            _ => {}
        });
        each_expression(body, &mut |expr| match expr.node {
            Node::Variable(variable) => usage.variables[variable] = true,
            Node::Scalar(scalar) => usage.scalars[scalar] = true,
            Node::Load(array) => usage.arrays[array] = true,
            Node::Id(Id::Local) => usage.local_id = true,
            Node::Id(Id::Global) => usage.global_id = true,
            _ => {}
        });
        usage
    }
}

/// The items whose flag in `used` is set, with their numbers.
pub fn used<'a, T>(items: &'a [T], used: &'a [bool]) -> impl Iterator<Item = (usize, &'a T)> {
    items.iter().enumerate().filter(|&(number, _)| used[number])
}
