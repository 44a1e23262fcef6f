//! The assembler's expressions, and the symbols that they name.
//!
//! Constants are folded as they are read. Whatever depends on a label, or on a symbol that is not
//! defined yet, becomes a tree in [`Symbols`] and is evaluated when its value is needed.

mod evaluate;
mod read;
mod symbols;

pub(crate) use evaluate::Sum;
pub(crate) use read::is_name_byte;
pub(crate) use symbols::{Meaning, Place, SymbolId, Symbols};

/// How deeply an expression may nest, counting those of the symbols that it names.
pub(crate) const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expr {
    Known(i64),
    /// The index of a [`Node`].
    Tree(u32),
}

#[derive(Clone, Debug)]
enum Node {
    Symbol(SymbolId),
    Specified(Expr, Specifier),
    Binary(Operator, Expr, Expr),
    Call(Function, Box<[Expr]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    LogicalOr,
    LogicalAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Or,
    OrNot,
    Xor,
    And,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
}

/// The functions with which LLVM works out a kernel's resources from those of its callees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Function {
    Max,
    Min,
    Or,
    AlignTo,
    ExtraSgprs,
    TotalVgprs,
    Occupancy,
    PrefetchSize,
}

/// What follows `@` after a symbol: which relocation to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Specifier {
    Abs32Lo,
    Abs32Hi,
    Abs64,
    Rel32Lo,
    Rel32Hi,
    Rel64,
    GotPcRel32Lo,
    GotPcRel32Hi,
    GotPcRel,
}

impl Specifier {
    /// One that starts as another does comes before it.
    pub const SPELLINGS: [(&str, Specifier); 9] = [
        ("@abs32@lo", Specifier::Abs32Lo),
        ("@abs32@hi", Specifier::Abs32Hi),
        ("@abs64", Specifier::Abs64),
        ("@rel32@lo", Specifier::Rel32Lo),
        ("@rel32@hi", Specifier::Rel32Hi),
        ("@rel64", Specifier::Rel64),
        ("@gotpcrel32@lo", Specifier::GotPcRel32Lo),
        ("@gotpcrel32@hi", Specifier::GotPcRel32Hi),
        ("@gotpcrel", Specifier::GotPcRel),
    ];
}

/// Why an expression cannot be read or has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Expected(&'static str),
    Undefined(SymbolId),
    /// It is an address, where a number is needed.
    NotConstant,
    /// It does arithmetic on addresses that no relocation can express.
    NotRelocatable,
    DivisionByZero,
    TooDeep,
}

impl Fault {
    pub fn describe(self, symbols: &Symbols) -> String {
        match self {
            Fault::Expected(what) => format!("expected {what}"),
            Fault::Undefined(symbol) => format!("`{}` is not defined", symbols.shown(symbol)),
            Fault::NotConstant => "expected a number, but this is an address".into(),
            Fault::NotRelocatable => {
                "an address can only be offset, or subtracted from one in its section".into()
            }
            Fault::DivisionByZero => "division by zero".into(),
            Fault::TooDeep => {
                format!("the expression depends on itself, or nests more than {MAX_DEPTH} deep")
            }
        }
    }
}
