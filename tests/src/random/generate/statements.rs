//! Makes lists of statements, and those statements that do not branch.

use super::{Context, Feature, Generator, Spread, Variable};
use crate::random::program::outcome::LESS;
use crate::random::program::{
    Array, Expr, Id, Loop, MAX_ACCESS, Node, Op, Place, Sign, Space, Stmt, Type,
};

const MAX_DEPTH: usize = 6;

impl Generator {
    /// Adds about `size` statements, counting those nested in them.
    pub(super) fn statements(&mut self, body: &mut Vec<Stmt>, mut size: usize, context: Context) {
        while size > 0 {
            let inner = self.rng.usize(1..=size.min(40));
            let nests = context.depth < MAX_DEPTH && self.chance(if size > 1 { 45 } else { 15 });
            if nests && self.control(body, inner, context) {
                size -= inner;
            } else {
                self.simple_statement(body, context);
                size -= 1;
            }
        }
    }

    fn simple_statement(&mut self, body: &mut Vec<Stmt>, context: Context) {
        let shares = context.converged && context.barriers;
        match self.rng.u32(..24) {
            0..4 if shares => self.exchange(body),
            4..8 if self.jump(body, context) => {}
            8..11 => self.observe(body),
            11..15 => self.store(body),
            15 if self.has(Feature::WideAccesses) => self.wide_load(body),
            16 | 17 => self.rotate(body, context),
            18 => {
                let (ty, spread) = (self.any_type(), self.spread_within(context));
                let (variable, value) = (self.variable(ty, spread), self.expression(ty, spread));
                body.push(variable.assign(value));
                self.scope.push(variable);
            }
            _ => self.assignment(body, context),
        }
    }

    /// The spread of a new variable. Where only some work-items run, none can be uniform.
    pub(super) fn spread_within(&mut self, context: Context) -> Spread {
        match self.spread() {
            Spread::Uniform if !context.converged => Spread::Follower,
            spread => spread,
        }
    }

    fn assignable(&self, context: Context) -> Vec<Variable> {
        let allowed = |variable: &&Variable| {
            variable.assignable && (context.converged || variable.spread != Spread::Uniform)
        };
        self.scope.iter().filter(allowed).copied().collect()
    }

    fn assignment(&mut self, body: &mut Vec<Stmt>, context: Context) {
        let Some(variable) = self.rng.choice(self.assignable(context)) else {
            return self.observe(body);
        };
        let value = match self.rng.u32(..10) {
            0 => self.constant(variable.ty),
            1 => self.tree(variable.ty, variable.spread, 0),
            2..5 => self.update(variable),
            _ => self.expression(variable.ty, variable.spread),
        };
        body.push(variable.assign(value));
    }

    /// A new value that depends on the old one.
    pub(super) fn update(&mut self, variable: Variable) -> Expr {
        let op = match variable.ty {
            Type::Bool => self.pick(&[Op::Xor, Op::Xor, Op::And, Op::Or]),
            Type::F32 | Type::F64 => self.pick(&[Op::FAdd, Op::FSub]),
            _ => self.pick(&[Op::Add, Op::Sub, Op::Xor]),
        };
        variable.read().binary(op, self.expression(variable.ty, variable.spread))
    }

    /// Makes a variable or an expression count towards the results.
    pub(super) fn observe(&mut self, body: &mut Vec<Stmt>) {
        let recent = &self.scope[self.scope.len().saturating_sub(4)..];
        let value = match self.rng.choice(recent.to_vec()) {
            Some(variable) if self.chance(50) => variable.read(),
            _ => {
                let (ty, spread) = (self.any_type(), self.spread());
                self.expression(ty, spread)
            }
        };
        body.push(self.add_to_checksum(value));
    }

    pub(super) fn add_to_checksum(&mut self, value: Expr) -> Stmt {
        let scaled = self.checksum.read().with(Op::Mul, 33);
        let digest = self.digest(value);
        self.checksum.assign(scaled.binary(Op::Add, digest))
    }

    /// Passes values round a ring of variables. In a loop, that makes phis that read each other.
    pub(super) fn rotate(&mut self, body: &mut Vec<Stmt>, context: Context) {
        let mut ring = self.assignable(context);
        self.rng.shuffle(&mut ring);
        let Some(&first) = ring.first() else { return };
        ring.retain(|other| other.ty == first.ty && other.spread == first.spread);
        ring.truncate(self.rng.usize(2..6));
        let saved = self.variable(first.ty, first.spread);
        let order = [&[saved][..], &ring, &[saved]].concat();
        body.extend(order.windows(2).map(|pair| pair[0].assign(pair[1].read())));
    }

    /// One whose elements vary no more than `spread`.
    pub(super) fn readable_array(&mut self, ty: Type, spread: Spread) -> usize {
        let fits = |&array: &usize| {
            let array = &self.program.arrays[array];
            let is_own = matches!(array.space, Space::Output | Space::Private);
            array.ty == ty && (spread == Spread::Divergent || !is_own)
        };
        let fitting: Vec<usize> = self.readable.iter().copied().filter(fits).collect();
        self.pick(&fitting)
    }

    /// A place for `lanes` elements among the first `length` of an array.
    fn place(&mut self, array: usize, length: usize, lanes: usize, spread: Spread) -> Place {
        let alignment = if self.chance(70) { lanes.next_power_of_two() } else { 1 };
        let mut index = self.index((length - lanes) / alignment + 1, spread, 1);
        if alignment > 1 {
            index = index.with(Op::Mul, alignment as u64);
        }
        Place { array, index, alignment }
    }

    fn lanes(&mut self, length: usize) -> usize {
        self.pick(&[2, 2, 3, 4, 4, MAX_ACCESS]).min(length)
    }

    /// A store to the first `length` elements of an array.
    fn store_parts(&mut self, array: usize, length: usize) -> (Place, Vec<Expr>) {
        let is_wide = self.has(Feature::WideAccesses) && self.chance(40);
        let lanes = if is_wide { self.lanes(length) } else { 1 };
        let ty = self.program.arrays[array].ty;
        let value = |_| {
            let (spread, depth) = (self.spread(), self.rng.u32(..if is_wide { 2 } else { 3 }));
            self.tree(ty, spread, depth)
        };
        let values = (0..lanes).map(value).collect();
        let spread = self.spread();
        (self.place(array, length, lanes, spread), values)
    }

    fn arrays_in(&self, spaces: &[Space]) -> Vec<usize> {
        let is_wanted = |&array: &usize| spaces.contains(&self.program.arrays[array].space);
        self.readable.iter().copied().filter(is_wanted).collect()
    }

    /// Keeps what a work-item has computed before it returns early.
    pub(super) fn store_checksum(&mut self, body: &mut Vec<Stmt>) {
        let holds_it = |array: &Array| array.space == Space::Output && array.ty == Type::I32;
        let array = self.program.arrays.iter().position(holds_it).expect("each type has an output");
        let place = self.place(array, MAX_ACCESS, 1, Spread::Uniform);
        body.push(Stmt::Store(place, vec![self.checksum.read()]));
    }

    fn store(&mut self, body: &mut Vec<Stmt>) {
        let array = self.pick(&self.arrays_in(&[Space::Output, Space::Private]));
        let Array { ty, length, space, .. } = self.program.arrays[array];
        let (place, values) = self.store_parts(array, length);
        body.push(Stmt::Store(place, values));
        if space == Space::Private {
            self.observe_element(body, ty, array);
        }
    }

    fn observe_element(&mut self, body: &mut Vec<Stmt>, ty: Type, array: usize) {
        let spread = self.spread();
        let index = self.index(self.program.arrays[array].length, spread, 1);
        let element = Expr { ty, node: Node::Load(array), operands: vec![index] };
        body.push(self.add_to_checksum(element));
    }

    fn wide_load(&mut self, body: &mut Vec<Stmt>) {
        let (ty, spread) = (self.number_type(), self.spread());
        let array = self.readable_array(ty, spread);
        let length = self.program.arrays[array].length;
        let lanes = self.lanes(length);
        let place = self.place(array, length, lanes, spread);
        let spread = if spread == Spread::Uniform { Spread::Follower } else { spread };
        let variables: Vec<_> = (0..lanes).map(|_| self.variable(ty, spread)).collect();
        body.push(Stmt::Load(variables.iter().map(|variable| variable.number).collect(), place));
        for variable in variables {
            match self.rng.u32(..4) {
                0 => self.scope.push(variable),
                1 => {}
                _ => body.push(self.add_to_checksum(variable.read())),
            }
        }
    }

    /// Between two barriers, each work-item writes a part of LDS that no other does. Outside such
    /// pairs, LDS is only read.
    fn exchange(&mut self, body: &mut Vec<Stmt>) {
        let (shared, size) = (self.arrays_in(&[Space::Lds]), self.program.shape.group_size());
        let array = self.pick(&shared);
        let Array { ty, length, .. } = self.program.arrays[array];
        self.readable.retain(|&other| other != array);
        let (mut place, values) = self.store_parts(array, length / size);
        let mirrored =
            Expr::constant(Type::I32, size as u64 - 1).binary(Op::Sub, Expr::id(Id::Local));
        let owner = if self.chance(50) { mirrored } else { Expr::id(Id::Local) };
        let start = owner.with(Op::Mul, (length / size) as u64);
        place.index = start.convert(Sign::Unsigned, place.index.ty).binary(Op::Add, place.index);
        let mut store = Stmt::Store(place, values);
        if self.has(Feature::Branches) && self.chance(40) {
            store = Stmt::If(self.condition(Spread::Divergent), vec![store], Vec::new());
        }
        self.readable.push(array);
        body.extend([Stmt::Barrier, store, Stmt::Barrier]);
        self.observe_element(body, ty, array);
    }

    /// Writes `count` elements of an array, from `start` on.
    pub(super) fn fill(&mut self, body: &mut Vec<Stmt>, array: usize, start: Expr, count: usize) {
        let ty = self.program.arrays[array].ty;
        let store = |offset: Expr, value: Expr| {
            let index = start.clone().binary(Op::Add, offset);
            Stmt::Store(Place { array, index, alignment: 1 }, vec![value])
        };
        if count <= 4 {
            for offset in 0..count as u64 {
                let value = self.tree(ty, Spread::Divergent, 0);
                body.push(store(Expr::constant(Type::I32, offset), value));
            }
            return;
        }
        let counter = self.variable(Type::I32, Spread::Uniform);
        let add = if ty.is_float() { Op::FAdd } else { Op::Add };
        let value = self.tree(ty, Spread::Divergent, 0);
        let value = value.binary(add, counter.read().convert(Sign::Signed, ty));
        body.push(Stmt::Loop(Loop {
            label: self.label(),
            tests_first: false,
            condition: counter.read().compare(LESS, Expr::constant(Type::I32, count as u64)),
            body: vec![store(counter.read(), value)],
            step: vec![counter.assign(counter.read().with(Op::Add, 1))],
        }));
    }

    /// Keeps more values alive than there are registers, across `size` other statements.
    pub(super) fn pressure(&mut self, body: &mut Vec<Stmt>, size: usize, context: Context) {
        let (scalars, vectors) = self.pick(&[(130, 0), (130, 0), (0, 140), (0, 290), (120, 270)]);
        let mut held = Vec::new();
        for (spread, mut registers) in [(Spread::Uniform, scalars), (Spread::Divergent, vectors)] {
            while registers > 0 {
                let ty = self.any_type();
                registers -= ty.bits().div_ceil(32).min(registers);
                held.push(self.variable(ty, spread));
            }
        }
        self.rng.shuffle(&mut held);
        for &variable in &held {
            body.push(variable.assign(self.fresh_value(variable.ty, variable.spread)));
        }
        // A first round of uses, so that the loads cannot sink to the second.
        body.extend(held.iter().map(|variable| self.add_to_checksum(variable.read())));
        let outer = self.scope.len();
        self.scope.extend(&held);
        self.statements(body, size, context);
        self.scope.truncate(outer);
        self.rng.shuffle(&mut held);
        body.extend(held.iter().map(|variable| self.add_to_checksum(variable.read())));
    }
}
