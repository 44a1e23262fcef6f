//! Why an instruction cannot be parsed, encoded or decoded.

use std::fmt;

use gfxc_targets::Processor;
use gfxc_targets::isa::{Form, Modifier, Op, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    UnknownMnemonic,
    /// The processor lacks the operation.
    Unsupported(Processor),
    NoSuchForm(Form),
    /// The text has something else where this should be.
    Expected(&'static str),
    WrongKind,
    NoSuchRegister,
    /// The operand must take this many registers.
    WrongWidth(u8),
    /// The first register's number must be a multiple of this.
    Misaligned(u8),
    MustBeVcc,
    /// The operand has `neg`, `abs`, `sext` or a half that the form cannot hold.
    SourceModifier(&'static str),
    MixedRegisterFiles,
    /// The operands break this rule.
    Restricted(&'static str),
    ConstantOutOfRange,
    LiteralNotAllowed,
    TooManyLiterals,
    /// More different scalar values are read than this.
    ConstantBus(u8),
    ModifierNotTaken(Modifier),
    ModifierMissing(Modifier),
    ModifierOutOfRange(Modifier),
    /// The two instructions cannot be issued together, for this reason.
    BadPair(&'static str),
    /// The bytes are no instruction that the descriptions know.
    Undecodable,
    Truncated,
}

/// A problem and where it is. It is cheap to make, since the choice of a form discards many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub problem: Problem,
    pub op: Option<Op>,
    pub operand: Option<Role>,
    /// For text, the byte offset of the fault.
    pub offset: usize,
}

impl Problem {
    pub(crate) fn of(self, op: Op) -> Error {
        Error { op: Some(op), ..self.into() }
    }

    pub(crate) fn in_operand(self, op: Op, role: Role) -> Error {
        Error { operand: Some(role), ..self.of(op) }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Error {
        Error { problem, op: None, operand: None, offset: 0 }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Problem::UnknownMnemonic => write!(f, "unknown instruction"),
            Problem::Unsupported(processor) => {
                write!(f, "{} has no such instruction", processor.name())
            }
            Problem::NoSuchForm(form) => write!(f, "there is no `{}` form", form.name()),
            Problem::Expected(what) => write!(f, "expected {what}"),
            Problem::WrongKind => write!(f, "this kind of operand is not allowed here"),
            Problem::NoSuchRegister => write!(f, "the processor has no such register"),
            Problem::WrongWidth(0) => write!(f, "it must be `off`"),
            Problem::WrongWidth(1) => write!(f, "it must be one register"),
            Problem::WrongWidth(dwords) => write!(f, "it must be {dwords} registers"),
            Problem::Misaligned(by) => {
                write!(f, "the first register's number must be a multiple of {by}")
            }
            Problem::MustBeVcc => write!(f, "it must be `vcc`, or `vcc_lo` in wave32"),
            Problem::SourceModifier(which) => write!(f, "{which} is not allowed here"),
            Problem::MixedRegisterFiles => {
                write!(f, "the data must be all in VGPRs or all in AGPRs")
            }
            Problem::Restricted(rule) => write!(f, "{rule}"),
            Problem::ConstantOutOfRange => write!(f, "the constant cannot be encoded"),
            Problem::LiteralNotAllowed => write!(f, "a literal is not allowed here"),
            Problem::TooManyLiterals => write!(f, "only one literal is allowed"),
            Problem::ConstantBus(limit) => {
                write!(f, "it reads too many scalar values: the limit is {limit}")
            }
            Problem::ModifierNotTaken(modifier) => {
                write!(f, "`{}` is not allowed here", modifier.name())
            }
            Problem::ModifierMissing(modifier) => write!(f, "`{}` is required", modifier.name()),
            Problem::ModifierOutOfRange(modifier) => {
                write!(f, "the value of `{}` cannot be encoded", modifier.name())
            }
            Problem::BadPair(reason) => write!(f, "these cannot be issued together: {reason}"),
            Problem::Undecodable => write!(f, "not a known instruction"),
            Problem::Truncated => write!(f, "the instruction is cut short"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.op, self.operand) {
            (Some(op), Some(role)) => write!(f, "`{}`, operand `{}`: ", op.name(), role.name())?,
            (Some(op), None) => write!(f, "`{}`: ", op.name())?,
            _ => {}
        }
        write!(f, "{}", self.problem)
    }
}

impl std::error::Error for Error {}
