//! Quoted expressions: the values of `expr` fields, whose meaning is up to their reader.

use std::fmt::{self, Display};

use crate::{Name, RecordId, Span, Spanned};

/// A quoted expression. Parameters, loop variables and constants have been replaced by their values,
/// as if those had been written there: a named record or an enum member becomes a [`ExprKind::Name`].
/// Parentheses leave no trace. `Display` gives source text, which also serves to compare two trees.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// `?`
    Unset,
    Bool(bool),
    /// `-1` is one literal, as is `-1.0`.
    Int(i128),
    Float(f64),
    String(Name),
    /// A symbolic name, or the result of a paste.
    Name(Name),
    /// An anonymous record: `Class<args>`.
    Record(RecordId),
    /// `[a, b]`
    List(Vec<Expr>),
    /// `(a, b)`
    Tuple(Vec<Expr>),
    /// `{a, b}`, most significant first. A binary literal in it is `Slice` of an `Int`, to keep its width.
    Concat(Vec<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `value{high:low}` or `value{bit}`
    Slice {
        value: Box<Expr>,
        high: u32,
        low: u32,
    },
    /// `value[index]`
    Index {
        value: Box<Expr>,
        index: Box<Expr>,
    },
    /// `value.name`
    Field {
        value: Box<Expr>,
        name: Spanned<Name>,
    },
    /// `name(args)`
    Call {
        name: Spanned<Name>,
        args: Vec<Argument>,
    },
    /// `receiver.name(args)`
    Method {
        receiver: Box<Expr>,
        name: Spanned<Name>,
        args: Vec<Argument>,
    },
    /// `f32 a`
    Binder {
        ty: Spanned<Name>,
        name: Spanned<Name>,
    },
    /// `if condition { then } else { otherwise }`. One whose condition is `true` or `false` is folded.
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// `{ statements; result }`
    Block {
        statements: Vec<Statement>,
        result: Option<Box<Expr>>,
    },
}

/// `value` or `name = value`
#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<Spanned<Name>>,
    pub value: Expr,
}

/// `let x = value;`, `let (x, y) = value;` or, with no names, `value;`
#[derive(Clone, Debug)]
pub struct Statement {
    pub names: Vec<Spanned<Name>>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// `-`
    Neg,
    /// `!`
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    /// `++`
    Append,
    Shl,
    Shr,
    BitAnd,
    BitXor,
    BitOr,
    /// `..`
    Range,
    /// `..=`
    RangeInclusive,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    And,
    Or,
}

impl UnaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Neg => "-",
            Self::Not => "!",
        }
    }
}

impl BinaryOp {
    /// Each operator with its spelling and precedence; higher binds tighter.
    pub(crate) const TABLE: [(Self, &'static str, u8); 22] = [
        (Self::Mul, "*", 10),
        (Self::Div, "/", 10),
        (Self::Rem, "%", 10),
        (Self::Add, "+", 9),
        (Self::Sub, "-", 9),
        (Self::Append, "++", 9),
        (Self::Shl, "<<", 8),
        (Self::Shr, ">>", 8),
        (Self::BitAnd, "&", 7),
        (Self::BitXor, "^", 6),
        (Self::BitOr, "|", 5),
        (Self::Range, "..", 4),
        (Self::RangeInclusive, "..=", 4),
        (Self::Eq, "==", 3),
        (Self::Ne, "!=", 3),
        (Self::Lt, "<", 3),
        (Self::Le, "<=", 3),
        (Self::Gt, ">", 3),
        (Self::Ge, ">=", 3),
        (Self::In, "in", 3),
        (Self::And, "&&", 2),
        (Self::Or, "||", 1),
    ];

    pub fn symbol(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    pub(crate) fn precedence(self) -> u8 {
        Self::TABLE[self as usize].2
    }

    pub(crate) fn is_comparison(self) -> bool {
        self.precedence() == Self::Eq.precedence()
    }
}

impl Expr {
    /// The name, if the expression is nothing more.
    pub fn as_name(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The direct subexpressions, in source order.
    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Unset
            | Bool(_)
            | Int(_)
            | Float(_)
            | String(_)
            | Name(_)
            | Record(_)
            | Binder { .. } => Vec::new(),
            List(items) | Tuple(items) | Concat(items) => items.iter().collect(),
            Unary(_, value) | Slice { value, .. } | Field { value, .. } => vec![value],
            Binary(_, a, b) | Index { value: a, index: b } => vec![a, b],
            Call { args, .. } => args.iter().map(|arg| &arg.value).collect(),
            Method { receiver, args, .. } => {
                [&**receiver].into_iter().chain(args.iter().map(|a| &a.value)).collect()
            }
            If { condition, then, otherwise } => {
                [&**condition, then].into_iter().chain(otherwise.as_deref()).collect()
            }
            Block { statements, result } => {
                statements.iter().map(|s| &s.value).chain(result.as_deref()).collect()
            }
        }
    }

    /// The expression as an operand, in parentheses if it binds less tightly than `precedence`.
    fn operand(&self, precedence: u8) -> String {
        let own = match &self.kind {
            ExprKind::Binary(op, ..) => op.precedence(),
            ExprKind::Unary(..) | ExprKind::Int(..0) => PREFIX,
            ExprKind::If { .. } | ExprKind::Binder { .. } => 0,
            _ => POSTFIX,
        };
        if own < precedence { format!("({self})") } else { self.to_string() }
    }

    fn braced(&self) -> String {
        if matches!(self.kind, ExprKind::Block { .. }) {
            self.to_string()
        } else {
            format!("{{ {self} }}")
        }
    }
}

const PREFIX: u8 = 11;
const POSTFIX: u8 = 12;

pub(crate) fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use ExprKind::*;
        match &self.kind {
            Unset => f.write_str("?"),
            Bool(value) => write!(f, "{value}"),
            Int(value) if *value > 0xffff => write!(f, "{value:#x}"),
            Int(value) => write!(f, "{value}"),
            Float(value) => write!(f, "{value:?}"),
            String(text) => write!(f, "{text:?}"),
            Name(name) => f.write_str(name),
            Record(id) => write!(f, "<record {}>", id.index()),
            List(items) => write!(f, "[{}]", commas(items)),
            Tuple(items) if items.len() == 1 => write!(f, "({},)", items[0]),
            Tuple(items) => write!(f, "({})", commas(items)),
            Concat(items) => write!(f, "{{{}}}", commas(items)),
            Unary(op, value) => write!(f, "{}{}", op.symbol(), value.operand(PREFIX)),
            Binary(op, a, b) => {
                let left = a.operand(op.precedence() + u8::from(op.is_comparison()));
                write!(f, "{left} {} {}", op.symbol(), b.operand(op.precedence() + 1))
            }
            Slice { value, high, low } if high == low => {
                write!(f, "{}{{{low}}}", value.operand(POSTFIX))
            }
            Slice { value, high, low } => write!(f, "{}{{{high}:{low}}}", value.operand(POSTFIX)),
            Index { value, index } => write!(f, "{}[{index}]", value.operand(POSTFIX)),
            Field { value, name } => write!(f, "{}.{}", value.operand(POSTFIX), name.value),
            Call { name, args } => write!(f, "{}({})", name.value, commas(args)),
            Method { receiver, name, args } => {
                write!(f, "{}.{}({})", receiver.operand(POSTFIX), name.value, commas(args))
            }
            Binder { ty, name } => write!(f, "{} {}", ty.value, name.value),
            If { condition, then, otherwise } => {
                write!(f, "if {condition} {}", then.braced())?;
                otherwise.iter().try_for_each(|otherwise| write!(f, " else {}", otherwise.braced()))
            }
            Block { statements, result } => {
                f.write_str("{ ")?;
                statements.iter().try_for_each(|statement| write!(f, "{statement} "))?;
                result.iter().try_for_each(|result| write!(f, "{result} "))?;
                f.write_str("}")
            }
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{} = ", name.value))?;
        self.value.fmt(f)
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.names[..] {
            [] => write!(f, "{};", self.value),
            [name] => write!(f, "let {} = {};", name.value, self.value),
            names => write!(
                f,
                "let ({}) = {};",
                commas(names.iter().map(|name| &name.value)),
                self.value
            ),
        }
    }
}
