//! Makes branches, loops, switches and jumps.

use super::{Context, Exit, Feature, Generator, Spread, Variable};
use crate::random::program::outcome::{GREATER, LESS};
use crate::random::program::{Case, Expr, Label, Loop, Node, Op, Sign, Stmt, Type};

/// Bounds the time that a program takes.
const MAX_TRIPS: u64 = 100;

impl Generator {
    pub(super) fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels
    }

    /// Adds a statement with about `size` others inside it, if the one drawn is allowed.
    pub(super) fn control(&mut self, body: &mut Vec<Stmt>, size: usize, outer: Context) -> bool {
        let spread = self.spread();
        // Even under a uniform condition, work-items part ways if some may jump out.
        let converged = outer.converged && spread == Spread::Uniform && self.chance(70);
        let inner = Context { converged, depth: outer.depth + 1, ..outer };
        match self.rng.u32(..12) {
            0..4 if self.has(Feature::Branches) => {
                let first = if self.chance(50) { size } else { self.rng.usize(..=size) };
                let condition = self.condition(spread);
                let [then, otherwise] = [first, size - first].map(|size| self.nested(size, inner));
                body.push(Stmt::If(condition, then, otherwise));
            }
            4..9 if self.has(Feature::Loops) && outer.trips * 2 <= MAX_TRIPS => {
                self.repeat(body, size, spread, inner);
            }
            9 if self.has(Feature::Switches) => body.push(self.switch(size, spread, inner)),
            10 | 11 if self.has(Feature::Gotos) => self.ladder(body, size, inner),
            _ => return false,
        }
        true
    }

    /// Statements whose new variables go out of scope at their end.
    fn nested(&mut self, size: usize, context: Context) -> Vec<Stmt> {
        let (mut body, outer) = (Vec::new(), self.scope.len());
        self.statements(&mut body, size, context);
        for variable in self.scope.split_off(outer) {
            body.push(self.add_to_checksum(variable.read()));
        }
        body
    }

    /// Adds a conditional `break`, `continue`, `goto` or `return`, if there is anywhere to go.
    pub(super) fn jump(&mut self, body: &mut Vec<Stmt>, context: Context) -> bool {
        let spread = self.spread();
        let together = context.converged && spread == Spread::Uniform;
        let mut exits = self.exits.clone();
        exits.retain(|exit| together || !exit.converged);
        let returns = self.has(Feature::Returns) && !context.barriers;
        let mut taken = Vec::new();
        if returns && self.chance(25) {
            self.store_checksum(&mut taken);
            taken.push(Stmt::Return);
            let rarely = self.rare_condition(spread).binary(Op::And, self.condition(spread));
            body.push(Stmt::If(rarely, taken, Vec::new()));
            return true;
        }
        let exit = if self.chance(50) { exits.last().copied() } else { self.rng.choice(exits) };
        let Some(exit) = exit else { return false };
        let condition =
            if self.chance(50) { self.rare_condition(spread) } else { self.condition(spread) };
        if self.chance(50) {
            let converged = together && exit.converged;
            taken = self.nested(1, Context { converged, depth: context.depth + 1, ..context });
        }
        let continues = exit.is_loop && self.chance(40);
        taken.push(if continues { Stmt::Continue(exit.label) } else { Stmt::Break(exit.label) });
        body.push(Stmt::If(condition, taken, Vec::new()));
        true
    }

    fn open(&mut self, is_loop: bool, context: Context) -> Label {
        let label = self.label();
        self.exits.push(Exit { label, is_loop, converged: context.converged });
        label
    }

    /// A counted loop, whose number of trips varies no more than `spread`.
    fn repeat(&mut self, body: &mut Vec<Stmt>, size: usize, spread: Spread, context: Context) {
        let most = self.pick(&[2, 3, 4, 4, 7, 8, 16]).min(MAX_TRIPS / context.trips);
        let ty = if self.chance(60) { Type::I32 } else { self.integer_type() };
        let steady = if context.converged { Spread::Uniform } else { Spread::Follower };
        let limit = if spread == Spread::Uniform && self.chance(30) {
            Expr::constant(ty, most)
        } else {
            let any = self.tree(ty, spread, 1);
            any.with(Op::And, most.next_power_of_two() - 1).with(Op::Min(Sign::Unsigned), most - 1)
        };
        let limit = limit.with(Op::Add, self.rng.u64(..2));
        let counts_down = self.chance(25);
        let varies = if counts_down && spread > steady { spread } else { steady };
        let counter = Variable { assignable: false, ..self.variable(ty, varies) };
        let (mut condition, stride) = if counts_down {
            body.push(counter.assign(limit));
            let positive = Op::Compare(Sign::Signed, GREATER);
            (Expr::apply(Type::Bool, positive, [counter.read(), Expr::constant(ty, 0)]), u64::MAX)
        } else {
            body.push(counter.assign(Expr::constant(ty, 0)));
            (counter.read().compare(LESS, self.held(body, limit, spread)), 1)
        };
        self.scope.push(counter);
        if self.chance(20) {
            let more = self.condition(spread);
            condition = condition.binary(self.pick(&[Op::And, Op::AndThen]), more);
        }

        let inner = Context { trips: context.trips * most, ..context };
        let (mut inside, carried) = self.carry(body, steady);
        let label = self.open(true, inner);
        let first = self.rng.usize(..=size);
        inside.extend(self.nested(first, inner));
        if self.chance(40) {
            self.jump(&mut inside, inner);
        }
        inside.extend(self.nested(size - first, inner));
        self.exits.pop();
        let mut step = vec![counter.assign(counter.read().with(Op::Add, stride))];
        if self.chance(25) {
            self.rotate(&mut step, inner);
        }
        let tests_first = self.chance(50);
        body.push(Stmt::Loop(Loop { label, tests_first, condition, body: inside, step }));
        for variable in carried.into_iter().chain([counter]) {
            if self.chance(60) {
                self.use_after_loop(body, variable);
            }
        }
    }

    /// Computes a value once, before a loop, or else leaves it to be computed on each trip.
    fn held(&mut self, body: &mut Vec<Stmt>, value: Expr, spread: Spread) -> Expr {
        if matches!(value.node, Node::Constant(_)) || self.chance(20) {
            return value;
        }
        let variable = self.variable(value.ty, spread);
        body.push(variable.assign(value));
        variable.read()
    }

    /// Variables that are the same for all who are still in a loop, and differ after it if the
    /// work-items leave at different times. Gives the statements that start each trip.
    fn carry(&mut self, before: &mut Vec<Stmt>, spread: Spread) -> (Vec<Stmt>, Vec<Variable>) {
        let (mut updates, mut carried) = (Vec::new(), Vec::new());
        for _ in 0..self.rng.usize(..3) {
            let ty = if self.chance(30) { Type::Bool } else { self.number_type() };
            let variable = Variable { assignable: false, ..self.variable(ty, spread) };
            before.push(variable.assign(self.tree(ty, Spread::Uniform, 0)));
            // Other followers have mostly become divergent by now.
            let counter = self.scope[self.scope.len() - 1 - carried.len()];
            let mut sources = self.scope.clone();
            sources.retain(|v| v.spread == Spread::Uniform || v.number >= counter.number);
            let whole = std::mem::replace(&mut self.scope, sources);
            updates.push(variable.assign(self.update(variable)));
            self.scope = whole;
            self.scope.push(variable);
            carried.push(variable);
        }
        (updates, carried)
    }

    fn use_after_loop(&mut self, body: &mut Vec<Stmt>, variable: Variable) {
        if variable.ty == Type::Bool && self.chance(50) {
            let mut then = Vec::new();
            self.observe(&mut then);
            body.push(Stmt::If(variable.read(), then, Vec::new()));
        } else {
            body.push(self.add_to_checksum(variable.read()));
        }
    }

    /// A row of parts, each of which may jump to the start of any later one.
    fn ladder(&mut self, body: &mut Vec<Stmt>, size: usize, context: Context) {
        let parts = self.rng.usize(2..6);
        let labels: Vec<Label> = (0..parts).map(|_| self.open(false, context)).collect();
        let mut inside = Vec::new();
        for &label in labels.iter().rev() {
            inside.extend(self.nested(size / parts, context));
            self.jump(&mut inside, context);
            inside.extend(self.nested(1, context));
            self.exits.pop();
            inside = vec![Stmt::Block(label, inside)];
        }
        body.extend(inside);
    }

    fn switch(&mut self, size: usize, spread: Spread, context: Context) -> Stmt {
        let ty = self.integer_type();
        // Dense or sparse, and not always starting at zero.
        let (stride, offset) = (self.pick(&[1, 1, 1, 3, 0x1_0001_0011]), self.pick(&[0, 0, 5, !2]));
        let value = self.tree(ty, spread, 1).with(Op::And, 7);
        let value = value.with(Op::Mul, stride).with(Op::Add, offset);
        let mut values: Vec<u64> =
            (0..9u64).map(|step| (step * stride).wrapping_add(offset) & ty.mask()).collect();
        self.rng.shuffle(&mut values);

        let count = self.rng.usize(1..6);
        let default = self.rng.usize(..count * 3 / 2 + 1);
        let label = self.open(false, context);
        let mut cases = Vec::new();
        for number in 0..count {
            let wanted = if number == default { 0 } else { self.pick(&[1, 1, 2]) };
            let size = self.rng.usize(..=size.div_ceil(count)).max(usize::from(wanted != 2));
            let mut body = self.nested(size, context);
            if self.chance(65) {
                body.push(Stmt::Break(label));
            }
            let spare = values.len() - (count - 1 - number);
            cases.push(Case { values: values.drain(..wanted.min(spare)).collect(), body });
        }
        self.exits.pop();
        Stmt::Switch(label, value, cases)
    }
}
