//! The syntax tree of a random kernel.
//!
//! Operations mean what they mean in LLVM IR, so some are undefined for some operands. The
//! generator guards those with ordinary expressions, and the evaluator reports any that get through.

use crate::launch::Shape;

pub const KERNEL_NAME: &str = "test";

/// Integers have no sign; operations do. A value is its bits, zero-extended to a `u64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Type::Bool => 1,
            Type::I8 => 8,
            Type::I16 => 16,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Type::Bool
    }

    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    pub fn decode_float(self, bits: u64) -> f64 {
        if self == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    pub fn encode_float(self, value: f64) -> u64 {
        if self == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.is_float() && self.decode_float(bits).is_nan()
    }

    /// The bit that makes a NaN quiet.
    pub fn quiet_bit(self) -> u64 {
        if self == Type::F32 { 1 << 22 } else { 1 << 51 }
    }
}

/// The outcomes for which a comparison is true, as a set of bits.
pub mod outcome {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div(Sign),
    Rem(Sign),
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight(Sign),
    Min(Sign),
    Max(Sign),
    SaturatingAdd(Sign),
    SaturatingSub(Sign),
    Abs,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    ReverseBits,
    FunnelLeft,
    FunnelRight,
    Compare(Sign, u8),

    FAdd,
    FSub,
    FMul,
    FDiv,
    FMin,
    FMax,
    CopySign,
    Fma,
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    RoundAway,
    FCompare(u8),

    /// To the expression's type, from any other. The sign is that of the integer side, or of the
    /// source if both are integers.
    Convert(Sign),
    Bitcast,
    /// Evaluates all three operands.
    Select,
    /// Like `Select`, but branches.
    Choose,
    AndThen,
    OrElse,
}

/// An `I32` that says where a work-item is. The number is an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Id {
    Item(usize),
    Group(usize),
    GroupSize(usize),
    GroupCount(usize),
    /// The position in the workgroup, over all axes.
    Local,
    /// The position in the launch, over all axes.
    Global,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub ty: Type,
    pub node: Node,
    pub operands: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    Constant(u64),
    Variable(usize),
    Scalar(usize),
    Id(Id),
    /// From an array. The operand is the index.
    Load(usize),
    Apply(Op),
}

impl Expr {
    pub fn leaf(ty: Type, node: Node) -> Expr {
        Expr { ty, node, operands: Vec::new() }
    }

    pub fn constant(ty: Type, bits: u64) -> Expr {
        Expr::leaf(ty, Node::Constant(bits & ty.mask()))
    }

    pub fn float(ty: Type, value: f64) -> Expr {
        Expr::constant(ty, ty.encode_float(value))
    }

    pub fn id(id: Id) -> Expr {
        Expr::leaf(Type::I32, Node::Id(id))
    }

    pub fn apply(ty: Type, op: Op, operands: impl Into<Vec<Expr>>) -> Expr {
        Expr { ty, node: Node::Apply(op), operands: operands.into() }
    }

    /// An operation whose result has the type of `self`.
    pub fn binary(self, op: Op, other: Expr) -> Expr {
        Expr::apply(self.ty, op, [self, other])
    }

    /// [`Expr::binary`] with a constant.
    pub fn with(self, op: Op, bits: u64) -> Expr {
        let constant = Expr::constant(self.ty, bits);
        self.binary(op, constant)
    }

    /// Integers are compared as unsigned.
    pub fn compare(self, outcomes: u8, other: Expr) -> Expr {
        let unsigned = Op::Compare(Sign::Unsigned, outcomes);
        let op = if self.ty.is_float() { Op::FCompare(outcomes) } else { unsigned };
        Expr::apply(Type::Bool, op, [self, other])
    }

    pub fn select(self, if_true: Expr, if_false: Expr) -> Expr {
        Expr::apply(if_true.ty, Op::Select, [self, if_true, if_false])
    }

    pub fn convert(self, sign: Sign, ty: Type) -> Expr {
        if self.ty == ty { self } else { Expr::apply(ty, Op::Convert(sign), [self]) }
    }
}

/// Names a loop, a block or a switch.
pub type Label = usize;

/// The start of one or more consecutive elements of an array.
#[derive(Clone, Debug)]
pub struct Place {
    pub array: usize,
    pub index: Expr,
    /// In elements.
    pub alignment: usize,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Assign(usize, Expr),
    /// One access that fills several variables.
    Load(Vec<usize>, Place),
    /// One access.
    Store(Place, Vec<Expr>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Loop),
    /// Leaving a block is a forward `goto`; with loops, that can make any reducible graph.
    Block(Label, Vec<Stmt>),
    /// Each case falls through to the next.
    Switch(Label, Expr, Vec<Case>),
    Break(Label),
    Continue(Label),
    Return,
    Barrier,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub label: Label,
    pub tests_first: bool,
    pub condition: Expr,
    pub body: Vec<Stmt>,
    /// Follows the body, and is where `Continue` goes.
    pub step: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// Empty for the default.
    pub values: Vec<u64>,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    /// A global buffer that is only read.
    Input,
    /// A global buffer in which each work-item sees only its own `length` elements.
    Output,
    /// A constant in the code object.
    Table,
    Lds,
    Private,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub space: Space,
    pub ty: Type,
    pub length: usize,
    /// What it holds at the start. LDS and private arrays hold nothing.
    pub contents: Vec<u64>,
}

/// The longest access, in elements. Every array starts at a multiple of it.
pub const MAX_ACCESS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    Scalar(usize),
    Buffer(usize),
}

/// A kernel, with the launch that it is made for.
#[derive(Clone, Debug)]
pub struct Program {
    pub(super) shape: Shape,
    /// The largest workgroup that the compiler must allow for, which limits its registers.
    pub(super) max_group_size: usize,
    /// Whether the compiler is told that buffers do not overlap.
    pub(super) restrict: bool,
    /// The features that only change how it is written as IR.
    pub(super) disguises: Vec<super::Feature>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) scalars: Vec<(Type, u64)>,
    pub(super) arrays: Vec<Array>,
    /// Each starts as zero.
    pub(super) variables: Vec<Type>,
    pub(super) body: Vec<Stmt>,
}

impl Program {
    /// [`Id::Local`] in terms of the hardware's ids.
    pub(super) fn local_id(&self) -> Expr {
        flatten(Id::Item, self.shape.block)
    }

    /// [`Id::Global`] in terms of the hardware's ids and [`Id::Local`].
    pub(super) fn global_id(&self) -> Expr {
        let group = flatten(Id::Group, self.shape.grid);
        group.with(Op::Mul, self.shape.group_size() as u64).binary(Op::Add, Expr::id(Id::Local))
    }
}

/// Axes of length one are left out, so that kernels ask for different sets of ids.
fn flatten(id: fn(usize) -> Id, extent: [u32; 3]) -> Expr {
    let term = |axis: usize| match extent[..axis].iter().product::<u32>() {
        1 => Expr::id(id(axis)),
        stride => Expr::id(id(axis)).with(Op::Mul, stride.into()),
    };
    let terms = (0..3).filter(|&axis| extent[axis] > 1).map(term);
    terms.reduce(|sum, term| sum.binary(Op::Add, term)).unwrap_or(Expr::constant(Type::I32, 0))
}
