//! Conditions on a target's facts and modes: the `when` of a rule.

use std::fmt;

use gfxc_tdl::{
    BinaryOp, Diagnostic, Expr, ExprKind, Field, Record, Result, Type, UnaryOp, Variant,
};
use proc_macro2::TokenStream;
use quote::quote;

use super::{Processor, Processors};
use crate::rust::{camel, identifier, int};

/// One way to run a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Modes {
    pub wave32: bool,
    pub wgp_mode: bool,
    /// CU mode was asked for, and is not just the default.
    pub explicit_cu_mode: bool,
    pub tgsplit: bool,
    /// Xnack is on, or may be.
    pub xnack: bool,
}

impl Modes {
    /// All that a processor allows, the default first.
    pub(super) fn possible(processor: Record) -> Result<Vec<Modes>> {
        let wave_sizes: Vec<u32> = processor.get("wave_sizes")?;
        if wave_sizes.is_empty() || wave_sizes.iter().any(|size| ![32, 64].contains(size)) {
            let span = processor.span_of("wave_sizes");
            return Err(processor.error_at(span, "`wave_sizes` must list 32, 64 or both"));
        }
        let choices = |fact, default: bool| -> Result<Vec<bool>> {
            Ok(if processor.get(fact)? { vec![default, !default] } else { vec![false] })
        };
        let supports_wgp_mode: bool = processor.get("supports_wgp_mode")?;
        let mut all = Vec::new();
        for size in wave_sizes {
            for explicit_cu_mode in [false, true] {
                for tgsplit in choices("supports_tgsplit", false)? {
                    for xnack in choices("supports_xnack", true)? {
                        let wgp_mode = supports_wgp_mode && !explicit_cu_mode;
                        let wave32 = size == 32;
                        all.push(Modes { wave32, wgp_mode, explicit_cu_mode, tgsplit, xnack });
                    }
                }
            }
        }
        Ok(all)
    }
}

/// A mode that a condition can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Wave32,
    Wave64,
    Wgp,
    Cu,
    ExplicitCu,
    Tgsplit,
    Xnack,
}

impl Mode {
    pub const ALL: [Mode; 7] = {
        use Mode::*;
        [Wave32, Wave64, Wgp, Cu, ExplicitCu, Tgsplit, Xnack]
    };

    /// Its name in a condition, which is also that of a method of `gfxc_targets::Target`.
    pub fn name(self) -> &'static str {
        match self {
            Mode::Wave32 => "wave32",
            Mode::Wave64 => "wave64",
            Mode::Wgp => "wgp_mode",
            Mode::Cu => "cu_mode",
            Mode::ExplicitCu => "explicit_cu_mode",
            Mode::Tgsplit => "tgsplit",
            Mode::Xnack => "xnack",
        }
    }

    pub fn holds(self, modes: Modes) -> bool {
        match self {
            Mode::Wave32 => modes.wave32,
            Mode::Wave64 => !modes.wave32,
            Mode::Wgp => modes.wgp_mode,
            Mode::Cu => !modes.wgp_mode,
            Mode::ExplicitCu => modes.explicit_cu_mode,
            Mode::Tgsplit => modes.tgsplit,
            Mode::Xnack => modes.xnack,
        }
    }
}

/// A checked condition. `Display` gives its source text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Constant(bool),
    Mode(Mode),
    /// A fact of type `bool`.
    Fact(String),
    Compare {
        fact: String,
        op: BinaryOp,
        value: u32,
    },
    /// A fact whose type is the enum `ty` is this member of it.
    Is {
        fact: String,
        ty: String,
        member: String,
    },
    Not(Box<Condition>),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
}

impl Condition {
    pub const ALWAYS: Condition = Condition::Constant(true);
    pub const NEVER: Condition = Condition::Constant(false);

    /// Reads and checks the `expr` field `field` of `record`.
    pub fn of(record: Record, field: &str, processors: &Processors) -> Result<Condition> {
        Condition::read(record.get(field)?, processors)
    }

    pub fn read(expr: &Expr, processors: &Processors) -> Result<Condition> {
        let read = |expr| Condition::read(expr, processors);
        match &expr.kind {
            ExprKind::Bool(value) => Ok(Condition::Constant(*value)),
            ExprKind::Name(name) if &**name == "always" => Ok(Condition::ALWAYS),
            ExprKind::Name(name) => {
                if let Some(mode) = Mode::ALL.into_iter().find(|mode| mode.name() == &**name) {
                    return Ok(Condition::Mode(mode));
                }
                match fact_named(expr, processors)?.ty {
                    Type::Bool => Ok(Condition::Fact(name.to_string())),
                    _ => Err(Diagnostic::error(expr.span, format!("`{name}` is not a bool"))),
                }
            }
            ExprKind::Unary(UnaryOp::Not, operand) => Ok(!read(operand)?),
            ExprKind::Binary(BinaryOp::And, a, b) => Ok(read(a)?.and(read(b)?)),
            ExprKind::Binary(BinaryOp::Or, a, b) => Ok(read(a)?.or(read(b)?)),
            ExprKind::Binary(op, fact, value) if compare(*op, 0, 0).is_some() => {
                read_comparison(*op, fact, value, processors)
            }
            _ => Err(Diagnostic::error(expr.span, format!("`{expr}` is not a condition"))
                .help("write `always`, a mode, a fact, or a comparison, with `!`, `&&` and `||`")),
        }
    }

    #[must_use]
    pub fn and(self, other: Condition) -> Condition {
        match (self, other) {
            (Condition::Constant(true), only) | (only, Condition::Constant(true)) => only,
            (Condition::Constant(false), _) | (_, Condition::Constant(false)) => Condition::NEVER,
            (a, b) => Condition::And(a.into(), b.into()),
        }
    }

    #[must_use]
    pub fn or(self, other: Condition) -> Condition {
        match (self, other) {
            (Condition::Constant(false), only) | (only, Condition::Constant(false)) => only,
            (Condition::Constant(true), _) | (_, Condition::Constant(true)) => Condition::ALWAYS,
            (a, b) => Condition::Or(a.into(), b.into()),
        }
    }

    pub fn holds(&self, processor: &Processor, modes: Modes) -> bool {
        let record = processor.record;
        match self {
            Condition::Constant(value) => *value,
            Condition::Mode(mode) => mode.holds(modes),
            Condition::Fact(fact) => record.get(fact) == Ok(true),
            Condition::Compare { fact, op, value } => {
                record.get(fact).is_ok_and(|own| compare(*op, own, *value) == Some(true))
            }
            Condition::Is { fact, member, .. } => record.get(fact) == Ok(member.as_str()),
            Condition::Not(operand) => !operand.holds(processor, modes),
            Condition::And(a, b) => a.holds(processor, modes) && b.holds(processor, modes),
            Condition::Or(a, b) => a.holds(processor, modes) || b.holds(processor, modes),
        }
    }

    /// Whether it holds in any of the processor's modes.
    pub fn can_hold(&self, processor: &Processor) -> bool {
        processor.modes().iter().any(|&modes| self.holds(processor, modes))
    }

    /// What is left to decide once the processor is known: a constant, or a condition on modes.
    #[must_use]
    pub fn on(&self, processor: &Processor) -> Condition {
        let first = self.holds(processor, processor.default_modes());
        if processor.modes().iter().all(|&modes| self.holds(processor, modes) == first) {
            return Condition::Constant(first);
        }
        match self {
            Condition::Not(operand) => !operand.on(processor),
            Condition::And(a, b) => a.on(processor).and(b.on(processor)),
            Condition::Or(a, b) => a.on(processor).or(b.on(processor)),
            mode => mode.clone(),
        }
    }

    /// A Rust `bool` expression over `target`, a `Target` or a reference to one, for use inside
    /// `gfxc-targets`. Parenthesise it before joining it to another with `&&`.
    pub fn emit(&self) -> TokenStream {
        let read = |fact: &str| {
            let fact = identifier(fact);
            quote!(target.facts().#fact)
        };
        let operand = |condition: &Condition| {
            let tokens = condition.emit();
            if condition.precedence() < self.precedence() { quote!((#tokens)) } else { tokens }
        };
        match self {
            Condition::Constant(value) => quote!(#value),
            Condition::Mode(mode) => {
                let method = identifier(mode.name());
                quote!(target.#method())
            }
            Condition::Fact(fact) => read(fact),
            Condition::Compare { fact, op, value } => {
                let op: TokenStream = op.symbol().parse().expect("comparisons are Rust's");
                let (fact, value) = (read(fact), int(*value));
                quote!(#fact #op #value)
            }
            Condition::Is { fact, ty, member } => {
                let (fact, ty, member) = (read(fact), identifier(ty), camel(member));
                quote!(#fact == crate::#ty::#member)
            }
            Condition::Not(inner) => {
                let inner = operand(inner);
                quote!(!#inner)
            }
            Condition::And(a, b) => {
                let (a, b) = (operand(a), operand(b));
                quote!(#a && #b)
            }
            Condition::Or(a, b) => {
                let (a, b) = (operand(a), operand(b));
                quote!(#a || #b)
            }
        }
    }

    fn precedence(&self) -> u8 {
        match self {
            Condition::Or(..) => 0,
            Condition::And(..) => 1,
            Condition::Compare { .. } | Condition::Is { .. } => 2,
            _ => 3,
        }
    }
}

impl std::ops::Not for Condition {
    type Output = Condition;

    fn not(self) -> Condition {
        match self {
            Condition::Constant(value) => Condition::Constant(!value),
            Condition::Not(operand) => *operand,
            other => Condition::Not(other.into()),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let operand = |condition: &Condition| match condition.precedence() < self.precedence() {
            true => format!("({condition})"),
            false => condition.to_string(),
        };
        match self {
            Condition::Constant(value) => f.write_str(if *value { "always" } else { "false" }),
            Condition::Mode(mode) => f.write_str(mode.name()),
            Condition::Fact(fact) => f.write_str(fact),
            Condition::Compare { fact, op, value } => write!(f, "{fact} {} {value}", op.symbol()),
            Condition::Is { fact, member, .. } => write!(f, "{fact} == {member}"),
            Condition::Not(inner) => write!(f, "!{}", operand(inner)),
            Condition::And(a, b) => write!(f, "{} && {}", operand(a), operand(b)),
            Condition::Or(a, b) => write!(f, "{} || {}", operand(a), operand(b)),
        }
    }
}

/// `None` if `op` is not a comparison.
fn compare(op: BinaryOp, a: u32, b: u32) -> Option<bool> {
    Some(match op {
        BinaryOp::Eq => a == b,
        BinaryOp::Ne => a != b,
        BinaryOp::Lt => a < b,
        BinaryOp::Le => a <= b,
        BinaryOp::Gt => a > b,
        BinaryOp::Ge => a >= b,
        _ => return None,
    })
}

fn fact_named<'a>(expr: &Expr, processors: &Processors<'a>) -> Result<&'a Field> {
    let name = expr.to_string();
    processors.facts().find(|fact| *fact.name == name).ok_or_else(|| {
        let facts = processors.facts().map(|fact| &*fact.name);
        let known = facts.chain(Mode::ALL.map(Mode::name)).chain(["always"]);
        Diagnostic::error(expr.span, format!("`{name}` is not a mode or a fact of `Target`"))
            .suggest(&name, known)
    })
}

fn read_comparison(
    op: BinaryOp,
    fact: &Expr,
    value: &Expr,
    processors: &Processors,
) -> Result<Condition> {
    let field = fact_named(fact, processors)?;
    let fact = field.name.to_string();
    let wrong_value = |wanted: &str| {
        Diagnostic::error(value.span, format!("`{fact}` can only be compared with {wanted}"))
    };
    match (&field.ty, &value.kind) {
        (Type::Int, &ExprKind::Int(number)) => match u32::try_from(number) {
            Ok(value) => Ok(Condition::Compare { fact, op, value }),
            Err(_) => Err(wrong_value("an unsigned 32-bit number")),
        },
        (Type::Int, _) => Err(wrong_value("a number")),
        (&Type::Enum(id), kind) if matches!(op, BinaryOp::Eq | BinaryOp::Ne) => {
            let described = processors.records().enum_by_id(id);
            let member = match kind {
                ExprKind::Field { value, name } if value.as_name() == Some(&described.name) => {
                    name.value.to_string()
                }
                _ => value.to_string(),
            };
            let members = || described.variants.iter().map(|variant: &Variant| &*variant.name);
            if !members().any(|name| name == member) {
                let wanted = format!("a member of `{}`", described.name);
                return Err(wrong_value(&wanted).suggest(&member, members()));
            }
            let is = Condition::Is { fact, ty: described.name.to_string(), member };
            Ok(if op == BinaryOp::Eq { is } else { !is })
        }
        _ => Err(Diagnostic::error(
            value.span,
            format!("`{fact}` cannot be compared with `{}`", op.symbol()),
        )),
    }
}
