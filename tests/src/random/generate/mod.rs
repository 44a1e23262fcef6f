//! Makes a program from a seed.
//!
//! Each program draws its own subset of the features and types, so that rare combinations are not
//! drowned by the common ones. This file lays out the kernel: declarations, first values, random
//! statements, and stores of every variable.

mod control;
mod expressions;
mod statements;
mod values;

use clap::ValueEnum;
use fastrand::Rng;

use super::program::{
    Array, Expr, Id, Label, MAX_ACCESS, Node, Op, Parameter, Place, Program, Sign, Space, Stmt,
    Type,
};
use crate::launch::Shape;

/// Something that a program may contain.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Feature {
    I8,
    I16,
    I64,
    F32,
    F64,
    Division,
    BitCounts,
    Saturation,
    Branches,
    Loops,
    Gotos,
    Switches,
    Returns,
    Private,
    Lds,
    Tables,
    WideAccesses,
    HiddenArguments,
    Spills,
    Calls,
    Waterfalls,
    Assembly,
}

/// How much a value may differ between the work-items of a group.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Spread {
    /// Not at all.
    Uniform,
    /// Computed from uniform values only, but perhaps not by all, or not equally often.
    Follower,
    Divergent,
}

/// A variable that is in scope.
#[derive(Clone, Copy)]
struct Variable {
    number: usize,
    ty: Type,
    spread: Spread,
    /// Loop counters are not.
    assignable: bool,
}

impl Variable {
    fn read(self) -> Expr {
        Expr::leaf(self.ty, Node::Variable(self.number))
    }

    fn assign(self, value: Expr) -> Stmt {
        Stmt::Assign(self.number, value)
    }
}

/// A statement that encloses the one being made, and can be left by a jump.
#[derive(Clone, Copy)]
struct Exit {
    label: Label,
    is_loop: bool,
    /// Whether the whole group runs its body together, so that all must jump or none.
    converged: bool,
}

/// Where in the program a statement is being made.
#[derive(Clone, Copy)]
struct Context {
    /// Whether the whole group gets here together.
    converged: bool,
    /// Barriers come only in the first part of a kernel, and returns only after it.
    barriers: bool,
    depth: usize,
    /// At most how many times a work-item gets here.
    trips: u64,
}

struct Generator {
    rng: Rng,
    features: Vec<Feature>,
    /// The program's types, without `Bool`.
    types: Vec<Type>,
    program: Program,
    scope: Vec<Variable>,
    /// Arrays that may be read here.
    readable: Vec<usize>,
    exits: Vec<Exit>,
    labels: usize,
    /// Gathers values that would otherwise be overwritten unseen.
    checksum: Variable,
    /// The chance in 100 that a choice between uniform and divergent falls on uniform.
    uniformity: u32,
}

/// The same seed and exclusions always give the same program.
pub fn generate(seed: u64, without: &[Feature]) -> Program {
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..));
    let mut features = Feature::value_variants().to_vec();
    features.retain(|feature| {
        let chance = match feature {
            Feature::Spills => 20,
            Feature::Calls | Feature::Waterfalls | Feature::Assembly => 20,
            Feature::Branches | Feature::Loops => 85,
            _ => 55,
        };
        rng.u32(..100) < chance && !without.contains(feature)
    });
    let optional = [
        (Feature::I8, Type::I8),
        (Feature::I16, Type::I16),
        (Feature::I64, Type::I64),
        (Feature::F32, Type::F32),
        (Feature::F64, Type::F64),
    ];
    let types = optional.iter().filter(|(feature, _)| features.contains(feature));
    let types = types.map(|&(_, ty)| ty).chain([Type::I32]).collect();
    let shape = shape(&mut rng);
    let program = Program {
        shape,
        max_group_size: [shape.group_size(), 256, 1024][rng.usize(..3)].max(shape.group_size()),
        restrict: rng.bool(),
        disguises: features.clone(),
        parameters: Vec::new(),
        scalars: Vec::new(),
        arrays: Vec::new(),
        variables: vec![Type::I32],
        body: Vec::new(),
    };
    let generator = Generator {
        uniformity: [10, 35, 35, 70][rng.usize(..4)],
        rng,
        features,
        types,
        program,
        scope: Vec::new(),
        readable: Vec::new(),
        exits: Vec::new(),
        labels: 0,
        checksum: Variable {
            number: 0,
            ty: Type::I32,
            spread: Spread::Divergent,
            assignable: false,
        },
    };
    generator.kernel()
}

fn shape(rng: &mut Rng) -> Shape {
    let block = match rng.u32(..10) {
        0 => [rng.u32(1..32), 1, 1],
        1 | 2 => [[32, 64, 128][rng.usize(..3)], 1, 1],
        3..=6 => [rng.u32(33..140), 1, 1],
        7 => [rng.u32(1..14), rng.u32(2..10), 1],
        _ => [rng.u32(1..7), rng.u32(1..6), rng.u32(2..6)],
    };
    let grid = match rng.u32(..8) {
        0..=2 => [1, 1, 1],
        3..=5 => [rng.u32(2..4), 1, 1],
        _ => [rng.u32(1..3), rng.u32(1..3), rng.u32(1..3)],
    };
    Shape { grid, block }
}

impl Generator {
    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn pick_where<T: Copy>(&mut self, choices: &[T], fits: impl Fn(&T) -> bool) -> Option<T> {
        let fitting: Vec<T> = choices.iter().copied().filter(fits).collect();
        self.rng.choice(fitting)
    }

    fn number_type(&mut self) -> Type {
        self.types[self.rng.usize(..self.types.len())]
    }

    fn integer_type(&mut self) -> Type {
        self.pick_where(&self.types.clone(), |ty| ty.is_integer()).unwrap_or(Type::I32)
    }

    fn any_type(&mut self) -> Type {
        if self.chance(20) { Type::Bool } else { self.number_type() }
    }

    fn sign(&mut self) -> Sign {
        self.pick(&[Sign::Signed, Sign::Unsigned])
    }

    fn spread(&mut self) -> Spread {
        if self.chance(self.uniformity) {
            self.pick(&[Spread::Uniform, Spread::Uniform, Spread::Follower])
        } else {
            Spread::Divergent
        }
    }

    /// The caller puts it in scope once it has a value.
    fn variable(&mut self, ty: Type, spread: Spread) -> Variable {
        self.program.variables.push(ty);
        Variable { number: self.program.variables.len() - 1, ty, spread, assignable: true }
    }

    fn array(&mut self, space: Space, ty: Type, length: usize) -> usize {
        let filled = match space {
            Space::Input | Space::Table => length,
            Space::Output => length * self.program.shape.items(),
            Space::Lds | Space::Private => 0,
        };
        let contents = (0..filled).map(|_| values::value(&mut self.rng, ty)).collect();
        let number = self.program.arrays.len();
        self.program.arrays.push(Array { space, ty, length, contents });
        if matches!(space, Space::Input | Space::Output) {
            self.program.parameters.push(Parameter::Buffer(number));
        }
        number
    }

    fn kernel(mut self) -> Program {
        let size: usize = self.pick(&[1, 2, 4, 6, 10, 15, 20, 30, 30, 45, 70, 150]);
        let context = Context { converged: true, barriers: false, depth: 0, trips: 1 };
        self.declare_inputs();
        let mut body = Vec::new();
        for _ in 0..self.rng.usize(2..4 + size.min(30) / 2) {
            let (ty, spread) = (self.any_type(), self.spread());
            let (variable, value) = (self.variable(ty, spread), self.fresh_value(ty, spread));
            body.push(variable.assign(value));
            self.scope.push(variable);
        }
        self.declare_scratch(&mut body);

        let first = if self.has(Feature::Lds) { self.rng.usize(size / 2..=size) } else { 0 };
        self.statements(&mut body, first, Context { barriers: true, ..context });
        if self.has(Feature::Spills) {
            self.pressure(&mut body, size.min(12), context);
        }
        self.statements(&mut body, size - first, context);
        self.store_variables(&mut body);

        self.rng.shuffle(&mut self.program.parameters);
        Program { body, ..self.program }
    }

    fn declare_inputs(&mut self) {
        for ty in self.types.clone() {
            // The long ones need offsets too large for an instruction.
            let length = self.pick(&[64, 256, 256, 2500]);
            let arrays = [(Space::Input, length), (Space::Output, MAX_ACCESS)];
            let arrays = arrays.map(|(space, length)| self.array(space, ty, length));
            self.readable.extend(arrays);
            if self.has(Feature::Tables) && self.chance(60) {
                let length = self.rng.usize(MAX_ACCESS..40);
                let table = self.array(Space::Table, ty, length);
                self.readable.push(table);
            }
        }
        for number in 0..self.rng.usize(..10) {
            let ty = self.any_type();
            self.program.scalars.push((ty, values::value(&mut self.rng, ty)));
            self.program.parameters.push(Parameter::Scalar(number));
        }
    }

    /// Declares and fills private arrays and LDS.
    fn declare_scratch(&mut self, body: &mut Vec<Stmt>) {
        for _ in 0..if self.has(Feature::Private) { self.rng.usize(1..4) } else { 0 } {
            let (ty, length) = (self.number_type(), self.pick(&[2, 3, 4, 8, 9, 16, 24, 70]));
            let array = self.array(Space::Private, ty, length);
            self.fill(body, array, Expr::constant(Type::I32, 0), length);
            self.readable.push(array);
        }
        if self.has(Feature::Lds) {
            let mut arrays = Vec::new();
            for _ in 0..self.rng.usize(1..3) {
                let (ty, share) = (self.number_type(), self.pick(&[1, 1, 2, 4, MAX_ACCESS]));
                let array = self.array(Space::Lds, ty, share * self.program.shape.group_size());
                self.fill(body, array, Expr::id(Id::Local).with(Op::Mul, share as u64), share);
                arrays.push(array);
            }
            body.push(Stmt::Barrier);
            self.readable.extend(arrays);
        }
    }

    /// Each variable gets an element of its own, in a buffer that nothing else writes.
    fn store_variables(&mut self, body: &mut Vec<Stmt>) {
        let stored = |variable: &Variable| match variable.ty {
            Type::Bool => variable.read().convert(Sign::Unsigned, Type::I32),
            _ => variable.read(),
        };
        let values: Vec<Expr> = self.scope.iter().chain([&self.checksum]).map(stored).collect();
        for ty in self.types.clone() {
            let values: Vec<&Expr> = values.iter().filter(|value| value.ty == ty).collect();
            if values.is_empty() {
                continue;
            }
            let array = self.array(Space::Output, ty, values.len());
            for (index, value) in (0..).zip(values) {
                let place = Place { array, index: Expr::constant(Type::I32, index), alignment: 1 };
                body.push(Stmt::Store(place, vec![value.clone()]));
            }
        }
    }
}
