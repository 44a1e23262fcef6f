//! Why an instruction cannot be parsed, encoded or decoded.

use std::fmt;

use gfxc_targets::Processor;
use gfxc_targets::isa::{Form, Modifier, Op, Opcode, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    UnknownMnemonic,
    /// The processor lacks the operation.
    Unsupported(Processor),
    /// The processor lacks a mnemonic, or this form of it, which others have.
    Elsewhere(&'static str, Option<Form>),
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
    /// The first must be written before the second.
    ModifierOrder(Modifier, Modifier),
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
    /// For text, the processor whose mnemonic the message uses.
    pub processor: Option<Processor>,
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
        Error { problem, op: None, operand: None, processor: None, offset: 0 }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Problem::UnknownMnemonic => write!(f, "unknown instruction"),
            Problem::Unsupported(processor) => {
                write!(f, "{} has no such instruction", processor.name())
            }
            Problem::Elsewhere(mnemonic, form) => {
                let has = |processor: &Processor| {
                    let mut layouts = processor
                        .instruction_set()
                        .named(mnemonic.as_bytes())
                        .flat_map(Opcode::layouts);
                    layouts.any(|layout| form.is_none_or(|form| layout.form == form))
                };
                let names: Vec<_> = Processor::all().filter(has).map(Processor::name).collect();
                write!(f, "it is on {}", names.join(", "))
            }
            Problem::ModifierOrder(first, second) => {
                write!(f, "`{}` must come before `{}`", first.name(), second.name())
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
        let spelt = |op| Some(self.processor?.instruction_set().opcode(op)?.mnemonic());
        let name = self.op.map(|op| spelt(op).unwrap_or(op.name()));
        if let (Problem::Elsewhere(mnemonic, form), Some(processor)) =
            (self.problem, self.processor)
        {
            let form = form.map_or(String::new(), |form| format!("`{}` form of ", form.name()));
            write!(f, "{} has no {form}`{mnemonic}`", processor.name())?;
            if let Some(ours) = self.op.and_then(spelt).filter(|&ours| ours != mnemonic) {
                write!(f, " (it has `{ours}`)")?;
            }
            return write!(f, "; {}", self.problem);
        }
        match (name, self.operand) {
            (Some(name), Some(role)) => write!(f, "`{name}`, operand `{}`: ", role.name())?,
            (Some(name), None) => write!(f, "`{name}`: ")?,
            _ => {}
        }
        write!(f, "{}", self.problem)
    }
}

impl std::error::Error for Error {}
