//! Makes a failing program smaller, one greedy edit at a time.
//!
//! An edit may remove a guard or a barrier. The evaluator then finds the program undefined, and the
//! edit is dropped.

use std::mem;

use super::program::{Expr, Label, Node, Parameter, Program, Stmt};
use super::walk::{Usage, each_body, each_expression, each_statement};
use crate::launch::Results;

/// The smallest program found for which `fails` holds. It is asked at most `attempts` times, and is
/// given the right results.
pub fn shrink(
    program: Program,
    attempts: usize,
    fails: impl FnMut(&Program, &Results) -> bool,
) -> Program {
    let mut shrinker = Shrinker { best: program, attempts, fails, progressed: true };
    while mem::take(&mut shrinker.progressed) {
        shrinker.sweep(halve_launch);
        for length in [64, 16, 4, 1] {
            shrinker.sweep(|program, site| delete_statements(program, site, length));
        }
        shrinker.sweep(unwrap_statement);
        shrinker.sweep(simplify_expression);
        shrinker.sweep(isolate_expression);
        shrinker.sweep(drop_parameter);
    }
    shrinker.best
}

struct Shrinker<F> {
    best: Program,
    attempts: usize,
    fails: F,
    progressed: bool,
}

/// Counts the places where an edit could be made, so as to pick one of them.
struct Site {
    wanted: usize,
    passed: usize,
}

impl Site {
    fn is_next(&mut self) -> bool {
        self.passed += 1;
        self.passed == self.wanted + 1
    }
}

impl<F: FnMut(&Program, &Results) -> bool> Shrinker<F> {
    /// Tries an edit at each of its sites in turn.
    fn sweep(&mut self, edit: impl Fn(&mut Program, &mut Site)) {
        let mut wanted = 0;
        while self.attempts > 0 {
            let (mut candidate, mut site) = (self.best.clone(), Site { wanted, passed: 0 });
            edit(&mut candidate, &mut site);
            if site.passed <= wanted {
                return;
            }
            if self.still_fails(&mut candidate) {
                (self.best, self.progressed) = (candidate, true);
            } else {
                wanted += 1;
            }
        }
    }

    fn still_fails(&mut self, candidate: &mut Program) -> bool {
        if !jumps_have_targets(&mut candidate.body, &mut Vec::new()) {
            return false;
        }
        let Ok(expected) = candidate.evaluate() else { return false };
        self.attempts -= 1;
        (self.fails)(candidate, &expected)
    }
}

fn jumps_have_targets(body: &mut [Stmt], around: &mut Vec<Option<Label>>) -> bool {
    body.iter_mut().all(|statement| {
        if let Stmt::Break(label) | Stmt::Continue(label) = statement {
            return around.contains(&Some(*label));
        }
        around.push(statement.label());
        let bound = statement.bodies().into_iter().all(|body| jumps_have_targets(body, around));
        around.pop();
        bound
    })
}

fn halve_launch(program: &mut Program, site: &mut Site) {
    for length in program.shape.grid.iter_mut().chain(&mut program.shape.block) {
        if *length > 1 && site.is_next() {
            *length = length.div_ceil(2);
        }
    }
}

/// Works from the end, where the uses are, so that definitions are unused when their turn comes.
fn delete_statements(program: &mut Program, site: &mut Site, length: usize) {
    each_body(&mut program.body, &mut |body| {
        for end in (length..=body.len()).rev().step_by(length) {
            if site.is_next() {
                body.drain(end - length..end);
            }
        }
    });
}

/// Puts one of a statement's bodies in its place, or takes a case from a switch.
fn unwrap_statement(program: &mut Program, site: &mut Site) {
    each_body(&mut program.body, &mut |body| {
        for position in (0..body.len()).rev() {
            if let Some(inner) = body[position].bodies().into_iter().find(|_| site.is_next()) {
                let inner = mem::take(inner);
                body.splice(position..=position, inner);
            }
        }
    });
    each_statement(&mut program.body, &mut |statement| {
        if let Stmt::Switch(_, _, cases) = statement {
            cases.retain(|_| !site.is_next());
        }
    });
}

/// Replaces an expression by a constant, or by a part of itself.
fn simplify_expression(program: &mut Program, site: &mut Site) {
    each_expression(&mut program.body, &mut |expr| {
        if matches!(expr.node, Node::Constant(_)) {
            return;
        }
        let one = if expr.ty.is_float() { expr.ty.encode_float(1.0) } else { 1 };
        let constants = [0, one].map(|bits| Expr::constant(expr.ty, bits));
        let parts = expr.operands.iter().chain(expr.operands.iter().flat_map(|e| &e.operands));
        let mut choices = constants.iter().chain(parts).filter(|choice| choice.ty == expr.ty);
        if let Some(choice) = choices.find(|_| site.is_next()) {
            *expr = choice.clone();
        }
    });
}

/// Replaces a statement by the assignment of one of its operands, of any type, to a new variable.
fn isolate_expression(program: &mut Program, site: &mut Site) {
    let Program { body, variables, .. } = program;
    each_statement(body, &mut |statement| {
        let mut parts = statement.expressions().into_iter().flat_map(|expr| &expr.operands);
        if let Some(part) = parts.find(|_| site.is_next()).cloned() {
            variables.push(part.ty);
            *statement = Stmt::Assign(variables.len() - 1, part);
        }
    });
}

fn drop_parameter(program: &mut Program, site: &mut Site) {
    let usage = Usage::of(program);
    program.parameters.retain(|&parameter| {
        let used = match parameter {
            Parameter::Scalar(scalar) => usage.scalars[scalar],
            Parameter::Buffer(array) => usage.arrays[array],
        };
        used || !site.is_next()
    });
}
